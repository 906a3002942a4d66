// An entry's parameters become one block of bytes, with a patch for each address and tensor map.
// The launcher fills those in for a card, and tes_ptx_launch_bind does for the emulator.

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "src/emulator/core/tensor_map.h"
#include "src/ptx/description.h"
#include "src/ptx/packing.h"

enum { MAP_ALIGNMENT = 64, MAX_MEMBERS = 4096 };

// What a description gives for a parameter, or for a member of one.
typedef struct {
  uint32_t size;
  uint32_t alignment;
  const void* bytes;  // NULL if it is the patch
  tessera_patch_t patch;
} value_t;

typedef struct {
  tes_arena_t* arena;
  const tes_ptx_launch_t* launch;
  uint8_t* bytes;
  bool* is_given;  // by byte
  TES_VEC(tessera_patch_t) patches;
} builder_t;

// --- Tensor maps ---------------------------------------------------------------------------------

static tes_status_t encode_map(tes_diag_t* diag, const tessera_patch_t* patch, uint64_t address,
                               tes_emu_tensor_map_t* out_map) {
  const tessera_tensor_map_t* map = patch->map;
  tes_emu_tiling_t tiling = {.element = (int)map->element,
                             .rank = map->rank,
                             .base = address + map->offset,
                             .sizes = map->sizes,
                             .strides = map->strides + 1,
                             .box = map->box,
                             .steps = (const uint32_t[]){1, 1, 1, 1, 1},
                             .swizzle = (int)TES_MIN(map->swizzle_bytes / 32, 3),
                             .fill = (int)patch->fills_with_nan};
  return tes_emu_encode_map(diag, &tiling, out_map);
}

// The emulator knows the driver's rules. What only the emulator refuses shows when the launch runs.
static tes_status_t check_map(tes_field_t field, const tessera_patch_t* patch) {
  tes_diag_t trial = {.arena = field.diag->arena};
  tes_emu_tensor_map_t encoded;
  if (encode_map(&trial, patch, TES_PTX_ARRAY_ALIGNMENT, &encoded) != TES_INVALID) return TES_OK;
  return tes_field_error(field, "is not a valid %s", trial.messages.items[0].text);
}

// TMA only moves bits, so types that it does not know go as unsigned integers of their size.
static tes_status_t read_element(tes_field_t field, tessera_element_t* out_element) {
  static const tessera_element_t known[TES_DTYPE_COUNT] = {
      [TES_I16] = TESSERA_U16, [TES_U16] = TESSERA_U16, [TES_I32] = TESSERA_I32,
      [TES_U32] = TESSERA_U32, [TES_I64] = TESSERA_I64, [TES_U64] = TESSERA_U64,
      [TES_F16] = TESSERA_F16, [TES_F32] = TESSERA_F32, [TES_BF16] = TESSERA_BF16,
      [TES_F64] = TESSERA_F64};
  tes_dtype_t dtype = TES_U8;
  TES_TRY(tes_field_dtype(field, &dtype));
  *out_element = tes_dtype_bytes(dtype) == 1 ? TESSERA_U8 : known[dtype];
  if (tes_packed_bits(dtype) >= 8) return TES_OK;
  return tes_field_error(field, "is \"%s\", but TMA moves whole bytes; describe it as \"u8\"",
                         tes_dtype_name(dtype));
}

static tes_status_t read_dimensions(tes_field_t field, tessera_tensor_map_t* map) {
  tes_field_t shape = tes_field_member(field, "shape");
  tes_field_t strides = tes_field_member(field, "strides");
  tes_field_t box = tes_field_member(field, "box");
  size_t rank = 0;
  size_t count = 0;
  TES_TRY(tes_field_list(shape, 1, TESSERA_MAX_RANK, &rank));
  if (rank > 1 || strides.json) TES_TRY(tes_field_list(strides, rank - 1, rank - 1, &count));
  TES_TRY(tes_field_list(box, rank, rank, &count));
  map->rank = (uint32_t)rank;
  for (size_t d = 0; d < rank; d++) {
    int64_t size = 0, side = 0, stride = 0;
    TES_TRY(tes_field_int(tes_field_item(shape, d), 1, INT64_C(1) << 32, &size));
    TES_TRY(tes_field_int(tes_field_item(box, d), 1, 256, &side));
    if (d) TES_TRY(tes_field_int(tes_field_item(strides, d - 1), 0, INT64_C(1) << 40, &stride));
    map->sizes[d] = (uint64_t)size;
    map->box[d] = (uint32_t)side;
    map->strides[d] = (uint64_t)stride;
  }
  return TES_OK;
}

