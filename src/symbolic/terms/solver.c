// The bit-blaster: each term becomes as many bits as its interval needs.

#include "src/symbolic/terms/solver.h"

#include <limits.h>
#include <stdlib.h>

#include "src/base/vec.h"
#include "src/symbolic/terms/circuit.h"

typedef struct {
  tes_bits_t word;  // no bits until it is encoded
  bool has_value;   // of a variable: in the last answer
  int64_t value;
} encoding_t;

typedef struct {
  tes_bits_t quotient;
  tes_bits_t modulo;
} division_t;

struct tes_solver_t {
  tes_circuit_t circuit;
  TES_VEC(encoding_t) encodings;  // by id
  TES_VEC(tes_sym_t) variables;   // those that are encoded
  tes_map_t divisions;            // by the ids of their two parts
  int64_t conflicts;
};

// CaDiCaL's C interface has no count of conflicts, but each one teaches it a clause.
static void count_conflict(void* solver, int* clause) {  // NOLINT(readability-non-const-parameter)
  (void)clause;
  ((tes_solver_t*)solver)->conflicts++;
}

tes_solver_t* tes_solver_create(void) {
  static const struct {
    const char* name;
    int value;
  } options[] = {
      {"quiet", 1},
      {"lucky", 0},   // its guesses at a whole answer would take most of a small question's time
      {"factor", 0},  // it would take numbers of variables for itself
  };
  tes_arena_t* arena = tes_arena_create();
  tes_solver_t* solver = TES_NEW(arena, tes_solver_t);
  solver->circuit = (tes_circuit_t){.arena = arena, .sat = ccadical_init()};
  for (size_t i = 0; i < TES_COUNT(options); i++) {
    ccadical_set_option(solver->circuit.sat, options[i].name, options[i].value);
  }
  ccadical_set_learn(solver->circuit.sat, solver, INT_MAX, count_conflict);
  tes_circuit_require(&solver->circuit, tes_circuit_input(&solver->circuit));  // TES_LITERAL_TRUE
  return solver;
}

void tes_solver_destroy(tes_solver_t* solver) {
  if (!solver) return;
  ccadical_release(solver->circuit.sat);
  tes_arena_destroy(solver->circuit.arena);
}

// --- Terms as bits -------------------------------------------------------------------------------

static tes_sym_interval_t interval_of(tes_sym_t x) { return (tes_sym_interval_t){x->low, x->high}; }

static tes_bits_t word_of(tes_solver_t* solver, tes_sym_t x);

// The parts of a sum whose factors have one sign, as a positive sum, and `addend`.
static tes_bits_t add_up(tes_solver_t* solver, const tes_sym_linear_t* form, int sign,
                         int64_t addend) {
  tes_circuit_t* c = &solver->circuit;
  tes_bits_t total = tes_bits_constant(c, 0);
  tes_sym_interval_t interval = {0, 0};
  for (size_t i = 0; i <= form->count; i++) {
    bool is_addend = i == form->count;
    tes_sym_part_t part = is_addend ? (tes_sym_part_t){NULL, sign} : tes_sym_linear_part(form, i);
    int64_t factor = sign * part.factor;
    if (factor < 0 || (is_addend && !addend)) continue;
    interval.low += (tes_wide_t)factor * (is_addend ? addend : part.term->low);
    interval.high += (tes_wide_t)factor * (is_addend ? addend : part.term->high);
    tes_bits_t word = is_addend ? tes_bits_constant(c, addend) : word_of(solver, part.term);
    int width = tes_bits_needed(interval) - (interval.low >= 0 && interval.high > 0);
    total = tes_bits_take(c, tes_bits_add_scaled(c, total, word, factor, width), 0, interval);
  }
  return total;
}

static tes_bits_t encode_sum(tes_solver_t* solver, tes_sym_t x, int width) {
  tes_sym_linear_t form = tes_sym_linear(x);
  return tes_bits_add_scaled(&solver->circuit, add_up(solver, &form, 1, form.constant),
                             add_up(solver, &form, -1, 0), -1, width);
}

