// Taking a source to the verifier.

#ifndef TESSERA_DRIVER_PROVE_H_
#define TESSERA_DRIVER_PROVE_H_

#include "src/driver/unit.h"
#include "src/verify/verify.h"

typedef struct {
  tes_verify_options_t verifier;    // the program's name, its target and the tools are filled in
  TES_VEC(tes_words_t) input_sets;  // each as tes_unit_read_inputs takes it; at least one
  bool adds_examples;               // the example arguments are one more set, if they have values
  bool hashes_code;                 // for the JSON report; it costs a compilation
} tes_proof_options_t;

// Leaves a verification that is ready for tes_verify_finish. What cannot be modelled is part of its
// verdict, and no failure.
tes_status_t tes_source_verify(tes_diag_t* diag, const tes_source_t* source,
                               const tes_proof_options_t* options,
                               tes_verification_t** out_verification);

// Shows `visit` the trace of the first input set, which lasts only for that call.
typedef tes_status_t (*tes_table_visitor_t)(tes_diag_t* diag, const tes_verify_options_t* options,
                                            const tes_trace_t* trace, void* context);
tes_status_t tes_source_trace(tes_diag_t* diag, const tes_source_t* source,
                              const tes_proof_options_t* options, tes_table_visitor_t visit,
                              void* context);

// The full model, for the first input set.
tes_status_t tes_source_promela(tes_diag_t* diag, const tes_source_t* source,
                                const tes_proof_options_t* options, const char** out_model);

#endif  // TESSERA_DRIVER_PROVE_H_
