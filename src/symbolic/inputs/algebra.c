#include "src/symbolic/inputs/algebra.h"

#include <math.h>
#include <stdlib.h>

// A term of a 64-bit type is kept within this magnitude, so that it never wraps.
#define MAX_MAGNITUDE ((int64_t)1 << 60)

enum { MAX_TABLE = 1 << 17, MAX_CELLS = 1 << 25 };

static const tes_symbolic_t unknown = {0};

static int64_t size_of(tes_sym_t source) { return source->high - source->low + 1; }
static int64_t magnitude(tes_sym_t x) { return TES_MAX(-x->low, x->high); }

static bool to_whole(tes_dtype_t dtype, int64_t number, int64_t* out) {
  if (tes_dtype_is_float(dtype)) {
    double value = tes_number_to_double(number);
    if (value != floor(value) || fabs(value) > (double)tes_float_whole_limit(dtype)) return false;
    number = (int64_t)value;
  }
  *out = number;
  return number <= MAX_MAGNITUDE && number >= (dtype == TES_U64 ? 0 : -MAX_MAGNITUDE);
}

int64_t tes_symbolic_number(tes_dtype_t dtype, tes_symbolic_t x, int64_t value) {
  if (x.cells) return x.cells->numbers[value - x.cells->low];
  return tes_dtype_is_float(dtype) ? tes_number_from_double((double)value) : value;
}

// --- Tables --------------------------------------------------------------------------------------

static size_t bytes_of_cells(int64_t size) {
  return sizeof(tes_tabulation_t) + (size_t)size * sizeof(int64_t);
}

static const tes_tabulation_t* intern(tes_algebra_t* algebra, int64_t low, int64_t size,
                                      const int64_t* numbers) {
  tes_arena_t* arena = tes_sym_table_arena(algebra->table);
  uint64_t key[] = {(uint64_t)low, (uint64_t)size, 0};
  for (int64_t i = 0; i < size; i++) {
    key[2] = (key[2] ^ (uint64_t)numbers[i]) * 0x9e3779b97f4a7c15;
    key[2] ^= key[2] >> 31;
  }
  size_t bytes = (size_t)size * sizeof *numbers;
  tes_map_value_t* entry = tes_map_insert(arena, &algebra->cells_by_hash, key, sizeof key);
  tes_tabulation_t* cells = entry->pointer;
  if (cells && memcmp(cells->numbers, numbers, bytes) == 0) return cells;
  cells = entry->pointer = tes_arena_alloc(arena, bytes_of_cells(size));
  *cells = (tes_tabulation_t){low, size};
  memcpy(cells->numbers, numbers, bytes);
  return cells;
}

tes_symbolic_t tes_algebra_constant(tes_algebra_t* algebra, tes_dtype_t dtype, int64_t number) {
  int64_t whole;
  if (!to_whole(dtype, number, &whole)) {
    return (tes_symbolic_t){tes_sym_int(algebra->table, 0), intern(algebra, 0, 1, &number)};
  }
  return (tes_symbolic_t){tes_sym_int(algebra->table, whole), NULL};
}

tes_tabulation_t* tes_algebra_cells_create(tes_algebra_t* algebra, tes_sym_t source) {
  if (source->high - MAX_TABLE >= source->low || algebra->cells_made > MAX_CELLS) return NULL;
  algebra->cells_made += size_of(source);
  tes_tabulation_t* cells = calloc(1, bytes_of_cells(size_of(source)));
  if (cells) *cells = (tes_tabulation_t){source->low, size_of(source)};
  return cells;
}

tes_symbolic_t tes_algebra_table(tes_algebra_t* algebra, tes_dtype_t dtype, tes_sym_t source,
                                 const tes_tabulation_t* cells) {
  for (int64_t i = 1; i < cells->size; i++) {
    if (cells->numbers[i] == cells->numbers[0]) continue;
    return (tes_symbolic_t){source, intern(algebra, cells->low, cells->size, cells->numbers)};
  }
  return tes_algebra_constant(algebra, dtype, cells->numbers[0]);
}

// A table of whole numbers, cut into stretches that are each a line.
typedef struct {
  tes_sym_table_t* table;
  tes_sym_t offset;  // of the cell that is read
  int64_t* wholes;
  int64_t* starts;  // of each stretch, and then the table's size
} stretches_t;

