// The two choices that expansion makes by looking at a kernel's whole body: how many cores run it,
// and which pipelines run across the iterations of their tes.parallel.
//
// Verifier controls add and remove ops, which could tip either choice. So both are made for the
// kernel that ships, and its copy for the verifier follows them.

#ifndef TESSERA_TPU_SCHEDULE_H_
#define TESSERA_TPU_SCHEDULE_H_

#include "src/tpu/unit.h"

// Marks a tes.pipeline that runs across the iterations of the tes.parallel around it.
#define TES_TPU_OVERLAPPED "overlapped"

// A kernel's choices for its pipelines, by their location.
typedef tes_map_t tes_tpu_overlaps_t;

void tes_tpu_choose_cores(const tes_tpu_unit_t* unit);

// Marks the pipelines as `shipped` says, or as their bodies allow if that is NULL, and gives the
// choices. It is inconclusive if a control keeps a pipeline from running as it ships.
tes_status_t tes_tpu_choose_overlaps(const tes_tpu_unit_t* unit, const tes_tpu_overlaps_t* shipped,
                                     tes_tpu_overlaps_t* out_chosen);

#endif  // TESSERA_TPU_SCHEDULE_H_
