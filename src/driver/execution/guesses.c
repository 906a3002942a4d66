#include "src/driver/execution/guesses.h"

void tes_course_restart(tes_course_t* course) {
  course->guesses.count = 0;
  course->finished = 0;
}

int tes_course_guess(tes_course_t* course, size_t index, int options) {
  if (index == course->guesses.count) TES_PUSH(course->arena, &course->guesses, (tes_guess_t){0});
  tes_guess_t* guess = &course->guesses.items[index];
  guess->options = TES_MAX(guess->options, options);
  return guess->choice % options;
}

bool tes_course_advance(tes_course_t* course) {
  course->finished++;
  for (; course->guesses.count > 0; course->guesses.count--) {
    tes_guess_t* last = &course->guesses.items[course->guesses.count - 1];
    if (++last->choice < last->options) return true;
  }
  return false;
}
