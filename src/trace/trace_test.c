// What a trace promises its writers and readers. Regions are held to bitmaps.

#include "src/trace/trace.h"

#include <string.h>

#include "tests/harness/test.h"

enum { BITS = 512 };

static tes_trace_t* create(void) { return tes_trace_create(tes_arena_create()); }

static tes_id_t add_buffer(tes_trace_t* trace, const char* name) {
  return tes_trace_buffer(trace, (tes_trace_buffer_t){.name = name});
}

TEST(trace, lanes_count_from_zero_and_all_else_from_one) {
  tes_trace_t* trace = create();
  EXPECT_EQ(tes_trace_lane(trace, "first", 0), 0);
  EXPECT_EQ(tes_trace_lane(trace, "second", 3), 1);
  EXPECT_EQ(trace->lanes.items[1].device, 3);
  EXPECT_EQ(trace->lanes.items[1].end, TES_LANE_FINISHED);
  EXPECT_EQ(tes_trace_scope(trace, (tes_scope_t){0}), 1);
  EXPECT_EQ(trace->scopes.items[1].lane_count, 1);
  EXPECT_EQ(add_buffer(trace, "x"), 1);
  EXPECT_EQ(add_buffer(trace, "x"), 2);
  EXPECT_EQ(tes_trace_semaphore(trace, (tes_semaphore_t){.name = "s"}), 1);
  EXPECT_EQ(tes_trace_site(trace, TES_IN_FILE("k")), 1);
  EXPECT_EQ(tes_trace_site(trace, TES_IN_FILE("k")), 2);
  tes_arena_destroy(trace->arena);
}

TEST(trace, none_can_be_looked_up) {
  tes_trace_t* trace = create();
  EXPECT_STREQ(trace->buffers.items[trace->regions.items[0].buffer].name, "");
  EXPECT_STREQ(trace->semaphores.items[0].name, "");
  EXPECT_TRUE(trace->sites.items[0].file == NULL);
  EXPECT_EQ(tes_trace_get_region(trace, 0).run, 0);
  tes_arena_destroy(trace->arena);
}

TEST(trace, a_step_is_kept_once) {
  tes_trace_t* trace = create();
  const char* name = "i";
  tes_id_t outer = tes_trace_step(trace, 0, name, 2);
  EXPECT_EQ(outer, 1);
  EXPECT_EQ(tes_trace_step(trace, 0, name, 3), 2);
  EXPECT_EQ(tes_trace_step(trace, 0, NULL, 2), 3);
  EXPECT_EQ(tes_trace_step(trace, outer, name, 2), 4);
  EXPECT_EQ(tes_trace_step(trace, 0, name, 2), outer);
  EXPECT_EQ(trace->steps.items[4].outer, outer);
  tes_arena_destroy(trace->arena);
}

TEST(trace, drops_only_events_that_do_nothing) {
  static const bool is_dropped_if_bare[TES_EVENT_KIND_COUNT] = {
      [TES_EVENT_LOAD] = true,  [TES_EVENT_STORE] = true,  [TES_EVENT_DISCARD] = true,
      [TES_EVENT_DMA] = true,   [TES_EVENT_SIGNAL] = true, [TES_EVENT_WAIT] = true,
      [TES_EVENT_EXPECT] = true};
  tes_trace_t* trace = create();
  for (int kind = 0; kind < TES_EVENT_KIND_COUNT; kind++) {
    trace->events.count = 0;
    tes_trace_add(trace, (tes_event_t){.kind = (uint8_t)kind});
    EXPECT_EQ(trace->events.count, !is_dropped_if_bare[kind]);
    tes_trace_add(trace, (tes_event_t){.kind = (uint8_t)kind, .target = 1, .amount = -1});
    EXPECT_EQ(trace->events.count, 1 + !is_dropped_if_bare[kind]);
  }
  tes_arena_destroy(trace->arena);
}

