// Hopper's commit groups. A group is a counter that each of its members raises by one.

#include <string.h>

#include "src/verify/model/lowering.h"

void tes_lower_plan_groups(tes_lowering_t* lowering) {
  const tes_trace_t* trace = lowering->trace;
  lowering->named_groups = TES_NEW_ARRAY(lowering->arena, tes_group_t, trace->semaphores.count);
  for (size_t i = 0; i < trace->events.count; i++) {
    const tes_event_t* event = &trace->events.items[i];
    if (!tes_event_joins_named_group(event)) continue;
    tes_group_t* group = &lowering->named_groups[event->semaphore];
    if (group->size++) continue;
    group->counter = event->semaphore;
    if (event->queue == TES_QUEUE_BULK) group->read_counter = tes_lower_counter(lowering);
  }
}

static uint32_t start_work(tes_lowering_t* lowering, const tes_event_t* event,
                           const tes_group_t* group) {
  return tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ASYNC,
                                                 .adds = tes_event_adds(event),
                                                 .read = event->source,
                                                 .write = event->target,
                                                 .counter = group->counter,
                                                 .amount = 1,
                                                 .send = group->read_counter,
                                                 .send_amount = group->read_counter ? 1 : 0});
}

uint32_t tes_lower_async(tes_lowering_t* lowering, const tes_event_t* event) {
  if (event->semaphore) {
    return start_work(lowering, event, &lowering->named_groups[event->semaphore]);
  }
  tes_commit_queue_t* queue = &lowering->queues[event->queue];
  tes_group_t* group = &queue->open;
  if (group->size++ == 0) {
    group->first_member = (uint32_t)queue->members.count;
    group->counter = tes_lower_counter(lowering);
    if (event->queue == TES_QUEUE_BULK) group->read_counter = tes_lower_counter(lowering);
  }
  uint32_t action = start_work(lowering, event, group);
  TES_PUSH_LARGE(lowering->arena, &queue->members, action);
  return action;
}

static void close_group(tes_lowering_t* lowering, tes_commit_queue_t* queue) {
  TES_PUSH_LARGE(lowering->arena, &queue->groups, queue->open);
  queue->open = (tes_group_t){0};
}

uint32_t tes_lower_commit(tes_lowering_t* lowering, const tes_event_t* event) {
  close_group(lowering, &lowering->queues[event->queue]);
  return tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
}

static void await_group(tes_lowering_t* lowering, const tes_group_t* group, bool reads_only) {
  tes_id_t counter = reads_only && group->read_counter ? group->read_counter : group->counter;
  if (group->size) tes_lower_count(lowering, TES_ACTION_AWAIT, counter, group->size);
}

// Awaits the first `count` groups of `queue`.
static void await_groups(tes_lowering_t* lowering, tes_commit_queue_t* queue, size_t count,
                         bool reads_only) {
  for (size_t i = reads_only ? queue->read_count : queue->retired_count; i < count; i++) {
    await_group(lowering, &queue->groups.items[i], reads_only);
  }
  queue->read_count = TES_MAX(queue->read_count, count);
  if (!reads_only) queue->retired_count = TES_MAX(queue->retired_count, count);
}

uint32_t tes_lower_group_wait(tes_lowering_t* lowering, const tes_event_t* event) {
  tes_commit_queue_t* queue = &lowering->queues[event->queue];
  if (event->semaphore) {
    await_group(lowering, &lowering->named_groups[event->semaphore], event->reads_only);
  } else {
    size_t pending = TES_MIN((size_t)event->amount, queue->groups.count);
    await_groups(lowering, queue, queue->groups.count - pending, event->reads_only);
  }
  return tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
}

// A lane may not end while it is still reading. Its writes land before the launch is over.
void tes_lower_drain_queues(tes_lowering_t* lowering) {
  const tes_model_t* model = lowering->model;
  uint32_t end = tes_lower_emit(lowering, (tes_action_t){.kind = TES_ACTION_ACCESS});
  for (int q = 0; q < TES_QUEUE_COUNT; q++) {
    tes_commit_queue_t* queue = &lowering->queues[q];
    if (queue->open.size) close_group(lowering, queue);
    for (size_t i = queue->read_count; i < queue->groups.count; i++) {
      const tes_group_t* group = &queue->groups.items[i];
      for (int32_t m = 0; m < group->size; m++) {
        uint32_t action = queue->members.items[group->first_member + (uint32_t)m];
        tes_id_t buffer = tes_region_buffer(lowering->trace, model->actions.items[action].read);
        tes_lower_order(lowering, (tes_ordering_t){tes_read_point(model, action), end,
                                                   TES_REASON_IN_FLIGHT, buffer, 0});
      }
    }
    await_groups(lowering, queue, queue->groups.count, false);
  }
  memset(lowering->queues, 0, sizeof lowering->queues);
}
