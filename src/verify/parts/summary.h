// What stays in a trace of the parts that are dropped: each access to a buffer that outlives them,
// as a plain load or store of its own lane, in its own order. Nothing orders two parts of a launch,
// so that shows every race between them, and every read of what no launch has written.

#ifndef TESSERA_VERIFY_PARTS_SUMMARY_H_
#define TESSERA_VERIFY_PARTS_SUMMARY_H_

#include "src/verify/parts/copy.h"

typedef struct {
  tes_part_t part;
  size_t end;  // of its events
  bool is_dropped;
} tes_ended_part_t;

// The regions of which the launch already has a read, in buffers that it never writes.
typedef struct {
  tes_arena_t* arena;
  tes_map_t regions;
} tes_noted_reads_t;

// `parts` are the trace's last events, and the last has the newest `written` and `pins_ids`.
void tes_parts_drop(tes_trace_t* trace, const tes_ended_part_t* parts, size_t count,
                    tes_noted_reads_t* noted);

#endif  // TESSERA_VERIFY_PARTS_SUMMARY_H_
