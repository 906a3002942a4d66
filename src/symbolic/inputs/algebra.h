// A formula's arithmetic on elements that depend on variables.
//
// What a term cannot say, such as a fraction, a table can: it lists an element's value for each
// value of one term. An op on tables of the same term gives another, so a search through float
// edges costs no terms until its answer is wanted. Equal tables are one pointer, and an op is
// computed once for all elements that have them.

#ifndef TESSERA_SYMBOLIC_INPUTS_ALGEBRA_H_
#define TESSERA_SYMBOLIC_INPUTS_ALGEBRA_H_

#include "src/symbolic/inputs/numbers.h"
#include "src/symbolic/terms/sym.h"

// A number, as numbers.h holds it, for each value from `low` on. It covers its term's interval,
// which may later shrink.
typedef struct {
  int64_t low;
  int64_t size;
  int64_t numbers[];
} tes_tabulation_t;

// Without cells it is its term, also if it is a float.
typedef struct {
  tes_sym_t term;  // NULL if the element is not known
  const tes_tabulation_t* cells;
} tes_symbolic_t;

// Start one as `{.table = table}`. It lives in the table's arena.
typedef struct {
  tes_sym_table_t* table;
  const char* obstacle;  // why the last op on known elements gave one that is not
  tes_map_t cells_by_hash;
  tes_map_t cells_by_op;
  tes_map_t terms_by_table;
  int64_t cells_made;
} tes_algebra_t;

static inline bool tes_symbolic_is_constant(tes_symbolic_t x) {
  return x.term && tes_sym_is_constant(x.term);
}

// Its value where its term is `value`.
int64_t tes_symbolic_number(tes_dtype_t dtype, tes_symbolic_t x, int64_t value);

tes_symbolic_t tes_algebra_constant(tes_algebra_t* algebra, tes_dtype_t dtype, int64_t number);

// Room for a table over `source`, to be freed by the caller; NULL if that would be too large.
tes_tabulation_t* tes_algebra_cells_create(tes_algebra_t* algebra, tes_sym_t source);
tes_symbolic_t tes_algebra_table(tes_algebra_t* algebra, tes_dtype_t dtype, tes_sym_t source,
                                 const tes_tabulation_t* cells);

// NULL unless it is known, and always a whole number of modest size.
tes_sym_t tes_algebra_term(tes_algebra_t* algebra, tes_dtype_t dtype, tes_symbolic_t x);

tes_symbolic_t tes_algebra_apply(tes_algebra_t* algebra, tes_operation_t operation,
                                 const tes_symbolic_t* arguments);

// The same, as a table if it can be one.
tes_symbolic_t tes_algebra_tabulate(tes_algebra_t* algebra, tes_operation_t operation,
                                    const tes_symbolic_t* arguments);

// The combiner of at least one element, in whatever order a chip takes them. Overwrites `items`.
tes_symbolic_t tes_algebra_combine(tes_algebra_t* algebra, tes_formula_op_t combiner,
                                   tes_dtype_t dtype, tes_symbolic_t* items, int64_t count);

#endif  // TESSERA_SYMBOLIC_INPUTS_ALGEBRA_H_
