// The keys, and their order, are those that Pallas writes for the same kernel.

#include "src/tpu/mosaic.h"

enum {
  NO_COLOR = -1,
  SPARSE_SEMAPHORE_COLOR = 8,
  // The compiler's own VMEM limit is 16 MiB on some chips, and spills count towards it.
  VMEM_WITHOUT_LIMIT = 12 << 20,
  VMEM_FOR_SPILLS = 16 << 20,
};

static const struct {
  int input;
  int output;
} colors[TES_SPACE_COUNT] = {
    [TES_SPACE_ANY] = {NO_COLOR, NO_COLOR},
    [TES_SPACE_HBM] = {0, 0},
    [TES_SPACE_VMEM] = {1, 1},
    [TES_SPACE_SMEM] = {NO_COLOR, 4},
    [TES_SPACE_HOST] = {NO_COLOR, 5},
    [TES_SPACE_SEMAPHORE] = {NO_COLOR, 2},
};

static void append_bytes(MlirStringRef bytes, void* text) {
  tes_text_append(text, bytes.data, bytes.length);
}

static void append_base64(tes_text_t* out, const unsigned char* bytes, size_t size) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (size_t i = 0; i < size; i += 3) {
    size_t count = TES_MIN(size - i, 3);
    uint32_t bits = 0;
    for (size_t j = 0; j < count; j++) bits |= (uint32_t)bytes[i + j] << (16 - 8 * j);
    char group[4] = {'=', '=', '=', '='};
    for (size_t j = 0; j <= count; j++) group[j] = digits[(bits >> (18 - 6 * j)) & 63];
    tes_text_append(out, group, sizeof group);
  }
}

static void append_body(tes_text_t* out, MlirModule module) {
  tes_text_t bytecode = {.arena = out->arena};
  MlirBytecodeWriterConfig config = mlirBytecodeWriterConfigCreate();
  mlirBytecodeWriterConfigDesiredEmitVersion(config, 0);  // every reader has it; it cannot fail
  mlirOperationWriteBytecodeWithConfig(mlirModuleGetOperation(module), config, append_bytes,
                                       &bytecode);
  mlirBytecodeWriterConfigDestroy(config);
  append_base64(out, (const unsigned char*)bytecode.data, bytecode.size);
}

static void append_list(tes_text_t* out, const char* key, const tes_text_t* entries) {
  if (entries->size > 0) tes_text_printf(out, ", \"%s\": [%s]", key, entries->data);
}

static int color_of(const tes_tpu_unit_t* unit, int argument) {
  const tes_kernel_t* kernel = unit->kernel;
  tes_space_t space = kernel->arguments[argument].space;
  if (space == TES_SPACE_VMEM && !tes_tpu_keeps_vmem(unit->chip)) return NO_COLOR;
  if (argument < kernel->input_count) return colors[space].input;
  bool is_sparse = space == TES_SPACE_SEMAPHORE && kernel->core_kind != TES_CORE_TENSOR;
  return is_sparse ? SPARSE_SEMAPHORE_COLOR : colors[space].output;
}

static void append_output_colors(tes_text_t* out, const tes_tpu_unit_t* unit) {
  const tes_kernel_t* kernel = unit->kernel;
  tes_text_t entries = {.arena = out->arena};
  for (int i = 0; i < kernel->output_count; i++) {
    int color = color_of(unit, kernel->input_count + i);
    if (color == NO_COLOR) continue;
    tes_text_printf(&entries, "%s{\"color\":%d", entries.size ? "," : "", color);
    if (kernel->output_count > 1) tes_text_printf(&entries, ",\"shape_index\":[%d]", i);
    tes_text_puts(&entries, "}");
  }
  append_list(out, "output_memory_space_colors", &entries);
}

static void append_input_colors(tes_text_t* out, const tes_tpu_unit_t* unit) {
  tes_text_t entries = {.arena = out->arena};
  for (int i = 0; i < unit->kernel->input_count; i++) {
    int color = color_of(unit, i);
    if (color == NO_COLOR) continue;
    tes_text_printf(&entries, "%s{\"operand_index\":%d,\"color\":%d}", entries.size ? "," : "", i,
                    color);
  }
  append_list(out, "input_memory_space_colors", &entries);
}

static int64_t vmem_limit(const tes_tpu_unit_t* unit) {
  if (unit->kernel->vmem_limit_bytes > 0) return unit->kernel->vmem_limit_bytes;
  int64_t used = tes_tpu_bytes_used(unit, TES_SPACE_VMEM);
  return used <= VMEM_WITHOUT_LIMIT ? 0 : TES_MIN(used + VMEM_FOR_SPILLS, unit->chip->vmem_bytes);
}

const char* tes_tpu_config(const tes_tpu_unit_t* unit, MlirModule serialised) {
  const tes_kernel_t* kernel = unit->kernel;
  tes_text_t out = {.arena = unit->ir->arena};
  tes_text_puts(&out, "{\"custom_call_config\": {\"body\": \"");
  append_body(&out, serialised);
  tes_text_puts(&out, "\"");
  if (kernel->communicates) tes_text_puts(&out, ", \"has_communication\": true");
  if (kernel->collective_id >= 0) {
    tes_text_printf(&out, ", \"collective_id\": %d", kernel->collective_id);
  }
  tes_text_puts(&out, ", \"serialization_format\": 1, \"needs_layout_passes\": true");
  append_output_colors(&out, unit);
  append_input_colors(&out, unit);
  if (kernel->skip_device_barrier) tes_text_puts(&out, ", \"skip_device_barrier\": true");
  tes_text_puts(&out, "}");
  bool is_sparse = kernel->core_kind != TES_CORE_TENSOR;
  if (is_sparse) {
    tes_text_puts(&out, ", \"sparse_core_config\": {\"tiling\":\"TILING_COMPACT\"}");
    tes_text_puts(&out, ", \"device_type\": \"DEVICE_TYPE_SPARSECORE\"");
  }
  int64_t limit = vmem_limit(unit);
  if (limit > 0) {
    tes_text_printf(
        &out, ", \"scoped_memory_configs\": [{\"memory_space\":1, \"offset\": 0, \"size\": %lld}]",
        (long long)limit);
  }
  if (is_sparse && kernel->cores == 1) {
    tes_text_puts(&out, ", \"megachip_parallelism_config\": {\"cores\": [\"0\"]}");
  }
  tes_text_puts(&out, "}");
  return out.data;
}
