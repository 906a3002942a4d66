// Each dimension of each vector is a node in a union-find forest, and each tree is one axis.

#include "src/hopper/layout/axes.h"

#include "src/hopper/layout/view.h"

static const char untied[] = "tes.untied";

static int find(const tes_hopper_axes_t* axes, int node) {
  int* parents = axes->parents.items;
  while (parents[node] != node) node = parents[node] = parents[parents[node]];
  return node;
}

int tes_hopper_axis(const tes_hopper_axes_t* axes, MlirValue vector, int dim) {
  if (tes_type_of(vector).shape.dims[dim] == 1) return TES_HOPPER_NO_AXIS;
  const int* first = tes_map_get_by_address(&axes->first_node, vector.ptr);
  return find(axes, *first + dim);
}

static void add_vectors(tes_hopper_axes_t* axes, tes_values_t values) {
  tes_arena_t* arena = axes->ir->arena;
  for (size_t i = 0; i < values.count; i++) {
    if (!tes_hopper_is_vector(values.items[i])) continue;
    int* first = TES_NEW(arena, int);
    *first = (int)axes->parents.count;
    tes_map_put_by_address(arena, &axes->first_node, values.items[i].ptr, first);
    TES_PUSH(arena, &axes->vectors, values.items[i]);
    int rank = tes_type_of(values.items[i]).shape.rank;
    for (int d = 0; d < rank; d++) TES_PUSH(arena, &axes->parents, *first + d);
  }
}

static void tie(tes_hopper_axes_t* axes, MlirValue a, int a_dim, MlirValue b, int b_dim) {
  int first = tes_hopper_axis(axes, a, a_dim);
  int second = tes_hopper_axis(axes, b, b_dim);
  if (first != TES_HOPPER_NO_AXIS && second != TES_HOPPER_NO_AXIS) {
    axes->parents.items[second] = first;
  }
}

// Ties the dimensions of `a` to the last ones of `b`.
static void tie_all(tes_hopper_axes_t* axes, MlirValue a, MlirValue b) {
  if (!tes_hopper_is_vector(a) || !tes_hopper_is_vector(b)) return;
  int rank = tes_type_of(a).shape.rank;
  int extra = tes_type_of(b).shape.rank - rank;
  for (int d = 0; d < rank; d++) tie(axes, a, d, b, d + extra);
}

// Pairs the two lists from their ends: counters, bounds and conditions come first.
static void tie_lists(tes_hopper_axes_t* axes, tes_values_t a, tes_values_t b) {
  for (size_t i = 1; i <= a.count && i <= b.count; i++) {
    tie_all(axes, a.items[a.count - i], b.items[b.count - i]);
  }
}

static tes_values_t yielded(tes_ir_t* ir, MlirOperation op, int region) {
  MlirBlock block = tes_op_block(op, region);
  return mlirBlockIsNull(block) ? TES_NO_VALUES : tes_op_operands(ir, tes_block_last_op(block));
}

static void tie_control_flow(tes_hopper_axes_t* axes, MlirOperation op) {
  tes_ir_t* ir = axes->ir;
  tes_values_t results = tes_op_results(ir, op);
  tes_values_t arguments = tes_block_arguments(ir, tes_op_block(op, 0));
  tie_lists(axes, results, yielded(ir, op, 0));
  tie_lists(axes, arguments, tes_op_operands(ir, op));
  if (tes_op_is(op, TES_OP_SCF_FOR)) tie_lists(axes, results, arguments);
  if (tes_op_is(op, TES_OP_SCF_IF)) tie_lists(axes, results, yielded(ir, op, 1));
  if (tes_op_is(op, TES_OP_SCF_WHILE)) {
    tie_lists(axes, results, tes_block_arguments(ir, tes_op_block(op, 1)));
    tie_lists(axes, arguments, yielded(ir, op, 1));
  }
}

static void reduction_dims(MlirOperation op, int source_rank, int out_dims[TES_MAX_RANK]) {
  int64_t reduced[TES_MAX_RANK];
  int count = tes_hopper_ints(op, "reduction_dims", reduced);
  int kept = 0;
  for (int d = 0; d < source_rank; d++) {
    bool is_reduced = false;
    for (int i = 0; i < count; i++) is_reduced |= reduced[i] == d;
    if (!is_reduced) out_dims[kept++] = d;
  }
}

bool tes_hopper_source_dims(MlirOperation op, int out_dims[TES_MAX_RANK]) {
  if (!tes_op_in_dialect(op, TES_DIALECT_VECTOR)) return false;
  tes_shape_t source = tes_type_of(tes_hopper_operand(op, 0)).shape;
  tes_shape_t result = tes_type_of(tes_hopper_result(op)).shape;
  if (tes_op_is(op, TES_OP_VECTOR_SHAPE_CAST)) {
    return tes_hopper_match_dims(&result, source.dims, source.rank, out_dims);
  }
  if (tes_op_is(op, TES_OP_VECTOR_MULTI_REDUCTION)) {
    reduction_dims(op, source.rank, out_dims);
    return true;
  }
  int64_t order[TES_MAX_RANK];
  bool transposes = tes_hopper_ints(op, "permutation", order) > 0;
  for (int d = 0; d < result.rank; d++) {
    int from = transposes ? (int)order[d] : d + source.rank - result.rank;
    out_dims[d] = from >= 0 && source.dims[from] > 1 ? from : -1;
  }
  return transposes || tes_op_is(op, TES_OP_VECTOR_BROADCAST) ||
         tes_op_is(op, TES_OP_VECTOR_EXTRACT) || tes_op_is(op, TES_OP_VECTOR_EXTRACT_STRIDED_SLICE);
}

