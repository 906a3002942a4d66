// The guesses that one run of a program makes, where the host's condition cannot be computed and
// it matters which launches follow each other. Running again after each advance covers them all.

#ifndef TESSERA_DRIVER_EXECUTION_GUESSES_H_
#define TESSERA_DRIVER_EXECUTION_GUESSES_H_

#include <stdbool.h>

#include "src/base/vec.h"

#define TES_MAX_COURSES 64

typedef struct {
  int choice;
  int options;
} tes_guess_t;

// Set the arena.
typedef struct {
  tes_arena_t* arena;
  TES_VEC(tes_guess_t) guesses;
  int finished;  // courses before this one
} tes_course_t;

void tes_course_restart(tes_course_t* course);

// Which of `options` the run takes at its guess number `index`. It must ask in order, from 0.
int tes_course_guess(tes_course_t* course, size_t index, int options);

// False once every course has been run.
bool tes_course_advance(tes_course_t* course);

#endif  // TESSERA_DRIVER_EXECUTION_GUESSES_H_
