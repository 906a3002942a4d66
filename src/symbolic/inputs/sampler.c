// A draw picks a style for each array (wishes.h), places the elements (space.h), and computes the
// precondition. Styles that are slow, or lead to invalid points, are picked less often. When many
// attempts give nothing new, the solver is asked, which also finds the last points of a small
// space.

#include "src/symbolic/inputs/sampler.h"

#include "src/symbolic/inputs/shrink.h"
#include "src/symbolic/inputs/solving.h"
#include "src/symbolic/inputs/wishes.h"

enum {
  MAX_ATTEMPTS = 64,
  MAX_REPAIRS = 3,
  MAX_INVALID_ANSWERS = 1024,  // of the solver, which knows nothing of a conjunct that is left out
  DEFAULT_CONFLICTS = 100000,
  COSTLY_WORK_PER_DRAW = 12 << 20,  // on average; a draw beyond it keeps the costly arrays
  MAX_WORK_PER_DRAW = 1 << 30,
  COST_OF_A_STEP = 16,
  CHEAP_STEPS = 400000,  // of narrowing, for one array
};

static const int style_weights[TES_STYLE_COUNT] = {
    [TES_STYLE_KEEP] = 2,     [TES_STYLE_NUDGE] = 3,  [TES_STYLE_SWAP] = 1,
    [TES_STYLE_SHUFFLE] = 1,  [TES_STYLE_FRESH] = 8,  [TES_STYLE_SMALL] = 6,
    [TES_STYLE_SAME] = 3,     [TES_STYLE_RISING] = 1, [TES_STYLE_CUTS] = 3,
    [TES_STYLE_DISTINCT] = 2, [TES_STYLE_SPACED] = 1,
};

typedef struct {
  tes_style_t style;  // of this attempt
  int64_t tries[TES_STYLE_COUNT];
  int64_t successes[TES_STYLE_COUNT];
  int64_t steps[TES_STYLE_COUNT];  // that it has taken of late
} record_t;

// What an attempt leaves as it is in the point that it starts from.
typedef enum { KEEP_NOTHING, KEEP_COSTLY, KEEP_GIVEN } keeping_t;

struct tes_sampler_t {
  tes_arena_t* arena;  // the space's
  tes_point_space_t* space;
  tes_solving_t* solving;  // NULL until it is needed
  tes_wisher_t wisher;
  record_t* records;  // by field
  int64_t* order;     // of the fields, in this attempt
  int64_t max_conflicts;
  int64_t* first;
  int64_t* last;   // that was drawn
  int64_t* point;  // that is being made
  TES_VEC(const int64_t*) favourites;
  tes_map_t seen;  // by hash
  int64_t draws;
  bool first_is_base;
  bool is_exhausted;
  bool keeps_small;
};

static int64_t* new_point(const tes_sampler_t* s) {
  return TES_NEW_ARRAY(s->arena, int64_t, s->space->size + 1);
}

static void copy_point(const tes_sampler_t* s, int64_t* to, const int64_t* from) {
  memcpy(to, from, (size_t)s->space->size * sizeof *to);
}

static bool was_seen(const tes_sampler_t* s, const int64_t* point) {
  uint64_t hash = tes_space_hash(s->space, point);
  return tes_map_find(&s->seen, &hash, sizeof hash) != NULL;
}

static void note_seen(tes_sampler_t* s, const int64_t* point) {
  uint64_t hash = tes_space_hash(s->space, point);
  tes_map_insert(s->arena, &s->seen, &hash, sizeof hash);
}

static bool is_given(const tes_sampler_t* s, const tes_point_field_t* field) {
  return s->space->base.items[field->input].data != NULL;
}

// --- One attempt ---------------------------------------------------------------------------------

static tes_style_t pick_style(tes_sampler_t* s, const record_t* record, bool stays_near) {
  int64_t ends[TES_STYLE_COUNT];
  int64_t total = 0;
  for (int style = 0; style < TES_STYLE_COUNT; style++) {
    int64_t rate = 1024 * (record->successes[style] + 1) / (record->tries[style] + 1);
    int64_t weight = style_weights[style] * (stays_near && style <= TES_STYLE_NUDGE ? 20 : 1);
    if (s->wisher.keeps_small && style == TES_STYLE_SMALL) weight *= 200;
    int64_t slowness = 1 + record->steps[style] / CHEAP_STEPS;
    ends[style] = total += weight * rate * rate / (slowness * slowness) + 1;
  }
  int64_t drawn = tes_random_below(&s->wisher.random, total);
  int style = 0;
  while (drawn >= ends[style]) style++;
  return (tes_style_t)style;
}

