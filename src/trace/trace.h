// A trace: all that the verifier knows about a program.
//
// A writer runs a program once, and notes each lane's accesses and synchronisation as events. The
// verifier then searches every schedule of those events. A trace holds no code and no values, so
// whatever can write one gets the same engines, waivers and reports. The machine (src/machine) and
// the emulator (src/emulator/tracing) are such writers. This header includes the others of the
// folder, which define the parts:
//
//   objects.h   lanes, scopes, buffers and semaphores
//   region.h    which bits of a buffer an access touches
//   event.h     the kinds of event, and the rules of the hardware that each stands for
//   part.h      stretches that can be checked and dropped as they are written
//   verdict.h   the faults that a writer finds by itself, and what limits an `ok`
//
// LIFE CYCLE
//
// The caller creates a trace in an arena. The writer adds objects as it meets them, and events and
// faults as they happen. The verifier then only reads it. Destroying the arena ends it. No string
// is copied, so strings, and the callers of sites, must last as long as the trace does. One thread
// writes a trace at a time.
//
// WHAT A WRITER MUST KEEP
//
// Nothing checks these, and to break one of the first four can give a false `ok`.
//
// 1. Every access and every synchronisation is an event. Where the writer cannot tell what happens,
//    it adds an INCONCLUSIVE fault. That goes too for what no event stands for, such as an
//    atomic exchange.
// 2. Up to the first race, a lane's events are the same in every schedule. If control reads a
//    semaphore's value or a clock, they are not, and that is an INCONCLUSIVE fault. If it reads
//    memory that the program also writes, the writer sets `control_reads_writable`. If it reads
//    what an add found, or a sum of floats, the writer also sets that event's `fetch`, or that
//    buffer's `sums_may_shift`.
// 3. If other inputs could give other events, the writer sets `depends_on_inputs`. Otherwise the
//    verdict is for all inputs.
// 4. If a lane does not run to its end, the writer says so in the lane's `end`.
// 5. A lane's events are added in the lane's own order, each launch's between an ENTER and an EXIT.
//    How the events of different lanes interleave means nothing, except to one that `frees`. So a
//    writer may run the lanes in any order that the program allows, and finish transfers at once.
// 6. All the launches of a program, repeated ones too, go into one trace. Another set of inputs is
//    another trace.
// 7. Every id is one that this trace gave out.
// 8. The writer stops, with an INCONCLUSIVE fault, at TES_MAX_EVENTS or when tes_trace_cost passes
//    its budget. The functions here never fail, and abort if memory runs out.
//
// The verifier finds races, deadlocks, leftovers and reads of unwritten memory. Bounds are the
// writer's to check. A writer that can also tell whether an unwritten value matters offers that
// through tes_verify_input_t; with any other, every unwritten read is a finding.
//
// COSTS
//
// An event takes 40 bytes, a new region about as many, and a new step 64. Adding one takes
// constant time, amortised, and nothing here depends on the size of a buffer. The verifier needs
// more than the trace does, so budget with tes_trace_cost. One event for a whole tile is much
// cheaper than one for each element, and gives the same verdict.
//
// EXAMPLE
//
// Two warps of one block. The first fills a tile, both meet at a barrier, and the second reads it.
//
//   tes_id_t warps[] = {tes_trace_lane(trace, "warp 0", 0), tes_trace_lane(trace, "warp 1", 0)};
//   tes_id_t block = tes_trace_scope(trace, (tes_scope_t){.lane = warps[0], .lane_count = 2});
//   tes_id_t tile = tes_trace_buffer(trace, (tes_trace_buffer_t){
//       .name = "tile", .space = "SHARED", .shape = {TES_F32, 1, {64}}, .scope = block});
//   tes_id_t meet = tes_trace_semaphore(trace, (tes_semaphore_t){
//       "meet", TES_SEMAPHORE_MBARRIER, .lane = warps[0], .scope = block, .arrivals = 2});
//   tes_id_t all = tes_trace_region(trace, &(tes_region_t){.buffer = tile, .run = 64 * 32});
//   tes_id_t site = tes_trace_site(trace, (tes_loc_t){.file = "kernel.cu", .line = 7});
//   for (int i = 0; i < 2; i++) {
//     tes_event_t events[] = {
//         {TES_EVENT_ENTER, .scope = block},
//         {TES_EVENT_STORE, .target = i == 0 ? all : 0},  // with no region, it is dropped
//         {TES_EVENT_ARRIVE, .semaphore = meet},
//         {TES_EVENT_PHASE_WAIT, .semaphore = meet, .amount = 0},  // until phase 0 is complete
//         {TES_EVENT_LOAD, .source = i == 1 ? all : 0},
//         {TES_EVENT_EXIT, .scope = block},
//     };
//     for (size_t e = 0; e < TES_COUNT(events); e++) {
//       events[e].lane = warps[i];
//       events[e].site = site;
//       tes_trace_add(trace, events[e]);
//     }
//   }

#ifndef TESSERA_TRACE_TRACE_H_
#define TESSERA_TRACE_TRACE_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/diag.h"
#include "src/trace/event.h"
#include "src/trace/id.h"
#include "src/trace/id_set.h"
#include "src/trace/objects.h"
#include "src/trace/part.h"
#include "src/trace/region.h"
#include "src/trace/verdict.h"

