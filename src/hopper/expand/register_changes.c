// Tells the machine where warpgroups ask for registers and give them up, since asking can block.

#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/block.h"

static bool sets_registers(MlirOperation role) {
  return !mlirAttributeIsNull(tes_op_attribute(role, "registers"));
}

tes_status_t tes_hopper_mark_register_changes(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_hopper_block_t block;
  TES_TRY(tes_hopper_block_read(expansion->ir, expansion->kernel, &block));
  tes_ops_t roles = tes_op_collect(expansion->ir, expansion->kernel->function, TES_OP_HOPPER_ROLE);
  int64_t warpgroups = 0;
  for (size_t i = 0; i < roles.count; i++) {
    if (sets_registers(roles.items[i])) warpgroups += tes_hopper_int(roles.items[i], "count", 1);
  }
  for (size_t i = 0; i < roles.count; i++) {
    MlirOperation role = roles.items[i];
    if (!sets_registers(role)) continue;
    tes_builder_t b =
        tes_builder_before(expansion->ir, mlirBlockGetFirstOperation(tes_op_block(role, 0)));
    b.loc = mlirOperationGetLocation(role);
    int64_t change =
        tes_hopper_int(role, "registers", 0) - tes_hopper_starting_registers(block.warpgroups);
    MlirOperation op =
        tes_hopper_build_with(&b, TES_OP_HOPPER_SET_REGISTERS, TES_NO_VALUES, "change", change);
    tes_hopper_set_int(expansion->ir, op, "warpgroups", warpgroups);
  }
  return TES_OK;
}
