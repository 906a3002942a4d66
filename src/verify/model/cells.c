// Cuts a buffer by its regions, which boxes.h has turned into boxes.
//
// The outermost digit is cut at every side of a box. Each slab between two cuts is then cut along
// the next digit, but only by the boxes that cross it, and so on inwards. The innermost pieces are
// the cells. So a thousand tiles along a diagonal make some thousands of cells, and not a million.

#include "src/verify/model/cells.h"

#include <stdlib.h>

#include "src/verify/model/boxes.h"
#include "src/verify/model/buckets.h"

enum {
  MAX_CELLS = 1 << 30,  // and pieces, so that 32 bits number them
  STEPS_PER_BOX = 64,   // each time that it is sorted
};

typedef struct {
  int64_t low;
  uint32_t box;
} start_t;

typedef struct {
  TES_VEC(int64_t) cuts;
  TES_VEC(start_t) starts;
  TES_VEC(uint32_t) crossing;
} level_t;

typedef struct {
  tes_id_t region;
  tes_span_t cells;
} piece_t;

typedef struct {
  tes_arena_t* arena;
  tes_boxes_t boxes;
  level_t levels[TES_MAX_LEVELS];
  TES_VEC(piece_t) pieces;
  uint32_t* last_piece;  // by region; one more than its index
  uint32_t cell_count;
  int64_t steps_left;
} cutter_t;

// Also orders start_t, whose first member is the key.
static int compare_offsets(const void* a, const void* b) {
  int64_t left = *(const int64_t*)a;
  int64_t right = *(const int64_t*)b;
  return (left > right) - (left < right);
}

static int compare_spans(const void* a, const void* b) {
  uint32_t left = ((const tes_span_t*)a)->first;
  uint32_t right = ((const tes_span_t*)b)->first;
  return (left > right) - (left < right);
}

static tes_interval_t side(const cutter_t* cutter, uint32_t box, int level) {
  return cutter->boxes.sides.items[(size_t)box * (size_t)cutter->boxes.levels + (size_t)level];
}

static void find_cuts(cutter_t* cutter, int level, const uint32_t* boxes, size_t count) {
  level_t* state = &cutter->levels[level];
  state->cuts.count = 0;
  for (size_t i = 0; i < count; i++) {
    TES_PUSH_LARGE(cutter->arena, &state->cuts, side(cutter, boxes[i], level).low);
    TES_PUSH_LARGE(cutter->arena, &state->cuts, side(cutter, boxes[i], level).high);
  }
  int64_t* cuts = state->cuts.items;
  qsort(cuts, state->cuts.count, sizeof *cuts, compare_offsets);
  size_t kept = 1;
  for (size_t i = 1; i < state->cuts.count; i++) {
    if (cuts[i] != cuts[kept - 1]) cuts[kept++] = cuts[i];
  }
  state->cuts.count = kept;
}

static uint32_t cell_at(const cutter_t* cutter, int64_t cut) {
  const level_t* state = &cutter->levels[0];
  const int64_t* found =
      bsearch(&cut, state->cuts.items, state->cuts.count, sizeof cut, compare_offsets);
  return cutter->cell_count + (uint32_t)(found - state->cuts.items);
}

static void number_cells(cutter_t* cutter, const uint32_t* boxes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    tes_interval_t bits = side(cutter, boxes[i], 0);
    piece_t piece = {cutter->boxes.regions.items[boxes[i]],
                     {cell_at(cutter, bits.low), cell_at(cutter, bits.high)}};
    uint32_t* last = &cutter->last_piece[piece.region];
    if (*last && cutter->pieces.items[*last - 1].cells.end == piece.cells.first) {
      cutter->pieces.items[*last - 1].cells.end = piece.cells.end;
    } else {
      TES_PUSH_LARGE(cutter->arena, &cutter->pieces, piece);
      *last = (uint32_t)cutter->pieces.count;
    }
  }
  cutter->cell_count += (uint32_t)cutter->levels[0].cuts.count - 1;
}

static bool cut(cutter_t* cutter, int level, const uint32_t* boxes, size_t count);

static bool cut_slabs(cutter_t* cutter, int level, const uint32_t* boxes, size_t count) {
  level_t* state = &cutter->levels[level];
  state->starts.count = state->crossing.count = 0;
  for (size_t i = 0; i < count; i++) {
    TES_PUSH_LARGE(cutter->arena, &state->starts,
                   (start_t){side(cutter, boxes[i], level).low, boxes[i]});
  }
  qsort(state->starts.items, count, sizeof(start_t), compare_offsets);
  size_t next = 0;
  for (size_t c = 0; c + 1 < state->cuts.count; c++) {
    int64_t low = state->cuts.items[c];
    size_t kept = 0;
    for (size_t i = 0; i < state->crossing.count; i++) {
      uint32_t box = state->crossing.items[i];
      if (side(cutter, box, level).high > low) state->crossing.items[kept++] = box;
    }
    state->crossing.count = kept;
    for (; next < count && state->starts.items[next].low == low; next++) {
      TES_PUSH_LARGE(cutter->arena, &state->crossing, state->starts.items[next].box);
    }
    if (!cut(cutter, level - 1, state->crossing.items, state->crossing.count)) return false;
  }
  return true;
}

