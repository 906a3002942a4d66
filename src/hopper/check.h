// Refuses an explicit kernel that asks for something the hardware cannot do.

#ifndef TESSERA_HOPPER_CHECK_H_
#define TESSERA_HOPPER_CHECK_H_

#include "src/ir/context.h"
#include "src/ir/kernel.h"
#include "src/target/chip.h"

tes_status_t tes_hopper_check(tes_ir_t* ir, const tes_chip_t* chip, const tes_kernel_t* kernel);

// Lists the kernel's buffers if `bytes` of shared memory are more than a block has.
tes_status_t tes_hopper_check_capacity(tes_ir_t* ir, const tes_chip_t* chip,
                                       const tes_kernel_t* kernel, int64_t bytes);

#endif  // TESSERA_HOPPER_CHECK_H_
