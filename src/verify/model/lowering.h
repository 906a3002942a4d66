// What the parts of tes_model_lower share. It works in three stages:
//
//   1. Plan: choose each semaphore's unit, count the lanes of each launch and the work of each
//      group, and find which phase of its mbarrier each event belongs to.
//   2. Emit: turn each lane's events into a thread of actions, and then add the routes' helpers.
//   3. Order: now that every event has its actions, list the orderings of lifetimes and of phases.

#ifndef TESSERA_VERIFY_MODEL_LOWERING_H_
#define TESSERA_VERIFY_MODEL_LOWERING_H_

#include "src/verify/model/buckets.h"
#include "src/verify/model/model.h"

// Where the lanes of one launch meet, to enter and to leave it. A launch has a gate on each device,
// and one for all devices together.
typedef struct tes_gate_t {
  int64_t launch;
  int lanes;
  int waiting_lanes;  // at the barrier over all devices
  tes_id_t entered;   // counters, made when first needed
  tes_id_t exited;
  uint32_t enter_event;               // of one of its lanes
  const struct tes_gate_t* previous;  // on the same device
} tes_gate_t;

// Asynchronous work that was committed together. Each member raises the counters by one.
typedef struct {
  tes_id_t read_counter;  // as its read ends; none if the group only reads
  tes_id_t counter;       // as it ends
  uint32_t first_member;  // in the queue's `members`
  int32_t size;
} tes_group_t;

typedef struct {
  TES_VEC(tes_group_t) groups;
  TES_VEC(uint32_t) members;  // actions
  tes_group_t open;
  size_t read_count;     // how many groups are known to have finished reading
  size_t retired_count;  // and how many to have finished altogether
} tes_commit_queue_t;

// The DMAs from one lane to one lane, where they finish in order.
typedef struct {
  tes_id_t lane;
  tes_id_t issued;              // a counter of those that the lane has started
  tes_id_t read;                // a counter of those whose source has been read
  TES_VEC(uint32_t) transfers;  // events
} tes_route_t;

typedef struct {
  tes_arena_t* arena;  // for scratch
  const tes_trace_t* trace;
  tes_model_t* model;
  tes_in_order_t in_order;
  tes_buckets_t lane_events;
  uint32_t event;  // being lowered

  tes_map_t gates;
  int64_t first_launch;
  int device_count;
  tes_gate_t* gate;            // of the lane being lowered
  uint32_t* scope_end_action;  // by scope; 0 if it never ends, else one more than the action
  tes_id_t* scope_joined;      // by scope: the counter of its other lanes that have ended it

  tes_map_t route_ids;
  TES_VEC(tes_route_t) routes;

  uint32_t* phase_of;     // by event: the phase that is open when it happens, or none
  bool* is_surplus;       // by event: an arrival whose phase already has all of them
  uint32_t* lane_limit;   // by lane: where in `lane_events` it is stuck for good, or its end
  uint32_t* first_phase;  // by semaphore
  uint32_t* turn;  // by event: when it counts towards its phase in the planning run, from 1; or 0
  tes_commit_queue_t queues[TES_QUEUE_COUNT];
  tes_group_t* named_groups;  // by semaphore
} tes_lowering_t;

// lower.c
void tes_lower_begin_thread(tes_lowering_t* lowering, tes_id_t lane, bool is_lane);
tes_id_t tes_lower_counter(tes_lowering_t* lowering);  // a new one
void tes_lower_refuse(tes_lowering_t* lowering, tes_id_t site, const char* reason);

// The action goes to the newest thread and belongs to `lowering->event`. Returns its index.
static inline uint32_t tes_lower_emit(tes_lowering_t* lowering, tes_action_t action) {
  tes_model_t* model = lowering->model;
  action.thread = (uint32_t)model->threads.count - 1;
  action.event = lowering->event;
  TES_PUSH_LARGE(lowering->model->arena, &model->actions, action);
  return model->threads.items[action.thread].end_action++;
}

// Emits an action that only uses a counter.
static inline uint32_t tes_lower_count(tes_lowering_t* lowering, tes_action_kind_t kind,
                                       tes_id_t counter, int32_t amount) {
  return tes_lower_emit(lowering,
                        (tes_action_t){.kind = kind, .counter = counter, .amount = amount});
}

// Drops an ordering that a thread's own order already keeps.
static inline void tes_lower_order(tes_lowering_t* lowering, tes_ordering_t ordering) {
  const tes_action_t* actions = lowering->model->actions.items;
  uint32_t earlier = tes_point_action(ordering.earlier);
  bool in_program_order = actions[earlier].kind != TES_ACTION_ASYNC && earlier < ordering.later &&
                          actions[earlier].thread == actions[ordering.later].thread;
  if (!in_program_order) {
    TES_PUSH_LARGE(lowering->model->arena, &lowering->model->orderings, ordering);
  }
}

static inline bool tes_event_joins_named_group(const tes_event_t* event) {
  return (event->kind == TES_EVENT_ASYNC_READ || event->kind == TES_EVENT_ASYNC_COPY) &&
         event->semaphore;
}

// lower_scopes.c
void tes_lower_plan_launches(tes_lowering_t* lowering);
uint32_t tes_lower_enter(tes_lowering_t* lowering, const tes_event_t* event);
uint32_t tes_lower_scope_end(tes_lowering_t* lowering, const tes_event_t* event);
uint32_t tes_lower_exit(tes_lowering_t* lowering, const tes_event_t* event);
void tes_lower_order_lifetimes(tes_lowering_t* lowering);

// lower_phases.c
void tes_lower_plan_phases(tes_lowering_t* lowering);
uint32_t tes_lower_phase_wait(tes_lowering_t* lowering, const tes_event_t* event);
void tes_lower_order_phases(tes_lowering_t* lowering);

// lower_groups.c
void tes_lower_plan_groups(tes_lowering_t* lowering);
uint32_t tes_lower_async(tes_lowering_t* lowering, const tes_event_t* event);
uint32_t tes_lower_commit(tes_lowering_t* lowering, const tes_event_t* event);
uint32_t tes_lower_group_wait(tes_lowering_t* lowering, const tes_event_t* event);
void tes_lower_drain_queues(tes_lowering_t* lowering);

#endif  // TESSERA_VERIFY_MODEL_LOWERING_H_
