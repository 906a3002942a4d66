#include "src/base/arena.h"

#include "src/base/vec.h"
#include "tests/harness/test.h"

enum { MIB = 1 << 20 };

TEST(arena, a_large_vector_keeps_its_items_and_no_old_copies) {
  tes_arena_t* arena = tes_arena_create();
  TES_VEC(int32_t) first = {0}, second = {0};
  for (int32_t i = 0; i < 10 * MIB; i++) {
    TES_PUSH_LARGE(arena, &first, i);
    TES_PUSH_LARGE(arena, &second, -i);
  }
  int wrong = 0;
  for (int32_t i = 0; i < 10 * MIB; i++) wrong += first.items[i] != i || second.items[i] != -i;
  EXPECT_EQ(wrong, 0);
  EXPECT_TRUE(tes_arena_bytes(arena) >= INT64_C(80) * MIB);
  EXPECT_TRUE(tes_arena_bytes(arena) <= INT64_C(96) * MIB);
  tes_arena_destroy(arena);
}

typedef struct {
  tes_arena_t* arena;
  int wanted;  // MiB
  int taken;
  int64_t peak;
  bool inner_is_done;
} work_t;

static void take_in_scratch(void* context) {
  work_t* work = context;
  tes_arena_t* scratch = tes_arena_create_beside(work->arena);
  for (work->taken = 0; work->taken < work->wanted; work->taken++) {
    tes_arena_alloc(scratch, MIB);
    work->peak = tes_arena_meter(scratch)->used;
  }
  tes_arena_destroy(scratch);
}

TEST(arena, an_attempt_ends_before_its_limit_is_passed_and_frees_its_scratch) {
  tes_meter_t meter = {.limit = INT64_C(8) * MIB, .used = INT64_C(3) * MIB};
  work_t work = {tes_arena_create_metered(&meter), .wanted = 5};
  EXPECT_TRUE(tes_arena_attempt(work.arena, take_in_scratch, &work));
  work.wanted = 6;
  EXPECT_FALSE(tes_arena_attempt(work.arena, take_in_scratch, &work));
  EXPECT_EQ(work.taken, 5);
  EXPECT_EQ(work.peak, meter.limit);
  EXPECT_EQ(meter.used, 3 * MIB);
  tes_arena_destroy(work.arena);
}

static void fail_within_then_go_on(void* context) {
  work_t* work = context;
  tes_arena_t* kept = tes_arena_create_beside(work->arena);
  char* byte = tes_arena_alloc(kept, MIB);
  work->inner_is_done = tes_arena_attempt(work->arena, take_in_scratch, work);
  *byte = 1;
  tes_arena_destroy(kept);
}

TEST(arena, an_inner_attempt_fails_alone) {
  tes_meter_t meter = {.limit = INT64_C(4) * MIB};
  work_t work = {tes_arena_create_metered(&meter), .wanted = 4};
  EXPECT_TRUE(tes_arena_attempt(work.arena, fail_within_then_go_on, &work));
  EXPECT_FALSE(work.inner_is_done);
  EXPECT_EQ(meter.used, 0);
  tes_arena_destroy(work.arena);
}
