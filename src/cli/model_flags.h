// The options that decide what is modelled, for `verify` and `promela`.

#ifndef TESSERA_CLI_MODEL_FLAGS_H_
#define TESSERA_CLI_MODEL_FLAGS_H_

#include "src/cli/input_files.h"
#include "src/cli/source_flags.h"

typedef struct {
  int64_t launches;
  const char* dma_order;
  tes_words_t input_sets;
} tes_model_flags_t;

// clang-format off
#define TES_MODEL_FLAGS(model)                                                                    \
  {"--launches", "N", "run the program N times in a row", .min = 1, .max = 1024,                  \
   .integer = &(model)->launches},                                                                \
  {"--dma-order", "any|route", "with route, remote DMAs between two cores keep their order",      \
   .string = &(model)->dma_order},                                                                \
  {"--in-set", "A.npy,B.npy", "one more set of inputs; an empty entry keeps the example or shape", \
   .list = &(model)->input_sets}
// clang-format on

// Sets the options, and gives the files of each input set. `inputs` are those of --in, which make
// the first set, even an empty one, unless only --in-set is given.
tes_status_t tes_model_flags_apply(tes_diag_t* diag, const tes_model_flags_t* model,
                                   tes_words_t inputs, tes_proof_options_t* options,
                                   tes_cli_path_sets_t* out_sets);

#endif  // TESSERA_CLI_MODEL_FLAGS_H_
