// The table of element types. One encoder and one decoder, driven by a second table, serve the
// signed floats of under 32 bits.

#include "src/base/dtype.h"

#include <math.h>

#include "src/base/text.h"

static const tes_dtype_info_t infos[TES_DTYPE_COUNT] = {
    [TES_BOOL] = {"bool", "bool", "i1", TES_KIND_UNSIGNED, 1, 1},
    [TES_I2] = {"i2", "int2", "i2", TES_KIND_SIGNED, 2, 1},
    [TES_I4] = {"i4", "int4", "i4", TES_KIND_SIGNED, 4, 1},
    [TES_I8] = {"i8", "int8", "i8", TES_KIND_SIGNED, 8, 1},
    [TES_I16] = {"i16", "int16", "i16", TES_KIND_SIGNED, 16, 2},
    [TES_I32] = {"i32", "int32", "i32", TES_KIND_SIGNED, 32, 4},
    [TES_I64] = {"i64", "int64", "i64", TES_KIND_SIGNED, 64, 8},
    [TES_U2] = {"u2", "uint2", "i2", TES_KIND_UNSIGNED, 2, 1},
    [TES_U4] = {"u4", "uint4", "i4", TES_KIND_UNSIGNED, 4, 1},
    [TES_U8] = {"u8", "uint8", "i8", TES_KIND_UNSIGNED, 8, 1},
    [TES_U16] = {"u16", "uint16", "i16", TES_KIND_UNSIGNED, 16, 2},
    [TES_U32] = {"u32", "uint32", "i32", TES_KIND_UNSIGNED, 32, 4},
    [TES_U64] = {"u64", "uint64", "i64", TES_KIND_UNSIGNED, 64, 8},
    [TES_F4E2M1FN] = {"f4e2m1fn", "float4_e2m1fn", "f4E2M1FN", TES_KIND_FLOAT, 4, 1},
    [TES_F8E4M3FN] = {"f8e4m3fn", "float8_e4m3fn", "f8E4M3FN", TES_KIND_FLOAT, 8, 1},
    [TES_F8E4M3B11FNUZ] = {"f8e4m3b11fnuz", "float8_e4m3b11fnuz", "f8E4M3B11FNUZ", TES_KIND_FLOAT,
                           8, 1},
    [TES_F8E5M2] = {"f8e5m2", "float8_e5m2", "f8E5M2", TES_KIND_FLOAT, 8, 1},
    [TES_F8E8M0FNU] = {"f8e8m0fnu", "float8_e8m0fnu", "f8E8M0FNU", TES_KIND_FLOAT, 8, 1},
    [TES_F16] = {"f16", "float16", "f16", TES_KIND_FLOAT, 16, 2},
    [TES_BF16] = {"bf16", "bfloat16", "bf16", TES_KIND_FLOAT, 16, 2},
    [TES_TF32] = {"tf32", NULL, "tf32", TES_KIND_FLOAT, 32, 4},
    [TES_F32] = {"f32", "float32", "f32", TES_KIND_FLOAT, 32, 4},
    [TES_F64] = {"f64", "float64", "f64", TES_KIND_FLOAT, 64, 8},
    [TES_INDEX] = {"index", NULL, "index", TES_KIND_SIGNED, 64, 8},
    [TES_SEMAPHORE] = {"sem", NULL, "!tpu.semaphore", TES_KIND_SYNC, 32, 4},
    [TES_DMA_SEMAPHORE] = {"dma_sem", NULL, "!tpu.dma_semaphore", TES_KIND_SYNC, 32, 4},
    [TES_BARRIER] = {"barrier", NULL, "!hopper.barrier", TES_KIND_SYNC, 64, 8},
};

const tes_dtype_info_t* tes_dtype_info(tes_dtype_t dtype) { return &infos[dtype]; }

bool tes_dtype_from_name(const char* name, tes_dtype_t* out_dtype) {
  for (int i = 0; i < TES_DTYPE_COUNT; i++) {
    if (tes_streq(name, infos[i].name) || (infos[i].numpy && tes_streq(name, infos[i].numpy))) {
      *out_dtype = (tes_dtype_t)i;
      return true;
    }
  }
  return false;
}

// A signed float of under 32 bits. The codes are magnitudes, without the sign bit.
typedef struct {
  int mantissa_bits;
  int bias;
  uint64_t largest;
  uint64_t overflow;  // what a larger value becomes
  uint64_t nan;
  bool has_infinity;  // as the code after `largest`
  bool nan_is_negative_zero;
} format_t;

