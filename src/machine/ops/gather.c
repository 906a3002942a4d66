#include "src/machine/ops/gather.h"

#define BLOCK 16  // a transpose goes through squares of this side, to stay in the cache

void tes_gather_add(tes_gather_t* gather, int64_t size, int64_t stride) {
  if (size == 1) return;
  int last = gather->rank - 1;
  if (last >= 0 && gather->strides[last] == size * stride) {
    gather->sizes[last] *= size;
  } else {
    gather->sizes[++last] = size;
    gather->rank++;
  }
  gather->strides[last] = stride;
}

int64_t tes_gather_stride(const tes_shape_t* shape, int64_t dim) {
  int64_t stride = 1;
  for (int d = shape->rank - 1; d > dim; d--) stride *= shape->dims[d];
  return stride;
}

static void gather_matrix(const int64_t* sizes, const int64_t* strides, const tes_word_t* from,
                          tes_word_t* restrict to) {
  for (int64_t top = 0; top < sizes[0]; top += BLOCK) {
    for (int64_t left = 0; left < sizes[1]; left += BLOCK) {
      for (int64_t row = top; row < TES_MIN(top + BLOCK, sizes[0]); row++) {
        for (int64_t column = left; column < TES_MIN(left + BLOCK, sizes[1]); column++) {
          to[row * sizes[1] + column] = from[row * strides[0] + column * strides[1]];
        }
      }
    }
  }
}

// Gives the end of what it wrote.
static tes_word_t* gather_from(const tes_gather_t* g, int dim, const tes_word_t* from,
                               tes_word_t* to) {
  int64_t size = g->sizes[dim];
  int64_t stride = g->strides[dim];
  if (dim == g->rank - 2 && g->strides[dim + 1] > 1) {
    gather_matrix(g->sizes + dim, g->strides + dim, from, to);
    return to + size * g->sizes[dim + 1];
  }
  if (dim < g->rank - 1) {
    for (int64_t i = 0; i < size; i++) to = gather_from(g, dim + 1, from + i * stride, to);
    return to;
  }
  if (stride == 1) {
    memcpy(to, from, sizeof *to * (size_t)size);
  } else if (stride == 0) {
    tes_numbers_fill(to, size, from->u);
  } else {
    for (int64_t i = 0; i < size; i++) to[i] = from[i * stride];
  }
  return to + size;
}

void tes_gather_run(const tes_gather_t* gather, const tes_word_t* from, tes_word_t* to) {
  if (gather->rank == 0) {
    *to = from[gather->offset];
  } else {
    gather_from(gather, 0, from + gather->offset, to);
  }
}
