// Turns what an engine answers into findings: which lines collide, why, and in what schedule.
//
// An engine says little: that an ordering can be broken, or that the run ends badly. This replays a
// run that shows it (model/run.h), picks the few events that matter, and words them. race.c does so
// for orderings, end.c for deadlocks and leftovers, and explain.c for unwritten reads and for the
// faults of a trace's writer.
//
// INVARIANTS
//
// - If a replay does not show the fault, the finding is `inconclusive` instead. It is never
//   dropped, so a mistake here cannot make a verdict `ok`.
// - A finding has at least one place. It lives in the describer's arena, and outlasts the problem
//   and the trace. The explainer itself lasts only as long as the problem.
//
// COSTS
//
// A finding takes a few passes over the model, so callers explain only a few. To tell whether a
// race needs DMAs to finish out of order takes up to two more models, which are made once and kept.

#ifndef TESSERA_VERIFY_EXPLAIN_EXPLAIN_H_
#define TESSERA_VERIFY_EXPLAIN_EXPLAIN_H_

#include "src/verify/engines/engine.h"
#include "src/verify/explain/finding.h"
#include "src/verify/model/describe.h"

// Findings live in the describer's arena.
typedef struct {
  tes_describer_t words;
  const tes_problem_t* problem;
  tes_model_t* in_order[TES_ORDER_ALL + 1];  // the model under other DMA orders, once needed
  tes_arena_t* in_order_arena;
  bool lacks_memory;          // for those
  TES_VEC(int64_t) launches;  // the numbers of those that are kernels, and not the host's work
} tes_explainer_t;

tes_explainer_t tes_explainer_create(tes_arena_t* arena, const tes_problem_t* problem,
                                     const tes_trace_t* trace);

void tes_explainer_release(tes_explainer_t* explainer);  // accepts a zeroed one

// race.c. `trail` may be NULL. False if the replay does not break the ordering.
bool tes_explain_ordering(tes_explainer_t* explainer, const tes_ordering_t* ordering,
                          const tes_run_t* trail, tes_finding_t* out_finding);

// end.c. `run` can go no further.
tes_finding_t tes_explain_deadlock(const tes_explainer_t* explainer, const tes_run_t* run);
tes_finding_t tes_explain_leftover(const tes_explainer_t* explainer, const tes_run_t* run,
                                   tes_id_t semaphore);

// explain.c
tes_finding_t tes_explain_unwritten(const tes_explainer_t* explainer, tes_unwritten_read_t read);
tes_finding_t tes_explain_fault(tes_describer_t words, const tes_fault_t* fault);
tes_finding_t tes_explain_inconclusive(tes_arena_t* arena, tes_loc_t loc, const char* reason);

// The launch, if there are several, and the loop steps of an action.
tes_iteration_words_t tes_explain_step(const tes_explainer_t* explainer, uint32_t action);

// Adds the place of an action. Its step is appended to `label`.
void tes_explain_place(const tes_explainer_t* explainer, tes_finding_t* finding, uint32_t action,
                       const char* text, const char* label);

// schedule.c. Of `run`, it keeps the culprits, the waits that let them start, and what ended those.
// The last culprit comes last; culprits that did not begin come after those that did.
void tes_explain_schedule(const tes_explainer_t* explainer, const tes_run_t* run,
                          const uint32_t* culprits, size_t count, tes_finding_t* finding);

// The nearest wait before an action in its lane, or TES_UNREACHED.
uint32_t tes_explain_previous_wait(const tes_model_t* model, uint32_t action);

#endif  // TESSERA_VERIFY_EXPLAIN_EXPLAIN_H_
