#include "src/driver/proof/precondition.h"

#include "src/driver/inputs.h"
#include "src/driver/proof/valid_sets.h"
#include "src/verify/input_scope.h"

// --- The given inputs ----------------------------------------------------------------------------

static tes_status_t refuse_to_judge(const tes_valid_sets_t* valid) {
  const tes_formula_t* formula = &valid->precondition->formula;
  const char* obstacle = "a float that is rounded";
  for (size_t i = 0; i < formula->nodes.count; i++) {
    if (formula->nodes.items[i].op >= TES_FORMULA_EACH) obstacle = formula->nodes.items[i].name;
  }
  return tes_fail(valid->unit->diag, TES_INCONCLUSIVE, valid->precondition->loc,
                  "this precondition depends on %s, which is not modelled in one", obstacle);
}

static tes_status_t require_valid(const tes_valid_sets_t* valid, const char* name,
                                  tes_arrays_t inputs) {
  tes_diag_t* diag = valid->unit->diag;
  tes_validity_t validity = tes_valid_sets_judge(valid, inputs);
  if (validity == TES_CANNOT_TELL) return refuse_to_judge(valid);
  if (validity != TES_BREAKS_IT) return TES_OK;
  tes_status_t status = tes_error(diag, valid->precondition->loc, "%s this precondition", name);
  const char* values = tes_verify_describe_arrays(
      diag->arena, tes_valid_sets_make(valid, NULL, inputs, TES_INPUT_GIVEN).shown);
  if (*values) tes_note(diag, TES_NOWHERE, "they are %s", values);
  return status;
}

// Gives values to the bare shapes among what is varied, which also shows that some input is valid.
static tes_status_t complete(const tes_valid_sets_t* valid, tes_input_set_t* set) {
  tes_diag_t* diag = valid->unit->diag;
  bool is_whole = true;
  for (size_t i = 0; i < set->arrays.count; i++) {
    const tes_array_t* array = &set->arrays.items[i];
    if (array->data || !tes_shape_elements(&array->shape)) continue;
    is_whole &= !valid->is_varied[i];
    if (valid->is_varied[i] || !valid->is_read[i]) continue;
    return tes_fail(diag, TES_INCONCLUSIVE, valid->precondition->loc,
                    "this precondition reads the floats of %s, which were not given",
                    tes_inputs_distinct_name(valid->unit, i, diag->arena));
  }
  tes_status_t status = TES_OK;
  if (!is_whole) {
    tes_sampler_t* sampler = NULL;
    status = tes_valid_sets_sampler(valid, set->arrays, &sampler);
    if (status == TES_OK) set->arrays = tes_sampler_first(sampler, diag->arena);
    tes_sampler_destroy(sampler);
  }
  *set = tes_valid_sets_make(valid, set->name, set->arrays, TES_INPUT_GIVEN);
  return status;
}

// A precondition that nothing meets is a graver mistake than the examples that break it.
static tes_status_t require_valid_examples(const tes_valid_sets_t* valid) {
  tes_input_set_t examples = {0};
  TES_TRY(tes_inputs_complete(valid->unit, (tes_arrays_t){0}, &examples.arrays));
  if (tes_valid_sets_judge(valid, examples.arrays) == TES_BREAKS_IT) {
    tes_input_set_t shapes = {0};
    TES_TRY(tes_inputs_complete(valid->unit, (tes_arrays_t){0}, &shapes.arrays));
    for (size_t i = 0; i < shapes.arrays.count; i++) {
      if (valid->is_varied[i]) shapes.arrays.items[i].data = NULL;
    }
    size_t messages = valid->unit->diag->messages.count;
    if (complete(valid, &shapes) == TES_INVALID) return TES_INVALID;
    tes_diag_rewind(valid->unit->diag, messages);
  }
  return require_valid(valid, "the example arguments break", examples.arrays);
}

static tes_status_t check_given(tes_valid_sets_t* valid) {
  tes_arena_t* arena = valid->unit->diag->arena;
  TES_TRY(require_valid_examples(valid));
  tes_input_sets_t sets = valid->prover->sets;
  for (size_t i = 0; i < sets.count; i++) {
    const char* name = sets.items[i].name
                           ? tes_format(arena, "the inputs %s break", sets.items[i].name)
                           : "the given inputs break";
    TES_TRY(require_valid(valid, name, sets.items[i].arrays));
    TES_TRY(complete(valid, &sets.items[i]));
  }
  valid->base = sets.items[0].arrays;
  return tes_valid_sets_check(valid, sets);
}

// --- All valid inputs ----------------------------------------------------------------------------

// The merged runs of all orders and splits. The outcome is that of the first which is no proof.
typedef struct {
  tes_symbolic_outcome_t outcome;
  tes_witnesses_t witnesses;
  tes_solver_work_t work;
} attempt_t;

static tes_status_t run_merged(const tes_prover_t* prover) {
  attempt_t* attempt = prover->check_context;
  if (attempt->outcome.end != TES_SYMBOLIC_PROVED) return TES_OK;
  tes_arena_t* arena = prover->analysis.unit->diag->arena;
  int64_t budget = prover->options->max_conflicts;
  tes_symbolic_problem_t problem = tes_valid_sets_problem(prover);
  attempt->outcome = tes_symbolic_prove(
      arena, &problem, budget ? budget : TES_DEFAULT_MAX_CONFLICTS, attempt->work.conflicts);
  attempt->work.cases += attempt->outcome.cases;
  attempt->work.questions += attempt->outcome.questions;
  attempt->work.conflicts = attempt->outcome.conflicts;
  for (size_t i = 0; i < attempt->outcome.witnesses.count; i++) {
    TES_PUSH(arena, &attempt->witnesses, attempt->outcome.witnesses.items[i]);
  }
  return TES_OK;
}

