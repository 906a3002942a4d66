// What a verdict says of a program's inputs, if the program has a precondition. The verifier still
// sees only traces. Whoever chooses their inputs follows its progress here, and tells it what the
// traces stand for.

#ifndef TESSERA_VERIFY_INPUT_SCOPE_H_
#define TESSERA_VERIFY_INPUT_SCOPE_H_

#include "src/verify/verify.h"

// `text` is the precondition as its author wrote it.
void tes_verify_require(tes_verification_t* verification, tes_loc_t loc, const char* text);

// What it took a solver to show that no valid input has a fault.
typedef struct {
  const char* solver;  // its name and version
  int64_t cases;
  int64_t questions;
  int64_t conflicts;
} tes_solver_work_t;

// Widens an `ok` from the inputs that were given to all that are valid.
void tes_verify_cover_valid_inputs(tes_verification_t* verification, tes_solver_work_t work);

// Warns that the verdict holds only for the inputs that were tried. `reason` is a clause.
void tes_verify_lack_proof(tes_verification_t* verification, tes_loc_t loc, const char* reason);

typedef struct {
  bool depends_on_inputs;
  bool is_incomplete;     // a part of the program was left out
  bool has_equal_writes;  // that were accepted
  int waivers_used;
  int64_t arms_reached;
  int64_t arms_unreached;
  int64_t events;
  tes_verdict_t gravest;              // finding; TES_VERDICT_OK if there is none
  const tes_verify_arrays_t* inputs;  // that it was found with, or NULL
} tes_verify_progress_t;

tes_verify_progress_t tes_verify_progress(const tes_verification_t* verification);

// Whether the traces have an arm at this place which none of them has reached in every copy.
bool tes_verify_is_unreached(const tes_verification_t* verification, tes_loc_t loc,
                             const char* arm);

// Whether a waiver that a trace has used covers every finding of this kind at `loc` on that buffer.
bool tes_verify_is_waived(const tes_verification_t* verification, tes_verdict_t kind,
                          const tes_loc_t* loc, const char* buffer);

// Sets the findings aside, so that the same fault can be found again with a simpler input. If no
// others have taken their place when the verification finishes, those set aside last come back.
void tes_verify_set_findings_aside(tes_verification_t* verification);

#endif  // TESSERA_VERIFY_INPUT_SCOPE_H_
