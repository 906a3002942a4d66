// A formula (src/ir/formula.h) on symbolic operands. Elements become terms only when they are asked
// for, so a formula over large arrays costs what is read of it.
//
// Integers and booleans are followed exactly, with their own type's value: a u32 is not negative.
// A float is never taken for a real. It is followed only while nothing rounds: as a whole number,
// or as a table over one integer's interval. Any other value is not known, which NULL stands for.

#ifndef TESSERA_SYMBOLIC_INPUTS_FORMULA_TERMS_H_
#define TESSERA_SYMBOLIC_INPUTS_FORMULA_TERMS_H_

#include "src/ir/formula.h"
#include "src/symbolic/terms/sym.h"

// When an element holds nothing that may be relied on; docs/pallas.md has the host's rules. Either
// may hold only for some values of variables that are made to choose a path to the element, so use
// them only to ask whether they can hold.
typedef struct {
  tes_sym_t is_unwritten;  // it has only been moved, and may be passed out
  tes_sym_t is_poison;
} tes_doubt_t;

// An index is an element's place in row-major order, and its interval is in range.
typedef struct {
  // An element of an operand of an integer or boolean type, or NULL.
  tes_sym_t (*element)(void* context, int operand, tes_sym_t index);
  // These three are only for tes_formula_terms_doubt. `guess` gives a new variable within
  // [0, count) for a choice that may be more cautious than the host's rules, because of `name`.
  bool (*may_be_in_doubt)(void* context, int operand);
  tes_doubt_t (*doubt)(void* context, int operand, tes_sym_t index);
  tes_sym_t (*guess)(void* context, int64_t count, const char* name);
  void* context;
} tes_formula_operands_t;

typedef struct tes_formula_terms_t tes_formula_terms_t;

// It lives in the table's arena.
tes_formula_terms_t* tes_formula_terms_create(tes_sym_table_t* table, const tes_formula_t* formula,
                                              tes_formula_operands_t operands);

// An element of a result of an integer or boolean type, or NULL.
tes_sym_t tes_formula_terms_element(tes_formula_terms_t* terms, int result, tes_sym_t index);

// Why the last element that was NULL is not known: "stablehlo.fft", "a float that may be rounded".
const char* tes_formula_terms_obstacle(const tes_formula_terms_t* terms);

// Both are constantly false if no operand that the result depends on may be in doubt.
tes_doubt_t tes_formula_terms_doubt(tes_formula_terms_t* terms, int result, tes_sym_t index);

#endif  // TESSERA_SYMBOLIC_INPUTS_FORMULA_TERMS_H_
