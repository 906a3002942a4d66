// One combination of parameters for `tune`: whether it is kept, and how fast it is.

#ifndef TESSERA_CLI_CANDIDATE_H_
#define TESSERA_CLI_CANDIDATE_H_

#include <jansson.h>

#include "src/cli/proving.h"

typedef enum {
  TES_CANDIDATE_RANKED,
  TES_CANDIDATE_UNRANKED,  // proved and built, but there is neither an estimate nor a card
  TES_CANDIDATE_NOT_PROVED,
  TES_CANDIDATE_REFUSED,  // by Tessera, the TPU compiler, ptxas or the card
} tes_candidate_outcome_t;

typedef struct {
  tes_defines_t settings;
  tes_candidate_outcome_t outcome;
  const char* reason;  // one line, unless it is ranked
  double seconds;      // an estimate for a TPU
  json_t* cost;        // a TPU's report, which the caller releases; or NULL
  bool is_loaded;      // its source, at least, was accepted
} tes_candidate_t;

// Proves, builds and measures the request's source with `settings` over its own parameters. It
// fails only for what would befall every combination, such as a missing tool or a misspelt name.
tes_status_t tes_candidate_try(tes_diag_t* diag, const tes_proof_request_t* request, bool has_card,
                               tes_defines_t settings, tes_candidate_t* out_candidate);

#endif  // TESSERA_CLI_CANDIDATE_H_
