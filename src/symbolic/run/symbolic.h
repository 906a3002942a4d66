// Proofs for all valid inputs: one *merged run* of a program, on terms instead of numbers.
// docs/valid-inputs.md has the argument.
//
// Both arms of a branch run, and their states are joined. A loop is unrolled until no input makes
// another trip. Wherever the machine could find a fault, the solver is asked whether some input
// does. Schedules need no search: on one core a DMA can stay open exactly until a wait leaves its
// semaphore with nothing, and two cores that never signal are never ordered.
//
// Invariants
// - PROVED means that no valid input has a fault by the rules of the machine and the verifier.
//   Whatever is not followed is either a guess, which may be any value, or a refusal.
// - A failing input is only a candidate. The caller replays it, and reports what that finds.
// - Budgets count steps, terms and conflicts, so an outcome is the same on every computer.
//
// Costs: the terms grow with the unrolled program, and not with the number of its paths. Most of
// the time is the solver's. A run without it goes first, and tells if the program is too large.

#ifndef TESSERA_SYMBOLIC_RUN_SYMBOLIC_H_
#define TESSERA_SYMBOLIC_RUN_SYMBOLIC_H_

#include "src/ir/program.h"
#include "src/machine/machine.h"
#include "src/symbolic/inputs/domain.h"

#define TES_DEFAULT_MAX_CONFLICTS INT64_C(2000000)

typedef struct {
  const tes_program_t* program;  // expanded, and with a precondition
  const tes_chip_t* chip;
  int launches;

  // The decoded kernel of a launch, or NULL; and whether anything needs the elements of a value.
  const tes_code_t* (*code_of)(const void* context, const tes_step_t* launch);
  bool (*is_needed)(const void* context, int value);
  // Whether a waiver that is in use covers every finding of this kind at `loc` on that buffer.
  bool (*is_waived)(const void* context, tes_verdict_t kind, const tes_loc_t* loc,
                    const char* buffer);
  const void* context;

  void (*on_progress)(void* context, const char* text);  // may be NULL
  void* progress_context;
} tes_symbolic_problem_t;

typedef enum { TES_SYMBOLIC_PROVED, TES_SYMBOLIC_FAILS, TES_SYMBOLIC_NO_PROOF } tes_symbolic_end_t;

typedef TES_VEC(tes_settings_t) tes_witnesses_t;

typedef struct {
  tes_symbolic_end_t end;
  tes_loc_t loc;       // of the fault, or of what prevents a proof
  const char* reason;  // NO_PROOF: why, as a clause

  tes_verdict_t fault;
  tes_settings_t failing_input;
  // If the fault rests on a value that the run guessed: what that is, and where. Else NULL.
  const char* guess;
  tes_loc_t guess_loc;

  // Valid inputs without a fault, for which the ordinary proof has a warning or an assumption.
  tes_witnesses_t witnesses;

  int64_t cases;  // that the inputs were split into
  int64_t questions;
  int64_t conflicts;
} tes_symbolic_outcome_t;

// The outcome lives in `arena`. Its conflicts count from those that earlier runs have `spent`.
tes_symbolic_outcome_t tes_symbolic_prove(tes_arena_t* arena, const tes_symbolic_problem_t* problem,
                                          int64_t max_conflicts, int64_t spent);

// Looks for valid inputs that reach the arms for which `is_unreached` holds. It follows the first
// core of the first device through the first trips of each loop, on any chip, so an input may miss.
tes_witnesses_t tes_symbolic_aim(tes_arena_t* arena, const tes_symbolic_problem_t* problem,
                                 bool (*is_unreached)(void* context, const tes_loc_t* loc,
                                                      const char* arm),
                                 void* context);

#endif  // TESSERA_SYMBOLIC_RUN_SYMBOLIC_H_