// From the object's "array" and "offset".
static tes_status_t read_address(const builder_t* builder, tes_field_t field,
                                 tessera_patch_t* patch) {
  const tes_ptx_launch_t* launch = builder->launch;
  tes_field_t array = tes_field_member(field, "array");
  const char* name = NULL;
  TES_TRY(tes_field_string(array, &name));
  for (size_t i = 0; i < launch->arrays.count; i++) {
    if (!tes_streq(launch->arrays.items[i].name, name)) continue;
    int64_t offset = 0;
    TES_TRY(tes_field_optional_size(tes_field_member(field, "offset"),
                                    tes_packed_bytes(&launch->arrays.items[i].shape), &offset));
    patch->buffer = (uint32_t)i;
    patch->offset = (uint64_t)offset;
    return TES_OK;
  }
  return tes_field_error(array, "is \"%s\", but none of the arrays has that name", name);
}

static tes_status_t read_map(const builder_t* builder, tes_field_t field, tessera_patch_t* patch) {
  tessera_tensor_map_t* map = TES_NEW(builder->arena, tessera_tensor_map_t);
  TES_TRY(tes_field_object(
      field, TES_KEYS("array", "offset", "dtype", "shape", "strides", "box", "swizzle", "fill")));
  TES_TRY(read_address(builder, field, patch));
  TES_TRY(read_element(tes_field_member(field, "dtype"), &map->element));
  TES_TRY(read_dimensions(field, map));
  tes_field_t swizzle = tes_field_member(field, "swizzle");
  int64_t width = 0;
  TES_TRY(tes_field_optional_size(swizzle, 128, &width));
  if (width % 32 || width == 96) return tes_field_error(swizzle, "must be 0, 32, 64 or 128");
  tes_field_t fill = tes_field_member(field, "fill");
  int is_nan = 0;
  if (fill.json) TES_TRY(tes_field_choice(fill, TES_KEYS("zero", "nan"), &is_nan));
  map->swizzle_bytes = (uint32_t)width;
  map->offset = patch->offset;
  *patch = (tessera_patch_t){.buffer = patch->buffer, .map = map, .fills_with_nan = is_nan != 0};
  return check_map(field, patch);
}

// --- Values --------------------------------------------------------------------------------------

static tes_status_t read_hex(const builder_t* builder, tes_field_t field, value_t* out_value) {
  const char* digits = NULL;
  TES_TRY(tes_field_string(field, &digits));
  size_t size = strlen(digits) / 2;
  if (strspn(digits, "0123456789abcdefABCDEF") != 2 * size || digits[2 * size]) {
    return tes_field_error(field, "must be two hexadecimal digits for each byte");
  }
  uint8_t* bytes = tes_arena_alloc(builder->arena, size);
  for (size_t i = 0; i < size; i++) {
    bytes[i] = (uint8_t)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
  }
  *out_value = (value_t){(uint32_t)size, 1, .bytes = bytes};
  return TES_OK;
}

static tes_status_t read_bits(tes_field_t field, tes_dtype_t dtype, uint64_t* out_bits) {
  if (tes_dtype_is_float(dtype)) {
    *out_bits = tes_float_encode(dtype, json_number_value(field.json));
    if (json_is_number(field.json) && isfinite(tes_float_decode(dtype, *out_bits))) return TES_OK;
    return tes_field_error(field, "must be a number in the range of its type; else use \"bytes\"");
  }
  if (dtype == TES_BOOL && json_is_boolean(field.json)) {
    *out_bits = json_is_true(field.json);
    return TES_OK;
  }
  bool is_signed = tes_dtype_info(dtype)->kind == TES_KIND_SIGNED;
  int64_t highest = INT64_MAX >> (63 - TES_MIN(tes_dtype_bits(dtype) - is_signed, 63));
  int64_t number = 0;
  TES_TRY(tes_field_int(field, is_signed ? -highest - 1 : 0, highest, &number));
  *out_bits = (uint64_t)number;
  return TES_OK;
}

