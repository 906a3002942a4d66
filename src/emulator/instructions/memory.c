// Loads and stores, and the 8x8 tiles of ldmatrix and stmatrix.

#include "src/emulator/core/memory.h"

#include "src/emulator/core/layout.h"
#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

// A load names its registers first, and a store names them second.
static bool is_load(const tes_ptx_instruction_t* instruction) {
  return instruction->operands[0].is_written;
}

static const char* check_vector(const tes_ptx_instruction_t* instruction) {
  if (instruction->operands[!is_load(instruction)].count != instruction->words.count) {
    return "the number of registers is not the one that the mnemonic gives";
  }
  return instruction->words.count * tes_ptx_bits(instruction->words.types[0]) > 128
             ? "that is over 16 bytes"
             : NULL;
}

static tes_emu_outcome_t run_load(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  int bits = tes_ptx_bits(words->types[0]);
  uint32_t size = (uint32_t)bits / 8;
  TES_EMU_EACH_ACTIVE(step, thread) {
    const uint8_t* bytes =
        tes_emu_touch(step, thread, words->spaces[0], tes_emu_address(step, 1, thread),
                      size * words->count, TES_EMU_LOAD);
    if (!bytes) return TES_EMU_FAULT;
    for (uint32_t i = 0; i < words->count; i++, bytes += size) {
      uint64_t value = 0;
      memcpy(&value, bytes, size);
      tes_emu_element(step, 0, i)->thread[thread] =
          tes_emu_extend(value, bits, tes_ptx_is_signed(words->types[0]));
    }
  }
  return TES_EMU_DONE;
}

enum { MAX_ELEMENTS = 8 };  // of a vector

static tes_emu_outcome_t run_store(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  uint32_t size = (uint32_t)tes_ptx_bits(words->types[0]) / 8;
  TES_EMU_EACH_ACTIVE(step, thread) {
    uint8_t bytes[MAX_ELEMENTS * sizeof(uint64_t)];
    for (uint32_t i = 0; i < words->count; i++) {
      memcpy(bytes + (size_t)i * size, &tes_emu_element(step, 1, i)->thread[thread], size);
    }
    TES_EMU_TRY(tes_emu_store(step, thread, words->spaces[0], tes_emu_address(step, 0, thread),
                              bytes, size * words->count));
  }
  return TES_EMU_DONE;
}

// Thread 8t + r gives the address of row r of tile t, and register t of every thread holds two of
// that tile's elements.
static tes_emu_outcome_t run_matrix(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  bool loads = is_load(step->instruction);
  uint8_t rows[TES_EMU_WARP_SIZE][16] = {0};
  for (uint32_t thread = 0; loads && thread < 8U * words->count; thread++) {
    const uint8_t* row =
        tes_emu_touch(step, thread, words->spaces[0], tes_emu_address(step, 1, thread),
                      sizeof *rows, TES_EMU_LOAD);
    if (!row) return TES_EMU_FAULT;
    memcpy(rows[thread], row, sizeof *rows);
  }
  for (uint32_t tile = 0; tile < words->count; tile++) {
    tes_emu_values_t* values = tes_emu_element(step, !loads, tile);
    for (uint32_t i = 0; i < 2 * TES_EMU_WARP_SIZE; i++) {
      tes_emu_place_t place = tes_emu_tile_place(i / 2, i % 2, tes_ptx_has(words, TES_PTX_TRANS));
      uint8_t* element = rows[8 * tile + place.row] + (size_t)2 * place.column;
      uint8_t* half = (uint8_t*)&values->thread[i / 2] + (size_t)2 * (i % 2);
      memcpy(loads ? half : element, loads ? element : half, 2);
    }
  }
  if (loads) return TES_EMU_DONE;
  for (uint32_t thread = 0; thread < 8U * words->count; thread++) {
    TES_EMU_TRY(tes_emu_store(step, thread, words->spaces[0], tes_emu_address(step, 0, thread),
                              rows[thread], sizeof *rows));
  }
  *tes_emu_unfenced(step->warp, TES_EMU_FENCED) |= step->mask;
  return TES_EMU_DONE;
}

#define NUMBERS (TES_PTX_INTEGERS | TES_PTX_FLOATS)
#define SPACES "global shared shared::cta shared::cluster "
#define ORDERS "weak volatile relaxed acquire release acq_rel cta cluster gpu sys "
#define HINTS                                                                                \
  "nc ca cg cs lu cv wb wt L1::evict_normal L1::evict_first L1::evict_last L1::no_allocate " \
  "L1::evict_unchanged L2::64B L2::128B L2::256B L2::cache_hint "
#define TILES "sync aligned m8n8 x1 x2 x4 trans shared shared::cta"

// The optional operand is a cache policy.
const tes_ptx_form_t tes_emu_memory_forms[] = {
    {"ld", 1, NUMBERS, SPACES ORDERS HINTS "v2 v4 local const param param::entry",
     OPERANDS(DST_LIST, ADDRESS, MAYBE(SRC)), .run = run_load, .check = check_vector},
    {"st", 1, NUMBERS, SPACES ORDERS HINTS "v2 v4 local", OPERANDS(ADDRESS, SRC_LIST, MAYBE(SRC)),
     .run = run_store, .check = check_vector},
    {"ldmatrix", 1, TES_PTX_TYPE_BIT(B16), TILES, OPERANDS(DST_LIST, ADDRESS), .run = run_matrix,
     .traits = TES_PTX_WHOLE_WARP, .check = check_vector},
    {"stmatrix", 1, TES_PTX_TYPE_BIT(B16), TILES, OPERANDS(ADDRESS, SRC_LIST), .run = run_matrix,
     .traits = TES_PTX_WHOLE_WARP, .check = check_vector},
    {"prefetch", 0, 0, "global local const param tensormap L1 L2 L2::evict_last L2::evict_normal",
     OPERANDS(ADDRESS), .run = tes_emu_do_nothing},
    {0},
};
