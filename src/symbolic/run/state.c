// Forks and joins. An arm changes the state in place, and the trail holds what it replaced. So a
// join costs what the arms changed, and within an arm the state is exact: a DMA and its wait cancel
// there, and leave nothing to join.

#include "src/symbolic/run/views.h"

enum { MAX_ELEMENT_DEPTH = 2000 };

// --- Indices and tokens --------------------------------------------------------------------------

void tes_index_split(tes_merged_t* run, tes_sym_t index, int rank, const int64_t* dims,
                     tes_sym_t* out_indices) {
  int64_t stride = 1;
  for (int d = rank - 1; d >= 0; stride *= TES_MAX(dims[d], 1), d--) {
    tes_sym_t above = tes_sym_quotient(run->table, index, tes_merged_int(run, stride));
    out_indices[d] = tes_sym_modulo(run->table, above, tes_merged_int(run, TES_MAX(dims[d], 1)));
  }
}

tes_sym_t tes_index_join(tes_merged_t* run, const tes_sym_t* indices, int rank,
                         const int64_t* dims) {
  tes_sym_t index = run->no;
  for (int d = 0; d < rank; d++) {
    tes_sym_t own = tes_sym_confine(run->table, indices[d], dims[d]);
    index = tes_sym_add_scaled(run->table, own, index, dims[d]);
  }
  return index;
}

tes_poison_token_t tes_token_at(tes_sym_t exists, tes_sym_t at) {
  return tes_sym_is_false(exists) ? (tes_poison_token_t){0} : (tes_poison_token_t){exists, at};
}

tes_poison_token_t tes_token_only_if(tes_merged_t* run, tes_poison_token_t token,
                                     tes_sym_t condition) {
  if (!token.exists) return token;
  return tes_token_at(tes_sym_and(run->table, token.exists, condition), token.at);
}

tes_poison_token_t tes_token_either(tes_merged_t* run, tes_poison_token_t a, tes_poison_token_t b) {
  if (!a.exists || !b.exists) return a.exists ? a : b;
  tes_sym_table_t* t = run->table;
  tes_sym_t exists = tes_sym_or(t, a.exists, b.exists);
  if (a.at == b.at) return (tes_poison_token_t){exists, a.at};
  tes_sym_t prefers_a = tes_sym_or(t, tes_sym_variable(t, 0, 1), tes_sym_not(t, b.exists));
  return (tes_poison_token_t){exists,
                              tes_sym_choose(t, tes_sym_and(t, a.exists, prefers_a), a.at, b.at)};
}

tes_poison_token_t tes_token_anywhere(tes_merged_t* run, tes_sym_t exists, int64_t count) {
  if (tes_sym_is_false(exists)) return (tes_poison_token_t){0};
  return (tes_poison_token_t){exists, tes_sym_variable(run->table, 0, count - 1)};
}

tes_poison_token_t tes_token_settle(tes_merged_t* run, tes_poison_token_t token) {
  bool is_gone = token.exists && tes_merged_is_never(run, TES_TOPIC_POISON, token.exists);
  return is_gone ? (tes_poison_token_t){0} : token;
}

// --- Elements ------------------------------------------------------------------------------------

// Nothing here may depend on the path, since an element is remembered for every path.
tes_element_t tes_lazy_element(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  uintptr_t key[] = {(uintptr_t)lazy, index->id};
  const tes_map_value_t* known = tes_map_find(&run->elements, key, sizeof key);
  if (known) return *(const tes_element_t*)known->pointer;
  if (run->element_depth == MAX_ELEMENT_DEPTH) {
    tes_merged_refuse(run, "a value here depends on a chain of over %d others", MAX_ELEMENT_DEPTH);
  }
  if (!tes_merged_spend(run, 1)) return (tes_element_t){run->no, run->no};
  run->element_depth++;
  tes_element_t element = lazy->find(run, lazy, index);
  run->element_depth--;
  tes_map_insert(run->arena, &run->elements, key, sizeof key)->pointer =
      tes_arena_copy(run->arena, &element, sizeof element);
  return element;
}

typedef struct {
  tes_lazy_t lazy;
  tes_dtype_t dtype;
  tes_poison_token_t token;
  const char* what;
} unknown_t;

