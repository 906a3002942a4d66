// Faults: entries of the trace in a trace, and errors in a simulation.

#include "src/machine/core/fault.h"

#include <inttypes.h>
#include <stdarg.h>

#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"

void tes_fault_add(tes_machine_t* machine, tes_fault_t fault, const char* core_name,
                   const tes_loc_t* loc, const tes_loc_t* use) {
  if (machine->trace) {
    fault.text = tes_arena_strdup(machine->trace->arena, fault.text);
    fault.site = tes_record_site(machine, loc);
    if (use) {
      fault.use_site = tes_record_site(machine, use);
      fault.use_text = tes_arena_strdup(machine->trace->arena, fault.use_text);
    }
    tes_trace_fault(machine->trace, fault);
  } else if (machine->failure == TES_OK) {
    machine->failure = fault.kind == TES_VERDICT_INCONCLUSIVE ? TES_INCONCLUSIVE : TES_FINDING;
    tes_diag_printf(machine->diag, TES_SEVERITY_ERROR, *loc, "%s (on %s)", fault.text, core_name);
    if (use) tes_note(machine->diag, *use, "%s", fault.use_text);
  }
}

bool tes_fault_is_first(tes_machine_t* machine, const tes_instr_t* in, tes_verdict_t kind,
                        const tes_memory_t* memory) {
  uintptr_t key[] = {(uintptr_t)in, kind, (uintptr_t)(memory ? memory->name : NULL)};
  return tes_map_insert(machine->arena, &machine->faulted, key, sizeof key)->integer++ == 0;
}

static void add_at(tes_core_t* core, const tes_instr_t* in, tes_verdict_t kind,
                   tes_memory_t* memory, const char* text) {
  tes_machine_t* machine = core->machine;
  tes_fault_t fault = {.kind = kind, .text = text, .lane = core->lane};
  if (machine->trace) {
    fault.step = tes_record_step(core, in->loop);
    if (memory && !memory->counters) fault.buffer = tes_record_buffer(machine, core, memory);
  }
  tes_fault_add(machine, fault, core->name, in->loc, NULL);
}

tes_progress_t tes_fault(tes_core_t* core, const tes_instr_t* in, tes_verdict_t kind,
                         tes_memory_t* memory, const char* format, ...) {
  if (tes_fault_is_first(core->machine, in, kind, memory)) {
    va_list arguments;
    va_start(arguments, format);
    add_at(core, in, kind, memory, tes_vformat(core->machine->arena, format, arguments));
    va_end(arguments);
  }
  if (kind == TES_VERDICT_INCONCLUSIVE) core->state = TES_PROGRESS_STOP;
  return tes_go_on(core);
}

const char* tes_describe_overrun(tes_arena_t* arena, const tes_view_t* view) {
  const tes_view_dim_t* dim = tes_view_overrun(view);
  const char* array = tes_format(arena, "%s (%s)", view->memory->name,
                                 tes_shape_format(arena, &view->memory->shape));
  if (dim->size < 0) {
    return tes_format(arena, "a slice of %s with the negative size %" PRId64, array, dim->size);
  }
  int64_t last = dim->start + (dim->size - 1) * dim->step;
  const char* indices =
      last == dim->start ? tes_format(arena, "index %" PRId64, last)
                         : tes_format(arena, "indices %" PRId64 " to %" PRId64, dim->start, last);
  return tes_format(arena, "%s of a dimension of size %" PRId64 " in %s", indices, dim->extent,
                    array);
}

void tes_fault_omit(tes_core_t* core, const tes_instr_t* in) {
  tes_trace_t* trace = core->machine->trace;
  if (trace && !trace->omission_site) {
    trace->omission_site = tes_record_site(core->machine, in->loc);
  }
}

bool tes_check_address(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  tes_poison_t poison = TES_MAX(view->offset_poison, view->size_poison);
  if (poison) tes_poison_decides(core, in, poison, "an address");
  return !poison;
}

bool tes_check_range(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                     const char* what) {
  if (!tes_view_overrun(view)) return true;
  if (tes_fault_is_first(core->machine, in, TES_VERDICT_BOUNDS, view->memory)) {
    tes_arena_t* arena = core->machine->arena;
    const char* text = tes_format(arena, "%s is out of bounds: it takes %s", what,
                                  tes_describe_overrun(arena, view));
    add_at(core, in, TES_VERDICT_BOUNDS, view->memory, text);
  }
  return false;
}

bool tes_check_view(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                    const char* what) {
  if (tes_check_address(core, in, view) && tes_check_range(core, in, view, what)) return true;
  tes_fault_omit(core, in);
  return false;
}

void tes_keep_inside(tes_core_t* core, const tes_instr_t* in, tes_view_t* view, tes_view_t* twin) {
  if (!tes_view_clip(view, twin, TES_CLIP_TO_ARRAY)) tes_fault_omit(core, in);
}

bool tes_check_semaphore(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view) {
  if (!tes_check_view(core, in, view, "this semaphore")) return false;
  if (tes_view_elements(view) == 1) return true;
  tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
            "%s takes one semaphore, but is given %" PRId64, tes_opcode_name(in->opcode),
            tes_view_elements(view));
  return false;
}
