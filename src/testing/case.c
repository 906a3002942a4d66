#include "src/testing/case.h"

#include "src/base/json.h"
#include "src/base/npy.h"
#include "src/package/binding.h"

bool tes_test_plan_is_seeded(const tes_test_plan_t* plan) {
  return plan->generator || (plan->reference && plan->inputs.count == 0);
}

static tes_status_t check_count(tes_diag_t* diag, const char* role, size_t given, size_t wanted) {
  if (given == 0 || given == wanted) return TES_OK;
  return tes_error(diag, TES_NOWHERE, "the kernel has %zu %s, and the test gives %zu", wanted, role,
                   given);
}

tes_status_t tes_test_plan_check(tes_diag_t* diag, const tes_test_plan_t* plan) {
  const tes_signature_t* signature = plan->host.signature;
  if (!plan->reference == (plan->expected.count == 0)) {
    return tes_error(diag, TES_NOWHERE, "a test needs either expected files or a reference");
  }
  if (plan->generator && (plan->inputs.count || !plan->reference)) {
    return tes_error(diag, TES_NOWHERE,
                     "a generator goes with a reference, and with no input files");
  }
  if (signature->outputs.count == 0) {
    return tes_error(diag, TES_IN_FILE(signature->path), "the kernel has no output to compare");
  }
  TES_TRY(check_count(diag, "inputs", plan->inputs.count, signature->inputs.count));
  return check_count(diag, "outputs", plan->expected.count, signature->outputs.count);
}

static tes_status_t make_inputs(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                                const char* folder, tes_words_t* out_inputs) {
  if (plan->generator) {
    TES_TRY(tes_host_generate(diag, &plan->host, plan->generator, seed, 1, folder));
  }
  const tes_named_shapes_t* arguments = &plan->host.signature->inputs;
  for (size_t i = 0; i < arguments->count; ++i) {
    const char* path = tes_host_input_path(diag->arena, folder, seed, i);
    TES_PUSH(diag->arena, out_inputs, path);
    if (tes_file_exists(path)) continue;
    tes_array_t array;
    TES_TRY(tes_array_allocate(diag, &arguments->items[i].shape, &array));
    tes_array_randomize(&array, (uint64_t)seed << 32 | i);
    tes_bytes_t npy = tes_npy_encode(diag->arena, &array);
    TES_TRY(tes_file_write(diag, path, npy.data, npy.size));
  }
  return TES_OK;
}

// A TPU runs the compiled files themselves, so NAME.json says what ran, if they are its own.
static tes_status_t run_compiled(tes_diag_t* diag, const tes_test_plan_t* plan,
                                 const tes_words_t* inputs, const char* folder,
                                 const char** out_ran) {
  tes_host_t host = plan->host;
  host.python = plan->tpu_python;
  json_auto_t* kernel = NULL;
  tes_files_t files = {0};
  TES_TRY(tes_json_read(diag, host.signature->path, &kernel));
  TES_TRY(tes_binding_read_files(diag, host.signature->path, kernel, &files));
  *out_ran = tes_json_format(diag->arena, kernel).data;
  return tes_host_run_on_tpu(diag, &host, inputs, folder);
}

// The source and its options are the caller's, and need not be what NAME.json was compiled from.
static tes_status_t run_source(tes_diag_t* diag, const tes_test_plan_t* plan,
                               const tes_words_t* inputs, const char* folder,
                               const char** out_ran) {
  tes_arena_t* arena = diag->arena;
  tes_words_t argv = {0};
  for (size_t i = 0; i < plan->run.count; ++i) TES_PUSH(arena, &argv, plan->run.items[i]);
  for (size_t i = 0; i < inputs->count; ++i) {
    TES_PUSH(arena, &argv, "--in");
    TES_PUSH(arena, &argv, inputs->items[i]);
  }
  if (plan->host.signature->chip->family != TES_FAMILY_TPU) {
    TES_PUSH(arena, &argv, plan->on_hardware ? "--on=card" : "--on=emulator");
  }
  TES_PUSH(arena, &argv, "-o");
  TES_PUSH(arena, &argv, folder);
  const char* record = tes_path_join(arena, folder, "ran.json");
  TES_PUSH(arena, &argv, "--record");
  TES_PUSH(arena, &argv, record);
  // An interrupt kills the child outright, so its temporary files go where ours are removed.
  const char* environment[] = {tes_format(arena, "TMPDIR=%s", folder), NULL};
  tes_status_t status = tes_host_run(
      diag, plan->on_hardware ? "the run on a GPU" : "the simulation", argv, environment);
  if (status != TES_OK && !tes_file_exists(record)) return status;
  tes_bytes_t ran;
  TES_TRY(tes_file_read(diag, record, TES_MAX_JSON_BYTES, &ran));
  *out_ran = ran.data;
  return status;
}

static tes_status_t compare_output(tes_diag_t* diag, const tes_test_plan_t* plan, size_t index,
                                   const char* folder) {
  const tes_named_shape_t* output = &plan->host.signature->outputs.items[index];
  const char* actual_path = tes_format(diag->arena, "%s/out%zu.npy", folder, index);
  const char* expected_path = plan->reference
                                  ? tes_format(diag->arena, "%s/expected%zu.npy", folder, index)
                                  : plan->expected.items[index];
  tes_array_t actual, expected;
  TES_TRY(tes_npy_read_as(diag, actual_path, output->name, &output->shape, &actual));
  TES_TRY(tes_npy_read(diag, expected_path, output->shape.dtype, &expected));
  return tes_array_compare(diag, output->name, &actual, &expected, plan->tolerance);
}

static tes_status_t run_in(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                           const char* folder, const char** out_ran) {
  tes_words_t inputs = plan->inputs;
  if (tes_test_plan_is_seeded(plan)) TES_TRY(make_inputs(diag, plan, seed, folder, &inputs));
  bool on_tpu = plan->on_hardware && plan->host.signature->chip->family == TES_FAMILY_TPU;
  TES_TRY((on_tpu ? run_compiled : run_source)(diag, plan, &inputs, folder, out_ran));
  if (plan->reference) {
    TES_TRY(tes_host_reference(diag, &plan->host, plan->reference, &inputs, folder));
  }
  tes_status_t worst = TES_OK;
  for (size_t i = 0; i < plan->host.signature->outputs.count; ++i) {
    tes_status_t status = compare_output(diag, plan, i, folder);
    worst = TES_MAX(worst, status);
  }
  return worst;
}

tes_status_t tes_test_case_run(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                               const char** out_ran) {
  tes_temporary_t folder;
  TES_TRY(tes_temporary_create(diag, &folder));
  tes_status_t status = run_in(diag, plan, seed, folder.path, out_ran);
  tes_temporary_remove(&folder);
  return status;
}
