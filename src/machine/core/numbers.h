// How elements are held in registers. Every float is held as the f32 of the same value, and every
// integer sign-extended to 32 bits, so true is -1. "Raw" bits are an element's own, zero-extended.

#ifndef TESSERA_MACHINE_CORE_NUMBERS_H_
#define TESSERA_MACHINE_CORE_NUMBERS_H_

#include <stdint.h>

#include "src/base/dtype.h"

typedef union {
  uint32_t u;
  int32_t i;
  float f;
} tes_word_t;

// For loops over tiles. No variant fuses a multiply with an add, so all give the same bits.
#if defined(__x86_64__)
#define TES_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define TES_VECTORIZED
#endif

// 1 for a boolean, 32 for an index.
int tes_number_bits(tes_dtype_t dtype);

static inline uint32_t tes_low_bits(int bits) { return bits >= 32 ? UINT32_MAX : (1U << bits) - 1; }

// In place. A NaN keeps its bits on the way there and back.
void tes_numbers_from_raw(tes_dtype_t dtype, tes_word_t* words, int64_t count);
void tes_numbers_to_raw(tes_dtype_t dtype, tes_word_t* words, int64_t count);

// Rounds, or wraps, the results of 32-bit arithmetic to a narrower type.
void tes_numbers_narrow(tes_dtype_t dtype, tes_word_t* words, int64_t count);

void tes_numbers_fill(tes_word_t* words, int64_t count, uint32_t bits);

// The raw bits that a simulation puts in unwritten memory: a NaN, or the lowest integer.
uint32_t tes_number_unwritten(tes_dtype_t dtype);

#endif  // TESSERA_MACHINE_CORE_NUMBERS_H_
