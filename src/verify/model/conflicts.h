// Finds the orderings between accesses, and the reads of unwritten memory.
//
// Two accesses conflict if they share a cell and one writes. They must come in the same order in
// every schedule, or they race; so any one run shows which order that has to be. It is enough to
// order a read after the cell's last write, and a write after the reads since then or, if there are
// none, after that write. The other pairs follow by transitivity.
//
// Writes that are equal need no order among themselves. Those that follow one another on a cell,
// with no read in between, make a group, which stands where one write would: each of them is
// ordered after all that came before the group, and what comes next after all of them.
//
// Adds make groups in the same way. Where the order among them matters (tes_fetch_t,
// `sums_may_shift`), a second walk sees the adds alone: one whose order matters is then a write, or
// a read if it adds zero. Its orderings are no races, but the trace stands for all schedules only
// if they hold.
//
// It takes time linear in the cells that all accesses touch, each counted once for each access.

#ifndef TESSERA_VERIFY_MODEL_CONFLICTS_H_
#define TESSERA_VERIFY_MODEL_CONFLICTS_H_

#include "src/verify/model/cells.h"
#include "src/verify/model/run.h"

typedef struct {
  tes_orderings_t orderings;  // CONFLICT, RIVAL_WAITS and SHIFTING_DATA
  TES_VEC(tes_unwritten_read_t) unwritten_reads;
  TES_VEC(uint32_t) equal_writes;  // the actions that joined a group of equal writes
} tes_conflicts_t;

// Whether the writes of two actions may race. If so, they hold the same bits wherever they overlap.
typedef struct {
  bool (*may_race)(void* context, uint32_t action, uint32_t other);
  void* context;
} tes_equality_t;

// By buffer: whether it could have a race or an unwritten read at all, and so needs cells.
bool* tes_conflicts_suspects(tes_arena_t* arena, const tes_model_t* model);

// `equality` may be NULL. False if the accesses touch too many cells for that many steps.
bool tes_conflicts_find(tes_arena_t* arena, const tes_model_t* model, const tes_cells_t* cells,
                        const tes_run_t* run, const tes_equality_t* equality, int64_t max_steps,
                        tes_conflicts_t* out_conflicts);

#endif  // TESSERA_VERIFY_MODEL_CONFLICTS_H_
