// Checks that ordinary instructions leave a wgmma's registers alone while it runs, and that a
// wgmma.fence comes between their last use and the wgmma. Does nothing when lenient.

#ifndef TESSERA_EMULATOR_CORE_REGISTERS_H_
#define TESSERA_EMULATOR_CORE_REGISTERS_H_

#include "src/emulator/core/state.h"

// For an ordinary instruction.
tes_emu_outcome_t tes_emu_use_registers(const tes_emu_step_t* step);

// For a move between registers, which ptxas makes a renaming: the copy is in the same state.
void tes_emu_rename_register(const tes_emu_step_t* step, uint32_t to, uint32_t from);

// Gives an operand's registers to the wgmma that the warp has just issued.
tes_emu_outcome_t tes_emu_claim_registers(const tes_emu_step_t* step, int operand);

#endif  // TESSERA_EMULATOR_CORE_REGISTERS_H_
