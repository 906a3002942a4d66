// The engines against the brute-force search, and against each other, on seeded random programs.
// The reduced engine checks each with the shortcut of forced matches, and without.
// $PROGRAMS is how many it gets in the first test, and $FULL_PROGRAMS the full one.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/test.h"
#include "tests/verify/brute_force.h"
#include "tests/verify/random_programs.h"

enum { MAX_STATES = 30000 };

typedef struct {
  int verdicts[TES_VERDICT_COUNT];
  int compared;
  int stricter;  // reported, though no schedule does harm
  int spared;    // the shortcut showed some ordering
} tally_t;

static int setting(const char* name) { return (int)strtol(getenv(name), NULL, 10); }

static bool reports(const sketch_t* sketch, tes_verdict_t kind) {
  const char* field = tes_format(sketch->arena, "\"kind\": \"%s\"", tes_verdict_name(kind));
  return strstr(tes_verify_json(sketch->verification), field) != NULL;
}

// A use after a scope's end is a leftover to the oracle, and to the verifier a race unless it is a
// transfer. A read that races with the first write may be called one of unwritten memory too. The
// full engine stops at its first finding.
static const char* disagreement(const sketch_t* sketch, const brute_result_t* truth) {
  tes_verdict_t verdict = tes_verify_verdict(sketch->verification);
  bool shifts = strstr(sketch->report, "the value that one of them fetches") != NULL;
  if (verdict == TES_VERDICT_INCONCLUSIVE && !shifts) return "inconclusive";
  if (verdict == TES_VERDICT_OK) return brute_is_clean(truth) ? NULL : "a fault is missed";
  for (tes_verdict_t kind = TES_VERDICT_RACE; kind < TES_VERDICT_COUNT; kind++) {
    bool is_real = truth->finds[kind] ||
                   (kind == TES_VERDICT_RACE && truth->finds[TES_VERDICT_LEFTOVER]) ||
                   (kind == TES_VERDICT_UNINIT && truth->reads_before_landing);
    if (reports(sketch, kind) && !is_real) return "a finding is false";
  }
  if (shifts || strstr(sketch->report, "full engine")) return NULL;
  if (truth->finds[TES_VERDICT_DEADLOCK] && verdict != TES_VERDICT_DEADLOCK) {
    return "a deadlock is missed";
  }
  return truth->finds_overlap && !reports(sketch, TES_VERDICT_RACE) ? "a race is missed" : NULL;
}

static bool is_spared(const sketch_t* sketch) {
  const char* json = tes_verify_json(sketch->verification);
  return strstr(json, "\"forced\": ") && !strstr(json, "\"forced\": 0");
}

// A bit for each kind of finding.
static unsigned kinds_reported(const sketch_t* sketch) {
  unsigned kinds = 0;
  for (tes_verdict_t kind = TES_VERDICT_RACE; kind < TES_VERDICT_COUNT; kind++) {
    kinds |= (unsigned)reports(sketch, kind) << kind;
  }
  return kinds;
}

// Leaves the sketch with the report that the shortcut gives.
static void verify_both_ways(sketch_t* sketch, int seed, tally_t* tally) {
  sketch->options.sweeps_all = true;
  const char* verdict = sketch_verify(sketch);
  const char* swept = sketch->report;
  unsigned kinds = kinds_reported(sketch);
  sketch->options.sweeps_all = false;
  if (!tes_streq(sketch_verify(sketch), verdict) || kinds_reported(sketch) != kinds) {
    FAIL("seed %d: with the shortcut\n%s\nand without\n%s", seed, sketch->report, swept);
  }
  tally->spared += is_spared(sketch);
}

static void count(const sketch_t* sketch, tally_t* tally) {
  tally->compared++;
  tally->verdicts[tes_verify_verdict(sketch->verification)]++;
}

static bool judge(sketch_t* sketch, int seed, tally_t* tally, brute_result_t* out_truth) {
  *out_truth =
      brute_force(sketch->trace, sketch->options.dma_order == TES_DMA_ORDER_ROUTE, MAX_STATES);
  if (!out_truth->is_finished) return false;
  if (sketch->options.engine == TES_ENGINE_REDUCED) {
    verify_both_ways(sketch, seed, tally);
  } else {
    sketch_verify(sketch);
  }
  if (sketch->status == TES_INVALID) {
    FAIL("seed %d: %s", seed, sketch->report);
    return false;
  }
  count(sketch, tally);
  return true;
}

static void compare(sketch_t* sketch, int seed, tally_t* tally) {
  brute_result_t truth;
  const char* problem = judge(sketch, seed, tally, &truth) ? disagreement(sketch, &truth) : NULL;
  if (problem) FAIL("seed %d: %s\n%s", seed, problem, sketch->report);
}

static void print_tally(const tally_t* tally) {
  printf("%d programs:", tally->compared);
  for (tes_verdict_t kind = TES_VERDICT_OK; kind < TES_VERDICT_COUNT; kind++) {
    if (tally->verdicts[kind]) printf(" %d %s", tally->verdicts[kind], tes_verdict_name(kind));
  }
  printf("; the shortcut helps in %d\n", tally->spared);
}

// A generator that had drifted into making only one kind of program would prove little.
static void expect_variety(const tally_t* tally, int programs) {
  print_tally(tally);
  EXPECT_TRUE(tally->compared > programs * 9 / 10);
  EXPECT_TRUE(tally->spared > programs / 2);
  EXPECT_TRUE(tally->verdicts[TES_VERDICT_OK] > programs / 5);
  EXPECT_TRUE(tally->verdicts[TES_VERDICT_RACE] > programs / 20);
  EXPECT_TRUE(tally->verdicts[TES_VERDICT_DEADLOCK] > programs / 50);
  EXPECT_TRUE(tally->verdicts[TES_VERDICT_LEFTOVER] > programs / 100);
}

