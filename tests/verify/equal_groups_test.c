// Equal writes against brute force, on seeded random programs of stores, loads and DMAs.
//
// Each semaphore is raised once and awaited once, so what happens before what is the closure of a
// graph. The oracle takes that closure and looks at every pair of accesses and every row, where the
// verifier looks only at the nearest conflicts.

#include <stdio.h>
#include <string.h>

#include "tests/harness/test.h"
#include "tests/verify/random_programs.h"

enum { PROGRAMS = 400, LANES = 3, BUFFERS = 2, ROWS = 3, MAX_STEPS = 32 };

typedef struct {
  int buffer;
  int first;
  int count;  // 0 for none
} rows_t;

// A step begins at node 2i of the graph, and ends at node 2i + 1.
typedef struct {
  tes_event_kind_t kind;
  int lane;
  rows_t source;
  rows_t target;
  int value;    // of a store
  int awaited;  // by a wait: the step that lets it pass
  tes_id_t semaphore;
} step_t;

typedef struct {
  sketch_t* sketch;
  step_t steps[MAX_STEPS];
  int count;
} program_t;

static const char* const names[BUFFERS] = {"a", "b"};

static rows_t random_rows(uint64_t* state, int buffer, int count) {
  return (rows_t){buffer, random_below(state, ROWS - count + 1), count};
}

static step_t random_step(uint64_t* state) {
  step_t step = {.lane = random_below(state, LANES)};
  int count = 1 + random_below(state, 2);
  int target = random_below(state, 8) > 0;
  int choice = random_below(state, 12);
  step.kind = choice < 4   ? TES_EVENT_STORE
              : choice < 7 ? TES_EVENT_DMA
              : choice < 8 ? TES_EVENT_LOAD
                           : TES_EVENT_SIGNAL;
  if (step.kind == TES_EVENT_SIGNAL) return step;
  if (step.kind != TES_EVENT_LOAD) step.target = random_rows(state, target, count);
  if (step.kind == TES_EVENT_LOAD) step.source = random_rows(state, target, count);
  if (step.kind == TES_EVENT_DMA) step.source = random_rows(state, !target, count);
  step.value = random_below(state, 5) == 0;
  return step;
}

static void generate(uint64_t state, program_t* program) {
  int owed[MAX_STEPS];
  int owed_count = 0;
  for (int left = 3 + random_below(&state, 8); left > 0 || owed_count > 0;) {
    step_t* step = &program->steps[program->count];
    if (owed_count > 0 && (left == 0 || random_below(&state, 2))) {
      int which = random_below(&state, owed_count);
      *step = (step_t){TES_EVENT_WAIT, random_below(&state, LANES), .awaited = owed[which]};
      owed[which] = owed[--owed_count];
    } else {
      *step = random_step(&state);
      if (step->kind == TES_EVENT_DMA || step->kind == TES_EVENT_SIGNAL) {
        owed[owed_count++] = program->count;
      }
      left--;
    }
    program->count++;
  }
}

// All steps are at three lines, so that one finding has to stand for several races.
static void write_trace(program_t* program) {
  sketch_t* sketch = program->sketch;
  tes_id_t buffers[BUFFERS];
  for (int b = 0; b < BUFFERS; b++) buffers[b] = sketch_buffer(sketch, 0, names[b], ROWS, 1, true);
  for (step_t* step = program->steps; step < program->steps + program->count; step++) {
    if (step->kind != TES_EVENT_WAIT) continue;
    step->semaphore = program->steps[step->awaited].semaphore =
        sketch_semaphore(sketch, step->lane, "s", TES_SEMAPHORE_REGULAR);
  }
  sketch_enter(sketch, false);
  for (int i = 0; i < program->count; i++) {
    const step_t* step = &program->steps[i];
    const rows_t* from = &step->source;
    const rows_t* to = &step->target;
    tes_event_t event = {
        .kind = step->kind,
        .source = sketch_rows(sketch, buffers[from->buffer], from->first, from->count),
        .target = sketch_rows(sketch, buffers[to->buffer], to->first, to->count),
        .semaphore = step->semaphore,
        .amount = step->semaphore != 0};
    sketch_add(sketch, 1 + i % 3, step->lane, event);
  }
  sketch_exit(sketch);
}

// What each step writes to each row when the steps run in their order. All rows start as zero but
// the last of each buffer. `racy` may be NULL.
static void run(const program_t* program, const tes_map_t* racy, int out_written[][ROWS]) {
  int memory[BUFFERS][ROWS] = {{[ROWS - 1] = 2}, {[ROWS - 1] = 3}};
  for (int i = 0; i < program->count; i++) {
    const step_t* step = &program->steps[i];
    for (int k = 0; k < step->target.count; k++) {
      int value = step->value;
      if (step->source.count) value = memory[step->source.buffer][step->source.first + k];
      if (step->source.count && racy && tes_map_get(racy, names[step->source.buffer])) {
        value = 10 + i * ROWS + k;
      }
      int row = step->target.first + k;
      out_written[i][row] = memory[step->target.buffer][row] = value;
    }
  }
}

