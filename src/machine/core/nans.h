// Follows each NaN from its origin, in a simulation that `follows_nans`.
//
// It borrows poison, which already goes wherever an element does. After each instruction, a NaN
// without poison has just arisen, and gets a new origin; a number loses any that it had. So a NaN
// that a select or `maxnum` drops is forgotten, and the poison on an output is that of its own NaN.
//
// A tile of integers keeps its poison, as it may be floats that were bitcast. Scalar integers and
// masks lose theirs, so none decides an address or a branch.

#ifndef TESSERA_MACHINE_CORE_NANS_H_
#define TESSERA_MACHINE_CORE_NANS_H_

#include "src/machine/core/state.h"

void tes_nans_begin(tes_machine_t* machine);

// To be called before an instruction's poison is spread, and after it has run. The second takes
// what the first gave: a bit for each operand that is a constant NaN.
uint64_t tes_nans_before(tes_core_t* core, const tes_instr_t* in);
void tes_nans_after(tes_core_t* core, const tes_instr_t* in, uint64_t constants);

// What tes_poison_create gives in such a simulation. Only unwritten memory is an origin of NaNs.
tes_poison_t tes_nans_for_poison(tes_core_t* core, const tes_instr_t* in, tes_origin_kind_t kind,
                                 const tes_view_t* view, const char* what);

#endif  // TESSERA_MACHINE_CORE_NANS_H_
