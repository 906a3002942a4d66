// An op on floats that is not listed here is never exact.

#include "src/machine/core/exact.h"

#include <math.h>

// The narrower floats have subnormals of their own, which a word does not show.
bool tes_exact_is_plain(tes_word_t word, tes_dtype_t dtype) {
  if (!tes_dtype_is_float(dtype) || word.u == 0) return true;
  return (dtype == TES_F32 || dtype == TES_BF16) && isnormal(word.f);
}

static bool are_plain(const tes_core_t* core, const tes_operand_t* operand) {
  const tes_word_t* words = tes_words(core, operand);
  for (int i = 0; i < operand->count; i++) {
    if (!tes_exact_is_plain(words[i], tes_operand_dtype(operand))) return false;
  }
  return true;
}

// A double may round a sum of floats, but then one of these two differences shows it.
static bool is_sum(double sum, double a, double b) { return sum - a == b && sum - b == a; }

static bool is_unrounded(const tes_core_t* core, const tes_instr_t* in, int i) {
  double result = tes_words(core, &in->out)[i].f;
  tes_word_t first = tes_words(core, &in->args[0])[i];
  double second = tes_words(core, &in->args[in->arg_count - 1])[i].f;
  switch (in->opcode->kind) {
    case TES_OP_ARITH_ADDF:
      return is_sum(result, first.f, second);
    case TES_OP_ARITH_SUBF:
      return is_sum(result, first.f, -second);
    case TES_OP_ARITH_MULF:
      return result == first.f * second;
    case TES_OP_ARITH_NEGF:
      return result == -first.f;
    case TES_OP_ARITH_SITOFP:
    case TES_OP_TPU_SITOFP:
      return result == first.i;
    case TES_OP_ARITH_EXTF:
    case TES_OP_ARITH_TRUNCF:
    case TES_OP_TPU_EXTF:
    case TES_OP_TPU_TRUNCF:
      return result == first.f;
    default:
      return false;
  }
}

static bool never_rounds(tes_op_kind_t kind) {
  switch (kind) {
    case TES_OP_ARITH_BITCAST:
    case TES_OP_ARITH_CMPF:
    case TES_OP_ARITH_MAXIMUMF:
    case TES_OP_ARITH_MINIMUMF:
    case TES_OP_ARITH_SELECT:
    case TES_OP_MATH_ABSF:
    case TES_OP_TPU_CONCATENATE:
    case TES_OP_TPU_REPEAT:
    case TES_OP_TPU_TRANSPOSE:
    case TES_OP_VECTOR_BROADCAST:
    case TES_OP_VECTOR_EXTRACT:
    case TES_OP_VECTOR_EXTRACT_STRIDED_SLICE:
    case TES_OP_VECTOR_TRANSPOSE:
      return true;
    default:
      return false;
  }
}

static bool holds_nan(const tes_core_t* core, const tes_operand_t* operand) {
  const tes_word_t* words = tes_words(core, operand);
  for (int i = 0; i < operand->count; i++) {
    if (isnan(words[i].f)) return true;
  }
  return false;
}

bool tes_exact_result(const tes_core_t* core, const tes_instr_t* in) {
  bool has_floats = tes_dtype_is_float(tes_operand_dtype(&in->out));
  if (in->opcode->kind == TES_OP_ARITH_CONSTANT) return !has_floats || !holds_nan(core, &in->out);
  bool is_in_step = true;  // each operand has an element for each of the result's
  for (int a = 0; a < in->arg_count; a++) {
    has_floats |= tes_dtype_is_float(tes_operand_dtype(&in->args[a]));
    is_in_step &= in->args[a].count == in->out.count;
  }
  if (!has_floats) return true;
  for (int a = 0; a < in->arg_count; a++) {
    if (!are_plain(core, &in->args[a])) return false;
  }
  if (!are_plain(core, &in->out)) return false;
  if (never_rounds(in->opcode->kind)) return true;
  if (!is_in_step || in->arg_count == 0) return false;
  for (int i = 0; i < in->out.count; i++) {
    if (!is_unrounded(core, in, i)) return false;
  }
  return true;
}
