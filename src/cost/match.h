// Which of the machine's counts belongs to which part of the compiler's schedule.
//
// The compiler unrolls loops, turns short branches into predicates and adds a loop for the grid,
// and its jumps need not name a line. So a span is matched by the source lines of its instructions.

#ifndef TESSERA_COST_MATCH_H_
#define TESSERA_COST_MATCH_H_

#include "src/cost/schedule.h"
#include "src/machine/profile.h"

enum { TES_NO_BODY = -1 };

// How well they agree: in lines, in the shapes of their operands, and in name.
int tes_match_score(tes_arena_t* arena, const tes_schedule_t* schedule,
                    const tes_profile_t* profile);

// By span: the body that it was compiled from, or TES_NO_BODY if it is the compiler's own.
const int* tes_match_spans(tes_arena_t* arena, const tes_schedule_t* schedule,
                           const tes_profile_t* profile);

#endif  // TESSERA_COST_MATCH_H_
