// Moves, comparisons, selections and conversions.

#include <float.h>
#include <math.h>

#include "src/emulator/core/memory.h"
#include "src/emulator/core/registers.h"
#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

static const char* check_move(const tes_ptx_instruction_t* instruction) {
  uint32_t pieces = instruction->operands[0].count * instruction->operands[1].count;
  bool one_side_is_whole =
      instruction->operands[0].count == 1 || instruction->operands[1].count == 1;
  bool splits =
      (pieces == 2 || pieces == 4) && tes_ptx_bits(instruction->words.types[0]) >= 8 * (int)pieces;
  return pieces == 1 || (one_side_is_whole && splits) ? NULL : "a vector needs 2 or 4 equal pieces";
}

static tes_emu_outcome_t run_move(tes_emu_step_t* step) {
  const tes_ptx_operand_t* to = &step->instruction->operands[0];
  const tes_ptx_operand_t* from = &step->instruction->operands[1];
  if (to->count == from->count) {
    tes_emu_rename_register(step, to->slots[0], from->slots[0]);
    return tes_emu_out(step, 0, tes_emu_element(step, 1, 0));
  }
  TES_EMU_TRY(tes_emu_use_registers(step));
  int bits = tes_ptx_bits(step->instruction->words.types[0]) / (int)(to->count * from->count);
  tes_emu_values_t value = {0};
  for (uint32_t i = 0; i < from->count; i++) {
    const uint64_t* piece = tes_emu_element(step, 1, i)->thread;
    int width = bits * (int)to->count;
    TES_EMU_EACH_THREAD(t) value.thread[t] |= tes_emu_extend(piece[t], width, false) << i * bits;
  }
  for (uint32_t i = 0; i < to->count; i++) {
    tes_emu_out(step, i, &value);
    TES_EMU_EACH_THREAD(t) value.thread[t] >>= bits;
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_select(tes_emu_step_t* step) {
  const uint64_t* a = tes_emu_in(step, 1);
  const uint64_t* b = tes_emu_in(step, 2);
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) result.thread[t] = tes_emu_predicate(step, 3, t) ? a[t] : b[t];
  return tes_emu_out(step, 0, &result);
}

// How operand 1 stands to operand 2 in each thread: TES_PTX_LESS and so on.
static void find_orderings(const tes_emu_step_t* step, int part, tes_emu_values_t* out_orderings) {
  const tes_ptx_words_t* words = &step->instruction->words;
  tes_ptx_type_t type = words->types[words->type_count - 1];
  uint64_t* out = out_orderings->thread;
  if (tes_ptx_is_float(type)) {
    tes_emu_reals_t a;
    tes_emu_reals_t b;
    tes_emu_read_reals(step, 1, type, part, &a);
    tes_emu_read_reals(step, 2, type, part, &b);
    TES_EMU_EACH_THREAD(t) {
      int steps = (a.thread[t] >= b.thread[t]) + (a.thread[t] > b.thread[t]);
      out[t] = isunordered(a.thread[t], b.thread[t]) ? TES_PTX_UNORDERED : TES_PTX_LESS << steps;
    }
    return;
  }
  tes_emu_values_t a;
  tes_emu_values_t b;
  tes_emu_read_integers(step, 1, type, &a);
  tes_emu_read_integers(step, 2, type, &b);
  uint64_t bias = (uint64_t)tes_ptx_is_signed(type) << 63;
  TES_EMU_EACH_THREAD(t) {
    out[t] = TES_PTX_LESS << ((a.thread[t] == b.thread[t]) +
                              2 * (a.thread[t] + bias > b.thread[t] + bias));
  }
}

static bool combine(const tes_emu_step_t* step, bool value, uint32_t thread) {
  bool other = tes_emu_predicate(step, 3, thread);
  if (tes_ptx_has(&step->instruction->words, TES_PTX_AND)) return value && other;
  return tes_ptx_has(&step->instruction->words, TES_PTX_OR) ? value || other : value != other;
}

static const char* check_compare(const tes_ptx_instruction_t* instruction) {
  if (!instruction->words.comparison) return "a comparison such as .lt is missing";
  return instruction->operands[0].count > 2 ? "at most two predicates can be set" : NULL;
}

// A second predicate gets the complement or, for a packed pair, the comparison of the high halves.
static tes_emu_outcome_t run_compare(tes_emu_step_t* step) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  bool is_pair = tes_emu_parts(instruction->words.types[0]) == 2;
  tes_emu_values_t results[2];
  for (uint32_t i = 0; i < instruction->operands[0].count; i++) {
    uint64_t* result = results[i].thread;
    uint64_t holds = i && !is_pair ? ~instruction->words.comparison : instruction->words.comparison;
    find_orderings(step, is_pair ? (int)i : 0, &results[i]);
    TES_EMU_EACH_THREAD(t) result[t] = (result[t] & holds) != 0;
    if (instruction->operand_count > 3) {
      TES_EMU_EACH_THREAD(t) result[t] = combine(step, result[t], t);
    }
  }
  for (uint32_t i = 0; i < instruction->operands[0].count; i++) tes_emu_out(step, i, &results[i]);
  return TES_EMU_DONE;
}

