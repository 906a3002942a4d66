// Poison as the host moves it between whole memories; machine.h describes marks. A `loc` must
// outlive the machine.

#ifndef TESSERA_MACHINE_CORE_MARKS_H_
#define TESSERA_MACHINE_CORE_MARKS_H_

#include "src/machine/core/state.h"

// Values and poison, between memories of as many elements. Values that `source` lacks are unknown.
tes_status_t tes_marks_copy_memory(tes_machine_t* machine, tes_memory_t* target,
                                   const tes_memory_t* source, const tes_loc_t* loc);

// Gives each element of `target` the poison of `source` where that is a worse fault, and then sets
// `grew`.
tes_status_t tes_marks_raise(tes_machine_t* machine, tes_memory_t* target,
                             const tes_memory_t* source, const tes_loc_t* loc, bool* grew);

// Whether an element is unwritten.
bool tes_marks_have_gap(const tes_memory_t* memory);

#endif  // TESSERA_MACHINE_CORE_MARKS_H_
