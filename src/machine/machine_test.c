// Kernels written as MLIR, for what neither front end can be made to emit, and for the interface.

#include "src/machine/machine.h"

#include <stdio.h>

#include "src/ir/ops.h"
#include "tests/harness/test.h"

#define FIRST_LINE 7  // of a body, in the text that `decode` puts around it

// A kernel over the inputs %a and %b and the output %out, of four integers each, and a semaphore.
typedef struct {
  tes_diag_t diag;
  tes_ir_t* ir;
  tes_argument_t arguments[4];
  tes_kernel_t kernel;
  tes_code_t* code;
  tes_machine_t* machine;
  tes_machine_buffer_t* buffers[3];
  tes_trace_t* trace;
} fixture_t;

static const int32_t input[4] = {3, 1, 4, 7};

static tes_status_t decode(fixture_t* f, const char* body) {
  *f = (fixture_t){.diag = {.arena = tes_arena_create()},
                   .arguments = {{.name = "a"}, {.name = "b"}, {.name = "out"}, {.name = "sem"}}};
  f->ir = tes_ir_create(&f->diag);
  const char* text =
      tes_format(f->diag.arena,
                 "!t = memref<4xi32, #tpu.memory_space<smem>>\n"
                 "!s = memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>\n"
                 "func.func @k(%%a: !t, %%b: !t, %%out: !t, %%sem: !s) {\n"
                 "%%0 = arith.constant 0 : index %%1 = arith.constant 1 : index\n"
                 "%%zero = arith.constant 0 : i32 %%one = arith.constant 1 : i32\n"
                 "%%x = memref.load %%a[%%0] : !t %%y = memref.load %%b[%%1] : !t\n%s\nreturn }",
                 body);
  f->kernel = (tes_kernel_t){.name = "k",
                             .arguments = f->arguments,
                             .input_count = 2,
                             .output_count = 1,
                             .scratch_count = 1,
                             .cores = 1,
                             .collective_id = -1};
  TES_TRY(tes_ir_parse(f->ir, "k.mlir", (tes_bytes_t){text, strlen(text)}, &f->kernel.module));
  f->kernel.function = mlirBlockGetFirstOperation(mlirModuleGetBody(f->kernel.module));
  return tes_code_decode(f->ir, &f->kernel, &f->code);
}

static tes_status_t run(fixture_t* f, const char* body, tes_machine_options_t options) {
  TES_TRY(decode(f, body));
  options.chip = tes_chip_find("tpu_v5e");
  options.devices = 1;
  options.trace = f->trace = tes_trace_create(f->diag.arena);
  f->machine = tes_machine_create(&f->diag, &options);
  for (int i = 0; i < 3; i++) {
    tes_buffer_options_t buffer = {.name = f->arguments[i].name,
                                   .shape = {TES_I32, 1, {4}},
                                   .written = i < 2,
                                   .has_values = true,
                                   .is_result = i == 2};
    TES_TRY(tes_machine_buffer_create(f->machine, &buffer, &f->buffers[i]));
    if (i < 2) tes_machine_buffer_lend(f->buffers[i], 0, input);
  }
  TES_TRY(tes_machine_launch(f->machine, &(tes_launch_part_t){f->code, 1, f->buffers}, 1));
  return tes_machine_finish(f->machine);
}

static void release(fixture_t* f) {
  tes_machine_destroy(f->machine);
  tes_ir_destroy(f->ir);
  tes_arena_destroy(f->diag.arena);
}

// --- Values --------------------------------------------------------------------------------------

typedef struct {
  const char* name;
  const char* body;  // computes %r from %x = 3 and %y = 1
  int32_t expected;
} value_case_t;