static bool trace_contents(void* context, tes_trace_t* out_trace, tes_contents_t* contents) {
  const program_t* program = context;
  tes_arena_t* arena = out_trace->arena;
  *out_trace = *program->sketch->trace;
  int written[MAX_STEPS][ROWS];
  run(program, contents->racy, written);
  for (int i = 0; i < program->count; i++) {
    const rows_t* to = &program->steps[i].target;
    for (int row = to->first + to->count; row-- > to->first;) {
      tes_stamp_t stamp = TES_STAMP_UNIFORM | (uint64_t)written[i][row];
      tes_contents_add(arena, contents, (tes_piece_t){row, 1, stamp});
    }
    if (to->count) tes_contents_end_write(arena, contents);
  }
  return true;
}

// By node, a bit for each node that comes before it. Nodes are numbered in a possible order.
static void find_pasts(const program_t* program, uint64_t* out_pasts) {
  uint64_t lanes[LANES] = {0};
  for (size_t i = 0; i < (size_t)program->count; i++) {
    const step_t* step = &program->steps[i];
    uint64_t past = lanes[step->lane];
    size_t awaited = 2 * (size_t)step->awaited + 1;
    if (step->kind == TES_EVENT_WAIT) past |= out_pasts[awaited] | UINT64_C(1) << awaited;
    out_pasts[2 * i] = past;
    out_pasts[2 * i + 1] = past | UINT64_C(1) << 2 * i;
    lanes[step->lane] = past | (step->kind == TES_EVENT_DMA ? UINT64_C(1) : UINT64_C(3)) << 2 * i;
  }
}

static bool has(rows_t rows, int buffer, int row) {
  return rows.buffer == buffer && row >= rows.first && row < rows.first + rows.count;
}

typedef enum { NO_RACE, EQUAL_WRITES_ONLY, HARMFUL_RACE } truth_t;

static truth_t brute_force(const program_t* program) {
  uint64_t pasts[2 * MAX_STEPS] = {0};
  int written[MAX_STEPS][ROWS];
  find_pasts(program, pasts);
  run(program, NULL, written);
  truth_t truth = NO_RACE;
  for (size_t j = 0; j < (size_t)program->count; j++) {
    for (size_t i = 0; i < j; i++) {
      const step_t* a = &program->steps[i];
      const step_t* b = &program->steps[j];
      for (int at = 0; at < BUFFERS * ROWS && !(pasts[2 * j] >> (2 * i + 1) & 1); at++) {
        int buffer = at / ROWS;
        int row = at % ROWS;
        bool a_writes = has(a->target, buffer, row);
        bool b_writes = has(b->target, buffer, row);
        if ((a_writes && has(b->source, buffer, row)) ||
            (b_writes && has(a->source, buffer, row)) ||
            (a_writes && b_writes && written[i][row] != written[j][row])) {
          return HARMFUL_RACE;
        }
        if (a_writes && b_writes) truth = EQUAL_WRITES_ONLY;
      }
    }
  }
  return truth;
}

static tes_verdict_t verify(program_t* program, bool allows_equal_writes) {
  sketch_t* sketch = program->sketch;
  sketch->options.allows_equal_writes = allows_equal_writes;
  tes_verify_input_t input = {
      .trace = sketch->trace, .context = program, .trace_contents = trace_contents};
  if (tes_verify_begin(&sketch->diag, &sketch->options, &sketch->verification) != TES_OK ||
      tes_verify_check(sketch->verification, &input) != TES_OK) {
    FAIL("%s", tes_diag_render(&sketch->diag));
  }
  tes_verify_finish(sketch->verification);
  sketch->report = tes_verify_text(sketch->verification);
  return tes_verify_verdict(sketch->verification);
}

TEST(equal_writes, agree_with_brute_force) {
  int truths[HARMFUL_RACE + 1] = {0};
  int refused = 0;
  for (int seed = 0; seed < PROGRAMS; seed++) {
    program_t program = {.sketch = sketch_create(1, LANES)};
    generate((uint64_t)seed, &program);
    write_trace(&program);
    truth_t truth = brute_force(&program);
    truths[truth]++;
    tes_verdict_t verdict = verify(&program, true);
    const char* report = program.sketch->report;
    bool is_listed = strstr(report, "accepted: ") != NULL;
    if (truth == EQUAL_WRITES_ONLY && verdict == TES_VERDICT_RACE) {
      refused++;
    } else if (verdict != (truth == HARMFUL_RACE ? TES_VERDICT_RACE : TES_VERDICT_OK) ||
               (verdict == TES_VERDICT_OK && is_listed != (truth == EQUAL_WRITES_ONLY))) {
      FAIL("seed %d: brute force says %d\n%s", seed, truth, report);
    } else if (truth == EQUAL_WRITES_ONLY) {
      EXPECT_EQ(verify(&program, false), TES_VERDICT_RACE);
      EXPECT_CONTAINS(program.sketch->report, "--allow-equal-writes accepts");
    }
    sketch_destroy(program.sketch);
  }
  printf("%d have no race, %d a harmful one, and %d only equal writes, of which %d are refused\n",
         truths[NO_RACE], truths[HARMFUL_RACE], truths[EQUAL_WRITES_ONLY], refused);
  for (truth_t truth = NO_RACE; truth <= HARMFUL_RACE; truth++) {
    EXPECT_TRUE(truths[truth] > PROGRAMS / 8);
  }
  // A write that is equal to two others, which are not equal to each other, may be refused.
  EXPECT_TRUE(refused <= truths[EQUAL_WRITES_ONLY] / 10);
}
