// Launches and scopes: the gates that a lane passes to enter a kernel, and the orderings that keep
// every use of a buffer or semaphore inside its lifetime.

#include "src/verify/model/lowering.h"

enum { ALL_DEVICES = -1 };

static tes_gate_t* find_gate(const tes_lowering_t* lowering, int64_t launch, int device) {
  int64_t key[] = {launch, device};
  tes_map_value_t* found = tes_map_find(&lowering->gates, key, sizeof key);
  return found ? found->pointer : NULL;
}

static tes_gate_t* count_entry(tes_lowering_t* lowering, uint32_t index, int device) {
  const tes_event_t* event = &lowering->trace->events.items[index];
  int64_t key[] = {event->amount, device};
  tes_map_value_t* slot = tes_map_insert(lowering->arena, &lowering->gates, key, sizeof key);
  if (!slot->pointer) slot->pointer = TES_NEW(lowering->arena, tes_gate_t);
  tes_gate_t* gate = slot->pointer;
  gate->launch = event->amount;
  gate->lanes++;
  gate->waiting_lanes += event->device_barrier;
  gate->enter_event = index;
  return gate;
}

typedef TES_VEC(tes_gate_t*) gates_t;

static void insert_in_order(tes_arena_t* arena, gates_t* gates, tes_gate_t* gate) {
  TES_PUSH(arena, gates, gate);
  size_t at = gates->count - 1;
  for (; at > 0 && gates->items[at - 1]->launch > gate->launch; at--) {
    gates->items[at] = gates->items[at - 1];
  }
  gates->items[at] = gate;
}

void tes_lower_plan_launches(tes_lowering_t* lowering) {
  const tes_trace_t* trace = lowering->trace;
  tes_arena_t* arena = lowering->arena;
  lowering->scope_end_action = TES_NEW_ARRAY(arena, uint32_t, trace->scopes.count);
  lowering->scope_joined = TES_NEW_ARRAY(arena, tes_id_t, trace->scopes.count);
  lowering->first_launch = INT64_MAX;
  for (size_t i = 0; i < trace->lanes.count; i++) {
    lowering->device_count = TES_MAX(lowering->device_count, trace->lanes.items[i].device + 1);
  }
  gates_t* by_device = TES_NEW_ARRAY(arena, gates_t, lowering->device_count + 1);
  for (uint32_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (event->kind != TES_EVENT_ENTER) continue;
    int device = trace->lanes.items[event->lane].device;
    lowering->first_launch = TES_MIN(lowering->first_launch, event->amount);
    count_entry(lowering, i, ALL_DEVICES);
    tes_gate_t* gate = count_entry(lowering, i, device);
    if (gate->lanes == 1) insert_in_order(arena, &by_device[device], gate);
  }
  for (int device = 0; device < lowering->device_count; device++) {
    for (size_t i = 1; i < by_device[device].count; i++) {
      tes_gate_t* previous = by_device[device].items[i - 1];
      by_device[device].items[i]->previous = previous;
      previous->exited = tes_lower_counter(lowering);
    }
  }
}

// A barrier: the lane signals the gate, and waits until `lanes` have.
static void meet(tes_lowering_t* lowering, tes_gate_t* gate, int lanes) {
  if (lanes == 1) return;
  if (!gate->entered) gate->entered = tes_lower_counter(lowering);
  tes_lower_count(lowering, TES_ACTION_SIGNAL, gate->entered, 1);
  tes_lower_count(lowering, TES_ACTION_AWAIT, gate->entered, lanes);
}

// Whether every lane of a launch waits at the barrier over all devices.
static bool holds_every_lane(const tes_gate_t* all) { return all->waiting_lanes == all->lanes; }

