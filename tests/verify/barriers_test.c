// Hopper's mbarriers, TMA and wgmma: a two-stage pipeline, and one mistake at a time in it.

#include "tests/harness/test.h"
#include "tests/verify/sketch.h"

typedef enum {
  kNoMistake,
  kFreesTheStageInUse,
  kWaitsOnTheWrongSlot,
  kKeepsItsParity,
  kExpectsTooManyBytes,
  kExpectsTooFewBytes,
  kNeverWaitsForRoom,
  kLeavesAWgmmaInFlight,
  kReusesTheOutputBuffer,
  kLeavesAStoreInFlight,
  kSharesAnOutputTile,
} mistake_t;

enum { kStages = 2, kSteps = 5, kBlocks = 2, kTileBytes = 16 };

typedef struct {
  sketch_t* s;
  mistake_t mistake;
  int producer;
  int consumer;
  tes_id_t input;
  tes_id_t output;
  tes_id_t tiles;
  tes_id_t full[kStages];
  tes_id_t empty[kStages];
} block_t;

static void produce(const block_t* b, int step) {
  int stage = step % kStages;
  if (b->mistake != kNeverWaitsForRoom) {
    EVENT(b->s, b->producer, PHASE_WAIT, .semaphore = b->empty[stage],
          .amount = (step / kStages + 1) % 2);
  }
  int tiles = 2 + (b->mistake == kExpectsTooManyBytes) - (b->mistake == kExpectsTooFewBytes);
  EVENT(b->s, b->producer, ARRIVE, .semaphore = b->full[stage],
        .amount = (int64_t)tiles * kTileBytes);
  for (int tile = 0; tile < 2; tile++) {
    DMA(b->s, b->producer, b->input, sketch_rows(b->s, b->tiles, 2 * stage + tile, 1), 0,
        b->full[stage], kTileBytes);
  }
}

static void consume(const block_t* b, int step) {
  int stage = step % kStages;
  EVENT(b->s, b->consumer, PHASE_WAIT,
        .semaphore = b->full[b->mistake == kWaitsOnTheWrongSlot ? 0 : stage],
        .amount = b->mistake == kKeepsItsParity ? 0 : step / kStages % 2);
  EVENT(b->s, b->consumer, ASYNC_READ,
        .source = sketch_rows(b->s, b->tiles, INT64_C(2) * stage, 2));
  EVENT(b->s, b->consumer, COMMIT, .queue = TES_QUEUE_WGMMA);
  EVENT(b->s, b->consumer, GROUP_WAIT, .amount = 1);
  int freed = b->mistake == kFreesTheStageInUse ? step : step - 1;
  if (freed >= 0) EVENT(b->s, b->consumer, ARRIVE, .semaphore = b->empty[freed % kStages]);
}

static void store_result(const block_t* b, int number) {
  if (b->mistake != kLeavesAWgmmaInFlight) EVENT(b->s, b->consumer, GROUP_WAIT, .amount = 0);
  tes_id_t staging =
      sketch_rows(b->s, sketch_buffer(b->s, b->consumer, "staging", 1, kTileBytes, false), 0, 1);
  for (int half = 0; half < 2; half++) {
    int tile = half + (b->mistake == kSharesAnOutputTile ? number : 2 * number);
    STORE(b->s, b->consumer, staging);
    EVENT(b->s, b->consumer, ASYNC_COPY, .queue = TES_QUEUE_BULK, .source = staging,
          .target = sketch_rows(b->s, b->output, tile, 1));
    EVENT(b->s, b->consumer, COMMIT, .queue = TES_QUEUE_BULK);
    if (b->mistake == (half ? kLeavesAStoreInFlight : kReusesTheOutputBuffer)) continue;
    EVENT(b->s, b->consumer, GROUP_WAIT, .queue = TES_QUEUE_BULK, .reads_only = true);
  }
}

static void run_block(block_t* b, int number) {
  b->producer = 2 * number;
  b->consumer = b->producer + 1;
  tes_id_t scope =
      tes_events_scope(b->s->events, (tes_scope_t){.lane = (tes_id_t)b->producer, .lane_count = 2});
  for (int lane = b->producer; lane <= b->consumer; lane++) {
    b->s->scopes[lane] = scope;
    EVENT(b->s, lane, ENTER, .scope = scope);
  }
  b->tiles = sketch_buffer(b->s, b->producer, "tiles", INT64_C(2) * kStages, kTileBytes, false);
  for (int stage = 0; stage < kStages; stage++) {
    b->full[stage] = sketch_mbarrier(b->s, "full", 1);
    b->empty[stage] = sketch_mbarrier(b->s, "empty", 1);
  }
  for (int step = 0; step < kSteps; step++) {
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

static const case_t kCases[] = {
    {"correct", kNoMistake, "ok", "reduced engine"},
    {"frees_the_stage_in_use", kFreesTheStageInUse, "race",
     "while a wgmma from core 1 of device 0 reads it"},
    {"waits_on_the_wrong_slot", kWaitsOnTheWrongSlot, "race",
     "while a TMA load from core 0 of device 0 writes it"},
    {"keeps_its_parity", kKeepsItsParity, "deadlock", "passes on a phase that it has already seen"},
    {"expects_too_many_bytes", kExpectsTooManyBytes, "deadlock",
     "1 of 1 arrivals, and 32 of 48 expected bytes"},
    {"expects_too_few_bytes", kExpectsTooFewBytes, "deadlock",
     "this may count towards the wrong phase"},
    {"never_waits_for_room", kNeverWaitsForRoom, "deadlock", "race on tiles"},
    {"leaves_a_wgmma_in_flight", kLeavesAWgmmaInFlight, "leftover",
     "a wgmma from core 1 of device 0 may still be using tiles"},
    {"reuses_the_output_buffer", kReusesTheOutputBuffer, "race", "race on staging"},
    {"leaves_a_store_in_flight", kLeavesAStoreInFlight, "leftover", "may still be using staging"},
    {"shares_an_output_tile", kSharesAnOutputTile, "race", "race on output[1]"},
};

static void check_case(const void* data) {
  const case_t* test = data;
  block_t block = {.s = sketch_create(1, 2 * kBlocks), .mistake = test->mistake};
  block.input = sketch_rows(block.s, sketch_buffer(block.s, 0, "input", 1, kTileBytes, true), 0, 1);
  block.output = sketch_buffer(block.s, 0, "output", INT64_C(2) * kBlocks, kTileBytes, false);
  for (int number = 0; number < kBlocks; number++) run_block(&block, number);
  sketch_exit(block.s);
  EXPECT_STREQ(sketch_verify(block.s), test->verdict);
  EXPECT_CONTAINS(block.s->report, test->part);
  sketch_destroy(block.s);
}

TEST_CASES(barriers) {
  for (size_t i = 0; i < TES_COUNT(kCases); i++)
    ADD_CASE("barriers", kCases[i].name, check_case, &kCases[i]);
}
