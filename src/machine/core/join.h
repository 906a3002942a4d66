// Joins the neighbouring accesses that one instruction makes in a loop into one event. A vector
// subcore goes through its VMEM a register at a time, and would fill a trace with those.
//
// A core holds its loads and stores back until its next event of any other kind. An access extends
// a held one of the same instruction that it touches, unless one that was held since overlaps it
// and either writes. So each access keeps its site, its place among the lane's synchronisation, and
// its order with those that it conflicts with, which is all that a verdict depends on.
//
// A report loses detail: a joined event has the step that its accesses have in common, and its
// write is equal to no other. So this starts only once a trace is long.

#ifndef TESSERA_MACHINE_CORE_JOIN_H_
#define TESSERA_MACHINE_CORE_JOIN_H_

#include "src/machine/core/state.h"

// Holds a load or a store. False if it is not fit for that, and must be recorded as it is.
bool tes_join_hold(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                   const tes_region_t* region);

// Adds what the core holds to the trace.
void tes_join_release(tes_core_t* core);

#endif  // TESSERA_MACHINE_CORE_JOIN_H_
