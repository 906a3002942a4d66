// Joins jansson to the project's files, arenas and messages.

#include "src/base/json.h"

tes_status_t tes_json_parse(tes_diag_t* diag, const char* path, tes_bytes_t text,
                            json_t** out_object) {
  json_error_t error;
  json_auto_t* value = json_loadb(text.data, text.size, JSON_REJECT_DUPLICATES, &error);
  if (!value) {
    tes_loc_t loc = {.file = path, .line = TES_MAX(error.line, 0)};
    return tes_error(diag, loc, "not valid JSON: %s", error.text);
  }
  if (!json_is_object(value)) return tes_error(diag, TES_IN_FILE(path), "expected a JSON object");
  *out_object = json_incref(value);
  return TES_OK;
}

tes_status_t tes_json_read(tes_diag_t* diag, const char* path, json_t** out_object) {
  tes_bytes_t text;
  TES_TRY(tes_file_read(diag, path, TES_MAX_JSON_BYTES, &text));
  return tes_json_parse(diag, path, text, out_object);
}

static int append(const char* bytes, size_t size, void* text) {
  tes_text_append(text, bytes, size);
  return 0;
}

tes_bytes_t tes_json_format(tes_arena_t* arena, const json_t* value) {
  tes_text_t text = {.arena = arena};
  json_dump_callback(value, append, &text, JSON_INDENT(2));
  tes_text_puts(&text, "\n");
  return (tes_bytes_t){text.data, text.size};
}

const char* tes_json_string(const json_t* object, const char* key) {
  const char* string = json_string_value(json_object_get(object, key));
  return string ? string : "";
}
