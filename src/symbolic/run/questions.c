// What the solver is asked, and the budgets. Each fault is refuted where it arises, and is a lemma
// from then on, so that no question has to find out again what an earlier one did.

#include <inttypes.h>
#include <stdlib.h>

#include "src/symbolic/run/run.h"

enum {
  MAX_STEPS = 4000000,
  MAX_QUESTIONS = 20000,
  // A question whose answer only helps, or a try at a simpler input, gets this many conflicts.
  AIM_CONFLICTS = 2000,
  SHRINK_CONFLICTS = 300,
};

typedef struct {
  const char* what;
  const tes_loc_t* loc;
} guess_t;

void tes_merged_refuse(tes_merged_t* run, const char* format, ...) {
  if (tes_merged_is_over(run)) return;
  va_list arguments;
  va_start(arguments, format);
  run->outcome->reason = tes_vformat(run->outcome_arena, format, arguments);
  va_end(arguments);
  run->outcome->end = TES_SYMBOLIC_NO_PROOF;
  run->outcome->loc = *run->loc;
}

static void refuse_size(tes_merged_t* run, const char* what, int64_t limit) {
  tes_merged_refuse(run,
                    "unrolled for every valid input, the program takes over %" PRId64
                    " %s by here; prove it at a smaller shape",
                    limit, what);
}

bool tes_merged_spend(tes_merged_t* run, int64_t steps) {
  run->steps += steps;
  if (run->steps > MAX_STEPS) refuse_size(run, "steps", MAX_STEPS);
  if (run->questions > MAX_QUESTIONS) refuse_size(run, "questions to the solver", MAX_QUESTIONS);
  if (tes_sym_table_is_spent(run->table)) {
    if (tes_sym_table_count(run->table) > run->max_terms) {
      refuse_size(run, "terms", (int64_t)run->max_terms);
    }
    tes_merged_refuse(run,
                      "a number here may need over 62 bits; bound the inputs that it is made of");
  }
  return !tes_merged_is_over(run);
}

// --- Asking --------------------------------------------------------------------------------------

// Whether it has been refuted on this path, or on one that leads here.
static bool is_refuted(const tes_merged_t* run, tes_sym_t condition) {
  const tes_map_value_t* known = tes_map_find(&run->refuted, &condition->id, sizeof condition->id);
  if (!known) return false;
  for (size_t i = 0; i < run->forks.count; i++) {
    if (run->forks.items[i].outer_guard == known->pointer) return true;
  }
  return run->guard == known->pointer;
}

static void show_progress(const tes_merged_t* run) {
  enum { QUESTIONS_PER_REPORT = 64 };
  const tes_symbolic_problem_t* problem = run->problem;
  if (!problem->on_progress || run->questions % QUESTIONS_PER_REPORT != 0) return;
  problem->on_progress(
      problem->progress_context,
      tes_format(run->arena, "proving for all valid inputs: %" PRId64 " questions answered",
                 run->outcome->questions + run->questions));
}

static tes_solver_answer_t solve(tes_merged_t* run, tes_sym_t condition) {
  int64_t left = run->max_conflicts - run->outcome->conflicts - tes_solver_conflicts(run->solver);
  tes_solver_answer_t answer = TES_SOLVER_UNDECIDED;
  if (left > 0) {
    answer = tes_solver_check(run->solver, (tes_sym_t[]){run->guard, condition}, 2,
                              run->mode == TES_MERGED_AIM ? AIM_CONFLICTS : left);
  }
  if (answer == TES_SOLVER_UNDECIDED && (run->mode != TES_MERGED_AIM || left <= 0)) {
    tes_merged_refuse(
        run, "the solver had used its %" PRId64 " conflicts by here; --max-conflicts gives it more",
        run->max_conflicts);
  }
  show_progress(run);
  return answer;
}

