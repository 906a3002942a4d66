// Constants: floats, and integer expressions with the operators of C, in 64 bits. Where the
// manual and ptxas differ on whether a result is signed, this follows ptxas.

#include <stdlib.h>
#include <string.h>

#include "src/base/dtype.h"
#include "src/emulator/ptx/parser.h"

enum { MAX_NESTING = 64 };

typedef struct {
  uint64_t bits;
  bool is_unsigned;
} constant_t;

// clang-format off
typedef enum {
  TIMES, OVER, MODULO, PLUS, MINUS, LEFT, RIGHT, LESS, MORE, AT_MOST, AT_LEAST, EQUAL, UNEQUAL,
  BIT_AND, BIT_XOR, BIT_OR, BOTH, EITHER, OPERATOR_COUNT,
} operator_t;

static const struct {
  const char* token;
  int precedence;
} operators[OPERATOR_COUNT] = {
    {"*", 10}, {"/", 10}, {"%", 10}, {"+", 9}, {"-", 9}, {"<<", 8}, {">>", 8},
    {"<", 7}, {">", 7}, {"<=", 7}, {">=", 7}, {"==", 6}, {"!=", 6},
    {"&", 5}, {"^", 4}, {"|", 3}, {"&&", 2}, {"||", 1},
};
// clang-format on

