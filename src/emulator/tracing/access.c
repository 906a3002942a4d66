// Loads, stores and atomics, and the 8x8 tiles of ldmatrix and stmatrix.

#include "src/emulator/core/layout.h"
#include "src/emulator/tracing/tracer.h"

typedef struct {
  const tes_emu_step_t* step;
  const tes_emu_plan_t* plan;
  const tes_ptx_operand_t* registers;  // that are loaded or stored
  uint32_t width;                      // of one of them in memory
  bool is_tile;
  uint32_t givers;  // the threads that give an address
  tes_emu_extent_t extents[TES_EMU_WARP_SIZE];
} access_t;

#define EACH_GIVER(access, thread) \
  TES_EMU_EACH_ACTIVE(&(tes_emu_step_t){.mask = (access)->givers}, thread)

typedef struct {
  const tes_emu_extent_t* extent;
  uint32_t at;
} byte_t;

// Where in memory one byte of one of a thread's registers is.
static byte_t find_byte(const access_t* access, uint32_t thread, uint32_t element, uint32_t byte) {
  if (!access->is_tile) return (byte_t){&access->extents[thread], element * access->width + byte};
  tes_emu_place_t place = tes_emu_tile_place(
      thread, byte / 2, tes_ptx_has(&access->step->instruction->words, TES_PTX_TRANS));
  return (byte_t){&access->extents[8 * element + place.row], 2U * place.column + byte % 2};
}

// Every byte is at least as bad as `least`.
static void load_flaws(const access_t* access, tes_emu_mark_t least) {
  const tes_emu_step_t* step = access->step;
  for (uint32_t k = 0; k < access->registers->count; k++) {
    tes_emu_damage_t damage = {0};
    TES_EMU_EACH_ACTIVE(step, t) {
      for (uint32_t b = 0; b < access->width; b++) {
        byte_t byte = find_byte(access, t, k, b);
        tes_emu_mark_t mark =
            byte.extent->shadow ? tes_emu_read_mark(step, byte.extent, byte.at) : 0;
        if (!mark && !least) continue;
        bool extends =
            b + 1 == access->width && tes_ptx_is_signed(step->instruction->words.types[0]);
        damage.bits.thread[t] |= (extends ? UINT64_MAX : 0xff) << 8 * b;
        damage.marks[t] = TES_MAX(damage.marks[t], TES_MAX(mark, least));
      }
    }
    tes_emu_write_damage(step, access->registers->slots[k], &damage);
  }
}

static void stamp_loaded(const access_t* access) {
  const tes_emu_step_t* step = access->step;
  for (uint32_t k = 0; k < access->registers->count; k++) {
    TES_EMU_EACH_ACTIVE(step, t) {
      uint64_t stamp = tes_emu_mix(6, tes_emu_index(step));
      for (uint32_t b = 0; b < access->width; b += 2) {
        byte_t byte = find_byte(access, t, k, b);
        stamp = tes_emu_mix(tes_emu_mix(stamp, tes_emu_stamp_at(step, byte.extent)), byte.at);
      }
      tes_emu_element(step, 0, k)->thread[t] = stamp;
    }
  }
}

// The cache behind ld.global.nc may keep what was there before.
static tes_emu_outcome_t require_constant(const tes_emu_step_t* step,
                                          const tes_emu_extent_t* extent) {
  if (!extent->allocation || !extent->allocation->is_written) return TES_EMU_DONE;
  tes_emu_mark_t mark = tes_emu_worst(extent);
  if (mark != TES_EMU_COMPUTED && mark != TES_EMU_SKIPPED) return TES_EMU_DONE;
  return tes_emu_hazard(step, NULL, NULL,
                        "race: this load is not coherent (.nc), but the launch has written these "
                        "bytes of %s; is a pointer const and __restrict__ that should not be?",
                        extent->allocation->array->name);
}

