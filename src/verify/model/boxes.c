// Chooses a grid from the strides of a buffer's regions, and cuts each region into boxes of it.
//
// For the tiles of an f32[64, 128], the grid's strides are 1 and 4096 bits. An offset is then two
// digits, a row and a bit in that row, and a tile is one box. A run that starts in the middle of
// one row and ends in the middle of a later one is up to three: a head, whole rows, and a tail.

#include "src/verify/model/boxes.h"

#include <string.h>

// How many steps a piece of a region takes at each level.
typedef struct {
  int64_t at[TES_MAX_LEVELS];
} extent_t;

// Takes `stride` into the grid if it fits between its neighbours.
static void offer_stride(tes_boxes_t* boxes, int64_t stride) {
  int at = 1;
  while (at < boxes->levels && boxes->strides[at] <= stride) at++;
  int64_t below = boxes->strides[at - 1];
  if (below == stride || stride % below || boxes->levels == TES_MAX_LEVELS) return;
  if (at < boxes->levels && boxes->strides[at] % stride) return;
  memmove(&boxes->strides[at + 1], &boxes->strides[at],
          sizeof boxes->strides[0] * (size_t)(boxes->levels - at));
  boxes->strides[at] = stride;
  boxes->levels++;
}

static int64_t radix(const tes_boxes_t* boxes, int level) {
  return level + 1 < boxes->levels ? boxes->strides[level + 1] / boxes->strides[level] : INT64_MAX;
}

static int64_t digit(const tes_boxes_t* boxes, int64_t offset, int level) {
  return offset / boxes->strides[level] % radix(boxes, level);
}

static bool place(tes_boxes_t* boxes, tes_id_t region, int64_t offset, extent_t extent);

// Places a piece that runs past the end of digit `level`. A ragged head or tail is split off, and
// what is left spans that digit wholly some number of times, which become steps of the next.
static bool place_with_carry(tes_boxes_t* boxes, tes_id_t region, int64_t offset, extent_t extent,
                             int level) {
  int64_t base = radix(boxes, level);
  int64_t start = digit(boxes, offset, level);
  int64_t count = extent.at[level];
  if (start || count % base) {
    int64_t head = start ? base - start : count - count % base;
    extent.at[level] = head;
    if (!place(boxes, region, offset, extent)) return false;
    extent.at[level] = count - head;
    return place(boxes, region, offset + head * boxes->strides[level], extent);
  }
  extent.at[level] = base;
  extent.at[level + 1] += count / base - 1;
  return place(boxes, region, offset, extent);
}

static bool place(tes_boxes_t* boxes, tes_id_t region, int64_t offset, extent_t extent) {
  for (int level = 0; level < boxes->levels; level++) {
    if (extent.at[level] > radix(boxes, level) - digit(boxes, offset, level)) {
      return place_with_carry(boxes, region, offset, extent, level);
    }
  }
  TES_PUSH_LARGE(boxes->arena, &boxes->regions, region);
  for (int level = 0; level < boxes->levels; level++) {
    int64_t low = digit(boxes, offset, level);
    TES_PUSH_LARGE(boxes->arena, &boxes->sides, (tes_interval_t){low, low + extent.at[level]});
  }
  return boxes->regions.count <= TES_MAX_BOXES;
}

// Dimensions from `dimension` on join the extent if the grid has their stride, else are unrolled.
static bool place_dimensions(tes_boxes_t* boxes, tes_id_t id, const tes_region_t* pattern,
                             int dimension, int64_t offset, extent_t extent) {
  if (dimension == pattern->rank) return place(boxes, id, offset, extent);
  int64_t stride = pattern->strides[dimension];
  for (int level = 0; level < boxes->levels; level++) {
    if (boxes->strides[level] != stride) continue;
    extent.at[level] += pattern->counts[dimension] - 1;
    return place_dimensions(boxes, id, pattern, dimension + 1, offset, extent);
  }
  for (int64_t i = 0; i < pattern->counts[dimension]; i++) {
    if (!place_dimensions(boxes, id, pattern, dimension + 1, offset + i * stride, extent)) {
      return false;
    }
  }
  return true;
}

bool tes_boxes_fill(tes_boxes_t* boxes, const tes_trace_t* trace, const tes_id_t* regions,
                    size_t count) {
  boxes->levels = 1;
  boxes->strides[0] = 1;
  boxes->regions.count = boxes->sides.count = 0;
  for (size_t i = 0; i < count; i++) {
    const tes_region_t* pattern = &trace->patterns.items[trace->regions.items[regions[i]].pattern];
    for (int d = pattern->rank - 1; d >= 0; d--) offer_stride(boxes, pattern->strides[d]);
  }
  for (size_t i = 0; i < count; i++) {
    const tes_placed_region_t* region = &trace->regions.items[regions[i]];
    const tes_region_t* pattern = &trace->patterns.items[region->pattern];
    extent_t extent = {{pattern->run}};
    for (int level = 1; level < boxes->levels; level++) extent.at[level] = 1;
    if (!place_dimensions(boxes, regions[i], pattern, 0, region->offset, extent)) return false;
  }
  return true;
}
