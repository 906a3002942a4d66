// Forced matches against frozen runs: whenever they say that a point comes before an action, the
// longest run without that point must not hold the action. Every pair is asked, not only those that
// conflict.

#include "src/verify/model/forced.h"

#include "src/verify/model/matches.h"
#include "tests/harness/test.h"
#include "tests/verify/random_programs.h"

enum { PROGRAMS = 1500 };

typedef struct {
  int64_t hold;  // pairs that no frozen run breaks
  int64_t shown;
} tally_t;

static bool check_point(tes_forced_t* forced, const tes_model_t* model, tes_point_t point,
                        tally_t* tally) {
  tes_arena_t* arena = tes_arena_create();
  tes_run_t frozen = tes_run_longest(arena, model, point);
  bool is_right = true;
  for (uint32_t later = 0; later < model->actions.count; later++) {
    bool is_shown = tes_forced_orders(forced, point, later);
    is_right &= !is_shown || !frozen.rank[later];
    tally->hold += !frozen.rank[later];
    tally->shown += is_shown;
  }
  tes_arena_destroy(arena);
  return is_right;
}

static void check(sketch_t* sketch, int seed, tally_t* tally) {
  bool keeps_routes = sketch->options.dma_order == TES_DMA_ORDER_ROUTE;
  const tes_model_t* model = tes_model_lower(
      sketch->arena, sketch->trace, keeps_routes ? TES_ORDER_REMOTE : TES_ORDER_NONE, NULL);
  tes_run_t run = tes_run_longest(sketch->arena, model, TES_NO_POINT);
  bool applies = !model->refusal && model->negative_event == TES_UNREACHED;
  tes_forced_t* forced = applies ? tes_forced_find(sketch->arena, model, &run) : NULL;
  if (forced && seed % 3 == 0) forced->most_visits = 0;
  for (uint32_t action = 0; forced && action < model->actions.count; action++) {
    for (tes_point_t point = tes_read_point(model, action); point <= tes_end_point(action);
         point++) {
      if (!check_point(forced, model, point, tally)) FAIL("seed %d, point %u", seed, point);
    }
  }
  sketch_destroy(sketch);
}

// To say no to everything would be right too, and of no use.
static void expect_most_shown(tally_t tally) { EXPECT_TRUE(tally.shown > tally.hold * 8 / 10); }

TEST(forced, on_rings) {
  tally_t tally = {0};
  for (int seed = 0; seed < PROGRAMS / 3; seed++) {
    check(random_ring_program((uint64_t)seed, true), seed, &tally);
  }
  expect_most_shown(tally);
}

TEST(forced, on_shared_semaphores_and_rival_waits) {
  tally_t tally = {0};
  for (int seed = 0; seed < 2 * PROGRAMS; seed++) {
    check(random_tpu_program((uint64_t)seed, seed % 2), seed, &tally);
  }
  expect_most_shown(tally);
}

TEST(forced, on_mbarriers_and_groups) {
  tally_t tally = {0};
  for (int seed = 0; seed < PROGRAMS / 3; seed++) {
    check(random_hopper_program((uint64_t)seed), seed, &tally);
  }
  expect_most_shown(tally);
}
