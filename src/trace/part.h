// Parts: stretches of a trace that can be checked by themselves, and then dropped.
//
// A part is all that some lanes do in one launch, if they share their semaphores and their scoped
// buffers with no other lane, as a cluster's warpgroups do. Its events are consecutive. A writer
// that has such parts announces each as it ends, to the trace's `end_part`. That may replace the
// launch's parts so far by just their accesses to buffers that outlive them, and take back the ids
// of the objects that they added. So memory follows one part, and not the length of the run.

#ifndef TESSERA_TRACE_PART_H_
#define TESSERA_TRACE_PART_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "src/trace/id.h"

// How long each of a trace's tables is at some moment.
typedef struct {
  size_t events;
  size_t scopes;
  size_t buffers;
  size_t semaphores;
  size_t regions;
  size_t steps;
} tes_trace_mark_t;

typedef struct {
  tes_trace_mark_t start;
  tes_id_t first_lane;
  int lane_count;
  bool is_first;  // of its launch, as is the next
  bool is_last;
  // The buffers that outlive the launch, and that any part of it may write. Read during the call.
  const tes_id_t* written;
  size_t written_count;
  bool pins_ids;  // something other than an event holds the id of a scoped buffer, or of a step
  int64_t writer_bytes;  // of memory that the writer holds, besides the trace
} tes_part_t;

// How the orderings of some searches were shown to hold.
typedef struct {
  int64_t forced;    // by the matches that are forced
  int64_t swept;     // by SPIN
  int64_t repeated;  // they are those of an earlier part
} tes_effort_t;

static inline void tes_effort_add(tes_effort_t* sum, tes_effort_t more) {
  sum->forced += more.forced;
  sum->swept += more.swept;
  sum->repeated += more.repeated;
}

#endif  // TESSERA_TRACE_PART_H_
