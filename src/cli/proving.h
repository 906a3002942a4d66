// One proof as `verify` was asked for it, which a sweep repeats with other parameters.

#ifndef TESSERA_CLI_PROVING_H_
#define TESSERA_CLI_PROVING_H_

#include "src/cli/input_files.h"

typedef struct {
  tes_source_t source;
  tes_proof_options_t options;  // without the tools and the callbacks
  tes_cli_path_sets_t input_paths;

  // Where the verdict goes, besides `options.verifier.html_path`. A path may be NULL.
  bool prints_json;
  const char* proof_path;
  const char* counterexample_path;
} tes_proof_request_t;

// Gives a verification that is ready for tes_verify_finish, and the inputs that fail, if there are
// any to save. On a terminal it shows its progress.
tes_status_t tes_cli_prove(tes_diag_t* diag, const tes_proof_request_t* request,
                           tes_verification_t** out_verification, tes_arrays_t* out_counterexample);

// Does nothing if `path` is NULL.
tes_status_t tes_cli_write_report(tes_diag_t* diag, const char* path, const char* text);

#endif  // TESSERA_CLI_PROVING_H_