// A gate that orders nothing is left out, so that lanes which never talk stay independent.
uint32_t tes_lower_enter(tes_lowering_t* lowering, const tes_event_t* event) {
  tes_gate_t* all = find_gate(lowering, event->amount, ALL_DEVICES);
  tes_gate_t* gate =
      find_gate(lowering, event->amount, lowering->trace->lanes.items[event->lane].device);
  lowering->gate = gate;
  if (gate->previous) {
    tes_lower_count(lowering, TES_ACTION_AWAIT, gate->previous->exited, gate->previous->lanes);
  }
  uint32_t action = tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
  if (all->lanes == gate->lanes) return action;
  if (!holds_every_lane(all)) meet(lowering, gate, gate->lanes);
  bool orders_nothing = holds_every_lane(all) && event->amount == lowering->first_launch;
  if (event->device_barrier && !orders_nothing) meet(lowering, all, all->waiting_lanes);
  return action;
}

// A scope that several lanes share ends on its first lane, once the others are through.
uint32_t tes_lower_scope_end(tes_lowering_t* lowering, const tes_event_t* event) {
  const tes_scope_t* scope = &lowering->trace->scopes.items[event->scope];
  if (scope->lane_count > 1) {
    tes_id_t* joined = &lowering->scope_joined[event->scope];
    if (!*joined) *joined = tes_lower_counter(lowering);
    if (event->lane != scope->lane) return tes_lower_count(lowering, TES_ACTION_SIGNAL, *joined, 1);
    tes_lower_count(lowering, TES_ACTION_AWAIT, *joined, scope->lane_count - 1);
  }
  uint32_t action = tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
  if (event->scope) lowering->scope_end_action[event->scope] = action + 1;
  return action;
}

uint32_t tes_lower_exit(tes_lowering_t* lowering, const tes_event_t* event) {
  tes_lower_drain_queues(lowering);
  uint32_t action = tes_lower_scope_end(lowering, event);
  if (lowering->gate && lowering->gate->exited) {
    tes_lower_count(lowering, TES_ACTION_SIGNAL, lowering->gate->exited, 1);
  }
  return action;
}

typedef struct {
  tes_lowering_t* lowering;
  // By semaphore: its owner takes all that it is given before its scope ends, or else there is a
  // leftover. Whatever signals it has then ended too, and needs no ordering to say so.
  bool* is_drained;
  const tes_event_t* event;
  uint32_t action;
  const tes_gate_t* launch;  // that the lane is in, on all devices
  bool has_waited;           // for all devices to enter that
} lifetimes_t;

static bool* find_drained(const tes_lowering_t* lowering) {
  const tes_trace_t* trace = lowering->trace;
  bool* is_drained = TES_NEW_ARRAY(lowering->arena, bool, trace->semaphores.count);
  for (tes_id_t id = 1; id < trace->semaphores.count; id++) {
    is_drained[id] = lowering->model->counters.items[id].must_drain;
  }
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (event->kind != TES_EVENT_WAIT && event->kind != TES_EVENT_SIGNAL) continue;
    bool is_foreign = event->lane != trace->semaphores.items[event->semaphore].lane;
    if (event->amount < 0 || (event->kind == TES_EVENT_WAIT && is_foreign)) {
      is_drained[event->semaphore] = false;
    }
  }
  return is_drained;
}

// Whether whatever signals `semaphore` has ended by the action `end`.
static bool drains_before(const lifetimes_t* lifetimes, tes_id_t semaphore, uint32_t end) {
  const tes_lowering_t* lowering = lifetimes->lowering;
  if (!lifetimes->is_drained[semaphore]) return false;
  uint32_t after = lowering->scope_end_action[lowering->trace->semaphores.items[semaphore].scope];
  const tes_action_t* actions = lowering->model->actions.items;
  return after && after - 1 <= end && actions[after - 1].thread == actions[end].thread;
}

// Nothing gets a launch's memory before all lanes of the device have left. A lane's own add is over
// by then, so it may come after the owner has left.
static bool ends_before_next_launch(const lifetimes_t* lifetimes, uint32_t end) {
  const tes_event_t* event = lifetimes->event;
  const tes_event_t* exit = tes_action_event(lifetimes->lowering->model, end);
  const tes_lane_t* lanes = lifetimes->lowering->trace->lanes.items;
  return event->kind == TES_EVENT_STORE && event->adds && exit->kind == TES_EVENT_EXIT &&
         lanes[event->lane].device == lanes[exit->lane].device;
}

