// Draws valid inputs from a precondition, where no proof covers them all.
//
// Faults gather at edges, so draws favour the ends of ranges, neighbours of multiples, repeated
// values, and the constants that a kernel compares with. The same options give the same draws on
// every computer.

#ifndef TESSERA_SYMBOLIC_INPUTS_SAMPLER_H_
#define TESSERA_SYMBOLIC_INPUTS_SAMPLER_H_

#include "src/ir/formula.h"

typedef struct tes_sampler_t tes_sampler_t;

typedef struct {
  const tes_precondition_t* precondition;
  // An array for each input. Those that are not drawn stay as they are here. Those that the
  // precondition reads either meet it, or some of them are bare shapes.
  tes_arrays_t base;
  // By input: it is drawn even if the precondition does not read it, if it is of integers.
  const bool* is_wanted;
  const int64_t* constants;  // of the program's code
  size_t constant_count;
  uint64_t seed;
  int64_t max_conflicts;  // for each input that the solver must find; 0 for a default
} tes_sampler_options_t;

// TES_INVALID if no input meets the precondition, and TES_INCONCLUSIVE if none was found; each with
// an error at the precondition. Destroy the sampler whatever this returns.
tes_status_t tes_sampler_create(tes_diag_t* diag, const tes_sampler_options_t* options,
                                tes_sampler_t** out_sampler);
void tes_sampler_destroy(tes_sampler_t* sampler);  // accepts NULL

// `base` if it has values for all that is drawn. Otherwise a valid input that keeps as much of it
// as is cheap. New arrays are in `arena`.
tes_arrays_t tes_sampler_first(tes_sampler_t* sampler, tes_arena_t* arena);

// A valid input that differs from the first and from all drawn before. False if none was found,
// as when there are no more.
bool tes_sampler_draw(tes_sampler_t* sampler, tes_arena_t* arena, tes_arrays_t* out_inputs);

// While this is set, draws lie near the least values that are valid, which most kernels are quick
// on.
void tes_sampler_keep_small(tes_sampler_t* sampler, bool keeps_small);

// A valid input has reached a branch that none had, so some later draws start from it.
void tes_sampler_favour(tes_sampler_t* sampler, tes_arrays_t inputs);

// Makes a valid input simpler, by moving elements towards 0, for as long as `still_fails` agrees.
// It asks that at most `max_trials` times, and only about valid inputs, which last for that call.
tes_arrays_t tes_sampler_shrink(tes_sampler_t* sampler, tes_arena_t* arena, tes_arrays_t inputs,
                                bool (*still_fails)(void* context, tes_arrays_t inputs),
                                void* context, int max_trials);

#endif  // TESSERA_SYMBOLIC_INPUTS_SAMPLER_H_
