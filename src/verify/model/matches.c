// Takes every cut to be forced, unless the run itself shows otherwise, and checks each by the paths
// that all of them give. Those that fail are taken out, until none does.

#include "src/verify/model/matches.h"

#include <stdlib.h>

enum { MAX_ROUNDS = 8, STEPS_PER_ACTION = 64, LEAST_STEPS = 1 << 20 };

typedef enum { TAKEN_IN_ORDER, ONLY_AWAITED, CONTESTED } use_t;

static const tes_action_t* giver_of(const tes_forced_t* f, tes_point_t gift) {
  return &f->model->actions.items[tes_point_action(gift)];
}

static int64_t size_of(const tes_forced_t* f, tes_point_t gift) {
  return gift % 2 ? giver_of(f, gift)->amount : giver_of(f, gift)->send_amount;
}

static uint32_t rank_of(const tes_forced_t* f, tes_point_t gift) {
  return f->run->rank[tes_point_action(gift)];
}

// --- Lists ---------------------------------------------------------------------------------------

// The first pass counts and the second fills, as in buckets.c.
static void enter(tes_buckets_t* list, tes_id_t counter, uint32_t item) {
  if (list->items) {
    list->items[list->starts[counter + 1]++] = item;
  } else {
    list->starts[counter + 2]++;
  }
}

static void enter_all(tes_forced_t* f) {
  const tes_action_t* actions = f->model->actions.items;
  for (uint32_t i = 0; i < f->run->count; i++) {
    uint32_t index = f->run->order[i];
    const tes_action_t* action = &actions[index];
    if (tes_action_blocks(action)) continue;
    if (action->send && action->send_amount) enter(&f->gifts, action->send, 2 * index);
    if (action->counter && action->amount) enter(&f->gifts, action->counter, tes_end_point(index));
  }
  for (uint32_t i = 0; i < f->model->actions.count; i++) {
    if (tes_action_blocks(&actions[i]) && f->run->rank[i]) enter(&f->waits, actions[i].counter, i);
  }
}

static void list_by_counter(tes_arena_t* arena, tes_forced_t* f) {
  size_t count = f->model->counters.count + 2;
  tes_buckets_t* lists[] = {&f->gifts, &f->waits};
  for (int i = 0; i < 2; i++) lists[i]->starts = TES_NEW_ARRAY(arena, uint32_t, count);
  enter_all(f);
  for (int i = 0; i < 2; i++) {
    uint32_t* starts = lists[i]->starts;
    for (size_t k = 2; k < count; k++) starts[k] += starts[k - 1];
    lists[i]->items = TES_NEW_ARRAY(arena, uint32_t, starts[count - 1] + 1);
  }
  enter_all(f);
}

// Waits that never pass count too: in another schedule they may.
static uint8_t* find_uses(tes_arena_t* arena, const tes_model_t* model, bool* out_has_contest) {
  uint8_t* uses = TES_NEW_ARRAY(arena, uint8_t, model->counters.count);
  uint32_t* first_wait = TES_NEW_ARRAY(arena, uint32_t, model->counters.count);
  for (uint32_t i = 0; i < model->actions.count; i++) {
    const tes_action_t* action = &model->actions.items[i];
    if (!tes_action_blocks(action)) continue;
    if (!first_wait[action->counter]) {
      first_wait[action->counter] = i + 1;
      uses[action->counter] = action->kind == TES_ACTION_WAIT ? TAKEN_IN_ORDER : ONLY_AWAITED;
    }
    const tes_action_t* first = &model->actions.items[first_wait[action->counter] - 1];
    if (first->kind != action->kind ||
        (action->kind == TES_ACTION_WAIT && first->thread != action->thread)) {
      uses[action->counter] = CONTESTED;
      *out_has_contest = true;
    }
  }
  return uses;
}

static int compare_gifts(const void* a, const void* b) {
  return (*(const uint32_t*)a > *(const uint32_t*)b) - (*(const uint32_t*)a < *(const uint32_t*)b);
}

