// Seeded inputs that meet a program's precondition, for a test that would else take random ones.

#ifndef TESSERA_DRIVER_VALID_INPUTS_H_
#define TESSERA_DRIVER_VALID_INPUTS_H_

#include "src/driver/unit.h"

// `inputs` has values for each of the program's. This overwrites the elements of those that are
// `is_free`, of integers or booleans, and read by the precondition, so that all together meet it.
// It does nothing if there are none such.
tes_status_t tes_inputs_make_valid(const tes_unit_t* unit, uint64_t seed, const bool* is_free,
                                   tes_arrays_t inputs);

#endif  // TESSERA_DRIVER_VALID_INPUTS_H_
