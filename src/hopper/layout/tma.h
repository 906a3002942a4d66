// What TMA can move, and how one copy of a tile is cut into the boxes of single instructions.

#ifndef TESSERA_HOPPER_LAYOUT_TMA_H_
#define TESSERA_HOPPER_LAYOUT_TMA_H_

#include "src/hopper/layout/shared.h"

enum { TES_HOPPER_TMA_MAX_RANK = 5 };

typedef struct {
  tes_hopper_view_t global;
  tes_hopper_view_t shared;
  int global_dims[TES_MAX_RANK];  // for each dimension of the shared buffer; -1 if it spans 1
  int64_t piece[TES_MAX_RANK];    // what one instruction covers of each
  bool is_multicast;
} tes_hopper_copy_t;

// Why TMA cannot move this box of a global array, or NULL if it can.
const char* tes_hopper_tma_obstacle(tes_arena_t* arena, const tes_hopper_view_t* global);

// Checks a hopper.tma_load or hopper.tma_store against the buffer's layout.
tes_status_t tes_hopper_tma_plan(tes_ir_t* ir, const tes_hopper_shared_t* shared, MlirOperation op,
                                 tes_hopper_copy_t* out_copy);

#endif  // TESSERA_HOPPER_LAYOUT_TMA_H_
