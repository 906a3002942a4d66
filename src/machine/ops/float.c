// Float arithmetic and comparisons. Every op works in f32 and rounds once to its own type.

#include <math.h>

#include "src/machine/ops/elementwise.h"
#include "src/machine/ops/matmul.h"

// Within one unit in the last place, in a form that vectorises: x = n ln 2 + r, with the Taylor
// series for exp(r). 2^n is applied in two halves, so that subnormal results come out right.
static inline float exponential(float x) {
  const float rounder = 12582912.0F;  // adding 1.5 * 2^23 leaves a whole number in the low bits
  float clamped = x < -104.0F ? -104.0F : x;
  clamped = clamped > 89.0F ? 89.0F : clamped;
  tes_word_t shifted = {.f = clamped * 1.44269504F + rounder};
  float n = shifted.f - rounder;
  float r = clamped - n * 0.693359375F + n * 2.12194440e-4F;
  float square = r * r;  // the terms go in pairs, so that fewer operations wait for one another
  float tail = (r * (1.0F / 6) + 0.5F) + square * (r * (1.0F / 120) + 1.0F / 24) +
               square * square * (r * (1.0F / 5040) + 1.0F / 720);
  int32_t power = (int32_t)(shifted.u - (tes_word_t){.f = rounder}.u);
  tes_word_t first = {.u = (uint32_t)((power >> 1) + 127) << 23};
  tes_word_t second = {.u = (uint32_t)(power - (power >> 1) + 127) << 23};
  return (tail * square + r + 1.0F) * first.f * second.f;
}

TES_ELEMENTWISE(add, f, a.f + b.f)
TES_ELEMENTWISE_OP(ARITH_SUBF, f, a.f - b.f);
TES_ELEMENTWISE_OP(ARITH_MULF, f, (a.f * b.f));
TES_ELEMENTWISE_OP(ARITH_DIVF, f, a.f / b.f);
TES_ELEMENTWISE_OP(ARITH_REMF, f, fmodf(a.f, b.f));
TES_ELEMENTWISE_OP(ARITH_MAXIMUMF, f, tes_maximum(a.f, b.f));
TES_ELEMENTWISE_OP(ARITH_MINIMUMF, f, tes_minimum(a.f, b.f));
TES_ELEMENTWISE_OP(ARITH_MAXNUMF, f, fmaxf(a.f, b.f));
TES_ELEMENTWISE_OP(ARITH_MINNUMF, f, fminf(a.f, b.f));
TES_ELEMENTWISE(power, f, powf(a.f, b.f))
TES_ELEMENTWISE_OP(MATH_ATAN2, f, atan2f(a.f, b.f));
TES_ELEMENTWISE_OP(MATH_COPYSIGN, f, copysignf(a.f, b.f));
TES_ELEMENTWISE_OP(ARITH_NEGF, f, -a.f);
TES_ELEMENTWISE_OP(MATH_ABSF, f, fabsf(a.f));
TES_ELEMENTWISE(reciprocal, f, 1.0F / a.f)
TES_ELEMENTWISE_OP(MATH_SQRT, f, sqrtf(a.f));
TES_ELEMENTWISE_OP(MATH_RSQRT, f, 1.0F / sqrtf(a.f));
TES_ELEMENTWISE_OP(MATH_EXP, f, exponential(a.f));
TES_ELEMENTWISE_OP(MATH_EXP2, f, exp2f(a.f));
TES_ELEMENTWISE_OP(MATH_EXPM1, f, expm1f(a.f));
TES_ELEMENTWISE_OP(MATH_LOG, f, logf(a.f));
TES_ELEMENTWISE_OP(MATH_LOG2, f, log2f(a.f));
TES_ELEMENTWISE_OP(MATH_LOG1P, f, log1pf(a.f));
TES_ELEMENTWISE_OP(MATH_SIN, f, sinf(a.f));
TES_ELEMENTWISE_OP(MATH_COS, f, cosf(a.f));
TES_ELEMENTWISE_OP(MATH_TAN, f, tanf(a.f));
TES_ELEMENTWISE_OP(MATH_TANH, f, tanhf(a.f));
TES_ELEMENTWISE_OP(TPU_LOGISTIC, f, 1.0F / (1.0F + exponential(-a.f)));
TES_ELEMENTWISE_OP(MATH_ERF, f, erff(a.f));
TES_ELEMENTWISE_OP(MATH_FLOOR, f, floorf(a.f));
TES_ELEMENTWISE_OP(MATH_CEIL, f, ceilf(a.f));
TES_ELEMENTWISE_OP(MATH_ROUND, f, roundf(a.f));
TES_ELEMENTWISE_OP(MATH_ROUNDEVEN, f, nearbyintf(a.f));
TES_ELEMENTWISE_OP(MATH_TRUNC, f, truncf(a.f));
TES_ELEMENTWISE_OP(TPU_WEIRD, i, -((a.u & 0x7f800000) == 0x7f800000));

