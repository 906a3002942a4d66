// The lowering: from an explicit kernel, which is the code of a warpgroup, to the code of one
// thread in MLIR's LLVM dialect. nvptx.h then has LLVM turn that into PTX.
//
// It makes no choice about the schedule. It spreads each tile over a warpgroup's threads as
// src/hopper/layout says, and writes the instructions that LLVM lacks as inline PTX.
//
// Invariants
// - Whatever the machine took to be in order within a warpgroup stays so. The fences and meetings
//   that this needs are added here, after the proof, so it is the emulator that checks them.
// - The ops that are only for the machine, such as hopper.check_index, become nothing. Any other op
//   that has no rule in control.c is an error.
//
// Life cycle: one walk over the kernel in the order of its text, with one tes_codegen_t
// (lowering.h), builds one function. Everything lives in the context's arena.
//
// Costs: loops stay loops, but an op on a tile becomes an instruction for each of a thread's
// elements. layout/registers.c bounds their total, because the time that LLVM and ptxas take
// grows faster than it does.

#ifndef TESSERA_HOPPER_LOWER_LOWER_H_
#define TESSERA_HOPPER_LOWER_LOWER_H_

#include "src/hopper/launch.h"
#include "src/ir/passes.h"

// The job's state: what the lowering finds out about the entry function.
typedef struct {
  tes_hopper_launch_t* launch;  // the caller's, which it fills in
  int registers;                // what each thread must start with, or 0 to leave that to ptxas
} tes_codegen_entry_t;

// Takes a copy of an expanded kernel, which it changes and to which the launch will point. Leaves
// as the job's module a new one, with the entry function and the symbol of its shared memory.
tes_pass_function_t tes_codegen_kernel;

#endif  // TESSERA_HOPPER_LOWER_LOWER_H_
