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
#define PER_THREAD(name)                                                         \
  static inline uint64_t name(sources_t x);                                      \
  TES_EMU_VECTORISED static tes_emu_outcome_t run_##name(tes_emu_step_t* step) { \
    return map(step, name);                                                      \
  }                                                                              \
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
PER_THREAD(add_difference) { return x.c + maximum(x) - minimum(x); }
PER_THREAD(logical_not) { return !x.a; }
PER_THREAD(bit_and) { return x.a & x.b; }
PER_THREAD(bit_or) { return x.a | x.b; }
PER_THREAD(bit_xor) { return x.a ^ x.b; }
PER_THREAD(bit_not) { return ~x.a; }
PER_THREAD(count_ones) { return (uint64_t)__builtin_popcountll(x.a); }
PER_THREAD(leading_zeros) { return (uint64_t)(x.a ? __builtin_clzll(x.a) - 64 + x.bits : x.bits); }

static uint64_t clamp_to_s32(uint64_t value) {
  return (uint64_t)TES_MAX(TES_MIN((int64_t)value, INT32_MAX), INT32_MIN);
}

PER_THREAD(add_saturating) { return clamp_to_s32(x.a + x.b); }
PER_THREAD(subtract_saturating) { return clamp_to_s32(x.a - x.b); }

// Does `function` on each number of the sources, which may be pairs, and then .relu.
static inline uint64_t each_part(sources_t x, uint64_t (*function)(sources_t)) {
  int bits = x.bits / tes_emu_parts(x.words->types[0]);
  uint64_t result = 0;
  for (int shift = 0; shift < x.bits; shift += bits) {
    sources_t part = x;
    part.a = tes_emu_extend(x.a >> shift, bits, x.is_signed);
    part.b = tes_emu_extend(x.b >> shift, bits, x.is_signed);
    uint64_t value = function(part);
    if (tes_ptx_has(x.words, TES_PTX_RELU) && (int64_t)value < 0) value = 0;
    result |= tes_emu_extend(value, bits, false) << shift;
  }
  return result;
}

PER_THREAD(add_parts) { return each_part(x, add); }
PER_THREAD(minimum_parts) { return each_part(x, minimum); }
PER_THREAD(maximum_parts) { return each_part(x, maximum); }

PER_THREAD(multiply) {
  if (!tes_ptx_has(x.words, TES_PTX_HI)) return x.a * x.b;
  if (x.is_signed) return (uint64_t)((__int128)(int64_t)x.a * (int64_t)x.b >> x.bits);
  return (uint64_t)((unsigned __int128)x.a * x.b >> x.bits);
}

PER_THREAD(multiply_add) { return multiply(x) + x.raw_c; }

PER_THREAD(multiply_24) {
  uint64_t product = tes_emu_extend(x.a, 24, x.is_signed) * tes_emu_extend(x.b, 24, x.is_signed);
  return product >> (tes_ptx_has(x.words, TES_PTX_HI) ? 16 : 0);
}

PER_THREAD(multiply_add_24) { return multiply_24(x) + x.c; }

// The parts of A, which have `bits` each, times as many bytes of B.
static inline uint64_t dot(sources_t x, int bits) {
  uint64_t bytes = tes_ptx_has(x.words, TES_PTX_HI) ? x.b >> 16 : x.b;
  uint64_t sum = x.c;
  for (int i = 0; i < 32 / bits; i++) {
    sum += tes_emu_extend(x.a >> bits * i, bits, x.is_signed) *
           tes_emu_extend(bytes >> 8 * i, 8, tes_ptx_is_signed(x.words->types[1]));
  }
  return sum;
}

PER_THREAD(dot_4) { return dot(x, 8); }
PER_THREAD(dot_2) { return dot(x, 16); }

// add, sub and mad with the carry flag, which the reader has made their last source, the second
// element of their result, or both. A subtraction adds the complement and a carry of 1, so
// it sets the flag unless it borrows. That is how ptxas folds chains that mix the two.
enum { SUM, DIFFERENCE, PRODUCT };

