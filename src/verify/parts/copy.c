// Objects are numbered as they first appear, so that parts which do the same get the same numbers.

#include "src/verify/parts/copy.h"

#include <string.h>

#include "src/base/text.h"
#include "src/verify/model/cells.h"

typedef struct {
  tes_arena_t* arena;
  const tes_trace_t* whole;
  const tes_part_t* part;
  tes_trace_t* own;
  tes_map_t scopes;  // each from the whole's ids to its own
  tes_map_t buffers;
  tes_map_t semaphores;
  bool is_faithful;
} copier_t;

// --- Distinct events -----------------------------------------------------------------------------

typedef struct {
  const tes_event_t* known;
  tes_event_t event;
} query_t;

static bool is_same_event(const void* context, tes_id_t id) {
  const query_t* query = context;
  return memcmp(&query->known[id - 1], &query->event, sizeof query->event) == 0;
}

static void list_events(const copier_t* c, tes_part_copy_t* copy) {
  tes_id_set_t ids = {0};
  for (size_t i = 0; i < copy->count; i++) {
    query_t query = {copy->distinct.items, c->whole->events.items[c->part->start.events + i]};
    tes_event_t* event = &query.event;
    tes_id_t source = event->source ? tes_lasting_buffer(c->whole, event->source) : 0;
    if (source && !tes_part_writes(c->part, source)) event->source = 0;
    event->step = 0;
    uint32_t hash = tes_id_hash((uint64_t)event->lane << 32 | event->site,
                                (uint64_t)event->source << 32 | event->target,
                                (uint64_t)event->semaphore << 32 ^ (uint64_t)event->amount);
    tes_id_t next = (tes_id_t)copy->distinct.count + 1;
    tes_id_t id = tes_id_set_intern(c->arena, &ids, hash, is_same_event, &query, next);
    if (id == next) TES_PUSH_LARGE(c->arena, &copy->distinct, *event);
    copy->sequence[i] = id - 1;
  }
}

// --- Objects -------------------------------------------------------------------------------------

static tes_id_t copy_lane(copier_t* c, tes_id_t lane) {
  lane -= c->part->first_lane;
  c->is_faithful &= lane < (tes_id_t)c->part->lane_count;
  return lane;
}

static tes_id_t copy_scope(copier_t* c, tes_id_t id) {
  if (!id) return 0;
  int64_t* known = &tes_map_insert(c->arena, &c->scopes, &id, sizeof id)->integer;
  if (*known) return (tes_id_t)*known;
  tes_scope_t scope = c->whole->scopes.items[id];
  c->is_faithful &= id >= c->part->start.scopes && !scope.follows && !scope.overlays;
  scope.lane = copy_lane(c, scope.lane);
  return (tes_id_t)(*known = tes_trace_scope(c->own, scope));
}

static tes_id_t copy_region(copier_t* c, tes_id_t id) {
  if (!id) return 0;
  tes_region_t region = tes_trace_get_region(c->whole, id);
  int64_t* known =
      &tes_map_insert(c->arena, &c->buffers, &region.buffer, sizeof region.buffer)->integer;
  if (!*known) {
    tes_trace_buffer_t buffer = c->whole->buffers.items[region.buffer];
    buffer.scope = copy_scope(c, buffer.scope);
    buffer.starts_written |= !buffer.scope;
    *known = tes_trace_buffer(c->own, buffer);
  }
  region.buffer = (tes_id_t)*known;
  return tes_trace_region(c->own, &region);
}

static tes_id_t copy_semaphore(copier_t* c, tes_id_t id) {
  if (!id) return 0;
  int64_t* known = &tes_map_insert(c->arena, &c->semaphores, &id, sizeof id)->integer;
  if (*known) return (tes_id_t)*known;
  tes_semaphore_t semaphore = c->whole->semaphores.items[id];
  c->is_faithful &= semaphore.scope && semaphore.kind == TES_SEMAPHORE_MBARRIER &&
                    !semaphore.members && !semaphore.is_meeting;
  semaphore.lane = copy_lane(c, semaphore.lane);
  semaphore.scope = copy_scope(c, semaphore.scope);
  return (tes_id_t)(*known = tes_trace_semaphore(c->own, semaphore));
}

static void copy_objects(copier_t* c, tes_event_t* event) {
  bool is_edge = event->kind == TES_EVENT_ENTER || event->kind == TES_EVENT_EXIT;
  bool discards = event->kind == TES_EVENT_DISCARD && tes_lasting_buffer(c->whole, event->target);
  c->is_faithful &= !discards && !tes_event_adds(event) && !tes_event_contents(event) &&
                    !(event->kind == TES_EVENT_DMA && event->send_semaphore);
  event->lane = copy_lane(c, event->lane);
  event->source = copy_region(c, event->source);
  event->target = copy_region(c, event->target);
  if (is_edge) event->amount = 0;
  if (is_edge || event->kind == TES_EVENT_SCOPE_END) {
    event->scope = copy_scope(c, event->scope);
  } else {
    event->semaphore = copy_semaphore(c, event->semaphore);
  }
}

// --- The signature -------------------------------------------------------------------------------

static void put(tes_text_t* signature, const void* bytes, size_t size) {
  tes_text_append(signature, (const char*)&size, sizeof size);
  if (size) tes_text_append(signature, bytes, size);
}

