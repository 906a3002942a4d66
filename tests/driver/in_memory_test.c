// The driver as a library: sources and arrays in memory, and host ops computed by this file.
//
// The program is that of picked_row.py. The host adds 1 to an index; a kernel copies that row of a
// table, unless it is row 0; and the host negates the result.

#include <stdlib.h>
#include <string.h>

#include "src/driver/driver.h"
#include "tests/driver/programs.h"
#include "tests/harness/test.h"

enum { ROWS = 4, ROW = 8 * 128 };

typedef struct {
  tes_diag_t diag;
  tes_source_t source;
  tes_unit_t unit;
  float* table;
  tes_host_callback_t host;
  int sums;       // that the host was asked to compute
  int negations;  // likewise
} rig_t;

static bool has_op(const tes_host_request_t* request, const char* name) {
  return memmem(request->stablehlo.data, request->stablehlo.size, name, strlen(name)) != NULL;
}

// Both ops work element by element, so a result is poison just where the operand is not sound.
static tes_status_t compute(void* context, tes_diag_t* diag, const tes_host_request_t* request) {
  rig_t* rig = context;
  bool is_sum = has_op(request, "stablehlo.add");
  if (!is_sum && !has_op(request, "stablehlo.negate")) {
    return tes_fail(diag, TES_INCONCLUSIVE, request->loc, "the test knows no such op");
  }
  const tes_host_array_t* in = &request->inputs[0];
  const tes_host_array_t* out = &request->outputs[0];
  for (size_t i = 0; i < in->marks[0].count; i++) {
    tes_mark_run_t run = in->marks[0].items[i];
    if (run.mark >= TES_MARK_UNWRITTEN) run.mark |= TES_MARK_USED;
    TES_PUSH(request->arena, &out->marks[0], run);
  }
  if (!request->evaluates) return TES_OK;
  if (is_sum) {
    rig->sums++;
    *(int32_t*)out->values[0] = *(const int32_t*)in->values[0] + 1;
    return TES_OK;
  }
  rig->negations++;
  for (int i = 0; i < ROW; i++) ((float*)out->values[0])[i] = -((const float*)in->values[0])[i];
  return TES_OK;
}

static tes_status_t refuse(void* context, tes_diag_t* diag, const tes_host_request_t* request) {
  (void)context;
  return tes_fail(diag, TES_INCONCLUSIVE, request->loc, "the host declines");
}

static rig_t* rig_create(void) {
  tes_arena_t* arena = tes_arena_create();
  rig_t* rig = TES_NEW(arena, rig_t);
  *rig = (rig_t){
      .diag = {.arena = arena},
      .source = {.path = "in memory",
                 .name = "picked_row",
                 .chip = tes_chip_find("tpu_v5e"),
                 .kind = TES_SOURCE_EXPORTED,
                 .contents = {(const char*)tes_programs[0].data, tes_programs[0].size}},
      .table = TES_NEW_ARRAY(arena, float, ROWS* ROW),
      .host = {compute, rig},
  };
  for (int i = 0; i < ROWS * ROW; i++) rig->table[i] = (float)i;
  return rig;
}

static void rig_destroy(rig_t* rig) {
  tes_unit_destroy(&rig->unit);
  tes_arena_destroy(rig->diag.arena);
}

static void load(rig_t* rig, tes_purpose_t purpose) {
  tes_unit_destroy(&rig->unit);
  if (tes_unit_load(&rig->diag, &rig->source, purpose, &rig->unit) != TES_OK) {
    FAIL("%s", tes_diag_render(&rig->diag));
  }
}

// `table` may be NULL.
static tes_arrays_t inputs_of(const rig_t* rig, int32_t index, float* table) {
  tes_arena_t* arena = rig->diag.arena;
  tes_arrays_t inputs = {0};
  TES_PUSH(arena, &inputs, {{TES_I32, 1, {1}}, tes_arena_copy(arena, &index, sizeof index)});
  TES_PUSH(arena, &inputs, {{TES_F32, 3, {ROWS, 8, 128}}, table});
  return inputs;
}

