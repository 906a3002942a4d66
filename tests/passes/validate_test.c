// A pass that breaks the IR is caught at once and named, also where MLIR's verifier sees nothing.

#include <string.h>

#include "src/ir/ops.h"
#include "src/ir/passes.h"
#include "src/lang/lang.h"
#include "tests/harness/test.h"

// Its wait stands in a tpu.region, which is the scope of the scratch.
static const char source[] =
    "kernel k(n: i32[1] in SMEM) -> (y: i32[1] in SMEM) {\n"
    "  if n[0] > 0 {\n"
    "    scratch ready: sem\n"
    "    wait(ready, n[0] + 1)\n"
    "  }\n"
    "}\n";

static MlirOperation find(const tes_job_t* job, tes_op_kind_t kind) {
  return tes_op_collect(job->ir, job->kernel->function, kind).items[0];
}

static tes_status_t drop_an_operand(tes_job_t* job) {
  MlirOperation wait = find(job, TES_OP_TPU_SEM_WAIT);
  MlirValue semaphore = mlirOperationGetOperand(wait, 0);
  mlirOperationSetOperands(wait, 1, &semaphore);
  return TES_OK;
}

static tes_status_t wait_on_data(tes_job_t* job) {
  MlirValue data = mlirBlockGetArgument(tes_op_block(job->kernel->function, 0), 0);
  mlirOperationSetOperand(find(job, TES_OP_TPU_SEM_WAIT), 0, data);
  return TES_OK;
}

static tes_status_t give_a_wait_a_result(tes_job_t* job) {
  MlirOperation wait = find(job, TES_OP_TPU_SEM_WAIT);
  tes_builder_t b = tes_builder_before(job->ir, wait);
  tes_build_value(&b, TES_OP_TPU_SEM_WAIT, tes_scalar_type(job->ir, TES_I32),
                  tes_op_operands(job->ir, wait));
  return TES_OK;
}

static tes_status_t use_before_defining(tes_job_t* job) {
  mlirOperationMoveBefore(find(job, TES_OP_TPU_SEM_WAIT), find(job, TES_OP_ARITH_ADDI));
  return TES_OK;
}

static tes_status_t drop_a_yield(tes_job_t* job) {
  mlirOperationDestroy(find(job, TES_OP_TPU_YIELD));
  return TES_OK;
}

static tes_status_t add_mixed_types(tes_job_t* job) {
  MlirOperation sum = find(job, TES_OP_ARITH_ADDI);
  tes_builder_t b = tes_builder_before(job->ir, sum);
  mlirOperationSetOperand(sum, 1, tes_build_int(&b, tes_scalar_type(job->ir, TES_I8), 1));
  return TES_OK;
}

static tes_status_t count_run(tes_job_t* job) {
  ++*(int*)job->state;
  return TES_OK;
}

typedef struct {
  tes_pass_t pass;
  const char* fault;
  bool is_seen_by_mlir;
} breakage_t;

static const breakage_t breakages[] = {
    {{"drop-an-operand", .run = drop_an_operand}, "tpu.sem_wait has no form with these 1", false},
    {{"wait-on-data", .run = wait_on_data}, "must be a reference to semaphores", false},
    {{"give-a-result", .run = give_a_wait_a_result}, "tpu.sem_wait must have no result", false},
    {{"use-early", .run = use_before_defining}, "is used where it is not defined", false},
    {{"drop-a-yield", .run = drop_a_yield}, "tpu.region does not end in a yield", false},
    {{"mix-types", .run = add_mixed_types}, "'arith.addi' op requires the same type", true},
};

typedef struct {
  tes_diag_t diag;
  tes_job_t job;
  int runs;  // of the sound passes before and after the one that breaks the IR
  tes_status_t status;
} outcome_t;

static void run(const breakage_t* breakage, bool validates, outcome_t* outcome) {
  *outcome = (outcome_t){.diag = {.arena = tes_arena_create()}};
  tes_ir_t* ir = tes_ir_create(&outcome->diag);
  tes_lang_options_t options = {"k.tes", {source, strlen(source)}, .chip = tes_chip_find("tpu_v4")};
  tes_program_t program;
  outcome->job.ir = ir;
  ASSERT_EQ(tes_lang_compile(ir, &options, &program), TES_OK);
  ir->watch = TES_NEW(ir->arena, tes_watch_t);
  ir->watch->validates = validates;
  outcome->job = (tes_job_t){ir, options.chip, program.kernels.items[0], .state = &outcome->runs};
  const tes_pass_t passes[] = {
      {"before", .run = count_run}, breakage->pass, {"after", .run = count_run}};
  outcome->status = tes_passes_run(TES_PASSES(passes), &outcome->job);
}

static void release(outcome_t* outcome) {
  tes_ir_destroy(outcome->job.ir);
  tes_arena_destroy(outcome->diag.arena);
}

static void check_breakage(const void* data) {
  const breakage_t* breakage = data;
  outcome_t caught;
  run(breakage, true, &caught);
  const char* messages = tes_diag_render(&caught.diag);
  EXPECT_EQ(caught.status, TES_INVALID);
  EXPECT_TRUE(caught.job.is_broken);
  EXPECT_EQ(caught.runs, 1);
  EXPECT_CONTAINS(messages, breakage->fault);
  EXPECT_CONTAINS(messages, tes_format(caught.diag.arena, "of k is invalid after the pass %s;",
                                       breakage->pass.name));
  release(&caught);

  outcome_t missed;
  run(breakage, false, &missed);
  EXPECT_EQ(missed.status, TES_OK);
  EXPECT_EQ(missed.runs, 2);
  tes_status_t by_mlir = tes_ir_verify(missed.job.ir, mlirModuleGetOperation(missed.job.module));
  EXPECT_EQ(by_mlir != TES_OK, breakage->is_seen_by_mlir);
  release(&missed);
}

TEST_CASES(breakages) {
  for (size_t i = 0; i < TES_COUNT(breakages); i++) {
    ADD_CASE("a_broken_pass_is_named", breakages[i].pass.name, check_breakage, &breakages[i]);
  }
}
