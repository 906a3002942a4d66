// Seeded expressions are built as terms, and computed in 128 bits for chosen values of their three
// variables. The terms, their intervals and the solver must agree with that.

#include <inttypes.h>
#include <string.h>

#include "src/base/status.h"
#include "src/symbolic/terms/solver.h"
#include "tests/harness/test.h"

typedef __int128 wide_t;

enum { VARIABLES = 3, MAX_VALUES = 40, MAX_POINTS = 216, MAX_CONFLICTS = 100000 };

typedef struct {
  tes_sym_t term;
  wide_t at[MAX_POINTS];
} value_t;

typedef struct {
  uint64_t seed;
  uint64_t state;
  tes_sym_table_t* table;
  int point_count;
  int64_t points[MAX_POINTS][VARIABLES];
  int count;
  value_t values[MAX_VALUES];  // the variables come first
} fuzz_t;

static int64_t between(fuzz_t* f, int64_t low, int64_t high) {
  uint64_t x = f->state += 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return low + (int64_t)((x ^ (x >> 31)) % (uint64_t)(high - low + 1));
}

static int64_t any_number(fuzz_t* f) {
  static const int64_t special[] = {16,  24,  31,   32,    -32,       127,       128,
                                    255, -64, 1000, 65536, INT32_MAX, INT32_MIN, UINT32_MAX};
  return between(f, 0, 2) ? between(f, -4, 9) : special[between(f, 0, TES_COUNT(special) - 1)];
}

// If `is_exhaustive`, the points are all that there are.
static fuzz_t* fuzz_create(uint64_t seed, bool is_exhaustive) {
  static const int64_t ranges[][2] = {{0, 1},          {0, 7},
                                      {-3, 4},         {-9, -2},
                                      {1, 100},        {-1, 1000},
                                      {-300, 2},       {-1, 0},
                                      {0, 4096},       {60, 70},
                                      {0, 65535},      {0, INT32_MAX},
                                      {0, UINT32_MAX}, {INT32_MIN, INT32_MAX}};
  tes_sym_table_t* table = tes_sym_table_create(50000);
  fuzz_t* f = TES_NEW(tes_sym_table_arena(table), fuzz_t);
  f->seed = f->state = seed;
  f->table = table;
  f->point_count = is_exhaustive ? MAX_POINTS : 16;
  for (int v = 0, unit = 1; v < VARIABLES; v++, unit *= 6) {
    const int64_t* range = ranges[between(f, 0, TES_COUNT(ranges) - 1)];
    int64_t low = is_exhaustive ? any_number(f) - between(f, 0, 5) : range[0];
    int64_t high = is_exhaustive ? low + between(f, 1, 5) : range[1];
    f->values[f->count++].term = tes_sym_variable(table, low, high);
    for (int p = 0; p < f->point_count; p++) {
      int64_t near = between(f, 0, 3) / 2;
      int64_t choices[] = {low + near, high - near, any_number(f), 0};
      choices[3] = between(f, low, high);
      int64_t value = is_exhaustive ? low + p / unit % 6 : choices[between(f, 0, 3)];
      f->values[v].at[p] = f->points[p][v] = TES_MIN(TES_MAX(value, low), high);
    }
  }
  return f;
}

// --- Plain arithmetic ----------------------------------------------------------------------------

typedef enum {
  ADD,
  SUBTRACT,
  ADD_SCALED,
  PLUS,
  TIMES,
  MULTIPLY,
  QUOTIENT,
  MODULO,
  BIT_AND,
  BIT_OR,
  BIT_XOR,
  MINIMUM,
  MAXIMUM,
  CHOOSE,
  CONFINE,
  LOOK_UP,
  WRAP,
  DIVIDE,
  REMAINDER,
  SHIFT_LEFT,
  SHIFT_RIGHT,
  MULTIPLY_WORDS,
  AT_MOST,
  LESS,
  EQUAL,
  IS_ZERO,
  IS_INDEX,
  NOT,
  AND,
  OR,
  ALL,
  OP_COUNT
} op_t;

typedef struct {
  op_t op;
  const value_t* x[3];
  int64_t number;
  int bits;
  bool is_signed;
} step_t;

static wide_t modulo(wide_t a, wide_t b) { return (a % b + b) % b; }

