// From an explicit kernel to PTX.

#ifndef TESSERA_HOPPER_LOWER_LOWER_H_
#define TESSERA_HOPPER_LOWER_LOWER_H_

#include "src/hopper/launch.h"
#include "src/ir/context.h"

// The kernel has passed tes_hopper_check. Results live in the context's arena.
tes_status_t tes_codegen_lower(tes_ir_t* ir, const tes_kernel_t* kernel, const char** out_ptx,
                               tes_hopper_launch_t* out_launch);

#endif  // TESSERA_HOPPER_LOWER_LOWER_H_
