// Constants and elementwise ops. Arithmetic on 16-bit floats is done in f32 and rounded once.

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/hopper/lower/lowering.h"

enum { MAX_OPERANDS = 3 };

typedef struct {
  const char* name;
  const char* llvm;
  bool contracts;  // a product and a sum may become one fused multiply-add
} direct_op_t;

// Ops that the LLVM dialect has under another name, with a result like their operands.
static const direct_op_t direct_ops[] = {
    {"arith.addf", "llvm.fadd", true},
    {"arith.subf", "llvm.fsub", true},
    {"arith.mulf", "llvm.fmul", true},
    {"arith.divf", "llvm.fdiv", false},
    {"arith.negf", "llvm.fneg", false},
    {"arith.maximumf", "llvm.intr.maximum", false},
    {"arith.minimumf", "llvm.intr.minimum", false},
    {"arith.maxnumf", "llvm.intr.maxnum", false},
    {"arith.minnumf", "llvm.intr.minnum", false},
    {"arith.addi", "llvm.add", false},
    {"arith.subi", "llvm.sub", false},
    {"arith.muli", "llvm.mul", false},
    {"arith.divsi", "llvm.sdiv", false},
    {"arith.divui", "llvm.udiv", false},
    {"arith.remsi", "llvm.srem", false},
    {"arith.remui", "llvm.urem", false},
    {"arith.andi", "llvm.and", false},
    {"arith.ori", "llvm.or", false},
    {"arith.xori", "llvm.xor", false},
    {"arith.shli", "llvm.shl", false},
    {"arith.shrsi", "llvm.ashr", false},
    {"arith.shrui", "llvm.lshr", false},
    {"arith.maxsi", "llvm.intr.smax", false},
    {"arith.minsi", "llvm.intr.smin", false},
    {"arith.maxui", "llvm.intr.umax", false},
    {"arith.minui", "llvm.intr.umin", false},
    {"math.absf", "llvm.intr.fabs", false},
    {"math.sqrt", "llvm.intr.sqrt", false},
    {"math.floor", "llvm.intr.floor", false},
    {"math.ceil", "llvm.intr.ceil", false},
    {"math.trunc", "llvm.intr.trunc", false},
    {"math.round", "llvm.intr.round", false},
    {"math.roundeven", "llvm.intr.roundeven", false},
    {"math.fma", "llvm.intr.fma", false},
};

// Conversions, from an operand that is already widened to a result that is still to be narrowed.
static const direct_op_t conversions[] = {
    {"arith.extf", "llvm.bitcast", false},  {"arith.truncf", "llvm.bitcast", false},
    {"arith.extsi", "llvm.sext", false},    {"arith.extui", "llvm.zext", false},
    {"arith.trunci", "llvm.trunc", false},  {"arith.sitofp", "llvm.sitofp", false},
    {"arith.uitofp", "llvm.uitofp", false},
};

static const direct_op_t* look_up(const direct_op_t* table, size_t count, const char* name) {
  for (size_t i = 0; i < count; i++) {
    if (tes_streq(table[i].name, name)) return &table[i];
  }
  return NULL;
}

static MlirType widened_type(const tes_llvm_t* ll, MlirType type) {
  return mlirTypeIsAInteger(type) ? type : ll->f32;
}

static MlirValue widen(tes_llvm_t* ll, MlirValue value) {
  return tes_llvm_cast(ll, "llvm.fpext", widened_type(ll, mlirValueGetType(value)), value);
}

static MlirValue wide_arithmetic(tes_codegen_t* p, const char* name, tes_values_t operands) {
  tes_llvm_t* ll = &p->ll;
  MlirValue first = operands.items[0];
  if (tes_streq(name, "math.absi")) {
    MlirValue negated = tes_llvm_binary_by(ll, "llvm.mul", first, -1);
    return tes_llvm_binary(ll, "llvm.intr.smax", first, negated);
  }
  const direct_op_t* direct = look_up(direct_ops, TES_COUNT(direct_ops), name);
  if (!direct) return tes_codegen_math(ll, name, operands);
  MlirValue result = tes_build_value(&ll->b, direct->llvm, mlirValueGetType(first), operands);
  if (direct->contracts) {
    mlirOperationSetAttributeByName(tes_value_definition(result), tes_ref("fastmathFlags"),
                                    ll->contract);
  }
  return result;
}

