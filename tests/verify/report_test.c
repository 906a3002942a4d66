// Waivers, poison, input sets, budgets, engines that lie, and the three reports.

#include <jansson.h>
#include <string.h>
#include <sys/stat.h>

#include "src/base/file.h"
#include "src/base/process.h"
#include "tests/harness/test.h"
#include "tests/verify/sketch.h"

static void at_line(sketch_t* s, int line, tes_event_t event) { sketch_add(s, line, 0, event); }

// DMAs on lines 10 and 20 write one row. Line 30 reads it after the wait for the second, and, if
// `awaits_both`, after the one for the first too.
static sketch_t* overlapping_writes(const char* name, bool awaits_both) {
  sketch_t* s = sketch_create(1, 1);
  sketch_enter(s, true);
  tes_id_t from = sketch_rows(s, sketch_buffer(s, 0, "input", 1, 8, true), 0, 1);
  tes_id_t to = sketch_rows(s, sketch_buffer(s, 0, name, 2, 8, false), 0, 1);
  tes_id_t first = sketch_semaphore(s, 0, name, TES_SEMAPHORE_DMA);
  tes_id_t second = sketch_semaphore(s, 0, "sems[1]", TES_SEMAPHORE_DMA);
  at_line(
      s, 10,
      (tes_event_t){TES_EVENT_DMA, .source = from, .target = to, .semaphore = first, .amount = 8});
  at_line(
      s, 20,
      (tes_event_t){TES_EVENT_DMA, .source = from, .target = to, .semaphore = second, .amount = 8});
  WAIT(s, 0, second, 8);
  if (awaits_both) WAIT(s, 0, first, 8);
  at_line(s, 30, (tes_event_t){TES_EVENT_LOAD, .source = to});
  if (!awaits_both) WAIT(s, 0, first, 8);
  sketch_exit(s);
  return s;
}

static void expect_waived(bool awaits_both, const char* waivers, const char* verdict,
                          const char* part) {
  sketch_t* s = overlapping_writes("cache", awaits_both);
  sketch_waive(s, waivers);
  EXPECT_STREQ(sketch_verify(s), verdict);
  EXPECT_CONTAINS(s->report, part);
  sketch_destroy(s);
}

TEST(waivers, cover_one_kind_at_one_line_or_buffer) {
  expect_waived(true, "race on cache because the values are equal", "ok",
                "waived race: the values are equal");
  expect_waived(true, "\xef\xbb\xbf# why\r\n\r\n\trace at sketch.c:20 on cache because so\r\n",
                "ok", "so\n");
  expect_waived(true, "race at sketch.c:30 because so", "race", "sketch.c:20");
  expect_waived(true, "race at etch.c:20 because so", "race", "sketch.c:20");
  expect_waived(true, "race on cach because so", "race", "sketch.c:20");
  expect_waived(true, "uninit on cache because so", "race", "sketch.c:20");
}

TEST(waivers, do_not_hide_the_race_behind_a_waived_one) {
  expect_waived(false, "race at sketch.c:20 because so", "race",
                "sketch.c:30: error: race on cache[0]");
}

TEST(waivers, fail_when_not_needed) {
  expect_waived(true, "race on cache because so\nleftover on sems because so", "invalid",
                "waivers:2:1: error: this waiver is no longer needed");
}

TEST(waivers, must_be_well_formed) {
  expect_waived(true, "race on cache", "invalid", "gives no reason");
  expect_waived(true, "race on cache because ", "invalid", "gives no reason");
  expect_waived(true, "race because so", "invalid", "names no line, buffer or semaphore");
  expect_waived(true, "races on cache because so", "invalid", "'races' is not race");
  expect_waived(true, "deadlock on x because so", "invalid", "cannot be waived");
  expect_waived(true, "race at sketch.c because so", "invalid", "'sketch.c' is not a place");
}

