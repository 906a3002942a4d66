// The portable ops that become one or two of Mosaic's.

#include "src/expand/scalar.h"
#include "src/tpu/ops.h"
#include "src/tpu/view.h"

typedef struct {
  tes_op_kind_t kind;
  MlirValue (*lower)(tes_builder_t* b, MlirOperation op);  // gives the new result, if there is one
} lowering_t;

static MlirType result_type(MlirOperation op) {
  return mlirValueGetType(mlirOperationGetResult(op, 0));
}

// The same operands and result under another name.
static MlirValue rename_op(tes_builder_t* b, MlirOperation op, tes_op_kind_t kind,
                           tes_attributes_t attributes) {
  MlirOperation renamed = tes_build(b, (tes_op_t){.kind = kind,
                                                  .operands = tes_op_operands(b->ir, op),
                                                  .results = TES_TYPES(result_type(op)),
                                                  .attributes = attributes});
  return mlirOperationGetResult(renamed, 0);
}

static MlirValue lower_slice(tes_builder_t* b, MlirOperation op) {
  MlirValue ref = mlirOperationGetOperand(op, 0);
  int32_t rank = tes_type_of(ref).shape.rank;
  if (rank == 0) return ref;
  int32_t sizes = (int32_t)mlirOperationGetNumOperands(op) - 1 - rank;
  return rename_op(b, op, TES_OP_TPU_MEMREF_SLICE,
                   TES_ATTRIBUTES(TES_TPU_SEGMENTS(b->ir, 1, rank, sizes)));
}

static MlirValue lower_squeeze(tes_builder_t* b, MlirOperation op) {
  return rename_op(b, op, TES_OP_TPU_MEMREF_SQUEEZE, (tes_attributes_t){0});
}

static MlirValue lower_iota(tes_builder_t* b, MlirOperation op) {
  int32_t dimension = (int32_t)tes_attribute_int(tes_op_attribute(op, "dimension"), 0);
  tes_shape_t shape = tes_type_of(mlirOperationGetResult(op, 0)).shape;
  // Mosaic's has at least two dimensions.
  bool is_row = shape.rank == 1;
  if (is_row) shape = (tes_shape_t){.dtype = shape.dtype, .rank = 2, .dims = {1, shape.dims[0]}};
  if (is_row) dimension = 1;
  MlirAttribute dimensions = tes_i32_array_attribute(b->ir, &dimension, 1);
  MlirOperation iota =
      tes_build(b, (tes_op_t){.kind = TES_OP_TPU_IOTA,
                              .results = TES_TYPES(tes_vector_type(b->ir, &shape)),
                              .attributes = TES_ATTRIBUTES({"dimensions", dimensions})});
  MlirValue value = mlirOperationGetResult(iota, 0);
  return is_row ? tes_build_value(b, TES_OP_VECTOR_SHAPE_CAST, result_type(op), TES_VALUES(value))
                : value;
}

static bool flag(MlirOperation op, const char* name) {
  MlirAttribute attribute = tes_op_attribute(op, name);
  return !mlirAttributeIsNull(attribute) && tes_attribute_int(attribute, 1) != 0;
}

static MlirValue lower_dot(tes_builder_t* b, MlirOperation op) {
  tes_ir_t* ir = b->ir;
  int row = flag(op, "transpose_a") ? 1 : 0;
  int column = flag(op, "transpose_b") ? 0 : 1;
  const char* numbers = tes_format(
      ir->arena, "#tpu.dot_dimension_numbers<[%d], [%d], [%d], [%d], [0, %d, 1, %d], [], []>",
      1 - row, 1 - column, row, column, row, column);
  // By default the MXU would round f32 operands to bf16, and disagree with the simulator.
  bool is_f32 = tes_type_of(mlirOperationGetOperand(op, 0)).shape.dtype == TES_F32 &&
                tes_type_of(mlirOperationGetOperand(op, 1)).shape.dtype == TES_F32;
  MlirAttribute precision =
      is_f32 ? tes_attribute_parse(ir, "#tpu.contract_precision<fp32>") : (MlirAttribute){NULL};
  return rename_op(
      b, op, TES_OP_TPU_MATMUL,
      TES_ATTRIBUTES({"dimension_numbers", tes_attribute_parse(ir, numbers)},
                     {"precision", precision}, {"transpose_lhs", tes_bool_attribute(ir, false)},
                     {"transpose_rhs", tes_bool_attribute(ir, false)}));
}

