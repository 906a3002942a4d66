// Where the hardware puts things: matrix descriptors, swizzles and register fragments.
//
// This is the emulator's own reading of the PTX manual, kept apart from the compiler's so that the
// two cannot share a mistake. The calibration tests replace these functions with misreadings.

#ifndef TESSERA_EMULATOR_CORE_LAYOUT_H_
#define TESSERA_EMULATOR_CORE_LAYOUT_H_

#include <stdbool.h>
#include <stdint.h>

// A wgmma operand in shared memory. All sizes are in bytes.
typedef struct {
  uint32_t start;
  uint32_t leading;
  uint32_t stride;
  uint32_t swizzle;  // 0, 32, 64 or 128
  uint32_t base_offset;
} tes_emu_matrix_t;

typedef struct {
  uint16_t row;
  uint16_t column;
} tes_emu_place_t;

tes_emu_matrix_t tes_emu_decode_matrix(uint64_t descriptor);

// The address, before swizzling, of 16 contiguous bytes. K-major: piece `piece` (0 or 1) of the 32
// bytes of row `line`. Transposed: rows 8 * piece to 8 * piece + 7 at k = `line`.
uint32_t tes_emu_matrix_address(const tes_emu_matrix_t* matrix, bool is_transposed, uint32_t line,
                                uint32_t piece);

uint32_t tes_emu_swizzle(uint32_t address, uint32_t width);

// The width that a tensor map's swizzle code stands for.
uint32_t tes_emu_map_swizzle(uint32_t code);

// Where in its warp's 16 rows a thread's value `index` lies: of an accumulator, and of a tf32 A.
// An A of a narrower type has its registers at the same places, if columns count 32-bit words.
tes_emu_place_t tes_emu_fragment_place(uint32_t thread, uint32_t index);
tes_emu_place_t tes_emu_tf32_place(uint32_t thread, uint32_t index);

// Where in an 8x8 matrix of ldmatrix or stmatrix one half of a thread's register lies.
tes_emu_place_t tes_emu_tile_place(uint32_t thread, uint32_t half, bool is_transposed);

#endif  // TESSERA_EMULATOR_CORE_LAYOUT_H_
