// Integer and bitwise arithmetic. Sources are extended to 64 bits first, so that one function
// serves every width.

#include "src/emulator/ops/forms.h"
#include "src/emulator/ops/numbers.h"

typedef struct {
  uint64_t a, b, c, d;  // the sources, extended as the instruction's type says
  uint64_t raw_c;       // the third, for when it is wider than that
  int bits;
  bool is_signed;
  const tes_ptx_words_t* words;
} sources_t;

__attribute__((always_inline)) static inline tes_emu_outcome_t map(
    tes_emu_step_t* step, uint64_t (*function)(sources_t)) {
  const tes_ptx_op_t* op = step->op;
  const tes_ptx_words_t words = op->words;
  int bits = tes_ptx_bits(words.types[0]);
  bool is_signed = tes_ptx_is_signed(words.types[0]);
  const uint64_t* in[4];
  for (uint32_t i = 0; i < 4; i++) in[i] = tes_emu_in(step, i + 1 < op->operand_count ? i + 1 : 1);
  uint64_t flip_a = op->operands[1].is_negated;
  uint64_t flip_b = op->operands[2].is_negated;
  tes_emu_lanes_t result;
  TES_EMU_EACH_LANE(l) {
    result.lane[l] = function((sources_t){tes_emu_extend(in[0][l] ^ flip_a, bits, is_signed),
                                          tes_emu_extend(in[1][l] ^ flip_b, bits, is_signed),
                                          tes_emu_extend(in[2][l], bits, is_signed), in[3][l],
                                          in[2][l], bits, is_signed, &words});
  }
  return tes_emu_out(step, 0, &result);
}

// Defines run_NAME, which gives each lane the value of the function that follows.
#define LANEWISE(name)                                                                  \
  static inline uint64_t name(sources_t x);                                             \
  static tes_emu_outcome_t run_##name(tes_emu_step_t* step) { return map(step, name); } \
  static inline uint64_t name(sources_t x)

