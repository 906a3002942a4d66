// Writes NAME.h from the launcher's own description of a kernel.

#include <inttypes.h>
#include <string.h>

#include "src/hopper/launch.h"

enum { BYTES_PER_LINE = 20 };

static const char* const element_names[] = {
    [TESSERA_U8] = "TESSERA_U8",    [TESSERA_U16] = "TESSERA_U16", [TESSERA_U32] = "TESSERA_U32",
    [TESSERA_I32] = "TESSERA_I32",  [TESSERA_U64] = "TESSERA_U64", [TESSERA_I64] = "TESSERA_I64",
    [TESSERA_F16] = "TESSERA_F16",  [TESSERA_F32] = "TESSERA_F32", [TESSERA_F64] = "TESSERA_F64",
    [TESSERA_BF16] = "TESSERA_BF16"};

static void write_bytes(tes_text_t* out, const char* declaration, const char* bytes, size_t size) {
  tes_text_printf(out, "  static const %s[] __attribute__((aligned(16))) = {", declaration);
  for (size_t i = 0; i < size; i++) {
    // C++ lets a number over 127 into a `char` only as a character.
    unsigned byte = (unsigned char)bytes[i];
    tes_text_puts(out, i % BYTES_PER_LINE ? "" : "\n      ");
    tes_text_printf(out, byte > 127 && tes_starts_with(declaration, "char") ? "'\\x%x'," : "%u,",
                    byte);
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
      number, element_names[map->element], map->rank, map->offset, tes_text_string(&sizes),
      tes_text_string(&strides), tes_text_string(&box), map->swizzle_bytes);
}

static const char* format_extent(tes_arena_t* arena, const uint32_t extent[3]) {
  return tes_format(arena, "{%u, %u, %u}", extent[0], extent[1], extent[2]);
}

// Each of these two gives the expression for the kernel's `params`.
static const char* write_list(tes_text_t* out, const tessera_kernel_t* kernel) {
  tes_arena_t* arena = out->arena;
  tes_text_t params = {.arena = arena};
  for (uint32_t i = 0, maps = 0; i < kernel->param_count; i++) {
    const tessera_param_t* param = &kernel->params[i];
    tes_text_printf(&params, "{%u, %s}, ", param->buffer,
                    param->map ? tes_format(arena, "&map%u", maps) : "NULL");
    if (param->map) write_map(out, param->map, maps++);
  }
  tes_text_printf(out, "  static const tessera_param_t params[] = {%s};\n",
                  tes_text_string(&params));
  return "params";
}

// Each array ends in a spare item, as C has no empty ones.
static const char* write_block(tes_text_t* out, const tessera_param_block_t* block) {
  tes_arena_t* arena = out->arena;
  tes_text_t patches = {.arena = arena};
  for (uint32_t i = 0; i < block->patch_count; i++) {
    const tessera_patch_t* patch = &block->patches[i];
    tes_text_printf(&patches, "{%u, %u, %" PRIu64 ", %s, %u}, ", patch->at, patch->buffer,
                    patch->offset, patch->map ? tes_format(arena, "&map%u", i) : "NULL",
                    patch->fills_with_nan);
    if (patch->map) write_map(out, patch->map, i);
  }
  write_bytes(out, "uint8_t bytes", (const char*)block->bytes, block->size);
  tes_text_puts(out, "  static const uint32_t offsets[] = {");
  for (uint32_t i = 0; i < block->count; i++) tes_text_printf(out, "%u, ", block->offsets[i]);
  tes_text_printf(out,
                  "0};\n  static const tessera_patch_t patches[] = {%s{0, 0, 0, NULL, 0}};\n"
                  "  static const tessera_param_block_t params = {\n"
                  "      {TESSERA_PARAM_BLOCK, NULL}, %u, bytes, %u, offsets, %u, patches};\n",
                  tes_text_string(&patches), block->size, block->count, block->patch_count);
  return "&params.head";
}

// The definition of `kernels` in C: with `blocks` along x, and as it is. It refers to arrays called
// `cubin` and `ptx`.
static void write_tables(tes_text_t* out, const tessera_kernel_t* kernel, uint32_t blocks) {
  tes_arena_t* arena = out->arena;
  const char* params = kernel->params->buffer == TESSERA_PARAM_BLOCK
                           ? write_block(out, (const tessera_param_block_t*)kernel->params)
                           : write_list(out, kernel);
  tes_text_puts(out, "  static const tessera_buffer_t buffers[] = {");
  for (uint32_t i = 0; i < kernel->buffer_count; i++) {
    tes_text_printf(out, "{\"%s\", %u}, ", tes_hopper_identifier(arena, kernel->buffers[i].name),
                    kernel->buffers[i].alignment);
  }
  tes_text_puts(out, "};\n  static const tessera_kernel_t kernels[] = {\n");
  const uint32_t* grids[] = {(uint32_t[]){blocks, kernel->grid[1], kernel->grid[2]}, kernel->grid};
  for (size_t i = 0; i < TES_COUNT(grids); i++) {
    tes_text_printf(out, "      {\"%s\", cubin, ptx, %s, %s, %s, %u, %u, buffers, %u, %s},\n",
                    kernel->entry, format_extent(arena, grids[i]),
                    format_extent(arena, kernel->block), format_extent(arena, kernel->cluster),
                    kernel->shared_bytes, kernel->buffer_count, kernel->param_count, params);
  }
  tes_text_puts(out, "  };\n");
}