// True is 1.0 in a float, and all ones in an integer. A pair is compared half by half.
static tes_emu_outcome_t run_set(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  int parts = tes_emu_parts(words->types[1]);
  uint64_t truth = tes_ptx_is_float(words->types[0])
                       ? tes_emu_round(words->types[0], 1, TES_PTX_NEAREST_EVEN)
                       : UINT32_MAX >> 16 * (parts - 1);
  tes_emu_values_t result = {0};
  for (int part = 0; part < parts; part++) {
    tes_emu_values_t orderings;
    find_orderings(step, part, &orderings);
    TES_EMU_EACH_THREAD(t) {
      bool holds = orderings.thread[t] & words->comparison;
      if (step->instruction->operand_count > 3) holds = combine(step, holds, t);
      result.thread[t] |= holds ? truth << 16 * part : 0;
    }
  }
  return tes_emu_out(step, 0, &result);
}

static tes_emu_outcome_t run_select_by_sign(tes_emu_step_t* step) {
  tes_emu_reals_t signs;
  if (step->instruction->words.types[1] == TES_PTX_F32) {
    tes_emu_read_reals(step, 3, TES_PTX_F32, 0, &signs);
  } else {
    TES_EMU_EACH_THREAD(t) signs.thread[t] = (int32_t)tes_emu_in(step, 3)[t];
  }
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) result.thread[t] = tes_emu_in(step, signs.thread[t] >= 0 ? 1 : 2)[t];
  return tes_emu_out(step, 0, &result);
}

// A variant of testp is the set of these for which it holds. To PTX, zero is normal.
enum { NORMAL = 1, SUBNORMAL = 2, INFINITE = 4, NOT_A_NUMBER = 8 };

static tes_emu_outcome_t run_classify(tes_emu_step_t* step) {
  tes_ptx_type_t type = step->instruction->words.types[0];
  double smallest = type == TES_PTX_F32 ? FLT_MIN : DBL_MIN;
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) {
    double size = fabs(tes_emu_real(type, tes_emu_in(step, 1)[t]));
    int kind = size > 0 && size < smallest ? SUBNORMAL : NORMAL;
    if (!isfinite(size)) kind = isnan(size) ? NOT_A_NUMBER : INFINITE;
    result.thread[t] = (kind & step->instruction->form->variant) != 0;
  }
  return tes_emu_out(step, 0, &result);
}

static uint64_t saturate(long double value, tes_ptx_type_t type) {
  bool is_signed = tes_ptx_is_signed(type);
  uint64_t largest = UINT64_MAX >> (64 - tes_ptx_bits(type) + is_signed);
  if (value >= largest) return largest;
  if (value >= 0) return (uint64_t)value;
  if (!is_signed) return 0;
  return -value > largest ? ~largest : (uint64_t)(int64_t)value;
}

