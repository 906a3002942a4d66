// Grids of loop indices, walked by one counter, and the slots that the counter cycles through.

#ifndef TESSERA_EXPAND_GRID_H_
#define TESSERA_EXPAND_GRID_H_

#include "src/ir/builder.h"

// A box of indices. Its values are i32 and its lists live in the context's arena.
typedef struct {
  int rank;
  MlirValue* starts;
  MlirValue* extents;  // never negative
} tes_grid_t;

// From zero up to `extents`, of which a negative one is empty. Refuses, at `op`, a grid whose
// constant extents make more steps than an i32 counts.
tes_status_t tes_grid_create(tes_builder_t* b, MlirOperation op, tes_values_t extents,
                             tes_grid_t* out_grid);

MlirValue tes_grid_size(tes_builder_t* b, const tes_grid_t* grid);

// The indices of a step below the grid's size, in row-major order.
tes_values_t tes_grid_indices(tes_builder_t* b, const tes_grid_t* grid, MlirValue step);

// Tells reports the indices of the step that starts at `b`, under the `names` of `op`.
void tes_grid_label(tes_builder_t* b, MlirOperation op, tes_values_t indices);

// Narrows one dimension to worker `worker`'s run of it. The first workers take what is left over.
void tes_grid_share(tes_builder_t* b, tes_grid_t* grid, int dimension, MlirValue worker,
                    int workers);

// The slot, of `slots`, that a stream's block number `count` takes.
MlirValue tes_grid_slot(tes_builder_t* b, MlirValue count, int slots);

#endif  // TESSERA_EXPAND_GRID_H_
