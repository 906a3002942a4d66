// Symbolic integers: terms over exact integers, each with an interval that holds its value.
//
// A truth value is a term within [0, 1]. Nothing wraps unless tes_sym_wrap is asked to, which costs
// nothing where the interval fits. Sums are kept as linear forms, so that what a wait takes often
// cancels what the DMAs gave, and no solver is asked.
//
// Invariants
// - Terms are interned: two that are built alike are one pointer, and an op on constants gives a
//   constant.
// - An interval holds for every value of the variables, whatever is assumed elsewhere. The
//   solver gives a term only the bits that its interval needs.
// - No interval reaches beyond 2^62. An op that would gives 0 and marks the table as spent, as does
//   passing its limit of terms. Nothing that a spent table gives can be relied on.
//
// Costs: an op takes time in proportion to the parts of the sums that it is given. A term takes
// about 200 bytes until the table is destroyed.

#ifndef TESSERA_SYMBOLIC_TERMS_SYM_H_
#define TESSERA_SYMBOLIC_TERMS_SYM_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "src/base/arena.h"

typedef enum {
  TES_SYM_CONSTANT,
  TES_SYM_VARIABLE,  // `number` counts the table's variables from 0
  TES_SYM_SUM,       // `number` plus each part times its factor. No part is a sum.
  TES_SYM_PRODUCT,   // of its two parts
  TES_SYM_QUOTIENT,  // of its first part by its second, which is positive; rounded down
  TES_SYM_MODULO,    // what that leaves, which is not negative
  TES_SYM_BIT_AND,   // of two parts, in two's complement
  TES_SYM_CHOICE,    // its second part if its first is true, and else its third
  TES_SYM_AT_MOST,   // its part <= `number`
  TES_SYM_EQUAL,     // its part == `number`
  TES_SYM_NOT,
  TES_SYM_AND,
} tes_sym_op_t;

typedef const struct tes_sym_node_t* tes_sym_t;

typedef struct {
  tes_sym_t term;
  int64_t factor;  // in a sum
} tes_sym_part_t;

struct tes_sym_node_t {
  tes_sym_op_t op;
  uint32_t id;  // from 0, and greater than its parts'
  int64_t low;
  int64_t high;
  int64_t number;
  uint32_t part_count;
  tes_sym_part_t parts[];
};

typedef struct tes_sym_table_t tes_sym_table_t;

tes_sym_table_t* tes_sym_table_create(size_t max_terms);
void tes_sym_table_destroy(tes_sym_table_t* table);              // accepts NULL
tes_arena_t* tes_sym_table_arena(const tes_sym_table_t* table);  // lasts as long as the terms
size_t tes_sym_table_count(const tes_sym_table_t* table);
size_t tes_sym_table_variables(const tes_sym_table_t* table);
bool tes_sym_table_is_spent(const tes_sym_table_t* table);

static inline bool tes_sym_is_constant(tes_sym_t x) { return x->op == TES_SYM_CONSTANT; }
static inline bool tes_sym_is(tes_sym_t x, int64_t value) {
  return x->low == value && x->high == value;
}
static inline bool tes_sym_is_false(tes_sym_t x) { return tes_sym_is(x, 0); }
static inline bool tes_sym_is_true(tes_sym_t x) { return tes_sym_is(x, 1); }
static inline bool tes_sym_is_truth(tes_sym_t x) { return x->low >= 0 && x->high <= 1; }

tes_sym_t tes_sym_int(tes_sym_table_t* t, int64_t value);

// A new one each time; a constant if `low` is `high`.
tes_sym_t tes_sym_variable(tes_sym_table_t* t, int64_t low, int64_t high);

// --- Integers ------------------------------------------------------------------------------------

tes_sym_t tes_sym_add_scaled(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b, int64_t factor);
tes_sym_t tes_sym_add(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_subtract(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_plus(tes_sym_table_t* t, tes_sym_t a, int64_t addend);
tes_sym_t tes_sym_times(tes_sym_table_t* t, tes_sym_t a, int64_t factor);
tes_sym_t tes_sym_multiply(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);

// Any two of its values differ by a multiple of this; 0 for a constant.
int64_t tes_sym_stride(tes_sym_t x);

// Rounded down, so what is left is not negative. The divisor's interval must be positive.
tes_sym_t tes_sym_quotient(tes_sym_table_t* t, tes_sym_t a, tes_sym_t divisor);
tes_sym_t tes_sym_modulo(tes_sym_table_t* t, tes_sym_t a, tes_sym_t divisor);

tes_sym_t tes_sym_bit_and(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_minimum(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_maximum(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_choose(tes_sym_table_t* t, tes_sym_t condition, tes_sym_t a, tes_sym_t b);

// `x` if it is an index into `size` elements, and else some such index.
tes_sym_t tes_sym_confine(tes_sym_table_t* t, tes_sym_t x, int64_t size);

// element(context, index), with the index clamped to `count` elements. It asks only for those that
// the index's interval and stride allow. NULL if one of them is.
tes_sym_t tes_sym_look_up(tes_sym_table_t* t, tes_sym_t index, int64_t count,
                          tes_sym_t (*element)(void* context, int64_t index), void* context);

// --- Truth values --------------------------------------------------------------------------------

tes_sym_t tes_sym_at_most(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_less(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_equal(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_is_zero(tes_sym_table_t* t, tes_sym_t x);
tes_sym_t tes_sym_is_index(tes_sym_table_t* t, tes_sym_t x, tes_sym_t size);  // 0 <= x < size

tes_sym_t tes_sym_not(tes_sym_table_t* t, tes_sym_t a);
tes_sym_t tes_sym_and(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_or(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_all(tes_sym_table_t* t, const tes_sym_t* conditions, size_t count);

// 1 or 0 if `x` plainly has that value wherever `fact` holds; else -1.
int tes_sym_settles(tes_sym_t fact, tes_sym_t x);

// --- The arithmetic of machines (words.c) --------------------------------------------------------

// The value that `bits` bits keep of `x`, for up to 32.
tes_sym_t tes_sym_wrap(tes_sym_table_t* t, tes_sym_t x, int bits, bool is_signed);

// The product of two words in its low 32 bits, still to be wrapped. The exact one may be too large.
tes_sym_t tes_sym_multiply_words(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);

// Rounded towards zero, and what that leaves. By zero they give -1 and the dividend.
tes_sym_t tes_sym_divide(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_remainder(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);

tes_sym_t tes_sym_bit_or(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);
tes_sym_t tes_sym_bit_xor(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b);

// By a distance outside [0, bits), every bit is shifted out. The first is still to be wrapped.
tes_sym_t tes_sym_shift_left(tes_sym_table_t* t, tes_sym_t a, tes_sym_t distance, int bits);
tes_sym_t tes_sym_shift_right(tes_sym_table_t* t, tes_sym_t a, tes_sym_t distance, int bits);

// --- Values (evaluate.c) -------------------------------------------------------------------------

// A term's value from its parts'. `values` is by id. Not for a variable.
int64_t tes_sym_apply(tes_sym_t x, const int64_t* values);

// Calls `visit` for `root` and each term under it, parts first. It leaves out a term for which
// `is_done` holds, with all under it; `visit` must make that hold.
void tes_sym_walk(tes_sym_t root, bool (*is_done)(void* context, tes_sym_t x),
                  void (*visit)(void* context, tes_sym_t x), void* context);

// `variables` is by their `number`.
int64_t tes_sym_evaluate(tes_sym_t x, const int64_t* variables);

#endif  // TESSERA_SYMBOLIC_TERMS_SYM_H_
