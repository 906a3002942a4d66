#include "src/verify/parts/summary.h"

typedef struct {
  tes_arena_t* arena;
  tes_trace_t* trace;
  const tes_part_t* newest;
  tes_noted_reads_t* noted;
  TES_VEC(tes_event_t) events;  // that take the place of the parts'

  // If ids are taken back: from where, and what they stood for.
  tes_trace_mark_t mark;
  const tes_placed_region_t* regions;
  const tes_loop_step_t* steps;
} summary_t;

// A read of what the launch never writes matters only if that may be unwritten, and then once.
static bool matters(const summary_t* s, tes_id_t source) {
  tes_id_t id = source ? tes_lasting_buffer(s->trace, source) : 0;
  if (!id || tes_part_writes(s->newest, id)) return id != 0;
  const tes_trace_buffer_t* buffer = &s->trace->buffers.items[id];
  if (buffer->starts_written && !buffer->is_discarded) return false;
  const tes_placed_region_t* region = &s->trace->regions.items[source];
  return !tes_map_insert(s->noted->arena, &s->noted->regions, region, sizeof *region)->integer++;
}

// A lane with nothing to keep has no events at all, unless it is the first.
static void keep_access(summary_t* s, tes_event_t* entries, tes_id_t first_lane,
                        tes_event_t access) {
  tes_event_t* entry = &entries[access.lane - first_lane];
  if (entry->kind == TES_EVENT_ENTER) TES_PUSH_LARGE(s->arena, &s->events, *entry);
  entry->kind = TES_EVENT_EXIT;
  TES_PUSH_LARGE(s->arena, &s->events, access);
}

static void summarize(summary_t* s, const tes_ended_part_t* ended) {
  tes_id_t first = ended->part.first_lane;
  tes_event_t* entries = TES_NEW_ARRAY(s->arena, tes_event_t, ended->part.lane_count);
  for (size_t i = ended->part.start.events; i < ended->end; i++) {
    const tes_event_t* event = &s->trace->events.items[i];
    if (event->kind == TES_EVENT_ENTER || event->kind == TES_EVENT_EXIT) {
      tes_event_t edge = *event;
      edge.scope = 0;
      bool has_entered = entries[event->lane - first].kind == TES_EVENT_EXIT;
      if (event->lane == first || has_entered) TES_PUSH_LARGE(s->arena, &s->events, edge);
      if (event->lane == first) edge.kind = TES_EVENT_EXIT;
      entries[event->lane - first] = edge;
      continue;
    }
    tes_event_t access = {.lane = event->lane, .site = event->site, .step = event->step};
    if (matters(s, event->source)) {
      access.kind = TES_EVENT_LOAD;
      access.source = event->source;
      keep_access(s, entries, first, access);
    }
    if (event->target && tes_lasting_buffer(s->trace, event->target)) {
      access.kind = TES_EVENT_STORE;
      access.source = 0;
      access.target = event->target;
      keep_access(s, entries, first, access);
    }
  }
}

// --- Ids -----------------------------------------------------------------------------------------

// A buffer that outlives the parts may have been met first in one of them.
static void take_back_ids(summary_t* s, tes_trace_mark_t mark) {
  tes_trace_t* trace = s->trace;
  for (size_t id = mark.buffers; id < trace->buffers.count; id++) {
    if (!trace->buffers.items[id].scope) mark.buffers = id + 1;
  }
  s->mark = mark;
  s->regions = tes_arena_copy(s->arena, trace->regions.items + mark.regions,
                              (trace->regions.count - mark.regions) * sizeof *s->regions);
  s->steps = tes_arena_copy(s->arena, trace->steps.items + mark.steps,
                            (trace->steps.count - mark.steps) * sizeof *s->steps);
  tes_trace_take_back(trace, mark);
}

static tes_id_t renew_region(const summary_t* s, tes_id_t id) {
  if (id < s->mark.regions) return id;
  return tes_trace_placed_region(s->trace, s->regions[id - s->mark.regions]);
}

static tes_id_t renew_step(const summary_t* s, tes_id_t id) {
  if (id < s->mark.steps) return id;
  tes_loop_step_t step = s->steps[id - s->mark.steps];
  step.outer = renew_step(s, step.outer);
  return tes_trace_step_with_variable(s->trace, step);
}

void tes_parts_drop(tes_trace_t* trace, const tes_ended_part_t* parts, size_t count,
                    tes_noted_reads_t* noted) {
  for (; count > 0 && !parts->is_dropped; count--) parts++;
  if (count == 0) return;
  summary_t s = {tes_arena_create(), trace, &parts[count - 1].part, noted,
                 .mark = tes_trace_mark(trace)};
  bool keeps_ids = s.newest->pins_ids;
  for (const tes_ended_part_t* ended = parts; ended < parts + count; ended++) {
    keeps_ids |= !ended->is_dropped;
    if (ended->is_dropped) summarize(&s, ended);
    for (size_t i = ended->part.start.events; i < ended->end && !ended->is_dropped; i++) {
      TES_PUSH_LARGE(s.arena, &s.events, trace->events.items[i]);
    }
  }
  if (!keeps_ids) take_back_ids(&s, parts->part.start);
  trace->dropped_events +=
      (int64_t)(trace->events.count - parts->part.start.events) - (int64_t)s.events.count;
  trace->events.count = parts->part.start.events;
  for (size_t i = 0; i < s.events.count; i++) {
    tes_event_t event = s.events.items[i];
    event.source = renew_region(&s, event.source);
    event.target = renew_region(&s, event.target);
    event.step = renew_step(&s, event.step);
    tes_trace_add(trace, event);
  }
  tes_arena_destroy(s.arena);
}
