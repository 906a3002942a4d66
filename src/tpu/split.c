// Lists the ways to split a grid, takes the one that the kernel's `split_choice` names, and maps a
// core's own steps back to the grid's indices.

#include "src/tpu/split.h"

#include "mlir-c/BuiltinAttributes.h"
#include "src/expand/scalar.h"
#include "src/tpu/ops.h"

// In a list of ways to split, any other number is one dimension.
enum { FLATTEN_AND_REPEAT = -2, FLATTEN = -1 };

typedef TES_VEC(int) numbers_t;

static numbers_t shared_dimensions(const tes_job_t* job, MlirOperation pipeline) {
  numbers_t dimensions = {0};
  MlirAttribute parallel = tes_op_attribute(pipeline, "parallel");
  bool is_shared = tes_kernel_core_count(job->kernel) > 1 && !mlirAttributeIsNull(parallel) &&
                   mlirAttributeIsNull(tes_op_attribute(pipeline, TES_TPU_UNSHARED));
  for (intptr_t i = 0; is_shared && i < mlirDenseArrayGetNumElements(parallel); i++) {
    TES_PUSH(job->ir->arena, &dimensions, mlirDenseI32ArrayGetElement(parallel, i));
  }
  return dimensions;
}

// The TPU compiler's own way comes first.
static numbers_t list_ways(const tes_job_t* job, const tes_grid_t* grid, numbers_t shared) {
  const tes_kernel_t* kernel = job->kernel;
  size_t even = 0;
  for (int64_t extent; even < shared.count; even++) {
    bool is_known = tes_value_as_int(grid->extents[shared.items[even]], &extent);
    if (is_known && extent % kernel->cores == 0) break;
  }
  numbers_t ways = {0};
  if (even == shared.count && kernel->split_is_open && kernel->core_kind == TES_CORE_TENSOR) {
    TES_PUSH(job->ir->arena, &ways, FLATTEN_AND_REPEAT);
    if (shared.count > 1) TES_PUSH(job->ir->arena, &ways, FLATTEN);
  }
  for (size_t i = 0; i < shared.count; i++) {
    TES_PUSH(job->ir->arena, &ways, shared.items[(even + i) % shared.count]);
  }
  return ways;
}

// Step 0 is the first that its core runs, so whatever it takes from scratch it has written itself,
// and so has the repeated step. Inside an outer dimension, each may find what other steps left.
static bool starts_afresh(const tes_kernel_t* kernel, const tes_grid_t* grid, int dimension) {
  bool is_outermost = true;
  for (int i = 0; i < dimension; i++) {
    int64_t extent;
    is_outermost &= tes_value_as_int(grid->extents[i], &extent) && extent == 1;
  }
  bool keeps_state = false;
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    tes_space_t space = kernel->arguments[i].space;
    keeps_state |= i >= kernel->input_count && (space == TES_SPACE_VMEM || space == TES_SPACE_SMEM);
  }
  return is_outermost || !keeps_state;
}

static tes_status_t flatten(const tes_job_t* job, tes_builder_t* b, MlirOperation pipeline,
                            numbers_t shared, tes_tpu_split_t* split) {
  tes_grid_t* own = &split->own;
  int first = shared.items[0];
  split->dimensions = shared.items;
  split->repeats_alike = starts_afresh(job->kernel, own, first);
  MlirValue* extents = TES_NEW_ARRAY(b->ir->arena, MlirValue, shared.count);
  for (size_t i = 0; i < shared.count; i++) {
    extents[i] = own->extents[shared.items[i]];
    own->extents[shared.items[i]] = tes_build_i32(b, 1);
  }
  TES_TRY(tes_grid_create(b, pipeline, (tes_values_t){extents, shared.count}, &split->flattened));
  MlirValue count = tes_grid_size(b, &split->flattened);
  MlirValue odd = tes_scalar_rem(b, count, tes_build_i32(b, job->kernel->cores));
  own->extents[first] = split->repeats ? tes_scalar_add(b, count, odd) : count;
  tes_grid_share(b, own, first, tes_tpu_core_id(b), job->kernel->cores);
  return TES_OK;
}

tes_status_t tes_tpu_split_create(const tes_job_t* job, tes_builder_t* b, MlirOperation pipeline,
                                  tes_values_t extents, tes_tpu_split_t* out_split) {
  tes_kernel_t* kernel = job->kernel;
  *out_split = (tes_tpu_split_t){0};
  TES_TRY(tes_grid_create(b, pipeline, extents, &out_split->own));
  numbers_t shared = shared_dimensions(job, pipeline);
  if (shared.count == 0) return TES_OK;
  numbers_t ways = list_ways(job, &out_split->own, shared);
  int way = ways.items[(size_t)kernel->split_choice % ways.count];
  if (kernel->split_is_open) {
    kernel->split_count = (int)ways.count;
    kernel->split_text =
        way < 0 ? "the flattened grid" : tes_format(b->ir->arena, "program_id(%d)", way);
  }
  out_split->repeats = way == FLATTEN_AND_REPEAT;
  if (way < 0) return flatten(job, b, pipeline, shared, out_split);
  tes_grid_share(b, &out_split->own, way, tes_tpu_worker_id(b, kernel),
                 tes_kernel_core_count(kernel));
  return TES_OK;
}

tes_values_t tes_tpu_split_indices(tes_builder_t* b, const tes_tpu_split_t* split, MlirValue step) {
  tes_values_t own = tes_grid_indices(b, &split->own, step);
  if (split->flattened.rank == 0) return own;
  MlirValue flat = own.items[split->dimensions[0]];
  if (split->repeats) flat = tes_scalar_rem(b, flat, tes_grid_size(b, &split->flattened));
  tes_values_t parts = tes_grid_indices(b, &split->flattened, flat);
  MlirValue* indices = TES_NEW_ARRAY(b->ir->arena, MlirValue, own.count);
  for (size_t i = 0; i < own.count; i++) indices[i] = own.items[i];
  for (size_t i = 0; i < parts.count; i++) indices[split->dimensions[i]] = parts.items[i];
  return (tes_values_t){indices, own.count};
}

void tes_tpu_split_mark_repeat(tes_builder_t* b, const tes_tpu_split_t* split, MlirValue step) {
  if (!split->repeats) return;
  MlirValue flat = tes_grid_indices(b, &split->own, step).items[split->dimensions[0]];
  MlirValue count = tes_grid_size(b, &split->flattened);
  MlirValue is_odd =
      tes_scalar_compare(b, TES_CMP_NE, tes_scalar_rem(b, count, tes_build_i32(b, 2)), 0);
  MlirValue is_first =
      tes_build_binary(b, TES_OP_ARITH_ANDI, is_odd, tes_scalar_compare(b, TES_CMP_EQ, flat, 0));
  tes_build_effect(b, TES_OP_TES_REPEAT,
                   TES_VALUES(split->repeats_alike ? is_first : tes_scalar_bool(b, false),
                              tes_build_compare(b, TES_CMP_EQ, flat, count)));
}
