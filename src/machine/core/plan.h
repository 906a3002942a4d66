// A plan is a kernel's code cut down to one slice, with its registers placed in a frame. Registers
// whose lives do not overlap share their words, so that an unrolled kernel stays in the cache.

#ifndef TESSERA_MACHINE_CORE_PLAN_H_
#define TESSERA_MACHINE_CORE_PLAN_H_

#include "src/machine/core/slice.h"

typedef struct {
  tes_slice_t slice;
  tes_instr_t* instrs;
  int instr_count;
  int64_t* places;  // by register: its first word, or TES_NONE if the plan does not use it
  int64_t frame_words;
} tes_code_plan_t;

// Whether an instruction of a plan has anything of its own to do.
static inline bool tes_plan_executes(const tes_instr_t* in) {
  return in->out.computed || !in->opcode->spread;
}

tes_code_plan_t* tes_code_plan(tes_arena_t* arena, const tes_code_t* code,
                               const tes_machine_options_t* options,
                               const tes_loc_t* const* wanted);

#endif  // TESSERA_MACHINE_CORE_PLAN_H_
