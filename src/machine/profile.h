// What a run of a TPU kernel did, for an estimate of its time: how often each core went through
// each loop's body and each branch's arm, and how many bytes its DMAs moved.

#ifndef TESSERA_MACHINE_PROFILE_H_
#define TESSERA_MACHINE_PROFILE_H_

#include "src/machine/machine.h"

typedef enum { TES_BODY_OF_KERNEL, TES_BODY_OF_LOOP, TES_BODY_OF_ARM } tes_profile_body_kind_t;

typedef struct {
  tes_profile_body_kind_t kind;
  const tes_loc_t* loc;              // of the kernel, the loop or the branch
  int parent;                        // an earlier body; the kernel's is its own, 0
  TES_VEC(const tes_loc_t*) places;  // of the ops that are in it and in no inner body
} tes_profile_body_t;

// One core's, over all launches.
typedef struct {
  int device;
  int64_t* passes;    // by body
  int64_t hbm_bytes;  // that its local DMAs read from HBM or wrote to it
  // Those of them that it waited for without a load or a store of a tile since their DMA began.
  int64_t exposed_bytes;
  int64_t remote_bytes;  // that it sent to other devices

  TES_VEC(struct tes_fresh_dma_t) fresh;  // private
} tes_core_profile_t;

typedef struct {
  const tes_kernel_t* kernel;
  TES_VEC(tes_profile_body_t) bodies;
  TES_VEC(tes_core_profile_t) cores;  // empty until it is launched

  tes_arena_t* arena;  // private, like the next
  int* first_arms;     // by instruction, for a test: the body that it falls into
} tes_profile_t;

typedef TES_VEC(const tes_profile_t*) tes_profiles_t;

// From now on, every run of the code adds to the profile, which lives in `arena`. A trace then also
// runs the loops and branches that only compute, and may need more values for that.
tes_profile_t* tes_code_profile(tes_arena_t* arena, tes_code_t* code);

#endif  // TESSERA_MACHINE_PROFILE_H_
