// Shapes, and dense row-major arrays on the host. An array does not own its data, and elements take
// whole bytes, as dtype.h says.

#ifndef TESSERA_BASE_ARRAY_H_
#define TESSERA_BASE_ARRAY_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/diag.h"
#include "src/base/dtype.h"

#define TES_MAX_RANK 8
#define TES_DYNAMIC INT64_MIN  // a dimension known only at run time; MLIR's own marker

typedef struct {
  tes_dtype_t dtype;
  int rank;
  int64_t dims[TES_MAX_RANK];
} tes_shape_t;

typedef struct {
  tes_shape_t shape;
  void* data;  // NULL for a bare shape
} tes_array_t;

typedef TES_VEC(tes_array_t) tes_arrays_t;

// The elements of an array from `starts` up to `ends`.
typedef struct {
  int64_t starts[TES_MAX_RANK];
  int64_t ends[TES_MAX_RANK];
} tes_bounds_t;

// Whether no dimension is negative and the shape has under 2^48 elements. The two counts below
// need that.
bool tes_shape_is_valid(const tes_shape_t* shape);
int64_t tes_shape_elements(const tes_shape_t* shape);
int64_t tes_shape_bytes(const tes_shape_t* shape);  // in host memory

bool tes_shape_equal(const tes_shape_t* a, const tes_shape_t* b);
const char* tes_shape_format(tes_arena_t* arena, const tes_shape_t* shape);  // "bf16[8, 128]"

// A zeroed array in the diagnostics' arena.
tes_status_t tes_array_allocate(tes_diag_t* diag, const tes_shape_t* shape, tes_array_t* out_array);

// Copy `block` out of, or into, the part of `whole` that starts at `offsets`.
void tes_array_extract(const tes_array_t* whole, const int64_t* offsets, tes_array_t* block);
void tes_array_insert(tes_array_t* whole, const int64_t* offsets, const tes_array_t* block);

// That part where it lies, if it is one stretch of `whole`; else NULL.
const void* tes_array_stretch(const tes_array_t* whole, const int64_t* offsets,
                              const tes_shape_t* block);

#endif  // TESSERA_BASE_ARRAY_H_
