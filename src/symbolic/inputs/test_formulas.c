#include "src/symbolic/inputs/test_formulas.h"

const tes_formula_node_t* node_of(const draft_t* d, int n) {
  return &d->precondition.formula.nodes.items[n];
}

int add_node(draft_t* d, tes_formula_node_t node, int count, const int* arguments) {
  for (int i = 0; i < count; i++) TES_PUSH(d->arena, &node.arguments, arguments[i]);
  TES_PUSH(d->arena, &d->precondition.formula.nodes, node);
  return (int)d->precondition.formula.nodes.count - 1;
}

static tes_formula_node_t head(tes_formula_op_t op, tes_dtype_t dtype, int64_t count) {
  return (tes_formula_node_t){.op = op, .dtype = dtype, .count = count};
}

static tes_dtype_t type_of(const draft_t* d, int n) { return node_of(d, n)->dtype; }
static int64_t count_of(const draft_t* d, int n) { return node_of(d, n)->count; }

int input(draft_t* d, tes_dtype_t dtype, int64_t count) {
  tes_formula_node_t node = head(TES_FORMULA_OPERAND, dtype, count);
  node.operand = (int)d->inputs.count;
  TES_PUSH(d->arena, &d->inputs, (tes_shape_t){dtype, 1, {count}});
  return add_node(d, node, 0, NULL);
}

int constants(draft_t* d, tes_dtype_t dtype, int64_t count, const double* values) {
  int bytes = tes_dtype_bytes(dtype);
  char* elements = tes_arena_alloc(d->arena, (size_t)(count * bytes));
  for (int64_t i = 0; i < count; i++) tes_element_store(dtype, elements + i * bytes, values[i]);
  tes_formula_node_t node = head(TES_FORMULA_CONSTANT, dtype, count);
  node.elements = elements;
  return add_node(d, node, 0, NULL);
}

int splat(draft_t* d, tes_dtype_t dtype, int64_t count, double value) {
  return repeat_all(d, constants(d, dtype, 1, &value), count);
}

int iota(draft_t* d, int64_t count) {
  return add_node(d, head(TES_FORMULA_IOTA, TES_I32, count), 0, NULL);
}

int view(draft_t* d, int a, tes_formula_view_t how) {
  tes_formula_node_t node = head(TES_FORMULA_STRIDED, type_of(d, a), 1);
  for (int i = 0; i < how.rank; i++) node.count *= how.sizes[i];
  node.view = tes_arena_copy(d->arena, &how, sizeof how);
  return add_node(d, node, 1, &a);
}

int slice(draft_t* d, int a, int64_t first, int64_t count) {
  return view(d, a, (tes_formula_view_t){first, 1, {count}, {1}});
}

int repeat_each(draft_t* d, int a, int64_t times) {
  return view(d, a, (tes_formula_view_t){0, 2, {count_of(d, a), times}, {1, 0}});
}

int repeat_all(draft_t* d, int a, int64_t times) {
  return view(d, a, (tes_formula_view_t){0, 2, {times, count_of(d, a)}, {0, 1}});
}

int binary(draft_t* d, tes_formula_op_t op, int a, int b) {
  tes_dtype_t dtype = tes_formula_is_comparison(op) ? TES_BOOL : type_of(d, a);
  return add_node(d, head(op, dtype, count_of(d, a)), 2, (int[]){a, b});
}

int with(draft_t* d, tes_formula_op_t op, int a, double constant) {
  return binary(d, op, a, splat(d, type_of(d, a), count_of(d, a), constant));
}

int at_least(draft_t* d, int a, double constant) {
  return binary(d, TES_FORMULA_AT_MOST, splat(d, type_of(d, a), count_of(d, a), constant), a);
}

int negate(draft_t* d, int a) { return with(d, TES_FORMULA_XOR, a, 1); }
int either(draft_t* d, int a, int b) { return binary(d, TES_FORMULA_OR, a, b); }

int select_by(draft_t* d, int mask, int a, int b) {
  return add_node(d, head(TES_FORMULA_SELECT, type_of(d, a), count_of(d, a)), 3,
                  (int[]){mask, a, b});
}

int convert(draft_t* d, int a, tes_dtype_t dtype) {
  return add_node(d, head(TES_FORMULA_CONVERT, dtype, count_of(d, a)), 1, &a);
}

