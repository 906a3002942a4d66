#include "src/symbolic/inputs/patterns.h"

#include <stdlib.h>

#include "src/symbolic/inputs/algebra.h"

enum { MAX_PATTERN_DEPTH = 8 };

static tes_operation_t operation_of(const tes_formula_node_t* nodes, int n) {
  const tes_formula_node_t* node = &nodes[n];
  int last = node->arguments.items[node->arguments.count - 1];
  return (tes_operation_t){node->op, nodes[last].dtype, node->dtype};
}

tes_formula_view_t tes_formula_merge_view(const tes_formula_view_t* view) {
  tes_formula_view_t merged = {view->offset, 1, {1}, {0}};
  for (int d = 0; d < view->rank; d++) {
    if (view->sizes[d] == 1) continue;
    int last = merged.rank - 1;
    if (merged.sizes[last] == 1 || merged.strides[last] == view->sizes[d] * view->strides[d]) {
      merged.sizes[last] *= view->sizes[d];
    } else {
      merged.sizes[merged.rank++] = view->sizes[d];
    }
    merged.strides[merged.rank - 1] = view->strides[d];
  }
  return merged;
}

// Whether a node plainly has one constant in all its elements.
static bool is_uniform(const tes_formula_node_t* nodes, int n, int depth, int64_t* out_number) {
  const tes_formula_node_t* node = &nodes[n];
  if (node->count == 0 || depth > MAX_PATTERN_DEPTH) return false;
  if (node->op == TES_FORMULA_CONSTANT) {
    size_t bytes = (size_t)tes_dtype_bytes(node->dtype);
    tes_numbers_load(node->dtype, node->elements, 0, 1, out_number);
    return memcmp(node->elements, (const char*)node->elements + bytes,
                  (size_t)(node->count - 1) * bytes) == 0;
  }
  if (node->op == TES_FORMULA_STRIDED) {
    return is_uniform(nodes, node->arguments.items[0], depth + 1, out_number);
  }
  if (!tes_formula_is_elementwise(node->op)) return false;
  int64_t numbers[3] = {0};
  for (size_t i = 0; i < node->arguments.count; i++) {
    if (!is_uniform(nodes, node->arguments.items[i], depth + 1, &numbers[i])) return false;
  }
  const int64_t* columns[] = {&numbers[0], &numbers[1], &numbers[2]};
  return tes_numbers_apply(operation_of(nodes, n), columns, 1, out_number);
}

// --- Floor division ------------------------------------------------------------------------------

// However the signs are spelt, the node is evaluated for each sign of the dividend and of what
// XLA's division leaves, with a variable for each of the three numbers.
typedef struct {
  const tes_formula_node_t* nodes;
  tes_algebra_t algebra;
  tes_floor_division_t division;
  tes_sym_t dividend;
  tes_sym_t quotient;
  tes_sym_t remainder;
} probe_t;

static bool divides(const tes_formula_node_t* nodes, int n, int64_t* out_divisor) {
  return (nodes[n].op == TES_FORMULA_DIVIDE || nodes[n].op == TES_FORMULA_REMAINDER) &&
         is_uniform(nodes, nodes[n].arguments.items[1], 0, out_divisor);
}

static tes_symbolic_t probe(probe_t* p, int n, int depth) {
  const tes_formula_node_t* node = &p->nodes[n];
  int64_t number;
  if (n == p->division.dividend) return (tes_symbolic_t){p->dividend, NULL};
  if (divides(p->nodes, n, &number) && number == p->division.divisor &&
      node->arguments.items[0] == p->division.dividend) {
    return (tes_symbolic_t){node->op == TES_FORMULA_DIVIDE ? p->quotient : p->remainder, NULL};
  }
  if (is_uniform(p->nodes, n, depth, &number)) {
    return tes_algebra_constant(&p->algebra, node->dtype, number);
  }
  tes_symbolic_t arguments[3] = {0};
  if (!tes_formula_is_elementwise(node->op) || depth > MAX_PATTERN_DEPTH) return arguments[0];
  for (size_t i = 0; i < node->arguments.count; i++) {
    arguments[i] = probe(p, node->arguments.items[i], depth + 1);
    if (!arguments[i].term) return arguments[i];
  }
  return tes_algebra_apply(&p->algebra, operation_of(p->nodes, n), arguments);
}

static bool rounds_down(const tes_formula_node_t* nodes, int n, tes_floor_division_t division) {
  tes_sym_table_t* t = tes_sym_table_create(1 << 16);
  tes_limits_t type = tes_word_limits(nodes[n].dtype);
  int64_t d = division.divisor;
  const struct {
    tes_limits_t dividend;
    tes_limits_t remainder;
  } signs[] = {{{1, type.high}, {0, d - 1}},
               {{0, 0}, {0, 0}},
               {{type.low, -1}, {0, 0}},
               {{type.low, -1}, {1 - d, -1}}};
  probe_t p = {.nodes = nodes, .algebra = {.table = t}, .division = division};
  p.quotient = tes_sym_variable(t, type.low / d, type.high / d);
  bool agrees = true;
  for (size_t i = 0; i < TES_COUNT(signs) && agrees; i++) {
    p.dividend = tes_sym_variable(t, signs[i].dividend.low, signs[i].dividend.high);
    p.remainder = tes_sym_variable(t, signs[i].remainder.low, signs[i].remainder.high);
    int64_t borrow = signs[i].remainder.high < 0;
    tes_sym_t expected = division.is_modulo ? tes_sym_plus(t, p.remainder, borrow * d)
                                            : tes_sym_plus(t, p.quotient, -borrow);
    agrees = tes_algebra_term(&p.algebra, nodes[n].dtype, probe(&p, n, 0)) == expected;
  }
  agrees &= !tes_sym_table_is_spent(t);
  tes_sym_table_destroy(t);
  return agrees;
}

