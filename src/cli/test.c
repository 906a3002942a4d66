// `test`, which speaks Bazel's test protocol, and `inputs`, which shares its generators.

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "src/cli/commands.h"
#include "src/cli/input_files.h"
#include "src/cli/load.h"
#include "src/cli/run.h"
#include "src/driver/identity.h"
#include "src/driver/valid_inputs.h"
#include "src/testing/case.h"
#include "src/testing/results.h"

enum { MAX_SEEDS = 10000 };

static const char* environment(const char* name, const char* fallback) {
  const char* value = getenv(name);
  return value && *value ? value : fallback;
}

static tes_status_t parse_tolerance(tes_diag_t* diag, const char* text, double* out_value) {
  *out_value = -1;
  if (!text) return TES_OK;
  char* end;
  *out_value = strtod(text, &end);
  if (end != text && !*end && isfinite(*out_value) && *out_value >= 0) return TES_OK;
  return tes_error(diag, TES_NOWHERE, "a tolerance must be a number from 0 up, not '%s'", text);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// --- Running the kernel --------------------------------------------------------------------------

static tes_status_t keep_output(tes_diag_t* diag, tes_array_t output, tes_arena_t* arena,
                                tes_arrays_t* outputs) {
  size_t bytes = (size_t)tes_shape_bytes(&output.shape);
  void* copy = tes_arena_try_alloc(arena, bytes);
  if (!copy) return tes_error(diag, TES_NOWHERE, "not enough memory to keep the outputs");
  if (bytes) memcpy(copy, output.data, bytes);
  TES_PUSH(arena, outputs, (tes_array_t){output.shape, copy});
  return TES_OK;
}

// The outputs are copied into `arena`, so that the machine is gone before the reference runs.
static tes_status_t simulate_unit(const tes_cli_run_t* run, const tes_unit_t* unit,
                                  tes_arrays_t inputs, tes_arena_t* arena,
                                  tes_test_outcome_t* outcome) {
  outcome->identity = tes_unit_identity_with_sources(unit);
  tes_simulation_t simulation;
  tes_status_t status = tes_cli_run_simulate(run, unit, inputs, &simulation);
  for (size_t i = 0; i < simulation.outputs.count && status == TES_OK; i++) {
    status = keep_output(unit->diag, simulation.outputs.items[i], arena, &outcome->outputs);
  }
  tes_simulation_destroy(&simulation);
  return status;
}

static tes_status_t simulate_source(tes_diag_t* diag, const tes_test_plan_t* plan,
                                    const tes_test_inputs_t* inputs, tes_arena_t* arena,
                                    tes_test_outcome_t* outcome) {
  const tes_words_t* words = plan->context;
  bool is_on_tpu = tes_test_plan_is_on_tpu(plan);
  if (is_on_tpu && words->count == 1) return TES_OK;  // no source is named
  tes_cli_run_t run;
  bool helped = false;
  TES_TRY(tes_cli_run_parse(diag, (int)words->count, (char**)words->items, false, &run, &helped));
  if (helped) return tes_error(diag, TES_NOWHERE, "with --help, nothing is run");
  for (size_t i = 0; i < inputs->paths.count; i++) {
    TES_PUSH(diag->arena, &run.flags.inputs, inputs->paths.items[i]);
  }
  if (plan->external.signature->chip->family != TES_FAMILY_TPU) {
    run.options.place = plan->on_hardware ? TES_SIMULATE_ON_CARD : TES_SIMULATE_ON_EMULATOR;
  }
  tes_unit_t unit;
  tes_status_t status =
      tes_cli_load(diag, &run.flags.source, is_on_tpu ? TES_LOAD_TO_SHIP : TES_LOAD_TO_RUN, &unit);
  if (status == TES_OK && inputs->is_random) {
    status =
        tes_inputs_make_valid(&unit, (uint64_t)inputs->seed, inputs->is_random, inputs->arrays);
  }
  if (status == TES_OK && !is_on_tpu) {
    status = simulate_unit(&run, &unit, inputs->arrays, arena, outcome);
  }
  tes_unit_destroy(&unit);
  return status;
}

// Does what `run` would with the words after `--`. It has diagnostics of its own, which the case's
// log gets only if it fails.
static tes_status_t run_source(tes_diag_t* diag, const tes_test_plan_t* plan,
                               const tes_test_inputs_t* inputs, tes_test_outcome_t* outcome) {
  tes_diag_t own = {.arena = tes_arena_create()};
  tes_status_t status = simulate_source(&own, plan, inputs, diag->arena, outcome);
  if (status != TES_OK) {
    const char* what = tes_test_plan_is_on_tpu(plan) ? "making valid inputs"
                       : plan->on_hardware           ? "the run on a GPU"
                                                     : "the simulation";
    status = tes_fail(diag, status, TES_NOWHERE, "%s failed with status %d:\n%s", what, (int)status,
                      tes_diag_render(&own));
  }
  tes_arena_destroy(own.arena);
  return status;
}

// --- Cases ---------------------------------------------------------------------------------------

// Each case has an arena of its own, so that memory does not grow with the number of seeds.
static tes_status_t run_case(tes_arena_t* arena, const tes_test_plan_t* plan, int seed,
                             const char* name, tes_test_results_t* results) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  double start = now();
  json_auto_t* ran = NULL;
  tes_status_t status = tes_test_case_run(&diag, plan, seed, &ran);
  if (ran && !results->ran) results->ran = json_incref(ran);
  if (ran && !json_equal(ran, results->ran)) {
    status = tes_error(&diag, TES_NOWHERE, "this case ran other code than the one before it");
  }
  tes_case_result_t result = {.name = name, .seconds = now() - start};
  if (status != TES_OK) result.failure = tes_arena_strdup(arena, tes_diag_render(&diag));
  tes_arena_destroy(diag.arena);
  TES_PUSH(arena, &results->cases, result);
  printf("%s%s %s.%s (%.2f s)\n", result.failure ? result.failure : "",
         result.failure ? "[  FAILED  ]" : "[       OK ]", results->test, name, result.seconds);
  fflush(stdout);
  return status;
}

