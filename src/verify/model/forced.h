// Shows orderings to hold without a search, from the waits whose *match* is forced.
// docs/verification.md has the argument.
//
// A *gift* is what a signal, or one end of a transfer, adds to a counter. In the reference run the
// waits on a counter take its gifts in order. Where they have taken whole gifts, there is a *cut*,
// and the gifts since the cut before are that wait's *batch*. The match is forced if the next batch
// cannot begin before this one has ended. Then the wait passes only once its batch has ended, in
// every schedule. Such matches and each thread's own order make a graph, and an ordering holds if
// the graph has a path for it.
//
// INVARIANTS
//
// - A yes is right for every schedule, if no amount is negative. A no means nothing: the path may
//   be too long to find, or the ordering may hold for another reason.
// - A wait whose match is not forced costs only the paths through it. Its batch joins the next.
//
// COSTS
//
// About 24 bytes an action. A question is a short walk, and all walks together take at most
// a fixed number of steps for each action.

#ifndef TESSERA_VERIFY_MODEL_FORCED_H_
#define TESSERA_VERIFY_MODEL_FORCED_H_

#include "src/verify/model/run.h"

typedef struct tes_forced_t tes_forced_t;

// `run` is the longest. NULL if nothing can be shown. The result lives in `arena`.
tes_forced_t* tes_forced_find(tes_arena_t* arena, const tes_model_t* model, const tes_run_t* run);

// Whether `earlier` is shown to be reached before the action `later` begins.
bool tes_forced_orders(tes_forced_t* forced, tes_point_t earlier, uint32_t later);

#endif  // TESSERA_VERIFY_MODEL_FORCED_H_
