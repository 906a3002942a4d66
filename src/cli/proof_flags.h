// The options that decide what a proof accepts and may spend, for `verify` and `tune`.

#ifndef TESSERA_CLI_PROOF_FLAGS_H_
#define TESSERA_CLI_PROOF_FLAGS_H_

#include "src/cli/model_flags.h"

typedef struct {
  tes_proof_options_t options;  // whole once the flags are applied
  tes_model_flags_t model;
  const char* engine;
  const char* max_memory;
  int64_t samples;
  int64_t seed;
  int64_t max_conflicts;
} tes_proof_flags_t;

// Sets the defaults, and gives a syntax that parses these options as well as its own.
tes_syntax_t tes_proof_flags_add(tes_arena_t* arena, tes_proof_flags_t* proof, tes_syntax_t syntax);

// Sets the options, but for those that tes_model_flags_apply does.
tes_status_t tes_proof_flags_apply(tes_diag_t* diag, tes_proof_flags_t* proof);

#endif  // TESSERA_CLI_PROOF_FLAGS_H_