static bool is_less(sources_t x) { return x.is_signed ? (int64_t)x.a < (int64_t)x.b : x.a < x.b; }
static uint64_t low_bits(uint64_t count) {
  return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

LANEWISE(add) { return x.a + x.b; }
LANEWISE(subtract) { return x.a - x.b; }
LANEWISE(negate) { return -x.a; }
LANEWISE(absolute) { return (int64_t)x.a < 0 ? -x.a : x.a; }
LANEWISE(minimum) { return is_less(x) ? x.a : x.b; }
LANEWISE(maximum) { return is_less(x) ? x.b : x.a; }
LANEWISE(bit_and) { return x.a & x.b; }
LANEWISE(bit_or) { return x.a | x.b; }
LANEWISE(bit_xor) { return x.a ^ x.b; }
LANEWISE(bit_not) { return ~x.a; }
LANEWISE(count_ones) { return (uint64_t)__builtin_popcountll(x.a); }
LANEWISE(leading_zeros) { return (uint64_t)(x.a ? __builtin_clzll(x.a) - 64 + x.bits : x.bits); }

LANEWISE(multiply) {
  if (!tes_ptx_has(x.words, TES_PTX_HI)) return x.a * x.b;
  if (x.is_signed) return (uint64_t)((__int128)(int64_t)x.a * (int64_t)x.b >> x.bits);
  return (uint64_t)((unsigned __int128)x.a * x.b >> x.bits);
}

LANEWISE(multiply_add) { return multiply(x) + x.raw_c; }

// Division by zero has no specified result; cards give all ones.
LANEWISE(divide) {
  if (!x.b) return UINT64_MAX;
  if (!x.is_signed) return x.a / x.b;
  return x.b == UINT64_MAX ? -x.a : (uint64_t)((int64_t)x.a / (int64_t)x.b);
}

LANEWISE(remainder_of) { return x.b ? x.a - divide(x) * x.b : UINT64_MAX; }

LANEWISE(shift_left) { return (uint32_t)x.b < 64 ? x.a << (uint32_t)x.b : 0; }

LANEWISE(shift_right) {
  if (x.is_signed) return (uint64_t)((int64_t)x.a >> TES_MIN((uint32_t)x.b, 63));
  return (uint32_t)x.b < 64 ? x.a >> (uint32_t)x.b : 0;
}

static uint64_t funnel_distance(sources_t x) {
  return tes_ptx_has(x.words, TES_PTX_CLAMP) ? TES_MIN(x.c, 32) : x.c % 32;
}

LANEWISE(funnel_left) { return (x.b << 32 | x.a) << funnel_distance(x) >> 32; }
LANEWISE(funnel_right) { return (x.b << 32 | x.a) >> funnel_distance(x); }

LANEWISE(extract_field) {
  uint64_t length = TES_MIN(x.c & 0xff, 64);
  x.b &= 0xff;
  return length ? tes_emu_extend(shift_right(x), (int)length, x.is_signed) : 0;
}

LANEWISE(insert_field) {
  uint64_t start = x.c & 0xff;
  if (start >= 64) return x.b;
  uint64_t mask = low_bits(x.d & 0xff) << start;
  return (x.b & ~mask) | (x.a << start & mask);
}

LANEWISE(permute_bytes) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++) {
    uint64_t selector = x.c >> 4 * i;
    uint64_t byte = (x.b << 32 | x.a) >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

LANEWISE(truth_table) {
  uint64_t result = 0;
  for (int row = 0; row < 8; row++) {
    if (!(x.d >> row & 1)) continue;
    result |= (row & 4 ? x.a : ~x.a) & (row & 2 ? x.b : ~x.b) & (row & 1 ? x.c : ~x.c);
  }
  return result;
}

#define INTS TES_PTX_INTEGERS
#define BITS (TES_PTX_TYPE_RANGE(B16, B64) | TES_PTX_TYPE_BIT(PRED))
#define B32 TES_PTX_TYPE_BIT(B32)

const tes_ptx_form_t tes_emu_integer_forms[] = {
    {"add", 1, INTS, "", "dss", run_add, TES_EMU_PLAIN},
    {"sub", 1, INTS, "", "dss", run_subtract, TES_EMU_PLAIN},
    {"mul", 1, INTS, "lo hi wide", "dss", run_multiply, TES_EMU_PLAIN},
    {"mad", 1, INTS, "lo hi wide", "dsss", run_multiply_add, TES_EMU_PLAIN},
    {"div", 1, INTS, "", "dss", run_divide, TES_EMU_PLAIN},
    {"rem", 1, INTS, "", "dss", run_remainder_of, TES_EMU_PLAIN},
    {"neg", 1, INTS, "", "ds", run_negate, TES_EMU_PLAIN},
    {"abs", 1, INTS, "", "ds", run_absolute, TES_EMU_PLAIN},
    {"min", 1, INTS, "", "dss", run_minimum, TES_EMU_PLAIN},
    {"max", 1, INTS, "", "dss", run_maximum, TES_EMU_PLAIN},
    {"and", 1, BITS, "", "dss", run_bit_and, TES_EMU_PLAIN},
    {"or", 1, BITS, "", "dss", run_bit_or, TES_EMU_PLAIN},
    {"xor", 1, BITS, "", "dss", run_bit_xor, TES_EMU_PLAIN},
    {"not", 1, BITS, "", "ds", run_bit_not, TES_EMU_PLAIN},
    {"popc", 1, BITS, "", "ds", run_count_ones, TES_EMU_PLAIN},
    {"clz", 1, BITS, "", "ds", run_leading_zeros, TES_EMU_PLAIN},
    {"shl", 1, INTS, "", "dss", run_shift_left, TES_EMU_PLAIN},
    {"shr", 1, INTS, "", "dss", run_shift_right, TES_EMU_PLAIN},
    {"shf.l", 1, B32, "wrap clamp", "dsss", run_funnel_left, TES_EMU_PLAIN},
    {"shf.r", 1, B32, "wrap clamp", "dsss", run_funnel_right, TES_EMU_PLAIN},
    {"bfe", 1, INTS, "", "dsss", run_extract_field, TES_EMU_PLAIN},
    {"bfi", 1, BITS, "", "dssss", run_insert_field, TES_EMU_PLAIN},
    {"prmt", 1, B32, "", "dsss", run_permute_bytes, TES_EMU_PLAIN},
    {"lop3", 1, B32, "", "dsssi", run_truth_table, TES_EMU_PLAIN},
    {0},
};
