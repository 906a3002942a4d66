// Runs each thread until it blocks. It then sleeps on its counter, until a change there wakes it.

#include "src/verify/model/run.h"

// Threads are stored as one more than their number, so that 0 ends a list.
typedef struct {
  const tes_model_t* model;
  tes_point_t frozen;
  tes_run_t run;
  uint32_t* sleeper;  // by counter
  uint32_t* link;     // by thread: the next sleeper, or the next ready thread
  uint32_t first_ready;
  uint32_t last_ready;
} runner_t;

static runner_t create_runner(tes_arena_t* arena, const tes_model_t* model, tes_point_t frozen) {
  runner_t runner = {
      .model = model,
      .frozen = frozen,
      .run = {.order = TES_NEW_ARRAY(arena, uint32_t, model->actions.count + 1),
              .rank = TES_NEW_ARRAY(arena, uint32_t, model->actions.count + 1),
              .next_action = TES_NEW_ARRAY(arena, uint32_t, model->threads.count + 1),
              .levels = TES_NEW_ARRAY(arena, int64_t, model->counters.count)},
      .sleeper = TES_NEW_ARRAY(arena, uint32_t, model->counters.count),
      .link = TES_NEW_ARRAY(arena, uint32_t, model->threads.count + 1),
  };
  for (size_t t = 0; t < model->threads.count; t++) {
    runner.run.next_action[t] = model->threads.items[t].first_action;
  }
  return runner;
}

static void make_ready(runner_t* runner, uint32_t thread) {
  runner->link[thread] = 0;
  if (runner->first_ready) {
    runner->link[runner->last_ready] = thread;
  } else {
    runner->first_ready = thread;
  }
  runner->last_ready = thread;
}

static bool is_blocked(const runner_t* runner, uint32_t index) {
  const tes_action_t* action = &runner->model->actions.items[index];
  return tes_action_blocks(action) && runner->run.levels[action->counter] < action->amount;
}

static void add(runner_t* runner, tes_id_t counter, int64_t amount) {
  if (!counter) return;
  runner->run.levels[counter] += amount;
  for (uint32_t* at = &runner->sleeper[counter]; *at;) {
    uint32_t thread = *at;
    if (is_blocked(runner, runner->run.next_action[thread - 1])) {
      at = &runner->link[thread];
    } else {
      *at = runner->link[thread];
      make_ready(runner, thread);
    }
  }
}

// False if the action is frozen and its thread stops.
static bool perform(runner_t* runner, uint32_t index) {
  const tes_action_t* action = &runner->model->actions.items[index];
  tes_run_t* run = &runner->run;
  run->order[run->count++] = index;
  run->rank[index] = run->count;
  bool is_frozen = tes_point_action(runner->frozen) == index;
  if (is_frozen && action->kind != TES_ACTION_ASYNC) return false;
  run->next_action[action->thread] = index + 1;
  if (action->kind == TES_ACTION_ASYNC) {
    add(runner, action->send,
        action->send_amount - (is_frozen && runner->frozen != tes_end_point(index)));
    add(runner, action->counter, action->amount - is_frozen);
  } else if (action->kind != TES_ACTION_AWAIT) {
    add(runner, action->counter,
        action->kind == TES_ACTION_WAIT ? -(int64_t)action->amount : action->amount);
  }
  return true;
}

static void advance(runner_t* runner, uint32_t thread) {
  const tes_model_t* model = runner->model;
  uint32_t end = model->threads.items[thread - 1].end_action;
  for (uint32_t index = runner->run.next_action[thread - 1]; index < end; index++) {
    if (is_blocked(runner, index)) {
      uint32_t* sleeper = &runner->sleeper[model->actions.items[index].counter];
      runner->link[thread] = *sleeper;
      *sleeper = thread;
      return;
    }
    if (!perform(runner, index)) return;
  }
}

tes_run_t tes_run_longest(tes_arena_t* arena, const tes_model_t* model, tes_point_t frozen) {
  runner_t runner = create_runner(arena, model, frozen);
  for (uint32_t thread = 1; thread <= model->threads.count; thread++) make_ready(&runner, thread);
  while (runner.first_ready) {
    uint32_t thread = runner.first_ready;
    runner.first_ready = runner.link[thread];
    advance(&runner, thread);
  }
  return runner.run;
}

tes_run_t tes_run_given(tes_arena_t* arena, const tes_model_t* model, const uint32_t* order,
                        size_t count) {
  runner_t runner = create_runner(arena, model, TES_NO_POINT);
  for (size_t i = 0; i < count; i++) {
    if (!runner.run.rank[order[i]]) perform(&runner, order[i]);
  }
  return runner.run;
}
