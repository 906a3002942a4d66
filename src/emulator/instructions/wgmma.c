// wgmma. Each warp computes its 16 rows as it issues the instruction; the checks in order.h and
// registers.h then treat the work as running until it is waited for. Products are summed in f32,
// in the order of k.

#include "src/emulator/core/layout.h"
#include "src/emulator/core/memory.h"
#include "src/emulator/core/registers.h"
#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

enum { ROWS = 16, MAX_K = 16, MAX_N = 256, GROUP = 4 };

// The operands. The last is B's transpose flag, with A's before it if A is in shared memory.
enum { D, A, B, KEEPS_D, SCALE_A, SCALE_B, FIRST_TRANSPOSE };

// Indexed [k][row of A or column of B].
typedef float operand_t[MAX_K][MAX_N];

static bool a_in_registers(const tes_ptx_instruction_t* instruction) {
  return instruction->operands[A].is_vector;
}
static bool is_tf32(const tes_ptx_instruction_t* instruction) {
  return instruction->words.types[1] == TES_PTX_TF32;
}

static const char* check_types(const tes_ptx_words_t* words) {
  tes_ptx_type_t input = words->types[1];
  if (input != words->types[2] || input == TES_PTX_F32 ||
      (words->types[0] != TES_PTX_F32 &&
       (words->types[0] != TES_PTX_F16 || input != TES_PTX_F16))) {
    return "the types must be f16, bf16 or tf32 into f32, or f16 into f16";
  }
  if (words->m != 64 || !words->n || words->n % 8 || words->n > MAX_N ||
      words->k != (input == TES_PTX_TF32 ? 8 : 16)) {
    return "M must be 64, N a multiple of 8 up to 256, and K 16 (8 for tf32)";
  }
  return NULL;
}

static const char* check_mma(const tes_ptx_instruction_t* instruction) {
  const char* complaint = check_types(&instruction->words);
  if (complaint) return complaint;
  if (instruction->operands[D].count !=
      instruction->words.n / (instruction->words.types[0] == TES_PTX_F32 ? 2U : 4U)) {
    return "the accumulator needs N/2 registers for f32, or N/4 for f16";
  }
  if (a_in_registers(instruction) && instruction->operands[A].count != 4) {
    return "A needs four registers";
  }
  uint32_t transposes = is_tf32(instruction) ? 0 : 2 - a_in_registers(instruction);
  if (instruction->operand_count != FIRST_TRANSPOSE + transposes) {
    return "each 16-bit operand in shared memory, and no other, takes a transpose flag";
  }
  for (uint32_t i = SCALE_A; i < instruction->operand_count; i++) {
    int64_t value = instruction->operands[i].number;
    if (value != 1 && value != (i < FIRST_TRANSPOSE ? -1 : 0)) {
      return "a scale is 1 or -1, and a transpose flag is 0 or 1";
    }
  }
  return NULL;
}

// Element `index` of a register.
static inline float widen(tes_ptx_type_t type, uint32_t bits, uint32_t index) {
  if (type == TES_PTX_TF32) return tes_emu_f32(bits & ~0x1fffU);
  bits >>= 16 * index;
  return type == TES_PTX_BF16 ? tes_emu_f32(bits << 16) : tes_emu_f16(bits);
}

static tes_emu_outcome_t read_piece(const tes_emu_step_t* step, uint32_t address,
                                    float out_values[8]) {
  const tes_emu_warp_t* warp = step->warp;
  tes_emu_shared_t place;
  TES_EMU_TRY(tes_emu_find_shared(step, TES_PTX_SHARED, address, 16, 16, &place));
  uint32_t words[4];
  memcpy(words, place.block->shared + place.offset, sizeof words);
  tes_ptx_type_t type = step->instruction->words.types[1];
  for (uint32_t i = 0; i < 8; i++) {
    out_values[i] = widen(type, words[type == TES_PTX_TF32 ? i % 4 : i / 2], i % 2);
  }
  return tes_emu_track(step, place.block, place.offset, 16,
                       tes_emu_access(step, TES_EMU_WGMMA_READ, tes_emu_agent(warp, TES_EMU_WGMMAS),
                                      warp->now.wgmma.issued));
}

