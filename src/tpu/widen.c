// A TPU computes on 32 bits, and on tiles of bf16. Any other arithmetic is done in 32 bits and
// rounded back, as NumPy does it. This runs after simplification, which would undo it.

#include "mlir-c/BuiltinAttributes.h"
#include "src/tpu/unit.h"

// Name prefixes. The rest of `arith` works on tiles of any width: constants, casts and selection.
static const char* const arithmetic[] = {
    "arith.add", "arith.sub", "arith.mul", "arith.div", "arith.rem",
    "arith.neg", "arith.min", "arith.max", "arith.sh",  "arith.cmp",
    "arith.and", "arith.or",  "arith.xor", "math.",     "vector.multi_reduction",
};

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
  return mlirOperationGetOperand(op, tes_op_is(op, "arith.select") ? 1 : 0);
}

static bool needs_widening(MlirOperation op) {
  bool only_moves = tes_op_is(op, "vector.extract") || tes_op_is(op, "arith.select");
  bool is_listed = only_moves;
  for (size_t i = 0; i < TES_COUNT(arithmetic) && !is_listed; i++) {
    is_listed = tes_starts_with(tes_op_name(op), arithmetic[i]);
  }
  if (!is_listed || !is_narrow(subject(op))) return false;
  bool gives_tile = tes_type_of(mlirOperationGetResult(op, 0)).kind == TES_TYPE_VECTOR;
  return !gives_tile || (!only_moves && dtype_of(subject(op)) != TES_BF16);
}

static const char* reduction_kind(tes_ir_t* ir, MlirOperation op) {
  if (!tes_op_is(op, "vector.multi_reduction")) return "";
  return tes_ir_print_attribute(ir, tes_op_attribute(op, "kind"));
}

static bool is_unsigned(tes_ir_t* ir, MlirOperation op) {
  if (tes_op_is(op, "arith.cmpi")) {
    return tes_attribute_int(tes_op_attribute(op, "predicate"), 0) >= TES_CMP_ULT;
  }
  return tes_ends_with(tes_op_name(op), "ui") || tes_ends_with(reduction_kind(ir, op), "ui>");
}

// Passes the op's result through `name`, which gives its uses `type`.
static void wrap_result(tes_ir_t* ir, MlirOperation op, const char* name, MlirType type,
                        MlirValue other) {
  tes_builder_t b = tes_builder_before(ir, tes_op_next(op));
  b.loc = mlirOperationGetLocation(op);
  MlirValue result = mlirOperationGetResult(op, 0);
  MlirValue operands[] = {result, other};
  MlirValue wrapped =
      tes_build_value(&b, name, type, (tes_values_t){operands, mlirValueIsNull(other) ? 1 : 2});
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
  const char* extend = is_float              ? "arith.extf"
                       : is_unsigned(ir, op) ? "arith.extui"
                                             : "arith.extsi";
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
  wrap_result(ir, op, is_float ? "arith.truncf" : "arith.trunci", narrow, (MlirValue){NULL});
}

static MlirValue mirror(tes_builder_t* b, MlirValue value) {
  MlirType type = mlirValueGetType(value);
  if (dtype_of(value) == TES_F32) return tes_build_value(b, "arith.negf", type, TES_VALUES(value));
  return tes_build_binary(b, "arith.xori", value, tes_build_int(b, type, -1));
}

// The compiler would narrow a widened minimum again, and then refuse it. So it becomes the mirror
// image of a maximum, and the other way round.
static void mirror_extremum(tes_ir_t* ir, MlirOperation op) {
  tes_builder_t b = tes_builder_before(ir, op);
  MlirValue left = mirror(&b, mlirOperationGetOperand(op, 0));
  MlirValue right = mirror(&b, mlirOperationGetOperand(op, 1));
  const char* opposite = tes_format(ir->arena, "arith.%s%s",
                                    tes_starts_with(tes_op_name(op), "arith.min") ? "max" : "min",
                                    tes_op_name(op) + strlen("arith.min"));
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
    mlirOperationSetOperand(op, i, tes_build_binary(&b, "arith.xori", operand, top_bit));
  }
  mlirOperationSetAttributeByName(
      op, tes_ref("kind"),
      tes_attribute_parse(ir, is_max ? "#vector.kind<maxsi>" : "#vector.kind<minsi>"));
  wrap_result(ir, op, "arith.xori", mlirValueGetType(top_bit), top_bit);
}

// Masks have logic and no comparison.
static void compare_masks(tes_ir_t* ir, MlirOperation op) {
  int64_t predicate = tes_attribute_int(tes_op_attribute(op, "predicate"), 0);
  if (predicate > TES_CMP_NE) return;
  tes_builder_t b = tes_builder_before(ir, op);
  MlirValue result = tes_build_binary(&b, "arith.xori", mlirOperationGetOperand(op, 0),
                                      mlirOperationGetOperand(op, 1));
  if (predicate == TES_CMP_EQ) {
    result =
        tes_build_binary(&b, "arith.xori", result, tes_build_int(&b, mlirValueGetType(result), 1));
  }
  tes_op_replace(op, TES_VALUES(result));
}

void tes_tpu_widen_arithmetic(const tes_tpu_unit_t* unit) {
  tes_ir_t* ir = unit->ir;
  tes_ops_t ops = tes_op_collect(ir, unit->kernel->function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    const char* name = tes_op_name(op);
    bool is_widened = needs_widening(op);
    if (is_widened) widen(ir, op);
    if (is_widened && (tes_starts_with(name, "arith.min") || tes_starts_with(name, "arith.max"))) {
      mirror_extremum(ir, op);
    } else if (is_widened && tes_streq(name, "arith.select")) {
      mirror_choice(ir, op);
    } else if (tes_ends_with(reduction_kind(ir, op), "ui>")) {
      reduce_as_signed(ir, op);
    } else if (tes_op_is(op, "arith.cmpi") &&
               dtype_of(mlirOperationGetOperand(op, 0)) == TES_BOOL) {
      compare_masks(ir, op);
    }
  }
}