static tes_element_t guess_element(tes_merged_t* run, const unknown_t* unknown, tes_sym_t index) {
  tes_poison_token_t token = unknown->token;
  tes_sym_t doubt = token.exists ? tes_sym_and(run->table, token.exists,
                                               tes_sym_equal(run->table, token.at, index))
                                 : run->no;
  return (tes_element_t){tes_merged_guess_word(run, unknown->dtype, unknown->what), doubt};
}

static tes_element_t find_unknown(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  return guess_element(run, (const unknown_t*)lazy, index);
}

const tes_lazy_t* tes_lazy_unknown(tes_merged_t* run, tes_dtype_t dtype, tes_poison_token_t token,
                                   const char* what) {
  return tes_arena_copy(run->arena, &(unknown_t){{find_unknown}, dtype, token, what},
                        sizeof(unknown_t));
}

tes_element_t tes_datum_element(tes_merged_t* run, const tes_datum_t* datum, tes_dtype_t dtype,
                                tes_sym_t index) {
  if (datum->scalar) return (tes_element_t){datum->scalar, tes_token_exists(run, datum->token)};
  if (datum->elements) return tes_lazy_element(run, datum->elements, index);
  return guess_element(
      run, &(unknown_t){.dtype = dtype, .token = datum->token, .what = "the bits of a float"},
      index);
}

typedef struct {
  tes_lazy_t lazy;
  tes_sym_t condition;
  const tes_lazy_t* arms[2];
} choice_t;

static tes_element_t find_choice(tes_merged_t* run, const tes_lazy_t* lazy, tes_sym_t index) {
  const choice_t* choice = (const choice_t*)lazy;
  tes_element_t a = tes_lazy_element(run, choice->arms[0], index);
  tes_element_t b = tes_lazy_element(run, choice->arms[1], index);
  return (tes_element_t){tes_sym_choose(run->table, choice->condition, a.value, b.value),
                         tes_sym_choose(run->table, choice->condition, a.doubt, b.doubt)};
}

// --- Forks ---------------------------------------------------------------------------------------

void tes_merged_set(tes_merged_t* run, tes_state_slot_t* slot, tes_datum_t datum) {
  if (run->forks.count && slot->arm != run->arm) {
    TES_PUSH(run->arena, &run->trail, (tes_trail_entry_t){slot, slot->datum, slot->arm});
    slot->arm = run->arm;
  }
  slot->datum = datum;
}

static tes_fork_t* innermost(tes_merged_t* run) { return &run->forks.items[run->forks.count - 1]; }

static void enter_arm(tes_merged_t* run, tes_sym_t condition) {
  run->guard = tes_sym_and(run->table, innermost(run)->outer_guard, condition);
  run->arm = ++run->arm_count;
}

// Moves what the arm has set to `finished_arms`, and puts back what was there before.
static void leave_arm(tes_merged_t* run) {
  while (run->trail.count > innermost(run)->mark) {
    tes_trail_entry_t entry = run->trail.items[--run->trail.count];
    TES_PUSH(run->arena, &run->finished_arms,
             (tes_trail_entry_t){.slot = entry.slot, .datum = entry.slot->datum});
    entry.slot->datum = entry.datum;
    entry.slot->arm = entry.arm;
  }
}

void tes_merged_fork(tes_merged_t* run, tes_sym_t condition) {
  TES_PUSH(run->arena, &run->forks,
           (tes_fork_t){condition, run->guard, run->arm, .mark = run->trail.count});
  enter_arm(run, condition);
}

void tes_merged_otherwise(tes_merged_t* run) {
  tes_fork_t* fork = innermost(run);
  fork->first_arm_start = run->finished_arms.count;
  leave_arm(run);
  fork->condition = tes_sym_not(run->table, fork->condition);
  enter_arm(run, fork->condition);
}

