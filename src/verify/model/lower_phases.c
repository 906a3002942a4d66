// mbarriers. Their parity flips back and forth, so they are not monotone as semaphores are.
//
// One run under the hardware's rules says which phase each arrival, transfer and wait belongs to.
// Each phase then becomes a counter of its own, and three orderings demand that no other schedule
// could assign the phases differently:
//   - nothing counts towards phase k before phase k - 1 is complete;
//   - nobody reaches a wait for phase k before phase k - 1 is complete;
//   - phase k + 1 does not complete before every wait for phase k has passed.
// Bytes that are expected with no arrival do not keep a phase open until they are, so that must
// happen before something else that the phase needs.

#include <stdlib.h>

#include "src/verify/model/lowering.h"

// The state of that one run. It sees only mbarriers and named groups, and ends each transfer as it
// starts.
typedef struct {
  tes_lowering_t* lowering;
  uint32_t* current;    // by semaphore: its open phase, or none yet
  uint32_t* sleeper;    // by semaphore: one more than the first lane that is blocked on it
  uint32_t* next_lane;  // by lane: the same for the next one
  int32_t* started;     // by semaphore: how much of a named group's work
  uint32_t turns;
  TES_VEC(tes_id_t) ready;
} planner_t;

static bool uses_mbarrier(const tes_trace_t* trace, const tes_event_t* event) {
  return event->kind == TES_EVENT_ARRIVE || event->kind == TES_EVENT_PHASE_WAIT ||
         event->kind == TES_EVENT_EXPECT ||
         (event->kind == TES_EVENT_DMA &&
          trace->semaphores.items[event->semaphore].kind == TES_SEMAPHORE_MBARRIER);
}

static void open_phase(planner_t* planner, tes_id_t semaphore) {
  tes_model_t* model = planner->lowering->model;
  uint32_t previous = planner->current[semaphore];
  int number = previous ? model->phases.items[previous].number + 1 : 0;
  planner->current[semaphore] = (uint32_t)model->phases.count;
  if (previous) model->phases.items[previous].next = planner->current[semaphore];
  if (!previous) planner->lowering->first_phase[semaphore] = planner->current[semaphore];
  TES_PUSH_LARGE(model->arena, &model->phases,
                 (tes_phase_t){.semaphore = semaphore, .number = number, .previous = previous});
}

static void sleep_on(planner_t* planner, tes_id_t semaphore, tes_id_t lane) {
  planner->next_lane[lane] = planner->sleeper[semaphore];
  planner->sleeper[semaphore] = lane + 1;
}

static void wake(planner_t* planner, tes_id_t semaphore) {
  uint32_t* sleeper = &planner->sleeper[semaphore];
  for (; *sleeper; *sleeper = planner->next_lane[*sleeper - 1]) {
    TES_PUSH_LARGE(planner->lowering->arena, &planner->ready, *sleeper - 1);
  }
}

// What an event adds to the bytes that its phase waits for. A transfer takes away.
static int64_t bytes_owed(const tes_event_t* event) {
  if (event->kind == TES_EVENT_PHASE_WAIT) return 0;
  return event->kind == TES_EVENT_DMA ? -llabs(event->amount) : event->amount;
}

static void contribute(planner_t* planner, uint32_t index, tes_phase_t* phase) {
  tes_lowering_t* lowering = planner->lowering;
  const tes_event_t* event = &lowering->trace->events.items[index];
  int needed = lowering->trace->semaphores.items[event->semaphore].arrivals;
  phase->contributors++;
  lowering->turn[index] = ++planner->turns;
  if (event->kind == TES_EVENT_ARRIVE) {
    phase->arrivals += 1 + (int)event->more_arrivals;
    lowering->is_surplus[index] = phase->arrivals > needed;
  }
  int64_t owed = bytes_owed(event);
  *(owed < 0 ? &phase->delivered_bytes : &phase->expected_bytes) += llabs(owed);
  if (phase->arrivals != needed || phase->expected_bytes != phase->delivered_bytes) return;
  phase->completes = true;
  open_phase(planner, event->semaphore);
  wake(planner, event->semaphore);
}

