// Integer and bitwise arithmetic. Sources are extended to 64 bits first, so that one function
// serves every width.

#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

typedef struct {
  uint64_t a, b, c, d;  // the sources, extended as the instruction's type says
  uint64_t raw_c;       // the third, for when it is wider than that
  int bits;
  bool is_signed;
  const tes_ptx_words_t* words;
} sources_t;

__attribute__((always_inline)) static inline tes_emu_outcome_t map(
    tes_emu_step_t* step, uint64_t (*function)(sources_t)) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  const tes_ptx_words_t words = instruction->words;
  int bits = tes_ptx_bits(words.types[0]);
  bool is_signed = tes_ptx_is_signed(words.types[0]);
  const uint64_t* in[4];
  for (uint32_t i = 0; i < 4; i++) {
    in[i] = tes_emu_in(step, i + 1 < instruction->operand_count ? i + 1 : 1);
  }
  uint64_t flip_a = instruction->operands[1].is_negated;
  uint64_t flip_b = instruction->operands[2].is_negated;
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) {
    result.thread[t] = function((sources_t){tes_emu_extend(in[0][t] ^ flip_a, bits, is_signed),
                                            tes_emu_extend(in[1][t] ^ flip_b, bits, is_signed),
                                            tes_emu_extend(in[2][t], bits, is_signed), in[3][t],
                                            in[2][t], bits, is_signed, &words});
  }
  return tes_emu_out(step, 0, &result);
}

// Defines run_NAME, which gives each thread the value of the function that follows.
#define PER_THREAD(name)                                                                \
  static inline uint64_t name(sources_t x);                                             \
  static tes_emu_outcome_t run_##name(tes_emu_step_t* step) { return map(step, name); } \
  static inline uint64_t name(sources_t x)

static bool is_less(sources_t x) { return x.is_signed ? (int64_t)x.a < (int64_t)x.b : x.a < x.b; }
static uint64_t low_bits(uint64_t count) {
  return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

PER_THREAD(add) { return x.a + x.b; }
PER_THREAD(subtract) { return x.a - x.b; }
PER_THREAD(negate) { return -x.a; }
PER_THREAD(absolute) { return (int64_t)x.a < 0 ? -x.a : x.a; }
PER_THREAD(minimum) { return is_less(x) ? x.a : x.b; }
PER_THREAD(maximum) { return is_less(x) ? x.b : x.a; }
PER_THREAD(bit_and) { return x.a & x.b; }
PER_THREAD(bit_or) { return x.a | x.b; }
PER_THREAD(bit_xor) { return x.a ^ x.b; }
PER_THREAD(bit_not) { return ~x.a; }
PER_THREAD(count_ones) { return (uint64_t)__builtin_popcountll(x.a); }
PER_THREAD(leading_zeros) { return (uint64_t)(x.a ? __builtin_clzll(x.a) - 64 + x.bits : x.bits); }

PER_THREAD(multiply) {
  if (!tes_ptx_has(x.words, TES_PTX_HI)) return x.a * x.b;
  if (x.is_signed) return (uint64_t)((__int128)(int64_t)x.a * (int64_t)x.b >> x.bits);
  return (uint64_t)((unsigned __int128)x.a * x.b >> x.bits);
}

PER_THREAD(multiply_add) { return multiply(x) + x.raw_c; }

// Division by zero has no specified result; cards give all ones.
PER_THREAD(divide) {
  if (!x.b) return UINT64_MAX;
  if (!x.is_signed) return x.a / x.b;
  return x.b == UINT64_MAX ? -x.a : (uint64_t)((int64_t)x.a / (int64_t)x.b);
}

PER_THREAD(remainder_of) { return x.b ? x.a - divide(x) * x.b : UINT64_MAX; }

PER_THREAD(shift_left) { return (uint32_t)x.b < 64 ? x.a << (uint32_t)x.b : 0; }

PER_THREAD(shift_right) {
  if (x.is_signed) return (uint64_t)((int64_t)x.a >> TES_MIN((uint32_t)x.b, 63));
  return (uint32_t)x.b < 64 ? x.a >> (uint32_t)x.b : 0;
}

static uint64_t funnel_distance(sources_t x) {
  return tes_ptx_has(x.words, TES_PTX_CLAMP) ? TES_MIN(x.c, 32) : x.c % 32;
}

PER_THREAD(funnel_left) { return (x.b << 32 | x.a) << funnel_distance(x) >> 32; }
PER_THREAD(funnel_right) { return (x.b << 32 | x.a) >> funnel_distance(x); }

PER_THREAD(extract_field) {
  uint64_t length = TES_MIN(x.c & 0xff, 64);
  x.b &= 0xff;
  return length ? tes_emu_extend(shift_right(x), (int)length, x.is_signed) : 0;
}

PER_THREAD(insert_field) {
  uint64_t start = x.c & 0xff;
  if (start >= 64) return x.b;
  uint64_t mask = low_bits(x.d & 0xff) << start;
  return (x.b & ~mask) | (x.a << start & mask);
}

PER_THREAD(permute_bytes) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++) {
    uint64_t selector = x.c >> 4 * i;
    uint64_t byte = (x.b << 32 | x.a) >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

PER_THREAD(truth_table) {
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
    {"add", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_add},
    {"sub", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_subtract},
    {"mul", 1, INTS, "lo hi wide", OPERANDS(DST, SRC, SRC), .run = run_multiply},
    {"mad", 1, INTS, "lo hi wide", OPERANDS(DST, SRC, SRC, SRC), .run = run_multiply_add},
    {"div", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_divide},
    {"rem", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_remainder_of},
    {"neg", 1, INTS, "", OPERANDS(DST, SRC), .run = run_negate},
    {"abs", 1, INTS, "", OPERANDS(DST, SRC), .run = run_absolute},
    {"min", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_minimum},
    {"max", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_maximum},
    {"and", 1, BITS, "", OPERANDS(DST, SRC, SRC), .run = run_bit_and},
    {"or", 1, BITS, "", OPERANDS(DST, SRC, SRC), .run = run_bit_or},
    {"xor", 1, BITS, "", OPERANDS(DST, SRC, SRC), .run = run_bit_xor},
    {"not", 1, BITS, "", OPERANDS(DST, SRC), .run = run_bit_not},
    {"popc", 1, BITS, "", OPERANDS(DST, SRC), .run = run_count_ones},
    {"clz", 1, BITS, "", OPERANDS(DST, SRC), .run = run_leading_zeros},
    {"shl", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_shift_left},
    {"shr", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_shift_right},
    {"shf.l", 1, B32, "wrap clamp", OPERANDS(DST, SRC, SRC, SRC), .run = run_funnel_left},
    {"shf.r", 1, B32, "wrap clamp", OPERANDS(DST, SRC, SRC, SRC), .run = run_funnel_right},
    {"bfe", 1, INTS, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_extract_field},
    {"bfi", 1, BITS, "", OPERANDS(DST, SRC, SRC, SRC, SRC), .run = run_insert_field},
    {"prmt", 1, B32, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_permute_bytes},
    {"lop3", 1, B32, "", OPERANDS(DST, SRC, SRC, SRC, LITERAL), .run = run_truth_table},
    {0},
};
