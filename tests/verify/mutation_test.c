// Deletes, moves, resizes and retargets each wait and signal of the examples. Every mutant must be
// reported, or be harmless according to the brute-force search.
//
// A mutation is made once as an edit of the source would be, to every event of one place, and once
// to each single event of the first device.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/driver/prove.h"
#include "tests/harness/test.h"
#include "tests/verify/brute_force.h"
#include "tests/verify/sketch.h"

enum { MAX_STATES = 400000, MAX_DEFINES = 7 };

typedef struct {
  const char* name;
  const char* path;
  const char* target;
  tes_define_t defines[MAX_DEFINES];
  tes_arrays_t inputs;  // where its addresses come from data
} example_t;

// Three blocks, so that slots are used again. Subcores share nothing here, so a second would only
// multiply the brute-force search's states.
static int32_t ids[24] = {5, 1, 5, 7, 2, 3, 9, 9, [16] = 4, 5, 6, [23] = 15};
static tes_array_t embedding_inputs[] = {{{TES_F32, 2, {16, 128}}, NULL},
                                         {{TES_I32, 1, {TES_COUNT(ids)}}, ids}};

static const example_t examples[] = {
    {"all_gather", "examples/tpu/all_gather.tes", "tpu_v5e", .defines = {{"D", "3"}}},
    {"all_reduce", "examples/tpu/all_reduce.tes", "tpu_v5e", .defines = {{"D", "3"}}},
    {"reduce_scatter", "examples/tpu/reduce_scatter.tes", "tpu_v5e", .defines = {{"D", "3"}}},
    {"two_core_sum", "examples/tpu/two_core_sum.tes", "tpu_v5p", .defines = {{"BLOCKS", "3"}}},
    {"prefetch", "examples/tpu/prefetch.tes", "tpu_v5e",
     .defines = {{"ROWS", "32"}, {"COLUMNS", "128"}, {"BLOCK", "8"}}},
    {"flash_attention", "examples/tpu/flash_attention.tes", "tpu_v5e",
     .defines = {{"HEADS", "1"}, {"LENGTH", "256"}, {"BQ", "128"}, {"BK", "128"}}},
    {"embedding", "examples/tpu/embedding.tes", "tpu_7x",
     .defines = {{"VOCABULARY", "16"},
                 {"TOKENS", "24"},
                 {"BLOCK", "8"},
                 {"CORES", "1"},
                 {"SUBCORES", "1"}},
     .inputs = {.items = embedding_inputs, .count = TES_COUNT(embedding_inputs)}},
    {"matmul", "examples/matmul.tes", "tpu_v5e",
     .defines = {{"M", "256"}, {"N", "256"}, {"K", "384"}, {"BK", "128"}}},
    {"hopper_matmul", "examples/matmul.tes", "gpu_h100",
     .defines = {{"M", "128"},
                 {"N", "64"},
                 {"K", "192"},
                 {"BM", "128"},
                 {"BN", "64"},
                 {"BK", "64"},
                 {"STAGES", "2"}}},
};

typedef enum {
  DELETE,
  MOVE_EARLIER,
  MOVE_LATER,
  GROW,
  SHRINK,
  OTHER_SEMAPHORE,
  OTHER_LANE,
  MUTATION_COUNT,
} mutation_t;

static const char* const mutation_names[] = {
    "deleted", "moved earlier",        "moved later",    "grown",
    "shrunk",  "on another semaphore", "to another lane"};

typedef struct {
  const tes_trace_t* original;
  int reported;
  int harmless;
} campaign_t;

static bool is_wait_or_signal(const tes_event_t* event) {
  return event->kind == TES_EVENT_WAIT || event->kind == TES_EVENT_SIGNAL ||
         event->kind == TES_EVENT_ARRIVE || event->kind == TES_EVENT_PHASE_WAIT ||
         event->kind == TES_EVENT_GROUP_WAIT;
}

// Swaps the event at `at` with its neighbour in its lane, within one scope.
static void move(tes_trace_t* trace, size_t at, int direction) {
  tes_event_t* event = &trace->events.items[at];
  tes_event_t* other = event + direction;
  while (other->lane != event->lane) other += direction;
  if (other->kind == TES_EVENT_ENTER || other->kind == TES_EVENT_EXIT ||
      other->kind == TES_EVENT_SCOPE_END) {
    return;
  }
  tes_event_t moved = *event;
  *event = *other;
  *other = moved;
}

// The next semaphore that is like this one: its sibling, or its namesake on another lane.
static tes_id_t find_other(const tes_trace_t* trace, tes_id_t id, bool on_other_lane) {
  const tes_semaphore_t* old = &trace->semaphores.items[id];
  for (size_t step = 1; id && step < trace->semaphores.count; step++) {
    tes_id_t other = (tes_id_t)((id + step) % trace->semaphores.count);
    const tes_semaphore_t* found = &trace->semaphores.items[other];
    bool is_alike = on_other_lane
                        ? found->lane != old->lane && tes_streq(found->name, old->name)
                        : found->lane == old->lane &&
                              (found->kind == old->kind || old->kind == TES_SEMAPHORE_BARRIER ||
                               found->kind == TES_SEMAPHORE_BARRIER);
    if (other && is_alike) return other;
  }
  return id;
}

