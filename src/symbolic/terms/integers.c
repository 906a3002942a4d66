// Exact arithmetic on terms, and choices among them.

#include "src/base/integers.h"

#include "src/base/status.h"
#include "src/symbolic/terms/table.h"

static tes_sym_t intern_pair(tes_sym_table_t* t, tes_sym_op_t op, tes_sym_t a, tes_sym_t b,
                             tes_wide_t low, tes_wide_t high) {
  return tes_sym_intern(t, op, 0, (tes_sym_part_t[]){{a, 1}, {b, 1}}, 2,
                        (tes_sym_interval_t){low, high});
}

tes_sym_t tes_sym_add(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  return tes_sym_add_scaled(t, a, b, 1);
}

tes_sym_t tes_sym_subtract(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  return tes_sym_add_scaled(t, a, b, -1);
}

tes_sym_t tes_sym_plus(tes_sym_table_t* t, tes_sym_t a, int64_t addend) {
  return tes_sym_add_scaled(t, a, tes_sym_int(t, 1), addend);
}

tes_sym_t tes_sym_times(tes_sym_table_t* t, tes_sym_t a, int64_t factor) {
  return tes_sym_add_scaled(t, tes_sym_int(t, 0), a, factor);
}

// The greatest number that divides `x` whatever its parts are.
static int64_t content_of(tes_sym_t x) {
  return tes_gcd(tes_sym_stride(x), tes_sym_linear(x).constant);
}

static tes_sym_t divide_exactly(tes_sym_table_t* t, tes_sym_t x, int64_t unit) {
  tes_sym_t rest;
  return unit == 1 ? x : tes_sym_split(t, x, unit, &rest);
}

tes_sym_t tes_sym_multiply(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (tes_sym_is_constant(a)) return tes_sym_times(t, b, a->number);
  if (tes_sym_is_constant(b)) return tes_sym_times(t, a, b->number);
  if (tes_sym_is_truth(a)) return tes_sym_choose(t, a, b, tes_sym_int(t, 0));
  if (tes_sym_is_truth(b)) return tes_sym_choose(t, b, a, tes_sym_int(t, 0));
  if (content_of(b) > 1 || (content_of(a) == 1 && a->id > b->id)) {
    tes_sym_t first = b;
    b = a;
    a = first;
  }
  int64_t unit = content_of(a);
  if (unit > 1) return tes_sym_times(t, tes_sym_multiply(t, divide_exactly(t, a, unit), b), unit);
  tes_wide_t corners[] = {(tes_wide_t)a->low * b->low, (tes_wide_t)a->low * b->high,
                          (tes_wide_t)a->high * b->low, (tes_wide_t)a->high * b->high};
  return intern_pair(t, TES_SYM_PRODUCT, a, b,
                     TES_MIN(TES_MIN(corners[0], corners[1]), TES_MIN(corners[2], corners[3])),
                     TES_MAX(TES_MAX(corners[0], corners[1]), TES_MAX(corners[2], corners[3])));
}

// --- Division ------------------------------------------------------------------------------------

static bool has_one_quotient(tes_sym_t x, int64_t divisor) {
  return tes_floor_divide(x->low, divisor) == tes_floor_divide(x->high, divisor);
}

// x = unit * coarse + fine, with `fine` in [0, unit): a row and a place in it.
typedef struct {
  int64_t unit;
  tes_sym_t coarse;
  tes_sym_t fine;
} digits_t;

// Looks for such a unit, above 1, among the divisors of `divisor`.
static bool find_digits(tes_sym_table_t* t, tes_sym_t x, int64_t divisor, digits_t* out_digits) {
  enum { MAX_TRIED = 8 };
  tes_sym_linear_t form = tes_sym_linear(x);
  for (size_t i = 0; i < TES_MIN(form.count, MAX_TRIED); i++) {
    int64_t unit = tes_gcd(tes_sym_linear_part(&form, i).factor, divisor);
    if (unit == 1) continue;
    tes_sym_t fine;
    tes_sym_t coarse = tes_sym_split(t, x, unit, &fine);
    if (!has_one_quotient(fine, unit)) continue;
    int64_t carry = tes_floor_divide(fine->low, unit);
    *out_digits =
        (digits_t){unit, tes_sym_plus(t, coarse, carry), tes_sym_plus(t, fine, -carry * unit)};
    return true;
  }
  return false;
}

