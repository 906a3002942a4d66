// How the files of this folder make terms. The functions of sym.h simplify first, and then call
// these.

#ifndef TESSERA_SYMBOLIC_TERMS_TABLE_H_
#define TESSERA_SYMBOLIC_TERMS_TABLE_H_

#include "src/symbolic/terms/sym.h"

// Wide enough for any product of two bounds.
__extension__ typedef __int128 tes_wide_t;

typedef struct {
  tes_wide_t low;
  tes_wide_t high;
} tes_sym_interval_t;

// Finds or makes a term, and narrows it to `interval`. It is a constant if that holds one value.
tes_sym_t tes_sym_intern(tes_sym_table_t* t, tes_sym_op_t op, int64_t number,
                         const tes_sym_part_t* parts, size_t count, tes_sym_interval_t interval);

// Marks the table as spent, and gives 0.
tes_sym_t tes_sym_overflow(tes_sym_table_t* t);

// A term as a constant plus multiples of others, of which none is a sum or a negation.
typedef struct {
  int64_t constant;
  size_t count;
  const tes_sym_part_t* parts;  // by rising id; NULL if it is just `single`
  tes_sym_part_t single;
} tes_sym_linear_t;

tes_sym_linear_t tes_sym_linear(tes_sym_t x);

static inline tes_sym_part_t tes_sym_linear_part(const tes_sym_linear_t* form, size_t index) {
  return form->parts ? form->parts[index] : form->single;
}

// (x - rest) / unit, where `out_rest` has the parts whose factors `unit` does not divide, and what
// it leaves of the constant.
tes_sym_t tes_sym_split(tes_sym_table_t* t, tes_sym_t x, int64_t unit, tes_sym_t* out_rest);

static inline int64_t tes_floor_divide(int64_t a, int64_t positive) {
  return a / positive - (a % positive < 0);
}

static inline int64_t tes_floor_modulo(int64_t a, int64_t positive) {
  return a % positive + (a % positive < 0 ? positive : 0);
}

#endif  // TESSERA_SYMBOLIC_TERMS_TABLE_H_
