// What is worked out about a program before it runs: its kernels decoded for the machine, which of
// its values share memory, and what its steps do. None of that depends on the inputs.
//
// An analysis lives in the diagnostics' arena and points into its unit. It holds for one order of
// the steps, so a caller that reorders them makes another. Making one decodes each kernel once.

#ifndef TESSERA_DRIVER_ANALYSIS_ANALYSIS_H_
#define TESSERA_DRIVER_ANALYSIS_ANALYSIS_H_

#include "src/driver/unit.h"
#include "src/machine/machine.h"

typedef struct {
  const tes_unit_t* unit;
  TES_VEC(const tes_step_t*) steps;  // all of them, each before those in its blocks
  tes_map_t kernels;                 // by address: what is known of each
  int* memory;  // by value: the first value in the same memory, through views and aliases
} tes_analysis_t;

// A kernel that the machine does not model gives TES_INCONCLUSIVE.
tes_status_t tes_analysis_create(const tes_unit_t* unit, tes_analysis_t* out_analysis);

// The decoded kernel of a launch.
tes_code_t* tes_analysis_code(const tes_analysis_t* analysis, const tes_step_t* launch);

typedef enum {
  TES_DOES_LAUNCH = 1,
  TES_DOES_COMMUNICATE = 2,      // in a kernel
  TES_DOES_KEEP_SEMAPHORES = 4,  // a kernel takes or leaves some, so launches depend on each other
  TES_DOES_EXCHANGE = 8,         // by a collective of the host's
} tes_doings_t;

// What `count` steps and their blocks do, as a set of tes_doings_t.
unsigned tes_analysis_doings(const tes_analysis_t* analysis, const tes_step_t* steps, size_t count);

// The value that picks a branch's block, or that a loop's test yields.
static inline int tes_step_condition(const tes_step_t* step) {
  return step->kind == TES_STEP_BRANCH ? step->operands.items[0]
                                       : step->blocks.items[TES_LOOP_TEST].yields.items[0];
}

#endif  // TESSERA_DRIVER_ANALYSIS_ANALYSIS_H_