TEST(waivers, of_a_leftover_leave_a_dma_in_flight_to_be_found) {
  sketch_t* s = sketch_create(2, 1);
  sketch_enter(s, true);
  SIGNAL(s, 0, sketch_semaphore(s, 0, "own[2]", TES_SEMAPHORE_REGULAR), 1);
  SIGNAL(s, 0, sketch_semaphore(s, 1, "remote", TES_SEMAPHORE_REGULAR), 1);
  sketch_exit(s);
  sketch_waive(s, "leftover on own because so\nleftover on remote because so");
  EXPECT_STREQ(sketch_verify(s), "race");
  EXPECT_CONTAINS(s->report, "race on remote of device 1: its scope may have ended");
  EXPECT_FALSE(strstr(s->report, "own[2]"));
  sketch_destroy(s);
}

static bool trace(void* context, tes_trace_t* out_trace) {
  tes_verdict_t kind = *(const tes_verdict_t*)context;
  tes_trace_lane(out_trace, "device 0", 0);
  tes_id_t site = tes_trace_site(out_trace, (tes_loc_t){.file = "traced.py", .line = 7});
  out_trace->depends_on_inputs = true;
  out_trace->dependence_site = site;
  if (kind != TES_VERDICT_OK) {
    tes_trace_fault(out_trace, (tes_fault_t){kind, "poison is stored", .site = site});
  }
  return true;
}

static void expect_traced(tes_verdict_t traced, tes_status_t status, const char* part) {
  sketch_t* s = sketch_create(1, 1);
  LOAD(s, 0, sketch_rows(s, sketch_buffer(s, 0, "padding", 1, 8, false), 0, 1));
  tes_verification_t* verification;
  ASSERT_EQ(tes_verify_begin(&s->diag, &s->options, &verification), TES_OK);
  ASSERT_EQ(tes_verify_check(verification,
                             &(tes_verify_input_t){
                                 .trace = s->trace, .trace_poison = trace, .context = &traced}),
            TES_OK);
  EXPECT_EQ(tes_verify_finish(verification), status);
  EXPECT_CONTAINS(tes_verify_text(verification), part);
  sketch_destroy(s);
}

TEST(poison, decides_an_unwritten_read_only_if_it_saw_everything) {
  expect_traced(TES_VERDICT_OK, TES_OK, "ok, for the given inputs only");
  expect_traced(TES_VERDICT_UNINIT, TES_FINDING, "traced.py:7: error: poison is stored");
  expect_traced(TES_VERDICT_INCONCLUSIVE, TES_FINDING, "read of unwritten memory in padding");
}

TEST(coverage, names_the_branches_that_no_input_set_reached) {
  sketch_t* s = sketch_create(1, 1);
  tes_verification_t* verification;
  ASSERT_EQ(tes_verify_begin(&s->diag, &s->options, &verification), TES_OK);
  for (int set = 0; set < 2; set++) {
    tes_trace_t* trace = tes_trace_create(s->arena);
    tes_trace_lane(trace, "device 0", 0);
    for (int line = 1; line <= 3; line++) {
      tes_id_t site = tes_trace_site(trace, (tes_loc_t){.file = "k.py", .line = line});
      TES_PUSH(s->arena, &trace->branches,
               (tes_branch_t){site, "then", .reached = line == set + 1});
    }
    trace->depends_on_inputs = true;
    trace->dependence_site = 1;
    TES_PUSH(s->arena, &trace->assumptions, (tes_assumption_t){2, "assume"});
    ASSERT_EQ(
        tes_verify_check(verification, &(tes_verify_input_t){set ? "b" : "a", .trace = trace}),
        TES_OK);
  }
  EXPECT_EQ(tes_verify_finish(verification), TES_OK);
  EXPECT_STREQ(tes_verify_text(verification),
               "k.py:1: note: control depends on input data here, so the verdict covers only the "
               "inputs that were given\n"
               "note: input sets: a, b\n"
               "warning: no input set reached 1 branch, at k.py:3; --show-unreached lists it\n"
               "k.py:2: note: the verdict relies on this: assume\n"
               "sketch: ok, for the 2 given input sets only; 1 device, 1 launch, DMAs in any order "
               "(0 events, reduced engine)\n");
  sketch_destroy(s);
}

