// Runs the warps of one cluster until all have exited.
//
// A warp runs until it blocks. Within it, the threads that are furthest behind go first, so that
// threads which diverged meet again. A TMA load completes only when nothing else can run.

#ifndef TESSERA_EMULATOR_CORE_SCHEDULER_H_
#define TESSERA_EMULATOR_CORE_SCHEDULER_H_

#include "src/emulator/core/state.h"

// Under an observer, a deadlock is TES_FINDING with no report: the warps are left where they wait.
tes_status_t tes_emu_run_cluster(tes_emu_cluster_t* cluster);

// The three parts of a step. The first gives the threads whose guard lets them run an instruction.
// The second holds a collective one until its threads have come; `present` are those here now.
uint32_t tes_emu_guard_mask(const tes_emu_warp_t* warp, const tes_ptx_instruction_t* instruction);
tes_emu_outcome_t tes_emu_converge(const tes_emu_step_t* step, uint32_t present);
tes_emu_outcome_t tes_emu_run(tes_emu_step_t* step);

// Where one strand of a warp that has not exited stands, and what it "waits for".
tes_emu_step_t tes_emu_waiting_step(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp,
                                    uint32_t strand);
const char* tes_emu_describe_wait(const tes_emu_cluster_t* cluster, const tes_emu_warp_t* warp);

#endif  // TESSERA_EMULATOR_CORE_SCHEDULER_H_