static wide_t wrapped(const step_t* s, wide_t x) {
  wide_t size = (wide_t)1 << s->bits;
  return modulo(x + s->is_signed * size / 2, size) - s->is_signed * size / 2;
}

static wide_t compute(const step_t* s, int p) {
  wide_t a = s->x[0]->at[p];
  wide_t b = s->x[1]->at[p];
  wide_t c = s->x[2]->at[p];
  bool is_shifted_out = b < 0 || b >= s->bits;
  switch (s->op) {
    case ADD:
      return a + b;
    case SUBTRACT:
      return a - b;
    case ADD_SCALED:
      return a + b * s->number;
    case PLUS:
      return a + s->number;
    case TIMES:
      return a * s->number;
    case MULTIPLY:
      return a * b;
    case QUOTIENT:
      return (a - modulo(a, b)) / b;
    case MODULO:
      return modulo(a, b);
    case BIT_AND:
      return a & b;
    case BIT_OR:
      return a | b;
    case BIT_XOR:
      return a ^ b;
    case MINIMUM:
      return TES_MIN(a, b);
    case MAXIMUM:
      return TES_MAX(a, b);
    case CHOOSE:
      return a ? b : c;
    case CONFINE:
      return a >= 0 && a < s->bits ? a : -1;
    case LOOK_UP: {
      wide_t at = TES_MIN(TES_MAX(a, 0), s->bits - 1);
      return at % 3 == 0 ? b : at % 3 == 1 ? c : at;
    }
    case WRAP:
      return wrapped(s, a);
    case DIVIDE:
      return b == 0 ? -1 : a / b;
    case REMAINDER:
      return b == 0 ? a : a % b;
    case SHIFT_LEFT:
      return is_shifted_out ? 0 : wrapped(s, a * ((wide_t)1 << b));
    case SHIFT_RIGHT:
      return wrapped(s, a) >> (is_shifted_out ? 100 : b);
    case MULTIPLY_WORDS:
      return wrapped(s, a * b);
    case AT_MOST:
      return a <= b;
    case LESS:
      return a < b;
    case EQUAL:
      return a == b;
    case IS_ZERO:
      return a == 0;
    case IS_INDEX:
      return a >= 0 && a < b;
    case NOT:
      return !a;
    case AND:
      return a && b;
    case OR:
      return a || b;
    default:
      return a && b && c;
  }
}

// --- The same in terms ---------------------------------------------------------------------------

typedef struct {
  tes_sym_table_t* table;
  const step_t* step;
} entries_t;

static tes_sym_t entry(void* context, int64_t at) {
  const entries_t* e = context;
  EXPECT_TRUE(at >= 0 && at < e->step->bits);
  return at % 3 == 2 ? tes_sym_int(e->table, at) : e->step->x[1 + at % 3]->term;
}

static tes_sym_t build(tes_sym_table_t* t, const step_t* s) {
  static tes_sym_t (*const binary[OP_COUNT])(tes_sym_table_t*, tes_sym_t, tes_sym_t) = {
      [ADD] = tes_sym_add,           [SUBTRACT] = tes_sym_subtract, [MULTIPLY] = tes_sym_multiply,
      [QUOTIENT] = tes_sym_quotient, [MODULO] = tes_sym_modulo,     [BIT_AND] = tes_sym_bit_and,
      [BIT_OR] = tes_sym_bit_or,     [BIT_XOR] = tes_sym_bit_xor,   [MINIMUM] = tes_sym_minimum,
      [MAXIMUM] = tes_sym_maximum,   [DIVIDE] = tes_sym_divide,     [REMAINDER] = tes_sym_remainder,
      [AT_MOST] = tes_sym_at_most,   [LESS] = tes_sym_less,         [EQUAL] = tes_sym_equal,
      [IS_INDEX] = tes_sym_is_index, [AND] = tes_sym_and,           [OR] = tes_sym_or};
  tes_sym_t x[] = {s->x[0]->term, s->x[1]->term, s->x[2]->term};
  switch (s->op) {
    case ADD_SCALED:
      return tes_sym_add_scaled(t, x[0], x[1], s->number);
    case PLUS:
      return tes_sym_plus(t, x[0], s->number);
    case TIMES:
      return tes_sym_times(t, x[0], s->number);
    case CHOOSE:
      return tes_sym_choose(t, x[0], x[1], x[2]);
    case CONFINE:
      return tes_sym_confine(t, x[0], s->bits);
    case LOOK_UP:
      return tes_sym_look_up(t, x[0], s->bits, entry, &(entries_t){t, s});
    case WRAP:
      return tes_sym_wrap(t, x[0], s->bits, s->is_signed);
    case SHIFT_LEFT:
      return tes_sym_wrap(t, tes_sym_shift_left(t, x[0], x[1], s->bits), s->bits, s->is_signed);
    case SHIFT_RIGHT:
      return tes_sym_shift_right(t, tes_sym_wrap(t, x[0], s->bits, s->is_signed), x[1], s->bits);
    case MULTIPLY_WORDS:
      return tes_sym_wrap(t, tes_sym_multiply_words(t, x[0], x[1]), s->bits, s->is_signed);
    case IS_ZERO:
      return tes_sym_is_zero(t, x[0]);
    case NOT:
      return tes_sym_not(t, x[0]);
    case ALL:
      return tes_sym_all(t, x, 3);
    default:
      return binary[s->op](t, x[0], x[1]);
  }
}

