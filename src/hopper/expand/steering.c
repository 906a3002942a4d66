// The part of a kernel that its producer runs: the loops, branches and scalars that lead to the
// fetches. It must not depend on a tile, or on memory that the consumers may still be writing.

#include "src/hopper/expand/expansion.h"

typedef struct {
  tes_hopper_expansion_t* expansion;
  tes_map_t* needed;
  tes_ops_t pending;
} search_t;

static void need(search_t* search, MlirOperation op) {
  if (tes_op_is(op, TES_OP_FUNC_FUNC) || tes_map_get_by_address(search->needed, op.ptr)) return;
  tes_map_put_by_address(search->expansion->ir->arena, search->needed, op.ptr, op.ptr);
  TES_PUSH(search->expansion->ir->arena, &search->pending, op);
}

// A block's argument comes from an op that encloses `op`, and is needed for that reason.
static void need_scalar_operands(search_t* search, MlirOperation op) {
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    MlirValue operand = tes_hopper_operand(op, i);
    if (tes_type_of(operand).kind == TES_TYPE_SCALAR && mlirValueIsAOpResult(operand)) {
      need(search, tes_value_definition(operand));
    }
  }
}

static bool can_run_ahead(const tes_hopper_expansion_t* expansion, MlirOperation op) {
  if (tes_op_is(op, TES_OP_HOPPER_LOAD_BOX)) {
    return !expansion->written[tes_hopper_argument_of(tes_hopper_operand(op, 0))];
  }
  bool reads = tes_op_signature_find(tes_op_signature(op), TES_USE_READ) >= 0;
  return !reads && !tes_op_in_dialect(op, TES_DIALECT_VECTOR);
}

bool tes_hopper_find_steering(tes_hopper_expansion_t* expansion, MlirOperation op,
                              tes_map_t* needed) {
  search_t search = {.expansion = expansion, .needed = needed};
  need(&search, op);
  while (search.pending.count > 0) {
    op = search.pending.items[--search.pending.count];
    if (!can_run_ahead(expansion, op)) return false;
    need(&search, mlirOperationGetParentOperation(op));
    need_scalar_operands(&search, op);
    for (int r = 0; r < mlirOperationGetNumRegions(op); r++) {
      MlirBlock block = tes_op_block(op, r);
      if (!mlirBlockIsNull(block)) need_scalar_operands(&search, tes_block_last_op(block));
    }
  }
  return true;
}