TES_ELEMENTWISE(compare_false, u, a.u & 0)
TES_ELEMENTWISE(compare_oeq, i, -(a.f == b.f))
TES_ELEMENTWISE(compare_ogt, i, -(a.f > b.f))
TES_ELEMENTWISE(compare_oge, i, -(a.f >= b.f))
TES_ELEMENTWISE(compare_olt, i, -(a.f < b.f))
TES_ELEMENTWISE(compare_ole, i, -(a.f <= b.f))
TES_ELEMENTWISE(compare_one, i, -islessgreater(a.f, b.f))
TES_ELEMENTWISE(compare_ord, i, -!isunordered(a.f, b.f))
TES_ELEMENTWISE(compare_ueq, i, -!islessgreater(a.f, b.f))
TES_ELEMENTWISE(compare_ugt, i, -!(a.f <= b.f))
TES_ELEMENTWISE(compare_uge, i, -!(a.f < b.f))
TES_ELEMENTWISE(compare_ult, i, -!(a.f >= b.f))
TES_ELEMENTWISE(compare_ule, i, -!(a.f > b.f))
TES_ELEMENTWISE(compare_une, i, -(a.f != b.f))
TES_ELEMENTWISE(compare_uno, i, -isunordered(a.f, b.f))
TES_ELEMENTWISE(compare_true, u, a.u | UINT32_MAX)

static tes_status_t decode_add(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(tes_decode_elementwise(d, in));
  tes_product_absorb_sum(d, in);
  return TES_OK;
}

TES_ELEMENTWISE(flush, u, (a.u & 0x7f800000) ? a.u : 0)

// A TPU takes a subnormal f32 or bf16 for zero, and so does the XLA that Pallas is compared with.
// Those of narrower types are normal as they are held.
static void flush_operand(tes_decoder_t* d, tes_operand_t* operand) {
  static const tes_opcode_t opcode = {
      .own_name = "flush", .run = flush, .spread = tes_spread_elementwise, .can_overwrite = true};
  tes_operand_t flushed = tes_decode_temporary(d, operand->type);
  tes_decode_emit(d, &opcode, &flushed, operand, 1);
  *operand = flushed;
}

static tes_status_t decode_compare(tes_decoder_t* d, tes_instr_t* in) {
  static const tes_run_t by_predicate[] = {compare_false, compare_oeq, compare_ogt, compare_oge,
                                           compare_olt,   compare_ole, compare_one, compare_ord,
                                           compare_ueq,   compare_ugt, compare_uge, compare_ult,
                                           compare_ule,   compare_une, compare_uno, compare_true};
  TES_TRY(tes_decode_predicate(d, in, by_predicate, TES_COUNT(by_predicate)));
  if (d->code->nan_is_unequal && in->run == compare_one) in->run = compare_une;
  for (int i = 0; i < 2 && d->code->kernel->imported; i++) flush_operand(d, &in->args[i]);
  return TES_OK;
}

TES_OPCODE(ARITH_ADDF, .run = add, .spread = tes_spread_elementwise, .decode = decode_add,
           .can_overwrite = true);
TES_ELEMENTWISE_OPCODE(MATH_POWF, power);
TES_ELEMENTWISE_OPCODE(TPU_RECIPROCAL, reciprocal);
TES_OPCODE(ARITH_CMPF, .spread = tes_spread_elementwise, .decode = decode_compare,
           .can_overwrite = true);
