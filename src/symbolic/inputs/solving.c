#include "src/symbolic/inputs/solving.h"

enum {
  MAX_TERMS = 400000,
  MAX_SMALL_SPACE = 256,  // elements; each has a variable, even if no conjunct needs one
  CHEAP_CONFLICTS = 200,
};

struct tes_solving_t {
  tes_arena_t* arena;
  const tes_point_space_t* space;
  tes_domain_t* domain;
  tes_solver_t* solver;
  tes_sym_t* terms;  // by place; NULL for an element that is left as it is given
  tes_sym_t* same;   // room for a condition on each
};

static void find_terms(tes_solving_t* s, const tes_point_field_t* field) {
  for (int64_t i = 0; s->space->size <= MAX_SMALL_SPACE && i < field->count; i++) {
    tes_domain_element(s->domain, field->input, i);
  }
  for (size_t i = 0; i < tes_domain_entry_count(s->domain); i++) {
    tes_domain_entry_t entry = tes_domain_entry(s->domain, i);
    if (entry.input == field->input) s->terms[field->first + entry.element] = entry.term;
  }
}

tes_solving_t* tes_solving_create(const tes_point_space_t* space) {
  tes_arena_t* arena = tes_arena_create();
  tes_solving_t* s = TES_NEW(arena, tes_solving_t);
  *s = (tes_solving_t){
      arena,
      space,
      tes_domain_create(&(tes_domain_options_t){space->precondition, space->shapes,
                                                space->base.count, .max_terms = MAX_TERMS,
                                                .may_leave_out = true}),
      tes_solver_create(),
      TES_NEW_ARRAY(arena, tes_sym_t, space->size),
      TES_NEW_ARRAY(arena, tes_sym_t, space->size),
  };
  tes_solver_assert(s->solver, tes_domain_is_valid(s->domain));
  for (size_t f = 0; f < space->fields.count; f++) find_terms(s, &space->fields.items[f]);
  return s;
}

void tes_solving_destroy(tes_solving_t* solving) {
  if (!solving) return;
  tes_solver_destroy(solving->solver);
  tes_domain_destroy(solving->domain);
  tes_arena_destroy(solving->arena);
}

static tes_solver_answer_t check(tes_solving_t* s, tes_sym_t condition, int64_t limit,
                                 int64_t* conflicts_left) {
  if (tes_sym_table_is_spent(tes_domain_table(s->domain))) return TES_SOLVER_UNDECIDED;
  int64_t before = tes_solver_conflicts(s->solver);
  tes_solver_answer_t answer =
      tes_solver_check(s->solver, &condition, condition != NULL, TES_MIN(limit, *conflicts_left));
  *conflicts_left -= tes_solver_conflicts(s->solver) - before;
  return answer;
}

// Reads the answer, and rules it out from now on.
static void take_answer(tes_solving_t* s, int64_t* point) {
  tes_sym_table_t* t = tes_domain_table(s->domain);
  size_t count = 0;
  for (size_t f = 0; f < s->space->fields.count; f++) {
    const tes_point_field_t* field = &s->space->fields.items[f];
    for (int64_t i = 0; i < field->count && tes_dtype_is_word(field->shape->dtype); i++) {
      int64_t* value = &point[field->first + i];
      tes_sym_t x = s->terms[field->first + i];
      *value = tes_limits_clamp(tes_domain_interval(s->domain, field->input, i), *value);
      if (!x) continue;
      *value = tes_solver_value(s->solver, x, *value);
      s->same[count++] = tes_sym_equal(t, x, tes_sym_int(t, *value));
    }
  }
  tes_solver_assert(s->solver, tes_sym_not(t, tes_sym_all(t, s->same, count)));
}

tes_solver_answer_t tes_solving_next(tes_solving_t* s, int64_t* point, int64_t kept,
                                     int64_t* conflicts_left) {
  tes_sym_table_t* t = tes_domain_table(s->domain);
  tes_solver_answer_t answer = TES_SOLVER_UNDECIDED;
  if (kept < s->space->size && s->terms[kept]) {
    tes_sym_t stays = tes_sym_equal(t, s->terms[kept], tes_sym_int(t, point[kept]));
    answer = check(s, stays, CHEAP_CONFLICTS, conflicts_left);
  }
  if (answer != TES_SOLVER_POSSIBLE) answer = check(s, NULL, INT64_MAX, conflicts_left);
  if (answer == TES_SOLVER_POSSIBLE) take_answer(s, point);
  return answer;
}