// False if the event is a wait for a named group of which some work has yet to start.
static bool passes_group(planner_t* planner, const tes_event_t* event) {
  bool joins = tes_event_joins_named_group(event);
  if (!joins && event->kind != TES_EVENT_GROUP_WAIT) return true;
  planner->started[event->semaphore] += joins;
  bool is_whole =
      planner->started[event->semaphore] == planner->lowering->named_groups[event->semaphore].size;
  if (is_whole) wake(planner, event->semaphore);
  return joins || is_whole;
}

// Runs `lane` until it blocks, with `lane_limit` for its place.
static void advance(planner_t* planner, tes_id_t lane) {
  tes_lowering_t* lowering = planner->lowering;
  uint32_t* at = &lowering->lane_limit[lane];
  for (; *at < lowering->lane_events.starts[lane + 1]; ++*at) {
    uint32_t index = lowering->lane_events.items[*at];
    const tes_event_t* event = &lowering->trace->events.items[index];
    if (!passes_group(planner, event)) {
      sleep_on(planner, event->semaphore, lane);
      return;
    }
    if (!uses_mbarrier(lowering->trace, event)) continue;
    if (!planner->current[event->semaphore]) open_phase(planner, event->semaphore);
    lowering->phase_of[index] = planner->current[event->semaphore];
    tes_phase_t* phase = &lowering->model->phases.items[lowering->phase_of[index]];
    if (event->kind != TES_EVENT_PHASE_WAIT) {
      contribute(planner, index, phase);
    } else if (phase->number % 2 == (event->amount & 1)) {
      sleep_on(planner, event->semaphore, lane);
      return;
    }
  }
}

static void run_plan(tes_lowering_t* lowering) {
  const tes_trace_t* trace = lowering->trace;
  tes_arena_t* arena = lowering->arena;
  lowering->phase_of = TES_NEW_ARRAY(arena, uint32_t, trace->events.count + 1);
  lowering->is_surplus = TES_NEW_ARRAY(arena, bool, trace->events.count + 1);
  lowering->turn = TES_NEW_ARRAY(arena, uint32_t, trace->events.count + 1);
  lowering->first_phase = TES_NEW_ARRAY(arena, uint32_t, trace->semaphores.count);
  lowering->lane_limit = TES_NEW_ARRAY(arena, uint32_t, trace->lanes.count + 1);
  planner_t planner = {
      .lowering = lowering,
      .current = TES_NEW_ARRAY(arena, uint32_t, trace->semaphores.count),
      .sleeper = TES_NEW_ARRAY(arena, uint32_t, trace->semaphores.count),
      .next_lane = TES_NEW_ARRAY(arena, uint32_t, trace->lanes.count + 1),
      .started = TES_NEW_ARRAY(arena, int32_t, trace->semaphores.count),
  };
  for (tes_id_t lane = 0; lane < trace->lanes.count; lane++) {
    lowering->lane_limit[lane] = lowering->lane_events.starts[lane];
    TES_PUSH(arena, &planner.ready, lane);
  }
  for (size_t i = 0; i < planner.ready.count; i++) advance(&planner, planner.ready.items[i]);
  for (tes_id_t lane = 0; lane < trace->lanes.count; lane++) {
    if (lowering->lane_limit[lane] < lowering->lane_events.starts[lane + 1]) {
      lowering->lane_limit[lane]++;  // the wait that it is stuck in
    }
  }
}

static bool has_phases_or_groups(const tes_trace_t* trace) {
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (uses_mbarrier(trace, event) || (event->kind == TES_EVENT_GROUP_WAIT && event->semaphore)) {
      return true;
    }
  }
  return false;
}

