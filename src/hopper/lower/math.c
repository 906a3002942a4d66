// Transcendental functions on f32, from the special function unit's base-2 approximations. Where
// those lose relative accuracy, near a zero of the function, a short series takes over.

#include <math.h>

#include "src/hopper/lower/lowering.h"

enum { ORDERED_EQUAL = 1, ORDERED_LESS = 4, ORDERED_NOT_EQUAL = 6 };

typedef MlirValue function_t(tes_llvm_t* ll, const MlirValue* x);

static MlirValue unit(tes_llvm_t* ll, const char* instruction, MlirValue x) {
  const char* text = tes_format(ll->b.ir->arena, "%s.f32 $0, $1;", instruction);
  return tes_llvm_compute(ll, text, ll->f32, TES_VALUES(x));
}

static MlirValue apply(tes_llvm_t* ll, tes_op_kind_t kind, MlirValue x) {
  return tes_build_value(&ll->b, kind, ll->f32, TES_VALUES(x));
}

static MlirValue times(tes_llvm_t* ll, MlirValue x, MlirValue y) {
  return tes_llvm_binary(ll, TES_OP_LLVM_FMUL, x, y);
}

static MlirValue scaled(tes_llvm_t* ll, MlirValue x, double factor) {
  return times(ll, x, tes_llvm_f32(ll, factor));
}

static MlirValue fused(tes_llvm_t* ll, MlirValue x, MlirValue y, MlirValue addend) {
  return tes_build_value(&ll->b, TES_OP_LLVM_INTR_FMA, ll->f32, TES_VALUES(x, y, addend));
}

static MlirValue test(tes_llvm_t* ll, MlirValue x, int predicate, double limit) {
  return tes_llvm_compare(ll, predicate, x, tes_llvm_f32(ll, limit));
}

// The coefficients go from the constant term up.
static MlirValue polynomial(tes_llvm_t* ll, MlirValue x, const double* terms, size_t count) {
  MlirValue sum = tes_llvm_f32(ll, terms[count - 1]);
  for (size_t i = count - 1; i-- > 0;) sum = fused(ll, sum, x, tes_llvm_f32(ll, terms[i]));
  return sum;
}

static MlirValue line(tes_llvm_t* ll, MlirValue x, double slope, double intercept) {
  return polynomial(ll, x, (double[]){intercept, slope}, 2);
}

static MlirValue near_zero(tes_llvm_t* ll, MlirValue x, MlirValue series, MlirValue elsewhere) {
  MlirValue is_small = test(ll, apply(ll, TES_OP_LLVM_INTR_FABS, x), ORDERED_LESS, 0.125);
  return tes_llvm_select(ll, is_small, times(ll, x, series), elsewhere);
}

static MlirValue lower_exp2(tes_llvm_t* ll, const MlirValue* x) {
  return unit(ll, "ex2.approx.ftz", x[0]);
}

static MlirValue lower_exp(tes_llvm_t* ll, const MlirValue* x) {
  return unit(ll, "ex2.approx.ftz", scaled(ll, x[0], M_LOG2E));
}

static MlirValue lower_log2(tes_llvm_t* ll, const MlirValue* x) {
  return unit(ll, "lg2.approx", x[0]);
}

static MlirValue lower_log(tes_llvm_t* ll, const MlirValue* x) {
  return scaled(ll, lower_log2(ll, x), M_LN2);
}

static MlirValue lower_log1p(tes_llvm_t* ll, const MlirValue* x) {
  static const double series_terms[] = {1, -1. / 2, 1. / 3, -1. / 4, 1. / 5, -1. / 6, 1. / 7};
  MlirValue sum = line(ll, x[0], 1, 1);
  MlirValue series = polynomial(ll, x[0], series_terms, TES_COUNT(series_terms));
  return near_zero(ll, x[0], series, lower_log(ll, &sum));
}

static MlirValue lower_rsqrt(tes_llvm_t* ll, const MlirValue* x) {
  return unit(ll, "rsqrt.approx", x[0]);
}

static MlirValue lower_tanh(tes_llvm_t* ll, const MlirValue* x) {
  static const double series_terms[] = {1, -1. / 3, 2. / 15, -17. / 315};
  MlirValue growth = unit(ll, "ex2.approx.ftz", scaled(ll, x[0], 2 * M_LOG2E));
  MlirValue far = line(ll, unit(ll, "rcp.approx.ftz", line(ll, growth, 1, 1)), -2, 1);
  return near_zero(
      ll, x[0], polynomial(ll, times(ll, x[0], x[0]), series_terms, TES_COUNT(series_terms)), far);
}

