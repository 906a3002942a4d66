// The TPU back end. It expands a kernel into Mosaic's ops, which the machine runs and SPIN proves,
// and writes a program of such kernels as the StableHLO that ships. passes.c lists the passes,
// passes.h says what each takes and leaves, and docs/tpu.md is the manual.
//
// Invariants
// - Every choice about a schedule is made by expansion, for the kernel that ships. A kernel with
//   verifier controls follows the choices of its `shipped` twin, or is inconclusive.
// - Shipping adds and removes no DMA, signal or wait. It adds promises of alignment, rounds
//   copies at an array's edge up into its padding, adds arguments that no kernel touches, and keeps
//   some tiles in buffers that only their core's loads and stores reach.
// - An imported kernel is expanded only to be checked. What ships for it is Pallas's own.
//
// Life cycle: expand each kernel once, in place; then, for a program from a .tes file, emit any
// number of times. Emitting works on copies. Everything lives as long as the context.
//
// Costs: most passes walk the kernel once. A pipeline stays one loop whatever its number of steps;
// its code grows with its windows times their buffers. Emitting copies each kernel twice.

#ifndef TESSERA_TPU_TPU_H_
#define TESSERA_TPU_TPU_H_

#include "src/base/file.h"
#include "src/ir/context.h"
#include "src/ir/kernel.h"
#include "src/ir/passes.h"
#include "src/ir/program.h"
#include "src/target/chip.h"

// Every pass, in the order in which they run, as a list in the arena.
tes_passes_t tes_tpu_passes(tes_arena_t* arena);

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
