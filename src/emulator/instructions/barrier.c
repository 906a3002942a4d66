// Named barriers, the cluster's barrier, mbarriers and fences.

#include "src/emulator/core/transfer.h"
#include "src/emulator/instructions/forms.h"

enum { ARRIVE, ARRIVE_AND_WAIT };

static bool is_relaxed(const tes_emu_step_t* step) {
  return tes_ptx_has(&step->instruction->words, TES_PTX_RELAXED);
}

static bool has_cluster_scope(const tes_emu_step_t* step) {
  return tes_ptx_has(&step->instruction->words, TES_PTX_WIDE) && !is_relaxed(step);
}

// Named barriers count warps. One with no thread count needs every warp that has not exited.
static tes_emu_outcome_t run_named(tes_emu_step_t* step) {
  tes_emu_progress_t* now = &step->warp->now;
  tes_emu_block_t* block = step->warp->block;
  uint32_t name = (uint32_t)tes_emu_uniform(step, 0);
  uint32_t threads = step->instruction->operand_count > 1 ? (uint32_t)tes_emu_uniform(step, 1)
                                                          : block->live_warps * TES_EMU_WARP_SIZE;
  if (name >= TES_EMU_NAMED_BARRIERS || !threads || threads % TES_EMU_WARP_SIZE) {
    return TES_EMU_FAIL(step,
                        "barrier %u for %u threads: there are barriers 0 to 15, each for a "
                        "multiple of 32 threads",
                        name, threads);
  }
  tes_emu_barrier_t* barrier = &block->named[name];
  if (!now->is_at_barrier) {
    tes_emu_release(step, barrier, true, false);
    barrier->arrived += TES_EMU_WARP_SIZE;
    now->barrier_phase = barrier->phase;
    now->is_at_barrier = step->instruction->form->variant == ARRIVE_AND_WAIT;
  }
  if (barrier->phase == now->barrier_phase && barrier->arrived >= threads) {
    tes_emu_end_phase(step->cluster, barrier);
  }
  if (!now->is_at_barrier) return TES_EMU_DONE;
  if (barrier->phase == now->barrier_phase) return TES_EMU_BLOCKED;
  now->is_at_barrier = false;
  tes_emu_acquire(step, barrier, false);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_cluster_arrive(tes_emu_step_t* step) {
  tes_emu_progress_t* now = &step->warp->now;
  if (now->cluster_arrivals != now->cluster_waits) {
    return TES_EMU_FAIL(step, "a second barrier.cluster.arrive comes before barrier.cluster.wait");
  }
  now->cluster_arrivals++;
  tes_emu_release(step, &step->cluster->barrier, false, !is_relaxed(step));
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_cluster_wait(tes_emu_step_t* step) {
  tes_emu_cluster_t* cluster = step->cluster;
  tes_emu_progress_t* now = &step->warp->now;
  if (cluster->barrier.phase == now->cluster_waits) {
    for (uint32_t id = 0; id < cluster->warp_count; id++) {
      const tes_emu_progress_t* other = &cluster->warps[id].now;
      if (other->live && other->cluster_arrivals <= now->cluster_waits) return TES_EMU_BLOCKED;
    }
    tes_emu_end_phase(cluster, &cluster->barrier);
  }
  now->cluster_waits++;
  tes_emu_acquire(step, &cluster->barrier, true);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t find_place(const tes_emu_step_t* step, int operand, uint32_t thread,
                                    tes_emu_shared_t* out_place) {
  return tes_emu_find_shared(step, step->instruction->words.spaces[0],
                             tes_emu_address(step, operand, thread), 8, 8, out_place);
}

static tes_emu_outcome_t find(const tes_emu_step_t* step, int operand, uint32_t thread,
                              tes_emu_mbarrier_t** out_mbarrier) {
  tes_emu_shared_t place;
  TES_EMU_TRY(find_place(step, operand, thread, &place));
  return tes_emu_find_mbarrier(step, place, out_mbarrier);
}

// mbarrier.init, and mbarrier.inval, which has no count.
static tes_emu_outcome_t run_init(tes_emu_step_t* step) {
  bool has_count = step->instruction->operand_count > 1;
  TES_EMU_EACH_ACTIVE(step, thread) {
    uint32_t count = has_count ? (uint32_t)tes_emu_in(step, 1)[thread] : 0;
    if (has_count && !count) return TES_EMU_FAIL(step, "an mbarrier's count must be at least 1");
    tes_emu_shared_t place;
    TES_EMU_TRY(find_place(step, 0, thread, &place));
    TES_EMU_TRY(tes_emu_init_mbarrier(step, place, count));
  }
  return TES_EMU_DONE;
}

enum { COUNTS_ARRIVALS, COUNTS_BYTES };

// The state that an arrival returns is the number of its phase.
static tes_emu_outcome_t run_arrive(tes_emu_step_t* step) {
  bool counts_bytes = step->instruction->form->variant == COUNTS_BYTES;
  const tes_emu_mbarrier_t* released = NULL;
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_mbarrier_t* mbarrier = NULL;
    tes_emu_shared_t place;
    TES_EMU_TRY(find_place(step, 1, thread, &place));
    TES_EMU_TRY(tes_emu_find_mbarrier(step, place, &mbarrier));
    uint32_t amount =
        step->instruction->operand_count > 2 ? (uint32_t)tes_emu_in(step, 2)[thread] : 1;
    if (mbarrier != released) {
      tes_emu_release(step, &mbarrier->barrier, place.block == step->warp->block,
                      has_cluster_scope(step));
    }
    released = mbarrier;
    tes_emu_element(step, 0, 0)->thread[thread] = mbarrier->barrier.phase;
    TES_EMU_TRY(
        tes_emu_signal(step, mbarrier, counts_bytes ? amount : 0, counts_bytes ? 1 : amount));
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_expect(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_mbarrier_t* mbarrier = NULL;
    TES_EMU_TRY(find(step, 0, thread, &mbarrier));
    TES_EMU_TRY(tes_emu_signal(step, mbarrier, (uint32_t)tes_emu_in(step, 1)[thread], 0));
  }
  return TES_EMU_DONE;
}

// try_wait and test_wait. On a card they may give false at any time, and a kernel loops. Here they
// block instead, and give false only when the scheduler finds that nothing else can run.
static tes_emu_outcome_t run_wait(tes_emu_step_t* step) {
  tes_emu_progress_t* now = &step->warp->now;
  const tes_emu_mbarrier_t* acquired = NULL;
  tes_emu_values_t passes = {0};
  now->awaited = NULL;
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_mbarrier_t* mbarrier = NULL;
    TES_EMU_TRY(find(step, 1, thread, &mbarrier));
    passes.thread[thread] = (mbarrier->barrier.phase ^ tes_emu_in(step, 2)[thread]) & 1;
    if (!passes.thread[thread]) {
      now->awaited = mbarrier;
      if (now->time_outs == step->cluster->time_outs) return TES_EMU_BLOCKED;
    } else if (mbarrier != acquired) {
      tes_emu_acquire(step, &mbarrier->barrier, has_cluster_scope(step));
      acquired = mbarrier;
    }
  }
  now->time_outs = step->cluster->time_outs;
  now->awaited = NULL;
  return tes_emu_out(step, 0, &passes);
}

static tes_emu_outcome_t run_proxy_fence(tes_emu_step_t* step) {
  if (step->instruction->words.spaces[0] != TES_PTX_GLOBAL) tes_emu_fence_proxy(step);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_fence(tes_emu_step_t* step) {
  if (has_cluster_scope(step)) tes_emu_fence_cluster(step);
  return TES_EMU_DONE;
}

#define B64 TES_PTX_TYPE_BIT(B64)
#define WARP TES_PTX_WHOLE_WARP
#define OWN "shared shared::cta "
#define SIGNAL OWN "shared::cluster release relaxed cta cluster"
#define WAIT OWN "parity acquire relaxed cta cluster"

const tes_ptx_form_t tes_emu_barrier_forms[] = {
    {"bar.sync", 0, 0, "", OPERANDS(SRC, MAYBE(SRC)), .run = run_named, .variant = ARRIVE_AND_WAIT,
     .traits = WARP},
    {"bar.arrive", 0, 0, "", OPERANDS(SRC, SRC), .run = run_named, .variant = ARRIVE,
     .traits = WARP},
    {"barrier.sync", 0, 0, "aligned", OPERANDS(SRC, MAYBE(SRC)), .run = run_named,
     .variant = ARRIVE_AND_WAIT, .traits = WARP},
    {"barrier.arrive", 0, 0, "aligned", OPERANDS(SRC, SRC), .run = run_named, .variant = ARRIVE,
     .traits = WARP},
    {"barrier.cta.sync", 0, 0, "aligned", OPERANDS(SRC, MAYBE(SRC)), .run = run_named,
     .variant = ARRIVE_AND_WAIT, .traits = WARP},
    {"barrier.cta.arrive", 0, 0, "aligned", OPERANDS(SRC, SRC), .run = run_named, .variant = ARRIVE,
     .traits = WARP},
    {"barrier.cluster.arrive", 0, 0, "release relaxed aligned", NO_OPERANDS,
     .run = run_cluster_arrive, .traits = WARP},
    {"barrier.cluster.wait", 0, 0, "acquire aligned", NO_OPERANDS, .run = run_cluster_wait,
     .traits = WARP},
    {"mbarrier.init", 1, B64, OWN, OPERANDS(ADDRESS, SRC), .run = run_init},
    {"mbarrier.inval", 1, B64, OWN, OPERANDS(ADDRESS), .run = run_init},
    {"mbarrier.arrive", 1, B64, SIGNAL, OPERANDS(DST, ADDRESS, MAYBE(SRC)), .run = run_arrive,
     .variant = COUNTS_ARRIVALS},
    {"mbarrier.arrive.expect_tx", 1, B64, SIGNAL, OPERANDS(DST, ADDRESS, SRC), .run = run_arrive,
     .variant = COUNTS_BYTES},
    {"mbarrier.expect_tx", 1, B64, SIGNAL, OPERANDS(ADDRESS, SRC), .run = run_expect},
    {"mbarrier.try_wait", 1, B64, WAIT, OPERANDS(DST, ADDRESS, SRC, MAYBE(SRC)), .run = run_wait},
    {"mbarrier.test_wait", 1, B64, WAIT, OPERANDS(DST, ADDRESS, SRC), .run = run_wait},
    {"fence.proxy.async", 0, 0, "global shared::cta shared::cluster", NO_OPERANDS,
     .run = run_proxy_fence},
    {"fence", 0, 0, "sc acq_rel acquire release mbarrier_init cta cluster gpu sys", NO_OPERANDS,
     .run = run_fence},
    {"membar", 0, 0, "cta gl sys", NO_OPERANDS, .run = run_fence},
    {0},
};
