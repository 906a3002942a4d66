// Ops that only rearrange a vector. Their operands and results share axes, so each thread already
// has the elements that it needs and no instruction is emitted.

#include <inttypes.h>

#include "src/hopper/lower/lowering.h"

// The element of `whole` at which a part of it that starts at `offsets` begins. Along a dimension
// that threads share, a part must start where they all start a new round of slots.
static tes_status_t first_element(tes_ptx_t* p, MlirOperation op, const tes_hopper_layout_t* whole,
                                  const int64_t* offsets, const int64_t* sizes, int* out_element) {
  *out_element = 0;
  for (int d = 0; d < whole->shape.rank; d++) {
    const tes_hopper_spread_t* spread = &whole->dims[d];
    if (offsets[d] % spread->period != 0 || (sizes[d] == 1 && spread->period > 1)) {
      return tes_op_error(p->ir, op,
                          "threads share dimension %d of this tile in rounds of %d, so a part of "
                          "size %" PRId64 " at %" PRId64
                          " is not in the right registers; slice the reference instead",
                          d, spread->period, sizes[d], offsets[d]);
    }
    *out_element += (int)(offsets[d] / spread->period) * spread->run * spread->stride;
  }
  return TES_OK;
}

static tes_status_t start_of_part(tes_ptx_t* p, MlirOperation op, const tes_hopper_layout_t* whole,
                                  int* out_element) {
  int64_t offsets[TES_MAX_RANK] = {0};
  int64_t sizes[TES_MAX_RANK];
  for (int d = 0; d < whole->shape.rank; d++) sizes[d] = whole->shape.dims[d];
  if (tes_op_is(op, "vector.extract")) {
    if (mlirOperationGetNumOperands(op) > 1) {
      return tes_op_error(p->ir, op, "on Hopper a tile's index must be a constant");
    }
    int count = tes_hopper_ints(op, "static_position", offsets);
    for (int d = 0; d < count; d++) sizes[d] = 1;
  } else {
    tes_hopper_ints(op, "offsets", offsets);
    tes_hopper_ints(op, "sizes", sizes);
  }
  return first_element(p, op, whole, offsets, sizes, out_element);
}

tes_status_t tes_ptx_lower_rearrange(tes_ptx_t* p, MlirOperation op) {
  tes_hopper_layout_t from = tes_hopper_layout(&p->registers, tes_hopper_operand(op, 0));
  tes_hopper_layout_t to = tes_hopper_layout(&p->registers, tes_hopper_result(op));
  int source_dims[TES_MAX_RANK];
  tes_hopper_source_dims(op, source_dims);
  int start;
  TES_TRY(start_of_part(p, op, &from, &start));
  const MlirValue* source = tes_ptx_elements(p, tes_hopper_operand(op, 0));
  MlirValue* elements = tes_ptx_new_values(p, to.count);
  for (int e = 0; e < to.count; e++) {
    int position = start;
    for (int d = 0; d < to.shape.rank; d++) {
      if (source_dims[d] < 0) continue;
      position += tes_hopper_slot(&to, e, d) * from.dims[source_dims[d]].stride;
    }
    elements[e] = source[position];
  }
  tes_ptx_bind(p, tes_hopper_result(op), elements);
  return TES_OK;
}

// Only the last part can have padding, since the others end where a round of slots does.
tes_status_t tes_ptx_lower_concatenate(tes_ptx_t* p, MlirOperation op) {
  tes_hopper_layout_t whole = tes_hopper_layout(&p->registers, tes_hopper_result(op));
  int dim = (int)tes_hopper_int(op, "dimension", 0);
  int64_t offsets[TES_MAX_RANK] = {0};
  MlirValue* elements = tes_ptx_new_values(p, whole.count);
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    tes_hopper_layout_t part = tes_hopper_layout(&p->registers, tes_hopper_operand(op, i));
    const MlirValue* source = tes_ptx_elements(p, tes_hopper_operand(op, i));
    int start;
    TES_TRY(first_element(p, op, &whole, offsets, part.shape.dims, &start));
    for (int e = 0; e < part.count; e++) {
      int position = start;
      for (int d = 0; d < part.shape.rank; d++) {
        position += tes_hopper_slot(&part, e, d) * whole.dims[d].stride;
      }
      elements[position] = source[e];
    }
    offsets[dim] += part.shape.dims[dim];
  }
  tes_ptx_bind(p, tes_hopper_result(op), elements);
  return TES_OK;
}

tes_status_t tes_ptx_lower_iota(tes_ptx_t* p, MlirOperation op) {
  tes_hopper_layout_t layout = tes_hopper_layout(&p->registers, tes_hopper_result(op));
  int dim = (int)tes_hopper_int(op, "dimension", 0);
  tes_ptx_index_t index = {.variable = tes_ptx_thread_offset(p, &layout.dims[dim])};
  MlirValue* elements = tes_ptx_new_values(p, layout.count);
  for (int e = 0; e < layout.count; e++) {
    index.constant = tes_hopper_slot_offset(&layout.dims[dim], tes_hopper_slot(&layout, e, dim));
    elements[e] = tes_ptx_value(p, index);
  }
  tes_ptx_bind(p, tes_hopper_result(op), elements);
  return TES_OK;
}