void tes_lower_plan_phases(tes_lowering_t* lowering) {
  tes_model_t* model = lowering->model;
  TES_PUSH_LARGE(model->arena, &model->phases, (tes_phase_t){0});
  lowering->lane_limit = lowering->lane_events.starts + 1;
  if (has_phases_or_groups(lowering->trace)) run_plan(lowering);
  model->first_phase_counter = (tes_id_t)model->counters.count - 1;
  for (size_t i = 1; i < model->phases.count; i++) {
    tes_id_t counter = tes_lower_counter(lowering);
    model->counters.items[counter].semaphore = model->phases.items[i].semaphore;
  }
}

// If the phase never completes, this asks for one more than can ever come.
static uint32_t await_phase(tes_lowering_t* lowering, uint32_t id) {
  const tes_phase_t* phase = &lowering->model->phases.items[id];
  return tes_lower_count(lowering, TES_ACTION_AWAIT, lowering->model->first_phase_counter + id,
                         phase->contributors + !phase->completes);
}

static bool is_stuck(const tes_model_t* model, uint32_t open_phase, const tes_event_t* wait) {
  return model->phases.items[open_phase].number % 2 == (wait->amount & 1);
}

// Two actions: reaching the wait, and passing it.
uint32_t tes_lower_phase_wait(tes_lowering_t* lowering, const tes_event_t* event) {
  uint32_t open = lowering->phase_of[lowering->event];
  tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
  if (is_stuck(lowering->model, open, event)) return await_phase(lowering, open);
  uint32_t awaited = lowering->model->phases.items[open].previous;
  if (awaited) return await_phase(lowering, awaited);
  return tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
}

typedef struct {
  tes_lowering_t* lowering;
  tes_buckets_t phase_events;
  tes_id_t* seen_by;  // by phase: one more than the last lane that is known to come after it
} guards_t;

// Orders all that counts towards `phase` before `action`, unless its lane has waited for that
// phase, or has been ordered after it already.
static void require_complete(const guards_t* guards, uint32_t phase, uint32_t action,
                             tes_reason_t reason) {
  const tes_model_t* model = guards->lowering->model;
  tes_id_t lane = tes_action_event(model, action)->lane;
  if (!phase || guards->seen_by[phase] == lane + 1) return;
  guards->seen_by[phase] = lane + 1;
  const tes_buckets_t* members = &guards->phase_events;
  for (uint32_t i = members->starts[phase]; i < members->starts[phase + 1]; i++) {
    const tes_event_t* event = &model->trace->events.items[members->items[i]];
    if (event->kind == TES_EVENT_PHASE_WAIT) continue;
    tes_point_t end = tes_end_point(model->main_action[members->items[i]]);
    tes_lower_order(guards->lowering, (tes_ordering_t){end, action, reason, 0, event->semaphore});
  }
}

// Keeps a phase from completing without the EXPECT `index`. It is enough that its own lane arrives
// later, or that the last arrival does. Failing that, bytes must be owed that only later transfers
// deliver, and all that follows must wait. Bytes that have come too soon keep nothing open, since
// in another schedule they are still on their way.
static void guard_expect(const guards_t* guards, uint32_t index) {
  tes_lowering_t* lowering = guards->lowering;
  const tes_event_t* events = lowering->trace->events.items;
  const uint32_t* turn = lowering->turn;
  const tes_buckets_t* members = &guards->phase_events;
  const uint32_t* first = &members->items[members->starts[lowering->phase_of[index]]];
  const uint32_t* end = &members->items[members->starts[lowering->phase_of[index] + 1]];
  const uint32_t* last_arrival = NULL;
  int64_t owed = 0;
  for (const uint32_t* other = first; other < end; other++) {
    const tes_event_t* event = &events[*other];
    bool is_earlier = turn[*other] < turn[index];
    if (is_earlier) owed += bytes_owed(event);
    if (event->kind != TES_EVENT_ARRIVE) continue;
    if (!is_earlier && event->lane == events[index].lane) return;
    if (!last_arrival || turn[*other] > turn[*last_arrival]) last_arrival = other;
  }
  bool is_held_by_bytes = !last_arrival || (turn[*last_arrival] < turn[index] && owed > 0);
  const uint32_t* actions = lowering->model->main_action;
  for (const uint32_t* other = first; other < end; other++) {
    if (is_held_by_bytes ? turn[*other] <= turn[index] : other != last_arrival) continue;
    tes_lower_order(lowering, (tes_ordering_t){tes_end_point(actions[index]), actions[*other],
                                               TES_REASON_LATE_EXPECT, 0, events[index].semaphore});
  }
}

