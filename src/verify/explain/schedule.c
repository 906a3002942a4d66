// Cuts a run down to the events that a finding depends on most directly: its culprits, the wait
// before one, the signals and DMAs that fed that wait, and so on once more in the feeders' lanes.

#include <stdlib.h>

#include "src/verify/explain/explain.h"

enum { MAX_FEEDERS = 3, DEPTH = 2, MAX_MOMENTS = 16 };

typedef struct {
  uint32_t event;
  uint32_t awaited_by;  // an event, or TES_UNREACHED
  int64_t time;
  bool is_culprit;
} pick_t;

typedef struct {
  const tes_model_t* model;
  const tes_run_t* run;
  uint32_t open;  // a transfer that has not ended, or TES_UNREACHED
  pick_t picks[MAX_MOMENTS];
  int count;
} picker_t;

static pick_t* pick(picker_t* picker, uint32_t action) {
  uint32_t event = picker->model->actions.items[action].event;
  for (int i = 0; i < picker->count; i++) {
    if (picker->picks[i].event == event) return &picker->picks[i];
  }
  if (picker->count == MAX_MOMENTS) return NULL;
  uint32_t rank = picker->run->rank[picker->model->main_action[event]];
  if (!rank) rank = picker->run->rank[action];
  int64_t time = rank ? rank : (int64_t)picker->run->count + 2 + picker->count;
  picker->picks[picker->count] = (pick_t){event, TES_UNREACHED, time, false};
  return &picker->picks[picker->count++];
}

uint32_t tes_explain_previous_wait(const tes_model_t* model, uint32_t action) {
  uint32_t event = model->actions.items[action].event;
  uint32_t first = model->threads.items[tes_action_event(model, action)->lane].first_action;
  for (uint32_t i = model->main_action[event]; i-- > first;) {
    uint8_t kind = tes_action_event(model, i)->kind;
    bool is_wait =
        kind == TES_EVENT_WAIT || kind == TES_EVENT_PHASE_WAIT || kind == TES_EVENT_GROUP_WAIT;
    if (is_wait && tes_action_blocks(&model->actions.items[i]) &&
        model->actions.items[i].event != event) {
      return i;
    }
  }
  return TES_UNREACHED;
}

// What raised the counter of `wait`, if each wait takes the oldest units that are left.
static int find_feeders(const picker_t* picker, uint32_t wait, uint32_t* out_feeders) {
  const tes_action_t* actions = picker->model->actions.items;
  const tes_run_t* run = picker->run;
  tes_id_t counter = actions[wait].counter;
  uint32_t before = run->rank[wait] ? run->rank[wait] - 1 : run->count;
  int64_t level = 0;
  for (uint32_t i = 0; i < before; i++) level -= tes_action_takes(&actions[run->order[i]], counter);
  int count = 0;
  for (uint32_t i = 0; i < before && level < actions[wait].amount && count < MAX_FEEDERS; i++) {
    uint32_t action = run->order[i];
    int64_t amount = tes_action_gives(&actions[action], counter);
    if (action == picker->open) continue;
    level += amount;
    // The last event of a gather or a scatter stands for all.
    if (tes_event_indirect(tes_action_event(picker->model, action)) & TES_INDIRECT_ROWS) continue;
    if (amount > 0 && level > 0) out_feeders[count++] = action;
  }
  return count;
}

static void pick_causes(picker_t* picker, uint32_t action, int depth) {
  const tes_model_t* model = picker->model;
  uint32_t wait = tes_action_blocks(&model->actions.items[action])
                      ? action
                      : tes_explain_previous_wait(model, action);
  if (depth == 0 || wait == TES_UNREACHED || !pick(picker, wait)) return;
  uint32_t feeders[MAX_FEEDERS];
  int count = find_feeders(picker, wait, feeders);
  for (int i = 0; i < count; i++) {
    pick_t* feeder = pick(picker, feeders[i]);
    if (!feeder || feeder->event == model->actions.items[wait].event) continue;
    if (feeder->awaited_by == TES_UNREACHED) feeder->awaited_by = model->actions.items[wait].event;
    if (tes_action_event(model, feeders[i])->lane != tes_action_event(model, wait)->lane) {
      pick_causes(picker, feeders[i], depth - 1);
    }
  }
}

static int compare_times(const void* a, const void* b) {
  int64_t left = ((const pick_t*)a)->time;
  int64_t right = ((const pick_t*)b)->time;
  return (left > right) - (left < right);
}

static tes_moment_t describe_pick(const tes_explainer_t* explainer, const picker_t* picker,
                                  const pick_t* pick) {
  tes_describer_t words = explainer->words;
  const tes_event_t* event = &words.trace->events.items[pick->event];
  tes_moment_t moment = {
      .loc = tes_describe_site(words, event->site),
      .lane = tes_describe_lane(words, event->lane),
      .lane_number = (int)event->lane,
      .step = tes_explain_step(explainer, picker->model->main_action[pick->event]),
      .action = tes_describe_event(words, event),
      .is_culprit = pick->is_culprit,
      .is_transfer = event->kind == TES_EVENT_DMA || event->kind == TES_EVENT_ASYNC_READ ||
                     event->kind == TES_EVENT_ASYNC_COPY,
      .awaited_by = -1,
  };
  if (event->kind == TES_EVENT_DMA || event->kind == TES_EVENT_SIGNAL) {
    tes_id_t target = words.trace->semaphores.items[event->semaphore].lane;
    moment.target_lane = tes_describe_lane(words, target);
    moment.target_number = (int)target;
  }
  for (int i = 0; i < picker->count; i++) {
    if (picker->picks[i].event == pick->awaited_by) moment.awaited_by = i;
  }
  return moment;
}

void tes_explain_schedule(const tes_explainer_t* explainer, const tes_run_t* run,
                          const uint32_t* culprits, size_t count, tes_finding_t* finding) {
  picker_t picker = {.model = explainer->problem->model, .run = run, .open = TES_UNREACHED};
  if (finding->kind == TES_VERDICT_RACE) picker.open = culprits[0];
  for (size_t i = 0; i < count; i++) {
    pick_t* culprit = pick(&picker, culprits[i]);
    if (!culprit) continue;
    culprit->is_culprit = true;
    if (i + 1 == count && run->rank[culprits[i]]) culprit->time = (int64_t)run->count + 1;
  }
  for (size_t i = count; i-- > 0;) {
    bool is_blocked = tes_action_blocks(&picker.model->actions.items[culprits[i]]);
    if (i + 1 == count || is_blocked) pick_causes(&picker, culprits[i], DEPTH);
  }
  qsort(picker.picks, (size_t)picker.count, sizeof picker.picks[0], compare_times);
  for (int i = 0; i < picker.count; i++) {
    TES_PUSH(explainer->words.arena, &finding->schedule,
             describe_pick(explainer, &picker, &picker.picks[i]));
  }
}
