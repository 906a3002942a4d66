#include "src/ir/kernel.h"

#include "src/ir/ops.h"

const char* tes_core_kind_noun(tes_core_kind_t kind) {
  static const char* const names[TES_CORE_KIND_COUNT] = {
      [TES_CORE_TENSOR] = "TensorCore",
      [TES_CORE_SPARSE_SCALAR] = "scalar subcore",
      [TES_CORE_SPARSE_VECTOR] = "vector subcore",
  };
  return names[kind];
}

bool tes_function_communicates(tes_ir_t* ir, MlirOperation function) {
  enum { DMA_DEVICE = 4, SIGNAL_DEVICE = 2 };  // operand segments
  tes_ops_t ops = tes_op_collect_all(ir, function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    int segment = tes_op_is(op, TES_OP_TPU_ENQUEUE_DMA) ? DMA_DEVICE : SIGNAL_DEVICE;
    bool may_send = tes_op_is(op, TES_OP_TPU_ENQUEUE_DMA) || tes_op_is(op, TES_OP_TPU_SEM_SIGNAL);
    if (may_send && tes_op_segment(ir, op, segment).count > 0) return true;
  }
  return false;
}
