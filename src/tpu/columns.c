#include "src/tpu/columns.h"

#include "mlir-c/BuiltinAttributes.h"
#include "src/expand/recipe.h"

static MlirType with_width(tes_ir_t* ir, MlirValue tile, int64_t width) {
  tes_shape_t shape = tes_type_of(tile).shape;
  shape.dims[1] = width;
  return tes_vector_type(ir, &shape);
}

MlirValue tes_tpu_spread(tes_builder_t* b, MlirValue column) {
  return tes_build_value(b, TES_OP_VECTOR_BROADCAST, with_width(b->ir, column, TES_TPU_LANES),
                         TES_VALUES(column));
}

static MlirAttribute pair(tes_ir_t* ir, int64_t first, int64_t second) {
  MlirAttribute both[] = {tes_i64_attribute(ir, first), tes_i64_attribute(ir, second)};
  return mlirArrayAttrGet(ir->context, 2, both);
}

MlirValue tes_tpu_first_column(tes_builder_t* b, MlirValue wide) {
  tes_ir_t* ir = b->ir;
  int64_t rows = tes_type_of(wide).shape.dims[0];
  tes_op_t slice = {
      .kind = TES_OP_VECTOR_EXTRACT_STRIDED_SLICE,
      .operands = TES_VALUES(wide),
      .results = TES_TYPES(with_width(ir, wide, 1)),
      .attributes = TES_ATTRIBUTES({"offsets", pair(ir, 0, 0)}, {"sizes", pair(ir, rows, 1)},
                                   {"strides", pair(ir, 1, 1)})};
  return mlirOperationGetResult(tes_build(b, slice), 0);
}

static bool has_wide_form(const tes_map_t* wide_forms, MlirValue value) {
  return !mlirValueEqual(tes_mapping_get(wide_forms, value), value);
}

static bool is_mask(MlirValue value) { return tes_type_of(value).shape.dtype == TES_BOOL; }

// Mosaic cannot broadcast every mask, so an op stays narrow if it has one without a wide form.
static bool can_widen(tes_values_t operands, const tes_map_t* wide_forms) {
  bool is_worth_it = false;
  for (size_t i = 0; i < operands.count; i++) {
    MlirValue operand = operands.items[i];
    if (has_wide_form(wide_forms, operand)) {
      is_worth_it = true;
    } else if (tes_type_of(operand).kind == TES_TYPE_VECTOR && is_mask(operand)) {
      return false;
    }
  }
  return is_worth_it;
}

static void widen(tes_builder_t* b, MlirOperation op, tes_map_t* wide_forms) {
  tes_values_t operands = tes_op_operands(b->ir, op);
  if (!can_widen(operands, wide_forms)) return;
  tes_map_t mapping = {0};
  for (size_t i = 0; i < operands.count; i++) {
    MlirValue operand = operands.items[i];
    if (tes_type_of(operand).kind != TES_TYPE_VECTOR) continue;
    tes_mapping_put(b->ir, &mapping, operand,
                    has_wide_form(wide_forms, operand) ? tes_mapping_get(wide_forms, operand)
                                                       : tes_tpu_spread(b, operand));
  }
  MlirValue column = mlirOperationGetResult(op, 0);
  MlirValue wide = mlirOperationGetResult(tes_op_copy(b, op, &mapping), 0);
  mlirValueSetType(wide, with_width(b->ir, column, TES_TPU_LANES));
  tes_mapping_put(b->ir, wide_forms, column, wide);
}

// Joining whole registers side by side takes no instruction.
static void repeat(tes_builder_t* b, MlirValue broadcast, MlirValue wide) {
  tes_shape_t shape = tes_type_of(broadcast).shape;
  if (shape.rank != 2 || shape.dims[1] % TES_TPU_LANES != 0) return;
  size_t count = (size_t)shape.dims[1] / TES_TPU_LANES;
  if (count > 1 && is_mask(wide)) return;
  MlirValue* copies = TES_NEW_ARRAY(b->ir->arena, MlirValue, count);
  for (size_t i = 0; i < count; i++) copies[i] = wide;
  tes_op_t join = {.kind = TES_OP_TPU_CONCATENATE,
                   .operands = {copies, count},
                   .results = TES_TYPES(mlirValueGetType(broadcast)),
                   .attributes = TES_ATTRIBUTES({"dimension", tes_i32_attribute(b->ir, 1)})};
  mlirValueReplaceAllUsesOfWith(broadcast,
                                count > 1 ? mlirOperationGetResult(tes_build(b, join), 0) : wide);
}

void tes_tpu_widen_columns(tes_ir_t* ir, MlirOperation function, tes_values_t columns) {
  tes_map_t wide_forms = {0};
  for (size_t i = 0; i < columns.count; i++) {
    MlirValue wide = mlirOperationGetOperand(tes_value_definition(columns.items[i]), 0);
    tes_mapping_put(ir, &wide_forms, columns.items[i], wide);
  }
  tes_ops_t ops = tes_op_collect_all(ir, function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (mlirOperationGetNumResults(op) != 1) continue;
    tes_builder_t b = tes_builder_before(ir, op);
    if (tes_op_has_trait(op, TES_TRAIT_ELEMENTWISE)) widen(&b, op, &wide_forms);
    if (!tes_op_is(op, TES_OP_VECTOR_BROADCAST)) continue;
    MlirValue column = mlirOperationGetOperand(op, 0);
    if (has_wide_form(&wide_forms, column)) {
      repeat(&b, mlirOperationGetResult(op, 0), tes_mapping_get(&wide_forms, column));
    }
  }
}
