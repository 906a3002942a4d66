// Tensor maps that a kernel makes or changes for itself.

#include <string.h>

#include "src/emulator/core/memory.h"
#include "src/emulator/instructions/forms.h"

static const char* check_dimension(const tes_ptx_instruction_t* instruction) {
  bool is_stride = instruction->form->variant == TES_EMU_MAP_STRIDE;
  bool exists = (uint64_t)instruction->operands[1].number < (uint64_t)TES_EMU_MAX_RANK - is_stride;
  return exists ? NULL : "a tensor map has five dimensions, and four strides";
}

static tes_emu_outcome_t replace(const tes_emu_step_t* step, uint32_t thread) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  tes_ptx_space_t space = instruction->words.spaces[0];
  uint64_t address = tes_emu_address(step, 0, thread);
  uint8_t* bytes = tes_emu_touch(step, thread, space, address, TES_EMU_MAP_BYTES, TES_EMU_LOAD);
  if (!bytes) return TES_EMU_FAULT;
  uint64_t value = tes_emu_in(step, (int)instruction->operand_count - 1)[thread];
  if (instruction->words.types[0] == TES_PTX_B32) value = (uint32_t)value;
  uint32_t dimension =
      instruction->operand_count == 3 ? (uint32_t)instruction->operands[1].number : 0;
  tes_emu_tensor_map_t map;
  memcpy(&map, bytes, sizeof map);
  if (!tes_emu_replace_field(&map, (tes_emu_map_field_t)instruction->form->variant, dimension,
                             value)) {
    return TES_EMU_FAIL_AS(
        step, INCONCLUSIVE,
        "the emulator changes only a tensor map or 128 zeros, and the address holds neither");
  }
  bytes = tes_emu_touch(step, thread, space, address, TES_EMU_MAP_BYTES, TES_EMU_STORE);
  if (!bytes) return TES_EMU_FAULT;
  memset(bytes, 0, TES_EMU_MAP_BYTES);
  memcpy(bytes, &map, sizeof map);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_replace(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) TES_EMU_TRY(replace(step, thread));
  return TES_EMU_DONE;
}

static const char* check_publish(const tes_ptx_instruction_t* instruction) {
  return instruction->operands[2].number == TES_EMU_MAP_BYTES ? NULL : "the size must be 128";
}

// Once a map is published it is finished, so here is the place to say what is wrong with it.
static tes_emu_outcome_t judge(const tes_emu_step_t* step, const uint8_t* bytes) {
  tes_emu_tensor_map_t map;
  memcpy(&map, bytes, sizeof map);
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_status_t status = tes_emu_check_map(&diag, &map);
  tes_verdict_t kind = status == TES_INCONCLUSIVE ? TES_VERDICT_INCONCLUSIVE : TES_VERDICT_BOUNDS;
  if (status != TES_OK) tes_emu_report_as(step, kind, "%s", diag.messages.items[0].text);
  tes_arena_destroy(diag.arena);
  return status == TES_OK ? TES_EMU_DONE : TES_EMU_FAULT;
}

// The warp makes one copy between all its threads.
static tes_emu_outcome_t run_publish(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  uint32_t thread = (uint32_t)__builtin_ctz(step->mask);
  const uint8_t* from =
      tes_emu_touch(step, thread, words->spaces[1], tes_emu_address(step, 1, thread),
                    TES_EMU_MAP_BYTES, TES_EMU_LOAD);
  if (!from) return TES_EMU_FAULT;
  uint8_t map[TES_EMU_MAP_BYTES];
  memcpy(map, from, sizeof map);
  TES_EMU_TRY(judge(step, map));
  uint8_t* to = tes_emu_touch(step, thread, words->spaces[0], tes_emu_address(step, 0, thread),
                              TES_EMU_MAP_BYTES, TES_EMU_STORE);
  if (!to) return TES_EMU_FAULT;
  memcpy(to, map, sizeof map);
  return TES_EMU_DONE;
}

#define REPLACE(name, type, field)                                                       \
  "tensormap.replace.tile." name, 1, TES_PTX_TYPE_BIT(type), "global shared::cta b1024", \
      .run = run_replace, .variant = TES_EMU_MAP_##field
#define OF_THE_MAP .operands = OPERANDS(ADDRESS, SRC)
#define OF_A_DIMENSION .operands = OPERANDS(ADDRESS, LITERAL, SRC), .check = check_dimension

const tes_ptx_form_t tes_emu_map_forms[] = {
    {REPLACE("global_address", B64, BASE), OF_THE_MAP},
    {REPLACE("rank", B32, RANK), OF_THE_MAP},
    {REPLACE("elemtype", B32, ELEMENT), OF_THE_MAP},
    {REPLACE("interleave_layout", B32, INTERLEAVE), OF_THE_MAP},
    {REPLACE("swizzle_mode", B32, SWIZZLE), OF_THE_MAP},
    {REPLACE("fill_mode", B32, FILL), OF_THE_MAP},
    {REPLACE("box_dim", B32, BOX), OF_A_DIMENSION},
    {REPLACE("global_dim", B32, SIZE), OF_A_DIMENSION},
    {REPLACE("global_stride", B64, STRIDE), OF_A_DIMENSION},
    {REPLACE("element_stride", B32, STEP), OF_A_DIMENSION},
    {"tensormap.cp_fenceproxy", 0, 0,
     "global shared::cta tensormap::generic release cta cluster gpu sys sync aligned",
     OPERANDS(ADDRESS, ADDRESS, LITERAL), .run = run_publish, .traits = TES_PTX_WHOLE_WARP,
     .check = check_publish},
    {0},
};
