// Hopper in the machine. A core is a warpgroup. Its home is its block's first warpgroup, which owns
// the shared memory, and its leader is its cluster's first.
//
// Clusters never wait for each other, so a team holds the warpgroups of one, and runs the grid's
// clusters one after another in the same memory. Each gets lanes of its own in the trace, where the
// verifier finds races between them, and is a part of it. Asynchronous work is done as it starts.

#ifndef TESSERA_MACHINE_HOPPER_HOPPER_H_
#define TESSERA_MACHINE_HOPPER_HOPPER_H_

#include "src/machine/core/state.h"
#include "src/machine/ops/ops.h"

extern const tes_chip_rules_t tes_machine_hopper_rules;

#define TES_HOPPER_OPCODE(op, ...) TES_OPCODE(op, .only_on = &tes_machine_hopper_rules, __VA_ARGS__)

// A code's `chip_state`.
typedef struct {
  int warpgroups;  // of a block
  int blocks;      // of a cluster
  int64_t grid[3];
  int sync_root;  // of hopper.sync's barrier; TES_NONE until an op needs it
} tes_cluster_t;

// The wgmma that owns a register while it is in flight.
typedef struct {
  int64_t number;  // from 1; 0 if there has been none
  const tes_instr_t* wgmma;
  bool is_result;
} tes_flight_t;

// A core's `chip_state`.
typedef struct {
  int64_t block[3];
  tes_flight_t* flights;  // by register
  int64_t wgmmas_started;
  int64_t wgmmas_retired;
  const tes_instr_t* last_wgmma;
  int syncs;                                  // that it has arrived at
  struct tes_register_pool_t* register_pool;  // of a leader, once its cluster uses setmaxnreg
  tes_id_t* written;                          // of a leader: room for its part's
} tes_warpgroup_t;

static inline tes_cluster_t* tes_cluster(const tes_code_t* code) { return code->chip_state; }
static inline tes_warpgroup_t* tes_warpgroup(const tes_core_t* core) { return core->chip_state; }

// Whether the kernel has been expanded for Hopper, which leaves a grid on its function.
bool tes_cluster_has_grid(const tes_kernel_t* kernel);

// The blocks that an instruction acts on, by their first warpgroups: its own, or all of the
// cluster.
typedef struct {
  const tes_core_t* next;
  const tes_core_t* end;
  int step;
} tes_blocks_t;

tes_blocks_t tes_cluster_targets(const tes_core_t* core, bool is_multicast);

// Reads an attribute that counts something into the instruction's `immediate`.
tes_status_t tes_cluster_decode_count(tes_decoder_t* d, tes_instr_t* in, const char* attribute);

// Counts arrivals and delivered bytes, or expected ones if negative, and ends the phase if it is
// due.
void tes_mbarrier_update(tes_core_t* core, const tes_view_t* barrier, int arrivals, int64_t bytes);

// These two are entries of tes_chip_rules_t.
const char* tes_mbarrier_describe_wait(tes_core_t* core);
tes_progress_t tes_warpgroup_watch(tes_core_t* core, const tes_instr_t* in);

#endif  // TESSERA_MACHINE_HOPPER_HOPPER_H_