// An array that is kept against a conjunct that does not steer goes first, so that the others fit
// it. One that is merely kept goes last, and makes way.
static int turn_of(const tes_point_field_t* field, tes_style_t style, keeping_t keeping) {
  if (style != TES_STYLE_KEEP) return 1;
  return field->is_blind || field->is_costly || keeping == KEEP_GIVEN ? 0 : 2;
}

static bool place_field(tes_sampler_t* s, size_t f, const int64_t* start) {
  record_t* record = &s->records[f];
  int64_t before = tes_narrowing_steps(s->space->narrowing);
  bool is_placed = tes_wisher_place(&s->wisher, s->space, &s->space->fields.items[f], record->style,
                                    start, s->point);
  int64_t steps = tes_narrowing_steps(s->space->narrowing) - before;
  record->steps[record->style] = TES_MAX(steps, record->steps[record->style] / 2);
  return is_placed;
}

static bool place_all(tes_sampler_t* s, const int64_t* start, keeping_t keeping, bool stays_near) {
  tes_point_space_t* space = s->space;
  int64_t count = (int64_t)space->fields.count;
  for (int64_t f = 0; f < count; f++) {
    const tes_point_field_t* field = &space->fields.items[f];
    bool is_kept =
        keeping == KEEP_COSTLY ? field->is_costly : keeping == KEEP_GIVEN && is_given(s, field);
    s->records[f].style = is_kept ? TES_STYLE_KEEP : pick_style(s, &s->records[f], stays_near);
    s->order[f] = f;
  }
  // A small array, such as a count, often says which rules the others follow.
  if (tes_random_percent(&s->wisher.random, 25)) {
    tes_random_shuffle(&s->wisher.random, s->order, count);
  }
  tes_space_clear(space);
  for (int turn = 0; turn < 3; turn++) {
    for (int64_t i = 0; i < count; i++) {
      const tes_point_field_t* field = &space->fields.items[s->order[i]];
      if (turn_of(field, s->records[s->order[i]].style, keeping) != turn) continue;
      if (!place_field(s, (size_t)s->order[i], start)) return false;
    }
  }
  return true;
}

// Whether the point is new and valid. The largest array that nothing has steered takes the credit
// or the blame.
static bool judge(tes_sampler_t* s, const int64_t* valid, const tes_point_field_t** out_blamed) {
  *out_blamed = NULL;
  if (was_seen(s, s->point)) return false;
  bool is_valid = tes_space_is_valid(s->space, s->point, valid);
  for (size_t f = s->space->fields.count; f-- > 0;) {
    record_t* record = &s->records[f];
    if (!s->space->fields.items[f].is_blind) continue;
    record->tries[record->style]++;
    record->successes[record->style] += is_valid;
    *out_blamed = &s->space->fields.items[f];
    break;
  }
  return is_valid;
}

// Draws one array again. Drawing them all would favour points that ask little of it, such as those
// with a count of 0.
static bool repair(tes_sampler_t* s, const tes_point_field_t* field, const int64_t* start) {
  tes_space_clear(s->space);
  for (int64_t at = 0; at < s->space->size; at++) {
    bool is_other = at < field->first || at >= field->first + field->count;
    if (is_other && !tes_space_place(s->space, at, s->point[at], s->point)) return false;
  }
  size_t f = (size_t)(field - s->space->fields.items);
  s->records[f].style = pick_style(s, &s->records[f], false);
  return place_field(s, f, start);
}

// Whether it has made a new valid point. `valid` is `start`, or NULL if that may not be.
static bool attempt(tes_sampler_t* s, const int64_t* start, const int64_t* valid, keeping_t keeping,
                    bool stays_near) {
  if (!place_all(s, start, keeping, stays_near)) return false;
  const tes_point_field_t* blamed;
  for (int repairs = 0; !judge(s, valid, &blamed); repairs++) {
    if (!blamed || repairs == MAX_REPAIRS || !repair(s, blamed, start)) return false;
  }
  return true;
}

static int64_t work_done(const tes_sampler_t* s) {
  return s->space->costly_work + COST_OF_A_STEP * tes_narrowing_steps(s->space->narrowing);
}

