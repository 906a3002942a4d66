// A *course* is the way that one run of a program goes through the host's conditions that cannot
// be computed: the list of its guesses. control_flow.c says when a condition is guessed.
//
// Which guesses a run meets depends on the earlier ones, so the courses form a tree that is only
// discovered by running. A run repeats the guesses that are listed, and takes option 0 at each new
// one. Advancing moves the last guess that has options left on to its next, and forgets those after
// it. Running again after each advance thus visits every course, depth first.

#ifndef TESSERA_DRIVER_EXECUTION_GUESSES_H_
#define TESSERA_DRIVER_EXECUTION_GUESSES_H_

#include <stdbool.h>

#include "src/base/vec.h"

typedef struct {
  int choice;
  int options;
} tes_guess_t;

// Start one with the first two.
typedef struct {
  tes_arena_t* arena;
  int most;  // courses; more are inconclusive
  TES_VEC(tes_guess_t) guesses;
  int finished;  // courses before this one
} tes_course_t;

// Goes back to the first course.
void tes_course_restart(tes_course_t* course);

// Which of `options` the run takes at its guess number `index`. It must ask in order, from 0.
int tes_course_guess(tes_course_t* course, size_t index, int options);

// False once every course has been run.
bool tes_course_advance(tes_course_t* course);

#endif  // TESSERA_DRIVER_EXECUTION_GUESSES_H_
