// The PTX manual's figures of descriptors, swizzles and fragments, as arithmetic.

#include "src/emulator/core/layout.h"

// A 14-bit field of a descriptor, which counts in units of 16 bytes.
static uint32_t field(uint64_t descriptor, int first_bit) {
  return 16 * (uint32_t)((descriptor >> first_bit) & 0x3fff);
}

tes_emu_matrix_t tes_emu_decode_matrix(uint64_t descriptor) {
  static const uint32_t widths[] = {0, 128, 64, 32};
  return (tes_emu_matrix_t){
      .start = field(descriptor, 0),
      .leading = field(descriptor, 16),
      .stride = field(descriptor, 32),
      .swizzle = widths[descriptor >> 62],
      .base_offset = (descriptor >> 49) & 7,
  };
}

uint32_t tes_emu_matrix_address(const tes_emu_matrix_t* matrix, bool is_transposed, uint32_t line,
                                uint32_t piece) {
  uint32_t width = matrix->swizzle;
  uint32_t address = matrix->start + line % 8 * (width ? width : 16);
  if (!width) {
    uint32_t along_k = is_transposed ? line / 8 : piece;
    uint32_t along_rows = is_transposed ? piece : line / 8;
    return address + along_k * matrix->leading + along_rows * matrix->stride;
  }
  address += line / 8 * matrix->stride;
  if (!is_transposed) return address + 16 * piece;
  return address + 16 * piece / width * matrix->leading + 16 * piece % width;
}

// The number of a 16-byte piece within its row is XORed with the low bits of the 128-byte line.
uint32_t tes_emu_swizzle(uint32_t address, uint32_t width) {
  return width ? address ^ (((address >> 7) & (width / 16 - 1)) << 4) : address;
}

uint32_t tes_emu_map_swizzle(uint32_t code) { return code ? 16U << code : 0; }

tes_emu_place_t tes_emu_fragment_place(uint32_t thread, uint32_t index) {
  return (tes_emu_place_t){thread / 4 + 8 * (index / 2 % 2),
                           8 * (index / 4) + 2 * (thread % 4) + index % 2};
}

tes_emu_place_t tes_emu_tf32_place(uint32_t thread, uint32_t index) {
  return (tes_emu_place_t){thread / 4 + 8 * (index % 2), thread % 4 + 4 * (index / 2)};
}

tes_emu_place_t tes_emu_tile_place(uint32_t thread, uint32_t half, bool is_transposed) {
  uint16_t major = thread / 4;
  uint16_t minor = 2 * (thread % 4) + half;
  return is_transposed ? (tes_emu_place_t){minor, major} : (tes_emu_place_t){major, minor};
}