static const value_case_t value_cases[] = {
    {"floor_division", "%m = arith.constant -7 : i32 %r = arith.floordivsi %m, %x : i32", -3},
    {"ceiling_division", "%m = arith.constant 7 : i32 %r = arith.ceildivsi %m, %x : i32", 3},
    {"switch",
     "%i = arith.index_cast %x : i32 to index\n"
     "%r = scf.index_switch %i -> i32 case 1 { scf.yield %zero : i32 }\n"
     "case 3 { scf.yield %x : i32 } default { scf.yield %one : i32 }",
     3},
    {"loop_near_the_largest_integer",
     "%l = arith.constant 2147483643 : i32 %u = arith.constant 2147483647 : i32\n"
     "%r = scf.for %i = %l to %u step %x iter_args(%n = %zero) -> i32 : i32 {\n"
     "%m = arith.addi %n, %one : i32 scf.yield %m : i32 }",
     2},
    {"dense_constant",
     "%v = arith.constant dense<[5, -6, 7]> : vector<3xi8>\n"
     "%e = vector.extract %v[1] : i8 from vector<3xi8> %r = arith.extsi %e : i8 to i32",
     -6},
    {"store_through_a_chosen_view",
     "%c = arith.cmpi eq, %y, %zero : i32 %v = arith.select %c, %a, %b : !t\n"
     "memref.store %zero, %v[%0] : !t\n"
     "%p = memref.load %a[%0] : !t %q = memref.load %b[%0] : !t %r = arith.subi %p, %q : i32",
     3},
};

static void check_value(const void* data) {
  const value_case_t* row = data;
  char body[1024];
  (void)snprintf(body, sizeof body, "%s\nmemref.store %%r, %%out[%%0] : !t", row->body);
  fixture_t f;
  if (EXPECT_EQ(run(&f, body, (tes_machine_options_t){0}), TES_OK)) {
    EXPECT_EQ(*(const int32_t*)tes_machine_buffer_data(f.buffers[2], 0), row->expected);
  }
  EXPECT_STREQ(tes_diag_render(&f.diag), "");
  release(&f);
}

TEST_CASES(values) {
  for (size_t i = 0; i < TES_COUNT(value_cases); i++) {
    ADD_CASE("value", value_cases[i].name, check_value, &value_cases[i]);
  }
}

// --- Errors, each on the body's first line -------------------------------------------------------

typedef struct {
  const char* name;
  const char* body;
  tes_status_t status;
  const char* message;
} error_case_t;

static const error_case_t error_cases[] = {
    {"unknown_op", "\"tpu.teleport\"() : () -> ()", TES_INCONCLUSIVE, "tpu.teleport"},
    {"unknown_attribute", "\"tpu.sem_wait\"(%sem, %one) {peek} : (!s, i32) -> ()", TES_INCONCLUSIVE,
     "attribute peek"},
    {"other_chip", "\"hopper.sync\"() : () -> ()", TES_INCONCLUSIVE, "another kind of chip"},
    {"wide_type", "%w = arith.extsi %x : i32 to i64", TES_INCONCLUSIVE, "type i64"},
    {"missing_operand", "\"tpu.sem_wait\"(%sem) : (!s) -> ()", TES_INCONCLUSIVE, "1 operands"},
    {"wrong_operand", "\"tpu.sem_wait\"(%a, %one) : (!t, i32) -> ()", TES_INCONCLUSIVE,
     "operand 0 has the wrong type"},
    {"further_operand",
     "\"tpu.sem_signal\"(%sem, %one, %one) {operandSegmentSizes = array<i32: 1, 1, 0, 0, 0, 1>}"
     " : (!s, i32, i32) -> ()",
     TES_INCONCLUSIVE, "operand 2 is not modelled"},
    {"bad_transpose",
     "%v = vector.broadcast %x : i32 to vector<2x4xi32> %w = \"tpu.transpose\"(%v)"
     " {permutation = array<i64: 1, 1>} : (vector<2x4xi32>) -> vector<4x2xi32>",
     TES_INCONCLUSIVE, "do not fit"},
    {"deadlock", "\"tpu.sem_wait\"(%sem, %x) : (!s, i32) -> ()", TES_FINDING,
     "deadlock: device 0 waits for 3 on sem, which has 0"},
    {"overrun", "%i = arith.constant 4 : index memref.store %x, %out[%i] : !t", TES_FINDING,
     "index 4 of a dimension of size 4 in out"},
    {"load_out_of_range_reaches_an_output",
     "%i = arith.constant -1 : index %r = memref.load %a[%i] : !t memref.store %r, %out[%1] : !t",
     TES_FINDING, "reaches the output out[1]"},
    {"division_by_zero", "%r = arith.divsi %x, %zero : i32 memref.store %r, %out[%0] : !t",
     TES_FINDING, "divides by zero"},
    {"overflowing_division",
     "%m = arith.constant -2147483648 : i32 %n = arith.subi %zero, %y : i32"
     " %r = arith.divsi %m, %n : i32 memref.store %r, %out[%0] : !t",
     TES_FINDING, "divides -2147483648 by -1"},
    {"long_shift",
     "%m = arith.constant 32 : i32 %r = arith.shli %x, %m : i32 memref.store %r, %out[%0] : !t",
     TES_FINDING, "shifts by 32"},
    {"address_from_unwritten_memory",
     "%r = memref.load %out[%0] : !t\n"
     "%i = arith.index_cast %r : i32 to index memref.store %x, %out[%i] : !t",
     TES_FINDING, "nothing has written"},
    {"no_such_device",
     "\"tpu.sem_signal\"(%sem, %one, %x) {operandSegmentSizes = array<i32: 1, 1, 1, 0>}"
     " : (!s, i32, i32) -> ()",
     TES_FINDING, "goes to device 3"},
    {"false_no_store",
     "%v = \"tpu.annotate\"(%out) {no_store = true} : (!t) -> !t memref.store %x, %out[%0] : !t",
     TES_FINDING, "annotated no_store"},
    {"endless_loop",
     "scf.while : () -> () { %c = arith.cmpi ne, %x, %zero : i32 scf.condition(%c) }"
     " do { scf.yield }",
     TES_INCONCLUSIVE, "limit of 10000 steps"},
};

