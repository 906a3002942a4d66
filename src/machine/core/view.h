// A view is a strided box of a memory. Making one never fails for being out of range: it remembers
// what was wrong, and whoever accesses it asks. A DMA of no elements, or the descriptor of a wait,
// may therefore point anywhere.
//
// A TPU packs narrow elements along the second-minor dimension, so a bitcast to a wider type joins
// neighbouring rows, and one to a narrower type splits each row.

#ifndef TESSERA_MACHINE_CORE_VIEW_H_
#define TESSERA_MACHINE_CORE_VIEW_H_

#include <stddef.h>
#include <string.h>

#include "src/machine/core/memory.h"

// Index i is in range if 0 <= start + i * step < extent. The range is what the slices that the view
// was taken from leave of the array's dimension, which has `before` and `after` more indices.
typedef struct {
  int64_t size;
  int64_t stride;  // in the memory's elements; in the view's own if `split` is above 1
  int64_t start;
  int64_t extent;
  int64_t before;
  int64_t after;
  int32_t step;
  int32_t
      padding;  // indices past the extent that a DMA may take: the rest of the array's last tile
} tes_view_dim_t;

// Where a view lies, as far as its `lost` dimensions tell. The greater counts.
typedef enum { TES_LOST_IN_ARRAY, TES_LOST_PARTLY_OUTSIDE, TES_LOST_OUTSIDE } tes_lost_t;

typedef struct {
  tes_memory_t* memory;
  int root;
  int rank;
  tes_dtype_t dtype;
  int parts;      // an element is this many of the memory's, `pitch` apart
  int split;      // or each row of `pitch` elements of the memory is this many rows
  bool no_store;  // annotated so
  tes_poison_t offset_poison;
  tes_poison_t size_poison;
  tes_lost_t where_lost;
  int64_t pitch;
  int64_t offset;
  tes_view_dim_t lost;  // a dimension that was out of range and is gone; size 0 if there is none
  tes_view_dim_t dims[TES_MAX_RANK];
} tes_view_t;

static inline void tes_view_assign(tes_view_t* to, const tes_view_t* from) {
  memcpy(to, from, offsetof(tes_view_t, dims) + sizeof(tes_view_dim_t) * (size_t)from->rank);
}

static inline bool tes_view_is_packed(const tes_view_t* view) {
  return view->parts > 1 || view->split > 1;
}

// All of a memory, read in a shape that has as many elements.
void tes_view_whole(tes_view_t* view, tes_memory_t* memory, int root, const tes_shape_t* shape);

// Takes `size` indices of one dimension, `step` apart. Slicing also confines the view to what it
// was before; narrowing is for a part that is known to lie inside.
void tes_view_slice(tes_view_t* view, int dim, int64_t offset, int64_t size, int step);
void tes_view_narrow(tes_view_t* view, int dim, int64_t offset, int64_t size);

// `dropped` has a bit for each dimension to drop. Their sizes are 1.
void tes_view_squeeze(tes_view_t* view, unsigned dropped);

// These give false if the result is not a strided box.
bool tes_view_reshape(tes_view_t* view, const tes_shape_t* shape);
bool tes_view_bitcast(tes_view_t* view, tes_dtype_t dtype);

// Makes a split view one of the memory's own elements again; false if it holds parts of them.
bool tes_view_join(tes_view_t* view);

int64_t tes_view_elements(const tes_view_t* view);  // 0 if a size is negative
int64_t tes_view_bytes(const tes_view_t* view);     // as packed on the chip, without tile padding
tes_shape_t tes_view_shape(const tes_view_t* view);

// A dimension that is out of range or of a negative size, or NULL.
const tes_view_dim_t* tes_view_overrun(const tes_view_t* view);

typedef enum { TES_CLIP_TO_RANGE, TES_CLIP_TO_ARRAY } tes_clip_t;

// Narrows a view to its part that lies in range, or in its array, and `twin`, which has the same
// sizes, to the same indices. The part may be empty. Gives false, and an empty part, if poison or
// a reshape has made it impossible to tell.
bool tes_view_clip(tes_view_t* view, tes_view_t* twin, tes_clip_t how);

// Walks a view in row-major order, one run of evenly spaced elements at a time:
//   for (tes_runs_t r = tes_runs_begin(view, INT64_MAX); r.left; tes_runs_next(&r))
typedef struct {
  int64_t at;
  int64_t length;
  int64_t stride;
  int64_t done;  // elements before this run
  int64_t left;  // runs, with this one
  int rank;
  struct {
    int64_t index, size, stride;
  } outer[TES_MAX_RANK];
} tes_runs_t;

// Dimensions are merged into a run only while it stays within `longest`.
tes_runs_t tes_runs_begin(const tes_view_t* view, int64_t longest);

static inline void tes_runs_next(tes_runs_t* runs) {
  runs->left--;
  runs->done += runs->length;
  for (int d = 0; d < runs->rank; d++) {
    runs->at += runs->outer[d].stride;
    if (++runs->outer[d].index < runs->outer[d].size) return;
    runs->at -= runs->outer[d].size * runs->outer[d].stride;
    runs->outer[d].index = 0;
  }
}

#endif  // TESSERA_MACHINE_CORE_VIEW_H_
