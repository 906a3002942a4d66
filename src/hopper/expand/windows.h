// Which windows of a pipeline must be real copies.
//
// A window is a copy: it is read in when its position changes, before the step, and written back
// after the last step at that position. A view of the array in its place is much cheaper, and
// serves wherever the body cannot tell the difference.

#ifndef TESSERA_HOPPER_EXPAND_WINDOWS_H_
#define TESSERA_HOPPER_EXPAND_WINDOWS_H_

#include "src/expand/pipeline.h"

typedef struct {
  bool is_copied;
  // It is too large to copy, and its position is loaded. A view serves if the position never
  // repeats from one step to the next, which the machine then has to check.
  bool must_move;
} tes_hopper_window_plan_t;

// Fills in a plan for each window. Refuses a store to an input window.
tes_status_t tes_hopper_plan_windows(tes_ir_t* ir, const tes_pipeline_t* pipeline,
                                     tes_hopper_window_plan_t* out_plans);

#endif  // TESSERA_HOPPER_EXPAND_WINDOWS_H_
