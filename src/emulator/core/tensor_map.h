// What the emulator keeps in a tensor map's 128 opaque bytes, and the driver's rules for one.

#ifndef TESSERA_EMULATOR_CORE_TENSOR_MAP_H_
#define TESSERA_EMULATOR_CORE_TENSOR_MAP_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/diag.h"
#include "src/emulator/ptx/words.h"

enum { TES_EMU_MAX_RANK = 5, TES_EMU_MAP_BYTES = 128 };

// Dimensions are innermost first.
typedef struct {
  uint64_t base;
  uint64_t signature;
  uint64_t sizes[TES_EMU_MAX_RANK];
  uint64_t strides[TES_EMU_MAX_RANK];  // bytes
  uint16_t box[TES_EMU_MAX_RANK];
  uint8_t rank;
  uint8_t element_bytes;
  uint8_t type;     // a tes_ptx_type_t, for copies that reduce
  uint8_t swizzle;  // bytes
  // What tensormap.replace needs, to check the map again after each change.
  uint8_t element;
  uint8_t swizzle_code;
  uint8_t interleave;
  uint8_t steps[TES_EMU_MAX_RANK];
  uint8_t is_unfinished;  // its fields break the driver's rules, or are not emulated
  uint8_t fill;           // the byte that a load gives past an edge
} tes_emu_tensor_map_t;

// The arguments of cuTensorMapEncodeTiled.
typedef struct {
  int element;
  uint32_t rank;
  uint64_t base;
  const uint64_t* sizes;
  const uint64_t* strides;  // from dimension 1
  const uint32_t* box;
  const uint32_t* steps;
  int interleave;
  int swizzle;
  int l2_promotion;
  int fill;
} tes_emu_tiling_t;

// TES_INVALID for what the driver refuses; TES_INCONCLUSIVE for what only the emulator does.
tes_status_t tes_emu_encode_map(tes_diag_t* diag, const tes_emu_tiling_t* tiling,
                                tes_emu_tensor_map_t* out_map);

// Whether `map`, which a kernel may have read from anywhere, is one that a copy can use.
bool tes_emu_is_map(const tes_emu_tensor_map_t* map);

// The same with the reason, and the statuses of tes_emu_encode_map.
tes_status_t tes_emu_check_map(tes_diag_t* diag, const tes_emu_tensor_map_t* map);

// clang-format off
typedef enum {
  TES_EMU_MAP_BASE, TES_EMU_MAP_RANK, TES_EMU_MAP_ELEMENT, TES_EMU_MAP_INTERLEAVE,
  TES_EMU_MAP_SWIZZLE, TES_EMU_MAP_FILL, TES_EMU_MAP_BOX, TES_EMU_MAP_SIZE, TES_EMU_MAP_STRIDE,
  TES_EMU_MAP_STEP,
} tes_emu_map_field_t;
// clang-format on

// Does tensormap.replace, whose codes `value` and `dimension` are in; the latter must be in range.
// False unless `map` is a map, finished or not, or is all zeros.
bool tes_emu_replace_field(tes_emu_tensor_map_t* map, tes_emu_map_field_t field, uint32_t dimension,
                           uint64_t value);

uint64_t tes_emu_box_bytes(const tes_emu_tensor_map_t* map);

#endif  // TESSERA_EMULATOR_CORE_TENSOR_MAP_H_
