// Runs one kernel to its end: the blocks of a cluster together, and clusters one after another.

#ifndef TESSERA_EMULATOR_CORE_LAUNCH_H_
#define TESSERA_EMULATOR_CORE_LAUNCH_H_

#include "src/emulator/core/heap.h"
#include "src/emulator/ptx/module.h"

typedef struct {
  // Drops the checks of fences, races and registers in flight, for PTX that leans on ptxas.
  bool is_lenient;
  // How many warp instructions one cluster may run; 0 for the default, 2^26.
  uint64_t step_limit;
} tes_emu_options_t;

typedef struct {
  const tes_ptx_kernel_t* kernel;
  uint32_t grid[3];
  uint32_t block[3];
  uint32_t cluster[3];  // zeros leave it to the kernel
  uint32_t shared_bytes;
  void* const* params;  // the address of each parameter's value
  tes_emu_heap_t* heap;
  tes_emu_options_t options;
} tes_emu_launch_t;

// TES_INVALID if an H100 would refuse the launch, TES_FINDING for a fault, and TES_INCONCLUSIVE at
// the step limit or if an access had to be forgotten. Working memory comes from the diagnostics'
// arena.
tes_status_t tes_emu_launch(tes_diag_t* diag, const tes_emu_launch_t* launch);

// The same in parts, for a caller that brings an observer (observer.h). Each of the launch's
// clusters is begun, run and ended in turn.
typedef struct tes_emu_cluster_t tes_emu_cluster_t;
struct tes_emu_observer_t;
tes_status_t tes_emu_cluster_create(tes_diag_t* diag, const tes_emu_launch_t* launch,
                                    const struct tes_emu_observer_t* observer,
                                    tes_emu_cluster_t** out_cluster);
uint64_t tes_emu_cluster_count(const tes_emu_cluster_t* cluster);
void tes_emu_cluster_begin(tes_emu_cluster_t* cluster, uint64_t index);
void tes_emu_cluster_end(tes_emu_cluster_t* cluster);

// The place in the grid of one block of the cluster that comes `index`th.
void tes_emu_block_id(const tes_emu_cluster_t* cluster, uint64_t index, uint32_t rank,
                      uint32_t out_id[3]);

#endif  // TESSERA_EMULATOR_CORE_LAUNCH_H_