static tes_sym_t choose_stretch(const stretches_t* s, int64_t first, int64_t end) {
  tes_sym_table_t* t = s->table;
  if (end - first == 1) {
    int64_t start = s->starts[first];
    int64_t slope = s->starts[end] - start > 1 ? s->wholes[start + 1] - s->wholes[start] : 0;
    return tes_sym_plus(t, tes_sym_times(t, tes_sym_plus(t, s->offset, -start), slope),
                        s->wholes[start]);
  }
  int64_t middle = (first + end) / 2;
  tes_sym_t is_before = tes_sym_less(t, s->offset, tes_sym_int(t, s->starts[middle]));
  tes_sym_t before = choose_stretch(s, first, middle);
  return tes_sym_choose(t, is_before, before, choose_stretch(s, middle, end));
}

static tes_sym_t whole_at(void* context, int64_t index) {
  const stretches_t* s = context;
  return tes_sym_int(s->table, s->wholes[index]);
}

// A short slope is not worth its adder, unless it is the whole table.
static int64_t stretch_end(const int64_t* wholes, int64_t start, int64_t size) {
  if (start + 1 == size) return size;
  int64_t slope = wholes[start + 1] - wholes[start];
  int64_t end = start + 2;
  while (end < size && wholes[end] - wholes[end - 1] == slope) end++;
  bool is_worthwhile = slope == 0 || end - start >= TES_MIN(size, 6);
  return is_worthwhile && llabs(slope) <= UINT32_MAX ? end : start + 1;
}

static tes_sym_t term_of_wholes(stretches_t* s, int64_t size) {
  int64_t count = 0;
  for (int64_t at = 0; at < size; at = stretch_end(s->wholes, at, size)) s->starts[count++] = at;
  s->starts[count] = size;
  if (count > 1 && 2 * count > size) return tes_sym_look_up(s->table, s->offset, size, whole_at, s);
  tes_sym_t term = choose_stretch(s, 0, count);
  // A line's interval covers more than its stretch.
  tes_limits_t range = {s->wholes[0], s->wholes[0]};
  for (int64_t i = 1; i < size; i++) {
    range = (tes_limits_t){TES_MIN(range.low, s->wholes[i]), TES_MAX(range.high, s->wholes[i])};
  }
  if (term->low >= range.low && term->high <= range.high) return term;
  term = tes_sym_plus(s->table, term, -range.low);
  return tes_sym_plus(s->table, tes_sym_confine(s->table, term, range.high - range.low + 1),
                      range.low);
}

static tes_sym_t term_of_table(tes_algebra_t* algebra, tes_dtype_t dtype, tes_symbolic_t x) {
  int64_t low = x.term->low;
  int64_t size = size_of(x.term);
  tes_arena_t* scratch = tes_arena_create();
  stretches_t s = {algebra->table, tes_sym_plus(algebra->table, x.term, -low),
                   TES_NEW_ARRAY(scratch, int64_t, size),
                   TES_NEW_ARRAY(scratch, int64_t, size + 1)};
  bool is_whole = true;
  for (int64_t i = 0; i < size && is_whole; i++) {
    is_whole = to_whole(dtype, tes_symbolic_number(dtype, x, low + i), &s.wholes[i]);
  }
  tes_sym_t term = is_whole ? term_of_wholes(&s, size) : NULL;
  tes_arena_destroy(scratch);
  return term;
}

static tes_sym_t refuse(tes_algebra_t* algebra, tes_dtype_t dtype) {
  algebra->obstacle =
      tes_dtype_is_float(dtype) ? "a float that may be rounded" : "a large 64-bit integer";
  return NULL;
}

tes_sym_t tes_algebra_term(tes_algebra_t* algebra, tes_dtype_t dtype, tes_symbolic_t x) {
  if (!x.cells) return x.term;
  uintptr_t key[] = {(uintptr_t)x.term, (uintptr_t)x.cells, dtype};
  const tes_map_value_t* found = tes_map_find(&algebra->terms_by_table, key, sizeof key);
  tes_sym_t term = found ? found->pointer : term_of_table(algebra, dtype, x);
  tes_map_insert(tes_sym_table_arena(algebra->table), &algebra->terms_by_table, key, sizeof key)
      ->pointer = (void*)term;
  return term ? term : refuse(algebra, dtype);
}

