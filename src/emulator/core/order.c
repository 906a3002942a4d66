// Vector clocks over agents, and the history of each 16 bytes of shared memory; see order.h.

#include "src/emulator/core/order.h"

#include <string.h>

#include "src/emulator/core/scope.h"

static const struct {
  const char* name;
  const char* remedy;  // for an access that comes too soon after this one
  bool writes;
  bool is_asynchronous;
} kinds[] = {
    [TES_EMU_READ] = {"load", "a barrier must come between them", false, false},
    [TES_EMU_WRITE] = {"store", "a barrier must come between them", true, false},
    [TES_EMU_COPY_WRITE] = {"cp.async", "a barrier must come between them", true, false},
    [TES_EMU_TMA_READ] = {"TMA store", "its cp.async.bulk.wait_group must come first", false, true},
    [TES_EMU_TMA_WRITE] = {"TMA load", "a wait on its mbarrier must come first", true, true},
    [TES_EMU_WGMMA_READ] = {"wgmma", "its wgmma.wait_group must come first", false, true},
};

// Warps that hold the same values may all store them to one place, from one line.
static bool is_replica(tes_emu_access_t earlier, tes_emu_access_t later) {
  return later.changes_nothing && earlier.kind == TES_EMU_WRITE && earlier.line == later.line;
}

static tes_emu_outcome_t check_pair(const tes_emu_step_t* step, uint32_t chunk,
                                    tes_emu_access_t earlier, tes_emu_access_t later) {
  uint32_t overlap = earlier.bytes & later.bytes;
  if (!overlap || (!kinds[earlier.kind].writes && !kinds[later.kind].writes)) return TES_EMU_DONE;
  if (is_replica(earlier, later)) return TES_EMU_DONE;
  const uint32_t* known = step->warp->clock;
  uint32_t byte = 16 * chunk + (uint32_t)__builtin_ctz(overlap);
  if (known[earlier.agent] < earlier.time) {
    tes_emu_report(step, "race: this %s uses shared byte %u while the %s at line %d may be %s it",
                   kinds[later.kind].name, byte, kinds[earlier.kind].name, (int)earlier.line,
                   kinds[earlier.kind].writes ? "writing" : "reading");
    tes_note(step->cluster->diag, tes_emu_line(step->cluster, (int)earlier.line), "%s",
             kinds[earlier.kind].remedy);
    return TES_EMU_FAULT;
  }
  if (earlier.kind != TES_EMU_WRITE || !kinds[later.kind].is_asynchronous ||
      kinds[later.kind].writes || known[earlier.agent + TES_EMU_FENCED] >= earlier.time) {
    return TES_EMU_DONE;
  }
  tes_emu_report(step, "missing fence: this %s reads shared byte %u, which line %d stored",
                 kinds[later.kind].name, byte, (int)earlier.line);
  tes_note(step->cluster->diag, tes_emu_line(step->cluster, (int)earlier.line),
           "a fence.proxy.async must come between them");
  return TES_EMU_FAULT;
}

static void make_room(tes_emu_cluster_t* cluster, tes_emu_history_t* history, int line) {
  if (history->count < history->capacity) return;
  if (history->capacity == TES_EMU_HISTORY) {
    history->count--;
    if (!cluster->forgetting_line) cluster->forgetting_line = line;
    return;
  }
  history->capacity = (uint16_t)TES_MIN(4 * history->capacity + 4, TES_EMU_HISTORY);
  tes_emu_access_t* larger =
      TES_NEW_ARRAY(cluster->diag->arena, tes_emu_access_t, history->capacity);
  for (uint32_t i = 0; i < history->count; i++) larger[i] = history->accesses[i];
  history->accesses = larger;
}

// Drops what `access` makes redundant: all that it overwrites, and its own agent's earlier reads.
static void remember(tes_emu_cluster_t* cluster, tes_emu_history_t* history,
                     tes_emu_access_t access) {
  uint16_t kept = 0;
  for (uint32_t i = 0; i < history->count; i++) {
    tes_emu_access_t old = history->accesses[i];
    bool is_alike = old.agent == access.agent && old.kind == access.kind;
    if (is_alike && old.time == access.time) access.bytes |= old.bytes;
    bool is_overwritten = kinds[access.kind].writes && !is_replica(old, access);
    if (is_alike || is_overwritten) old.bytes &= (uint16_t)~access.bytes;
    if (old.bytes) history->accesses[kept++] = old;
  }
  history->count = kept;
  make_room(cluster, history, (int)access.line);
  history->accesses[history->count++] = access;
}