// --- Simulating ----------------------------------------------------------------------------------

TEST(simulation, calls_back_for_host_ops_and_serves_many_inputs) {
  rig_t* rig = rig_create();
  load(rig, TES_LOAD_TO_RUN);
  for (int32_t index = 0; index + 1 < ROWS; index++) {
    tes_simulation_t simulation;
    tes_status_t status =
        tes_unit_simulate(&rig->unit, &(tes_simulation_options_t){.host = rig->host},
                          inputs_of(rig, index, rig->table), &simulation);
    if (EXPECT_EQ(status, TES_OK) && EXPECT_EQ(simulation.outputs.count, 1)) {
      const float* row = simulation.outputs.items[0].data;
      int wrong = 0;
      for (int i = 0; i < ROW; i++) wrong += row[i] != (float)-((index + 1) * ROW + i);
      EXPECT_EQ(wrong, 0);
    }
    tes_simulation_destroy(&simulation);
  }
  EXPECT_EQ(rig->sums, ROWS - 1);
  EXPECT_EQ(rig->negations, ROWS - 1);
  rig_destroy(rig);
}

static void expect_refusal(rig_t* rig, tes_arrays_t inputs, tes_status_t status, const char* text) {
  tes_simulation_t simulation;
  tes_simulation_options_t options = {.host = rig->host};
  EXPECT_EQ(tes_unit_simulate(&rig->unit, &options, inputs, &simulation), status);
  EXPECT_CONTAINS(tes_diag_render(&rig->diag), text);
  tes_simulation_destroy(&simulation);
  tes_diag_rewind(&rig->diag, 0);
}

TEST(simulation, refuses_what_does_not_fit) {
  rig_t* rig = rig_create();
  load(rig, TES_LOAD_TO_RUN);
  expect_refusal(rig, inputs_of(rig, 0, NULL), TES_INVALID,
                 "(table: f32[4, 8, 128]) has no values");
  tes_arrays_t inputs = inputs_of(rig, 0, rig->table);
  inputs.items[1].shape.dims[0] = 3;
  expect_refusal(rig, inputs, TES_INVALID, "is f32[4, 8, 128], but is given f32[3, 8, 128]");
  inputs.count = 1;
  expect_refusal(rig, inputs, TES_INVALID, "takes 2 inputs");
  inputs = inputs_of(rig, 0, rig->table);
  rig->host.answer = NULL;
  expect_refusal(rig, inputs, TES_INCONCLUSIVE, "there is no host callback");
  load(rig, TES_LOAD_TO_SHIP);
  expect_refusal(rig, inputs, TES_INVALID, "not loaded to be run");
  rig_destroy(rig);
}

// The kernel overwrites its input, which the caller must not see.
TEST(simulation, runs_a_tes_text_in_each_place_and_leaves_its_input_alone) {
  static const char text[] =
      "kernel twice(x: f32[64, 128]) -> (y: f32[64, 128] aliases x) {\n"
      "  parallel i in 1 { y[i * 64 +: 64] = x[i * 64 +: 64] * 2.0 }\n"
      "}\n";
  static const struct {
    const char* target;
    tes_simulation_place_t place;
  } places[] = {{"tpu_v5e", TES_SIMULATE_ON_MACHINE},
                {"gpu_h100", TES_SIMULATE_ON_MACHINE},
                {"gpu_h100", TES_SIMULATE_ON_EMULATOR}};
  enum { ELEMENTS = 64 * 128 };
  for (size_t p = 0; p < TES_COUNT(places); p++) {
    rig_t* rig = rig_create();
    rig->source = (tes_source_t){"in memory", "twice", tes_chip_find(places[p].target),
                                 .contents = {text, sizeof text - 1}};
    load(rig, TES_LOAD_TO_RUN);
    float* x = TES_NEW_ARRAY(rig->diag.arena, float, ELEMENTS);
    for (int i = 0; i < ELEMENTS; i++) x[i] = (float)i;
    tes_arrays_t inputs = {0};
    TES_PUSH(rig->diag.arena, &inputs, {{TES_F32, 2, {64, 128}}, x});
    tes_simulation_t simulation;
    tes_simulation_options_t options = {.place = places[p].place};
    if (tes_unit_simulate(&rig->unit, &options, inputs, &simulation) == TES_OK) {
      const float* y = simulation.outputs.items[0].data;
      int wrong = 0;
      for (int i = 0; i < ELEMENTS; i++) wrong += y[i] != (float)(2 * i) || x[i] != (float)i;
      EXPECT_EQ(wrong, 0);
    } else {
      FAIL("%s", tes_diag_render(&rig->diag));
    }
    tes_simulation_destroy(&simulation);
    rig_destroy(rig);
  }
}

