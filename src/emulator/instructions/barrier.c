// Named barriers, the cluster's barrier, mbarriers and fences.

#include "src/emulator/core/observer.h"
#include "src/emulator/core/transfer.h"
#include "src/emulator/instructions/forms.h"

enum { ARRIVE, ARRIVE_AND_WAIT, VOTE };

static bool is_relaxed(const tes_emu_step_t* step) {
  return tes_ptx_has(&step->instruction->words, TES_PTX_RELAXED);
}

static bool has_cluster_scope(const tes_emu_step_t* step) {
  return tes_ptx_has(&step->instruction->words, TES_PTX_WIDE) && !is_relaxed(step);
}

// bar.red has a result before the barrier's number, and a predicate at the end.
static bool votes(const tes_emu_step_t* step) { return step->instruction->form->variant == VOTE; }

static void cast_votes(const tes_emu_step_t* step, tes_emu_named_barrier_t* named) {
  uint32_t parity = named->barrier.phase % 2;
  if (!named->barrier.arrived) named->voters[parity] = named->ayes[parity] = 0;
  if (!votes(step)) return;
  TES_EMU_EACH_ACTIVE(step, thread) {
    named->voters[parity]++;
    named->ayes[parity] +=
        tes_emu_predicate(step, (int)step->instruction->operand_count - 1, thread);
  }
}

static void count_votes(const tes_emu_step_t* step, const tes_emu_named_barrier_t* named) {
  uint32_t parity = step->warp->now.barrier_phase % 2;
  uint32_t ayes = named->ayes[parity];
  tes_ptx_operation_t operation = step->instruction->words.operation;
  uint32_t result = operation == TES_PTX_DO_POPC  ? ayes
                    : operation == TES_PTX_DO_AND ? ayes == named->voters[parity]
                                                  : ayes != 0;
  TES_EMU_EACH_ACTIVE(step, thread) tes_emu_element(step, 0, 0)->thread[thread] = result;
}

static uint32_t threads_needed(const tes_emu_step_t* step, const tes_emu_named_barrier_t* named) {
  return named->threads ? named->threads : step->warp->block->live_warps * TES_EMU_WARP_SIZE;
}

// A count of 0 threads is for all that have not exited.
static tes_emu_outcome_t arrive_at_named(const tes_emu_step_t* step, uint32_t name,
                                         uint32_t threads) {
  tes_emu_progress_t* now = &step->warp->now;
  tes_emu_named_barrier_t* named = &step->warp->block->named[name];
  uint32_t before = threads_needed(step, named);
  named->threads = threads;
  if (named->barrier.arrived && threads_needed(step, named) != before) {
    return TES_EMU_FAIL_AS(step, RACE,
                           "race: this meets at barrier %u with %u threads, while other warps are "
                           "meeting there with %u",
                           name, threads_needed(step, named), before);
  }
  TES_EMU_OBSERVE(step, arrive, name, threads_needed(step, named) / TES_EMU_WARP_SIZE);
  cast_votes(step, named);
  tes_emu_release(step, &named->barrier, true, false);
  named->barrier.arrived += TES_EMU_WARP_SIZE;
  now->barrier_phase = named->barrier.phase;
  now->is_at_barrier = step->instruction->form->variant != ARRIVE;
  if (now->is_at_barrier) TES_EMU_OBSERVE(step, await, name);
  return TES_EMU_DONE;
}

