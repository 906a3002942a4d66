// Formulas on arrays and on terms, against the plain reference.

#include <inttypes.h>

#include "src/symbolic/inputs/formula_terms.h"
#include "src/symbolic/inputs/formula_values.h"
#include "src/symbolic/inputs/test_formulas.h"
#include "src/symbolic/terms/solver.h"
#include "tests/harness/test.h"

enum { MAX_INPUTS = 3, MAX_VARIABLES = 8192 };

// A formula whose inputs are variables, and one value for each.
typedef struct {
  draft_t draft;
  tes_random_t random;
  tes_sym_table_t* table;
  tes_sym_t* terms[MAX_INPUTS];
  plain_t* plain[MAX_INPUTS];
  void* arrays[MAX_INPUTS];
  int64_t* variables;
  int guesses;
} bench_t;

static bench_t bench_create(uint64_t seed) {
  tes_sym_table_t* table = tes_sym_table_create(1 << 20);
  tes_arena_t* arena = tes_sym_table_arena(table);
  return (bench_t){
      {.arena = arena}, {seed}, table, .variables = TES_NEW_ARRAY(arena, int64_t, MAX_VARIABLES)};
}

static int add_input(bench_t* b, tes_dtype_t dtype, int64_t count, tes_limits_t interval) {
  size_t k = b->draft.inputs.count;
  b->terms[k] = TES_NEW_ARRAY(b->draft.arena, tes_sym_t, count);
  b->plain[k] = TES_NEW_ARRAY(b->draft.arena, plain_t, count);
  b->arrays[k] = TES_NEW_ARRAY(b->draft.arena, int32_t, count);
  for (int64_t i = 0; i < count; i++) {
    b->terms[k][i] = tes_sym_variable(b->table, interval.low, interval.high);
  }
  return input(&b->draft, dtype, count);
}

static int add_random_formula(bench_t* b, variety_t variety) {
  static const tes_dtype_t types[] = {TES_I32, TES_I32, TES_U32, TES_I8, TES_BOOL, TES_U4};
  for (int k = 0; k < 2; k++) {
    tes_dtype_t dtype = types[tes_random_below(&b->random, TES_COUNT(types))];
    tes_limits_t range = tes_word_limits(dtype);
    if (tes_random_percent(&b->random, variety.has_floats ? 90 : 60)) {
      range.low = tes_limits_clamp(range, tes_random_between(&b->random, -9, 0));
      range.high = tes_limits_clamp(range, tes_random_between(&b->random, 2, 20));
    }
    add_input(b, dtype, 1 + tes_random_below(&b->random, variety.max_count), range);
  }
  int steps = (int)tes_random_between(&b->random, 1, 9);
  int result = add_random_nodes(&b->draft, &b->random, variety, steps);
  if (node_of(&b->draft, result)->dtype == TES_F32) result = convert(&b->draft, result, TES_I32);
  give(&b->draft, result);
  const char* fault = tes_formula_check(&b->draft.precondition.formula, b->draft.inputs.items, 2);
  if (fault) FAIL("%s", fault);
  return result;
}

static plain_t** draw_values(bench_t* b) {
  for (size_t k = 0; k < b->draft.inputs.count; k++) {
    const tes_shape_t* shape = &b->draft.inputs.items[k];
    for (int64_t i = 0; i < shape->dims[0]; i++) {
      tes_sym_t x = b->terms[k][i];
      int64_t value = random_within(&b->random, (tes_limits_t){x->low, x->high});
      b->plain[k][i].integer = b->variables[x->number] = value;
      tes_element_store(shape->dtype, (char*)b->arrays[k] + i * tes_dtype_bytes(shape->dtype),
                        (double)value);
    }
  }
  return evaluate_plainly(&b->draft, b->plain, b->draft.arena);
}

typedef struct {
  bench_t* bench;
  int operand;
  mark_t mark;  // SOUND for the values, or else where the elements have this mark
} column_t;

static tes_sym_t column_at(void* context, int64_t i) {
  const column_t* c = context;
  if (c->mark == SOUND) return c->bench->terms[c->operand][i];
  return tes_sym_int(c->bench->table, c->bench->plain[c->operand][i].mark == c->mark);
}

