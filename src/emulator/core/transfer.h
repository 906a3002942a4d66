// mbarriers, and the TMA copies that signal them. A copy moves its data as late as it may.

#ifndef TESSERA_EMULATOR_CORE_TRANSFER_H_
#define TESSERA_EMULATOR_CORE_TRANSFER_H_

#include "src/emulator/core/memory.h"

// The mbarrier at `place`. Faults unless this warp knows it to be initialised.
tes_emu_outcome_t tes_emu_find_mbarrier(const tes_emu_step_t* step, tes_emu_shared_t place,
                                        tes_emu_mbarrier_t** out_mbarrier);

// A count of 0 invalidates it.
tes_emu_outcome_t tes_emu_init_mbarrier(const tes_emu_step_t* step, tes_emu_shared_t place,
                                        uint32_t count);

// Expects more bytes (or, if negative, receives them), then adds arrivals; may end the phase.
tes_emu_outcome_t tes_emu_signal(const tes_emu_step_t* step, tes_emu_mbarrier_t* mbarrier,
                                 int64_t bytes, uint32_t arrivals);

// 16 bytes of a box. Past an edge of the tensor, `size` of them are in global memory.
typedef struct {
  uint32_t shared;
  uint64_t global;
  uint32_t size;
} tes_emu_box_piece_t;

// `offset` is a multiple of 16, within the box.
tes_emu_box_piece_t tes_emu_box_piece(const tes_emu_copy_t* copy, uint32_t offset);

// Copies bytes, or reduces them into the target if the copy is one that does.
void tes_emu_deliver(const tes_emu_copy_t* copy, uint8_t* target, const uint8_t* source,
                     uint32_t size);

// Moves a copy's data, unless an observer has. Faults are reported at the copy's own line.
tes_emu_outcome_t tes_emu_move(tes_emu_cluster_t* cluster, const tes_emu_copy_t* copy);

// Completes the oldest of the cluster's loads.
tes_emu_outcome_t tes_emu_finish_load(tes_emu_cluster_t* cluster);

#endif  // TESSERA_EMULATOR_CORE_TRANSFER_H_