static tes_dtype_t type_of_argument(tes_operation_t operation, int which) {
  return operation.op == TES_FORMULA_SELECT && which == 0 ? TES_BOOL : operation.from;
}

static tes_symbolic_t compute_table(tes_algebra_t* algebra, tes_operation_t operation,
                                    const tes_symbolic_t* arguments, tes_sym_t source) {
  tes_tabulation_t* cells[3] = {0};
  const int64_t* columns[3] = {0};
  bool is_known = true;
  for (int i = 0; i < tes_operation_arity(operation) && is_known; i++) {
    is_known = (cells[i] = tes_algebra_cells_create(algebra, source)) != NULL;
    for (int64_t at = 0; is_known && at < size_of(source); at++) {
      int64_t value = arguments[i].term->low + (arguments[i].term == source ? at : 0);
      cells[i]->numbers[at] =
          tes_symbolic_number(type_of_argument(operation, i), arguments[i], value);
    }
    if (is_known) columns[i] = cells[i]->numbers;
  }
  is_known = is_known && tes_numbers_apply(operation, columns, size_of(source), cells[0]->numbers);
  tes_symbolic_t result =
      is_known ? tes_algebra_table(algebra, operation.to, source, cells[0]) : unknown;
  for (int i = 0; i < 3; i++) free(cells[i]);
  return result;
}

// Each argument is a constant, or depends on `source` alone.
static tes_symbolic_t tabulate(tes_algebra_t* algebra, tes_operation_t operation,
                               const tes_symbolic_t* arguments, tes_sym_t source) {
  tes_arena_t* arena = tes_sym_table_arena(algebra->table);
  int64_t key[11] = {operation.op, operation.from, operation.to, source->low, source->high};
  for (int i = 0; i < tes_operation_arity(operation); i++) {
    key[5 + 2 * i] = (intptr_t)arguments[i].cells;
    key[6 + 2 * i] = arguments[i].term == source ? 0 : (intptr_t)arguments[i].term;
  }
  tes_map_value_t* entry = tes_map_insert(arena, &algebra->cells_by_op, key, sizeof key);
  if (!entry->pointer) {
    tes_symbolic_t made = compute_table(algebra, operation, arguments, source);
    entry->pointer = tes_arena_copy(arena, &made, sizeof made);
  }
  tes_symbolic_t result = *(const tes_symbolic_t*)entry->pointer;
  if (result.term && !tes_symbolic_is_constant(result)) result.term = source;
  return result;
}

// --- Terms ---------------------------------------------------------------------------------------

static tes_formula_op_t op_on_truths(tes_formula_op_t op) {
  switch (op) {
    case TES_FORMULA_ADD:
    case TES_FORMULA_MAXIMUM:
      return TES_FORMULA_OR;
    case TES_FORMULA_MULTIPLY:
    case TES_FORMULA_MINIMUM:
      return TES_FORMULA_AND;
    default:
      return op;
  }
}

// Not yet wrapped. NULL if it might be too large for a term.
static tes_sym_t multiply(tes_sym_table_t* t, tes_dtype_t dtype, tes_sym_t a, tes_sym_t b) {
  if (tes_dtype_is_word(dtype)) return tes_sym_multiply_words(t, a, b);
  bool is_small = (double)magnitude(a) * (double)magnitude(b) <= 0x1p56;
  return is_small ? tes_sym_multiply(t, a, b) : NULL;
}

static tes_sym_t shift(tes_sym_table_t* t, tes_operation_t operation, tes_sym_t a, tes_sym_t b) {
  bool is_left = operation.op == TES_FORMULA_SHIFT_LEFT;
  int bits = tes_dtype_bits(operation.from);
  if (bits <= 32) {
    return is_left ? tes_sym_shift_left(t, a, b, bits) : tes_sym_shift_right(t, a, b, bits);
  }
  if (!tes_sym_is_constant(b) || b->low < 0 || b->low > 60) return NULL;
  tes_sym_t power = tes_sym_int(t, (int64_t)1 << b->low);
  return is_left ? multiply(t, operation.from, a, power) : tes_sym_quotient(t, a, power);
}

