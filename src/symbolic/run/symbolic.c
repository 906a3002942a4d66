// A whole proof: a run that measures, and then one that proves for each case of the inputs.

#include "src/symbolic/run/run.h"

enum { MAX_TERMS = 1500000, MAX_TERMS_WHEN_AIMING = 300000, CONFLICTS_FOR_AIMING = 100000 };

// Call `finish` whatever the outcome is by then.
static void begin(tes_merged_t* run, tes_settings_t fixed) {
  const tes_program_t* program = run->problem->program;
  run->arena = tes_arena_create();
  run->max_terms = run->mode == TES_MERGED_AIM ? MAX_TERMS_WHEN_AIMING : MAX_TERMS;
  run->loc = &program->precondition->loc;
  tes_shape_t* shapes = TES_NEW_ARRAY(run->arena, tes_shape_t, program->inputs.count);
  for (size_t i = 0; i < program->inputs.count; i++) shapes[i] = program->inputs.items[i].global;
  tes_domain_options_t* options = TES_NEW(run->arena, tes_domain_options_t);
  *options = (tes_domain_options_t){program->precondition, shapes,
                                    program->inputs.count, fixed,
                                    run->max_terms,        .may_leave_out = true};
  run->domain = tes_domain_create(options);
  run->table = tes_domain_table(run->domain);
  run->no = tes_merged_int(run, 0);
  run->guard = run->yes = tes_merged_int(run, 1);
  for (size_t i = 0; i < TES_COUNT(run->seeds); i++) run->seeds[i].datum.scalar = run->no;
  run->solver = tes_solver_create();
  if (tes_domain_is_valid(run->domain)) {
    tes_solver_assert(run->solver, tes_domain_is_valid(run->domain));
  } else {
    tes_merged_refuse(run, "%s", tes_domain_obstacle(run->domain));
  }
}

static void finish(tes_merged_t* run) {
  tes_merged_spend(run, 0);
  run->outcome->conflicts += tes_solver_conflicts(run->solver);
  if (run->mode == TES_MERGED_PROVE) run->outcome->questions += run->questions;
  tes_solver_destroy(run->solver);
  tes_domain_destroy(run->domain);
  tes_arena_destroy(run->arena);
}

// --- Cases ---------------------------------------------------------------------------------------

typedef struct {
  tes_merged_t* run;
  bool* is_seen;
} support_t;

static bool is_seen(void* support, tes_sym_t x) { return ((support_t*)support)->is_seen[x->id]; }
static void see(void* support, tes_sym_t x) { ((support_t*)support)->is_seen[x->id] = true; }

// The elements of inputs that the outermost loops' bounds depend on.
static tes_domain_entry_t* find_deciders(tes_merged_t* run, size_t* out_count) {
  support_t support = {run, TES_NEW_ARRAY(run->arena, bool, tes_sym_table_count(run->table))};
  for (size_t i = 0; i < run->loop_bounds.count; i++) {
    tes_sym_walk(run->loop_bounds.items[i], is_seen, see, &support);
  }
  size_t count = tes_domain_entry_count(run->domain);
  tes_domain_entry_t* deciders = TES_NEW_ARRAY(run->arena, tes_domain_entry_t, count);
  *out_count = 0;
  for (size_t i = 0; i < count; i++) {
    tes_domain_entry_t entry = tes_domain_entry(run->domain, i);
    if (!tes_sym_is_constant(entry.term) && support.is_seen[entry.term->id]) {
      deciders[(*out_count)++] = entry;
    }
  }
  return deciders;
}

// Where a few scalars say which parts of a batch each kernel takes, each of their values is a case
// of its own, in which tables are read at constants. Empty if there are too many.
static tes_witnesses_t find_cases(tes_merged_t* run) {
  enum { MAX_DECIDERS = 4, MAX_CASES = 64, CONFLICTS_PER_CASE = 10000 };
  tes_sym_table_t* t = run->table;
  size_t count = 0;
  const tes_domain_entry_t* deciders = find_deciders(run, &count);
  tes_witnesses_t cases = {0};
  if (run->loop_bounds.count < 2 || count == 0 || count > MAX_DECIDERS) return cases;
  // The run's own solver has lemmas, which hold only if no input has a fault.
  tes_solver_t* solver = tes_solver_create();
  tes_solver_assert(solver, tes_domain_is_valid(run->domain));
  tes_solver_answer_t answer;
  while ((answer = tes_solver_check(solver, NULL, 0, CONFLICTS_PER_CASE)) == TES_SOLVER_POSSIBLE &&
         cases.count < MAX_CASES) {
    tes_settings_t settings = {0};
    tes_sym_t is_this_case = run->yes;
    for (size_t i = 0; i < count; i++) {
      tes_sym_t term = deciders[i].term;
      int64_t value = tes_solver_value(solver, term, term->low);
      TES_PUSH(run->outcome_arena, &settings,
               (tes_setting_t){deciders[i].input, deciders[i].element, value});
      is_this_case = tes_sym_and(t, is_this_case, tes_sym_equal(t, term, tes_sym_int(t, value)));
    }
    TES_PUSH(run->outcome_arena, &cases, settings);
    tes_solver_assert(solver, tes_sym_not(t, is_this_case));
  }
  tes_solver_destroy(solver);
  return answer == TES_SOLVER_NEVER && !tes_sym_table_is_spent(t) ? cases : (tes_witnesses_t){0};
}

// --- Runs ----------------------------------------------------------------------------------------

tes_symbolic_outcome_t tes_symbolic_prove(tes_arena_t* arena, const tes_symbolic_problem_t* problem,
                                          int64_t max_conflicts, int64_t spent) {
  tes_symbolic_outcome_t outcome = {.conflicts = spent};
  const tes_merged_t blank = {.problem = problem,
                              .outcome_arena = arena,
                              .outcome = &outcome,
                              .max_conflicts = max_conflicts};
  tes_merged_t run = blank;
  run.mode = TES_MERGED_MEASURE;
  begin(&run, (tes_settings_t){0});
  tes_merged_run_program(&run);
  tes_witnesses_t cases = tes_merged_is_over(&run) ? (tes_witnesses_t){0} : find_cases(&run);
  finish(&run);
  if (!cases.count) TES_PUSH(arena, &cases, (tes_settings_t){0});

  for (size_t i = 0; i < cases.count && outcome.end == TES_SYMBOLIC_PROVED; i++) {
    run = blank;
    run.mode = TES_MERGED_PROVE;
    begin(&run, cases.items[i]);
    tes_merged_run_program(&run);
    if (outcome.end == TES_SYMBOLIC_FAILS) tes_merged_explain_failure(&run);
    finish(&run);
    outcome.cases++;
  }
  return outcome;
}

tes_witnesses_t tes_symbolic_aim(tes_arena_t* arena, const tes_symbolic_problem_t* problem,
                                 bool (*is_unreached)(void* context, const tes_loc_t* loc,
                                                      const char* arm),
                                 void* context) {
  tes_symbolic_outcome_t outcome = {0};
  tes_merged_t run = {.problem = problem,
                      .mode = TES_MERGED_AIM,
                      .outcome_arena = arena,
                      .outcome = &outcome,
                      .max_conflicts = CONFLICTS_FOR_AIMING,
                      .is_unreached = is_unreached,
                      .aim_context = context};
  begin(&run, (tes_settings_t){0});
  tes_merged_run_program(&run);
  finish(&run);
  return outcome.witnesses;
}
