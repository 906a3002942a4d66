// Each NAME.tes in tpu/ and hopper/ is taken through its back end, and what one pass makes of it is
// compared with NAME.mlir; or, if that pass refuses it, with NAME.error. Its first line is
//
//   // test: TARGET PASS [controls] [simplified]
//
// docs/ir.md says what the two options do, and how to renew the expected files.

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#include "src/hopper/hopper.h"
#include "src/lang/lang.h"
#include "src/tpu/tpu.h"
#include "tests/harness/test.h"

typedef struct {
  const char* path;
  const tes_chip_t* chip;
  const char* pass;
  bool has_controls;
  bool is_simplified;

  const char* previous;  // the text after the pass before
  tes_text_t seen;       // the text after `pass`, for each kernel
  bool has_changed;      // `pass` did something, or is a landmark
  bool has_refused;
} case_t;

static bool read_case(tes_diag_t* diag, const char* path, case_t* out_case) {
  static const char start[] = "// test: ";
  tes_bytes_t text;
  if (tes_file_read(diag, path, SIZE_MAX, &text) != TES_OK) return false;
  if (!tes_starts_with(text.data, start)) return false;
  char* words = tes_arena_copy(diag->arena, text.data, strcspn(text.data, "\n"));
  words += strlen(start);
  *out_case = (case_t){path, .previous = "", .seen = {.arena = diag->arena}};
  out_case->chip = tes_chip_find(strsep(&words, " "));
  out_case->pass = strsep(&words, " ");
  while (words) {
    const char* option = strsep(&words, " ");
    if (tes_streq(option, "controls")) {
      out_case->has_controls = true;
    } else if (tes_streq(option, "simplified")) {
      out_case->is_simplified = true;
    } else {
      return false;
    }
  }
  return out_case->chip && out_case->pass;
}

static const char* print_simplified(const tes_job_t* job) {
  tes_job_t copy = *job;
  copy.module = tes_ir_module_clone(job->ir, job->module);
  EXPECT_EQ(tes_ir_simplify(job->ir, copy.module), TES_OK);
  return tes_job_print(&copy);
}

static void see(void* context, const tes_snapshot_t* snapshot) {
  case_t* test = context;
  const tes_pass_t* pass = snapshot->pass;
  const char* text = tes_job_print(snapshot->job);
  bool has_changed = !tes_streq(text, test->previous);
  test->previous = text;
  if (has_changed && pass->kind == TES_PASS_CHECKS) FAIL("%s changed the IR", pass->name);
  if (!tes_streq(pass->name, test->pass)) return;
  test->has_changed |= has_changed || pass->kind == TES_PASS_LANDMARK;
  test->has_refused |= snapshot->has_failed;
  if (snapshot->job->is_twin) tes_text_puts(&test->seen, "// as it ships\n");
  tes_text_puts(&test->seen, test->is_simplified ? print_simplified(snapshot->job) : text);
}

// Everything short of ptxas. What is only for the verifier does not ship.
static tes_status_t compile(tes_ir_t* ir, const case_t* test) {
  tes_lang_options_t options = {test->path, .chip = test->chip, .for_verifier = test->has_controls};
  tes_program_t program;
  TES_TRY(tes_lang_compile(ir, &options, &program));
  bool is_tpu = test->chip->family == TES_FAMILY_TPU;
  for (size_t i = 0; i < program.kernels.count; i++) {
    TES_TRY(
        (is_tpu ? tes_tpu_expand : tes_hopper_expand)(ir, test->chip, program.kernels.items[i]));
  }
  if (test->has_controls) return TES_OK;
  if (is_tpu) return tes_tpu_emit(ir, test->chip, &program, &(tes_files_t){0});
  return tes_hopper_lower(ir, test->chip, program.kernels.items[0], &(tes_hopper_binary_t){0});
}

static const char* beside(tes_arena_t* arena, const char* path, const char* extension) {
  return tes_format(arena, "%.*s%s", (int)(strlen(path) - strlen(".tes")), path, extension);
}

static void compare(tes_diag_t* diag, const char* path, const char* actual) {
  const char* workspace = getenv("BUILD_WORKSPACE_DIRECTORY");  // which `bazel run` sets
  if (getenv("TESSERA_RENEW") && workspace) {
    const char* source = tes_path_join(diag->arena, workspace, path);
    EXPECT_EQ(tes_file_write(diag, source, actual, strlen(actual)), TES_OK);
    return;
  }
  tes_bytes_t expected = {"", 0};
  if (tes_file_read(diag, path, SIZE_MAX, &expected) != TES_OK) FAIL("%s is missing", path);
  EXPECT_STREQ(actual, expected.data);
}

static void run_case(tes_diag_t* diag, case_t* test) {
  tes_ir_t* ir = tes_ir_create(diag);
  ir->watch = &(tes_watch_t){.validates = true, .see = see, .context = test};
  tes_status_t status = compile(ir, test);
  tes_ir_destroy(ir);
  if (test->has_refused) {
    compare(diag, beside(diag->arena, test->path, ".error"), tes_diag_render(diag));
  } else if (status != TES_OK) {
    FAIL("it is refused, but not by %s:\n%s", test->pass, tes_diag_render(diag));
  } else if (!test->has_changed) {
    FAIL("%s does nothing to it", test->pass);
  } else {
    compare(diag, beside(diag->arena, test->path, ".mlir"), tes_text_string(&test->seen));
  }
}

static void check_case(const void* path) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  case_t test;
  if (EXPECT_TRUE(read_case(&diag, path, &test))) run_case(&diag, &test);
  tes_arena_destroy(diag.arena);
}

static glob_t inputs;  // for as long as the tests run

TEST_CASES(inputs) {
  glob("tests/passes/*/*.tes", 0, NULL, &inputs);
  for (size_t i = 0; i < inputs.gl_pathc; i++) {
    const char* path = inputs.gl_pathv[i];
    ADD_CASE("pass", path + strlen("tests/passes/"), check_case, path);
  }
}

// A pass that rewrites needs a case with expected IR, and a check needs one with an error.
static void expect_cases_for(tes_diag_t* diag, tes_passes_t passes, tes_family_t family) {
  for (size_t i = 0; i < passes.count; i++) {
    const tes_pass_t* pass = &passes.items[i];
    const char* extension = pass->kind == TES_PASS_CHECKS ? ".error" : ".mlir";
    bool is_covered = false;
    for (size_t j = 0; j < inputs.gl_pathc && !is_covered; j++) {
      case_t test;
      is_covered =
          read_case(diag, inputs.gl_pathv[j], &test) && test.chip->family == family &&
          tes_streq(test.pass, pass->name) &&
          (getenv("TESSERA_RENEW") || tes_file_exists(beside(diag->arena, test.path, extension)));
    }
    if (!is_covered) FAIL("no input has a %s file for the pass %s", extension, pass->name);
  }
}

TEST(passes, of_a_tpu_each_have_a_case) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  expect_cases_for(&diag, tes_tpu_passes(diag.arena), TES_FAMILY_TPU);
  tes_arena_destroy(diag.arena);
}

TEST(passes, of_hopper_each_have_a_case) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  expect_cases_for(&diag, tes_hopper_passes(diag.arena), TES_FAMILY_HOPPER);
  tes_arena_destroy(diag.arena);
}
