// A TPU's cores in the machine: TensorCores, and SparseCore's scalar and vector subcores.
//
// All the cores of all devices run together, since any may signal or copy to any other. Each has
// its own scratch and its own lane; peers.h says how one reaches another's. docs/verification.md
// and docs/sparse-core.md have the chip's rules and their sources.

#ifndef TESSERA_MACHINE_TPU_TPU_H_
#define TESSERA_MACHINE_TPU_TPU_H_

#include "src/machine/core/state.h"
#include "src/machine/ops/ops.h"
#include "src/machine/tpu/mxu.h"

extern const tes_chip_rules_t tes_machine_tpu_rules;

#define TES_TPU_OPCODE(op, ...) TES_OPCODE(op, .only_on = &tes_machine_tpu_rules, __VA_ARGS__)

// DMAs less waits, of one size on one semaphore; see dma_size.h.
typedef struct {
  const tes_loc_t* loc;
  tes_shape_t shape;
  int64_t bytes;
  int64_t balance;
} tes_size_tally_t;

// A machine's `chip_state`: what outlives kernels. A core of the chip is a device, a kind and a
// seat.
typedef struct {
  tes_team_t* teams[TES_CORE_KIND_COUNT];  // of the launch that is running; NULL if there is none
  tes_map_t barriers;                      // by collective id and core of the chip
  tes_map_t seed_poisons;                  // by core of the chip
  tes_map_t tally_ids;                     // one more than an index into `tallies`
  TES_VEC(tes_size_tally_t) tallies;
} tes_pod_t;

// A core's `chip_state`.
typedef struct {
  int number;           // of its TensorCore or SparseCore
  int subcore;          // 0 unless it is a vector subcore
  int barrier_phase;    // that it waits for the end of, at a barrier of subcores
  tes_repeat_t repeat;  // of the grid step that it is in
  uint64_t random_state;
  tes_mxus_t* mxus;  // NULL until it drives one
} tes_pod_core_t;

static inline tes_pod_t* tes_pod(const tes_machine_t* machine) { return machine->chip_state; }
static inline tes_pod_core_t* tes_pod_core(const tes_core_t* core) { return core->chip_state; }

static inline tes_core_kind_t tes_core_kind(const tes_core_t* core) {
  return core->team->code->kernel->core_kind;
}

// For the `decode` of an op that only a vector subcore has: refuses it on any other core.
tes_status_t tes_pod_require_vector_subcore(tes_decoder_t* d);

// What an op returns once its wait has passed.
tes_progress_t tes_pod_end_wait(const tes_core_t* core);

// What a core that is blocked at a barrier of subcores waits for.
const char* tes_pod_describe_barrier(tes_core_t* core);

// These two are entries of tes_chip_rules_t.
const char* tes_pod_describe_wait(tes_core_t* core);
int32_t tes_pod_padding_for(const tes_core_t* core, const tes_view_t* view, int dim,
                            const tes_operand_t* size);

#endif  // TESSERA_MACHINE_TPU_TPU_H_