bool tes_hopper_keeps_axes(MlirOperation op, int out_dims[TES_MAX_RANK]) {
  return !tes_hopper_flag(op, untied) && tes_hopper_source_dims(op, out_dims);
}

void tes_hopper_untie_transposes(tes_ir_t* ir, MlirOperation function) {
  tes_ops_t ops = tes_op_collect_all(ir, function);
  for (size_t i = 0; i < ops.count; i++) {
    if (tes_op_is(ops.items[i], TES_OP_VECTOR_TRANSPOSE) ||
        tes_op_is(ops.items[i], TES_OP_VECTOR_SHAPE_CAST)) {
      mlirOperationSetAttributeByName(ops.items[i], tes_ref(untied), tes_bool_attribute(ir, true));
    }
  }
}

static void tie_product(tes_hopper_axes_t* axes, MlirOperation op) {
  MlirValue a = tes_hopper_operand(op, 0);
  tie_all(axes, tes_hopper_operand(op, 2), tes_hopper_result(op));
  if (tes_hopper_is_vector(a)) {
    tie(axes, a, tes_hopper_flag(op, "transpose_a"), tes_hopper_result(op), 0);
  }
}

static void tie_op(tes_hopper_axes_t* axes, MlirOperation op) {
  tes_values_t operands = tes_op_operands(axes->ir, op);
  int dims[TES_MAX_RANK] = {0};
  if (tes_op_has_trait(op, TES_TRAIT_ELEMENTWISE) || tes_op_is(op, TES_OP_TPU_CONCATENATE)) {
    for (size_t i = 0; i < operands.count; i++) {
      tie_all(axes, operands.items[i], tes_hopper_result(op));
    }
  } else if (tes_hopper_keeps_axes(op, dims)) {
    MlirValue result = tes_hopper_result(op);
    for (int d = 0; d < tes_type_of(result).shape.rank; d++) {
      if (dims[d] >= 0) tie(axes, operands.items[0], dims[d], result, d);
    }
    if (tes_op_is(op, TES_OP_VECTOR_MULTI_REDUCTION)) tie_all(axes, operands.items[1], result);
  } else if (tes_op_is(op, TES_OP_HOPPER_WGMMA)) {
    tie_product(axes, op);
  } else if (tes_op_in_dialect(op, TES_DIALECT_SCF) && mlirOperationGetNumRegions(op) > 0) {
    tie_control_flow(axes, op);
  }
}

// A vector made from scalars alone: a splat or an iota, perhaps reshaped or converted.
static bool is_cheap(MlirValue value, int depth) {
  MlirOperation op = tes_value_definition(value);
  if (!tes_hopper_is_vector(value) || mlirOperationIsNull(op) || depth == 0) return false;
  if (tes_op_is(op, TES_OP_ARITH_CONSTANT) || tes_op_is(op, TES_OP_TES_IOTA)) return true;
  if (!tes_op_is(op, TES_OP_VECTOR_BROADCAST) && !tes_op_is(op, TES_OP_VECTOR_SHAPE_CAST)) {
    return false;
  }
  MlirValue source = tes_hopper_operand(op, 0);
  return !tes_hopper_is_vector(source) || is_cheap(source, depth - 1);
}

static void copy_cheap_operands(MlirOperation user) {
  enum { MAX_CHAIN = 3 };
  for (int i = 0; i < mlirOperationGetNumOperands(user); i++) {
    MlirValue operand = tes_hopper_operand(user, i);
    if (!is_cheap(operand, MAX_CHAIN)) continue;
    MlirOperation copy = mlirOperationClone(tes_value_definition(operand));
    mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(user), user, copy);
    mlirOperationSetOperand(user, i, tes_hopper_result(copy));
    copy_cheap_operands(copy);
  }
}

static void unshare_cheap_vectors(tes_ir_t* ir, MlirOperation function) {
  tes_ops_t ops = tes_op_collect_all(ir, function);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    bool dead = mlirOperationGetNumResults(op) == 1 && is_cheap(tes_hopper_result(op), 3) &&
                !tes_value_is_used(tes_hopper_result(op));
    if (dead) {
      mlirOperationDestroy(op);
    } else {
      copy_cheap_operands(op);
    }
  }
}

void tes_hopper_axes_find(tes_ir_t* ir, MlirOperation function, tes_hopper_axes_t* out_axes) {
  unshare_cheap_vectors(ir, function);
  *out_axes = (tes_hopper_axes_t){.ir = ir};
  tes_ops_t ops = tes_op_collect_all(ir, function);
  for (size_t i = 0; i < ops.count; i++) {
    add_vectors(out_axes, tes_op_results(ir, ops.items[i]));
    for (int r = 0; r < mlirOperationGetNumRegions(ops.items[i]); r++) {
      MlirBlock block = tes_op_block(ops.items[i], r);
      if (!mlirBlockIsNull(block)) add_vectors(out_axes, tes_block_arguments(ir, block));
    }
  }
  for (size_t i = 0; i < ops.count; i++) tie_op(out_axes, ops.items[i]);
}