static const char* find_kind(const json_t* object, tes_dtype_t* out_dtype) {
  const char* key = NULL;
  json_t* value = NULL;
  json_object_foreach((json_t*)object, key, value) {
    if (tes_streq(key, "array") || tes_streq(key, "tensor_map") || tes_streq(key, "bytes") ||
        (tes_dtype_from_name(key, out_dtype) && tes_dtype_info(*out_dtype)->numpy &&
         tes_packed_bits(*out_dtype) >= 8)) {
      return key;
    }
  }
  return NULL;
}

// `other_key` is one more that the object may have, or NULL.
static tes_status_t read_value(const builder_t* builder, tes_field_t field, const char* other_key,
                               value_t* out_value) {
  tes_dtype_t dtype = TES_U8;
  const char* kind = find_kind(field.json, &dtype);
  if (!kind) {
    return tes_field_error(field,
                           "must be an object with \"array\", \"tensor_map\", \"bytes\"%s or a "
                           "type such as \"i32\"",
                           other_key ? "" : ", \"struct\"");
  }
  if (tes_streq(kind, "array")) {
    *out_value = (value_t){sizeof(uint64_t), .alignment = sizeof(uint64_t)};
    TES_TRY(tes_field_object(field, TES_KEYS(kind, "offset", other_key)));
    return read_address(builder, field, &out_value->patch);
  }
  TES_TRY(tes_field_object(field, TES_KEYS(kind, other_key)));
  tes_field_t content = tes_field_member(field, kind);
  if (tes_streq(kind, "bytes")) return read_hex(builder, content, out_value);
  if (tes_streq(kind, "tensor_map")) {
    *out_value = (value_t){TES_EMU_MAP_BYTES, .alignment = MAP_ALIGNMENT};
    return read_map(builder, content, &out_value->patch);
  }
  uint64_t* bits = TES_NEW(builder->arena, uint64_t);
  *out_value = (value_t){(uint32_t)tes_dtype_bytes(dtype), 1, .bytes = bits};
  return read_bits(content, dtype, bits);
}

static tes_status_t place(builder_t* builder, tes_field_t field, value_t value, uint32_t at) {
  if (memchr(builder->is_given + at, true, value.size)) {
    return tes_field_error(field, "overlaps an earlier member");
  }
  memset(builder->is_given + at, true, value.size);
  value.patch.at = at;
  if (value.bytes) memcpy(builder->bytes + at, value.bytes, value.size);
  if (!value.bytes) TES_PUSH(builder->arena, &builder->patches, value.patch);
  return TES_OK;
}

// `own` is where the parameter lies in the block, or NULL if there is no entry to say.
static tes_status_t read_member(builder_t* builder, tes_field_t field, const tes_ptx_param_t* own) {
  value_t value = {0};
  int64_t at = 0;
  tes_field_t offset = tes_field_member(field, "at");
  TES_TRY(read_value(builder, field, "at", &value));
  TES_TRY(tes_field_int(offset, 0, TES_PTX_MAX_PARAM_BYTES, &at));
  if (at % value.alignment) {
    return tes_field_error(offset, "is %" PRId64 "; for this member it must be a multiple of %u",
                           at, value.alignment);
  }
  if (!own) return TES_OK;
  if (at + value.size <= own->size) return place(builder, field, value, own->offset + (uint32_t)at);
  return tes_field_error(field, "ends at byte %" PRId64 ", but the entry's parameter has %u",
                         at + value.size, own->size);
}

static tes_status_t read_param(builder_t* builder, tes_field_t field, const tes_ptx_param_t* own) {
  tes_field_t members = tes_field_member(field, "struct");
  if (members.json) {
    size_t count = 0;
    TES_TRY(tes_field_object(field, TES_KEYS("struct")));
    TES_TRY(tes_field_list(members, 0, MAX_MEMBERS, &count));
    for (size_t i = 0; i < count; i++) {
      TES_TRY(read_member(builder, tes_field_item(members, i), own));
    }
    return TES_OK;
  }
  value_t value = {0};
  TES_TRY(read_value(builder, field, NULL, &value));
  if (!own) return TES_OK;
  if (value.size == own->size) return place(builder, field, value, own->offset);
  return tes_field_error(field, "has %u bytes, but the entry's parameter has %u", value.size,
                         own->size);
}

