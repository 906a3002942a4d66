#include "src/symbolic/inputs/sampler.h"

#include <inttypes.h>

#include "src/symbolic/inputs/test_formulas.h"
#include "tests/harness/test.h"

typedef TES_VEC(tes_arrays_t) draws_t;

static tes_status_t create(const draft_t* d, tes_arrays_t base, uint64_t seed,
                           tes_sampler_t** out_sampler) {
  static const int64_t constants[] = {0, 1, 2, 8, 128, 777};
  tes_diag_t diag = {.arena = d->arena};
  tes_status_t status = tes_sampler_create(
      &diag, &(tes_sampler_options_t){&d->precondition, base, NULL, constants, 6, seed, 0},
      out_sampler);
  EXPECT_EQ(diag.error_count, status != TES_OK);
  return status;
}

static bool are_equal(tes_arrays_t a, tes_arrays_t b) {
  for (size_t i = 0; i < a.count; i++) {
    size_t bytes = (size_t)tes_shape_bytes(&a.items[i].shape);
    if (a.items[i].data && memcmp(a.items[i].data, b.items[i].data, bytes) != 0) return false;
  }
  return true;
}

// The first input and up to `count - 1` more, from bare shapes. They must be distinct.
static draws_t draw(const draft_t* d, uint64_t seed, size_t count) {
  draws_t draws = {0};
  tes_sampler_t* sampler;
  if (create(d, bare_inputs(d), seed, &sampler) == TES_OK) {
    tes_arrays_t inputs = tes_sampler_first(sampler, d->arena);
    do {
      for (size_t i = 0; i < draws.count; i++) EXPECT_FALSE(are_equal(draws.items[i], inputs));
      TES_PUSH(d->arena, &draws, inputs);
    } while (draws.count < count && tes_sampler_draw(sampler, d->arena, &inputs));
  }
  tes_sampler_destroy(sampler);
  return draws;
}

static draws_t draw_valid(const draft_t* d, uint64_t seed, size_t count) {
  draws_t draws = draw(d, seed, count);
  for (size_t i = 0; i < draws.count; i++) {
    if (!meets_plainly(d, draws.items[i])) FAIL("seed %" PRIu64 ": draw %zu is invalid", seed, i);
  }
  return draws;
}

static int count_within(draws_t draws, int input, int64_t element, int64_t low, int64_t high) {
  int count = 0;
  for (size_t i = 0; i < draws.count; i++) {
    int64_t value = element_of(draws.items[i], input, element);
    count += value >= low && value <= high;
  }
  return count;
}

static int count_values(draws_t draws, int input, int64_t element) {
  int count = 0;
  for (draws_t before = {draws.items, 0, 0}; before.count < draws.count; before.count++) {
    int64_t value = element_of(draws.items[before.count], input, element);
    count += count_within(before, input, element, value, value) == 0;
  }
  return count;
}

// --- Preconditions that kernels have -------------------------------------------------------------

static int differences(draft_t* d, int a) {
  int64_t count = node_of(d, a)->count - 1;
  int later = slice(d, a, 1, count);
  return binary(d, TES_FORMULA_SUBTRACT, later, slice(d, a, 0, count));
}

static int each_pair(draft_t* d, tes_formula_op_t op, int a, int b) {
  int64_t count = node_of(d, a)->count;
  int rows = repeat_each(d, a, count);
  return binary(d, op, rows, repeat_all(d, b, count));
}

// `holds` for each pair of two elements that are live. `live` is negative if all are.
static void require_of_pairs(draft_t* d, int holds, int64_t count, int live) {
  int places = iota(d, count);
  holds = either(d, holds, each_pair(d, TES_FORMULA_EQUAL, places, places));
  if (live >= 0) holds = either(d, holds, negate(d, each_pair(d, TES_FORMULA_AND, live, live)));
  require(d, holds);
}

static void require_distinct(draft_t* d, int a, int live) {
  require_of_pairs(d, negate(d, each_pair(d, TES_FORMULA_EQUAL, a, a)), node_of(d, a)->count, live);
}

static int is_before(draft_t* d, int64_t count, int ends, int64_t which) {
  int places = iota(d, count);
  return binary(d, TES_FORMULA_LESS, places, repeat_all(d, slice(d, ends, which, 1), count));
}

