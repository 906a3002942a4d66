// How a vector is spread over the 128 threads of a warpgroup.
//
// Along each dimension a thread has `slots` elements, and slot s of thread t holds index
//
//   thread_offset(t) + s / run * period + s % run * step
//
// A vector has at most one row and one column dimension, which use different bits of t; every
// thread holds all of any other dimension. Threads that differ only in unused bits hold copies.
// Vectors that meet a wgmma take its fragment layout, which is the same for an accumulator, a
// 16-bit A operand and, without the columns, a row vector. The others are laid out for wide,
// coalesced accesses, with a row inside one warp where there are enough rows.

#ifndef TESSERA_HOPPER_LAYOUT_REGISTERS_H_
#define TESSERA_HOPPER_LAYOUT_REGISTERS_H_

#include "src/hopper/layout/axes.h"

enum { TES_HOPPER_WARP = 32, TES_HOPPER_WARPGROUP = 128 };

typedef enum { TES_HOPPER_WHOLE, TES_HOPPER_ROW, TES_HOPPER_COLUMN } tes_hopper_axis_kind_t;

typedef struct {
  tes_hopper_axis_kind_t kind;
  int thread_bits;  // a mask of the thread's number
  int run;
  int step;
  int period;
  int slots;
  int stride;  // between this dimension's slots in a thread's list of elements; 1 for columns
} tes_hopper_spread_t;

typedef struct {
  tes_shape_t shape;  // rank 0 for a scalar
  bool is_fragment;
  tes_hopper_spread_t dims[TES_MAX_RANK];
  int count;  // of a thread's elements; those past the shape's end are padding
} tes_hopper_layout_t;

typedef struct {
  tes_map_t layouts;
} tes_hopper_registers_t;

// Changes the function as tes_hopper_axes_find does, and unties its transposes if they conflict.
tes_status_t tes_hopper_registers_infer(tes_ir_t* ir, MlirOperation function,
                                        tes_hopper_registers_t* out_registers);

tes_hopper_layout_t tes_hopper_layout(const tes_hopper_registers_t* registers, MlirValue value);

// Which slot of dimension `dim` a thread's element number `element` is in.
static inline int tes_hopper_slot(const tes_hopper_layout_t* layout, int element, int dim) {
  return element / layout->dims[dim].stride % layout->dims[dim].slots;
}

static inline int tes_hopper_slot_offset(const tes_hopper_spread_t* spread, int slot) {
  return (slot / spread->run * spread->period) + (slot % spread->run * spread->step);
}

#endif  // TESSERA_HOPPER_LAYOUT_REGISTERS_H_