// A part that one arm lacks is of a register that only the other one sets.
static tes_datum_t join_data(tes_merged_t* run, tes_sym_t condition, const tes_datum_t* a,
                             const tes_datum_t* b) {
  tes_sym_table_t* t = run->table;
  tes_datum_t joined = {.scalar = a->scalar ? a->scalar : b->scalar,
                        .elements = a->elements ? a->elements : b->elements,
                        .view = a->view ? a->view : b->view};
  if (a->scalar && b->scalar) joined.scalar = tes_sym_choose(t, condition, a->scalar, b->scalar);
  if (a->elements && b->elements && a->elements != b->elements) {
    choice_t choice = {{find_choice}, condition, {a->elements, b->elements}};
    joined.elements = tes_arena_copy(run->arena, &choice, sizeof choice);
  }
  if (a->view && b->view) joined.view = tes_sym_view_choose(run, condition, a->view, b->view);
  if (!a->token.exists && !b->token.exists) return joined;
  joined.token = tes_token_at(tes_sym_choose(t, condition, tes_token_exists(run, a->token),
                                             tes_token_exists(run, b->token)),
                              tes_sym_choose(t, condition, (a->token.exists ? a : b)->token.at,
                                             (b->token.exists ? b : a)->token.at));
  return joined;
}

static void join_slot(tes_merged_t* run, tes_sym_t is_second, tes_state_slot_t* slot,
                      const tes_datum_t* second, int next) {
  const tes_datum_t* first = slot->in_first_arm ? slot->in_first_arm : &slot->datum;
  slot->in_first_arm = NULL;
  if (slot->last_use && slot->last_use <= next) return;
  tes_merged_spend(run, 1);
  tes_merged_set(run, slot, join_data(run, is_second, second, first));
}

void tes_merged_join(tes_merged_t* run, int next) {
  size_t second_start = run->finished_arms.count;
  leave_arm(run);
  tes_fork_t fork = run->forks.items[--run->forks.count];
  run->guard = fork.outer_guard;
  run->arm = fork.outer_arm;
  const tes_trail_entry_t* set = run->finished_arms.items;
  for (size_t i = fork.first_arm_start; i < second_start; i++) {
    set[i].slot->in_first_arm = &set[i].datum;
  }
  for (size_t i = second_start; i < run->finished_arms.count; i++) {
    join_slot(run, fork.condition, set[i].slot, &set[i].datum, next);
  }
  for (size_t i = fork.first_arm_start; i < second_start; i++) {
    tes_state_slot_t* slot = set[i].slot;
    if (slot->in_first_arm) join_slot(run, fork.condition, slot, &slot->datum, next);
  }
  run->finished_arms.count = fork.first_arm_start;
}

// --- What the path says --------------------------------------------------------------------------

// 1 or 0 if a branch around this point has settled the condition; else -1.
static int settled_by_path(tes_merged_t* run, tes_sym_t condition) {
  enum { MAX_FORKS_SEARCHED = 16 };
  size_t searched = TES_MIN(run->forks.count, MAX_FORKS_SEARCHED);
  for (size_t i = 1; i <= searched; i++) {
    int settled = tes_sym_settles(run->forks.items[run->forks.count - i].condition, condition);
    if (settled >= 0) return settled;
  }
  return -1;
}

// What one part of a sum is on this path; NULL if that is no simpler.
static tes_sym_t simpler_on_path(tes_merged_t* run, tes_sym_t x) {
  int settled = tes_sym_is_truth(x) ? settled_by_path(run, x) : -1;
  if (settled >= 0) return tes_merged_int(run, settled);
  settled = x->op == TES_SYM_CHOICE ? settled_by_path(run, x->parts[0].term) : -1;
  return settled < 0 ? NULL : tes_merged_in_context(run, x->parts[settled ? 1 : 2].term);
}

tes_sym_t tes_merged_in_context(tes_merged_t* run, tes_sym_t x) {
  if (tes_sym_is_constant(x)) return x;
  tes_sym_t result = simpler_on_path(run, x);
  if (result) return result;
  result = x;
  for (uint32_t i = 0; x->op == TES_SYM_SUM && i < x->part_count; i++) {
    tes_sym_part_t part = x->parts[i];
    tes_sym_t simpler = simpler_on_path(run, part.term);
    if (!simpler) continue;
    result = tes_sym_add_scaled(run->table, result, part.term, -part.factor);
    result = tes_sym_add_scaled(run->table, result, simpler, part.factor);
  }
  return result;
}
