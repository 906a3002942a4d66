// The matrix instructions of one warp: mma.sync and movmatrix. A product is summed in double, from
// C and in the order of k, and is rounded once.
//
// Every type has its fragments laid out alike, if K is counted in registers. A's are as in wgmma.
// Register i of thread t holds place 4i + t % 4 of B's column t / 4.

#include "src/emulator/core/layout.h"
#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

enum { MAX_M = 16, N = 8, MAX_K = 64 };

// The operands, and their types.
enum { D, A, B, C };

// Indexed [k][row of A or column of B].
typedef double factor_t[MAX_K][MAX_M];

#define FP8 TES_PTX_TYPE_RANGE(E4M3, E5M2)
#define BYTES (TES_PTX_TYPE_BIT(U8) | TES_PTX_TYPE_BIT(S8))
#define NIBBLES TES_PTX_TYPE_RANGE(U4, S4)
#define F16 TES_PTX_TYPE_BIT(F16)
#define F32 TES_PTX_TYPE_BIT(F32)
#define F64 TES_PTX_TYPE_BIT(F64)
#define S32 TES_PTX_TYPE_BIT(S32)

// With M = 16, K is a power of two from `least_k` to `most_k`. With M = 8 it is `k_of_8_rows`.
static const struct {
  uint32_t factors;
  uint32_t sums;
  int least_k, most_k, k_of_8_rows;
} families[] = {
    {F16, F16 | F32, 8, 16, 0},
    {TES_PTX_TYPE_BIT(BF16), F32, 8, 16, 0},
    {TES_PTX_TYPE_BIT(TF32), F32, 4, 8, 0},
    {F64, F64, 4, 16, 4},
    {FP8, F16 | F32, 16, 32, 0},
    {BYTES, S32, 16, 32, 16},
    {NIBBLES, S32, 32, 64, 32},
};

static uint32_t per_register(tes_ptx_type_t type) {
  return (uint32_t)TES_MAX(32 / tes_ptx_bits(type), 1);
}

static bool is_known(const tes_ptx_words_t* words) {
  uint32_t factors = 1U << words->types[A] | 1U << words->types[B];
  uint32_t sums = 1U << words->types[C] | 1U << words->types[D];
  int k = words->k;
  for (size_t i = 0; i < TES_COUNT(families); i++) {
    if ((factors & ~families[i].factors) || (sums & ~families[i].sums)) continue;
    if (words->m == 8) return k && k == families[i].k_of_8_rows;
    return words->m == MAX_M && k >= families[i].least_k && k <= families[i].most_k &&
           !(k & (k - 1));
  }
  return false;
}

static const char* check_mma(const tes_ptx_instruction_t* instruction) {
  const tes_ptx_words_t* words = &instruction->words;
  if (words->n != N || !is_known(words) || !strstr(instruction->mnemonic, ".row.col.")) {
    return "the emulator does not know this shape and layout for these types";
  }
  const uint32_t elements[] = {
      [D] = words->m * N, [A] = words->m * words->k, [B] = words->k * N, [C] = words->m * N};
  for (int i = D; i <= C; i++) {
    uint32_t held =
        TES_EMU_WARP_SIZE * instruction->operands[i].count * per_register(words->types[i]);
    if (held != elements[i]) return "the number of registers is not the one that the shape gives";
  }
  return NULL;
}

static void read_factor(const tes_emu_step_t* step, int operand, factor_t out) {
  const tes_ptx_words_t* words = &step->instruction->words;
  tes_ptx_type_t type = words->types[operand];
  uint32_t count = per_register(type);
  for (uint32_t i = 0; i < step->instruction->operands[operand].count; i++) {
    const tes_emu_values_t* slot = tes_emu_element(step, operand, i);
    float values[TES_EMU_WARP_SIZE * 8];
    if (type != TES_PTX_F64) tes_emu_widen_slot(type, slot, values);
    TES_EMU_EACH_THREAD(thread) {
      tes_emu_place_t word = tes_emu_tf32_place(thread, operand == A ? i : 2 * i);
      for (uint32_t j = 0; j < count; j++) {
        out[word.column * count + j][word.row] = type == TES_PTX_F64
                                                     ? tes_emu_real(type, slot->thread[thread])
                                                     : values[thread * count + j];
      }
    }
  }
}

