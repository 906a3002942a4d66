// What each write of a trace puts into memory, as far as is needed to tell that two writes agree.
//
// A writer gives every element a stamp. Elements with the same stamp have the same bits on the
// chip, provided that each read finds what it found in the writer's run. Showing that is the
// verifier's part. Different stamps say nothing: the bits may or may not differ.
//
// The verifier asks for contents only once it has found two writes that race. The writer then runs
// the program again, into a trace with the same events.

#ifndef TESSERA_TRACE_CONTENTS_H_
#define TESSERA_TRACE_CONTENTS_H_

#include "src/trace/trace.h"

// In a row of elements, each has the next stamp after its neighbour's, or the same if that is
// uniform. The other bits are the writer's to choose.
typedef uint64_t tes_stamp_t;
#define TES_STAMP_UNIFORM (UINT64_C(1) << 63)

static inline tes_stamp_t tes_stamp_after(tes_stamp_t stamp, int64_t elements) {
  return stamp & TES_STAMP_UNIFORM ? stamp : stamp + (uint64_t)elements;
}

// Neighbouring elements of a buffer, in row-major order, and the stamp of the first.
typedef struct {
  int64_t first;
  int64_t count;
  tes_stamp_t stamp;
} tes_piece_t;

typedef struct {
  // The verifier's question.
  bool uses_inputs;       // the stamps may hold for the given inputs only
  const tes_map_t* racy;  // by name, the buffers in which a read may find anything
  int64_t max_elements;   // that the writer may follow, counting each at every use
  int64_t max_bytes;

  // The writer's answer, in the arena of its trace.
  TES_VEC(tes_piece_t) pieces;
  TES_VEC(size_t) ends;  // for each event that writes, in order: where its pieces end
  const char* refusal;   // why there is no answer, or NULL
} tes_contents_t;

static inline bool tes_event_writes(const tes_event_t* event) {
  return event->target && event->kind != TES_EVENT_DISCARD;
}

// Adds to the pieces of the next write, in any order; and ends that write.
void tes_contents_add(tes_arena_t* arena, tes_contents_t* contents, tes_piece_t piece);
void tes_contents_end_write(tes_arena_t* arena, tes_contents_t* contents);

// Whether two writes to one buffer have elements in common, and the same stamp in each of those.
// Writes are numbered from 0. One that the writer did not describe agrees with none.
bool tes_contents_agree(const tes_contents_t* contents, size_t write, size_t other);

#endif  // TESSERA_TRACE_CONTENTS_H_
