// A TPU computes on 32 bits, and on tiles of bf16. Any other arithmetic is done in 32 bits and
// rounded back, as NumPy does it. This runs after simplification, which would undo it.

#include "mlir-c/BuiltinAttributes.h"
#include "src/tpu/passes.h"

static MlirType with_dtype(tes_ir_t* ir, MlirValue value, tes_dtype_t dtype) {
  tes_type_t type = tes_type_of(value);
  type.shape.dtype = dtype;
  return type.kind == TES_TYPE_VECTOR ? tes_vector_type(ir, &type.shape)
                                      : tes_scalar_type(ir, dtype);
}

static tes_dtype_t dtype_of(MlirValue value) { return tes_type_of(value).shape.dtype; }

static bool is_narrow(MlirValue value) {
  return dtype_of(value) != TES_BOOL && tes_dtype_bits(dtype_of(value)) < 32;
}

// The first operand that has the type that the op works on.
static MlirValue subject(MlirOperation op) {
  return mlirOperationGetOperand(op, tes_op_is(op, TES_OP_ARITH_SELECT) ? 1 : 0);
}

// Constants and conversions work at any width, and so does a choice between tiles.
static bool needs_widening(MlirOperation op) {
  bool only_moves = tes_op_is(op, TES_OP_VECTOR_EXTRACT) || tes_op_is(op, TES_OP_ARITH_SELECT);
  if (!only_moves && !tes_op_has_trait(op, TES_TRAIT_ARITHMETIC)) return false;
  if (!is_narrow(subject(op))) return false;
  bool gives_tile = tes_type_of(mlirOperationGetResult(op, 0)).kind == TES_TYPE_VECTOR;
  return !gives_tile || (!only_moves && dtype_of(subject(op)) != TES_BF16);
}

static const char* reduction_kind(tes_ir_t* ir, MlirOperation op) {
  if (!tes_op_is(op, TES_OP_VECTOR_MULTI_REDUCTION)) return "";
  return tes_ir_print_attribute(ir, tes_op_attribute(op, "kind"));
}

static bool is_unsigned(tes_ir_t* ir, MlirOperation op) {
  if (tes_op_is(op, TES_OP_ARITH_CMPI)) {
    return tes_attribute_int(tes_op_attribute(op, "predicate"), 0) >= TES_CMP_ULT;
  }
  return tes_op_has_trait(op, TES_TRAIT_UNSIGNED) || tes_ends_with(reduction_kind(ir, op), "ui>");
}

// Passes the op's result through an op of `kind`, which gives its uses `type`.
static void wrap_result(tes_ir_t* ir, MlirOperation op, tes_op_kind_t kind, MlirType type,
                        MlirValue other) {
  tes_builder_t b = tes_builder_before(ir, tes_op_next(op));
  b.loc = mlirOperationGetLocation(op);
  MlirValue result = mlirOperationGetResult(op, 0);
  MlirValue operands[] = {result, other};
  MlirValue wrapped =
      tes_build_value(&b, kind, type, (tes_values_t){operands, mlirValueIsNull(other) ? 1 : 2});
  mlirValueReplaceAllUsesOfWith(result, wrapped);
  mlirOperationSetOperand(tes_value_definition(wrapped), 0, result);
}

static void widen(tes_ir_t* ir, MlirOperation op) {
  tes_builder_t b = tes_builder_before(ir, op);
  bool is_float = tes_dtype_is_float(dtype_of(subject(op)));
  tes_dtype_t wide = is_float ? TES_F32 : TES_I32;
  // The machine judges a shift or a division by the width that it was written with.
  mlirOperationSetAttributeByName(op, tes_ref("tes.bits"),
                                  tes_i32_attribute(ir, tes_dtype_bits(dtype_of(subject(op)))));
  tes_op_kind_t extend = is_float              ? TES_OP_ARITH_EXTF
                         : is_unsigned(ir, op) ? TES_OP_ARITH_EXTUI
                                               : TES_OP_ARITH_EXTSI;
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    if (!is_narrow(operand)) continue;
    mlirOperationSetOperand(
        op, i, tes_build_value(&b, extend, with_dtype(ir, operand, wide), TES_VALUES(operand)));
  }
  MlirValue result = mlirOperationGetResult(op, 0);
  if (!is_narrow(result)) return;
  MlirType narrow = mlirValueGetType(result);
  mlirValueSetType(result, with_dtype(ir, result, wide));
  wrap_result(ir, op, is_float ? TES_OP_ARITH_TRUNCF : TES_OP_ARITH_TRUNCI, narrow,
              (MlirValue){NULL});
}

// Reverses the order of numbers, and undoes itself: -x for floats, and ~x for integers.
static MlirValue mirror(tes_builder_t* b, MlirValue value) {
  MlirType type = mlirValueGetType(value);
  if (dtype_of(value) == TES_F32) {
    return tes_build_value(b, TES_OP_ARITH_NEGF, type, TES_VALUES(value));
  }
  return tes_build_binary(b, TES_OP_ARITH_XORI, value, tes_build_int(b, type, -1));
}

