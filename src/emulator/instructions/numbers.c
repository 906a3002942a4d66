// The emulator's own number formats. They share no code with src/base/dtype.c, which the machine
// uses, so that each can check the other.

#include "src/emulator/instructions/numbers.h"

#include <math.h>

typedef struct {
  int mantissa_bits;
  int exponent_bits;
  int shift;  // of the number within its register
} format_t;

static const format_t formats[TES_PTX_TYPE_COUNT] = {
    [TES_PTX_F16] = {10, 5, 0},   [TES_PTX_F16X2] = {10, 5, 0}, [TES_PTX_BF16] = {7, 8, 0},
    [TES_PTX_BF16X2] = {7, 8, 0}, [TES_PTX_F32] = {23, 8, 0},   [TES_PTX_TF32] = {10, 8, 13},
    [TES_PTX_F64] = {52, 11, 0},
};

static int min_exponent(format_t format) { return 2 - (1 << (format.exponent_bits - 1)); }

double tes_emu_round_to_integer(double value, tes_ptx_rounding_t rounding) {
  static double (*const functions[])(double) = {
      [TES_PTX_NEAREST_EVEN] = rint, [TES_PTX_TOWARD_ZERO] = trunc,  [TES_PTX_DOWN] = floor,
      [TES_PTX_UP] = ceil,           [TES_PTX_NEAREST_AWAY] = round,
  };
  return functions[rounding](value);
}

// The bits of `value` in `format`. It is scaled so that the format's last place is 1, and rounded
// to an integer there, which serves subnormal numbers too.
static uint64_t narrow(format_t format, double value, tes_ptx_rounding_t rounding) {
  uint64_t sign_bit = (uint64_t)1 << (format.mantissa_bits + format.exponent_bits);
  uint64_t infinity = sign_bit - ((uint64_t)1 << format.mantissa_bits);
  uint64_t sign = signbit(value) ? sign_bit : 0;
  if (isnan(value)) return sign_bit - 1;
  if (isinf(value)) return sign | infinity;
  if (value == 0) return sign;
  int exponent = TES_MAX(ilogb(value), min_exponent(format));
  double units = tes_emu_round_to_integer(ldexp(value, format.mantissa_bits - exponent), rounding);
  // The mantissa's leading one, and any carry out of it, add themselves to the exponent field.
  uint64_t bits =
      ((uint64_t)(exponent - min_exponent(format)) << format.mantissa_bits) + (uint64_t)fabs(units);
  bool stays_finite =
      rounding == TES_PTX_TOWARD_ZERO || rounding == (sign ? TES_PTX_UP : TES_PTX_DOWN);
  return sign | (bits < infinity ? bits : infinity - stays_finite);
}

uint64_t tes_emu_round(tes_ptx_type_t type, double value, tes_ptx_rounding_t rounding) {
  if (type != TES_PTX_F64) return narrow(formats[type], value, rounding) << formats[type].shift;
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

void tes_emu_read_integers(const tes_emu_step_t* step, int operand, tes_ptx_type_t type,
                           tes_emu_values_t* restrict out_values) {
  const uint64_t* in = tes_emu_in(step, operand);
  int bits = tes_ptx_bits(type);
  bool is_signed = tes_ptx_is_signed(type);
  uint64_t flip = step->instruction->operands[operand].is_negated;
  TES_EMU_EACH_THREAD(t) out_values->thread[t] = tes_emu_extend(in[t] ^ flip, bits, is_signed);
}

static void flush_subnormals(const tes_emu_step_t* step, tes_ptx_type_t type,
                             tes_emu_reals_t* values) {
  if (!tes_ptx_has(&step->instruction->words, TES_PTX_FTZ)) return;
  double smallest = ldexp(1, min_exponent(formats[type]));
  TES_EMU_EACH_THREAD(t) values->thread[t] *= fabs(values->thread[t]) < smallest ? 0 : 1;
}

void tes_emu_read_reals(const tes_emu_step_t* step, int operand, tes_ptx_type_t type, int part,
                        tes_emu_reals_t* restrict out_values) {
  const uint64_t* in = tes_emu_in(step, operand);
  double* out = out_values->thread;
  if (type == TES_PTX_F64) {
    memcpy(out, in, sizeof *out_values);
  } else if (tes_ptx_bits(type) / tes_emu_parts(type) == 32) {
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_f32((uint32_t)in[t]);
  } else if (formats[type].exponent_bits == 8) {
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_f32((uint32_t)(in[t] >> 16 * part) << 16);
  } else {
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_f16((uint32_t)(in[t] >> 16 * part));
  }
  flush_subnormals(step, type, out_values);
}

void tes_emu_pack_reals(const tes_emu_step_t* step, tes_emu_reals_t* restrict values, int part,
                        tes_emu_values_t* restrict result) {
  const tes_ptx_words_t* words = &step->instruction->words;
  tes_ptx_type_t type = words->types[0];
  double* in = values->thread;
  if (tes_ptx_has(words, TES_PTX_SAT)) TES_EMU_EACH_THREAD(t) in[t] = fmin(fmax(in[t], 0), 1);
  if (tes_ptx_has(words, TES_PTX_RELU)) TES_EMU_EACH_THREAD(t) in[t] = in[t] < 0 ? 0 : in[t];
  flush_subnormals(step, type, values);
  if (type == TES_PTX_F32 && words->rounding == TES_PTX_NEAREST_EVEN) {
    TES_EMU_EACH_THREAD(t) result->thread[t] = tes_emu_f32_bits((float)in[t]);
  } else {
    TES_EMU_EACH_THREAD(t)
    result->thread[t] |= tes_emu_round(type, in[t], words->rounding) << 16 * part;
  }
}
