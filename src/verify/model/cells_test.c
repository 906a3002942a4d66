// Cells against bitmaps: random strided regions must overlap, and cover one another, just as their
// bits do.

#include "src/verify/model/cells.h"

#include "tests/harness/test.h"
#include "tests/verify/random_programs.h"

enum { BITS = 720, REGIONS = 6 };

static void paint(const tes_region_t* region, int dimension, int64_t offset, bool* bits) {
  if (dimension == region->rank) {
    for (int64_t i = 0; i < region->run; i++) bits[offset + i] = true;
    return;
  }
  for (int64_t i = 0; i < region->counts[dimension]; i++) {
    paint(region, dimension + 1, offset + i * region->strides[dimension], bits);
  }
}

// Strides come in any order, need not divide each other, and may make a region overlap itself.
static tes_region_t random_region(uint64_t* state, tes_id_t buffer) {
  static const int some_strides[] = {0, 1, 2, 3, 4, 6, 8, 12, 24, 30, 48, 60, 120, 240};
  tes_region_t region = {.buffer = buffer, .rank = random_below(state, 4)};
  region.run = 1 + random_below(state, random_below(state, 3) ? 6 : 200);
  int64_t extent = region.run;
  for (int d = 0; d < region.rank; d++) {
    region.strides[d] = some_strides[random_below(state, TES_COUNT(some_strides))];
    int64_t room = (BITS - extent) / TES_MAX(region.strides[d], 1);
    region.counts[d] = 1 + random_below(state, (int)TES_MIN(room, 6) + 1);
    extent += (region.counts[d] - 1) * region.strides[d];
  }
  region.offset = random_below(state, (int)(BITS - extent) + 1);
  return region;
}

// Which combinations of the regions have a bit, or a cell, to themselves.
static uint64_t combinations(const int* owners, size_t count) {
  uint64_t seen = 0;
  for (size_t i = 0; i < count; i++) seen |= UINT64_C(1) << owners[i];
  return seen | 1;
}

static void check_random_regions(uint64_t seed, tes_arena_t* arena) {
  tes_trace_t* trace = tes_trace_create(arena);
  tes_id_t buffer = tes_trace_buffer(trace, (tes_trace_buffer_t){.name = "x"});
  tes_id_t ids[REGIONS];
  int bit_owners[BITS] = {0};
  uint64_t state = seed;
  for (int r = 0; r < REGIONS; r++) {
    tes_region_t region = random_region(&state, buffer);
    ids[r] = tes_trace_region(trace, &region);
    bool bits[BITS] = {false};
    paint(&region, 0, region.offset, bits);
    for (int i = 0; i < BITS; i++) bit_owners[i] |= bits[i] << r;
  }
  tes_cells_t cells;
  ASSERT_EQ(tes_cells_cut(arena, trace, (bool[]){false, true}, INT64_MAX, &cells), 0);
  int* cell_owners = TES_NEW_ARRAY(arena, int, cells.count);
  for (int r = 0; r < REGIONS; r++) {
    for (uint32_t s = cells.of_region[ids[r]].first; s < cells.of_region[ids[r]].end; s++) {
      for (uint32_t c = cells.spans[s].first; c < cells.spans[s].end; c++) cell_owners[c] |= 1 << r;
    }
  }
  if (combinations(cell_owners, cells.count) != combinations(bit_owners, BITS)) {
    FAIL("seed %d", (int)seed);
  }
  bool overlap = false;
  for (int i = 0; i < BITS; i++) overlap |= (bit_owners[i] & 3) == 3;
  EXPECT_EQ(tes_cells_overlap(&cells, ids[0], ids[1]), overlap);
}

TEST(cells, match_bitmaps) {
  for (uint64_t seed = 0; seed < 10000; seed++) {
    tes_arena_t* arena = tes_arena_create();
    check_random_regions(seed, arena);
    tes_arena_destroy(arena);
  }
}

TEST(cells, follow_the_tiles_and_not_the_size) {
  sketch_t* sketch = sketch_create(1, 1);
  tes_id_t cache = sketch_buffer(sketch, 0, "cache", 1 << 20, 1 << 13, true);
  for (int64_t i = 0; i < 1000; i++) {
    sketch_block(sketch, cache, (sketch_slice_t){i * 1024, 1024, 1}, (sketch_slice_t){i * 8, 8, 1});
  }
  sketch_rows(sketch, cache, 0, 1 << 20);
  tes_cells_t cells;
  ASSERT_EQ(tes_cells_cut(sketch->arena, sketch->trace, (bool[]){false, true}, INT64_MAX, &cells),
            0);
  EXPECT_TRUE(cells.count <= 3 * 1000 + 1);
  sketch_destroy(sketch);
}