static draft_t group_sizes(int64_t groups, int64_t rows) {
  draft_t d = {.arena = tes_arena_create()};
  int sizes = input(&d, TES_I32, groups);
  require_within(&d, sizes, 0, (double)rows);
  require(&d, with(&d, TES_FORMULA_EQUAL, total(&d, sizes), (double)rows));
  return d;
}

enum { LENGTHS, TABLE, OFFSETS, SPLIT, PAGE = 16 };

// The batch begins with sequences of one query, and ends with some that are not used.
static draft_t ragged_attention(int64_t sequences, int64_t pages, bool has_padding) {
  draft_t d = {.arena = tes_arena_create()};
  int lengths = input(&d, TES_I32, sequences);
  int table = input(&d, TES_I32, sequences * pages);
  int offsets = input(&d, TES_I32, sequences + 1);
  int split = input(&d, TES_I32, 2);
  require_within(&d, lengths, 0, (double)(pages * PAGE));
  require_within(&d, table, 0, (double)(sequences * pages - 1));
  require_within(&d, offsets, 0, (double)(sequences * 8));
  require_within(&d, split, 0, (double)sequences);
  require(&d, with(&d, TES_FORMULA_EQUAL, slice(&d, offsets, 0, 1), 0));
  require(&d, at_least(&d, differences(&d, split), 0));
  int queries = differences(&d, offsets);
  int has_query = at_least(&d, queries, 1);
  int fits =
      binary(&d, TES_FORMULA_AND, has_query, binary(&d, TES_FORMULA_AT_MOST, queries, lengths));
  require(&d, either(&d, negate(&d, is_before(&d, sequences, split, 1)), fits));
  int has_one = with(&d, TES_FORMULA_EQUAL, queries, 1);
  require(&d, either(&d, negate(&d, is_before(&d, sequences, split, 0)), has_one));
  int starts = repeat_all(&d, with(&d, TES_FORMULA_MULTIPLY, iota(&d, pages), PAGE), sequences);
  int live = binary(&d, TES_FORMULA_LESS, starts, repeat_each(&d, lengths, pages));
  require_distinct(&d, table, has_padding ? live : -1);
  return d;
}

static bool is_ragged_batch(tes_arrays_t x, int64_t sequences, int64_t pages, bool has_padding) {
  bool is_taken[4096] = {0};
  bool is_valid =
      element_of(x, OFFSETS, 0) == 0 && element_of(x, SPLIT, 0) <= element_of(x, SPLIT, 1);
  for (int64_t s = 0; s < sequences; s++) {
    int64_t length = element_of(x, LENGTHS, s);
    int64_t queries = element_of(x, OFFSETS, s + 1) - element_of(x, OFFSETS, s);
    is_valid &= length >= 0 && length <= pages * PAGE;
    is_valid &= s >= element_of(x, SPLIT, 0) || queries == 1;
    is_valid &= s >= element_of(x, SPLIT, 1) || (queries >= 1 && queries <= length);
    for (int64_t p = 0; p < pages && (!has_padding || p * PAGE < length); p++) {
      int64_t page = element_of(x, TABLE, s * pages + p);
      if (page < 0 || page >= sequences * pages || is_taken[page]) return false;
      is_taken[page] = true;
    }
  }
  return is_valid;
}

static void check_ragged_attention(int64_t sequences, int64_t pages, bool has_padding) {
  draft_t d = ragged_attention(sequences, pages, has_padding);
  draws_t draws = draw(&d, 1, 200);
  EXPECT_EQ(draws.count, 200);
  for (size_t i = 0; i < draws.count; i++) {
    EXPECT_TRUE(is_ragged_batch(draws.items[i], sequences, pages, has_padding));
  }
  for (int64_t s = 0; s < sequences; s += sequences - 1) {
    EXPECT_TRUE(count_values(draws, LENGTHS, s) > 30);
    EXPECT_TRUE(count_within(draws, LENGTHS, s, 0, 1) > 8);
    EXPECT_TRUE(count_within(draws, LENGTHS, s, pages * PAGE, pages * PAGE) > 8);
    EXPECT_TRUE(count_values(draws, OFFSETS, s + 1) > 12);
  }
  EXPECT_TRUE(count_values(draws, TABLE, 0) > 10);
  EXPECT_TRUE(count_within(draws, SPLIT, 1, sequences, sequences) > 20);
  EXPECT_TRUE(count_within(draws, SPLIT, 0, 1, sequences - 1) > 20);
  tes_arena_destroy(d.arena);
}

