// No expression here draws twice, since C leaves the order of its parts to the compiler.

#include "src/symbolic/inputs/wishes.h"

#include <stdlib.h>

// A wish that is made only when the element's turn comes.
#define OPEN INT64_MIN

// --- One value -----------------------------------------------------------------------------------

static int64_t width_of(tes_limits_t room) { return room.high - room.low; }

// Up to a positive limit.
static int64_t power_of_two(tes_wisher_t* w, int64_t limit) {
  return (int64_t)1 << tes_random_below(&w->random, 64 - __builtin_clzll((uint64_t)limit));
}

// A constant within the interval, or else `otherwise`.
static int64_t constant_in(tes_wisher_t* w, tes_limits_t interval, int64_t otherwise) {
  for (int tries = 0; tries < 8 && w->constants.count > 0; tries++) {
    int64_t x = w->constants.items[tes_random_below(&w->random, (int64_t)w->constants.count)];
    if (x >= interval.low && x <= interval.high) return x;
  }
  return otherwise;
}

// What may be the size of a block or a page, up to a limit.
static int64_t unit_of(tes_wisher_t* w, int64_t limit) {
  int64_t power = power_of_two(w, TES_MAX(limit, 1));
  return tes_random_percent(&w->random, 60) ? constant_in(w, (tes_limits_t){2, limit}, power)
                                            : power;
}

// Of a room that is hardly bounded, only the part around 0 has values that mean something.
static int64_t anywhere(tes_wisher_t* w, tes_limits_t room) {
  if (width_of(room) >= 1 << 30) {
    int64_t centre = tes_limits_clamp(room, 0);
    int64_t reach = power_of_two(w, 1 << 20);
    room =
        (tes_limits_t){TES_MAX(room.low, centre - reach / 8), TES_MIN(room.high, centre + reach)};
  }
  return tes_random_between(&w->random, room.low, room.high);
}

static int64_t pick_freely(tes_wisher_t* w, tes_limits_t room) {
  int64_t plain = anywhere(w, room);
  int64_t near = tes_random_between(&w->random, -1, 1);
  int64_t kind = tes_random_below(&w->random, 100);
  if (kind < 13) return room.low;
  if (kind < 26) return room.high;
  if (kind < 31) return room.low + 1;
  if (kind < 35) return room.high - 1;
  if (kind < 55) {
    int64_t unit = unit_of(w, width_of(room));
    return (plain + unit / 2) / unit * unit + near;
  }
  if (kind < 63) return constant_in(w, room, plain) + near;
  if (kind < 71) {
    int64_t repeat = w->recent[tes_random_below(&w->random, TES_COUNT(w->recent))];
    return repeat == tes_limits_clamp(room, repeat) ? repeat : plain;
  }
  if (kind < 78) {
    return tes_limits_clamp(room, 0) + tes_random_below(&w->random, unit_of(w, width_of(room)) + 1);
  }
  return plain;
}

int64_t tes_wisher_pick(tes_wisher_t* w, tes_limits_t room) {
  if (room.low == room.high) return room.low;
  int64_t value = tes_limits_clamp(room, pick_freely(w, room));
  w->recent[tes_random_below(&w->random, TES_COUNT(w->recent))] = value;
  return value;
}

// --- One array -----------------------------------------------------------------------------------

typedef struct {
  tes_wisher_t* wisher;
  tes_random_t* random;
  tes_arena_t* arena;
  const tes_point_field_t* field;
  const tes_limits_t* intervals;  // of its elements
  int64_t count;
  int64_t* wishes;  // they begin as the known point's
  int64_t* order;   // in which the elements are placed
  int64_t scale;    // if positive, an open wish is at most so far above its least
} plan_t;

static void swap(int64_t* items, int64_t a, int64_t b) {
  int64_t item = items[a];
  items[a] = items[b];
  items[b] = item;
}

static void reverse(int64_t* items, int64_t count) {
  for (int64_t i = 0; i < count / 2; i++) swap(items, i, count - 1 - i);
}

static int by_value(const void* left, const void* right) {
  int64_t a = *(const int64_t*)left;
  int64_t b = *(const int64_t*)right;
  return (a > b) - (a < b);
}

// The length of a row, or of the whole array.
static int64_t pick_stretch(const plan_t* p) {
  const tes_shape_t* shape = p->field->shape;
  return shape->rank > 1 && tes_random_percent(p->random, 60) ? shape->dims[shape->rank - 1]
                                                              : p->count;
}

