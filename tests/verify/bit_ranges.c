#include "tests/verify/bit_ranges.h"

#include <string.h>

typedef struct {
  int64_t first;
  int64_t end;
} range_t;

typedef TES_VEC(range_t) ranges_t;

enum { UNKNOWN, NO, YES };

struct bit_ranges_t {
  tes_arena_t* arena;
  const tes_trace_t* trace;
  ranges_t* of_region;
  uint8_t* overlaps;  // remembered answers
  tes_map_t all_set;
};

static void spell_out(tes_arena_t* arena, const tes_region_t* region, int dimension, int64_t offset,
                      ranges_t* out) {
  if (dimension == region->rank) {
    TES_PUSH(arena, out, (range_t){offset, offset + region->run});
    return;
  }
  for (int64_t i = 0; i < region->counts[dimension]; i++) {
    spell_out(arena, region, dimension + 1, offset + i * region->strides[dimension], out);
  }
}

bit_ranges_t* bit_ranges_create(tes_arena_t* arena, const tes_trace_t* trace) {
  size_t count = trace->regions.count;
  bit_ranges_t* ranges = TES_NEW(arena, bit_ranges_t);
  *ranges = (bit_ranges_t){arena, trace, TES_NEW_ARRAY(arena, ranges_t, count),
                           .overlaps = TES_NEW_ARRAY(arena, uint8_t, count* count)};
  for (tes_id_t id = 1; id < count; id++) {
    tes_region_t region = tes_trace_get_region(trace, id);
    spell_out(arena, &region, 0, region.offset, &ranges->of_region[id]);
  }
  return ranges;
}

static bool touches(const ranges_t* ranges, range_t range) {
  for (size_t i = 0; i < ranges->count; i++) {
    if (ranges->items[i].first < range.end && range.first < ranges->items[i].end) return true;
  }
  return false;
}

bool bit_ranges_overlap(bit_ranges_t* ranges, tes_id_t region, tes_id_t other) {
  const tes_placed_region_t* regions = ranges->trace->regions.items;
  if (regions[region].buffer != regions[other].buffer) return false;
  uint8_t* answer = &ranges->overlaps[region * ranges->trace->regions.count + other];
  for (size_t i = 0; *answer == UNKNOWN && i < ranges->of_region[other].count; i++) {
    if (touches(&ranges->of_region[region], ranges->of_region[other].items[i])) *answer = YES;
  }
  if (*answer == UNKNOWN) *answer = NO;
  return *answer == YES;
}

static bool compute_all_set(const bit_ranges_t* ranges, tes_id_t region, bool at_first,
                            const bit_change_t* changes, size_t count) {
  const tes_trace_t* trace = ranges->trace;
  const tes_shape_t* shape = &trace->buffers.items[trace->regions.items[region].buffer].shape;
  size_t size = (size_t)(tes_shape_elements(shape) * tes_dtype_bits(shape->dtype));
  tes_arena_t* scratch = tes_arena_create();
  char* bits = memset(tes_arena_alloc(scratch, size), at_first, size);
  for (size_t c = 0; c < count; c++) {
    const ranges_t* changed = &ranges->of_region[changes[c].region];
    for (size_t i = 0; i < changed->count; i++) {
      range_t range = changed->items[i];
      memset(bits + range.first, (int)changes[c].sets, (size_t)(range.end - range.first));
    }
  }
  bool are_set = true;
  for (size_t i = 0; i < ranges->of_region[region].count; i++) {
    range_t range = ranges->of_region[region].items[i];
    are_set &= !memchr(bits + range.first, 0, (size_t)(range.end - range.first));
  }
  tes_arena_destroy(scratch);
  return are_set;
}

bool bit_ranges_all_set(bit_ranges_t* ranges, tes_id_t region, bool at_first,
                        const bit_change_t* changes, size_t count) {
  bit_change_t key[count + 1];
  memcpy(key, changes, sizeof key[0] * count);
  key[count] = (bit_change_t){region, at_first};
  tes_map_value_t* answer = tes_map_insert(ranges->arena, &ranges->all_set, key, sizeof key);
  if (answer->integer == UNKNOWN) {
    answer->integer = compute_all_set(ranges, region, at_first, changes, count) ? YES : NO;
  }
  return answer->integer == YES;
}
