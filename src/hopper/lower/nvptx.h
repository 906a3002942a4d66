// From MLIR's LLVM dialect, through LLVM's NVPTX back end, to PTX text.

#ifndef TESSERA_HOPPER_LOWER_NVPTX_H_
#define TESSERA_HOPPER_LOWER_NVPTX_H_

#include "src/hopper/launch.h"
#include "src/ir/context.h"

// `registers` is what each thread must start with, or 0 to leave that to ptxas.
tes_status_t tes_nvptx_generate(tes_ir_t* ir, MlirModule module, const tes_hopper_launch_t* launch,
                                int registers, const char** out_ptx);

#endif  // TESSERA_HOPPER_LOWER_NVPTX_H_
