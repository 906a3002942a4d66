// A kernel's basic blocks, and its detours.
//
// A detour is a branch whose two ways meet again having done nothing but arithmetic, as in the
// library code for tanh. Which way a thread takes then decides only values, like a select, and so
// its condition need not be computed.

#ifndef TESSERA_EMULATOR_TRACING_GRAPH_H_
#define TESSERA_EMULATOR_TRACING_GRAPH_H_

#include "src/emulator/tracing/roles.h"

typedef TES_VEC(uint32_t) tes_emu_numbers_t;

typedef struct {
  uint32_t join;                   // the instruction at which the ways meet
  tes_emu_numbers_t instructions;  // on either way
  // Slots.
  tes_emu_numbers_t reads;  // that it may read before it has written them, and the branch's guard
  tes_emu_numbers_t always_writes;
  tes_emu_numbers_t may_write;  // the others that it writes
} tes_emu_detour_t;

typedef struct {
  uint32_t first;  // instructions
  uint32_t end;
  uint32_t successors[2];
  uint32_t successor_count;
  uint32_t rank;  // in `order`
} tes_emu_basic_block_t;

typedef struct {
  TES_VEC(tes_emu_basic_block_t) blocks;  // the last is empty, and follows the last instruction
  // The blocks that can be reached, each before its successors unless it closes a loop.
  tes_emu_numbers_t order;
  const tes_emu_detour_t** detours;  // by instruction; or NULL
} tes_emu_graph_t;

// `natures` is by instruction.
tes_emu_graph_t tes_emu_graph_create(tes_arena_t* arena, const tes_ptx_kernel_t* kernel,
                                     const tes_emu_nature_t* natures);

#endif  // TESSERA_EMULATOR_TRACING_GRAPH_H_
