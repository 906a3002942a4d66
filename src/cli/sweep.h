// `verify --sweep`: a proof for each combination of parameters, and a table of their verdicts.
// docs/command-line.md says what becomes of each of `verify`'s outputs.
//
// Each combination has diagnostics and an arena of its own, so memory grows only by its reports.

#ifndef TESSERA_CLI_SWEEP_H_
#define TESSERA_CLI_SWEEP_H_

#include "src/cli/proving.h"

// Each of `axes` is NAME=A,B,... The status is the gravest of the combinations'.
tes_status_t tes_cli_sweep(tes_diag_t* diag, const tes_proof_request_t* request, tes_words_t axes);

#endif  // TESSERA_CLI_SWEEP_H_
