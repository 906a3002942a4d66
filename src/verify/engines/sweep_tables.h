// The C that sweep.pml embeds: it loads the tables, and reports on standard output. This is part of
// pan, a program of its own, and not of the library. The macros name sweep.pml's variables.
//
// The file "tables" is a row of sections, each a 64-bit size in bytes and then that many. They come
// in the order of TES_SWEEP_LOAD, laid out as sweep.pml's types.

#ifndef TESSERA_VERIFY_ENGINES_SWEEP_TABLES_H_
#define TESSERA_VERIFY_ENGINES_SWEEP_TABLES_H_

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline void* tes_sweep_section(FILE* file) {
  uint64_t size = 0;
  void* data = file && fread(&size, sizeof size, 1, file) == 1 ? malloc(size + 1) : NULL;
  if (data && fread(data, 1, size, file) == size) return data;
  puts("the tables cannot be loaded");
  exit(EXIT_FAILURE);
}

static inline void tes_sweep_say(const char* what, int number) {
  printf("sweep %s %d\n", what, number);
}

// Speaks at most once a second. The clock decides nothing else.
static inline void tes_sweep_progress(int covered) {
  static time_t last;
  time_t now = time(NULL);
  if (last && now != last) {
    tes_sweep_say("progress", covered);
    fflush(stdout);
  }
  last = now;
}

#define TES_SWEEP_LOAD()                     \
  do {                                       \
    FILE* file = fopen("tables", "rb");      \
    int* settings = tes_sweep_section(file); \
    part_count = settings[0];                \
    kilostep_budget = settings[1];           \
    kilosteps_after_finding = settings[2];   \
    free(settings);                          \
    actions = tes_sweep_section(file);       \
    checks = tes_sweep_section(file);        \
    threads = tes_sweep_section(file);       \
    counters = tes_sweep_section(file);      \
    points = tes_sweep_section(file);        \
    parts = tes_sweep_section(file);         \
    topic_broken = tes_sweep_section(file);  \
    uncovered = tes_sweep_section(file);     \
    open_actions = tes_sweep_section(file);  \
    fclose(file);                            \
  } while (0)

// //src/verify:narrating_pan also tells of each standstill: the sweep, the first action that is
// held open (or -1), and the action at which each thread of the part has stopped. Actions are
// numbered as in the tables. Give it to the command line as $TESSERA_PAN, through a script that
// keeps its output.
#ifdef TES_SWEEP_NARRATES
#define TES_SWEEP_TELL_STANDSTILL()                                                 \
  do {                                                                              \
    int action = held_thread  ? threads[held_thread].next_action                    \
                 : open_count ? open_actions[0]                                     \
                              : -1;                                                 \
    printf("standstill in sweep %d with %d frozen at", sweep - part_count, action); \
    for (int t = parts[part].first_thread; t < parts[part + 1].first_thread; t++) { \
      printf(" %d", threads[t].next_action);                                        \
    }                                                                               \
    puts("");                                                                       \
  } while (0)
#else
#define TES_SWEEP_TELL_STANDSTILL() (void)0
#endif

#endif  // TESSERA_VERIFY_ENGINES_SWEEP_TABLES_H_
