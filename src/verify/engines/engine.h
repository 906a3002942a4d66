// What the two engines are asked, and what they answer.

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
  tes_run_t reference;
  tes_conflicts_t conflicts;
} tes_problem_t;

typedef struct {
  const char* unfinished;  // why the search did not end, or NULL
  bool deadlock;
  bool leftover;
  tes_orderings_t broken;
  TES_VEC(uint32_t) unwritten_reads;
  const tes_run_t* trail;  // that leads to the full engine's one finding, or NULL
  const char* spin_version;
} tes_outcome_t;

// Each fails only if a tool cannot be started or a file written. The outcome is in the arena.
tes_status_t tes_engine_reduced(const tes_problem_t* problem, tes_outcome_t* out_outcome);
tes_status_t tes_engine_full(const tes_problem_t* problem, tes_outcome_t* out_outcome);

// What any pan says of itself.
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