static uint64_t quotient(uint64_t a, uint64_t b, bool is_unsigned) {
  if (!b) return 0;
  if (is_unsigned) return a / b;
  return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static constant_t apply(operator_t which, constant_t left, constant_t right) {
  uint64_t a = left.bits;
  uint64_t b = right.bits;
  bool is_unsigned = left.is_unsigned || right.is_unsigned;
  bool is_less = is_unsigned ? a < b : (int64_t)a < (int64_t)b;
  uint64_t shifted = left.is_unsigned ? a >> b % 64 : (uint64_t)((int64_t)a >> b % 64);
  const constant_t results[OPERATOR_COUNT] = {
      [TIMES] = {a * b, is_unsigned},
      [OVER] = {quotient(a, b, is_unsigned), is_unsigned},
      [MODULO] = {b ? a % b : 0, true},
      [PLUS] = {a + b, is_unsigned},
      [MINUS] = {a - b, is_unsigned},
      [LEFT] = {a << b % 64, left.is_unsigned},
      [RIGHT] = {shifted, left.is_unsigned},
      [LESS] = {is_less, false},
      [MORE] = {!is_less && a != b, false},
      [AT_MOST] = {is_less || a == b, false},
      [AT_LEAST] = {!is_less, false},
      [EQUAL] = {a == b, false},
      [UNEQUAL] = {a != b, false},
      [BIT_AND] = {a & b, is_unsigned},
      [BIT_XOR] = {a ^ b, is_unsigned},
      [BIT_OR] = {a | b, is_unsigned},
      [BOTH] = {a && b, false},
      [EITHER] = {a || b, false},
  };
  return results[which];
}

static tes_status_t parse_choice(tes_ptx_lexer_t* lexer, int depth, constant_t* out_value);
static tes_status_t parse_unary(tes_ptx_lexer_t* lexer, int depth, constant_t* out_value);

// After its "(", group: (".s64" | ".u64") ")" unary | choice ")"
static tes_status_t parse_group(tes_ptx_lexer_t* lexer, int depth, constant_t* out_value) {
  bool is_unsigned = tes_ptx_accept(lexer, ".u64");
  if (!is_unsigned && !tes_ptx_accept(lexer, ".s64")) {
    TES_TRY(parse_choice(lexer, depth, out_value));
    return tes_ptx_expect(lexer, ")");
  }
  TES_TRY(tes_ptx_expect(lexer, ")"));
  TES_TRY(parse_unary(lexer, depth, out_value));
  out_value->is_unsigned = is_unsigned;
  return TES_OK;
}

// unary: ("+" | "-" | "!" | "~") unary | "(" group | "WARP_SZ" | integer
static tes_status_t parse_unary(tes_ptx_lexer_t* lexer, int depth, constant_t* out_value) {
  if (depth > MAX_NESTING) {
    return tes_error(lexer->diag, lexer->loc, "an expression nests more than %d deep", MAX_NESTING);
  }
  if (tes_ptx_accept(lexer, "(")) return parse_group(lexer, depth + 1, out_value);
  *out_value = (constant_t){32, false};
  if (tes_ptx_accept(lexer, "WARP_SZ")) return TES_OK;
  char sign = lexer->token[0];
  if (tes_ptx_accept(lexer, "+") || tes_ptx_accept(lexer, "-") || tes_ptx_accept(lexer, "!") ||
      tes_ptx_accept(lexer, "~")) {
    TES_TRY(parse_unary(lexer, depth + 1, out_value));
    if (sign == '-') out_value->bits = -out_value->bits;
    if (sign == '!') *out_value = (constant_t){!out_value->bits, false};
    if (sign == '~') *out_value = (constant_t){~out_value->bits, true};
    return TES_OK;
  }
  if (lexer->kind != TES_PTX_TOKEN_NUMBER) return tes_ptx_unexpected(lexer, "an operand");
  bool has_suffix = tes_ends_with(lexer->token, "U");
  TES_TRY(tes_ptx_expect_integer(lexer, &out_value->bits));
  out_value->is_unsigned = has_suffix || out_value->bits > INT64_MAX;
  return TES_OK;
}

// binary: unary {operator binary}, of the operators that bind tighter than `floor`
static tes_status_t parse_binary(tes_ptx_lexer_t* lexer, int depth, int floor,
                                 constant_t* out_value) {
  TES_TRY(parse_unary(lexer, depth, out_value));
  for (;;) {
    operator_t which = TIMES;
    while (which < OPERATOR_COUNT && !tes_streq(lexer->token, operators[which].token)) which++;
    if (which == OPERATOR_COUNT || operators[which].precedence <= floor) return TES_OK;
    tes_loc_t loc = lexer->loc;
    tes_ptx_advance(lexer);
    constant_t right = {0};
    TES_TRY(parse_binary(lexer, depth, operators[which].precedence, &right));
    if ((which == OVER || which == MODULO) && !right.bits) {
      return tes_error(lexer->diag, loc, "this constant expression divides by zero");
    }
    *out_value = apply(which, *out_value, right);
  }
}

// choice: binary ["?" choice ":" choice]
static tes_status_t parse_choice(tes_ptx_lexer_t* lexer, int depth, constant_t* out_value) {
  TES_TRY(parse_binary(lexer, depth, 0, out_value));
  if (!tes_ptx_accept(lexer, "?")) return TES_OK;
  constant_t yes = {0};
  constant_t no = {0};
  TES_TRY(parse_choice(lexer, depth + 1, &yes));
  TES_TRY(tes_ptx_expect(lexer, ":"));
  TES_TRY(parse_choice(lexer, depth + 1, &no));
  *out_value = out_value->bits ? yes : no;
  return TES_OK;
}

// 0f3F800000, 0d3FF0000000000000 or 1.0, as bits of `wanted`.
static bool read_float(const char* token, tes_dtype_t wanted, uint64_t* out_bits) {
  tes_dtype_t written = (token[1] | 32) == 'f' ? TES_F32 : TES_F64;
  size_t digits = 2 * (size_t)tes_dtype_bytes(written);
  char* end = NULL;
  if (token[0] == '0' && ((token[1] | 32) == 'f' || (token[1] | 32) == 'd')) {
    *out_bits = strtoull(token + 2, &end, 16);
    if (end != token + 2 + digits) return false;
    if (written != wanted) {
      *out_bits = tes_float_encode(wanted, tes_float_decode(written, *out_bits));
    }
  } else {
    if ((token[1] | 32) == 'x' || !strpbrk(token, ".eE")) return false;
    *out_bits = tes_float_encode(wanted, strtod(token, &end));
  }
  return !*end;
}

// constant: ["-"] float | choice
tes_status_t tes_ptx_parse_constant(tes_ptx_lexer_t* lexer, bool wants_double, uint64_t* out_bits) {
  tes_dtype_t wanted = wants_double ? TES_F64 : TES_F32;
  tes_ptx_lexer_t ahead = *lexer;
  bool is_negative = tes_ptx_accept(&ahead, "-");
  if (ahead.kind != TES_PTX_TOKEN_NUMBER || !read_float(ahead.token, wanted, out_bits)) {
    return tes_ptx_parse_expression(lexer, out_bits);
  }
  *out_bits ^= (uint64_t)is_negative << (tes_dtype_bits(wanted) - 1);
  *lexer = ahead;
  tes_ptx_advance(lexer);
  return TES_OK;
}

tes_status_t tes_ptx_parse_expression(tes_ptx_lexer_t* lexer, uint64_t* out_value) {
  constant_t value = {0};
  TES_TRY(parse_choice(lexer, 0, &value));
  *out_value = value.bits;
  return TES_OK;
}