static void check_error(const void* data) {
  const error_case_t* row = data;
  fixture_t f;
  EXPECT_EQ(run(&f, row->body, (tes_machine_options_t){.max_steps = 10000}), row->status);
  EXPECT_CONTAINS(tes_diag_render(&f.diag), row->message);
  EXPECT_EQ(f.diag.messages.count ? f.diag.messages.items[0].loc.line : 0, FIRST_LINE);
  release(&f);
}

TEST_CASES(errors) {
  for (size_t i = 0; i < TES_COUNT(error_cases); i++) {
    ADD_CASE("error", error_cases[i].name, check_error, &error_cases[i]);
  }
}

TEST(error, memory_budget) {
  fixture_t f;
  const char* body =
      "%m = memref.alloca() {tes.name = \"big\"} : memref<4096xi32, #tpu.memory_space<smem>>";
  EXPECT_EQ(run(&f, body, (tes_machine_options_t){.max_memory_bytes = 8192}), TES_INCONCLUSIVE);
  EXPECT_CONTAINS(tes_diag_render(&f.diag), "big brings the simulated memory to");
  release(&f);
}

TEST(error, a_while_loop_has_a_limit_of_its_own) {
  fixture_t f;
  const char* body =
      "scf.while : () -> () { %c = arith.cmpi ne, %x, %zero : i32 scf.condition(%c) }"
      " do { scf.yield }";
  EXPECT_EQ(run(&f, body, (tes_machine_options_t){0}), TES_INCONCLUSIVE);
  EXPECT_CONTAINS(tes_diag_render(&f.diag), "limit of 4194304 iterations");
  release(&f);
}

TEST(error, leftover) {
  fixture_t f;
  const char* body = "\"tpu.sem_signal\"(%sem, %x) : (!s, i32) -> ()";
  EXPECT_EQ(run(&f, body, (tes_machine_options_t){0}), TES_FINDING);
  EXPECT_CONTAINS(tes_diag_render(&f.diag), "sem of device 0 ends at 3");
  release(&f);
}

// --- The slice -----------------------------------------------------------------------------------

// Which of a, b and out are needed, if out is or is not wanted afterwards.
static void expect_needs(const char* body, bool wants_out, const char* expected) {
  fixture_t f;
  const tes_loc_t later = {0};
  const tes_loc_t* needs[3] = {NULL, NULL, wants_out ? &later : NULL};
  if (EXPECT_EQ(decode(&f, body), TES_OK)) tes_code_needs(f.code, TES_MACHINE_TRACE, needs);
  char found[] = {needs[0] ? 'a' : '-', needs[1] ? 'b' : '-', needs[2] ? 'o' : '-', 0};
  EXPECT_STREQ(found, expected);
  release(&f);
}

TEST(slice, data_is_needed_only_if_it_is_wanted) {
  expect_needs("memref.store %y, %out[%0] : !t", false, "---");
  expect_needs("memref.store %y, %out[%0] : !t", true, "-bo");
}

