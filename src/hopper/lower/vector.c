// Ops that only rearrange a vector. Mostly their operands and results share axes, so each thread
// already has the elements that it needs and no instruction is emitted.

#include "src/hopper/lower/lowering.h"

// The element of `whole` at which a part begins, or -1 if other threads hold the part: along a
// dimension that threads share, it must start where they all start a new round of slots.
static int first_element(const tes_hopper_layout_t* whole, const int64_t* offsets,
                         const int64_t* sizes) {
  int element = 0;
  for (int d = 0; d < whole->shape.rank; d++) {
    const tes_hopper_spread_t* spread = &whole->dims[d];
    if (offsets[d] % spread->period != 0 || (sizes[d] == 1 && spread->period > 1)) return -1;
    element += (int)(offsets[d] / spread->period) * spread->run * spread->stride;
  }
  return element;
}

static void read_part(MlirOperation op, int64_t* offsets, int64_t* sizes) {
  int indexed = tes_hopper_ints(op, "static_position", offsets);
  for (int d = 0; d < indexed; d++) sizes[d] = 1;
  tes_hopper_ints(op, "offsets", offsets);
  tes_hopper_ints(op, "sizes", sizes);
}

tes_status_t tes_codegen_rearrange(tes_codegen_t* gen, MlirOperation op) {
  if (mlirOperationGetNumOperands(op) > 1) {
    return tes_op_error(gen->ir, op, "on Hopper a tile's index must be a constant");
  }
  tes_hopper_layout_t from = tes_hopper_layout(&gen->registers, tes_hopper_operand(op, 0));
  tes_hopper_layout_t to = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  int64_t offsets[TES_MAX_RANK] = {0};
  tes_shape_t part = from.shape;
  read_part(op, offsets, part.dims);
  int start = first_element(&from, offsets, part.dims);
  int source_dims[TES_MAX_RANK];
  if (start < 0 || !tes_hopper_keeps_axes(op, source_dims)) {
    tes_codegen_exchange(gen, op, offsets);
    return TES_OK;
  }
  const MlirValue* source = tes_codegen_elements(gen, tes_hopper_operand(op, 0));
  MlirValue* elements = tes_codegen_new_values(gen, to.count);
  for (int e = 0; e < to.count; e++) {
    int position = start;
    for (int d = 0; d < to.shape.rank; d++) {
      if (source_dims[d] < 0) continue;
      position += tes_hopper_slot(&to, e, d) * from.dims[source_dims[d]].stride;
    }
    elements[e] = source[position];
  }
  tes_codegen_bind(gen, tes_hopper_result(op), elements);
  return TES_OK;
}

// Only the last part can have padding, since the others end where a round of slots does.
tes_status_t tes_codegen_concatenate(tes_codegen_t* gen, MlirOperation op) {
  tes_hopper_layout_t whole = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  int dim = (int)tes_hopper_int(op, "dimension", 0);
  int64_t offsets[TES_MAX_RANK] = {0};
  MlirValue* elements = tes_codegen_new_values(gen, whole.count);
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    tes_hopper_layout_t part = tes_hopper_layout(&gen->registers, tes_hopper_operand(op, i));
    const MlirValue* source = tes_codegen_elements(gen, tes_hopper_operand(op, i));
    int start = first_element(&whole, offsets, part.shape.dims);
    if (start < 0) {
      tes_codegen_exchange(gen, op, offsets);
      return TES_OK;
    }
    for (int e = 0; e < part.count; e++) {
      int position = start;
      for (int d = 0; d < part.shape.rank; d++) {
        position += tes_hopper_slot(&part, e, d) * whole.dims[d].stride;
      }
      elements[position] = source[e];
    }
    offsets[dim] += part.shape.dims[dim];
  }
  tes_codegen_bind(gen, tes_hopper_result(op), elements);
  return TES_OK;
}

tes_status_t tes_codegen_iota(tes_codegen_t* gen, MlirOperation op) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, tes_hopper_result(op));
  int dim = (int)tes_hopper_int(op, "dimension", 0);
  tes_codegen_index_t index = {.variable = tes_codegen_thread_offset(gen, &layout.dims[dim])};
  MlirValue* elements = tes_codegen_new_values(gen, layout.count);
  for (int e = 0; e < layout.count; e++) {
    index.constant = tes_hopper_slot_offset(&layout.dims[dim], tes_hopper_slot(&layout, e, dim));
    elements[e] = tes_codegen_index_value(gen, index);
  }
  tes_codegen_bind(gen, tes_hopper_result(op), elements);
  return TES_OK;
}
