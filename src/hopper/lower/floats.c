// Floats of under 32 bits, to and from f32. LLVM has the 16-bit ones. An 8-bit one is kept as its
// byte, and PTX converts those in pairs, of which one half is used here.

#include "mlir-c/BuiltinAttributes.h"
#include "src/hopper/lower/lowering.h"

// PTX saturates, where the machine, NumPy and a TPU overflow.
static const struct {
  const char* pair;   // PTX's type
  double overflow;    // the least f32 that rounds past the largest finite value
  int overflow_bits;  // what it gives: NaN in a type without infinities
} bytes[TES_DTYPE_COUNT] = {
    [TES_F8E4M3FN] = {"e4m3x2", 0x1.d00002p8, 0x7f},
    [TES_F8E5M2] = {"e5m2x2", 0x1.ep15, 0x7c},
};

enum { ORDERED_AND_AT_LEAST = 3, SIGN_BIT = 0x80 };

MlirType tes_codegen_element_type(const tes_codegen_t* gen, tes_dtype_t dtype) {
  return bytes[dtype].pair ? gen->ll.i8 : tes_scalar_type(gen->ir, dtype);
}

MlirValue tes_codegen_element_constant(tes_codegen_t* gen, tes_dtype_t dtype, MlirAttribute value) {
  if (!bytes[dtype].pair) return tes_llvm_constant(&gen->ll, value);
  int8_t byte;
  tes_element_store(dtype, &byte, mlirFloatAttrGetValueDouble(value));
  return tes_llvm_int(&gen->ll, gen->ll.i8, byte);
}

MlirValue tes_codegen_widen(tes_codegen_t* gen, tes_dtype_t dtype, MlirValue element) {
  tes_llvm_t* ll = &gen->ll;
  if (!tes_dtype_is_float(dtype)) return element;
  if (bytes[dtype].pair) {
    const char* text = tes_format(gen->ir->arena, "cvt.rn.f16x2.%s $0, $1;", bytes[dtype].pair);
    MlirValue pair = tes_llvm_cast(ll, TES_OP_LLVM_ZEXT, ll->i16, element);
    MlirValue halves = tes_llvm_compute(ll, text, ll->i32, TES_VALUES(pair));
    element = tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, tes_scalar_type(gen->ir, TES_F16),
                            tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, ll->i16, halves));
  }
  return tes_llvm_cast(ll, TES_OP_LLVM_FPEXT, ll->f32, element);
}

MlirValue tes_codegen_narrow(tes_codegen_t* gen, tes_dtype_t dtype, MlirValue wide) {
  tes_llvm_t* ll = &gen->ll;
  if (!bytes[dtype].pair) {
    return tes_llvm_cast(ll, TES_OP_LLVM_FPTRUNC, tes_scalar_type(gen->ir, dtype), wide);
  }
  const char* text =
      tes_format(gen->ir->arena, "cvt.rn.satfinite.%s.f32 $0, $1, $1;", bytes[dtype].pair);
  MlirValue saturated = tes_llvm_compute(ll, text, ll->i16, TES_VALUES(wide));
  MlirValue sign = tes_llvm_binary_by(ll, TES_OP_LLVM_AND, saturated, SIGN_BIT);
  MlirValue overflowed = tes_llvm_binary_by(ll, TES_OP_LLVM_OR, sign, bytes[dtype].overflow_bits);
  MlirValue size = tes_build_value(&ll->b, TES_OP_LLVM_INTR_FABS, ll->f32, TES_VALUES(wide));
  MlirValue overflows =
      tes_llvm_compare(ll, ORDERED_AND_AT_LEAST, size, tes_llvm_f32(ll, bytes[dtype].overflow));
  return tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, ll->i8,
                       tes_llvm_select(ll, overflows, overflowed, saturated));
}
