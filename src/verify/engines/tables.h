// A problem in the form that sweep.pml loads. `file` is what sweep_tables.h reads; the rest lets
// the caller make sense of the answer. It takes time and memory about linear in the model.

#ifndef TESSERA_VERIFY_ENGINES_TABLES_H_
#define TESSERA_VERIFY_ENGINES_TABLES_H_

#include "src/verify/engines/engine.h"

typedef struct {
  char* file;
  size_t size;
  uint32_t point_count;              // that the sweeps must cover
  const tes_ordering_t** orderings;  // by check
  uint32_t check_count;
} tes_tables_t;

// The file is in `arena`, and the rest in the problem's.
tes_tables_t tes_tables_build(tes_arena_t* arena, const tes_problem_t* problem,
                              tes_ordering_list_t orderings);

#endif  // TESSERA_VERIFY_ENGINES_TABLES_H_
