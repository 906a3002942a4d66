// The dependence pass: what has to be computed for a kernel's control to be known.
//
// It goes backwards from branches, addresses and sizes. Memory is followed by root and without
// regard to order: once a load from a root is needed, so is everything written to that root. That
// also follows data which another core has sent, since it has the same code or, in a launch of
// several parts, the same arguments. What one part needs of those, all do.

#ifndef TESSERA_MACHINE_CORE_SLICE_H_
#define TESSERA_MACHINE_CORE_SLICE_H_

#include "src/machine/core/code.h"

typedef struct {
  bool* used;      // by register: it reaches an effect. A load that is not used is no read.
  bool* computed;  // by register
  bool* live;      // by instruction
  const tes_loc_t** needs;  // by group of roots: why its values are needed, or NULL
} tes_slice_t;

// `wanted` has an entry for each input and output: NULL, or why its values are needed afterwards.
tes_slice_t tes_slice_compute(tes_arena_t* arena, const tes_code_t* code, tes_machine_mode_t mode,
                              const tes_loc_t* const* wanted);

static inline const tes_loc_t* tes_slice_need(const tes_slice_t* slice, const tes_code_t* code,
                                              int root) {
  return slice->needs[code->roots.items[root].group];
}

#endif  // TESSERA_MACHINE_CORE_SLICE_H_
