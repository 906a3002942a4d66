// Making test inputs, and judging outputs.

#ifndef TESSERA_TESTING_ARRAYS_H_
#define TESSERA_TESTING_ARRAYS_H_

#include "src/base/array.h"

// Floats lie in [-1, 1], and integers fit in four bits. A seed gives the same on every machine.
void tes_test_randomize(tes_array_t* array, uint64_t seed);

// An element matches if |actual - expected| <= absolute + relative * |expected|. A negative field
// means the default of the output's type, which is zero for integers.
typedef struct {
  double relative;
  double absolute;
} tes_tolerance_t;

// `expected` may have another numeric type. NaN matches only NaN. A mismatch is TES_FINDING, with
// a message that says how many elements differ, which is the worst, and where they lie.
tes_status_t tes_test_compare(tes_diag_t* diag, const char* name, const tes_array_t* actual,
                              const tes_array_t* expected, tes_tolerance_t tolerance);

#endif  // TESSERA_TESTING_ARRAYS_H_
