// Operators on scalars and tiles.

#include "src/ir/ops.h"
#include "src/lang/emit/values.h"

static const tes_typed_ops_t arithmetic[TES_TOKEN_KIND_COUNT] = {
    [TES_TOKEN_PLUS] = {TES_OP_ARITH_ADDI, TES_OP_ARITH_ADDI, TES_OP_ARITH_ADDF, TES_OP_UNKNOWN},
    [TES_TOKEN_MINUS] = {TES_OP_ARITH_SUBI, TES_OP_ARITH_SUBI, TES_OP_ARITH_SUBF, TES_OP_UNKNOWN},
    [TES_TOKEN_STAR] = {TES_OP_ARITH_MULI, TES_OP_ARITH_MULI, TES_OP_ARITH_MULF, TES_OP_UNKNOWN},
    [TES_TOKEN_SLASH] = {TES_OP_ARITH_DIVSI, TES_OP_ARITH_DIVUI, TES_OP_ARITH_DIVF, TES_OP_UNKNOWN},
    [TES_TOKEN_PERCENT] = {TES_OP_ARITH_REMSI, TES_OP_ARITH_REMUI, TES_OP_UNKNOWN, TES_OP_UNKNOWN},
    [TES_TOKEN_AMPERSAND] = {TES_OP_ARITH_ANDI, TES_OP_ARITH_ANDI, TES_OP_UNKNOWN,
                             TES_OP_ARITH_ANDI},
    [TES_TOKEN_BAR] = {TES_OP_ARITH_ORI, TES_OP_ARITH_ORI, TES_OP_UNKNOWN, TES_OP_ARITH_ORI},
    [TES_TOKEN_CARET] = {TES_OP_ARITH_XORI, TES_OP_ARITH_XORI, TES_OP_UNKNOWN, TES_OP_ARITH_XORI},
    [TES_TOKEN_SHIFT_LEFT] = {TES_OP_ARITH_SHLI, TES_OP_ARITH_SHLI, TES_OP_UNKNOWN, TES_OP_UNKNOWN},
    [TES_TOKEN_SHIFT_RIGHT] = {TES_OP_ARITH_SHRSI, TES_OP_ARITH_SHRUI, TES_OP_UNKNOWN,
                               TES_OP_UNKNOWN},
};

// The predicates of arith.cmpf. Only "not equal" holds for a NaN.
enum { OEQ = 1, OGT = 2, OGE = 3, OLT = 4, OLE = 5, UNE = 13 };

typedef struct {
  int on_signed;
  int on_unsigned;
  int on_float;
} predicates_t;

static const predicates_t comparisons[TES_TOKEN_KIND_COUNT] = {
    [TES_TOKEN_EQUAL] = {TES_CMP_EQ, TES_CMP_EQ, OEQ},
    [TES_TOKEN_NOT_EQUAL] = {TES_CMP_NE, TES_CMP_NE, UNE},
    [TES_TOKEN_LESS] = {TES_CMP_SLT, TES_CMP_ULT, OLT},
    [TES_TOKEN_LESS_EQUAL] = {TES_CMP_SLE, TES_CMP_ULE, OLE},
    [TES_TOKEN_GREATER] = {TES_CMP_SGT, TES_CMP_UGT, OGT},
    [TES_TOKEN_GREATER_EQUAL] = {TES_CMP_SGE, TES_CMP_UGE, OGE},
};

tes_op_kind_t tes_typed_ops_pick(const tes_typed_ops_t* ops, tes_dtype_t dtype) {
  if (dtype == TES_BOOL) return ops->on_bool;
  if (tes_dtype_is_float(dtype)) return ops->on_float;
  return tes_dtype_info(dtype)->kind == TES_KIND_SIGNED ? ops->on_signed : ops->on_unsigned;
}

// Makes both operands values of one shape.
static bool align(tes_emitter_t* e, const char* what, tes_term_t* a, tes_term_t* b) {
  const char* operand = tes_format(e->arena, "an operand of %s", what);
  *a = tes_emit_read(e, *a, operand);
  *b = tes_emit_read(e, *b, operand);
  tes_shape_t shape;
  if (!tes_emit_unify(e, *a, *b, what, &shape)) return false;
  *a = tes_emit_coerce(e, *a, shape, operand);
  *b = tes_emit_coerce(e, *b, shape, operand);
  return !tes_term_failed(*a) && !tes_term_failed(*b);
}

// Makes `sum + dot(a, b)` one op that accumulates.
static tes_term_t accumulate(tes_emitter_t* e, tes_term_t product, tes_term_t sum) {
  MlirOperation dot = tes_value_definition(product.value);
  mlirOperationRemoveFromParent(dot);
  mlirBlockAppendOwnedOperation(e->builder.block, dot);
  mlirOperationSetOperand(dot, 2, sum.value);
  return tes_term_value(product.value, product.shape);
}

tes_term_t tes_emit_elementwise(tes_emitter_t* e, const char* what, const tes_typed_ops_t* ops,
                                tes_term_t a, tes_term_t b) {
  if (!align(e, what, &a, &b)) return TES_ERROR_TERM;
  tes_op_kind_t op = tes_typed_ops_pick(ops, a.shape.dtype);
  if (!op) return tes_emit_error(e, "%s does not work on %s", what, tes_dtype_name(a.shape.dtype));
  if (ops == &arithmetic[TES_TOKEN_PLUS]) {
    if (b.is_fresh_product) return accumulate(e, b, a);
    if (a.is_fresh_product) return accumulate(e, a, b);
  }
  return tes_emit_op(e, a.shape, (tes_op_t){op, .operands = TES_VALUES(a.value, b.value)});
}

