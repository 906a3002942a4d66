// Every instruction that the emulator knows, and what each does.
//
// Each file of this folder holds one family: a function for each instruction, and a table of the
// forms in which PTX may spell them. The reader (ptx/module.h) refuses whatever no row allows, so
// an instruction or a modifier is never ignored by accident. For example, the row
//
//   {"mbarrier.arrive", 1, B64, "shared release cta", OPERANDS(DST, ADDRESS, MAYBE(SRC)),
//    .run = run_arrive, .variant = COUNTS_ARRIVALS},
//
// allows `mbarrier.arrive.release.shared.b64 _, [%r1];`. It gives the start of the mnemonic, how
// many types follow and which, the modifiers that may follow, and the operands. The named fields
// say what it does; those that a row leaves out are zero.
//
// A `run` function does its instruction for the threads in the step's mask, reaches memory only
// through the checks of core/, and returns
//   TES_EMU_DONE;
//   TES_EMU_BLOCKED, to be called again later, so it must not do any part of its work twice; or
//   TES_EMU_FAULT, after it has reported why, which ends the launch.
//
// An instruction costs one step of a cluster's budget. One that does much more than 32 threads'
// arithmetic, as a wgmma or a TMA copy does, adds to the cluster's `steps` itself.

#ifndef TESSERA_EMULATOR_INSTRUCTIONS_FORMS_H_
#define TESSERA_EMULATOR_INSTRUCTIONS_FORMS_H_

#include "src/emulator/ptx/module.h"

// The tables below, for tes_ptx_parse.
extern const tes_ptx_form_t* const tes_emu_forms[];

extern const tes_ptx_form_t tes_emu_integer_forms[];
extern const tes_ptx_form_t tes_emu_float_forms[];
extern const tes_ptx_form_t tes_emu_move_forms[];
extern const tes_ptx_form_t tes_emu_memory_forms[];
extern const tes_ptx_form_t tes_emu_atomic_forms[];
extern const tes_ptx_form_t tes_emu_mma_forms[];
extern const tes_ptx_form_t tes_emu_map_forms[];
extern const tes_ptx_form_t tes_emu_warp_forms[];
extern const tes_ptx_form_t tes_emu_barrier_forms[];
extern const tes_ptx_form_t tes_emu_copy_forms[];
extern const tes_ptx_form_t tes_emu_wgmma_forms[];

// The function of an instruction that is only a hint, or that orders what is already in order.
tes_emu_outcome_t tes_emu_do_nothing(tes_emu_step_t* step);

// A row's operands. tes_ptx_operand_kind_t says what each of these words accepts.
// clang-format off
#define OPERANDS(...) {__VA_ARGS__}
#define NO_OPERANDS   {{TES_PTX_OPERAND_NONE, false}}
#define DST           {TES_PTX_OPERAND_DST, false}
#define DST_LIST      {TES_PTX_OPERAND_DST_LIST, false}
#define SRC           {TES_PTX_OPERAND_SRC, false}
#define SRC_LIST      {TES_PTX_OPERAND_SRC_LIST, false}
#define LITERAL       {TES_PTX_OPERAND_LITERAL, false}
#define ADDRESS       {TES_PTX_OPERAND_ADDRESS, false}
#define BOX           {TES_PTX_OPERAND_BOX, false}
#define LABEL         {TES_PTX_OPERAND_LABEL, false}
#define MAYBE(word)   {TES_PTX_OPERAND_##word, true}
// clang-format on

#endif  // TESSERA_EMULATOR_INSTRUCTIONS_FORMS_H_
