// Which sets of inputs a proof covers, and what reports call them.

#ifndef TESSERA_DRIVER_PROOF_INPUT_SETS_H_
#define TESSERA_DRIVER_PROOF_INPUT_SETS_H_

#include "src/driver/analysis/analysis.h"
#include "src/driver/prove.h"

// The options, with the example arguments as a first set if they are to be added and can matter.
// Where control reads one that is a bare shape, the verdict gets a remark instead.
tes_proof_options_t tes_input_sets_complete(const tes_analysis_t* analysis,
                                            tes_proof_options_t options,
                                            tes_verification_t* verification);

// NULL for the only set.
const char* tes_input_set_name(tes_arena_t* arena, const tes_proof_options_t* options,
                               size_t index);

#endif  // TESSERA_DRIVER_PROOF_INPUT_SETS_H_
