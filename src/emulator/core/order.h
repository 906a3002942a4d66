// Checks that accesses to shared memory are ordered, whatever schedule the emulator took.
//
// Everything that runs by itself is an agent with a time of its own: a warp, its TMA stores, a
// warpgroup's wgmmas, and the TMA loads that signal one mbarrier. Each warp has a vector clock of
// how far it knows every agent to have got; barriers and waits pass that knowledge on. Shared
// memory remembers recent accesses, and a conflicting one faults unless its warp knows that they
// are over. Asynchronous work is recorded as it starts, so it counts as running until it is
// waited for. The threads of a warp are taken to be ordered among themselves.

#ifndef TESSERA_EMULATOR_CORE_ORDER_H_
#define TESSERA_EMULATOR_CORE_ORDER_H_

#include "src/emulator/core/state.h"

// The agents of a warp. The time of its FENCED agent is the warp's own, up to which a proxy fence
// has followed its stores to shared memory. That fence may be its own, or that of any warp which
// knew of them. FENCED_GLOBAL is the same for global memory.
typedef enum {
  TES_EMU_THREADS,
  TES_EMU_FENCED,
  TES_EMU_FENCED_GLOBAL,
  TES_EMU_STORES,
  TES_EMU_WGMMAS,
  TES_EMU_AGENTS_PER_WARP,
} tes_emu_role_t;

typedef enum {
  TES_EMU_READ,
  TES_EMU_WRITE,
  TES_EMU_COPY_WRITE,  // by cp.async
  TES_EMU_TMA_READ,
  TES_EMU_TMA_WRITE,
  TES_EMU_WGMMA_READ,
} tes_emu_access_kind_t;

typedef struct {
  uint32_t time;
  uint32_t line : 27;
  uint32_t changes_nothing : 1;  // a store of what the bytes already hold
  uint32_t kind : 4;
  uint16_t agent;
  uint16_t bytes;  // a bit for each of the 16
} tes_emu_access_t;

// Enough for every warp of the largest cluster to read what one has written.
enum { TES_EMU_HISTORY = 320 };

// It grows up to that. Then a new access displaces an old one, and the launch is inconclusive.
typedef struct tes_emu_history_t {
  uint16_t count;
  uint16_t capacity;
  uint16_t mbarrier_bytes;
  tes_emu_access_t* accesses;
} tes_emu_history_t;

static inline uint32_t tes_emu_agent(const tes_emu_warp_t* warp, tes_emu_role_t role) {
  return TES_EMU_AGENTS_PER_WARP * (warp->id - (role == TES_EMU_WGMMAS ? warp->index % 4 : 0)) +
         role;
}

static inline uint32_t tes_emu_now(const tes_emu_warp_t* warp) {
  return warp->clock[tes_emu_agent(warp, TES_EMU_THREADS)];
}

static inline tes_emu_access_t tes_emu_access(const tes_emu_step_t* step,
                                              tes_emu_access_kind_t kind, uint32_t agent,
                                              uint32_t time) {
  return (tes_emu_access_t){time, (uint32_t)step->instruction->line, .kind = kind,
                            .agent = (uint16_t)agent};
}

// Checks and records an access to `size` bytes at `offset`, which are in bounds.
tes_emu_outcome_t tes_emu_track(const tes_emu_step_t* step, tes_emu_block_t* block, uint32_t offset,
                                uint32_t size, tes_emu_access_t access);

// Starts a barrier again at phase 0.
void tes_emu_reset_barrier(const tes_emu_cluster_t* cluster, tes_emu_barrier_t* barrier);
void tes_emu_end_phase(const tes_emu_cluster_t* cluster, tes_emu_barrier_t* barrier);

// An arrival releases what the warp knows to a barrier, and a wait acquires what the arrivals of
// the last phase released. `is_wide` is for the cluster's scope, and `is_own` for a barrier of the
// warp's own block.
void tes_emu_release(const tes_emu_step_t* step, tes_emu_barrier_t* barrier, bool is_own,
                     bool is_wide);
void tes_emu_acquire(const tes_emu_step_t* step, const tes_emu_barrier_t* barrier, bool is_wide);

// Passes on only what the warp has published, as a TMA load does to its mbarrier.
void tes_emu_relay(const tes_emu_step_t* step, tes_emu_barrier_t* barrier);
void tes_emu_fence_cluster(const tes_emu_step_t* step);

// `role` is FENCED or FENCED_GLOBAL.
void tes_emu_fence_proxy(const tes_emu_step_t* step, tes_emu_role_t role);

// The warp's threads have met, so one of them can now fence what the others have stored.
void tes_emu_tick(tes_emu_warp_t* warp);

static inline uint32_t* tes_emu_unfenced(tes_emu_warp_t* warp, tes_emu_role_t role) {
  return &warp->now.unfenced_threads[role - TES_EMU_FENCED];
}

#endif  // TESSERA_EMULATOR_CORE_ORDER_H_
