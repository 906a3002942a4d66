// Each of the hardware's rules, on the smallest trace that keeps it and one that breaks it.

#include <string.h>

#include "tests/harness/test.h"
#include "tests/verify/sketch.h"

// One kernel on each device, with a buffer of 8 x 8 bytes and one semaphore of each kind.
typedef struct {
  sketch_t* s;
  tes_id_t input[3];
  tes_id_t buffer[3];
  tes_id_t send[3];
  tes_id_t receive[3];
  tes_id_t flag[3];
  tes_id_t barrier[3];
} kernel_t;

static void launch(kernel_t* k, bool device_barrier) {
  sketch_enter(k->s, device_barrier);
  for (int lane = 0; lane < (int)k->s->trace->lanes.count; lane++) {
    k->buffer[lane] = sketch_buffer(k->s, lane, "buffer", 8, 8, false);
    k->send[lane] = sketch_semaphore(k->s, lane, "send", TES_SEMAPHORE_DMA);
    k->receive[lane] = sketch_semaphore(k->s, lane, "receive", TES_SEMAPHORE_DMA);
    k->flag[lane] = sketch_semaphore(k->s, lane, "flag", TES_SEMAPHORE_REGULAR);
  }
}

static kernel_t begin(int devices, int cores, bool device_barrier) {
  kernel_t k = {.s = sketch_create(devices, cores)};
  for (int lane = 0; lane < devices * cores; lane++) {
    k.input[lane] = sketch_buffer(k.s, lane, "input", 8, 8, true);
    k.barrier[lane] = sketch_semaphore(k.s, lane, "barrier", TES_SEMAPHORE_BARRIER);
  }
  launch(&k, device_barrier);
  return k;
}

static tes_id_t row(const kernel_t* k, tes_id_t buffer, int index) {
  return sketch_rows(k->s, buffer, index, 1);
}

static void fetch(const kernel_t* k, int index, tes_id_t semaphore) {
  DMA(k->s, 0, row(k, k->input[0], index), row(k, k->buffer[0], index), 0, semaphore, 8);
}

static void put(const kernel_t* k, int from, int to, int index) {
  DMA(k->s, from, row(k, k->input[from], index), row(k, k->buffer[to], index), k->send[from],
      k->receive[to], 8);
}

static void expect(kernel_t* k, const char* verdict, const char* part) {
  sketch_exit(k->s);
  if (!EXPECT_STREQ(sketch_verify(k->s), verdict)) FAIL("%s", k->s->report);
  EXPECT_CONTAINS(k->s->report, part);
  sketch_destroy(k->s);
}

TEST(rules, a_read_before_the_wait_races) {
  kernel_t k = begin(1, 1, true);
  fetch(&k, 3, k.receive[0]);
  LOAD(k.s, 0, sketch_rows(k.s, k.buffer[0], 3, 1));
  WAIT(k.s, 0, k.receive[0], 8);
  expect(&k, "race", "race on buffer[3] (VMEM of device 0)");
}

static kernel_t read_first_of_two(bool shares_semaphore) {
  kernel_t k = begin(1, 1, true);
  tes_id_t second = shares_semaphore ? k.receive[0] : k.send[0];
  fetch(&k, 0, k.receive[0]);
  fetch(&k, 1, second);
  WAIT(k.s, 0, k.receive[0], 8);
  LOAD(k.s, 0, row(&k, k.buffer[0], 0));
  WAIT(k.s, 0, second, 8);
  return k;
}

TEST(rules, a_wait_names_no_dma) {
  kernel_t shared = read_first_of_two(true);
  expect(&shared, "race", "needs DMAs to finish out of order, as they may");
  kernel_t apart = read_first_of_two(false);
  expect(&apart, "ok", "for all inputs; 1 device, 1 launch, DMAs in any order");
}

static kernel_t two_hops(tes_dma_order_t order) {
  kernel_t k = begin(2, 1, true);
  k.s->options.dma_order = order;
  for (int i = 0; i < 2; i++) {
    put(&k, 0, 1, i);
    WAIT(k.s, 1, k.receive[1], 8);
    LOAD(k.s, 1, row(&k, k.buffer[1], i));
  }
  WAIT(k.s, 0, k.send[0], 16);
  return k;
}

TEST(rules, a_route_keeps_its_order_only_if_asked) {
  kernel_t any = two_hops(TES_DMA_ORDER_ANY);
  expect(&any, "race", "--dma-order route rules it out");
  kernel_t route = two_hops(TES_DMA_ORDER_ROUTE);
  expect(&route, "ok", "DMAs in order on each route");
}

