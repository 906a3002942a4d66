// The layout module: what the hardware demands of a kernel's data, worked out at compile time. The
// checks at the end of expansion and the lowering ask it the same questions, so they agree.
//
//   view.h       (this file) where a view or a box lies in its buffer
//   axes.h       which dimensions of different tiles are the same axis
//   registers.h  which thread holds which element of a tile
//   shared.h     where a buffer lies in shared memory, and its swizzle
//   tma.h        what TMA can copy, and in which pieces
//   wgmma.h      what wgmma can multiply, and its descriptors
//   block.h      the grid, the warpgroups and their registers
//
// Invariants
// - Of a run-time offset only a factor is known (src/ir/factor.h). An alignment that does not
//   follow from it is refused or met by narrower accesses, and never assumed.
// - Only axes.h, and registers.h through it, change the IR, and neither changes what it computes.
//
// Life cycle: nothing is cached. A result points to values of the IR, lives in the context's arena,
// and holds until the IR next changes.
//
// Costs: a view takes one step for each slice. A plan for registers or for shared memory takes a
// few walks of the kernel.

#ifndef TESSERA_HOPPER_LAYOUT_VIEW_H_
#define TESSERA_HOPPER_LAYOUT_VIEW_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/ir/ops.h"

// `constant` plus the sum of the run-time `terms`, each of which `multiple` divides.
typedef struct {
  int64_t constant;
  TES_VEC(MlirValue) terms;
  int64_t multiple;  // 0 if there is no term
} tes_hopper_offset_t;

// A box inside a whole buffer. `offsets` and `box` follow the buffer's dimensions.
typedef struct {
  MlirValue root;
  int argument;  // of the kernel; -1 if the root is an op's result
  tes_type_t buffer;
  tes_hopper_offset_t offsets[TES_MAX_RANK];
  int64_t box[TES_MAX_RANK];
  // Where the slices that the box was taken from end, in the dimensions in which it may pass that
  // before the array's end; else null. Only tes_hopper_view_of_box sets these.
  MlirValue ends[TES_MAX_RANK];
  int rank;                // of the view, after squeezes
  int dims[TES_MAX_RANK];  // the buffer's dimension for each of the view's
} tes_hopper_view_t;

// Follows slices and squeezes to their root. An error is placed at `user`.
tes_status_t tes_hopper_view_resolve(tes_ir_t* ir, MlirOperation user, MlirValue reference,
                                     tes_hopper_view_t* out_view);

// The part of the global array that an op with a `box` attribute names.
tes_hopper_view_t tes_hopper_view_of_box(tes_ir_t* ir, MlirOperation op);

bool tes_hopper_view_has_ends(const tes_hopper_view_t* view);

// A number that divides the offset whatever the terms are; 0 if the offset is always 0.
int64_t tes_hopper_offset_divisor(const tes_hopper_offset_t* offset);

// For each dimension of `shape`, the dimension of `box` that it spans, or -1 if its size is 1.
// False unless the two agree but for dimensions of size 1.
bool tes_hopper_match_dims(const tes_shape_t* shape, const int64_t* box, int box_rank,
                           int out_dims[TES_MAX_RANK]);

static inline MlirValue tes_hopper_operand(MlirOperation op, int index) {
  return mlirOperationGetOperand(op, index);
}
static inline MlirValue tes_hopper_result(MlirOperation op) {
  return mlirOperationGetResult(op, 0);
}
static inline int64_t tes_hopper_int(MlirOperation op, const char* name, int64_t fallback) {
  return tes_attribute_int(tes_op_attribute(op, name), fallback);
}

// True for a unit attribute, and for one that is true.
bool tes_hopper_flag(MlirOperation op, const char* name);

// Reads a dense array of i64, or an array of integers, of up to TES_MAX_RANK; returns its length.
int tes_hopper_ints(MlirOperation op, const char* name, int64_t out_values[TES_MAX_RANK]);

// Whether the op writes memory at once, by the threads themselves, and does nothing else.
bool tes_hopper_is_store(MlirOperation op);

bool tes_hopper_is_vector(MlirValue value);
bool tes_hopper_is_zero(MlirValue value);  // a constant tile of floats

#endif  // TESSERA_HOPPER_LAYOUT_VIEW_H_
