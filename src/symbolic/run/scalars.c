// The machine's integer ops (src/machine/ops/integer.c) on one element. Where an op has no result,
// its screen has made the element poison, so any value will do.

#include "src/ir/ops.h"
#include "src/machine/ops/details.h"
#include "src/symbolic/run/run.h"

static tes_sym_t as_unsigned(tes_sym_table_t* t, tes_sym_t x, int bits) {
  return tes_sym_wrap(t, x, bits, false);
}

static tes_sym_t negated(tes_sym_table_t* t, tes_sym_t x) { return tes_sym_times(t, x, -1); }

static tes_sym_t divide_down(tes_sym_table_t* t, tes_sym_t a, tes_sym_t b) {
  tes_sym_t is_negative = tes_sym_less(t, b, tes_sym_int(t, 0));
  tes_sym_t divisor = tes_sym_maximum(t, tes_sym_maximum(t, b, negated(t, b)), tes_sym_int(t, 1));
  return tes_sym_quotient(t, tes_sym_choose(t, is_negative, negated(t, a), a), divisor);
}

static tes_sym_t count_bits(tes_sym_table_t* t, tes_sym_t x, int bits, bool counts_leading_zeros) {
  tes_sym_t count = tes_sym_int(t, 0);
  for (int i = 0; i < bits; i++) {
    tes_sym_t power = tes_sym_int(t, INT64_C(1) << i);
    count = tes_sym_add(t, count,
                        counts_leading_zeros
                            ? tes_sym_less(t, x, power)
                            : tes_sym_modulo(t, tes_sym_quotient(t, x, power), tes_sym_int(t, 2)));
  }
  return count;
}

static tes_sym_t apply_unsigned(tes_sym_table_t* t, tes_op_kind_t kind, int bits, tes_sym_t a,
                                tes_sym_t b) {
  switch (kind) {
    case TES_OP_ARITH_DIVUI:
      return tes_sym_divide(t, a, b);
    case TES_OP_ARITH_REMUI:
      return tes_sym_remainder(t, a, b);
    case TES_OP_ARITH_MAXUI:
      return tes_sym_maximum(t, a, b);
    case TES_OP_ARITH_MINUI:
      return tes_sym_minimum(t, a, b);
    case TES_OP_ARITH_SHRUI:
      return tes_sym_shift_right(t, a, b, bits);
    case TES_OP_ARITH_EXTUI:
    case TES_OP_ARITH_INDEX_CASTUI:
      return a;
    case TES_OP_MATH_CTPOP:
    case TES_OP_MATH_CTLZ:
      return count_bits(t, a, bits, kind == TES_OP_MATH_CTLZ);
    default:
      return NULL;
  }
}

tes_sym_t tes_scalar_apply(tes_sym_table_t* t, tes_op_kind_t kind, int bits, tes_sym_t a,
                           tes_sym_t b) {
  switch (kind) {
    case TES_OP_ARITH_ADDI:
      return tes_sym_add(t, a, b);
    case TES_OP_ARITH_SUBI:
      return tes_sym_subtract(t, a, b);
    case TES_OP_ARITH_MULI:
      return tes_sym_multiply_words(t, a, b);
    case TES_OP_ARITH_MULSI_EXTENDED:
      return tes_sym_quotient(t, tes_sym_multiply(t, a, b), tes_sym_int(t, INT64_C(1) << bits));
    case TES_OP_ARITH_DIVSI:
      return tes_sym_divide(t, a, b);
    case TES_OP_ARITH_FLOORDIVSI:
      return divide_down(t, a, b);
    case TES_OP_ARITH_CEILDIVSI:
      if (b->low > 0) return tes_sym_quotient(t, tes_sym_plus(t, tes_sym_add(t, a, b), -1), b);
      return negated(t, divide_down(t, negated(t, a), b));
    case TES_OP_ARITH_REMSI:
      return tes_sym_remainder(t, a, b);
    case TES_OP_ARITH_MAXSI:
      return tes_sym_maximum(t, a, b);
    case TES_OP_ARITH_MINSI:
      return tes_sym_minimum(t, a, b);
    case TES_OP_MATH_ABSI:
      return tes_sym_maximum(t, a, negated(t, a));
    case TES_OP_ARITH_ANDI:
      return tes_sym_bit_and(t, a, b);
    case TES_OP_ARITH_ORI:
      return tes_sym_bit_or(t, a, b);
    case TES_OP_ARITH_XORI:
      return tes_sym_bit_xor(t, a, b);
    case TES_OP_ARITH_SHLI:
      return tes_sym_shift_left(t, a, b, bits);
    case TES_OP_ARITH_SHRSI:
      return tes_sym_shift_right(t, a, b, bits);
    case TES_OP_ARITH_INDEX_CAST:
    case TES_OP_ARITH_TRUNCI:
    case TES_OP_TPU_ASSUME_MULTIPLE:
      return a;
    default:
      return apply_unsigned(t, kind, bits, as_unsigned(t, a, bits), as_unsigned(t, b, bits));
  }
}

