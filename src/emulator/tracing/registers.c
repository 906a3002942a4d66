// Follows flaws through arithmetic, bit by bit, and stamps results that are not computed.

#include <string.h>

#include "src/emulator/tracing/tracer.h"

// The most slots of an instruction that routes bits: a vector of four, and five more operands.
enum { MAX_ROUTED = 16 };

void tes_emu_reset_registers(tes_emu_tracer_t* tracer, tes_emu_lane_t* lane) {
  for (size_t i = 0; i < tracer->kernel->slots.count; i++) {
    const tes_ptx_slot_t* slot = &tracer->kernel->slots.items[i];
    uint32_t unwritten = slot->kind == TES_PTX_REGISTER ? UINT32_MAX : 0;
    lane->health[i] = (tes_emu_health_t){unwritten, unwritten};
    if (slot->kind != TES_PTX_SPECIAL || !tes_ptx_special_varies(slot->value)) continue;
    tes_emu_mark_t mark = tes_emu_flaws_make(&tracer->flaws, TES_EMU_UNKNOWN, tracer->sites.items,
                                             tes_ptx_special_name(slot->value));
    lane->health[i].flawed = UINT32_MAX;
    TES_EMU_EACH_THREAD(t) {
      lane->damage[i].bits.thread[t] = UINT64_MAX;
      lane->damage[i].marks[t] = mark;
    }
  }
}

bool tes_emu_read_damage(const tes_emu_step_t* step, uint32_t slot, tes_emu_damage_t* out_damage) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  const tes_emu_lane_t* lane = tes_emu_lane(step);
  uint32_t flawed = lane->health[slot].flawed & step->mask;
  uint32_t unwritten = lane->health[slot].unwritten & step->mask;
  if (!flawed) return false;
  tes_emu_mark_t poison =
      unwritten ? tes_emu_flaws_make(&tracer->flaws, TES_EMU_POISONED,
                                     &tracer->sites.items[tes_emu_site(step)], "a register")
                : 0;
  *out_damage = (tes_emu_damage_t){0};
  TES_EMU_EACH_THREAD(t) {
    if (!(flawed >> t & 1)) continue;
    bool is_unwritten = unwritten >> t & 1;
    out_damage->bits.thread[t] = is_unwritten ? UINT64_MAX : lane->damage[slot].bits.thread[t];
    out_damage->marks[t] = is_unwritten ? poison : lane->damage[slot].marks[t];
  }
  return true;
}

void tes_emu_write_damage(const tes_emu_step_t* step, uint32_t slot,
                          const tes_emu_damage_t* damage) {
  const tes_emu_lane_t* lane = tes_emu_lane(step);
  tes_emu_health_t* health = &lane->health[slot];
  health->flawed &= ~step->mask;
  health->unwritten &= ~step->mask;
  if (!damage) return;
  TES_EMU_EACH_ACTIVE(step, t) {
    if (!damage->bits.thread[t]) continue;
    health->flawed |= 1U << t;
    lane->damage[slot].bits.thread[t] = damage->bits.thread[t];
    lane->damage[slot].marks[t] = damage->marks[t];
  }
}

void tes_emu_forget(const tes_emu_step_t* step, uint32_t slot, const char* text) {
  tes_emu_damage_t damage = {0};
  tes_emu_mark_t mark = tes_emu_unknown(step, text);
  tes_emu_read_damage(step, slot, &damage);
  TES_EMU_EACH_THREAD(t) {
    damage.bits.thread[t] = UINT64_MAX;
    damage.marks[t] = TES_MAX(damage.marks[t], mark);
  }
  tes_emu_write_damage(step, slot, &damage);
}

void tes_emu_clear_result(const tes_emu_step_t* step) {
  const tes_ptx_operand_t* result = &step->instruction->operands[0];
  for (uint32_t k = 0; result->is_written && k < result->count; k++) {
    tes_emu_write_damage(step, result->slots[k], NULL);
  }
}

static tes_emu_mark_t worst_of(const tes_emu_damage_t* damage) {
  tes_emu_mark_t worst = 0;
  TES_EMU_EACH_THREAD(t) worst = TES_MAX(worst, damage->marks[t]);
  return worst;
}

tes_emu_outcome_t tes_emu_require_sound(const tes_emu_step_t* step, uint32_t slot,
                                        const char* what) {
  tes_emu_damage_t damage;
  if (!(tes_emu_lane(step)->health[slot].flawed & step->mask)) return TES_EMU_DONE;
  tes_emu_read_damage(step, slot, &damage);
  return tes_emu_fail_on_flaw(step, worst_of(&damage), what);
}

