// Constants and elementwise ops. Arithmetic on narrow floats is done in f32 and rounded once.

#include "mlir-c/BuiltinAttributes.h"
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

MlirValue tes_codegen_arithmetic(tes_codegen_t* gen, tes_op_kind_t kind, tes_values_t operands) {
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

// The instruction saturates and takes NaN to zero, as a TPU does. LLVM's leaves both undefined.
static MlirValue to_integer(tes_llvm_t* ll, bool is_signed, MlirType type, MlirValue value) {
  const char* text = is_signed ? "cvt.rzi.s32.f32 $0, $1;" : "cvt.rzi.u32.f32 $0, $1;";
  return tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, type,
                       tes_llvm_compute(ll, text, ll->i32, TES_VALUES(value)));
}

// `dtype` is the result's, and `source` that of the last operand.
static MlirValue one_element(tes_codegen_t* gen, MlirOperation op, tes_dtype_t dtype,
                             tes_dtype_t source, tes_values_t operands) {
  tes_llvm_t* ll = &gen->ll;
  MlirType type = tes_codegen_element_type(gen, dtype);
  const MlirValue* x = operands.items;
  if (tes_op_is(op, TES_OP_ARITH_SELECT)) return tes_llvm_select(ll, x[0], x[1], x[2]);
  if (tes_op_is(op, TES_OP_ARITH_BITCAST)) {
    return tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, type, x[0]);
  }
  MlirValue wide[MAX_OPERANDS] = {0};
  for (size_t i = 0; i < operands.count; i++) wide[i] = tes_codegen_widen(gen, source, x[i]);
  if (tes_op_is(op, TES_OP_ARITH_CMPI) || tes_op_is(op, TES_OP_ARITH_CMPF)) {
    return tes_llvm_compare(ll, (int)tes_hopper_int(op, "predicate", 0), wide[0], wide[1]);
  }
  if (tes_op_is(op, TES_OP_ARITH_FPTOSI) || tes_op_is(op, TES_OP_ARITH_FPTOUI)) {
    return to_integer(ll, tes_op_is(op, TES_OP_ARITH_FPTOSI), type, wide[0]);
  }
  const direct_op_t* conversion = look_up(conversions, TES_COUNT(conversions), tes_op_kind(op));
  MlirValue result =
      conversion
          ? tes_llvm_cast(ll, conversion->llvm, tes_dtype_is_float(dtype) ? ll->f32 : type, wide[0])
          : tes_codegen_arithmetic(gen, tes_op_kind(op), (tes_values_t){wide, operands.count});
  return mlirValueIsNull(result) ? result : tes_codegen_narrow(gen, dtype, result);
}

tes_status_t tes_codegen_elementwise(tes_codegen_t* gen, MlirOperation op) {
  tes_values_t operands = tes_op_operands(gen->ir, op);
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  tes_dtype_t source = tes_type_of(operands.items[operands.count - 1]).shape.dtype;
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
    elements[e] =
        one_element(gen, op, layout.shape.dtype, source, (tes_values_t){scalars, operands.count});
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
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  MlirValue element = tes_codegen_element_constant(gen, layout.shape.dtype, value);
  MlirValue* elements = tes_codegen_new_values(gen, layout.count);
  for (int e = 0; e < layout.count; e++) elements[e] = element;
  tes_codegen_bind(gen, tes_hopper_result(op), elements);
  return TES_OK;
}