static bool cut(cutter_t* cutter, int level, const uint32_t* boxes, size_t count) {
  if (count == 0) return true;
  cutter->steps_left -= STEPS_PER_BOX * (int64_t)count;
  if (cutter->steps_left < 0) return false;
  find_cuts(cutter, level, boxes, count);
  if (level > 0) return cut_slabs(cutter, level, boxes, count);
  number_cells(cutter, boxes, count);
  return cutter->cell_count <= MAX_CELLS && cutter->pieces.count <= MAX_CELLS;
}

// Sorts and joins the `count` spans at `spans`, and returns how many remain.
static uint32_t join_spans(tes_span_t* spans, uint32_t count) {
  if (count < 2) return count;
  qsort(spans, count, sizeof *spans, compare_spans);
  uint32_t kept = 1;
  for (uint32_t i = 1; i < count; i++) {
    if (spans[i].first <= spans[kept - 1].end) {
      spans[kept - 1].end = TES_MAX(spans[kept - 1].end, spans[i].end);
    } else {
      spans[kept++] = spans[i];
    }
  }
  return kept;
}

static void collect_spans(tes_arena_t* arena, const cutter_t* cutter, size_t region_count,
                          tes_cells_t* cells) {
  tes_buckets_t by_region = TES_BUCKETS(cutter->arena, cutter->pieces, region, region_count);
  cells->count = cutter->cell_count;
  cells->of_region = TES_NEW_ARRAY(arena, tes_span_t, region_count);
  cells->spans = TES_NEW_ARRAY(arena, tes_span_t, cutter->pieces.count + 1);
  for (size_t i = 0; i < cutter->pieces.count; i++) {
    cells->spans[i] = cutter->pieces.items[by_region.items[i]].cells;
  }
  for (size_t region = 0; region < region_count; region++) {
    uint32_t first = by_region.starts[region];
    uint32_t count = join_spans(&cells->spans[first], by_region.starts[region + 1] - first);
    cells->of_region[region] = (tes_span_t){first, first + count};
  }
}

static tes_id_t cut_buffers(cutter_t* cutter, const tes_trace_t* trace, const bool* is_wanted,
                            tes_span_t* out_of_buffer) {
  tes_buckets_t regions = TES_BUCKETS(cutter->arena, trace->regions, buffer, trace->buffers.count);
  TES_VEC(uint32_t) all = {0};
  for (tes_id_t buffer = 1; buffer < trace->buffers.count; buffer++) {
    if (!is_wanted[buffer]) continue;
    uint32_t first = regions.starts[buffer];
    size_t count = regions.starts[buffer + 1] - first;
    if (!tes_boxes_fill(&cutter->boxes, trace, &regions.items[first], count)) return buffer;
    size_t box_count = cutter->boxes.regions.count;
    while (all.count < box_count) TES_PUSH_LARGE(cutter->arena, &all, (uint32_t)all.count);
    out_of_buffer[buffer].first = cutter->cell_count;
    if (!cut(cutter, cutter->boxes.levels - 1, all.items, box_count)) return buffer;
    out_of_buffer[buffer].end = cutter->cell_count;
  }
  return 0;
}

tes_id_t tes_cells_cut(tes_arena_t* arena, const tes_trace_t* trace, const bool* is_wanted,
                       int64_t max_steps, tes_cells_t* out_cells) {
  tes_arena_t* scratch = tes_arena_create_beside(arena);
  cutter_t cutter = {.arena = scratch,
                     .boxes = {.arena = scratch},
                     .steps_left = TES_MAX(max_steps, TES_LEAST_MODEL_STEPS),
                     .last_piece = TES_NEW_ARRAY(scratch, uint32_t, trace->regions.count)};
  out_cells->of_buffer = TES_NEW_ARRAY(arena, tes_span_t, trace->buffers.count);
  tes_id_t failed = cut_buffers(&cutter, trace, is_wanted, out_cells->of_buffer);
  if (!failed) collect_spans(arena, &cutter, trace->regions.count, out_cells);
  tes_arena_destroy(scratch);
  return failed;
}

bool tes_cells_overlap(const tes_cells_t* cells, tes_id_t region, tes_id_t other) {
  tes_span_t left = cells->of_region[region];
  tes_span_t right = cells->of_region[other];
  while (left.first < left.end && right.first < right.end) {
    if (cells->spans[left.first].end <= cells->spans[right.first].first) {
      left.first++;
    } else if (cells->spans[right.first].end <= cells->spans[left.first].first) {
      right.first++;
    } else {
      return true;
    }
  }
  return false;
}
