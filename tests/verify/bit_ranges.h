// Regions spelled out as plain lists of bit ranges, for the brute-force search.

#ifndef TESSERA_TESTS_VERIFY_BIT_RANGES_H_
#define TESSERA_TESTS_VERIFY_BIT_RANGES_H_

#include "src/trace/trace.h"

typedef struct bit_ranges_t bit_ranges_t;

typedef struct {
  tes_id_t region;
  uint32_t sets;  // its bits, or else clears them
} bit_change_t;

bit_ranges_t* bit_ranges_create(tes_arena_t* arena, const tes_trace_t* trace);

bool bit_ranges_overlap(bit_ranges_t* ranges, tes_id_t region, tes_id_t other);

// Whether every bit of `region` is set after `changes`, which are all to its buffer.
bool bit_ranges_all_set(bit_ranges_t* ranges, tes_id_t region, bool at_first,
                        const bit_change_t* changes, size_t count);

#endif  // TESSERA_TESTS_VERIFY_BIT_RANGES_H_
