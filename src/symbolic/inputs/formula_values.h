// A formula (src/ir/formula.h) on given arrays. It needs no JAX, and so takes no time to start.

#ifndef TESSERA_SYMBOLIC_INPUTS_FORMULA_VALUES_H_
#define TESSERA_SYMBOLIC_INPUTS_FORMULA_VALUES_H_

#include "src/ir/formula.h"

// Sets `out_reads[i]` for each operand that a result depends on.
void tes_formula_find_reads(const tes_formula_t* formula, bool* out_reads);

// Fills each result's room, as a tes_array_t holds elements. `operands` has NULL for one without
// values. False if a result depends on such an operand, on a value that is not known, or on a float
// that was rounded; the rooms then hold anything.
bool tes_formula_compute(const tes_formula_t* formula, const void* const* operands,
                         void* const* out_results);

// Whether the only result, a boolean, is known to be `value` in every element. It is never stored.
bool tes_formula_is_always(const tes_formula_t* formula, const void* const* operands, bool value);

#endif  // TESSERA_SYMBOLIC_INPUTS_FORMULA_VALUES_H_