// The current event uses an object of `scope_id` until `use.earlier`, and then signals `announcer`.
// If the lane is not one of the scope's own, the use must begin after the scopes that had this
// memory before have ended. And it must end before this one does, which needs no ordering if it is
// an owner's plain access, or if the owner is sure to have waited for it.
static void keep_inside(const lifetimes_t* lifetimes, tes_id_t scope_id, tes_ordering_t use,
                        tes_id_t announcer) {
  if (!scope_id) return;
  tes_lowering_t* lowering = lifetimes->lowering;
  const tes_scope_t* scope = &lowering->trace->scopes.items[scope_id];
  const tes_event_t* event = lifetimes->event;
  bool is_member = event->lane - scope->lane < (tes_id_t)scope->lane_count;
  uint32_t previous_end = lowering->scope_end_action[scope->follows];
  if (!is_member && previous_end) {
    tes_lower_order(lowering, (tes_ordering_t){tes_end_point(previous_end - 1), lifetimes->action,
                                               TES_REASON_REUSED, use.buffer, use.semaphore});
  }
  uint32_t overlaid_end = lowering->scope_end_action[scope->overlays];
  if (!is_member && overlaid_end) {
    tes_lower_order(lowering, (tes_ordering_t){tes_end_point(overlaid_end - 1), lifetimes->action,
                                               TES_REASON_OVERLAID, use.buffer, use.semaphore});
  }
  uint32_t end = lowering->scope_end_action[scope_id];
  bool is_transfer = event->kind == TES_EVENT_DMA || tes_event_joins_named_group(event);
  if (!end || (is_member && !is_transfer) || drains_before(lifetimes, announcer, end - 1)) return;
  if (ends_before_next_launch(lifetimes, end - 1)) return;
  use.later = end - 1;
  use.reason = is_transfer ? TES_REASON_IN_FLIGHT : TES_REASON_LATE;
  tes_lower_order(lowering, use);
}

static void use_region(const lifetimes_t* lifetimes, tes_id_t region, tes_point_t until,
                       tes_id_t announcer) {
  const tes_trace_t* trace = lifetimes->lowering->trace;
  tes_id_t buffer = tes_region_buffer(trace, region);
  keep_inside(lifetimes, trace->buffers.items[buffer].scope,
              (tes_ordering_t){.earlier = until, .buffer = buffer}, announcer);
}

static void use_semaphore(const lifetimes_t* lifetimes, tes_id_t semaphore, tes_point_t until) {
  keep_inside(lifetimes, lifetimes->lowering->trace->semaphores.items[semaphore].scope,
              (tes_ordering_t){.earlier = until, .semaphore = semaphore}, semaphore);
}

// A lane that has not waited for all devices must itself know that its target has entered: this
// launch, or for a signal to a semaphore that outlives kernels, the launch from which that exists.
static void require_presence(const lifetimes_t* lifetimes) {
  tes_lowering_t* lowering = lifetimes->lowering;
  const tes_trace_t* trace = lowering->trace;
  const tes_event_t* event = lifetimes->event;
  const tes_semaphore_t* semaphore = &trace->semaphores.items[event->semaphore];
  int device = trace->lanes.items[semaphore->lane].device;
  if (!lifetimes->launch || device == trace->lanes.items[event->lane].device) return;
  bool is_dma = event->kind == TES_EVENT_DMA;
  if (semaphore->kind == TES_SEMAPHORE_BARRIER && !is_dma) return;
  int64_t launch =
      semaphore->first_launch && !is_dma ? semaphore->first_launch - 1 : lifetimes->launch->launch;
  const tes_gate_t* gate = find_gate(lowering, launch, device);
  if (!gate) {
    tes_lower_refuse(lowering, event->site,
                     tes_format(lowering->arena, "device %d does not run this launch", device));
    return;
  }
  uint32_t entry = lowering->model->main_action[gate->enter_event];
  bool has_waited =
      lifetimes->has_waited || holds_every_lane(find_gate(lowering, launch, ALL_DEVICES));
  if (has_waited || entry == TES_UNREACHED) return;
  tes_id_t buffer = tes_region_buffer(trace, event->target);
  tes_lower_order(
      lowering, (tes_ordering_t){tes_end_point(entry), lifetimes->action, TES_REASON_ABSENT, buffer,
                                 buffer ? 0 : event->semaphore});
}