static double read_addend(const tes_emu_step_t* step, uint32_t thread, uint32_t index) {
  tes_ptx_type_t type = step->instruction->words.types[C];
  bool is_packed = type == TES_PTX_F16;
  uint64_t bits = tes_emu_element(step, C, index >> is_packed)->thread[thread];
  if (type == TES_PTX_S32) return (int32_t)bits;
  return tes_emu_real(type, is_packed ? bits >> 16 * (index % 2) : bits);
}

static uint64_t encode_sum(const tes_ptx_words_t* words, double sum) {
  if (words->types[D] == TES_PTX_S32) return tes_emu_finish_sum(words, (int64_t)sum);
  if (words->types[D] == TES_PTX_F32) return tes_emu_f32_bits((float)sum);
  return tes_emu_round(words->types[D], sum, TES_PTX_NEAREST_EVEN);
}

static tes_emu_outcome_t run_mma(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  if (step->mask != UINT32_MAX) return TES_EMU_FAIL(step, "mma needs all 32 threads of a warp");
  factor_t a;
  factor_t b;
  read_factor(step, A, a);
  read_factor(step, B, b);
  bool is_packed = words->types[D] == TES_PTX_F16;
  tes_emu_values_t results[4] = {0};
  for (uint32_t i = 0; i < words->m / 4U; i++) {
    TES_EMU_EACH_THREAD(thread) {
      tes_emu_place_t place = tes_emu_fragment_place(thread, i);
      double sum = read_addend(step, thread, i);
      for (uint32_t k = 0; k < words->k; k++) sum += a[k][place.row] * b[k][place.column];
      results[i >> is_packed].thread[thread] |= encode_sum(words, sum) << 16 * (i % 2 * is_packed);
    }
  }
  for (uint32_t i = 0; i < step->instruction->operands[D].count; i++) {
    tes_emu_out(step, i, &results[i]);
  }
  step->cluster->steps += N;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_transpose(tes_emu_step_t* step) {
  uint16_t tile[8][8];
  tes_emu_values_t result = {0};
  for (uint32_t i = 0; i < 2 * TES_EMU_WARP_SIZE; i++) {
    tes_emu_place_t place = tes_emu_tile_place(i / 2, i % 2, false);
    tile[place.row][place.column] = (uint16_t)(tes_emu_in(step, 1)[i / 2] >> 16 * (i % 2));
  }
  for (uint32_t i = 0; i < 2 * TES_EMU_WARP_SIZE; i++) {
    tes_emu_place_t place = tes_emu_tile_place(i / 2, i % 2, true);
    result.thread[i / 2] |= (uint64_t)tile[place.row][place.column] << 16 * (i % 2);
  }
  return tes_emu_out(step, 0, &result);
}

#define TYPES (TES_PTX_FLOATS | TES_PTX_TYPE_BIT(TF32) | FP8 | BYTES | NIBBLES | S32)

const tes_ptx_form_t tes_emu_mma_forms[] = {
    {"mma.sync.aligned", 4, TYPES, "shape row col satfinite rn",
     OPERANDS(DST_LIST, SRC_LIST, SRC_LIST, SRC_LIST), .run = run_mma, .traits = TES_PTX_WHOLE_WARP,
     .check = check_mma},
    {"movmatrix.sync.aligned.m8n8.trans", 1, TES_PTX_TYPE_BIT(B16), "", OPERANDS(DST, SRC),
     .run = run_transpose, .traits = TES_PTX_WHOLE_WARP},
    {0},
};
