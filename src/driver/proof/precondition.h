// The proof of a program that has a precondition. docs/valid-inputs.md is its manual.
//
// The given inputs go first, as in any proof. If their values have mattered, a merged run
// (src/symbolic) then either proves the program for all valid inputs or names one that fails, which
// is checked like a given one. Where it can do neither, valid inputs are drawn and checked.

#ifndef TESSERA_DRIVER_PROOF_PRECONDITION_H_
#define TESSERA_DRIVER_PROOF_PRECONDITION_H_

#include "src/driver/proof/prover.h"

// The prover has its sets. One of them that breaks the precondition is an error, as are example
// arguments that do, and a precondition that nothing meets.
tes_status_t tes_precondition_prove(const tes_prover_t* prover, tes_unit_t* unit);

#endif  // TESSERA_DRIVER_PROOF_PRECONDITION_H_
