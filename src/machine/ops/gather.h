// Reads a tile through strides: what broadcasts, transposes and static slices all come down to.

#ifndef TESSERA_MACHINE_OPS_GATHER_H_
#define TESSERA_MACHINE_OPS_GATHER_H_

#include "src/base/array.h"
#include "src/machine/core/numbers.h"

// The result is dense. Start one as `{0}`, and add its dimensions from major to minor.
typedef struct {
  int64_t offset;
  int rank;
  int64_t sizes[TES_MAX_RANK + 1];
  int64_t strides[TES_MAX_RANK + 1];
} tes_gather_t;

void tes_gather_add(tes_gather_t* gather, int64_t size, int64_t stride);

// The distance between neighbours along one dimension of a dense tile.
int64_t tes_gather_stride(const tes_shape_t* shape, int64_t dim);

static inline bool tes_gather_is_identity(const tes_gather_t* gather) {
  return gather->offset == 0 &&
         (gather->rank == 0 || (gather->rank == 1 && gather->strides[0] == 1));
}

void tes_gather_run(const tes_gather_t* gather, const tes_word_t* from, tes_word_t* to);

#endif  // TESSERA_MACHINE_OPS_GATHER_H_
