// What a core tells the outside: events and faults. In a simulation there are no events, and the
// first fault is an error that ends the run.

#ifndef TESSERA_MACHINE_CORE_RECORD_H_
#define TESSERA_MACHINE_CORE_RECORD_H_

#include "src/machine/core/state.h"

// --- Ids in the trace, made on first use ---------------------------------------------------

// `group` tells apart the cores of a device that have the same `index`: their kind, or their block.
tes_id_t tes_record_lane(tes_machine_t* machine, int device, int64_t group, int index,
                         const char* name);

// "device 2", or "core 1 of device 2" on a chip of several. The host's work counts as core 0's.
const char* tes_record_core_name(const tes_machine_t* machine, int device, int index);

// Where a name must live for the trace, if there is one, to keep it.
static inline tes_arena_t* tes_record_arena(const tes_machine_t* machine) {
  return machine->trace ? machine->trace->arena : machine->arena;
}

tes_id_t tes_record_site(tes_machine_t* machine, const tes_loc_t* loc);
tes_id_t tes_record_step(tes_core_t* core, int loop);

// `core` means the execution of the owner's scope that matches the one that it is in itself. It may
// be NULL for a program's buffer.
tes_id_t tes_record_scope(const tes_core_t* core, const tes_core_t* owner, int scope);
tes_id_t tes_record_buffer(tes_machine_t* machine, const tes_core_t* core, tes_memory_t* memory);
tes_id_t tes_record_semaphore(const tes_core_t* core, const tes_view_t* view);

// The view must be in range. Gives false if it holds parts of elements, and so is no one region.
bool tes_record_region(tes_machine_t* machine, const tes_core_t* core, const tes_view_t* view,
                       tes_id_t* out_region);

// --- Spans ---------------------------------------------------------------------------------------

// Bits of a buffer that are next to each other. Unlike a region, it takes no room in the trace.
typedef struct {
  tes_id_t buffer;
  int64_t start;
  int64_t end;
} tes_bit_span_t;

// A region's runs, as spans.
int64_t tes_record_span_count(const tes_region_t* region);
tes_bit_span_t tes_record_span(const tes_region_t* region, int64_t index);

tes_id_t tes_record_span_region(tes_trace_t* trace, tes_bit_span_t span);

// Gives a load or a store the span as its region.
tes_event_t tes_record_over_span(tes_trace_t* trace, tes_event_t access, tes_bit_span_t span);

// --- Events --------------------------------------------------------------------------------------

// Fills in the lane, the site and the step. False if a budget has run out.
bool tes_record_place(tes_core_t* core, const tes_instr_t* in, tes_event_t* event);

// Places an event and adds it. Only for a machine that has a trace.
void tes_record_event(tes_core_t* core, const tes_instr_t* in, tes_event_t event);

void tes_record_scope_end(tes_core_t* core, const tes_instr_t* in, int scope);

// After a launch: notes what may have the addresses of a scope that another core has used, and that
// its owner never ran.
void tes_record_unopened_scopes(const tes_team_t* team);

// A load, store, discard or asynchronous read. Does nothing in a simulation.
void tes_record_access(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                       const tes_view_t* view);

// --- Faults --------------------------------------------------------------------------------------

// After an inconclusive fault, or any fault in a simulation, the result is TES_PROGRESS_STOP.
// Otherwise the core can go on without what it was about to do. `memory` may be NULL.
tes_progress_t tes_fault(tes_core_t* core, const tes_instr_t* in, tes_verdict_t kind,
                         tes_memory_t* memory, const char* format, ...) TES_PRINTF(5);

// An instruction that faults in every step of a long loop is described only the first time.
bool tes_fault_is_first(tes_machine_t* machine, const tes_instr_t* in, tes_verdict_t kind,
                        const tes_memory_t* memory);

// A fault at `loc` that showed at `use`, which may be NULL.
void tes_fault_add(tes_machine_t* machine, tes_fault_t fault, const char* core_name,
                   const tes_loc_t* loc, const tes_loc_t* use);

// "indices 48 to 63 of dimension 0 of x, which has 56"
const char* tes_describe_overrun(tes_arena_t* arena, const tes_view_t* view);

// Whether the view can be accessed. If not, that is a fault; `what` is "this load" or the like.
bool tes_check_view(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                    const char* what);
bool tes_check_semaphore(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view);

// TES_PROGRESS_GO, unless the faults so far have ended the run.
static inline tes_progress_t tes_go_on(const tes_core_t* core) {
  bool is_over = tes_machine_is_over(core->machine);
  return is_over || core->state == TES_PROGRESS_STOP ? TES_PROGRESS_STOP : TES_PROGRESS_GO;
}

#endif  // TESSERA_MACHINE_CORE_RECORD_H_
