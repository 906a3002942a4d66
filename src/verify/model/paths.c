// Looks for a path from a *witness* of a point to an action. A witness is the point's own action
// or, for a transfer, a wait that has it in its batch.
//
// The walk goes backwards from the action, breadth first: to its thread's earlier waits, and from
// each to the givers of its batch. If that spreads too far, as it does long after a barrier, a
// second walk goes forwards from the witnesses.

#include "src/verify/model/matches.h"

enum { MAX_GIVERS = 64 };

// Rising actions.
typedef struct {
  const uint32_t* items;
  uint32_t count;
} witnesses_t;

typedef struct {
  tes_forced_t* forced;
  const tes_model_t* model;
  witnesses_t witnesses[2];  // by each end of a transfer
  uint32_t least_rank;       // of what can be after the point
  uint32_t most_visits;
  uint32_t count;
  uint32_t queue[TES_MAX_VISITS];
} walk_t;

// How many of the rising `items` are below `limit`.
static uint32_t count_below(const uint32_t* items, uint32_t count, uint32_t limit) {
  uint32_t low = 0;
  while (count > 0) {
    uint32_t half = count / 2;
    bool is_below = items[low + half] < limit;
    low += is_below ? half + 1 : 0;
    count = is_below ? count - half - 1 : half;
  }
  return low;
}

static const tes_thread_t* thread_of(const walk_t* walk, uint32_t action) {
  return &walk->model->threads.items[walk->model->actions.items[action].thread];
}

// Whether one of `list` is among the actions of `action`'s thread, before `end`.
static inline bool has_one_before(const walk_t* walk, witnesses_t list, uint32_t action,
                                  uint32_t end) {
  uint32_t below = count_below(list.items, list.count, end);
  return below && list.items[below - 1] >= thread_of(walk, action)->first_action;
}

static inline bool has_witness(const walk_t* walk, uint32_t action, uint32_t end) {
  return has_one_before(walk, walk->witnesses[1], action, end) ||
         has_one_before(walk, walk->witnesses[0], action, end);
}

// `link` is one more than an action, or 0 for none.
static void visit(walk_t* walk, uint32_t link) {
  tes_forced_t* f = walk->forced;
  if (!link || walk->count == walk->most_visits || f->run->rank[link - 1] < walk->least_rank ||
      f->seen_in[link - 1] == f->walks) {
    return;
  }
  f->seen_in[link - 1] = f->walks;
  walk->queue[walk->count++] = link - 1;
}

// For a batch of many threads, such as a barrier's: only that of the first witness is looked at.
static bool has_giver_after_witness(const walk_t* walk, const uint32_t* gifts, uint32_t count) {
  for (int side = 0; side < 2; side++) {
    if (!walk->witnesses[side].count) continue;
    uint32_t witness = walk->witnesses[side].items[0];
    uint32_t below = count_below(gifts, count, 2 * thread_of(walk, witness)->end_action);
    if (below && tes_point_action(gifts[below - 1]) >= witness) return true;
  }
  return false;
}

// Each thread's last gift stands for its others.
static bool follow_batch(walk_t* walk, uint32_t wait) {
  tes_forced_t* f = walk->forced;
  const uint32_t* gifts = &f->gifts.items[f->matches[wait].first];
  uint32_t left = f->matches[wait].end - f->matches[wait].first;
  if (left > MAX_GIVERS && has_giver_after_witness(walk, gifts, left)) return true;
  for (int givers = 0; left > 0 && givers < MAX_GIVERS; givers++, f->steps_left--) {
    uint32_t giver = tes_point_action(gifts[left - 1]);
    if (has_witness(walk, giver, giver + 1)) return true;
    visit(walk, f->last_link[giver]);
    left = count_below(gifts, left - 1, 2 * thread_of(walk, giver)->first_action);
  }
  return false;
}