static long double integer_value(uint64_t extended, tes_ptx_type_t type) {
  return tes_ptx_is_signed(type) ? (long double)(int64_t)extended : (long double)extended;
}

// An integer as a double from which the instruction's own rounding gives the right result. If the
// integer lies between two doubles, that is the odd one, unless the result is itself a double.
static double from_integer(const tes_ptx_words_t* words, long double exact) {
  double nearest = (double)exact;
  if (nearest == exact) return nearest;
  double below = nearest < exact ? nearest : nextafter(nearest, -INFINITY);
  double above = nextafter(below, INFINITY);
  if (words->types[0] != TES_PTX_F64) {
    return tes_emu_round(TES_PTX_F64, below, TES_PTX_NEAREST_EVEN) & 1 ? below : above;
  }
  if (words->rounding == TES_PTX_NEAREST_EVEN) return nearest;
  bool rises =
      words->rounding == TES_PTX_UP || (words->rounding == TES_PTX_TOWARD_ZERO && exact < 0);
  return rises ? above : below;
}

static void read_as_reals(const tes_emu_step_t* step, int operand, int part,
                          tes_emu_reals_t* out_values) {
  const tes_ptx_words_t* words = &step->instruction->words;
  double* out = out_values->thread;
  if (!tes_ptx_is_float(words->types[1])) {
    tes_emu_values_t in;
    tes_emu_read_integers(step, operand, words->types[1], &in);
    TES_EMU_EACH_THREAD(t)
    out[t] = from_integer(words, integer_value(in.thread[t], words->types[1]));
    return;
  }
  tes_emu_read_reals(step, operand, words->types[1], part, out_values);
  if (!tes_ptx_has(words, TES_PTX_INTEGRAL)) return;
  TES_EMU_EACH_THREAD(t) out[t] = tes_emu_round_to_integer(out[t], words->rounding);
}

#define FP8_PAIRS TES_PTX_TYPE_RANGE(E4M3X2, E5M2X2)

static const char* check_convert(const tes_ptx_instruction_t* instruction) {
  const tes_ptx_words_t* words = &instruction->words;
  int sources = tes_emu_parts(words->types[0]) / tes_emu_parts(words->types[1]);
  if ((FP8_PAIRS >> words->types[0] & 1) && !tes_ptx_has(words, TES_PTX_SATFINITE)) {
    return "a conversion to fp8 needs .satfinite";
  }
  bool has_all = (int)instruction->operand_count == 1 + sources;
  return has_all && sources
             ? NULL
             : "a packed result takes a pair or two sources, and any other takes one";
}

// Of two sources, the first goes to the high half.
static tes_emu_outcome_t run_convert(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  tes_ptx_type_t to = words->types[0];
  tes_ptx_type_t from = words->types[1];
  tes_emu_values_t result = {0};
  uint64_t* out = result.thread;
  tes_emu_reals_t reals;
  if (tes_ptx_is_float(to)) {
    for (int part = 0; part < tes_emu_parts(to); part++) {
      bool is_pair = tes_emu_parts(from) == 2;
      read_as_reals(step, is_pair ? 1 : tes_emu_parts(to) - part, is_pair ? part : 0, &reals);
      tes_emu_pack_reals(step, &reals, part, &result);
    }
  } else if (tes_ptx_is_float(from)) {
    bool is_wide = from == TES_PTX_F64 || tes_ptx_bits(to) == 64;
    uint64_t for_nan = (uint64_t)is_wide << (tes_ptx_bits(to) - 1);
    read_as_reals(step, 1, 0, &reals);
    TES_EMU_EACH_THREAD(t)
    out[t] = isnan(reals.thread[t]) ? for_nan : saturate(reals.thread[t], to);
  } else {
    tes_emu_read_integers(step, 1, from, &result);
    if (tes_ptx_has(words, TES_PTX_SAT)) {
      TES_EMU_EACH_THREAD(t) out[t] = saturate(integer_value(out[t], from), to);
    }
    int bits = tes_ptx_bits(to);
    TES_EMU_EACH_THREAD(t) out[t] = tes_emu_extend(out[t], bits, tes_ptx_is_signed(to));
  }
  return tes_emu_out(step, 0, &result);
}

