// What a machine's integer instructions compute, in terms of exact arithmetic.

#include "src/symbolic/terms/sym.h"

tes_sym_t tes_sym_wrap(tes_sym_table_t* t, tes_sym_t x, int bits, bool is_signed) {
  int64_t size = INT64_C(1) << bits;
  int64_t lowest = is_signed ? -size / 2 : 0;
  if (x->low >= lowest && x->high < lowest + size) return x;
  tes_sym_t above_lowest = tes_sym_modulo(t, tes_sym_plus(t, x, -lowest), tes_sym_int(t, size));
  return tes_sym_plus(t, above_lowest, lowest);
}

static bool is_within(tes_sym_t x, int bits) {
  return x->low >= -(INT64_C(1) << bits) && x->high <= INT64_C(1) << bits;
}

tes_sym_t tes_sym_multiply_words(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (is_within(a, 26) || is_within(b, 26)) return tes_sym_multiply(t, a, b);
  if (tes_sym_is_constant(a) && !tes_sym_is_constant(b)) return tes_sym_multiply_words(t, b, a);
  tes_sym_t half = tes_sym_int(t, 1 << 16);
  tes_sym_t low = tes_sym_multiply(t, a, tes_sym_modulo(t, b, half));
  tes_sym_t high = tes_sym_multiply(t, a, tes_sym_quotient(t, b, half));
  return tes_sym_add_scaled(t, low, tes_sym_modulo(t, high, half), 1 << 16);
}

static tes_sym_t is_negative(tes_sym_table_t* t, tes_sym_t x) {
  return tes_sym_less(t, x, tes_sym_int(t, 0));
}

// The magnitude, or 1 for 0.
static tes_sym_t positive_divisor(tes_sym_table_t* t, tes_sym_t x) {
  return tes_sym_maximum(t, tes_sym_maximum(t, x, tes_sym_times(t, x, -1)), tes_sym_int(t, 1));
}

// Whether rounding towards zero gives one more than rounding down.
static tes_sym_t rounds_up(tes_sym_table_t* t, tes_sym_t a, tes_sym_t divisor) {
  if (a->low >= 0) return tes_sym_int(t, 0);
  tes_sym_t is_whole = tes_sym_is_zero(t, tes_sym_modulo(t, a, divisor));
  return tes_sym_and(t, is_negative(t, a), tes_sym_not(t, is_whole));
}

tes_sym_t tes_sym_divide(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  tes_sym_t divisor = positive_divisor(t, b);
  tes_sym_t down = tes_sym_quotient(t, a, divisor);
  // One more is never above 0, and saying so keeps the interval from growing.
  tes_sym_t result = tes_sym_add(t, down, rounds_up(t, a, divisor));
  if (result->high > a->high && result->high > 0) {
    result = tes_sym_minimum(t, result, tes_sym_int(t, a->high > 0 ? a->high : 0));
  }
  result = tes_sym_choose(t, is_negative(t, b), tes_sym_times(t, result, -1), result);
  return tes_sym_choose(t, tes_sym_is_zero(t, b), tes_sym_int(t, -1), result);
}

tes_sym_t tes_sym_remainder(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  tes_sym_t divisor = positive_divisor(t, b);
  tes_sym_t left = tes_sym_modulo(t, a, divisor);
  tes_sym_t result =
      tes_sym_choose(t, rounds_up(t, a, divisor), tes_sym_subtract(t, left, divisor), left);
  return tes_sym_choose(t, tes_sym_is_zero(t, b), a, result);
}

static tes_sym_t bit_not(tes_sym_table_t* t, tes_sym_t x) {
  return tes_sym_subtract(t, tes_sym_int(t, -1), x);
}

tes_sym_t tes_sym_bit_or(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (tes_sym_is_truth(a) && tes_sym_is_truth(b)) return tes_sym_or(t, a, b);
  return bit_not(t, tes_sym_bit_and(t, bit_not(t, a), bit_not(t, b)));
}

tes_sym_t tes_sym_bit_xor(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  if (tes_sym_is_truth(a) && tes_sym_is_truth(b)) return tes_sym_choose(t, a, tes_sym_not(t, b), b);
  if (tes_sym_is(a, -1)) return bit_not(t, b);
  if (tes_sym_is(b, -1)) return bit_not(t, a);
  return tes_sym_bit_and(t, tes_sym_bit_or(t, a, b), bit_not(t, tes_sym_bit_and(t, a, b)));
}

// --- Shifts --------------------------------------------------------------------------------------

typedef struct {
  tes_sym_table_t* table;
  tes_sym_t value;
  int bits;
} shift_t;

// The table of a shift has one entry before the distances in range, and one after.
static bool is_shifted_out(const shift_t* shift, int64_t entry) {
  return entry == 0 || entry > shift->bits;
}

// Only the bits that stay are multiplied, so that the product is small.
static tes_sym_t shifted_left(void* context, int64_t entry) {
  const shift_t* shift = context;
  if (is_shifted_out(shift, entry)) return tes_sym_int(shift->table, 0);
  int distance = (int)entry - 1;
  tes_sym_t kept = shift->value;
  int64_t room = INT64_C(1) << (shift->bits - distance);
  if (kept->low < -room || kept->high >= room) {
    kept = tes_sym_modulo(shift->table, kept, tes_sym_int(shift->table, room));
  }
  return tes_sym_times(shift->table, kept, INT64_C(1) << distance);
}

static tes_sym_t shifted_right(void* context, int64_t entry) {
  const shift_t* shift = context;
  int distance = is_shifted_out(shift, entry) ? shift->bits : (int)entry - 1;
  return tes_sym_quotient(shift->table, shift->value,
                          tes_sym_int(shift->table, INT64_C(1) << distance));
}

tes_sym_t tes_sym_shift_left(tes_sym_table_t* t, tes_sym_t a, tes_sym_t distance, int bits) {
  return tes_sym_look_up(t, tes_sym_plus(t, distance, 1), bits + 2, shifted_left,
                         &(shift_t){t, a, bits});
}

tes_sym_t tes_sym_shift_right(tes_sym_table_t* t, tes_sym_t a, tes_sym_t distance, int bits) {
  return tes_sym_look_up(t, tes_sym_plus(t, distance, 1), bits + 2, shifted_right,
                         &(shift_t){t, a, bits});
}