static void resize(tes_event_t* event, bool grows) {
  if (event->kind == TES_EVENT_PHASE_WAIT) {
    event->amount ^= 1;
  } else if (grows) {
    event->amount = TES_MAX(2 * event->amount, event->kind == TES_EVENT_ARRIVE ? 0 : 1);
  } else {
    event->amount /= 2;
  }
}

static void mutate(tes_trace_t* trace, size_t at, mutation_t mutation) {
  tes_event_t* event = &trace->events.items[at];
  if (mutation == DELETE) {
    *event = (tes_event_t){.kind = TES_EVENT_LOAD, .lane = event->lane};
  } else if (mutation == MOVE_EARLIER || mutation == MOVE_LATER) {
    move(trace, at, mutation == MOVE_LATER ? 1 : -1);
  } else if (mutation == GROW || mutation == SHRINK) {
    resize(event, mutation == GROW);
  } else if (mutation == OTHER_SEMAPHORE || event->kind == TES_EVENT_SIGNAL) {
    event->semaphore = find_other(trace, event->semaphore, mutation == OTHER_LANE);
  }
}

static void judge(campaign_t* campaign, sketch_t* sketch, const char* what) {
  const char* verdict = sketch_verify(sketch);
  if (sketch->status == TES_FINDING) {
    campaign->reported++;
    return;
  }
  brute_result_t truth = brute_force(sketch->trace, false, MAX_STATES);
  if (sketch->status == TES_OK && truth.is_finished && brute_is_clean(&truth)) {
    campaign->harmless++;
  } else {
    FAIL("%s is %s; the oracle %s", what, verdict,
         truth.is_finished ? "disagrees" : "did not finish");
  }
}

static void try_mutant(campaign_t* campaign, size_t at, bool whole_site, mutation_t mutation) {
  const tes_event_t* originals = campaign->original->events.items;
  size_t count = campaign->original->events.count;
  sketch_t* sketch = sketch_create(1, 1);
  tes_trace_t mutant = *campaign->original;
  mutant.events.items = tes_arena_copy(sketch->arena, originals, count * sizeof *originals);
  for (size_t n = 0; n < count; n++) {
    size_t i = mutation == MOVE_LATER ? count - 1 - n : n;
    bool is_alike =
        originals[i].site == originals[at].site && originals[i].kind == originals[at].kind;
    if (whole_site ? is_alike : i == at) mutate(&mutant, i, mutation);
  }
  if (memcmp(mutant.events.items, originals, count * sizeof *originals) != 0) {
    tes_trace_t kept = mutant;
    kept.arena = sketch->arena;
    memset(&kept.events, 0, sizeof kept.events);
    for (size_t i = 0; i < count; i++) tes_trace_add(&kept, mutant.events.items[i]);
    sketch->trace = &kept;
    judge(
        campaign, sketch,
        tes_format(sketch->arena, "%s event %zu (line %d) %s", whole_site ? "the place of" : "only",
                   at, kept.sites.items[originals[at].site].line, mutation_names[mutation]));
  }
  sketch_destroy(sketch);
}

static void mutate_all(tes_diag_t* diag, const tes_trace_t* trace, campaign_t* campaign) {
  campaign->original = trace;
  sketch_t* sketch = sketch_create(1, 1);
  *sketch->trace = *trace;
  if (!EXPECT_STREQ(sketch_verify(sketch), "ok")) FAIL("%s", sketch->report);
  sketch_destroy(sketch);
  bool* is_done = TES_NEW_ARRAY(diag->arena, bool, trace->sites.count* TES_EVENT_KIND_COUNT);
  for (size_t at = 0; at < trace->events.count; at++) {
    const tes_event_t* event = &trace->events.items[at];
    if (!is_wait_or_signal(event)) continue;
    bool* is_site_done = &is_done[event->site * TES_EVENT_KIND_COUNT + event->kind];
    for (mutation_t mutation = DELETE; mutation < MUTATION_COUNT; mutation++) {
      if (!*is_site_done) try_mutant(campaign, at, true, mutation);
      if (trace->lanes.items[event->lane].device == 0) try_mutant(campaign, at, false, mutation);
    }
    *is_site_done = true;
  }
}

static void check_example(const void* data) {
  const example_t* example = data;
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_source_t source = {example->path, example->name, .chip = tes_chip_find(example->target)};
  for (int i = 0; i < MAX_DEFINES && example->defines[i].name; i++) {
    TES_PUSH(diag.arena, &source.defines, example->defines[i]);
  }
  tes_unit_t unit;
  tes_trace_t* trace = NULL;
  campaign_t campaign = {0};
  if (tes_unit_load(&diag, &source, TES_LOAD_TO_VERIFY, &unit) == TES_OK &&
      tes_unit_trace(&unit, &(tes_proof_options_t){0}, example->inputs, &trace) == TES_OK) {
    mutate_all(&diag, trace, &campaign);
  } else {
    FAIL("%s", tes_diag_render(&diag));
  }
  tes_unit_destroy(&unit);
  printf("%s: %d mutants reported, %d harmless\n", example->name, campaign.reported,
         campaign.harmless);
  EXPECT_TRUE(campaign.reported > campaign.harmless);
  tes_arena_destroy(diag.arena);
}

TEST_CASES(mutation) {
  for (size_t i = 0; i < TES_COUNT(examples); i++) {
    ADD_CASE("mutation", examples[i].name, check_example, &examples[i]);
  }
}