typedef struct tes_trace_t {
  tes_arena_t* arena;

  // Add to these through the functions below, and index them by id. Where ids start at 1, item 0 is
  // a blank, so that "none" can be looked up like any other. A writer may complete an item later,
  // as it does a lane's `end`.
  TES_VEC(tes_lane_t) lanes;
  TES_VEC(tes_scope_t) scopes;
  TES_VEC(tes_trace_buffer_t) buffers;
  TES_VEC(tes_semaphore_t) semaphores;
  TES_VEC(tes_loc_t) sites;
  TES_VEC(tes_loop_step_t) steps;
  TES_VEC(tes_placed_region_t) regions;
  TES_VEC(tes_region_t) patterns;
  TES_VEC(tes_event_t) events;
  TES_VEC(tes_fault_t) faults;

  // What the verdict covers. The writer sets these, and pushes to them, directly.
  bool depends_on_inputs;    // a branch, an address or a size depends on an input's data
  tes_id_t dependence_site;  // one load that makes it so
  // The names of the inputs that it may depend on. The values of the others do not matter.
  TES_VEC(const char*) inputs_taken;
  // Such a thing depends on memory that a lane or a DMA writes. The verifier must then show that
  // those accesses come in one order only, even where a lock keeps them from racing.
  bool control_reads_writable;
  TES_VEC(tes_assumption_t) assumptions;
  TES_VEC(tes_branch_t) branches;
  TES_VEC(tes_delivery_t) deliveries;
  // The first place where a fault kept the writer from telling what happens, as a poisoned address
  // does; or none. Such a trace is not `ok` even if the fault is waived.
  tes_id_t omission_site;
  bool has_passed_budget;  // it has an inconclusive fault that says so

  // The verifier's question to a writer that follows poison, or NULL. If it returns true for a read
  // (of `kind` UNINIT or BOUNDS), the writer takes that read's value to be clean, so that it cannot
  // hide other poison.
  bool (*is_set_aside)(void* context, tes_verdict_t kind, const tes_loc_t* read,
                       const char* buffer);
  void* set_aside_context;

  // The verifier's, or NULL; see part.h. If it returns false, there is a finding, and the writer
  // stops.
  bool (*end_part)(void* context, struct tes_trace_t* trace, const tes_part_t* part);
  void* part_context;
  bool has_parts;  // it sets these
  int64_t dropped_events;
  tes_effort_t dropped_effort;

  // Private: what has been added before.
  tes_id_set_t region_ids;
  tes_map_t pattern_ids;
  tes_id_set_t step_ids;
  tes_map_t fault_names;
  tes_map_t fault_keys;
} tes_trace_t;

// The most events that a trace may hold at once, so that 32 bits number all that is made of them.
#define TES_MAX_EVENTS (1 << 27)

tes_trace_t* tes_trace_create(tes_arena_t* arena);

// Each of these gives a new id at every call. Findings are merged by site, so a writer should keep
// one site for each place in its source.
tes_id_t tes_trace_lane(tes_trace_t* trace, const char* name, int device);
tes_id_t tes_trace_scope(tes_trace_t* trace, tes_scope_t scope);
tes_id_t tes_trace_buffer(tes_trace_t* trace, tes_trace_buffer_t buffer);
tes_id_t tes_trace_semaphore(tes_trace_t* trace, tes_semaphore_t semaphore);
tes_id_t tes_trace_site(tes_trace_t* trace, tes_loc_t loc);

// Equal arguments give the same id. Names are compared by address.
tes_id_t tes_trace_step(tes_trace_t* trace, tes_id_t outer, const char* name, int64_t index);
tes_id_t tes_trace_step_with_variable(tes_trace_t* trace, tes_loop_step_t step);

// Gives none for a region of no bits. Regions that are equal once their dimensions are sorted and
// merged get the same id. Different ids may still have bits in common, or even all of them.
tes_id_t tes_trace_region(tes_trace_t* trace, const tes_region_t* region);

// The same for one whose pattern the trace has.
tes_id_t tes_trace_placed_region(tes_trace_t* trace, tes_placed_region_t region);

// Appends an event, unless it does nothing: a load, store or discard of no region, or a DMA,
// signal, wait or EXPECT of amount zero.
void tes_trace_add(tes_trace_t* trace, tes_event_t event);

// Appends a fault, unless there is one of the same kind, site, buffer name and site of use. So a
// faulty line is one finding, however many steps and devices run it.
void tes_trace_fault(tes_trace_t* trace, tes_fault_t fault);

// The region of `id`, with strides in falling order and no two neighbours that could be merged.
tes_region_t tes_trace_get_region(const tes_trace_t* trace, tes_id_t id);

// The offset just past the last bit of a region.
int64_t tes_trace_region_end(const tes_trace_t* trace, tes_id_t id);

// What `event` adds to one of its semaphores, or takes from it. A DMA adds just 1 to one that does
// not count bytes.
static inline int64_t tes_trace_amount(const tes_trace_t* trace, const tes_event_t* event,
                                       tes_id_t semaphore) {
  tes_semaphore_kind_t kind = trace->semaphores.items[semaphore].kind;
  bool counts_bytes = kind == TES_SEMAPHORE_DMA || kind == TES_SEMAPHORE_MBARRIER;
  return event->kind == TES_EVENT_DMA && !counts_bytes ? 1 : event->amount;
}

tes_trace_mark_t tes_trace_mark(const tes_trace_t* trace);

// Takes back the ids of the buffers, semaphores, regions and steps that came after `mark`.
void tes_trace_take_back(tes_trace_t* trace, tes_trace_mark_t mark);

// The bytes that a trace takes, and the fewest that its search will.
static inline int64_t tes_trace_cost(const tes_trace_t* trace) {
  return tes_arena_bytes(trace->arena) + 48 * (int64_t)trace->events.count;
}

#endif  // TESSERA_TRACE_TRACE_H_