static tes_emu_outcome_t run_with_carry(tes_emu_step_t* step) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  const tes_ptx_words_t* words = &instruction->words;
  int variant = instruction->form->variant;
  sources_t x = {.bits = tes_ptx_bits(words->types[0]),
                 .is_signed = tes_ptx_is_signed(words->types[0]),
                 .words = words};
  uint64_t mask = low_bits((uint64_t)x.bits);
  tes_emu_values_t results[2];
  TES_EMU_EACH_THREAD(t) {
    x.a = tes_emu_extend(tes_emu_in(step, 1)[t], x.bits, x.is_signed);
    x.b = tes_emu_extend(tes_emu_in(step, 2)[t], x.bits, x.is_signed);
    unsigned __int128 left = (variant == PRODUCT ? multiply(x) : x.a) & mask;
    unsigned __int128 right = (variant == PRODUCT ? tes_emu_in(step, 3)[t] : x.b) & mask;
    bool carry = instruction->form->traits & TES_PTX_READS_CARRY
                     ? tes_emu_predicate(step, (int)instruction->operand_count - 1, t)
                     : variant == DIFFERENCE;
    unsigned __int128 total = left + (variant == DIFFERENCE ? right ^ mask : right) + carry;
    results[0].thread[t] = (uint64_t)total;
    results[1].thread[t] = (uint64_t)(total >> x.bits) & 1;
  }
  if (instruction->operands[0].count > 1) tes_emu_out(step, 1, &results[1]);
  return tes_emu_out(step, 0, &results[0]);
}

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

static uint64_t bit_count(sources_t x, uint64_t count) {
  return tes_ptx_has(x.words, TES_PTX_CLAMP) ? TES_MIN(count, 32) : count % 32;
}

PER_THREAD(funnel_left) { return (x.b << 32 | x.a) << bit_count(x, x.c) >> 32; }
PER_THREAD(funnel_right) { return (x.b << 32 | x.a) >> bit_count(x, x.c); }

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

PER_THREAD(reverse_bits) {
  uint64_t result = 0;
  for (int i = 0; i < x.bits; i++) result = result << 1 | (x.a >> i & 1);
  return result;
}

// The highest bit that differs from the sign.
PER_THREAD(find_highest) {
  uint64_t bits = x.is_signed && (int64_t)x.a < 0 ? ~x.a : x.a;
  if (!bits) return UINT32_MAX;
  int place = 63 - __builtin_clzll(bits);
  return (uint64_t)(tes_ptx_has(x.words, TES_PTX_SHIFT_AMOUNT) ? x.bits - 1 - place : place);
}

// The place of the cth one, counting up or down from bit b. With c = 0, only that bit is tried.
PER_THREAD(find_nth) {
  int64_t wanted = (int32_t)x.c;
  int64_t direction = wanted < 0 ? -1 : 1;
  if (!wanted) return x.b < 32 && (x.a >> x.b & 1) ? x.b : UINT32_MAX;
  for (uint64_t place = x.b; place < 32; place += (uint64_t)direction) {
    if (x.a >> place & 1) wanted -= direction;
    if (!wanted) return place;
  }
  return UINT32_MAX;
}

PER_THREAD(make_mask) { return low_bits(bit_count(x, x.b)) << bit_count(x, x.a); }

