// Going on after a fault. The fault may be waived, and then the rest must still be checked: so an
// access that overruns is made as far as it lies in its array, and whatever has to be left out is
// noted in the trace. record.h has the faults themselves.

#ifndef TESSERA_MACHINE_CORE_FAULT_H_
#define TESSERA_MACHINE_CORE_FAULT_H_

#include "src/machine/core/state.h"

// Notes that a fault keeps the machine from telling what `in` does.
void tes_fault_omit(tes_core_t* core, const tes_instr_t* in);

// The two halves of tes_check_view, for a caller that goes on with the part that is inside.
bool tes_check_address(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view);
bool tes_check_range(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view,
                     const char* what);

// Narrows a view to what lies in its array, and `twin`, of the same sizes, with it.
void tes_keep_inside(tes_core_t* core, const tes_instr_t* in, tes_view_t* view, tes_view_t* twin);

#endif  // TESSERA_MACHINE_CORE_FAULT_H_
