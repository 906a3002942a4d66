// Integer arithmetic, comparisons and select. What a division by zero or a shift by the whole width
// gives here is poison: see undefined.h.

#include "mlir-c/BuiltinTypes.h"
#include "src/machine/ops/elementwise.h"
#include "src/machine/ops/undefined.h"

static int32_t divide(int32_t a, int32_t b) {
  if (b == -1) return (int32_t)(0U - (uint32_t)a);
  return b ? a / b : -1;
}

static int32_t modulo(int32_t a, int32_t b) {
  if (b == -1) return 0;
  return b ? a % b : a;
}

static int32_t divide_down(int32_t a, int32_t b) {
  return divide(a, b) - (b && modulo(a, b) && (a < 0) != (b < 0));
}

static int32_t divide_up(int32_t a, int32_t b) {
  return divide(a, b) + (b && modulo(a, b) && (a < 0) == (b < 0));
}

TES_ELEMENTWISE_OP(ARITH_ADDI, u, a.u + b.u);
TES_ELEMENTWISE_OP(ARITH_SUBI, u, a.u - b.u);
TES_ELEMENTWISE_OP(ARITH_MULI, u, (a.u * b.u));
TES_ELEMENTWISE(divide_signed, i, divide(a.i, b.i))
TES_ELEMENTWISE(divide_floor, i, divide_down(a.i, b.i))
TES_ELEMENTWISE(divide_ceiling, i, divide_up(a.i, b.i))
TES_ELEMENTWISE(divide_unsigned, u, b.u ? (a.u& mask) / (b.u & mask) : mask)
TES_ELEMENTWISE(remainder_signed, i, modulo(a.i, b.i))
TES_ELEMENTWISE(remainder_unsigned, u, b.u ? (a.u& mask) % (b.u & mask) : a.u)
TES_ELEMENTWISE(bitwise_and, u, (a.u & b.u))
TES_ELEMENTWISE(bitwise_or, u, a.u | b.u)
TES_ELEMENTWISE_OP(ARITH_XORI, u, a.u ^ b.u);
TES_ELEMENTWISE(shift_left, u, b.u < bits ? a.u << b.u : 0)
TES_ELEMENTWISE(shift_right_signed, i, a.i >> TES_MIN(b.u, 31U))
TES_ELEMENTWISE(shift_right_unsigned, u, b.u < bits ? (a.u & mask) >> b.u : 0)
TES_ELEMENTWISE_OP(ARITH_MAXSI, i, TES_MAX(a.i, b.i));
TES_ELEMENTWISE_OP(ARITH_MINSI, i, TES_MIN(a.i, b.i));
TES_ELEMENTWISE_OP(MATH_ABSI, u, a.i < 0 ? 0U - a.u : a.u);
TES_ELEMENTWISE_OP(MATH_CTPOP, i, __builtin_popcount(a.u& mask));
TES_ELEMENTWISE_OP(MATH_CTLZ, u, a.u ? __builtin_clz(a.u& mask) + bits - 32 : bits);

// Sign extension keeps the unsigned order, so these need no mask.
TES_ELEMENTWISE_OP(ARITH_MAXUI, u, TES_MAX(a.u, b.u));
TES_ELEMENTWISE_OP(ARITH_MINUI, u, TES_MIN(a.u, b.u));
TES_ELEMENTWISE(compare_eq, i, -(a.u == b.u))
TES_ELEMENTWISE(compare_ne, i, -(a.u != b.u))
TES_ELEMENTWISE(compare_slt, i, -(a.i < b.i))
TES_ELEMENTWISE(compare_sle, i, -(a.i <= b.i))
TES_ELEMENTWISE(compare_sgt, i, -(a.i > b.i))
TES_ELEMENTWISE(compare_sge, i, -(a.i >= b.i))
TES_ELEMENTWISE(compare_ult, i, -(a.u < b.u))
TES_ELEMENTWISE(compare_ule, i, -(a.u <= b.u))
TES_ELEMENTWISE(compare_ugt, i, -(a.u > b.u))
TES_ELEMENTWISE(compare_uge, i, -(a.u >= b.u))

static tes_status_t decode_compare(tes_decoder_t* d, tes_instr_t* in) {
  static const tes_run_t by_predicate[] = {compare_eq,  compare_ne,  compare_slt, compare_sle,
                                           compare_sgt, compare_sge, compare_ult, compare_ule,
                                           compare_ugt, compare_uge};
  return tes_decode_predicate(d, in, by_predicate, TES_COUNT(by_predicate));
}

// A sound operand of all zeros settles an `and`, and one of all ones an `or`: that is the variant.
static void spread_bitwise(tes_core_t* core, const tes_instr_t* in) {
  tes_spread_elementwise(core, in);
  tes_word_t* out = core->poison + in->out.at;
  for (const tes_operand_t* arg = in->args; arg < in->args + 2; arg++) {
    const tes_word_t* values = tes_words(core, arg);
    const tes_word_t* poison = core->poison + arg->at;
    for (int i = 0; arg->computed && i < in->out.count; i++) {
      if (!poison[i].u && values[i].i == in->opcode->variant) out[i].u = 0;
    }
  }
}

TES_VECTORIZED static void choose(tes_word_t* restrict out, const tes_word_t* condition,
                                  const tes_word_t* a, const tes_word_t* b, int count) {
  for (int i = 0; i < count; i++) {
    out[i].u = (condition[i].u & a[i].u) | (~condition[i].u & b[i].u);
  }
}