#define PUT_NUMBERS(signature, ...) \
  put(signature, (int64_t[]){__VA_ARGS__}, sizeof(int64_t[]){__VA_ARGS__})

// Whether no two regions of the buffers that outlive the part have a bit in common.
static bool are_apart(tes_arena_t* arena, const tes_trace_t* trace) {
  bool* is_lasting = TES_NEW_ARRAY(arena, bool, trace->buffers.count);
  for (size_t i = 1; i < trace->buffers.count; i++) is_lasting[i] = !trace->buffers.items[i].scope;
  tes_cells_t cells;
  if (tes_cells_cut(arena, trace, is_lasting, 0, &cells)) return false;
  bool* is_taken = TES_NEW_ARRAY(arena, bool, cells.count + 1);
  for (size_t id = 1; id < trace->regions.count; id++) {
    for (uint32_t s = cells.of_region[id].first; s < cells.of_region[id].end; s++) {
      for (uint32_t cell = cells.spans[s].first; cell < cells.spans[s].end; cell++) {
        if (is_taken[cell]) return false;
        is_taken[cell] = true;
      }
    }
  }
  return true;
}

// Where regions lie matters only as far as it makes them overlap.
static void put_regions(tes_text_t* signature, const tes_trace_t* trace) {
  bool is_apart = are_apart(signature->arena, trace);
  tes_id_t* firsts = TES_NEW_ARRAY(signature->arena, tes_id_t, trace->buffers.count);
  for (tes_id_t id = 1; id < trace->regions.count; id++) {
    tes_region_t region = tes_trace_get_region(trace, id);
    PUT_NUMBERS(signature, region.buffer, is_apart);
    if (is_apart && tes_lasting_buffer(trace, id)) continue;
    if (!firsts[region.buffer]) firsts[region.buffer] = id;
    PUT_NUMBERS(signature, region.offset - trace->regions.items[firsts[region.buffer]].offset,
                region.run);
    put(signature, region.counts, (size_t)region.rank * sizeof *region.counts);
    put(signature, region.strides, (size_t)region.rank * sizeof *region.strides);
  }
}

// Names are there for the waivers.
static tes_bytes_t sign(tes_arena_t* arena, const tes_part_copy_t* copy) {
  const tes_trace_t* trace = copy->trace;
  tes_text_t signature = {.arena = arena};
  PUT_NUMBERS(&signature, (int64_t)trace->lanes.count, (int64_t)trace->scopes.count,
              (int64_t)trace->buffers.count, (int64_t)trace->semaphores.count,
              (int64_t)trace->regions.count);
  put(&signature, trace->scopes.items, trace->scopes.count * sizeof *trace->scopes.items);
  for (size_t i = 1; i < trace->buffers.count; i++) {
    const tes_trace_buffer_t* buffer = &trace->buffers.items[i];
    PUT_NUMBERS(&signature, buffer->scope, buffer->starts_written);
    put(&signature, buffer->name, strlen(buffer->name));
  }
  for (size_t i = 1; i < trace->semaphores.count; i++) {
    const tes_semaphore_t* semaphore = &trace->semaphores.items[i];
    PUT_NUMBERS(&signature, semaphore->lane, semaphore->scope, semaphore->arrivals);
    put(&signature, semaphore->name, strlen(semaphore->name));
  }
  put_regions(&signature, trace);
  put(&signature, copy->distinct.items, copy->distinct.count * sizeof *copy->distinct.items);
  put(&signature, copy->sequence, copy->count * sizeof *copy->sequence);
  return (tes_bytes_t){signature.data, signature.size};
}

tes_part_copy_t* tes_part_copy(tes_arena_t* arena, const tes_trace_t* trace, const tes_part_t* part,
                               size_t end) {
  copier_t c = {arena, trace, part, tes_trace_create(arena), .is_faithful = true};
  c.own->sites = trace->sites;
  for (int i = 0; i < part->lane_count; i++) {
    const tes_lane_t* lane = &trace->lanes.items[part->first_lane + (tes_id_t)i];
    c.is_faithful &= lane->device == trace->lanes.items[part->first_lane].device;
    tes_trace_lane(c.own, lane->name, 0);
  }
  tes_part_copy_t* copy = TES_NEW(arena, tes_part_copy_t);
  *copy = (tes_part_copy_t){c.own, .count = end - part->start.events};
  copy->sequence = TES_NEW_ARRAY(arena, uint32_t, copy->count);
  list_events(&c, copy);
  for (size_t i = 0; i < copy->distinct.count; i++) copy_objects(&c, &copy->distinct.items[i]);
  if (!c.is_faithful) return NULL;
  copy->signature = sign(arena, copy);
  return copy;
}

tes_trace_t tes_part_copy_finish(tes_arena_t* arena, const tes_part_copy_t* copy) {
  tes_trace_t trace = *copy->trace;
  trace.events.items = TES_NEW_ARRAY(arena, tes_event_t, copy->count);
  trace.events.count = trace.events.capacity = copy->count;
  for (size_t i = 0; i < copy->count; i++) {
    trace.events.items[i] = copy->distinct.items[copy->sequence[i]];
  }
  return trace;
}
