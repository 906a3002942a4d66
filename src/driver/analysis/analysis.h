// What running a program needs to know first: which values share memory, whose contents matter, and
// what the steps under the host's control flow do.

#ifndef TESSERA_DRIVER_ANALYSIS_ANALYSIS_H_
#define TESSERA_DRIVER_ANALYSIS_ANALYSIS_H_

#include "src/driver/execution/guesses.h"
#include "src/driver/unit.h"
#include "src/machine/machine.h"

typedef struct {
  const tes_unit_t* unit;
  TES_VEC(const tes_step_t*) steps;  // all of them, each before those in its blocks
  tes_map_t kernels;                 // what is known of each
  int* memory;  // by value: the first value in the same memory, through views and aliases
  tes_course_t* course;
} tes_analysis_t;

tes_status_t tes_analysis_create(const tes_unit_t* unit, tes_analysis_t* out_analysis);

tes_code_t* tes_analysis_code(const tes_analysis_t* analysis, const tes_step_t* launch);

typedef enum {
  TES_DOES_LAUNCH = 1,
  TES_DOES_COMMUNICATE = 2,      // in a kernel
  TES_DOES_KEEP_SEMAPHORES = 4,  // a kernel takes or leaves some, so launches depend on each other
  TES_DOES_EXCHANGE = 8,         // by a collective of the host's
} tes_doings_t;

// What `count` steps and their blocks do, as a set of tes_doings_t.
unsigned tes_analysis_doings(const tes_analysis_t* analysis, const tes_step_t* steps, size_t count);

// By the first value of each memory: the place that makes control depend on it, or NULL. Kernels
// get all that they need. The host's conditions, and `wishes`, which is by value, get theirs only
// if `inputs` has the values that it takes.
const tes_loc_t* const* tes_needs_find(const tes_analysis_t* analysis, tes_machine_mode_t mode,
                                       const tes_array_t* inputs, const tes_loc_t* const* wishes);

// The same if every input were given, and every integer or boolean of a host op were wished for
// when poison is followed.
const tes_loc_t* const* tes_needs_find_possible(const tes_analysis_t* analysis,
                                                tes_machine_mode_t mode);

// The value that picks a branch's block, or that a loop's test yields.
static inline int tes_step_condition(const tes_step_t* step) {
  return step->kind == TES_STEP_BRANCH ? step->operands.items[0]
                                       : step->blocks.items[TES_LOOP_TEST].yields.items[0];
}

#endif  // TESSERA_DRIVER_ANALYSIS_ANALYSIS_H_