typedef struct {
  const fuzz_t* fuzz;
  const int64_t* point;
  bool* is_done;
  int64_t* values;
} check_t;

static bool is_done(void* context, tes_sym_t x) { return ((check_t*)context)->is_done[x->id]; }

static void check_interval(void* context, tes_sym_t x) {
  check_t* c = context;
  int64_t value = x->op == TES_SYM_VARIABLE ? c->point[x->number] : tes_sym_apply(x, c->values);
  c->values[x->id] = value;
  c->is_done[x->id] = true;
  if (value >= x->low && value <= x->high) return;
  FAIL("seed %" PRIu64 ": a term of op %d is %" PRId64 ", outside [%" PRId64 ", %" PRId64 "]",
       c->fuzz->seed, x->op, value, x->low, x->high);
}

// The last value's term at one point. It checks the intervals under each value from `first` on.
static int64_t evaluate(const fuzz_t* f, int first, int p) {
  size_t count = tes_sym_table_count(f->table);
  bool is_visited[count];
  int64_t values[count];
  memset(is_visited, 0, sizeof is_visited);
  check_t c = {f, f->points[p], is_visited, values};
  for (int i = first; i < f->count; i++) {
    tes_sym_walk(f->values[i].term, is_done, check_interval, &c);
  }
  return values[f->values[f->count - 1].term->id];
}

// --- Expressions ---------------------------------------------------------------------------------

static const value_t* any_value(fuzz_t* f, value_t* room, int64_t low, int64_t high) {
  for (int tries = between(f, 0, 3) ? 0 : 8; tries < 8; tries++) {
    const value_t* x = &f->values[f->count - 1 - between(f, 0, between(f, 0, f->count - 1))];
    if (x->term->low >= low && x->term->high <= high) return x;
  }
  int64_t number = any_number(f);
  room->term = tes_sym_int(f->table, TES_MIN(TES_MAX(number, low), high));
  for (int p = 0; p < f->point_count; p++) room->at[p] = room->term->low;
  return room;
}

// False if the table is spent, which a product of large numbers may do.
static bool add_step(fuzz_t* f) {
  static const int widths[] = {1, 3, 4, 8, 12, 16, 32, 32, 32};
  value_t rooms[3];
  step_t s = {.op = (op_t)between(f, 0, OP_COUNT - 1)};
  s.number = any_number(f);
  s.bits = widths[between(f, 0, TES_COUNT(widths) - 1)];
  s.is_signed = between(f, 0, 1);
  for (int i = 0; i < 3; i++) {
    bool is_truth = s.op >= NOT || (s.op == CHOOSE && i == 0);
    bool is_divisor = (s.op == QUOTIENT || s.op == MODULO) && i == 1;
    s.x[i] = any_value(f, &rooms[i],
                       is_truth     ? 0
                       : is_divisor ? 1
                                    : INT64_MIN,
                       is_truth ? 1 : INT64_MAX);
  }
  value_t* result = &f->values[f->count++];
  result->term = build(f->table, &s);
  if (tes_sym_table_is_spent(f->table)) return false;
  if (s.op == CONFINE && (result->term->low < 0 || result->term->high >= s.bits)) {
    FAIL("seed %" PRIu64 ": the interval is not confined", f->seed);
  }
  if (s.op == WRAP && (result->term->low != wrapped(&s, result->term->low) ||
                       result->term->high != wrapped(&s, result->term->high))) {
    FAIL("seed %" PRIu64 ": the interval is not wrapped", f->seed);
  }
  for (int p = 0; p < f->point_count; p++) {
    int64_t actual = evaluate(f, f->count - 1, p);
    result->at[p] = compute(&s, p);
    if (s.op == CONFINE && result->at[p] < 0 && actual >= 0 && actual < s.bits) {
      result->at[p] = actual;
    }
    if (actual == result->at[p]) continue;
    FAIL("seed %" PRIu64 ": op %d gives %" PRId64 ", not %" PRId64, f->seed, s.op, actual,
         (int64_t)result->at[p]);
    return false;
  }
  return true;
}