static tes_sym_t quotient_by_constant(tes_sym_table_t* t, tes_sym_t a, int64_t divisor) {
  if (divisor == 1) return a;
  if (has_one_quotient(a, divisor)) return tes_sym_int(t, tes_floor_divide(a->low, divisor));
  tes_sym_t rest;
  tes_sym_t whole = tes_sym_split(t, a, divisor, &rest);
  digits_t digits;
  if (!has_one_quotient(rest, divisor) && find_digits(t, rest, divisor, &digits)) {
    return tes_sym_add(t, whole, quotient_by_constant(t, digits.coarse, divisor / digits.unit));
  }
  return tes_sym_add(
      t, whole,
      intern_pair(t, TES_SYM_QUOTIENT, rest, tes_sym_int(t, divisor),
                  tes_floor_divide(rest->low, divisor), tes_floor_divide(rest->high, divisor)));
}

static tes_sym_t modulo_by_constant(tes_sym_table_t* t, tes_sym_t a, int64_t divisor) {
  tes_sym_t rest = a;
  if (!has_one_quotient(a, divisor)) tes_sym_split(t, a, divisor, &rest);
  if (has_one_quotient(rest, divisor)) {
    return tes_sym_plus(t, rest, -tes_floor_divide(rest->low, divisor) * divisor);
  }
  digits_t digits;
  if (find_digits(t, rest, divisor, &digits)) {
    tes_sym_t coarse = modulo_by_constant(t, digits.coarse, divisor / digits.unit);
    return tes_sym_add_scaled(t, digits.fine, coarse, digits.unit);
  }
  // A buffer's slot flips: (slot + 1) % 2.
  if (rest->high - rest->low == 1) {
    return tes_sym_choose(t, tes_sym_at_most(t, rest, tes_sym_int(t, rest->low)),
                          tes_sym_int(t, divisor - 1), tes_sym_int(t, 0));
  }
  return intern_pair(t, TES_SYM_MODULO, rest, tes_sym_int(t, divisor), 0, divisor - 1);
}

tes_sym_t tes_sym_quotient(tes_sym_table_t* t, tes_sym_t a, tes_sym_t divisor) {
  if (divisor->low <= 0) return tes_sym_overflow(t);
  if (tes_sym_is_constant(divisor)) return quotient_by_constant(t, a, divisor->number);
  return intern_pair(t, TES_SYM_QUOTIENT, a, divisor,
                     tes_floor_divide(a->low, a->low < 0 ? divisor->low : divisor->high),
                     tes_floor_divide(a->high, a->high < 0 ? divisor->high : divisor->low));
}

tes_sym_t tes_sym_modulo(tes_sym_table_t* t, tes_sym_t a, tes_sym_t divisor) {
  if (divisor->low <= 0) return tes_sym_overflow(t);
  if (tes_sym_is_constant(divisor)) return modulo_by_constant(t, a, divisor->number);
  if (a->low >= 0 && a->high < divisor->low) return a;
  int64_t high = a->low >= 0 ? TES_MIN(a->high, divisor->high - 1) : divisor->high - 1;
  return intern_pair(t, TES_SYM_MODULO, a, divisor, 0, high);
}

// --- Bits ----------------------------------------------------------------------------------------

static bool is_mask_of_truth(tes_sym_t x) { return x->low >= -1 && x->high <= 0; }

// The least power of two p with x in [-p, p).
static tes_wide_t magnitude(tes_sym_t x) {
  tes_wide_t power = 1;
  while (x->low < -power || x->high >= power) power *= 2;
  return power;
}

