// Checks the arguments of cuTensorMapEncodeTiled as the driver documents them, and encodes them.

#include "src/emulator/core/tensor_map.h"

#include <inttypes.h>
#include <string.h>

#include "src/emulator/core/layout.h"
#include "src/emulator/ptx/module.h"

_Static_assert(sizeof(tes_emu_tensor_map_t) <= TES_EMU_MAP_BYTES, "a tensor map is 128 bytes");

#define REQUIRE(condition, ...)                                                        \
  do {                                                                                 \
    if (!(condition)) return tes_error(diag, TES_NOWHERE, "tensor map: " __VA_ARGS__); \
  } while (0)

// By CUtensorMapDataType. The last three flush or round as they copy, which is not emulated.
static const tes_ptx_type_t element_types[] = {
    TES_PTX_U8,  TES_PTX_U16, TES_PTX_U32,  TES_PTX_S32, TES_PTX_U64,  TES_PTX_S64, TES_PTX_F16,
    TES_PTX_F32, TES_PTX_F64, TES_PTX_BF16, TES_PTX_F32, TES_PTX_TF32, TES_PTX_TF32};
enum { FIRST_FLOAT = 6, FIRST_CONVERTING = 10 };

// A hash of the other fields, by which a map is told from other bytes. It is in the high half of
// the signature, because launchers clear a bit in the low half to work round a fault of real
// drivers.
static uint64_t sign(tes_emu_tensor_map_t map) {
  uint8_t bytes[offsetof(tes_emu_tensor_map_t, fill) + 1];
  map.signature = 0;
  memcpy(bytes, &map, sizeof bytes);
  uint32_t hash = 2166136261U;
  for (size_t i = 0; i < sizeof bytes; i++) hash = (hash ^ bytes[i]) * 16777619U;
  return (uint64_t)hash << 32;
}

bool tes_emu_is_map(const tes_emu_tensor_map_t* map) {
  return !map->is_unfinished && map->signature == sign(*map);
}

uint64_t tes_emu_box_bytes(const tes_emu_tensor_map_t* map) {
  uint64_t bytes = map->element_bytes;
  for (int d = 0; d < map->rank; d++) bytes *= map->box[d];
  return bytes;
}

static tes_status_t check_options(tes_diag_t* diag, const tes_emu_tiling_t* tiling) {
  REQUIRE((size_t)tiling->element < TES_COUNT(element_types), "there is no element type %d",
          tiling->element);
  REQUIRE(tiling->rank >= 1 && tiling->rank <= TES_EMU_MAX_RANK,
          "the rank is %u; it must be from 1 to 5", tiling->rank);
  REQUIRE(tiling->sizes && tiling->box && tiling->steps && (tiling->strides || tiling->rank == 1),
          "an array is null");
  REQUIRE(tiling->base && tiling->base % 16 == 0,
          "the base is 0x%" PRIx64 "; it must be a non-zero multiple of 16", tiling->base);
  REQUIRE((unsigned)tiling->swizzle <= 3, "the swizzle is %d; it must be from 0 to 3",
          tiling->swizzle);
  REQUIRE((unsigned)tiling->interleave <= 2 && (unsigned)tiling->l2_promotion <= 3 &&
              (unsigned)tiling->fill <= 1,
          "the interleave, L2 promotion or fill is out of range");
  REQUIRE(!tiling->fill || tiling->element >= FIRST_FLOAT, "only floats can be filled with NaN");
  return TES_OK;
}

static tes_status_t encode_dimension(tes_diag_t* diag, const tes_emu_tiling_t* tiling, uint32_t d,
                                     tes_emu_tensor_map_t* map) {
  map->sizes[d] = tiling->sizes[d];
  map->strides[d] = d ? tiling->strides[d - 1] : map->element_bytes;
  map->box[d] = (uint16_t)tiling->box[d];
  map->steps[d] = (uint8_t)tiling->steps[d];
  REQUIRE(map->sizes[d] >= 1 && map->sizes[d] <= (uint64_t)1 << 32,
          "dimension %u has size %" PRIu64 "; it must be from 1 to 2^32", d, map->sizes[d]);
  REQUIRE(!d || (map->strides[d] % 16 == 0 && map->strides[d] < (uint64_t)1 << 40),
          "dimension %u has a stride of %" PRIu64 " bytes; it must be a multiple of 16 below 2^40",
          d, map->strides[d]);
  REQUIRE(tiling->box[d] >= 1 && tiling->box[d] <= 256,
          "dimension %u has a box of %u; it must be from 1 to 256", d, tiling->box[d]);
  REQUIRE(tiling->steps[d] >= 1 && tiling->steps[d] <= 8,
          "dimension %u has an element stride of %u; it must be from 1 to 8", d, tiling->steps[d]);
  return TES_OK;
}