static bool add_steps(fuzz_t* f, int count) {
  while (count > 0 && add_step(f)) count--;
  return count == 0;
}

// At the end, since building one term may narrow another.
static void check_intervals(const fuzz_t* f) {
  for (int p = 0; p < f->point_count; p++) evaluate(f, 0, p);
  const value_t* last = &f->values[f->count - 1];
  EXPECT_EQ(tes_sym_evaluate(last->term, f->points[0]), last->at[0]);
}

TEST(terms, have_their_values_and_intervals) {
  int finished = 0;
  for (uint64_t seed = 0; seed < 6000; seed++) {
    fuzz_t* f = fuzz_create(seed, false);
    if (add_steps(f, 24)) {
      check_intervals(f);
      finished++;
    }
    tes_sym_table_destroy(f->table);
  }
  EXPECT_TRUE(finished > 4000);
}

// --- The solver ----------------------------------------------------------------------------------

static tes_sym_t has_value(const fuzz_t* f, int i, int p) {
  return tes_sym_equal(f->table, f->values[i].term,
                       tes_sym_int(f->table, (int64_t)f->values[i].at[p]));
}

static void check_fixed_point(const fuzz_t* f, tes_solver_t* solver, int p) {
  tes_sym_t facts[MAX_VALUES];
  for (int i = 0; i < f->count; i++) facts[i] = has_value(f, i, p);
  tes_sym_t differs = tes_sym_not(f->table, tes_sym_all(f->table, facts, (size_t)f->count));
  if (tes_sym_table_is_spent(f->table)) return;
  bool agrees =
      tes_solver_check(solver, facts, (size_t)f->count, MAX_CONFLICTS) == TES_SOLVER_POSSIBLE;
  for (int v = 0; v < VARIABLES && agrees; v++) {
    agrees = tes_solver_value(solver, f->values[v].term, INT64_MAX) == f->points[p][v];
  }
  facts[VARIABLES] = differs;
  if (!agrees ||
      tes_solver_check(solver, facts, VARIABLES + 1, MAX_CONFLICTS) == TES_SOLVER_POSSIBLE) {
    FAIL("seed %" PRIu64 ": the solver is wrong at point %d", f->seed, p);
  }
}

TEST(solver, computes_each_term_once_the_variables_are_fixed) {
  for (uint64_t seed = 0; seed < 1000; seed++) {
    fuzz_t* f = fuzz_create(seed, false);
    tes_solver_t* solver = tes_solver_create();
    for (int round = 0; round < 2 && add_steps(f, 5); round++) {
      for (int p = 0; p < 2; p++) check_fixed_point(f, solver, 2 * round + p);
    }
    tes_solver_destroy(solver);
    tes_sym_table_destroy(f->table);
  }
}

// Asks whether one value can be a number while another is at most a second.
static tes_solver_answer_t check_question(fuzz_t* f, tes_solver_t* solver) {
  tes_sym_table_t* t = f->table;
  const value_t* a = &f->values[between(f, VARIABLES, f->count - 1)];
  const value_t* b = &f->values[between(f, 0, f->count - 1)];
  int64_t wanted = (int64_t)a->at[between(f, 0, MAX_POINTS - 1)];
  wanted += between(f, 0, 2) == 0;
  int64_t bound = (int64_t)b->at[between(f, 0, MAX_POINTS - 1)];
  tes_sym_t conditions[] = {tes_sym_equal(t, a->term, tes_sym_int(t, wanted)),
                            tes_sym_at_most(t, b->term, tes_sym_int(t, bound))};
  if (tes_sym_table_is_spent(t)) return TES_SOLVER_UNDECIDED;
  tes_solver_answer_t answer = tes_solver_check(solver, conditions, 2, MAX_CONFLICTS);
  bool is_found = false;
  for (int p = 0; p < MAX_POINTS; p++) {
    bool fits = a->at[p] == wanted && b->at[p] <= bound;
    for (int v = 0; v < VARIABLES && answer == TES_SOLVER_POSSIBLE; v++) {
      fits &= tes_solver_value(solver, f->values[v].term, f->points[p][v]) == f->points[p][v];
    }
    is_found |= fits;
  }
  if (answer != (is_found ? TES_SOLVER_POSSIBLE : TES_SOLVER_NEVER)) {
    FAIL("seed %" PRIu64 ": the solver's answer %d is wrong", f->seed, answer);
  }
  return answer;
}