// What is subtracted moves to the other side, so that a < b is a comparator and no adder.
static tes_literal_t encode_comparison(tes_solver_t* solver, tes_sym_t x) {
  tes_circuit_t* c = &solver->circuit;
  tes_sym_linear_t form = tes_sym_linear(x->parts[0].term);
  bool has_two_sides = false;
  for (size_t i = 0; i < form.count; i++) has_two_sides |= tes_sym_linear_part(&form, i).factor < 0;
  int64_t number = x->number - form.constant;
  bool is_strict = x->op == TES_SYM_AT_MOST && has_two_sides && number < 0;
  number += is_strict;
  bool adds_left = has_two_sides && number < 0;
  tes_bits_t left = add_up(solver, &form, 1, adds_left ? -number : 0);
  tes_bits_t right = add_up(solver, &form, -1, adds_left ? 0 : number);
  if (x->op == TES_SYM_EQUAL) return tes_bits_equal(c, left, right);
  return is_strict ? -tes_bits_at_most(c, right, left) : tes_bits_at_most(c, left, right);
}

// The two results are inputs that the clauses leave one value each.
static const division_t* find_division(tes_solver_t* solver, tes_sym_t a, tes_sym_t b) {
  tes_circuit_t* c = &solver->circuit;
  uint32_t key[] = {a->id, b->id};
  const tes_map_value_t* known = tes_map_find(&solver->divisions, key, sizeof key);
  if (known) return known->pointer;
  division_t* division = TES_NEW(c->arena, division_t);
  division->quotient =
      tes_bits_input(c, (tes_sym_interval_t){tes_floor_divide(TES_MIN(a->low, 0), b->low),
                                             tes_floor_divide(TES_MAX(a->high, 0), b->low)});
  division->modulo = tes_bits_input(c, (tes_sym_interval_t){0, b->high - 1});
  tes_bits_t divisor = word_of(solver, b);
  int width = division->quotient.width + divisor.width + 1;
  tes_bits_t product = tes_bits_multiply(c, division->quotient, divisor, width);
  tes_bits_t total = tes_bits_add_scaled(c, product, division->modulo, 1, width);
  tes_circuit_require(c, tes_bits_equal(c, total, word_of(solver, a)));
  tes_circuit_require(c, -tes_bits_at_most(c, divisor, division->modulo));
  tes_map_insert(c->arena, &solver->divisions, key, sizeof key)->pointer = division;
  return division;
}

static tes_bits_t encode_division(tes_solver_t* solver, tes_sym_t x) {
  tes_sym_t a = x->parts[0].term;
  tes_sym_t b = x->parts[1].term;
  if (!tes_sym_is_constant(b) || (b->number & (b->number - 1)) != 0) {
    const division_t* division = find_division(solver, a, b);
    return x->op == TES_SYM_QUOTIENT ? division->quotient : division->modulo;
  }
  if (x->op == TES_SYM_MODULO) {
    return tes_bits_take(&solver->circuit, word_of(solver, a), 0,
                         (tes_sym_interval_t){0, b->number - 1});
  }
  return tes_bits_take(&solver->circuit, word_of(solver, a), __builtin_ctzll((uint64_t)b->number),
                       interval_of(x));
}

static tes_literal_t literal_of(tes_solver_t* solver, tes_sym_t x) {
  return word_of(solver, x).bits[0];
}

static tes_literal_t encode_and(tes_solver_t* solver, tes_sym_t x) {
  tes_literal_t* inputs = TES_NEW_ARRAY(solver->circuit.arena, tes_literal_t, x->part_count);
  for (uint32_t i = 0; i < x->part_count; i++) inputs[i] = literal_of(solver, x->parts[i].term);
  return tes_circuit_all(&solver->circuit, inputs, x->part_count);
}

// Right in its low bits, as far as the term's interval needs them.
static tes_bits_t encode(tes_solver_t* solver, tes_sym_t x) {
  tes_circuit_t* c = &solver->circuit;
  int width = tes_bits_needed(interval_of(x)) - (x->low >= 0);
  tes_bits_t parts[3] = {0};
  for (uint32_t i = 0; x->op >= TES_SYM_PRODUCT && x->op <= TES_SYM_CHOICE && i < x->part_count;
       i++) {
    parts[i] = word_of(solver, x->parts[i].term);
  }
  switch (x->op) {
    case TES_SYM_CONSTANT:
      return tes_bits_constant(c, x->number);
    case TES_SYM_VARIABLE:
      TES_PUSH(c->arena, &solver->variables, x);
      return tes_bits_input(c, interval_of(x));
    case TES_SYM_SUM:
      return encode_sum(solver, x, width);
    case TES_SYM_PRODUCT:
      return tes_bits_multiply(c, parts[0], parts[1], width);
    case TES_SYM_QUOTIENT:
    case TES_SYM_MODULO:
      return encode_division(solver, x);
    case TES_SYM_BIT_AND:
      return tes_bits_and(c, parts[0], parts[1], width);
    case TES_SYM_CHOICE:
      return tes_bits_choose(c, tes_bit(parts[0], 0), parts[1], parts[2], width);
    case TES_SYM_AT_MOST:
    case TES_SYM_EQUAL:
      return tes_bits_of_truth(c, encode_comparison(solver, x));
    case TES_SYM_NOT:
      return tes_bits_of_truth(c, -literal_of(solver, x->parts[0].term));
    default:
      return tes_bits_of_truth(c, encode_and(solver, x));
  }
}

