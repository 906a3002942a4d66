// Lowers accesses, semaphores and DMAs, and drives the other parts of the lowering.

#include <stdlib.h>
#include <string.h>

#include "src/base/integers.h"
#include "src/verify/model/lowering.h"

void tes_lower_begin_thread(tes_lowering_t* lowering, tes_id_t lane, bool is_lane) {
  uint32_t next = (uint32_t)lowering->model->actions.count;
  TES_PUSH_LARGE(lowering->model->arena, &lowering->model->threads,
                 (tes_thread_t){next, next, lane, is_lane});
}

tes_id_t tes_lower_counter(tes_lowering_t* lowering) {
  TES_PUSH_LARGE(lowering->model->arena, &lowering->model->counters, (tes_counter_t){.unit = 1});
  return (tes_id_t)lowering->model->counters.count - 1;
}

void tes_lower_refuse(tes_lowering_t* lowering, tes_id_t site, const char* reason) {
  if (lowering->model->refusal) return;
  lowering->model->refusal = tes_arena_strdup(lowering->model->arena, reason);
  lowering->model->refusal_site = site;
}

static bool counts_on_semaphore(const tes_trace_t* trace, const tes_event_t* event) {
  bool counts = event->kind == TES_EVENT_DMA || event->kind == TES_EVENT_SIGNAL ||
                event->kind == TES_EVENT_WAIT;
  return counts && trace->semaphores.items[event->semaphore].kind != TES_SEMAPHORE_MBARRIER;
}

typedef struct {
  double total;
  tes_id_t site;
  bool has_both_ends;  // of some DMA
} traffic_t;

static traffic_t* measure_traffic(tes_lowering_t* lowering) {
  const tes_trace_t* trace = lowering->trace;
  tes_counter_t* counters = lowering->model->counters.items;
  traffic_t* traffic = TES_NEW_ARRAY(lowering->arena, traffic_t, trace->semaphores.count);
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (!counts_on_semaphore(trace, event)) continue;
    if (event->amount < 0) lowering->model->negative_event = (uint32_t)i;
    traffic[event->semaphore].has_both_ends |= event->send_semaphore == event->semaphore;
    tes_id_t used[] = {event->semaphore, event->send_semaphore};
    for (int side = 0; side < 2 && used[side]; side++) {
      int64_t amount = llabs(tes_trace_amount(trace, event, used[side]));
      counters[used[side]].unit = tes_gcd(amount, counters[used[side]].unit);
      traffic[used[side]].total += (double)amount;
      traffic[used[side]].site = event->site;
    }
  }
  return traffic;
}

// SPIN's integers have 32 bits, so each semaphore counts in the largest unit that is exact: the
// greatest common divisor of its amounts. To hold back one such unit blocks the same waits as to
// hold back one byte. But a frozen DMA holds back a unit at each of its ends, so if both ends are
// one semaphore, the unit is made smaller, to keep the two together from counting for more than
// that.
static void choose_units(tes_lowering_t* lowering) {
  const traffic_t* traffic = measure_traffic(lowering);
  for (tes_id_t id = 1; id < lowering->trace->semaphores.count; id++) {
    int64_t* unit = &lowering->model->counters.items[id].unit;
    if (traffic[id].has_both_ends) *unit = *unit % 2 ? 1 : *unit / 2;
    if (!*unit || traffic[id].total / (double)*unit < INT32_MAX) continue;
    const char* name = lowering->trace->semaphores.items[id].name;
    tes_lower_refuse(lowering, traffic[id].site,
                     tes_format(lowering->arena, "the semaphore %s counts beyond 2^31", name));
  }
}

static int32_t units(const tes_lowering_t* lowering, tes_id_t semaphore, const tes_event_t* event) {
  if (!semaphore) return 0;
  return (int32_t)(tes_trace_amount(lowering->trace, event, semaphore) /
                   lowering->model->counters.items[semaphore].unit);
}

static uint32_t lower_access(tes_lowering_t* lowering, const tes_event_t* event) {
  tes_action_t action = {.kind = TES_ACTION_ACCESS, .read = event->source, .write = event->target};
  action.discards = event->kind == TES_EVENT_DISCARD;
  action.adds = tes_event_adds(event);
  return tes_lower_emit(lowering, action);
}

static uint32_t lower_signal_or_wait(tes_lowering_t* lowering, const tes_event_t* event) {
  if (!counts_on_semaphore(lowering->trace, event)) {
    tes_lower_refuse(lowering, event->site, "an mbarrier is used as a counting semaphore");
    return tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
  }
  return tes_lower_count(lowering,
                         event->kind == TES_EVENT_WAIT ? TES_ACTION_WAIT : TES_ACTION_SIGNAL,
                         event->semaphore, units(lowering, event->semaphore, event));
}

