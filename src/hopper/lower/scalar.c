// Constants and elementwise ops. Arithmetic on 16-bit floats is done in f32 and rounded once.

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/hopper/lower/lowering.h"

enum { MAX_OPERANDS = 3 };

typedef struct {
  tes_op_kind_t kind;
  tes_op_kind_t llvm;
  bool contracts;  // a product and a sum may become one fused multiply-add
} direct_op_t;

// Ops that the LLVM dialect has under another name, with a result like their operands.
static const direct_op_t direct_ops[] = {
    {TES_OP_ARITH_ADDF, TES_OP_LLVM_FADD, true},
    {TES_OP_ARITH_SUBF, TES_OP_LLVM_FSUB, true},
    {TES_OP_ARITH_MULF, TES_OP_LLVM_FMUL, true},
    {TES_OP_ARITH_DIVF, TES_OP_LLVM_FDIV, false},
    {TES_OP_ARITH_NEGF, TES_OP_LLVM_FNEG, false},
    {TES_OP_ARITH_MAXIMUMF, TES_OP_LLVM_INTR_MAXIMUM, false},
    {TES_OP_ARITH_MINIMUMF, TES_OP_LLVM_INTR_MINIMUM, false},
    {TES_OP_ARITH_MAXNUMF, TES_OP_LLVM_INTR_MAXNUM, false},
    {TES_OP_ARITH_MINNUMF, TES_OP_LLVM_INTR_MINNUM, false},
    {TES_OP_ARITH_ADDI, TES_OP_LLVM_ADD, false},
    {TES_OP_ARITH_SUBI, TES_OP_LLVM_SUB, false},
    {TES_OP_ARITH_MULI, TES_OP_LLVM_MUL, false},
    {TES_OP_ARITH_DIVSI, TES_OP_LLVM_SDIV, false},
    {TES_OP_ARITH_DIVUI, TES_OP_LLVM_UDIV, false},
    {TES_OP_ARITH_REMSI, TES_OP_LLVM_SREM, false},
    {TES_OP_ARITH_REMUI, TES_OP_LLVM_UREM, false},
    {TES_OP_ARITH_ANDI, TES_OP_LLVM_AND, false},
    {TES_OP_ARITH_ORI, TES_OP_LLVM_OR, false},
    {TES_OP_ARITH_XORI, TES_OP_LLVM_XOR, false},
    {TES_OP_ARITH_SHLI, TES_OP_LLVM_SHL, false},
    {TES_OP_ARITH_SHRSI, TES_OP_LLVM_ASHR, false},
    {TES_OP_ARITH_SHRUI, TES_OP_LLVM_LSHR, false},
    {TES_OP_ARITH_MAXSI, TES_OP_LLVM_INTR_SMAX, false},
    {TES_OP_ARITH_MINSI, TES_OP_LLVM_INTR_SMIN, false},
    {TES_OP_ARITH_MAXUI, TES_OP_LLVM_INTR_UMAX, false},
    {TES_OP_ARITH_MINUI, TES_OP_LLVM_INTR_UMIN, false},
    {TES_OP_MATH_ABSF, TES_OP_LLVM_INTR_FABS, false},
    {TES_OP_MATH_SQRT, TES_OP_LLVM_INTR_SQRT, false},
    {TES_OP_MATH_FLOOR, TES_OP_LLVM_INTR_FLOOR, false},
    {TES_OP_MATH_CEIL, TES_OP_LLVM_INTR_CEIL, false},
    {TES_OP_MATH_TRUNC, TES_OP_LLVM_INTR_TRUNC, false},
    {TES_OP_MATH_ROUND, TES_OP_LLVM_INTR_ROUND, false},
    {TES_OP_MATH_ROUNDEVEN, TES_OP_LLVM_INTR_ROUNDEVEN, false},
};

// Conversions, from an operand that is already widened to a result that is still to be narrowed.
static const direct_op_t conversions[] = {
    {TES_OP_ARITH_EXTF, TES_OP_LLVM_BITCAST, false},
    {TES_OP_ARITH_TRUNCF, TES_OP_LLVM_BITCAST, false},
    {TES_OP_ARITH_EXTSI, TES_OP_LLVM_SEXT, false},
    {TES_OP_ARITH_EXTUI, TES_OP_LLVM_ZEXT, false},
    {TES_OP_ARITH_TRUNCI, TES_OP_LLVM_TRUNC, false},
    {TES_OP_ARITH_SITOFP, TES_OP_LLVM_SITOFP, false},
    {TES_OP_ARITH_UITOFP, TES_OP_LLVM_UITOFP, false},
};

static const direct_op_t* look_up(const direct_op_t* table, size_t count, tes_op_kind_t kind) {
  for (size_t i = 0; i < count; i++) {
    if (table[i].kind == kind) return &table[i];
  }
  return NULL;
}

static MlirType widened_type(const tes_llvm_t* ll, MlirType type) {
  return mlirTypeIsAInteger(type) ? type : ll->f32;
}

static MlirValue widen(tes_llvm_t* ll, MlirValue value) {
  return tes_llvm_cast(ll, TES_OP_LLVM_FPEXT, widened_type(ll, mlirValueGetType(value)), value);
}