// Correct, with `count` DMAs in flight on semaphores of their own.
static sketch_t* wide_fetch(int count) {
  sketch_t* s = sketch_create(1, 1);
  tes_id_t from = sketch_rows(s, sketch_buffer(s, 0, "input", 1, 8, true), 0, 1);
  tes_id_t tiles = sketch_buffer(s, 0, "tiles", count, 8, false);
  for (int i = 0; i < count; i++) {
    DMA(s, 0, from, sketch_rows(s, tiles, i, 1), 0,
        sketch_semaphore(s, 0, "sem", TES_SEMAPHORE_DMA), 8);
  }
  for (int i = 0; i < count; i++) WAIT(s, 0, (tes_id_t)i + 1, 8);
  LOAD(s, 0, sketch_rows(s, tiles, 0, count));
  return s;
}

static void expect_budget(sketch_t* s, tes_engine_t engine, int64_t steps, int64_t memory,
                          const char* verdict, const char* part) {
  s->options.engine = engine;
  s->options.max_steps = steps;
  s->options.max_memory = memory;
  EXPECT_STREQ(sketch_verify(s), verdict);
  EXPECT_CONTAINS(s->report, part);
}

TEST(budgets, the_full_engine_takes_more_actions_with_more_steps) {
  sketch_t* s = wide_fetch(2600);
  expect_budget(s, TES_ENGINE_FULL, 0, 0, "inconclusive", "takes 2500 operations");
  expect_budget(s, TES_ENGINE_FULL, 4 * TES_DEFAULT_MAX_STEPS, 0, "inconclusive",
                "takes 5000 operations");
  EXPECT_CONTAINS(s->report, "raise --max-steps");
  sketch_destroy(s);
}

TEST(budgets, a_search_that_does_not_finish_is_inconclusive) {
  sketch_t* s = wide_fetch(60);
  expect_budget(s, TES_ENGINE_REDUCED, 3000, 0, "ok",
                "searched 0 of its 60 orderings; forced matches show 60\n");
  s->options.sweeps_all = true;
  expect_budget(s, TES_ENGINE_REDUCED, 0, 0, "ok", "searched 60 of its 60 orderings\n");
  expect_budget(s, TES_ENGINE_REDUCED, 3000, 0, "inconclusive", "used up its 3000 steps");
  expect_budget(s, TES_ENGINE_REDUCED, 0, 1000, "inconclusive", "raise --max-memory");
  expect_budget(s, TES_ENGINE_FULL, 100000, 0, "inconclusive", "used up its 100000 steps");
  expect_budget(s, TES_ENGINE_FULL, 0, 8 << 20, "inconclusive", "raise --max-memory");
  EXPECT_EQ(s->status, TES_INCONCLUSIVE);
  sketch_destroy(s);
}

TEST(budgets, an_engine_is_not_believed_without_its_proof) {
  static const char* const scripts[] = {
      "exit 0",
      "echo 'depth reached 1, errors: 0'",
      "printf 'sweep %s\\n' 'deadlocks 0' 'leftovers 0' 'covered 1'; echo 'x, errors: 0'",
      "printf 'sweep %s\\n' 'deadlocks 0' 'leftovers 0' 'covered 2'; echo 'x, errors: 1'",
      "printf 'sweep %s\\n' 'deadlocks 0' 'leftovers 0' 'covered 2' 'out of memory, errors: 0'",
      "printf 'sweep %s\\n' 'deadlocks 0' 'leftovers 0' 'covered 2' 'x, errors: 0'; exit 1",
      "printf 'sweep %s\\n' 'broken 0' 'deadlocks 0' 'leftovers 0' 'covered 2' 'x, errors: 1'",
  };
  sketch_t* s = wide_fetch(2);
  s->options.pan = tes_path_join(s->arena, tes_test_tmpdir(), "pan");
  for (size_t i = 0; i < TES_COUNT(scripts); i++) {
    const char* script = tes_format(s->arena, "#!/bin/sh\n%s\n", scripts[i]);
    ASSERT_EQ(tes_file_write(&s->diag, s->options.pan, script, strlen(script)), TES_OK);
    ASSERT_EQ(chmod(s->options.pan, 0700), 0);
    if (!EXPECT_STREQ(sketch_verify(s), "inconclusive")) FAIL("%s", scripts[i]);
  }
  sketch_destroy(s);
}