static tes_id_t phase_counter(const tes_lowering_t* lowering) {
  return lowering->model->first_phase_counter + lowering->phase_of[lowering->event];
}

static uint32_t lower_arrive(tes_lowering_t* lowering, const tes_event_t* event) {
  (void)event;
  return tes_lower_count(lowering, TES_ACTION_SIGNAL, phase_counter(lowering), 1);
}

static bool may_overlap(const tes_trace_t* trace, tes_id_t region, tes_id_t other) {
  tes_id_t buffer = tes_region_buffer(trace, region);
  return buffer && buffer == tes_region_buffer(trace, other) &&
         trace->regions.items[region].offset < tes_trace_region_end(trace, other) &&
         trace->regions.items[other].offset < tes_trace_region_end(trace, region);
}

static bool keeps_order(const tes_lowering_t* lowering, const tes_event_t* event) {
  if (event->indirect) return false;  // its rows have no order
  // A route reads before it writes, which would hide a DMA that overlaps itself.
  if (may_overlap(lowering->trace, event->source, event->target)) return false;
  bool is_remote = event->send_semaphore ||
                   lowering->trace->semaphores.items[event->semaphore].lane != event->lane;
  return lowering->in_order == TES_ORDER_ALL ||
         (lowering->in_order == TES_ORDER_REMOTE && is_remote);
}

// The lane only announces the DMA. The route's helpers then do it in its turn.
static uint32_t join_route(tes_lowering_t* lowering, const tes_event_t* event) {
  tes_id_t key[] = {event->lane, lowering->trace->semaphores.items[event->semaphore].lane};
  tes_map_value_t* id = tes_map_insert(lowering->arena, &lowering->route_ids, key, sizeof key);
  if (!id->integer) {
    tes_route_t route = {.lane = event->lane, .issued = tes_lower_counter(lowering)};
    route.read = tes_lower_counter(lowering);
    TES_PUSH(lowering->arena, &lowering->routes, route);
    id->integer = (int64_t)lowering->routes.count;
  }
  tes_route_t* route = &lowering->routes.items[id->integer - 1];
  TES_PUSH(lowering->arena, &route->transfers, lowering->event);
  return tes_lower_count(lowering, TES_ACTION_SIGNAL, route->issued, 1);
}

static uint32_t lower_dma(tes_lowering_t* lowering, const tes_event_t* event) {
  tes_action_t action = {.kind = TES_ACTION_ASYNC, .read = event->source, .write = event->target};
  action.write_waived = event->repeat == TES_RUNS_FIRST;
  action.adds = event->adds;
  if (!counts_on_semaphore(lowering->trace, event)) {
    action.counter = phase_counter(lowering);
    action.amount = 1;
    return tes_lower_emit(lowering, action);
  }
  if (event->amount < 0) tes_lower_refuse(lowering, event->site, "a DMA has a negative size");
  if (keeps_order(lowering, event)) return join_route(lowering, event);
  action.counter = event->semaphore;
  action.amount = units(lowering, event->semaphore, event);
  action.send = event->send_semaphore;
  action.send_amount = units(lowering, event->send_semaphore, event);
  return tes_lower_emit(lowering, action);
}

static void signal_some(tes_lowering_t* lowering, tes_id_t counter, int32_t amount) {
  if (counter && amount > 0) tes_lower_count(lowering, TES_ACTION_SIGNAL, counter, amount);
}

// A route is two helper threads: one does its DMAs' reads in order, and the other their writes.
// Each delivers all but the last unit before its access, which is the earliest that a semaphore can
// rise.
static void lower_route_reads(tes_lowering_t* lowering, const tes_route_t* route) {
  tes_lower_begin_thread(lowering, route->lane, false);
  for (size_t i = 0; i < route->transfers.count; i++) {
    lowering->event = route->transfers.items[i];
    const tes_event_t* event = &lowering->trace->events.items[lowering->event];
    tes_id_t send = event->send_semaphore;
    tes_lower_count(lowering, TES_ACTION_AWAIT, route->issued, (int32_t)i + 1);
    signal_some(lowering, send, units(lowering, send, event) - 1);
    lowering->model->read_action[lowering->event] =
        tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS, .read = event->source});
    signal_some(lowering, send, 1);
    signal_some(lowering, route->read, 1);
  }
}

static void lower_route_writes(tes_lowering_t* lowering, const tes_route_t* route) {
  tes_lower_begin_thread(lowering, route->lane, false);
  for (size_t i = 0; i < route->transfers.count; i++) {
    lowering->event = route->transfers.items[i];
    const tes_event_t* event = &lowering->trace->events.items[lowering->event];
    int32_t early = units(lowering, event->semaphore, event) - 1;
    if (early) tes_lower_count(lowering, TES_ACTION_AWAIT, route->issued, (int32_t)i + 1);
    signal_some(lowering, event->semaphore, early);
    tes_lower_count(lowering, TES_ACTION_AWAIT, route->read, (int32_t)i + 1);
    tes_action_t write = {.kind = TES_ACTION_ACCESS, .write = event->target};
    write.write_waived = event->repeat == TES_RUNS_FIRST;
    write.adds = event->adds;
    lowering->model->write_action[lowering->event] = tes_lower_emit(lowering, write);
    signal_some(lowering, event->semaphore, 1);
  }
}

