// What running a program needs to know first: which values share memory, and whose contents matter.

#ifndef TESSERA_DRIVER_FLOW_H_
#define TESSERA_DRIVER_FLOW_H_

#include "src/driver/unit.h"
#include "src/machine/machine.h"

typedef struct {
  const tes_unit_t* unit;
  tes_code_t** codes;  // by step; NULL unless it is a launch
  int* memory;         // by value: the first value in the same memory
} tes_flow_t;

tes_status_t tes_flow_create(const tes_unit_t* unit, tes_flow_t* out_flow);

// By the first value of each memory: the place that makes control depend on it, or NULL.
const tes_loc_t* const* tes_flow_needs(const tes_flow_t* flow, tes_machine_mode_t mode);

// The value that is a launch's argument: its operands come first, then its results.
static inline int tes_step_value(const tes_step_t* step, size_t index) {
  return index < step->operands.count ? step->operands.items[index]
                                      : step->results.items[index - step->operands.count];
}

#endif  // TESSERA_DRIVER_FLOW_H_
