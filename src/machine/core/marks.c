#include "src/machine/core/marks.h"

#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"

// To poison and to faults, the host is one instruction on a device's first core.
typedef struct {
  tes_core_t core;
  tes_instr_t instr;
} host_t;

static host_t act_as_host(tes_machine_t* machine, int device, const tes_loc_t* loc) {
  host_t host = {.core = {.machine = machine, .device = device},
                 .instr = {.loc = loc, .loop = TES_NONE}};
  host.core.name = tes_record_core_name(machine, device, 0);
  if (machine->trace) {
    host.core.lane = tes_record_lane(machine, device, TES_CORE_TENSOR, 0, host.core.name);
  }
  return host;
}

static tes_poison_t read_poison(tes_machine_t* machine, const tes_memory_t* memory,
                                tes_origin_kind_t kind, const tes_loc_t* loc) {
  host_t host = act_as_host(machine, memory->device, loc);
  tes_view_t view;
  tes_view_whole(&view, (tes_memory_t*)memory, TES_NONE, &memory->shape);
  return tes_poison_create(&host.core, &host.instr, kind, &view, NULL);
}

int64_t tes_machine_unknown_mark(tes_machine_t* machine, const tes_loc_t* loc, const char* what) {
  host_t host = act_as_host(machine, 0, loc);
  return tes_poison_create(&host.core, &host.instr, TES_ORIGIN_UNKNOWN, NULL, what);
}

int64_t tes_machine_unwritten_read_mark(tes_machine_t* machine, const tes_loc_t* loc,
                                        const char* buffer) {
  tes_memory_t* memory =
      tes_memory_create(machine, buffer, &(tes_shape_t){.dtype = TES_U8}, TES_SPACE_ANY, 0);
  tes_poison_t poison = read_poison(machine, memory, TES_ORIGIN_UNWRITTEN, loc);
  return tes_poison_is_fault(poison) ? poison | TES_MARK_UNWRITTEN | TES_MARK_USED : poison;
}

const char* tes_machine_mark_origin(tes_machine_t* machine, int64_t mark, tes_loc_t* out_loc) {
  tes_poison_t poison = (tes_poison_t)mark;
  if (poison <= TES_POISON_REPORTED) return "a value whose fault is reported or waived";
  const tes_origin_t* origin = tes_poison_origin(machine, poison);
  *out_loc = *origin->loc;
  if (!tes_poison_is_fault(poison)) return origin->text;
  return machine->trace->buffers.items[origin->place.buffer].name;
}

// --- Between memories ----------------------------------------------------------------------------

static tes_status_t fill(tes_machine_t* machine, tes_memory_t* memory, int64_t at, int64_t end,
                         tes_poison_t poison, const tes_loc_t* loc) {
  bool fits = tes_shadow_fill(&memory->shadow, at, end - at, poison);
  if (fits && machine->allocated <= machine->options.max_memory_bytes) return TES_OK;
  return tes_machine_out_of_memory(machine, *loc, "following poison", 0);
}

tes_status_t tes_marks_copy_memory(tes_machine_t* machine, tes_memory_t* target,
                                   const tes_memory_t* source, const tes_loc_t* loc) {
  if (!target->is_tracked) return TES_OK;
  tes_poison_t least = 0;
  if (target->data && source->data) {
    memcpy(target->data, source->data, (size_t)tes_shape_bytes(&target->shape));
  } else if (target->data) {
    least = read_poison(machine, source, TES_ORIGIN_UNKNOWN, loc);
  }
  tes_shadow_reset(&target->shadow, least);
  for (int64_t at = 0, end; at < source->shadow.elements; at = end) {
    tes_poison_t poison;
    end = tes_shadow_stretch(&source->shadow, at, &poison);
    if (poison > least) TES_TRY(fill(machine, target, at, end, poison, loc));
  }
  return TES_OK;
}

// An unwritten element may still be passed out, so it is the mildest fault.
static int gravity(tes_poison_t poison) {
  return poison == TES_UNWRITTEN ? 1 : tes_poison_is_fault(poison) ? poison : 0;
}

tes_status_t tes_marks_raise(tes_machine_t* machine, tes_memory_t* target,
                             const tes_memory_t* source, const tes_loc_t* loc, bool* grew) {
  if (!target->is_tracked) return TES_OK;
  tes_poison_t own = 0;
  tes_poison_t other = 0;
  for (int64_t at = 0, own_end = 0, other_end = 0; at < source->shadow.elements;) {
    if (at == own_end) own_end = tes_shadow_stretch(&target->shadow, at, &own);
    if (at == other_end) other_end = tes_shadow_stretch(&source->shadow, at, &other);
    int64_t end = TES_MIN(own_end, other_end);
    if (gravity(other) > gravity(own)) {
      *grew = true;
      TES_TRY(fill(machine, target, at, end, other, loc));
    }
    at = end;
  }
  return TES_OK;
}

bool tes_marks_have_gap(const tes_memory_t* memory) {
  tes_poison_t poison = 0;
  for (int64_t at = 0; at < memory->shadow.elements && poison != TES_UNWRITTEN;) {
    at = tes_shadow_stretch(&memory->shadow, at, &poison);
  }
  return poison == TES_UNWRITTEN;
}