TEST(sampler, draws_a_small_ragged_batch) { check_ragged_attention(4, 4, false); }
TEST(sampler, draws_a_medium_ragged_batch) { check_ragged_attention(8, 8, false); }
TEST(sampler, draws_a_ragged_batch_with_padding) { check_ragged_attention(32, 16, true); }
TEST(sampler, draws_a_production_ragged_batch) { check_ragged_attention(64, 32, false); }

TEST(sampler, draws_many_sizes_with_one_total) {
  draft_t d = group_sizes(256, 65536);
  draws_t draws = draw_valid(&d, 1, 200);
  EXPECT_EQ(draws.count, 200);
  for (int64_t group = 0; group < 256; group += 85) {
    EXPECT_TRUE(count_values(draws, 0, group) > 30);
    EXPECT_TRUE(count_within(draws, 0, group, 0, 0) > 20);
  }
  tes_arena_destroy(d.arena);
}

static void check_disjoint_slices(int64_t slices) {
  draft_t d = {.arena = tes_arena_create()};
  int table = input(&d, TES_I32, 2 * slices);
  d.inputs.items[0] = (tes_shape_t){TES_I32, 2, {2, slices}};
  int count = input(&d, TES_I32, 1);
  int starts = slice(&d, table, 0, slices);
  int sizes = slice(&d, table, slices, slices);
  int ends = binary(&d, TES_FORMULA_ADD, starts, sizes);
  int live = is_before(&d, slices, count, 0);
  require_within(&d, starts, 0, (double)(slices * 32));
  require_within(&d, sizes, 0, 16);
  require_within(&d, count, 0, (double)slices);
  int fits = with(&d, TES_FORMULA_AT_MOST, ends, (double)(slices * 32));
  fits = binary(&d, TES_FORMULA_AND, fits, at_least(&d, sizes, 1));
  require(&d, either(&d, negate(&d, live), fits));
  int ends_first = each_pair(&d, TES_FORMULA_AT_MOST, ends, starts);
  int apart = either(&d, ends_first, negate(&d, each_pair(&d, TES_FORMULA_LESS, starts, ends)));
  require_of_pairs(&d, apart, slices, live);
  draws_t draws = draw(&d, 1, 100);
  EXPECT_EQ(draws.count, 100);
  for (size_t i = 0; i < draws.count; i++) {
    bool is_taken[16384] = {0};
    for (int64_t s = 0; s < element_of(draws.items[i], 1, 0); s++) {
      int64_t start = element_of(draws.items[i], 0, s);
      for (int64_t row = start; row < start + element_of(draws.items[i], 0, slices + s); row++) {
        ASSERT_TRUE(row < slices * 32 && !is_taken[row]);
        is_taken[row] = true;
      }
    }
  }
  EXPECT_TRUE(count_within(draws, 1, 0, slices / 2, slices) > 15);
  EXPECT_TRUE(count_values(draws, 0, 0) > 15);
  tes_arena_destroy(d.arena);
}

TEST(sampler, draws_a_few_disjoint_slices) { check_disjoint_slices(16); }
TEST(sampler, draws_many_disjoint_slices) { check_disjoint_slices(512); }

// --- What every sampler does ---------------------------------------------------------------------

TEST(sampler, soon_draws_two_short_segments) {
  draft_t d = group_sizes(3, 1024);
  size_t waited = 0;
  for (uint64_t seed = 0; seed < 40; seed++) {
    draws_t draws = draw_valid(&d, seed, 100);
    draws_t one = {draws.items, 1, 1};
    while (one.items < draws.items + draws.count &&
           count_within(one, 0, 0, 1, 127) + count_within(one, 0, 1, 1, 127) < 2) {
      one.items++;
      waited++;
    }
  }
  if (waited > 40 * 15) FAIL("it took %zu draws on average", waited / 40);
  tes_arena_destroy(d.arena);
}

