#include "src/machine/core/numbers.h"

#include <math.h>

#define QUIET_NAN 0x7fc00000U

int tes_number_bits(tes_dtype_t dtype) {
  if (dtype == TES_BOOL) return 1;
  return dtype == TES_INDEX || dtype == TES_TF32 ? 32 : tes_dtype_bits(dtype);
}

static tes_word_t decode_small(tes_dtype_t dtype, uint32_t raw) {
  double value = tes_float_decode(dtype, raw);
  return isnan(value) ? (tes_word_t){.u = QUIET_NAN | raw} : (tes_word_t){.f = (float)value};
}

static uint32_t encode_small(tes_dtype_t dtype, tes_word_t word) {
  uint32_t payload = word.u & tes_low_bits(tes_number_bits(dtype));
  if (isnan(word.f) && isnan(tes_float_decode(dtype, payload))) return payload;
  return (uint32_t)tes_float_encode(dtype, word.f);
}

TES_VECTORIZED static void sign_extend(tes_word_t* words, int64_t count, int bits) {
  for (int64_t i = 0; i < count; i++) {
    words[i].i = (int32_t)(words[i].u << (32 - bits)) >> (32 - bits);
  }
}

TES_VECTORIZED static void round_to_bf16(tes_word_t* words, int64_t count) {
  for (int64_t i = 0; i < count; i++) words[i].u = (uint32_t)tes_bf16_from_float(words[i].f) << 16;
}

void tes_numbers_from_raw(tes_dtype_t dtype, tes_word_t* words, int64_t count) {
  int bits = tes_number_bits(dtype);
  if (bits == 32) return;
  if (!tes_dtype_is_float(dtype)) {
    sign_extend(words, count, bits);
  } else if (dtype == TES_BF16) {
    for (int64_t i = 0; i < count; i++) words[i].u <<= 16;
  } else {
    uint32_t mask = tes_low_bits(bits);
    for (int64_t i = 0; i < count; i++) words[i] = decode_small(dtype, words[i].u & mask);
  }
}

void tes_numbers_to_raw(tes_dtype_t dtype, tes_word_t* words, int64_t count) {
  int bits = tes_number_bits(dtype);
  if (bits == 32) return;
  if (!tes_dtype_is_float(dtype)) {
    for (int64_t i = 0; i < count; i++) words[i].u &= tes_low_bits(bits);
  } else if (dtype == TES_BF16) {
    for (int64_t i = 0; i < count; i++) words[i].u >>= 16;
  } else {
    for (int64_t i = 0; i < count; i++) words[i].u = encode_small(dtype, words[i]);
  }
}

void tes_numbers_narrow(tes_dtype_t dtype, tes_word_t* words, int64_t count) {
  int bits = tes_number_bits(dtype);
  if (bits == 32) return;
  if (!tes_dtype_is_float(dtype)) {
    sign_extend(words, count, bits);
  } else if (dtype == TES_BF16) {
    round_to_bf16(words, count);
  } else {
    for (int64_t i = 0; i < count; i++) {
      words[i] = decode_small(dtype, (uint32_t)tes_float_encode(dtype, words[i].f));
    }
  }
}

TES_VECTORIZED static void fill(tes_word_t* words, int64_t count, uint32_t bits) {
  for (int64_t i = 0; i < count; i++) words[i].u = bits;
}

void tes_numbers_fill(tes_word_t* words, int64_t count, uint32_t bits) { fill(words, count, bits); }

uint32_t tes_number_unwritten(tes_dtype_t dtype) {
  if (tes_dtype_is_float(dtype)) return (uint32_t)tes_float_encode(dtype, NAN);
  return 1U << (tes_number_bits(dtype) - 1);
}