// --- To and from host ops ------------------------------------------------------------------------

bool tes_machine_buffer_is_marked(const tes_machine_buffer_t* buffer) {
  return buffer->memories[0]->is_tracked;
}

bool tes_machine_buffer_is_sound(const tes_machine_buffer_t* buffer, int device,
                                 const tes_shape_t* shape, const tes_bounds_t* box) {
  tes_memory_t* memory = buffer->memories[device];
  if (tes_shadow_is_clean(&memory->shadow) || memory->shadow.elements == 0) return true;
  if (!box) return false;
  tes_view_t view;
  tes_view_whole(&view, memory, TES_NONE, shape);
  for (int d = 0; d < shape->rank; d++) {
    if (box->ends[d] <= box->starts[d]) return true;
    tes_view_narrow(&view, d, box->starts[d], box->ends[d] - box->starts[d]);
  }
  int64_t sound_until = 0;
  for (tes_runs_t r = tes_runs_begin(&view, INT64_MAX); r.left; tes_runs_next(&r)) {
    int64_t end = r.at + (r.length - 1) * r.stride + 1;
    tes_poison_t poison = 0;
    if (end > sound_until) sound_until = tes_shadow_stretch(&memory->shadow, r.at, &poison);
    if (poison || end > sound_until) return false;
  }
  return true;
}

tes_marks_t tes_machine_buffer_marks(tes_machine_t* machine, const tes_machine_buffer_t* buffer,
                                     int device, const tes_loc_t* loc, tes_arena_t* arena) {
  const tes_memory_t* memory = buffer->memories[device];
  tes_marks_t marks = {0};
  if (tes_shadow_is_clean(&memory->shadow)) return marks;
  tes_poison_t unwritten = 0;
  for (int64_t at = 0; at < memory->shadow.elements;) {
    tes_poison_t poison;
    at = tes_shadow_stretch(&memory->shadow, at, &poison);
    int64_t mark = poison;
    if (poison == TES_UNWRITTEN) {
      if (!unwritten) unwritten = read_poison(machine, memory, TES_ORIGIN_UNWRITTEN, loc);
      mark = TES_MARK_UNWRITTEN | unwritten;
    } else if (tes_poison_is_fault(poison)) {
      mark |= TES_MARK_UNWRITTEN | TES_MARK_USED;
    }
    TES_PUSH(arena, &marks, (tes_mark_run_t){at, mark});
  }
  return marks;
}

tes_status_t tes_machine_buffer_set_marks(tes_machine_t* machine, tes_machine_buffer_t* buffer,
                                          int device, tes_marks_t marks, const tes_loc_t* loc) {
  tes_memory_t* memory = buffer->memories[device];
  for (size_t i = 0; i < marks.count && memory->is_tracked; i++) {
    tes_mark_run_t run = marks.items[i];
    bool is_moved = run.mark >= TES_MARK_UNWRITTEN && run.mark < TES_MARK_USED;
    tes_poison_t poison = is_moved ? TES_UNWRITTEN : (tes_poison_t)run.mark;
    if (poison) {
      TES_TRY(fill(machine, memory, i ? marks.items[i - 1].end : 0, run.end, poison, loc));
    }
  }
  return TES_OK;
}

// --- The host's control --------------------------------------------------------------------------

tes_status_t tes_machine_buffer_decide(tes_machine_t* machine, tes_machine_buffer_t* buffer,
                                       int device, const tes_loc_t* loc, bool* out_is_known,
                                       int32_t* out_value) {
  const tes_memory_t* memory = buffer->memories[device];
  tes_poison_t poison;
  tes_shadow_stretch(&memory->shadow, 0, &poison);
  if (poison == TES_UNWRITTEN) poison = read_poison(machine, memory, TES_ORIGIN_UNWRITTEN, loc);
  if (tes_poison_is_fault(poison)) {
    host_t host = act_as_host(machine, device, loc);
    tes_poison_decides(&host.core, &host.instr, poison, "a branch of the host");
  }
  *out_is_known = memory->data && !poison;
  *out_value = 0;
  if (*out_is_known && memory->bytes == 1) *out_value = memory->data[0] != 0;
  if (*out_is_known && memory->bytes == 4) memcpy(out_value, memory->data, sizeof *out_value);
  return machine->failure;
}

void tes_machine_end_trace(tes_machine_t* machine) {
  tes_id_t lane = act_as_host(machine, 0, NULL).core.lane;
  machine->trace->lanes.items[lane].end = TES_LANE_STOPPED;
}

tes_status_t tes_machine_stop(tes_machine_t* machine, tes_verdict_t kind, const tes_loc_t* loc,
                              const char* text) {
  int device = 0;
  while (!tes_machine_is_present(machine, device)) device++;
  host_t host = act_as_host(machine, device, loc);
  tes_fault_t fault = {.kind = kind, .text = text, .lane = host.core.lane};
  tes_fault_add(machine, fault, host.core.name, loc, NULL);
  if (!machine->trace) return machine->failure;
  machine->trace->lanes.items[host.core.lane].end = TES_LANE_STOPPED;
  return TES_FINDING;
}
