// MLIR does not verify Mosaic's ops. Expansion looks inside a few of them, so those are checked
// here against their rows in the table of ops. The machine checks all ops more closely as it
// decodes them.

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static bool suits(tes_use_t use, MlirValue value) {
  tes_type_kind_t kind = tes_type_of(value).kind;
  if (use == TES_USE_TILE) return kind == TES_TYPE_VECTOR;
  if (use == TES_USE_INDEX) return kind == TES_TYPE_SCALAR;
  return tes_use_is_reference(use) == (kind == TES_TYPE_MEMREF);
}

// Whether it has its result and each operand that is not optional. Operands beyond those may be
// a newer Mosaic's, and the machine refuses them by name.
static bool fits_signature(MlirOperation op) {
  const tes_op_signature_t* signature = tes_op_signature(op);
  int64_t count = mlirOperationGetNumOperands(op);
  int64_t next = 0;
  for (int group = 0; signature->parameters[group].use != TES_USE_NONE; group++) {
    tes_parameter_t parameter = signature->parameters[group];
    int64_t size = tes_op_group_size(op, signature, group, count - next);
    if (size < 0 || size > count - next) return false;
    if (parameter.arity == TES_EXACTLY_ONE &&
        (size != 1 || !suits(parameter.use, mlirOperationGetOperand(op, next)))) {
      return false;
    }
    next += size;
  }
  if (signature->result == TES_USE_NONE) return mlirOperationGetNumResults(op) == 0;
  return mlirOperationGetNumResults(op) == 1 &&
         suits(signature->result, mlirOperationGetResult(op, 0));
}

static bool has_its_indices(tes_ir_t* ir, MlirOperation slice) {
  tes_values_t operands = tes_op_operands(ir, slice);
  tes_shape_t shape = tes_type_of(mlirOperationGetResult(slice, 0)).shape;
  size_t count = 1 + (size_t)shape.rank;
  for (int i = 0; i < shape.rank; i++) count += shape.dims[i] == TES_DYNAMIC;
  return operands.count == count && tes_type_of(operands.items[0]).shape.rank == shape.rank;
}

static bool has_its_body(tes_ir_t* ir, MlirOperation region) {
  MlirBlock body = tes_op_block(region, 0);
  return mlirOperationGetNumOperands(region) == 0 && !mlirBlockIsNull(body) &&
         tes_op_is(tes_block_last_op(body), TES_OP_TPU_YIELD) &&
         tes_op_operands(ir, tes_block_last_op(body)).count == tes_op_results(ir, region).count;
}

static bool is_whole(tes_ir_t* ir, MlirOperation op) {
  const unsigned followed = TES_EFFECT_ALLOCATES | TES_EFFECT_SIGNALS | TES_EFFECT_WAITS;
  switch (tes_op_kind(op)) {
    case TES_OP_UNKNOWN:
    case TES_OP_TPU_WAIT_DMA:  // one that could not be respelt
      return true;
    case TES_OP_TPU_REGION:
      return has_its_body(ir, op);
    case TES_OP_TPU_MEMREF_SLICE:
      return fits_signature(op) && has_its_indices(ir, op);
    case TES_OP_TPU_ASSUME_MULTIPLE:
      return fits_signature(op) && suits(TES_USE_INDEX, mlirOperationGetOperand(op, 0));
    case TES_OP_TPU_MATMUL:
    case TES_OP_TPU_SEM_BARRIER:
    case TES_OP_TPU_VECTOR_STORE:
      return fits_signature(op);
    default:
      return !(tes_op_has_trait(op, TES_TRAIT_VIEW) || tes_op_has_effect(op, followed)) ||
             fits_signature(op);
  }
}

tes_status_t tes_mosaic_check_form(tes_ir_t* ir, MlirOperation op) {
  if (!tes_op_in_dialect(op, TES_DIALECT_TPU)) return TES_OK;
  if (!is_whole(ir, op)) {
    return tes_op_error(ir, op, "%s lacks the operands, results or body that it must have",
                        tes_op_name(op));
  }
  if (!tes_op_is(op, TES_OP_UNKNOWN) || !tes_starts_with(tes_op_name(op), "tpu.memref_")) {
    return TES_OK;
  }
  return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, op), "the view %s is not modelled",
                  tes_op_name(op));
}
