// The slots of one pipeline window, and the DMAs between them and its array. A stream's blocks are
// numbered from 0, and take the slots in turn.

#ifndef TESSERA_TPU_SLOTS_H_
#define TESSERA_TPU_SLOTS_H_

#include "src/expand/pipeline.h"
#include "src/tpu/ops.h"
#include "src/tpu/passes.h"

typedef struct {
  const tes_window_t* window;
  int count;
  MlirValue storage;
  MlirValue semaphores;
  // The tile of each dimension in which a block may hang over the array's end; else 0.
  int64_t edge_tiles[TES_MAX_RANK];
  int edge_count;
} tes_tpu_slots_t;

// Where a block lies in its array. Its sizes are the window's, but at an edge.
typedef struct {
  MlirValue reference;
  MlirValue offsets[TES_MAX_RANK];
  MlirValue sizes[TES_MAX_RANK];
} tes_tpu_block_t;

// Allocates `count` slots at `b`, unless the window brings its own.
tes_status_t tes_tpu_slots_create(const tes_job_t* job, tes_builder_t* b,
                                  const tes_pipeline_t* pipeline, const tes_window_t* window,
                                  int count, tes_tpu_slots_t* out_slots);

// Whether blocks of `window` may hang over the end of its array in `dimension`, and can be cut.
bool tes_tpu_window_has_edge(const tes_job_t* job, const tes_pipeline_t* pipeline,
                             const tes_window_t* window, int dimension);

// The block at `offsets`, cut to the part that lies inside the array.
tes_tpu_block_t tes_tpu_slots_block(tes_builder_t* b, const tes_tpu_slots_t* slots,
                                    MlirValue reference, const MlirValue* offsets);

// The whole slot of block `number`.
MlirValue tes_tpu_slots_view(tes_builder_t* b, const tes_tpu_slots_t* slots, MlirValue number);

// The copies into and out of the slot of block `number`. These build only their views.
tes_tpu_copy_t tes_tpu_slots_fill(tes_builder_t* b, const tes_tpu_slots_t* slots, MlirValue number,
                                  const tes_tpu_block_t* block);
tes_tpu_copy_t tes_tpu_slots_write_back(tes_builder_t* b, const tes_tpu_slots_t* slots,
                                        MlirValue number, const tes_tpu_block_t* block);

// Tells the checks that what an earlier block left in the slot is no part of block `number`.
void tes_tpu_slots_discard(tes_builder_t* b, const tes_tpu_slots_t* slots, MlirValue number);

#endif  // TESSERA_TPU_SLOTS_H_