// The first and the last element are special to many kernels.
static int64_t pick_element(const plan_t* p) {
  int64_t kind = tes_random_below(p->random, 5);
  return kind == 0 ? 0 : kind == 1 ? p->count - 1 : tes_random_below(p->random, p->count);
}

// The new elements go first, and the others make way for them.
static void nudge(plan_t* p) {
  int64_t changed = tes_random_between(p->random, 1, TES_MIN(3, p->count));
  for (int64_t i = 0; i < changed; i++) p->wishes[pick_element(p)] = OPEN;
  for (int64_t i = 0, front = 0; i < p->count; i++) {
    if (p->wishes[p->order[i]] == OPEN) swap(p->order, i, front++);
  }
}

static void swap_some(plan_t* p) {
  for (int64_t left = tes_random_between(p->random, 1, 3); left > 0; left--) {
    int64_t one = pick_element(p);
    swap(p->wishes, one, tes_random_below(p->random, p->count));
  }
}

static void shuffle(plan_t* p) {
  const tes_shape_t* shape = p->field->shape;
  int axis = (int)tes_random_below(p->random, shape->rank + 1);
  int64_t size = axis < shape->rank ? shape->dims[axis] : p->count;
  int64_t stride = 1;
  for (int d = axis + 1; d < shape->rank; d++) stride *= shape->dims[d];
  int64_t* from = TES_NEW_ARRAY(p->arena, int64_t, size);
  for (int64_t i = 0; i < size; i++) from[i] = i;
  tes_random_shuffle(p->random, from, size);
  const int64_t* old = tes_arena_copy(p->arena, p->wishes, (size_t)p->count * sizeof *old);
  for (int64_t i = 0; i < p->count; i++) {
    int64_t along = i / stride % size;
    p->wishes[i] = old[i + (from[along] - along) * stride];
  }
}

static void leave_open(plan_t* p) {
  for (int64_t i = 0; i < p->count; i++) p->wishes[i] = OPEN;
}

static void make_small(plan_t* p) {
  leave_open(p);
  int64_t width = width_of(p->field->range);
  bool shares_a_total = p->count >= 8 && tes_random_percent(p->random, 50);
  p->scale = shares_a_total ? TES_MIN(2 * width / p->count + 1, 1 << 12)
                            : unit_of(p->wisher, TES_MIN(width / 2, 1 << 12));
  if (p->wisher->keeps_small) p->scale = unit_of(p->wisher, TES_MIN(p->scale, width / 8 + 1));
}

static void make_same(plan_t* p) {
  tes_limits_t range = p->field->range;
  int64_t kind = tes_random_below(p->random, 4);
  int64_t value = kind == 0   ? range.low
                  : kind == 1 ? range.high
                              : tes_wisher_pick(p->wisher, range);
  for (int64_t i = 0; i < p->count; i++) p->wishes[i] = value;
}

// Many picks would gather at the two ends, so a long row has more plain ones.
static void pick_rising(plan_t* p, tes_limits_t room, int64_t* out, int64_t count) {
  int edge_chance = count < 8 ? 100 : (int)tes_random_between(p->random, 5, 80);
  for (int64_t i = 0; i < count; i++) {
    out[i] = tes_random_percent(p->random, edge_chance) ? tes_wisher_pick(p->wisher, room)
                                                        : anywhere(p->wisher, room);
  }
  qsort(out, (size_t)count, sizeof *out, by_value);
}

static void make_rising(plan_t* p) {
  int64_t stretch = pick_stretch(p);
  for (int64_t first = 0; first < p->count; first += stretch) {
    pick_rising(p, p->field->range, p->wishes + first, stretch);
  }
}

// The total is the one that is known, or the most that one element may be.
static void make_cuts(plan_t* p) {
  int64_t stretch = pick_stretch(p);
  tes_limits_t range = p->field->range;
  int64_t least = tes_limits_clamp(range, 0);
  bool keeps_total = tes_random_percent(p->random, 70);
  for (int64_t* row = p->wishes; row < p->wishes + p->count; row += stretch) {
    int64_t total = 0;
    for (int64_t i = 0; i < stretch; i++) total += tes_limits_clamp(range, row[i]) - least;
    if (!keeps_total || total <= 0) total = range.high - least;
    pick_rising(p, (tes_limits_t){0, total}, row, stretch - 1);
    row[stretch - 1] = total;
    for (int64_t i = stretch - 1; i >= 0; i--) row[i] += least - (i > 0 ? row[i - 1] : 0);
  }
}

