// A launch is first put into the launcher's own terms, as a tessera_kernel_t. The emulator runs
// that struct, and NAME.launch.json and NAME.h are both written from it, so the three cannot
// disagree.

#include "src/hopper/launch.h"

#include <ctype.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

// The kernel makes 16-byte accesses, and TMA asks the same of its arrays.
enum { ALIGNMENT = 16, BYTES_PER_LINE = 20 };

static const struct {
  const char* json;
  const char* constant;
} element_names[] = {
    [TESSERA_U8] = {"u8", "TESSERA_U8"},    [TESSERA_U16] = {"u16", "TESSERA_U16"},
    [TESSERA_U32] = {"u32", "TESSERA_U32"}, [TESSERA_F16] = {"f16", "TESSERA_F16"},
    [TESSERA_F32] = {"f32", "TESSERA_F32"}, [TESSERA_BF16] = {"bf16", "TESSERA_BF16"},
};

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
      .grid = {(uint32_t)launch->grid[0], (uint32_t)launch->grid[1], (uint32_t)launch->grid[2]},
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
  return json_pack("{ss sI so so so si}", "element", element_names[map->element].json, "offset",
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
      "{ss so so so sI so so}", "entry", kernel.entry, "grid", json_of_extent(kernel.grid), "block",
      json_of_extent(kernel.block), "cluster", json_of_extent(kernel.cluster), "shared_bytes",
      (json_int_t)kernel.shared_bytes, "buffers", buffers, "params", params);
  return lay_out(arena, object);
}

// --- NAME.h --------------------------------------------------------------------------------------

static void write_bytes(tes_text_t* out, const char* declaration, const char* bytes, size_t size) {
  tes_text_printf(out, "  static const %s[] __attribute__((aligned(16))) = {", declaration);
  for (size_t i = 0; i < size; i++) {
    tes_text_printf(out, "%s%u,", i % BYTES_PER_LINE ? "" : "\n      ", (unsigned char)bytes[i]);
  }
  tes_text_puts(out, "0};\n");
}

static void write_map(tes_text_t* out, const tessera_tensor_map_t* map, uint32_t number) {
  tes_text_t sizes = {.arena = out->arena};
  tes_text_t strides = {.arena = out->arena};
  tes_text_t box = {.arena = out->arena};
  for (uint32_t d = 0; d < map->rank; d++) {
    tes_text_printf(&sizes, "%s%" PRIu64, d ? ", " : "", map->sizes[d]);
    tes_text_printf(&strides, "%s%" PRIu64, d ? ", " : "", map->strides[d]);
    tes_text_printf(&box, "%s%u", d ? ", " : "", map->box[d]);
  }
  tes_text_printf(
      out,
      "  static const tessera_tensor_map_t map%u = {%s, %u, %" PRIu64 ", {%s}, {%s}, {%s}, %u};\n",
      number, element_names[map->element].constant, map->rank, map->offset, tes_text_string(&sizes),
      tes_text_string(&strides), tes_text_string(&box), map->swizzle_bytes);
}

static const char* format_extent(tes_arena_t* arena, const uint32_t extent[3]) {
  return tes_format(arena, "{%u, %u, %u}", extent[0], extent[1], extent[2]);
}

// The definition of `kernel` in C. It refers to arrays called `cubin` and `ptx`.
static void write_tables(tes_text_t* out, const tessera_kernel_t* kernel) {
  tes_arena_t* arena = out->arena;
  tes_text_t params = {.arena = arena};
  for (uint32_t i = 0, maps = 0; i < kernel->param_count; i++) {
    const tessera_param_t* param = &kernel->params[i];
    tes_text_printf(&params, "{%u, %s}, ", param->buffer,
                    param->map ? tes_format(arena, "&map%u", maps) : "NULL");
    if (param->map) write_map(out, param->map, maps++);
  }
  tes_text_puts(out, "  static const tessera_buffer_t buffers[] = {");
  for (uint32_t i = 0; i < kernel->buffer_count; i++) {
    tes_text_printf(out, "{\"%s\", %u}, ", kernel->buffers[i].name, kernel->buffers[i].alignment);
  }
  tes_text_printf(out,
                  "};\n  static const tessera_param_t params[] = {%s};\n"
                  "  static const tessera_kernel_t kernel = {\n"
                  "      \"%s\", cubin, ptx, %s, %s, %s, %u, %u, buffers, %u, params};\n",
                  tes_text_string(&params), kernel->entry, format_extent(arena, kernel->grid),
                  format_extent(arena, kernel->block), format_extent(arena, kernel->cluster),
                  kernel->shared_bytes, kernel->buffer_count, kernel->param_count);
}

