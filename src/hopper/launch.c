// A launch is first put into the launcher's own terms, as a tessera_kernel_t. The emulator runs
// that struct, and NAME.launch.json and NAME.h are both written from it, so the three cannot
// disagree.

#include "src/hopper/launch.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

// The kernel makes 16-byte accesses, and TMA asks the same of its arrays.
enum { ALIGNMENT = 16 };

static const char* const element_names[] = {
    [TESSERA_U8] = "u8",   [TESSERA_U16] = "u16", [TESSERA_U32] = "u32",
    [TESSERA_F16] = "f16", [TESSERA_F32] = "f32", [TESSERA_BF16] = "bf16"};

const char* tes_hopper_identifier(tes_arena_t* arena, const char* name) {
  char* identifier = tes_format(arena, "%s%s", isalpha((unsigned char)name[0]) ? "" : "k", name);
  for (char* c = identifier; *c; c++) {
    if (!isalnum((unsigned char)*c)) *c = '_';
  }
  return identifier;
}

// --- The launcher's terms ------------------------------------------------------------------------

// TMA only moves bits, so types that it does not know go as unsigned integers of their size.
static tessera_element_t tma_element(tes_dtype_t dtype) {
  static const tessera_element_t by_size[] = {
      [1] = TESSERA_U8, [2] = TESSERA_U16, [4] = TESSERA_U32};
  if (dtype == TES_F16) return TESSERA_F16;
  if (dtype == TES_BF16) return TESSERA_BF16;
  return dtype == TES_F32 ? TESSERA_F32 : by_size[tes_dtype_bytes(dtype)];
}

// CUDA lists the innermost dimension first. Expansion has refused a rank that TMA cannot take.
static const tessera_tensor_map_t* describe_map(tes_arena_t* arena, const tes_hopper_map_t* map,
                                                const tes_shape_t* shape) {
  tessera_tensor_map_t* described = TES_NEW(arena, tessera_tensor_map_t);
  described->element = tma_element(shape->dtype);
  described->rank = (uint32_t)shape->rank;
  described->swizzle_bytes = (uint32_t)map->swizzle;
  uint64_t stride = (uint64_t)tes_dtype_bytes(shape->dtype);
  for (int d = 0; d < shape->rank; d++) {
    described->sizes[d] = (uint64_t)shape->dims[shape->rank - 1 - d];
    described->box[d] = (uint32_t)map->box[shape->rank - 1 - d];
    described->strides[d] = stride;
    stride *= described->sizes[d];
  }
  return described;
}

static const char* buffer_name(tes_arena_t* arena, const tes_hopper_launch_t* launch, int index) {
  return tes_hopper_identifier(arena, launch->kernel->arguments[index].name);
}

tessera_kernel_t tes_hopper_launch_describe(tes_arena_t* arena, const tes_hopper_launch_t* launch) {
  int buffer_count = tes_kernel_buffer_count(launch->kernel);
  size_t param_count = (size_t)buffer_count + launch->maps.count;
  tessera_buffer_t* buffers = TES_NEW_ARRAY(arena, tessera_buffer_t, buffer_count);
  tessera_param_t* params = TES_NEW_ARRAY(arena, tessera_param_t, param_count);
  for (int i = 0; i < buffer_count; i++) {
    buffers[i] = (tessera_buffer_t){buffer_name(arena, launch, i), ALIGNMENT};
    params[i].buffer = (uint32_t)i;
  }
  for (size_t i = 0; i < launch->maps.count; i++) {
    const tes_hopper_map_t* map = &launch->maps.items[i];
    params[(size_t)buffer_count + i] = (tessera_param_t){
        (uint32_t)map->argument,
        describe_map(arena, map, &launch->kernel->arguments[map->argument].shape)};
  }
  return (tessera_kernel_t){
      .entry = launch->entry,
      .grid = {launch->fills_card ? TESSERA_FILLS_CARD : (uint32_t)launch->grid[0],
               (uint32_t)launch->grid[1], (uint32_t)launch->grid[2]},
      .block = {(uint32_t)launch->threads, 1, 1},
      .cluster = {(uint32_t)launch->cluster, 1, 1},
      .shared_bytes = (uint32_t)launch->shared_bytes,
      .buffer_count = (uint32_t)buffer_count,
      .buffers = buffers,
      .param_count = (uint32_t)param_count,
      .params = params,
  };
}

// --- NAME.launch.json ----------------------------------------------------------------------------

static json_t* json_of_extent(const uint32_t extent[3]) {
  return json_pack("[III]", (json_int_t)extent[0], (json_int_t)extent[1], (json_int_t)extent[2]);
}

