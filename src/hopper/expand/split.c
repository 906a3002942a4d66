// Cuts a kernel's tiles along their rows, where the rows are independent, so that each part fits in
// one warpgroup's registers. With a wgmma the parts go to the consumers of one block, which share
// what is fetched; without, they go to blocks of their own.

#include <inttypes.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/base/integers.h"
#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/axes.h"
#include "src/hopper/layout/wgmma.h"

enum {
  MAX_CONSUMERS = 4,
  MAX_BLOCK_PARTS = 65535,
  ELEMENTS_PER_BLOCK = 4096,  // 32 a thread: enough loads in flight, and room for many blocks an SM
};

typedef struct {
  tes_hopper_expansion_t* expansion;
  tes_ops_t ops;
  tes_hopper_axes_t axes;
  bool* is_cut;          // for each axis
  int64_t most_parts;    // every number of parts divides this
  int64_t largest_tile;  // among those that are cut
} split_t;

// The first dimension of a value that is cut, or -1.
static int cut_dim(const split_t* split, MlirValue value) {
  for (int d = 0; tes_hopper_is_vector(value) && d < tes_type_of(value).shape.rank; d++) {
    int axis = tes_hopper_axis(&split->axes, value, d);
    if (axis != TES_HOPPER_NO_AXIS && split->is_cut[axis]) return d;
  }
  return -1;
}

static void cut_first_axis(split_t* split, MlirValue value) {
  if (!tes_hopper_is_vector(value)) return;
  for (int d = 0; d < tes_type_of(value).shape.rank && cut_dim(split, value) < 0; d++) {
    int axis = tes_hopper_axis(&split->axes, value, d);
    if (axis != TES_HOPPER_NO_AXIS) split->is_cut[axis] = true;
  }
}

static bool is_box(MlirOperation op) {
  return tes_op_is(op, TES_OP_HOPPER_LOAD_BOX) || tes_op_is(op, TES_OP_HOPPER_STORE_BOX);
}

// The dimension of the array along which an access is cut, or -1.
static int cut_array_dim(const split_t* split, MlirOperation op, const tes_hopper_view_t* view) {
  MlirValue tile =
      tes_op_is(op, TES_OP_HOPPER_LOAD_BOX) ? tes_hopper_result(op) : tes_hopper_operand(op, 1);
  int dim = cut_dim(split, tile);
  tes_shape_t shape = tes_type_of(tile).shape;
  int dims[TES_MAX_RANK];
  tes_hopper_match_dims(&shape, view->box, view->buffer.shape.rank, dims);
  return dim < 0 ? -1 : dims[dim];
}

// A tes.parallel does not count, since its steps are independent.
static bool is_in_loop(MlirOperation op) {
  for (; !mlirOperationIsNull(op); op = mlirOperationGetParentOperation(op)) {
    if (tes_op_has_trait(op, TES_TRAIT_LOOP) && !tes_op_is(op, TES_OP_TES_PARALLEL)) return true;
  }
  return false;
}

// Parts are not ordered, so whatever touches an element that a store writes must be the same part.
static bool keeps_to_its_part(const split_t* split, MlirOperation store) {
  tes_hopper_view_t own = tes_hopper_view_of_box(split->expansion->ir, store);
  int dim = cut_array_dim(split, store, &own);
  if (dim < 0) return false;
  for (MlirOpOperand use = mlirValueGetFirstUse(own.root); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    if (!is_box(op) || (mlirOperationEqual(op, store) && !is_in_loop(op))) continue;
    tes_hopper_view_t other = tes_hopper_view_of_box(split->expansion->ir, op);
    if (cut_array_dim(split, op, &other) != dim || other.box[dim] != own.box[dim] ||
        tes_hopper_offset_divisor(&other.offsets[dim]) % own.box[dim] != 0 ||
        tes_hopper_offset_divisor(&own.offsets[dim]) % own.box[dim] != 0) {
      return false;
    }
  }
  return true;
}

// A reduction or a slice must pass the cut dimension on whole.
static bool keeps_rows_apart(const split_t* split, MlirOperation op) {
  if (tes_op_is(op, TES_OP_HOPPER_STORE_BOX)) return keeps_to_its_part(split, op);
  if (tes_hopper_is_store(op)) return false;
  if (tes_op_is(op, TES_OP_HOPPER_WGMMA)) {
    int dim = cut_dim(split, tes_hopper_operand(op, 0));
    return cut_dim(split, tes_hopper_operand(op, 1)) < 0 &&
           cut_dim(split, tes_hopper_result(op)) == 0 &&
           (dim < 0 || dim == !tes_hopper_is_k_major(op, 0));
  }
  if (tes_op_is(op, TES_OP_TPU_CONCATENATE)) {
    return cut_dim(split, tes_hopper_result(op)) != tes_hopper_int(op, "dimension", 0);
  }
  if (!tes_op_in_dialect(op, TES_DIALECT_VECTOR)) return true;
  int from = cut_dim(split, tes_hopper_operand(op, 0));
  int to = cut_dim(split, tes_hopper_result(op));
  int dims[TES_MAX_RANK];
  if (!tes_hopper_keeps_axes(op, dims)) return from < 0 && to < 0;
  if (from < 0) return true;
  return to >= 0 && tes_type_of(tes_hopper_operand(op, 0)).shape.dims[from] ==
                        tes_type_of(tes_hopper_result(op)).shape.dims[to];
}