static tes_sym_t look_up(bench_t* b, int operand, tes_sym_t index, mark_t mark) {
  int64_t count = b->draft.inputs.items[operand].dims[0];
  EXPECT_TRUE(index->low >= 0 && index->high < count);
  return tes_sym_look_up(b->table, index, count, column_at, &(column_t){b, operand, mark});
}

static tes_sym_t element(void* b, int operand, tes_sym_t index) {
  return look_up(b, operand, index, SOUND);
}

static tes_doubt_t doubt(void* b, int operand, tes_sym_t index) {
  tes_sym_t is_unwritten = look_up(b, operand, index, UNWRITTEN);
  return (tes_doubt_t){is_unwritten, look_up(b, operand, index, POISON)};
}

static bool may_be_in_doubt(void* context, int operand) {
  const bench_t* b = context;
  for (int64_t i = 0; i < b->draft.inputs.items[operand].dims[0]; i++) {
    if (b->plain[operand][i].mark != SOUND) return true;
  }
  return false;
}

static tes_sym_t guess(void* context, int64_t count, const char* name) {
  bench_t* b = context;
  EXPECT_TRUE(name != NULL);
  b->guesses++;
  return tes_sym_variable(b->table, 0, count - 1);
}

static tes_formula_terms_t* terms_of(bench_t* b) {
  return tes_formula_terms_create(
      b->table, &b->draft.precondition.formula,
      (tes_formula_operands_t){element, may_be_in_doubt, doubt, guess, b});
}

// --- Values --------------------------------------------------------------------------------------

// False if the result is not known.
static bool check_arrays(bench_t* b, int result, const plain_t* expected, uint64_t seed) {
  const tes_formula_node_t* node = node_of(&b->draft, result);
  void* room = TES_NEW_ARRAY(b->draft.arena, int64_t, node->count);
  if (!tes_formula_compute(&b->draft.precondition.formula, (const void* const*)b->arrays, &room)) {
    return false;
  }
  for (int64_t i = 0; i < node->count; i++) {
    int64_t actual;
    tes_numbers_load(node->dtype, room, i, 1, &actual);
    if (actual == (int64_t)expected[i].integer) continue;
    FAIL("seed %" PRIu64 ": element %" PRId64 " is %" PRId64, seed, i, actual);
    break;
  }
  return true;
}

// Reads each element at a constant index and at a variable one. False if one is not known.
static bool check_terms(bench_t* b, int result, int draws, uint64_t seed) {
  tes_formula_terms_t* terms = terms_of(b);
  int64_t count = node_of(&b->draft, result)->count;
  tes_sym_t index = tes_sym_variable(b->table, 0, count - 1);
  bool is_known = true;
  for (int draw = 0; draw < draws; draw++) {
    const plain_t* expected = draw_values(b)[result];
    for (int64_t i = 0; i < 2 * count; i++) {
      if (count > 1) b->variables[index->number] = i / 2;
      tes_sym_t x =
          tes_formula_terms_element(terms, 0, i % 2 ? index : tes_sym_int(b->table, i / 2));
      is_known &= x != NULL;
      if (!x || tes_sym_evaluate(x, b->variables) == expected[i / 2].integer) continue;
      FAIL("seed %" PRIu64 ": the term of element %" PRId64 " differs", seed, i / 2);
      return true;
    }
  }
  if (tes_sym_table_is_spent(b->table)) FAIL("seed %" PRIu64 ": the table is spent", seed);
  return is_known;
}

static void check_random_formulas(variety_t variety, int seeds, int percent_known) {
  int known_arrays = 0;
  int known_terms = 0;
  for (int seed = 0; seed < seeds; seed++) {
    bench_t b = bench_create((uint64_t)seed);
    int result = add_random_formula(&b, variety);
    known_arrays += check_arrays(&b, result, draw_values(&b)[result], (uint64_t)seed);
    known_terms += check_terms(&b, result, 3, (uint64_t)seed);
    tes_sym_table_destroy(b.table);
  }
  if (100 * TES_MIN(known_arrays, known_terms) < percent_known * seeds) {
    FAIL("of %d, only %d are known on arrays and %d on terms", seeds, known_arrays, known_terms);
  }
}

