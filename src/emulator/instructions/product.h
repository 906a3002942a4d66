// What a wgmma reads and computes. When it may do so is the business of wgmma.c.

#ifndef TESSERA_EMULATOR_INSTRUCTIONS_PRODUCT_H_
#define TESSERA_EMULATOR_INSTRUCTIONS_PRODUCT_H_

#include "src/emulator/core/state.h"

// The operands. Integer forms end before the scales. Each 16-bit operand in shared memory has a
// transpose flag after them, A's first.
enum {
  TES_EMU_WGMMA_D,
  TES_EMU_WGMMA_A,
  TES_EMU_WGMMA_B,
  TES_EMU_WGMMA_KEEPS_D,
  TES_EMU_WGMMA_SCALE_A,
  TES_EMU_WGMMA_SCALE_B,
  TES_EMU_WGMMA_FIRST_TRANSPOSE,
};

enum { TES_EMU_MAX_PIECES = 512 };

// 16 bytes of shared memory, and the rows of A (of the warp's 16) or columns of B that they feed.
typedef struct {
  uint32_t address;  // after the swizzle, in the warp's own block
  uint16_t first;
  uint8_t count;  // 1, or 8 if the operand is transposed
  uint8_t k;      // of its first element
} tes_emu_piece_t;

typedef struct {
  uint32_t count;
  tes_emu_piece_t items[TES_EMU_MAX_PIECES];
} tes_emu_pieces_t;

static inline bool tes_emu_a_in_registers(const tes_ptx_instruction_t* instruction) {
  return instruction->operands[TES_EMU_WGMMA_A].is_vector;
}

// The `check` of wgmma.mma_async's form.
const char* tes_emu_check_wgmma(const tes_ptx_instruction_t* instruction);

// What this warp reads for TES_EMU_WGMMA_A or TES_EMU_WGMMA_B; nothing for an A in registers. It
// looks only at the descriptor, and faults if a piece is out of bounds.
tes_emu_outcome_t tes_emu_wgmma_pieces(const tes_emu_step_t* step, int operand,
                                       tes_emu_pieces_t* out_pieces);

// Computes this warp's 16 rows at once. It checks bounds, and tracks no access.
tes_emu_outcome_t tes_emu_multiply(const tes_emu_step_t* step);

#endif  // TESSERA_EMULATOR_INSTRUCTIONS_PRODUCT_H_