// Takes a vector into `most_parts` and `largest_tile`. False if it would be cut twice.
static bool measure(split_t* split, MlirValue vector) {
  int dim = cut_dim(split, vector);
  if (dim < 0) return true;
  tes_shape_t shape = tes_type_of(vector).shape;
  int unit = tes_value_is_from(vector, TES_OP_HOPPER_WGMMA) ? TES_HOPPER_WGMMA_M : 1;
  split->most_parts = tes_gcd(split->most_parts, shape.dims[dim] / unit);
  split->largest_tile = TES_MAX(split->largest_tile, tes_shape_elements(&shape));
  for (int d = dim + 1; d < shape.rank; d++) {
    int axis = tes_hopper_axis(&split->axes, vector, d);
    if (axis != TES_HOPPER_NO_AXIS && split->is_cut[axis]) return false;
  }
  return true;
}

// Cuts the first axis of every product and stored tile, and with it every vector on that axis. Then
// finds into how many parts all of those divide, which is 1 if any op mixes two parts.
static void analyze(tes_hopper_expansion_t* expansion, split_t* split) {
  *split = (split_t){.expansion = expansion};
  tes_hopper_axes_find(expansion->ir, expansion->kernel->function, &split->axes);
  split->ops = tes_op_collect_all(expansion->ir, expansion->kernel->function);
  split->is_cut = TES_NEW_ARRAY(expansion->ir->arena, bool, split->axes.parents.count);
  for (size_t i = 0; i < split->ops.count; i++) {
    MlirOperation op = split->ops.items[i];
    if (tes_op_is(op, TES_OP_HOPPER_WGMMA)) cut_first_axis(split, tes_hopper_result(op));
    if (tes_op_is(op, TES_OP_HOPPER_STORE_BOX)) cut_first_axis(split, tes_hopper_operand(op, 1));
  }
  bool possible = true;
  for (size_t i = 0; i < split->axes.vectors.count; i++) {
    possible &= measure(split, split->axes.vectors.items[i]);
  }
  for (size_t i = 0; i < split->ops.count && possible; i++) {
    possible = keeps_rows_apart(split, split->ops.items[i]);
  }
  if (!possible || split->most_parts == 0) split->most_parts = 1;
}

static MlirValue start_of(tes_builder_t* b, MlirValue part, int64_t size) {
  return tes_scalar_mul(b, part, tes_build_i32(b, size));
}

static void cut_box(const split_t* split, MlirOperation op, MlirValue part, int parts) {
  tes_ir_t* ir = split->expansion->ir;
  tes_hopper_view_t view = tes_hopper_view_of_box(ir, op);
  int dim = cut_array_dim(split, op, &view);
  if (dim < 0) return;
  view.box[dim] /= parts;
  tes_builder_t b = tes_builder_before(ir, op);
  int index = (int)mlirOperationGetNumOperands(op) - view.rank + dim;
  mlirOperationSetOperand(
      op, index,
      tes_scalar_add(&b, tes_hopper_operand(op, index), start_of(&b, part, view.box[dim])));
  mlirOperationSetAttributeByName(op, tes_ref("box"),
                                  tes_i64_array_attribute(ir, view.box, (size_t)view.rank));
}

// Of the reference that is operand 0.
static void cut_view(tes_ir_t* ir, MlirOperation op, int dim, MlirValue part, int64_t size) {
  tes_builder_t b = tes_builder_before(ir, op);
  MlirValue view = tes_hopper_operand(op, 0);
  mlirOperationSetOperand(op, 0,
                          tes_hopper_build_slice(&b, view, dim, start_of(&b, part, size), size));
}

static void cut_iota(tes_ir_t* ir, MlirOperation iota, MlirType type, MlirValue part,
                     int64_t size) {
  tes_builder_t b = tes_hopper_after(ir, iota);
  MlirValue start =
      tes_build_value(&b, TES_OP_VECTOR_BROADCAST, type, TES_VALUES(start_of(&b, part, size)));
  // The sum gets the iota as its operand last, or that use would be replaced too.
  MlirValue sum = tes_build_binary(&b, TES_OP_ARITH_ADDI, start, start);
  mlirValueReplaceAllUsesOfWith(tes_hopper_result(iota), sum);
  mlirOperationSetOperand(tes_value_definition(sum), 0, tes_hopper_result(iota));
}

