#include "src/symbolic/terms/circuit.h"

#include <stdlib.h>

#include "src/base/status.h"

enum { TRUE = TES_LITERAL_TRUE, FALSE = TES_LITERAL_FALSE };
typedef enum { GATE_AND, GATE_XOR, GATE_CHOICE, GATE_MAJORITY } gate_t;

// --- Gates ---------------------------------------------------------------------------------------

// Of up to three literals; 0 is none.
static void clause(tes_circuit_t* c, tes_literal_t x, tes_literal_t y, tes_literal_t z) {
  ccadical_add(c->sat, x);
  if (y) ccadical_add(c->sat, y);
  if (z) ccadical_add(c->sat, z);
  ccadical_add(c->sat, 0);
}

tes_literal_t tes_circuit_input(tes_circuit_t* c) { return ++c->last; }

void tes_circuit_require(tes_circuit_t* c, tes_literal_t a) { clause(c, a, 0, 0); }

// Gives the gate's output, and tells whether its clauses are still to be added.
static bool is_new_gate(tes_circuit_t* c, gate_t gate, tes_literal_t x, tes_literal_t y,
                        tes_literal_t z, tes_literal_t* out_output) {
  int key[] = {gate, x, y, z};
  tes_map_value_t* known = tes_map_insert(c->arena, &c->gates, key, sizeof key);
  bool is_new = !known->integer;
  if (is_new) known->integer = tes_circuit_input(c);
  *out_output = (tes_literal_t)known->integer;
  return is_new;
}

tes_literal_t tes_circuit_and(tes_circuit_t* c, tes_literal_t a, tes_literal_t b) {
  if (a == FALSE || b == FALSE || a == -b) return FALSE;
  if (a == TRUE || a == b) return b;
  if (b == TRUE) return a;
  tes_literal_t out;
  if (is_new_gate(c, GATE_AND, TES_MIN(a, b), TES_MAX(a, b), 0, &out)) {
    clause(c, -out, a, 0);
    clause(c, -out, b, 0);
    clause(c, out, -a, -b);
  }
  return out;
}

static tes_literal_t either(tes_circuit_t* c, tes_literal_t a, tes_literal_t b) {
  return -tes_circuit_and(c, -a, -b);
}

tes_literal_t tes_circuit_all(tes_circuit_t* c, const tes_literal_t* inputs, size_t count) {
  tes_literal_t few[2] = {TRUE, TRUE};
  size_t open = 0;
  for (size_t i = 0; i < count; i++) {
    if (inputs[i] == FALSE) return FALSE;
    if (inputs[i] != TRUE) few[open++ % 2] = inputs[i];
  }
  if (open <= 2) return tes_circuit_and(c, few[0], few[1]);
  tes_literal_t out = tes_circuit_input(c);
  for (size_t i = 0; i < count; i++) clause(c, -out, inputs[i], 0);
  for (size_t i = 0; i < count; i++) ccadical_add(c->sat, -inputs[i]);
  clause(c, out, 0, 0);
  return out;
}

static tes_literal_t differ(tes_circuit_t* c, tes_literal_t a, tes_literal_t b) {
  if (a < 0) return -differ(c, -a, b);
  if (b < 0) return -differ(c, a, -b);
  if (a == b) return FALSE;
  if (a == TRUE || b == TRUE) return -TES_MAX(a, b);
  tes_literal_t out;
  if (is_new_gate(c, GATE_XOR, TES_MIN(a, b), TES_MAX(a, b), 0, &out)) {
    clause(c, -out, a, b);
    clause(c, -out, -a, -b);
    clause(c, out, -a, b);
    clause(c, out, a, -b);
  }
  return out;
}

static tes_literal_t choose(tes_circuit_t* c, tes_literal_t s, tes_literal_t a, tes_literal_t b) {
  if (s < 0) return choose(c, -s, b, a);
  if (s == TRUE || a == b) return a;
  if (a == TRUE || a == s) return either(c, s, b);
  if (a == FALSE || a == -s) return tes_circuit_and(c, -s, b);
  if (b == TRUE || b == -s) return either(c, -s, a);
  if (b == FALSE || b == s) return tes_circuit_and(c, s, a);
  if (a == -b) return differ(c, s, b);
  if (a < 0) return -choose(c, s, -a, -b);
  tes_literal_t out;
  if (is_new_gate(c, GATE_CHOICE, s, a, b, &out)) {
    clause(c, -s, -a, out);
    clause(c, -s, a, -out);
    clause(c, s, -b, out);
    clause(c, s, b, -out);
    // Implied, but they let a bit be known before the choice is.
    clause(c, -a, -b, out);
    clause(c, a, b, -out);
  }
  return out;
}

static tes_literal_t majority(tes_circuit_t* c, tes_literal_t x, tes_literal_t y, tes_literal_t z) {
  if (abs(x) > abs(y)) return majority(c, y, x, z);
  if (abs(y) > abs(z)) return majority(c, x, z, y);
  if (x < 0) return -majority(c, -x, -y, -z);
  if (x == y || y == z) return y;
  if (x == -y) return z;
  if (y == -z) return x;
  if (x == TRUE) return either(c, y, z);
  tes_literal_t out;
  if (is_new_gate(c, GATE_MAJORITY, x, y, z, &out)) {
    for (int sign = -1; sign <= 1; sign += 2) {
      clause(c, sign * x, sign * y, -sign * out);
      clause(c, sign * x, sign * z, -sign * out);
      clause(c, sign * y, sign * z, -sign * out);
    }
  }
  return out;
}

// --- Words ---------------------------------------------------------------------------------------

