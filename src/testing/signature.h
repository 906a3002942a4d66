// What a compiled kernel takes and gives, from the NAME.json that `tessera compile` writes.

#ifndef TESSERA_TESTING_SIGNATURE_H_
#define TESSERA_TESTING_SIGNATURE_H_

#include "src/base/array.h"
#include "src/target/chip.h"

typedef struct {
  const char* name;
  tes_shape_t shape;  // global
} tes_named_shape_t;

typedef TES_VEC(tes_named_shape_t) tes_named_shapes_t;

typedef struct {
  const char* path;
  const char* name;
  const tes_chip_t* chip;
  tes_named_shapes_t inputs;
  tes_named_shapes_t outputs;
} tes_signature_t;

// The signature lives in the diagnostics' arena, and borrows `path`.
tes_status_t tes_signature_read(tes_diag_t* diag, const char* path, tes_signature_t* out_signature);

#endif  // TESSERA_TESTING_SIGNATURE_H_
