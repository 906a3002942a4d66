#include "src/cli/model_flags.h"

#include <string.h>

static tes_words_t split_at_commas(tes_arena_t* arena, const char* text) {
  tes_words_t words = {0};
  do {
    size_t length = strcspn(text, ",");
    TES_PUSH(arena, &words, tes_arena_copy(arena, text, length));
    text += length;
  } while (*text++);
  return words;
}

tes_status_t tes_model_flags_apply(tes_diag_t* diag, const tes_model_flags_t* model,
                                   tes_words_t inputs, tes_proof_options_t* options,
                                   tes_cli_path_sets_t* out_sets) {
  *out_sets = (tes_cli_path_sets_t){0};
  options->verifier.launches = (int)model->launches;
  if (model->dma_order &&
      !tes_dma_order_from_name(model->dma_order, &options->verifier.dma_order)) {
    return tes_error(diag, TES_NOWHERE, "--dma-order is any or route, not '%s'", model->dma_order);
  }
  options->adds_examples = inputs.count == 0 && model->input_sets.count > 0;
  if (inputs.count > 0 || model->input_sets.count == 0) {
    TES_PUSH(diag->arena, out_sets, inputs);
  }
  for (size_t i = 0; i < model->input_sets.count; i++) {
    const char* text = model->input_sets.items[i];
    tes_words_t paths = {0};
    TES_PUSH(diag->arena, &paths, text);
    if (!tes_is_directory(text)) paths = split_at_commas(diag->arena, text);
    TES_TRY(tes_cli_expand_input_folders(diag, &paths));
    TES_PUSH(diag->arena, out_sets, paths);
  }
  return TES_OK;
}
