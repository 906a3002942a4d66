#include "src/cli/costing.h"

#include <string.h>

#include "src/cli/input_files.h"
#include "src/cli/load.h"
#include "src/cli/tpu_compiler.h"
#include "src/cli/worker.h"
#include "src/cost/cost.h"
#include "src/driver/identity.h"
#include "src/driver/profile.h"

// A refusal without a line, such as for VMEM, goes to the kernel whose name in it is the longest.
static tes_loc_t place_of_kernel(const tes_unit_t* unit, const char* refusal) {
  const tes_steps_t* steps = &unit->program.steps;
  tes_loc_t loc = TES_IN_FILE(unit->source->path);
  size_t longest = 0;
  for (size_t i = 0; i < steps->count; i++) {
    const tes_kernel_t* kernel = steps->items[i].kernel;
    if (!kernel) continue;
    size_t length = strstr(refusal, kernel->name) ? strlen(kernel->name) : 0;
    if (length > longest || (!loc.line && unit->program.kernels.count == 1)) loc = kernel->loc;
    longest = TES_MAX(longest, length);
  }
  return loc;
}

// What the machine cannot count is only a warning, since what the compiler says stands without it.
static tes_status_t count(const tes_unit_t* unit, tes_arrays_t inputs, tes_profiles_t* out_profiles,
                          bool* out_has_counts) {
  tes_diag_t* diag = unit->diag;
  size_t first = diag->messages.count;
  tes_worker_t worker = {0};
  tes_status_t status = tes_unit_profile(unit, tes_worker_callback(&worker), inputs, out_profiles);
  tes_worker_stop(&worker);
  *out_has_counts = status == TES_OK;
  if (status != TES_INCONCLUSIVE) return status;
  tes_message_t reason = diag->messages.items[first];
  tes_diag_rewind(diag, first);
  tes_diag_printf(diag, TES_SEVERITY_WARNING, reason.loc, "there is no estimate: %s", reason.text);
  return TES_OK;
}

static json_t* start_report(const tes_unit_t* unit, const tes_tpu_build_t* build) {
  json_t* report = json_pack("{so?}", "name", json_string(unit->source->name));
  json_object_update_new(report, tes_unit_identity(unit));
  json_object_set_new(report, "libtpu", json_string(build->version));
  json_object_set_new(report, "refusal",
                      build->refusal ? json_string(build->refusal) : json_null());
  return report;
}

static tes_status_t find_cost(const tes_unit_t* unit, tes_words_t paths, json_t** out_report,
                              bool* out_is_toolless) {
  tes_diag_t* diag = unit->diag;
  const tes_chip_t* chip = unit->source->chip;
  tes_arrays_t inputs;
  TES_TRY(tes_cli_read_inputs(unit, paths, &inputs));
  tes_files_t files = {0};
  TES_TRY(tes_unit_compile(unit, NULL, &files));
  tes_tpu_build_t build;
  tes_status_t status = tes_tpu_compiler_run(diag, chip, tes_mesh_devices(&unit->program.mesh),
                                             files.items[0].contents, &build);
  *out_is_toolless = status == TES_INVALID;
  TES_TRY(status);
  if (build.refusal) {
    *out_report = start_report(unit, &build);
    return tes_cost_report_refusal(diag, build.refusal, place_of_kernel(unit, build.refusal));
  }
  tes_profiles_t profiles = {0};
  bool has_counts = false;
  TES_TRY(count(unit, inputs, &profiles, &has_counts));
  tes_cost_t cost;
  TES_TRY(tes_cost_estimate(diag, chip, build.schedules, profiles, has_counts, &cost));
  *out_report = start_report(unit, &build);
  tes_cost_describe(&cost, *out_report);
  return TES_OK;
}

tes_status_t tes_cli_find_cost(tes_diag_t* diag, tes_source_t source, tes_words_t inputs,
                               json_t** out_report, bool* out_is_toolless) {
  *out_report = NULL;
  *out_is_toolless = false;
  tes_unit_t unit;
  tes_status_t status = tes_cli_load(diag, &source, TES_LOAD_TO_SHIP, &unit);
  if (status == TES_OK) status = find_cost(&unit, inputs, out_report, out_is_toolless);
  tes_unit_destroy(&unit);
  return status;
}
