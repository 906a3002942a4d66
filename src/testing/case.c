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
  const tes_signature_t* signature = plan->external.signature;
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

// --- Inputs --------------------------------------------------------------------------------------

// Leaves alone the inputs that the generator leaves out.
static tes_status_t generate_in(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                                const char* folder, tes_array_t* inputs) {
  TES_TRY(tes_external_generate(diag, &plan->external, plan->generator, seed, 1, folder));
  const tes_named_shapes_t* arguments = &plan->external.signature->inputs;
  for (size_t i = 0; i < arguments->count; ++i) {
    const tes_named_shape_t* argument = &arguments->items[i];
    const char* path = tes_external_input_path(diag->arena, folder, seed, i);
    if (!tes_file_exists(path)) continue;
    TES_TRY(tes_npy_read_as(diag, path, argument->name, &argument->shape, &inputs[i]));
  }
  return TES_OK;
}

static tes_status_t make_inputs(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                                tes_test_inputs_t* out_inputs) {
  tes_arrays_t* inputs = &out_inputs->arrays;
  const tes_named_shapes_t* arguments = &plan->external.signature->inputs;
  for (size_t i = 0; i < arguments->count; ++i) TES_PUSH(diag->arena, inputs, (tes_array_t){0});
  if (plan->generator) {
    tes_temporary_t folder;
    TES_TRY(tes_temporary_create(diag, &folder));
    tes_status_t status = generate_in(diag, plan, seed, folder.path, inputs->items);
    tes_temporary_remove(&folder);
    TES_TRY(status);
  }
  bool* is_random = TES_NEW_ARRAY(diag->arena, bool, arguments->count);
  for (size_t i = 0; i < arguments->count; ++i) {
    if (inputs->items[i].data) continue;
    is_random[i] = true;
    out_inputs->is_random = is_random;
    TES_TRY(tes_array_allocate(diag, &arguments->items[i].shape, &inputs->items[i]));
    tes_test_randomize(&inputs->items[i], (uint64_t)seed << 32 | i);
  }
  return TES_OK;
}

// The inputs as files, for an external program.
static tes_status_t save_inputs(tes_diag_t* diag, const tes_test_inputs_t* inputs,
                                const char* folder, tes_words_t* out_paths) {
  *out_paths = inputs->paths;
  for (size_t i = 0; i < inputs->arrays.count; ++i) {
    TES_PUSH(diag->arena, out_paths, tes_format(diag->arena, "%s/in%zu.npy", folder, i));
  }
  return tes_npy_write_all(diag, folder, "in", inputs->arrays.items, inputs->arrays.count);
}

// --- Running and comparing -----------------------------------------------------------------------

bool tes_test_plan_is_on_tpu(const tes_test_plan_t* plan) {
  return plan->on_hardware && plan->external.signature->chip->family == TES_FAMILY_TPU;
}

// A TPU runs the compiled files themselves, so NAME.json says what ran, if they are its own.
static tes_status_t run_on_tpu(tes_diag_t* diag, const tes_test_plan_t* plan,
                               const tes_words_t* inputs, const char* folder,
                               tes_test_outcome_t* outcome) {
  tes_external_t external = plan->external;
  external.python = plan->tpu_python;
  const tes_signature_t* signature = external.signature;
  json_auto_t* kernel = NULL;
  tes_files_t files = {0};
  TES_TRY(tes_json_read(diag, signature->path, &kernel));
  TES_TRY(tes_binding_read_files(diag, signature->path, kernel, &files));
  outcome->identity = json_incref(kernel);
  TES_TRY(tes_external_run_on_tpu(diag, &external, inputs, folder));
  for (size_t i = 0; i < signature->outputs.count; ++i) {
    const tes_named_shape_t* output = &signature->outputs.items[i];
    const char* path = tes_format(diag->arena, "%s/out%zu.npy", folder, i);
    tes_array_t array;
    TES_TRY(tes_npy_read_as(diag, path, output->name, &output->shape, &array));
    TES_PUSH(diag->arena, &outcome->outputs, array);
  }
  return TES_OK;
}

static tes_status_t compare_output(tes_diag_t* diag, const tes_test_plan_t* plan,
                                   tes_arrays_t outputs, size_t index, const char* folder) {
  const tes_signature_t* signature = plan->external.signature;
  const tes_named_shape_t* output = &signature->outputs.items[index];
  const tes_array_t* actual = index < outputs.count ? &outputs.items[index] : NULL;
  if (!actual || !tes_shape_equal(&actual->shape, &output->shape)) {
    return tes_error(diag, TES_IN_FILE(signature->path), "%s is %s, but the source gave %s",
                     output->name, tes_shape_format(diag->arena, &output->shape),
                     actual ? tes_shape_format(diag->arena, &actual->shape) : "no such output");
  }
  const char* expected_path = plan->reference
                                  ? tes_format(diag->arena, "%s/expected%zu.npy", folder, index)
                                  : plan->expected.items[index];
  tes_array_t expected;
  TES_TRY(tes_npy_read(diag, expected_path, output->shape.dtype, &expected));
  return tes_test_compare(diag, output->name, actual, &expected, plan->tolerance);
}

// The part of a case that needs files: the run, if it is on a TPU, and the reference.
static tes_status_t finish_in(tes_diag_t* diag, const tes_test_plan_t* plan,
                              const tes_test_inputs_t* inputs, const char* folder,
                              tes_test_outcome_t* outcome) {
  tes_words_t paths;
  TES_TRY(save_inputs(diag, inputs, folder, &paths));
  if (tes_test_plan_is_on_tpu(plan)) TES_TRY(run_on_tpu(diag, plan, &paths, folder, outcome));
  if (plan->reference) {
    TES_TRY(tes_external_reference(diag, &plan->external, plan->reference, &paths, folder));
  }
  tes_status_t worst = TES_OK;
  for (size_t i = 0; i < plan->external.signature->outputs.count; ++i) {
    tes_status_t status = compare_output(diag, plan, outcome->outputs, i, folder);
    worst = TES_MAX(worst, status);
  }
  return worst;
}

static tes_status_t run_case(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                             tes_test_outcome_t* outcome) {
  tes_test_inputs_t inputs = {.paths = plan->inputs, .seed = seed};
  if (tes_test_plan_is_seeded(plan)) TES_TRY(make_inputs(diag, plan, seed, &inputs));
  if (inputs.is_random || !tes_test_plan_is_on_tpu(plan)) {
    TES_TRY(plan->run_source(diag, plan, &inputs, outcome));
  }
  tes_temporary_t folder;
  TES_TRY(tes_temporary_create(diag, &folder));
  tes_status_t status = finish_in(diag, plan, &inputs, folder.path, outcome);
  tes_temporary_remove(&folder);
  return status;
}

tes_status_t tes_test_case_run(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                               json_t** out_ran) {
  tes_test_outcome_t outcome = {0};
  tes_status_t status = run_case(diag, plan, seed, &outcome);
  *out_ran = outcome.identity;
  return status;
}
