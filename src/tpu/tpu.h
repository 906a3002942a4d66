// The TPU back end: portable IR to Mosaic, and programs to StableHLO. docs/tpu.md is its manual.

#ifndef TESSERA_TPU_TPU_H_
#define TESSERA_TPU_TPU_H_

#include "src/base/file.h"
#include "src/ir/context.h"
#include "src/ir/kernel.h"
#include "src/ir/program.h"
#include "src/target/chip.h"

// Checks that `chip` can run the kernel, rewrites it in place into Mosaic's ops, and simplifies it.
// Of the tes.* ops only core_id, control, pretend, step, repeat, confine and discard remain. A
// kernel that is nothing but one tes.parallel gets all the chip's cores. An imported kernel is
// refused only for what the TPU compiler is certain to refuse.
tes_status_t tes_tpu_expand(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel);

// A warning if an expanded kernel sets no VMEM limit and its buffers exceed the default; or NULL.
const char* tes_tpu_describe_excess(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel);

// Appends NAME.mlir and NAME.mosaic.mlir. The program's kernels are expanded, none is imported, and
// they are left as they are.
tes_status_t tes_tpu_emit(tes_ir_t* ir, const tes_chip_t* chip, const tes_program_t* program,
                          tes_files_t* out_files);

#endif  // TESSERA_TPU_TPU_H_
