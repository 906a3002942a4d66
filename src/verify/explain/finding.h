// A finding in words and places. It no longer refers to the trace that it came from.

#ifndef TESSERA_VERIFY_EXPLAIN_FINDING_H_
#define TESSERA_VERIFY_EXPLAIN_FINDING_H_

#include "src/trace/trace.h"
#include "src/verify/model/describe.h"

typedef struct {
  tes_loc_t loc;
  const char* text;   // heads the place; the first place's is the finding's title
  const char* label;  // beside the caret, or NULL
  const char* lane;   // or NULL
  int device;
  tes_iteration_words_t step;  // "launch 1, k = 3"
  bool is_hint;                // it helps to find the cause, and is no side of the finding
} tes_place_t;

// One event of a schedule.
typedef struct {
  tes_loc_t loc;
  const char* lane;
  int lane_number;
  tes_iteration_words_t step;
  const char* action;
  bool is_culprit;
  bool is_transfer;
  const char* target_lane;  // of a DMA or signal, or NULL
  int target_number;
  int awaited_by;  // the moment that it lets pass, or -1
} tes_moment_t;

typedef struct {
  tes_verdict_t kind;
  const char* buffer;                        // or NULL
  const char* semaphore;                     // or NULL
  const char* input;                         // the input set that it was first found in, or NULL
  const char* kernel;                        // that is not checked for this reason, or NULL
  const struct tes_verify_arrays_t* arrays;  // of that set, if they are to be shown
  bool needs_reordering;                     // of DMAs
  bool is_waivable;
  bool is_of_two_writes;
  bool has_equal_writes;  // those are shown to hold the same bits
  TES_VEC(tes_place_t) places;
  TES_VEC(const char*) notes;
  TES_VEC(tes_moment_t) schedule;
} tes_finding_t;

typedef TES_VEC(tes_finding_t) tes_findings_t;

#endif  // TESSERA_VERIFY_EXPLAIN_FINDING_H_
