// MLIR does not verify Mosaic's ops, and they may come from a file, so those that the passes here
// take apart are checked first.

#include "src/tpu/unit.h"

static tes_type_t operand_type(MlirOperation op, intptr_t index) {
  return tes_type_of(mlirOperationGetOperand(op, index));
}

static tes_type_t result_type(MlirOperation op) {
  return tes_type_of(mlirOperationGetResult(op, 0));
}

static bool is_i32(tes_type_t type) {
  return type.kind == TES_TYPE_SCALAR && type.shape.dtype == TES_I32;
}

static bool is_unary(MlirOperation op) {
  return mlirOperationGetNumOperands(op) >= 1 && mlirOperationGetNumResults(op) == 1;
}

static bool is_view(MlirOperation op) {
  return is_unary(op) && operand_type(op, 0).kind == TES_TYPE_MEMREF &&
         result_type(op).kind == TES_TYPE_MEMREF;
}

static bool is_slice(MlirOperation op) {
  if (!is_view(op)) return false;
  tes_shape_t shape = result_type(op).shape;
  intptr_t count = 1 + shape.rank;
  for (int i = 0; i < shape.rank; i++) count += shape.dims[i] == TES_DYNAMIC;
  bool fits =
      operand_type(op, 0).shape.rank == shape.rank && mlirOperationGetNumOperands(op) == count;
  for (intptr_t i = 1; i < count && fits; i++) fits = is_i32(operand_type(op, i));
  return fits;
}

static bool is_squeeze(MlirOperation op) {
  return is_view(op) && result_type(op).shape.rank <= operand_type(op, 0).shape.rank;
}

static bool is_store(MlirOperation op) { return mlirOperationGetNumOperands(op) >= 2; }

// The first row that a name starts with counts.
static const struct {
  const char* prefix;
  bool (*fits)(MlirOperation op);
  const char* form;
} forms[] = {
    {"tpu.memref_slice", is_slice, "a memref, an i32 offset a dimension, and the dynamic sizes"},
    {"tpu.memref_squeeze", is_squeeze, "a memref, and give one of no higher rank"},
    {"tpu.memref_", is_view, "a memref, and give one"},
    {"tpu.annotate", is_view, "a memref, and give one"},
    {"tpu.assume_multiple", is_unary, "a value, and give one"},
    {"tpu.vector_store", is_store, "a vector and a memref"},
};

static tes_status_t check_types(tes_ir_t* ir, MlirOperation op, tes_values_t values) {
  for (size_t i = 0; i < values.count; i++) {
    MlirType type = mlirValueGetType(values.items[i]);
    tes_type_t decoded;
    if (tes_type_decode(type, &decoded)) continue;
    return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, op), "the type %s is not modelled",
                    tes_ir_print_type(ir, type));
  }
  return TES_OK;
}

tes_status_t tes_tpu_check_form(const tes_tpu_unit_t* unit) {
  tes_ir_t* ir = unit->ir;
  tes_ops_t ops = tes_op_collect(ir, unit->kernel->function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    size_t row = 0;
    while (row < TES_COUNT(forms) && !tes_starts_with(tes_op_name(op), forms[row].prefix)) row++;
    bool has_form = row < TES_COUNT(forms);
    if (!has_form && unit->kernel->imported) continue;  // only what ships has every type read
    TES_TRY(check_types(ir, op, tes_op_operands(ir, op)));
    TES_TRY(check_types(ir, op, tes_op_results(ir, op)));
    if (has_form && !forms[row].fits(op)) {
      return tes_op_error(ir, op, "%s is malformed: it must take %s", tes_op_name(op),
                          forms[row].form);
    }
  }
  return TES_OK;
}
