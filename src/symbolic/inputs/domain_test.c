#include "src/symbolic/inputs/domain.h"

#include <inttypes.h>

#include "src/symbolic/inputs/test_formulas.h"
#include "tests/harness/test.h"

static tes_domain_t* domain_of(const draft_t* d, tes_settings_t fixed) {
  return tes_domain_create(&(tes_domain_options_t){&d->precondition, d->inputs.items,
                                                   d->inputs.count, fixed, .max_terms = 100000});
}

static void expect_interval(tes_domain_t* domain, int input, int64_t element, int64_t low,
                            int64_t high) {
  EXPECT_EQ(tes_domain_element(domain, input, element)->low, low);
  EXPECT_EQ(tes_domain_element(domain, input, element)->high, high);
}

// Whether the domain holds this value for each element.
static bool contains(tes_domain_t* domain, tes_settings_t settings) {
  int64_t variables[8] = {0};
  for (size_t i = 0; i < settings.count; i++) {
    tes_setting_t setting = settings.items[i];
    tes_sym_t x = tes_domain_element(domain, setting.input, setting.element);
    if (setting.value < x->low || setting.value > x->high) return false;
    if (!tes_sym_is_constant(x)) variables[x->number] = setting.value;
  }
  return tes_sym_evaluate(tes_domain_is_valid(domain), variables);
}

static void require_at_random(draft_t* d, tes_random_t* random) {
  int n =
      add_random_nodes(d, random, (variety_t){.max_count = 3}, (int)tes_random_below(random, 4));
  if (node_of(d, n)->dtype != TES_BOOL) {
    double bound = (double)tes_random_between(random, -2, 5);
    n = with(d, TES_FORMULA_EQUAL + (tes_formula_op_t)tes_random_below(random, 3), n, bound);
  }
  int64_t form = tes_random_below(random, 5);
  if (form < 2) n = along_rows(d, TES_FORMULA_FOLD, TES_FORMULA_OR, n, 1);
  require(d, form % 2 ? negate(d, n) : n);
}

// The types are so small that most sums wrap.
TEST(domain, holds_exactly_the_valid_inputs) {
  int narrowed = 0;
  int empty = 0;
  for (uint64_t seed = 0; seed < 120; seed++) {
    draft_t d = {.arena = tes_arena_create()};
    tes_random_t random = {seed};
    input(&d, TES_U2, 1);
    input(&d, TES_I4, 2);
    for (uint64_t i = 0; i <= seed % 2; i++) require_at_random(&d, &random);
    tes_setting_t items[] = {{0, 0, (int64_t)seed % 4}, {1, 0, 0}, {1, 1, 0}};
    tes_setting_t fixed = items[0];
    size_t fixed_count = seed % 5 == 0;
    tes_domain_t* domain = domain_of(&d, (tes_settings_t){&fixed, fixed_count, 1});
    ASSERT_TRUE(tes_domain_is_valid(domain) != NULL);

    // The solver is asked first, while only the precondition has made variables.
    tes_solver_t* solver = tes_solver_create();
    bool is_possible = tes_solver_check(solver, (tes_sym_t[]){tes_domain_is_valid(domain)}, 1,
                                        100000) == TES_SOLVER_POSSIBLE;
    tes_settings_t answer = tes_domain_read_answer(domain, solver, d.arena);
    if (is_possible && !meets_plainly(&d, tes_settings_apply(d.arena, answer, bare_inputs(&d)))) {
      FAIL("seed %" PRIu64 ": the answer is not valid", seed);
    }
    int valid_count = 0;
    for (int64_t code = 0; code < 1024; code++) {
      items[0].value = code % 4;
      items[1].value = code / 4 % 16 - 8;
      items[2].value = code / 64 - 8;
      tes_settings_t settings = {items, 3, 3};
      bool is_valid = (fixed_count == 0 || items[0].value == fixed.value) &&
                      meets_plainly(&d, tes_settings_apply(d.arena, settings, bare_inputs(&d)));
      valid_count += is_valid;
      if (contains(domain, settings) == is_valid) continue;
      FAIL("seed %" PRIu64 ": wrong about input %" PRId64, seed, code);
      break;
    }
    EXPECT_EQ(is_possible, valid_count > 0);
    tes_limits_t interval = tes_domain_interval(domain, 1, 0);
    narrowed += is_possible && interval.high - interval.low < 15;
    empty += !is_possible;
    tes_solver_destroy(solver);
    tes_domain_destroy(domain);
    tes_arena_destroy(d.arena);
  }
  EXPECT_TRUE(narrowed > 10 && empty > 10 && empty < 75);
}