TEST(formula, follows_all_words) { check_random_formulas((variety_t){.max_count = 6}, 3000, 100); }

TEST(formula, follows_64_bits_while_they_are_small) {
  check_random_formulas((variety_t){.has_64_bits = true, .max_count = 4}, 1500, 70);
}

TEST(formula, follows_floats_while_nothing_rounds) {
  check_random_formulas((variety_t){.has_floats = true, .max_count = 4}, 3000, 60);
}

TEST(formula, streams_large_arrays) {
  bench_t b = bench_create(1);
  draft_t* d = &b.draft;
  int x = add_input(&b, TES_I32, 70, (tes_limits_t){-50, 50});
  int products = binary(d, TES_FORMULA_MULTIPLY, repeat_each(d, x, 70), repeat_all(d, x, 70));
  int mixed =
      binary(d, TES_FORMULA_XOR, products, binary(d, TES_FORMULA_ADD, products, iota(d, 4900)));
  for (int i = 0; i < 100; i++) mixed = with(d, TES_FORMULA_ADD, mixed, i);
  int sums = along_rows(d, TES_FORMULA_FOLD, TES_FORMULA_ADD, mixed, 7);
  int result = binary(d, TES_FORMULA_SUBTRACT, mixed, repeat_all(d, sums, 700));
  give(d, result);
  EXPECT_TRUE(check_arrays(&b, result, draw_values(&b)[result], 1));

  int is_odd = convert(d, with(d, TES_FORMULA_AND, x, 1), TES_BOOL);
  int one_is = binary(d, TES_FORMULA_XOR, repeat_each(d, is_odd, 70), repeat_all(d, is_odd, 70));
  int turned =
      view(d, negate(d, at_least(d, result, 0)), (tes_formula_view_t){0, 2, {70, 70}, {1, 70}});
  result = either(d, binary(d, TES_FORMULA_AND, one_is, turned), at_least(d, products, 900));
  d->precondition.formula.results.items[0] = result;
  EXPECT_TRUE(check_arrays(&b, result, draw_values(&b)[result], 2));

  for (uint64_t is_any = 0; is_any < 2; is_any++) {
    int rare = with(d, TES_FORMULA_EQUAL, with(d, TES_FORMULA_REMAINDER, mixed, 100), 0);
    result = along_rows(d, TES_FORMULA_FOLD, is_any ? TES_FORMULA_OR : TES_FORMULA_AND,
                        is_any ? rare : negate(d, rare), 70);
    d->precondition.formula.results.items[0] = result;
    EXPECT_TRUE(check_arrays(&b, result, draw_values(&b)[result], 3 + is_any));
  }
  tes_sym_table_destroy(b.table);
}

TEST(formula, knows_nothing_that_rounds_or_is_missing) {
  bench_t b = bench_create(1);
  draft_t* d = &b.draft;
  int x = add_input(&b, TES_I32, 1, (tes_limits_t){1 << 24, (1 << 24) + 1});
  int small = convert(d, with(d, TES_FORMULA_AND, x, 7), TES_F32);
  int unknown = along_rows(d, TES_FORMULA_MIXED, TES_FORMULA_ADD, x, 1);
  int odd[] = {convert(d, x, TES_F32), with(d, TES_FORMULA_DIVIDE, small, 3),
               with(d, TES_FORMULA_ADD, small, 0.1), unknown};
  for (size_t i = 0; i < TES_COUNT(odd); i++) {
    d->precondition.formula.results.count = 0;
    give(d, convert(d, odd[i], TES_I32));
    int32_t value = (1 << 24) + 1;
    EXPECT_FALSE(tes_formula_compute(&d->precondition.formula, (const void*[]){&value}, b.arrays));
    EXPECT_FALSE(tes_formula_compute(&d->precondition.formula, (const void*[]){NULL}, b.arrays));
    tes_formula_terms_t* terms = terms_of(&b);
    EXPECT_TRUE(tes_formula_terms_element(terms, 0, tes_sym_int(b.table, 0)) == NULL);
    EXPECT_STREQ(tes_formula_terms_obstacle(terms),
                 odd[i] == unknown ? "an op" : "a float that may be rounded");
  }
  tes_sym_table_destroy(b.table);
}

