// A running sum of a histogram counts each index in one bin after another: (x == 0) + (x == 1) +
// (x == 2). Said as 0 <= x <= 2, that takes fewer gates, and its interval shows that x counts once.
// jnp.repeat is such a sum, and its result is then plainly in range.

#ifndef TESSERA_SYMBOLIC_INPUTS_COUNTS_H_
#define TESSERA_SYMBOLIC_INPUTS_COUNTS_H_

#include "src/symbolic/terms/sym.h"

// A term of the same value.
tes_sym_t tes_merge_counts(tes_sym_table_t* t, tes_sym_t sum);

#endif  // TESSERA_SYMBOLIC_INPUTS_COUNTS_H_
