// tessera/_controls.py marks a control with a tpu.log. For each reference that `pretend` names, the
// log is followed by a region that waits for a copy of that reference onto itself.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"

static const char* after(const char* text, const char* prefix) {
  return tes_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static tes_status_t resolve_pretend(tes_ir_t* ir, MlirOperation log, bool reads) {
  MlirOperation region = log;
  while (!mlirOperationIsNull(region) && !tes_op_is(region, "tpu.region")) {
    region = tes_op_next(region);
  }
  tes_ops_t waits = {0};
  if (!mlirOperationIsNull(region)) waits = tes_op_collect(ir, region, "tpu.wait_dma2");
  if (waits.count != 1 || mlirOperationGetNumOperands(waits.items[0]) != 3) {
    return tes_fail(ir->diag, TES_INCONCLUSIVE, *tes_op_loc(ir, log),
                    "this JAX lowers `pretend` in a way that is not modelled");
  }
  tes_builder_t b = tes_builder_before(ir, waits.items[0]);
  tes_build(&b, (tes_op_t){.name = "tes.pretend",
                           .operands = TES_VALUES(mlirOperationGetOperand(waits.items[0], 1)),
                           .attributes = TES_ATTRIBUTES({"reads", tes_i32_attribute(ir, reads)})});
  mlirOperationDestroy(waits.items[0]);
  return TES_OK;
}

tes_status_t tes_mosaic_resolve_controls(tes_ir_t* ir, const tes_mosaic_t* mosaic) {
  tes_ops_t logs = tes_op_collect(ir, mlirModuleGetOperation(mosaic->module), "tpu.log");
  for (size_t i = 0; i < logs.count; i++) {
    MlirOperation log = logs.items[i];
    const char* tag = tes_attribute_string(ir, tes_op_attribute(log, "tag"), "");
    const char* control = after(tag, "tessera.control ");
    const char* access = after(tag, "tessera.pretend ");
    if ((!control && !access) || mlirOperationGetNumResults(log) > 0) continue;
    if (access) {
      TES_TRY(resolve_pretend(ir, log, tes_streq(access, "read")));
    } else if (!tes_streq(control, "pretend")) {
      tes_builder_t b = tes_builder_before(ir, log);
      tes_attributes_t attributes = TES_ATTRIBUTES({"kind", tes_string_attribute(ir, control)});
      tes_build(&b, (tes_op_t){.name = "tes.control", .attributes = attributes});
    }
    mlirOperationDestroy(log);
  }
  return TES_OK;
}