// A sum's parts are encoded with it. Its own bits are made only if something needs them, which a
// comparison does not.
static tes_bits_t word_of(tes_solver_t* solver, tes_sym_t x) {
  if (!solver->encodings.items[x->id].word.bits) {
    tes_bits_t word = tes_bits_take(&solver->circuit, encode(solver, x), 0, interval_of(x));
    solver->encodings.items[x->id].word = word;
  }
  return solver->encodings.items[x->id].word;
}

static bool is_encoded(void* solver, tes_sym_t x) {
  return ((const tes_solver_t*)solver)->encodings.items[x->id].word.width != 0;
}

static void visit(void* context, tes_sym_t x) {
  tes_solver_t* solver = context;
  if (x->op == TES_SYM_SUM) {
    solver->encodings.items[x->id].word.width = 1;
  } else {
    word_of(solver, x);
  }
}

static tes_literal_t encode_condition(tes_solver_t* solver, tes_sym_t condition) {
  while (solver->encodings.count <= condition->id) {
    TES_PUSH(solver->circuit.arena, &solver->encodings, (encoding_t){0});
  }
  tes_sym_walk(condition, is_encoded, visit, solver);
  return literal_of(solver, condition);
}

// --- Questions -----------------------------------------------------------------------------------

void tes_solver_assert(tes_solver_t* solver, tes_sym_t condition) {
  tes_circuit_require(&solver->circuit, encode_condition(solver, condition));
}

// A variable that is in no clause is not CaDiCaL's, and reads as false.
static void read_answer(tes_solver_t* solver) {
  for (size_t i = 0; i < solver->variables.count; i++) {
    encoding_t* encoding = &solver->encodings.items[solver->variables.items[i]->id];
    uint64_t value = 0;
    for (int bit = 0; bit < 64; bit++) {
      tes_literal_t literal = tes_bit(encoding->word, bit);
      bool is_set = bit >= encoding->word.width
                        ? value >> (bit - 1)
                        : (ccadical_val(solver->circuit.sat, abs(literal)) > 0) == (literal > 0);
      value |= (uint64_t)is_set << bit;
    }
    encoding->has_value = true;
    encoding->value = (int64_t)value;
  }
}

tes_solver_answer_t tes_solver_check(tes_solver_t* solver, const tes_sym_t* conditions,
                                     size_t count, int64_t max_conflicts) {
  enum { SATISFIABLE = 10, UNSATISFIABLE = 20 };
  CCaDiCaL* sat = solver->circuit.sat;
  for (size_t i = 0; i < count; i++) {
    if (encode_condition(solver, conditions[i]) == TES_LITERAL_FALSE) return TES_SOLVER_NEVER;
  }
  for (size_t i = 0; i < count; i++) ccadical_assume(sat, literal_of(solver, conditions[i]));
  ccadical_limit(sat, "conflicts", (int)TES_MIN(TES_MAX(max_conflicts, 0), INT_MAX));
  int status = ccadical_solve(sat);
  if (status == UNSATISFIABLE) return TES_SOLVER_NEVER;
  if (status != SATISFIABLE) return TES_SOLVER_UNDECIDED;
  read_answer(solver);
  return TES_SOLVER_POSSIBLE;
}

int64_t tes_solver_value(const tes_solver_t* solver, tes_sym_t variable, int64_t preferred) {
  if (tes_sym_is_constant(variable)) return variable->number;
  if (variable->id >= solver->encodings.count) return preferred;
  const encoding_t* encoding = &solver->encodings.items[variable->id];
  return encoding->has_value ? encoding->value : preferred;
}

int64_t tes_solver_conflicts(const tes_solver_t* solver) { return solver->conflicts; }
int64_t tes_solver_gates(const tes_solver_t* solver) { return solver->circuit.last; }
const char* tes_solver_version(void) { return ccadical_signature(); }