// POSSIBLE if it has made a new valid point. NEVER only if no input at all is valid.
static tes_solver_answer_t solve(tes_sampler_t* s, const int64_t* start, const int64_t* valid) {
  tes_point_space_t* space = s->space;
  bool is_first_question = !s->solving;
  if (is_first_question) s->solving = tes_solving_create(space);
  int64_t conflicts_left = s->max_conflicts;
  int64_t work_limit = work_done(s) + MAX_WORK_PER_DRAW;
  for (int invalid = 0; invalid < MAX_INVALID_ANSWERS && work_done(s) < work_limit;) {
    copy_point(s, s->point, start);
    int64_t kept = tes_random_below(&s->wisher.random, TES_MAX(space->size, 1));
    if (kept < space->size) s->point[kept] = tes_wisher_pick(&s->wisher, space->intervals[kept]);
    tes_solver_answer_t answer = tes_solving_next(s->solving, s->point, kept, &conflicts_left);
    if (answer != TES_SOLVER_POSSIBLE) return is_first_question ? answer : TES_SOLVER_UNDECIDED;
    is_first_question = false;
    if (was_seen(s, s->point)) continue;
    if (tes_space_is_valid(space, s->point, valid)) return TES_SOLVER_POSSIBLE;
    invalid += 1 + (int)TES_MIN(space->size / 16, MAX_INVALID_ANSWERS / 16);
  }
  return TES_SOLVER_UNDECIDED;
}

// --- The first point -----------------------------------------------------------------------------

static tes_solver_answer_t find_first(tes_sampler_t* s) {
  tes_point_space_t* space = s->space;
  if (!space->narrowing) return TES_SOLVER_NEVER;
  tes_space_read(space, space->base, s->first);
  bool is_base_valid = true;
  s->first_is_base = true;
  for (size_t f = 0; f < space->fields.count; f++) {
    const tes_point_field_t* field = &space->fields.items[f];
    s->first_is_base &= is_given(s, field);
    is_base_valid &= is_given(s, field) || !field->is_read;
  }
  if (is_base_valid) return TES_SOLVER_POSSIBLE;
  tes_solver_answer_t answer = TES_SOLVER_UNDECIDED;
  for (int i = 0; i < 4 * MAX_ATTEMPTS && work_done(s) < 2 * (int64_t)MAX_WORK_PER_DRAW; i++) {
    if (attempt(s, s->first, NULL, i < MAX_ATTEMPTS ? KEEP_GIVEN : KEEP_NOTHING, false)) {
      answer = TES_SOLVER_POSSIBLE;
      break;
    }
  }
  if (answer != TES_SOLVER_POSSIBLE) answer = solve(s, s->first, NULL);
  copy_point(s, s->first, s->point);
  return answer;
}

// Those of the precondition matter to a conjunct that does not steer.
static void list_constants(tes_sampler_t* s, const tes_sampler_options_t* options) {
  for (size_t i = 0; i < options->constant_count; i++) {
    TES_PUSH(s->arena, &s->wisher.constants, options->constants[i]);
  }
  const tes_formula_t* formula = &options->precondition->formula;
  for (size_t n = 0; n < formula->nodes.count; n++) {
    const tes_formula_node_t* node = &formula->nodes.items[n];
    if (node->op != TES_FORMULA_CONSTANT || node->count != 1 || tes_dtype_is_float(node->dtype)) {
      continue;
    }
    int64_t constant;
    tes_numbers_load(node->dtype, node->elements, 0, 1, &constant);
    if (constant > 1 || constant < 0) TES_PUSH(s->arena, &s->wisher.constants, constant);
  }
}

tes_status_t tes_sampler_create(tes_diag_t* diag, const tes_sampler_options_t* options,
                                tes_sampler_t** out_sampler) {
  const tes_precondition_t* precondition = options->precondition;
  tes_point_space_t* space = tes_space_create(precondition, options->base, options->is_wanted);
  tes_sampler_t* s = *out_sampler = TES_NEW(space->arena, tes_sampler_t);
  *s = (tes_sampler_t){
      .arena = space->arena,
      .space = space,
      .wisher = {.random = {options->seed}},
      .records = TES_NEW_ARRAY(space->arena, record_t, space->fields.count),
      .order = TES_NEW_ARRAY(space->arena, int64_t, space->fields.count),
      .max_conflicts = options->max_conflicts > 0 ? options->max_conflicts : DEFAULT_CONFLICTS,
  };
  s->first = new_point(s);
  s->last = new_point(s);
  s->point = new_point(s);
  list_constants(s, options);
  tes_solver_answer_t answer = find_first(s);
  if (answer == TES_SOLVER_NEVER) {
    return tes_error(diag, precondition->loc, "no input meets the precondition");
  }
  if (answer == TES_SOLVER_UNDECIDED) {
    return tes_fail(diag, TES_INCONCLUSIVE, precondition->loc,
                    "found no input that meets the precondition; give one to start from");
  }
  copy_point(s, s->last, s->first);
  note_seen(s, s->first);
  return TES_OK;
}

