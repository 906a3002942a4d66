// NumPy's .npy files: versions 1 to 3, in either order and either byte order.
//
// NumPy saves bf16 and the smaller types as untyped bytes, so a reader says which type it expects.

#ifndef TESSERA_BASE_NPY_H_
#define TESSERA_BASE_NPY_H_

#include "src/base/array.h"
#include "src/base/diag.h"
#include "src/base/file.h"

#define TES_NPY_MAX_BYTES ((size_t)64 << 30)  // of a file that is read

// `untyped` is the type that untyped elements get if they have its size. `path` is for messages.
tes_status_t tes_npy_decode(tes_diag_t* diag, const char* path, tes_bytes_t file,
                            tes_dtype_t untyped, tes_array_t* out_array);
tes_status_t tes_npy_read(tes_diag_t* diag, const char* path, tes_dtype_t untyped,
                          tes_array_t* out_array);

// Also checks the shape and type, and names both if they differ. `name` is the array's role.
tes_status_t tes_npy_read_as(tes_diag_t* diag, const char* path, const char* name,
                             const tes_shape_t* expected, tes_array_t* out_array);

tes_bytes_t tes_npy_encode(tes_arena_t* arena, const tes_array_t* array);
tes_bytes_t tes_npy_header(tes_arena_t* arena, const tes_shape_t* shape);  // all but the elements

// Writes STEM0.npy, STEM1.npy and so on, all or none.
tes_status_t tes_npy_write_all(tes_diag_t* diag, const char* directory, const char* stem,
                               const tes_array_t* arrays, size_t count);

#endif  // TESSERA_BASE_NPY_H_