int take(draft_t* d, int source, int indices) {
  return add_node(d, head(TES_FORMULA_TAKE, type_of(d, source), count_of(d, indices)), 2,
                  (int[]){source, indices});
}

int along_rows(draft_t* d, tes_formula_op_t op, tes_formula_op_t combiner, int a, int64_t rows) {
  tes_formula_node_t node = head(op, op == TES_FORMULA_ORDER ? TES_I32 : type_of(d, a),
                                 op == TES_FORMULA_FOLD ? rows : count_of(d, a));
  node.rows = rows;
  node.combiner = combiner;
  node.name = "an op";
  return add_node(d, node, 1, &a);
}

int total(draft_t* d, int a) { return along_rows(d, TES_FORMULA_FOLD, TES_FORMULA_ADD, a, 1); }

static int differ(draft_t* d, int a, int b) {
  return negate(d, binary(d, TES_FORMULA_EQUAL, a, b));
}

static int sign(draft_t* d, int a) {
  return with(d, TES_FORMULA_MAXIMUM, with(d, TES_FORMULA_MINIMUM, a, 1), -1);
}

int floor_divide(draft_t* d, int a, int divisor) {
  int b = splat(d, type_of(d, a), count_of(d, a), divisor);
  int quotient = binary(d, TES_FORMULA_DIVIDE, a, b);
  int has_rest = negate(d, with(d, TES_FORMULA_EQUAL, binary(d, TES_FORMULA_REMAINDER, a, b), 0));
  int sign_of_a = sign(d, a);
  int borrows = binary(d, TES_FORMULA_AND, differ(d, sign_of_a, sign(d, b)), has_rest);
  return select_by(d, borrows, with(d, TES_FORMULA_SUBTRACT, quotient, 1), quotient);
}

int floor_modulo(draft_t* d, int a, int divisor) {
  int b = splat(d, type_of(d, a), count_of(d, a), divisor);
  int rest = binary(d, TES_FORMULA_REMAINDER, a, b);
  int is_negative = with(d, TES_FORMULA_LESS, rest, 0);
  int signs_differ = differ(d, is_negative, with(d, TES_FORMULA_LESS, b, 0));
  int borrows =
      binary(d, TES_FORMULA_AND, signs_differ, negate(d, with(d, TES_FORMULA_EQUAL, rest, 0)));
  return select_by(d, borrows, binary(d, TES_FORMULA_ADD, rest, b), rest);
}

void give(draft_t* d, int n) { TES_PUSH(d->arena, &d->precondition.formula.results, n); }

void require(draft_t* d, int n) {
  n = along_rows(d, TES_FORMULA_FOLD, TES_FORMULA_AND, n, 1);
  tes_formula_t* formula = &d->precondition.formula;
  if (formula->results.count > 0) n = binary(d, TES_FORMULA_AND, formula->results.items[0], n);
  formula->results.count = 0;
  give(d, n);
}

void require_within(draft_t* d, int a, double low, double high) {
  int is_above = at_least(d, a, low);
  require(d, binary(d, TES_FORMULA_AND, is_above, with(d, TES_FORMULA_AT_MOST, a, high)));
}

// --- At random -----------------------------------------------------------------------------------

int64_t random_within(tes_random_t* random, tes_limits_t interval) {
  int64_t near = tes_random_below(random, 3);
  switch (tes_random_below(random, 6)) {
    case 0:
      return tes_limits_clamp(interval, interval.low + near);
    case 1:
      return tes_limits_clamp(interval, interval.high - near);
    case 2:
      return tes_limits_clamp(interval, tes_random_between(random, -3, 9));
    default:
      return tes_random_between(random, interval.low, interval.high);
  }
}

typedef struct {
  draft_t* d;
  tes_random_t* random;
  variety_t variety;
  TES_VEC(int) pool;
} maker_t;

static int64_t below(maker_t* m, int64_t count) { return tes_random_below(m->random, count); }

static int any_node(maker_t* m) {
  int64_t count = (int64_t)m->pool.count;
  return m->pool.items[count - 1 - below(m, below(m, 2) ? TES_MIN(count, 2) : count)];
}

