#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static MlirValue stored_to(MlirOperation op) {
  static const char* const stores[] = {"memref.store", "tpu.strided_store", "tpu.vector_store",
                                       "vector.store"};
  for (size_t i = 0; i < TES_COUNT(stores); i++) {
    if (tes_op_is(op, stores[i]) && mlirOperationGetNumOperands(op) > 1) {
      return mlirOperationGetOperand(op, 1);
    }
  }
  return (MlirValue){0};
}

static MlirValue copied_to(tes_ir_t* ir, MlirOperation op) {
  enum { TARGET_SEGMENT = 2 };
  if (!tes_op_is(op, "tpu.enqueue_dma")) return (MlirValue){0};
  tes_values_t target = tes_op_segment(ir, op, TARGET_SEGMENT);
  return target.count ? target.items[0] : (MlirValue){0};
}

static bool is_view(MlirOperation op) {
  return !mlirOperationIsNull(op) && tes_starts_with(tes_op_name(op), "tpu.memref_") &&
         mlirOperationGetNumOperands(op) > 0;
}

static void mark(const tes_mosaic_t* mosaic, MlirValue view, int how, uint8_t* writes) {
  if (mlirValueIsNull(view)) return;
  while (is_view(tes_value_definition(view))) {
    view = mlirOperationGetOperand(tes_value_definition(view), 0);
  }
  for (int i = 0; i < mosaic->operand_count; i++) {
    if (mlirValueEqual(view, tes_mosaic_operand(mosaic, i))) writes[i] |= how;
  }
}

const uint8_t* tes_mosaic_writes(tes_ir_t* ir, const tes_mosaic_t* mosaic) {
  uint8_t* writes = TES_NEW_ARRAY(ir->arena, uint8_t, mosaic->operand_count);
  tes_ops_t ops = tes_op_collect(ir, mosaic->function, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    mark(mosaic, stored_to(ops.items[i]), TES_WRITTEN_BY_STORE, writes);
    mark(mosaic, copied_to(ir, ops.items[i]), TES_WRITTEN_BY_DMA, writes);
  }
  return writes;
}
