// Comparisons and logic on terms.
//
// A comparison is brought to one form, so that however a kernel spells it, it is one term: a sum
// with no constant, no common factor and a positive first factor, against a number.

#include <stdlib.h>

#include "src/base/status.h"
#include "src/symbolic/terms/table.h"

static const tes_sym_interval_t truth = {0, 1};

static tes_sym_t compare(tes_sym_table_t* t, tes_sym_op_t op, tes_sym_t x, int64_t number);

// The comparison's value if the interval decides it; else NULL.
static tes_sym_t decide(tes_sym_table_t* t, tes_sym_op_t op, tes_sym_t x, int64_t number) {
  if (x->low > number) return tes_sym_int(t, 0);
  if (op == TES_SYM_AT_MOST) return x->high <= number ? tes_sym_int(t, 1) : NULL;
  if (x->high < number) return tes_sym_int(t, 0);
  return x->low == x->high ? tes_sym_int(t, 1) : NULL;
}

// A sum with a truth value in it, of which one case is decided, is a comparison of the rest.
static tes_sym_t compare_by_cases(tes_sym_table_t* t, tes_sym_op_t op, tes_sym_t x,
                                  int64_t number) {
  if (x->op != TES_SYM_SUM || x->part_count > 2) return NULL;
  for (uint32_t i = 0; i < x->part_count; i++) {
    tes_sym_part_t part = x->parts[i];
    if (!tes_sym_is_truth(part.term)) continue;
    tes_sym_t rest = tes_sym_add_scaled(t, x, part.term, -part.factor);
    tes_sym_t rest_and_part = tes_sym_plus(t, rest, part.factor);
    if (!decide(t, op, rest, number) && !decide(t, op, rest_and_part, number)) continue;
    return tes_sym_choose(t, part.term, compare(t, op, rest_and_part, number),
                          compare(t, op, rest, number));
  }
  return NULL;
}

static tes_sym_t compare_normal(tes_sym_table_t* t, tes_sym_op_t op, tes_sym_t x, int64_t number) {
  tes_sym_t known = decide(t, op, x, number);
  if (known) return known;
  if (op == TES_SYM_EQUAL && number == x->low) return compare(t, TES_SYM_AT_MOST, x, number);
  if (op == TES_SYM_EQUAL && number == x->high) {
    return tes_sym_not(t, compare(t, TES_SYM_AT_MOST, x, number - 1));
  }
  if (tes_sym_is_truth(x) && x->op != TES_SYM_SUM) return tes_sym_not(t, x);
  // A loop of n / k trips then needs no divider.
  if (op == TES_SYM_AT_MOST && x->op == TES_SYM_QUOTIENT && tes_sym_is_constant(x->parts[1].term)) {
    return compare(t, op, x->parts[0].term, (number + 1) * x->parts[1].term->number - 1);
  }
  known = compare_by_cases(t, op, x, number);
  return known ? known : tes_sym_intern(t, op, number, &(tes_sym_part_t){x, 1}, 1, truth);
}

static tes_sym_t compare(tes_sym_table_t* t, tes_sym_op_t op, tes_sym_t x, int64_t number) {
  tes_sym_t known = decide(t, op, x, number);
  if (known) return known;
  tes_sym_linear_t form = tes_sym_linear(x);
  if (tes_sym_linear_part(&form, 0).factor < 0) {
    tes_sym_t negated = tes_sym_times(t, x, -1);
    return op == TES_SYM_EQUAL ? compare(t, op, negated, -number)
                               : tes_sym_not(t, compare(t, op, negated, -number - 1));
  }
  int64_t stride = tes_sym_stride(x);
  tes_wide_t excess = (tes_wide_t)number - form.constant;
  if (excess > INT64_MAX || excess < -INT64_MAX) return tes_sym_overflow(t);
  if (op == TES_SYM_EQUAL && excess % stride != 0) return tes_sym_int(t, 0);
  tes_sym_t rest;
  tes_sym_t units = tes_sym_split(t, tes_sym_plus(t, x, -form.constant), stride, &rest);
  return compare_normal(t, op, units, tes_floor_divide((int64_t)excess, stride));
}

tes_sym_t tes_sym_at_most(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (a->high <= b->low || a->low > b->high) return tes_sym_int(t, a->high <= b->low);
  if (tes_sym_is_constant(b)) return compare(t, TES_SYM_AT_MOST, a, b->number);
  return compare(t, TES_SYM_AT_MOST, tes_sym_subtract(t, a, b), 0);
}

