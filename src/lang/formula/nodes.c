#include "src/lang/formula/nodes.h"

// A copy, since adding a node moves them all.
static tes_formula_node_t at(const tes_nodes_t* n, int node) {
  return n->formula->nodes.items[node];
}

tes_dtype_t tes_node_dtype(const tes_nodes_t* n, int node) { return at(n, node).dtype; }
int64_t tes_node_count(const tes_nodes_t* n, int node) { return at(n, node).count; }

int tes_node_add(const tes_nodes_t* n, tes_formula_node_t node, const int* arguments,
                 size_t count) {
  for (size_t i = 0; i < count; i++) TES_PUSH(n->arena, &node.arguments, arguments[i]);
  TES_PUSH(n->arena, &n->formula->nodes, node);
  return (int)n->formula->nodes.count - 1;
}

static int add_view(const tes_nodes_t* n, int source, tes_formula_view_t view, int64_t count) {
  tes_formula_node_t node = {TES_FORMULA_STRIDED, tes_node_dtype(n, source), count,
                             .view = tes_arena_copy(n->arena, &view, sizeof view)};
  return tes_node_add(n, node, &source, 1);
}

int tes_node_splat(const tes_nodes_t* n, tes_dtype_t dtype, int64_t count, int64_t value) {
  void* element = TES_NEW(n->arena, int64_t);
  tes_element_store(dtype, element, (double)value);
  int one = tes_node_add(
      n, (tes_formula_node_t){TES_FORMULA_CONSTANT, dtype, 1, .elements = element}, NULL, 0);
  if (count == 1) return one;
  return add_view(n, one, (tes_formula_view_t){.rank = 1, .sizes = {count}}, count);
}

int tes_node_splat_like(const tes_nodes_t* n, int like, int64_t value) {
  return tes_node_splat(n, tes_node_dtype(n, like), tes_node_count(n, like), value);
}

bool tes_node_is_splat(const tes_nodes_t* n, int node, int64_t* out_value) {
  tes_formula_node_t found = at(n, node);
  if (found.op == TES_FORMULA_STRIDED) found = at(n, found.arguments.items[0]);
  if (found.op != TES_FORMULA_CONSTANT) return false;
  *out_value = (int64_t)tes_element_load(found.dtype, found.elements);
  return true;
}

static bool is_truth(const tes_nodes_t* n, int node, bool truth) {
  int64_t value = 0;
  return tes_node_dtype(n, node) == TES_BOOL && tes_node_is_splat(n, node, &value) &&
         value == truth;
}

tes_formula_view_t tes_whole_view(const tes_shape_t* shape) {
  tes_formula_view_t view = {.rank = shape->rank};
  int64_t stride = 1;
  for (int i = shape->rank - 1; i >= 0; i--) {
    view.sizes[i] = shape->dims[i];
    view.strides[i] = stride;
    stride *= shape->dims[i];
  }
  return view;
}

int tes_node_view(const tes_nodes_t* n, int source, tes_formula_view_t view) {
  int64_t count = 1;
  bool keeps_order = true;
  for (int i = view.rank - 1; i >= 0; i--) {
    keeps_order &= view.sizes[i] == 1 || view.strides[i] == count;
    count *= view.sizes[i];
  }
  if (keeps_order && count == tes_node_count(n, source)) return source;
  int64_t value = 0;
  if (!tes_node_is_splat(n, source, &value)) return add_view(n, source, view, count);
  return tes_node_splat(n, tes_node_dtype(n, source), count, value);
}

int tes_node_repeat(const tes_nodes_t* n, int source, int64_t count) {
  if (tes_node_count(n, source) == count) return source;
  return tes_node_view(n, source, (tes_formula_view_t){.rank = 1, .sizes = {count}});
}

int tes_node_convert(const tes_nodes_t* n, int source, tes_dtype_t dtype) {
  if (tes_node_dtype(n, source) == dtype) return source;
  int64_t count = tes_node_count(n, source);
  int64_t value = 0;
  if (tes_node_is_splat(n, source, &value)) return tes_node_splat(n, dtype, count, value);
  return tes_node_add(n, (tes_formula_node_t){TES_FORMULA_CONVERT, dtype, .count = count}, &source,
                      1);
}

