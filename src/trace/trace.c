// Adds objects, events and faults to a trace. Regions are in region.c.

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
  TES_PUSH(trace->arena, &trace->lanes, (tes_lane_t){.name = name, .device = device});
  return (tes_id_t)trace->lanes.count - 1;
}

tes_id_t tes_trace_scope(tes_trace_t* trace, tes_scope_t scope) {
  scope.lane_count = TES_MAX(scope.lane_count, 1);
  TES_PUSH(trace->arena, &trace->scopes, scope);
  return (tes_id_t)trace->scopes.count - 1;
}

tes_id_t tes_trace_buffer(tes_trace_t* trace, tes_trace_buffer_t buffer) {
  TES_PUSH(trace->arena, &trace->buffers, buffer);
  return (tes_id_t)trace->buffers.count - 1;
}

tes_id_t tes_trace_semaphore(tes_trace_t* trace, tes_semaphore_t semaphore) {
  TES_PUSH(trace->arena, &trace->semaphores, semaphore);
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

tes_id_t tes_trace_step_with_variable(tes_trace_t* trace, tes_loop_step_t step) {
  // Nearly every step has one name and one number, and so gets by with the front of the key.
  bool is_short = !step.variable || (!step.name && step.value == step.index);
  int64_t key[] = {4 * (int64_t)step.outer + (step.variable ? 2 : 0) + step.has_no_counter,
                   (int64_t)(intptr_t)(step.variable ? step.variable : step.name), step.index,
                   (int64_t)(intptr_t)step.name, step.value};
  tes_map_value_t* id =
      tes_map_insert(trace->arena, &trace->step_ids, key, is_short ? 3 * sizeof *key : sizeof key);
  if (!id->integer) {
    id->integer = (int64_t)trace->steps.count;
    TES_PUSH(trace->arena, &trace->steps, step);
  }
  return (tes_id_t)id->integer;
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
  if (!does_nothing(&event)) TES_PUSH(trace->arena, &trace->events, event);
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
