// Small arithmetic on sizes and offsets.

#ifndef TESSERA_BASE_INTEGERS_H_
#define TESSERA_BASE_INTEGERS_H_

#include <stdint.h>

// The greatest common divisor of the two magnitudes. Everything divides 0, so gcd(0, b) is |b|.
static inline int64_t tes_gcd(int64_t a, int64_t b) {
  while (b != 0) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

// The first multiple of a positive `unit` that is no less than a `size` that is not negative.
static inline int64_t tes_round_up(int64_t size, int64_t unit) {
  return (size + unit - 1) / unit * unit;
}

#endif  // TESSERA_BASE_INTEGERS_H_
