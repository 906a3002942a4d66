// Operators on constants.

#include <math.h>

#include "src/lang/emit/values.h"

static tes_term_t undefined(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b) {
  return tes_emit_error(e, "'%s' does not work on %s and %s", tes_token_spelling(op),
                        tes_term_describe(e->arena, a), tes_term_describe(e->arena, b));
}

static tes_term_t fail(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b,
                       const char* problem) {
  return tes_emit_error(e, "%s %s %s %s", tes_term_format(e->arena, a), tes_token_spelling(op),
                        tes_term_format(e->arena, b), problem);
}

// False on overflow. The divisor is not zero and the shift is in range.
static bool compute_integer(tes_token_kind_t op, int64_t x, int64_t y, int64_t* out_result) {
  switch (op) {
    case TES_TOKEN_PLUS:
      return !__builtin_add_overflow(x, y, out_result);
    case TES_TOKEN_MINUS:
      return !__builtin_sub_overflow(x, y, out_result);
    case TES_TOKEN_STAR:
      return !__builtin_mul_overflow(x, y, out_result);
    case TES_TOKEN_SHIFT_LEFT:
      return !__builtin_mul_overflow(x, UINT64_C(1) << y, out_result);
    case TES_TOKEN_SLASH:
    case TES_TOKEN_PERCENT:
      if (x == INT64_MIN && y == -1) return false;
      *out_result = op == TES_TOKEN_SLASH ? x / y : x % y;
      return true;
    case TES_TOKEN_SHIFT_RIGHT:
      *out_result = x >> y;
      return true;
    default:
      *out_result = op == TES_TOKEN_AMPERSAND ? x & y : op == TES_TOKEN_BAR ? x | y : x ^ y;
      return true;
  }
}

static tes_term_t fold_integers(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b) {
  bool shifts = op == TES_TOKEN_SHIFT_LEFT || op == TES_TOKEN_SHIFT_RIGHT;
  if (shifts && (b.integer < 0 || b.integer > 63)) {
    return fail(e, op, a, b, "must shift by 0 to 63");
  }
  if (compute_integer(op, a.integer, b.integer, &a.integer)) return a;
  return TES_NO_TERM;
}

static tes_term_t fold_floats(tes_token_kind_t op, double x, double y) {
  switch (op) {
    case TES_TOKEN_PLUS:
      return tes_term_float(x + y);
    case TES_TOKEN_MINUS:
      return tes_term_float(x - y);
    case TES_TOKEN_STAR:
      return tes_term_float(x * y);
    case TES_TOKEN_SLASH:
      return tes_term_float(x / y);
    default:
      return TES_NO_TERM;
  }
}

static bool is_number(tes_term_t term) {
  return term.kind == TES_TERM_INT || term.kind == TES_TERM_FLOAT;
}

static tes_term_t fold_numbers(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b) {
  double x = tes_term_real(a);
  double y = tes_term_real(b);
  if ((op == TES_TOKEN_SLASH || op == TES_TOKEN_PERCENT) && y == 0) {
    return fail(e, op, a, b, "divides by zero");
  }
  if (a.kind == TES_TERM_INT && b.kind == TES_TERM_INT) {
    tes_term_t result = fold_integers(e, op, a, b);
    return result.kind == TES_TERM_NONE ? fail(e, op, a, b, "overflows 64 bits") : result;
  }
  tes_term_t result = fold_floats(op, x, y);
  if (result.kind == TES_TERM_NONE) return undefined(e, op, a, b);
  if (isinf(result.real) && isfinite(x) && isfinite(y)) return fail(e, op, a, b, "overflows");
  return result;
}

static bool is_less(tes_term_t a, tes_term_t b) {
  if (a.kind == TES_TERM_INT && b.kind == TES_TERM_INT) return a.integer < b.integer;
  return tes_term_real(a) < tes_term_real(b);
}

// 1 or 0; -1 if they cannot be compared.
static int compare(tes_term_t a, tes_term_t b) {
  if (a.kind != b.kind || a.kind == TES_TERM_FLOAT) {
    return is_number(a) && is_number(b) ? tes_term_real(a) == tes_term_real(b) : -1;
  }
  switch (a.kind) {
    case TES_TERM_INT:
    case TES_TERM_BOOL:
    case TES_TERM_CORE_KIND:
      return a.integer == b.integer;
    case TES_TERM_STRING:
      return tes_streq(a.string, b.string);
    case TES_TERM_TYPE:
      return tes_shape_equal(&a.shape, &b.shape);
    case TES_TERM_SPACE:
      return a.space == b.space;
    case TES_TERM_LIST: {
      int equal = a.list.count == b.list.count;
      for (size_t i = 0; i < a.list.count && equal == 1; i++) {
        equal = compare(a.list.items[i], b.list.items[i]);
      }
      return equal;
    }
    default:
      return -1;
  }
}

static tes_term_t join_lists(tes_emitter_t* e, tes_term_t a, tes_term_t b) {
  size_t count = a.list.count + b.list.count;
  tes_term_t* items = TES_NEW_ARRAY(e->arena, tes_term_t, count);
  for (size_t i = 0; i < count; i++) {
    items[i] = i < a.list.count ? a.list.items[i] : b.list.items[i - a.list.count];
  }
  return tes_emit_list(e, items, count);
}

static tes_term_t fold_equality(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b) {
  if (a.kind == TES_TERM_LIST) tes_emit_spend(e, a.list.weight);
  int equal = compare(a, b);
  return equal < 0 ? undefined(e, op, a, b) : tes_term_bool(equal == (op == TES_TOKEN_EQUAL));
}

tes_term_t tes_fold_binary(tes_emitter_t* e, tes_token_kind_t op, tes_term_t a, tes_term_t b) {
  if (op == TES_TOKEN_EQUAL || op == TES_TOKEN_NOT_EQUAL) return fold_equality(e, op, a, b);
  if (op == TES_TOKEN_PLUS && a.kind == TES_TERM_LIST && b.kind == TES_TERM_LIST) {
    return join_lists(e, a, b);
  }
  bool is_bitwise = op == TES_TOKEN_AMPERSAND || op == TES_TOKEN_BAR || op == TES_TOKEN_CARET;
  if (is_bitwise && a.kind == TES_TERM_BOOL && b.kind == TES_TERM_BOOL) {
    return fold_integers(e, op, a, b);
  }
  if (!is_number(a) || !is_number(b)) return undefined(e, op, a, b);
  switch (op) {
    case TES_TOKEN_LESS:
      return tes_term_bool(is_less(a, b));
    case TES_TOKEN_GREATER:
      return tes_term_bool(is_less(b, a));
    case TES_TOKEN_LESS_EQUAL:
      return tes_term_bool(is_less(a, b) || compare(a, b) == 1);
    case TES_TOKEN_GREATER_EQUAL:
      return tes_term_bool(is_less(b, a) || compare(a, b) == 1);
    default:
      return fold_numbers(e, op, a, b);
  }
}
