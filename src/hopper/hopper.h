// The Hopper back end: portable IR, then explicit IR, then PTX, then a cubin. docs/hopper.md is the
// manual, and passes.c lists the passes. It has three modules: expand/ makes a kernel explicit,
// lower/ turns it into the code of one thread, and both ask layout/ what the hardware demands.
//
// Invariants
// - The explicit kernel is what the machine runs and SPIN proves, and the lowering's only input.
// - Nothing here knows the emulator, which checks the PTX independently.
//
// Life cycle: expand each kernel once, in place; then lower or emit it any number of times, which
// leaves it as it is. Results live in the context's arena.
//
// Costs: expansion works on whole tiles, so its cost follows the length of the kernel's text. The
// lowering, LLVM and ptxas work on each of a thread's elements. Only emitting starts a process.

#ifndef TESSERA_HOPPER_HOPPER_H_
#define TESSERA_HOPPER_HOPPER_H_

#include "src/base/file.h"
#include "src/ir/context.h"
#include "src/ir/kernel.h"
#include "src/ir/passes.h"
#include "src/ir/program.h"
#include "src/target/chip.h"

// Every pass, in the order in which they run, as a list in the arena.
tes_passes_t tes_hopper_passes(tes_arena_t* arena);

// Rewrites the kernel in place to the explicit level, which may add scratch arguments, and refuses
// what the hardware cannot do. Inputs and outputs stay as they are.
tes_status_t tes_hopper_expand(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel);

typedef struct {
  const char* ptx;
  const char* launch_json;  // grid, block, shared bytes, buffers and parameters
  const struct tes_hopper_launch_t* launch;
} tes_hopper_binary_t;

// Lowers an expanded kernel, which it leaves unchanged. This is all that the emulator needs.
tes_status_t tes_hopper_lower(tes_ir_t* ir, const tes_chip_t* chip, const tes_kernel_t* kernel,
                              tes_hopper_binary_t* out_binary);

// Appends NAME.ptx, NAME.cubin, NAME.h and NAME.launch.json for a program of one expanded kernel.
// Fails if `ptxas`, a path, spills a register or has to repair or serialise a wgmma.
tes_status_t tes_hopper_emit(tes_ir_t* ir, const tes_chip_t* chip, const tes_program_t* program,
                             const char* name, const char* ptxas, tes_files_t* out_files);

#endif  // TESSERA_HOPPER_HOPPER_H_
