// Where a reference lies in the buffer that it is a view of, and how that buffer is tiled.

#ifndef TESSERA_TPU_VIEW_H_
#define TESSERA_TPU_VIEW_H_

#include "src/target/tiles.h"
#include "src/tpu/passes.h"

// A tile of 32-bit elements, which is what one vector register holds.
// The part of one of the buffer's dimensions that a view covers.
typedef struct {
  int64_t offset;            // or TES_DYNAMIC
  int64_t offset_factor;     // always divides the offset; 0 if that is 0
  int64_t size;              // or TES_DYNAMIC
  int64_t size_factor;       // always divides the size
  TES_VEC(MlirValue) terms;  // their sum is the offset
} tes_tpu_range_t;

typedef struct {
  MlirValue root;   // the nearest value that is neither a slice nor a squeeze
  tes_type_t type;  // the root's
  tes_tpu_range_t ranges[TES_MAX_RANK];
  int rank;
  int root_dimensions[TES_MAX_RANK];  // for each of the view's own
} tes_tpu_view_t;

// Takes any reference. Its lists live in the context's arena.
tes_tpu_view_t tes_tpu_view_of(tes_ir_t* ir, MlirValue ref);

// Narrows one of the view's own dimensions to `size` elements from `offset`.
void tes_tpu_view_narrow(tes_ir_t* ir, tes_tpu_view_t* view, int dimension, MlirValue offset,
                         int64_t size);

// The operand that `ref` is a slice or a squeeze of, or null.
MlirValue tes_tpu_view_parent(MlirValue ref);

// The argument or allocation under `ref`; an output that aliases an input gives the input. Null if
// it is chosen at run time.
MlirValue tes_tpu_storage(const tes_job_t* job, MlirValue ref);

// The name of the argument, window or allocation under `ref`, for messages.
const char* tes_tpu_name(const tes_job_t* job, MlirValue ref);

// The extent of a buffer's tiles in one dimension: 1 but for the last two.
int64_t tes_tpu_tile(const tes_type_t* type, int dimension);

// What a DMA moves whole in that dimension: a tile, but 32 bytes of rank 1 on a vector subcore.
int64_t tes_tpu_copy_tile(const tes_job_t* job, const tes_type_t* type, int dimension);

// Whether only DMAs reach this space.
static inline bool tes_tpu_is_far(tes_space_t space) {
  return space == TES_SPACE_ANY || space == TES_SPACE_HBM || space == TES_SPACE_HOST;
}

#endif  // TESSERA_TPU_VIEW_H_