// --- Flaws through arithmetic --------------------------------------------------------------------

// Adds a slot's flaws to `sum`.
static void gather(const tes_emu_step_t* step, uint32_t slot, tes_emu_damage_t* sum) {
  tes_emu_damage_t damage;
  if (!tes_emu_read_damage(step, slot, &damage)) return;
  TES_EMU_EACH_THREAD(t) {
    sum->bits.thread[t] |= damage.bits.thread[t];
    sum->marks[t] = TES_MAX(sum->marks[t], damage.marks[t]);
  }
}

static tes_emu_damage_t gather_operands(const tes_emu_step_t* step, unsigned operands) {
  tes_emu_damage_t sum = {0};
  for (uint32_t i = 1; i < step->instruction->operand_count; i++) {
    const tes_ptx_operand_t* operand = &step->instruction->operands[i];
    for (uint32_t k = 0; (operands >> i & 1) && k < operand->count; k++) {
      gather(step, operand->slots[k], &sum);
    }
  }
  return sum;
}

static void spread(tes_emu_damage_t* damage) {
  TES_EMU_EACH_THREAD(t) damage->bits.thread[t] = damage->bits.thread[t] ? UINT64_MAX : 0;
}

static uint64_t low_bits(int count) { return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX; }

static bool is_known(const tes_emu_step_t* step, int operand) {
  uint32_t slot = step->instruction->operands[operand].slots[0];
  return tes_emu_plan(step)->is_computed ||
         step->cluster->launch.kernel->slots.items[slot].kind == TES_PTX_LITERAL;
}

// A sound 0 decides a bit of an `and`, and a sound 1 a bit of an `or`.
static void absorb(const tes_emu_step_t* step, tes_emu_damage_t* damage) {
  bool is_or = tes_streq(step->instruction->form->name, "or");
  if (!is_or && !tes_streq(step->instruction->form->name, "and")) return;
  for (int i = 1; i <= 2; i++) {
    if (!is_known(step, i)) continue;
    tes_emu_damage_t own = gather_operands(step, 1U << i);
    uint64_t flip = is_or != step->instruction->operands[i].is_negated ? UINT64_MAX : 0;
    TES_EMU_EACH_THREAD(t) {
      damage->bits.thread[t] &= (tes_emu_in(step, i)[t] ^ flip) | own.bits.thread[t];
    }
  }
}

// Of a conversion's two sources, the first goes to the high half.
static void spread_by_half(const tes_emu_step_t* step, tes_emu_damage_t* damage) {
  const uint64_t low = 0xffff;
  const uint64_t high = low << 16;
  bool packs = step->instruction->words.type_count == 2;
  tes_emu_damage_t first = packs ? gather_operands(step, 1U << 1) : *damage;
  tes_emu_damage_t second = packs ? gather_operands(step, 1U << 2) : *damage;
  TES_EMU_EACH_THREAD(t) {
    damage->bits.thread[t] = (first.bits.thread[t] & (packs ? UINT64_MAX : high) ? high : 0) |
                             (second.bits.thread[t] & (packs ? UINT64_MAX : low) ? low : 0);
  }
}

// Runs the instruction on a copy of its operands that has flawed bits in the place of values. That
// gives the flawed bits of each element of the result, in the first slots.
static void route(const tes_emu_step_t* step, tes_emu_values_t slots[MAX_ROUTED]) {
  uint32_t numbers[MAX_ROUTED];
  tes_ptx_instruction_t instruction = *step->instruction;
  uint32_t count = 0;
  for (uint32_t i = 0; i < instruction.operand_count; i++) {
    tes_ptx_operand_t* operand = &instruction.operands[i];
    bool steers = tes_emu_plan(step)->nature.steering >> i & 1;
    for (uint32_t k = 0; k < operand->count; k++, count++) {
      tes_emu_damage_t damage = {0};
      if (i && !steers) tes_emu_read_damage(step, operand->slots[k], &damage);
      slots[count] = steers ? step->warp->slots[operand->slots[k]] : damage.bits;
      numbers[count] = count;
    }
    operand->slots = &numbers[count - operand->count];
    operand->is_negated &= steers;
  }
  tes_emu_warp_t warp = {.block = step->warp->block, .slots = slots};
  tes_emu_step_t trial = {step->cluster, &warp, &instruction, .mask = step->mask};
  instruction.form->run(&trial);
}

