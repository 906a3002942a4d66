// Follows each semaphore through the runs of its scope. Every run has a semaphore of its own in the
// trace, so they are matched by the scope's first run, their lane and their name.

#include "src/verify/waived_leftovers.h"

#include <string.h>

#include "src/verify/model/buckets.h"

// By semaphore: what it is given, less what waits take.
static int64_t* find_balances(tes_arena_t* arena, const tes_trace_t* trace) {
  int64_t* balances = TES_NEW_ARRAY(arena, int64_t, trace->semaphores.count);
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (event->kind == TES_EVENT_WAIT) balances[event->semaphore] -= event->amount;
    if (event->kind != TES_EVENT_SIGNAL && event->kind != TES_EVENT_DMA) continue;
    balances[event->semaphore] += tes_trace_amount(trace, event, event->semaphore);
    balances[event->send_semaphore] += tes_trace_amount(trace, event, event->send_semaphore);
  }
  return balances;
}

// By scope: the first run of the same region. A run is numbered after the one that it follows.
static tes_id_t* find_first_runs(tes_arena_t* arena, const tes_trace_t* trace) {
  tes_id_t* first = TES_NEW_ARRAY(arena, tes_id_t, trace->scopes.count);
  for (tes_id_t id = 1; id < trace->scopes.count; id++) {
    tes_id_t follows = trace->scopes.items[id].follows;
    first[id] = follows ? first[follows] : id;
  }
  return first;
}

// By semaphore: what the earlier runs of its scope have left in it.
static int64_t* find_carried(tes_arena_t* arena, const tes_trace_t* trace, bool* may_remain) {
  const int64_t* balances = find_balances(arena, trace);
  const tes_id_t* first_runs = find_first_runs(arena, trace);
  tes_buckets_t by_scope = TES_BUCKETS(arena, trace->semaphores, scope, trace->scopes.count);
  int64_t* carried = TES_NEW_ARRAY(arena, int64_t, trace->semaphores.count);
  tes_map_t levels = {0};
  for (uint32_t i = by_scope.starts[1]; i < trace->semaphores.count; i++) {
    tes_id_t id = by_scope.items[i];
    const tes_semaphore_t* semaphore = &trace->semaphores.items[id];
    const char* key = tes_format(arena, "%u %u %s", first_runs[semaphore->scope], semaphore->lane,
                                 semaphore->name);
    int64_t* level = &tes_map_insert(arena, &levels, key, strlen(key))->integer;
    carried[id] = *level;
    may_remain[id] |= *level && balances[id] == 0;
    if (may_remain[id] || *level) *level = TES_MAX(*level + balances[id], 0);
  }
  return carried;
}

const tes_trace_t* tes_waived_leftovers_carry(tes_arena_t* arena, const tes_trace_t* trace,
                                              bool* may_remain) {
  int64_t* carried = find_carried(arena, trace, may_remain);
  tes_trace_t* result = tes_arena_copy(arena, trace, sizeof *trace);
  result->arena = arena;
  memset(&result->events, 0, sizeof result->events);
  for (size_t i = 0; i < trace->events.count; i++) {
    tes_event_t event = trace->events.items[i];
    if (event.kind == TES_EVENT_WAIT && carried[event.semaphore]) {
      tes_event_t signal = event;
      signal.kind = TES_EVENT_SIGNAL;
      signal.amount = carried[event.semaphore];
      carried[event.semaphore] = 0;
      tes_trace_add(result, signal);
    }
    TES_PUSH_LARGE(arena, &result->events, event);
  }
  return result;
}