// A run that measures only counts a question, unless it `is_essential`.
static tes_solver_answer_t ask(tes_merged_t* run, tes_sym_t condition, bool is_essential) {
  tes_sym_t here = tes_sym_and(run->table, run->guard, condition);
  if (!tes_merged_spend(run, 0)) return TES_SOLVER_UNDECIDED;
  if (tes_sym_is_false(here) || is_refuted(run, condition)) return TES_SOLVER_NEVER;
  run->questions++;
  if (run->mode != TES_MERGED_MEASURE || is_essential) {
    tes_solver_answer_t answer = solve(run, condition);
    if (answer != TES_SOLVER_NEVER) return answer;
    tes_solver_assert(run->solver, tes_sym_not(run->table, here));
  }
  tes_map_insert(run->arena, &run->refuted, &condition->id, sizeof condition->id)->pointer =
      (void*)run->guard;
  return TES_SOLVER_NEVER;
}

void tes_merged_fault(tes_merged_t* run, tes_verdict_t kind, tes_sym_t condition) {
  if (run->mode == TES_MERGED_AIM || ask(run, condition, false) != TES_SOLVER_POSSIBLE) return;
  run->failure = tes_sym_and(run->table, run->guard, condition);
  run->outcome->end = TES_SYMBOLIC_FAILS;
  run->outcome->fault = kind;
  run->outcome->loc = *run->loc;
}

bool tes_merged_is_never(tes_merged_t* run, tes_topic_t topic, tes_sym_t condition) {
  if (tes_sym_is_constant(condition) || run->mode == TES_MERGED_AIM) {
    return tes_sym_is_false(condition);
  }
  uintptr_t key[] = {run->in ? (uintptr_t)run->in : (uintptr_t)run->loc, topic,
                     topic == TES_TOPIC_POISON ? 0 : (uintptr_t)run->trip};
  if (tes_map_find(&run->possible, key, sizeof key)) return false;
  // A run that measures asks where each loop ends only once, and takes it to end there again.
  bool is_essential = run->mode == TES_MERGED_MEASURE && topic == TES_TOPIC_TRIP &&
                      !tes_map_find(&run->loop_ends, key, sizeof key);
  if (ask(run, condition, is_essential) == TES_SOLVER_NEVER) {
    if (is_essential) tes_map_insert(run->arena, &run->loop_ends, key, sizeof key);
    return true;
  }
  tes_map_insert(run->arena, &run->possible, key, sizeof key);
  return false;
}

bool tes_merged_witness(tes_merged_t* run, tes_sym_t condition) {
  if (ask(run, condition, false) != TES_SOLVER_POSSIBLE) return false;
  TES_PUSH(run->outcome_arena, &run->outcome->witnesses,
           tes_domain_read_answer(run->domain, run->solver, run->outcome_arena));
  return true;
}

// --- Guesses -------------------------------------------------------------------------------------

tes_sym_t tes_merged_guess(tes_merged_t* run, int64_t low, int64_t high, const char* what) {
  tes_sym_t variable = tes_sym_variable(run->table, low, high);
  if (low < high) {
    tes_map_insert(run->arena, &run->guesses, &variable->id, sizeof variable->id)->pointer =
        tes_arena_copy(run->arena, &(guess_t){what, run->loc}, sizeof(guess_t));
  }
  return variable;
}

tes_sym_t tes_merged_guess_word(tes_merged_t* run, tes_dtype_t dtype, const char* what) {
  int64_t half = INT64_C(1) << (TES_MIN(tes_number_bits(dtype), 32) - 1);
  return tes_merged_guess(run, -half, half - 1, what);
}

typedef struct {
  tes_merged_t* run;
  bool* is_seen;
} search_t;

static bool is_seen(void* search, tes_sym_t x) { return ((search_t*)search)->is_seen[x->id]; }

