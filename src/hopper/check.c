// The limits of barriers and attributes are here. Those of blocks, buffers, copies and products are
// in layout/, beside the code that depends on them.

#include "src/hopper/check.h"

#include <inttypes.h>

#include "src/hopper/layout/block.h"
#include "src/hopper/layout/registers.h"
#include "src/hopper/layout/tma.h"
#include "src/hopper/layout/wgmma.h"

// An mbarrier counts in 20 bits, and may count each of a warpgroup's four warps.
enum { MAX_BYTES = (1 << 20) - 1, MAX_ARRIVALS = MAX_BYTES / 4 };

// The integer attributes that have a range.
static const struct {
  tes_op_kind_t op;
  const char* attribute;
  int64_t most;
} ranges[] = {
    {TES_OP_HOPPER_ARRIVE, "bytes", MAX_BYTES},
    {TES_OP_HOPPER_BLOCK_ID, "axis", 2},
    {TES_OP_HOPPER_TMA_STORE_WAIT, "pending", 63},
    {TES_OP_HOPPER_WGMMA_WAIT, "pending", TES_HOPPER_WGMMA_MAX_PENDING},
};

static const struct {
  tes_op_kind_t op;
  int operand;
} barrier_operands[] = {
    {TES_OP_HOPPER_ARRIVE, 0}, {TES_OP_HOPPER_WAIT, 0}, {TES_OP_HOPPER_TMA_LOAD, 2}};

static tes_status_t check_ranges(tes_ir_t* ir, MlirOperation op) {
  for (size_t i = 0; i < TES_COUNT(ranges); i++) {
    if (!tes_op_is(op, ranges[i].op)) continue;
    int64_t value = tes_hopper_int(op, ranges[i].attribute, 0);
    if (value >= 0 && value <= ranges[i].most) continue;
    return tes_op_error(ir, op, "%s is %" PRId64 ", but must be 0 to %" PRId64, ranges[i].attribute,
                        value, ranges[i].most);
  }
  return TES_OK;
}

// A barrier goes where one is wanted, and nowhere else.
static tes_status_t check_barriers(tes_ir_t* ir, MlirOperation op) {
  if (tes_op_has_trait(op, TES_TRAIT_VIEW)) return TES_OK;
  int wanted = -1;
  for (size_t i = 0; i < TES_COUNT(barrier_operands); i++) {
    if (tes_op_is(op, barrier_operands[i].op)) wanted = barrier_operands[i].operand;
  }
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    tes_shape_t shape = tes_type_of(tes_hopper_operand(op, i)).shape;
    if (i != wanted && shape.dtype == TES_BARRIER) {
      return tes_op_error(ir, op, "a barrier holds no data; arrive at it or wait for it");
    }
    if (i != wanted) continue;
    tes_hopper_view_t view;
    TES_TRY(tes_hopper_view_resolve(ir, op, tes_hopper_operand(op, i), &view));
    if (shape.dtype != TES_BARRIER || tes_shape_elements(&shape) != 1) {
      return tes_op_error(ir, op, "this needs one barrier, not %s",
                          tes_shape_format(ir->arena, &shape));
    }
  }
  return TES_OK;
}

static tes_status_t check_op(tes_ir_t* ir, const tes_hopper_shared_t* shared, MlirOperation op) {
  TES_TRY(check_ranges(ir, op));
  TES_TRY(check_barriers(ir, op));
  if (tes_op_is(op, TES_OP_HOPPER_TMA_LOAD) || tes_op_is(op, TES_OP_HOPPER_TMA_STORE)) {
    tes_hopper_copy_t copy;
    return tes_hopper_tma_plan(ir, shared, op, &copy);
  }
  if (!tes_op_is(op, TES_OP_HOPPER_WGMMA)) return TES_OK;
  tes_hopper_view_t view;
  if (!tes_hopper_is_vector(tes_hopper_operand(op, 0))) {
    TES_TRY(tes_hopper_operand_check(ir, shared, op, 0, &view));
  }
  return tes_hopper_operand_check(ir, shared, op, 1, &view);
}

static tes_status_t check_arrivals(tes_ir_t* ir, const tes_kernel_t* kernel) {
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    int64_t arrivals = tes_hopper_argument_int(kernel->function, i, "hopper.arrivals", 1);
    if (arrivals >= 1 && arrivals <= MAX_ARRIVALS) continue;
    return tes_error(ir->diag, kernel->arguments[i].loc,
                     "'%s' expects %" PRId64 " arrivals, but a barrier takes 1 to %d",
                     kernel->arguments[i].name, arrivals, MAX_ARRIVALS);
  }
  return TES_OK;
}

tes_status_t tes_hopper_check_capacity(tes_ir_t* ir, const tes_chip_t* chip,
                                       const tes_kernel_t* kernel, int64_t bytes) {
  if (bytes <= chip->shared_bytes) return TES_OK;
  tes_status_t status = tes_error(ir->diag, kernel->loc,
                                  "'%s' needs %" PRId64
                                  " bytes of shared memory, but a block of %s "
                                  "has %" PRId64 "; use smaller tiles or fewer buffers",
                                  kernel->name, bytes, chip->name, chip->shared_bytes);
  for (int i = kernel->input_count + kernel->output_count; i < tes_kernel_argument_count(kernel);
       i++) {
    const tes_argument_t* scratch = &kernel->arguments[i];
    if (scratch->shape.dtype == TES_BARRIER) continue;
    tes_note(ir->diag, scratch->loc, "'%s' is %s: %s", scratch->name,
             tes_shape_format(ir->arena, &scratch->shape),
             tes_format_bytes(ir->arena, tes_shape_bytes(&scratch->shape)));
  }
  return status;
}

tes_status_t tes_hopper_check_hardware(tes_job_t* job) {
  tes_ir_t* ir = job->ir;
  const tes_kernel_t* kernel = job->kernel;
  tes_hopper_block_t block;
  TES_TRY(tes_hopper_block_read(ir, kernel, &block));
  TES_TRY(check_arrivals(ir, kernel));
  tes_hopper_shared_t shared;
  TES_TRY(tes_hopper_shared_plan(ir, kernel, kernel->function, &shared));
  TES_TRY(tes_hopper_check_capacity(ir, job->chip, kernel, shared.bytes));
  tes_ops_t ops = tes_op_collect_all(ir, kernel->function);
  for (size_t i = 0; i < ops.count; i++) TES_TRY(check_op(ir, &shared, ops.items[i]));
  return TES_OK;
}

tes_status_t tes_hopper_fit_registers(tes_job_t* job) {
  tes_hopper_registers_t registers;
  return tes_hopper_registers_infer(job->ir, job->kernel->function, &registers);
}
