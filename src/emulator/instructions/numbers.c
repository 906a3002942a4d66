// The emulator's own number formats. They share no code with src/base/dtype.c, which the machine
// uses, so that each can check the other.

#include "src/emulator/instructions/numbers.h"

#include <math.h>

typedef struct {
  int mantissa_bits;
  int exponent_bits;
  int shift;            // of the number within its register
  bool lacks_infinity;  // its top exponent holds numbers, and one NaN
} format_t;

static const format_t formats[TES_PTX_TYPE_COUNT] = {
    [TES_PTX_F16] = {10, 5, 0, false},  [TES_PTX_F16X2] = {10, 5, 0, false},
    [TES_PTX_BF16] = {7, 8, 0, false},  [TES_PTX_BF16X2] = {7, 8, 0, false},
    [TES_PTX_E4M3] = {3, 4, 0, true},   [TES_PTX_E4M3X2] = {3, 4, 0, true},
    [TES_PTX_E5M2] = {2, 5, 0, false},  [TES_PTX_E5M2X2] = {2, 5, 0, false},
    [TES_PTX_F32] = {23, 8, 0, false},  [TES_PTX_TF32] = {10, 8, 13, false},
    [TES_PTX_F64] = {52, 11, 0, false},
};

static int min_exponent(format_t format) { return 2 - (1 << (format.exponent_bits - 1)); }

double tes_emu_round_to_integer(double value, tes_ptx_rounding_t rounding) {
  static double (*const functions[])(double) = {
      [TES_PTX_NEAREST_EVEN] = rint, [TES_PTX_TOWARD_ZERO] = trunc,  [TES_PTX_DOWN] = floor,
      [TES_PTX_UP] = ceil,           [TES_PTX_NEAREST_AWAY] = round,
  };
  return functions[rounding](value);
}

// The bits of `value` in `format`. Its mantissa is shifted so that the format's last place is 1,
// which serves subnormal numbers too; what is added before the shift decides the rounding.
__attribute__((always_inline)) static inline uint64_t narrow(format_t format, double value,
                                                             tes_ptx_rounding_t rounding,
                                                             bool saturates) {
  const uint64_t one = 1;
  uint64_t wide;
  memcpy(&wide, &value, sizeof wide);
  uint64_t sign_bit = one << (format.mantissa_bits + format.exponent_bits);
  uint64_t not_finite = sign_bit - (format.lacks_infinity ? 1 : one << format.mantissa_bits);
  bool is_negative = wide >> 63;
  int64_t field = (int64_t)(wide >> 52 & 0x7ff);
  uint64_t mantissa = (wide & ((one << 52) - 1)) | (uint64_t)(field != 0) << 52;
  int64_t exponent = TES_MAX(field - 1023, min_exponent(format));
  int64_t shift = TES_MIN(52 - format.mantissa_bits + exponent - (field - 1023), 62);
  uint64_t half = one << (shift - 1);
  bool is_outward = rounding == (is_negative ? TES_PTX_DOWN : TES_PTX_UP);
  uint64_t push = is_outward ? 2 * half - 1 : 0;
  if (rounding == TES_PTX_NEAREST_EVEN) push = half - 1 + (mantissa >> shift & 1);
  if (rounding == TES_PTX_NEAREST_AWAY) push = half;
  // The mantissa's leading one, and any carry out of it, add themselves to the exponent field.
  uint64_t bits = ((uint64_t)(exponent - min_exponent(format)) << format.mantissa_bits) +
                  ((mantissa + push) >> shift);
  bool only_truncates = rounding != TES_PTX_NEAREST_EVEN && !push;
  bool stays_finite = saturates || (only_truncates && field != 0x7ff);
  bits = (is_negative ? sign_bit : 0) | (bits < not_finite ? bits : not_finite - stays_finite);
  return (isnan(value) ? sign_bit - 1 : bits) << format.shift;
}

