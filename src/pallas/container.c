#include "src/pallas/container.h"

#include <inttypes.h>
#include <string.h>

enum { NEWEST_FORMAT = 2 };  // each adds to the one before

typedef struct {
  char magic[8];
  uint64_t format;
  uint64_t header_size;
} preamble_t;

tes_status_t tes_container_open(tes_diag_t* diag, const char* path, tes_bytes_t file,
                                tes_container_t* out_container) {
  tes_loc_t loc = TES_IN_FILE(path);
  preamble_t preamble = {0};
  if (file.size >= sizeof preamble) memcpy(&preamble, file.data, sizeof preamble);
  if (memcmp(preamble.magic, "TESSERAX", sizeof preamble.magic) != 0) {
    return tes_error(diag, loc, "not an exported program; `tessera export` writes one");
  }
  if (preamble.format < 1 || preamble.format > NEWEST_FORMAT) {
    return tes_error(diag, loc,
                     "the exported program has format %" PRIu64
                     ", and this Tessera reads formats 1 to %d",
                     preamble.format, NEWEST_FORMAT);
  }
  size_t rest = file.size - sizeof preamble;
  const char* header = file.data + sizeof preamble;
  json_error_t error = {.text = "it is cut short"};
  json_t* json = preamble.header_size <= rest
                     ? json_loadb(header, preamble.header_size, JSON_REJECT_DUPLICATES, &error)
                     : NULL;
  if (!json) return tes_error(diag, loc, "the exported program is damaged: %s", error.text);
  *out_container = (tes_container_t){
      .diag = diag,
      .path = path,
      .format = (int)preamble.format,
      .header = json,
      .blobs = {header + preamble.header_size, rest - preamble.header_size},
  };
  return TES_OK;
}

void tes_container_close(tes_container_t* container) { json_decref(container->header); }

bool tes_container_expect(tes_container_t* container, bool condition, const char* field) {
  if (!condition && !container->damage) container->damage = field;
  return condition;
}

tes_status_t tes_container_status(const tes_container_t* container) {
  if (!container->damage) return TES_OK;
  return tes_error(container->diag, TES_IN_FILE(container->path),
                   "the exported program is damaged: '%s' is missing or wrong", container->damage);
}

int64_t tes_container_int(tes_container_t* container, const json_t* value, const char* field,
                          int64_t lowest, int64_t highest) {
  int64_t number = json_integer_value(value);
  bool is_valid = json_is_integer(value) && number >= lowest && number <= highest;
  return tes_container_expect(container, is_valid, field) ? number : lowest;
}

tes_bytes_t tes_container_blob(tes_container_t* container, const json_t* value, const char* field) {
  int64_t room = (int64_t)container->blobs.size;
  int64_t offset = tes_container_int(container, json_array_get(value, 0), field, 0, room);
  int64_t size = tes_container_int(container, json_array_get(value, 1), field, 0, room - offset);
  return (tes_bytes_t){container->blobs.data + offset, (size_t)size};
}

const char* tes_container_string(tes_container_t* container, const json_t* object,
                                 const char* key) {
  const char* string = json_string_value(json_object_get(object, key));
  tes_container_expect(container, string != NULL, key);
  return string ? tes_arena_strdup(container->diag->arena, string) : "";
}

const json_t* tes_container_list(tes_container_t* container, const json_t* object,
                                 const char* key) {
  const json_t* list = json_object_get(object, key);
  return tes_container_expect(container, json_is_array(list), key) ? list : NULL;
}

tes_shape_t tes_container_shape(tes_container_t* container, const json_t* object,
                                tes_dtype_t dtype) {
  const json_t* dims = tes_container_list(container, object, "shape");
  tes_shape_t shape = {.dtype = dtype, .rank = (int)TES_MIN(json_array_size(dims), TES_MAX_RANK)};
  for (int i = 0; i < shape.rank; i++) {
    shape.dims[i] = tes_container_int(container, json_array_get(dims, i), "shape", 0, INT64_MAX);
  }
  bool is_valid = json_array_size(dims) <= TES_MAX_RANK && tes_shape_is_valid(&shape);
  return tes_container_expect(container, is_valid, "shape") ? shape : (tes_shape_t){.dtype = dtype};
}
