// What only the real compiler needs to know about alignment. It comes after the proof, since a
// promise changes no value and the rounding moves only an array's own padding.

#include "mlir-c/BuiltinAttributes.h"
#include "src/base/integers.h"
#include "src/expand/scalar.h"
#include "src/ir/factor.h"
#include "src/tpu/ops.h"
#include "src/tpu/passes.h"

enum { LARGEST_TILE = 1024 };

// Mosaic proves less about an offset than check_alignment.c does, so it is told.
static void promise(tes_builder_t* b, MlirOperation op, intptr_t operand) {
  MlirValue value = mlirOperationGetOperand(op, operand);
  int64_t constant;
  if (tes_value_as_int(value, &constant)) return;
  int64_t multiple = tes_gcd(tes_value_factor(value), LARGEST_TILE);
  if (multiple > 1) {
    mlirOperationSetOperand(op, operand, tes_tpu_assume_multiple(b, value, multiple));
  }
}

static void round_edges(tes_builder_t* b, MlirOperation slice, MlirAttribute tiles) {
  tes_shape_t shape = tes_type_of(mlirOperationGetResult(slice, 0)).shape;
  intptr_t operand = shape.rank;
  for (int i = 0; i < shape.rank; i++) {
    if (shape.dims[i] != TES_DYNAMIC) continue;
    int64_t tile = mlirDenseI64ArrayGetElement(tiles, i);
    MlirValue size = mlirOperationGetOperand(slice, ++operand);
    if (tile <= 1) continue;
    MlirValue rounded = tes_scalar_offset(b, size, tile - 1);
    rounded = tes_build_binary(b, TES_OP_ARITH_ANDI, rounded, tes_build_i32(b, -tile));
    mlirOperationSetOperand(slice, operand, tes_tpu_assume_multiple(b, rounded, tile));
  }
}

tes_status_t tes_tpu_align(tes_job_t* job) {
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    tes_builder_t b = tes_builder_before(job->ir, op);
    if (tes_op_is(op, TES_OP_ARITH_INDEX_CAST)) promise(&b, op, 0);
    if (!tes_op_is(op, TES_OP_TPU_MEMREF_SLICE)) continue;
    for (intptr_t j = 1; j < mlirOperationGetNumOperands(op); j++) promise(&b, op, j);
    MlirAttribute tiles = tes_op_attribute(op, TES_TPU_EDGE_TILES);
    if (!mlirAttributeIsNull(tiles)) round_edges(&b, op, tiles);
  }
  return TES_OK;
}
