// tessera/_controls.py marks a control with a tpu.log. For each reference that a control names, the
// log is followed by a region that waits for a copy of that reference onto itself.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static const char* after(const char* text, const char* prefix) {
  return tes_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

// The marker's scope and semaphore do not ship, so they must not take part in the proof.
static void dissolve(tes_ir_t* ir, MlirOperation region) {
  tes_ops_t semaphores = tes_op_collect(ir, region, TES_OP_TPU_SEM_ALLOC);
  for (size_t i = 0; i < semaphores.count; i++) {
    MlirValue semaphore = mlirOperationGetResult(semaphores.items[i], 0);
    if (mlirOpOperandIsNull(mlirValueGetFirstUse(semaphore))) {
      mlirOperationDestroy(semaphores.items[i]);
    }
  }
  if (mlirOperationGetNumResults(region) > 0 || mlirBlockGetNumArguments(tes_op_block(region, 0))) {
    return;
  }
  tes_builder_t b = tes_builder_before(ir, region);
  tes_block_move(&b, tes_op_block(region, 0), TES_NO_VALUES);
  mlirOperationDestroy(region);
}

// Puts a tes.pretend in place of the marker's wait, on the reference that the wait names.
static tes_status_t resolve_pretend(tes_ir_t* ir, MlirOperation log, const char* access) {
  MlirOperation region = log;
  while (!mlirOperationIsNull(region) && !tes_op_is(region, TES_OP_TPU_REGION)) {
    region = tes_op_next(region);
  }
  tes_ops_t waits = {0};
  if (!mlirOperationIsNull(region)) waits = tes_op_collect(ir, region, TES_OP_TPU_WAIT_DMA2);
  if (waits.count != 1 || mlirOperationGetNumOperands(waits.items[0]) != 3) {
    return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, log),
                    "this JAX lowers `pretend` in a way that is not modelled");
  }
  tes_builder_t b = tes_builder_before(ir, waits.items[0]);
  tes_attributes_t attributes =
      TES_ATTRIBUTES({"reads", tes_i32_attribute(ir, !tes_streq(access, "write"))},
                     {"unwritten", tes_bool_attribute(ir, tes_streq(access, "unwritten"))});
  tes_build(&b, (tes_op_t){.kind = TES_OP_TES_PRETEND,
                           .operands = TES_VALUES(mlirOperationGetOperand(waits.items[0], 1)),
                           .attributes = attributes});
  mlirOperationDestroy(waits.items[0]);
  dissolve(ir, region);
  return TES_OK;
}

static void add_control(tes_ir_t* ir, MlirOperation log, const char* kind) {
  tes_builder_t b = tes_builder_before(ir, log);
  tes_build(&b, (tes_op_t){.kind = TES_OP_TES_CONTROL,
                           .operands = tes_op_operands(ir, log),
                           .attributes = TES_ATTRIBUTES({"kind", tes_string_attribute(ir, kind)})});
}

tes_status_t tes_mosaic_resolve_controls(tes_ir_t* ir, const tes_mosaic_t* mosaic) {
  tes_ops_t logs = tes_op_collect(ir, mlirModuleGetOperation(mosaic->module), TES_OP_TPU_LOG);
  for (size_t i = 0; i < logs.count; i++) {
    MlirOperation log = logs.items[i];
    const char* tag = tes_attribute_string(ir, tes_op_attribute(log, "tag"), "");
    const char* control = after(tag, "tessera.control ");
    const char* access = after(tag, "tessera.pretend ");
    if ((!control && !access) || mlirOperationGetNumResults(log) > 0) continue;
    if (access) {
      TES_TRY(resolve_pretend(ir, log, access));
    } else if (!tes_streq(control, "pretend") && !tes_streq(control, "assume_unwritten")) {
      add_control(ir, log, control);
    }
    mlirOperationDestroy(log);
  }
  return TES_OK;
}
