#include "src/expand/scalar.h"

#include <stdlib.h>

#include "src/ir/ops.h"

// How many ops tes_scalar_factor looks at, which keeps it fast on any expression.
enum { FACTOR_BUDGET = 256 };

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
  return tes_build_binary(b, "arith.addi", left, right);
}

MlirValue tes_scalar_sub(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(right, 0)) return left;
  if (are_constant(left, right, &x, &y)) return wrapped(b, x - y);
  return tes_build_binary(b, "arith.subi", left, right);
}

MlirValue tes_scalar_mul(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(left, 1) || is(right, 0)) return right;
  if (is(right, 1) || is(left, 0)) return left;
  if (are_constant(left, right, &x, &y)) return wrapped(b, x * y);
  return tes_build_binary(b, "arith.muli", left, right);
}

MlirValue tes_scalar_min(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (are_constant(left, right, &x, &y)) return x < y ? left : right;
  return tes_build_binary(b, "arith.minsi", left, right);
}

MlirValue tes_scalar_max(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (are_constant(left, right, &x, &y)) return x > y ? left : right;
  return tes_build_binary(b, "arith.maxsi", left, right);
}

MlirValue tes_scalar_offset(tes_builder_t* b, MlirValue value, int64_t constant) {
  return tes_scalar_add(b, value, tes_build_i32(b, constant));
}

MlirValue tes_scalar_div(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(right, 1)) return left;
  if (are_constant(left, right, &x, &y) && y > 0) return wrapped(b, x / y);
  return tes_build_binary(b, "arith.divui", left, right);
}

MlirValue tes_scalar_rem(tes_builder_t* b, MlirValue left, MlirValue right) {
  int64_t x, y;
  if (is(right, 1)) return tes_build_i32(b, 0);
  if (are_constant(left, right, &x, &y) && y > 0) return wrapped(b, x % y);
  return tes_build_binary(b, "arith.remui", left, right);
}

MlirValue tes_scalar_bool(tes_builder_t* b, bool value) {
  return tes_build_int(b, tes_scalar_type(b->ir, TES_BOOL), value);
}

MlirValue tes_scalar_compare(tes_builder_t* b, tes_compare_t predicate, MlirValue left,
                             int64_t right) {
  return tes_build_compare(b, predicate, left, tes_build_i32(b, right));
}

int64_t tes_gcd(int64_t a, int64_t b) {
  while (b != 0) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// Either factor alone is still one, should their product outgrow an i32.
static int64_t product(int64_t a, int64_t b) { return a * b <= INT32_MAX ? a * b : TES_MAX(a, b); }

static int64_t factor(MlirValue value, int* budget);

static int64_t operand_factor(MlirOperation op, int operand, int* budget) {
  return factor(mlirOperationGetOperand(op, operand), budget);
}

// A loop's counter shares the factors of its start and its step.
static int64_t argument_factor(MlirValue value, int* budget) {
  MlirOperation loop = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
  if (!tes_op_is(loop, "scf.for") || mlirBlockArgumentGetArgNumber(value) != 0) return 1;
  int64_t start = operand_factor(loop, 0, budget);
  return tes_gcd(start, operand_factor(loop, 2, budget));
}

// The operand from which on the op's result has every factor that those operands share, or -1.
static int first_shared_operand(MlirOperation op) {
  static const char* const names[] = {"arith.addi",  "arith.subi",  "arith.minsi",
                                      "arith.maxsi", "arith.minui", "arith.maxui",
                                      "arith.remsi", "arith.remui", "arith.index_cast"};
  for (size_t i = 0; i < TES_COUNT(names); i++) {
    if (tes_op_is(op, names[i])) return 0;
  }
  return tes_op_is(op, "arith.select") ? 1 : -1;
}

static int64_t factor(MlirValue value, int* budget) {
  int64_t constant;
  if (tes_value_as_int(value, &constant)) {
    return constant >= -INT32_MAX && constant <= INT32_MAX ? llabs(constant) : 1;
  }
  if (--*budget < 0) return 1;
  MlirOperation op = tes_value_definition(value);
  if (mlirOperationIsNull(op)) return argument_factor(value, budget);
  if (tes_op_is(op, "arith.muli")) {
    int64_t left = operand_factor(op, 0, budget);
    return product(left, operand_factor(op, 1, budget));
  }
  if (tes_op_is(op, "arith.shli") && tes_value_as_int(mlirOperationGetOperand(op, 1), &constant) &&
      constant >= 0 && constant < 31) {
    return product(operand_factor(op, 0, budget), (int64_t)1 << constant);
  }
  if (tes_op_is(op, "tpu.assume_multiple")) {
    int64_t promised = tes_attribute_int(tes_op_attribute(op, "multiple"), 1);
    int64_t known = operand_factor(op, 0, budget);
    if (promised < 1 || promised > INT32_MAX) return known;
    return product(promised, known / tes_gcd(promised, known));
  }
  int first = first_shared_operand(op);
  if (first < 0) return 1;
  int64_t shared = 0;
  for (int i = first; i < mlirOperationGetNumOperands(op); i++) {
    shared = tes_gcd(shared, operand_factor(op, i, budget));
  }
  return shared;
}

int64_t tes_scalar_factor(MlirValue value) {
  int budget = FACTOR_BUDGET;
  return factor(value, &budget);
}
