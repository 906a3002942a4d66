#include "src/ir/factor.h"

#include <stdlib.h>

#include "src/base/integers.h"
#include "src/ir/ops.h"

enum { FACTOR_BUDGET = 256 };  // ops that one question looks at

// Either factor alone is still one, should their product outgrow an i32.
static int64_t product(int64_t a, int64_t b) { return a * b <= INT32_MAX ? a * b : TES_MAX(a, b); }

static int64_t factor(MlirValue value, int* budget);

static int64_t operand_factor(MlirOperation op, int operand, int* budget) {
  return factor(mlirOperationGetOperand(op, operand), budget);
}

// A loop's counter shares the factors of its start and its step.
static int64_t argument_factor(MlirValue value, int* budget) {
  MlirOperation loop = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
  if (!tes_op_is(loop, TES_OP_SCF_FOR) || mlirBlockArgumentGetArgNumber(value) != 0) return 1;
  int64_t start = operand_factor(loop, 0, budget);
  return tes_gcd(start, operand_factor(loop, 2, budget));
}

// The operand from which on the op's result has every factor that those operands share, or -1.
static int first_shared_operand(MlirOperation op) {
  static const tes_op_kind_t kinds[] = {
      TES_OP_ARITH_ADDI,  TES_OP_ARITH_SUBI,  TES_OP_ARITH_MINSI,
      TES_OP_ARITH_MAXSI, TES_OP_ARITH_MINUI, TES_OP_ARITH_MAXUI,
      TES_OP_ARITH_REMSI, TES_OP_ARITH_REMUI, TES_OP_ARITH_INDEX_CAST};
  for (size_t i = 0; i < TES_COUNT(kinds); i++) {
    if (tes_op_is(op, kinds[i])) return 0;
  }
  return tes_op_is(op, TES_OP_ARITH_SELECT) ? 1 : -1;
}

// A product has the factors of both its operands. A sum, a remainder or a choice has those that its
// operands share.
static int64_t factor(MlirValue value, int* budget) {
  int64_t constant;
  if (tes_value_as_int(value, &constant)) {
    return constant >= -INT32_MAX && constant <= INT32_MAX ? llabs(constant) : 1;
  }
  if (--*budget < 0) return 1;
  MlirOperation op = tes_value_definition(value);
  if (mlirOperationIsNull(op)) return argument_factor(value, budget);
  if (tes_op_is(op, TES_OP_ARITH_MULI)) {
    int64_t left = operand_factor(op, 0, budget);
    return product(left, operand_factor(op, 1, budget));
  }
  if (tes_op_is(op, TES_OP_ARITH_SHLI) &&
      tes_value_as_int(mlirOperationGetOperand(op, 1), &constant) && constant >= 0 &&
      constant < 31) {
    return product(operand_factor(op, 0, budget), (int64_t)1 << constant);
  }
  if (tes_op_is(op, TES_OP_TPU_ASSUME_MULTIPLE)) {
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

int64_t tes_value_factor(MlirValue value) {
  int budget = FACTOR_BUDGET;
  return factor(value, &budget);
}
