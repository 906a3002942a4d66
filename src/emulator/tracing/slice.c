#include "src/emulator/tracing/slice.h"

#include <string.h>

enum { ALL_OPERANDS = 0xff, SOURCES = 0xfe };

static const tes_ptx_instruction_t* instruction_at(const tes_emu_slice_t* slice, uint32_t index) {
  return &slice->kernel->instructions.items[index];
}

static const tes_ptx_operand_t* result_of(const tes_ptx_instruction_t* instruction) {
  static const tes_ptx_operand_t none = {0};
  return instruction->operands[0].is_written ? &instruction->operands[0] : &none;
}

static bool reads_params(const tes_ptx_instruction_t* instruction, tes_emu_duty_t role) {
  return role == TES_EMU_ROLE_LOAD && instruction->words.spaces[0] == TES_PTX_PARAM;
}

bool tes_emu_reads_in_turn(const tes_ptx_instruction_t* instruction, tes_emu_duty_t role) {
  return role == TES_EMU_ROLE_ATOMIC ||
         (role == TES_EMU_ROLE_LOAD && tes_ptx_has(&instruction->words, TES_PTX_STRONG) &&
          instruction->words.spaces[0] != TES_PTX_LOCAL);
}

// --- Origins -------------------------------------------------------------------------------------

tes_emu_origin_t tes_emu_slice_origin(const tes_emu_slice_t* slice, uint32_t index,
                                      unsigned operands) {
  const tes_ptx_instruction_t* instruction = instruction_at(slice, index);
  uint8_t most = TES_EMU_FROM_LAUNCH;
  for (uint32_t i = 0; i < instruction->operand_count; i++) {
    for (uint32_t k = 0; (operands >> i & 1) && k < instruction->operands[i].count; k++) {
      most = TES_MAX(most, slice->origins[instruction->operands[i].slots[k]]);
    }
  }
  return (tes_emu_origin_t)most;
}

static tes_emu_origin_t origin_of_result(const tes_emu_slice_t* slice, uint32_t index) {
  const tes_ptx_instruction_t* instruction = instruction_at(slice, index);
  tes_emu_duty_t role = slice->plans[index].nature.role;
  tes_emu_origin_t origin = TES_MAX(tes_emu_slice_origin(slice, index, SOURCES),
                                    (tes_emu_origin_t)slice->origins[instruction->guard]);
  bool has_floats = false;
  for (int i = 0; i < instruction->words.type_count; i++) {
    has_floats |= tes_ptx_is_float(instruction->words.types[i]);
  }
  if (role == TES_EMU_ROLE_PRODUCT) return TES_EMU_FROM_FLOAT_DATA;
  if (role == TES_EMU_ROLE_ATOMIC ||
      (role == TES_EMU_ROLE_LOAD && !reads_params(instruction, role))) {
    origin = TES_MAX(origin, TES_EMU_FROM_INTEGER_DATA);
  }
  return origin && has_floats ? TES_EMU_FROM_FLOAT_DATA : origin;
}

static bool raise_origins(const tes_emu_slice_t* slice, const uint32_t* slots, size_t count,
                          uint8_t origin) {
  bool has_risen = false;
  for (size_t i = 0; i < count; i++) {
    if (slots[i] == TES_PTX_SINK || slice->origins[slots[i]] >= origin) continue;
    slice->origins[slots[i]] = origin;
    has_risen = true;
  }
  return has_risen;
}

static void find_origins(const tes_emu_slice_t* slice) {
  const tes_ptx_kernel_t* kernel = slice->kernel;
  for (size_t i = 0; i < kernel->slots.count; i++) {
    const tes_ptx_slot_t* slot = &kernel->slots.items[i];
    bool varies = slot->kind == TES_PTX_SPECIAL && tes_ptx_special_varies(slot->value);
    slice->origins[i] = varies ? TES_EMU_FROM_FLOAT_DATA : TES_EMU_FROM_LAUNCH;
  }
  for (bool has_risen = true; has_risen;) {
    has_risen = false;
    for (uint32_t i = 0; i < kernel->instructions.count; i++) {
      const tes_ptx_operand_t* result = result_of(instruction_at(slice, i));
      has_risen |= raise_origins(slice, result->slots, result->count, origin_of_result(slice, i));
      const tes_emu_detour_t* detour = slice->graph.detours[i];
      if (!detour) continue;
      uint8_t origin = slice->origins[instruction_at(slice, i)->guard];
      has_risen |=
          raise_origins(slice, detour->always_writes.items, detour->always_writes.count, origin);
      has_risen |= raise_origins(slice, detour->may_write.items, detour->may_write.count, origin);
    }
  }
}

// --- Backward passes -----------------------------------------------------------------------------

// `live` has a bit for each slot whose present value is wanted.
typedef struct {
  const tes_emu_slice_t* slice;
  uint64_t* live;
  bool has_changed;
} pass_t;

