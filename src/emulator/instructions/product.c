// The arithmetic of wgmma. Products are summed in f32, in the order of k, and the sum is then added
// to the accumulator. That serves 8-bit integers too, as 32 of their products stay below 2^24.

#include "src/emulator/instructions/product.h"

#include "src/emulator/core/layout.h"
#include "src/emulator/core/memory.h"
#include "src/emulator/instructions/numbers.h"

// Whatever its type, a row of A or a column of B is two pieces long.
enum { ROWS = 16, MAX_K = 32, MAX_N = 256, GROUP = 4, PIECE = 16, LINE_BITS = 2 * PIECE * 8 };

// The distance between the lines of a matrix. It is no power of two, so that a column does not
// crowd into a few sets of the cache.
enum { PITCH = MAX_N + 16 };

// Indexed [k][row of A or column of B].
typedef float operand_t[MAX_K][PITCH];

static bool is_fp8(tes_ptx_type_t type) { return type == TES_PTX_E4M3 || type == TES_PTX_E5M2; }
static bool is_byte(tes_ptx_type_t type) { return type == TES_PTX_S8 || type == TES_PTX_U8; }

static bool types_agree(tes_ptx_type_t d, tes_ptx_type_t a, tes_ptx_type_t b) {
  if (is_byte(a)) return is_byte(b) && d == TES_PTX_S32;
  if (is_fp8(a) ? !is_fp8(b) : a != b) return false;
  if (is_fp8(a) || a == TES_PTX_F16) return d == TES_PTX_F32 || d == TES_PTX_F16;
  return (a == TES_PTX_BF16 || a == TES_PTX_TF32) && d == TES_PTX_F32;
}

static const char* check_types(const tes_ptx_words_t* words) {
  if (!types_agree(words->types[0], words->types[1], words->types[2])) {
    return "the types must be f16 or fp8 into f16 or f32, bf16 or tf32 into f32, or s8 and u8 into "
           "s32";
  }
  if (words->m != 64 || !words->n || words->n % 8 || words->n > MAX_N ||
      words->k != LINE_BITS / tes_ptx_bits(words->types[1])) {
    return "M must be 64, N a multiple of 8 up to 256, and K 16 (8 for tf32, 32 for 8-bit types)";
  }
  return NULL;
}

const char* tes_emu_check_wgmma(const tes_ptx_instruction_t* instruction) {
  const tes_ptx_words_t* words = &instruction->words;
  const char* complaint = check_types(words);
  if (complaint) return complaint;
  if (instruction->operands[TES_EMU_WGMMA_D].count !=
      words->n / (words->types[0] == TES_PTX_F16 ? 4U : 2U)) {
    return "the accumulator needs N/2 registers for f32 or s32, or N/4 for f16";
  }
  bool in_registers = tes_emu_a_in_registers(instruction);
  if (in_registers && instruction->operands[TES_EMU_WGMMA_A].count != 4) {
    return "A needs four registers";
  }
  if (is_byte(words->types[1])) {
    return instruction->operand_count == TES_EMU_WGMMA_SCALE_A ? NULL : "integers take no scales";
  }
  if (instruction->operand_count < TES_EMU_WGMMA_FIRST_TRANSPOSE) {
    return "A and B each take a scale";
  }
  uint32_t transposes = tes_ptx_bits(words->types[1]) == 16 ? 2 - in_registers : 0;
  if (instruction->operand_count != TES_EMU_WGMMA_FIRST_TRANSPOSE + transposes) {
    return "each 16-bit operand in shared memory, and no other, takes a transpose flag";
  }
  for (uint32_t i = TES_EMU_WGMMA_SCALE_A; i < instruction->operand_count; i++) {
    int64_t value = instruction->operands[i].number;
    if (value != 1 && value != (i < TES_EMU_WGMMA_FIRST_TRANSPOSE ? -1 : 0)) {
      return "a scale is 1 or -1, and a transpose flag is 0 or 1";
    }
  }
  return NULL;
}

static bool is_transposed(const tes_ptx_instruction_t* instruction, int operand) {
  if (instruction->operand_count <= TES_EMU_WGMMA_FIRST_TRANSPOSE) return false;
  uint32_t flag =
      operand == TES_EMU_WGMMA_A ? TES_EMU_WGMMA_FIRST_TRANSPOSE : instruction->operand_count - 1;
  return instruction->operands[flag].number;
}

