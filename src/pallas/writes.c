// Which of a Mosaic kernel's operands it writes, and how.

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static void mark(const tes_mosaic_t* mosaic, MlirValue view, int how, uint8_t* writes) {
  MlirValue root = tes_reference_root(view);
  for (int i = 0; i < mosaic->operand_count; i++) {
    if (mlirValueEqual(root, tes_mosaic_operand(mosaic, i))) writes[i] |= how;
  }
}

const uint8_t* tes_mosaic_writes(tes_ir_t* ir, const tes_mosaic_t* mosaic) {
  uint8_t* writes = TES_NEW_ARRAY(ir->arena, uint8_t, mosaic->operand_count);
  tes_ops_t ops = tes_op_collect_all(ir, mosaic->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (tes_op_has_effect(op, TES_EFFECT_INFORMS)) continue;  // a control does not ship
    int how = tes_op_has_effect(op, TES_EFFECT_STARTS) ? TES_WRITTEN_BY_DMA : TES_WRITTEN_BY_STORE;
    for (intptr_t j = 0; j < mlirOperationGetNumOperands(op); j++) {
      if (tes_op_use(op, j) == TES_USE_WRITTEN) {
        mark(mosaic, mlirOperationGetOperand(op, j), how, writes);
      }
    }
  }
  return writes;
}
