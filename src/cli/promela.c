#include <stdio.h>

#include "src/cli/commands.h"
#include "src/cli/model_flags.h"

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
  tes_proof_options_t options = {0};
  TES_TRY(tes_model_flags_apply(diag, &model, flags.inputs, &options));
  if (options.input_sets.count > 1) {
    return tes_error(diag, TES_NOWHERE, "a model is of one input set");
  }
  const char* text = NULL;
  TES_TRY(tes_source_promela(diag, &flags.source, &options, &text));
  fputs(text, stdout);
  return TES_OK;
}
