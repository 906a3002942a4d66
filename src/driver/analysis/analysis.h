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
  tes_refusals_t refusals;  // the unit's, and the kernels that the machine does not model
  tes_map_t left_out;       // launches, by address: their tes_fate_t. A copy may start its own.
} tes_analysis_t;

// A kernel that the machine does not model gives TES_INCONCLUSIVE, unless the unit is to be
// verified.
tes_status_t tes_analysis_create(const tes_unit_t* unit, tes_analysis_t* out_analysis);

// What a run does when it reaches a launch.
typedef enum { TES_FATE_RUNS, TES_FATE_STOOD_IN_FOR, TES_FATE_ENDS_TRACE } tes_fate_t;

tes_fate_t tes_analysis_fate(const tes_analysis_t* analysis, const tes_step_t* launch);

// For a launch that has turned out to be inconclusive as it ran.
void tes_analysis_leave_out(tes_analysis_t* analysis, const tes_step_t* launch, tes_fate_t fate);

// The decoded kernel of a launch that runs.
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