// Formula 7.1.26 of Abramowitz and Stegun, good to 1.5e-7.
static MlirValue lower_erf(tes_llvm_t* ll, const MlirValue* x) {
  static const double tail_terms[] = {0,           0.254829592,  -0.284496736,
                                      1.421413741, -1.453152027, 1.061405429};
  static const double series_terms[] = {M_2_SQRTPI, -M_2_SQRTPI / 3, M_2_SQRTPI / 10,
                                        -M_2_SQRTPI / 42};
  MlirValue square = times(ll, x[0], x[0]);
  MlirValue size = apply(ll, TES_OP_LLVM_INTR_FABS, x[0]);
  MlirValue t = unit(ll, "rcp.approx.ftz", line(ll, size, 0.3275911, 1));
  MlirValue decay = unit(ll, "ex2.approx.ftz", scaled(ll, square, -M_LOG2E));
  MlirValue tail = times(ll, polynomial(ll, t, tail_terms, TES_COUNT(tail_terms)), decay);
  MlirValue far = tes_llvm_binary(ll, TES_OP_LLVM_INTR_COPYSIGN, line(ll, tail, -1, 1), x[0]);
  return near_zero(ll, x[0], polynomial(ll, square, series_terms, TES_COUNT(series_terms)), far);
}

// Subtracts whole turns, with 2 pi in two parts.
static MlirValue within_one_turn(tes_llvm_t* ll, MlirValue x) {
  const double high = (float)(2 * M_PI);
  MlirValue turns = apply(ll, TES_OP_LLVM_INTR_ROUNDEVEN, scaled(ll, x, M_1_PI / 2));
  x = fused(ll, turns, tes_llvm_f32(ll, -high), x);
  return fused(ll, turns, tes_llvm_f32(ll, high - (2 * M_PI)), x);
}

static MlirValue lower_sin(tes_llvm_t* ll, const MlirValue* x) {
  return unit(ll, "sin.approx", within_one_turn(ll, x[0]));
}

static MlirValue lower_cos(tes_llvm_t* ll, const MlirValue* x) {
  return unit(ll, "cos.approx", within_one_turn(ll, x[0]));
}

static MlirValue is_fractional(tes_llvm_t* ll, MlirValue x) {
  return tes_llvm_compare(ll, ORDERED_NOT_EQUAL, x, apply(ll, TES_OP_LLVM_INTR_FLOOR, x));
}

static MlirValue both(tes_llvm_t* ll, MlirValue x, MlirValue y) {
  return tes_llvm_binary(ll, TES_OP_LLVM_AND, x, y);
}

// As C's pow. A finite negative base gives NaN unless the exponent is whole, and an odd exponent
// keeps the base's sign.
static MlirValue lower_pow(tes_llvm_t* ll, const MlirValue* x) {
  MlirValue one = tes_llvm_f32(ll, 1);
  MlirValue base = apply(ll, TES_OP_LLVM_INTR_FABS, x[0]);
  MlirValue size = unit(ll, "ex2.approx.ftz", times(ll, x[1], unit(ll, "lg2.approx", base)));
  MlirValue is_infinite = test(ll, apply(ll, TES_OP_LLVM_INTR_FABS, x[1]), ORDERED_EQUAL, INFINITY);
  size = tes_llvm_select(ll, both(ll, is_infinite, test(ll, base, ORDERED_EQUAL, 1)), one, size);
  MlirValue is_whole =
      tes_llvm_compare(ll, ORDERED_EQUAL, x[1], apply(ll, TES_OP_LLVM_INTR_FLOOR, x[1]));
  MlirValue is_odd = both(ll, is_whole, is_fractional(ll, scaled(ll, x[1], 0.5)));
  MlirValue power =
      tes_llvm_select(ll, is_odd, tes_llvm_binary(ll, TES_OP_LLVM_INTR_COPYSIGN, size, x[0]), size);
  MlirValue is_negative =
      both(ll, test(ll, x[0], ORDERED_LESS, 0), test(ll, base, ORDERED_LESS, INFINITY));
  power = tes_llvm_select(ll, both(ll, is_negative, is_fractional(ll, x[1])), tes_llvm_f32(ll, NAN),
                          power);
  power = tes_llvm_select(ll, test(ll, x[0], ORDERED_EQUAL, 1), one, power);
  return tes_llvm_select(ll, test(ll, x[1], ORDERED_EQUAL, 0), one, power);
}

MlirValue tes_codegen_math(tes_llvm_t* ll, tes_op_kind_t kind, tes_values_t operands) {
  static const struct {
    tes_op_kind_t kind;
    function_t* lower;
  } functions[] = {
      {TES_OP_MATH_EXP2, lower_exp2},   {TES_OP_MATH_EXP, lower_exp},
      {TES_OP_MATH_LOG2, lower_log2},   {TES_OP_MATH_LOG, lower_log},
      {TES_OP_MATH_LOG1P, lower_log1p}, {TES_OP_MATH_RSQRT, lower_rsqrt},
      {TES_OP_MATH_TANH, lower_tanh},   {TES_OP_MATH_ERF, lower_erf},
      {TES_OP_MATH_SIN, lower_sin},     {TES_OP_MATH_COS, lower_cos},
      {TES_OP_MATH_POWF, lower_pow},
  };
  for (size_t i = 0; i < TES_COUNT(functions); i++) {
    if (functions[i].kind == kind) return functions[i].lower(ll, operands.items);
  }
  return TES_LLVM_NONE;
}
