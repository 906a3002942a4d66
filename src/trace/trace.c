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
  int64_t key[] = {outer, (int64_t)(intptr_t)name, index};
  tes_map_value_t* id = tes_map_insert(trace->arena, &trace->step_ids, key, sizeof key);
  if (!id->integer) {
    id->integer = (int64_t)trace->steps.count;
    TES_PUSH(trace->arena, &trace->steps, (tes_loop_step_t){name, index, outer});
  }
  return (tes_id_t)id->integer;
}

// The dimensions that repeat something, by rising stride.
static int sort_dimensions(const tes_region_t* region, int* out_order) {
  int count = 0;
  for (int d = 0; d < region->rank; d++) {
    if (region->counts[d] == 1 || region->strides[d] == 0) continue;
    int at = count++;
    for (; at > 0 && region->strides[out_order[at - 1]] > region->strides[d]; at--) {
      out_order[at] = out_order[at - 1];
    }
    out_order[at] = d;
  }
  return count;
}

// Writes the run, then a count and a stride for each dimension that cannot be merged into the one
// inside it, innermost first. Returns how many numbers that is.
static int pattern_key(const tes_region_t* region, int64_t* out_key) {
  int order[TES_REGION_MAX_RANK];
  int rank = sort_dimensions(region, order);
  int size = 1;
  out_key[0] = region->run;
  for (int i = 0; i < rank; i++) {
    int64_t count = region->counts[order[i]];
    int64_t stride = region->strides[order[i]];
    if (size == 1 && stride <= out_key[0]) {
      out_key[0] += (count - 1) * stride;
    } else if (size > 1 && stride == out_key[size - 2] * out_key[size - 1]) {
      out_key[size - 2] *= count;
    } else {
      out_key[size++] = count;
      out_key[size++] = stride;
    }
  }
  return size;
}

static tes_id_t intern_pattern(tes_trace_t* trace, const tes_region_t* region) {
  int64_t key[1 + 2 * TES_REGION_MAX_RANK];
  int size = pattern_key(region, key);
  tes_map_value_t* id =
      tes_map_insert(trace->arena, &trace->pattern_ids, key, sizeof key[0] * (size_t)size);
  if (!id->integer) {
    tes_region_t pattern = {.run = key[0]};
    for (int i = size; i > 2; i -= 2) {
      pattern.counts[pattern.rank] = key[i - 2];
      pattern.strides[pattern.rank++] = key[i - 1];
    }
    id->integer = (int64_t)trace->patterns.count;
    TES_PUSH(trace->arena, &trace->patterns, pattern);
  }
  return (tes_id_t)id->integer;
}

tes_id_t tes_trace_region(tes_trace_t* trace, const tes_region_t* region) {
  if (region->run <= 0) return 0;
  for (int d = 0; d < region->rank; d++) {
    if (region->counts[d] <= 0) return 0;
  }
  tes_placed_region_t placed = {region->buffer, intern_pattern(trace, region), region->offset};
  tes_map_value_t* id = tes_map_insert(trace->arena, &trace->region_ids, &placed, sizeof placed);
  if (!id->integer) {
    id->integer = (int64_t)trace->regions.count;
    TES_PUSH(trace->arena, &trace->regions, placed);
  }
  return (tes_id_t)id->integer;
}

tes_region_t tes_trace_get_region(const tes_trace_t* trace, tes_id_t id) {
  tes_placed_region_t placed = trace->regions.items[id];
  tes_region_t region = trace->patterns.items[placed.pattern];
  region.buffer = placed.buffer;
  region.offset = placed.offset;
  return region;
}

int64_t tes_trace_region_end(const tes_trace_t* trace, tes_id_t id) {
  const tes_region_t* pattern = &trace->patterns.items[trace->regions.items[id].pattern];
  int64_t end = trace->regions.items[id].offset + pattern->run;
  for (int d = 0; d < pattern->rank; d++) end += (pattern->counts[d] - 1) * pattern->strides[d];
  return end;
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
      return event->amount == 0;
    default:
      return false;
  }
}

void tes_trace_add(tes_trace_t* trace, tes_event_t event) {
  if (!does_nothing(&event)) TES_PUSH(trace->arena, &trace->events, event);
}

void tes_trace_fault(tes_trace_t* trace, tes_fault_t fault) {
  const char* buffer = trace->buffers.items[fault.buffer].name;
  int64_t* name =
      &tes_map_insert(trace->arena, &trace->fault_names, buffer, strlen(buffer) + 1)->integer;
  if (!*name) *name = (int64_t)trace->fault_names.count;
  int64_t key[] = {fault.kind, fault.site, *name, fault.use_site};
  tes_map_value_t* seen = tes_map_insert(trace->arena, &trace->fault_keys, key, sizeof key);
  if (seen->integer) return;
  seen->integer = 1;
  TES_PUSH(trace->arena, &trace->faults, fault);
}
