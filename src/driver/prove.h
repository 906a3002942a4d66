// Proving a program: recording the traces that a verdict needs, and handing each to the verifier.
//
// The verifier covers every schedule of one trace. What else can vary is covered here, with a trace
// for each:
//
// - each set of inputs;
// - within that, each course of the host through conditions that cannot be computed;
// - all of those again in each extreme order that XLA may give a Pallas program's steps;
// - and again, in the order of the text, for each other way in which cores may split a grid.
//
// Most programs have one trace. Further courses, orders and splits are left out once there is a
// finding. A trace with an unwritten read costs a second run, which follows the poison. One in
// which two writes race costs a run that follows stamps, and perhaps one that computes them.
//
// With a precondition, further input sets are solved for or drawn; see proof/precondition.h.
//
// A launch of PTX adds a trace for each kind of cluster, once for all launches that are alike.
//
// A kernel that is not modelled gets a stand-in, so that the others are still checked. A launch
// that turns out to be inconclusive as it runs gets one in a new trace. Where the host is
// inconclusive, what came before is searched.
//
// A proof begins before its unit is loaded, since a source that cannot be modelled has a verdict
// too:
//
//   TES_TRY(tes_proof_begin(diag, &source, &options, &proof));
//   status = tes_unit_load(diag, &source, TES_LOAD_TO_VERIFY, &unit);
//   if (status == TES_OK) status = tes_proof_check(&proof, &unit, sets);
//   tes_unit_destroy(&unit);
//   TES_TRY(tes_proof_end(&proof, status, &verification));

#ifndef TESSERA_DRIVER_PROVE_H_
#define TESSERA_DRIVER_PROVE_H_

#include "src/driver/host.h"
#include "src/driver/inputs.h"
#include "src/verify/verify.h"

typedef struct {
  tes_verify_options_t verifier;  // with the tools' paths; the name and the target are filled in
  tes_host_callback_t host;
  bool adds_examples;   // the example arguments are one more set, if their values can matter
  bool hashes_code;     // for the JSON report; it costs a compilation
  int64_t max_courses;  // of one input set; 0 for the default
  int64_t max_orders;   // likewise
  // For a program with a precondition. 0 stands for each default.
  int64_t samples;        // how many inputs to draw if there is no proof; negative for none
  uint64_t seed;          // of those draws
  int64_t max_conflicts;  // of the solver, in the whole proof; negative to try no proof
} tes_proof_options_t;

typedef struct {
  const char* name;     // in reports, if there are several sets; NULL for the example arguments
  tes_arrays_t arrays;  // see inputs.h; only those that control reads need values
  // The driver sets these, for a program with a precondition.
  const tes_verify_arrays_t* shown;
  tes_input_origin_t origin;
} tes_input_set_t;

typedef TES_VEC(tes_input_set_t) tes_input_sets_t;

// Its fields are private. It owns nothing outside the diagnostics' arena.
typedef struct {
  tes_diag_t* diag;
  tes_proof_options_t options;
  tes_verification_t* verification;
  size_t first_message;  // of those that came after it began
} tes_proof_t;

// Looks only at the source's name and chip.
tes_status_t tes_proof_begin(tes_diag_t* diag, const tes_source_t* source,
                             const tes_proof_options_t* options, tes_proof_t* out_proof);

// Call it once. With no sets, the example arguments are the only one. A finding is no failure here:
// it goes into the verdict. The unit's steps are reordered meanwhile, and then put back.
tes_status_t tes_proof_check(const tes_proof_t* proof, tes_unit_t* unit, tes_input_sets_t sets);

// `status` is how the work since tes_proof_begin ended. If that is TES_INCONCLUSIVE, its errors
// move from the diagnostics into the verdict. Any other failure is returned. Otherwise this gives a
// verification that is ready for tes_verify_finish.
tes_status_t tes_proof_end(const tes_proof_t* proof, tes_status_t status,
                           tes_verification_t** out_verification);

// The inputs with which the first finding of a program with a precondition was found: an array or a
// bare shape for each, in the diagnostics' arena. Empty if there is no such finding.
tes_arrays_t tes_proof_counterexample(const tes_proof_t* proof);

// The first trace that a proof for these inputs would check, in the diagnostics' arena. Use it
// while the unit lives. This needs no tool.
tes_status_t tes_unit_trace(const tes_unit_t* unit, const tes_proof_options_t* options,
                            tes_arrays_t inputs, tes_trace_t** out_trace);

// The full model of that trace, for use with SPIN by hand.
tes_status_t tes_unit_promela(const tes_unit_t* unit, const tes_proof_options_t* options,
                              tes_arrays_t inputs, const char** out_model);

#endif  // TESSERA_DRIVER_PROVE_H_
