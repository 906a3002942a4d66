// Hopper's mbarriers, TMA and wgmma: a two-stage pipeline, and one mistake at a time in it.

#include "tests/harness/test.h"
#include "tests/verify/sketch.h"

typedef enum {
  NO_MISTAKE,
  FREES_THE_STAGE_IN_USE,
  WAITS_ON_THE_WRONG_SLOT,
  KEEPS_ITS_PARITY,
  EXPECTS_TOO_MANY_BYTES,
  EXPECTS_TOO_FEW_BYTES,
  NEVER_WAITS_FOR_ROOM,
  LEAVES_A_WGMMA_IN_FLIGHT,
  REUSES_THE_OUTPUT_BUFFER,
  LEAVES_A_STORE_IN_FLIGHT,
  SHARES_AN_OUTPUT_TILE,
} mistake_t;

enum { STAGES = 2, STEPS = 5, BLOCKS = 2, TILE_BYTES = 16 };

typedef struct {
  sketch_t* s;
  mistake_t mistake;
  int producer;
  int consumer;
  tes_id_t input;
  tes_id_t output;
  tes_id_t tiles;
  tes_id_t full[STAGES];
  tes_id_t empty[STAGES];
} block_t;

static void produce(const block_t* b, int step) {
  int stage = step % STAGES;
  if (b->mistake != NEVER_WAITS_FOR_ROOM) {
    EVENT(b->s, b->producer, PHASE_WAIT, .semaphore = b->empty[stage],
          .amount = (step / STAGES + 1) % 2);
  }
  int tiles = 2 + (b->mistake == EXPECTS_TOO_MANY_BYTES) - (b->mistake == EXPECTS_TOO_FEW_BYTES);
  EVENT(b->s, b->producer, ARRIVE, .semaphore = b->full[stage],
        .amount = (int64_t)tiles * TILE_BYTES);
  for (int tile = 0; tile < 2; tile++) {
    DMA(b->s, b->producer, b->input, sketch_rows(b->s, b->tiles, 2 * stage + tile, 1), 0,
        b->full[stage], TILE_BYTES);
  }
}

static void consume(const block_t* b, int step) {
  int stage = step % STAGES;
  EVENT(b->s, b->consumer, PHASE_WAIT,
        .semaphore = b->full[b->mistake == WAITS_ON_THE_WRONG_SLOT ? 0 : stage],
        .amount = b->mistake == KEEPS_ITS_PARITY ? 0 : step / STAGES % 2);
  EVENT(b->s, b->consumer, ASYNC_READ,
        .source = sketch_rows(b->s, b->tiles, INT64_C(2) * stage, 2));
  EVENT(b->s, b->consumer, COMMIT, .queue = TES_QUEUE_WGMMA);
  EVENT(b->s, b->consumer, GROUP_WAIT, .amount = 1);
  int freed = b->mistake == FREES_THE_STAGE_IN_USE ? step : step - 1;
  if (freed >= 0) EVENT(b->s, b->consumer, ARRIVE, .semaphore = b->empty[freed % STAGES]);
}

static void store_result(const block_t* b, int number) {
  if (b->mistake != LEAVES_A_WGMMA_IN_FLIGHT) EVENT(b->s, b->consumer, GROUP_WAIT, .amount = 0);
  tes_id_t staging =
      sketch_rows(b->s, sketch_buffer(b->s, b->consumer, "staging", 1, TILE_BYTES, false), 0, 1);
  for (int half = 0; half < 2; half++) {
    int tile = half + (b->mistake == SHARES_AN_OUTPUT_TILE ? number : 2 * number);
    STORE(b->s, b->consumer, staging);
    EVENT(b->s, b->consumer, ASYNC_COPY, .queue = TES_QUEUE_BULK, .source = staging,
          .target = sketch_rows(b->s, b->output, tile, 1));
    EVENT(b->s, b->consumer, COMMIT, .queue = TES_QUEUE_BULK);
    if (b->mistake == (half ? LEAVES_A_STORE_IN_FLIGHT : REUSES_THE_OUTPUT_BUFFER)) continue;
    EVENT(b->s, b->consumer, GROUP_WAIT, .queue = TES_QUEUE_BULK, .reads_only = true);
  }
}

