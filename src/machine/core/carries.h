// Which instructions of a loop's later iterations cannot start before a load has ended, because
// carried values bring them its result. No compiler can reorder those, even in a parallel loop.

#ifndef TESSERA_MACHINE_CORE_CARRIES_H_
#define TESSERA_MACHINE_CORE_CARRIES_H_

#include "src/machine/core/code.h"

// Whether, in every later iteration of `loop` and on every path, an operand of `user` is computed
// from what `load` gave. It errs towards false, as for a value that goes through an inner loop.
bool tes_carries_reach(const tes_code_t* code, int loop, const tes_instr_t* load,
                       const tes_instr_t* user);

#endif  // TESSERA_MACHINE_CORE_CARRIES_H_