// Reads `count` rows of A, or columns of B, from number `first` on.
static tes_emu_outcome_t read_shared(const tes_emu_step_t* step, int operand, uint32_t first,
                                     uint32_t count, operand_t out) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  tes_emu_matrix_t matrix = tes_emu_decode_matrix(tes_emu_uniform(step, operand));
  if (matrix.base_offset) {
    return TES_EMU_FAIL(step, "a descriptor has base offset %u; the emulator knows only 0",
                        matrix.base_offset);
  }
  uint32_t flag = operand == A ? FIRST_TRANSPOSE : instruction->operand_count - 1;
  bool is_transposed = !is_tf32(instruction) && instruction->operands[flag].number;
  uint32_t half_k = instruction->words.k / 2;
  for (uint32_t i = 0; i < 2 * count; i++) {
    uint32_t row = is_transposed ? i / MAX_K * 8 : i / 2;
    uint32_t k = is_transposed ? i % MAX_K : i % 2 * half_k;
    uint32_t address = is_transposed ? tes_emu_matrix_address(&matrix, true, k, (first + row) / 8)
                                     : tes_emu_matrix_address(&matrix, false, first + row, i % 2);
    float values[8];
    TES_EMU_TRY(read_piece(step, tes_emu_swizzle(address, matrix.swizzle), values));
    if (is_transposed) {
      memcpy(&out[k][row], values, sizeof values);
    } else {
      for (uint32_t j = 0; j < half_k; j++) out[k + j][row] = values[j];
    }
  }
  return TES_EMU_DONE;
}

static void read_registers(const tes_emu_step_t* step, operand_t out) {
  uint32_t per_register = is_tf32(step->instruction) ? 1 : 2;
  for (uint32_t i = 0; i < 4 * per_register; i++) {
    const uint64_t* by_thread = tes_emu_element(step, A, i / per_register)->thread;
    TES_EMU_EACH_THREAD(thread) {
      tes_emu_place_t place = is_tf32(step->instruction) ? tes_emu_tf32_place(thread, i)
                                                         : tes_emu_fragment_place(thread, i);
      out[place.column][place.row] =
          widen(step->instruction->words.types[1], (uint32_t)by_thread[thread], i % per_register);
    }
  }
}

static void multiply(const tes_ptx_instruction_t* instruction, operand_t a, operand_t b,
                     float out[ROWS][MAX_N]) {
  float sign =
      (float)(instruction->operands[SCALE_A].number * instruction->operands[SCALE_B].number);
  for (uint32_t row = 0; row < ROWS; row++) {
    for (uint32_t column = 0; column < instruction->words.n; column += 8) {
      float sums[8] = {0};
      for (uint32_t k = 0; k < instruction->words.k; k++) {
        for (size_t j = 0; j < 8; j++) sums[j] += a[k][row] * b[k][column + j];
      }
      for (size_t j = 0; j < 8; j++) out[row][column + j] = sign * sums[j];
    }
  }
}

static void accumulate(const tes_emu_step_t* step, float product[ROWS][MAX_N]) {
  bool keeps = tes_emu_predicate(step, KEEPS_D, 0);
  bool is_f32 = step->instruction->words.types[0] == TES_PTX_F32;
  for (uint32_t i = 0; i < step->instruction->words.n / 2U; i++) {
    uint64_t* by_thread = tes_emu_element(step, D, is_f32 ? i : i / 2)->thread;
    TES_EMU_EACH_THREAD(thread) {
      tes_emu_place_t place = tes_emu_fragment_place(thread, i);
      float value = product[place.row][place.column];
      uint32_t old = (uint32_t)by_thread[thread];
      if (keeps) value += is_f32 ? tes_emu_f32(old) : widen(TES_PTX_F16, old, i % 2);
      uint32_t shift = 16 * (i % 2);
      by_thread[thread] = is_f32 ? tes_emu_f32_bits(value)
                                 : (old & ~(0xffffU << shift)) |
                                       tes_emu_round(TES_PTX_F16, value, TES_PTX_NEAREST_EVEN)
                                           << shift;
    }
  }
}

// Waits until all four warps have issued as many wgmmas as this one.
static tes_emu_outcome_t catch_up(const tes_emu_step_t* step) {
  const tes_emu_warp_t* warp = step->warp;
  uint32_t first = warp->index / GROUP * GROUP;
  if (first + GROUP > step->cluster->warps_per_block || step->mask != UINT32_MAX) {
    return TES_EMU_FAIL(step, "wgmma needs all 128 threads of a warpgroup");
  }
  for (uint32_t i = first; i < first + GROUP; i++) {
    if (warp->block->warps[i].now.wgmma.issued < warp->now.wgmma.issued) return TES_EMU_BLOCKED;
  }
  return TES_EMU_DONE;
}

