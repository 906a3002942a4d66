// Between the bits in a slot and the numbers that they stand for.

#ifndef TESSERA_EMULATOR_INSTRUCTIONS_NUMBERS_H_
#define TESSERA_EMULATOR_INSTRUCTIONS_NUMBERS_H_

#include <string.h>

#include "src/emulator/core/state.h"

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
  if (magnitude >= 0x0f800000) scaled |= 0x7f800000;
  return tes_emu_f32(scaled | (bits & 0x8000) << 16);
}

// How many numbers one value of `type` packs.
static inline int tes_emu_parts(tes_ptx_type_t type) {
  return type == TES_PTX_F16X2 || type == TES_PTX_BF16X2 ? 2 : 1;
}

typedef struct {
  double thread[TES_EMU_WARP_SIZE];
} tes_emu_reals_t;

void tes_emu_read_integers(const tes_emu_step_t* step, int operand, tes_ptx_type_t type,
                           tes_emu_values_t* out_values);

// `part` picks a half of a packed pair. Obeys the instruction's .ftz.
void tes_emu_read_reals(const tes_emu_step_t* step, int operand, tes_ptx_type_t type, int part,
                        tes_emu_reals_t* out_values);

// Rounds to the instruction's first type and ORs the bits into part `part` of `result`. Obeys its
// rounding mode, .ftz, .sat and .relu.
void tes_emu_pack_reals(const tes_emu_step_t* step, tes_emu_reals_t* values, int part,
                        tes_emu_values_t* result);

// The bits of one number of `type`.
uint64_t tes_emu_round(tes_ptx_type_t type, double value, tes_ptx_rounding_t rounding);
double tes_emu_round_to_integer(double value, tes_ptx_rounding_t rounding);

#endif  // TESSERA_EMULATOR_INSTRUCTIONS_NUMBERS_H_