static const char markup[] = "</div><script>alert(\"*/ init {\")</script>&\\\xff";

TEST(reports, show_the_users_frames_and_keep_markup_as_text) {
  sketch_t* s = overlapping_writes(markup, true);
  tes_loc_t caller = {.file = "user.py", .line = 2};
  tes_loc_t inside_jax = {.file = "/x/jax/_src/pallas/helpers.py", .line = 9, .caller = &caller};
  tes_loc_t helper = {"user.py", 1, 3, "copy", &inside_jax, NULL};
  s->trace->sites.items[s->trace->events.items[2].site] =
      (tes_loc_t){inside_jax.file, 5, .caller = &helper};
  tes_diag_add_source(&s->diag, "user.py", tes_format(s->arena, "  %s\n", markup));
  ASSERT_STREQ(sketch_verify(s), "race");
  EXPECT_CONTAINS(s->report, "user.py:1:3: error: race on </div>");
  EXPECT_CONTAINS(
      s->report,
      "|   ^ a DMA from device 0 writes it here\n      in copy, called from user.py:2\n");
  EXPECT_FALSE(strstr(s->report, "helpers.py"));

  const char* html = tes_verify_html(s->verification);
  EXPECT_CONTAINS(html, "&#60;script&#62;alert(&#34;");
  EXPECT_FALSE(strstr(html, "<script"));

  json_t* report = json_loads(tes_verify_json(s->verification), 0, NULL);
  const char* verdict = NULL;
  const char* file = NULL;
  int lines[3] = {0};
  EXPECT_EQ(json_unpack(report, "{s:s, s:[{s:[{s:s, s:i, s:[{s:i}]}, {s:i}]}]}", "verdict",
                        &verdict, "findings", "locations", "file", &file, "line", &lines[0],
                        "callers", "line", &lines[1], "line", &lines[2]),
            0);
  EXPECT_STREQ(tes_format(s->arena, "%s %s %d %d %d", verdict, file, lines[0], lines[1], lines[2]),
               "race user.py 1 2 10");
  json_decref(report);

  s->options.engine = TES_ENGINE_FULL;
  EXPECT_STREQ(sketch_verify(s), "race");
  sketch_destroy(s);
}

// The export must work as its first lines say, with SPIN's own preprocessor.
TEST(reports, the_exported_model_runs_by_hand) {
  sketch_t* s = overlapping_writes(markup, true);
  const char* model = NULL;
  ASSERT_EQ(tes_verify_promela(&s->diag, &s->options, s->trace, &model), TES_OK);
  ASSERT_EQ(tes_file_write(&s->diag, tes_path_join(s->arena, tes_test_tmpdir(), "m.pml"), model,
                           strlen(model)),
            TES_OK);
  const char* argv[] = {
      "sh",
      "-c",
      "\"$0\" \"-P$1 -E -x c\" -a m.pml && \"$1\" -w -DSAFETY -o by_hand pan.c && ./by_hand -w10",
      tes_path_absolute(s->arena, s->options.spin),
      tes_path_absolute(s->arena, s->options.cc),
      NULL};
  tes_process_result_t result;
  ASSERT_EQ(
      tes_process_run(&s->diag, &(tes_command_t){argv, .directory = tes_test_tmpdir()}, &result),
      TES_OK);
  EXPECT_CONTAINS(result.output, "assertion violated (users[cell]==0)");
  sketch_destroy(s);
}