// One value from each of equal parts of the range; or the first few values, or the last few.
static void make_distinct(plan_t* p) {
  tes_limits_t range = p->field->range;
  if (width_of(range) >= 1 << 30) range.low = tes_limits_clamp(range, 0);
  int64_t values = width_of(range) + 1;
  int64_t stretch = p->count;
  if (values < stretch && p->field->shape->rank > 1) {
    stretch = p->field->shape->dims[p->field->shape->rank - 1];
  }
  int64_t kind = tes_random_below(p->random, 8);
  for (int64_t i = 0; i < p->count; i++) {
    int64_t nth = i % stretch;
    int64_t start = nth * values / stretch;
    int64_t last = TES_MAX(start, (nth + 1) * values / stretch - 1);
    p->wishes[i] = kind == 0   ? range.low + nth
                   : kind == 1 ? range.high - nth
                               : range.low + tes_random_between(p->random, start, last);
  }
  bool is_shuffled = tes_random_percent(p->random, 75);
  for (int64_t first = 0; is_shuffled && first < p->count; first += stretch) {
    tes_random_shuffle(p->random, p->wishes + first, stretch);
  }
}

static void make_spaced(plan_t* p) {
  const tes_shape_t* shape = p->field->shape;
  int64_t size = 1;
  int64_t stride = 1;
  for (int64_t d = shape->rank - 1, inner = 1; d >= 0; inner *= shape->dims[d--]) {
    if (shape->dims[d] <= size) continue;
    size = shape->dims[d];
    stride = inner;
  }
  int64_t* turns = TES_NEW_ARRAY(p->arena, int64_t, size);
  for (int64_t i = 0; i < size; i++) turns[i] = i;
  if (tes_random_percent(p->random, 70)) tes_random_shuffle(p->random, turns, size);
  for (int64_t i = 0; i < p->count; i++) {
    int64_t least = tes_limits_clamp(p->intervals[i], 0);
    p->wishes[i] = least + turns[i / stride % size] * (p->intervals[i].high - least + 1) / size;
  }
}

static void (*const makers[TES_STYLE_COUNT])(plan_t*) = {
    [TES_STYLE_NUDGE] = nudge,
    [TES_STYLE_SWAP] = swap_some,
    [TES_STYLE_SHUFFLE] = shuffle,
    [TES_STYLE_FRESH] = leave_open,
    [TES_STYLE_SMALL] = make_small,
    [TES_STYLE_SAME] = make_same,
    [TES_STYLE_RISING] = make_rising,
    [TES_STYLE_CUTS] = make_cuts,
    [TES_STYLE_DISTINCT] = make_distinct,
    [TES_STYLE_SPACED] = make_spaced,
};

static int64_t wish_late(const plan_t* p, tes_limits_t room) {
  if (p->scale == 0) return tes_wisher_pick(p->wisher, room);
  int64_t least = tes_limits_clamp(room, 0);
  tes_limits_t near = {least, TES_MIN(least + p->scale, room.high)};
  return tes_random_percent(p->random, 50) ? tes_wisher_pick(p->wisher, near)
                                           : anywhere(p->wisher, near);
}

bool tes_wisher_place(tes_wisher_t* wisher, tes_point_space_t* space,
                      const tes_point_field_t* field, tes_style_t style, const int64_t* start,
                      int64_t* point) {
  tes_arena_t* arena = tes_arena_create();
  plan_t p = {wisher,
              &wisher->random,
              arena,
              field,
              space->intervals + field->first,
              .count = field->count};
  p.wishes = tes_arena_copy(arena, start + field->first, (size_t)p.count * sizeof *start);
  p.order = TES_NEW_ARRAY(arena, int64_t, p.count);
  for (int64_t i = 0; i < p.count; i++) p.order[i] = i;
  // Those that come last take what is left.
  int64_t direction = tes_random_below(p.random, 100);
  if (direction < (style == TES_STYLE_FRESH ? 60 : 25)) {
    tes_random_shuffle(p.random, p.order, p.count);
  } else if (direction >= 88) {
    reverse(p.order, p.count);
  }
  if (makers[style]) makers[style](&p);
  bool is_placed = true;
  for (int64_t i = 0; i < p.count && is_placed; i++) {
    int64_t place = field->first + p.order[i];
    int64_t wish = p.wishes[p.order[i]];
    if (wish == OPEN) wish = wish_late(&p, tes_space_room(space, place));
    is_placed = tes_space_place(space, place, wish, point);
  }
  tes_arena_destroy(arena);
  return is_placed;
}
