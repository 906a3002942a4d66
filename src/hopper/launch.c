#include "src/hopper/launch.h"

#include <ctype.h>
#include <inttypes.h>

// The kernel makes 16-byte accesses, and TMA asks the same of its arrays.
enum { ALIGNMENT = 16, BYTES_PER_LINE = 20 };

// TMA only moves bits, so types that it does not know go as unsigned integers of their size.
typedef struct {
  const char* json;
  const char* constant;
} tma_element_t;

// A tensor map as the driver wants it: innermost dimension first, as lists of numbers.
typedef struct {
  tma_element_t element;
  int rank;
  const char* sizes;
  const char* strides;
  const char* box;
} tensor_map_t;

const char* tes_hopper_identifier(tes_arena_t* arena, const char* name) {
  char* identifier = tes_format(arena, "%s%s", isalpha((unsigned char)name[0]) ? "" : "k", name);
  for (char* c = identifier; *c; c++) {
    if (!isalnum((unsigned char)*c)) *c = '_';
  }
  return identifier;
}

static const char* number_list(tes_arena_t* arena, const int64_t* numbers, int count) {
  tes_text_t text = {.arena = arena};
  for (int i = 0; i < count; i++) tes_text_printf(&text, "%s%" PRId64, i ? ", " : "", numbers[i]);
  return tes_text_string(&text);
}

static tma_element_t tma_element(tes_dtype_t dtype) {
  static const tma_element_t floats[TES_DTYPE_COUNT] = {[TES_F16] = {"f16", "TESSERA_F16"},
                                                        [TES_BF16] = {"bf16", "TESSERA_BF16"},
                                                        [TES_F32] = {"f32", "TESSERA_F32"}};
  static const tma_element_t by_size[] = {
      [1] = {"u8", "TESSERA_U8"}, [2] = {"u16", "TESSERA_U16"}, [4] = {"u32", "TESSERA_U32"}};
  return floats[dtype].json ? floats[dtype] : by_size[tes_dtype_bytes(dtype)];
}

static tensor_map_t describe(tes_arena_t* arena, const tes_hopper_launch_t* launch, size_t index) {
  const tes_hopper_map_t* map = &launch->maps.items[index];
  const tes_shape_t* shape = &launch->kernel->arguments[map->argument].shape;
  int64_t sizes[TES_MAX_RANK];
  int64_t strides[TES_MAX_RANK];
  int64_t box[TES_MAX_RANK];
  int64_t stride = tes_dtype_bytes(shape->dtype);
  for (int d = 0; d < shape->rank; d++) {
    sizes[d] = shape->dims[shape->rank - 1 - d];
    box[d] = map->box[shape->rank - 1 - d];
    strides[d] = stride;
    stride *= sizes[d];
  }
  return (tensor_map_t){
      tma_element(shape->dtype), shape->rank, number_list(arena, sizes, shape->rank),
      number_list(arena, strides, shape->rank), number_list(arena, box, shape->rank)};
}

static int buffer_count(const tes_hopper_launch_t* launch) {
  return launch->kernel->input_count + launch->kernel->output_count;
}

static const char* buffer_name(tes_arena_t* arena, const tes_hopper_launch_t* launch, int index) {
  return tes_hopper_identifier(arena, launch->kernel->arguments[index].name);
}