TEST(sampler, favours_edges_and_follows_its_seed) {
  draft_t d = {.arena = tes_arena_create()};
  require_within(&d, input(&d, TES_I32, 4), -5, 100000);
  draws_t draws = draw_valid(&d, 7, 600);
  const int64_t edges[][2] = {{-5, -5}, {100000, 100000}, {776, 778}, {127, 129}, {20000, 80000}};
  for (size_t i = 0; i < TES_COUNT(edges); i++) {
    EXPECT_TRUE(count_within(draws, 0, 0, edges[i][0], edges[i][1]) >= 3);
  }
  EXPECT_TRUE(are_equal(draws.items[50], draw(&d, 7, 51).items[50]));
  EXPECT_FALSE(are_equal(draws.items[50], draw(&d, 8, 51).items[50]));
  tes_arena_destroy(d.arena);
}

TEST(sampler, exhausts_a_small_space) {
  int nonempty = 0;
  for (uint64_t seed = 0; seed < 25; seed++) {
    draft_t d = {.arena = tes_arena_create()};
    tes_random_t random = {seed};
    int a = input(&d, TES_I4, 1);
    int b = input(&d, TES_U2, 2);
    int n = add_random_nodes(&d, &random, (variety_t){.max_count = 3}, 4);
    require(&d, convert(&d, n, TES_BOOL));
    require(&d, at_least(&d, a, -5));
    require(&d, at_least(&d, b, 0));
    size_t valid_count = 0;
    for (int code = 0; code < 256; code++) {
      uint8_t bytes[] = {code % 16, code / 16 % 4, code / 64};
      tes_array_t arrays[] = {{d.inputs.items[0], bytes}, {d.inputs.items[1], bytes + 1}};
      valid_count += meets_plainly(&d, (tes_arrays_t){arrays, 2, 2});
    }
    size_t count = draw_valid(&d, seed, 1000).count;
    if (count != valid_count) FAIL("seed %" PRIu64 ": %zu of %zu", seed, count, valid_count);
    nonempty += valid_count > 0;
    tes_arena_destroy(d.arena);
  }
  EXPECT_TRUE(nonempty > 8);
}

TEST(sampler, asks_the_solver_what_bounds_cannot_find) {
  draft_t d = {.arena = tes_arena_create()};
  int x = input(&d, TES_U32, 1);
  int mixed = binary(&d, TES_FORMULA_XOR, x, with(&d, TES_FORMULA_SHIFT_RIGHT, x, 7));
  require(&d, with(&d, TES_FORMULA_EQUAL, with(&d, TES_FORMULA_OR, mixed, 3), 0x5eed5eef));
  EXPECT_EQ(draw_valid(&d, 1, 10).count, 4);
  tes_arena_destroy(d.arena);
}

TEST(sampler, tells_no_input_from_none_found) {
  for (int is_known = 0; is_known < 2; is_known++) {
    draft_t d = {.arena = tes_arena_create()};
    int x = input(&d, TES_I32, 4);
    require_within(&d, x, 0, 2);
    require_distinct(&d, is_known ? x : along_rows(&d, TES_FORMULA_EACH, TES_FORMULA_ADD, x, 1),
                     -1);
    tes_sampler_t* sampler;
    EXPECT_EQ(create(&d, bare_inputs(&d), 1, &sampler), is_known ? TES_INVALID : TES_INCONCLUSIVE);
    tes_sampler_destroy(sampler);
    tes_arena_destroy(d.arena);
  }
}

TEST(sampler, keeps_what_it_cannot_check_and_what_is_not_wanted) {
  draft_t d = {.arena = tes_arena_create()};
  require(&d, along_rows(&d, TES_FORMULA_EACH, TES_FORMULA_ADD, input(&d, TES_BOOL, 1), 1));
  require_within(&d, input(&d, TES_I64, 1), 5, 500);
  input(&d, TES_I32, 1);
  input(&d, TES_I32, 1);
  tes_arrays_t base = bare_inputs(&d);
  int64_t given[] = {1, 42, 43, 44};
  for (int i = 0; i < 4; i++) base.items[i].data = &given[i];
  tes_sampler_t* sampler;
  tes_sampler_options_t options = {&d.precondition, base, .is_wanted = (bool[]){0, 0, 1, 0}};
  ASSERT_EQ(tes_sampler_create(&(tes_diag_t){.arena = d.arena}, &options, &sampler), TES_OK);
  EXPECT_TRUE(are_equal(tes_sampler_first(sampler, d.arena), base));
  draws_t draws = {0};
  for (tes_arrays_t inputs; draws.count < 50 && tes_sampler_draw(sampler, d.arena, &inputs);) {
    TES_PUSH(d.arena, &draws, inputs);
  }
  EXPECT_EQ(count_within(draws, 0, 0, 1, 1), 50);
  EXPECT_EQ(count_within(draws, 1, 0, 5, 500), 50);
  EXPECT_TRUE(count_values(draws, 1, 0) > 3 && count_values(draws, 2, 0) > 10);
  EXPECT_EQ(count_within(draws, 3, 0, 44, 44), 50);
  tes_sampler_destroy(sampler);
  tes_arena_destroy(d.arena);
}

