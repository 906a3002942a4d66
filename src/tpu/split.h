// How the cores of a chip share a pipeline's grid.
//
// A `.tes` pipeline names its one dimension. For an imported grid the TPU compiler chooses: the
// first parallel dimension that is even; or else all of them flattened into one, of which each core
// takes half, rounded up. After an odd count the second core's last index wraps to 0, and that step
// runs twice. Another version may choose otherwise, so a proof covers the plain splits too.

#ifndef TESSERA_TPU_SPLIT_H_
#define TESSERA_TPU_SPLIT_H_

#include "src/expand/grid.h"
#include "src/tpu/passes.h"

typedef struct {
  tes_grid_t own;  // what this core walks
  // The flattened dimensions; its rank is 0 if there are none. The first of them stands for all in
  // `own`, where the others have one step.
  tes_grid_t flattened;
  int* dimensions;     // for each of `flattened`, its place in the whole grid
  bool repeats;        // after an odd count, the first step runs a second time
  bool repeats_alike;  // the repeated step starts from the same state as the first
} tes_tpu_split_t;

// Takes the kernel's `split_choice`, and sets its `split_count` and `split_text` if it is imported.
tes_status_t tes_tpu_split_create(const tes_job_t* job, tes_builder_t* b, MlirOperation pipeline,
                                  tes_values_t extents, tes_tpu_split_t* out_split);

// The grid's indices at one of this core's steps.
tes_values_t tes_tpu_split_indices(tes_builder_t* b, const tes_tpu_split_t* split, MlirValue step);

// If a step may run twice, tells the machine whether this is one of the two runs.
void tes_tpu_split_mark_repeat(tes_builder_t* b, const tes_tpu_split_t* split, MlirValue step);

#endif  // TESSERA_TPU_SPLIT_H_
