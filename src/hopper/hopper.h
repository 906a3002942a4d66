// The Hopper back end: portable IR -> explicit IR -> PTX -> cubin. docs/hopper.md describes the
// explicit level. Results live in the context's arena.

#ifndef TESSERA_HOPPER_HOPPER_H_
#define TESSERA_HOPPER_HOPPER_H_

#include "src/base/file.h"
#include "src/ir/context.h"
#include "src/ir/kernel.h"
#include "src/ir/program.h"
#include "src/target/chip.h"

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
