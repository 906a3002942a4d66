// What a sampler would like an array to be, before the precondition has its say. Each style keeps
// some common invariant, or aims at some common fault.

#ifndef TESSERA_SYMBOLIC_INPUTS_WISHES_H_
#define TESSERA_SYMBOLIC_INPUTS_WISHES_H_

#include "src/symbolic/inputs/random.h"
#include "src/symbolic/inputs/space.h"

typedef enum {
  // From a point that is known.
  TES_STYLE_KEEP,
  TES_STYLE_NUDGE,    // a few elements are new
  TES_STYLE_SWAP,     // a few change places
  TES_STYLE_SHUFFLE,  // all do, along one axis or all
  // From nothing.
  TES_STYLE_FRESH,  // each is picked from what it may still be
  TES_STYLE_SMALL,  // each is a little above the least that it may still be
  TES_STYLE_SAME,
  TES_STYLE_RISING,
  TES_STYLE_CUTS,  // the pieces of a total
  TES_STYLE_DISTINCT,
  TES_STYLE_SPACED,  // evenly along the longest axis, as the starts of slices that do not overlap
  TES_STYLE_COUNT,
} tes_style_t;

typedef struct {
  tes_random_t random;
  TES_VEC(int64_t) constants;
  int64_t recent[4];  // some values that were picked
  bool keeps_small;   // TES_STYLE_SMALL stays nearer still to the least values
} tes_wisher_t;

// A value within a room that is not empty. Most are at an edge of some kind.
int64_t tes_wisher_pick(tes_wisher_t* wisher, tes_limits_t room);

// Places all of a field's elements in `point`. `start` is the point that is known. False at a dead
// end.
bool tes_wisher_place(tes_wisher_t* wisher, tes_point_space_t* space,
                      const tes_point_field_t* field, tes_style_t style, const int64_t* start,
                      int64_t* point);

#endif  // TESSERA_SYMBOLIC_INPUTS_WISHES_H_
