// One walk in the order of the text, which holds each op to its row and each use to its definition.

#include "src/ir/validate.h"

#include "mlir-c/BuiltinTypes.h"
#include "src/ir/ops.h"

// The rows of the ops that the machine runs state their operands. The others leave them out.
static const bool is_run[TES_OP_KIND_COUNT] = {
#define TES_OP(kind, ...) [TES_OP_##kind] = true,
#define TES_COMPILER_OP(...)
#include "src/ir/op_rows.inc"
};

static int64_t element_count(MlirValue value) {
  tes_shape_t shape = tes_type_of(value).shape;
  return tes_shape_elements(&shape);
}

// What `value` should be and is not, or NULL if it suits its use in `op`.
static const char* unmet_need(MlirOperation op, tes_use_t use, MlirValue value) {
  MlirType type = mlirValueGetType(value);
  bool is_reference = mlirTypeIsAMemRef(type);
  if (use == TES_USE_SEMAPHORES) {
    bool is_sync = tes_dtype_info(tes_type_of(value).shape.dtype)->kind == TES_KIND_SYNC;
    return is_reference && is_sync ? NULL : "a reference to semaphores or barriers";
  }
  if (tes_use_is_reference(use)) return is_reference ? NULL : "a reference";
  if (is_reference) return "a scalar or a tile";
  if (use == TES_USE_TILE) return mlirTypeIsAVector(type) ? NULL : "a tile";
  if (use == TES_USE_INDEX) {
    return mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type) ? NULL : "an integer";
  }
  bool is_for_each = use == TES_USE_EACH || use == TES_USE_STEERS ||
                     (use == TES_USE_STEERS_OR_SCALAR && mlirTypeIsAVector(type));
  bool matches =
      !is_for_each || element_count(value) == element_count(mlirOperationGetResult(op, 0));
  return matches ? NULL : "as many elements as the result";
}

// Hopper's make-products may leave a wgmma's B in registers, for stage-operands to move. Its
// check-hardware refuses one that is still there.
static bool awaits_staging(MlirOperation op, intptr_t operand) {
  return tes_op_is(op, TES_OP_HOPPER_WGMMA) && operand == 1 &&
         mlirTypeIsAVector(mlirValueGetType(mlirOperationGetOperand(op, operand)));
}

static tes_status_t check_result(tes_ir_t* ir, MlirOperation op, tes_use_t use) {
  bool has_result = use != TES_USE_NONE;
  static const char* const counts[] = {"no result", "one result", "two results", "three results"};
  int count = has_result + tes_op_has_trait(op, TES_TRAIT_TWO_RESULTS) +
              2 * tes_op_has_trait(op, TES_TRAIT_THREE_RESULTS);
  if (mlirOperationGetNumResults(op) != count || mlirOperationGetNumRegions(op) > 0) {
    return tes_op_error(ir, op, "%s must have %s and no region", tes_op_name(op), counts[count]);
  }
  const char* need = has_result ? unmet_need(op, use, mlirOperationGetResult(op, 0)) : NULL;
  return need ? tes_op_error(ir, op, "the result of %s must be %s", tes_op_name(op), need) : TES_OK;
}

static tes_status_t check_operands(tes_ir_t* ir, MlirOperation op,
                                   const tes_op_signature_t* signature) {
  intptr_t count = mlirOperationGetNumOperands(op);
  intptr_t next = 0;
  bool fits = true;
  for (int group = 0; fits && signature->parameters[group].use != TES_USE_NONE; group++) {
    tes_parameter_t parameter = signature->parameters[group];
    int64_t size = tes_op_group_size(op, signature, group, count - next);
    fits = tes_parameter_admits(parameter, size, count - next);
    for (; fits && size > 0; size--, next++) {
      const char* need = unmet_need(op, parameter.use, mlirOperationGetOperand(op, next));
      if (!need || awaits_staging(op, next)) continue;
      return tes_op_error(ir, op, "operand %d of %s must be %s", (int)next, tes_op_name(op), need);
    }
  }
  if (fits && next == count) return TES_OK;
  return tes_op_error(ir, op, "%s has no form with these %d operands", tes_op_name(op), (int)count);
}

// Each block ends in a terminator, and the last region's gives the op's results.
static tes_status_t check_regions(tes_ir_t* ir, MlirOperation op) {
  MlirOperation end = {NULL};
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
    MlirBlock block = tes_op_block(op, i);
    end = mlirBlockIsNull(block) ? (MlirOperation){NULL} : tes_block_last_op(block);
    if (tes_op_info(tes_op_kind(end))->effects == TES_EFFECT_ENDS_BLOCK) continue;
    return tes_op_error(ir, op, "region %d of %s does not end in a yield", i, tes_op_name(op));
  }
  intptr_t count = mlirOperationGetNumResults(op);
  bool agree = !mlirOperationIsNull(end) && mlirOperationGetNumOperands(end) == count;
  for (intptr_t i = 0; agree && i < count; i++) {
    agree = mlirTypeEqual(mlirValueGetType(mlirOperationGetOperand(end, i)),
                          mlirValueGetType(mlirOperationGetResult(op, i)));
  }
  return agree ? TES_OK : tes_op_error(ir, op, "%s does not yield its results", tes_op_name(op));
}

static tes_status_t check_row(tes_ir_t* ir, MlirOperation op) {
  tes_op_kind_t kind = tes_op_kind(op);
  if (tes_op_info(kind)->effects == TES_EFFECT_OF_REGIONS) {
    bool is_registered = kind == TES_OP_FUNC_FUNC || tes_op_in_dialect(op, TES_DIALECT_SCF);
    return is_registered ? TES_OK : check_regions(ir, op);
  }
  if (!is_run[kind]) return TES_OK;
  const tes_op_signature_t* signature = tes_op_signature(op);
  TES_TRY(check_result(ir, op, signature->result));
  return check_operands(ir, op, signature);
}

// `homes` takes each value that has been defined so far to its block's flag, which is true for as
// long as the walk is inside that block.
static void define(tes_ir_t* ir, tes_map_t* homes, tes_values_t values, bool* is_open) {
  for (size_t i = 0; i < values.count; i++) {
    tes_map_put_by_address(ir->arena, homes, values.items[i].ptr, is_open);
  }
}

static tes_status_t check_block(tes_ir_t* ir, MlirBlock block, tes_map_t* homes) {
  bool* is_open = TES_NEW(ir->arena, bool);
  *is_open = true;
  define(ir, homes, tes_block_arguments(ir, block), is_open);
  TES_FOR_EACH_OP(op, block) {
    for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
      const bool* is_visible = tes_map_get_by_address(homes, mlirOperationGetOperand(op, i).ptr);
      if (is_visible && *is_visible) continue;
      return tes_op_error(ir, op, "operand %d of %s is used where it is not defined", (int)i,
                          tes_op_name(op));
    }
    TES_TRY(check_row(ir, op));
    for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
      // Only LLVM's function has several blocks, and MLIR's verifier knows all that is in it.
      MlirBlock inner = tes_op_block(op, i);
      if (mlirBlockIsNull(inner) || !mlirBlockIsNull(mlirBlockGetNextInRegion(inner))) continue;
      TES_TRY(check_block(ir, inner, homes));
    }
    define(ir, homes, tes_op_results(ir, op), is_open);
  }
  *is_open = false;
  return TES_OK;
}

tes_status_t tes_ir_validate(tes_ir_t* ir, MlirModule module) {
  tes_map_t homes = {0};
  TES_TRY(check_block(ir, mlirModuleGetBody(module), &homes));
  return tes_ir_verify(ir, mlirModuleGetOperation(module));
}
