// What precondition.c and samples.c share: valid inputs, and how they are checked.

#ifndef TESSERA_DRIVER_PROOF_VALID_SETS_H_
#define TESSERA_DRIVER_PROOF_VALID_SETS_H_

#include "src/driver/proof/prover.h"
#include "src/symbolic/inputs/sampler.h"
#include "src/symbolic/run/symbolic.h"

typedef struct {
  const tes_prover_t* prover;
  tes_unit_t* unit;
  const tes_precondition_t* precondition;
  bool* is_read;      // by input: the precondition reads it
  bool* is_varied;    // by input: it is of integers, and the precondition or control reads it
  tes_arrays_t base;  // a valid input, from which others differ only in what is varied
} tes_valid_sets_t;

tes_valid_sets_t tes_valid_sets_create(const tes_prover_t* prover, tes_unit_t* unit);

typedef enum { TES_MEETS_IT, TES_BREAKS_IT, TES_LACKS_VALUES, TES_CANNOT_TELL } tes_validity_t;

tes_validity_t tes_valid_sets_judge(const tes_valid_sets_t* valid, tes_arrays_t inputs);

// The input that a solver has chosen, in which what it has left open is 0. It may not have been
// told all of the precondition, such as that a large table's entries differ; one input then keeps
// its base's values. False if that gives no valid input either.
bool tes_valid_sets_apply(const tes_valid_sets_t* valid, tes_settings_t settings,
                          tes_arrays_t* out_inputs);

// Destroy the sampler whatever this returns.
tes_status_t tes_valid_sets_sampler(const tes_valid_sets_t* valid, tes_arrays_t base,
                                    tes_sampler_t** out_sampler);

// A set whose findings show its inputs. `name` may be NULL.
tes_input_set_t tes_valid_sets_make(const tes_valid_sets_t* valid, const char* name,
                                    tes_arrays_t inputs, tes_input_origin_t origin);

// Checks one set in the order and the split of the text; and also in the others.
tes_status_t tes_valid_sets_check_first(const tes_valid_sets_t* valid, tes_input_set_t set);
tes_status_t tes_valid_sets_check(const tes_valid_sets_t* valid, tes_input_sets_t sets);

// The program in the order and the split of `prover`, for a merged run.
tes_symbolic_problem_t tes_valid_sets_problem(const tes_prover_t* prover);

// samples.c. Draws inputs and checks them, until there is a finding.
tes_status_t tes_valid_sets_sample(const tes_valid_sets_t* valid);

#endif  // TESSERA_DRIVER_PROOF_VALID_SETS_H_
