// `promela`: prints the model that the full engine would search.

#include <stdio.h>

#include "src/cli/commands.h"
#include "src/cli/load.h"
#include "src/cli/model_flags.h"
#include "src/cli/worker.h"

tes_status_t tes_cli_promela(tes_diag_t* diag, int argc, char** argv) {
  tes_model_flags_t model = {0};
  const tes_flag_t own[] = {TES_MODEL_FLAGS(&model)};
  const tes_syntax_t syntax = {
      .usage = "promela FILE --target T",
      .about = "Prints the full model, for use with SPIN by hand.",
      .flags = own,
      .flag_count = TES_COUNT(own),
  };
  tes_source_flags_t flags;
  TES_PARSE_SOURCE_FLAGS(diag, syntax, argc, argv, &flags);
  tes_worker_t worker = {0};
  tes_proof_options_t options = {.host = tes_worker_callback(&worker)};
  tes_cli_path_sets_t sets;
  TES_TRY(tes_model_flags_apply(diag, &model, flags.inputs, &options, &sets));
  if (sets.count > 1) return tes_error(diag, TES_NOWHERE, "a model is of one input set");
  tes_unit_t unit;
  tes_arrays_t inputs;
  const char* text = NULL;
  tes_status_t status = tes_cli_load(diag, &flags.source, TES_LOAD_TO_VERIFY, &unit);
  if (status == TES_OK) status = tes_cli_read_inputs(&unit, sets.items[0], &inputs);
  if (status == TES_OK) status = tes_unit_promela(&unit, &options, inputs, &text);
  tes_worker_stop(&worker);
  tes_unit_destroy(&unit);
  if (status == TES_OK) fputs(text, stdout);
  return status;
}
