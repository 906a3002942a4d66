// An estimate of the registers that a thread's tiles take, for choosing a schedule before ptxas has
// seen any. Each op is taken to work in place. A tile that a few instructions can make again, such
// as a broadcast or a mask of iotas, counts for nothing.

#ifndef TESSERA_HOPPER_EXPAND_PRESSURE_H_
#define TESSERA_HOPPER_EXPAND_PRESSURE_H_

#include "src/ir/ops.h"

int64_t tes_hopper_tile_registers(MlirValue tile);

// The most that are alive between two ops of the block, with those that the blocks around it keep
// meanwhile. The ops in `last` are taken to run at its end.
int64_t tes_hopper_peak_registers(tes_ir_t* ir, MlirBlock block, const tes_map_t* last);

#endif  // TESSERA_HOPPER_EXPAND_PRESSURE_H_
