// Refuses what has no meaning on a GPU, so that the other passes meet only a few forms.

#include <inttypes.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/wgmma.h"

static bool is_supported(tes_dtype_t dtype) {
  static const bool supported[TES_DTYPE_COUNT] = {
      [TES_BOOL] = true,   [TES_I8] = true,  [TES_I16] = true,      [TES_I32] = true,
      [TES_U8] = true,     [TES_U16] = true, [TES_U32] = true,      [TES_F16] = true,
      [TES_BF16] = true,   [TES_F32] = true, [TES_F8E4M3FN] = true, [TES_F8E5M2] = true,
      [TES_BARRIER] = true};
  return supported[dtype];
}

static tes_status_t check_type(tes_ir_t* ir, tes_loc_t loc, tes_dtype_t dtype) {
  if (is_supported(dtype)) return TES_OK;
  return tes_error(ir->diag, loc,
                   "Hopper kernels cannot use %s; they take f32, f16, bf16, f8e4m3fn, f8e5m2, bool "
                   "and integers of 8 "
                   "to 32 bits",
                   tes_dtype_name(dtype));
}

static tes_status_t check_argument(tes_hopper_expansion_t* expansion, int index) {
  const tes_argument_t* argument = &expansion->kernel->arguments[index];
  TES_TRY(check_type(expansion->ir, argument->loc, argument->shape.dtype));
  bool is_scratch = index >= tes_kernel_buffer_count(expansion->kernel);
  MlirValue value = mlirBlockGetArgument(tes_op_block(expansion->kernel->function, 0), index);
  tes_space_t wanted = is_scratch ? TES_SPACE_SHARED : TES_SPACE_GLOBAL;
  if (tes_type_of(value).space != wanted || (!is_scratch && argument->shape.dtype == TES_BARRIER)) {
    return tes_error(expansion->ir->diag, argument->loc,
                     "on Hopper, inputs and outputs are arrays in global memory and scratch is in "
                     "shared memory, but '%s' is %s in %s",
                     argument->name, tes_dtype_name(argument->shape.dtype),
                     tes_space_name(tes_type_of(value).space));
  }
  for (int d = 0; d < argument->shape.rank; d++) {
    if (argument->shape.dims[d] >= 1 && argument->shape.dims[d] <= INT32_MAX) continue;
    return tes_error(expansion->ir->diag, argument->loc,
                     "dimension %d of '%s' has size %" PRId64 "; Hopper takes 1 to %d", d,
                     argument->name, argument->shape.dims[d], INT32_MAX);
  }
  return TES_OK;
}

static tes_status_t check_wgmma(tes_ir_t* ir, MlirOperation op) {
  tes_hopper_product_t product;
  TES_TRY(tes_hopper_product_check(ir, op, &product));
  if (!tes_hopper_is_vector(tes_hopper_operand(op, 1))) return TES_OK;
  return tes_op_error(ir, op, "wgmma reads B from shared memory, but this one is in registers");
}

static tes_status_t check_results(tes_ir_t* ir, MlirOperation op) {
  bool is_slice = tes_op_has_trait(op, TES_TRAIT_VIEW) && tes_op_in_dialect(op, TES_DIALECT_TES);
  for (int i = 0; i < mlirOperationGetNumResults(op); i++) {
    tes_type_t type = tes_type_of(mlirOperationGetResult(op, i));
    if (!is_supported(type.shape.dtype)) {
      return check_type(ir, *tes_op_loc(ir, op), type.shape.dtype);
    }
    if (type.kind == TES_TYPE_MEMREF && !is_slice) {
      return tes_op_error(ir, op, "on Hopper a reference must be a slice of one fixed buffer");
    }
  }
  return TES_OK;
}

static tes_status_t check_op(tes_hopper_expansion_t* expansion, MlirOperation op) {
  TES_TRY(check_results(expansion->ir, op));
  MlirAttribute constant = tes_op_attribute(op, "value");
  if (tes_op_is(op, TES_OP_ARITH_CONSTANT) && mlirAttributeIsADenseElements(constant) &&
      !mlirDenseElementsAttrIsSplat(constant)) {
    return tes_op_error(expansion->ir, op, "on Hopper a constant tile must hold one value");
  }
  expansion->is_explicit |= tes_op_in_dialect(op, TES_DIALECT_HOPPER);
  if (tes_op_is(op, TES_OP_HOPPER_WGMMA)) return check_wgmma(expansion->ir, op);
  // The language writes these two of Mosaic's ops for every target.
  if (tes_op_in_dialect(op, TES_DIALECT_TPU) && !tes_op_is(op, TES_OP_TPU_ASSUME_MULTIPLE) &&
      !tes_op_is(op, TES_OP_TPU_CONCATENATE)) {
    return tes_op_error(expansion->ir, op, "this needs a TPU (%s), but the target is %s",
                        tes_op_name(op), expansion->chip->name);
  }
  return TES_OK;
}

tes_status_t tes_hopper_check_features(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_kernel_t* kernel = expansion->kernel;
  if (kernel->imported || kernel->cores > 1 || kernel->core_kind != TES_CORE_TENSOR) {
    return tes_error(expansion->ir->diag, kernel->loc,
                     "'%s' is written for a TPU, but the target is %s", kernel->name,
                     expansion->chip->name);
  }
  if (kernel->output_count == 0) {
    return tes_error(expansion->ir->diag, kernel->loc, "a Hopper kernel needs at least one output");
  }
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) TES_TRY(check_argument(expansion, i));
  expansion->is_explicit =
      !mlirAttributeIsNull(tes_op_attribute(kernel->function, "hopper.grid")) ||
      tes_hopper_int(kernel->function, "hopper.warpgroups", 1) != 1;
  tes_ops_t ops = tes_op_collect_all(expansion->ir, kernel->function);
  for (size_t i = ops.count; i-- > 0;) TES_TRY(check_op(expansion, ops.items[i]));
  return TES_OK;
}