// --- The size of terms ---------------------------------------------------------------------------

TEST(formula, a_mask_on_a_large_array_takes_a_few_terms) {
  bench_t b = bench_create(1);
  draft_t* d = &b.draft;
  int rows = total(d, add_input(&b, TES_I32, 2, (tes_limits_t){0, 1 << 19}));
  give(d, binary(d, TES_FORMULA_LESS, repeat_each(d, iota(d, 1 << 20), 1000),
                 repeat_all(d, rows, 1000 << 20)));
  tes_sym_t index = tes_sym_variable(b.table, 0, (1000 << 20) - 1);
  tes_sym_t mask = tes_formula_terms_element(terms_of(&b), 0, index);
  EXPECT_TRUE(tes_sym_table_count(b.table) < 40);
  EXPECT_EQ(tes_sym_evaluate(mask, (int64_t[]){300, 5, 304999}), 1);
  EXPECT_EQ(tes_sym_evaluate(mask, (int64_t[]){300, 5, 305000}), 0);
  tes_sym_table_destroy(b.table);
}

TEST(formula, floor_division_is_one_term) {
  bench_t b = bench_create(1);
  int x = add_input(&b, TES_I32, 1, (tes_limits_t){-500, 1000});
  give(&b.draft, floor_divide(&b.draft, x, 128));
  give(&b.draft, floor_modulo(&b.draft, x, 24));
  tes_formula_terms_t* terms = terms_of(&b);
  tes_sym_table_t* t = b.table;
  EXPECT_TRUE(tes_formula_terms_element(terms, 0, tes_sym_int(t, 0)) ==
              tes_sym_quotient(t, b.terms[0][0], tes_sym_int(t, 128)));
  EXPECT_TRUE(tes_formula_terms_element(terms, 1, tes_sym_int(t, 0)) ==
              tes_sym_modulo(t, b.terms[0][0], tes_sym_int(t, 24)));
  tes_sym_table_destroy(t);
}

// In a histogram of 8 bins over [0, 7], each x under 7 lies before edge x + 1.
static void check_search(tes_dtype_t dtype, const double* edges) {
  bench_t b = bench_create(1);
  draft_t* d = &b.draft;
  int x = convert(d, add_input(&b, TES_I32, 1, (tes_limits_t){0, 6}), dtype);
  int sorted = constants(d, dtype, 9, edges);
  int low = splat(d, TES_I32, 1, 0);
  int high = splat(d, TES_I32, 1, 9);
  for (int step = 0; step < 4; step++) {
    int middle = floor_divide(d, binary(d, TES_FORMULA_ADD, low, high), 2);
    int goes_left = binary(d, TES_FORMULA_LESS, x, take(d, sorted, middle));
    low = select_by(d, goes_left, low, middle);
    high = select_by(d, goes_left, middle, high);
  }
  give(d, high);
  EXPECT_TRUE(tes_formula_terms_element(terms_of(&b), 0, tes_sym_int(b.table, 0)) ==
              tes_sym_plus(b.table, b.terms[0][0], 1));
  tes_sym_table_destroy(b.table);
}

TEST(formula, a_search_through_even_edges_is_a_line) {
  check_search(TES_F32, (double[]){0, 0.875, 1.75, 2.625, 3.5, 4.375, 5.25, 6.125, 7});
  check_search(TES_I32, (double[]){0, 1, 2, 3, 4, 5, 6, 7, 7});
}

// As jnp.repeat does. Some indices are out of range.
TEST(formula, a_running_histogram_counts_each_index_once) {
  for (uint64_t seed = 0; seed < 40; seed++) {
    bench_t b = bench_create(seed);
    draft_t* d = &b.draft;
    int indices =
        add_input(&b, TES_I32, 4, (tes_limits_t){-(int64_t)(seed % 3), 5 + (int64_t)seed % 5});
    tes_formula_node_t put = {TES_FORMULA_PUT, TES_I32, 8, .combiner = TES_FORMULA_ADD};
    int zeros = splat(d, TES_I32, 8, 0);
    int weight = seed % 2 ? 1 : 3;
    int counts = add_node(d, put, 3, (int[]){zeros, indices, splat(d, TES_I32, 4, weight)});
    int result = along_rows(d, TES_FORMULA_SCAN, TES_FORMULA_ADD, counts, 1);
    give(d, result);
    EXPECT_TRUE(check_terms(&b, result, 5, seed));
    EXPECT_EQ(tes_formula_terms_element(terms_of(&b), 0, tes_sym_int(b.table, 7))->high,
              4 * weight);
    tes_sym_table_destroy(b.table);
  }
}

