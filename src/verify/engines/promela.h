// The full model: a process for each thread, every interleaving, and the source lines in comments.
//
// Its trail prints "begin N", "read N" and "end N" as action N begins, ends its read, and ends.

#ifndef TESSERA_VERIFY_ENGINES_PROMELA_H_
#define TESSERA_VERIFY_ENGINES_PROMELA_H_

#include "src/verify/engines/engine.h"

typedef struct {
  const char* text;
  int64_t processes;
  int64_t state_bytes;  // at most
  int64_t depth;        // of any run, at most
  tes_point_t* flags;   // the point that ended[i] stands for
} tes_promela_t;

// If `max_steps` is not 0, this is the engine's copy: it asserts that the search takes no more.
tes_promela_t tes_promela_write(const tes_problem_t* problem, int64_t max_steps);

#endif  // TESSERA_VERIFY_ENGINES_PROMELA_H_