tes_emu_outcome_t tes_emu_track(const tes_emu_step_t* step, tes_emu_block_t* block, uint32_t offset,
                                uint32_t size, tes_emu_access_t access) {
  if (!block->histories) return TES_EMU_DONE;
  access.bytes = size < 16 ? (uint16_t)(((1U << size) - 1) << offset % 16) : UINT16_MAX;
  for (uint32_t chunk = offset / 16; 16 * chunk < offset + size; chunk++) {
    tes_emu_history_t* history = &block->histories[chunk];
    if (history->mbarrier_bytes & access.bytes) {
      return TES_EMU_FAIL(step, "this %s overlaps the mbarrier near shared byte %u",
                          kinds[access.kind].name, 16 * chunk);
    }
    // A read mostly follows one like it, which it can replace where it stands.
    bool writes = kinds[access.kind].writes;
    tes_emu_access_t* alike = NULL;
    for (uint32_t i = 0; i < history->count; i++) {
      tes_emu_access_t* old = &history->accesses[i];
      if (writes || kinds[old->kind].writes) {
        TES_EMU_TRY(check_pair(step, chunk, *old, access));
      } else if (old->agent == access.agent && old->kind == access.kind &&
                 old->bytes == access.bytes) {
        alike = old;
      }
    }
    if (alike) {
      *alike = access;
    } else {
      remember(step->cluster, history, access);
    }
  }
  return TES_EMU_DONE;
}

// Makes `into` know all that `from` does, of the agents from `first` up to `end`.
static void join(const tes_emu_cluster_t* cluster, uint32_t* restrict into,
                 const uint32_t* restrict from, uint32_t first, uint32_t end) {
  for (uint32_t i = first; cluster->is_strict && i < end; i++) into[i] = TES_MAX(into[i], from[i]);
}

void tes_emu_reset_barrier(const tes_emu_cluster_t* cluster, tes_emu_barrier_t* barrier) {
  size_t count = cluster->agent_count;
  uint32_t* clocks = barrier->gathering;
  if (!clocks) clocks = TES_NEW_ARRAY(cluster->diag->arena, uint32_t, 2 * count);
  memset(clocks, 0, 2 * count * sizeof *clocks);
  *barrier = (tes_emu_barrier_t){.gathering = clocks, .released = clocks + count};
}

void tes_emu_tick(tes_emu_warp_t* warp) {
  warp->now.met_at = warp->clock[tes_emu_agent(warp, TES_EMU_THREADS)]++;
  memset(warp->now.unfenced_threads, 0, sizeof warp->now.unfenced_threads);
}

void tes_emu_relay(const tes_emu_step_t* step, tes_emu_barrier_t* barrier) {
  const tes_emu_cluster_t* cluster = step->cluster;
  join(cluster, barrier->gathering, step->warp->clock, tes_emu_published_start(cluster),
       cluster->agent_count);
}

void tes_emu_release(const tes_emu_step_t* step, tes_emu_barrier_t* barrier, bool is_own,
                     bool is_wide) {
  tes_emu_cluster_t* cluster = step->cluster;
  tes_emu_update_scope(step, is_wide);
  join(cluster, barrier->gathering, step->warp->clock, 0,
       is_own ? tes_emu_published_start(cluster) : tes_emu_visible_start(cluster));
  tes_emu_relay(step, barrier);
  tes_emu_tick(step->warp);
  cluster->stalls = 0;
}

void tes_emu_end_phase(const tes_emu_cluster_t* cluster, tes_emu_barrier_t* barrier) {
  join(cluster, barrier->released, barrier->gathering, 0, cluster->agent_count);
  barrier->arrived = 0;
  barrier->phase++;
}

void tes_emu_acquire(const tes_emu_step_t* step, const tes_emu_barrier_t* barrier, bool is_wide) {
  join(step->cluster, step->warp->clock, barrier->released, 0, step->cluster->agent_count);
  if (!is_wide) return;
  uint32_t* clock = step->warp->clock;
  join(step->cluster, clock + tes_emu_visible_start(step->cluster),
       clock + tes_emu_published_start(step->cluster), 0, step->cluster->scoped_warps);
}

void tes_emu_fence_cluster(const tes_emu_step_t* step) {
  tes_emu_update_scope(step, true);
  step->warp->clock[tes_emu_agent(step->warp, TES_EMU_THREADS)]++;
}

// A warp has one clock, so what it has stored since its last barrier counts as fenced only once
// every thread that stored has fenced.
void tes_emu_fence_proxy(const tes_emu_step_t* step, tes_emu_role_t role) {
  tes_emu_warp_t* warp = step->warp;
  uint32_t* own = &warp->clock[tes_emu_agent(warp, TES_EMU_THREADS)];
  for (uint32_t id = 0; id < step->cluster->warp_count; id++) {
    uint32_t* agents = &warp->clock[(size_t)TES_EMU_AGENTS_PER_WARP * id];
    if (id != warp->id) agents[role] = agents[TES_EMU_THREADS];
  }
  *tes_emu_unfenced(warp, role) &= ~step->mask;
  own[role] = *tes_emu_unfenced(warp, role) ? TES_MAX(own[role], warp->now.met_at) : (*own)++;
}