TEST(rules, the_send_semaphore_says_nothing_of_the_target) {
  kernel_t k = begin(2, 1, true);
  put(&k, 0, 1, 0);
  WAIT(k.s, 0, k.send[0], 8);
  STORE(k.s, 0, row(&k, k.input[0], 0));
  SIGNAL(k.s, 0, k.flag[1], 1);
  WAIT(k.s, 1, k.flag[1], 1);
  LOAD(k.s, 1, row(&k, k.buffer[1], 0));
  WAIT(k.s, 1, k.receive[1], 8);
  expect(&k, "race", "while a DMA from device 0 writes it");
}

TEST(rules, half_a_read_and_half_a_write_fill_a_wait_on_one_semaphore) {
  kernel_t k = begin(1, 1, true);
  DMA(k.s, 0, row(&k, k.input[0], 0), row(&k, k.buffer[0], 0), k.send[0], k.send[0], 8);
  WAIT(k.s, 0, k.send[0], 8);
  STORE(k.s, 0, row(&k, k.input[0], 0));
  WAIT(k.s, 0, k.send[0], 8);
  expect(&k, "race", "race on input[0]");
}

static kernel_t send_once(bool device_barrier, bool handshake) {
  kernel_t k = begin(2, 1, device_barrier);
  if (handshake) {
    SIGNAL(k.s, 1, k.barrier[0], 1);
    WAIT(k.s, 0, k.barrier[0], 1);
  }
  put(&k, 0, 1, 0);
  WAIT(k.s, 0, k.send[0], 8);
  WAIT(k.s, 1, k.receive[1], 8);
  return k;
}

TEST(rules, a_target_must_be_in_the_kernel) {
  kernel_t bare = send_once(false, false);
  expect(&bare, "race", "device 1 may not have entered the kernel");
  kernel_t by_default = send_once(true, false);
  expect(&by_default, "ok", "2 devices");
  kernel_t by_hand = send_once(false, true);
  expect(&by_hand, "ok", "2 devices");
}

TEST(rules, cores_of_a_device_enter_together_and_race_in_its_memory) {
  kernel_t k = begin(1, 2, false);
  SIGNAL(k.s, 0, k.flag[1], 1);
  STORE(k.s, 0, row(&k, k.input[0], 2));
  WAIT(k.s, 1, k.flag[1], 1);
  LOAD(k.s, 1, sketch_rows(k.s, k.input[0], 0, 8));
  expect(&k, "race", "no wait puts core 1 of device 0 and core 0 of device 0 in order");
}

static kernel_t interleave(int64_t first_column) {
  kernel_t k = begin(1, 1, true);
  sketch_slice_t all = {0, 8, 1};
  tes_id_t even = sketch_block(k.s, k.buffer[0], all, (sketch_slice_t){0, 4, 2});
  DMA(k.s, 0, sketch_rows(k.s, k.input[0], 0, 4), even, 0, k.receive[0], 32);
  STORE(k.s, 0,
        sketch_block(k.s, k.buffer[0], all, (sketch_slice_t){first_column, 2, 3 + first_column}));
  WAIT(k.s, 0, k.receive[0], 32);
  return k;
}

TEST(rules, strided_regions_are_exact) {
  kernel_t columns_1_and_5 = interleave(1);
  expect(&columns_1_and_5, "ok", "ok");
  kernel_t columns_0_and_3 = interleave(0);
  expect(&columns_0_and_3, "race", "race on part of buffer[:, 0:4]");
}

TEST(rules, a_copy_may_not_overlap_itself) {
  kernel_t k = begin(1, 1, true);
  DMA(k.s, 0, sketch_rows(k.s, k.input[0], 0, 2), sketch_rows(k.s, k.input[0], 1, 2), 0, k.send[0],
      16);
  WAIT(k.s, 0, k.send[0], 16);
  expect(&k, "race", "the source and the target of this one copy overlap");
}

TEST(rules, a_deadlock_says_how_much_came_and_where_the_rest_went) {
  kernel_t k = begin(1, 1, true);
  fetch(&k, 0, k.receive[0]);
  fetch(&k, 1, k.send[0]);
  WAIT(k.s, 0, k.receive[0], 16);
  sketch_exit(k.s);
  EXPECT_STREQ(sketch_verify(k.s), "deadlock");
  EXPECT_CONTAINS(k.s->report, "device 0 waits for 16 bytes on receive for ever");
  EXPECT_CONTAINS(k.s->report, "only 8 bytes came");
  EXPECT_CONTAINS(k.s->report, "send of device 0 holds 8 bytes that no wait has taken");
  sketch_destroy(k.s);
}