tes_status_t tes_ptx_read_params(tes_field_t description, tes_ptx_launch_t* launch) {
  tes_arena_t* arena = description.diag->arena;
  const tes_ptx_kernel_t* entry = launch->entry;
  tes_field_t params = tes_field_member(description, "params");
  size_t count = 0;
  TES_TRY(tes_field_list(params, 0, TESSERA_MAX_BLOCK_PARAMS, &count));
  if (entry && count != entry->params.count) {
    return tes_field_error(params, "has %zu, but the entry %s takes %zu", count, entry->name,
                           entry->params.count);
  }
  const tes_ptx_param_t* last = entry && count ? &entry->params.items[count - 1] : NULL;
  uint32_t size = last ? last->offset + last->size : 0;
  builder_t builder = {arena, launch, .bytes = tes_arena_alloc(arena, size),
                       .is_given = tes_arena_alloc(arena, size)};
  uint32_t* offsets = TES_NEW_ARRAY(arena, uint32_t, count);
  for (size_t i = 0; i < count; i++) {
    const tes_ptx_param_t* own = entry ? &entry->params.items[i] : NULL;
    TES_TRY(read_param(&builder, tes_field_item(params, i), own));
    if (own) offsets[i] = own->offset;
  }
  if (!entry) return TES_OK;
  launch->params = (tessera_param_block_t){.head = {TESSERA_PARAM_BLOCK},
                                           .size = size,
                                           .bytes = builder.bytes,
                                           .count = (uint32_t)count,
                                           .offsets = offsets,
                                           .patch_count = (uint32_t)builder.patches.count,
                                           .patches = builder.patches.items};
  return TES_OK;
}

// --- For the emulator and the launcher -----------------------------------------------------------

tes_status_t tes_ptx_launch_bind(tes_diag_t* diag, const tes_ptx_launch_t* launch,
                                 const uint64_t* addresses, tes_emu_launch_t* out_launch) {
  const tessera_param_block_t* block = &launch->params;
  uint8_t* bytes = tes_arena_copy(diag->arena, block->bytes, block->size);
  for (uint32_t i = 0; i < block->patch_count; i++) {
    const tessera_patch_t* patch = &block->patches[i];
    uint64_t address = addresses[patch->buffer] + patch->offset;
    tes_emu_tensor_map_t map;
    if (patch->map) {
      TES_TRY(encode_map(diag, patch, address, &map));
      memcpy(bytes + patch->at, &map, sizeof map);
    } else {
      memcpy(bytes + patch->at, &address, sizeof address);
    }
  }
  void** params = TES_NEW_ARRAY(diag->arena, void*, block->count + 1);
  for (uint32_t i = 0; i < block->count; i++) params[i] = bytes + block->offsets[i];
  *out_launch = (tes_emu_launch_t){
      .kernel = launch->entry, .shared_bytes = launch->shared_bytes, .params = params};
  memcpy(out_launch->grid, launch->grid, sizeof launch->grid);
  memcpy(out_launch->block, launch->block, sizeof launch->block);
  memcpy(out_launch->cluster, launch->cluster, sizeof launch->cluster);
  return TES_OK;
}

tessera_kernel_t tes_ptx_launch_describe(tes_arena_t* arena, const tes_ptx_launch_t* launch) {
  tessera_buffer_t* buffers = TES_NEW_ARRAY(arena, tessera_buffer_t, launch->arrays.count);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    buffers[i] = (tessera_buffer_t){launch->arrays.items[i].name, TES_PTX_ARRAY_ALIGNMENT};
  }
  tessera_kernel_t kernel = {.entry = launch->entry->name,
                             .ptx = launch->text,
                             .shared_bytes = launch->shared_bytes,
                             .buffer_count = (uint32_t)launch->arrays.count,
                             .buffers = buffers,
                             .param_count = 1,
                             .params = &launch->params.head};
  memcpy(kernel.grid, launch->grid, sizeof launch->grid);
  memcpy(kernel.block, launch->block, sizeof launch->block);
  memcpy(kernel.cluster, launch->cluster, sizeof launch->cluster);
  return kernel;
}