static tes_sym_t compare(tes_sym_table_t* t, const tes_instr_t* in, tes_sym_t a, tes_sym_t b) {
  enum { EQ, NE, SLT, SLE, SGT, SGE, ULT };
  int64_t predicate = tes_attribute_int(tes_op_attribute(in->op, "predicate"), EQ);
  if (predicate >= ULT) {
    a = as_unsigned(t, a, (int)in->immediate);
    b = as_unsigned(t, b, (int)in->immediate);
    predicate += SLT - ULT;
  }
  switch (predicate) {
    case EQ:
      return tes_sym_equal(t, a, b);
    case NE:
      return tes_sym_not(t, tes_sym_equal(t, a, b));
    case SLT:
      return tes_sym_less(t, a, b);
    case SLE:
      return tes_sym_at_most(t, a, b);
    case SGT:
      return tes_sym_less(t, b, a);
    default:
      return tes_sym_at_most(t, b, a);
  }
}

// An `and` is settled by a sound operand of all zeros, and an `or` by one of all ones.
static tes_sym_t doubt_of_bitwise(tes_sym_table_t* t, const tes_instr_t* in,
                                  const tes_element_t* args) {
  tes_sym_t doubt = tes_sym_or(t, args[0].doubt, args[1].doubt);
  for (int i = 0; i < 2 && !tes_sym_is_false(doubt); i++) {
    tes_sym_t settles = tes_sym_equal(t, args[i].value, tes_sym_int(t, in->opcode->variant));
    doubt = tes_sym_and(t, doubt, tes_sym_or(t, args[i].doubt, tes_sym_not(t, settles)));
  }
  return doubt;
}

static tes_element_t select_element(tes_sym_table_t* t, const tes_element_t* args) {
  tes_sym_t is_false = tes_sym_is_zero(t, args[0].value);
  tes_sym_t doubt = tes_sym_choose(t, is_false, args[2].doubt, args[1].doubt);
  return (tes_element_t){tes_sym_choose(t, is_false, args[2].value, args[1].value),
                         tes_sym_or(t, args[0].doubt, doubt)};
}

static tes_element_t screen_element(tes_sym_table_t* t, const tes_instr_t* in,
                                    const tes_element_t* args) {
  const tes_screen_detail_t* screen = in->detail;
  tes_sym_t right = args[TES_SCREEN_JUDGED].value;
  tes_sym_t is_undefined =
      screen->kind == TES_SHIFT
          ? tes_sym_not(t, tes_sym_is_index(t, right, tes_sym_int(t, screen->bits)))
          : tes_sym_is_zero(t, right);
  if (screen->kind == TES_SIGNED_DIVISION) {
    tes_sym_t lowest = tes_sym_int(t, -(INT64_C(1) << (screen->bits - 1)));
    tes_sym_t overflows = tes_sym_and(t, tes_sym_equal(t, right, tes_sym_int(t, -1)),
                                      tes_sym_equal(t, args[TES_SCREEN_LEFT].value, lowest));
    is_undefined = tes_sym_or(t, is_undefined, overflows);
  }
  return (tes_element_t){args[TES_SCREEN_RIGHT].value,
                         tes_sym_or(t, args[TES_SCREEN_RIGHT].doubt, is_undefined)};
}

tes_element_t tes_scalar_run(tes_merged_t* run, const tes_instr_t* in, const tes_element_t* args) {
  tes_sym_table_t* t = run->table;
  tes_op_kind_t kind = in->opcode->kind;
  if (in->opcode->own == TES_OWN_SCREEN) return screen_element(t, in, args);
  if (kind == TES_OP_ARITH_SELECT) return select_element(t, args);
  tes_element_t a = args[0];
  tes_element_t b = args[in->arg_count - 1];
  tes_sym_t doubt = kind == TES_OP_ARITH_ANDI || kind == TES_OP_ARITH_ORI
                        ? doubt_of_bitwise(t, in, args)
                        : tes_sym_or(t, a.doubt, b.doubt);
  if (kind == TES_OP_ARITH_CMPI) {
    return (tes_element_t){negated(t, compare(t, in, a.value, b.value)), doubt};
  }
  tes_sym_t value =
      tes_scalar_apply(t, kind, tes_number_bits(tes_operand_dtype(&in->args[0])), a.value, b.value);
  int bits = tes_number_bits(tes_operand_dtype(&in->out));
  return (tes_element_t){value ? tes_sym_wrap(t, value, bits, true) : NULL, doubt};
}
