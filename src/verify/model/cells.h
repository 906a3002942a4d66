// Cuts buffers into cells: pieces that each region covers wholly or not at all. Two regions overlap
// exactly when they share a cell. The cost depends on the regions, not on the buffers' sizes.

#ifndef TESSERA_VERIFY_MODEL_CELLS_H_
#define TESSERA_VERIFY_MODEL_CELLS_H_

#include "src/trace/trace.h"

// Making a model may take this many steps, however few its search may.
#define TES_LEAST_MODEL_STEPS 10000000

// The numbers from `first` up to, but not including, `end`.
typedef struct {
  uint32_t first;
  uint32_t end;
} tes_span_t;

// Cells are numbered from 0 across all buffers. A region's cells need not be consecutive, so it has
// a list of spans of them: spans[of_region[r].first] up to spans[of_region[r].end].
typedef struct {
  uint32_t count;
  tes_span_t* of_buffer;  // cells, by buffer
  tes_span_t* of_region;  // by region, a range of `spans`
  tes_span_t* spans;      // cells; those of one region rise and do not touch
} tes_cells_t;

// Only buffers for which `is_wanted` holds get cells. Returns none, or a buffer whose regions are
// too intricate to cut in that many steps.
tes_id_t tes_cells_cut(tes_arena_t* arena, const tes_trace_t* trace, const bool* is_wanted,
                       int64_t max_steps, tes_cells_t* out_cells);

bool tes_cells_overlap(const tes_cells_t* cells, tes_id_t region, tes_id_t other);

#endif  // TESSERA_VERIFY_MODEL_CELLS_H_
