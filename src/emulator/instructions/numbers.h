// Between the bits in a slot and the numbers that they stand for.

#ifndef TESSERA_EMULATOR_INSTRUCTIONS_NUMBERS_H_
#define TESSERA_EMULATOR_INSTRUCTIONS_NUMBERS_H_

#include <math.h>
#include <string.h>

#include "src/emulator/core/state.h"

// Compiles a function for wider vectors too, and picks by the CPU when the program is loaded. No
// multiplication is fused with an addition, so the results are the same.
#if defined(__x86_64__) && !defined(__clang__)
#define TES_EMU_VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define TES_EMU_VECTORISED
#endif

// The low `bits` of a value, extended to 64.
static inline uint64_t tes_emu_extend(uint64_t value, int bits, bool is_signed) {
  uint64_t sign = (uint64_t)is_signed << (bits - 1);
  return ((value & (UINT64_MAX >> (64 - bits))) ^ sign) - sign;
}

static inline float tes_emu_f32(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t tes_emu_f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

// The exponent and mantissa move to an f32's places, and a product by 2^112 corrects the bias.
static inline float tes_emu_f16(uint32_t bits) {
  uint32_t magnitude = (bits & 0x7fff) << 13;
  uint32_t scaled = tes_emu_f32_bits(tes_emu_f32(magnitude) * 0x1p112F);
  uint32_t not_finite = -(uint32_t)(magnitude >= 0x0f800000) & 0x7f800000;
  return tes_emu_f32(scaled | not_finite | (bits & 0x8000) << 16);
}

// -0 is less than +0, and a NaN loses.
static inline double tes_emu_extreme(double a, double b, bool wants_less) {
  bool a_is_less = (a < b) | ((a == b) & (copysign(1, a) < 0));
  return (isnan(b) != 0) | (!isnan(a) & (a_is_less == wants_less)) ? a : b;
}

// An integer matrix product's s32 result, which wraps unless the instruction says .satfinite.
static inline uint64_t tes_emu_finish_sum(const tes_ptx_words_t* words, int64_t sum) {
  if (!tes_ptx_has(words, TES_PTX_SATFINITE)) return (uint64_t)sum;
  return (uint64_t)TES_MAX(TES_MIN(sum, INT32_MAX), INT32_MIN);
}

// How many numbers one value of `type` packs.
static inline int tes_emu_parts(tes_ptx_type_t type) {
  uint32_t pairs = TES_PTX_TYPE_RANGE(F16X2, BF16X2) | TES_PTX_TYPE_RANGE(E4M3X2, E5M2X2) |
                   TES_PTX_TYPE_RANGE(U16X2, S16X2);
  return 1 + (int)((pairs >> type) & 1);
}

typedef struct {
  double thread[TES_EMU_WARP_SIZE];
} tes_emu_reals_t;

// The float of `type` in the low bits; of a pair, the first.
double tes_emu_real(tes_ptx_type_t type, uint64_t bits);

// Reads `count` packed inputs of a matrix product: f16, bf16, tf32, fp8, or 8- or 4-bit integers.
void tes_emu_widen(tes_ptx_type_t type, const void* bytes, size_t count, float* out_values);

// The same for all that the threads hold in a 32-bit register, thread after thread.
void tes_emu_widen_slot(tes_ptx_type_t type, const tes_emu_values_t* slot, float* out_values);

void tes_emu_read_integers(const tes_emu_step_t* step, int operand, tes_ptx_type_t type,
                           tes_emu_values_t* out_values);

// `part` picks a half of a packed pair. Obeys the instruction's .ftz.
void tes_emu_read_reals(const tes_emu_step_t* step, int operand, tes_ptx_type_t type, int part,
                        tes_emu_reals_t* out_values);

// Rounds to the instruction's first type and ORs the bits into part `part` of `result`. Obeys its
// rounding mode, .ftz, .sat, .satfinite and .relu.
void tes_emu_pack_reals(const tes_emu_step_t* step, tes_emu_reals_t* values, int part,
                        tes_emu_values_t* result);

// The bits of one number of `type`.
uint64_t tes_emu_round(tes_ptx_type_t type, double value, tes_ptx_rounding_t rounding);
double tes_emu_round_to_integer(double value, tes_ptx_rounding_t rounding);

#endif  // TESSERA_EMULATOR_INSTRUCTIONS_NUMBERS_H_
