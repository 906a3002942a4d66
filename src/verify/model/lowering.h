// What the parts of tes_model_lower share. Each function is in the file that its comment names.

#ifndef TESSERA_VERIFY_MODEL_LOWERING_H_
#define TESSERA_VERIFY_MODEL_LOWERING_H_

#include "src/verify/model/buckets.h"
#include "src/verify/model/model.h"

// One launch, on one device or on all.
typedef struct tes_gate_t {
  int64_t launch;
  int lanes;
  int waiting_lanes;  // at the barrier over all devices
  tes_id_t entered;   // counters, made when first needed
  tes_id_t exited;
  uint32_t enter_event;               // of one of its lanes
  const struct tes_gate_t* previous;  // on the same device
} tes_gate_t;

typedef struct {
  tes_id_t read_counter;  // none if the group only reads
  tes_id_t counter;
  uint32_t first_member;
  int32_t size;
} tes_group_t;

typedef struct {
  TES_VEC(tes_group_t) groups;
  TES_VEC(uint32_t) members;  // actions
  tes_group_t open;
  size_t read_count;  // groups whose reads, and whose writes too, have been awaited
  size_t retired_count;
} tes_commit_queue_t;

typedef struct {
  tes_id_t lane;
  tes_id_t issued;  // counters
  tes_id_t read;
  TES_VEC(uint32_t) transfers;  // events
} tes_route_t;

typedef struct {
  tes_arena_t* arena;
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

  uint32_t* phase_of;    // by event: the phase that it counts towards, or that must not complete
  bool* is_surplus;      // by event
  uint32_t* lane_limit;  // by lane: where in `lane_events` it is stuck for good, or its end
  tes_commit_queue_t queues[TES_QUEUE_COUNT];
} tes_lowering_t;

// lower.c. Actions go to the newest thread and belong to `lowering->event`.
void tes_lower_begin_thread(tes_lowering_t* lowering, tes_id_t lane, bool is_lane);
uint32_t tes_lower_emit(tes_lowering_t* lowering, tes_action_t action);
uint32_t tes_lower_count(tes_lowering_t* lowering, tes_action_kind_t kind, tes_id_t counter,
                         int32_t amount);
tes_id_t tes_lower_counter(tes_lowering_t* lowering);
void tes_lower_order(tes_lowering_t* lowering, tes_ordering_t ordering);
void tes_lower_refuse(tes_lowering_t* lowering, tes_id_t site, const char* reason);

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
uint32_t tes_lower_async(tes_lowering_t* lowering, const tes_event_t* event);
uint32_t tes_lower_commit(tes_lowering_t* lowering, const tes_event_t* event);
uint32_t tes_lower_group_wait(tes_lowering_t* lowering, const tes_event_t* event);
void tes_lower_drain_queues(tes_lowering_t* lowering);

#endif  // TESSERA_VERIFY_MODEL_LOWERING_H_
