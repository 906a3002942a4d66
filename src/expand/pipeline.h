// The expand module: what the expansions for both kinds of chip build with. It decides nothing
// about a schedule, and knows no chip.
//
//   pipeline.h  (this file) a tes.pipeline op, taken apart; docs/ir.md says what the parts mean
//   grid.h      a grid of indices as one counter, and one worker's share of it
//   scalar.h    arithmetic on i32 that folds constants as it builds
//   recipe.h    the ops that a value is computed from, to compute it again elsewhere
//   function.h  a function's type, after a pass has added an argument
//
// Invariants: what is built from constants is a constant, so a caller can ask tes_value_as_int
// about an extent or a count at once, without simplifying first.
//
// Life cycle: there is no state. A result points to values of the IR, lives in the context's arena,
// and holds until those values are replaced.
//
// Costs: a recipe takes one walk of its block. The rest builds a few ops for each dimension.

#ifndef TESSERA_EXPAND_PIPELINE_H_
#define TESSERA_EXPAND_PIPELINE_H_

#include "src/ir/builder.h"

#define TES_MAX_BUFFERS 64

typedef struct {
  const char* name;
  MlirValue reference;  // the array that it moves over
  MlirValue buffer;     // the body's argument
  tes_type_t type;      // the buffer's
  int first_offset;     // where its offsets start among those that the first region yields
  bool is_input;        // an "inout" window is both
  bool is_output;
  bool clip;  // it may hang over the end of its array
  int buffers;
  int prefetched;      // the first steps, whose copies an earlier kernel starts
  int slots_argument;  // -1, or the kernel's argument that holds its slots
  int semaphores_argument;
} tes_window_t;

typedef struct {
  MlirOperation op;
  tes_values_t extents;
  tes_values_t carried;  // the initial values
  tes_window_t* windows;
  int window_count;
  MlirBlock offsets;
  MlirBlock body;
  bool synchronous;
  bool trace;
  bool prefetch_only;
} tes_pipeline_t;

// Refuses a buffer count that is out of range. The result lives in the context's arena.
tes_status_t tes_pipeline_read(tes_ir_t* ir, MlirOperation op, tes_pipeline_t* out_pipeline);

// What the first region yields for one dimension of a window.
MlirValue tes_pipeline_offset(const tes_pipeline_t* pipeline, const tes_window_t* window,
                              int dimension);

#endif  // TESSERA_EXPAND_PIPELINE_H_
