// The shape of a launch: its blocks, their warpgroups, and how those share the register file.

#ifndef TESSERA_HOPPER_LAYOUT_BLOCK_H_
#define TESSERA_HOPPER_LAYOUT_BLOCK_H_

#include "src/ir/kernel.h"
#include "src/ir/ops.h"

enum { TES_HOPPER_MAX_WARPGROUPS = 8, TES_HOPPER_FEWEST_REGISTERS = 24 };

typedef struct {
  int64_t grid[3];
  int cluster;  // blocks, along x
  int warpgroups;
  bool moves_registers;    // some role asks for its own number
  bool has_cluster_scope;  // the barriers between its blocks also order global memory
} tes_hopper_block_t;

// Reads an explicit kernel's attributes and checks them and its roles against the hardware.
tes_status_t tes_hopper_block_read(tes_ir_t* ir, const tes_kernel_t* kernel,
                                   tes_hopper_block_t* out_block);

// The registers that each thread starts with when one block has the register file to itself.
int tes_hopper_starting_registers(int warpgroups);

#endif  // TESSERA_HOPPER_LAYOUT_BLOCK_H_
