// What each instruction is to the tracer.
//
// An instruction that the table does not name is arithmetic if it has a result and names no memory.
// Any other is taken to synchronise, and all that it reads to be control, which is always safe.

#ifndef TESSERA_EMULATOR_TRACING_ROLES_H_
#define TESSERA_EMULATOR_TRACING_ROLES_H_

#include "src/emulator/ptx/module.h"

typedef enum {
  TES_EMU_ROLE_ARITHMETIC,
  TES_EMU_ROLE_BRANCH,
  TES_EMU_ROLE_LOAD,
  TES_EMU_ROLE_STORE,
  TES_EMU_ROLE_ATOMIC,
  TES_EMU_ROLE_PRODUCT,       // wgmma
  TES_EMU_ROLE_PLAIN_COPY,    // cp.async
  TES_EMU_ROLE_QUIET,         // always runs, but no other warp could notice
  TES_EMU_ROLE_WAIT,          // on an mbarrier
  TES_EMU_ROLE_REMOTE_STORE,  // st.async and red.async
  TES_EMU_ROLE_EXIT,
  TES_EMU_ROLE_SYNC,
} tes_emu_duty_t;

// How the flaws in the operands of arithmetic reach its result.
typedef enum {
  TES_EMU_SPREADS,  // any flawed bit spoils it all
  TES_EMU_ROUTES,   // it only moves bits, in a way that its steering operands decide
  TES_EMU_BY_BIT,
  TES_EMU_BY_HALF,  // it works on two 16-bit numbers
  TES_EMU_BY_ROW,   // mma.sync
} tes_emu_flow_t;

typedef struct {
  tes_emu_duty_t role;
  tes_emu_flow_t flow;
  bool is_collective;  // threads meet at it, and may exchange values
  bool is_atomic;      // also a load or a store that is .relaxed, .acquire or .release
  bool divides;        // integers
  // What a verdict relies on if control reads its result, which may differ on a card; or NULL.
  const char* caveat;
  // Sets of operands, a bit for each.
  uint8_t control;   // always needed
  uint8_t steering;  // needed to tell just which bits of the result are flawed
} tes_emu_nature_t;

tes_emu_nature_t tes_emu_nature_of(const tes_ptx_instruction_t* instruction);

#endif  // TESSERA_EMULATOR_TRACING_ROLES_H_