TEST(rules, semaphores_end_at_zero_and_do_not_wrap) {
  kernel_t k = begin(1, 1, true);
  SIGNAL(k.s, 0, k.flag[0], (INT64_C(1) << 32) + 256);
  WAIT(k.s, 0, k.flag[0], 256);
  expect(&k, "leftover", "flag of device 0 ends at 4294967296");
}

TEST(rules, a_count_beyond_the_engines_is_inconclusive) {
  kernel_t k = begin(1, 1, true);
  SIGNAL(k.s, 0, k.flag[0], (INT64_C(1) << 32) + 1);
  WAIT(k.s, 0, k.flag[0], 1);
  expect(&k, "inconclusive", "the semaphore flag counts beyond 2^31");
}

TEST(rules, a_dma_may_outlive_a_launch_only_with_its_buffer) {
  for (int outlives = 0; outlives < 2; outlives++) {
    kernel_t k = begin(1, 1, true);
    tes_id_t lasting = sketch_semaphore(k.s, 0, "lasting", TES_SEMAPHORE_DMA);
    k.s->trace->semaphores.items[lasting].scope = 0;
    tes_id_t window = k.buffer[0];
    if (outlives) k.s->trace->buffers.items[window].scope = 0;
    fetch(&k, 0, lasting);
    sketch_exit(k.s);
    launch(&k, true);
    WAIT(k.s, 0, lasting, 8);
    expect(&k, outlives ? "ok" : "leftover", outlives ? "ok" : "may still be using buffer");
  }
}

TEST(rules, partly_written_and_discarded_memory_is_unwritten) {
  kernel_t partly = begin(1, 1, true);
  STORE(partly.s, 0, sketch_rows(partly.s, partly.buffer[0], 0, 7));
  LOAD(partly.s, 0, sketch_rows(partly.s, partly.buffer[0], 4, 4));
  expect(&partly, "uninit", "read of unwritten memory in buffer[4:8]");
  kernel_t k = begin(1, 1, true);
  EVENT(k.s, 0, DISCARD, .target = row(&k, k.input[0], 1));
  LOAD(k.s, 0, row(&k, k.input[0], 0));
  LOAD(k.s, 0, row(&k, k.input[0], 1));
  expect(&k, "uninit", "input[1]");
}

// Two cores write one row, each while it holds a lock.
static kernel_t take_turns(tes_engine_t engine) {
  kernel_t k = begin(1, 2, true);
  k.s->options.engine = engine;
  SIGNAL(k.s, 0, k.flag[0], 1);
  for (int core = 0; core < 2; core++) {
    WAIT(k.s, core, k.flag[0], 1);
    STORE(k.s, core, row(&k, k.input[0], 0));
    SIGNAL(k.s, core, k.flag[0], 1);
  }
  SIGNAL(k.s, 1, k.barrier[0], 1);
  WAIT(k.s, 0, k.barrier[0], 1);
  WAIT(k.s, 0, k.flag[0], 1);
  return k;
}

TEST(engines, rival_waits_need_the_full_one) {
  kernel_t reduced = take_turns(TES_ENGINE_REDUCED);
  expect(&reduced, "inconclusive", "two waits compete for flag");
  kernel_t automatic = take_turns(TES_ENGINE_AUTO);
  expect(&automatic, "ok", "full engine");
  kernel_t without_spin = take_turns(TES_ENGINE_AUTO);
  without_spin.s->options.spin = NULL;
  expect(&without_spin, "inconclusive", "needs spin and a C compiler");
}

TEST(engines, data_that_depends_on_the_schedule_may_not_feed_control) {
  kernel_t k = take_turns(TES_ENGINE_AUTO);
  k.s->trace->control_reads_writable = true;
  expect(&k, "inconclusive",
         "what input (VMEM of core 0 of device 0) holds depends on the schedule");
}

TEST(engines, a_negative_signal_can_steal_from_a_wait) {
  kernel_t k = begin(1, 2, true);
  SIGNAL(k.s, 0, k.barrier[0], 1);
  WAIT(k.s, 0, k.barrier[0], 1);
  SIGNAL(k.s, 0, k.flag[1], 1);
  SIGNAL(k.s, 1, k.barrier[0], -1);
  WAIT(k.s, 1, k.flag[1], 1);
  SIGNAL(k.s, 1, k.barrier[0], 1);
  expect(&k, "deadlock", "full engine");
}

TEST(engines, a_lane_that_was_cut_short_is_never_ok) {
  kernel_t k = begin(1, 1, true);
  k.s->trace->lanes.items[0].end = TES_LANE_STOPPED;
  expect(&k, "inconclusive", "device 0 did not run to its end");
}