static void run_block(block_t* b, int number) {
  b->producer = 2 * number;
  b->consumer = b->producer + 1;
  tes_id_t scope =
      tes_trace_scope(b->s->trace, (tes_scope_t){.lane = (tes_id_t)b->producer, .lane_count = 2});
  for (int lane = b->producer; lane <= b->consumer; lane++) {
    b->s->scopes[lane] = scope;
    EVENT(b->s, lane, ENTER, .scope = scope);
  }
  b->tiles = sketch_buffer(b->s, b->producer, "tiles", INT64_C(2) * STAGES, TILE_BYTES, false);
  for (int stage = 0; stage < STAGES; stage++) {
    b->full[stage] = sketch_mbarrier(b->s, "full", 1);
    b->empty[stage] = sketch_mbarrier(b->s, "empty", 1);
  }
  for (int step = 0; step < STEPS; step++) {
    produce(b, step);
    consume(b, step);
  }
  store_result(b, number);
}

typedef struct {
  const char* name;
  mistake_t mistake;
  const char* verdict;
  const char* part;
} case_t;

static const case_t cases[] = {
    {"correct", NO_MISTAKE, "ok", "reduced engine"},
    {"frees_the_stage_in_use", FREES_THE_STAGE_IN_USE, "race",
     "while a wgmma from core 1 of device 0 reads it"},
    {"waits_on_the_wrong_slot", WAITS_ON_THE_WRONG_SLOT, "race",
     "while a TMA load from core 0 of device 0 writes it"},
    {"keeps_its_parity", KEEPS_ITS_PARITY, "deadlock",
     "passes on a phase that it has already seen"},
    {"expects_too_many_bytes", EXPECTS_TOO_MANY_BYTES, "deadlock",
     "1 of 1 arrivals, and 32 of 48 expected bytes"},
    {"expects_too_few_bytes", EXPECTS_TOO_FEW_BYTES, "deadlock",
     "this may count towards the wrong phase"},
    {"never_waits_for_room", NEVER_WAITS_FOR_ROOM, "deadlock", "race on tiles"},
    {"leaves_a_wgmma_in_flight", LEAVES_A_WGMMA_IN_FLIGHT, "leftover",
     "a wgmma from core 1 of device 0 may still be using tiles"},
    {"reuses_the_output_buffer", REUSES_THE_OUTPUT_BUFFER, "race", "race on staging"},
    {"leaves_a_store_in_flight", LEAVES_A_STORE_IN_FLIGHT, "leftover",
     "may still be using staging"},
    {"shares_an_output_tile", SHARES_AN_OUTPUT_TILE, "race", "race on output[1]"},
};

static void check_case(const void* data) {
  const case_t* test = data;
  block_t block = {.s = sketch_create(1, 2 * BLOCKS), .mistake = test->mistake};
  block.input = sketch_rows(block.s, sketch_buffer(block.s, 0, "input", 1, TILE_BYTES, true), 0, 1);
  block.output = sketch_buffer(block.s, 0, "output", INT64_C(2) * BLOCKS, TILE_BYTES, false);
  for (int number = 0; number < BLOCKS; number++) run_block(&block, number);
  sketch_exit(block.s);
  EXPECT_STREQ(sketch_verify(block.s), test->verdict);
  EXPECT_CONTAINS(block.s->report, test->part);
  sketch_destroy(block.s);
}

TEST_CASES(barriers) {
  for (size_t i = 0; i < TES_COUNT(cases); i++) {
    ADD_CASE("barriers", cases[i].name, check_case, &cases[i]);
  }
}
