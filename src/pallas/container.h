// The file that an exported program is: a JSON header, and the blobs that it refers to.
//
// The accessors never fail. One that meets damage returns something harmless and records it, so a
// reader checks tes_container_status before it relies on what it has read.

#ifndef TESSERA_PALLAS_CONTAINER_H_
#define TESSERA_PALLAS_CONTAINER_H_

#include <jansson.h>

#include "src/base/array.h"
#include "src/base/file.h"

typedef struct {
  tes_diag_t* diag;
  const char* path;
  int format;
  json_t* header;
  tes_bytes_t blobs;
  const char* damage;  // the first field that was wrong
} tes_container_t;

tes_status_t tes_container_open(tes_diag_t* diag, const char* path, tes_bytes_t file,
                                tes_container_t* out_container);
void tes_container_close(tes_container_t* container);

// Records damage to `field` unless `condition`, which it returns.
bool tes_container_expect(tes_container_t* container, bool condition, const char* field);
tes_status_t tes_container_status(const tes_container_t* container);

// Each takes the JSON value, and the name of its field for the message.
int64_t tes_container_int(tes_container_t* container, const json_t* value, const char* field,
                          int64_t lowest, int64_t highest);
tes_bytes_t tes_container_blob(tes_container_t* container, const json_t* value, const char* field);

// These take an object and a key.
const char* tes_container_string(tes_container_t* container, const json_t* object, const char* key);
const json_t* tes_container_list(tes_container_t* container, const json_t* object, const char* key);
tes_shape_t tes_container_shape(tes_container_t* container, const json_t* object,
                                tes_dtype_t dtype);

#endif  // TESSERA_PALLAS_CONTAINER_H_
