// Adds objects, events and faults to a trace. The shapes of regions are in region.c.

#include "src/trace/trace.h"

#include <string.h>

tes_trace_t* tes_trace_create(tes_arena_t* arena) {
  tes_trace_t* trace = TES_NEW(arena, tes_trace_t);
  trace->arena = arena;
  TES_PUSH(arena, &trace->scopes, (tes_scope_t){0});
  TES_PUSH(arena, &trace->buffers, (tes_trace_buffer_t){.name = ""});
  TES_PUSH(arena, &trace->semaphores, (tes_semaphore_t){.name = ""});
  TES_PUSH(arena, &trace->sites, TES_NOWHERE);
  TES_PUSH(arena, &trace->steps, (tes_loop_step_t){0});
  TES_PUSH(arena, &trace->regions, (tes_placed_region_t){0});
  TES_PUSH(arena, &trace->patterns, (tes_region_t){0});
  return trace;
}

tes_id_t tes_trace_lane(tes_trace_t* trace, const char* name, int device) {
  TES_PUSH_LARGE(trace->arena, &trace->lanes, (tes_lane_t){.name = name, .device = device});
  return (tes_id_t)trace->lanes.count - 1;
}

tes_id_t tes_trace_scope(tes_trace_t* trace, tes_scope_t scope) {
  scope.lane_count = TES_MAX(scope.lane_count, 1);
  TES_PUSH_LARGE(trace->arena, &trace->scopes, scope);
  return (tes_id_t)trace->scopes.count - 1;
}

tes_id_t tes_trace_buffer(tes_trace_t* trace, tes_trace_buffer_t buffer) {
  TES_PUSH_LARGE(trace->arena, &trace->buffers, buffer);
  return (tes_id_t)trace->buffers.count - 1;
}

tes_id_t tes_trace_semaphore(tes_trace_t* trace, tes_semaphore_t semaphore) {
  TES_PUSH_LARGE(trace->arena, &trace->semaphores, semaphore);
  return (tes_id_t)trace->semaphores.count - 1;
}

tes_id_t tes_trace_site(tes_trace_t* trace, tes_loc_t loc) {
  TES_PUSH(trace->arena, &trace->sites, loc);
  return (tes_id_t)trace->sites.count - 1;
}

tes_id_t tes_trace_step(tes_trace_t* trace, tes_id_t outer, const char* name, int64_t index) {
  return tes_trace_step_with_variable(
      trace, (tes_loop_step_t){.name = name, .index = index, .outer = outer});
}

static uint32_t hash_step(const tes_loop_step_t* step) {
  return tes_id_hash(step->outer, (uintptr_t)step->variable + 3 * (uintptr_t)step->name,
                     (uint64_t)step->index + ((uint64_t)(step->value - step->index) << 24));
}

typedef struct {
  const tes_loop_step_t* known;
  const tes_loop_step_t* step;
} step_query_t;

static bool is_same_step(const void* context, tes_id_t id) {
  const step_query_t* query = context;
  const tes_loop_step_t* a = &query->known[id];
  const tes_loop_step_t* b = query->step;
  return a->outer == b->outer && a->index == b->index && a->value == b->value &&
         a->name == b->name && a->variable == b->variable && a->has_no_counter == b->has_no_counter;
}

tes_id_t tes_trace_step_with_variable(tes_trace_t* trace, tes_loop_step_t step) {
  if (!step.variable) step.value = step.index;
  tes_id_t id =
      tes_id_set_intern(trace->arena, &trace->step_ids, hash_step(&step), is_same_step,
                        &(step_query_t){trace->steps.items, &step}, (tes_id_t)trace->steps.count);
  if (id == trace->steps.count) TES_PUSH_LARGE(trace->arena, &trace->steps, step);
  return id;
}

static uint32_t hash_region(const tes_placed_region_t* region) {
  return tes_id_hash(region->buffer, region->pattern, (uint64_t)region->offset);
}

typedef struct {
  const tes_placed_region_t* known;
  tes_placed_region_t region;
} region_query_t;

static bool is_same_region(const void* context, tes_id_t id) {
  const region_query_t* query = context;
  return memcmp(&query->known[id], &query->region, sizeof query->region) == 0;
}

tes_id_t tes_trace_placed_region(tes_trace_t* trace, tes_placed_region_t region) {
  tes_id_t id = tes_id_set_intern(trace->arena, &trace->region_ids, hash_region(&region),
                                  is_same_region, &(region_query_t){trace->regions.items, region},
                                  (tes_id_t)trace->regions.count);
  if (id == trace->regions.count) TES_PUSH_LARGE(trace->arena, &trace->regions, region);
  return id;
}

tes_trace_mark_t tes_trace_mark(const tes_trace_t* trace) {
  return (tes_trace_mark_t){trace->events.count,     trace->scopes.count,  trace->buffers.count,
                            trace->semaphores.count, trace->regions.count, trace->steps.count};
}

void tes_trace_take_back(tes_trace_t* trace, tes_trace_mark_t mark) {
  trace->buffers.count = mark.buffers;
  trace->semaphores.count = mark.semaphores;
  while (trace->regions.count > mark.regions) {
    tes_id_t id = (tes_id_t)--trace->regions.count;
    tes_id_set_remove(&trace->region_ids, hash_region(&trace->regions.items[id]), id);
  }
  while (trace->steps.count > mark.steps) {
    tes_id_t id = (tes_id_t)--trace->steps.count;
    tes_id_set_remove(&trace->step_ids, hash_step(&trace->steps.items[id]), id);
  }
}

static bool does_nothing(const tes_event_t* event) {
  switch (event->kind) {
    case TES_EVENT_LOAD:
    case TES_EVENT_STORE:
    case TES_EVENT_DISCARD:
      return !event->source && !event->target;
    case TES_EVENT_DMA:
    case TES_EVENT_SIGNAL:
    case TES_EVENT_WAIT:
    case TES_EVENT_EXPECT:
      return event->amount == 0;
    default:
      return false;
  }
}

void tes_trace_add(tes_trace_t* trace, tes_event_t event) {
  if (does_nothing(&event)) return;
  if (event.kind == TES_EVENT_DISCARD) {
    trace->buffers.items[trace->regions.items[event.target].buffer].is_discarded = true;
  }
  TES_PUSH_LARGE(trace->arena, &trace->events, event);
}

// Each device and each run of a scope has buffers of its own, so they are compared by name.
void tes_trace_fault(tes_trace_t* trace, tes_fault_t fault) {
  const char* buffer = trace->buffers.items[fault.buffer].name;
  int64_t* name =
      &tes_map_insert(trace->arena, &trace->fault_names, buffer, strlen(buffer) + 1)->integer;
  if (!*name) *name = (int64_t)trace->fault_names.count;
  tes_id_t other_site = fault.loop_race ? fault.loop_race->earlier.event.site : fault.use_site;
  int64_t key[] = {fault.kind, fault.site, *name, other_site};
  tes_map_value_t* seen = tes_map_insert(trace->arena, &trace->fault_keys, key, sizeof key);
  if (seen->integer) return;
  seen->integer = 1;
  TES_PUSH(trace->arena, &trace->faults, fault);
}
