#include "src/tpu/schedule.h"
#include "src/tpu/tpu.h"

static bool is_shared_among_cores(MlirOperation op) {
  return tes_op_is(op, TES_OP_TES_PARALLEL) ||
         (tes_op_is(op, TES_OP_TES_PIPELINE) &&
          !mlirAttributeIsNull(tes_op_attribute(op, "parallel")));
}

static void mark_nested_grids(const tes_tpu_unit_t* unit) {
  tes_ops_t ops = tes_op_collect_all(unit->ir, unit->kernel->function);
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
  tes_ops_t parallels = tes_op_collect(unit->ir, unit->kernel->function, TES_OP_TES_PARALLEL);
  for (size_t i = 0; i < parallels.count; i++) {
    TES_TRY(tes_tpu_expand_parallel(unit, parallels.items[i]));
  }
  // Inner ones first: a pipeline that only prefetches takes its body with it.
  tes_ops_t pipelines = tes_op_collect(unit->ir, unit->kernel->function, TES_OP_TES_PIPELINE);
  for (size_t i = pipelines.count; i-- > 0;) {
    TES_TRY(tes_tpu_expand_pipeline(unit, pipelines.items[i]));
  }
  return TES_OK;
}

// `shipped` has the choices of the kernel's `shipped` twin, if it has one.
static tes_status_t run_passes(const tes_tpu_unit_t* unit, const tes_tpu_overlaps_t* shipped,
                               tes_tpu_overlaps_t* out_chosen) {
  tes_kernel_t* kernel = unit->kernel;
  tes_tpu_lower_views(unit);
  tes_tpu_choose_cores(unit);
  TES_TRY(tes_tpu_check_arguments(unit));
  tes_tpu_stage_accesses(unit);
  TES_TRY(tes_tpu_check_ops(unit));
  TES_TRY(tes_tpu_check_copies(unit));
  TES_TRY(tes_tpu_check_accesses(unit));
  TES_TRY(tes_tpu_choose_overlaps(unit, shipped, out_chosen));
  TES_TRY(expand_grids(unit));
  tes_tpu_settle_barrier(unit);
  tes_tpu_find_flights(unit);
  tes_tpu_lower_tiles(unit);
  TES_TRY(tes_ir_simplify(unit->ir, kernel->module));
  if (!kernel->imported) tes_tpu_widen_arithmetic(unit);
  return tes_tpu_check_capacity(unit);
}

tes_status_t tes_tpu_expand(tes_ir_t* ir, const tes_chip_t* chip, tes_kernel_t* kernel) {
  tes_tpu_overlaps_t shipped;
  tes_tpu_overlaps_t chosen;
  size_t messages = ir->diag->messages.count;
  if (kernel->shipped &&
      run_passes(&(tes_tpu_unit_t){ir, chip, kernel->shipped}, NULL, &shipped) != TES_OK) {
    kernel->shipped = NULL;
  }
  tes_diag_rewind(ir->diag, messages);
  return run_passes(&(tes_tpu_unit_t){ir, chip, kernel}, kernel->shipped ? &shipped : NULL,
                    &chosen);
}
