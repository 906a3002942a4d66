// Every instruction that the emulator knows. To add one, add a row to its file's table.

#ifndef TESSERA_EMULATOR_OPS_FORMS_H_
#define TESSERA_EMULATOR_OPS_FORMS_H_

#include "src/emulator/ptx/module.h"

// The tables below, for tes_ptx_parse.
extern const tes_ptx_form_t* const tes_emu_forms[];

extern const tes_ptx_form_t tes_emu_integer_forms[];
extern const tes_ptx_form_t tes_emu_float_forms[];
extern const tes_ptx_form_t tes_emu_move_forms[];
extern const tes_ptx_form_t tes_emu_memory_forms[];
extern const tes_ptx_form_t tes_emu_warp_forms[];
extern const tes_ptx_form_t tes_emu_barrier_forms[];
extern const tes_ptx_form_t tes_emu_copy_forms[];
extern const tes_ptx_form_t tes_emu_wgmma_forms[];

// The function of an instruction that is only a hint, or that orders what is already in order.
tes_emu_outcome_t tes_emu_do_nothing(tes_emu_step_t* step);

// The three fields of a form that a plain row leaves out.
#define TES_EMU_PLAIN 0, 0, NULL

#endif  // TESSERA_EMULATOR_OPS_FORMS_H_