tes_sym_t tes_sym_bit_and(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (tes_sym_is_constant(a) && tes_sym_is_constant(b)) {
    return tes_sym_int(t, a->number & b->number);
  }
  if (a == b) return a;
  if (tes_sym_is_truth(a) && tes_sym_is_truth(b)) return tes_sym_and(t, a, b);
  tes_sym_t zero = tes_sym_int(t, 0);
  if (is_mask_of_truth(a)) return tes_sym_choose(t, tes_sym_times(t, a, -1), b, zero);
  if (is_mask_of_truth(b)) return tes_sym_choose(t, tes_sym_times(t, b, -1), a, zero);
  if (tes_sym_is_constant(a) || (!tes_sym_is_constant(b) && a->id > b->id)) {
    return tes_sym_bit_and(t, b, a);
  }
  if (tes_sym_is_constant(b) && b->number > 0 && (b->number & (b->number + 1)) == 0) {
    return modulo_by_constant(t, a, b->number + 1);
  }
  if (tes_sym_is_constant(b) && b->number < 0 && (~b->number & -b->number) == 0) {
    return tes_sym_times(t, quotient_by_constant(t, a, -b->number), -b->number);
  }
  if (a->low < 0 && b->low < 0) {
    return intern_pair(t, TES_SYM_BIT_AND, a, b, -TES_MAX(magnitude(a), magnitude(b)),
                       TES_MAX(a->high, b->high));
  }
  int64_t high = a->low < 0 ? b->high : b->low < 0 ? a->high : TES_MIN(a->high, b->high);
  return intern_pair(t, TES_SYM_BIT_AND, a, b, 0, high);
}

// --- Choices -------------------------------------------------------------------------------------

// `x`, where `condition` is known to be `holds`.
static tes_sym_t given(tes_sym_table_t* t, tes_sym_t condition, bool holds, tes_sym_t x) {
  tes_sym_linear_t form = tes_sym_linear(x);
  for (size_t i = 0; i < form.count; i++) {
    tes_sym_part_t part = tes_sym_linear_part(&form, i);
    tes_sym_t value = part.term == condition ? tes_sym_int(t, holds) : NULL;
    if (part.term->op == TES_SYM_CHOICE && part.term->parts[0].term == condition) {
      value = part.term->parts[holds ? 1 : 2].term;
    }
    if (!value) continue;
    x = tes_sym_add_scaled(t, tes_sym_add_scaled(t, x, part.term, -part.factor), value,
                           part.factor);
  }
  return x;
}

static bool differ_by_a_constant(tes_sym_t a, tes_sym_t b) {
  tes_sym_linear_t left = tes_sym_linear(a);
  tes_sym_linear_t right = tes_sym_linear(b);
  for (size_t i = 0; left.count == right.count && i < left.count; i++) {
    tes_sym_part_t own = tes_sym_linear_part(&left, i);
    tes_sym_part_t other = tes_sym_linear_part(&right, i);
    if (own.term != other.term || own.factor != other.factor) return false;
  }
  return left.count == right.count;
}

// The caller knows that the result lies in [low, high]. A common factor goes outside, so that sizes
// in bytes are compared as counts of rows.
static tes_sym_t choose_within(tes_sym_table_t* t, tes_sym_t condition, tes_sym_t a, tes_sym_t b,
                               int64_t low, int64_t high) {
  if (tes_sym_is_constant(condition)) return condition->number ? a : b;
  if (condition->op == TES_SYM_NOT) {
    return choose_within(t, condition->parts[0].term, b, a, low, high);
  }
  low = TES_MAX(low, TES_MIN(a->low, b->low));
  high = TES_MIN(high, TES_MAX(a->high, b->high));
  a = given(t, condition, true, a);
  b = given(t, condition, false, b);
  if (a == b) return a;
  if (tes_sym_is_truth(a) && tes_sym_is_truth(b)) {
    tes_sym_t otherwise = tes_sym_not(t, condition);
    if (tes_sym_is_constant(a)) {
      return a->number ? tes_sym_or(t, condition, b) : tes_sym_and(t, otherwise, b);
    }
    if (tes_sym_is_constant(b)) {
      return b->number ? tes_sym_or(t, otherwise, a) : tes_sym_and(t, condition, a);
    }
  } else if (differ_by_a_constant(a, b) && condition->op != TES_SYM_SUM) {
    tes_sym_t sum = tes_sym_add_scaled(t, b, condition, tes_sym_subtract(t, a, b)->number);
    if (sum->low >= low && sum->high <= high) return sum;
  }
  int64_t unit = tes_gcd(content_of(a), content_of(b));
  if (a->high <= 0 && b->high <= 0 && a->low >= -1 && b->low >= -1) {
    return tes_sym_times(
        t, tes_sym_choose(t, condition, tes_sym_times(t, a, -1), tes_sym_times(t, b, -1)), -1);
  }
  if (unit > 1) {
    tes_sym_t units =
        choose_within(t, condition, divide_exactly(t, a, unit), divide_exactly(t, b, unit),
                      -tes_floor_divide(-low, unit), tes_floor_divide(high, unit));
    return tes_sym_times(t, units, unit);
  }
  tes_sym_interval_t interval = {TES_MAX(low, TES_MIN(a->low, b->low)),
                                 TES_MIN(high, TES_MAX(a->high, b->high))};
  return tes_sym_intern(t, TES_SYM_CHOICE, 0, (tes_sym_part_t[]){{condition, 1}, {a, 1}, {b, 1}}, 3,
                        interval);
}

