// Gates and words of bits, as clauses for CaDiCaL. A gate on constants folds, and one that exists
// already is used again, so a word may be made wider than it needs to be at little cost.

#ifndef TESSERA_SYMBOLIC_TERMS_CIRCUIT_H_
#define TESSERA_SYMBOLIC_TERMS_CIRCUIT_H_

#include <ccadical.h>

#include "src/base/map.h"
#include "src/symbolic/terms/table.h"

// A variable of the solver, or its negative for its negation.
typedef int tes_literal_t;
enum { TES_LITERAL_TRUE = 1, TES_LITERAL_FALSE = -1 };

typedef struct {
  tes_arena_t* arena;
  CCaDiCaL* sat;
  tes_literal_t last;
  tes_map_t gates;  // by their kind and inputs
} tes_circuit_t;

// Two's complement, lowest bit first. The last bit is the sign, and stands for all above it.
typedef struct {
  int width;
  const tes_literal_t* bits;
} tes_bits_t;

static inline tes_literal_t tes_bit(tes_bits_t word, int index) {
  return word.bits[index < word.width ? index : word.width - 1];
}

tes_literal_t tes_circuit_input(tes_circuit_t* c);
void tes_circuit_require(tes_circuit_t* c, tes_literal_t a);
tes_literal_t tes_circuit_and(tes_circuit_t* c, tes_literal_t a, tes_literal_t b);
tes_literal_t tes_circuit_all(tes_circuit_t* c, const tes_literal_t* inputs, size_t count);

int tes_bits_needed(tes_sym_interval_t interval);

tes_bits_t tes_bits_constant(tes_circuit_t* c, int64_t value);
tes_bits_t tes_bits_of_truth(tes_circuit_t* c, tes_literal_t truth);
tes_bits_t tes_bits_input(tes_circuit_t* c, tes_sym_interval_t interval);  // any value in it

// The word's bits from `first` on, for a value that is known to be in `interval`.
tes_bits_t tes_bits_take(tes_circuit_t* c, tes_bits_t word, int first, tes_sym_interval_t interval);

// These keep `width` bits of the result.
tes_bits_t tes_bits_add_scaled(tes_circuit_t* c, tes_bits_t a, tes_bits_t b, int64_t factor,
                               int width);
tes_bits_t tes_bits_multiply(tes_circuit_t* c, tes_bits_t a, tes_bits_t b, int width);
tes_bits_t tes_bits_and(tes_circuit_t* c, tes_bits_t a, tes_bits_t b, int width);
tes_bits_t tes_bits_choose(tes_circuit_t* c, tes_literal_t condition, tes_bits_t a, tes_bits_t b,
                           int width);

tes_literal_t tes_bits_at_most(tes_circuit_t* c, tes_bits_t a, tes_bits_t b);
tes_literal_t tes_bits_equal(tes_circuit_t* c, tes_bits_t a, tes_bits_t b);

#endif  // TESSERA_SYMBOLIC_TERMS_CIRCUIT_H_
