// Checked access to a description's JSON. Each error names the field by its path, as in
// "params[2].tensor_map.box[0]".

#ifndef TESSERA_PTX_FIELDS_H_
#define TESSERA_PTX_FIELDS_H_

#include <jansson.h>

#include "src/base/array.h"

typedef struct {
  tes_diag_t* diag;
  const char* file;
  const char* path;    // empty for the whole description
  const json_t* json;  // NULL if the field is absent
} tes_field_t;

tes_field_t tes_field_member(tes_field_t object, const char* key);
tes_field_t tes_field_item(tes_field_t list, size_t index);

// Adds an error that starts with the field's path.
void tes_field_complain(tes_field_t field, const char* format, ...) TES_PRINTF(2);
#define tes_field_error(field, ...) (tes_field_complain((field), __VA_ARGS__), TES_INVALID)

// An object with no keys but those of the NULL-terminated list.
tes_status_t tes_field_object(tes_field_t field, const char* const* keys);
#define TES_KEYS(...) ((const char* const[]){__VA_ARGS__, NULL})

tes_status_t tes_field_list(tes_field_t field, size_t fewest, size_t most, size_t* out_count);
tes_status_t tes_field_int(tes_field_t field, int64_t lowest, int64_t highest, int64_t* out_value);
// The same, from 0 up, where an absent field is 0.
tes_status_t tes_field_optional_size(tes_field_t field, int64_t highest, int64_t* out_value);
// Not empty; a copy in the diagnostics' arena.
tes_status_t tes_field_string(tes_field_t field, const char** out_string);
// The index of the field's string in the NULL-terminated list.
tes_status_t tes_field_choice(tes_field_t field, const char* const* choices, int* out_index);
// A type that an array in NumPy can have.
tes_status_t tes_field_dtype(tes_field_t field, tes_dtype_t* out_dtype);
// From the object's "dtype" and "shape".
tes_status_t tes_field_shape(tes_field_t object, tes_shape_t* out_shape);

#endif  // TESSERA_PTX_FIELDS_H_