tes_sym_t tes_sym_less(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  return tes_sym_not(t, tes_sym_at_most(t, b, a));
}

tes_sym_t tes_sym_equal(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (a == b || a->high < b->low || b->high < a->low) return tes_sym_int(t, a == b);
  if (tes_sym_is_constant(b)) return compare(t, TES_SYM_EQUAL, a, b->number);
  return compare(t, TES_SYM_EQUAL, tes_sym_subtract(t, a, b), 0);
}

tes_sym_t tes_sym_is_zero(tes_sym_table_t* t, tes_sym_t x) {
  return compare(t, TES_SYM_EQUAL, x, 0);
}

tes_sym_t tes_sym_is_index(tes_sym_table_t* t, tes_sym_t x, tes_sym_t size) {
  return tes_sym_and(t, tes_sym_at_most(t, tes_sym_int(t, 0), x), tes_sym_less(t, x, size));
}

// --- Logic ---------------------------------------------------------------------------------------

tes_sym_t tes_sym_not(tes_sym_table_t* t, tes_sym_t a) {
  if (a->op == TES_SYM_NOT) return a->parts[0].term;
  return tes_sym_subtract(t, tes_sym_int(t, 1), a);
}

static tes_sym_t without_negation(tes_sym_t x) {
  return x->op == TES_SYM_NOT ? x->parts[0].term : x;
}

int tes_sym_settles(tes_sym_t fact, tes_sym_t x) {
  enum { MAX_PARTS_SEARCHED = 4 };
  if (without_negation(fact) == without_negation(x)) return fact == x;
  for (uint32_t i = 0; fact->op == TES_SYM_AND && i < fact->part_count; i++) {
    tes_sym_t part = fact->parts[i].term;
    if (without_negation(part) == without_negation(x)) return part == x;
    if (i == MAX_PARTS_SEARCHED) break;
  }
  // Two bounds on one sum.
  tes_sym_t known = without_negation(fact);
  tes_sym_t asked = without_negation(x);
  if (known->op != TES_SYM_AT_MOST || asked->op != TES_SYM_AT_MOST ||
      known->parts[0].term != asked->parts[0].term) {
    return -1;
  }
  bool holds = fact == known;
  if (holds != (known->number < asked->number)) return -1;
  return holds == (x == asked);
}

tes_sym_t tes_sym_and(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (tes_sym_is_constant(a)) return a->number ? b : a;
  if (tes_sym_is_constant(b)) return b->number ? a : b;
  int settled = tes_sym_settles(a, b);
  if (settled >= 0) return settled ? a : tes_sym_int(t, 0);
  settled = tes_sym_settles(b, a);
  if (settled >= 0) return settled ? b : tes_sym_int(t, 0);
  tes_sym_part_t parts[] = {{a->id < b->id ? a : b, 1}, {a->id < b->id ? b : a, 1}};
  return tes_sym_intern(t, TES_SYM_AND, 0, parts, 2, truth);
}

tes_sym_t tes_sym_or(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (tes_sym_is_constant(a)) return a->number ? a : b;
  if (tes_sym_is_constant(b)) return b->number ? b : a;
  return tes_sym_not(t, tes_sym_and(t, tes_sym_not(t, a), tes_sym_not(t, b)));
}

static int by_id(const void* a, const void* b) {
  uint32_t left = ((const tes_sym_part_t*)a)->term->id;
  uint32_t right = ((const tes_sym_part_t*)b)->term->id;
  return (left > right) - (left < right);
}

tes_sym_t tes_sym_all(tes_sym_table_t* t, const tes_sym_t* conditions, size_t count) {
  tes_sym_part_t* parts = TES_NEW_ARRAY(tes_sym_table_arena(t), tes_sym_part_t, count + 1);
  size_t open = 0;
  for (size_t i = 0; i < count; i++) {
    if (tes_sym_is_false(conditions[i])) return conditions[i];
    if (!tes_sym_is_true(conditions[i])) parts[open++] = (tes_sym_part_t){conditions[i], 1};
  }
  qsort(parts, open, sizeof *parts, by_id);
  size_t kept = 0;
  for (size_t i = 0; i < open; i++) {
    if (!kept || parts[kept - 1].term != parts[i].term) parts[kept++] = parts[i];
  }
  if (kept == 0) return tes_sym_int(t, 1);
  if (kept <= 2) return tes_sym_and(t, parts[0].term, parts[kept - 1].term);
  return tes_sym_intern(t, TES_SYM_AND, 0, parts, kept, truth);
}
