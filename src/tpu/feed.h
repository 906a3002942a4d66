// A feed is the schedule of one window: when its copies start and when they are awaited. For each
// step the stream calls request (for an input), acquire, and after the body release (for an
// output). After the last step it calls drain.
//
// An input's copies start `lookahead` steps early. At most one block starts a step, so with
// lookahead < slots the slot that it takes is one whose last step is over. An output's write-back
// is awaited only when its slot is taken again, or at the end.

#ifndef TESSERA_TPU_FEED_H_
#define TESSERA_TPU_FEED_H_

#include "src/tpu/slots.h"

typedef struct {
  tes_tpu_slots_t slots;
  MlirLocation loc;    // the window's, which its DMAs get
  int lookahead;       // with 0, a copy in is awaited where it starts
  bool defers_writes;  // if not, a write-back is awaited where it starts
  bool trace;          // copies and waits get scopes for the profiler
  // Loop-carried i32 values that start at zero. The caller points this at the current ones, and
  // each function below leaves the new ones there.
  MlirValue* state;
} tes_tpu_feed_t;

// How many values `state` holds.
int tes_tpu_feed_state_size(const tes_tpu_feed_t* feed);

// If `is_new`, counts an input's next block and, unless an earlier kernel has, starts its copy.
void tes_tpu_feed_request(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue is_new,
                          const tes_tpu_block_t* block, bool is_prefetched);

// The buffer for a step, once it is ready. `is_new` says that the step before had another block.
MlirValue tes_tpu_feed_acquire(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue is_new,
                               const tes_tpu_block_t* block);

// Writes an output's block back, if this step was its last.
void tes_tpu_feed_release(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue is_last,
                          const tes_tpu_block_t* block);

// Waits for the write-backs in flight. `block` is any of the stream's.
void tes_tpu_feed_drain(tes_builder_t* b, const tes_tpu_feed_t* feed, const tes_tpu_block_t* block);

// The two ends of a scope for the profiler. They build nothing unless `trace`.
void tes_tpu_trace_start(tes_builder_t* b, bool trace, const char* message);
void tes_tpu_trace_stop(tes_builder_t* b, bool trace);

#endif  // TESSERA_TPU_FEED_H_
