// Seeded random numbers, by SplitMix64. They are the same on every computer.

#ifndef TESSERA_SYMBOLIC_INPUTS_RANDOM_H_
#define TESSERA_SYMBOLIC_INPUTS_RANDOM_H_

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t state;  // any seed
} tes_random_t;

static inline uint64_t tes_random_mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

static inline uint64_t tes_random_bits(tes_random_t* random) {
  return tes_random_mix(random->state += 0x9e3779b97f4a7c15);
}

// In [0, count), for a positive count.
static inline int64_t tes_random_below(tes_random_t* random, int64_t count) {
  return (int64_t)(tes_random_bits(random) % (uint64_t)count);
}

// Both ends are included.
static inline int64_t tes_random_between(tes_random_t* random, int64_t low, int64_t high) {
  return low + tes_random_below(random, high - low + 1);
}

static inline bool tes_random_percent(tes_random_t* random, int chance) {
  return tes_random_below(random, 100) < chance;
}

static inline void tes_random_shuffle(tes_random_t* random, int64_t* items, int64_t count) {
  for (int64_t i = count - 1; i > 0; i--) {
    int64_t other = tes_random_below(random, i + 1);
    int64_t item = items[i];
    items[i] = items[other];
    items[other] = item;
  }
}

#endif  // TESSERA_SYMBOLIC_INPUTS_RANDOM_H_
