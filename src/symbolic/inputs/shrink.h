// Makes a failing point simpler.

#ifndef TESSERA_SYMBOLIC_INPUTS_SHRINK_H_
#define TESSERA_SYMBOLIC_INPUTS_SHRINK_H_

#include "src/symbolic/inputs/space.h"

// Changes a valid point into another for which `still_fails` holds, as often as it can within
// `max_trials` calls of that. Each change brings the first element that differs nearer to 0.
void tes_space_shrink(tes_point_space_t* space, int64_t* point,
                      bool (*still_fails)(void* context, const int64_t* point), void* context,
                      int max_trials);

#endif  // TESSERA_SYMBOLIC_INPUTS_SHRINK_H_