// Eight rows of A or columns of B have 16 pieces, which lie alike in every such group; and a
// swizzle depends only on which of eight lines of 128 bytes a piece is in. So layout.h is asked
// little.
static tes_emu_outcome_t list_pieces(const tes_emu_step_t* step, const tes_emu_matrix_t* matrix,
                                     bool transposes, uint32_t first_group,
                                     tes_emu_pieces_t* pieces) {
  uint32_t flips[8];
  for (uint32_t i = 0; i < 8; i++) flips[i] = tes_emu_swizzle(128 * i, matrix->swizzle) ^ 128 * i;
  tes_emu_piece_t pattern[16];
  for (uint32_t i = 0; i < 16; i++) {
    uint32_t line = transposes ? i : i / 2;
    uint32_t half = transposes ? 0 : i % 2;
    pattern[i] = (tes_emu_piece_t){
        tes_emu_matrix_address(matrix, transposes, line, half), (uint16_t)(transposes ? 0 : line),
        transposes ? 8 : 1, (uint8_t)(transposes ? line : half * step->instruction->words.k / 2)};
  }
  uint32_t lowest = UINT32_MAX;
  uint32_t highest = 0;
  for (uint32_t group = 0; group < pieces->count / 16; group++) {
    uint32_t at = first_group + group;
    uint32_t start = transposes ? tes_emu_matrix_address(matrix, true, 0, at)
                                : tes_emu_matrix_address(matrix, false, 8 * at, 0);
    for (uint32_t i = 0; i < 16; i++) {
      tes_emu_piece_t piece = pattern[i];
      piece.address += start - pattern[0].address;
      piece.address ^= flips[piece.address / 128 % 8];
      piece.first += 8 * group;
      pieces->items[16 * group + i] = piece;
      lowest = TES_MIN(lowest, piece.address);
      highest = TES_MAX(highest, piece.address);
    }
  }
  tes_emu_shared_t place;
  TES_EMU_TRY(tes_emu_find_shared(step, TES_PTX_SHARED, lowest, PIECE, PIECE, &place));
  return tes_emu_find_shared(step, TES_PTX_SHARED, highest, PIECE, PIECE, &place);
}

tes_emu_outcome_t tes_emu_wgmma_pieces(const tes_emu_step_t* step, int operand,
                                       tes_emu_pieces_t* out_pieces) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  bool is_a = operand == TES_EMU_WGMMA_A;
  out_pieces->count = 0;
  if (is_a && tes_emu_a_in_registers(instruction)) return TES_EMU_DONE;
  tes_emu_matrix_t matrix = tes_emu_decode_matrix(tes_emu_uniform(step, operand));
  if (matrix.base_offset) {
    return TES_EMU_FAIL_AS(step, INCONCLUSIVE,
                           "a descriptor has base offset %u; the emulator knows only 0",
                           matrix.base_offset);
  }
  out_pieces->count = 2 * (is_a ? ROWS : instruction->words.n);
  return list_pieces(step, &matrix, is_transposed(instruction, operand),
                     is_a ? step->warp->index % GROUP * ROWS / 8 : 0, out_pieces);
}

// The pieces are laid end to end first, so that one long loop widens them all.
TES_EMU_VECTORISED static void read_shared(const tes_emu_step_t* step, tes_ptx_type_t type,
                                           const tes_emu_pieces_t* pieces, operand_t out) {
  uint8_t bytes[TES_EMU_MAX_PIECES][PIECE];
  float values[MAX_K * MAX_N];
  uint32_t length = step->instruction->words.k / 2;
  for (uint32_t i = 0; i < pieces->count; i++) {
    memcpy(bytes[i], step->warp->block->shared + pieces->items[i].address, PIECE);
  }
  tes_emu_widen(type, bytes, pieces->count * length, values);
  for (uint32_t i = 0; i < pieces->count; i++) {
    tes_emu_piece_t piece = pieces->items[i];
    const float* from = &values[i * length];
    if (piece.count > 1) {
      memcpy(&out[piece.k][piece.first], from, 8 * sizeof(float));
      continue;
    }
    for (size_t j = 0; j < length; j += 4) {
      for (size_t k = j; k < j + 4; k++) out[piece.k + k][piece.first] = from[k];
    }
  }
}

static void read_registers(const tes_emu_step_t* step, operand_t out) {
  uint32_t per_register = step->instruction->words.k / 8;
  for (uint32_t i = 0; i < 4; i++) {
    float values[TES_EMU_WARP_SIZE * 4];
    tes_emu_widen_slot(step->instruction->words.types[1], tes_emu_element(step, TES_EMU_WGMMA_A, i),
                       values);
    TES_EMU_EACH_THREAD(thread) {
      tes_emu_place_t word = tes_emu_tf32_place(thread, i);
      for (uint32_t j = 0; j < per_register; j++) {
        out[word.column * per_register + j][word.row] = values[thread * per_register + j];
      }
    }
  }
}

