// An mbarrier orders global memory only within a block, unless its arrivals and waits have the
// cluster's scope. That costs a fence each, so a kernel gets it only if one block's access to an
// array could have to come before another's.

#include "src/hopper/expand/expansion.h"

static bool holds_signal(tes_ir_t* ir, MlirOperation op) {
  tes_ops_t inner = tes_op_collect_all(ir, op);
  bool holds = tes_op_has_effect(op, TES_EFFECT_SIGNALS);
  for (size_t i = 0; i < inner.count; i++) {
    holds |= tes_op_has_effect(inner.items[i], TES_EFFECT_SIGNALS);
  }
  return holds;
}

static bool are_separate_roles(MlirOperation a, MlirOperation b) {
  if (!tes_op_is(a, TES_OP_HOPPER_ROLE) || !tes_op_is(b, TES_OP_HOPPER_ROLE)) return false;
  int64_t gap = tes_hopper_int(b, "first", 0) - tes_hopper_int(a, "first", 0);
  return gap >= tes_hopper_int(a, "count", 1) || -gap >= tes_hopper_int(b, "count", 1);
}

// Whether a warpgroup can tell any other that it has run `op`.
static bool comes_before_signal(tes_ir_t* ir, MlirOperation op) {
  for (; !tes_op_is(op, TES_OP_FUNC_FUNC); op = mlirOperationGetParentOperation(op)) {
    if (tes_op_has_trait(op, TES_TRAIT_LOOP) && holds_signal(ir, op)) return true;
    for (MlirOperation next = tes_op_next(op); !mlirOperationIsNull(next);
         next = tes_op_next(next)) {
      if (!are_separate_roles(op, next) && holds_signal(ir, next)) return true;
    }
  }
  return false;
}

// A portable kernel's steps are independent, and its only barriers are those of its rings.
static bool may_be_handed_over(const tes_hopper_expansion_t* expansion, MlirOperation op) {
  // Every access to a global array has a box by now, and names the array first.
  if (mlirAttributeIsNull(tes_op_attribute(op, "box"))) return false;
  if (!expansion->written[tes_hopper_argument_of(tes_hopper_operand(op, 0))]) return false;
  if (tes_op_use(op, 0) == TES_USE_READ) return true;
  return expansion->is_explicit && comes_before_signal(expansion->ir, op);
}

tes_status_t tes_hopper_choose_scope(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  MlirOperation function = expansion->kernel->function;
  if (tes_hopper_int(function, "hopper.cluster", 1) == 1) return TES_OK;
  tes_ops_t ops = tes_op_collect_all(expansion->ir, function);
  bool is_needed = false;
  for (size_t i = 0; i < ops.count && !is_needed; i++) {
    is_needed = may_be_handed_over(expansion, ops.items[i]);
  }
  tes_hopper_set_flag(expansion->ir, function, "hopper.cluster_scope", is_needed);
  return TES_OK;
}
