#include "src/testing/signature.h"

#include "src/base/json.h"

static bool read_shape(const json_t* argument, tes_shape_t* out_shape) {
  const json_t* dims = json_object_get(argument, "shape");
  if (!json_is_array(dims) || json_array_size(dims) > TES_MAX_RANK) return false;
  out_shape->rank = (int)json_array_size(dims);
  for (int i = 0; i < out_shape->rank; ++i) {
    out_shape->dims[i] = json_integer_value(json_array_get(dims, i));
  }
  return tes_dtype_from_name(tes_json_string(argument, "dtype"), &out_shape->dtype) &&
         tes_dtype_info(out_shape->dtype)->kind != TES_KIND_SYNC && tes_shape_is_valid(out_shape);
}

static bool read_arguments(tes_arena_t* arena, const json_t* list,
                           tes_named_shapes_t* out_arguments) {
  size_t i;
  json_t* item;
  json_array_foreach(list, i, item) {
    tes_named_shape_t argument = {.name = tes_arena_strdup(arena, tes_json_string(item, "name"))};
    if (!read_shape(item, &argument.shape)) return false;
    TES_PUSH(arena, out_arguments, argument);
  }
  return json_is_array(list);
}

tes_status_t tes_signature_read(tes_diag_t* diag, const char* path,
                                tes_signature_t* out_signature) {
  json_auto_t* kernel = NULL;
  TES_TRY(tes_json_read(diag, path, &kernel));
  *out_signature = (tes_signature_t){
      .path = path,
      .name = tes_arena_strdup(diag->arena, tes_json_string(kernel, "name")),
      .chip = tes_chip_find(tes_json_string(kernel, "target")),
  };
  if (!out_signature->chip ||
      !read_arguments(diag->arena, json_object_get(kernel, "inputs"), &out_signature->inputs) ||
      !read_arguments(diag->arena, json_object_get(kernel, "outputs"), &out_signature->outputs)) {
    return tes_error(diag, TES_IN_FILE(path),
                     "expected the NAME.json that 'tessera compile' writes");
  }
  return TES_OK;
}