static void cut_slice_sizes(tes_ir_t* ir, MlirOperation slice, const tes_shape_t* shape) {
  int64_t old[TES_MAX_RANK];
  MlirAttribute sizes[TES_MAX_RANK];
  int count = tes_hopper_ints(slice, "sizes", old);
  for (int d = 0; d < count; d++) sizes[d] = tes_i64_attribute(ir, shape->dims[d]);
  mlirOperationSetAttributeByName(slice, tes_ref("sizes"),
                                  mlirArrayAttrGet(ir->context, count, sizes));
}

// Adapts the op that makes a vector to the vector's new shape.
static void cut_definition(tes_ir_t* ir, MlirOperation op, const tes_shape_t* shape, int dim,
                           MlirValue part) {
  MlirType type = tes_vector_type(ir, shape);
  if (tes_op_is(op, TES_OP_TES_LOAD)) {
    cut_view(ir, op, dim, part, shape->dims[dim]);
  } else if (tes_op_is(op, TES_OP_HOPPER_WGMMA) &&
             !tes_hopper_is_vector(tes_hopper_operand(op, 0))) {
    cut_view(ir, op, !tes_hopper_is_k_major(op, 0), part, shape->dims[dim]);
  } else if (tes_op_is(op, TES_OP_TES_IOTA) && tes_hopper_int(op, "dimension", 0) == dim) {
    cut_iota(ir, op, type, part, shape->dims[dim]);
  } else if (tes_op_is(op, TES_OP_VECTOR_EXTRACT_STRIDED_SLICE)) {
    cut_slice_sizes(ir, op, shape);
  } else if (tes_op_is(op, TES_OP_ARITH_CONSTANT)) {
    MlirAttribute element = mlirDenseElementsAttrGetSplatValue(tes_op_attribute(op, "value"));
    mlirOperationSetAttributeByName(op, tes_ref("value"),
                                    mlirDenseElementsAttrSplatGet(type, element));
  }
}

static void cut(const split_t* split, MlirValue part, int parts) {
  for (size_t i = 0; i < split->ops.count; i++) {
    if (is_box(split->ops.items[i])) cut_box(split, split->ops.items[i], part, parts);
  }
  for (size_t i = 0; i < split->axes.vectors.count; i++) {
    MlirValue vector = split->axes.vectors.items[i];
    int dim = cut_dim(split, vector);
    if (dim < 0) continue;
    tes_shape_t shape = tes_type_of(vector).shape;
    shape.dims[dim] /= parts;
    cut_definition(split->expansion->ir, tes_value_definition(vector), &shape, dim, part);
    mlirValueSetType(vector, tes_vector_type(split->expansion->ir, &shape));
  }
}

static tes_status_t split_among_consumers(tes_hopper_expansion_t* expansion) {
  split_t split;
  analyze(expansion, &split);
  int64_t fallback = split.most_parts % 3 == 0 ? 3 : 1;
  int64_t consumers = tes_hopper_int(expansion->kernel->function, "hopper.consumers",
                                     split.most_parts % 2 ? fallback : 2);
  if (consumers < 1 || consumers > MAX_CONSUMERS || split.most_parts % consumers != 0) {
    return tes_error(expansion->ir->diag, expansion->kernel->loc,
                     "the kernel asks for %" PRId64
                     " consumers, but there can be 1 to %d, and their number must divide %" PRId64
                     ": that is how many independent groups of %d rows its tiles have",
                     consumers, MAX_CONSUMERS, split.most_parts, TES_HOPPER_WGMMA_M);
  }
  expansion->consumers = (int)consumers;
  tes_builder_t b = tes_hopper_at_start(expansion);
  if (consumers > 1) cut(&split, tes_hopper_build_warpgroup_id(&b), expansion->consumers);
  return TES_OK;
}

static void split_among_blocks(tes_hopper_expansion_t* expansion, int axis) {
  split_t split;
  analyze(expansion, &split);
  int parts = 1;
  for (int more = 2; more <= TES_MIN(split.most_parts, MAX_BLOCK_PARTS); more++) {
    if (split.largest_tile / parts > ELEMENTS_PER_BLOCK && split.most_parts % more == 0) {
      parts = more;
    }
  }
  expansion->grid[axis] = parts;
  tes_builder_t b = tes_hopper_at_start(expansion);
  if (parts > 1) cut(&split, tes_hopper_build_block_id(&b, axis), parts);
}

tes_status_t tes_hopper_split_rows(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  if (expansion->is_explicit) {
    expansion->consumers = (int)tes_hopper_int(expansion->kernel->function, "hopper.warpgroups", 1);
    return TES_OK;
  }

  if (tes_op_collect(expansion->ir, expansion->kernel->function, TES_OP_HOPPER_WGMMA).count > 0) {
    return split_among_consumers(expansion);
  }
  split_among_blocks(expansion, 1);
  split_among_blocks(expansion, 2);
  return TES_OK;
}