// The exact result, which its type may not hold; or NULL.
static tes_sym_t apply_exactly(tes_sym_table_t* t, tes_operation_t operation, const tes_sym_t* x) {
  bool is_truth = operation.from == TES_BOOL;
  bool is_float = tes_dtype_is_float(operation.from);
  switch (is_truth ? op_on_truths(operation.op) : operation.op) {
    case TES_FORMULA_ADD:
      return tes_sym_add(t, x[0], x[1]);
    case TES_FORMULA_SUBTRACT:
      return tes_sym_subtract(t, x[0], x[1]);
    case TES_FORMULA_MULTIPLY:
      return multiply(t, operation.from, x[0], x[1]);
    case TES_FORMULA_DIVIDE:
      return is_float ? NULL : tes_sym_divide(t, x[0], x[1]);
    case TES_FORMULA_REMAINDER:
      return is_float ? NULL : tes_sym_remainder(t, x[0], x[1]);
    case TES_FORMULA_MINIMUM:
      return tes_sym_minimum(t, x[0], x[1]);
    case TES_FORMULA_MAXIMUM:
      return tes_sym_maximum(t, x[0], x[1]);
    case TES_FORMULA_AND:
      return (is_truth ? tes_sym_and : tes_sym_bit_and)(t, x[0], x[1]);
    case TES_FORMULA_OR:
      return (is_truth ? tes_sym_or : tes_sym_bit_or)(t, x[0], x[1]);
    case TES_FORMULA_XOR:
      if (!is_truth) return tes_sym_bit_xor(t, x[0], x[1]);
      return tes_sym_is_constant(x[0]) ? tes_sym_choose(t, x[0], tes_sym_not(t, x[1]), x[1])
                                       : tes_sym_choose(t, x[1], tes_sym_not(t, x[0]), x[0]);
    case TES_FORMULA_SHIFT_LEFT:
    case TES_FORMULA_SHIFT_RIGHT:
      return shift(t, operation, x[0], x[1]);
    case TES_FORMULA_EQUAL:
      return tes_sym_equal(t, x[0], x[1]);
    case TES_FORMULA_LESS:
      return tes_sym_less(t, x[0], x[1]);
    case TES_FORMULA_AT_MOST:
      return tes_sym_at_most(t, x[0], x[1]);
    case TES_FORMULA_SELECT:
      return tes_sym_choose(t, x[0], x[1], x[2]);
    case TES_FORMULA_CONVERT:
      return operation.to == TES_BOOL ? tes_sym_not(t, tes_sym_is_zero(t, x[0])) : x[0];
    default:
      return x[0];  // the floor or the ceiling of a whole number
  }
}

static tes_sym_t apply_to_terms(tes_algebra_t* algebra, tes_operation_t operation,
                                const tes_sym_t* terms) {
  tes_dtype_t to = operation.to;
  tes_sym_t x = apply_exactly(algebra->table, operation, terms);
  if (!x) return refuse(algebra, to);
  if (tes_dtype_is_word(to)) {
    tes_limits_t range = tes_word_limits(to);
    if (x->low >= range.low && x->high <= range.high) return x;
    if (tes_dtype_is_float(operation.from)) return refuse(algebra, operation.from);
    return tes_sym_wrap(algebra->table, x, tes_dtype_bits(to), range.low < 0);
  }
  int64_t limit = tes_dtype_is_float(to) ? tes_float_whole_limit(to) : MAX_MAGNITUDE;
  bool fits = limit > 0 && magnitude(x) <= limit && (to != TES_U64 || x->low >= 0);
  return fits ? x : refuse(algebra, to);
}

// A term that compares with every whole float as the table `x` does, on the given side of a
// comparison for order.
static tes_sym_t round_for_comparison(tes_algebra_t* algebra, tes_operation_t operation,
                                      tes_symbolic_t x, int side) {
  bool rounds_up = (operation.op == TES_FORMULA_LESS) == (side == 1);
  tes_operation_t round = {rounds_up ? TES_FORMULA_CEILING : TES_FORMULA_FLOOR, operation.from,
                           operation.from};
  return tes_algebra_term(algebra, operation.from, tes_algebra_apply(algebra, round, &x));
}

static tes_symbolic_t apply_as_terms(tes_algebra_t* algebra, tes_operation_t operation,
                                     const tes_symbolic_t* arguments) {
  bool compares_floats = tes_dtype_is_float(operation.from) &&
                         (operation.op == TES_FORMULA_LESS || operation.op == TES_FORMULA_AT_MOST);
  tes_sym_t terms[3] = {0};
  for (int i = 0; i < tes_operation_arity(operation); i++) {
    terms[i] = tes_algebra_term(algebra, type_of_argument(operation, i), arguments[i]);
    if (!terms[i] && compares_floats) {
      compares_floats = false;  // the other side must be whole
      terms[i] = round_for_comparison(algebra, operation, arguments[i], i);
    }
    if (!terms[i]) return unknown;
  }
  return (tes_symbolic_t){apply_to_terms(algebra, operation, terms), NULL};
}