static tes_dtype_t any_type(maker_t* m) {
  static const tes_dtype_t words[] = {TES_I32, TES_I32, TES_I32, TES_U32, TES_BOOL,
                                      TES_I8,  TES_U8,  TES_I4,  TES_U2,  TES_I16};
  if (m->variety.has_floats && below(m, 2)) return TES_F32;
  if (m->variety.has_64_bits && below(m, 2)) return below(m, 2) ? TES_I64 : TES_U64;
  return words[below(m, TES_COUNT(words))];
}

static int any_constants(maker_t* m, tes_dtype_t dtype, int64_t count) {
  double* values = TES_NEW_ARRAY(m->d->arena, double, count);
  for (int64_t i = 0; i < count; i++) {
    values[i] = (double)tes_random_between(m->random, -2, 9);
    if (dtype == TES_BOOL) values[i] = (double)below(m, 2);
    if (dtype == TES_F32) values[i] /= (double[]){1, 1, 2, 3}[below(m, 4)];
    if (below(m, 12) == 0) values[i] = (double)random_within(m->random, tes_word_limits(TES_I32));
  }
  return below(m, 2) ? constants(m->d, dtype, count, values) : splat(m->d, dtype, count, values[0]);
}

// Some node, made to have this type and count.
static int like(maker_t* m, tes_dtype_t dtype, int64_t count) {
  if (below(m, 3) == 0) return any_constants(m, dtype, count);
  int n = any_node(m);
  if (type_of(m->d, n) != dtype) n = convert(m->d, n, dtype);
  int64_t own = count_of(m->d, n);
  if (own < count) n = repeat_all(m->d, n, count / own + 1);
  return own == count ? n : slice(m->d, n, below(m, count_of(m->d, n) - count + 1), count);
}

static int64_t any_rows(maker_t* m, int64_t count) {
  int64_t rows = 1 + below(m, count);
  while (count % rows != 0) rows--;
  return rows;
}

static tes_formula_op_t any_combiner(maker_t* m, tes_dtype_t dtype) {
  static const tes_formula_op_t ops[] = {
      TES_FORMULA_ADD,     TES_FORMULA_ADD, TES_FORMULA_MULTIPLY, TES_FORMULA_MINIMUM,
      TES_FORMULA_MAXIMUM, TES_FORMULA_AND, TES_FORMULA_OR,       TES_FORMULA_XOR};
  return ops[dtype == TES_BOOL ? 3 + below(m, 5) : below(m, dtype == TES_F32 ? 5 : 8)];
}

static int any_view(maker_t* m, int a) {
  for (;;) {
    tes_formula_view_t how = {.rank = (int)below(m, 4)};
    int64_t count = 1;
    int64_t reach = 0;
    for (int i = 0; i < how.rank; i++) {
      how.sizes[i] = 1 + below(m, m->variety.max_count / count);
      how.strides[i] = tes_random_between(m->random, -2, 4);
      count *= how.sizes[i];
      reach += (how.sizes[i] - 1) * (how.strides[i] < 0 ? -how.strides[i] : how.strides[i]);
      how.offset -= (how.sizes[i] - 1) * TES_MIN(how.strides[i], 0);
    }
    if (reach >= count_of(m->d, a)) continue;
    how.offset += below(m, count_of(m->d, a) - reach);
    return view(m->d, a, how);
  }
}

static int any_join(maker_t* m, int a) {
  tes_formula_node_t node = head(TES_FORMULA_JOIN, type_of(m->d, a), count_of(m->d, a));
  node.rows = any_rows(m, node.count);
  int parts[3] = {a};
  int count = 1;
  for (; count < 3 && node.count <= m->variety.max_count; count++) {
    int64_t size = node.rows * below(m, 3);
    parts[count] = size ? like(m, node.dtype, size) : slice(m->d, a, 0, 0);
    node.count += size;
  }
  return add_node(m->d, node, count, parts);
}

static int any_indices(maker_t* m) {
  tes_dtype_t dtype = any_type(m);
  if (dtype == TES_BOOL || dtype == TES_F32) dtype = TES_I32;
  return like(m, dtype, 1 + below(m, m->variety.max_count));
}

