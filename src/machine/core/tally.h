// What instructions tell a profile. Call these only for a core that has one.

#ifndef TESSERA_MACHINE_CORE_TALLY_H_
#define TESSERA_MACHINE_CORE_TALLY_H_

#include "src/machine/core/state.h"

// Points each of the team's cores at its part of the code's profile, if there is one.
void tes_tally_attach(tes_team_t* team);

void tes_tally_test(tes_core_t* core, const tes_instr_t* test, bool falls_through);

// `semaphore` is the one that this core would wait on for the DMA's end.
void tes_tally_local_dma(tes_core_t* core, int64_t hbm_bytes, const tes_view_t* semaphore);
void tes_tally_wait(tes_core_t* core, const tes_view_t* semaphore);

// The core computes, so the DMAs under way are hidden behind that.
static inline void tes_tally_tile_access(tes_core_t* core) { core->profile->fresh.count = 0; }

#endif  // TESSERA_MACHINE_CORE_TALLY_H_
