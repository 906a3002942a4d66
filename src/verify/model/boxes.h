// The regions of one buffer as boxes in a common grid.
//
// The grid's strides each divide the next, so a bit's offset is a number in mixed radix, and a box
// is a range of each digit. Most regions are one box; any region is a union of boxes.

#ifndef TESSERA_VERIFY_MODEL_BOXES_H_
#define TESSERA_VERIFY_MODEL_BOXES_H_

#include "src/trace/trace.h"

#define TES_MAX_LEVELS 12
#define TES_MAX_BOXES (1 << 28)

typedef struct {
  int64_t low;
  int64_t high;  // exclusive
} tes_interval_t;

// Start one as `{.arena = arena}`; it can be filled again and again.
typedef struct {
  tes_arena_t* arena;
  int levels;
  int64_t strides[TES_MAX_LEVELS];  // rising from 1
  TES_VEC(tes_id_t) regions;        // by box
  TES_VEC(tes_interval_t) sides;    // `levels` for each box
} tes_boxes_t;

// False if that takes more than TES_MAX_BOXES.
bool tes_boxes_fill(tes_boxes_t* boxes, const tes_trace_t* trace, const tes_id_t* regions,
                    size_t count);

#endif  // TESSERA_VERIFY_MODEL_BOXES_H_
