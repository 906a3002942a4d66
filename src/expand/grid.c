// A step becomes indices by division and remainder, so a grid of any rank needs only one loop.

#include "src/expand/grid.h"

#include "src/expand/scalar.h"
#include "src/ir/ops.h"

tes_status_t tes_grid_create(tes_builder_t* b, MlirOperation op, tes_values_t extents,
                             tes_grid_t* out_grid) {
  *out_grid = (tes_grid_t){.rank = (int)extents.count,
                           .starts = TES_NEW_ARRAY(b->ir->arena, MlirValue, extents.count),
                           .extents = TES_NEW_ARRAY(b->ir->arena, MlirValue, extents.count)};
  MlirValue zero = tes_build_i32(b, 0);
  int64_t steps = 1;
  for (size_t i = 0; i < extents.count; i++) {
    out_grid->starts[i] = zero;
    out_grid->extents[i] = tes_scalar_max(b, extents.items[i], zero);
    int64_t extent;
    if (tes_value_as_int(out_grid->extents[i], &extent)) steps *= extent;
    if (steps > INT32_MAX) {
      return tes_op_error(b->ir, op, "this grid has at least %lld steps; the limit is %d",
                          (long long)steps, INT32_MAX);
    }
  }
  return TES_OK;
}

MlirValue tes_grid_size(tes_builder_t* b, const tes_grid_t* grid) {
  MlirValue size = tes_build_i32(b, 1);
  for (int i = 0; i < grid->rank; i++) size = tes_scalar_mul(b, size, grid->extents[i]);
  return size;
}

tes_values_t tes_grid_indices(tes_builder_t* b, const tes_grid_t* grid, MlirValue step) {
  MlirValue* indices = TES_NEW_ARRAY(b->ir->arena, MlirValue, grid->rank);
  for (int i = grid->rank - 1; i >= 0; i--) {
    MlirValue index = i > 0 ? tes_scalar_rem(b, step, grid->extents[i]) : step;
    indices[i] = tes_scalar_add(b, grid->starts[i], index);
    if (i > 0) step = tes_scalar_div(b, step, grid->extents[i]);
  }
  return (tes_values_t){indices, (size_t)grid->rank};
}

void tes_grid_label(tes_builder_t* b, MlirOperation op, tes_values_t indices) {
  tes_build(b, (tes_op_t){.kind = TES_OP_TES_STEP,
                          .operands = indices,
                          .attributes = TES_ATTRIBUTES({"names", tes_op_attribute(op, "names")})});
}

void tes_grid_share(tes_builder_t* b, tes_grid_t* grid, int dimension, MlirValue worker,
                    int workers) {
  MlirValue count = tes_build_i32(b, workers);
  MlirValue each = tes_scalar_div(b, grid->extents[dimension], count);
  MlirValue left_over = tes_scalar_rem(b, grid->extents[dimension], count);
  MlirValue start = tes_scalar_mul(b, worker, each);
  int64_t constant;
  if (!tes_value_as_int(left_over, &constant) || constant != 0) {
    MlirValue takes_one = tes_build_compare(b, TES_CMP_SLT, worker, left_over);
    start = tes_scalar_add(b, start, tes_scalar_min(b, worker, left_over));
    each = tes_build_select(b, takes_one, tes_scalar_offset(b, each, 1), each);
  }
  grid->starts[dimension] = tes_scalar_add(b, grid->starts[dimension], start);
  grid->extents[dimension] = each;
}

MlirValue tes_grid_slot(tes_builder_t* b, MlirValue count, int slots) {
  return tes_scalar_rem(b, count, tes_build_i32(b, slots));
}
