// A formula's arithmetic on known elements, each held in 64 bits: an integer as its own type's
// value (a u64 as its bits), and a float as the bits of a double.
//
// A float is known only if every chip would get it. So an op fails if it rounds, or if it computes
// with a subnormal, which some chips take for zero.

#ifndef TESSERA_SYMBOLIC_INPUTS_NUMBERS_H_
#define TESSERA_SYMBOLIC_INPUTS_NUMBERS_H_

#include "src/ir/formula.h"

typedef struct {
  int64_t low;
  int64_t high;
} tes_limits_t;

static inline double tes_number_to_double(int64_t number) {
  double value;
  memcpy(&value, &number, sizeof value);
  return value;
}

static inline int64_t tes_number_from_double(double value) {
  int64_t number;
  memcpy(&number, &value, sizeof number);
  return number;
}

static inline int64_t tes_limits_clamp(tes_limits_t interval, int64_t x) {
  return TES_MIN(TES_MAX(x, interval.low), interval.high);
}

static inline bool tes_formula_is_elementwise(tes_formula_op_t op) {
  return op >= TES_FORMULA_ADD && op <= TES_FORMULA_CONVERT;
}

static inline bool tes_formula_is_comparison(tes_formula_op_t op) {
  return op == TES_FORMULA_EQUAL || op == TES_FORMULA_LESS || op == TES_FORMULA_AT_MOST;
}

// An integer or boolean type of up to 32 bits, and the values of such a type.
bool tes_dtype_is_word(tes_dtype_t dtype);
tes_limits_t tes_word_limits(tes_dtype_t dtype);

// A float type holds every whole number up to this magnitude.
int64_t tes_float_whole_limit(tes_dtype_t dtype);

// From and to an array's elements, beginning with its element `first`.
void tes_numbers_load(tes_dtype_t dtype, const void* array, int64_t first, int64_t count,
                      int64_t* out);
void tes_numbers_store(tes_dtype_t dtype, void* array, int64_t first, int64_t count,
                       const int64_t* numbers);

// An elementwise op, with its types.
typedef struct {
  tes_formula_op_t op;
  tes_dtype_t from;  // of its last argument
  tes_dtype_t to;
} tes_operation_t;

int tes_operation_arity(tes_operation_t operation);

// `out` may be one of the arguments. False if an element of it is not known.
bool tes_numbers_apply(tes_operation_t operation, const int64_t* const* arguments, int64_t count,
                       int64_t* out);

#endif  // TESSERA_SYMBOLIC_INPUTS_NUMBERS_H_
