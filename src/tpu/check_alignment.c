// Memory is stored in tiles, so DMAs and vector accesses cannot start and end just anywhere. The
// rules are the TPU compiler's, against which tests/tpu checks them.

#include "src/expand/pipeline.h"
#include "src/tpu/view.h"

static bool is_columns(const tes_tpu_view_t* view, int dimension) {
  return dimension == view->type.shape.rank - 1;
}

static bool is_whole(const tes_tpu_view_t* view, int dimension) {
  const tes_tpu_range_t* range = &view->ranges[dimension];
  return range->offset == 0 && range->size == view->type.shape.dims[dimension];
}

// The rows of an array one tile wide follow each other in memory, so its tiles do not matter.
static bool is_one_tile_wide(const tes_tpu_view_t* view) {
  return view->type.shape.dims[view->type.shape.rank - 1] <= TES_TILE_COLUMNS;
}

// What a DMA's offset must be a multiple of, and also its size, unless it runs to the array's end.
static int64_t copy_unit(const tes_job_t* job, const tes_tpu_view_t* view, int dimension) {
  int64_t tile = tes_tpu_copy_tile(job, &view->type, dimension);
  if (tile == 1 || is_columns(view, dimension)) return tile;
  int64_t unit = tes_tile_packing(view->type.shape.dtype);
  if (is_one_tile_wide(view)) return unit;
  const tes_tpu_range_t* range = &view->ranges[dimension];
  if (range->size == TES_DYNAMIC) return tile;
  // The compiler makes the tiles shorter for rows that it knows to lie within one.
  if (range->offset != TES_DYNAMIC && range->offset % tile + range->size <= tile) return unit;
  while (unit < tile && unit < range->size) unit *= 2;
  return unit;
}

static const char* describe(const tes_job_t* job, const tes_tpu_view_t* view) {
  tes_arena_t* arena = job->ir->arena;
  return tes_format(arena, "%s, %s", tes_tpu_name(job, view->root),
                    tes_shape_format(arena, &view->type.shape));
}

// `quantity` is "offset" or "size".
static tes_status_t misaligned(const tes_job_t* job, MlirOperation op, const char* what,
                               const tes_tpu_view_t* view, int dimension, const char* quantity,
                               int64_t value, int64_t multiple) {
  const char* array = describe(job, view);
  if (value != TES_DYNAMIC) {
    return tes_op_error(job->ir, op,
                        "misaligned %s of %s: its %s in dimension %d is %lld, and must be a "
                        "multiple of %lld",
                        what, array, quantity, dimension, (long long)value, (long long)multiple);
  }
  return tes_op_error(job->ir, op,
                      "misaligned %s of %s: its %s in dimension %d must be a multiple of %lld; if "
                      "it always is, say so with multiple_of(..., %lld)",
                      what, array, quantity, dimension, (long long)multiple, (long long)multiple);
}

static tes_status_t check_range(const tes_job_t* job, MlirOperation op, const char* what,
                                const tes_tpu_view_t* view, int dimension) {
  const tes_tpu_range_t* range = &view->ranges[dimension];
  if (is_whole(view, dimension) || range->size == 0) return TES_OK;
  // The compiler may know more about an imported kernel's run-time values, and other layouts.
  bool imported = job->kernel->imported;
  if (imported && (view->type.shape.rank < 2 || range->size == TES_DYNAMIC)) return TES_OK;
  if (imported && !is_columns(view, dimension) && range->size % TES_TILE_ROWS != 0) {
    return TES_OK;
  }
  int64_t multiple = copy_unit(job, view, dimension);
  int64_t factor = range->offset == TES_DYNAMIC ? range->offset_factor : range->offset;
  if (factor % multiple != 0 && !(imported && range->offset == TES_DYNAMIC)) {
    return misaligned(job, op, what, view, dimension, "offset", range->offset, multiple);
  }
  bool reaches_end = range->offset != TES_DYNAMIC && range->size != TES_DYNAMIC &&
                     range->offset + range->size == view->type.shape.dims[dimension];
  if (reaches_end || range->size_factor % multiple == 0) return TES_OK;
  return misaligned(job, op, what, view, dimension, "size", range->size, multiple);
}

static tes_status_t check_view(const tes_job_t* job, MlirOperation op, const char* what,
                               const tes_tpu_view_t* view) {
  for (int i = view->type.shape.rank; i-- > 0;) TES_TRY(check_range(job, op, what, view, i));
  return TES_OK;
}

