// What a TPU's DMA adds to a DMA semaphore, and what a wait for it takes: the bytes of its shape
// with the padding that it moves. Both depend on the shape alone, so a wait that is shaped like its
// copy is always right.

#ifndef TESSERA_MACHINE_TPU_DMA_SIZE_H_
#define TESSERA_MACHINE_TPU_DMA_SIZE_H_

#include "src/machine/tpu/tpu.h"

enum { TES_FIRST_GENERATION_TO_COUNT_DMAS = 6 };  // on regular semaphores, as 1 each

// Rounds up the `sizes` of a view whose type is `declared`, as a TensorCore counts them. Tells
// whether that padding is inferred.
bool tes_dma_size_pad(const tes_shape_t* declared, int64_t* sizes);

// Of the view in `operand`, which is the target of a DMA or of a wait's descriptor.
int64_t tes_dma_size(const tes_core_t* core, const tes_operand_t* operand);

// A view may lie anywhere while only its size counts, but that must be sound. False after a fault.
bool tes_dma_size_is_sound(tes_core_t* core, const tes_instr_t* in, const tes_view_t* view);

// Whether the core that the DMA goes to counts the same size. False after a fault.
bool tes_dma_size_check_ends(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* operand,
                             const tes_core_t* peer);

// The padding of some shapes is inferred, and not known. This counts such a DMA (`change` is 1) or
// wait (-1) on `semaphore`, and does nothing for other shapes.
void tes_dma_size_tally(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* operand,
                        tes_id_t semaphore, int change);

// Names as assumptions the inferred sizes that matter, because copies and waits of that shape do
// not pair off.
void tes_dma_size_note_assumptions(tes_machine_t* machine);

#endif  // TESSERA_MACHINE_TPU_DMA_SIZE_H_
