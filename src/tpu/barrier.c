// The barrier over all devices that the TPU compiler puts at the start of a kernel.

#include "src/expand/scalar.h"
#include "src/tpu/ops.h"
#include "src/tpu/passes.h"

// Only the first core waits at the barrier, so the others wait for that one. Their semaphore's
// scope is around the whole body, so no other scope has had its address.
static void hold_other_cores(const tes_job_t* job) {
  tes_ir_t* ir = job->ir;
  const tes_kernel_t* kernel = job->kernel;
  MlirBlock body = tes_op_block(kernel->function, 0);
  tes_builder_t outside = tes_builder_before(ir, tes_block_last_op(body));
  outside.loc = tes_ir_location(ir, kernel->loc);
  tes_builder_t b;
  MlirOperation scope = tes_tpu_region(&outside, TES_NO_TYPES, &b);
  MlirValue passed = tes_tpu_allocate(&b, &(tes_shape_t){.dtype = TES_SEMAPHORE},
                                      TES_SPACE_SEMAPHORE, "device_barrier_passed");
  MlirValue one = tes_build_i32(&b, 1);
  MlirValue core = tes_tpu_core_id(&b);
  tes_builder_t first = tes_build_when(&b, tes_scalar_compare(&b, TES_CMP_EQ, core, 0));
  for (int other = 1; other < kernel->cores; other++) {
    tes_build(&first, (tes_op_t){.kind = TES_OP_TPU_SEM_SIGNAL,
                                 .operands = TES_VALUES(passed, one, tes_build_i32(&first, other)),
                                 .attributes = TES_ATTRIBUTES(TES_TPU_SEGMENTS(ir, 1, 1, 0, 1))});
  }
  tes_builder_t others = tes_build_when(&b, tes_scalar_compare(&b, TES_CMP_NE, core, 0));
  tes_build_effect(&others, TES_OP_TPU_SEM_WAIT, TES_VALUES(passed, one));
  TES_FOR_EACH_OP(op, body) {
    if (mlirOperationEqual(op, scope)) break;
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(b.block, op);
  }
  tes_build_effect(&b, TES_OP_TPU_YIELD, TES_NO_VALUES);
}

tes_status_t tes_tpu_settle_barrier(tes_job_t* job) {
  tes_kernel_t* kernel = job->kernel;
  if (kernel->imported) return TES_OK;
  kernel->communicates = kernel->shipped ? kernel->shipped->communicates
                                         : tes_function_communicates(job->ir, kernel->function);
  if (tes_kernel_has_device_barrier(kernel) && kernel->core_kind == TES_CORE_TENSOR &&
      kernel->cores > 1) {
    hold_other_cores(job);
  }
  return TES_OK;
}