tes_status_t tes_emu_encode_map(tes_diag_t* diag, const tes_emu_tiling_t* tiling,
                                tes_emu_tensor_map_t* out_map) {
  TES_TRY(check_options(diag, tiling));
  *out_map = (tes_emu_tensor_map_t){
      .base = tiling->base,
      .rank = (uint8_t)tiling->rank,
      .element_bytes = (uint8_t)(tes_ptx_bits(element_types[tiling->element]) / 8),
      .type = (uint8_t)element_types[tiling->element],
      .swizzle = (uint8_t)tes_emu_map_swizzle((uint32_t)tiling->swizzle),
      .element = (uint8_t)tiling->element,
      .swizzle_code = (uint8_t)tiling->swizzle,
      .fill = tiling->fill ? 0xff : 0,
  };
  bool is_emulated = !tiling->interleave && tiling->element < FIRST_CONVERTING;
  for (uint32_t d = 0; d < tiling->rank; d++) {
    TES_TRY(encode_dimension(diag, tiling, d, out_map));
    is_emulated &= tiling->steps[d] == 1;
  }
  uint32_t row = out_map->box[0] * out_map->element_bytes;
  REQUIRE(row % 16 == 0, "the box's rows have %u bytes; that must be a multiple of 16", row);
  REQUIRE(!out_map->swizzle || row <= out_map->swizzle,
          "the box's rows have %u bytes, which is more than the swizzle's %u", row,
          out_map->swizzle);
  REQUIRE(tes_emu_box_bytes(out_map) <= TES_PTX_MAX_SHARED,
          "the box has %" PRIu64 " bytes, which is more than shared memory's %d",
          tes_emu_box_bytes(out_map), TES_PTX_MAX_SHARED);
  out_map->signature = sign(*out_map);
  if (is_emulated && row >= out_map->swizzle) return TES_OK;
  return tes_fail(diag, TES_INCONCLUSIVE, TES_NOWHERE,
                  "tensor map: the emulator has no interleaving, element strides, converting "
                  "element types, or rows narrower than their swizzle");
}

// Encodes the fields of `map` afresh.
static tes_status_t encode_again(tes_diag_t* diag, const tes_emu_tensor_map_t* map,
                                 tes_emu_tensor_map_t* out_map) {
  uint32_t box[TES_EMU_MAX_RANK];
  uint32_t steps[TES_EMU_MAX_RANK];
  for (int d = 0; d < TES_EMU_MAX_RANK; d++) {
    box[d] = map->box[d];
    steps[d] = map->steps[d];
  }
  tes_emu_tiling_t tiling = {
      map->element, map->rank, map->base,       map->sizes,        map->strides + 1,
      box,          steps,     map->interleave, map->swizzle_code, .fill = map->fill != 0};
  return tes_emu_encode_map(diag, &tiling, out_map);
}

tes_status_t tes_emu_check_map(tes_diag_t* diag, const tes_emu_tensor_map_t* map) {
  if (map->signature != sign(*map)) {
    return tes_error(diag, TES_NOWHERE, "the address holds no tensor map");
  }
  tes_emu_tensor_map_t encoded;
  return encode_again(diag, map, &encoded);
}

// A value that its field cannot hold becomes the largest that it can, which is out of range too.
static void set_field(tes_emu_tensor_map_t* map, tes_emu_map_field_t field, uint32_t dimension,
                      uint64_t value) {
  // PTX numbers the element types as the driver does, but for the order of these three.
  static const uint8_t from_eighth[] = {FIRST_CONVERTING, 8, 9};
  uint8_t byte = (uint8_t)TES_MIN(value, UINT8_MAX - 1);
  if (field == TES_EMU_MAP_BASE) map->base = value;
  if (field == TES_EMU_MAP_RANK) map->rank = byte + 1;
  if (field == TES_EMU_MAP_ELEMENT) {
    map->element = byte >= 8 && byte <= 10 ? from_eighth[byte - 8] : byte;
  }
  if (field == TES_EMU_MAP_INTERLEAVE) map->interleave = byte;
  if (field == TES_EMU_MAP_SWIZZLE) map->swizzle_code = byte;
  if (field == TES_EMU_MAP_FILL) map->fill = value ? 0xff : 0;
  if (field == TES_EMU_MAP_BOX) map->box[dimension] = (uint16_t)TES_MIN(value, UINT16_MAX);
  if (field == TES_EMU_MAP_SIZE) map->sizes[dimension] = value;
  if (field == TES_EMU_MAP_STRIDE) map->strides[dimension + 1] = value;
  if (field == TES_EMU_MAP_STEP) map->steps[dimension] = byte;
}

bool tes_emu_replace_field(tes_emu_tensor_map_t* map, tes_emu_map_field_t field, uint32_t dimension,
                           uint64_t value) {
  static const uint8_t zeros[offsetof(tes_emu_tensor_map_t, fill) + 1];
  if (!memcmp((const uint8_t*)map, zeros, sizeof zeros)) {
    map->rank = 1;
  } else if (map->signature != sign(*map)) {
    return false;
  }
  set_field(map, field, dimension, value);
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_emu_tensor_map_t encoded;
  map->is_unfinished = encode_again(&diag, map, &encoded) != TES_OK;
  tes_arena_destroy(diag.arena);
  // Only what follows from the other fields is taken, so that dimensions past the rank are kept.
  if (!map->is_unfinished) {
    map->element_bytes = encoded.element_bytes;
    map->type = encoded.type;
    map->swizzle = encoded.swizzle;
    map->strides[0] = encoded.strides[0];
  }
  map->signature = sign(*map);
  return true;
}