static void guard_event(const guards_t* guards, uint32_t index) {
  tes_lowering_t* lowering = guards->lowering;
  const tes_model_t* model = lowering->model;
  const tes_event_t* event = &lowering->trace->events.items[index];
  uint32_t action = model->main_action[index];
  uint32_t previous = model->phases.items[lowering->phase_of[index]].previous;
  if (event->kind != TES_EVENT_PHASE_WAIT) {
    tes_id_t follows = lowering->trace->semaphores.items[event->semaphore].follows;
    require_complete(guards, previous ? previous : lowering->first_phase[follows], action,
                     TES_REASON_EARLY_ARRIVAL);
    if (event->kind == TES_EVENT_EXPECT && event->amount > 0) guard_expect(guards, index);
    if (!lowering->is_surplus[index]) return;
    tes_lower_order(lowering, (tes_ordering_t){tes_end_point(action), action, TES_REASON_SURPLUS, 0,
                                               event->semaphore});
  } else if (previous && !is_stuck(model, lowering->phase_of[index], event)) {
    require_complete(guards, model->phases.items[previous].previous, action - 1,
                     TES_REASON_EARLY_WAIT);
    guards->seen_by[previous] = event->lane + 1;
  }
}

// A helper thread watches the phases of one mbarrier complete, so that waits can be ordered first.
static void watch_phases(const guards_t* guards, uint32_t first) {
  tes_lowering_t* lowering = guards->lowering;
  const tes_model_t* model = lowering->model;
  const tes_buckets_t* members = &guards->phase_events;
  tes_id_t semaphore = model->phases.items[first].semaphore;
  tes_lower_begin_thread(lowering, lowering->trace->semaphores.items[semaphore].lane, false);
  for (uint32_t id = first; model->phases.items[id].completes; id = model->phases.items[id].next) {
    for (uint32_t i = members->starts[id]; i < members->starts[id + 1]; i++) {
      if (lowering->trace->events.items[members->items[i]].kind == TES_EVENT_PHASE_WAIT) continue;
      lowering->event = members->items[i];
    }
    uint32_t completion = await_phase(lowering, id);
    for (uint32_t i = members->starts[id]; i < members->starts[id + 1]; i++) {
      if (lowering->trace->events.items[members->items[i]].kind != TES_EVENT_PHASE_WAIT) continue;
      tes_point_t passed = tes_end_point(model->main_action[members->items[i]]);
      tes_lower_order(lowering,
                      (tes_ordering_t){passed, completion, TES_REASON_OVERRUN, 0, semaphore});
    }
  }
}

void tes_lower_order_phases(tes_lowering_t* lowering) {
  const tes_model_t* model = lowering->model;
  if (model->phases.count == 1) return;
  guards_t guards = {
      .lowering = lowering,
      .phase_events = tes_buckets_sort(lowering->arena, lowering->phase_of, sizeof(uint32_t),
                                       lowering->trace->events.count, model->phases.count),
      .seen_by = TES_NEW_ARRAY(lowering->arena, tes_id_t, model->phases.count),
  };
  for (uint32_t i = 0; i < lowering->trace->events.count; i++) {
    uint32_t index = lowering->lane_events.items[i];
    if (lowering->phase_of[index]) guard_event(&guards, index);
  }
  for (uint32_t id = 1; id < model->phases.count; id++) {
    const tes_phase_t* phase = &model->phases.items[id];
    bool is_meeting = lowering->trace->semaphores.items[phase->semaphore].is_meeting;
    if (!phase->previous && !is_meeting) watch_phases(&guards, id);
  }
}
