// The list of all tables of forms.

#include "src/emulator/instructions/forms.h"

const tes_ptx_form_t* const tes_emu_forms[] = {
    tes_emu_integer_forms, tes_emu_float_forms,   tes_emu_move_forms, tes_emu_memory_forms,
    tes_emu_warp_forms,    tes_emu_barrier_forms, tes_emu_copy_forms, tes_emu_wgmma_forms,
    tes_emu_atomic_forms,  tes_emu_mma_forms,     tes_emu_map_forms,  NULL,
};

tes_emu_outcome_t tes_emu_do_nothing(tes_emu_step_t* step) {
  (void)step;
  return TES_EMU_DONE;
}
