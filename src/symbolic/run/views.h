// Views with symbolic offsets and sizes. They keep the machine's rules (src/machine/core/view.h):
// making one never fails, and whoever accesses it asks whether it is in range.
//
// A view is a box of its *base*. That is the memory, or the view `below` it after a reshape or a
// bitcast. Slices of slices add up to one box.

#ifndef TESSERA_SYMBOLIC_RUN_VIEWS_H_
#define TESSERA_SYMBOLIC_RUN_VIEWS_H_

#include "src/symbolic/run/run.h"

// Index i is in range if 0 <= start + i * step < extent.
typedef struct {
  tes_sym_t size;
  tes_sym_t start;
  tes_sym_t extent;
  tes_sym_t padding;  // indices past the extent that a DMA may take
  int64_t stride;     // in the memory's elements
  int step;
  int axis;  // of the base
} tes_sym_dim_t;

struct tes_sym_view_t {
  // If this is set, the view is one of two others, and has nothing else.
  tes_sym_t condition;
  const tes_sym_view_t* arms[2];

  tes_sym_memory_t* memory;
  int root;
  tes_dtype_t dtype;
  bool no_store;
  int parts;          // an element is this many of the memory's
  tes_sym_t is_lost;  // a dimension that is gone was out of range
  tes_sym_t offset_doubt;
  tes_sym_t size_doubt;

  const tes_sym_view_t* below;
  int joined_rows;  // a bitcast makes each row of the base from this many below; 0 for a reshape
  int base_rank;
  int64_t base_dims[TES_MAX_RANK];  // unless it is a bitcast
  tes_sym_t origin[TES_MAX_RANK];

  int rank;
  tes_sym_dim_t dims[TES_MAX_RANK];
};

const tes_sym_view_t* tes_sym_view_whole(tes_merged_t* run, tes_sym_memory_t* memory, int root,
                                         const tes_shape_t* shape, bool no_store);
const tes_sym_view_t* tes_sym_view_choose(tes_merged_t* run, tes_sym_t condition,
                                          const tes_sym_view_t* a, const tes_sym_view_t* b);
tes_sym_view_t* tes_sym_view_copy(tes_merged_t* run, const tes_sym_view_t* view);

void tes_sym_view_slice(tes_merged_t* run, tes_sym_view_t* view, int dim, tes_sym_t offset,
                        tes_sym_t size, int step);

tes_sym_t tes_sym_view_is_empty(tes_merged_t* run, const tes_sym_view_t* view);
tes_sym_t tes_sym_view_has_negative_size(tes_merged_t* run, const tes_sym_view_t* view);

// Whether a view that is not empty lies in range. A DMA `may_take_padding`.
tes_sym_t tes_sym_view_fits(tes_merged_t* run, const tes_sym_view_t* view, bool may_take_padding);

// Whether these indices, one for each dimension, are below the view's sizes; and in range.
tes_sym_t tes_sym_view_has(tes_merged_t* run, const tes_sym_view_t* view, const tes_sym_t* indices);
tes_sym_t tes_sym_view_is_in_range(tes_merged_t* run, const tes_sym_view_t* view,
                                   const tes_sym_t* indices);

// Whether the memory's element `at` is in the part of the view that is in range, and if so where.
tes_sym_t tes_sym_view_locate(tes_merged_t* run, const tes_sym_view_t* view, tes_sym_t at,
                              tes_sym_t* out_indices);

// The reverse, for indices that are in range. Of an element of several parts it chooses one.
tes_sym_t tes_sym_view_place(tes_merged_t* run, const tes_sym_view_t* view,
                             const tes_sym_t* indices);

#endif  // TESSERA_SYMBOLIC_RUN_VIEWS_H_
