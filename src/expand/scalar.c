// Each function folds constants and the identities of 0 and 1, and wraps as an i32 does.

#include "src/expand/scalar.h"

#include "src/ir/ops.h"

static bool is(MlirValue value, int64_t expected) {
  int64_t constant;
  return tes_value_as_int(value, &constant) && constant == expected;
}

static bool are_constant(MlirValue left, MlirValue right, int64_t* out_left, int64_t* out_right) {
  return tes_value_as_int(left, out_left) && tes_value_as_int(right, out_right);
}

static MlirValue wrapped(tes_builder_t* b, int64_t value) {
  return tes_build_i32(b, (int32_t)(uint32_t)value);
}

MlirValue tes_scalar_add(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(left, 0)) return right;
  if (is(right, 0)) return left;
  if (are_constant(left, right, &x, &y)) return wrapped(b, x + y);
  return tes_build_binary(b, TES_OP_ARITH_ADDI, left, right);
}

MlirValue tes_scalar_sub(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(right, 0)) return left;
  if (are_constant(left, right, &x, &y)) return wrapped(b, x - y);
  return tes_build_binary(b, TES_OP_ARITH_SUBI, left, right);
}

MlirValue tes_scalar_mul(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(left, 1) || is(right, 0)) return right;
  if (is(right, 1) || is(left, 0)) return left;
  if (are_constant(left, right, &x, &y)) return wrapped(b, x * y);
  return tes_build_binary(b, TES_OP_ARITH_MULI, left, right);
}

MlirValue tes_scalar_min(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (are_constant(left, right, &x, &y)) return x < y ? left : right;
  return tes_build_binary(b, TES_OP_ARITH_MINSI, left, right);
}

MlirValue tes_scalar_max(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (are_constant(left, right, &x, &y)) return x > y ? left : right;
  return tes_build_binary(b, TES_OP_ARITH_MAXSI, left, right);
}

MlirValue tes_scalar_offset(tes_builder_t* b, MlirValue value, int64_t constant) {
  return tes_scalar_add(b, value, tes_build_i32(b, constant));
}

MlirValue tes_scalar_div(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(right, 1)) return left;
  if (are_constant(left, right, &x, &y) && y > 0) return wrapped(b, x / y);
  return tes_build_binary(b, TES_OP_ARITH_DIVUI, left, right);
}

MlirValue tes_scalar_rem(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(right, 1)) return tes_build_i32(b, 0);
  if (are_constant(left, right, &x, &y) && y > 0) return wrapped(b, x % y);
  return tes_build_binary(b, TES_OP_ARITH_REMUI, left, right);
}

MlirValue tes_scalar_bool(tes_builder_t* b, bool value) {
  return tes_build_int(b, tes_scalar_type(b->ir, TES_BOOL), value);
}

MlirValue tes_scalar_compare(tes_builder_t* b, tes_compare_t predicate, MlirValue left,
                             int64_t right) {
  return tes_build_compare(b, predicate, left, tes_build_i32(b, right));
}
