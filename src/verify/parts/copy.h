// A part of a trace as a small trace of its own, and its *signature*: bytes that hold all that a
// search of it depends on, so that parts with the same ones need one search.
//
// The copy lacks what only reports need, and the reads of what the launch never writes. The buffers
// that outlive it count as written from the start. Whoever drops the part must see to both.

#ifndef TESSERA_VERIFY_PARTS_COPY_H_
#define TESSERA_VERIFY_PARTS_COPY_H_

#include "src/base/file.h"
#include "src/trace/trace.h"

// A loop does the same few things again and again, so each of those is kept once.
typedef struct {
  tes_trace_t* trace;  // with no events until tes_part_copy_finish
  TES_VEC(tes_event_t) distinct;
  uint32_t* sequence;  // indices into `distinct`
  size_t count;
  tes_bytes_t signature;
} tes_part_copy_t;

static inline bool tes_part_writes(const tes_part_t* part, tes_id_t buffer) {
  for (size_t i = 0; i < part->written_count; i++) {
    if (part->written[i] == buffer) return true;
  }
  return false;
}

// The buffer of a region, if it outlives launches; or none.
static inline tes_id_t tes_lasting_buffer(const tes_trace_t* trace, tes_id_t region) {
  tes_id_t buffer = trace->regions.items[region].buffer;
  return trace->buffers.items[buffer].scope ? 0 : buffer;
}

// The part ends before the event `end`. NULL if it does something that a copy cannot stand for. The
// copy borrows the trace's names and sites.
tes_part_copy_t* tes_part_copy(tes_arena_t* arena, const tes_trace_t* trace, const tes_part_t* part,
                               size_t end);

// The copy's trace, with its events in `arena`.
tes_trace_t tes_part_copy_finish(tes_arena_t* arena, const tes_part_copy_t* copy);

#endif  // TESSERA_VERIFY_PARTS_COPY_H_