static json_t* json_of_buffer(const tes_kernel_t* kernel, const tessera_buffer_t* buffer,
                              int index) {
  const tes_argument_t* argument = &kernel->arguments[index];
  bool is_input = index < kernel->input_count;
  json_t* shape = json_array();
  for (int d = 0; d < argument->shape.rank; d++) {
    json_array_append_new(shape, json_integer(argument->shape.dims[d]));
  }
  json_t* alias = !is_input && argument->alias >= 0 ? json_integer(argument->alias) : NULL;
  return json_pack("{ss ss ss so si so*}", "name", buffer->name, "role",
                   is_input ? "input" : "output", "dtype", tes_dtype_name(argument->shape.dtype),
                   "shape", shape, "alignment", (int)buffer->alignment, "alias", alias);
}

static json_t* json_of_map(const tessera_tensor_map_t* map) {
  json_t* sizes = json_array();
  json_t* strides = json_array();
  json_t* box = json_array();
  for (uint32_t d = 0; d < map->rank; d++) {
    json_array_append_new(sizes, json_integer((json_int_t)map->sizes[d]));
    json_array_append_new(strides, json_integer((json_int_t)map->strides[d]));
    json_array_append_new(box, json_integer(map->box[d]));
  }
  return json_pack("{ss sI so so so si}", "element", element_names[map->element], "offset",
                   (json_int_t)map->offset, "sizes", sizes, "strides", strides, "box", box,
                   "swizzle_bytes", (int)map->swizzle_bytes);
}

static void write_on_one_line(tes_text_t* out, const json_t* value) {
  char* text = json_dumps(value, JSON_ENCODE_ANY);
  tes_text_puts(out, text);
  free(text);
}

// Gives a line to each member, and to each entry of a list that is not of numbers. That is none of
// jansson's own layouts, but proofs record a hash of this text, so not a space of it may change.
static const char* lay_out(tes_arena_t* arena, json_t* object) {
  tes_text_t out = {.arena = arena};
  const char* key = NULL;
  json_t* value = NULL;
  json_object_foreach(object, key, value) {
    tes_text_printf(&out, "%s\n  \"%s\": ", out.size ? "," : "{", key);
    if (!json_is_array(value) || json_is_integer(json_array_get(value, 0))) {
      write_on_one_line(&out, value);
      continue;
    }
    tes_text_puts(&out, "[");
    for (size_t i = 0; i < json_array_size(value); i++) {
      tes_text_puts(&out, i ? ",\n    " : "\n    ");
      write_on_one_line(&out, json_array_get(value, i));
    }
    tes_text_puts(&out, "\n  ]");
  }
  tes_text_puts(&out, "\n}\n");
  return out.data;
}

const char* tes_hopper_launch_json(tes_arena_t* arena, const tes_hopper_launch_t* launch) {
  tessera_kernel_t kernel = tes_hopper_launch_describe(arena, launch);
  kernel.grid[0] = (uint32_t)launch->grid[0];
  json_t* buffers = json_array();
  json_t* params = json_array();
  for (uint32_t i = 0; i < kernel.buffer_count; i++) {
    json_array_append_new(buffers, json_of_buffer(launch->kernel, &kernel.buffers[i], (int)i));
  }
  for (uint32_t i = 0; i < kernel.param_count; i++) {
    const tessera_param_t* param = &kernel.params[i];
    json_array_append_new(params, json_pack("{si so*}", "buffer", (int)param->buffer, "map",
                                            param->map ? json_of_map(param->map) : NULL));
  }
  json_auto_t* object = json_pack(
      "{ss so so* so so sI so so}", "entry", kernel.entry, "grid", json_of_extent(kernel.grid),
      "fills_card", launch->fills_card ? json_true() : NULL, "block", json_of_extent(kernel.block),
      "cluster", json_of_extent(kernel.cluster), "shared_bytes", (json_int_t)kernel.shared_bytes,
      "buffers", buffers, "params", params);
  return lay_out(arena, object);
}

// --- NAME.h --------------------------------------------------------------------------------------

const char* tes_hopper_launch_header(tes_arena_t* arena, const tes_hopper_launch_t* launch,
                                     const char* name, const char* ptx, tes_bytes_t cubin) {
  tessera_kernel_t kernel = tes_hopper_launch_describe(arena, launch);
  kernel.ptx = ptx;
  tes_hopper_argument_t* arguments =
      TES_NEW_ARRAY(arena, tes_hopper_argument_t, kernel.buffer_count);
  for (int i = 0; i < (int)kernel.buffer_count; i++) {
    const tes_argument_t* argument = &launch->kernel->arguments[i];
    bool is_output = i >= launch->kernel->input_count;
    bool is_updated = is_output && argument->alias >= 0;
    arguments[i] = (tes_hopper_argument_t){argument->shape, is_output, is_updated, -1};
    if (is_updated) arguments[argument->alias].same_as = i;
  }
  return tes_hopper_header(arena, &kernel, (uint32_t)launch->grid[0], arguments, name, cubin);
}
