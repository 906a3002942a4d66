#include "src/tpu/tpu.h"
#include "src/tpu/unit.h"
#include "src/tpu/view.h"

// Whether running the kernel on more cores only spreads its one tes.parallel further.
static bool is_lone_parallel(const tes_tpu_unit_t* unit) {
  const tes_kernel_t* kernel = unit->kernel;
  if (kernel->imported || kernel->core_kind != TES_CORE_TENSOR || kernel->scratch_count > 0) {
    return false;
  }
  for (int i = 0; i < kernel->input_count + kernel->output_count; i++) {
    tes_space_t space = kernel->arguments[i].space;
    if (!tes_tpu_is_far(space) && (space != TES_SPACE_SMEM || i >= kernel->input_count)) {
      return false;
    }
  }
  int parallels = 0;
  TES_FOR_EACH_OP(op, tes_op_block(kernel->function, 0)) {
    bool is_value = mlirOperationGetNumResults(op) > 0 && mlirOperationGetNumRegions(op) == 0;
    if (tes_op_is(op, "tes.parallel")) {
      parallels++;
    } else if (!is_value && !tes_op_is(op, "func.return") && !tes_op_is(op, "tes.control")) {
      return false;
    }
  }
  static const char* const explicit_ops[] = {"tes.core_id", "tpu.sem_barrier", "tpu.sem_signal",
                                             "tpu.enqueue_dma"};
  for (size_t i = 0; i < TES_COUNT(explicit_ops); i++) {
    if (tes_op_collect(unit->ir, kernel->function, explicit_ops[i]).count > 0) return false;
  }
  return parallels == 1;
}

static bool is_shared_among_cores(MlirOperation op) {
  return tes_op_is(op, "tes.parallel") ||
         (tes_op_is(op, "tes.pipeline") && !mlirAttributeIsNull(tes_op_attribute(op, "parallel")));
}

static void mark_nested_grids(const tes_tpu_unit_t* unit) {
  tes_ops_t ops = tes_op_collect(unit->ir, unit->kernel->function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    if (!is_shared_among_cores(ops.items[i])) continue;
    MlirOperation outer = mlirOperationGetParentOperation(ops.items[i]);
    while (!mlirOperationIsNull(outer) && !is_shared_among_cores(outer)) {
      outer = mlirOperationGetParentOperation(outer);
    }
    if (mlirOperationIsNull(outer)) continue;
    mlirOperationSetAttributeByName(ops.items[i], tes_ref(TES_TPU_UNSHARED),
                                    tes_bool_attribute(unit->ir, true));
  }
}

static tes_status_t expand_grids(const tes_tpu_unit_t* unit) {
  mark_nested_grids(unit);
  tes_ops_t parallels = tes_op_collect(unit->ir, unit->kernel->function, "tes.parallel");
  for (size_t i = 0; i < parallels.count; i++) {
    TES_TRY(tes_tpu_expand_parallel(unit, parallels.items[i]));
  }
  // Inner ones first: a pipeline that only prefetches takes its body with it.
  tes_ops_t pipelines = tes_op_collect(unit->ir, unit->kernel->function, "tes.pipeline");
  for (size_t i = pipelines.count; i-- > 0;) {
    TES_TRY(tes_tpu_expand_pipeline(unit, pipelines.items[i]));
  }
  return TES_OK;
}

tes_status_t tes_tpu_expand(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel) {
  const tes_tpu_unit_t unit = {ir, chip, kernel};
  tes_tpu_lower_views(&unit);
  if (is_lone_parallel(&unit)) kernel->cores = TES_MAX(kernel->cores, chip->cores);
  TES_TRY(tes_tpu_check_arguments(&unit));
  tes_tpu_stage_accesses(&unit);
  TES_TRY(tes_tpu_check_ops(&unit));
  TES_TRY(tes_tpu_check_copies(&unit));
  TES_TRY(tes_tpu_check_accesses(&unit));
  TES_TRY(expand_grids(&unit));
  tes_tpu_lower_tiles(&unit);
  TES_TRY(tes_ir_simplify(ir, kernel->module));
  if (!kernel->imported) tes_tpu_widen_arithmetic(&unit);
  return tes_tpu_check_capacity(&unit);
}