// Without its steering operands an instruction spreads flaws. They are wished for, unless that
// would take the kernel's real work.
static bool can_route(const tes_emu_step_t* step) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  const tes_emu_plan_t* plan = tes_emu_plan(step);
  uint32_t index = tes_emu_index(step);
  if (plan->nature.flow != TES_EMU_ROUTES) return false;
  if (!plan->is_steered && tes_emu_slice_origin(&tracer->slice, index, plan->nature.steering) <
                               TES_EMU_FROM_FLOAT_DATA) {
    tes_emu_wish(tracer, index, TES_EMU_WISH_STEERING);
  }
  return plan->is_steered;
}

// `maybe` has the flaws of the guard that is not computed; NULL if the threads surely write.
static void write_result(const tes_emu_step_t* step, uint32_t slot, tes_emu_damage_t damage,
                         const tes_emu_damage_t* maybe) {
  if (maybe) {
    gather(step, slot, &damage);
    TES_EMU_EACH_THREAD(t) {
      damage.bits.thread[t] |= maybe->bits.thread[t];
      damage.marks[t] = TES_MAX(damage.marks[t], maybe->marks[t]);
    }
  }
  tes_emu_write_damage(step, slot, &damage);
}

static void follow_flaws(const tes_emu_step_t* step, const tes_emu_damage_t* maybe) {
  const tes_emu_nature_t* nature = &tes_emu_plan(step)->nature;
  const tes_ptx_operand_t* result = &step->instruction->operands[0];
  tes_emu_damage_t damage = gather_operands(step, UINT32_MAX);
  tes_emu_mark_t worst = worst_of(&damage);
  if (nature->is_collective) TES_EMU_EACH_THREAD(t) damage.marks[t] = worst;
  int width = tes_ptx_bits(step->instruction->words.types[0]);
  if (worst && can_route(step)) {
    tes_emu_values_t slots[MAX_ROUTED];
    route(step, slots);
    tes_emu_damage_t steering = gather_operands(step, nature->steering);
    uint64_t kept = low_bits(result->is_vector ? width / (int)result->count : width);
    for (uint32_t k = 0; k < result->count; k++) {
      // The second of a pair is a shuffle's predicate, which the value has no part in.
      if (k && !result->is_vector) kept = 0;
      TES_EMU_EACH_THREAD(t) {
        damage.bits.thread[t] = steering.bits.thread[t] ? UINT64_MAX : slots[k].thread[t] & kept;
      }
      write_result(step, result->slots[k], damage, maybe);
    }
    return;
  }
  if (nature->is_collective) {
    TES_EMU_EACH_THREAD(t) damage.bits.thread[t] = worst ? UINT64_MAX : 0;
  } else if (nature->flow == TES_EMU_BY_BIT) {
    absorb(step, &damage);
    TES_EMU_EACH_THREAD(t) damage.bits.thread[t] &= low_bits(width);
  } else if (nature->flow == TES_EMU_BY_HALF) {
    spread_by_half(step, &damage);
  } else {
    spread(&damage);
  }
  for (uint32_t k = 0; k < result->count; k++) write_result(step, result->slots[k], damage, maybe);
}

// --- Stamps --------------------------------------------------------------------------------------

static void mix_slot(const tes_emu_step_t* step, uint32_t slot, tes_emu_values_t* stamps) {
  const uint64_t* values = step->warp->slots[slot].thread;
  TES_EMU_EACH_THREAD(t) stamps->thread[t] = tes_emu_mix(stamps->thread[t], values[t]);
}

static void write_stamp(const tes_emu_step_t* step, uint32_t slot, tes_emu_values_t stamps,
                        bool keeps_old) {
  if (keeps_old) mix_slot(step, slot, &stamps);
  TES_EMU_EACH_ACTIVE(step, t)
  step->warp->slots[slot].thread[t] = tes_emu_mix(stamps.thread[t], slot);
}