// Mosaic accesses a buffer at indices, not through slices, which would have to be aligned.
typedef struct {
  MlirValue operands[2 + TES_MAX_RANK];  // room for a stored value, the buffer, the indices
  size_t rank;
  bool is_smem;
  MlirType tile;  // of the buffer's rank
} access_t;

static MlirValue offset_of(tes_builder_t* b, const tes_tpu_range_t* range) {
  MlirValue offset = tes_build_i32(b, 0);
  for (size_t i = 0; i < range->terms.count; i++) {
    offset = tes_scalar_add(b, offset, range->terms.items[i]);
  }
  return offset;
}

// Whether `inner` lies at a run-time place within `outer`, a range that it was cut from.
static bool moves_within(const tes_tpu_range_t* inner, const tes_tpu_range_t* outer) {
  for (size_t i = outer->terms.count; i < inner->terms.count; i++) {
    int64_t constant;
    if (!tes_value_as_int(inner->terms.items[i], &constant)) return true;
  }
  return false;
}

// The size of `slice`, a tpu.memref_slice, in one dimension of its buffer.
static MlirValue size_of(tes_builder_t* b, MlirValue slice, const tes_tpu_view_t* view,
                         int dimension) {
  int64_t size = view->ranges[dimension].size;
  if (size != TES_DYNAMIC) return tes_build_i32(b, size);
  int operand = 1 + view->rank;
  for (int i = 0; view->root_dimensions[i] != dimension; i++) {
    operand += view->ranges[view->root_dimensions[i]].size == TES_DYNAMIC;
  }
  return mlirOperationGetOperand(tes_value_definition(slice), operand);
}

// Folding would lose the slices between the buffer and `ref`, and an access may leave one of them
// while it stays in the buffer. This gives the buffer with their limits, for the machine alone.
static MlirValue confine(tes_builder_t* b, const tes_tpu_view_t* view, MlirValue ref) {
  MlirValue buffer = view->root;
  for (ref = tes_tpu_view_parent(ref); !mlirValueIsNull(ref) && !mlirValueEqual(ref, view->root);
       ref = tes_tpu_view_parent(ref)) {
    tes_tpu_view_t slice = tes_tpu_view_of(b->ir, ref);
    tes_tpu_view_t parent = tes_tpu_view_of(b->ir, tes_tpu_view_parent(ref));
    for (int i = 0; i < view->type.shape.rank; i++) {
      const tes_tpu_range_t* range = &slice.ranges[i];
      if (range->size == parent.ranges[i].size || !moves_within(&view->ranges[i], range)) continue;
      MlirValue offset = offset_of(b, range);
      MlirValue size = size_of(b, ref, &slice, i);
      tes_op_t op = {.kind = TES_OP_TES_CONFINE,
                     .operands = TES_VALUES(buffer, offset, size),
                     .results = TES_TYPES(mlirValueGetType(buffer)),
                     .attributes = TES_ATTRIBUTES({"dimension", tes_i32_attribute(b->ir, i)})};
      buffer = mlirOperationGetResult(tes_build(b, op), 0);
    }
  }
  return buffer;
}

static access_t fold_access(tes_builder_t* b, MlirValue ref) {
  tes_tpu_view_t view = tes_tpu_view_of(b->ir, ref);
  tes_shape_t shape = view.type.shape;
  access_t access = {.rank = (size_t)shape.rank, .is_smem = view.type.space == TES_SPACE_SMEM};
  access.operands[1] = confine(b, &view, ref);
  for (int i = 0; i < shape.rank; i++) {
    const tes_tpu_range_t* range = &view.ranges[i];
    MlirValue offset = offset_of(b, range);
    access.operands[2 + i] = tes_build_value(b, TES_OP_ARITH_INDEX_CAST,
                                             tes_scalar_type(b->ir, TES_INDEX), TES_VALUES(offset));
    shape.dims[i] = range->size;
  }
  if (!access.is_smem) access.tile = tes_vector_type(b->ir, &shape);
  return access;
}

static MlirValue reshape(tes_builder_t* b, MlirValue value, MlirType type) {
  if (mlirTypeEqual(mlirValueGetType(value), type)) return value;
  return tes_build_value(b, TES_OP_VECTOR_SHAPE_CAST, type, TES_VALUES(value));
}