static void want_slot(const pass_t* pass, uint32_t slot) {
  if (slot != TES_PTX_SINK) pass->live[slot / 64] |= (uint64_t)1 << slot % 64;
}

static void want(const pass_t* pass, const tes_ptx_instruction_t* instruction, unsigned operands) {
  for (uint32_t i = 0; i < instruction->operand_count; i++) {
    for (uint32_t k = 0; (operands >> i & 1) && k < instruction->operands[i].count; k++) {
      want_slot(pass, instruction->operands[i].slots[k]);
    }
  }
}

// Whether the result is wanted. The value that it replaces no longer is, unless a guard may keep
// it.
static bool take_result(const pass_t* pass, const tes_ptx_instruction_t* instruction) {
  const tes_ptx_operand_t* result = result_of(instruction);
  bool is_wanted = false;
  for (uint32_t k = 0; k < result->count; k++) {
    uint64_t bit = (uint64_t)1 << result->slots[k] % 64;
    is_wanted |= (pass->live[result->slots[k] / 64] & bit) != 0;
    if (!instruction->guard) pass->live[result->slots[k] / 64] &= ~bit;
  }
  return is_wanted;
}

static void raise_flag(pass_t* pass, bool* flag, bool value) {
  pass->has_changed |= value && !*flag;
  *flag |= value;
}

// The operands that an instruction's result, or what it writes to memory, is made of.
static unsigned find_inputs(const tes_ptx_instruction_t* instruction, tes_emu_duty_t role) {
  bool reads_result = role == TES_EMU_ROLE_PRODUCT || !instruction->operands[0].is_written;
  return reads_result ? ALL_OPERANDS : SOURCES;
}

static bool detour_has(const tes_emu_slice_t* slice, const tes_emu_detour_t* detour, bool stamped) {
  for (size_t i = 0; i < detour->instructions.count; i++) {
    const tes_emu_plan_t* plan = &slice->plans[detour->instructions.items[i]];
    if (stamped ? plan->is_stamped : plan->is_computed) return true;
  }
  return false;
}

// What is the same for all inputs costs the proof's scope nothing, and makes its flaws exact.
static bool needs_guard(const tes_emu_slice_t* slice, uint32_t index) {
  const tes_emu_plan_t* plan = &slice->plans[index];
  const tes_emu_detour_t* detour = slice->graph.detours[index];
  if (slice->origins[instruction_at(slice, index)->guard] == TES_EMU_FROM_LAUNCH) return true;
  if (detour) return detour_has(slice, detour, false);
  return plan->nature.role != TES_EMU_ROLE_ARITHMETIC || plan->nature.is_collective ||
         plan->is_computed;
}

static bool has_registers(const tes_emu_slice_t* slice, const tes_ptx_instruction_t* instruction,
                          unsigned operands) {
  for (uint32_t i = 0; i < instruction->operand_count; i++) {
    if (!(operands >> i & 1) || !instruction->operands[i].count) continue;
    uint32_t slot = instruction->operands[i].slots[0];
    if (slice->kernel->slots.items[slot].kind == TES_PTX_REGISTER) return true;
  }
  return false;
}

static void pass_values(pass_t* pass, uint32_t index) {
  const tes_emu_slice_t* slice = pass->slice;
  const tes_ptx_instruction_t* instruction = instruction_at(slice, index);
  tes_emu_plan_t* plan = &slice->plans[index];
  tes_emu_duty_t role = plan->nature.role;
  bool is_wanted = take_result(pass, instruction) && !tes_emu_reads_in_turn(instruction, role);
  raise_flag(pass, &plan->is_computed, is_wanted || (plan->wishes & TES_EMU_WISH_VALUE));
  raise_flag(pass, &plan->is_guard_computed, needs_guard(slice, index));
  plan->is_steered = plan->is_computed || (plan->wishes & TES_EMU_WISH_STEERING) ||
                     !has_registers(slice, instruction, plan->nature.steering);
  want(pass, instruction,
       plan->nature.control | (plan->is_steered ? plan->nature.steering : 0) |
           (plan->is_computed ? find_inputs(instruction, role) : 0));
  if (plan->is_guard_computed) want_slot(pass, instruction->guard);
}

// What is the same for all inputs is computed rather than stamped, so that warps which come to one
// number from different thread ids agree.
static void pass_stamps(pass_t* pass, uint32_t index) {
  const tes_emu_slice_t* slice = pass->slice;
  const tes_ptx_instruction_t* instruction = instruction_at(slice, index);
  tes_emu_plan_t* plan = &slice->plans[index];
  const tes_emu_detour_t* detour = slice->graph.detours[index];
  if (detour && detour_has(slice, detour, true)) want_slot(pass, instruction->guard);
  bool is_wanted = take_result(pass, instruction);
  if (is_wanted && tes_emu_slice_origin(slice, index, 1) == TES_EMU_FROM_LAUNCH) {
    plan->wishes |= TES_EMU_WISH_VALUE;
    return;
  }
  raise_flag(pass, &plan->is_stamped, is_wanted || (plan->wishes & TES_EMU_WISH_STAMP));
  if (!plan->is_stamped || plan->nature.role == TES_EMU_ROLE_PRODUCT) return;
  want(pass, instruction, find_inputs(instruction, plan->nature.role));
  want_slot(pass, instruction->guard);
}