static void order_event(lifetimes_t* lifetimes, uint32_t index) {
  const tes_model_t* model = lifetimes->lowering->model;
  const tes_event_t* event = &model->trace->events.items[index];
  lifetimes->event = event;
  lifetimes->action = model->main_action[index];
  tes_point_t read = tes_read_point(model, model->read_action[index]);
  tes_point_t end = tes_end_point(model->write_action[index]);
  switch (event->kind) {
    case TES_EVENT_ENTER:
      lifetimes->launch = find_gate(lifetimes->lowering, event->amount, ALL_DEVICES);
      lifetimes->has_waited = event->device_barrier;
      break;
    case TES_EVENT_LOAD:
    case TES_EVENT_STORE:
      use_region(lifetimes, event->source ? event->source : event->target, end, 0);
      break;
    case TES_EVENT_DMA:
      require_presence(lifetimes);
      use_region(lifetimes, event->source, read,
                 event->send_semaphore ? event->send_semaphore : event->semaphore);
      use_region(lifetimes, event->target, end, event->semaphore);
      use_semaphore(lifetimes, event->send_semaphore, read);
      use_semaphore(lifetimes, event->semaphore, end);
      break;
    case TES_EVENT_ASYNC_READ:
    case TES_EVENT_ASYNC_COPY:
      if (!event->semaphore) break;  // its lane's exit drains its queue
      use_region(lifetimes, event->source, read, 0);
      use_region(lifetimes, event->target, end, 0);
      break;
    case TES_EVENT_SIGNAL:
    case TES_EVENT_WAIT:
    case TES_EVENT_EXPECT:
    case TES_EVENT_ARRIVE:
      require_presence(lifetimes);
      use_semaphore(lifetimes, event->semaphore, end);
      break;
    default:
      break;
  }
}

// A program's buffer has no scope. It lives until the host frees it, if that ever happens.
static void order_frees(tes_lowering_t* lowering) {
  const tes_trace_t* trace = lowering->trace;
  const tes_model_t* model = lowering->model;
  uint32_t* next_free = TES_NEW_ARRAY(lowering->arena, uint32_t, trace->buffers.count);
  for (size_t i = trace->events.count; i-- > 0;) {
    const tes_event_t* event = &trace->events.items[i];
    if (model->main_action[i] == TES_UNREACHED) continue;
    tes_id_t source = tes_region_buffer(trace, event->source);
    tes_id_t target = tes_region_buffer(trace, event->target);
    if (tes_event_frees(event) && target) next_free[target] = model->main_action[i];
    if (event->kind != TES_EVENT_DMA) continue;
    tes_ordering_t ends[] = {{tes_read_point(model, model->read_action[i]), next_free[source],
                              TES_REASON_IN_FLIGHT, source, 0},
                             {tes_end_point(model->write_action[i]), next_free[target],
                              TES_REASON_IN_FLIGHT, target, 0}};
    for (size_t k = 0; k < TES_COUNT(ends); k++) {
      if (ends[k].later) tes_lower_order(lowering, ends[k]);  // action 0 enters a launch
    }
  }
}

void tes_lower_order_lifetimes(tes_lowering_t* lowering) {
  order_frees(lowering);
  lifetimes_t lifetimes = {.lowering = lowering, .is_drained = find_drained(lowering)};
  for (tes_id_t lane = 0; lane < lowering->trace->lanes.count; lane++) {
    lifetimes.launch = NULL;
    for (uint32_t i = lowering->lane_events.starts[lane]; i < lowering->lane_limit[lane]; i++) {
      order_event(&lifetimes, lowering->lane_events.items[i]);
    }
  }
}
