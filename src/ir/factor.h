// What an integer is known to be a multiple of: the one analysis of divisibility. The language asks
// it whether a window can hang over an edge, a TPU whether a slice is aligned, and Hopper how wide
// an access may be.
//
// It follows the value back through sums, products, shifts, choices, loop counters and the user's
// `multiple_of`, which the machine checks. It looks at a bounded number of ops and keeps no state,
// so a question is cheap on any expression, and giving up only makes the answer smaller.

#ifndef TESSERA_IR_FACTOR_H_
#define TESSERA_IR_FACTOR_H_

#include <stdint.h>

#include "mlir-c/IR.h"

// A number that always divides `value`: 1 if nothing is known, and 0 if the value is zero.
int64_t tes_value_factor(MlirValue value);

#endif  // TESSERA_IR_FACTOR_H_
