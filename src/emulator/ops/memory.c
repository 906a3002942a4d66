// Loads, stores and atomics, and the 8x8 tiles of ldmatrix and stmatrix.

#include "src/emulator/core/memory.h"

#include "src/emulator/core/layout.h"
#include "src/emulator/ops/forms.h"
#include "src/emulator/ops/numbers.h"

// A load names its registers first, and a store names them second.
static bool is_load(const tes_ptx_op_t* op) { return op->operands[0].is_written; }

static const char* check_vector(const tes_ptx_op_t* op) {
  if (op->operands[!is_load(op)].count != op->words.count) {
    return "the number of registers is not the one that the mnemonic gives";
  }
  return op->words.count * tes_ptx_bits(op->words.types[0]) > 128 ? "that is over 16 bytes" : NULL;
}

static tes_emu_outcome_t run_load(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->op->words;
  int bits = tes_ptx_bits(words->types[0]);
  uint32_t size = (uint32_t)bits / 8;
  TES_EMU_EACH_ACTIVE(step, lane) {
    const uint8_t* bytes =
        tes_emu_touch(step, lane, words->spaces[0], tes_emu_address(step, 1, lane),
                      size * words->count, TES_EMU_LOAD);
    if (!bytes) return TES_EMU_FAULT;
    for (uint32_t i = 0; i < words->count; i++, bytes += size) {
      uint64_t value = 0;
      memcpy(&value, bytes, size);
      tes_emu_element(step, 0, i)->lane[lane] =
          tes_emu_extend(value, bits, tes_ptx_is_signed(words->types[0]));
    }
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_store(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->op->words;
  uint32_t size = (uint32_t)tes_ptx_bits(words->types[0]) / 8;
  TES_EMU_EACH_ACTIVE(step, lane) {
    uint8_t* bytes = tes_emu_touch(step, lane, words->spaces[0], tes_emu_address(step, 0, lane),
                                   size * words->count, TES_EMU_STORE);
    if (!bytes) return TES_EMU_FAULT;
    for (uint32_t i = 0; i < words->count; i++, bytes += size) {
      memcpy(bytes, &tes_emu_element(step, 1, i)->lane[lane], size);
    }
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_atomic_add(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->op->words;
  uint32_t size = (uint32_t)tes_ptx_bits(words->types[0]) / 8;
  int at = is_load(step->op);
  TES_EMU_EACH_ACTIVE(step, lane) {
    uint8_t* bytes = tes_emu_touch(step, lane, words->spaces[0], tes_emu_address(step, at, lane),
                                   size, TES_EMU_ATOMIC);
    if (!bytes) return TES_EMU_FAULT;
    uint64_t old = 0;
    memcpy(&old, bytes, size);
    uint64_t addend = tes_emu_in(step, at + 1)[lane];
    uint64_t sum =
        words->types[0] == TES_PTX_F32
            ? tes_emu_f32_bits(tes_emu_f32((uint32_t)old) + tes_emu_f32((uint32_t)addend))
            : old + addend;
    memcpy(bytes, &sum, size);
    if (at) tes_emu_element(step, 0, 0)->lane[lane] = old;
  }
  return TES_EMU_DONE;
}

// Lane 8t + r gives the address of row r of tile t, and register t of every lane holds two of that
// tile's elements.
static tes_emu_outcome_t run_matrix(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->op->words;
  bool loads = is_load(step->op);
  uint8_t* rows[TES_EMU_LANES] = {0};
  for (uint32_t lane = 0; lane < 8U * words->count; lane++) {
    rows[lane] = tes_emu_touch(step, lane, words->spaces[0], tes_emu_address(step, loads, lane), 16,
                               loads ? TES_EMU_LOAD : TES_EMU_STORE);
    if (!rows[lane]) return TES_EMU_FAULT;
  }
  if (!loads) step->warp->now.unfenced_lanes |= step->mask;
  for (uint32_t tile = 0; tile < words->count; tile++) {
    tes_emu_lanes_t* values = tes_emu_element(step, !loads, tile);
    for (uint32_t i = 0; i < 2 * TES_EMU_LANES; i++) {
      tes_emu_place_t place = tes_emu_tile_place(i / 2, i % 2, tes_ptx_has(words, TES_PTX_TRANS));
      uint8_t* element = rows[8 * tile + place.row] + (size_t)2 * place.column;
      uint8_t* half = (uint8_t*)&values->lane[i / 2] + (size_t)2 * (i % 2);
      memcpy(loads ? half : element, loads ? element : half, 2);
    }
  }
  return TES_EMU_DONE;
}

#define NUMBERS (TES_PTX_INTEGERS | TES_PTX_FLOATS)
#define ADDENDS (TES_PTX_TYPE_RANGE(U32, U64) | TES_PTX_TYPE_BIT(S32) | TES_PTX_TYPE_BIT(F32))
#define SPACES "global shared shared::cta shared::cluster "
#define ORDERS "weak volatile relaxed acquire release acq_rel cta cluster gpu sys "
#define HINTS                                                                                \
  "nc ca cg cs lu cv wb wt L1::evict_normal L1::evict_first L1::evict_last L1::no_allocate " \
  "L2::64B L2::128B L2::256B "
#define TILES "sync aligned m8n8 x1 x2 x4 trans shared shared::cta"

const tes_ptx_form_t tes_emu_memory_forms[] = {
    {"ld", 1, NUMBERS, SPACES ORDERS HINTS "v2 v4 local param param::entry", "Da", run_load, 0, 0,
     check_vector},
    {"st", 1, NUMBERS, SPACES ORDERS HINTS "v2 v4 local", "aS", run_store, 0, 0, check_vector},
    {"atom", 1, ADDENDS, SPACES ORDERS "add", "das", run_atomic_add, TES_EMU_PLAIN},
    {"red", 1, ADDENDS, SPACES ORDERS "add", "as", run_atomic_add, TES_EMU_PLAIN},
    {"ldmatrix", 1, TES_PTX_TYPE_BIT(B16), TILES, "Da", run_matrix, 0, TES_PTX_WHOLE_WARP,
     check_vector},
    {"stmatrix", 1, TES_PTX_TYPE_BIT(B16), TILES, "aS", run_matrix, 0, TES_PTX_WHOLE_WARP,
     check_vector},
    {"prefetch", 0, 0, "global param tensormap L1 L2", "a", tes_emu_do_nothing, TES_EMU_PLAIN},
    {0},
};
