// Writes that add: they commute, conflict with every other access, and read their target.

#include <string.h>

#include "tests/harness/test.h"
#include "tests/verify/sketch.h"

// Two cores of one device. Each has an input, and both use the first one's sums.
typedef struct {
  sketch_t* s;
  tes_id_t sums;
  tes_id_t row;  // of the sums
  tes_id_t input[2];
  tes_id_t done[2];
  tes_id_t flag[2];
} kernel_t;

static kernel_t begin(bool starts_written) {
  kernel_t k = {.s = sketch_create(1, 2)};
  k.sums = sketch_buffer(k.s, 0, "sums", 2, 8, starts_written);
  k.row = sketch_rows(k.s, k.sums, 0, 1);
  sketch_enter(k.s, false);
  for (int lane = 0; lane < 2; lane++) {
    k.input[lane] = sketch_rows(k.s, sketch_buffer(k.s, lane, "input", 1, 8, true), 0, 1);
    k.done[lane] = sketch_semaphore(k.s, lane, "done", TES_SEMAPHORE_DMA);
    k.flag[lane] = sketch_semaphore(k.s, lane, "flag", TES_SEMAPHORE_REGULAR);
  }
  return k;
}

static void scatter(const kernel_t* k, int lane, bool adds) {
  EVENT(k->s, lane, DMA, .source = k->input[lane], .target = k->row, .semaphore = k->done[lane],
        .amount = 8, .adds = adds);
  WAIT(k->s, lane, k->done[lane], 8);
}

static void fetch(const kernel_t* k, int lane, tes_fetch_t what) {
  EVENT(k->s, lane, STORE, .target = k->row, .adds = true, .fetch = (uint8_t)what);
}

static void hand_over(const kernel_t* k, int from) {
  SIGNAL(k->s, from, k->flag[!from], 1);
  WAIT(k->s, !from, k->flag[!from], 1);
}

static void expect_verdict(const kernel_t* k, tes_engine_t engine, const char* verdict,
                           const char* words) {
  sketch_exit(k->s);
  k->s->options.engine = engine;
  if (!tes_streq(sketch_verify(k->s), verdict) || !strstr(k->s->report, words)) {
    FAIL("expected %s, with \"%s\":\n%s", verdict, words, k->s->report);
  }
  sketch_destroy(k->s);
}

TEST(adds, commute_and_race_with_a_plain_write) {
  for (tes_engine_t engine = TES_ENGINE_REDUCED; engine <= TES_ENGINE_FULL; engine++) {
    for (int adds = 0; adds < 2; adds++) {
      kernel_t k = begin(true);
      scatter(&k, 0, true);
      scatter(&k, 1, adds);
      expect_verdict(&k, engine, adds ? "ok" : "race", adds ? "" : "core 0 of device 0 adds to it");
    }
  }
}

// To follow the last add of one run is not to follow the others.
TEST(adds, a_read_must_follow_all) {
  for (int reader = 0; reader < 2; reader++) {
    for (int waits = 0; waits < 2; waits++) {
      kernel_t k = begin(true);
      scatter(&k, 0, true);
      scatter(&k, 1, true);
      if (waits) hand_over(&k, !reader);
      LOAD(k.s, reader, k.row);
      expect_verdict(&k, TES_ENGINE_REDUCED, waits ? "ok" : "race", waits ? "" : "reads it");
    }
  }
}

TEST(adds, each_must_follow_the_clearing) {
  for (int waits = 0; waits < 2; waits++) {
    kernel_t k = begin(false);
    STORE(k.s, 0, k.row);
    if (waits) hand_over(&k, 0);
    scatter(&k, 0, true);
    scatter(&k, 1, true);
    expect_verdict(&k, TES_ENGINE_REDUCED, waits ? "ok" : "race", waits ? "" : "writes it");
  }
}

TEST(adds, need_a_written_target) {
  kernel_t k = begin(false);
  scatter(&k, 0, true);
  expect_verdict(&k, TES_ENGINE_REDUCED, "uninit", "read of unwritten memory in sums[0]");
}

// The first core clears the row under a lock, which the second may take before it.
TEST(adds, the_full_engine_finds_an_unwritten_target_in_another_order) {
  kernel_t k = begin(false);
  SIGNAL(k.s, 0, k.flag[0], 1);
  for (int lane = 0; lane < 2; lane++) {
    WAIT(k.s, lane, k.flag[0], 1);
    EVENT(k.s, lane, STORE, .target = k.row, .adds = lane == 1);
    SIGNAL(k.s, lane, k.flag[0], 1);
  }
  hand_over(&k, 0);
  SIGNAL(k.s, 1, k.done[0], 1);
  WAIT(k.s, 0, k.done[0], 1);
  WAIT(k.s, 0, k.flag[0], 1);
  expect_verdict(&k, TES_ENGINE_AUTO, "uninit", "core 1 of device 0 adds to it here");
}

TEST(adds, a_dma_that_adds_still_reads_its_source) {
  kernel_t k = begin(true);
  EVENT(k.s, 0, DMA, .source = k.row, .target = k.row, .semaphore = k.done[0], .amount = 8,
        .adds = true);
  WAIT(k.s, 0, k.done[0], 8);
  expect_verdict(&k, TES_ENGINE_REDUCED, "race", "this one copy overlap");
}

TEST(adds, what_is_fetched_must_be_the_same_in_every_schedule) {
  for (tes_fetch_t first = 0; first <= TES_FETCHES_AND_ADDS; first++) {
    for (tes_fetch_t second = 0; second <= TES_FETCHES_AND_ADDS; second++) {
      for (int waits = 0; waits < 2; waits++) {
        kernel_t k = begin(true);
        fetch(&k, 0, first);
        if (waits) hand_over(&k, 0);
        fetch(&k, 1, second);
        bool is_fixed = waits || (first == second && first != TES_FETCHES_AND_ADDS);
        expect_verdict(&k, TES_ENGINE_REDUCED, is_fixed ? "ok" : "inconclusive",
                       is_fixed ? "" : "the value that one of them fetches");
      }
    }
  }
}

TEST(adds, the_full_engine_checks_what_is_fetched) {
  kernel_t k = begin(true);
  fetch(&k, 0, TES_FETCHES_NOTHING);
  fetch(&k, 1, TES_FETCHES_ONLY);
  expect_verdict(&k, TES_ENGINE_FULL, "inconclusive", "the value that one of them fetches");
}

TEST(adds, a_waived_race_does_not_settle_what_is_fetched) {
  kernel_t k = begin(true);
  LOAD(k.s, 0, k.row);
  fetch(&k, 0, TES_FETCHES_AND_ADDS);
  fetch(&k, 1, TES_FETCHES_AND_ADDS);
  sketch_waive(k.s, "race on sums because the load is only a hint\n");
  expect_verdict(&k, TES_ENGINE_REDUCED, "inconclusive", "the value that one of them fetches");
}

TEST(adds, a_sum_of_floats_steers_only_if_its_order_is_fixed) {
  enum { STEERS = 1, WAITS = 2 };
  for (int form = 0; form < 4; form++) {
    kernel_t k = begin(true);
    k.s->trace->buffers.items[k.sums].sums_may_shift = form & STEERS;
    scatter(&k, 0, true);
    if (form & WAITS) hand_over(&k, 0);
    scatter(&k, 1, true);
    bool shifts = form == STEERS;
    expect_verdict(&k, TES_ENGINE_REDUCED, shifts ? "inconclusive" : "ok",
                   shifts ? "how a sum of floats is rounded" : "");
  }
}