// Each slice on the way to `ref` has to be aligned.
static tes_status_t check_slices(const tes_job_t* job, MlirOperation op, MlirValue ref) {
  for (; !mlirValueIsNull(tes_tpu_view_parent(ref)); ref = tes_tpu_view_parent(ref)) {
    tes_tpu_view_t view = tes_tpu_view_of(job->ir, ref);
    // A reshaped or bitcast buffer has the tiles of the original.
    MlirOperation root = tes_value_definition(view.root);
    if (tes_op_is(root, TES_OP_TPU_MEMREF_RESHAPE) || tes_op_is(root, TES_OP_TPU_MEMREF_BITCAST)) {
      break;
    }
    TES_TRY(check_view(job, op, "slice", &view));
  }
  return TES_OK;
}

static tes_status_t check_windows(const tes_job_t* job, MlirOperation op) {
  tes_pipeline_t pipeline;
  TES_TRY(tes_pipeline_read(job->ir, op, &pipeline));
  for (int i = 0; i < pipeline.window_count; i++) {
    const tes_window_t* window = &pipeline.windows[i];
    TES_TRY(check_slices(job, op, window->reference));
    tes_tpu_view_t view = tes_tpu_view_of(job->ir, window->reference);
    for (int j = 0; j < view.rank; j++) {
      tes_tpu_view_narrow(job->ir, &view, j, tes_pipeline_offset(&pipeline, window, j),
                          window->type.shape.dims[j]);
    }
    TES_TRY(check_view(job, op, "block", &view));
  }
  return TES_OK;
}

static bool is_copy(MlirOperation op) {
  return tes_op_is(op, TES_OP_TPU_ENQUEUE_DMA) || tes_op_is(op, TES_OP_TPU_WAIT_DMA2) ||
         tes_op_is(op, TES_OP_TPU_ENQUEUE_INDIRECT_DMA) ||
         tes_op_is(op, TES_OP_TPU_WAIT_INDIRECT_DMA);
}

tes_status_t tes_tpu_check_copies(tes_job_t* job) {
  if (job->kernel->imported && job->kernel->core_kind != TES_CORE_TENSOR) return TES_OK;
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    // Pallas has checked the blocks of an imported grid.
    if (tes_op_is(op, TES_OP_TES_PIPELINE) && !job->kernel->imported) {
      TES_TRY(check_windows(job, op));
    }
    if (!is_copy(op)) continue;
    for (intptr_t j = 0; j < mlirOperationGetNumOperands(op); j++) {
      TES_TRY(check_slices(job, op, mlirOperationGetOperand(op, j)));
    }
  }
  return TES_OK;
}

// What a run-time offset of a load or store must be a multiple of.
static int64_t access_unit(const tes_tpu_view_t* view, int dimension) {
  int64_t tile = tes_tpu_tile(&view->type, dimension);
  if (tile == 1 || is_columns(view, dimension)) return tile;
  int packing = tes_tile_packing(view->type.shape.dtype);
  bool is_one_row = view->ranges[dimension].size == 1 && is_whole(view, dimension + 1);
  if (packing == 1 && (is_one_row || is_one_tile_wide(view))) return 1;
  return packing > 2 ? (int64_t)TES_TILE_ROWS * packing : tile;
}

// Constant offsets are free: the compiler shifts the data.
static tes_status_t check_access(const tes_job_t* job, MlirOperation op, const char* what,
                                 MlirValue ref) {
  tes_tpu_view_t view = tes_tpu_view_of(job->ir, ref);
  for (int i = 0; i < view.type.shape.rank; i++) {
    int64_t multiple = access_unit(&view, i);
    if (view.ranges[i].offset == TES_DYNAMIC && view.ranges[i].offset_factor % multiple != 0) {
      return misaligned(job, op, what, &view, i, "offset", TES_DYNAMIC, multiple);
    }
  }
  return TES_OK;
}

tes_status_t tes_tpu_check_accesses(tes_job_t* job) {
  if (tes_tpu_targets_subcores(job)) return TES_OK;  // they address single words
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count && !job->kernel->imported; i++) {
    MlirOperation op = ops.items[i];
    if (tes_op_is(op, TES_OP_TES_LOAD)) {
      TES_TRY(check_access(job, op, "load", mlirOperationGetOperand(op, 0)));
    } else if (tes_op_is(op, TES_OP_TES_STORE)) {
      TES_TRY(check_access(job, op, "store", mlirOperationGetOperand(op, 1)));
    }
  }
  return TES_OK;
}
