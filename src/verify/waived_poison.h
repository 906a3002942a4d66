// Poison names one origin for each element, so a waived read can hide another that reaches the same
// elements. The program is therefore traced again with the waived reads set aside, until a trace
// shows no new one.

#ifndef TESSERA_VERIFY_WAIVED_POISON_H_
#define TESSERA_VERIFY_WAIVED_POISON_H_

#include "src/verify/verification.h"

// Starts from `trace`, and adds to `findings` what the further traces show and no waiver covers.
// Gives the last whole trace, which lives in `arena` unless it is `trace`. In it, a load whose
// overrun is waived reads all that it takes of its array.
const tes_trace_t* tes_waived_poison_look_behind(tes_verification_t* verification,
                                                 const tes_verify_input_t* input,
                                                 const tes_trace_t* trace, tes_arena_t* arena,
                                                 tes_findings_t* findings);

#endif  // TESSERA_VERIFY_WAIVED_POISON_H_