// --- Proving -------------------------------------------------------------------------------------

// Proves the loaded unit for these indices, with a table that is only a shape. Gives the report, or
// the errors if there is none.
static const char* prove(rig_t* rig, const int32_t* indices, size_t count, const char* verdict) {
  tes_input_sets_t sets = {0};
  for (size_t i = 0; i < count; i++) {
    const char* name = tes_format(rig->diag.arena, "index %d", indices[i]);
    TES_PUSH(rig->diag.arena, &sets, {name, .arrays = inputs_of(rig, indices[i], NULL)});
  }
  tes_proof_options_t options = {.verifier = {.pan = getenv("ENGINE")}, .host = rig->host};
  tes_proof_t proof;
  tes_verification_t* verification = NULL;
  EXPECT_EQ(tes_proof_begin(&rig->diag, &rig->source, &options, &proof), TES_OK);
  if (tes_proof_end(&proof, tes_proof_check(&proof, &rig->unit, sets), &verification) != TES_OK) {
    EXPECT_STREQ("none", verdict);
    return tes_diag_render(&rig->diag);
  }
  (void)tes_verify_finish(verification);
  EXPECT_STREQ(tes_verdict_name(tes_verify_verdict(verification)), verdict);
  return tes_verify_text(verification);
}

TEST(proof, computes_only_the_host_op_that_control_reads) {
  rig_t* rig = rig_create();
  load(rig, TES_LOAD_TO_VERIFY);
  EXPECT_CONTAINS(prove(rig, (int32_t[]){0, 1, 2}, 3, "ok"), "for the 3 given input sets only");
  EXPECT_EQ(rig->sums, 3);
  EXPECT_EQ(rig->negations, 0);
  prove(rig, NULL, 0, "ok");  // the example argument, 0
  EXPECT_EQ(rig->sums, 4);
  rig_destroy(rig);
}

TEST(proof, names_the_set_that_the_host_takes_out_of_range) {
  rig_t* rig = rig_create();
  load(rig, TES_LOAD_TO_VERIFY);
  EXPECT_CONTAINS(prove(rig, (int32_t[]){2, 3}, 2, "bounds"), "index 3");
  rig_destroy(rig);
}

TEST(proof, follows_poison_through_the_callback) {
  rig_t* rig = rig_create();
  load(rig, TES_LOAD_TO_VERIFY);
  prove(rig, (int32_t[]){-1}, 1, "uninit");
  rig_destroy(rig);
}

TEST(proof, is_inconclusive_if_the_host_does_not_answer) {
  rig_t* rig = rig_create();
  load(rig, TES_LOAD_TO_VERIFY);
  rig->host.answer = refuse;
  EXPECT_CONTAINS(prove(rig, NULL, 0, "inconclusive"), "the host declines");
  rig->host.answer = NULL;
  EXPECT_CONTAINS(prove(rig, NULL, 0, "inconclusive"), "there is no host callback");
  rig_destroy(rig);
}

TEST(proof, refuses_a_unit_that_was_loaded_to_ship) {
  rig_t* rig = rig_create();
  load(rig, TES_LOAD_TO_SHIP);
  EXPECT_CONTAINS(prove(rig, NULL, 0, "none"), "not loaded to be verified");
  rig_destroy(rig);
}