static tes_emu_outcome_t load(const access_t* access) {
  const tes_emu_step_t* step = access->step;
  bool is_cached = tes_ptx_has(&step->instruction->words, TES_PTX_NOT_COHERENT);
  bool has_flaws = false;
  EACH_GIVER(access, t) {
    const tes_emu_extent_t* extent = &access->extents[t];
    if (access->plan->is_computed) TES_EMU_TRY(tes_emu_require_values(step, extent));
    if (is_cached) TES_EMU_TRY(require_constant(step, extent));
    if (extent->allocation && !extent->allocation->has_flaws) continue;
    has_flaws |= tes_emu_is_flaw(tes_emu_worst(extent));
  }
  if (tes_emu_reads_in_turn(step->instruction, TES_EMU_ROLE_LOAD)) {
    load_flaws(access,
               tes_emu_unknown(step,
                               "a volatile or acquiring load, which the schedule may decide; "
                               "locks and spin-waits are not modelled"));
  } else if (has_flaws) {
    load_flaws(access, 0);
  } else {
    tes_emu_clear_result(step);
  }
  if (access->plan->is_stamped && !access->plan->is_computed) stamp_loaded(access);
  return TES_EMU_DONE;
}

static void stamp_stored(const access_t* access, tes_emu_batch_t* batch) {
  const tes_emu_step_t* step = access->step;
  uint64_t hash = tes_emu_mix(batch->contents, tes_emu_index(step));
  EACH_GIVER(access, t) hash = tes_emu_mix(hash, access->extents[t].key);
  for (uint32_t k = 0; k < access->registers->count; k++) {
    TES_EMU_EACH_ACTIVE(step, t) hash = tes_emu_mix(hash, tes_emu_element(step, 1, k)->thread[t]);
  }
  batch->contents = hash;
}

static void store(const access_t* access, tes_emu_batch_t* batch) {
  const tes_emu_step_t* step = access->step;
  EACH_GIVER(access, t) {
    const tes_emu_extent_t* extent = &access->extents[t];
    tes_emu_write_mark(step, extent, 0, extent->size, TES_EMU_GIVEN);
    if (!extent->key) continue;
    *tes_emu_unfenced(step->warp, extent->block ? TES_EMU_FENCED : TES_EMU_FENCED_GLOBAL) |=
        access->is_tile ? step->mask : 1U << t;
  }
  for (uint32_t k = 0; k < access->registers->count; k++) {
    tes_emu_damage_t damage;
    if (!tes_emu_read_damage(step, access->registers->slots[k], &damage)) continue;
    batch->is_unstamped = true;
    TES_EMU_EACH_ACTIVE(step, t) {
      for (uint32_t b = 0; b < access->width; b++) {
        if (!(damage.bits.thread[t] >> 8 * b & 0xff)) continue;
        byte_t byte = find_byte(access, t, k, b);
        tes_emu_write_mark(step, byte.extent, byte.at, 1, damage.marks[t]);
      }
    }
  }
  batch->is_unstamped |= !access->plan->is_stamped;
  if (!batch->is_unstamped) stamp_stored(access, batch);
}

// Once all have come, a sum of integers is the same in every schedule. What other atomics leave may
// not be, and neither is what any of them returns.
static tes_emu_outcome_t update(const access_t* access, int address) {
  const tes_emu_step_t* step = access->step;
  const tes_ptx_instruction_t* instruction = step->instruction;
  bool is_exact = instruction->words.operation == TES_PTX_DO_ADD &&
                  !tes_ptx_is_float(instruction->words.types[0]);
  tes_emu_mark_t marks[TES_EMU_WARP_SIZE] = {0};
  for (uint32_t i = (uint32_t)address + 1; i < instruction->operand_count; i++) {
    for (uint32_t k = 0; k < instruction->operands[i].count; k++) {
      tes_emu_damage_t damage;
      if (!tes_emu_read_damage(step, instruction->operands[i].slots[k], &damage)) continue;
      TES_EMU_EACH_THREAD(t) marks[t] = TES_MAX(marks[t], damage.marks[t]);
    }
  }
  if (address) {
    load_flaws(access,
               tes_emu_unknown(step,
                               "what an atomic returns, which the schedule decides; locks and "
                               "spin-waits are not modelled"));
  }
  tes_emu_stamp_apart(step);
  tes_emu_mark_t least =
      is_exact
          ? 0
          : tes_emu_unknown(step, "what atomics leave in memory, which their order may decide");
  TES_EMU_EACH_ACTIVE(step, t) {
    const tes_emu_extent_t* extent = &access->extents[t];
    if (access->plan->is_computed) TES_EMU_TRY(tes_emu_require_values(step, extent));
    tes_emu_mark_t mark = TES_MAX(marks[t], least);
    bool keeps_flaws = instruction->words.operation &&
                       instruction->words.operation != TES_PTX_DO_EXCH &&
                       tes_emu_is_flaw(tes_emu_worst(extent));
    for (uint32_t b = 0; keeps_flaws && b < extent->size; b++) {
      mark = TES_MAX(mark, tes_emu_read_mark(step, extent, b));
    }
    tes_emu_write_mark(step, extent, 0, extent->size, mark);
    if (!extent->key) continue;
    *tes_emu_unfenced(step->warp, extent->block ? TES_EMU_FENCED : TES_EMU_FENCED_GLOBAL) |= 1U
                                                                                             << t;
  }
  return TES_EMU_DONE;
}

