// Equal writes: which racing writes are shown to hold the same bits, and which of them are
// accepted.
//
// Two writes are equal if the trace's writer gives them the same stamps wherever they overlap
// (src/trace/contents.h). Stamps describe one run. They hold for every schedule if each read finds
// the same in all of them, and a search in which no ordering breaks shows just that, by induction:
// a read follows all of a group of equal writes, and comes before any write after those.
//
// Where an ordering does break, or is waived, the buffer is racy: what is read from it is then
// equal to nothing, and whatever had been accepted is considered anew. Buffers go by their names
// here, as a search reports only one race for all the steps and devices that run two lines.
//
// The writer is asked only after two writes have been found to race; first without the inputs'
// values, and with them only if that shows nothing.

#ifndef TESSERA_VERIFY_EQUAL_WRITES_H_
#define TESSERA_VERIFY_EQUAL_WRITES_H_

#include "src/verify/verification.h"

typedef struct tes_equal_writes_t tes_equal_writes_t;

// For the rounds of one proof. `written` is the trace as its writer left it.
tes_equal_writes_t* tes_equal_writes_create(tes_arena_t* arena, tes_verification_t* verification,
                                            const tes_verify_input_t* input,
                                            const tes_trace_t* written);
void tes_equal_writes_destroy(tes_equal_writes_t* equal);

// Call it before a round's problem is analysed. The result is NULL while nothing is accepted.
const tes_equality_t* tes_equal_writes_begin_round(tes_equal_writes_t* equal,
                                                   const tes_problem_t* problem);

// What a read finds in this buffer may depend on the schedule.
void tes_equal_writes_distrust(tes_equal_writes_t* equal, const char* buffer);

// Takes in a round's broken orderings. True if the round leant on something that they disprove, and
// so must be repeated.
bool tes_equal_writes_review(tes_equal_writes_t* equal, const tes_orderings_t* broken);

// For a finding about a broken ordering that no waiver covers. If it is a race of two writes, this
// says in the finding whether they are equal. True if they are newly accepted in its place, and the
// round must be repeated.
bool tes_equal_writes_judge(tes_equal_writes_t* equal, const tes_ordering_t* ordering,
                            tes_finding_t* finding);

// Even without the option, rounds accept equal writes at first, since a race that they hide may
// show that they are not equal. This ends that trial, and is true if the rounds must start again.
bool tes_equal_writes_end_trial(tes_equal_writes_t* equal);

// Tells the verdict what was accepted.
void tes_equal_writes_list(const tes_equal_writes_t* equal);

#endif  // TESSERA_VERIFY_EQUAL_WRITES_H_
