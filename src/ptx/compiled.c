// The NAME.launch.json of a .tes kernel lists "buffers", and its parameters name them by number.
// Proofs record a hash of that text, so it keeps its form, and is converted here. Only what the
// conversion itself relies on is checked; the result is then read like any other description.

#include "src/ptx/description.h"

enum { MAX_BUFFERS = TESSERA_MAX_PARAMS };

static json_t* get(tes_field_t object, const char* key) {
  return json_object_get(object.json, key);
}

// `homes` gets the array of each buffer. An output that aliases an input is that input's.
static tes_status_t convert_buffer(tes_field_t field, size_t index, json_t** homes,
                                   json_t* arrays) {
  const char* name = NULL;
  int is_output = 0;
  TES_TRY(
      tes_field_object(field, TES_KEYS("name", "role", "dtype", "shape", "alignment", "alias")));
  TES_TRY(tes_field_string(tes_field_member(field, "name"), &name));
  TES_TRY(
      tes_field_choice(tes_field_member(field, "role"), TES_KEYS("input", "output"), &is_output));
  if (get(field, "alias")) {
    int64_t input = 0;
    TES_TRY(tes_field_int(tes_field_member(field, "alias"), 0, (int64_t)index - 1, &input));
    homes[index] = homes[input];
    json_object_set_new(homes[index], "use", json_string("inout"));
    return TES_OK;
  }
  homes[index] = json_pack("{ss sO* sO* ss}", "name", name, "dtype", get(field, "dtype"), "shape",
                           get(field, "shape"), "use", is_output ? "out" : "in");
  json_array_append_new(arrays, homes[index]);
  return TES_OK;
}

static tes_status_t convert_param(tes_field_t field, json_t* const* homes, size_t count,
                                  json_t* params) {
  int64_t buffer = 0;
  TES_TRY(tes_field_object(field, TES_KEYS("buffer", "map")));
  TES_TRY(tes_field_int(tes_field_member(field, "buffer"), 0, (int64_t)count - 1, &buffer));
  json_t* name = json_object_get(homes[buffer], "name");
  tes_field_t map = tes_field_member(field, "map");
  if (!map.json) {
    json_array_append_new(params, json_pack("{sO}", "array", name));
    return TES_OK;
  }
  TES_TRY(tes_field_object(
      map, TES_KEYS("element", "offset", "sizes", "strides", "box", "swizzle_bytes")));
  json_t* strides = json_deep_copy(get(map, "strides"));
  json_array_remove(strides, 0);
  json_array_append_new(
      params,
      json_pack("{s{sO sO* sO* sO* so* sO* sO*}}", "tensor_map", "array", name, "offset",
                get(map, "offset"), "dtype", get(map, "element"), "shape", get(map, "sizes"),
                "strides", strides, "box", get(map, "box"), "swizzle", get(map, "swizzle_bytes")));
  return TES_OK;
}

tes_status_t tes_ptx_convert_compiled(tes_field_t description, json_t** out_description) {
  TES_TRY(tes_field_object(description, TES_KEYS("entry", "grid", "fills_card", "block", "cluster",
                                                 "shared_bytes", "buffers", "params")));
  tes_field_t buffers = tes_field_member(description, "buffers");
  tes_field_t old_params = tes_field_member(description, "params");
  size_t buffer_count = 0;
  size_t param_count = 0;
  TES_TRY(tes_field_list(buffers, 1, MAX_BUFFERS, &buffer_count));
  TES_TRY(tes_field_list(old_params, 1, TESSERA_MAX_PARAMS, &param_count));
  json_auto_t* arrays = json_array();
  json_auto_t* params = json_array();
  json_t* homes[MAX_BUFFERS] = {NULL};
  for (size_t i = 0; i < buffer_count; i++) {
    TES_TRY(convert_buffer(tes_field_item(buffers, i), i, homes, arrays));
  }
  for (size_t i = 0; i < param_count; i++) {
    TES_TRY(convert_param(tes_field_item(old_params, i), homes, buffer_count, params));
  }
  *out_description = json_deep_copy(description.json);
  json_object_del(*out_description, "buffers");
  json_object_del(*out_description, "fills_card");  // PTX is proved, and launched, with one grid
  json_object_set(*out_description, "arrays", arrays);
  json_object_set(*out_description, "params", params);
  return TES_OK;
}