static int any_put(maker_t* m, int a) {
  tes_formula_node_t node = head(TES_FORMULA_PUT, type_of(m->d, a), count_of(m->d, a));
  node.combiner = below(m, 2) ? TES_FORMULA_PUT : any_combiner(m, node.dtype);
  int indices = any_indices(m);
  return add_node(m->d, node, 3, (int[]){a, indices, like(m, node.dtype, count_of(m->d, indices))});
}

static int any_arithmetic(maker_t* m, int a) {
  tes_dtype_t dtype = type_of(m->d, a);
  tes_formula_op_t op = any_combiner(m, dtype);
  if (dtype != TES_BOOL && below(m, 2)) {
    op = (tes_formula_op_t[]){TES_FORMULA_SUBTRACT, TES_FORMULA_DIVIDE, TES_FORMULA_REMAINDER,
                              TES_FORMULA_SHIFT_LEFT,
                              TES_FORMULA_SHIFT_RIGHT}[below(m, dtype == TES_F32 ? 2 : 5)];
  }
  int b = like(m, dtype, count_of(m->d, a));
  return below(m, 4) ? binary(m->d, op, a, b) : binary(m->d, op, b, a);
}

static int any_rounding(maker_t* m, int a) {
  tes_dtype_t dtype = type_of(m->d, a);
  if (dtype == TES_F32) {
    tes_formula_op_t op = below(m, 2) ? TES_FORMULA_FLOOR : TES_FORMULA_CEILING;
    return add_node(m->d, head(op, dtype, count_of(m->d, a)), 1, &a);
  }
  if (dtype == TES_BOOL) return negate(m->d, a);
  int divisor = (int)tes_random_between(m->random, -2, 9);
  return (below(m, 2) ? floor_divide : floor_modulo)(m->d, a, divisor);
}

static int add_random_node(maker_t* m) {
  draft_t* d = m->d;
  int a = any_node(m);
  tes_dtype_t dtype = type_of(d, a);
  int64_t count = count_of(d, a);
  int64_t rows = any_rows(m, count);
  tes_formula_op_t third = (tes_formula_op_t)below(m, 3);
  switch (below(m, 15 + m->variety.has_unknowns)) {
    case 0:
      return any_view(m, a);
    case 1:
      return any_join(m, a);
    case 2:
      return take(d, a, any_indices(m));
    case 3:
      return any_put(m, a);
    case 4:
      return along_rows(d, TES_FORMULA_FOLD + third, any_combiner(m, dtype), a, rows);
    case 5:
    case 6:
      return binary(d, TES_FORMULA_EQUAL + third, a, like(m, dtype, count));
    case 7: {
      int mask = like(m, TES_BOOL, count);
      return select_by(d, mask, a, like(m, dtype, count));
    }
    case 8:
    case 9:
      return convert(d, a, any_type(m));
    case 10:
      return any_rounding(m, a);
    case 11:
      return third ? take(d, any_constants(m, any_type(m), 7), convert(d, a, TES_I32))
                   : iota(d, count);
    case 15:
      return along_rows(d, TES_FORMULA_EACH + third, TES_FORMULA_ADD, a, rows);
    default:
      return any_arithmetic(m, a);
  }
}

int add_random_nodes(draft_t* d, tes_random_t* random, variety_t variety, int steps) {
  maker_t m = {d, random, variety, {0}};
  for (int n = 0; n < (int)d->precondition.formula.nodes.count; n++) {
    if (node_of(d, n)->op == TES_FORMULA_OPERAND) TES_PUSH(d->arena, &m.pool, n);
  }
  for (int i = 0; i < steps; i++) {
    int n = add_random_node(&m);
    TES_PUSH(d->arena, &m.pool, n);
  }
  return m.pool.items[m.pool.count - 1];
}

tes_arrays_t bare_inputs(const draft_t* d) {
  tes_arrays_t inputs = {0};
  for (size_t i = 0; i < d->inputs.count; i++) {
    TES_PUSH(d->arena, &inputs, (tes_array_t){d->inputs.items[i], NULL});
  }
  return inputs;
}

int64_t element_of(tes_arrays_t inputs, int input, int64_t element) {
  const tes_array_t* array = &inputs.items[input];
  tes_dtype_t dtype = array->shape.dtype;
  return (int64_t)tes_element_load(dtype, (char*)array->data + element * tes_dtype_bytes(dtype));
}