// --- Either --------------------------------------------------------------------------------------

static tes_symbolic_t apply_to_constants(tes_algebra_t* algebra, tes_operation_t operation,
                                         const tes_symbolic_t* arguments) {
  int64_t numbers[3] = {0};
  for (int i = 0; i < tes_operation_arity(operation); i++) {
    numbers[i] =
        tes_symbolic_number(type_of_argument(operation, i), arguments[i], arguments[i].term->low);
  }
  const int64_t* columns[] = {&numbers[0], &numbers[1], &numbers[2]};
  if (!tes_numbers_apply(operation, columns, 1, numbers)) {
    return (tes_symbolic_t){refuse(algebra, TES_F32), NULL};
  }
  return tes_algebra_constant(algebra, operation.to, numbers[0]);
}

static tes_symbolic_t apply(tes_algebra_t* algebra, tes_operation_t operation,
                            const tes_symbolic_t* arguments, bool needs_table) {
  if (operation.op == TES_FORMULA_SELECT && tes_symbolic_is_constant(arguments[0])) {
    return arguments[tes_sym_is_true(arguments[0].term) ? 1 : 2];
  }
  tes_sym_t source = NULL;
  bool has_one_source = true;
  for (int i = 0; i < tes_operation_arity(operation); i++) {
    if (!arguments[i].term) return unknown;
    needs_table |= arguments[i].cells != NULL;
    if (tes_symbolic_is_constant(arguments[i])) continue;
    has_one_source &= !source || source == arguments[i].term;
    source = arguments[i].term;
  }
  if (!source) return apply_to_constants(algebra, operation, arguments);
  if (needs_table && has_one_source) {
    tes_symbolic_t result = tabulate(algebra, operation, arguments, source);
    if (result.term) return result;
  }
  return apply_as_terms(algebra, operation, arguments);
}

tes_symbolic_t tes_algebra_apply(tes_algebra_t* algebra, tes_operation_t operation,
                                 const tes_symbolic_t* arguments) {
  return apply(algebra, operation, arguments,
               tes_dtype_is_float(operation.from) || tes_dtype_is_float(operation.to));
}

tes_symbolic_t tes_algebra_tabulate(tes_algebra_t* algebra, tes_operation_t operation,
                                    const tes_symbolic_t* arguments) {
  return apply(algebra, operation, arguments, true);
}

// No order rounds a sum of whole floats of one sign, if the total is small.
static tes_symbolic_t add_floats(tes_algebra_t* algebra, tes_operation_t operation,
                                 const tes_symbolic_t* pair) {
  tes_sym_t x[] = {tes_algebra_term(algebra, operation.from, pair[0]),
                   tes_algebra_term(algebra, operation.from, pair[1])};
  if (!x[0] || !x[1]) return unknown;
  bool has_one_sign = TES_MIN(x[0]->low, x[1]->low) >= 0 || TES_MAX(x[0]->high, x[1]->high) <= 0;
  return (tes_symbolic_t){has_one_sign && operation.op == TES_FORMULA_ADD
                              ? apply_to_terms(algebra, operation, x)
                              : refuse(algebra, operation.from),
                          NULL};
}

// By halves, since a chain would make a sum for each prefix.
tes_symbolic_t tes_algebra_combine(tes_algebra_t* algebra, tes_formula_op_t combiner,
                                   tes_dtype_t dtype, tes_symbolic_t* items, int64_t count) {
  tes_operation_t operation = {combiner, dtype, dtype};
  bool may_round = tes_dtype_is_float(dtype) && combiner != TES_FORMULA_MINIMUM &&
                   combiner != TES_FORMULA_MAXIMUM;
  for (; count > 1; count -= count / 2) {
    for (int64_t i = 0; i < count / 2; i++) {
      items[i] = (may_round ? add_floats : tes_algebra_apply)(algebra, operation, &items[2 * i]);
    }
    if (count % 2) items[count / 2] = items[count - 1];
  }
  return items[0];
}