// Runs the cases that Bazel's filter takes and that fall to this shard.
static tes_status_t run_cases(tes_arena_t* arena, const tes_test_plan_t* plan, int seeds,
                              tes_test_results_t* results) {
  int64_t shard = 0, shards = 1, taken = 0;
  tes_parse_int(environment("TEST_SHARD_INDEX", "0"), &shard);
  tes_parse_int(environment("TEST_TOTAL_SHARDS", "1"), &shards);
  const char* filter = environment("TESTBRIDGE_TEST_ONLY", "");
  bool seeded = tes_test_plan_is_seeded(plan);
  tes_status_t worst = TES_OK;
  for (int seed = 0; seed < (seeded ? seeds : 1); ++seed) {
    const char* name = seeded ? tes_format(arena, "seed%d", seed) : "given";
    if (!tes_test_filter_takes(arena, filter, results->test, name)) continue;
    if (taken++ % TES_MAX(shards, 1) != shard) continue;
    tes_status_t status = run_case(arena, plan, seed, name, results);
    worst = TES_MAX(worst, status);
  }
  // No filter or shard lets a hardware test pass without its hardware.
  if (results->cases.count == 0 && plan->on_hardware) {
    return run_case(arena, plan, 0, seeded ? "seed0" : "given", results);
  }
  return worst;
}

static tes_status_t write_if_named(tes_diag_t* diag, const char* path, tes_bytes_t contents) {
  return path ? tes_file_write(diag, path, contents.data, contents.size) : TES_OK;
}

static tes_status_t run_and_report(tes_diag_t* diag, const tes_test_plan_t* plan, int seeds,
                                   const char* label, const char* record_path) {
  TES_TRY(tes_test_plan_check(diag, plan));
  TES_TRY(write_if_named(diag, getenv("TEST_SHARD_STATUS_FILE"), (tes_bytes_t){"", 0}));
  const tes_signature_t* signature = plan->external.signature;
  tes_test_results_t results = {
      .test = label ? label : signature->name,
      .signature = signature,
      .on_hardware = plan->on_hardware,
  };
  tes_status_t status = run_cases(diag->arena, plan, seeds, &results);
  tes_bytes_t record;
  tes_status_t recorded = tes_test_results_record(diag, &results, &record);
  json_decref(results.ran);
  TES_TRY(recorded);
  TES_TRY(write_if_named(diag, record_path, record));
  TES_TRY(
      write_if_named(diag, getenv("XML_OUTPUT_FILE"), tes_test_results_xml(diag->arena, &results)));
  return status;
}