MlirValue tes_codegen_arithmetic(tes_codegen_t* p, const char* name, tes_values_t operands) {
  MlirValue wide[MAX_OPERANDS] = {0};
  for (size_t i = 0; i < operands.count; i++) wide[i] = widen(&p->ll, operands.items[i]);
  MlirValue result = wide_arithmetic(p, name, (tes_values_t){wide, operands.count});
  if (mlirValueIsNull(result)) return result;
  return tes_llvm_cast(&p->ll, "llvm.fptrunc", mlirValueGetType(operands.items[0]), result);
}

// The instruction saturates and takes NaN to zero, as a TPU does. LLVM's leaves both undefined.
static MlirValue to_integer(tes_llvm_t* ll, bool is_signed, MlirType type, MlirValue value) {
  const char* text = is_signed ? "cvt.rzi.s32.f32 $0, $1;" : "cvt.rzi.u32.f32 $0, $1;";
  return tes_llvm_cast(ll, "llvm.trunc", type,
                       tes_llvm_compute(ll, text, ll->i32, TES_VALUES(value)));
}

static MlirValue one_element(tes_codegen_t* p, MlirOperation op, MlirType type,
                             tes_values_t operands) {
  tes_llvm_t* ll = &p->ll;
  const MlirValue* x = operands.items;
  if (tes_op_is(op, "arith.select")) return tes_llvm_select(ll, x[0], x[1], x[2]);
  if (tes_op_is(op, "arith.bitcast")) return tes_llvm_cast(ll, "llvm.bitcast", type, x[0]);
  if (tes_op_is(op, "arith.cmpi") || tes_op_is(op, "arith.cmpf")) {
    MlirValue left = widen(ll, x[0]);
    return tes_llvm_compare(ll, (int)tes_hopper_int(op, "predicate", 0), left, widen(ll, x[1]));
  }
  if (tes_op_is(op, "arith.fptosi") || tes_op_is(op, "arith.fptoui")) {
    return to_integer(ll, tes_op_is(op, "arith.fptosi"), type, widen(ll, x[0]));
  }
  const direct_op_t* conversion = look_up(conversions, TES_COUNT(conversions), tes_op_name(op));
  if (!conversion) return tes_codegen_arithmetic(p, tes_op_name(op), operands);
  MlirValue wide = tes_llvm_cast(ll, conversion->llvm, widened_type(ll, type), widen(ll, x[0]));
  return tes_llvm_cast(ll, "llvm.fptrunc", type, wide);
}

tes_status_t tes_codegen_lower_elementwise(tes_codegen_t* p, MlirOperation op) {
  tes_values_t operands = tes_op_operands(p->ir, op);
  tes_hopper_layout_t layout = tes_hopper_layout(&p->registers, tes_hopper_result(op));
  MlirType type = tes_scalar_type(p->ir, layout.shape.dtype);
  const MlirValue* inputs[MAX_OPERANDS];
  for (size_t i = 0; i < operands.count; i++)
    inputs[i] = tes_codegen_elements(p, operands.items[i]);
  MlirValue* elements = tes_codegen_new_values(p, layout.count);
  for (int e = 0; e < layout.count; e++) {
    MlirValue scalars[MAX_OPERANDS] = {0};
    for (size_t i = 0; i < operands.count; i++) {
      scalars[i] = inputs[i][tes_hopper_is_vector(operands.items[i]) ? e : 0];
    }
    elements[e] = one_element(p, op, type, (tes_values_t){scalars, operands.count});
    if (mlirValueIsNull(elements[e])) {
      return tes_op_error(p->ir, op, "Hopper has no lowering for %s", tes_op_name(op));
    }
  }
  tes_codegen_bind(p, tes_hopper_result(op), elements);
  return TES_OK;
}

tes_status_t tes_codegen_lower_constant(tes_codegen_t* p, MlirOperation op) {
  MlirAttribute value = tes_op_attribute(op, "value");
  if (mlirAttributeIsADenseElements(value)) value = mlirDenseElementsAttrGetSplatValue(value);
  int count = tes_hopper_layout(&p->registers, tes_hopper_result(op)).count;
  MlirValue* elements = tes_codegen_new_values(p, count);
  for (int e = 0; e < count; e++) elements[e] = tes_llvm_constant(&p->ll, value);
  tes_codegen_bind(p, tes_hopper_result(op), elements);
  return TES_OK;
}
