// An access is held as its contiguous spans, such as the two rows of a register of bf16.

#include "src/machine/core/join.h"

#include "src/machine/core/follower.h"
#include "src/machine/core/parallel.h"
#include "src/machine/core/record.h"

enum {
  MIN_EVENTS = 1 << 14,  // in the trace, before any are joined
  MAX_HELD = 512,        // an access may be compared with each of them
  MAX_SPANS = 8,         // of one access
};

typedef struct tes_held_access_t {
  const tes_instr_t* in;
  tes_bit_span_t span;
  tes_event_t event;  // without its region
} held_t;

// A step is added to the trace after the one around it.
static tes_id_t common_step(const tes_trace_t* trace, tes_id_t a, tes_id_t b) {
  while (a != b) {
    tes_id_t* inner = a > b ? &a : &b;
    *inner = trace->steps.items[*inner].outer;
  }
  return a;
}

static held_t* find_neighbour(const tes_core_t* core, const held_t* access) {
  const tes_bit_span_t* span = &access->span;
  for (size_t i = core->held.count; i-- > 0;) {
    held_t* held = &core->held.items[i];
    if (held->span.buffer != span->buffer) continue;
    int64_t overlap = TES_MIN(held->span.end, span->end) - TES_MAX(held->span.start, span->start);
    if (overlap < 0) continue;
    if (held->in == access->in && held->event.kind == access->event.kind) return held;
    bool both_read = held->event.kind == TES_EVENT_LOAD && access->event.kind == TES_EVENT_LOAD;
    if (overlap > 0 && !both_read) break;
  }
  return NULL;
}

static void hold_span(tes_core_t* core, const held_t* access) {
  tes_machine_t* machine = core->machine;
  tes_parallel_note(core, access->in, &access->event, access->span);
  if (machine->follower && access->event.kind == TES_EVENT_STORE) {
    tes_event_t store = tes_record_over_span(machine->trace, access->event, access->span);
    tes_follower_hold_store(machine->follower, &store);
  }
  held_t* neighbour = find_neighbour(core, access);
  if (neighbour) {
    neighbour->span.start = TES_MIN(neighbour->span.start, access->span.start);
    neighbour->span.end = TES_MAX(neighbour->span.end, access->span.end);
    neighbour->event.step = common_step(machine->trace, neighbour->event.step, access->event.step);
    return;
  }
  if (core->held.count == MAX_HELD) tes_join_release(core);
  TES_PUSH(machine->arena, &core->held, *access);
}

bool tes_join_hold(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                   const tes_region_t* region) {
  if (core->team->code->kernel->core_kind != TES_CORE_SPARSE_VECTOR || in->loop == TES_NONE ||
      core->machine->trace->events.count < MIN_EVENTS ||
      (kind != TES_EVENT_LOAD && kind != TES_EVENT_STORE)) {
    return false;
  }
  int64_t count = tes_record_span_count(region);
  if (count > MAX_SPANS) return false;
  held_t access = {in, .event = {.kind = kind}};
  if (!tes_record_place(core, in, &access.event)) return true;
  for (int64_t i = 0; i < count; i++) {
    access.span = tes_record_span(region, i);
    hold_span(core, &access);
  }
  return true;
}

void tes_join_release(tes_core_t* core) {
  tes_machine_t* machine = core->machine;
  for (size_t i = 0; i < core->held.count; i++) {
    const held_t* held = &core->held.items[i];
    tes_trace_add(machine->trace, tes_record_over_span(machine->trace, held->event, held->span));
    if (machine->follower) tes_follower_pass_held(machine->follower);
  }
  core->held.count = 0;
}