static void sort_gifts(const tes_forced_t* f, uint32_t first, uint32_t end) {
  uint32_t* gifts = f->gifts.items;
  for (uint32_t i = first + 1; i < end; i++) {
    if (gifts[i - 1] < gifts[i]) continue;
    qsort(gifts + first, end - first, sizeof *gifts, compare_gifts);
    return;
  }
}

// --- Cuts ----------------------------------------------------------------------------------------

// Only its wait can tell that a transfer has ended. So if the next gift has begun before that wait
// in this very run, there is no cut.
static void cut_at_waits(tes_forced_t* f, tes_id_t counter) {
  const uint32_t* gifts = f->gifts.items;
  uint32_t next = f->gifts.starts[counter];
  uint32_t first = next;
  int64_t due = 0;
  bool has_transfer = false;
  for (uint32_t i = f->waits.starts[counter]; i < f->waits.starts[counter + 1]; i++) {
    uint32_t wait = f->waits.items[i];
    for (due += f->model->actions.items[wait].amount; due > 0; next++) {
      due -= size_of(f, gifts[next]);
      has_transfer |= gifts[next] % 2 && giver_of(f, gifts[next])->kind == TES_ACTION_ASYNC;
    }
    bool is_overtaken = has_transfer && next < f->gifts.starts[counter + 1] &&
                        rank_of(f, gifts[next]) < f->run->rank[wait];
    if (due != 0 || is_overtaken) continue;
    f->matches[wait] = (tes_batch_t){.first = first, .end = next};
    first = next;
    has_transfer = false;
  }
}

// Gives each batch its gifts: all since the last cut that still stands.
static void gather_batches(tes_forced_t* f, tes_id_t counter) {
  uint32_t first = f->gifts.starts[counter];
  for (uint32_t i = f->waits.starts[counter]; i <= f->waits.starts[counter + 1]; i++) {
    bool is_rest = i == f->waits.starts[counter + 1];
    tes_batch_t* match = is_rest ? NULL : &f->matches[f->waits.items[i]];
    if (match && match->first == match->end) continue;
    uint32_t end = match ? match->end : f->gifts.starts[counter + 1];
    if (match) match->first = first;
    sort_gifts(f, first, end);
    for (; first < end; first++) {
      tes_point_t gift = f->gifts.items[first];
      f->matches[tes_point_action(gift)].taker[gift % 2] = match ? f->waits.items[i] + 1 : 0;
    }
  }
}

// An AWAIT's match is forced as it stands, if it needs all that the counter ever gets, or if that
// comes in single signals of one thread.
static void match_awaits(tes_forced_t* f, tes_id_t counter) {
  uint32_t first = f->gifts.starts[counter];
  uint32_t end = f->gifts.starts[counter + 1];
  sort_gifts(f, first, end);
  int64_t total = 0;
  bool is_a_count = true;
  for (uint32_t i = first; i < end; i++) {
    const tes_action_t* giver = giver_of(f, f->gifts.items[i]);
    total += size_of(f, f->gifts.items[i]);
    is_a_count &= giver->kind == TES_ACTION_SIGNAL && giver->amount == 1 &&
                  giver->thread == giver_of(f, f->gifts.items[first])->thread;
  }
  f->is_awaited_whole[counter] = true;
  for (uint32_t i = f->waits.starts[counter]; i < f->waits.starts[counter + 1]; i++) {
    int32_t amount = f->model->actions.items[f->waits.items[i]].amount;
    f->is_awaited_whole[counter] &= amount == total;
    tes_batch_t* match = &f->matches[f->waits.items[i]];
    if (is_a_count && amount > 0) {
      *match =
          (tes_batch_t){.first = first + (uint32_t)amount - 1, .end = first + (uint32_t)amount};
    } else if (amount == total) {
      *match = (tes_batch_t){.first = first, .end = end};
    }
  }
}

