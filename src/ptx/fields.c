#include "src/ptx/fields.h"

#include <inttypes.h>

tes_field_t tes_field_member(tes_field_t object, const char* key) {
  object.path = tes_format(object.diag->arena, "%s%s%s", object.path, *object.path ? "." : "", key);
  object.json = json_object_get(object.json, key);
  return object;
}

tes_field_t tes_field_item(tes_field_t list, size_t index) {
  list.path = tes_format(list.diag->arena, "%s[%zu]", list.path, index);
  list.json = json_array_get(list.json, index);
  return list;
}

void tes_field_complain(tes_field_t field, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char* text = tes_vformat(field.diag->arena, format, arguments);
  va_end(arguments);
  tes_diag_printf(field.diag, TES_SEVERITY_ERROR, TES_IN_FILE(field.file), "%s %s",
                  *field.path ? field.path : "the launch description", text);
}

static tes_status_t must_be(tes_field_t field, const char* wanted) {
  char text[80] = "";
  if (!field.json) return tes_field_error(field, "is missing; it must be %s", wanted);
  size_t size = json_dumpb(field.json, text, sizeof text - 1, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
  if (size >= sizeof text) return tes_field_error(field, "must be %s", wanted);
  return tes_field_error(field, "is %s; it must be %s", text, wanted);
}

static int find(const char* word, const char* const* words) {
  for (int i = 0; word && words[i]; i++) {
    if (tes_streq(word, words[i])) return i;
  }
  return -1;
}

static const char* join(tes_arena_t* arena, const char* const* words) {
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; words[i]; i++) tes_text_printf(&text, "%s\"%s\"", i ? ", " : "", words[i]);
  return tes_text_string(&text);
}

tes_status_t tes_field_object(tes_field_t field, const char* const* keys) {
  if (!json_is_object(field.json)) return must_be(field, "an object");
  const char* key = NULL;
  json_t* value = NULL;
  json_object_foreach((json_t*)field.json, key, value) {
    if (find(key, keys) >= 0) continue;
    return tes_field_error(field, "has the unknown key \"%s\"; it may have %s", key,
                           join(field.diag->arena, keys));
  }
  return TES_OK;
}

tes_status_t tes_field_list(tes_field_t field, size_t fewest, size_t most, size_t* out_count) {
  size_t count = *out_count = json_array_size(field.json);
  if (json_is_array(field.json) && count >= fewest && count <= most) return TES_OK;
  tes_arena_t* arena = field.diag->arena;
  return must_be(field, fewest == most
                            ? tes_format(arena, "a list of %zu", most)
                            : tes_format(arena, "a list of %zu to %zu items", fewest, most));
}

tes_status_t tes_field_int(tes_field_t field, int64_t lowest, int64_t highest, int64_t* out_value) {
  int64_t value = *out_value = json_integer_value(field.json);
  if (json_is_integer(field.json) && value >= lowest && value <= highest) return TES_OK;
  return must_be(field, tes_format(field.diag->arena, "a whole number from %" PRId64 " to %" PRId64,
                                   lowest, highest));
}

tes_status_t tes_field_optional_size(tes_field_t field, int64_t highest, int64_t* out_value) {
  *out_value = 0;
  return field.json ? tes_field_int(field, 0, highest, out_value) : TES_OK;
}

tes_status_t tes_field_string(tes_field_t field, const char** out_string) {
  const char* string = json_string_value(field.json);
  *out_string = tes_arena_strdup(field.diag->arena, string ? string : "");
  return **out_string ? TES_OK : must_be(field, "a string that is not empty");
}

tes_status_t tes_field_choice(tes_field_t field, const char* const* choices, int* out_index) {
  *out_index = find(json_string_value(field.json), choices);
  if (*out_index >= 0) return TES_OK;
  tes_arena_t* arena = field.diag->arena;
  return must_be(field, tes_format(arena, "one of %s", join(arena, choices)));
}

tes_status_t tes_field_dtype(tes_field_t field, tes_dtype_t* out_dtype) {
  const char* name = json_string_value(field.json);
  if (name && tes_dtype_from_name(name, out_dtype) && tes_dtype_info(*out_dtype)->numpy) {
    return TES_OK;
  }
  return must_be(field, "a type such as \"f32\", \"bf16\", \"i32\" or \"u8\"");
}

tes_status_t tes_field_shape(tes_field_t object, tes_shape_t* out_shape) {
  *out_shape = (tes_shape_t){0};
  tes_field_t dims = tes_field_member(object, "shape");
  size_t rank = 0;
  TES_TRY(tes_field_dtype(tes_field_member(object, "dtype"), &out_shape->dtype));
  TES_TRY(tes_field_list(dims, 0, TES_MAX_RANK, &rank));
  out_shape->rank = (int)rank;
  for (size_t d = 0; d < rank; d++) {
    TES_TRY(tes_field_int(tes_field_item(dims, d), 0, INT64_MAX, &out_shape->dims[d]));
  }
  return tes_shape_is_valid(out_shape) ? TES_OK : tes_field_error(dims, "has too many elements");
}
