#include "src/symbolic/inputs/narrowing.h"

// Bounds may creep by one at a time, as with x < y && y < x, so each narrowing stops after so many
// steps, and so many more for each part.
enum { FIRST_STEPS = 1 << 22, LATER_STEPS = 1 << 15, STEPS_PER_PART = 16 };

typedef __int128 wide_t;

typedef struct {
  tes_sym_t term;  // NULL if the condition does not involve it
  tes_limits_t interval;
  uint32_t first_user;
  uint32_t user_count;
  uint32_t saved_in;  // the last restriction that put it on the trail
  bool is_queued;
} cell_t;

typedef struct {
  uint32_t id;
  tes_limits_t interval;
} change_t;

struct tes_narrowing_t {
  tes_arena_t* arena;
  size_t size;
  cell_t* cells;  // by id
  uint32_t* users;
  int64_t part_count;
  uint32_t* queue;  // a ring of `size`
  size_t head;
  size_t queued;
  TES_VEC(change_t) trail;
  uint32_t restriction;
  tes_sym_t restricted;  // by that one; NULL at first
  bool is_empty;
  int64_t steps;
};

static tes_limits_t now(const tes_narrowing_t* n, tes_sym_t x) { return n->cells[x->id].interval; }
static bool is_fixed(tes_limits_t x) { return x.low == x.high; }
static wide_t floor_divide(wide_t a, wide_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
static wide_t ceiling_divide(wide_t a, wide_t b) { return -floor_divide(-a, b); }
static wide_t floor_modulo(wide_t a, wide_t b) { return a - floor_divide(a, b) * b; }

static void enqueue(tes_narrowing_t* n, uint32_t id) {
  if (n->cells[id].is_queued) return;
  n->cells[id].is_queued = true;
  size_t tail = n->head + n->queued++;
  n->queue[tail < n->size ? tail : tail - n->size] = id;
}

static void narrow(tes_narrowing_t* n, tes_sym_t x, wide_t low, wide_t high) {
  cell_t* cell = &n->cells[x->id];
  if (low <= cell->interval.low && high >= cell->interval.high) return;
  low = TES_MAX(low, cell->interval.low);
  high = TES_MIN(high, cell->interval.high);
  if (low > high) {
    n->is_empty = true;
    return;
  }
  if (cell->saved_in != n->restriction) {
    TES_PUSH(n->arena, &n->trail, (change_t){x->id, cell->interval});
    cell->saved_in = n->restriction;
  }
  cell->interval = (tes_limits_t){(int64_t)low, (int64_t)high};
  if (x->part_count > 0) enqueue(n, x->id);
  for (uint32_t i = 0; i < cell->user_count; i++) enqueue(n, n->users[cell->first_user + i]);
}

static void fix(tes_narrowing_t* n, tes_sym_t x, wide_t value) { narrow(n, x, value, value); }

// factor * x lies in [low, high].
static void narrow_multiple(tes_narrowing_t* n, tes_sym_t x, int64_t factor, wide_t low,
                            wide_t high) {
  if (factor < 0) {
    narrow_multiple(n, x, -factor, -high, -low);
  } else if (factor == 1) {
    narrow(n, x, low, high);
  } else if (factor > 0) {
    narrow(n, x, ceiling_divide(low, factor), floor_divide(high, factor));
  }
}

// --- One function for each op --------------------------------------------------------------------

static wide_t least(const tes_narrowing_t* n, tes_sym_part_t part) {
  return (wide_t)part.factor * (part.factor > 0 ? now(n, part.term).low : now(n, part.term).high);
}

static wide_t most(const tes_narrowing_t* n, tes_sym_part_t part) {
  return (wide_t)part.factor * (part.factor > 0 ? now(n, part.term).high : now(n, part.term).low);
}

static void revise_sum(tes_narrowing_t* n, tes_sym_t x) {
  wide_t low = x->number;
  wide_t high = x->number;
  for (uint32_t i = 0; i < x->part_count; i++) {
    low += least(n, x->parts[i]);
    high += most(n, x->parts[i]);
  }
  narrow(n, x, low, high);
  tes_limits_t sum = now(n, x);
  if (sum.low == low && sum.high == high) return;
  for (uint32_t i = 0; i < x->part_count; i++) {
    tes_sym_part_t part = x->parts[i];
    narrow_multiple(n, part.term, part.factor, sum.low - (high - most(n, part)),
                    sum.high - (low - least(n, part)));
  }
}

static void narrow_to_corners(tes_narrowing_t* n, tes_sym_t x, const wide_t* c) {
  narrow(n, x, TES_MIN(TES_MIN(c[0], c[1]), TES_MIN(c[2], c[3])),
         TES_MAX(TES_MAX(c[0], c[1]), TES_MAX(c[2], c[3])));
}

static void revise_product(tes_narrowing_t* n, tes_sym_t x, tes_limits_t a, tes_limits_t b) {
  narrow_to_corners(n, x,
                    (wide_t[]){(wide_t)a.low * b.low, (wide_t)a.low * b.high,
                               (wide_t)a.high * b.low, (wide_t)a.high * b.high});
  tes_limits_t product = now(n, x);
  for (int side = 0; side < 2; side++) {
    tes_sym_t own = x->parts[side].term;
    tes_limits_t other = side == 0 ? b : a;
    if (is_fixed(other)) {
      narrow_multiple(n, own, other.low, product.low, product.high);
    } else if (a.low >= 0 && b.low >= 0) {
      narrow(n, own, ceiling_divide(product.low, other.high),
             other.low > 0 ? product.high / other.low : INT64_MAX);
    }
  }
}

static void revise_quotient(tes_narrowing_t* n, tes_sym_t x, tes_limits_t a, tes_limits_t b) {
  narrow_to_corners(n, x,
                    (wide_t[]){floor_divide(a.low, b.low), floor_divide(a.low, b.high),
                               floor_divide(a.high, b.low), floor_divide(a.high, b.high)});
  wide_t low = now(n, x).low;
  wide_t end = (wide_t)now(n, x).high + 1;
  narrow(n, x->parts[0].term, TES_MIN(low * b.low, low * b.high),
         TES_MAX(end * b.low, end * b.high) - 1);
}

static void revise_modulo(tes_narrowing_t* n, tes_sym_t x, tes_limits_t a, tes_limits_t b) {
  if (!is_fixed(b)) return;
  wide_t first = floor_modulo(a.low, b.low);
  wide_t last = floor_modulo(a.high, b.low);
  if (last - first == (wide_t)a.high - a.low) narrow(n, x, first, last);
  tes_limits_t rest = now(n, x);
  bool low_fits = first >= rest.low && first <= rest.high;
  bool high_fits = last >= rest.low && last <= rest.high;
  narrow(n, x->parts[0].term, a.low + (low_fits ? 0 : floor_modulo(rest.low - first, b.low)),
         a.high - (high_fits ? 0 : floor_modulo(last - rest.high, b.low)));
}

static void revise_choice(tes_narrowing_t* n, tes_sym_t x, tes_limits_t condition) {
  tes_limits_t a = now(n, x->parts[1].term);
  tes_limits_t b = now(n, x->parts[2].term);
  if (is_fixed(condition)) {
    tes_limits_t chosen = condition.low ? a : b;
    narrow(n, x, chosen.low, chosen.high);
    narrow(n, x->parts[condition.low ? 1 : 2].term, now(n, x).low, now(n, x).high);
    return;
  }
  narrow(n, x, TES_MIN(a.low, b.low), TES_MAX(a.high, b.high));
  if (a.high < now(n, x).low || a.low > now(n, x).high) fix(n, x->parts[0].term, 0);
  if (b.high < now(n, x).low || b.low > now(n, x).high) fix(n, x->parts[0].term, 1);
}

static void revise_at_most(tes_narrowing_t* n, tes_sym_t x, tes_limits_t a) {
  if (a.high <= x->number || a.low > x->number) {
    fix(n, x, a.high <= x->number);
  } else if (now(n, x).low == 1) {
    narrow(n, x->parts[0].term, a.low, x->number);
  } else if (now(n, x).high == 0) {
    narrow(n, x->parts[0].term, x->number + 1, a.high);
  }
}

// In a table of distinct values, each that is fixed would cut an end off all the others, and each
// of those would wake all its pairs. So only the term that is being restricted is cut.
static bool is_worth_cutting(const tes_narrowing_t* n, tes_sym_t x) {
  if (!n->restricted || x->op != TES_SYM_SUM || x->part_count != 2) return true;
  return (x->parts[0].term == n->restricted || x->parts[1].term == n->restricted) &&
         !is_fixed(now(n, n->restricted));
}

static void revise_equal(tes_narrowing_t* n, tes_sym_t x, tes_limits_t a) {
  if (is_fixed(a) || a.high < x->number || a.low > x->number) {
    fix(n, x, a.low == x->number);
  } else if (now(n, x).low == 1) {
    fix(n, x->parts[0].term, x->number);
  } else if (now(n, x).high == 0 && is_worth_cutting(n, x->parts[0].term)) {
    narrow(n, x->parts[0].term, a.low + (a.low == x->number), a.high - (a.high == x->number));
  }
}

static void revise_and(tes_narrowing_t* n, tes_sym_t x) {
  uint32_t open_count = 0;
  tes_sym_t open = NULL;
  for (uint32_t i = 0; i < x->part_count; i++) {
    tes_sym_t part = x->parts[i].term;
    if (now(n, x).low == 1) fix(n, part, 1);
    if (now(n, part).high == 0) {
      fix(n, x, 0);
      return;
    }
    if (now(n, part).low == 0) {
      open_count++;
      open = part;
    }
  }
  if (open_count == 0) fix(n, x, 1);
  if (open_count == 1 && now(n, x).high == 0) fix(n, open, 0);
}

static void revise(tes_narrowing_t* n, tes_sym_t x) {
  tes_limits_t a = now(n, x->parts[0].term);
  tes_limits_t b = now(n, x->parts[x->part_count > 1].term);
  switch (x->op) {
    case TES_SYM_SUM:
      revise_sum(n, x);
      break;
    case TES_SYM_PRODUCT:
      revise_product(n, x, a, b);
      break;
    case TES_SYM_QUOTIENT:
      revise_quotient(n, x, a, b);
      break;
    case TES_SYM_MODULO:
      revise_modulo(n, x, a, b);
      break;
    case TES_SYM_BIT_AND:
      if (is_fixed(a) && is_fixed(b)) fix(n, x, a.low & b.low);
      break;
    case TES_SYM_CHOICE:
      revise_choice(n, x, a);
      break;
    case TES_SYM_AT_MOST:
      revise_at_most(n, x, a);
      break;
    case TES_SYM_EQUAL:
      revise_equal(n, x, a);
      break;
    case TES_SYM_NOT:
      narrow(n, x, 1 - a.high, 1 - a.low);
      narrow(n, x->parts[0].term, 1 - now(n, x).high, 1 - now(n, x).low);
      break;
    case TES_SYM_AND:
      revise_and(n, x);
      break;
    default:
      break;
  }
}

// --- The whole -----------------------------------------------------------------------------------

static bool settle(tes_narrowing_t* n, int64_t steps) {
  int64_t limit = n->steps + steps + STEPS_PER_PART * n->part_count;
  while (n->queued > 0) {
    cell_t* cell = &n->cells[n->queue[n->head]];
    n->head = n->head + 1 < n->size ? n->head + 1 : 0;
    n->queued--;
    cell->is_queued = false;
    if (!n->is_empty && n->steps < limit) {
      n->steps += cell->term->part_count;
      revise(n, cell->term);
    }
  }
  bool is_possible = !n->is_empty;
  n->is_empty = false;
  return is_possible;
}

static bool is_listed(void* context, tes_sym_t x) { return tes_narrowing_involves(context, x); }

static void list(void* context, tes_sym_t x) {
  tes_narrowing_t* n = context;
  n->cells[x->id] = (cell_t){.term = x, .interval = {x->low, x->high}};
  for (uint32_t i = 0; i < x->part_count; i++) n->cells[x->parts[i].term->id].user_count++;
  n->part_count += x->part_count;
}

static void link_users(tes_narrowing_t* n) {
  n->users = TES_NEW_ARRAY(n->arena, uint32_t, n->part_count);
  uint32_t first = 0;
  for (uint32_t id = 0; id < n->size; id++) {
    cell_t* cell = &n->cells[id];
    cell->first_user = first;
    first += cell->user_count;
    cell->user_count = 0;
    for (uint32_t i = 0; cell->term && i < cell->term->part_count; i++) {
      cell_t* part = &n->cells[cell->term->parts[i].term->id];
      n->users[part->first_user + part->user_count++] = id;
    }
  }
}

tes_narrowing_t* tes_narrowing_create(tes_arena_t* arena, tes_sym_t condition) {
  tes_narrowing_t* n = TES_NEW(arena, tes_narrowing_t);
  n->arena = arena;
  n->size = (size_t)condition->id + 1;
  n->cells = TES_NEW_ARRAY(arena, cell_t, n->size);
  n->queue = TES_NEW_ARRAY(arena, uint32_t, n->size);
  tes_sym_walk(condition, is_listed, list, n);
  link_users(n);
  fix(n, condition, 1);
  return settle(n, FIRST_STEPS) ? n : NULL;
}

bool tes_narrowing_involves(const tes_narrowing_t* n, tes_sym_t x) {
  return x->id < n->size && n->cells[x->id].term;
}

tes_limits_t tes_narrowing_interval(const tes_narrowing_t* n, tes_sym_t x) {
  return tes_narrowing_involves(n, x) ? now(n, x) : (tes_limits_t){x->low, x->high};
}

bool tes_narrowing_restrict(tes_narrowing_t* n, tes_sym_t x, tes_limits_t interval) {
  size_t mark = n->trail.count;
  n->restriction++;
  n->restricted = x;
  narrow(n, x, interval.low, interval.high);
  if (settle(n, LATER_STEPS)) return true;
  tes_narrowing_undo(n, mark);
  return false;
}

size_t tes_narrowing_mark(const tes_narrowing_t* n) { return n->trail.count; }

void tes_narrowing_undo(tes_narrowing_t* n, size_t mark) {
  while (n->trail.count > mark) {
    change_t change = n->trail.items[--n->trail.count];
    n->cells[change.id].interval = change.interval;
  }
}

int64_t tes_narrowing_steps(const tes_narrowing_t* n) { return n->steps; }
