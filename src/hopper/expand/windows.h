// Which windows of a pipeline must be real copies.
//
// A window is a copy: it is read in when its position changes, before the step, and written back
// after the last step at that position. A view of the array in its place is much cheaper, and
// serves wherever the body cannot tell the difference.

#ifndef TESSERA_HOPPER_EXPAND_WINDOWS_H_
#define TESSERA_HOPPER_EXPAND_WINDOWS_H_

#include "src/expand/pipeline.h"

// Sets a flag for each window. Refuses a store to an input window.
tes_status_t tes_hopper_find_copied_windows(tes_ir_t* ir, const tes_pipeline_t* pipeline,
                                            bool* out_is_copied);

#endif  // TESSERA_HOPPER_EXPAND_WINDOWS_H_