tes_floor_division_t tes_formula_find_floor_division(const tes_formula_t* formula, int n) {
  const tes_formula_node_t* nodes = formula->nodes.items;
  bool may_be = nodes[n].op == TES_FORMULA_SELECT && tes_dtype_is_word(nodes[n].dtype) &&
                tes_word_limits(nodes[n].dtype).low < 0;
  for (size_t i = 1; may_be && i < 3; i++) {
    int arm = nodes[n].arguments.items[i];
    tes_floor_division_t division = {.is_modulo = nodes[arm].op == TES_FORMULA_REMAINDER};
    if (!divides(nodes, arm, &division.divisor) || division.divisor < 2) continue;
    division.dividend = nodes[arm].arguments.items[0];
    if (rounds_down(nodes, n, division)) return division;
  }
  return (tes_floor_division_t){0};
}

// --- The outer conjunction -----------------------------------------------------------------------

// Whether a view reads each of `count` elements.
static bool covers(const tes_formula_view_t* view, int64_t count) {
  int64_t covered = 1;
  for (int pass = 0; pass < view->rank; pass++) {
    for (int d = 0; d < view->rank; d++) {
      if (llabs(view->strides[d]) == covered) covered *= view->sizes[d];
    }
  }
  return covered == count;
}

// Narrows an input's range, if the conjunct only compares all its elements with one constant.
static bool take_range(const tes_formula_node_t* nodes, tes_conjunct_t conjunct,
                       tes_limits_t* ranges) {
  const tes_formula_node_t* node = &nodes[conjunct.node];
  if (node->op != TES_FORMULA_LESS && node->op != TES_FORMULA_AT_MOST) return false;
  for (size_t side = 0; side < 2; side++) {
    const tes_formula_node_t* input = &nodes[node->arguments.items[side]];
    int64_t bound;
    if (input->op != TES_FORMULA_OPERAND || !tes_dtype_is_word(input->dtype) ||
        !is_uniform(nodes, node->arguments.items[1 - side], 0, &bound)) {
      continue;
    }
    tes_limits_t* range = &ranges[input->operand];
    bool is_strict = (node->op == TES_FORMULA_LESS) == conjunct.value;
    if ((side == 0) == conjunct.value) {
      range->high = TES_MIN(range->high, bound - is_strict);
    } else {
      range->low = TES_MAX(range->low, bound + is_strict);
    }
    return true;
  }
  return false;
}

// Notes what the conjunct asks of its arguments, if that is all that it asks. `is_asked` is by node
// and value.
static bool hand_down(const tes_formula_node_t* nodes, tes_conjunct_t conjunct,
                      bool (*is_asked)[2]) {
  const tes_formula_node_t* node = &nodes[conjunct.node];
  const int* arguments = node->arguments.items;
  if (node->arguments.count == 0 || nodes[arguments[0]].dtype != TES_BOOL) return false;
  tes_formula_op_t op = node->op == TES_FORMULA_FOLD ? node->combiner : node->op;
  bool is_for_all = conjunct.value ? op == TES_FORMULA_AND || op == TES_FORMULA_MINIMUM
                                   : op == TES_FORMULA_OR || op == TES_FORMULA_MAXIMUM;
  if (is_for_all || op == TES_FORMULA_JOIN || op == TES_FORMULA_CONVERT ||
      (op == TES_FORMULA_STRIDED && covers(node->view, nodes[arguments[0]].count))) {
    for (size_t i = 0; i < node->arguments.count; i++) {
      is_asked[arguments[i]][conjunct.value] = true;
    }
    return true;
  }
  if (node->op != TES_FORMULA_XOR && node->op != TES_FORMULA_EQUAL) return false;
  for (size_t side = 0; side < 2; side++) {
    int64_t other;
    if (!is_uniform(nodes, arguments[1 - side], 0, &other)) continue;
    bool differs = (op == TES_FORMULA_XOR) == conjunct.value;
    is_asked[arguments[side]][other != differs] = true;
    return true;
  }
  return false;
}

tes_conjunction_t tes_formula_split(tes_arena_t* arena, const tes_formula_t* formula,
                                    const tes_shape_t* inputs, size_t input_count) {
  const tes_formula_node_t* nodes = formula->nodes.items;
  tes_conjunction_t result = {.ranges = TES_NEW_ARRAY(arena, tes_limits_t, input_count)};
  for (size_t i = 0; i < input_count; i++) {
    if (tes_dtype_is_word(inputs[i].dtype)) result.ranges[i] = tes_word_limits(inputs[i].dtype);
  }
  bool (*is_asked)[2] = tes_arena_alloc(arena, formula->nodes.count * sizeof *is_asked);
  is_asked[formula->results.items[0]][true] = true;
  for (int n = formula->results.items[0]; n >= 0; n--) {
    for (int value = 0; value < 2; value++) {
      tes_conjunct_t conjunct = {n, value};
      if (!is_asked[n][value] || nodes[n].count == 0) continue;
      if (hand_down(nodes, conjunct, is_asked)) continue;
      if (!take_range(nodes, conjunct, result.ranges)) TES_PUSH(arena, &result.conjuncts, conjunct);
    }
  }
  return result;
}
