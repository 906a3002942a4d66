// XLA orders launches, and frees and moves buffers, by dataflow alone. This writes into a program's
// dataflow what its proof takes from its text:
//
// - Order. A launch that takes no result of the one before takes a token from it.
// - Lifetimes. A DMA on a semaphore of the program may be in flight until the last launch that
//   takes that semaphore. That launch takes the DMA's source too, and hands its target on.
// - Places. Such a source or target in ANY is pinned to HBM, or one launch might get a copy of it.
//
// The kernels do not touch the arguments that this adds.

#ifndef TESSERA_TPU_SEQUENCE_H_
#define TESSERA_TPU_SEQUENCE_H_

#include "src/ir/program.h"
#include "src/tpu/passes.h"

// Gives a copy to ship. Each kernel of `program` is expanded, and is launched once.
tes_status_t tes_tpu_sequence(tes_ir_t* ir, const tes_chip_t* chip, const tes_program_t* program,
                              tes_program_t* out_program);

#endif  // TESSERA_TPU_SEQUENCE_H_