// Every string is an identifier or a type's name, so nothing needs escaping.
const char* tes_hopper_launch_json(tes_arena_t* arena, const tes_hopper_launch_t* launch) {
  tes_text_t json = {.arena = arena};
  tes_text_printf(&json,
                  "{\n  \"entry\": \"%s\",\n  \"grid\": [%s],\n  \"block\": [%d, 1, 1],\n"
                  "  \"cluster\": [%d, 1, 1],\n  \"shared_bytes\": %" PRId64 ",\n  \"buffers\": [",
                  launch->entry, number_list(arena, launch->grid, 3), launch->threads,
                  launch->cluster, launch->shared_bytes);
  for (int i = 0; i < buffer_count(launch); i++) {
    const tes_argument_t* argument = &launch->kernel->arguments[i];
    bool is_input = i < launch->kernel->input_count;
    tes_text_printf(&json,
                    "%s\n    {\"name\": \"%s\", \"role\": \"%s\", \"dtype\": \"%s\", "
                    "\"shape\": [%s], \"alignment\": %d",
                    i ? "," : "", buffer_name(arena, launch, i), is_input ? "input" : "output",
                    tes_dtype_name(argument->shape.dtype),
                    number_list(arena, argument->shape.dims, argument->shape.rank), ALIGNMENT);
    if (!is_input && argument->alias >= 0) {
      tes_text_printf(&json, ", \"alias\": %d", argument->alias);
    }
    tes_text_puts(&json, "}");
  }
  tes_text_puts(&json, "\n  ],\n  \"params\": [");
  for (int i = 0; i < buffer_count(launch); i++) {
    tes_text_printf(&json, "%s\n    {\"buffer\": %d}", i ? "," : "", i);
  }
  for (size_t i = 0; i < launch->maps.count; i++) {
    tensor_map_t map = describe(arena, launch, i);
    tes_text_printf(&json,
                    ",\n    {\"buffer\": %d, \"map\": {\"element\": \"%s\", \"offset\": 0, "
                    "\"sizes\": [%s], \"strides\": [%s], \"box\": [%s], \"swizzle_bytes\": %d}}",
                    launch->maps.items[i].argument, map.element.json, map.sizes, map.strides,
                    map.box, launch->maps.items[i].swizzle);
  }
  tes_text_puts(&json, "\n  ]\n}\n");
  return tes_text_string(&json);
}

static void write_bytes(tes_text_t* out, const char* declaration, const char* bytes, size_t size) {
  tes_text_printf(out, "  static const %s[] __attribute__((aligned(16))) = {", declaration);
  for (size_t i = 0; i < size; i++) {
    tes_text_printf(out, "%s%u,", i % BYTES_PER_LINE ? "" : "\n      ", (unsigned char)bytes[i]);
  }
  tes_text_puts(out, "0};\n");
}

static void write_tables(tes_text_t* out, const tes_hopper_launch_t* launch) {
  for (size_t i = 0; i < launch->maps.count; i++) {
    tensor_map_t map = describe(out->arena, launch, i);
    tes_text_printf(
        out, "  static const tessera_tensor_map_t map%zu = {%s, %d, 0, {%s}, {%s}, {%s}, %d};\n", i,
        map.element.constant, map.rank, map.sizes, map.strides, map.box,
        launch->maps.items[i].swizzle);
  }
  tes_text_puts(out, "  static const tessera_buffer_t buffers[] = {");
  for (int i = 0; i < buffer_count(launch); i++) {
    tes_text_printf(out, "{\"%s\", %d}, ", buffer_name(out->arena, launch, i), ALIGNMENT);
  }
  tes_text_puts(out, "};\n  static const tessera_param_t params[] = {");
  for (int i = 0; i < buffer_count(launch); i++) tes_text_printf(out, "{%d, NULL}, ", i);
  for (size_t i = 0; i < launch->maps.count; i++) {
    tes_text_printf(out, "{%d, &map%zu}, ", launch->maps.items[i].argument, i);
  }
  tes_text_printf(out,
                  "};\n  static const tessera_kernel_t kernel = {\n"
                  "      \"%s\", cubin, ptx, {%s}, {%d, 1, 1}, {%d, 1, 1}, %" PRId64
                  ", %d, buffers, %zu, params};\n",
                  launch->entry, number_list(out->arena, launch->grid, 3), launch->threads,
                  launch->cluster, launch->shared_bytes, buffer_count(launch),
                  (size_t)buffer_count(launch) + launch->maps.count);
}

// C has no 16-bit floats, so those go by their bits.
static const char* c_type(tes_arena_t* arena, tes_dtype_t dtype) {
  if (dtype == TES_F32) return "float";
  bool is_signed = tes_dtype_info(dtype)->kind == TES_KIND_SIGNED;
  return tes_format(arena, "%sint%d_t", is_signed ? "" : "u", 8 * tes_dtype_bytes(dtype));
}

static int output_aliasing(const tes_kernel_t* kernel, int input) {
  for (int i = kernel->input_count; i < kernel->input_count + kernel->output_count; i++) {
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
  for (int i = 0; i < buffer_count(launch); i++) {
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
  write_tables(&out, launch);
  tes_text_printf(&out, "  return &kernel;\n}\n\n#endif  // TESSERA_KERNEL_%s_H_\n", name);
  return tes_text_string(&out);
}
