// Elementwise functions. On constants they give constants.

#include <math.h>

#include "src/lang/builtins/builtins.h"
#include "src/lang/emit/values.h"

typedef struct {
  tes_op_kind_t op;
  double (*compute)(double);
} unary_t;

typedef struct {
  tes_typed_ops_t ops;
  tes_token_kind_t picks_left;  // for constants
} extremum_t;

static double reciprocal_sqrt(double x) { return 1 / sqrt(x); }

static tes_term_t constant_result(tes_emitter_t* e, const tes_arguments_t* a, double result) {
  if (isfinite(result) || !isfinite(tes_term_real(a->values[0]))) return tes_term_float(result);
  return tes_emit_error(e, "%s has no finite value at %s", a->builtin->name,
                        tes_term_format(e->arena, a->values[0]));
}

static tes_term_t emit_unary(tes_emitter_t* e, tes_arguments_t* a) {
  const unary_t* unary = a->builtin->data;
  tes_term_t x = tes_emit_read(e, a->values[0], "'x'");
  if (tes_term_failed(x)) return x;
  if (x.kind != TES_TERM_VALUE) return constant_result(e, a, unary->compute(tes_term_real(x)));
  if (!tes_dtype_is_float(x.shape.dtype)) return tes_argument_refuse(a, 0, "of a float type");
  return tes_emit_op(e, x.shape, (tes_op_t){unary->op, .operands = TES_VALUES(x.value)});
}

static bool are_constants(const tes_arguments_t* a) {
  return tes_term_is_constant_number(a->values[0]) && tes_term_is_constant_number(a->values[1]);
}

static bool is_narrow_integer(tes_term_t term) {
  return (term.kind == TES_TERM_VALUE || term.kind == TES_TERM_REF) &&
         tes_is_integer_type(term.shape.dtype) && tes_dtype_bits(term.shape.dtype) < 32;
}

static tes_term_t emit_extremum(tes_emitter_t* e, tes_arguments_t* a) {
  const extremum_t* extremum = a->builtin->data;
  tes_term_t x = a->values[0];
  tes_term_t y = a->values[1];
  if (is_narrow_integer(x) || is_narrow_integer(y)) {  // TPUs have no op for these
    x = tes_emit_read(e, x, "'a'");
    y = tes_emit_read(e, y, "'b'");
    return tes_emit_select(e, tes_emit_binary(e, extremum->picks_left, x, y), x, y);
  }
  if (!are_constants(a)) return tes_emit_elementwise(e, a->builtin->name, &extremum->ops, x, y);
  tes_term_t picks_left = tes_emit_binary(e, extremum->picks_left, x, y);
  if (tes_term_failed(picks_left)) return picks_left;
  tes_term_t picked = picks_left.integer || isnan(tes_term_real(x)) ? x : y;
  return x.kind == y.kind ? picked : tes_term_float(tes_term_real(picked));
}

static tes_term_t emit_pow(tes_emitter_t* e, tes_arguments_t* a) {
  static const tes_typed_ops_t ops = {.on_float = TES_OP_MATH_POWF};
  if (!are_constants(a)) {
    return tes_emit_elementwise(e, "pow", &ops, a->values[0], a->values[1]);
  }
  return constant_result(e, a, pow(tes_term_real(a->values[0]), tes_term_real(a->values[1])));
}

static tes_term_t emit_abs(tes_emitter_t* e, tes_arguments_t* a) {
  static const tes_typed_ops_t ops = {.on_signed = TES_OP_MATH_ABSI, .on_float = TES_OP_MATH_ABSF};
  tes_term_t x = tes_emit_read(e, a->values[0], "'x' of abs");
  if (tes_term_failed(x)) return x;
  if (x.kind != TES_TERM_VALUE) {
    return signbit(tes_term_real(x)) ? tes_emit_unary(e, TES_TOKEN_MINUS, x) : x;
  }
  tes_op_kind_t op = tes_typed_ops_pick(&ops, x.shape.dtype);
  return op ? tes_emit_op(e, x.shape, (tes_op_t){op, .operands = TES_VALUES(x.value)}) : x;
}

static tes_term_t emit_where(tes_emitter_t* e, tes_arguments_t* a) {
  return tes_emit_select(e, a->values[0], a->values[1], a->values[2]);
}

static tes_term_t emit_bitcast(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t x = tes_emit_runtime(e, a->values[0], "'x' of bitcast");
  tes_shape_t shape = x.shape;
  shape.dtype = tes_argument_dtype(a, 1, TES_I32);
  if (a->failed || tes_term_failed(x)) return TES_ERROR_TERM;
  int from = tes_dtype_bits(x.shape.dtype);
  if (from != tes_dtype_bits(shape.dtype)) {
    return tes_emit_error(e, "bitcast keeps the width, but %s has %d bits and %s has %d",
                          tes_dtype_name(x.shape.dtype), from, tes_dtype_name(shape.dtype),
                          tes_dtype_bits(shape.dtype));
  }
  if (mlirTypeEqual(mlirValueGetType(x.value), tes_emit_type(e, &shape))) {
    return tes_term_value(x.value, shape);
  }
  tes_op_kind_t op =
      tes_emit_is_tpu(e) && shape.rank > 0 ? TES_OP_TPU_BITCAST : TES_OP_ARITH_BITCAST;
  return tes_emit_op(e, shape, (tes_op_t){op, .operands = TES_VALUES(x.value)});
}

static const extremum_t min = {
    {TES_OP_ARITH_MINSI, TES_OP_ARITH_MINUI, TES_OP_ARITH_MINIMUMF, TES_OP_UNKNOWN},
    TES_TOKEN_LESS};
static const extremum_t max = {
    {TES_OP_ARITH_MAXSI, TES_OP_ARITH_MAXUI, TES_OP_ARITH_MAXIMUMF, TES_OP_UNKNOWN},
    TES_TOKEN_GREATER};

#define UNARY(name, op, compute)                                 \
  {                                                              \
    name, emit_unary, {"x"}, 0, &(const unary_t) { op, compute } \
  }

const tes_builtin_t tes_math_builtins[] = {
    UNARY("exp", TES_OP_MATH_EXP, exp),
    UNARY("exp2", TES_OP_MATH_EXP2, exp2),
    UNARY("log", TES_OP_MATH_LOG, log),
    UNARY("log1p", TES_OP_MATH_LOG1P, log1p),
    UNARY("sqrt", TES_OP_MATH_SQRT, sqrt),
    UNARY("rsqrt", TES_OP_MATH_RSQRT, reciprocal_sqrt),
    UNARY("tanh", TES_OP_MATH_TANH, tanh),
    UNARY("sin", TES_OP_MATH_SIN, sin),
    UNARY("cos", TES_OP_MATH_COS, cos),
    UNARY("erf", TES_OP_MATH_ERF, erf),
    UNARY("floor", TES_OP_MATH_FLOOR, floor),
    UNARY("ceil", TES_OP_MATH_CEIL, ceil),
    UNARY("round", TES_OP_MATH_ROUNDEVEN, nearbyint),
    {"min", emit_extremum, {"a", "b"}, 0, &min},
    {"max", emit_extremum, {"a", "b"}, 0, &max},
    {"pow", emit_pow, {"base", "exponent"}, 0, NULL},
    {"abs", emit_abs, {"x"}, 0, NULL},
    {"where", emit_where, {"mask", "a", "b"}, TES_BUILTIN_VALUE, NULL},
    {"bitcast", emit_bitcast, {"x", "type"}, TES_BUILTIN_VALUE, NULL},
    {0},
};
