// Which of a program's values a proof has to compute: the backward slice from its control.
//
// A trace depends only on branches, addresses and sizes. A value that one of those depends on is
// *needed*; any other stays a bare shape, which takes no memory and no time. If no input is needed,
// the proof holds for all inputs.
//
// A *wish* is a value that a proof can do without, at the price of covering more than can happen:
// a condition of the host's, a mask that may hide poison, or an array that steers PTX. It becomes a
// need only if every input that it depends on has values.

#ifndef TESSERA_DRIVER_ANALYSIS_NEEDS_H_
#define TESSERA_DRIVER_ANALYSIS_NEEDS_H_

#include "src/driver/analysis/analysis.h"

// Indexed by the first value of each memory: the place that makes it needed, or NULL. `inputs` has
// an array for each input. The host's conditions are always wished for; `wishes` is by value, and
// has the place that wishes for it, or NULL. A simulation computes everything, and gets all NULL.
const tes_loc_t* const* tes_needs_find(const tes_analysis_t* analysis, tes_machine_mode_t mode,
                                       const tes_array_t* inputs, const tes_loc_t* const* wishes);

// The most that a run could need: the same if every input had values, and, when poison is followed,
// every integer or boolean operand of a host op or of PTX were wished for.
const tes_loc_t* const* tes_needs_find_possible(const tes_analysis_t* analysis,
                                                tes_machine_mode_t mode);

#endif  // TESSERA_DRIVER_ANALYSIS_NEEDS_H_
