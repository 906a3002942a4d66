// Finds the arguments that a DMA may still be using when the kernel ends: the source, the target
// and the indices of one whose semaphore outlives the kernel.

#include "src/tpu/view.h"

// Whether `ref` may be a view of this argument.
static bool may_be(const tes_job_t* job, MlirValue ref, int argument) {
  MlirValue whole = tes_tpu_argument(job->kernel, argument);
  MlirValue storage = tes_tpu_storage(job, ref);
  if (mlirValueIsNull(storage)) return tes_type_of(ref).space == tes_type_of(whole).space;
  return mlirValueEqual(storage, tes_tpu_storage(job, whole));
}

static bool may_outlive_kernel(const tes_job_t* job, MlirValue semaphore) {
  for (int i = 0; i < tes_kernel_buffer_count(job->kernel); i++) {
    if (may_be(job, semaphore, i)) return true;
  }
  return false;
}

static void note_flight(const tes_job_t* job, MlirOperation dma) {
  tes_values_t operands = tes_op_operands(job->ir, dma);
  bool outlives = false;
  for (size_t k = 0; k < operands.count; k++) {
    outlives |= tes_op_use(dma, (intptr_t)k) == TES_USE_SEMAPHORES &&
                may_outlive_kernel(job, operands.items[k]);
  }
  for (size_t k = 0; outlives && k < operands.count; k++) {
    tes_use_t use = tes_op_use(dma, (intptr_t)k);
    if (use != TES_USE_READ && use != TES_USE_WRITTEN) continue;
    for (int i = 0; i < tes_kernel_buffer_count(job->kernel); i++) {
      if (!may_be(job, operands.items[k], i)) continue;
      job->kernel->arguments[i].is_read_in_flight |= use == TES_USE_READ;
      job->kernel->arguments[i].is_written_in_flight |= use == TES_USE_WRITTEN;
    }
  }
}

tes_status_t tes_tpu_find_flights(tes_job_t* job) {
  static const tes_op_kind_t kinds[] = {TES_OP_TPU_ENQUEUE_DMA, TES_OP_TPU_ENQUEUE_INDIRECT_DMA};
  for (size_t k = 0; k < TES_COUNT(kinds); k++) {
    tes_ops_t dmas = tes_op_collect(job->ir, job->kernel->function, kinds[k]);
    for (size_t d = 0; d < dmas.count; d++) note_flight(job, dmas.items[d]);
  }
  return TES_OK;
}
