// Finds the arguments that a DMA may still be using when the kernel ends: the source and the target
// of one whose semaphore outlives the kernel.

#include "src/tpu/view.h"

// Whether `ref` may be a view of this argument.
static bool may_be(const tes_tpu_unit_t* unit, MlirValue ref, int argument) {
  MlirValue whole = tes_tpu_argument(unit->kernel, argument);
  MlirValue storage = tes_tpu_storage(unit, ref);
  if (mlirValueIsNull(storage)) return tes_type_of(ref).space == tes_type_of(whole).space;
  return mlirValueEqual(storage, tes_tpu_storage(unit, whole));
}

static bool may_outlive_kernel(const tes_tpu_unit_t* unit, tes_values_t semaphore) {
  for (int i = 0; semaphore.count > 0 && i < tes_kernel_buffer_count(unit->kernel); i++) {
    if (may_be(unit, semaphore.items[0], i)) return true;
  }
  return false;
}

void tes_tpu_find_flights(const tes_tpu_unit_t* unit) {
  enum { SOURCE, SEND_SEMAPHORE, TARGET, SEMAPHORE };  // operand segments
  tes_ir_t* ir = unit->ir;
  tes_ops_t dmas = tes_op_collect(ir, unit->kernel->function, TES_OP_TPU_ENQUEUE_DMA);
  for (size_t d = 0; d < dmas.count; d++) {
    MlirOperation dma = dmas.items[d];
    tes_values_t source = tes_op_segment(ir, dma, SOURCE);
    tes_values_t target = tes_op_segment(ir, dma, TARGET);
    bool outlives = may_outlive_kernel(unit, tes_op_segment(ir, dma, SEMAPHORE)) ||
                    may_outlive_kernel(unit, tes_op_segment(ir, dma, SEND_SEMAPHORE));
    if (!outlives || source.count == 0 || target.count == 0) continue;
    for (int i = 0; i < tes_kernel_buffer_count(unit->kernel); i++) {
      unit->kernel->arguments[i].is_read_in_flight |= may_be(unit, source.items[0], i);
      unit->kernel->arguments[i].is_written_in_flight |= may_be(unit, target.items[0], i);
    }
  }
}
