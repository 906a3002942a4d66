// What hopper.c needs of the lists of passes, besides what hopper.h declares.

#ifndef TESSERA_HOPPER_PASSES_H_
#define TESSERA_HOPPER_PASSES_H_

#include "src/hopper/launch.h"
#include "src/ir/passes.h"

// Takes a copy of an expanded kernel through the lowering, and then through LLVM. The PTX and the
// launch's lists live in the context's arena.
tes_status_t tes_hopper_generate(tes_ir_t* ir, const tes_chip_t* chip, const tes_kernel_t* kernel,
                                 const char** out_ptx, tes_hopper_launch_t* out_launch);

#endif  // TESSERA_HOPPER_PASSES_H_
