// What src/trace/trace.h tells a writer of traces, held to the verifier on that header's example.

#include "tests/harness/test.h"
#include "tests/verify/sketch.h"

static sketch_t* write_example(void) {
  sketch_t* sketch = sketch_create(0, 0);
  tes_trace_t* trace = sketch->trace;
#include "src/trace/example.inc"
  return sketch;
}

static void remove_events(tes_trace_t* trace, tes_event_kind_t kind) {
  size_t kept = 0;
  for (size_t i = 0; i < trace->events.count; i++) {
    if (trace->events.items[i].kind != kind) trace->events.items[kept++] = trace->events.items[i];
  }
  trace->events.count = kept;
}

static void expect_verdict(sketch_t* sketch, const char* verdict, const char* words) {
  EXPECT_STREQ(sketch_verify(sketch), verdict);
  EXPECT_CONTAINS(sketch->report, words);
  sketch_destroy(sketch);
}

TEST(writer, the_example_is_proved) {
  expect_verdict(write_example(), "ok", "for all inputs; 1 device, 1 launch");
}

TEST(writer, the_example_needs_its_wait) {
  sketch_t* sketch = write_example();
  remove_events(sketch->trace, TES_EVENT_PHASE_WAIT);
  expect_verdict(sketch, "race", "kernel.cu:7: error: race on tile (SHARED)");
}

TEST(writer, every_unwritten_read_counts_unless_poison_is_followed) {
  sketch_t* sketch = write_example();
  remove_events(sketch->trace, TES_EVENT_STORE);
  expect_verdict(sketch, "uninit", "warp 1 reads it here");
}

TEST(writer, may_add_the_lanes_in_another_order) {
  sketch_t* sketch = write_example();
  tes_event_t* events = sketch->trace->events.items;
  size_t half = sketch->trace->events.count / 2;
  for (size_t i = 0; i < half; i++) {
    tes_event_t first_lanes = events[i];
    EXPECT_EQ(first_lanes.lane, 0);
    events[i] = events[half + i];
    events[half + i] = first_lanes;
  }
  expect_verdict(sketch, "ok", "10 events");
}

TEST(writer, says_when_inputs_matter) {
  sketch_t* sketch = write_example();
  sketch->trace->depends_on_inputs = true;
  expect_verdict(sketch, "ok", "for the given inputs only");
}

TEST(writer, need_not_find_a_deadlock) {
  sketch_t* sketch = write_example();
  sketch->trace->semaphores.items[1].arrivals = 3;
  remove_events(sketch->trace, TES_EVENT_LOAD);
  remove_events(sketch->trace, TES_EVENT_EXIT);
  sketch->trace->lanes.items[0].end = sketch->trace->lanes.items[1].end = TES_LANE_BLOCKED;
  expect_verdict(sketch, "deadlock", "2 of 3 arrivals");
}

TEST(writer, gets_no_ok_for_a_lane_that_stopped) {
  sketch_t* sketch = write_example();
  sketch->trace->lanes.items[1].end = TES_LANE_STOPPED;
  expect_verdict(sketch, "inconclusive", "warp 1 did not run to its end");
}

TEST(writer, gets_no_ok_after_an_omission) {
  sketch_t* sketch = write_example();
  sketch->trace->omission_site = 1;
  expect_verdict(sketch, "inconclusive", "so it is not checked");
}

TEST(writer, gets_no_search_of_what_it_could_not_model) {
  sketch_t* sketch = write_example();
  remove_events(sketch->trace, TES_EVENT_PHASE_WAIT);
  tes_trace_fault(sketch->trace, (tes_fault_t){TES_VERDICT_INCONCLUSIVE, "a spin lock", .site = 1});
  expect_verdict(sketch, "inconclusive", "a spin lock");
}
