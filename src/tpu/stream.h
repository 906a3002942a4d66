// A pipeline as one stream of steps. Inside a tes.parallel the stream may run through all of a
// core's iterations, so that the copies for one overlap the work of the one before.
//
// Life cycle: open and begin it ahead of the iterations, run it in each, and end it after them.
// These build IR, and each is called once.

#ifndef TESSERA_TPU_STREAM_H_
#define TESSERA_TPU_STREAM_H_

#include "src/expand/grid.h"
#include "src/expand/pipeline.h"
#include "src/tpu/feed.h"
#include "src/tpu/split.h"

// The iterations of a tes.parallel that one core runs.
typedef struct {
  MlirBlock body;
  tes_grid_t grid;
  MlirValue first;
  MlirValue count;
} tes_tpu_share_t;

typedef struct {
  const tes_job_t* job;
  tes_pipeline_t pipeline;
  const tes_tpu_share_t* share;  // NULL for a pipeline on its own
  tes_tpu_split_t split;
  MlirValue steps;   // of one iteration
  MlirValue length;  // of all
  // A temporary op whose block takes the share's indices and the pipeline's, and yields each
  // window's reference and then all the offsets.
  MlirOperation locator;
  tes_tpu_feed_t* feeds;  // for each window
  bool* restarts;         // for each window: every iteration begins with a new block
  // Loop-carried values. The caller of tes_tpu_stream_run carries them through its own loop.
  MlirValue* state;
  size_t state_size;
} tes_tpu_stream_t;

// The values from outside that the extents, the references and the offsets are computed from.
tes_values_t tes_tpu_stream_inputs(tes_ir_t* ir, const tes_pipeline_t* pipeline);

// `b` is inside a tpu.region. With a share, those inputs can be computed there for any iteration,
// and the extents are the same in all.
tes_status_t tes_tpu_stream_open(const tes_job_t* job, tes_builder_t* b,
                                 const tes_pipeline_t* pipeline, const tes_tpu_share_t* share,
                                 tes_tpu_stream_t* out_stream);

// Starts the first copies.
void tes_tpu_stream_begin(tes_builder_t* b, tes_tpu_stream_t* stream);

// Moves the body into the steps of one iteration, counted from 0, and gives the pipeline's results.
tes_values_t tes_tpu_stream_run(tes_builder_t* b, tes_tpu_stream_t* stream, MlirValue iteration);

// Waits for the last write-backs. The caller erases the pipeline's op.
void tes_tpu_stream_end(tes_builder_t* b, tes_tpu_stream_t* stream);

#endif  // TESSERA_TPU_STREAM_H_
