// Runs the warps of one cluster until all have exited.
//
// A warp runs until it blocks. Within it, the threads that are furthest behind go first, so that
// threads which diverged meet again. A TMA load completes only when nothing else can run.

#ifndef TESSERA_EMULATOR_CORE_SCHEDULER_H_
#define TESSERA_EMULATOR_CORE_SCHEDULER_H_

#include "src/emulator/core/state.h"

tes_status_t tes_emu_run_cluster(tes_emu_cluster_t* cluster);

#endif  // TESSERA_EMULATOR_CORE_SCHEDULER_H_