static const char has_a_part_left_out[] =
    "a part of this precondition is too large to follow, or reads floats";

// Does nothing to an input that only a part of the precondition which was left out would allow.
static tes_status_t replay(const tes_valid_sets_t* valid, tes_settings_t settings,
                           bool* out_is_valid) {
  tes_arrays_t inputs;
  *out_is_valid = tes_valid_sets_apply(valid, settings, &inputs);
  tes_input_set_t set = tes_valid_sets_make(valid, NULL, inputs, TES_INPUT_SOLVED);
  return *out_is_valid ? tes_valid_sets_check(valid, (tes_input_sets_t){&set, 1, 1}) : TES_OK;
}

static bool is_settled(const tes_valid_sets_t* valid) {
  tes_verify_progress_t progress = tes_verify_progress(valid->prover->verification);
  return progress.gravest != TES_VERDICT_OK || progress.is_incomplete;
}

static tes_status_t sample_instead(const tes_valid_sets_t* valid, tes_loc_t loc,
                                   const char* reason) {
  TES_TRY(tes_valid_sets_sample(valid));
  if (!is_settled(valid)) tes_verify_lack_proof(valid->prover->verification, loc, reason);
  return TES_OK;
}

static tes_status_t prove_for_all(const tes_valid_sets_t* valid, int64_t conflicts_spent);

// The merged run and the machine keep the same rules. So unless the run has guessed, or the fault
// is accepted, one that does not replay means that one of them is wrong. A waiver is set aside only
// once an input has needed it, so that one which none needs is still an error.
static tes_status_t replay_failure(const tes_valid_sets_t* valid,
                                   const tes_symbolic_outcome_t* outcome) {
  tes_arena_t* arena = valid->unit->diag->arena;
  tes_verification_t* verification = valid->prover->verification;
  int waivers_before = tes_verify_progress(verification).waivers_used;
  bool is_valid = false;
  TES_TRY(replay(valid, outcome->failing_input, &is_valid));
  if (is_settled(valid)) return TES_OK;
  tes_verify_progress_t progress = tes_verify_progress(verification);
  if (!is_valid) return sample_instead(valid, valid->precondition->loc, has_a_part_left_out);
  if (progress.waivers_used > waivers_before) return prove_for_all(valid, outcome->conflicts);
  if (progress.waivers_used || progress.has_equal_writes) {
    return sample_instead(valid, outcome->loc,
                          "it cannot go on after the fault that is accepted here");
  }
  if (outcome->guess) {
    return sample_instead(valid, outcome->guess_loc,
                          tes_format(arena, "it would have to follow %s", outcome->guess));
  }
  tes_arrays_t inputs;
  tes_valid_sets_apply(valid, outcome->failing_input, &inputs);
  tes_verify_give_up(
      verification, outcome->loc,
      tes_format(arena, "the solver finds a %s fault here for %s, and its replay finds none",
                 tes_verdict_name(outcome->fault),
                 tes_verify_describe_arrays(
                     arena, tes_valid_sets_make(valid, NULL, inputs, TES_INPUT_SOLVED).shown)));
  return TES_OK;
}

// A kernel that no input set has launched has its controls listed too.
static void list_controls(const tes_valid_sets_t* valid) {
  const tes_analysis_t* analysis = &valid->prover->analysis;
  for (size_t i = 0; i < analysis->steps.count; i++) {
    if (!analysis->steps.items[i]->kernel) continue;
    const tes_code_t* code = tes_analysis_code(analysis, analysis->steps.items[i]);
    tes_loc_t loc;
    const char* name;
    for (size_t k = 0; (name = tes_code_control(code, k, &loc)); k++) {
      tes_verify_assume(valid->prover->verification, loc, name);
    }
  }
}

static tes_status_t prove_for_all(const tes_valid_sets_t* valid, int64_t conflicts_spent) {
  attempt_t attempt = {.work = {tes_solver_version(), .conflicts = conflicts_spent}};
  tes_prover_t prover = *valid->prover;
  prover.check = run_merged;
  prover.check_context = &attempt;
  TES_TRY(run_merged(&prover));
  if (attempt.outcome.end == TES_SYMBOLIC_PROVED) {
    TES_TRY(tes_prover_check_variants(&prover, valid->unit));
  }
  if (attempt.outcome.end == TES_SYMBOLIC_FAILS) return replay_failure(valid, &attempt.outcome);
  if (attempt.outcome.end == TES_SYMBOLIC_NO_PROOF) {
    return sample_instead(valid, attempt.outcome.loc, attempt.outcome.reason);
  }
  for (size_t i = 0; i < attempt.witnesses.count && !is_settled(valid); i++) {
    bool is_valid = false;
    TES_TRY(replay(valid, attempt.witnesses.items[i], &is_valid));
    if (!is_valid) return sample_instead(valid, valid->precondition->loc, has_a_part_left_out);
  }
  if (is_settled(valid)) return TES_OK;
  list_controls(valid);
  tes_verify_cover_valid_inputs(prover.verification, attempt.work);
  return TES_OK;
}

tes_status_t tes_precondition_prove(const tes_prover_t* prover, tes_unit_t* unit) {
  tes_valid_sets_t valid = tes_valid_sets_create(prover, unit);
  tes_loc_t loc = valid.precondition->loc;
  tes_verify_require(prover->verification, loc, valid.precondition->text);
  TES_TRY(check_given(&valid));
  tes_verify_progress_t progress = tes_verify_progress(prover->verification);
  if (is_settled(&valid) || !progress.depends_on_inputs) return TES_OK;
  if (prover->options->max_conflicts < 0) return sample_instead(&valid, loc, "none was asked for");
  return prove_for_all(&valid, 0);
}