static tes_term_t compare(tes_emitter_t* e, const char* what, const predicates_t* predicates,
                          tes_term_t a, tes_term_t b) {
  if (!align(e, what, &a, &b)) return TES_ERROR_TERM;
  tes_kind_t kind = tes_dtype_info(a.shape.dtype)->kind;
  int predicate = kind == TES_KIND_FLOAT    ? predicates->on_float
                  : kind == TES_KIND_SIGNED ? predicates->on_signed
                                            : predicates->on_unsigned;
  tes_shape_t mask = a.shape;
  mask.dtype = TES_BOOL;
  return tes_emit_op(
      e, mask,
      (tes_op_t){kind == TES_KIND_FLOAT ? TES_OP_ARITH_CMPF : TES_OP_ARITH_CMPI,
                 .operands = TES_VALUES(a.value, b.value),
                 .attributes = TES_ATTRIBUTES({"predicate", tes_i64_attribute(e->ir, predicate)})});
}

static bool is_runtime(tes_term_t term) {
  return term.kind == TES_TERM_VALUE || term.kind == TES_TERM_REF;
}

// Refuses a constant right operand with which an integer op has no result.
static bool check_right_operand(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b) {
  if (b.kind != TES_TERM_INT || !tes_is_integer_type(a.shape.dtype)) return true;
  int bits = tes_dtype_bits(a.shape.dtype);
  if ((op == TES_TOKEN_SLASH || op == TES_TOKEN_PERCENT) && b.integer == 0) {
    tes_emit_error(e, "this divides by zero");
    return false;
  }
  if ((op == TES_TOKEN_SHIFT_LEFT || op == TES_TOKEN_SHIFT_RIGHT) &&
      (b.integer < 0 || b.integer >= bits)) {
    tes_emit_error(e, "%s shifts by 0 to %d, not by %lld", tes_dtype_name(a.shape.dtype), bits - 1,
                   (long long)b.integer);
    return false;
  }
  return true;
}

tes_term_t tes_emit_binary(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b) {
  if (tes_term_failed(a) || tes_term_failed(b)) return TES_ERROR_TERM;
  if (!is_runtime(a) && !is_runtime(b)) return tes_fold_binary(e, op, a, b);
  if (!check_right_operand(e, op, a, b)) return TES_ERROR_TERM;
  const char* what = tes_format(e->arena, "'%s'", tes_token_spelling(op));
  if (comparisons[op].on_float) return compare(e, what, &comparisons[op], a, b);
  return tes_emit_elementwise(e, what, &arithmetic[op], a, b);
}

tes_term_t tes_emit_unary(tes_emitter_t* e, tes_token_kind_t op, tes_term_t operand) {
  const char* what = tes_format(e->arena, "the operand of '%s'", tes_token_spelling(op));
  operand = tes_emit_read(e, operand, what);
  if (tes_term_failed(operand)) return operand;
  tes_dtype_t dtype = tes_term_shape(operand).dtype;
  if (op == TES_TOKEN_MINUS) {
    if (dtype == TES_BOOL) return tes_emit_mismatch(e, what, "a number", operand);
    if (operand.kind == TES_TERM_FLOAT) return tes_term_float(-operand.real);
    if (!tes_dtype_is_float(dtype)) return tes_emit_binary(e, op, tes_term_int(0), operand);
    return tes_emit_op(e, operand.shape,
                       (tes_op_t){TES_OP_ARITH_NEGF, .operands = TES_VALUES(operand.value)});
  }
  if (dtype == TES_BOOL) return tes_emit_binary(e, TES_TOKEN_CARET, operand, tes_term_bool(true));
  if (op == TES_TOKEN_NOT) return tes_emit_mismatch(e, what, "a boolean", operand);
  if (tes_dtype_is_float(dtype)) return tes_emit_mismatch(e, what, "an integer", operand);
  int64_t all_ones = tes_integer_min(dtype) < 0 ? -1 : tes_integer_max(dtype);
  return tes_emit_binary(e, TES_TOKEN_CARET, operand, tes_term_int(all_ones));
}

// The two choices are brought to one type first, and then to one shape with the mask. A scalar mask
// stays a scalar.
tes_term_t tes_emit_select(tes_emitter_t* e, tes_term_t mask, tes_term_t yes, tes_term_t no) {
  mask = tes_emit_runtime(e, mask, "the mask");
  yes = tes_emit_read(e, yes, "a choice");
  no = tes_emit_read(e, no, "a choice");
  tes_shape_t shape;
  if (tes_term_failed(mask) || !tes_emit_unify(e, yes, no, "a choice", &shape)) {
    return TES_ERROR_TERM;
  }
  if (mask.shape.dtype != TES_BOOL) return tes_emit_mismatch(e, "the mask", "boolean", mask);
  tes_term_t choices = tes_term_value(mask.value, shape);
  choices.shape.dtype = TES_BOOL;
  tes_shape_t mask_shape;
  if (!tes_emit_unify(e, mask, choices, "a choice", &mask_shape)) return TES_ERROR_TERM;
  tes_dtype_t dtype = shape.dtype;
  shape = mask_shape;
  shape.dtype = dtype;
  if (mask.shape.rank > 0) mask = tes_emit_coerce(e, mask, mask_shape, "the mask");
  yes = tes_emit_coerce(e, yes, shape, "a choice");
  no = tes_emit_coerce(e, no, shape, "a choice");
  if (tes_term_failed(yes) || tes_term_failed(no)) return TES_ERROR_TERM;
  return tes_emit_op(
      e, shape,
      (tes_op_t){TES_OP_ARITH_SELECT, .operands = TES_VALUES(mask.value, yes.value, no.value)});
}