TEST(solver, agrees_with_trying_every_value) {
  int answers[3] = {0};
  for (uint64_t seed = 0; seed < 1000; seed++) {
    fuzz_t* f = fuzz_create(seed, true);
    tes_solver_t* solver = tes_solver_create();
    for (int round = 0; round < 2 && add_steps(f, 6); round++) {
      for (int question = 0; question < 4; question++) answers[check_question(f, solver)]++;
    }
    tes_solver_destroy(solver);
    tes_sym_table_destroy(f->table);
  }
  EXPECT_TRUE(answers[TES_SOLVER_NEVER] > 1000 && answers[TES_SOLVER_POSSIBLE] > 1000);
}

TEST(solver, keeps_what_is_asserted_and_stops_at_its_budget) {
  tes_sym_table_t* t = tes_sym_table_create(1000);
  tes_solver_t* solver = tes_solver_create();
  tes_sym_t a = tes_sym_variable(t, 2, INT32_MAX);
  tes_sym_t b = tes_sym_variable(t, 2, INT32_MAX);
  tes_sym_t prime = tes_sym_int(t, (INT64_C(1) << 61) - 1);
  tes_sym_t factors = tes_sym_equal(t, tes_sym_multiply(t, a, b), prime);
  EXPECT_EQ(tes_solver_check(solver, &factors, 1, 200), TES_SOLVER_UNDECIDED);
  EXPECT_TRUE(tes_solver_conflicts(solver) >= 100 && tes_solver_conflicts(solver) <= 300);
  tes_solver_assert(solver, tes_sym_less(t, a, tes_sym_int(t, 4)));
  EXPECT_EQ(tes_solver_check(solver, &factors, 1, MAX_CONFLICTS), TES_SOLVER_NEVER);
  tes_solver_destroy(solver);
  tes_sym_table_destroy(t);
}

TEST(terms, no_op_on_words_spends_the_table) {
  for (int is_signed = 0; is_signed < 2; is_signed++) {
    for (op_t op = ADD; op < NOT; op++) {
      if (op == QUOTIENT || op == MODULO || op == CHOOSE || op == MULTIPLY) continue;
      tes_sym_table_t* t = tes_sym_table_create(1 << 20);
      int64_t low = is_signed ? INT32_MIN : 0;
      value_t a = {.term = tes_sym_variable(t, low, low + UINT32_MAX)};
      value_t b = {.term = tes_sym_variable(t, low, low + UINT32_MAX)};
      tes_sym_wrap(t, build(t, &(step_t){op, {&a, &b, &b}, 3, 32, is_signed}), 32, is_signed);
      if (tes_sym_table_is_spent(t)) FAIL("op %d does", op);
      tes_sym_table_destroy(t);
    }
  }
}

TEST(terms, a_table_is_spent_by_size_or_by_count) {
  tes_sym_table_t* t = tes_sym_table_create(100);
  tes_sym_times(t, tes_sym_variable(t, 0, INT64_C(1) << 40), INT64_C(1) << 40);
  EXPECT_TRUE(tes_sym_table_is_spent(t));
  tes_sym_table_destroy(t);
  t = tes_sym_table_create(100);
  for (int i = 0; i < 90; i++) tes_sym_variable(t, 0, 5);
  EXPECT_FALSE(tes_sym_table_is_spent(t));
  for (int i = 0; i < 20; i++) tes_sym_variable(t, 0, 5);
  EXPECT_TRUE(tes_sym_table_is_spent(t));
  tes_sym_table_destroy(t);
}