TEST(formula, a_long_chain_needs_no_deep_stack) {
  bench_t b = bench_create(1);
  int x = add_input(&b, TES_I32, 2, (tes_limits_t){0, 9});
  int one = splat(&b.draft, TES_I32, 2, 1);
  for (int i = 0; i < 100000; i++) x = binary(&b.draft, TES_FORMULA_ADD, x, one);
  give(&b.draft, x);
  b.plain[0][1].mark = UNWRITTEN;
  tes_formula_terms_t* terms = terms_of(&b);
  tes_sym_t second = tes_sym_int(b.table, 1);
  EXPECT_TRUE(tes_formula_terms_element(terms, 0, second) ==
              tes_sym_plus(b.table, b.terms[0][1], 100000));
  EXPECT_FALSE(tes_sym_is_false(tes_formula_terms_doubt(terms, 0, second).is_poison));
  tes_sym_table_destroy(b.table);
}

// --- Doubt ---------------------------------------------------------------------------------------

static void scatter_marks(bench_t* b) {
  for (int k = 0; k < 2; k++) {
    int chance = k == 0 ? 40 : 20 * (int)tes_random_below(&b->random, 2);
    for (int64_t i = 0; i < b->draft.inputs.items[k].dims[0]; i++) {
      if (!tes_random_percent(&b->random, chance)) continue;
      b->plain[k][i].mark = tes_random_percent(&b->random, 70) ? UNWRITTEN : POISON;
    }
  }
}

static mark_t worst_possible(tes_solver_t* solver, tes_sym_t given, tes_doubt_t doubt) {
  if (tes_solver_check(solver, (tes_sym_t[]){given, doubt.is_poison}, 2, 100000) !=
      TES_SOLVER_NEVER) {
    return POISON;
  }
  return tes_solver_check(solver, (tes_sym_t[]){given, doubt.is_unwritten}, 2, 100000) ==
                 TES_SOLVER_NEVER
             ? SOUND
             : UNWRITTEN;
}

TEST(formula, doubt_is_the_hosts_unless_it_guesses) {
  int exact[3] = {0};
  for (uint64_t seed = 0; seed < 3000; seed++) {
    bench_t b = bench_create(seed);
    tes_sym_table_t* t = b.table;
    int result = add_random_formula(&b, (variety_t){.has_unknowns = true, .max_count = 4});
    scatter_marks(&b);
    const plain_t* expected = draw_values(&b)[result];
    tes_solver_t* solver = tes_solver_create();
    for (int k = 0; k < 2; k++) {
      for (int64_t i = 0; i < b.draft.inputs.items[k].dims[0]; i++) {
        tes_sym_t value = tes_sym_int(t, (int64_t)b.plain[k][i].integer);
        tes_solver_assert(solver, tes_sym_equal(t, b.terms[k][i], value));
      }
    }
    int64_t count = node_of(&b.draft, result)->count;
    tes_sym_t index = tes_sym_variable(t, 0, count - 1);
    tes_formula_terms_t* terms = terms_of(&b);
    for (int64_t i = 0; i < count; i++) {
      tes_sym_t at = tes_sym_int(t, i);
      tes_doubt_t found = tes_formula_terms_doubt(terms, 0, seed % 2 ? index : at);
      mark_t mark = worst_possible(solver, tes_sym_equal(t, index, at), found);
      if (mark < expected[i].mark || (mark > expected[i].mark && b.guesses == 0)) {
        FAIL("seed %" PRIu64 ": element %" PRId64 " has mark %d", seed, i, mark);
      }
      exact[mark] += b.guesses == 0;
    }
    tes_solver_destroy(solver);
    tes_sym_table_destroy(t);
  }
  for (int mark = 0; mark < 3; mark++) EXPECT_TRUE(exact[mark] > 100);
}
