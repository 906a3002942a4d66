// Finds the arguments that a DMA may still be using when the kernel ends: the source and the target
// of one whose semaphore outlives the kernel.

#include "src/tpu/view.h"

// Whether `ref` may be a view of this argument.
static bool may_be(const tes_job_t* job, MlirValue ref, int argument) {
  MlirValue whole = tes_tpu_argument(job->kernel, argument);
  MlirValue storage = tes_tpu_storage(job, ref);
  if (mlirValueIsNull(storage)) return tes_type_of(ref).space == tes_type_of(whole).space;
  return mlirValueEqual(storage, tes_tpu_storage(job, whole));
}

static bool may_outlive_kernel(const tes_job_t* job, tes_values_t semaphore) {
  for (int i = 0; semaphore.count > 0 && i < tes_kernel_buffer_count(job->kernel); i++) {
    if (may_be(job, semaphore.items[0], i)) return true;
  }
  return false;
}

tes_status_t tes_tpu_find_flights(tes_job_t* job) {
  enum { SOURCE, SEND_SEMAPHORE, TARGET, SEMAPHORE };  // operand segments
  tes_ir_t* ir = job->ir;
  tes_ops_t dmas = tes_op_collect(ir, job->kernel->function, TES_OP_TPU_ENQUEUE_DMA);
  for (size_t d = 0; d < dmas.count; d++) {
    MlirOperation dma = dmas.items[d];
    tes_values_t source = tes_op_segment(ir, dma, SOURCE);
    tes_values_t target = tes_op_segment(ir, dma, TARGET);
    bool outlives = may_outlive_kernel(job, tes_op_segment(ir, dma, SEMAPHORE)) ||
                    may_outlive_kernel(job, tes_op_segment(ir, dma, SEND_SEMAPHORE));
    if (!outlives || source.count == 0 || target.count == 0) continue;
    for (int i = 0; i < tes_kernel_buffer_count(job->kernel); i++) {
      job->kernel->arguments[i].is_read_in_flight |= may_be(job, source.items[0], i);
      job->kernel->arguments[i].is_written_in_flight |= may_be(job, target.items[0], i);
    }
  }
  return TES_OK;
}