static const char* check_pack(const tes_ptx_instruction_t* instruction) {
  const tes_ptx_words_t* words = &instruction->words;
  bool has_rest = instruction->operand_count == 4;
  bool is_valid = words->types[1] == TES_PTX_S32 && tes_ptx_bits(words->types[0]) <= 16 &&
                  has_rest == (tes_ptx_bits(words->types[0]) < 16);
  return is_valid ? NULL : "two s32 go into 16 bits each, or into fewer below a third source";
}

static tes_emu_outcome_t run_pack(tes_emu_step_t* step) {
  tes_ptx_type_t type = step->instruction->words.types[0];
  int bits = tes_ptx_bits(type);
  tes_emu_values_t result = {0};
  if (step->instruction->operand_count == 4) result = *tes_emu_element(step, 3, 0);
  for (int operand = 1; operand <= 2; operand++) {
    TES_EMU_EACH_THREAD(t) {
      uint64_t value = saturate((int32_t)tes_emu_in(step, operand)[t], type);
      result.thread[t] = result.thread[t] << bits | tes_emu_extend(value, bits, false);
    }
  }
  return tes_emu_out(step, 0, &result);
}

enum { TO_GENERIC, FROM_GENERIC };

static tes_emu_outcome_t run_convert_address(tes_emu_step_t* step) {
  tes_ptx_space_t space = step->instruction->words.spaces[0];
  const uint64_t* in = tes_emu_in(step, 1);
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) {
    result.thread[t] = step->instruction->form->variant == TO_GENERIC
                           ? tes_emu_to_generic(space, in[t])
                           : tes_emu_from_generic(space, in[t]);
  }
  return tes_emu_out(step, 0, &result);
}

static uint64_t rank_of(uint64_t address) { return (uint32_t)address >> TES_EMU_RANK_SHIFT; }

// A module's variables lie in the window of the parameters, and count as global.
static bool is_in_space(const tes_emu_step_t* step, uint64_t address) {
  tes_ptx_space_t space = step->instruction->words.spaces[0];
  uint64_t window = address >> 32;
  bool is_variable =
      window == TES_PTX_PARAM && (uint32_t)address >= step->cluster->launch.kernel->constant_start;
  if (is_variable || tes_emu_space_of(address) == TES_PTX_GLOBAL) return space == TES_PTX_GLOBAL;
  if (space == TES_PTX_SHARED && rank_of(address) != step->warp->block->rank) return false;
  return window == tes_emu_to_generic(space, 0) >> 32;
}

static tes_emu_outcome_t run_is_in_space(tes_emu_step_t* step) {
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) result.thread[t] = is_in_space(step, tes_emu_in(step, 1)[t]);
  return tes_emu_out(step, 0, &result);
}

static tes_emu_outcome_t run_get_rank(tes_emu_step_t* step) {
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) result.thread[t] = rank_of(tes_emu_in(step, 1)[t]);
  return tes_emu_out(step, 0, &result);
}

// A cache policy is opaque, and changes no result.
static tes_emu_outcome_t run_create_policy(tes_emu_step_t* step) {
  return tes_emu_out(step, 0, &(tes_emu_values_t){0});
}

