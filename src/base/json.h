// JSON files through jansson. The caller releases each json_t that it receives.

#ifndef TESSERA_BASE_JSON_H_
#define TESSERA_BASE_JSON_H_

#include <jansson.h>

#include "src/base/file.h"

#define TES_MAX_JSON_BYTES ((size_t)64 << 20)

// Both refuse anything but one object.
tes_status_t tes_json_parse(tes_diag_t* diag, const char* path, tes_bytes_t text,
                            json_t** out_object);
tes_status_t tes_json_read(tes_diag_t* diag, const char* path, json_t** out_object);

// Indented, with the keys in the order they were set, and a final newline.
tes_bytes_t tes_json_format(tes_arena_t* arena, const json_t* value);

// The string at `key`, which lives as long as `object`; or "" if there is none.
const char* tes_json_string(const json_t* object, const char* key);

#endif  // TESSERA_BASE_JSON_H_
