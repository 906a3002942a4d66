// Whole arrays are tried first, then ever smaller stretches, then smaller values of each element.
// The elements before a stretch stay, and those after it make way, so a sum keeps its total.

#include "src/symbolic/inputs/shrink.h"

// Most changes may be invalid, and cost no trial, so other work has limits too.
#define MAX_WORK ((int64_t)1 << 28)
enum { COST_OF_A_STEP = 4, COST_OF_A_CHANGE = 1 << 10 };

typedef struct {
  tes_point_space_t* space;
  tes_arena_t* arena;
  int64_t* best;
  int64_t* wishes;
  int64_t* trial;
  bool (*still_fails)(void* context, const int64_t* point);
  void* context;
  int trials_left;
  int64_t work_left;
  tes_map_t tried;  // by hash
} shrinker_t;

static uint64_t magnitude(int64_t x) { return x < 0 ? -(uint64_t)x : (uint64_t)x; }
static bool may_go_on(const shrinker_t* s) { return s->trials_left > 0 && s->work_left > 0; }

static bool is_simpler(const shrinker_t* s) {
  for (int64_t at = 0; at < s->space->size; at++) {
    if (s->trial[at] != s->best[at]) return magnitude(s->trial[at]) < magnitude(s->best[at]);
  }
  return false;
}

static bool is_new(shrinker_t* s) {
  uint64_t hash = tes_space_hash(s->space, s->trial);
  return tes_map_insert(s->arena, &s->tried, &hash, sizeof hash)->integer++ == 0;
}

static int64_t work_done(const tes_point_space_t* space) {
  return space->costly_work + COST_OF_A_STEP * tes_narrowing_steps(space->narrowing);
}

// Tries the wishes from `first` up to `end`.
static bool try_wishes(shrinker_t* s, int64_t first, int64_t end) {
  tes_point_space_t* space = s->space;
  if (!may_go_on(s) ||
      memcmp(s->wishes + first, s->best + first, (size_t)(end - first) * sizeof *s->best) == 0) {
    return false;
  }
  int64_t before = work_done(space);
  tes_space_clear(space);
  bool is_placed = true;
  for (int64_t at = 0; at < space->size && is_placed; at++) {
    int64_t wish = at >= first && at < end ? s->wishes[at] : s->best[at];
    is_placed = tes_space_place(space, at, wish, s->trial);
  }
  bool is_valid =
      is_placed && is_simpler(s) && is_new(s) && tes_space_is_valid(space, s->trial, s->best);
  s->work_left -= work_done(space) - before + COST_OF_A_STEP * space->size + COST_OF_A_CHANGE;
  s->trials_left -= is_valid;
  if (!is_valid || !s->still_fails(s->context, s->trial)) return false;
  memcpy(s->best, s->trial, (size_t)space->size * sizeof *s->best);
  return true;
}

// Each element is `step` more than the one before.
static bool try_least(shrinker_t* s, int64_t first, int64_t end, int64_t step) {
  for (int64_t at = first; at < end; at++) {
    s->wishes[at] = tes_limits_clamp(s->space->intervals[at], 0) + (at - first) * step;
  }
  return try_wishes(s, first, end);
}

static bool try_value(shrinker_t* s, int64_t at, int64_t value) {
  s->wishes[at] = value;
  return try_wishes(s, at, at + 1);
}

// A fault is often at 1 already. Otherwise this bisects, as if all that is larger failed too.
static bool lower_element(shrinker_t* s, int64_t at) {
  int64_t old = s->best[at];
  int64_t passes = tes_limits_clamp(s->space->intervals[at], 0);
  int64_t sign = old < passes ? -1 : 1;
  if (magnitude(old) > UINT32_MAX || old == passes || try_value(s, at, passes + sign)) {
    return s->best[at] != old;
  }
  for (passes += sign; (s->best[at] - passes) * sign > 1 && may_go_on(s);) {
    int64_t middle = passes + (s->best[at] - passes) / 2;
    if (!try_value(s, at, middle) || s->best[at] != middle) passes = middle;
  }
  return s->best[at] != old;
}

static bool shrink_field(shrinker_t* s, const tes_point_field_t* field) {
  int64_t end = field->first + field->count;
  bool has_changed = false;
  for (int64_t length = field->count; length > 1;) {
    length = (length + 1) / 2;
    for (int64_t at = field->first; at < end && may_go_on(s); at += length) {
      has_changed |= try_least(s, at, TES_MIN(at + length, end), 0);
    }
  }
  for (int64_t at = field->first; at < end && may_go_on(s); at++) {
    has_changed |= lower_element(s, at);
  }
  return has_changed;
}

void tes_space_shrink(tes_point_space_t* space, int64_t* point,
                      bool (*still_fails)(void* context, const int64_t* point), void* context,
                      int max_trials) {
  tes_arena_t* arena = tes_arena_create();
  shrinker_t s = {.space = space,
                  .arena = arena,
                  .wishes = TES_NEW_ARRAY(arena, int64_t, space->size),
                  .trial = TES_NEW_ARRAY(arena, int64_t, space->size),
                  .still_fails = still_fails,
                  .context = context,
                  .trials_left = max_trials,
                  .work_left = MAX_WORK};
  s.best = point;
  for (bool has_changed = true; has_changed && may_go_on(&s);) {
    has_changed = false;
    for (size_t f = 0; f < space->fields.count; f++) {
      const tes_point_field_t* field = &space->fields.items[f];
      int64_t end = field->first + field->count;
      // Nothing steers a large table towards distinct values, so they are counted out.
      has_changed |= try_least(&s, field->first, end, 0) ||
                     (field->is_blind && try_least(&s, field->first, end, 1));
    }
    for (size_t f = 0; f < space->fields.count; f++) {
      has_changed |= shrink_field(&s, &space->fields.items[f]);
    }
  }
  tes_arena_destroy(arena);
}