PER_THREAD(extend_low_bits) {
  int count = (int)bit_count(x, (uint32_t)x.b);
  return count ? tes_emu_extend(x.a, count, x.is_signed) : 0;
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

// prmt's named modes are fixed selectors, of which the low two bits of c pick one.
#define PERMUTATION(name, ...)                          \
  PER_THREAD(name) {                                    \
    static const uint16_t selectors[4] = {__VA_ARGS__}; \
    x.c = selectors[x.c % 4];                           \
    return permute_bytes(x);                            \
  }

PERMUTATION(extract_forward, 0x3210, 0x4321, 0x5432, 0x6543)
PERMUTATION(extract_backward, 0x5670, 0x6701, 0x7012, 0x0123)
PERMUTATION(replicate_byte, 0x0000, 0x1111, 0x2222, 0x3333)
PERMUTATION(clamp_left, 0x3210, 0x3211, 0x3222, 0x3333)
PERMUTATION(clamp_right, 0x0000, 0x1110, 0x2210, 0x3210)
PERMUTATION(replicate_half, 0x1010, 0x3232, 0x1010, 0x3232)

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
#define S32 TES_PTX_TYPE_BIT(S32)
#define WORDS (TES_PTX_TYPE_BIT(U32) | S32)
#define PAIRS TES_PTX_TYPE_RANGE(U16X2, S16X2)
#define CARRY(operation, flags) .run = run_with_carry, .variant = (operation), .traits = (flags)
#define IN TES_PTX_READS_CARRY
#define OUT TES_PTX_WRITES_CARRY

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
    {"add", 1, PAIRS, "", OPERANDS(DST, SRC, SRC), .run = run_add_parts},
    {"min", 1, PAIRS | S32, "relu", OPERANDS(DST, SRC, SRC), .run = run_minimum_parts},
    {"max", 1, PAIRS | S32, "relu", OPERANDS(DST, SRC, SRC), .run = run_maximum_parts},
    {"add.sat", 1, S32, "", OPERANDS(DST, SRC, SRC), .run = run_add_saturating},
    {"sub.sat", 1, S32, "", OPERANDS(DST, SRC, SRC), .run = run_subtract_saturating},
    {"mul24", 1, WORDS, "lo hi", OPERANDS(DST, SRC, SRC), .run = run_multiply_24},
    {"mad24", 1, WORDS, "lo hi", OPERANDS(DST, SRC, SRC, SRC), .run = run_multiply_add_24},
    {"sad", 1, INTS, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_add_difference},
    {"dp4a", 2, WORDS, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_dot_4},
    {"dp2a", 2, WORDS, "lo hi", OPERANDS(DST, SRC, SRC, SRC), .run = run_dot_2},
    // Of two rows with one name, only a mnemonic with .cc gets past the first.
    {"add", 1, INTS, "cc", OPERANDS(DST, SRC, SRC), CARRY(SUM, OUT)},
    {"addc", 1, INTS, "", OPERANDS(DST, SRC, SRC), CARRY(SUM, IN)},
    {"addc", 1, INTS, "cc", OPERANDS(DST, SRC, SRC), CARRY(SUM, IN | OUT)},
    {"sub", 1, INTS, "cc", OPERANDS(DST, SRC, SRC), CARRY(DIFFERENCE, OUT)},
    {"subc", 1, INTS, "", OPERANDS(DST, SRC, SRC), CARRY(DIFFERENCE, IN)},
    {"subc", 1, INTS, "cc", OPERANDS(DST, SRC, SRC), CARRY(DIFFERENCE, IN | OUT)},
    {"mad", 1, INTS, "lo hi cc", OPERANDS(DST, SRC, SRC, SRC), CARRY(PRODUCT, OUT)},
    {"madc", 1, INTS, "lo hi", OPERANDS(DST, SRC, SRC, SRC), CARRY(PRODUCT, IN)},
    {"madc", 1, INTS, "lo hi cc", OPERANDS(DST, SRC, SRC, SRC), CARRY(PRODUCT, IN | OUT)},
    {"and", 1, BITS, "", OPERANDS(DST, SRC, SRC), .run = run_bit_and},
    {"or", 1, BITS, "", OPERANDS(DST, SRC, SRC), .run = run_bit_or},
    {"xor", 1, BITS, "", OPERANDS(DST, SRC, SRC), .run = run_bit_xor},
    {"not", 1, BITS, "", OPERANDS(DST, SRC), .run = run_bit_not},
    {"popc", 1, BITS, "", OPERANDS(DST, SRC), .run = run_count_ones},
    {"clz", 1, BITS, "", OPERANDS(DST, SRC), .run = run_leading_zeros},
    {"cnot", 1, BITS, "", OPERANDS(DST, SRC), .run = run_logical_not},
    {"brev", 1, BITS, "", OPERANDS(DST, SRC), .run = run_reverse_bits},
    {"bfind", 1, INTS, "shiftamt", OPERANDS(DST, SRC), .run = run_find_highest},
    {"fns", 1, B32, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_find_nth},
    {"bmsk", 1, B32, "wrap clamp", OPERANDS(DST, SRC, SRC), .run = run_make_mask},
    {"szext", 1, WORDS, "wrap clamp", OPERANDS(DST, SRC, SRC), .run = run_extend_low_bits},
    {"shl", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_shift_left},
    {"shr", 1, INTS, "", OPERANDS(DST, SRC, SRC), .run = run_shift_right},
    {"shf.l", 1, B32, "wrap clamp", OPERANDS(DST, SRC, SRC, SRC), .run = run_funnel_left},
    {"shf.r", 1, B32, "wrap clamp", OPERANDS(DST, SRC, SRC, SRC), .run = run_funnel_right},
    {"bfe", 1, INTS, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_extract_field},
    {"bfi", 1, BITS, "", OPERANDS(DST, SRC, SRC, SRC, SRC), .run = run_insert_field},
    {"prmt", 1, B32, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_permute_bytes},
    {"prmt", 1, B32, "f4e", OPERANDS(DST, SRC, SRC, SRC), .run = run_extract_forward},
    {"prmt", 1, B32, "b4e", OPERANDS(DST, SRC, SRC, SRC), .run = run_extract_backward},
    {"prmt", 1, B32, "rc8", OPERANDS(DST, SRC, SRC, SRC), .run = run_replicate_byte},
    {"prmt", 1, B32, "ecl", OPERANDS(DST, SRC, SRC, SRC), .run = run_clamp_left},
    {"prmt", 1, B32, "ecr", OPERANDS(DST, SRC, SRC, SRC), .run = run_clamp_right},
    {"prmt", 1, B32, "rc16", OPERANDS(DST, SRC, SRC, SRC), .run = run_replicate_half},
    {"lop3", 1, B32, "", OPERANDS(DST, SRC, SRC, SRC, LITERAL), .run = run_truth_table},
    {0},
};
