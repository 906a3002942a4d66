// The arrays that a caller gives a program.
//
// They are global, as JAX sees them: one for each input, in the program's order, or none at all. An
// input that is left out, or whose `data` is NULL, is its example argument if it has one, and else
// a bare shape. The driver borrows the elements and never changes them.

#ifndef TESSERA_DRIVER_INPUTS_H_
#define TESSERA_DRIVER_INPUTS_H_

#include "src/driver/unit.h"

// The name of the program's input number `index`.
const char* tes_inputs_name(const tes_unit_t* unit, size_t index);

// Its name in a verdict. An input that its function gives no name has that of a kernel's reference,
// which another may have too. Those get their position.
const char* tes_inputs_distinct_name(const tes_unit_t* unit, size_t index, tes_arena_t* arena);

// Refuses a number of inputs that is neither the program's nor 0.
tes_status_t tes_inputs_check_count(const tes_unit_t* unit, size_t count);

// Gives an array for each of the program's inputs, in the diagnostics' arena. Refuses a wrong
// number of them, and values of another shape or type.
tes_status_t tes_inputs_complete(const tes_unit_t* unit, tes_arrays_t given,
                                 tes_arrays_t* out_inputs);

// Refuses complete inputs of which one is a bare shape. `advice` ends the message.
tes_status_t tes_inputs_require_values(const tes_unit_t* unit, tes_arrays_t inputs,
                                       const char* advice);

#endif  // TESSERA_DRIVER_INPUTS_H_