// C has no 16-bit floats, so those go by their bits.
static const char* c_type(tes_arena_t* arena, tes_dtype_t dtype) {
  if (dtype == TES_F32) return "float";
  bool is_signed = tes_dtype_info(dtype)->kind == TES_KIND_SIGNED;
  return tes_format(arena, "%sint%d_t", is_signed ? "" : "u", 8 * tes_dtype_bytes(dtype));
}

static int output_aliasing(const tes_kernel_t* kernel, int input) {
  for (int i = kernel->input_count; i < tes_kernel_buffer_count(kernel); i++) {
    if (kernel->arguments[i].alias == input) return i;
  }
  return -1;
}

// The prefixes keep a buffer called `int` or `stream` apart from C's and our own names.
static const char* parameter(tes_arena_t* arena, const tes_hopper_launch_t* launch, int index) {
  const char* prefix = index < launch->kernel->input_count ? "in" : "out";
  return tes_format(arena, "%s_%s", prefix, buffer_name(arena, launch, index));
}

static void write_launch(tes_text_t* out, const tes_hopper_launch_t* launch, const char* name) {
  tes_arena_t* arena = out->arena;
  tes_text_t addresses = {.arena = arena};
  tes_text_printf(
      out,
      "// Queues the kernel on `stream`. The arrays are dense, row-major and %d-byte "
      "aligned, in device memory.\n"
      "static inline tessera_status_t %s_launch(\n    const tessera_module_t* module,\n",
      ALIGNMENT, name);
  for (int i = 0; i < tes_kernel_buffer_count(launch->kernel); i++) {
    const tes_argument_t* argument = &launch->kernel->arguments[i];
    bool is_input = i < launch->kernel->input_count;
    int output = output_aliasing(launch->kernel, i);
    tes_text_printf(&addresses, "%s, ", parameter(arena, launch, output < 0 ? i : output));
    if (output >= 0) continue;
    tes_text_printf(out, "    %s%s* %s,  // %s%s\n", is_input ? "const " : "",
                    c_type(arena, argument->shape.dtype), parameter(arena, launch, i),
                    tes_shape_format(arena, &argument->shape),
                    !is_input && argument->alias >= 0 ? ", updated in place" : "");
  }
  tes_text_printf(out,
                  "    void* stream, tessera_error_t* error) {\n"
                  "  const void* buffers[] = {%s};\n"
                  "  return tessera_launch(module, buffers, stream, error);\n}\n\n",
                  tes_text_string(&addresses));
}

const char* tes_hopper_launch_header(tes_arena_t* arena, const tes_hopper_launch_t* launch,
                                     const char* name, const char* ptx, tes_bytes_t cubin) {
  // tessera_load and tessera_launch are the runtime's own.
  name = tes_streq(name, "tessera") ? "tessera_" : tes_hopper_identifier(arena, name);
  tes_text_t out = {.arena = arena};
  tes_text_printf(&out,
                  "// Generated by Tessera: the Hopper kernel %s.\n"
                  "#ifndef TESSERA_KERNEL_%s_H_\n#define TESSERA_KERNEL_%s_H_\n\n"
                  "#include \"tessera_runtime.h\"\n\n"
                  "static inline const tessera_kernel_t* %s_kernel(void);\n\n"
                  "// Loads the kernel on the current device. tessera_unload frees the module.\n"
                  "static inline tessera_status_t %s_load(tessera_module_t** out_module, "
                  "tessera_error_t* error) {\n"
                  "  return tessera_load(%s_kernel(), NULL, out_module, error);\n}\n\n",
                  name, name, name, name, name, name);
  write_launch(&out, launch, name);
  tes_text_printf(&out, "static inline const tessera_kernel_t* %s_kernel(void) {\n", name);
  write_bytes(&out, "unsigned char cubin", cubin.data, cubin.size);
  write_bytes(&out, "char ptx", ptx, strlen(ptx));
  tessera_kernel_t kernel = tes_hopper_launch_describe(arena, launch);
  write_tables(&out, &kernel);
  tes_text_printf(&out, "  return &kernel;\n}\n\n#endif  // TESSERA_KERNEL_%s_H_\n", name);
  return tes_text_string(&out);
}
