// Planted misreadings of the hardware's layouts. The linker puts these in front of the emulator's
// own functions, and $MISREADING picks one. Each must make some other compiler's kernel fail.

#include <stdlib.h>

#include "src/base/text.h"
#include "src/emulator/core/layout.h"

#define WRAP(name)                \
  __typeof__(name) __real_##name; \
  __typeof__(name) __wrap_##name

WRAP(tes_emu_decode_matrix);
WRAP(tes_emu_matrix_address);
WRAP(tes_emu_swizzle);
WRAP(tes_emu_map_swizzle);
WRAP(tes_emu_fragment_place);
WRAP(tes_emu_tf32_place);
WRAP(tes_emu_tile_place);

static bool misreads(const char* name) {
  const char* chosen = getenv("MISREADING");
  return chosen && tes_streq(chosen, name);
}

tes_emu_matrix_t __wrap_tes_emu_decode_matrix(uint64_t descriptor) {
  tes_emu_matrix_t matrix = __real_tes_emu_decode_matrix(descriptor);
  if (misreads("descriptor_counts_as_map")) {
    matrix.swizzle = __real_tes_emu_map_swizzle(descriptor >> 62);
  }
  if (misreads("stride_in_bytes")) matrix.stride /= 16;
  if (misreads("leading_in_bytes")) matrix.leading /= 16;
  return matrix;
}

uint32_t __wrap_tes_emu_matrix_address(const tes_emu_matrix_t* matrix, bool is_transposed,
                                       uint32_t line, uint32_t piece) {
  static const char* const swaps[2][2] = {{"swap_k_major_plain", "swap_mn_major_plain"},
                                          {"swap_k_major_swizzled", "swap_mn_major_swizzled"}};
  tes_emu_matrix_t read = *matrix;
  if (misreads(swaps[matrix->swizzle != 0][is_transposed])) {
    read.leading = matrix->stride;
    read.stride = matrix->leading;
  }
  return __real_tes_emu_matrix_address(&read, is_transposed, line, piece);
}

uint32_t __wrap_tes_emu_swizzle(uint32_t address, uint32_t width) {
  static const char* const dropped[] = {"", "no_swizzle_32", "no_swizzle_64", "", "no_swizzle_128"};
  if (!width || misreads(dropped[width / 32])) return address;
  if (misreads("swizzle_by_row")) return address ^ (address / width % (width / 16) << 4);
  return __real_tes_emu_swizzle(address, width);
}

uint32_t __wrap_tes_emu_map_swizzle(uint32_t code) {
  return __real_tes_emu_map_swizzle(code && misreads("map_counts_as_descriptor") ? 4 - code : code);
}

tes_emu_place_t __wrap_tes_emu_fragment_place(uint32_t thread, uint32_t index) {
  if (misreads("fragment_rows_first")) index = (index & ~3U) | (index & 1) << 1 | (index & 2) >> 1;
  if (misreads("fragment_halves_swapped")) index ^= 1;
  if (misreads("fragment_threads_transposed")) thread = thread % 8 * 4 + thread / 8;
  return __real_tes_emu_fragment_place(thread, index);
}

tes_emu_place_t __wrap_tes_emu_tf32_place(uint32_t thread, uint32_t index) {
  return misreads("tf32_as_16_bit") ? __real_tes_emu_fragment_place(thread, index)
                                    : __real_tes_emu_tf32_place(thread, index);
}

tes_emu_place_t __wrap_tes_emu_tile_place(uint32_t thread, uint32_t half, bool is_transposed) {
  return __real_tes_emu_tile_place(thread, half, is_transposed && !misreads("tile_ignores_trans"));
}
