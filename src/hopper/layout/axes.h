// Finds which dimensions of a function's vectors are one axis: an elementwise op, a broadcast, a
// reduction, a carried value or a product ties a dimension of one value to that of another.
//
// Register layouts are chosen for axes, not for values, so few ops convert between layouts and
// a transpose is free. The same classes say how to cut a kernel's tiles among warpgroups.

#ifndef TESSERA_HOPPER_LAYOUT_AXES_H_
#define TESSERA_HOPPER_LAYOUT_AXES_H_

#include "src/ir/ops.h"

#define TES_HOPPER_NO_AXIS (-1)

typedef struct {
  tes_ir_t* ir;
  TES_VEC(MlirValue) vectors;  // in program order
  tes_map_t first_node;        // of a vector; it has one node a dimension
  TES_VEC(int) parents;        // a union-find forest; axes are numbered below its size
} tes_hopper_axes_t;

// First gives each use of a splat or an iota its own copy, so that a value which is cheap to make
// again does not tie its users together.
void tes_hopper_axes_find(tes_ir_t* ir, MlirOperation function, tes_hopper_axes_t* out_axes);

// TES_HOPPER_NO_AXIS for a dimension of size 1.
int tes_hopper_axis(const tes_hopper_axes_t* axes, MlirValue vector, int dim);

// For each dimension of the result of a vector op that only moves data (a broadcast, shape cast,
// transpose, slice or extraction) or of a reduction, the dimension of operand 0 that it follows, or
// -1. False for any other op, and for a shape cast that does more than add or drop sizes of 1.
bool tes_hopper_source_dims(MlirOperation op, int out_dims[TES_MAX_RANK]);

// The same, but also false for an op that has been told to leave its result's layout free.
bool tes_hopper_keeps_axes(MlirOperation op, int out_dims[TES_MAX_RANK]);

// Tells that to every transpose and shape cast, which then go through shared memory.
void tes_hopper_untie_transposes(tes_ir_t* ir, MlirOperation function);

#endif  // TESSERA_HOPPER_LAYOUT_AXES_H_
