// Each test of the code has two bodies: the one that it falls into, and the one that it jumps to.
// The second is empty for a loop, and for a branch without an else.

#include "src/machine/core/tally.h"

// A DMA that has begun since its core last touched a tile.
typedef struct tes_fresh_dma_t {
  const tes_memory_t* semaphores;
  int64_t offset;
  int64_t bytes;
} fresh_dma_t;

static int body_of(const tes_profile_t* profile, const tes_code_t* code, const tes_instr_t* in) {
  if (in->guard == TES_NONE) return 0;
  return profile->first_arms[in->guard] + (in->index >= code->instrs.items[in->guard].target);
}

static bool is_loop_test(const tes_code_t* code, const tes_instr_t* test) {
  return test->loop != TES_NONE && code->loops.items[test->loop].last + 1 == test->target;
}

static bool is_test(const tes_instr_t* in) {
  return in->target > in->index && in->opcode->own != TES_OWN_JUMP;
}

tes_profile_t* tes_code_profile(tes_arena_t* arena, tes_code_t* code) {
  tes_profile_t* profile = code->profile = TES_NEW(arena, tes_profile_t);
  *profile = (tes_profile_t){code->kernel, .arena = arena,
                             .first_arms = TES_NEW_ARRAY(arena, int, code->instrs.count)};
  TES_PUSH(arena, &profile->bodies,
           (tes_profile_body_t){TES_BODY_OF_KERNEL, .loc = &code->kernel->loc});
  for (size_t i = 0; i < code->instrs.count; i++) {
    tes_instr_t* in = &code->instrs.items[i];
    int own = body_of(profile, code, in);
    TES_PUSH(arena, &profile->bodies.items[own].places, in->loc);
    if (!is_test(in)) continue;
    in->has_effect = true;  // so that no slice leaves it out
    profile->first_arms[i] = (int)profile->bodies.count;
    tes_profile_body_kind_t kind = is_loop_test(code, in) ? TES_BODY_OF_LOOP : TES_BODY_OF_ARM;
    TES_PUSH(arena, &profile->bodies, (tes_profile_body_t){kind, in->loc, .parent = own});
    TES_PUSH(arena, &profile->bodies,
             (tes_profile_body_t){TES_BODY_OF_ARM, in->loc, .parent = own});
  }
  return profile;
}

// A run that starts again has a new team, and so starts from zero.
void tes_tally_attach(tes_team_t* team) {
  tes_profile_t* profile = team->code->profile;
  if (!profile) return;
  profile->cores.count = 0;
  for (int i = 0; i < team->core_count; i++) {
    tes_core_profile_t own = {
        team->cores[i].device,
        .passes = TES_NEW_ARRAY(profile->arena, int64_t, profile->bodies.count)};
    TES_PUSH(profile->arena, &profile->cores, own);
  }
  for (int i = 0; i < team->core_count; i++) team->cores[i].profile = &profile->cores.items[i];
}

void tes_tally_test(tes_core_t* core, const tes_instr_t* test, bool falls_through) {
  core->profile->passes[core->team->code->profile->first_arms[test->index] + !falls_through]++;
}

void tes_tally_local_dma(tes_core_t* core, int64_t hbm_bytes, const tes_view_t* semaphore) {
  core->profile->hbm_bytes += hbm_bytes;
  TES_PUSH(core->team->code->profile->arena, &core->profile->fresh,
           (fresh_dma_t){semaphore->memory, semaphore->offset, hbm_bytes});
}

void tes_tally_wait(tes_core_t* core, const tes_view_t* semaphore) {
  tes_core_profile_t* own = core->profile;
  size_t kept = 0;
  for (size_t i = 0; i < own->fresh.count; i++) {
    fresh_dma_t dma = own->fresh.items[i];
    if (dma.semaphores == semaphore->memory && dma.offset == semaphore->offset) {
      own->exposed_bytes += dma.bytes;
    } else {
      own->fresh.items[kept++] = dma;
    }
  }
  own->fresh.count = kept;
}