static tes_emu_batch_kind_t find_kind(const tes_emu_nature_t* nature) {
  if (nature->role == TES_EMU_ROLE_LOAD) {
    return nature->is_atomic ? TES_EMU_BATCH_ATOMIC_LOAD : TES_EMU_BATCH_LOAD;
  }
  return nature->is_atomic ? TES_EMU_BATCH_ATOMIC : TES_EMU_BATCH_STORE;
}

tes_emu_outcome_t tes_emu_follow_access(const tes_emu_step_t* step) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  const tes_ptx_words_t* words = &instruction->words;
  int address = instruction->operands[0].is_written;
  access_t access;
  access.step = step;
  access.plan = tes_emu_plan(step);
  access.registers = &instruction->operands[!address];
  access.is_tile = access.plan->nature.is_collective;
  access.width = access.is_tile ? 4 : (uint32_t)tes_ptx_bits(words->types[0]) / 8;
  access.givers =
      access.is_tile ? UINT32_MAX >> (TES_EMU_WARP_SIZE - 8 * words->count) : step->mask;
  tes_emu_duty_t role = access.plan->nature.role;
  tes_emu_batch_t* batch = tes_emu_batch(step, find_kind(&access.plan->nature));
  EACH_GIVER(&access, t) {
    TES_EMU_TRY(tes_emu_locate(step, t, words->spaces[0], tes_emu_address(step, address, t),
                               access.is_tile ? 16 : access.width * words->count,
                               &access.extents[t]));
    if (!access.plan->is_dead) TES_EMU_TRY(tes_emu_batch_add(step, batch, &access.extents[t]));
  }
  if (access.plan->is_dead) return TES_EMU_DONE;
  batch->is_narrow |= access.plan->nature.is_atomic && tes_ptx_has(words, TES_PTX_NARROW);
  if (role == TES_EMU_ROLE_LOAD) return load(&access);
  if (role == TES_EMU_ROLE_ATOMIC) return update(&access, address);
  store(&access, batch);
  return TES_EMU_DONE;
}

// Any other instruction that reads memory reads control there, as a copy does its tensor map.
static tes_emu_outcome_t follow_touch(const tes_emu_step_t* step, const tes_emu_extent_t* extent,
                                      tes_emu_intent_t intent) {
  tes_emu_batch_t* batch =
      tes_emu_batch(step, intent == TES_EMU_LOAD ? TES_EMU_BATCH_LOAD : TES_EMU_BATCH_STORE);
  batch->is_unstamped = true;
  TES_EMU_TRY(tes_emu_batch_add(step, batch, extent));
  if (intent != TES_EMU_STORE) TES_EMU_TRY(tes_emu_require_values(step, extent));
  for (uint32_t b = 0; intent != TES_EMU_STORE && b < extent->size; b++) {
    tes_emu_mark_t mark = tes_emu_read_mark(step, extent, b);
    if (mark) return tes_emu_fail_on_flaw(step, mark, "a tensor map");
  }
  if (intent == TES_EMU_LOAD) return TES_EMU_DONE;
  tes_emu_write_mark(step, extent, 0, extent->size, TES_EMU_GIVEN);
  tes_emu_trace_assume(step, "a tensor map that the kernel makes is fenced before it is used");
  return TES_EMU_DONE;
}

uint8_t* tes_emu_trace_touch(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                             uint64_t address, uint32_t size, tes_emu_intent_t intent) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_extent_t extent;
  if (tes_emu_locate(step, thread, space, address, size, &extent) != TES_EMU_DONE) return NULL;
  if (!tracer->is_accounted && follow_touch(step, &extent, intent) != TES_EMU_DONE) return NULL;
  return tes_emu_values_at(tracer, &extent, intent != TES_EMU_LOAD);
}