TEST(slice, follows_memory) {
  expect_needs(
      "memref.store %x, %out[%0] : !t %n = memref.load %out[%0] : !t\n"
      "\"tpu.sem_wait\"(%sem, %n) : (!s, i32) -> ()",
      false, "a-o");
}

TEST(slice, a_branch_counts_only_if_it_guards_an_effect) {
  expect_needs(
      "%c = arith.cmpi eq, %x, %zero : i32\n"
      "%r = scf.if %c -> i32 { scf.yield %y : i32 } else { scf.yield %one : i32 }\n"
      "memref.store %r, %out[%0] : !t",
      false, "---");
  expect_needs("%c = arith.cmpi eq, %x, %zero : i32 scf.if %c { memref.store %y, %out[%0] : !t }",
               false, "a--");
}

// --- Traces --------------------------------------------------------------------------------------

static int count_events(const tes_trace_t* trace, tes_event_kind_t kind) {
  int count = 0;
  for (size_t i = 0; i < trace->events.count; i++) count += trace->events.items[i].kind == kind;
  return count;
}

TEST(trace, a_load_that_feeds_only_dead_code_is_no_read) {
  fixture_t f;
  const char* body = "%dead = arith.addi %x, %y : i32 memref.store %y, %out[%0] : !t";
  EXPECT_EQ(run(&f, body, (tes_machine_options_t){.mode = TES_MACHINE_TRACE}), TES_OK);
  EXPECT_EQ(count_events(f.trace, TES_EVENT_LOAD), 1);
  EXPECT_EQ(count_events(f.trace, TES_EVENT_STORE), 1);
  release(&f);
}

TEST(trace, keeps_the_wait_that_blocks) {
  fixture_t f;
  const char* body = "\"tpu.sem_wait\"(%sem, %x) : (!s, i32) -> ()";
  EXPECT_EQ(run(&f, body, (tes_machine_options_t){.mode = TES_MACHINE_TRACE}), TES_FINDING);
  EXPECT_EQ(count_events(f.trace, TES_EVENT_WAIT), 1);
  EXPECT_EQ(f.trace->lanes.items[0].end, TES_LANE_BLOCKED);
  release(&f);
}

TEST(trace, control_by_a_semaphores_value_is_inconclusive) {
  fixture_t f;
  const char* body =
      "%n = \"tpu.sem_read\"(%sem) : (!s) -> i32 \"tpu.sem_wait\"(%sem, %n) : (!s, i32) -> ()";
  EXPECT_EQ(run(&f, body, (tes_machine_options_t){.mode = TES_MACHINE_TRACE}), TES_FINDING);
  const tes_fault_t* fault = &f.trace->faults.items[f.trace->faults.count - 1];
  EXPECT_EQ(fault->kind, TES_VERDICT_INCONCLUSIVE);
  EXPECT_CONTAINS(fault->text, "the value of a semaphore");
  release(&f);
}

TEST(trace, a_counted_loop_is_not_said_to_be_endless) {
  fixture_t f;
  const char* body =
      "%n = arith.constant 2000000000 : i32 scf.for %i = %zero to %n step %one : i32 {\n"
      "memref.store %x, %out[%0] : !t memref.store %x, %out[%1] : !t }";
  tes_machine_options_t options = {.mode = TES_MACHINE_TRACE, .max_memory_bytes = 16 << 20};
  EXPECT_EQ(run(&f, body, options), TES_FINDING);
  const tes_fault_t* fault = &f.trace->faults.items[f.trace->faults.count - 1];
  EXPECT_EQ(fault->kind, TES_VERDICT_INCONCLUSIVE);
  EXPECT_CONTAINS(fault->text, "the budget of 16 MiB; raise --max-memory");
  release(&f);
}

TEST(trace, lists_the_arm_that_was_not_reached) {
  fixture_t f;
  const char* body =
      "%c = arith.cmpi eq, %x, %zero : i32\n"
      "scf.if %c { memref.store %x, %out[%0] : !t } else { memref.store %y, %out[%0] : !t }";
  EXPECT_EQ(run(&f, body, (tes_machine_options_t){.mode = TES_MACHINE_TRACE}), TES_OK);
  EXPECT_EQ(f.trace->branches.count, 2);
  for (size_t i = 0; i < f.trace->branches.count; i++) {
    const tes_branch_t* branch = &f.trace->branches.items[i];
    EXPECT_EQ(branch->reached, tes_streq(branch->arm, "else"));
  }
  release(&f);
}