tes_sym_t tes_sym_choose(tes_sym_table_t* t, tes_sym_t condition, tes_sym_t a, tes_sym_t b) {
  return a == b ? a : choose_within(t, condition, a, b, -INT64_MAX, INT64_MAX);
}

tes_sym_t tes_sym_minimum(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (b->high <= a->low) return b;
  return choose_within(t, tes_sym_at_most(t, a, b), a, b, -INT64_MAX, TES_MIN(a->high, b->high));
}

tes_sym_t tes_sym_maximum(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (b->high <= a->low) return a;
  return choose_within(t, tes_sym_at_most(t, a, b), b, a, TES_MAX(a->low, b->low), INT64_MAX);
}

// Dropping high bits takes no gate.
tes_sym_t tes_sym_confine(tes_sym_table_t* t, tes_sym_t x, int64_t size) {
  if (x->low >= 0 && x->high < size) return x;
  if (size <= 1 || x->high < 0 || x->low >= size) return tes_sym_int(t, 0);
  tes_sym_t end = tes_sym_int(t, size);
  tes_sym_t confined = (size & (size - 1)) == 0 ? modulo_by_constant(t, x, size)
                                                : choose_within(t, tes_sym_is_index(t, x, end), x,
                                                                tes_sym_int(t, 0), 0, size - 1);
  // A simpler term may have a wider interval, and callers rely on this one.
  if (confined->low >= 0 && confined->high < size) return confined;
  return intern_pair(t, TES_SYM_MODULO, x, end, 0, size - 1);
}

// --- Tables --------------------------------------------------------------------------------------

// The index is `start` + `stride` * `step`.
typedef struct {
  tes_sym_table_t* table;
  tes_sym_t step;
  int64_t start;
  int64_t stride;
  int64_t count;
  tes_sym_t (*element)(void* context, int64_t index);
  void* context;
} search_t;

static tes_sym_t search(const search_t* s, int64_t first, int64_t last) {
  if (first == last) {
    tes_wide_t index = s->start + (tes_wide_t)s->stride * first;
    return s->element(s->context, (int64_t)TES_MIN(TES_MAX(index, 0), s->count - 1));
  }
  int64_t middle = first + (last - first) / 2;
  tes_sym_t below = search(s, first, middle);
  tes_sym_t above = below ? search(s, middle + 1, last) : NULL;
  if (!above || below == above) return above;
  return tes_sym_choose(s->table, tes_sym_at_most(s->table, s->step, tes_sym_int(s->table, middle)),
                        below, above);
}

tes_sym_t tes_sym_look_up(tes_sym_table_t* t, tes_sym_t index, int64_t count,
                          tes_sym_t (*element)(void* context, int64_t index), void* context) {
  search_t s = {t, .stride = TES_MAX(tes_sym_stride(index), 1), .count = count, .element = element,
                .context = context};
  tes_sym_t start;
  s.step = tes_sym_split(t, index, s.stride, &start);
  s.start = start->number;
  // The steps at which the index is last at most 0, and first at least count - 1.
  int64_t first = tes_floor_divide(-s.start, s.stride);
  int64_t last = -tes_floor_divide(s.start - (count - 1), s.stride);
  return search(&s, TES_MIN(TES_MAX(s.step->low, first), last),
                TES_MIN(TES_MAX(s.step->high, first), last));
}