// The same shared address in another block of the cluster.
static tes_emu_outcome_t run_map_address(tes_emu_step_t* step) {
  const uint64_t rank_bits = (uint64_t)0xff << TES_EMU_RANK_SHIFT;
  tes_emu_values_t result;
  TES_EMU_EACH_THREAD(t) {
    result.thread[t] = (tes_emu_in(step, 1)[t] & ~rank_bits) |
                       (tes_emu_in(step, 2)[t] << TES_EMU_RANK_SHIFT & rank_bits);
  }
  return tes_emu_out(step, 0, &result);
}

#define NUMBERS (TES_PTX_INTEGERS | TES_PTX_FLOATS)
#define SPACES "global shared shared::cta shared::cluster param param::entry local"
#define COMPARISONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"
#define TEST(name, kinds)                                                                      \
  "testp." name, 1, TES_PTX_TYPE_RANGE(F32, F64), "", OPERANDS(DST, SRC), .run = run_classify, \
      .variant = (kinds)

const tes_ptx_form_t tes_emu_move_forms[] = {
    {"mov", 1, NUMBERS | TES_PTX_TYPE_BIT(PRED), "", OPERANDS(DST_LIST, SRC_LIST), .run = run_move,
     .traits = TES_PTX_OWNS_REGISTERS, .check = check_move},
    {"selp", 1, NUMBERS, "", OPERANDS(DST, SRC, SRC, SRC), .run = run_select},
    {"setp", 1, NUMBERS, COMPARISONS, OPERANDS(DST_LIST, SRC, SRC, MAYBE(SRC)), .run = run_compare,
     .check = check_compare},
    {"set", 2, NUMBERS, COMPARISONS, OPERANDS(DST, SRC, SRC, MAYBE(SRC)), .run = run_set,
     .check = check_compare},
    {"slct", 2, NUMBERS, "ftz", OPERANDS(DST, SRC, SRC, SRC), .run = run_select_by_sign},
    {TEST("finite", NORMAL | SUBNORMAL)},
    {TEST("infinite", INFINITE)},
    {TEST("number", ~NOT_A_NUMBER)},
    {TEST("notanumber", NOT_A_NUMBER)},
    {TEST("normal", NORMAL)},
    {TEST("subnormal", SUBNORMAL)},
    {"cvt.pack.sat", 2, TES_PTX_INTEGERS, "", OPERANDS(DST, SRC, SRC), .run = run_pack,
     .check = check_pack},
    {"cvt.pack.sat", 3, TES_PTX_INTEGERS | TES_PTX_TYPE_RANGE(U4, S4), "",
     OPERANDS(DST, SRC, SRC, SRC), .run = run_pack, .check = check_pack},
    {"cvt", 2, NUMBERS | TES_PTX_TYPE_BIT(TF32) | FP8_PAIRS,
     "rn rz rm rp rna rni rzi rmi rpi ftz sat satfinite relu", OPERANDS(DST, SRC, MAYBE(SRC)),
     .run = run_convert, .check = check_convert},
    {"cvta", 1, TES_PTX_TYPE_BIT(U64), SPACES " const", OPERANDS(DST, SRC),
     .run = run_convert_address, .variant = TO_GENERIC},
    {"cvta.to", 1, TES_PTX_TYPE_BIT(U64), SPACES " const", OPERANDS(DST, SRC),
     .run = run_convert_address, .variant = FROM_GENERIC},
    {"isspacep", 0, 0, SPACES, OPERANDS(DST, SRC), .run = run_is_in_space},
    {"getctarank", 1, TES_PTX_TYPE_RANGE(U32, U64), "shared::cluster", OPERANDS(DST, SRC),
     .run = run_get_rank},
    {"createpolicy.fractional", 1, TES_PTX_TYPE_BIT(B64),
     "L2::evict_last L2::evict_normal L2::evict_first L2::evict_unchanged",
     OPERANDS(DST, MAYBE(SRC)), .run = run_create_policy},
    {"mapa", 1, TES_PTX_TYPE_RANGE(U32, U64), "shared::cluster", OPERANDS(DST, SRC, SRC),
     .run = run_map_address},
    {0},
};