static void look_for_guess(void* context, tes_sym_t x) {
  const search_t* search = context;
  tes_symbolic_outcome_t* outcome = search->run->outcome;
  search->is_seen[x->id] = true;
  const tes_map_value_t* known = tes_map_find(&search->run->guesses, &x->id, sizeof x->id);
  if (!known || outcome->guess) return;
  const guess_t* guess = known->pointer;
  outcome->guess = tes_arena_strdup(search->run->outcome_arena, guess->what);
  outcome->guess_loc = *guess->loc;
}

// --- A simple failing input ----------------------------------------------------------------------

typedef struct {
  tes_merged_t* run;
  TES_VEC(tes_sym_t) conditions;  // the failure, and what has been fixed so far
  int64_t tries_left;
} shrinker_t;

// Keeps the condition if the failure allows it. The solver's last answer then meets all of them.
static bool try_to_add(shrinker_t* s, tes_sym_t condition) {
  if (s->tries_left-- <= 0) return false;
  TES_PUSH(s->run->arena, &s->conditions, condition);
  bool is_kept = tes_solver_check(s->run->solver, s->conditions.items, s->conditions.count,
                                  SHRINK_CONFLICTS) == TES_SOLVER_POSSIBLE;
  s->conditions.count -= !is_kept;
  return is_kept;
}

static int64_t simplest(tes_sym_t x) { return TES_MIN(TES_MAX(0, x->low), x->high); }

static int64_t distance(const shrinker_t* s, tes_sym_t x) {
  return llabs(tes_solver_value(s->run->solver, x, simplest(x)) - simplest(x));
}

static tes_sym_t is_within(const shrinker_t* s, tes_sym_t x, int64_t most) {
  tes_sym_table_t* t = s->run->table;
  return tes_sym_is_index(t, tes_sym_plus(t, x, most - simplest(x)), tes_sym_int(t, 2 * most + 1));
}

// All at once, or else each half in turn: most elements of a table have no part in a fault.
static void zero_what_may_be(shrinker_t* s, const tes_sym_t* variables, size_t count) {
  tes_sym_t* are_zero = TES_NEW_ARRAY(s->run->arena, tes_sym_t, count);
  for (size_t i = 0; i < count; i++) are_zero[i] = is_within(s, variables[i], 0);
  if (s->tries_left <= 0 || try_to_add(s, tes_sym_all(s->run->table, are_zero, count))) return;
  if (count <= 1) return;
  zero_what_may_be(s, variables, count / 2);
  zero_what_may_be(s, variables + count / 2, count - count / 2);
}

static void bring_near_zero(shrinker_t* s, tes_sym_t x) {
  for (int64_t least = 1; least < distance(s, x) && s->tries_left > 0;) {
    int64_t middle = least + (distance(s, x) - least) / 2;
    if (!try_to_add(s, is_within(s, x, middle))) least = middle + 1;
  }
  TES_PUSH(s->run->arena, &s->conditions, is_within(s, x, distance(s, x)));
}

void tes_merged_explain_failure(tes_merged_t* run) {
  enum { MAX_TRIES = 400, GATES_FOR_ALL_TRIES = 10000000 };
  search_t search = {run, TES_NEW_ARRAY(run->arena, bool, run->failure->id + 1)};
  tes_sym_walk(run->failure, is_seen, look_for_guess, &search);

  shrinker_t s = {.run = run};
  s.tries_left = TES_MIN(GATES_FOR_ALL_TRIES / tes_solver_gates(run->solver), MAX_TRIES);
  TES_PUSH(run->arena, &s.conditions, run->failure);
  size_t count = tes_domain_entry_count(run->domain);
  tes_sym_t* variables = TES_NEW_ARRAY(run->arena, tes_sym_t, count);
  for (size_t i = 0; i < count; i++) variables[i] = tes_domain_entry(run->domain, i).term;
  zero_what_may_be(&s, variables, count);
  for (size_t i = 0; i < count; i++) bring_near_zero(&s, variables[i]);
  run->outcome->failing_input =
      tes_domain_read_answer(run->domain, run->solver, run->outcome_arena);
}