static tes_progress_t run_select(tes_core_t* core, const tes_instr_t* in) {
  const tes_word_t* condition = core->values + in->args[0].at;
  tes_word_t* out = tes_words(core, &in->out);
  if (in->args[0].count == 1) {
    memcpy(out, tes_words(core, &in->args[condition->u ? 1 : 2]), sizeof *out * in->out.count);
  } else {
    choose(out, condition, tes_words(core, &in->args[1]), tes_words(core, &in->args[2]),
           in->out.count);
  }
  return TES_PROGRESS_GO;
}

static void spread_select(tes_core_t* core, const tes_instr_t* in) {
  const tes_operand_t* condition = &in->args[0];
  if (condition->computed && !core->tainted[condition->reg]) {
    tes_spread_with_data(core, in);
    return;
  }
  tes_word_t* out = core->poison + in->out.at;
  for (int i = 0; i < in->out.count; i++) {
    int64_t at = condition->at + (condition->count == 1 ? 0 : i);
    uint32_t doubt = core->poison[at].u;
    uint32_t a = core->poison[in->args[1].at + i].u;
    uint32_t b = core->poison[in->args[2].at + i].u;
    if (doubt || !condition->computed) {
      out[i].u = TES_MAX(doubt, TES_MAX(a, b));
    } else {
      out[i].u = core->values[at].u ? a : b;
    }
  }
}

static tes_progress_t select_view(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t* view = tes_view(core, &in->out);
  tes_view_assign(view, tes_view(core, &in->args[tes_scalar(core, &in->args[0]) ? 1 : 2]));
  tes_poison_t poison = tes_poison_of_scalar(core, &in->args[0]);
  view->offset_poison = TES_MAX(view->offset_poison, poison);
  return TES_PROGRESS_GO;
}

static tes_status_t decode_select(tes_decoder_t* d) {
  static const tes_opcode_t values_form = {
      .kind = TES_OP_ARITH_SELECT, .run = run_select, .spread = spread_select};
  static const tes_opcode_t views_form = {.kind = TES_OP_ARITH_SELECT, .run = select_view};
  bool of_views = mlirTypeIsAMemRef(mlirValueGetType(mlirOperationGetResult(d->op, 0)));
  return tes_decode_as(d, of_views ? &views_form : &values_form);
}

TES_ELEMENTWISE(high_signed, u, (uint32_t)((int64_t)a.i * b.i >> bits))
TES_ELEMENTWISE(high_unsigned, u, (uint32_t)((uint64_t)(a.u & mask) * (b.u & mask) >> bits))

// A product of twice the width is two instructions: one for its low half, and one for its high.
static tes_status_t translate_wide_product(tes_decoder_t* d) {
  static const tes_opcode_t signed_half = {
      .kind = TES_OP_ARITH_MULSI_EXTENDED, .run = high_signed, .spread = tes_spread_elementwise};
  static const tes_opcode_t unsigned_half = {
      .kind = TES_OP_ARITH_MULUI_EXTENDED, .run = high_unsigned, .spread = tes_spread_elementwise};
  bool is_signed = tes_op_is(d->op, TES_OP_ARITH_MULSI_EXTENDED);
  const tes_opcode_t* halves[] = {&tes_opcode_ARITH_MULI,
                                  is_signed ? &signed_half : &unsigned_half};
  tes_operand_t factors[2];
  for (int i = 0; i < 2; i++) {
    TES_TRY(tes_decode_use(d, mlirOperationGetOperand(d->op, i), TES_ROLE_DATA, &factors[i]));
  }
  for (int i = 0; i < 2; i++) {
    tes_operand_t half;
    TES_TRY(tes_decode_define(d, mlirOperationGetResult(d->op, i), &half));
    int index = tes_decode_emit(d, halves[i], &half, factors, 2);
    TES_TRY(tes_decode_elementwise(d, &d->code->instrs.items[index]));
  }
  return TES_OK;
}

#define PARTIAL_OPCODE(op, function, partiality)                      \
  TES_OPCODE(op, .run = (function), .spread = tes_spread_elementwise, \
             .decode = tes_decode_partial, .variant = (partiality))

PARTIAL_OPCODE(ARITH_DIVSI, divide_signed, TES_SIGNED_DIVISION);
PARTIAL_OPCODE(ARITH_FLOORDIVSI, divide_floor, TES_SIGNED_DIVISION);
PARTIAL_OPCODE(ARITH_CEILDIVSI, divide_ceiling, TES_SIGNED_DIVISION);
PARTIAL_OPCODE(ARITH_DIVUI, divide_unsigned, TES_UNSIGNED_DIVISION);
PARTIAL_OPCODE(ARITH_REMSI, remainder_signed, TES_SIGNED_DIVISION);
PARTIAL_OPCODE(ARITH_REMUI, remainder_unsigned, TES_UNSIGNED_DIVISION);
PARTIAL_OPCODE(ARITH_SHLI, shift_left, TES_SHIFT);
PARTIAL_OPCODE(ARITH_SHRSI, shift_right_signed, TES_SHIFT);
PARTIAL_OPCODE(ARITH_SHRUI, shift_right_unsigned, TES_SHIFT);
TES_OPCODE(ARITH_ANDI, .run = bitwise_and, .spread = spread_bitwise, .variant = 0);
TES_OPCODE(ARITH_ORI, .run = bitwise_or, .spread = spread_bitwise, .variant = -1);
TES_OPCODE(ARITH_CMPI, .spread = tes_spread_elementwise, .decode = decode_compare,
           .can_overwrite = true);
TES_OPCODE(ARITH_SELECT, .translate = decode_select);
TES_OPCODE(ARITH_MULSI_EXTENDED, .translate = translate_wide_product);
TES_OPCODE(ARITH_MULUI_EXTENDED, .translate = translate_wide_product);
