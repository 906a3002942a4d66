// Nothing clears a semaphore when its scope begins. So what a waiver lets one run of a scope leave
// behind is there in the next, where it can let a wait pass early.

#ifndef TESSERA_VERIFY_WAIVED_LEFTOVERS_H_
#define TESSERA_VERIFY_WAIVED_LEFTOVERS_H_

#include "src/trace/trace.h"

// Gives `trace` with a signal of each such amount before the first wait that could take it. The
// result shares everything else with `trace`. `may_remain` is by semaphore; it gains those that
// are left with nothing but what they took over.
const tes_trace_t* tes_waived_leftovers_carry(tes_arena_t* arena, const tes_trace_t* trace,
                                              bool* may_remain);

#endif  // TESSERA_VERIFY_WAIVED_LEFTOVERS_H_