TEST(agreement, reduced_with_brute_force) {
  tally_t tally = {0};
  for (int seed = 0; seed < setting("PROGRAMS"); seed++) {
    sketch_t* sketch = random_tpu_program((uint64_t)seed, false);
    sketch->options.engine = TES_ENGINE_REDUCED;
    compare(sketch, seed, &tally);
    sketch_destroy(sketch);
  }
  expect_variety(&tally, setting("PROGRAMS"));
}

TEST(agreement, rings_with_brute_force) {
  tally_t tally = {0};
  int programs = setting("PROGRAMS") / 4;
  for (int seed = 0; seed < programs; seed++) {
    sketch_t* sketch = random_ring_program((uint64_t)seed, false);
    sketch->options.engine = TES_ENGINE_REDUCED;
    compare(sketch, seed, &tally);
    sketch_destroy(sketch);
  }
  expect_variety(&tally, programs);
}

TEST(agreement, large_rings_with_and_without_the_shortcut) {
  tally_t tally = {0};
  int programs = setting("PROGRAMS") / 4;
  for (int seed = 0; seed < programs; seed++) {
    sketch_t* sketch = random_ring_program((uint64_t)seed, true);
    sketch->options.engine = TES_ENGINE_REDUCED;
    verify_both_ways(sketch, seed, &tally);
    count(sketch, &tally);
    sketch_destroy(sketch);
  }
  expect_variety(&tally, programs);
}

TEST(agreement, adds_in_the_reduced_engine) {
  tally_t tally = {0};
  int programs = setting("PROGRAMS") / 4;
  for (int seed = 0; seed < programs; seed++) {
    sketch_t* sketch = random_adding_program((uint64_t)seed);
    sketch->options.engine = TES_ENGINE_REDUCED;
    compare(sketch, seed, &tally);
    sketch_destroy(sketch);
  }
  expect_variety(&tally, programs);
  EXPECT_TRUE(tally.verdicts[TES_VERDICT_UNINIT] > programs / 100);
  EXPECT_TRUE(tally.verdicts[TES_VERDICT_INCONCLUSIVE] > 0);
}

// Each search is dear, so it takes programs in which it makes a difference that the writes add.
TEST(agreement, adds_in_the_full_engine) {
  tally_t tally = {0};
  for (int seed = 0; tally.compared < 1 + setting("FULL_PROGRAMS") / 5; seed++) {
    sketch_t* plain = random_tpu_program((uint64_t)seed, false);
    sketch_t* sketch = random_adding_program((uint64_t)seed);
    if (!tes_streq(sketch_verify(plain), sketch_verify(sketch))) {
      sketch->options.engine = TES_ENGINE_FULL;
      compare(sketch, seed, &tally);
    }
    sketch_destroy(plain);
    sketch_destroy(sketch);
    ASSERT_TRUE(seed < 100 * setting("FULL_PROGRAMS"));
  }
  print_tally(&tally);
}

// The guards on mbarriers also refuse programs whose phases can shift without harm.
TEST(agreement, mbarriers_with_brute_force) {
  tally_t tally = {0};
  int programs = setting("PROGRAMS") / 2;
  for (int seed = 0; seed < programs; seed++) {
    sketch_t* sketch = random_hopper_program((uint64_t)seed);
    sketch->options.engine = TES_ENGINE_REDUCED;
    brute_result_t truth;
    if (judge(sketch, seed, &tally, &truth) &&
        (sketch->status == TES_OK) != brute_is_clean(&truth)) {
      bool is_about_phases =
          strstr(sketch->report, "race on full") || strstr(sketch->report, "race on empty");
      if (!is_about_phases) FAIL("seed %d: the oracle disagrees\n%s", seed, sketch->report);
      tally.stricter++;
    }
    sketch_destroy(sketch);
  }
  expect_variety(&tally, programs);
  printf("%d harmless ones are refused for their phases\n", tally.stricter);
  EXPECT_TRUE(tally.stricter < programs / 20);
}

TEST(agreement, reduced_with_full) {
  tally_t tally = {0};
  for (int seed = 0; seed < setting("FULL_PROGRAMS"); seed++) {
    bool is_hopper = seed % 8 == 7;
    sketch_t* sketch = is_hopper ? random_hopper_program((uint64_t)seed)
                                 : random_tpu_program((uint64_t)seed, false);
    sketch->options.engine = TES_ENGINE_REDUCED;
    sketch_verify(sketch);
    tes_status_t reduced = sketch->status;
    sketch->options.engine = TES_ENGINE_FULL;
    if (is_hopper) {
      sketch_verify(sketch);
    } else {
      compare(sketch, seed, &tally);
    }
    if (sketch->status != reduced) FAIL("seed %d: the engines differ\n%s", seed, sketch->report);
    sketch_destroy(sketch);
  }
  print_tally(&tally);
}

TEST(agreement, auto_with_brute_force_where_the_reduction_fails) {
  tally_t tally = {0};
  int fallbacks = 0;
  for (int seed = 0; fallbacks < 1 + setting("FULL_PROGRAMS") / 8; seed++) {
    sketch_t* sketch = random_tpu_program((uint64_t)seed, true);
    compare(sketch, seed, &tally);
    fallbacks += sketch->report && strstr(sketch->report, "full engine");
    sketch_destroy(sketch);
    ASSERT_TRUE(seed < 100 * setting("FULL_PROGRAMS"));
  }
  print_tally(&tally);
}