static MlirValue load_with(tes_builder_t* b, MlirOperation op, tes_op_kind_t kind) {
  access_t access = fold_access(b, mlirOperationGetOperand(op, 0));
  tes_values_t operands = {access.operands + 1, 1 + access.rank};
  if (access.is_smem) return tes_build_value(b, TES_OP_MEMREF_LOAD, result_type(op), operands);
  tes_attributes_t attributes =
      TES_ATTRIBUTES(TES_TPU_SEGMENTS(b->ir, 1, (int32_t)access.rank, 0),
                     {"strides", tes_i32_array_attribute(b->ir, NULL, 0)});
  tes_op_t load = {.kind = kind, .operands = operands, .results = TES_TYPES(access.tile)};
  if (kind == TES_OP_TPU_VECTOR_LOAD) load.attributes = attributes;
  MlirValue tile = mlirOperationGetResult(tes_build(b, load), 0);
  if (tes_type_of(mlirOperationGetResult(op, 0)).kind == TES_TYPE_VECTOR) {
    return reshape(b, tile, result_type(op));
  }
  static const int64_t origin[TES_MAX_RANK] = {0};
  MlirAttribute position = tes_i64_array_attribute(b->ir, origin, access.rank);
  MlirOperation extract =
      tes_build(b, (tes_op_t){.kind = TES_OP_VECTOR_EXTRACT,
                              .operands = TES_VALUES(tile),
                              .results = TES_TYPES(result_type(op)),
                              .attributes = TES_ATTRIBUTES({"static_position", position})});
  return mlirOperationGetResult(extract, 0);
}

static MlirValue lower_load(tes_builder_t* b, MlirOperation op) {
  return load_with(b, op, TES_OP_VECTOR_LOAD);
}

static MlirValue lower_subcore_load(tes_builder_t* b, MlirOperation op) {
  return load_with(b, op, TES_OP_TPU_VECTOR_LOAD);
}

// It has one dimension, as a register does.
static MlirValue lower_subcore_iota(tes_builder_t* b, MlirOperation op) {
  MlirAttribute dimensions = tes_i32_array_attribute(b->ir, &(int32_t){0}, 1);
  return rename_op(b, op, TES_OP_TPU_IOTA, TES_ATTRIBUTES({"dimensions", dimensions}));
}

static MlirValue lower_store(tes_builder_t* b, MlirOperation op) {
  access_t access = fold_access(b, mlirOperationGetOperand(op, 1));
  tes_values_t operands = {access.operands, 2 + access.rank};
  MlirValue value = mlirOperationGetOperand(op, 0);
  if (access.is_smem) {
    access.operands[0] = value;
    tes_build_effect(b, TES_OP_MEMREF_STORE, operands);
    return (MlirValue){NULL};
  }
  access.operands[0] =
      tes_type_of(value).kind == TES_TYPE_VECTOR
          ? reshape(b, value, access.tile)
          : tes_build_value(b, TES_OP_VECTOR_BROADCAST, access.tile, TES_VALUES(value));
  tes_tpu_store(b, operands);
  return (MlirValue){NULL};
}

static void lower_all(const tes_job_t* job, const lowering_t* table, size_t count) {
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    size_t row = 0;
    while (row < count && !tes_op_is(ops.items[i], table[row].kind)) row++;
    if (row == count) continue;
    tes_builder_t b = tes_builder_before(job->ir, ops.items[i]);
    MlirValue result = table[row].lower(&b, ops.items[i]);
    tes_op_replace(ops.items[i], (tes_values_t){&result, mlirValueIsNull(result) ? 0 : 1});
  }
}

tes_status_t tes_tpu_lower_views(tes_job_t* job) {
  static const lowering_t table[] = {{TES_OP_TES_SLICE, lower_slice},
                                     {TES_OP_TES_SQUEEZE, lower_squeeze}};
  lower_all(job, table, TES_COUNT(table));
  return TES_OK;
}

tes_status_t tes_tpu_lower_tiles(tes_job_t* job) {
  static const lowering_t table[] = {{TES_OP_TES_LOAD, lower_load},
                                     {TES_OP_TES_STORE, lower_store},
                                     {TES_OP_TES_IOTA, lower_iota},
                                     {TES_OP_TES_DOT, lower_dot}};
  static const lowering_t for_subcores[] = {{TES_OP_TES_LOAD, lower_subcore_load},
                                            {TES_OP_TES_IOTA, lower_subcore_iota}};
  if (tes_tpu_targets_subcores(job)) lower_all(job, for_subcores, TES_COUNT(for_subcores));
  lower_all(job, table, TES_COUNT(table));
  return TES_OK;
}