uint64_t tes_emu_round(tes_ptx_type_t type, double value, tes_ptx_rounding_t rounding) {
  if (type != TES_PTX_F64) return narrow(formats[type], value, rounding, false);
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

// As tes_emu_f16 does it.
static inline float from_e4m3(uint32_t bits) {
  uint32_t scaled = tes_emu_f32_bits(tes_emu_f32((bits & 0x7f) << 20) * 0x1p120F);
  uint32_t nan = -(uint32_t)((bits & 0x7f) == 0x7f) & 0x7fc00000;
  return tes_emu_f32(scaled | nan | (bits & 0x80) << 24);
}

double tes_emu_real(tes_ptx_type_t type, uint64_t bits) {
  format_t format = formats[type];
  uint32_t low = (uint32_t)bits;
  if (type == TES_PTX_F64) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  if (format.exponent_bits == 8) return tes_emu_f32(format.mantissa_bits == 7 ? low << 16 : low);
  return format.lacks_infinity ? from_e4m3(low) : tes_emu_f16(low << (10 - format.mantissa_bits));
}

#define WIDEN_EACH(element_type, expression)                    \
  for (size_t i = 0; i < count; i++) {                          \
    element_type x;                                             \
    memcpy(&x, (const uint8_t*)bytes + i * sizeof x, sizeof x); \
    out_values[i] = (expression);                               \
  }

TES_EMU_VECTORISED static void widen(tes_ptx_type_t type, const void* restrict bytes, size_t count,
                                     float* restrict out_values) {
  if (type == TES_PTX_F16) WIDEN_EACH(uint16_t, tes_emu_f16(x))
  if (type == TES_PTX_BF16) WIDEN_EACH(uint16_t, tes_emu_f32((uint32_t)x << 16))
  if (type == TES_PTX_TF32) WIDEN_EACH(uint32_t, tes_emu_f32(x & ~0x1fffU))
  if (type == TES_PTX_E4M3) WIDEN_EACH(uint8_t, from_e4m3(x))
  if (type == TES_PTX_E5M2) WIDEN_EACH(uint8_t, tes_emu_f16((uint32_t)x << 8))
  if (type == TES_PTX_S8) WIDEN_EACH(int8_t, x)
  if (type == TES_PTX_U8) WIDEN_EACH(uint8_t, x)
}

void tes_emu_widen(tes_ptx_type_t type, const void* bytes, size_t count, float* out_values) {
  if (tes_ptx_bits(type) > 4) {
    widen(type, bytes, count, out_values);
    return;
  }
  for (size_t i = 0; i < count; i++) {
    uint64_t nibble = ((const uint8_t*)bytes)[i / 2] >> 4 * (i % 2);
    out_values[i] = (float)(int64_t)tes_emu_extend(nibble, 4, tes_ptx_is_signed(type));
  }
}

void tes_emu_widen_slot(tes_ptx_type_t type, const tes_emu_values_t* slot, float* out_values) {
  uint32_t words[TES_EMU_WARP_SIZE];
  TES_EMU_EACH_THREAD(t) words[t] = (uint32_t)slot->thread[t];
  tes_emu_widen(type, words, 8 * sizeof words / (size_t)tes_ptx_bits(type), out_values);
}

void tes_emu_read_integers(const tes_emu_step_t* step, int operand, tes_ptx_type_t type,
                           tes_emu_values_t* restrict out_values) {
  const uint64_t* in = tes_emu_in(step, operand);
  int bits = tes_ptx_bits(type);
  bool is_signed = tes_ptx_is_signed(type);
  uint64_t flip = step->instruction->operands[operand].is_negated;
  TES_EMU_EACH_THREAD(t) out_values->thread[t] = tes_emu_extend(in[t] ^ flip, bits, is_signed);
}

__attribute__((always_inline)) static inline void flush_subnormals(const tes_emu_step_t* step,
                                                                   tes_ptx_type_t type,
                                                                   tes_emu_reals_t* values) {
  const tes_ptx_words_t* words = &step->instruction->words;
  if (!tes_ptx_has(words, TES_PTX_FTZ)) return;
  // A conversion flushes only on its f32 side.
  if (words->type_count > 1 && !words->comparison && type != TES_PTX_F32) return;
  double smallest = ldexp(1, min_exponent(formats[type]));
  TES_EMU_EACH_THREAD(t) values->thread[t] *= fabs(values->thread[t]) < smallest ? 0 : 1;
}

TES_EMU_VECTORISED static void read_reals(const tes_emu_step_t* step, int operand,
                                          tes_ptx_type_t type, int part,
                                          tes_emu_reals_t* restrict out_values) {
  const uint64_t* in = tes_emu_in(step, operand);
  double* out = out_values->thread;
  if (type == TES_PTX_F64) {
    memcpy(out, in, sizeof *out_values);
  } else if (tes_ptx_bits(type) / tes_emu_parts(type) == 32) {
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_f32((uint32_t)in[t]);
  } else if (formats[type].exponent_bits == 8) {
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_f32((uint32_t)(in[t] >> 16 * part) << 16);
  } else if (formats[type].mantissa_bits == 10) {
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_f16((uint32_t)(in[t] >> 16 * part));
  } else {
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_real(type, in[t] >> 8 * part);
  }
  flush_subnormals(step, type, out_values);
}

TES_EMU_VECTORISED static void pack_reals(const tes_emu_step_t* step,
                                          tes_emu_reals_t* restrict values, int part,
                                          tes_emu_values_t* restrict result) {
  const tes_ptx_words_t* words = &step->instruction->words;
  tes_ptx_type_t type = words->types[0];
  double* in = values->thread;
  if (tes_ptx_has(words, TES_PTX_SAT)) TES_EMU_EACH_THREAD(t) in[t] = fmin(fmax(in[t], 0), 1);
  if (tes_ptx_has(words, TES_PTX_RELU)) TES_EMU_EACH_THREAD(t) in[t] = in[t] < 0 ? 0 : in[t];
  flush_subnormals(step, type, values);
  bool saturates = tes_ptx_has(words, TES_PTX_SATFINITE);
  if (type == TES_PTX_F64) {
    memcpy(result, values, sizeof *result);
  } else if (type == TES_PTX_F32 && words->rounding == TES_PTX_NEAREST_EVEN) {
    TES_EMU_EACH_THREAD(t) result->thread[t] = tes_emu_f32_bits((float)in[t]);
  } else if (tes_ptx_bits(type) == 16 * tes_emu_parts(type) &&
             words->rounding == TES_PTX_NEAREST_EVEN && !saturates) {
    // The commonest case, with so much constant that it vectorises.
    format_t format = {formats[type].mantissa_bits, formats[type].exponent_bits, 0, false};
    TES_EMU_EACH_THREAD(t) {
      result->thread[t] |= narrow(format, in[t], TES_PTX_NEAREST_EVEN, false) << 16 * part;
    }
  } else {
    int shift = part * tes_ptx_bits(type) / 2;
    TES_EMU_EACH_THREAD(t) {
      result->thread[t] |= narrow(formats[type], in[t], words->rounding, saturates) << shift;
    }
  }
}

void tes_emu_read_reals(const tes_emu_step_t* step, int operand, tes_ptx_type_t type, int part,
                        tes_emu_reals_t* out_values) {
  read_reals(step, operand, type, part, out_values);
}

void tes_emu_pack_reals(const tes_emu_step_t* step, tes_emu_reals_t* values, int part,
                        tes_emu_values_t* result) {
  pack_reals(step, values, part, result);
}