TEST(trace, a_faulty_line_is_one_fault_on_all_devices) {
  tes_trace_t* trace = create();
  tes_id_t buffers[] = {add_buffer(trace, "x"), add_buffer(trace, "x"), add_buffer(trace, "y")};
  const tes_fault_t faults[] = {
      {TES_VERDICT_BOUNDS, "first", .site = 1, .buffer = buffers[0]},
      {TES_VERDICT_BOUNDS, "dropped", .lane = 1, .site = 1, .step = 5, .buffer = buffers[1]},
      {TES_VERDICT_BOUNDS, "name", .site = 1, .buffer = buffers[2]},
      {TES_VERDICT_BOUNDS, "site", .site = 2, .buffer = buffers[0]},
      {TES_VERDICT_UNINIT, "kind", .site = 1, .buffer = buffers[0]},
      {TES_VERDICT_BOUNDS, "use", .site = 1, .buffer = buffers[0], .use_site = 2},
  };
  for (size_t i = 0; i < TES_COUNT(faults); i++) tes_trace_fault(trace, faults[i]);
  tes_text_t kept = {.arena = trace->arena};
  for (size_t i = 0; i < trace->faults.count; i++) {
    tes_text_printf(&kept, "%s ", trace->faults.items[i].text);
  }
  EXPECT_STREQ(kept.data, "first name site kind use ");
  tes_arena_destroy(trace->arena);
}

TEST(trace, a_dma_counts_one_where_bytes_are_not_counted) {
  static const int64_t given[] = {[TES_SEMAPHORE_REGULAR] = 1,
                                  [TES_SEMAPHORE_DMA] = 512,
                                  [TES_SEMAPHORE_BARRIER] = 1,
                                  [TES_SEMAPHORE_MBARRIER] = 512};
  tes_trace_t* trace = create();
  for (size_t kind = 0; kind < TES_COUNT(given); kind++) {
    tes_id_t id = tes_trace_semaphore(trace, (tes_semaphore_t){.kind = (tes_semaphore_kind_t)kind});
    EXPECT_EQ(tes_trace_amount(trace, &(tes_event_t){TES_EVENT_DMA, .amount = 512}, id),
              given[kind]);
    EXPECT_EQ(tes_trace_amount(trace, &(tes_event_t){TES_EVENT_SIGNAL, .amount = 3}, id), 3);
  }
  tes_arena_destroy(trace->arena);
}

TEST(trace, costs_what_its_header_says) {
  EXPECT_EQ(sizeof(tes_event_t), 40);
  EXPECT_EQ(sizeof(tes_placed_region_t), 16);
}

// x[2:5, 8:16] of an f32[8, 128].
TEST(regions, one_box_spelled_three_ways_is_one_region) {
  tes_trace_t* trace = create();
  tes_id_t x = add_buffer(trace, "x");
  const int64_t row = 128 * 32;
  const int64_t corner = 2 * row + 8 * 32;
  tes_region_t by_rows = {x, 1, corner, 8 * 32, {3}, {row}};
  tes_region_t transposed = {x, 2, corner, 32, {8, 3}, {32, row}};
  tes_region_t as_bytes_broadcast = {x, 4, corner, 8, {5, 3, 1, 32}, {0, row, 7, 8}};
  tes_id_t id = tes_trace_region(trace, &by_rows);
  EXPECT_EQ(tes_trace_region(trace, &transposed), id);
  EXPECT_EQ(tes_trace_region(trace, &as_bytes_broadcast), id);
  EXPECT_EQ(tes_trace_region_end(trace, id), 4 * row + 16 * 32);
  tes_arena_destroy(trace->arena);
}

TEST(regions, share_a_pattern_across_offsets_and_buffers) {
  tes_trace_t* trace = create();
  tes_id_t buffers[] = {add_buffer(trace, "x"), add_buffer(trace, "y")};
  for (int i = 0; i < 100; i++) {
    tes_region_t tile = {buffers[i % 2], 1, i / 2 * 8, 8, {4}, {1024}};
    EXPECT_EQ(tes_trace_region(trace, &tile), i + 1);
  }
  EXPECT_EQ(trace->patterns.count, 2);  // with the blank
  tes_arena_destroy(trace->arena);
}