static tes_emu_outcome_t read_operand(const tes_emu_step_t* step, int operand, operand_t out) {
  tes_emu_pieces_t pieces;
  TES_EMU_TRY(tes_emu_wgmma_pieces(step, operand, &pieces));
  if (pieces.count) {
    read_shared(step, step->instruction->words.types[operand], &pieces, out);
  } else {
    read_registers(step, out);
  }
  return TES_EMU_DONE;
}

typedef float octet_t __attribute__((vector_size(8 * sizeof(float))));

// Eight columns of the product, as 16 rows of 8. Eight rows at a time stay in the CPU's registers.
__attribute__((always_inline)) static inline void multiply_columns(
    const tes_ptx_instruction_t* instruction, operand_t a, operand_t b, uint32_t column,
    float out[ROWS * 8]) {
  bool negates = instruction->operands[TES_EMU_WGMMA_SCALE_A].number !=
                 instruction->operands[TES_EMU_WGMMA_SCALE_B].number;
  float sign = negates ? -1 : 1;
  for (size_t first = 0; first < ROWS; first += 8) {
    octet_t sums[8] = {0};
    for (uint32_t k = 0; k < instruction->words.k; k++) {
      octet_t line;
      memcpy(&line, &b[k][column], sizeof line);
      for (size_t row = 0; row < 8; row++) sums[row] += a[k][first + row] * line;
    }
    for (size_t row = 0; row < 8; row++) {
      octet_t line = sign * sums[row];
      memcpy(&out[8 * (first + row)], &line, sizeof line);
    }
  }
}

// Adds `values` to each thread's accumulator number `index`, or replaces it.
__attribute__((always_inline)) static inline void accumulate(
    const tes_emu_step_t* step, uint32_t index, const float values[restrict TES_EMU_WARP_SIZE]) {
  const tes_ptx_words_t* words = &step->instruction->words;
  bool keeps = tes_emu_predicate(step, TES_EMU_WGMMA_KEEPS_D, 0);
  bool is_f16 = words->types[0] == TES_PTX_F16;
  uint64_t* restrict d = tes_emu_element(step, TES_EMU_WGMMA_D, index >> is_f16)->thread;
  if (is_f16) {
    uint32_t shift = 16 * (index % 2);
    TES_EMU_EACH_THREAD(t) {
      float sum = keeps ? values[t] + tes_emu_f16((uint32_t)d[t] >> shift) : values[t];
      uint64_t half = tes_emu_round(TES_PTX_F16, sum, TES_PTX_NEAREST_EVEN);
      d[t] = (d[t] & ~(0xffffU << shift)) | half << shift;
    }
  } else if (words->types[0] == TES_PTX_S32) {
    TES_EMU_EACH_THREAD(t) {
      d[t] = tes_emu_finish_sum(words, (int64_t)values[t] + (keeps ? (int32_t)d[t] : 0));
    }
  } else if (keeps) {
    TES_EMU_EACH_THREAD(t) d[t] = tes_emu_f32_bits(values[t] + tes_emu_f32((uint32_t)d[t]));
  } else {
    TES_EMU_EACH_THREAD(t) d[t] = tes_emu_f32_bits(values[t]);
  }
}

// A thread has four values of each eight columns, at the same places in all of them.
TES_EMU_VECTORISED static void multiply(const tes_emu_step_t* step, operand_t a, operand_t b) {
  uint32_t places[4][TES_EMU_WARP_SIZE];
  for (uint32_t i = 0; i < 4; i++) {
    TES_EMU_EACH_THREAD(thread) {
      tes_emu_place_t place = tes_emu_fragment_place(thread, i);
      places[i][thread] = 8U * place.row + place.column;
    }
  }
  for (uint32_t column = 0; column < step->instruction->words.n; column += 8) {
    float product[ROWS * 8];
    multiply_columns(step->instruction, a, b, column, product);
    for (uint32_t i = 0; i < 4; i++) {
      float values[TES_EMU_WARP_SIZE];
      TES_EMU_EACH_THREAD(thread) values[thread] = product[places[i][thread]];
      accumulate(step, column / 2 + i, values);
    }
  }
}

tes_emu_outcome_t tes_emu_multiply(const tes_emu_step_t* step) {
  operand_t a;
  operand_t b;
  TES_EMU_TRY(read_operand(step, TES_EMU_WGMMA_A, a));
  TES_EMU_TRY(read_operand(step, TES_EMU_WGMMA_B, b));
  multiply(step, a, b);
  return TES_EMU_DONE;
}