// C has no 16-bit floats, so those go by their bits.
static const char* c_type(tes_arena_t* arena, tes_dtype_t dtype) {
  if (dtype == TES_F32) return "float";
  if (dtype == TES_F64) return "double";
  bool is_signed = tes_dtype_info(dtype)->kind == TES_KIND_SIGNED && tes_dtype_bits(dtype) >= 8;
  return tes_format(arena, "%sint%d_t", is_signed ? "" : "u", 8 * tes_dtype_bytes(dtype));
}

// The prefixes keep a buffer called `int` or `stream` apart from C's and our own names. Names that
// differ only in what C would not take get an underscore more.
static const char** name_parameters(tes_arena_t* arena, const tessera_kernel_t* kernel,
                                    const tes_hopper_argument_t* arguments) {
  const char** names = TES_NEW_ARRAY(arena, const char*, kernel->buffer_count);
  tes_map_t taken = {0};
  for (uint32_t i = 0; i < kernel->buffer_count; i++) {
    char* name = tes_format(arena, "%s_%s", arguments[i].is_written ? "out" : "in",
                            tes_hopper_identifier(arena, kernel->buffers[i].name));
    while (tes_map_get(&taken, name)) name = tes_format(arena, "%s_", name);
    tes_map_put(arena, &taken, name, name);
    names[i] = name;
  }
  return names;
}

static void write_launch(tes_text_t* out, const tessera_kernel_t* kernel,
                         const tes_hopper_argument_t* arguments, const char* name) {
  tes_arena_t* arena = out->arena;
  const char** parameters = name_parameters(arena, kernel, arguments);
  tes_text_t addresses = {.arena = arena};
  tes_text_printf(
      out,
      "// Queues the kernel on `stream`. The arrays are dense, row-major and %u-byte "
      "aligned, in device memory.\n"
      "static inline tessera_status_t %s_launch(\n    const tessera_module_t* module,\n",
      kernel->buffers[0].alignment, name);
  for (int i = 0; i < (int)kernel->buffer_count; i++) {
    const tes_hopper_argument_t* argument = &arguments[i];
    tes_dtype_t dtype = argument->shape.dtype;
    tes_text_printf(&addresses, "%s, ", parameters[argument->same_as < 0 ? i : argument->same_as]);
    if (argument->same_as >= 0) continue;
    tes_text_printf(out, "    %s%s* %s,  // %s%s%s\n", argument->is_written ? "" : "const ",
                    c_type(arena, dtype), parameters[i], tes_shape_format(arena, &argument->shape),
                    tes_dtype_bits(dtype) < 8 && dtype != TES_BOOL ? ", packed" : "",
                    argument->is_updated ? ", updated in place" : "");
  }
  tes_text_printf(out,
                  "    void* stream, tessera_error_t* error) {\n"
                  "  const void* buffers[] = {%s};\n"
                  "  return tessera_launch(module, buffers, stream, error);\n}\n\n",
                  tes_text_string(&addresses));
}

const char* tes_hopper_header(tes_arena_t* arena, const tessera_kernel_t* kernel, uint32_t blocks,
                              const tes_hopper_argument_t* arguments, const char* name,
                              tes_bytes_t cubin) {
  // tessera_load and tessera_launch are the runtime's own.
  name = tes_streq(name, "tessera") ? "tessera_" : tes_hopper_identifier(arena, name);
  tes_text_t out = {.arena = arena};
  tes_text_printf(
      &out,
      "// Generated by Tessera: the Hopper kernel %s.\n"
      "#ifndef TESSERA_KERNEL_%s_H_\n#define TESSERA_KERNEL_%s_H_\n\n"
      "#include \"tessera_runtime.h\"\n\n"
      "// The first may leave its grid to tessera_load. The second's is fixed.\n"
      "static inline const tessera_kernel_t* %s_kernel_for_any_card(void);\n"
      "static inline const tessera_kernel_t* %s_kernel(void);\n\n"
      "// Loads the kernel on the current device. tessera_unload frees the module.\n"
      "static inline tessera_status_t %s_load(tessera_module_t** out_module, "
      "tessera_error_t* error) {\n"
      "  return tessera_load(%s_kernel_for_any_card(), NULL, out_module, error);\n}\n\n",
      name, name, name, name, name, name, name);
  write_launch(&out, kernel, arguments, name);
  tes_text_printf(&out, "static inline const tessera_kernel_t* %s_kernel(void) {\n", name);
  write_bytes(&out, "unsigned char cubin", cubin.data, cubin.size);
  write_bytes(&out, "char ptx", kernel->ptx, strlen(kernel->ptx));
  write_tables(&out, kernel, blocks);
  tes_text_printf(&out,
                  "  return kernels;\n}\n\n"
                  "static inline const tessera_kernel_t* %s_kernel_for_any_card(void) {\n"
                  "  return %s_kernel() + 1;\n}\n\n#endif  // TESSERA_KERNEL_%s_H_\n",
                  name, name, name);
  return tes_text_string(&out);
}
