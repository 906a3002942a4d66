// A pipeline computes a window's position before that step's turn, on Hopper even in another
// warpgroup. So a position may depend only on loop indices, constants, ids and scalars that the
// kernel never writes. This follows each position back through the IR.

#include "mlir-c/BuiltinAttributes.h"
#include "src/ir/ops.h"
#include "src/lang/emit/flow.h"
#include "src/lang/emit/kernel.h"

typedef struct {
  tes_emitter_t* e;
  const tes_kernel_state_t* state;
  MlirOperation pipeline;
  tes_value_list_t pending;
  tes_map_t seen;
} walk_t;

static void refuse(walk_t* walk, MlirOperation culprit, const char* what) {
  tes_ir_t* ir = walk->e->ir;
  if (tes_report(walk->e->reporter, *tes_op_loc(ir, walk->pipeline),
                 "a window's position depends on %s; so that copies can run ahead, it may use only "
                 "loop indices, constants and scalars from inputs that the kernel never writes",
                 what)) {
    tes_note(ir->diag, *tes_op_loc(ir, culprit), "it comes from here");
  }
}

static void follow(walk_t* walk, MlirValue value) {
  if (tes_map_get_by_address(&walk->seen, value.ptr)) return;
  tes_map_put_by_address(walk->e->arena, &walk->seen, value.ptr, walk);
  TES_PUSH(walk->e->arena, &walk->pending, value);
}

static void follow_operands(walk_t* walk, MlirOperation op, intptr_t count) {
  for (intptr_t i = 0; i < count; i++) follow(walk, mlirOperationGetOperand(op, i));
}

// A load passes here, and check_load sees to what it reads. A control changes nothing that ships.
static bool can_run_ahead(MlirOperation op) {
  switch (tes_op_kind(op)) {
    case TES_OP_SCF_IF:
    case TES_OP_SCF_YIELD:
    case TES_OP_TES_CONTROL:
    case TES_OP_TES_LOAD:
    case TES_OP_TES_YIELD:
      return true;
    case TES_OP_HOPPER_WARPGROUP_ID:  // it is another warpgroup that runs ahead
      return false;
    default:
      return tes_op_computes_position(op);
  }
}

static void check_load(walk_t* walk, MlirOperation load) {
  MlirValue root = tes_reference_root(mlirOperationGetOperand(load, 0));
  for (size_t i = 0; i < walk->state->used.count; i++) {
    const tes_buffer_t* buffer = walk->state->used.items[i];
    if (!mlirValueEqual(buffer->argument, root)) continue;
    if (!buffer->written) return;
    refuse(walk, load,
           tes_format(walk->e->arena, "'%s', which this kernel writes", buffer->as_output.name));
    return;
  }
  refuse(walk, load, "what is in scratch or in a window");
}

static intptr_t grid_rank(MlirOperation op) {
  return mlirArrayAttrGetNumElements(tes_op_attribute(op, "names"));
}

static void check_argument(walk_t* walk, MlirValue value) {
  MlirOperation loop = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
  intptr_t indices = tes_op_is(loop, TES_OP_SCF_FOR)     ? 1
                     : tes_op_is(loop, TES_OP_SCF_WHILE) ? 0
                                                         : grid_rank(loop);
  if (mlirBlockArgumentGetArgNumber(value) >= indices) {
    refuse(walk, loop, "a var that a loop changes");
  }
}

static void check_value(walk_t* walk, MlirValue value) {
  MlirOperation op = tes_value_definition(value);
  bool is_ref = tes_type_of(value).kind == TES_TYPE_MEMREF;
  if (mlirOperationIsNull(op)) {
    if (!is_ref) check_argument(walk, value);
    return;
  }
  if (!is_ref && (!can_run_ahead(op) || tes_type_of(value).kind == TES_TYPE_VECTOR)) {
    bool is_loop = mlirOperationGetNumRegions(op) > 0;
    refuse(walk, op, is_loop ? "a var that a loop or a scope changes" : "a tile or a semaphore");
    return;
  }
  if (tes_op_is(op, TES_OP_TES_LOAD)) check_load(walk, op);
  follow_operands(walk, op, mlirOperationGetNumOperands(op));
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
    MlirOperation yield = tes_block_last_op(tes_op_block(op, i));
    follow(walk, mlirOperationGetOperand(yield, mlirOpResultGetResultNumber(value)));
  }
}

static void check_no_effects(walk_t* walk, MlirBlock block) {
  TES_FOR_EACH_OP(op, block) {
    if (!can_run_ahead(op)) {
      refuse(walk, op, "a loop, a tile or something with an effect");
      return;
    }
    for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
      check_no_effects(walk, tes_op_block(op, i));
    }
  }
}

void tes_emit_check_run_ahead(tes_emitter_t* e, const tes_kernel_state_t* state) {
  walk_t walk = {.e = e, .state = state};
  for (size_t i = 0; i < state->pipelines.count; i++) {
    const tes_pipeline_record_t* pipeline = &state->pipelines.items[i];
    MlirOperation op = pipeline->op;
    MlirOperation offsets = tes_block_last_op(tes_op_block(op, 0));
    walk.pipeline = op;
    check_no_effects(&walk, tes_op_block(op, 0));
    follow_operands(&walk, offsets, mlirOperationGetNumOperands(offsets));
    // The earlier kernel of a prefetch must also know the extents.
    intptr_t first = pipeline->is_prefetched ? 0 : grid_rank(op);
    for (intptr_t j = first; j < grid_rank(op) + (intptr_t)pipeline->windows.count; j++) {
      follow(&walk, mlirOperationGetOperand(op, j));
    }
    while (walk.pending.count > 0) check_value(&walk, walk.pending.items[--walk.pending.count]);
  }
}
