// One source's cost, as `cost` reports it and `tune` ranks it.

#ifndef TESSERA_CLI_COSTING_H_
#define TESSERA_CLI_COSTING_H_

#include <jansson.h>

#include "src/driver/unit.h"

// The source is for a TPU, and `inputs` are those of --in. The compiler's refusal is TES_FINDING.
// That and TES_OK give a report, which the caller releases; any other status gives none.
// `out_is_toolless` tells that the failure is this machine's, and would befall any source.
tes_status_t tes_cli_find_cost(tes_diag_t* diag, tes_source_t source, tes_words_t inputs,
                               json_t** out_report, bool* out_is_toolless);

#endif  // TESSERA_CLI_COSTING_H_