// Counts the instruction, and compares it with that of any warp of the group that is level.
static tes_emu_outcome_t issue(const tes_emu_step_t* step) {
  tes_emu_warp_t* warp = step->warp;
  tes_emu_wgmma_queue_t* queue = &warp->now.wgmma;
  queue->issued++;
  queue->last_instruction = step->instruction;
  queue->last_descriptors[0] = a_in_registers(step->instruction) ? 0 : tes_emu_uniform(step, A);
  queue->last_descriptors[1] = tes_emu_uniform(step, B);
  if (!step->cluster->is_strict) return TES_EMU_DONE;
  if (!queue->fences) {
    return TES_EMU_FAIL(step, "missing fence: no wgmma.fence has come before this");
  }
  for (uint32_t i = 0; i < GROUP; i++) {
    const tes_emu_warp_t* peer = warp - warp->index % GROUP + i;
    const tes_emu_wgmma_queue_t* other = &peer->now.wgmma;
    if (other->issued == queue->issued && (other->last_instruction != step->instruction ||
                                           memcmp(other->last_descriptors, queue->last_descriptors,
                                                  sizeof queue->last_descriptors) != 0)) {
      return TES_EMU_FAIL(step,
                          "a warpgroup must run one wgmma with equal descriptors, but warp %u "
                          "differs, at line %d",
                          peer->index, other->last_instruction->line);
    }
  }
  TES_EMU_TRY(tes_emu_claim_registers(step, D));
  return a_in_registers(step->instruction) ? tes_emu_claim_registers(step, A) : TES_EMU_DONE;
}

static tes_emu_outcome_t run_mma(tes_emu_step_t* step) {
  TES_EMU_TRY(catch_up(step));
  TES_EMU_TRY(issue(step));
  operand_t a;
  operand_t b;
  float product[ROWS][MAX_N];
  if (a_in_registers(step->instruction)) {
    read_registers(step, a);
  } else {
    TES_EMU_TRY(read_shared(step, A, step->warp->index % GROUP * ROWS, ROWS, a));
  }
  TES_EMU_TRY(read_shared(step, B, 0, step->instruction->words.n, b));
  multiply(step->instruction, a, b, product);
  accumulate(step, product);
  step->cluster->steps += step->instruction->words.n;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_fence(tes_emu_step_t* step) {
  step->warp->now.wgmma.fences++;
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_commit(tes_emu_step_t* step) {
  tes_emu_wgmma_queue_t* queue = &step->warp->now.wgmma;
  queue->issued_at_commit[queue->commits++ % TES_EMU_MAX_WGMMA_GROUPS] = queue->issued;
  return TES_EMU_DONE;
}

static const char* check_wait(const tes_ptx_instruction_t* instruction) {
  bool fits = (uint64_t)instruction->operands[0].number < TES_EMU_MAX_WGMMA_GROUPS;
  return fits ? NULL : "from 0 to 63 groups can be left pending";
}

// A group is the whole warpgroup's work, so one warp's wait tells it that all four have finished.
static tes_emu_outcome_t run_wait(tes_emu_step_t* step) {
  tes_emu_wgmma_queue_t* queue = &step->warp->now.wgmma;
  uint32_t left = (uint32_t)step->instruction->operands[0].number;
  TES_EMU_TRY(catch_up(step));
  if (queue->commits <= left) return TES_EMU_DONE;
  uint32_t finished =
      queue->issued_at_commit[(queue->commits - left - 1) % TES_EMU_MAX_WGMMA_GROUPS];
  uint32_t* known = &step->warp->clock[tes_emu_agent(step->warp, TES_EMU_WGMMAS)];
  queue->retired = TES_MAX(queue->retired, finished);
  *known = TES_MAX(*known, finished);
  return TES_EMU_DONE;
}

#define TYPES (TES_PTX_TYPE_RANGE(F16, BF16) | TES_PTX_TYPE_BIT(F32) | TES_PTX_TYPE_BIT(TF32))
#define WARP TES_PTX_WHOLE_WARP

const tes_ptx_form_t tes_emu_wgmma_forms[] = {
    {"wgmma.mma_async.sync.aligned", 3, TYPES, "shape",
     OPERANDS(DST_LIST, SRC_LIST, SRC, SRC, LITERAL, LITERAL, MAYBE(LITERAL), MAYBE(LITERAL)),
     .run = run_mma, .traits = WARP | TES_PTX_OWNS_REGISTERS, .check = check_mma},
    {"wgmma.fence.sync.aligned", 0, 0, "", NO_OPERANDS, .run = run_fence, .traits = WARP},
    {"wgmma.commit_group.sync.aligned", 0, 0, "", NO_OPERANDS, .run = run_commit, .traits = WARP},
    {"wgmma.wait_group.sync.aligned", 0, 0, "", OPERANDS(LITERAL), .run = run_wait, .traits = WARP,
     .check = check_wait},
    {0},
};
