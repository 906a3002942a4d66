// The TPU compiler's schedule of one kernel, read from the files that it dumps.
//
// A schedule is a list of *bundles*, each a set of instructions that issue in one cycle. A jump
// back makes a loop, and one forward makes an arm that can be skipped; both are *spans*.
// docs/cost.md says which files are read, and what is looked for in them.

#ifndef TESSERA_COST_SCHEDULE_H_
#define TESSERA_COST_SCHEDULE_H_

#include "src/base/file.h"

typedef enum { TES_SPAN_KERNEL, TES_SPAN_LOOP, TES_SPAN_ARM } tes_span_kind_t;

// The counts include those of inner spans.
typedef struct {
  tes_span_kind_t kind;
  int parent;  // an earlier span; the kernel's is its own, 0
  int64_t first, end;
  int64_t spills, fills;  // stores and loads of vector registers that did not fit
  int64_t products;       // instructions of the MXU
  tes_loc_t loc;          // of its jump; it may have none
  // The lines of the instructions that are in no inner span, by tes_line_key. Those of an arm whose
  // jump has no line count as its parent's.
  tes_words_t lines;
} tes_bundle_span_t;

typedef struct {
  const char* name;  // of its op in XLA's program
  int64_t vmem_bytes;
  tes_words_t shapes;  // the dimensions of each operand, such as "8,2048,128"
  TES_VEC(tes_bundle_span_t) spans;
} tes_schedule_t;

typedef TES_VEC(tes_schedule_t) tes_schedules_t;

// Reads those of the custom calls in a folder of dumps, in the order in which they were compiled.
// One whose files are missing or not understood is TES_INCONCLUSIVE.
tes_status_t tes_schedules_read(tes_diag_t* diag, const char* folder,
                                tes_schedules_t* out_schedules);

// "kernel.py:12". The compiler and Tessera may spell a file's folders differently.
const char* tes_line_key(tes_arena_t* arena, const tes_loc_t* loc);

// Finds the next `"FILE":LINE:COLUMN` of an MLIR location from `*text` up to `end`, and moves on.
bool tes_next_place(tes_arena_t* arena, const char** text, const char* end, tes_loc_t* out_loc);

#endif  // TESSERA_COST_SCHEDULE_H_
