// The last passes of expansion, which refuse an explicit kernel that the hardware cannot run. They
// ask src/hopper/layout what the lowering will ask it, so a kernel is refused before it is proved.

#ifndef TESSERA_HOPPER_CHECK_H_
#define TESSERA_HOPPER_CHECK_H_

#include "src/ir/passes.h"

// Takes an explicit kernel. Refuses a block, a barrier, a buffer, a TMA copy or an operand of a
// wgmma that is beyond the hardware's limits.
tes_pass_function_t tes_hopper_check_hardware;

// Refuses tiles that do not fit in a warpgroup's registers. It leaves a copy of each splat and iota
// at each of its uses, and marks the transposes that have to go through shared memory.
tes_pass_function_t tes_hopper_fit_registers;

// Lists the kernel's buffers if `bytes` of shared memory are more than a block has.
tes_status_t tes_hopper_check_capacity(tes_ir_t* ir, const tes_chip_t* chip,
                                       const tes_kernel_t* kernel, int64_t bytes);

#endif  // TESSERA_HOPPER_CHECK_H_