static MlirValue wide_arithmetic(tes_codegen_t* gen, tes_op_kind_t kind, tes_values_t operands) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue first = operands.items[0];
  if (kind == TES_OP_MATH_ABSI) {
    MlirValue negated = tes_llvm_binary_by(ll, TES_OP_LLVM_MUL, first, -1);
    return tes_llvm_binary(ll, TES_OP_LLVM_INTR_SMAX, first, negated);
  }
  const direct_op_t* direct = look_up(direct_ops, TES_COUNT(direct_ops), kind);
  if (!direct) return tes_codegen_math(ll, kind, operands);
  MlirValue result = tes_build_value(&ll->b, direct->llvm, mlirValueGetType(first), operands);
  if (direct->contracts) {
    mlirOperationSetAttributeByName(tes_value_definition(result), tes_ref("fastmathFlags"),
                                    ll->contract);
  }
  return result;
}

MlirValue tes_codegen_arithmetic(tes_codegen_t* gen, tes_op_kind_t kind, tes_values_t operands) {
  MlirValue wide[MAX_OPERANDS] = {0};
  for (size_t i = 0; i < operands.count; i++) wide[i] = widen(&gen->ll, operands.items[i]);
  MlirValue result = wide_arithmetic(gen, kind, (tes_values_t){wide, operands.count});
  if (mlirValueIsNull(result)) return result;
  return tes_llvm_cast(&gen->ll, TES_OP_LLVM_FPTRUNC, mlirValueGetType(operands.items[0]), result);
}

// The instruction saturates and takes NaN to zero, as a TPU does. LLVM's leaves both undefined.
static MlirValue to_integer(tes_llvm_t* ll, bool is_signed, MlirType type, MlirValue value) {
  const char* text = is_signed ? "cvt.rzi.s32.f32 $0, $1;" : "cvt.rzi.u32.f32 $0, $1;";
  return tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, type,
                       tes_llvm_compute(ll, text, ll->i32, TES_VALUES(value)));
}

static MlirValue one_element(tes_codegen_t* gen, MlirOperation op, MlirType type,
                             tes_values_t operands) {
  tes_llvm_t* ll = &gen->ll;
  const MlirValue* x = operands.items;
  if (tes_op_is(op, TES_OP_ARITH_SELECT)) return tes_llvm_select(ll, x[0], x[1], x[2]);
  if (tes_op_is(op, TES_OP_ARITH_BITCAST)) {
    return tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, type, x[0]);
  }
  if (tes_op_is(op, TES_OP_ARITH_CMPI) || tes_op_is(op, TES_OP_ARITH_CMPF)) {
    MlirValue left = widen(ll, x[0]);
    return tes_llvm_compare(ll, (int)tes_hopper_int(op, "predicate", 0), left, widen(ll, x[1]));
  }
  if (tes_op_is(op, TES_OP_ARITH_FPTOSI) || tes_op_is(op, TES_OP_ARITH_FPTOUI)) {
    return to_integer(ll, tes_op_is(op, TES_OP_ARITH_FPTOSI), type, widen(ll, x[0]));
  }
  const direct_op_t* conversion = look_up(conversions, TES_COUNT(conversions), tes_op_kind(op));
  if (!conversion) return tes_codegen_arithmetic(gen, tes_op_kind(op), operands);
  MlirValue wide = tes_llvm_cast(ll, conversion->llvm, widened_type(ll, type), widen(ll, x[0]));
  return tes_llvm_cast(ll, TES_OP_LLVM_FPTRUNC, type, wide);
}

tes_status_t tes_codegen_elementwise(tes_codegen_t* gen, MlirOperation op) {
  tes_values_t operands = tes_op_operands(gen->ir, op);
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  MlirType type = tes_scalar_type(gen->ir, layout.shape.dtype);
  const MlirValue* inputs[MAX_OPERANDS];
  for (size_t i = 0; i < operands.count; i++) {
    inputs[i] = tes_codegen_elements(gen, operands.items[i]);
  }
  MlirValue* elements = tes_codegen_new_values(gen, layout.count);
  for (int e = 0; e < layout.count; e++) {
    MlirValue scalars[MAX_OPERANDS] = {0};
    for (size_t i = 0; i < operands.count; i++) {
      scalars[i] = inputs[i][tes_hopper_is_vector(operands.items[i]) ? e : 0];
    }
    elements[e] = one_element(gen, op, type, (tes_values_t){scalars, operands.count});
    if (mlirValueIsNull(elements[e])) {
      return tes_op_error(gen->ir, op, "Hopper has no lowering for %s", tes_op_name(op));
    }
  }
  tes_codegen_bind(gen, tes_hopper_result(op), elements);
  return TES_OK;
}

tes_status_t tes_codegen_constant(tes_codegen_t* gen, MlirOperation op) {
  MlirAttribute value = tes_op_attribute(op, "value");
  if (mlirAttributeIsADenseElements(value)) value = mlirDenseElementsAttrGetSplatValue(value);
  int count = tes_hopper_layout(&gen->registers, tes_hopper_result(op)).count;
  MlirValue* elements = tes_codegen_new_values(gen, count);
  for (int e = 0; e < count; e++) elements[e] = tes_llvm_constant(&gen->ll, value);
  tes_codegen_bind(gen, tes_hopper_result(op), elements);
  return TES_OK;
}
