// Checks that global memory passes between the blocks of a cluster at the cluster's scope.
//
// A barrier of a narrower scope makes a warp wait all the same, so the vector clocks of order.h
// show the order that was meant. Two more parts of each clock, with a time for each warp, show what
// is really ordered:
//
//   visible    whose accesses come before this warp's next. It passes only within a block.
//   published  whose accesses have been released to the cluster. It passes along every barrier.
//
// At the cluster's scope a release publishes what is visible, an acquire makes visible what is
// published, and a fence does both. Conflicting accesses of two blocks that are meant to be
// ordered, and are not, are a fault.

#ifndef TESSERA_EMULATOR_CORE_SCOPE_H_
#define TESSERA_EMULATOR_CORE_SCOPE_H_

#include "src/emulator/core/state.h"

// The two parts end a clock, in the order above. They are empty in a cluster of one block.
static inline uint32_t tes_emu_visible_start(const tes_emu_cluster_t* cluster) {
  return cluster->agent_count - 2 * cluster->scoped_warps;
}

static inline uint32_t tes_emu_published_start(const tes_emu_cluster_t* cluster) {
  return cluster->agent_count - cluster->scoped_warps;
}

// Makes a warp's own accesses so far visible, and then its two parts equal if `is_wide`.
void tes_emu_update_scope(const tes_emu_step_t* step, bool is_wide);

// Checks an access to `size` bytes within one aligned 16, and records it if `is_kept`.
tes_emu_outcome_t tes_emu_track_global(const tes_emu_step_t* step, uint64_t address, uint32_t size,
                                       bool writes, bool is_kept);

#endif  // TESSERA_EMULATOR_CORE_SCOPE_H_
