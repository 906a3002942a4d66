// The two ways in which SPIN searches a model. Both take a problem and give an outcome.
//
// REDUCED (reduced.c, tables.c, sweep.pml) is one fixed Promela program, compiled with the
// toolchain, that loads the model as tables and covers all schedules with a few runs. It is sound
// only if no amount is negative, which the caller must check, and if no two waits compete, which it
// reports as a broken ordering. It finds many faults at once. It is spared the orderings that
// follow from forced matches (model/forced.h). For the rest, its time is about the number of
// actions times the number of other accesses that can be open at once. Its memory is linear.
//
// FULL (full.c, promela.c) writes the model as a Promela program of its own, has SPIN and a C
// compiler build that, and tries every interleaving. It needs neither condition, and stops at its
// first finding. Its time and memory grow exponentially with the threads.
//
// INVARIANTS
//
// - An outcome with no finding and no `unfinished` means that every schedule was covered. An engine
//   gives one only if pan, the program that SPIN generates, has said so; a crash, a spent budget or
//   output that cannot be read sets `unfinished`.
// - An engine does not change its problem. It works in a temporary folder, which it removes.

#ifndef TESSERA_VERIFY_ENGINES_ENGINE_H_
#define TESSERA_VERIFY_ENGINES_ENGINE_H_

#include "src/verify/model/conflicts.h"
#include "src/verify/verify.h"

typedef struct {
  tes_diag_t* diag;
  const tes_verify_options_t* options;  // with its budgets filled in
  tes_arena_t* arena;
  tes_model_t* model;
  tes_cells_t cells;
  tes_run_t reference;  // the longest run, from which the conflicts were found
  tes_conflicts_t conflicts;
  const tes_equality_t* equality;  // that the conflicts were found with; or NULL
} tes_problem_t;

// problem.c. The first builds the problem's model, and the second its cells, reference run and
// conflicts; in between, the caller may mark waived accesses. Each returns NULL, or else the reason
// why the trace cannot be searched.
const char* tes_problem_lower(tes_problem_t* problem, const tes_trace_t* trace,
                              const bool* may_remain);
const char* tes_problem_analyze(tes_problem_t* problem);

typedef TES_VEC(const tes_ordering_t*) tes_ordering_list_t;

// problem.c. The orderings that forced matches leave to the sweeps.
tes_ordering_list_t tes_problem_spare(const tes_problem_t* problem, tes_effort_t* out_effort);

typedef struct {
  const char* unfinished;  // why the search did not end, or NULL
  bool deadlock;
  bool leftover;
  tes_orderings_t broken;                         // those that some schedule breaks
  TES_VEC(tes_unwritten_read_t) unwritten_reads;  // only the full engine gives any
  const tes_run_t* trail;  // the run that leads to the full engine's one finding, or NULL
  const char* spin_version;
  tes_effort_t effort;  // of the reduced engine
} tes_outcome_t;

// Each fails only if a tool cannot be started or a file written. The outcome is in the arena. Only
// the first may be called in an attempt on that.
tes_status_t tes_engine_reduced(const tes_problem_t* problem, tes_outcome_t* out_outcome);
tes_status_t tes_engine_full(const tes_problem_t* problem, tes_outcome_t* out_outcome);

// pan_output.c. What the pan of either engine says of its own search.
typedef struct {
  const char* version;
  int errors;         // -1 if it never got as far as counting them
  bool is_cut_short;  // by the depth limit, by memory, or at an error
} tes_pan_summary_t;

tes_pan_summary_t tes_pan_summarize(tes_arena_t* arena, const char* output);

// The number after the first `prefix` that starts a line at or after `*cursor`, which moves on.
bool tes_pan_next_number(const char** cursor, const char* prefix, int64_t* out_number);

// "pan failed with status 139: <its last line>".
const char* tes_pan_describe_failure(tes_arena_t* arena, const char* tool, int exit_status,
                                     const char* output);

#endif  // TESSERA_VERIFY_ENGINES_ENGINE_H_