TEST(sampler, stays_near_a_favourite) {
  draft_t d = {.arena = tes_arena_create()};
  require_within(&d, input(&d, TES_I32, 4), 0, 100000);
  tes_sampler_t* sampler;
  ASSERT_EQ(create(&d, bare_inputs(&d), 1, &sampler), TES_OK);
  tes_array_t favourite = {d.inputs.items[0], (int32_t[]){1, 2, 31415, 4}};
  tes_sampler_favour(sampler, (tes_arrays_t){&favourite, 1, 1});
  int near = 0;
  tes_arrays_t inputs;
  for (int i = 0; i < 200 && tes_sampler_draw(sampler, d.arena, &inputs); i++) {
    near += element_of(inputs, 0, 2) == 31415;
  }
  EXPECT_TRUE(near > 10 && near < 100);
  tes_sampler_destroy(sampler);
  tes_arena_destroy(d.arena);
}

TEST(sampler, keeps_small_while_it_is_told_to) {
  draft_t d = {.arena = tes_arena_create()};
  require_within(&d, input(&d, TES_I32, 4), 0, 4096);
  tes_sampler_t* sampler;
  ASSERT_EQ(create(&d, bare_inputs(&d), 1, &sampler), TES_OK);
  draws_t draws[2] = {0};
  for (int i = 0; i < 200; i++) {
    tes_arrays_t inputs;
    tes_sampler_keep_small(sampler, i % 2);
    ASSERT_TRUE(tes_sampler_draw(sampler, d.arena, &inputs));
    TES_PUSH(d.arena, &draws[i % 2], inputs);
  }
  EXPECT_TRUE(count_within(draws[0], 0, 0, 513, 4096) > 25);
  EXPECT_TRUE(count_within(draws[1], 0, 0, 513, 4096) < 5);
  tes_sampler_destroy(sampler);
  tes_arena_destroy(d.arena);
}

typedef struct {
  const draft_t* draft;
  int trials;
} trials_t;

static bool second_is_long(void* context, tes_arrays_t inputs) {
  trials_t* trials = context;
  trials->trials++;
  EXPECT_TRUE(meets_plainly(trials->draft, inputs));
  return element_of(inputs, 0, 1) >= 37;
}

static tes_arrays_t shrink(const draft_t* d, int max_trials) {
  draws_t draws = draw(d, 3, 100);
  while (element_of(draws.items[--draws.count], 0, 1) < 50) continue;
  tes_sampler_t* sampler;
  EXPECT_EQ(create(d, draws.items[0], 1, &sampler), TES_OK);
  trials_t trials = {d, 0};
  tes_arrays_t inputs = tes_sampler_shrink(sampler, d->arena, draws.items[draws.count],
                                           second_is_long, &trials, max_trials);
  EXPECT_TRUE(trials.trials <= max_trials);
  EXPECT_TRUE(second_is_long(&trials, inputs));
  tes_sampler_destroy(sampler);
  return inputs;
}

TEST(sampler, shrinks_within_the_precondition) {
  draft_t d = group_sizes(4, 1024);
  shrink(&d, 3);
  tes_array_t least = {d.inputs.items[0], (int32_t[]){0, 37, 0, 987}};
  EXPECT_TRUE(are_equal(shrink(&d, 60), (tes_arrays_t){&least, 1, 1}));
  tes_arena_destroy(d.arena);

  d = ragged_attention(3, 4, false);
  tes_arrays_t batch = shrink(&d, 60);
  for (int64_t s = 0; s < 3; s++) EXPECT_EQ(element_of(batch, LENGTHS, s), s == 1 ? 37 : 0);
  for (int64_t p = 0; p < 12; p++) EXPECT_EQ(element_of(batch, TABLE, p), p);
  tes_arena_destroy(d.arena);
}
