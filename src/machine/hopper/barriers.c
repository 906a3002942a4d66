// mbarriers, and the sync of a block, which is one more. The machine keeps their phases only to
// know when a warpgroup can go on; whether every schedule has the same phases is for the verifier
// to prove.

#include <inttypes.h>

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/hopper/hopper.h"
#include "src/machine/hopper/register_pool.h"

void tes_mbarrier_update(tes_core_t* core, const tes_view_t* barrier, int arrivals, int64_t bytes) {
  tes_semaphore_state_t* counter = &barrier->memory->counters[barrier->offset];
  counter->arrived += arrivals;
  counter->value += bytes;
  bool ends_phase = counter->arrived == barrier->memory->arrivals && counter->value == 0;
  tes_register_pool_signal(core, counter, ends_phase);
  if (!ends_phase) return;
  counter->arrived = 0;
  counter->phase++;
}

static void record_barrier(tes_core_t* core, const tes_instr_t* in, tes_event_kind_t kind,
                           const tes_view_t* barrier, int64_t amount) {
  if (!core->machine->trace) return;
  tes_id_t id = tes_record_semaphore(core, barrier);
  tes_record_event(core, in, (tes_event_t){.kind = kind, .semaphore = id, .amount = amount});
}

static void arrive(tes_core_t* core, const tes_instr_t* in, const tes_view_t* barrier,
                   int64_t bytes) {
  record_barrier(core, in, TES_EVENT_ARRIVE, barrier, bytes);
  tes_mbarrier_update(core, barrier, 1, -bytes);
}

static tes_progress_t wait_for_phase(tes_core_t* core, const tes_instr_t* in,
                                     const tes_view_t* barrier, int parity) {
  if (!core->is_waiting) record_barrier(core, in, TES_EVENT_PHASE_WAIT, barrier, parity);
  const tes_semaphore_state_t* counter = &barrier->memory->counters[barrier->offset];
  if ((counter->phase & 1) == parity) return TES_PROGRESS_BLOCK;
  tes_register_pool_pass(core, counter);
  core->is_waiting = false;
  return tes_go_on(core);
}

static tes_progress_t run_arrive(tes_core_t* core, const tes_instr_t* in) {
  if (!tes_check_semaphore(core, in, tes_view(core, &in->args[0]))) return TES_PROGRESS_STOP;
  const bool* is_multicast = in->detail;
  for (tes_blocks_t to = tes_cluster_targets(core, *is_multicast); to.next < to.end;
       to.next += to.step) {
    tes_view_t barrier;
    tes_view_at_peer(core, &in->args[0], to.next, &barrier);
    arrive(core, in, &barrier, in->immediate);
  }
  return tes_go_on(core);
}

static tes_progress_t run_wait(tes_core_t* core, const tes_instr_t* in) {
  const tes_view_t* barrier = tes_view(core, &in->args[0]);
  if (!tes_check_semaphore(core, in, barrier) || !tes_poison_check_control(core, in, "a parity")) {
    return TES_PROGRESS_STOP;
  }
  return wait_for_phase(core, in, barrier, tes_scalar(core, &in->args[1]) & 1);
}

// A sync is an arrival at a barrier of the block's own, and a wait for it.
static tes_view_t sync_barrier(const tes_core_t* core, const tes_instr_t* in) {
  tes_view_t barrier;
  tes_memory_t* memory = core->memories[in->immediate];
  tes_view_whole(&barrier, memory, (int)in->immediate, &memory->shape);
  return barrier;
}

static tes_progress_t run_sync(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t barrier = sync_barrier(core, in);
  if (!core->is_waiting) {
    arrive(core, in, &barrier, 0);
    tes_warpgroup(core)->syncs++;
  }
  return wait_for_phase(core, in, &barrier, (tes_warpgroup(core)->syncs - 1) & 1);
}

const char* tes_mbarrier_describe_wait(tes_core_t* core) {
  const tes_instr_t* in = core->next;
  tes_view_t barrier = in->arg_count ? *tes_view(core, &in->args[0]) : sync_barrier(core, in);
  const tes_semaphore_state_t* counter = &barrier.memory->counters[barrier.offset];
  tes_arena_t* arena = core->machine->arena;
  return tes_format(arena,
                    "waits for phase %d of %s, which has %d of %d arrivals and expects %" PRId64
                    " more bytes",
                    counter->phase, tes_memory_element_name(arena, barrier.memory, barrier.offset),
                    counter->arrived, barrier.memory->arrivals, -counter->value);
}

static tes_status_t decode_sync(tes_decoder_t* d, tes_instr_t* in) {
  static const tes_type_t barrier_type = {
      TES_TYPE_MEMREF, {.dtype = TES_BARRIER}, TES_SPACE_SHARED};
  tes_cluster_t* cluster = tes_cluster(d->code);
  if (cluster->sync_root == TES_NONE) {
    cluster->sync_root = tes_decode_root(d, "the block's sync", &barrier_type, TES_SCOPE_KERNEL);
    d->code->roots.items[cluster->sync_root].arrivals = cluster->warpgroups;
  }
  in->immediate = cluster->sync_root;
  return TES_OK;
}

static tes_status_t decode_arrive(tes_decoder_t* d, tes_instr_t* in) {
  bool is_multicast = tes_decode_flag(d, "multicast");
  in->detail = tes_arena_copy(d->arena, &is_multicast, sizeof is_multicast);
  return tes_cluster_decode_count(d, in, "bytes");
}

TES_HOPPER_OPCODE(HOPPER_ARRIVE, .run = run_arrive, .decode = decode_arrive);
TES_HOPPER_OPCODE(HOPPER_WAIT, .run = run_wait);
TES_HOPPER_OPCODE(HOPPER_SYNC, .run = run_sync, .decode = decode_sync);
