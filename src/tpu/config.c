// The keys, their order and even the spaces are those that Pallas writes for the same kernel, so
// the two texts can be compared. A proof is bound to a hash of this text, so not one byte may move.

#include "src/tpu/config.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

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

static const char* encode_body(tes_arena_t* arena, MlirModule module) {
  tes_text_t bytecode = {.arena = arena};
  MlirBytecodeWriterConfig config = mlirBytecodeWriterConfigCreate();
  mlirBytecodeWriterConfigDesiredEmitVersion(config, 0);  // every reader has it; it cannot fail
  mlirOperationWriteBytecodeWithConfig(mlirModuleGetOperation(module), config, append_bytes,
                                       &bytecode);
  mlirBytecodeWriterConfigDestroy(config);
  tes_text_t body = {.arena = arena};
  append_base64(&body, (const unsigned char*)bytecode.data, bytecode.size);
  return tes_text_string(&body);
}

static int color_of(const tes_job_t* job, int argument) {
  const tes_kernel_t* kernel = job->kernel;
  tes_space_t space = kernel->arguments[argument].space;
  if (space == TES_SPACE_VMEM && !tes_tpu_keeps_vmem(job->chip)) return NO_COLOR;
  if (argument < kernel->input_count) return colors[space].input;
  bool is_sparse = space == TES_SPACE_SEMAPHORE && kernel->core_kind != TES_CORE_TENSOR;
  return is_sparse ? SPARSE_SEMAPHORE_COLOR : colors[space].output;
}

static json_t* output_colors(const tes_job_t* job) {
  const tes_kernel_t* kernel = job->kernel;
  json_t* list = json_array();
  for (int i = 0; i < kernel->output_count; i++) {
    int color = color_of(job, kernel->input_count + i);
    if (color == NO_COLOR) continue;
    json_t* index = kernel->output_count > 1 ? json_pack("[i]", i) : NULL;
    json_array_append_new(list, json_pack("{si so*}", "color", color, "shape_index", index));
  }
  return list;
}

static json_t* input_colors(const tes_job_t* job) {
  json_t* list = json_array();
  for (int i = 0; i < job->kernel->input_count; i++) {
    int color = color_of(job, i);
    if (color == NO_COLOR) continue;
    json_array_append_new(list, json_pack("{si si}", "operand_index", i, "color", color));
  }
  return list;
}

// What the kernel asks the compiler for, or 0 to take its default.
static int64_t vmem_limit(const tes_job_t* job) {
  if (job->kernel->vmem_limit_bytes > 0) return job->kernel->vmem_limit_bytes;
  int64_t used = tes_tpu_bytes_used(job, TES_SPACE_VMEM);
  return used <= VMEM_WITHOUT_LIMIT ? 0 : TES_MIN(used + VMEM_FOR_SPILLS, job->chip->vmem_bytes);
}

static json_t* call_config(const tes_job_t* job, json_t* outputs, json_t* inputs) {
  const tes_kernel_t* kernel = job->kernel;
  json_t* call = json_pack("{ss}", "body", encode_body(job->ir->arena, job->module));
  if (kernel->communicates) json_object_set_new(call, "has_communication", json_true());
  if (kernel->collective_id >= 0) {
    json_object_set_new(call, "collective_id", json_integer(kernel->collective_id));
  }
  json_object_set_new(call, "serialization_format", json_integer(1));
  json_object_set_new(call, "needs_layout_passes", json_true());
  if (json_array_size(outputs) > 0) json_object_set(call, "output_memory_space_colors", outputs);
  if (json_array_size(inputs) > 0) json_object_set(call, "input_memory_space_colors", inputs);
  if (kernel->skip_device_barrier) json_object_set_new(call, "skip_device_barrier", json_true());
  return call;
}

static char* dump(tes_arena_t* arena, const json_t* value) {
  char* text = json_dumps(value, 0);
  char* copy = tes_arena_strdup(arena, text);
  free(text);
  return copy;
}

// Removes the spaces from `part` where it first stands in `text`, if it does.
static void drop_spaces(char* text, const char* part) {
  char* kept = strstr(text, part);
  if (!kept) return;
  const char* rest = kept + strlen(part);
  for (; *part; part++) {
    if (*part != ' ') *kept++ = *part;
  }
  memmove(kept, rest, strlen(rest) + 1);
}

const char* tes_tpu_config(const tes_job_t* job) {
  tes_arena_t* arena = job->ir->arena;
  json_auto_t* outputs = output_colors(job);
  json_auto_t* inputs = input_colors(job);
  json_auto_t* tiling = json_pack("{ss}", "tiling", "TILING_COMPACT");
  json_auto_t* config = json_pack("{so}", "custom_call_config", call_config(job, outputs, inputs));
  bool is_sparse = job->kernel->core_kind != TES_CORE_TENSOR;
  if (is_sparse) {
    json_object_set(config, "sparse_core_config", tiling);
    json_object_set_new(config, "device_type", json_string("DEVICE_TYPE_SPARSECORE"));
  }
  json_int_t limit = vmem_limit(job);
  if (limit > 0) {
    json_object_set_new(config, "scoped_memory_configs",
                        json_pack("[{si si sI}]", "memory_space", 1, "offset", 0, "size", limit));
  }
  if (is_sparse && job->kernel->cores == 1) {
    json_object_set_new(config, "megachip_parallelism_config", json_pack("{s[s]}", "cores", "0"));
  }

  // Pallas spaces its JSON as jansson does, except in these four places.
  char* text = dump(arena, config);
  drop_spaces(text, dump(arena, outputs));
  drop_spaces(text, dump(arena, inputs));
  drop_spaces(text, dump(arena, tiling));
  drop_spaces(text, "\"memory_space\": ");
  return text;
}
