// Which sets of inputs a proof covers, and what reports call them.

#ifndef TESSERA_DRIVER_PROOF_INPUT_SETS_H_
#define TESSERA_DRIVER_PROOF_INPUT_SETS_H_

#include "src/driver/analysis/analysis.h"
#include "src/driver/prove.h"

// The sets to check: those that are given, or else the example arguments. Each has an array for
// every input, and a name unless it is the only one.
//
// If the options add them, the example arguments come first, unless they are among the given sets
// or their values cannot matter. If control reads one that is a bare shape, they are left out too,
// and the verdict gets a remark.
tes_status_t tes_input_sets_choose(const tes_analysis_t* analysis, tes_input_sets_t given,
                                   const tes_proof_options_t* options,
                                   tes_verification_t* verification, tes_input_sets_t* out_sets);

#endif  // TESSERA_DRIVER_PROOF_INPUT_SETS_H_
