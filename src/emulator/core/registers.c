// Each register remembers the last wgmma that named it, and how many fences had come at its last
// ordinary use. It is in flight until that wgmma retires, and fenced once that count has risen.

#include "src/emulator/core/registers.h"

static const tes_ptx_slot_t* slot_at(const tes_emu_step_t* step, uint32_t slot) {
  return &step->cluster->launch.kernel->slots.items[slot];
}

static bool is_in_flight(const tes_emu_step_t* step, uint32_t slot) {
  return step->warp->uses[slot].ticket > step->warp->now.wgmma.retired;
}

static tes_emu_outcome_t fail_in_flight(const tes_emu_step_t* step, uint32_t slot) {
  const tes_emu_register_use_t* use = &step->warp->uses[slot];
  return tes_emu_hazard(step, use->wgmma, "commit this, and wait for its group first",
                        "in flight: %s is %s of the wgmma at line %d, which may still be running",
                        slot_at(step, slot)->name,
                        use->is_accumulator ? "the accumulator" : "operand A",
                        tes_emu_place(step->cluster, use->wgmma).line);
}

tes_emu_outcome_t tes_emu_use_registers(const tes_emu_step_t* step) {
  tes_emu_warp_t* warp = step->warp;
  // Until its first fence, a warp has nothing in flight, and a use would record only zeros.
  if (!warp->uses || !warp->now.wgmma.fences) return TES_EMU_DONE;
  for (uint32_t i = 0; i < step->instruction->operand_count; i++) {
    const tes_ptx_operand_t* operand = &step->instruction->operands[i];
    for (uint32_t j = 0; j < operand->count; j++) {
      uint32_t slot = operand->slots[j];
      tes_emu_register_use_t* use = &warp->uses[slot];
      if (is_in_flight(step, slot) && (use->is_accumulator || operand->is_written)) {
        return fail_in_flight(step, slot);
      }
      *(operand->is_written ? &use->fences_at_write : &use->fences_at_read) =
          warp->now.wgmma.fences;
    }
  }
  return TES_EMU_DONE;
}

void tes_emu_rename_register(const tes_emu_step_t* step, uint32_t to, uint32_t from) {
  tes_emu_register_use_t* uses = step->warp->uses;
  if (!uses) return;
  uses[to] = uses[from];
  if (slot_at(step, from)->kind != TES_PTX_REGISTER) {
    uses[to].fences_at_write = step->warp->now.wgmma.fences;
  }
}

tes_emu_outcome_t tes_emu_claim_registers(const tes_emu_step_t* step, int operand) {
  tes_emu_warp_t* warp = step->warp;
  const tes_ptx_operand_t* registers = &step->instruction->operands[operand];
  bool is_accumulator = registers->is_written;
  uint32_t fences = warp->now.wgmma.fences;
  tes_emu_outcome_t outcome = TES_EMU_DONE;
  bool has_reported = false;
  for (uint32_t i = 0; warp->uses && i < registers->count; i++) {
    uint32_t slot = registers->slots[i];
    tes_emu_register_use_t* use = &warp->uses[slot];
    if (slot_at(step, slot)->kind != TES_PTX_REGISTER) continue;
    bool lacks_fence =
        use->fences_at_write == fences || (is_accumulator && use->fences_at_read == fences);
    bool is_taken = is_in_flight(step, slot) &&
                    (use->is_accumulator != is_accumulator ||
                     (is_accumulator && use->wgmma->words.n != step->instruction->words.n));
    if (!has_reported && (lacks_fence || is_taken)) {
      has_reported = true;
      outcome = lacks_fence
                    ? tes_emu_hazard(step, NULL, NULL,
                                     "missing fence: %s has been used since the last wgmma.fence",
                                     slot_at(step, slot)->name)
                    : fail_in_flight(step, slot);
    }
    use->ticket = warp->now.wgmma.issued;
    use->wgmma = step->instruction;
    use->is_accumulator = is_accumulator;
  }
  return outcome;
}