void tes_sampler_destroy(tes_sampler_t* sampler) {
  if (!sampler) return;
  tes_solving_destroy(sampler->solving);
  tes_space_destroy(sampler->space);
}

tes_arrays_t tes_sampler_first(tes_sampler_t* s, tes_arena_t* arena) {
  tes_arrays_t inputs = tes_space_write(s->space, s->first, arena);
  for (size_t i = 0; s->first_is_base && i < inputs.count; i++) {
    inputs.items[i] = s->space->base.items[i];
  }
  return inputs;
}

// --- Later points --------------------------------------------------------------------------------

static bool find_next(tes_sampler_t* s) {
  tes_random_t* random = &s->wisher.random;
  int64_t work_limit = work_done(s) + MAX_WORK_PER_DRAW;
  for (int i = 0; i < MAX_ATTEMPTS && work_done(s) < work_limit; i++) {
    const int64_t* start = tes_random_percent(random, 15) ? s->first : s->last;
    s->wisher.keeps_small = s->keeps_small && i < MAX_ATTEMPTS / 2;
    bool stays_near =
        !s->wisher.keeps_small && s->favourites.count > 0 && tes_random_percent(random, 30);
    if (stays_near) {
      start = s->favourites.items[tes_random_below(random, (int64_t)s->favourites.count)];
    }
    bool must_save = s->space->costly_work > (s->draws + 16) * COSTLY_WORK_PER_DRAW && i < 8;
    if (attempt(s, start, start, must_save ? KEEP_COSTLY : KEEP_NOTHING, stays_near)) return true;
  }
  return solve(s, s->last, s->last) == TES_SOLVER_POSSIBLE;
}

bool tes_sampler_draw(tes_sampler_t* s, tes_arena_t* arena, tes_arrays_t* out_inputs) {
  s->is_exhausted = s->is_exhausted || s->space->size == 0 || !find_next(s);
  if (s->is_exhausted) return false;
  s->draws++;
  copy_point(s, s->last, s->point);
  note_seen(s, s->point);
  *out_inputs = tes_space_write(s->space, s->point, arena);
  return true;
}

void tes_sampler_keep_small(tes_sampler_t* s, bool keeps_small) { s->keeps_small = keeps_small; }

void tes_sampler_favour(tes_sampler_t* s, tes_arrays_t inputs) {
  int64_t* point = new_point(s);
  tes_space_read(s->space, inputs, point);
  if (tes_space_is_valid(s->space, point, s->last)) TES_PUSH(s->arena, &s->favourites, point);
}

typedef struct {
  const tes_point_space_t* space;
  bool (*still_fails)(void* context, tes_arrays_t inputs);
  void* context;
} trial_t;

static bool trial_fails(void* context, const int64_t* point) {
  const trial_t* trial = context;
  tes_arena_t* scratch = tes_arena_create();
  bool fails = trial->still_fails(trial->context, tes_space_write(trial->space, point, scratch));
  tes_arena_destroy(scratch);
  return fails;
}

tes_arrays_t tes_sampler_shrink(tes_sampler_t* s, tes_arena_t* arena, tes_arrays_t inputs,
                                bool (*still_fails)(void* context, tes_arrays_t inputs),
                                void* context, int max_trials) {
  tes_point_space_t* space = s->space;
  tes_arrays_t base = space->base;
  space->base = inputs;  // whatever is not drawn stays as it failed
  tes_space_read(space, inputs, s->point);
  int64_t* failing = new_point(s);
  copy_point(s, failing, s->point);
  tes_space_shrink(space, s->point, trial_fails, &(trial_t){space, still_fails, context},
                   max_trials);
  if (memcmp(failing, s->point, (size_t)space->size * sizeof *failing) != 0) {
    inputs = tes_space_write(space, s->point, arena);
  }
  space->base = base;
  return inputs;
}