static void link_threads(tes_forced_t* f) {
  for (size_t t = 0; t < f->model->threads.count; t++) {
    const tes_thread_t* thread = &f->model->threads.items[t];
    uint32_t last = 0;
    for (uint32_t i = thread->first_action; i < thread->end_action; i++) {
      const tes_batch_t* match = &f->matches[i];
      if (tes_action_blocks(&f->model->actions.items[i]) && match->first < match->end &&
          (tes_point_action(f->gifts.items[match->first]) < thread->first_action ||
           tes_point_action(f->gifts.items[match->end - 1]) >= thread->end_action)) {
        last = i + 1;
      }
      f->last_link[i] = last;
    }
  }
}

// --- Checking the cuts ---------------------------------------------------------------------------

static bool ends_before(tes_forced_t* f, uint32_t wait, uint32_t later) {
  const tes_batch_t* match = &f->matches[wait];
  if (f->run->rank[wait] < f->run->rank[later] &&
      tes_forced_orders(f, tes_end_point(wait), later)) {
    return true;
  }
  for (uint32_t i = match->first; i < match->end; i++) {
    if (!tes_forced_orders(f, f->gifts.items[i], later)) return false;
  }
  return true;
}

// Each thread's first gift of the next batch stands for its others, which begin later still.
static bool is_forced(tes_forced_t* f, uint32_t wait, uint32_t next_end) {
  uint32_t thread = UINT32_MAX;
  for (uint32_t i = f->matches[wait].end; i < next_end; i++) {
    tes_point_t gift = f->gifts.items[i];
    if (giver_of(f, gift)->thread == thread) continue;
    thread = giver_of(f, gift)->thread;
    if (!ends_before(f, wait, tes_point_action(gift))) return false;
  }
  return true;
}

typedef TES_VEC(uint32_t) waits_t;

static void check_cuts(tes_arena_t* arena, tes_forced_t* f, tes_id_t counter, waits_t* failed) {
  uint32_t next_end = f->gifts.starts[counter + 1];
  for (uint32_t i = f->waits.starts[counter + 1]; i-- > f->waits.starts[counter];) {
    uint32_t wait = f->waits.items[i];
    if (f->matches[wait].first == f->matches[wait].end) continue;
    if (!is_forced(f, wait, next_end)) TES_PUSH_LARGE(arena, failed, wait);
    next_end = f->matches[wait].end;
  }
}

// Where waits compete, a gift that this run never reaches may begin in another.
tes_forced_t* tes_forced_find(tes_arena_t* arena, const tes_model_t* model, const tes_run_t* run) {
  bool has_contest = false;
  const uint8_t* uses = find_uses(arena, model, &has_contest);
  if (has_contest && run->count < model->actions.count) return NULL;
  size_t count = model->actions.count + 1;
  tes_forced_t* f = TES_NEW(arena, tes_forced_t);
  *f = (tes_forced_t){model,
                      run,
                      .matches = TES_NEW_ARRAY(arena, tes_batch_t, count),
                      .last_link = TES_NEW_ARRAY(arena, uint32_t, count),
                      .seen_in = TES_NEW_ARRAY(arena, uint32_t, count),
                      .most_visits = TES_MAX_VISITS};
  f->is_awaited_whole = TES_NEW_ARRAY(arena, bool, model->counters.count);
  list_by_counter(arena, f);
  for (tes_id_t id = 1; id < model->counters.count; id++) {
    if (uses[id] == TAKEN_IN_ORDER) cut_at_waits(f, id);
    if (uses[id] == ONLY_AWAITED) match_awaits(f, id);
  }
  waits_t failed = {0};
  for (int round = 0; round < MAX_ROUNDS; round++) {
    for (tes_id_t id = 1; id < model->counters.count; id++) {
      if (uses[id] == TAKEN_IN_ORDER) gather_batches(f, id);
    }
    link_threads(f);
    f->steps_left = LEAST_STEPS + STEPS_PER_ACTION * (int64_t)count;
    for (tes_id_t id = 1; id < model->counters.count; id++) {
      if (uses[id] == TAKEN_IN_ORDER) check_cuts(arena, f, id, &failed);
    }
    if (!failed.count) {
      f->steps_left = LEAST_STEPS + STEPS_PER_ACTION * (int64_t)count;
      return f;
    }
    while (failed.count) f->matches[failed.items[--failed.count]] = (tes_batch_t){0};
  }
  return NULL;
}
