// The arithmetic of atomics, which reducing copies and red.async share.

#ifndef TESSERA_EMULATOR_INSTRUCTIONS_ATOMIC_H_
#define TESSERA_EMULATOR_INSTRUCTIONS_ATOMIC_H_

#include "src/emulator/ptx/words.h"

// Whether tes_emu_combine knows `operation` on `type`.
bool tes_emu_can_combine(tes_ptx_operation_t operation, tes_ptx_type_t type);

// What memory holds after the operation, which is not TES_PTX_DO_CAS. Bits above the type's width
// are ignored in the arguments, and arbitrary in the result.
uint64_t tes_emu_combine(tes_ptx_operation_t operation, tes_ptx_type_t type, uint64_t old,
                         uint64_t operand);

#endif  // TESSERA_EMULATOR_INSTRUCTIONS_ATOMIC_H_
