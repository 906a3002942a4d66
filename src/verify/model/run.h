// One run of a model, made in C. It proves nothing: the reference run, with nothing frozen, only
// proposes the order of conflicting accesses, and other runs replay what an engine has found.
//
// A run lives in the arena that it is given, and takes time and memory about linear in the actions.

#ifndef TESSERA_VERIFY_MODEL_RUN_H_
#define TESSERA_VERIFY_MODEL_RUN_H_

#include "src/verify/model/model.h"

#define TES_NO_POINT UINT32_MAX

typedef struct {
  uint32_t* order;  // the actions that began
  uint32_t count;
  uint32_t* rank;         // by action: one more than its place in `order`, or 0
  uint32_t* next_action;  // by thread
  int64_t* levels;        // by counter
} tes_run_t;

// Runs the threads in turn for as long as any can move. Transfers end at once, but `frozen`, unless
// it is TES_NO_POINT, is never reached: a transfer holds back its last unit, and a thread stops.
tes_run_t tes_run_longest(tes_arena_t* arena, const tes_model_t* model, tes_point_t frozen);

// The run in which the actions of `order` have begun and ended.
tes_run_t tes_run_given(tes_arena_t* arena, const tes_model_t* model, const uint32_t* order,
                        size_t count);

#endif  // TESSERA_VERIFY_MODEL_RUN_H_
