// What a TPU's plain and indirect DMAs have in common. dma.c moves the data, and sync.c raises the
// semaphores.

#ifndef TESSERA_MACHINE_TPU_DMA_H_
#define TESSERA_MACHINE_TPU_DMA_H_

#include "src/machine/core/state.h"

// Moves what can be moved, and notes in the event the regions that lie in their arrays. The views
// have the same shape but for dimensions of size 1.
void tes_dma_move(tes_core_t* core, const tes_instr_t* in, tes_view_t* source, tes_view_t* target,
                  tes_event_t* event);

// Just copies, or adds if the event says so. The views are in range.
void tes_dma_transfer(tes_core_t* core, const tes_instr_t* in, const tes_view_t* source,
                      const tes_view_t* target, const tes_event_t* event);

// Adds to a DMA's semaphore, as `owner` has it, and gives its id. False after a fault.
bool tes_dma_raise(tes_core_t* core, const tes_instr_t* in, const tes_operand_t* semaphore,
                   tes_core_t* owner, int64_t amount, tes_id_t* out_id);

// Whether an indirect DMA, or the wait for one, is a gather or a scatter. Refuses what is neither.
tes_status_t tes_dma_decode_direction(tes_decoder_t* d, const tes_operand_t* source,
                                      const tes_operand_t* target, bool* out_is_gather);

#endif  // TESSERA_MACHINE_TPU_DMA_H_
