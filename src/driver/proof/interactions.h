// What ties the steps of a Pallas program to each other.
//
// XLA keeps only a program's dataflow. Steps that share nothing else may run in any order, with the
// same result. But a semaphore that outlives its kernel, a DMA in flight on one, and a barrier
// semaphore all tie steps together unbeknown to XLA: such steps *interact*.

#ifndef TESSERA_DRIVER_PROOF_INTERACTIONS_H_
#define TESSERA_DRIVER_PROOF_INTERACTIONS_H_

#include "src/driver/analysis/analysis.h"

// The ties of a whole program: which values may be one memory, which launches take each semaphore,
// and which memories a DMA on it may be using between kernels. Memories are numbered like values,
// and barrier semaphores after them.
typedef struct tes_ties_t tes_ties_t;

// `repeats` says that the program runs several times in a row.
tes_ties_t* tes_ties_find(tes_arena_t* arena, const tes_analysis_t* analysis, bool repeats);

// What a step, with those in its blocks, has to do with others.
typedef struct {
  tes_value_ids_t memories;
  tes_value_ids_t semaphores;  // that another launch takes too
  bool has_own_semaphore;      // one of those is the program's, and no barrier semaphore
  bool communicates;
  uint64_t* ancestors;  // a bit for each step that dataflow puts before it
} tes_dataflow_node_t;

// The dataflow of one list of steps: the program's, or a block's. It takes a bit for each pair.
typedef struct {
  const tes_ties_t* ties;
  const tes_steps_t* steps;
  tes_dataflow_node_t* nodes;
} tes_dataflow_t;

// Gives false, and nothing else, if no two of the steps can interact.
bool tes_dataflow_create(const tes_ties_t* ties, const tes_steps_t* steps,
                         tes_dataflow_t* out_dataflow);

static inline bool tes_dataflow_precedes(const tes_dataflow_t* dataflow, size_t earlier,
                                         size_t later) {
  return dataflow->nodes[later].ancestors[earlier / 64] >> (earlier % 64) & 1;
}

bool tes_dataflow_share_semaphore(const tes_dataflow_t* dataflow, size_t first, size_t second);

// Whether the order of two steps can matter although no value passes between them.
bool tes_dataflow_interact(const tes_dataflow_t* dataflow, size_t first, size_t second);

// Whether a DMA may use this argument of a launch between kernels, and nothing keeps XLA from
// giving the launch a copy of it.
bool tes_ties_may_move(const tes_ties_t* ties, const tes_step_t* launch, int argument);

#endif  // TESSERA_DRIVER_PROOF_INTERACTIONS_H_
