// Follows one run cell by cell. Conflicting accesses must keep that run's order in every schedule,
// or they race; each access is ordered after its nearest conflicts, and the rest follow.

#ifndef TESSERA_VERIFY_MODEL_CONFLICTS_H_
#define TESSERA_VERIFY_MODEL_CONFLICTS_H_

#include "src/verify/model/cells.h"
#include "src/verify/model/run.h"

typedef struct {
  tes_orderings_t orderings;          // CONFLICT and RIVAL_WAITS
  TES_VEC(uint32_t) unwritten_reads;  // actions
} tes_conflicts_t;

// By buffer: whether it could have a race or an unwritten read at all, and so needs cells.
bool* tes_conflicts_suspects(tes_arena_t* arena, const tes_model_t* model);

// False if the accesses touch too many cells.
bool tes_conflicts_find(tes_arena_t* arena, const tes_model_t* model, const tes_cells_t* cells,
                        const tes_run_t* run, int64_t max_bytes, tes_conflicts_t* out_conflicts);

#endif  // TESSERA_VERIFY_MODEL_CONFLICTS_H_