// Named barriers count warps.
static tes_emu_outcome_t run_named(tes_emu_step_t* step) {
  tes_emu_progress_t* now = &step->warp->now;
  uint32_t name = (uint32_t)tes_emu_uniform(step, votes(step));
  bool has_count = step->instruction->operand_count > (votes(step) ? 3 : 1);
  uint32_t threads = has_count ? (uint32_t)tes_emu_uniform(step, votes(step) + 1) : 0;
  if (name >= TES_EMU_NAMED_BARRIERS || (has_count && !threads) || threads % TES_EMU_WARP_SIZE) {
    return TES_EMU_FAIL(step,
                        "barrier %u for %u threads: there are barriers 0 to 15, each for a "
                        "multiple of 32 threads",
                        name, threads);
  }
  tes_emu_named_barrier_t* named = &step->warp->block->named[name];
  tes_emu_barrier_t* barrier = &named->barrier;
  if (!now->is_at_barrier) TES_EMU_TRY(arrive_at_named(step, name, threads));
  if (barrier->phase == now->barrier_phase && barrier->arrived >= threads_needed(step, named)) {
    TES_EMU_OBSERVE(step, end_meeting, name);
    tes_emu_end_phase(step->cluster, barrier);
  }
  if (!now->is_at_barrier) return TES_EMU_DONE;
  if (barrier->phase == now->barrier_phase) return TES_EMU_BLOCKED;
  now->is_at_barrier = false;
  tes_emu_acquire(step, barrier, false);
  if (votes(step)) count_votes(step, named);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_warp_barrier(tes_emu_step_t* step) {
  if (step->mask == step->warp->now.live) tes_emu_tick(step->warp);
  return TES_EMU_DONE;
}

// How many warps have yet to arrive at the cluster's barrier for the time number `phase`.
static uint32_t count_absent(const tes_emu_cluster_t* cluster, uint32_t phase) {
  uint32_t absent = 0;
  for (uint32_t id = 0; id < cluster->warp_count; id++) {
    const tes_emu_progress_t* other = &cluster->warps[id].now;
    absent += other->live && other->cluster_arrivals <= phase;
  }
  return absent;
}

static tes_emu_outcome_t run_cluster_arrive(tes_emu_step_t* step) {
  tes_emu_progress_t* now = &step->warp->now;
  tes_emu_barrier_t* barrier = &step->cluster->barrier;
  if (now->cluster_arrivals != now->cluster_waits) {
    return TES_EMU_FAIL_AS(step, RACE,
                           "a second barrier.cluster.arrive comes before barrier.cluster.wait");
  }
  TES_EMU_OBSERVE(step, arrive, TES_EMU_CLUSTER_BARRIER,
                  barrier->arrived + count_absent(step->cluster, barrier->phase));
  barrier->arrived++;
  now->cluster_arrivals++;
  tes_emu_release(step, barrier, false, !is_relaxed(step));
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_cluster_wait(tes_emu_step_t* step) {
  tes_emu_cluster_t* cluster = step->cluster;
  tes_emu_progress_t* now = &step->warp->now;
  if (now->cluster_arrivals == now->cluster_waits) {
    return TES_EMU_FAIL_AS(
        step, DEADLOCK, "deadlock: this waits for the cluster, but its own warp has not arrived");
  }
  if (!now->is_at_cluster_barrier) TES_EMU_OBSERVE(step, await, TES_EMU_CLUSTER_BARRIER);
  now->is_at_cluster_barrier = true;
  if (cluster->barrier.phase == now->cluster_waits) {
    if (count_absent(cluster, now->cluster_waits)) return TES_EMU_BLOCKED;
    TES_EMU_OBSERVE(step, end_meeting, TES_EMU_CLUSTER_BARRIER);
    tes_emu_end_phase(cluster, &cluster->barrier);
  }
  now->is_at_cluster_barrier = false;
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
  TES_EMU_TRY(tes_emu_find_mbarrier(step, place, out_mbarrier));
  (*out_mbarrier)->last_uses[step->warp->id] = tes_emu_now(step->warp);
  return TES_EMU_DONE;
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
enum { EXPECTS = 1, COMPLETES = -1 };

static tes_emu_outcome_t count_towards(const tes_emu_step_t* step, tes_emu_mbarrier_t* mbarrier,
                                       int64_t bytes, uint32_t arrivals) {
  TES_EMU_OBSERVE(step, signal, mbarrier, bytes, arrivals);
  return tes_emu_signal(step, mbarrier, bytes, arrivals);
}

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
    mbarrier->last_uses[step->warp->id] = step->warp->now.met_at;
    tes_emu_element(step, 0, 0)->thread[thread] = mbarrier->barrier.phase;
    if (!counts_bytes && !amount) {
      return TES_EMU_FAIL(step, "an arrival's count must be at least 1");
    }
    uint32_t phase = mbarrier->barrier.phase;
    TES_EMU_TRY(
        count_towards(step, mbarrier, counts_bytes ? amount : 0, counts_bytes ? 1 : amount));
    if (mbarrier->barrier.phase != phase &&
        tes_ptx_has(&step->instruction->words, TES_PTX_NO_COMPLETE)) {
      return TES_EMU_FAIL_AS(step, RACE, "this arrival is .noComplete, but it completes its phase");
    }
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_expect(tes_emu_step_t* step) {
  TES_EMU_EACH_ACTIVE(step, thread) {
    tes_emu_mbarrier_t* mbarrier = NULL;
    TES_EMU_TRY(find(step, 0, thread, &mbarrier));
    int64_t bytes = (uint32_t)tes_emu_in(step, 1)[thread];
    TES_EMU_TRY(count_towards(step, mbarrier, step->instruction->form->variant * bytes, 0));
  }
  return TES_EMU_DONE;
}

static bool waits_like(const tes_emu_step_t* step, uint32_t thread, uint32_t other) {
  return tes_emu_in(step, 1)[thread] == tes_emu_in(step, 1)[other] &&
         tes_emu_in(step, 2)[thread] == tes_emu_in(step, 2)[other];
}

// try_wait and test_wait. On a card they may give false at any time, and a kernel loops. Here they
// block instead, and give false only when the scheduler finds that nothing else can run.
static tes_emu_outcome_t run_wait(tes_emu_step_t* step) {
  tes_emu_progress_t* now = &step->warp->now;
  const tes_emu_observer_t* observer = step->cluster->observer;
  tes_emu_mbarrier_t* passed[TES_EMU_WARP_SIZE] = {0};
  tes_emu_values_t passes = {0};
  bool is_refused = observer && observer->refuses_wait(step);
  uint32_t last = TES_EMU_WARP_SIZE;
  TES_EMU_EACH_ACTIVE(step, thread) {
    if (last < TES_EMU_WARP_SIZE && waits_like(step, thread, last)) {
      passes.thread[thread] = passes.thread[last];
      continue;
    }
    last = thread;
    tes_emu_mbarrier_t* mbarrier = NULL;
    TES_EMU_TRY(find(step, 1, thread, &mbarrier));
    if (is_refused) continue;
    now->awaited_parity = tes_emu_in(step, 2)[thread] & 1;
    passes.thread[thread] = mbarrier->barrier.phase % 2 != now->awaited_parity;
    if (passes.thread[thread]) {
      passed[thread] = mbarrier;
    } else if (now->time_outs == step->cluster->time_outs) {
      now->awaited = mbarrier;
      return TES_EMU_BLOCKED;
    }
  }
  TES_EMU_EACH_ACTIVE(step, thread) {
    if (!passed[thread]) continue;
    TES_EMU_OBSERVE(step, pass, passed[thread], tes_emu_in(step, 2)[thread] & 1);
    tes_emu_acquire(step, &passed[thread]->barrier, has_cluster_scope(step));
  }
  now->time_outs = step->cluster->time_outs;
  now->awaited = NULL;
  return tes_emu_out(step, 0, &passes);
}

static tes_emu_outcome_t run_proxy_fence(tes_emu_step_t* step) {
  tes_ptx_space_t space = step->instruction->words.spaces[0];
  if (space != TES_PTX_GLOBAL) tes_emu_fence_proxy(step, TES_EMU_FENCED);
  if (space == TES_PTX_GLOBAL || space == TES_PTX_GENERIC) {
    tes_emu_fence_proxy(step, TES_EMU_FENCED_GLOBAL);
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t run_fence(tes_emu_step_t* step) {
  if (has_cluster_scope(step)) tes_emu_fence_cluster(step);
  return TES_EMU_DONE;
}

#define B64 TES_PTX_TYPE_BIT(B64)
#define VOTES (TES_PTX_TYPE_BIT(U32) | TES_PTX_TYPE_BIT(PRED))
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
    {"bar.red", 1, VOTES, "popc and or", OPERANDS(DST, SRC, SRC, MAYBE(SRC)), .run = run_named,
     .variant = VOTE, .traits = WARP},
    {"barrier.red", 1, VOTES, "popc and or aligned", OPERANDS(DST, SRC, SRC, MAYBE(SRC)),
     .run = run_named, .variant = VOTE, .traits = WARP},
    {"barrier.cta.red", 1, VOTES, "popc and or aligned", OPERANDS(DST, SRC, SRC, MAYBE(SRC)),
     .run = run_named, .variant = VOTE, .traits = WARP},
    {"bar.warp.sync", 0, 0, "", OPERANDS(SRC), .run = run_warp_barrier, .traits = TES_PTX_MEMBERS},
    {"barrier.cluster.arrive", 0, 0, "release relaxed aligned", NO_OPERANDS,
     .run = run_cluster_arrive, .traits = WARP},
    {"barrier.cluster.wait", 0, 0, "acquire aligned", NO_OPERANDS, .run = run_cluster_wait,
     .traits = WARP},
    {"mbarrier.init", 1, B64, OWN, OPERANDS(ADDRESS, SRC), .run = run_init},
    {"mbarrier.inval", 1, B64, OWN, OPERANDS(ADDRESS), .run = run_init},
    {"mbarrier.arrive", 1, B64, SIGNAL " noComplete", OPERANDS(DST, ADDRESS, MAYBE(SRC)),
     .run = run_arrive, .variant = COUNTS_ARRIVALS},
    {"mbarrier.arrive.expect_tx", 1, B64, SIGNAL, OPERANDS(DST, ADDRESS, SRC), .run = run_arrive,
     .variant = COUNTS_BYTES},
    {"mbarrier.expect_tx", 1, B64, SIGNAL, OPERANDS(ADDRESS, SRC), .run = run_expect,
     .variant = EXPECTS},
    {"mbarrier.complete_tx", 1, B64, SIGNAL, OPERANDS(ADDRESS, SRC), .run = run_expect,
     .variant = COMPLETES},
    {"mbarrier.try_wait", 1, B64, WAIT, OPERANDS(DST, ADDRESS, SRC, MAYBE(SRC)), .run = run_wait},
    {"mbarrier.test_wait", 1, B64, WAIT, OPERANDS(DST, ADDRESS, SRC), .run = run_wait},
    {"fence.proxy.async", 0, 0, "global shared::cta shared::cluster", NO_OPERANDS,
     .run = run_proxy_fence},
    {"fence.proxy.tensormap::generic", 0, 0, "release acquire cta cluster gpu sys",
     OPERANDS(MAYBE(ADDRESS), MAYBE(LITERAL)), .run = tes_emu_do_nothing},
    {"fence", 0, 0, "sc acq_rel acquire release mbarrier_init cta cluster gpu sys", NO_OPERANDS,
     .run = run_fence},
    // These order only shared memory, which every barrier is taken to do.
    {"fence", 0, 0,
     "acquire release sync_restrict::shared::cta sync_restrict::shared::cluster cluster",
     NO_OPERANDS, .run = tes_emu_do_nothing},
    {"membar", 0, 0, "cta gl sys", NO_OPERANDS, .run = run_fence},
    {0},
};
