// The data that a TPU's DMA moves. Its semaphores are sync.c's business.

#ifndef TESSERA_MACHINE_TPU_DMA_H_
#define TESSERA_MACHINE_TPU_DMA_H_

#include "src/machine/core/state.h"

// Moves what can be moved, and notes in the event the regions that lie in their arrays. The views
// have the same shape but for dimensions of size 1.
void tes_dma_move(tes_core_t* core, const tes_instr_t* in, tes_view_t* source, tes_view_t* target,
                  tes_event_t* event);

#endif  // TESSERA_MACHINE_TPU_DMA_H_