TEST(domain, bounds_rising_offsets_by_their_ends) {
  for (int subtracts = 0; subtracts < 2; subtracts++) {
    draft_t d = {.arena = tes_arena_create()};
    int cu = input(&d, TES_I32, 300);
    int earlier = slice(&d, cu, 0, 299);
    int later = slice(&d, cu, 1, 299);
    require(&d, with(&d, TES_FORMULA_EQUAL, slice(&d, cu, 0, 1), 0));
    require(&d, subtracts ? at_least(&d, binary(&d, TES_FORMULA_SUBTRACT, later, earlier), 0)
                          : binary(&d, TES_FORMULA_LESS, earlier, later));
    require(&d, with(&d, TES_FORMULA_AT_MOST, slice(&d, cu, 299, 1), 1000));
    tes_domain_t* domain = domain_of(&d, (tes_settings_t){0});
    // Differences that wrap can climb right round the type.
    expect_interval(domain, 0, 100, subtracts ? INT32_MIN : 100, subtracts ? INT32_MAX : 801);
    tes_domain_destroy(domain);
    tes_arena_destroy(d.arena);
  }
}

TEST(domain, narrows_again_once_a_sum_cannot_wrap) {
  draft_t d = {.arena = tes_arena_create()};
  int sizes = input(&d, TES_I32, 4);
  require_within(&d, slice(&d, sizes, 0, 4), 10, 1 << 20);
  require(&d, with(&d, TES_FORMULA_AT_MOST, total(&d, sizes), 100));
  require(&d, with(&d, TES_FORMULA_EQUAL, floor_modulo(&d, slice(&d, sizes, 3, 1), 8), 0));
  require(&d, with(&d, TES_FORMULA_LESS, convert(&d, slice(&d, sizes, 0, 1), TES_F32), 20.5));
  tes_domain_t* domain = domain_of(&d, (tes_settings_t){0});
  ASSERT_TRUE(tes_domain_is_valid(domain) != NULL);
  expect_interval(domain, 0, 0, 10, 20);
  expect_interval(domain, 0, 1, 10, 64);
  expect_interval(domain, 0, 3, 16, 64);
  tes_domain_destroy(domain);
  tes_arena_destroy(d.arena);
}

TEST(domain, a_range_on_a_large_input_needs_no_terms) {
  draft_t d = {.arena = tes_arena_create()};
  require_within(&d, input(&d, TES_I32, 1 << 30), 3, 99);
  input(&d, TES_F32, 4);
  tes_domain_t* domain = domain_of(&d, (tes_settings_t){0});
  EXPECT_TRUE(tes_sym_is_true(tes_domain_is_valid(domain)));
  EXPECT_EQ(tes_domain_entry_count(domain), 0);
  expect_interval(domain, 0, 123456789, 3, 99);
  EXPECT_EQ(tes_domain_entry(domain, 0).element, 123456789);
  EXPECT_TRUE(tes_domain_element(domain, 1, 0) == NULL);
  tes_domain_destroy(domain);
  tes_arena_destroy(d.arena);
}

TEST(domain, says_why_it_gives_up) {
  for (int64_t count = 8; count <= 4096; count *= 8) {
    draft_t d = {.arena = tes_arena_create()};
    int x = input(&d, TES_I32, count);
    int pairs = binary(&d, TES_FORMULA_LESS, repeat_each(&d, x, count), repeat_all(&d, x, count));
    require(&d, at_least(&d, total(&d, convert(&d, pairs, TES_I32)), 5));
    require(&d, at_least(&d, along_rows(&d, TES_FORMULA_EACH, TES_FORMULA_ADD, x, 1), 0));
    tes_domain_t* domain = domain_of(&d, (tes_settings_t){0});
    EXPECT_TRUE(tes_domain_is_valid(domain) == NULL);
    if (count == 8) EXPECT_STREQ(tes_domain_obstacle(domain), "an op");
    if (count == 512) EXPECT_CONTAINS(tes_domain_obstacle(domain), "too many elements");
    tes_domain_destroy(domain);
    tes_arena_destroy(d.arena);
  }
}

TEST(domain, bounds_that_creep_do_not_hang) {
  draft_t d = {.arena = tes_arena_create()};
  int x = input(&d, TES_I32, 3);
  int next = view(&d, repeat_all(&d, x, 2), (tes_formula_view_t){1, 1, {3}, {1}});
  require(&d, binary(&d, TES_FORMULA_LESS, x, next));
  tes_domain_t* domain = domain_of(&d, (tes_settings_t){0});
  tes_solver_t* solver = tes_solver_create();
  EXPECT_EQ(tes_solver_check(solver, (tes_sym_t[]){tes_domain_is_valid(domain)}, 1, 100000),
            TES_SOLVER_NEVER);
  tes_solver_destroy(solver);
  tes_domain_destroy(domain);
  tes_arena_destroy(d.arena);
}