// Each returns the action that is the event itself.
static uint32_t (*const lower_event[TES_EVENT_KIND_COUNT])(tes_lowering_t*, const tes_event_t*) = {
    [TES_EVENT_LOAD] = lower_access,
    [TES_EVENT_STORE] = lower_access,
    [TES_EVENT_DISCARD] = lower_access,
    [TES_EVENT_DMA] = lower_dma,
    [TES_EVENT_SIGNAL] = lower_signal_or_wait,
    [TES_EVENT_WAIT] = lower_signal_or_wait,
    [TES_EVENT_ENTER] = tes_lower_enter,
    [TES_EVENT_EXIT] = tes_lower_exit,
    [TES_EVENT_SCOPE_END] = tes_lower_scope_end,
    [TES_EVENT_ARRIVE] = lower_arrive,
    [TES_EVENT_EXPECT] = lower_arrive,
    [TES_EVENT_PHASE_WAIT] = tes_lower_phase_wait,
    [TES_EVENT_ASYNC_READ] = tes_lower_async,
    [TES_EVENT_ASYNC_COPY] = tes_lower_async,
    [TES_EVENT_COMMIT] = tes_lower_commit,
    [TES_EVENT_GROUP_WAIT] = tes_lower_group_wait,
};

static void lower_lane(tes_lowering_t* lowering, tes_id_t lane) {
  tes_model_t* model = lowering->model;
  tes_lower_begin_thread(lowering, lane, true);
  lowering->gate = NULL;
  memset(lowering->queues, 0, sizeof lowering->queues);
  for (uint32_t i = lowering->lane_events.starts[lane]; i < lowering->lane_limit[lane]; i++) {
    uint32_t index = lowering->lane_events.items[i];
    const tes_event_t* event = &lowering->trace->events.items[index];
    lowering->event = index;
    uint32_t action = lower_event[event->kind](lowering, event);
    model->main_action[index] = model->read_action[index] = model->write_action[index] = action;
  }
}

static tes_model_t* create_model(tes_arena_t* arena, const tes_trace_t* trace,
                                 tes_in_order_t in_order, const bool* may_remain) {
  tes_model_t* model = TES_NEW(arena, tes_model_t);
  *model = (tes_model_t){.arena = arena, .trace = trace, .negative_event = TES_UNREACHED};
  size_t count = trace->events.count + 1;
  model->main_action =
      memset(TES_NEW_ARRAY(arena, uint32_t, count), 0xff, sizeof(uint32_t) * count);
  model->read_action = model->write_action = model->main_action;
  if (in_order != TES_ORDER_NONE) {
    model->read_action = TES_NEW_ARRAY(arena, uint32_t, count);
    model->write_action = TES_NEW_ARRAY(arena, uint32_t, count);
  }
  for (tes_id_t id = 0; id < trace->semaphores.count; id++) {
    bool counts = id && trace->semaphores.items[id].kind < TES_SEMAPHORE_MBARRIER;
    tes_counter_t counter = {id, 0, counts && !(may_remain && may_remain[id])};
    TES_PUSH_LARGE(arena, &model->counters, counter);
  }
  return model;
}

tes_model_t* tes_model_lower(tes_arena_t* arena, const tes_trace_t* trace, tes_in_order_t in_order,
                             const bool* may_remain) {
  tes_arena_t* scratch = tes_arena_create_beside(arena);
  tes_lowering_t lowering = {
      .arena = scratch,
      .trace = trace,
      .model = create_model(arena, trace, in_order, may_remain),
      .in_order = in_order,
      .lane_events = TES_BUCKETS(scratch, trace->events, lane, trace->lanes.count),
  };
  choose_units(&lowering);
  tes_lower_plan_launches(&lowering);
  tes_lower_plan_groups(&lowering);
  tes_lower_plan_phases(&lowering);
  for (tes_id_t lane = 0; lane < trace->lanes.count; lane++) lower_lane(&lowering, lane);
  for (size_t i = 0; i < lowering.routes.count; i++) {
    lower_route_reads(&lowering, &lowering.routes.items[i]);
    lower_route_writes(&lowering, &lowering.routes.items[i]);
  }
  tes_lower_order_lifetimes(&lowering);
  tes_lower_order_phases(&lowering);
  tes_arena_destroy(scratch);
  return lowering.model;
}