TEST(regions, of_no_bits_are_none) {
  tes_trace_t* trace = create();
  tes_id_t x = add_buffer(trace, "x");
  EXPECT_EQ(tes_trace_region(trace, &(tes_region_t){.buffer = x, .run = 0}), 0);
  EXPECT_EQ(tes_trace_region(trace, &(tes_region_t){x, 2, 0, 8, {4, 0}, {8, 64}}), 0);
  tes_arena_destroy(trace->arena);
}

static void paint(const tes_region_t* region, int dimension, int64_t offset, char* bits) {
  if (dimension == region->rank) {
    memset(bits + offset, 1, (size_t)region->run);
    return;
  }
  for (int64_t i = 0; i < region->counts[dimension]; i++) {
    paint(region, dimension + 1, offset + i * region->strides[dimension], bits);
  }
}

static bool is_in_normal_form(const tes_region_t* region) {
  for (int d = 0; d < region->rank; d++) {
    int64_t stride = region->strides[d];
    if (region->counts[d] < 2 || stride <= region->run) return false;
    if (d + 1 == region->rank) break;
    int64_t inner = region->strides[d + 1];
    if (stride < inner || stride == inner * region->counts[d + 1]) return false;
  }
  return true;
}

static bool is_kept_faithfully(tes_trace_t* trace, const tes_region_t* region) {
  tes_id_t id = tes_trace_region(trace, region);
  tes_region_t kept = tes_trace_get_region(trace, id);
  char given_bits[BITS] = {0};
  char kept_bits[BITS] = {0};
  paint(region, 0, region->offset, given_bits);
  paint(&kept, 0, kept.offset, kept_bits);
  int64_t end = BITS;
  while (!given_bits[end - 1]) end--;
  return kept.buffer == region->buffer && memcmp(given_bits, kept_bits, BITS) == 0 &&
         tes_trace_region_end(trace, id) == end && is_in_normal_form(&kept);
}

// Every region of rank 3 over these runs, counts and strides, among them ones that overlap
// themselves.
TEST(regions, keep_their_bits) {
  static const int64_t strides[] = {0, 1, 2, 3, 4, 6, 12, 36};
  enum { COUNTS = 3, STRIDES = TES_COUNT(strides), CHOICES = COUNTS * STRIDES };
  tes_trace_t* trace = create();
  tes_id_t x = add_buffer(trace, "x");
  for (int number = 0; number < 3 * CHOICES * CHOICES * CHOICES; number++) {
    tes_region_t region = {x, 3, 5, .run = 1 + number % 3};
    for (int d = 0, rest = number / 3; d < 3; d++, rest /= CHOICES) {
      region.counts[d] = 1 + rest % COUNTS;
      region.strides[d] = strides[rest / COUNTS % STRIDES];
    }
    if (is_kept_faithfully(trace, &region)) continue;
    FAIL("region number %d", number);
    break;
  }
  tes_arena_destroy(trace->arena);
}

TEST(trace, ids_that_are_taken_back_leave_the_others_to_be_found) {
  enum { COUNT = 3000 };
  tes_trace_t* trace = create();
  tes_id_t buffer = add_buffer(trace, "x");
  tes_trace_mark_t mark = {0};
  for (int64_t i = 0; i < 2 * COUNT; i++) {
    if (i == COUNT) mark = tes_trace_mark(trace);
    EXPECT_EQ(tes_trace_region(trace, &(tes_region_t){buffer, .offset = i, .run = 1}), i + 1);
    EXPECT_EQ(tes_trace_step(trace, 0, NULL, i), i + 1);
  }
  tes_trace_take_back(trace, mark);
  for (int64_t i = 2 * COUNT - 1; i >= 0; i--) {
    int64_t expected = i < COUNT ? i + 1 : 3 * COUNT - i;
    EXPECT_EQ(tes_trace_region(trace, &(tes_region_t){buffer, .offset = i, .run = 1}), expected);
    EXPECT_EQ(tes_trace_step(trace, 0, NULL, i), expected);
  }
  tes_arena_destroy(trace->arena);
}