// The maximum of a minimum, and the other way round; TES_OP_UNKNOWN for any other op.
static tes_op_kind_t opposite_of(tes_op_kind_t kind) {
  static const tes_op_kind_t pairs[][2] = {{TES_OP_ARITH_MINSI, TES_OP_ARITH_MAXSI},
                                           {TES_OP_ARITH_MINUI, TES_OP_ARITH_MAXUI},
                                           {TES_OP_ARITH_MINIMUMF, TES_OP_ARITH_MAXIMUMF},
                                           {TES_OP_ARITH_MINNUMF, TES_OP_ARITH_MAXNUMF}};
  for (size_t i = 0; i < TES_COUNT(pairs); i++) {
    if (kind == pairs[i][0]) return pairs[i][1];
    if (kind == pairs[i][1]) return pairs[i][0];
  }
  return TES_OP_UNKNOWN;
}

// The compiler would narrow a widened minimum again, and then refuse it. So it becomes the mirror
// image of a maximum, and the other way round.
static void mirror_extremum(tes_ir_t* ir, MlirOperation op) {
  tes_builder_t b = tes_builder_before(ir, op);
  MlirValue left = mirror(&b, mlirOperationGetOperand(op, 0));
  MlirValue right = mirror(&b, mlirOperationGetOperand(op, 1));
  tes_op_kind_t opposite = opposite_of(tes_op_kind(op));
  MlirValue result = mirror(&b, tes_build_binary(&b, opposite, left, right));
  tes_op_replace(op, TES_VALUES(result));
}

// The same goes for a choice between two widened scalars.
static void mirror_choice(tes_ir_t* ir, MlirOperation op) {
  tes_builder_t b = tes_builder_before(ir, op);
  MlirValue yes = mirror(&b, mlirOperationGetOperand(op, 1));
  MlirValue no = mirror(&b, mlirOperationGetOperand(op, 2));
  MlirValue result = mirror(&b, tes_build_select(&b, mlirOperationGetOperand(op, 0), yes, no));
  tes_op_replace(op, TES_VALUES(result));
}

// Flipping the top bit puts unsigned numbers in the signed order, the only one that reduces.
static void reduce_as_signed(tes_ir_t* ir, MlirOperation op) {
  tes_builder_t b = tes_builder_before(ir, op);
  bool is_max = tes_ends_with(reduction_kind(ir, op), "maxui>");
  MlirValue top_bit = {NULL};
  for (intptr_t i = 0; i < 2; i++) {
    MlirValue operand = mlirOperationGetOperand(op, i);
    top_bit = tes_build_int(&b, mlirValueGetType(operand), INT32_MIN);
    mlirOperationSetOperand(op, i, tes_build_binary(&b, TES_OP_ARITH_XORI, operand, top_bit));
  }
  mlirOperationSetAttributeByName(
      op, tes_ref("kind"),
      tes_attribute_parse(ir, is_max ? "#vector.kind<maxsi>" : "#vector.kind<minsi>"));
  wrap_result(ir, op, TES_OP_ARITH_XORI, mlirValueGetType(top_bit), top_bit);
}

// Masks have logic and no comparison.
static void compare_masks(tes_ir_t* ir, MlirOperation op) {
  int64_t predicate = tes_attribute_int(tes_op_attribute(op, "predicate"), 0);
  if (predicate > TES_CMP_NE) return;
  tes_builder_t b = tes_builder_before(ir, op);
  MlirValue result = tes_build_binary(&b, TES_OP_ARITH_XORI, mlirOperationGetOperand(op, 0),
                                      mlirOperationGetOperand(op, 1));
  if (predicate == TES_CMP_EQ) {
    result = tes_build_binary(&b, TES_OP_ARITH_XORI, result,
                              tes_build_int(&b, mlirValueGetType(result), 1));
  }
  tes_op_replace(op, TES_VALUES(result));
}

tes_status_t tes_tpu_widen_arithmetic(tes_job_t* job) {
  if (job->kernel->imported) return TES_OK;
  tes_ir_t* ir = job->ir;
  tes_ops_t ops = tes_op_collect_all(ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    tes_op_kind_t kind = tes_op_kind(op);
    bool is_widened = needs_widening(op);
    if (is_widened) widen(ir, op);
    if (is_widened && opposite_of(kind) != TES_OP_UNKNOWN) {
      mirror_extremum(ir, op);
    } else if (is_widened && kind == TES_OP_ARITH_SELECT) {
      mirror_choice(ir, op);
    } else if (tes_ends_with(reduction_kind(ir, op), "ui>")) {
      reduce_as_signed(ir, op);
    } else if (tes_op_is(op, TES_OP_ARITH_CMPI) &&
               dtype_of(mlirOperationGetOperand(op, 0)) == TES_BOOL) {
      compare_masks(ir, op);
    }
  }
  return TES_OK;
}