static void stamp(const tes_emu_step_t* step, bool is_sure) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  tes_emu_values_t stamps;
  TES_EMU_EACH_THREAD(t) stamps.thread[t] = tes_emu_mix(1, tes_emu_index(step));
  for (uint32_t i = 1; i < instruction->operand_count; i++) {
    const tes_ptx_operand_t* operand = &instruction->operands[i];
    for (uint32_t k = 0; k < operand->count; k++) mix_slot(step, operand->slots[k], &stamps);
  }
  if (!is_sure) mix_slot(step, instruction->guard, &stamps);
  if (tes_emu_plan(step)->nature.is_collective) {
    uint64_t all = step->mask;
    TES_EMU_EACH_ACTIVE(step, t) all = tes_emu_mix(all, stamps.thread[t]);
    TES_EMU_EACH_THREAD(t) stamps.thread[t] = tes_emu_mix(all, t);
  }
  for (uint32_t k = 0; k < instruction->operands[0].count; k++) {
    write_stamp(step, instruction->operands[0].slots[k], stamps, !is_sure);
  }
}

void tes_emu_stamp_apart(const tes_emu_step_t* step) {
  const tes_emu_plan_t* plan = tes_emu_plan(step);
  const tes_ptx_operand_t* result = &step->instruction->operands[0];
  if (!plan->is_stamped || plan->is_computed || !result->is_written) return;
  tes_emu_values_t stamps;
  TES_EMU_EACH_THREAD(t) stamps.thread[t] = tes_emu_mix(2, ++tes_emu_tracer(step)->unique);
  for (uint32_t k = 0; k < result->count; k++) write_stamp(step, result->slots[k], stamps, false);
}

// --- Instructions and detours --------------------------------------------------------------------

void tes_emu_follow_arithmetic(const tes_emu_step_t* step) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  const tes_emu_plan_t* plan = tes_emu_plan(step);
  tes_emu_health_t* health = tes_emu_lane(step)->health;
  bool is_sure = !instruction->guard || plan->is_guard_computed;
  uint32_t flawed = 0;
  for (uint32_t i = 1; i < instruction->operand_count; i++) {
    const tes_ptx_operand_t* operand = &instruction->operands[i];
    for (uint32_t k = 0; k < operand->count; k++) flawed |= health[operand->slots[k]].flawed;
  }
  if (!is_sure) {
    tes_emu_damage_t guard = {0};
    gather(step, instruction->guard, &guard);
    spread(&guard);
    follow_flaws(step, &guard);
  } else if ((flawed & step->mask) && plan->nature.flow == TES_EMU_BY_ROW) {
    tes_emu_follow_mma(step);
  } else if (flawed & step->mask) {
    follow_flaws(step, NULL);
  } else {
    for (uint32_t k = 0; k < instruction->operands[0].count; k++) {
      tes_emu_health_t* result = &health[instruction->operands[0].slots[k]];
      *result = (tes_emu_health_t){result->flawed & ~step->mask, result->unwritten & ~step->mask};
    }
  }
  if (plan->is_stamped && !plan->is_computed) stamp(step, is_sure);
}

static void stamp_detour(const tes_emu_step_t* step, const tes_emu_detour_t* detour) {
  tes_emu_values_t stamps;
  TES_EMU_EACH_THREAD(t) stamps.thread[t] = tes_emu_mix(3, tes_emu_index(step));
  for (size_t i = 0; i < detour->reads.count; i++) mix_slot(step, detour->reads.items[i], &stamps);
  for (size_t i = 0; i < detour->always_writes.count; i++) {
    write_stamp(step, detour->always_writes.items[i], stamps, false);
  }
  for (size_t i = 0; i < detour->may_write.count; i++) {
    write_stamp(step, detour->may_write.items[i], stamps, true);
  }
}

void tes_emu_follow_detour(const tes_emu_step_t* step, const tes_emu_detour_t* detour) {
  const tes_emu_health_t* health = tes_emu_lane(step)->health;
  tes_emu_damage_t damage = {0};
  for (size_t i = 0; i < detour->reads.count; i++) gather(step, detour->reads.items[i], &damage);
  bool is_sound = !worst_of(&damage);
  spread(&damage);
  for (size_t i = 0; i < detour->always_writes.count; i++) {
    tes_emu_write_damage(step, detour->always_writes.items[i], is_sound ? NULL : &damage);
  }
  for (size_t i = 0; i < detour->may_write.count; i++) {
    uint32_t slot = detour->may_write.items[i];
    tes_emu_step_t written = *step;  // what may have stayed unwritten counts as that
    written.mask &= ~health[slot].unwritten;
    if (!is_sound && written.mask) write_result(&written, slot, damage, &damage);
  }
  if (tes_emu_tracer(step)->has_stamps) stamp_detour(step, detour);
}