tes_status_t tes_cli_test(tes_diag_t* diag, int argc, char** argv) {
  const char *description = NULL, *label = NULL, *rtol = NULL, *atol = NULL;
  const char* record = getenv("TESSERA_TEST_RECORD");
  int64_t seeds = 1;
  tes_signature_t signature;
  tes_words_t run_words = {0};
  TES_PUSH(diag->arena, &run_words, "run");
  tes_test_plan_t plan = {
      .external = {environment("TESSERA_PYTHON", "python3"), .signature = &signature},
      .run_source = run_source,
      .context = &run_words,
  };
  plan.tpu_python = environment("TESSERA_TPU_PYTHON", plan.external.python);
  const tes_flag_t flags[] = {
      {"--expected", "Y.npy", "an output; repeat it for each", .list = &plan.expected},
      {"--reference", "R", "FILE.py[:FUNCTION], or a C reference's program",
       .string = &plan.reference},
      {"--in", "X.npy", "an input; repeat it for each", .list = &plan.inputs},
      {"--generator", "FILE.py", "makes the inputs; else they are random",
       .string = &plan.generator},
      {"--seeds", "N", "random or generated cases", .min = 1, .max = MAX_SEEDS, .integer = &seeds},
      {"--rtol", "X", "relative tolerance; by default that of the type", .string = &rtol},
      {"--atol", "X", "absolute tolerance; by default that of the type", .string = &atol},
      {"--hardware", NULL, "run on the chip, and fail if it is absent",
       .present = &plan.on_hardware},
      {"--label", "NAME", "the test's name in reports", .string = &label},
      {"--record", "FILE", "write the result, for `package` and `matrix`", .string = &record},
      {"-I", "DIR", "an import root of the reference or generator",
       .list = &plan.external.import_roots},
  };
  const tes_syntax_t syntax = {
      .usage =
          "test NAME.json (--expected Y.npy... | --reference R) [OPTION]... -- FILE --target T ...",
      .about =
          "Runs a kernel and compares its outputs with a reference. NAME.json is from `compile`,\n"
          "and what follows `--` goes to `run`.",
      .flags = flags,
      .flag_count = TES_COUNT(flags),
      .file = &description,
      .rest = &run_words,
  };
  bool helped = false;
  tes_status_t status = tes_flags_parse(diag, &syntax, argc, argv, &helped);
  if (helped) return TES_OK;
  if (tes_file_is_same(description, record)) {
    return tes_error(diag, TES_IN_FILE(record), "the record would replace the kernel's NAME.json");
  }
  TES_TRY(tes_discard_evidence(diag, record));
  TES_TRY(status);
  TES_TRY(tes_cli_expand_input_folders(diag, &plan.inputs));
  TES_TRY(parse_tolerance(diag, rtol, &plan.tolerance.relative));
  TES_TRY(parse_tolerance(diag, atol, &plan.tolerance.absolute));
  TES_TRY(tes_signature_read(diag, description, &signature));
  return run_and_report(diag, &plan, (int)seeds, label, record);
}

// --- Input sets ----------------------------------------------------------------------------------

// A line for each seed, as `verify --in-set` takes it: an input that was left out is empty.
static tes_status_t list_sets(tes_diag_t* diag, const char* folder, int seeds, size_t inputs) {
  tes_text_t sets = {.arena = diag->arena};
  for (int seed = 0; seed < seeds; ++seed) {
    for (size_t i = 0; i < inputs; ++i) {
      const char* path = tes_external_input_path(diag->arena, folder, seed, i);
      tes_text_printf(&sets, "%s%s", i ? "," : "", tes_file_exists(path) ? path : "");
    }
    tes_text_puts(&sets, "\n");
  }
  return tes_file_write(diag, tes_path_join(diag->arena, folder, "sets.txt"), sets.data, sets.size);
}

tes_status_t tes_cli_inputs(tes_diag_t* diag, int argc, char** argv) {
  const char *description = NULL, *generator = NULL, *folder = NULL;
  int64_t seeds = 1;
  tes_signature_t signature;
  tes_external_t external = {environment("TESSERA_PYTHON", "python3"), .signature = &signature};
  const tes_flag_t flags[] = {
      {"--generator", "FILE.py", "defines generate(rng, shapes)", .required = true,
       .string = &generator},
      {"-o", "DIR", "where to write", .required = true, .string = &folder},
      {"--seeds", "N", "how many sets", .min = 1, .max = MAX_SEEDS, .integer = &seeds},
      {"-I", "DIR", "an import root of the generator", .list = &external.import_roots},
  };
  const tes_syntax_t syntax = {
      .usage = "inputs NAME.json --generator FILE.py [--seeds N] -o DIR",
      .about =
          "Writes seeded input sets, and DIR/sets.txt with a `verify --in-set` value for each.",
      .flags = flags,
      .flag_count = TES_COUNT(flags),
      .file = &description,
  };
  TES_PARSE_FLAGS(diag, &syntax, argc, argv);
  TES_TRY(tes_signature_read(diag, description, &signature));
  TES_TRY(tes_directory_create(diag, folder));
  TES_TRY(tes_external_generate(diag, &external, generator, 0, (int)seeds, folder));
  return list_sets(diag, folder, (int)seeds, signature.inputs.count);
}