int tes_bits_needed(tes_sym_interval_t interval) {
  int width = 1;
  for (tes_wide_t power = 1; interval.low < -power || interval.high >= power; power *= 2) width++;
  return width;
}

static tes_literal_t* new_bits(tes_circuit_t* c, int width) {
  return TES_NEW_ARRAY(c->arena, tes_literal_t, width);
}

tes_bits_t tes_bits_constant(tes_circuit_t* c, int64_t value) {
  int width = tes_bits_needed((tes_sym_interval_t){value, value});
  tes_literal_t* bits = new_bits(c, width);
  for (int i = 0; i < width; i++) bits[i] = (uint64_t)value >> i & 1 ? TRUE : FALSE;
  return (tes_bits_t){width, bits};
}

tes_bits_t tes_bits_of_truth(tes_circuit_t* c, tes_literal_t truth) {
  tes_literal_t* bits = new_bits(c, 2);
  bits[0] = truth;
  bits[1] = FALSE;
  return (tes_bits_t){2, bits};
}

tes_bits_t tes_bits_take(tes_circuit_t* c, tes_bits_t word, int first,
                         tes_sym_interval_t interval) {
  int width = tes_bits_needed(interval);
  tes_literal_t* bits = new_bits(c, width);
  for (int i = 0; i < width; i++) bits[i] = tes_bit(word, first + i);
  if (interval.low >= 0) bits[width - 1] = FALSE;
  if (interval.high < 0) bits[width - 1] = TRUE;
  return (tes_bits_t){width, bits};
}

tes_bits_t tes_bits_input(tes_circuit_t* c, tes_sym_interval_t interval) {
  int width = tes_bits_needed(interval);
  tes_literal_t* bits = new_bits(c, width);
  for (int i = 0; i < width; i++) {
    bits[i] = i == width - 1 && interval.low >= 0 ? FALSE : tes_circuit_input(c);
  }
  tes_bits_t word = {width, bits};
  tes_circuit_require(c, tes_bits_at_most(c, tes_bits_constant(c, (int64_t)interval.low), word));
  tes_circuit_require(c, tes_bits_at_most(c, word, tes_bits_constant(c, (int64_t)interval.high)));
  return word;
}

// sum += (b << shift) * sign, if `is_added`
static void accumulate(tes_circuit_t* c, tes_literal_t* sum, int width, tes_bits_t b, int shift,
                       int sign, tes_literal_t is_added) {
  tes_literal_t carry = sign < 0 ? TRUE : FALSE;
  for (int i = shift; i < width; i++) {
    tes_literal_t x = sum[i];
    tes_literal_t y = sign * tes_circuit_and(c, is_added, tes_bit(b, i - shift));
    sum[i] = differ(c, differ(c, x, y), carry);
    if (i + 1 < width) carry = majority(c, x, y, carry);
  }
}

tes_bits_t tes_bits_add_scaled(tes_circuit_t* c, tes_bits_t a, tes_bits_t b, int64_t factor,
                               int width) {
  tes_literal_t* sum = new_bits(c, width);
  for (int i = 0; i < width; i++) sum[i] = tes_bit(a, i);
  for (int shift = 0; llabs(factor) >> shift; shift++) {
    if (llabs(factor) >> shift & 1) accumulate(c, sum, width, b, shift, factor < 0 ? -1 : 1, TRUE);
  }
  return (tes_bits_t){width, sum};
}

// The sign bit of `b` has a negative weight.
tes_bits_t tes_bits_multiply(tes_circuit_t* c, tes_bits_t a, tes_bits_t b, int width) {
  tes_literal_t* sum = new_bits(c, width);
  for (int i = 0; i < width; i++) sum[i] = FALSE;
  for (int shift = 0; shift < b.width; shift++) {
    if (b.bits[shift] == FALSE) continue;
    accumulate(c, sum, width, a, shift, shift == b.width - 1 ? -1 : 1, b.bits[shift]);
  }
  return (tes_bits_t){width, sum};
}

tes_bits_t tes_bits_and(tes_circuit_t* c, tes_bits_t a, tes_bits_t b, int width) {
  tes_literal_t* bits = new_bits(c, width);
  for (int i = 0; i < width; i++) bits[i] = tes_circuit_and(c, tes_bit(a, i), tes_bit(b, i));
  return (tes_bits_t){width, bits};
}

tes_bits_t tes_bits_choose(tes_circuit_t* c, tes_literal_t condition, tes_bits_t a, tes_bits_t b,
                           int width) {
  tes_literal_t* bits = new_bits(c, width);
  for (int i = 0; i < width; i++) bits[i] = choose(c, condition, tes_bit(a, i), tes_bit(b, i));
  return (tes_bits_t){width, bits};
}

// From the lowest bit up: a higher bit that differs overrules what the lower ones said.
tes_literal_t tes_bits_at_most(tes_circuit_t* c, tes_bits_t a, tes_bits_t b) {
  int width = TES_MAX(a.width, b.width);
  tes_literal_t at_most = TRUE;
  for (int i = 0; i < width; i++) {
    int sign = i == width - 1 ? -1 : 1;
    at_most = majority(c, -sign * tes_bit(a, i), sign * tes_bit(b, i), at_most);
  }
  return at_most;
}

tes_literal_t tes_bits_equal(tes_circuit_t* c, tes_bits_t a, tes_bits_t b) {
  int width = TES_MAX(a.width, b.width);
  tes_literal_t* agree = new_bits(c, width);
  for (int i = 0; i < width; i++) agree[i] = -differ(c, tes_bit(a, i), tes_bit(b, i));
  return tes_circuit_all(c, agree, (size_t)width);
}