static bool walk_backwards(walk_t* walk, uint32_t later) {
  tes_forced_t* f = walk->forced;
  f->walks++;
  visit(walk, f->last_link[later]);
  for (uint32_t i = 0; i < walk->count && f->steps_left > 0; i++) {
    uint32_t wait = walk->queue[i];
    if (follow_batch(walk, wait)) return true;
    if (wait > thread_of(walk, wait)->first_action) visit(walk, f->last_link[wait - 1]);
  }
  return false;
}

// The waits that have `gift` in their batch. `room` holds the list if there is just one.
static witnesses_t find_takers(const tes_forced_t* f, tes_point_t gift, uint32_t* room) {
  const tes_action_t* giver = &f->model->actions.items[tes_point_action(gift)];
  tes_id_t counter = gift % 2 ? giver->counter : giver->send;
  if (tes_action_blocks(giver) || !(gift % 2 ? giver->amount : giver->send_amount)) {
    return (witnesses_t){0};
  }
  uint32_t taker = f->matches[tes_point_action(gift)].taker[gift % 2];
  *room = taker - 1;
  if (taker) return (witnesses_t){room, 1};
  witnesses_t waits = {&f->waits.items[f->waits.starts[counter]],
                       f->waits.starts[counter + 1] - f->waits.starts[counter]};
  return f->is_awaited_whole[counter] ? waits : (witnesses_t){0};
}

// True if one of `actions` is `later`, or before it in its thread. Otherwise the walk will go on
// from some of them.
static bool arrive_or_visit(walk_t* walk, witnesses_t actions, uint32_t later) {
  if (has_one_before(walk, actions, later, later + 1)) return true;
  for (uint32_t i = 0; i < TES_MIN(actions.count, MAX_GIVERS); i++) {
    visit(walk, actions.items[i] + 1);
  }
  return false;
}

static bool walk_forwards(walk_t* walk, uint32_t later) {
  tes_forced_t* f = walk->forced;
  f->walks++;
  walk->count = 0;
  walk->most_visits = TES_MAX_VISITS;
  for (int side = 0; side < 2; side++) {
    if (walk->witnesses[side].count) visit(walk, walk->witnesses[side].items[0] + 1);
  }
  for (uint32_t i = 0; i < walk->count && f->steps_left > 0; i++) {
    uint32_t action = walk->queue[i];
    if (!f->run->rank[action] || f->run->rank[action] >= f->run->rank[later]) continue;
    for (tes_point_t gift = 2 * action; gift <= tes_end_point(action); gift++, f->steps_left--) {
      uint32_t room;
      if (arrive_or_visit(walk, find_takers(f, gift, &room), later)) return true;
    }
    if (action + 1 < thread_of(walk, action)->end_action) visit(walk, action + 2);
  }
  return false;
}

bool tes_forced_orders(tes_forced_t* f, tes_point_t earlier, uint32_t later) {
  uint32_t action = tes_point_action(earlier);
  if (!f->run->rank[later]) return true;
  if (!f->run->rank[action]) return false;
  walk_t walk;  // its queue is filled only as far as it is used
  walk.forced = f;
  walk.model = f->model;
  walk.least_rank = f->run->rank[action];
  walk.count = 0;
  walk.most_visits = f->most_visits;
  uint32_t room[] = {0, action};
  walk.witnesses[0] = (witnesses_t){0};
  walk.witnesses[1] = (witnesses_t){&room[1], 1};
  bool is_transfer = f->model->actions.items[action].kind == TES_ACTION_ASYNC;
  if (is_transfer) {
    walk.witnesses[1] = find_takers(f, tes_end_point(action), &room[1]);
    if (earlier % 2 == 0) walk.witnesses[0] = find_takers(f, earlier, &room[0]);
    if (!walk.witnesses[0].count && !walk.witnesses[1].count) return false;
  }
  // A wait begins as it passes, so it may be its own witness of a transfer.
  if (has_witness(&walk, later, later + is_transfer) || walk_backwards(&walk, later)) return true;
  return walk.count >= f->most_visits && walk_forwards(&walk, later);
}