static size_t count_words(const tes_emu_slice_t* slice) {
  return slice->kernel->slots.count / 64 + 1;
}

static void settle(const tes_emu_slice_t* slice, void (*visit)(pass_t* pass, uint32_t index)) {
  const tes_emu_graph_t* graph = &slice->graph;
  size_t words = count_words(slice);
  tes_arena_t* scratch = tes_arena_create();
  uint64_t* at_start = TES_NEW_ARRAY(scratch, uint64_t, words * graph->blocks.count);
  pass_t pass = {slice, TES_NEW_ARRAY(scratch, uint64_t, words), true};
  while (pass.has_changed) {
    pass.has_changed = false;
    for (size_t i = graph->order.count; i-- > 0;) {
      const tes_emu_basic_block_t* block = &graph->blocks.items[graph->order.items[i]];
      memset(pass.live, 0, words * sizeof *pass.live);
      for (uint32_t s = 0; s < block->successor_count; s++) {
        for (size_t w = 0; w < words; w++) {
          pass.live[w] |= at_start[words * block->successors[s] + w];
        }
      }
      for (uint32_t index = block->end; index-- > block->first;) visit(&pass, index);
      uint64_t* known = &at_start[words * graph->order.items[i]];
      pass.has_changed |= memcmp(known, pass.live, words * sizeof *known) != 0;
      memcpy(known, pass.live, words * sizeof *known);
    }
  }
  tes_arena_destroy(scratch);
}

static void find_idle_stretches(const tes_emu_slice_t* slice) {
  for (size_t b = 0; b < slice->graph.blocks.count; b++) {
    const tes_emu_basic_block_t* block = &slice->graph.blocks.items[b];
    uint32_t end = block->end;
    for (uint32_t index = block->end; index-- > block->first;) {
      tes_emu_plan_t* plan = &slice->plans[index];
      bool is_idle = plan->nature.role == TES_EMU_ROLE_ARITHMETIC && !plan->nature.is_collective &&
                     !plan->is_computed && !plan->is_stamped &&
                     !instruction_at(slice, index)->guard;
      if (!is_idle) end = index;
      plan->idle_end = end;
    }
  }
}

static void find_dead_loads(tes_arena_t* arena, const tes_emu_slice_t* slice) {
  pass_t read = {slice, .live = TES_NEW_ARRAY(arena, uint64_t, count_words(slice))};
  for (uint32_t i = 0; i < slice->kernel->instructions.count; i++) {
    const tes_ptx_instruction_t* instruction = instruction_at(slice, i);
    want(&read, instruction, find_inputs(instruction, slice->plans[i].nature.role));
  }
  for (uint32_t i = 0; i < slice->kernel->instructions.count; i++) {
    const tes_ptx_operand_t* result = result_of(instruction_at(slice, i));
    bool is_dead = slice->plans[i].nature.role == TES_EMU_ROLE_LOAD;
    for (uint32_t k = 0; k < result->count; k++) {
      is_dead &= !(read.live[result->slots[k] / 64] >> result->slots[k] % 64 & 1);
    }
    slice->plans[i].is_dead = is_dead;
  }
}

void tes_emu_slice_update(tes_emu_slice_t* slice) {
  settle(slice, pass_stamps);
  settle(slice, pass_values);
  find_idle_stretches(slice);
}

bool tes_emu_slice_create(tes_arena_t* arena, const tes_ptx_kernel_t* kernel, int64_t max_bytes,
                          tes_emu_slice_t* out_slice) {
  size_t count = kernel->instructions.count;
  tes_emu_nature_t* natures = TES_NEW_ARRAY(arena, tes_emu_nature_t, count + 1);
  *out_slice = (tes_emu_slice_t){kernel, .plans = TES_NEW_ARRAY(arena, tes_emu_plan_t, count + 1),
                                 .origins = TES_NEW_ARRAY(arena, uint8_t, kernel->slots.count)};
  for (size_t i = 0; i < count; i++) {
    out_slice->plans[i].nature = natures[i] = tes_emu_nature_of(&kernel->instructions.items[i]);
  }
  out_slice->graph = tes_emu_graph_create(arena, kernel, natures);
  if ((int64_t)(8 * count_words(out_slice) * out_slice->graph.blocks.count) > max_bytes) {
    return false;
  }
  find_origins(out_slice);
  find_dead_loads(arena, out_slice);
  tes_emu_slice_update(out_slice);
  return true;
}