static int add_binary(const tes_nodes_t* n, tes_formula_op_t op, int left, int right) {
  bool compares = op == TES_FORMULA_EQUAL || op == TES_FORMULA_LESS || op == TES_FORMULA_AT_MOST;
  tes_formula_node_t node = {op, compares ? TES_BOOL : tes_node_dtype(n, left),
                             .count = tes_node_count(n, left)};
  return tes_node_add(n, node, (const int[]){left, right}, 2);
}

int tes_node_binary(const tes_nodes_t* n, tes_formula_op_t op, int left, int right) {
  if (op == TES_FORMULA_XOR && is_truth(n, right, true)) return tes_node_not(n, left);
  if (op == TES_FORMULA_AND || op == TES_FORMULA_OR) {
    bool decides = op == TES_FORMULA_OR;
    if (is_truth(n, left, decides) || is_truth(n, right, !decides)) return left;
    if (is_truth(n, right, decides) || is_truth(n, left, !decides)) return right;
  }
  return add_binary(n, op, left, right);
}

static tes_formula_op_t dual(tes_formula_op_t op) {
  return op == TES_FORMULA_AND ? TES_FORMULA_OR : TES_FORMULA_AND;
}

// Goes at most `depth` nodes down, so that a negation adds only a few.
static int negate(const tes_nodes_t* n, int source, int depth) {
  int64_t value = 0;
  if (tes_node_is_splat(n, source, &value)) return tes_node_splat_like(n, source, !value);
  tes_formula_node_t node = at(n, source);
  const int* arguments = node.arguments.items;
  if (node.op == TES_FORMULA_XOR && is_truth(n, arguments[1], true)) return arguments[0];
  if (node.op == TES_FORMULA_LESS || node.op == TES_FORMULA_AT_MOST) {
    return add_binary(n, node.op == TES_FORMULA_LESS ? TES_FORMULA_AT_MOST : TES_FORMULA_LESS,
                      arguments[1], arguments[0]);
  }
  if (depth > 0 && node.op == TES_FORMULA_OR) {
    int left = negate(n, arguments[0], depth - 1);
    return add_binary(n, TES_FORMULA_AND, left, negate(n, arguments[1], depth - 1));
  }
  if (depth > 0 && node.op == TES_FORMULA_FOLD) {
    int inner = negate(n, arguments[0], depth - 1);
    tes_formula_node_t fold = {TES_FORMULA_FOLD, TES_BOOL, node.count, .rows = node.rows,
                               .combiner = dual(node.combiner)};
    return tes_node_add(n, fold, &inner, 1);
  }
  return add_binary(n, TES_FORMULA_XOR, source, tes_node_splat_like(n, source, 1));
}

int tes_node_not(const tes_nodes_t* n, int source) { return negate(n, source, 3); }

int tes_node_select(const tes_nodes_t* n, int condition, int yes, int no) {
  if (yes == no) return yes;
  int64_t count = tes_node_count(n, yes);
  condition = tes_node_repeat(n, condition, count);
  if (is_truth(n, no, false)) return tes_node_binary(n, TES_FORMULA_AND, condition, yes);
  if (is_truth(n, yes, true)) return tes_node_binary(n, TES_FORMULA_OR, condition, no);
  tes_formula_node_t node = {TES_FORMULA_SELECT, tes_node_dtype(n, yes), .count = count};
  return tes_node_add(n, node, (const int[]){condition, yes, no}, 3);
}

static int swap_last_two(const tes_nodes_t* n, int source, int64_t outer, int64_t middle,
                         int64_t last) {
  tes_formula_view_t view = {0, 3, {outer, last, middle}, {middle * last, 1, last}};
  return tes_node_view(n, source, view);
}

int tes_node_along(const tes_nodes_t* n, tes_formula_op_t op, tes_formula_op_t combiner, int source,
                   tes_axis_split_t split) {
  if (split.along == 1) return source;
  int rows = swap_last_two(n, source, split.outer, split.along, split.inner);
  tes_formula_node_t node = {op, tes_node_dtype(n, source), .rows = split.outer * split.inner,
                             .combiner = combiner};
  node.count = op == TES_FORMULA_FOLD ? node.rows : node.rows * split.along;
  int result = tes_node_add(n, node, &rows, 1);
  if (op == TES_FORMULA_FOLD) return result;
  return swap_last_two(n, result, split.outer, split.inner, split.along);
}
