// Which of the machine's results any chip would give too, bit for bit.
//
// Integers are exact. A float is exact only where nothing was rounded, and where no number is one
// that chips and compilers treat in their own ways: a NaN, an infinity, a subnormal or -0.

#ifndef TESSERA_MACHINE_CORE_EXACT_H_
#define TESSERA_MACHINE_CORE_EXACT_H_

#include "src/machine/core/state.h"

// Whether a register's element is an integer, or a float that is none of those.
bool tes_exact_is_plain(tes_word_t word, tes_dtype_t dtype);

// For an instruction without effects that has just computed its result from sound operands.
bool tes_exact_result(const tes_core_t* core, const tes_instr_t* in);

#endif  // TESSERA_MACHINE_CORE_EXACT_H_
