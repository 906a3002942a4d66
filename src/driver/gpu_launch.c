#include "src/driver/gpu_launch.h"

#include <jansson.h>

static tes_status_t refuse(tes_diag_t* diag, const char* problem) {
  return tes_error(diag, TES_NOWHERE, "bad launch description: %s", problem);
}

#define UNPACK(object, ...)                                                                \
  do {                                                                                     \
    json_error_t error;                                                                    \
    if (json_unpack_ex((object), &error, 0, __VA_ARGS__)) return refuse(diag, error.text); \
  } while (0)

static uint64_t number_at(const json_t* array, size_t index) {
  return (uint64_t)json_integer_value(json_array_get(array, index));
}

static tes_status_t read_buffer(tes_diag_t* diag, json_t* object, tessera_buffer_t* out_named,
                                tes_gpu_buffer_t* out_buffer) {
  static const char* const roles[] = {"input", "output", "scratch"};
  const char* name = NULL;
  const char* role = NULL;
  const char* dtype = NULL;
  json_t* dims = NULL;
  int alignment = 0;
  out_buffer->alias = -1;
  UNPACK(object, "{ss ss ss so si s?i}", "name", &name, "role", &role, "dtype", &dtype, "shape",
         &dims, "alignment", &alignment, "alias", &out_buffer->alias);
  *out_named = (tessera_buffer_t){tes_arena_strdup(diag->arena, name), (uint32_t)alignment};
  while (out_buffer->role < TES_COUNT(roles) && !tes_streq(roles[out_buffer->role], role)) {
    out_buffer->role++;
  }
  tes_shape_t* shape = &out_buffer->shape;
  shape->rank = (int)TES_MIN(json_array_size(dims), TES_MAX_RANK);
  for (int d = 0; d < shape->rank; d++) shape->dims[d] = (int64_t)number_at(dims, d);
  if (out_buffer->role < TES_COUNT(roles) && tes_dtype_from_name(dtype, &shape->dtype) &&
      tes_shape_is_valid(shape)) {
    return TES_OK;
  }
  return refuse(diag, tes_format(diag->arena, "'%s' has a bad role, type or shape", name));
}

static tes_status_t read_map(tes_diag_t* diag, json_t* object, tessera_tensor_map_t* out_map) {
  static const struct {
    const char* name;
    tessera_element_t element;
  } elements[] = {{"u8", TESSERA_U8},    {"u16", TESSERA_U16}, {"u32", TESSERA_U32},
                  {"i32", TESSERA_I32},  {"f16", TESSERA_F16}, {"f32", TESSERA_F32},
                  {"bf16", TESSERA_BF16}};
  const char* element = NULL;
  json_int_t offset = 0;
  json_t* sizes = NULL;
  json_t* strides = NULL;
  json_t* box = NULL;
  int swizzle = 0;
  UNPACK(object, "{ss sI so so so si}", "element", &element, "offset", &offset, "sizes", &sizes,
         "strides", &strides, "box", &box, "swizzle_bytes", &swizzle);
  out_map->rank = (uint32_t)json_array_size(sizes);
  out_map->offset = (uint64_t)offset;
  out_map->swizzle_bytes = (uint32_t)swizzle;
  for (size_t d = 0; d < TESSERA_MAX_RANK; d++) {
    out_map->sizes[d] = number_at(sizes, d);
    out_map->strides[d] = number_at(strides, d);
    out_map->box[d] = (uint32_t)number_at(box, d);
  }
  for (size_t i = 0; i < TES_COUNT(elements); i++) {
    out_map->element = elements[i].element;
    if (tes_streq(elements[i].name, element)) return TES_OK;
  }
  return refuse(diag, tes_format(diag->arena, "a tensor map cannot hold '%s'", element));
}

static tes_status_t read_param(tes_diag_t* diag, json_t* object, tessera_param_t* out_param) {
  int buffer = 0;
  json_t* map = NULL;
  UNPACK(object, "{si s?o}", "buffer", &buffer, "map", &map);
  out_param->buffer = (uint32_t)buffer;
  if (!map) return TES_OK;
  tessera_tensor_map_t* read = TES_NEW(diag->arena, tessera_tensor_map_t);
  out_param->map = read;
  return read_map(diag, map, read);
}

static tes_status_t read_launch(tes_diag_t* diag, json_t* root, tes_gpu_launch_t* out_launch) {
  const char* entry = NULL;
  json_t* grid = NULL;
  json_t* block = NULL;
  json_t* cluster = NULL;
  json_t* buffers = NULL;
  json_t* params = NULL;
  int shared_bytes = 0;
  UNPACK(root, "{ss so so so si so so}", "entry", &entry, "grid", &grid, "block", &block, "cluster",
         &cluster, "shared_bytes", &shared_bytes, "buffers", &buffers, "params", &params);
  tessera_buffer_t* named = TES_NEW_ARRAY(diag->arena, tessera_buffer_t, json_array_size(buffers));
  tessera_param_t* read = TES_NEW_ARRAY(diag->arena, tessera_param_t, json_array_size(params));
  tessera_kernel_t* kernel = &out_launch->kernel;
  *kernel = (tessera_kernel_t){.entry = tes_arena_strdup(diag->arena, entry),
                               .shared_bytes = (uint32_t)shared_bytes,
                               .buffer_count = (uint32_t)json_array_size(buffers),
                               .buffers = named,
                               .param_count = (uint32_t)json_array_size(params),
                               .params = read};
  for (size_t axis = 0; axis < 3; axis++) {
    kernel->grid[axis] = (uint32_t)number_at(grid, axis);
    kernel->block[axis] = (uint32_t)number_at(block, axis);
    kernel->cluster[axis] = (uint32_t)number_at(cluster, axis);
  }
  out_launch->buffers = TES_NEW_ARRAY(diag->arena, tes_gpu_buffer_t, kernel->buffer_count);
  for (size_t i = 0; i < kernel->buffer_count; i++) {
    TES_TRY(read_buffer(diag, json_array_get(buffers, i), &named[i], &out_launch->buffers[i]));
    const tes_gpu_buffer_t* all = out_launch->buffers;
    int alias = all[i].alias;
    if (alias != -1 && ((size_t)alias >= i || !tes_shape_equal(&all[alias].shape, &all[i].shape))) {
      return refuse(diag, "an alias must be an earlier buffer of the same shape");
    }
  }
  for (size_t i = 0; i < kernel->param_count; i++) {
    TES_TRY(read_param(diag, json_array_get(params, i), &read[i]));
  }
  return TES_OK;
}

tes_status_t tes_gpu_launch_parse(tes_diag_t* diag, const char* json,
                                  tes_gpu_launch_t* out_launch) {
  json_error_t error;
  json_t* root = json_loads(json, 0, &error);
  if (!root) return refuse(diag, error.text);
  tes_status_t status = read_launch(diag, root, out_launch);
  json_decref(root);
  return status;
}