static const format_t formats[TES_DTYPE_COUNT] = {
    [TES_F4E2M1FN] = {1, 1, 0x7, 0x7, 0x8, false, false},
    [TES_F8E4M3FN] = {3, 7, 0x7e, 0x7f, 0x7f, false, false},
    [TES_F8E4M3B11FNUZ] = {3, 11, 0x7f, 0x80, 0x80, false, true},
    [TES_F8E5M2] = {2, 15, 0x7b, 0x7c, 0x7e, true, false},
    [TES_F16] = {10, 15, 0x7bff, 0x7c00, 0x7e00, true, false},
    [TES_BF16] = {7, 127, 0x7f7f, 0x7f80, 0x7fc0, true, false},
};

static double decode_small(const format_t* format, uint64_t sign_bit, uint64_t bits) {
  uint64_t code = bits & (sign_bit - 1);
  double sign = bits & sign_bit ? -1 : 1;
  if (format->nan_is_negative_zero && bits == sign_bit) return NAN;
  if (format->has_infinity && code == format->largest + 1) return sign * INFINITY;
  if (code > format->largest) return copysign(NAN, sign);
  uint64_t one = (uint64_t)1 << format->mantissa_bits;
  int exponent = (int)(code / one);
  uint64_t significand = exponent ? one + code % one : code;
  return sign *
         ldexp((double)significand, TES_MAX(exponent, 1) - format->bias - format->mantissa_bits);
}

static uint64_t encode_small(const format_t* format, uint64_t sign_bit, double value) {
  uint64_t sign = signbit(value) ? sign_bit : 0;
  if (isnan(value)) return sign | format->nan;
  if (isinf(value)) return sign | format->overflow;
  int lowest = 1 - format->bias;
  int exponent = value == 0 ? lowest : TES_MAX(ilogb(value), lowest);
  // Codes are consecutive across exponents, so a significand that rounds up carries by itself.
  uint64_t code = ((uint64_t)(exponent - lowest) << format->mantissa_bits) +
                  (uint64_t)rint(ldexp(fabs(value), format->mantissa_bits - exponent));
  if (code > format->largest) return sign | format->overflow;
  return code == 0 && format->nan_is_negative_zero ? 0 : sign | code;
}

// f8e8m0fnu is an exponent alone: it has no sign and no zero, and 255 is NaN.
static uint64_t encode_power_of_two(double value) {
  if (!(value > 0) || isinf(value)) return 255;
  int exponent = ilogb(value);
  exponent += value >= ldexp(1.5, exponent);
  return (uint64_t)TES_MIN(TES_MAX(exponent + 127, 0), 255);
}

typedef union {
  float f32;
  double f64;
  uint32_t u32;
  uint64_t u64;
} word_t;

static uint64_t top_bit(tes_dtype_t dtype) { return (uint64_t)1 << (infos[dtype].bits - 1); }

double tes_float_decode(tes_dtype_t dtype, uint64_t bits) {
  if (dtype == TES_F64) return (word_t){.u64 = bits}.f64;
  if (dtype == TES_F32 || dtype == TES_TF32) return (word_t){.u32 = (uint32_t)bits}.f32;
  if (dtype == TES_F8E8M0FNU) return bits == 255 ? NAN : ldexp(1, (int)bits - 127);
  return decode_small(&formats[dtype], top_bit(dtype), bits);
}

uint64_t tes_float_encode(tes_dtype_t dtype, double value) {
  if (dtype == TES_F64) return (word_t){.f64 = value}.u64;
  if (dtype == TES_F32 || dtype == TES_TF32) return (word_t){.f32 = (float)value}.u32;
  if (dtype == TES_F8E8M0FNU) return encode_power_of_two(value);
  return encode_small(&formats[dtype], top_bit(dtype), value);
}

double tes_element_load(tes_dtype_t dtype, const void* element) {
  uint64_t bits = 0;
  memcpy(&bits, element, (size_t)infos[dtype].bytes);
  bits &= 2 * top_bit(dtype) - 1;
  if (infos[dtype].kind == TES_KIND_FLOAT) return tes_float_decode(dtype, bits);
  if (infos[dtype].kind == TES_KIND_UNSIGNED) return (double)bits;
  return (double)(int64_t)((bits ^ top_bit(dtype)) - top_bit(dtype));
}

static uint64_t wrap_to_integer(double value) {
  if (!isfinite(value)) return 0;
  uint64_t magnitude = (uint64_t)fmod(fabs(value), 0x1p64);
  return value < 0 ? -magnitude : magnitude;
}

void tes_element_store(tes_dtype_t dtype, void* element, double value) {
  uint64_t bits = dtype == TES_BOOL           ? value != 0
                  : tes_dtype_is_float(dtype) ? tes_float_encode(dtype, value)
                                              : wrap_to_integer(value);
  bits &= 2 * top_bit(dtype) - 1;
  memcpy(element, &bits, (size_t)infos[dtype].bytes);
}
