// Finds the loads that only feed dots and that a producer can make ahead of time, with TMA. Loads
// that no dot separates share a ring, which is released after the last dot that reads from it.

#include <inttypes.h>

#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/tma.h"

// For a load in a loop that is not a pipeline's.
enum { DEFAULT_STAGES = 2 };

static bool only_feeds_wgmmas(MlirValue tile) {
  bool transposable = tes_dtype_bytes(tes_type_of(tile).shape.dtype) == 2;
  for (MlirOpOperand use = mlirValueGetFirstUse(tile); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    int operand = (int)mlirOpOperandGetOperandNumber(use);
    if (!tes_op_is(user, TES_OP_TES_DOT) || operand > 1) return false;
    if (!transposable && !tes_hopper_is_k_major(user, operand)) return false;
  }
  return tes_value_is_used(tile);
}

static bool can_fetch(tes_hopper_expansion_t* expansion, MlirOperation op) {
  if (!tes_op_is(op, TES_OP_HOPPER_LOAD_BOX) || !only_feeds_wgmmas(tes_hopper_result(op))) {
    return false;
  }
  tes_hopper_view_t box = tes_hopper_view_of_box(expansion->ir, op);
  tes_map_t needed = {0};
  return !tes_hopper_tma_obstacle(expansion->ir->arena, &box) &&
         tes_hopper_find_steering(expansion, op, &needed);
}

static int stages_of(MlirOperation load) {
  bool in_loop = tes_op_is(mlirOperationGetParentOperation(load), TES_OP_SCF_FOR);
  return (int)tes_hopper_int(load, "tes.stages", in_loop ? DEFAULT_STAGES : 1);
}

static const char* name_of(const tes_hopper_expansion_t* expansion, MlirOperation load) {
  const char* array =
      expansion->kernel->arguments[tes_hopper_argument_of(tes_hopper_operand(load, 0))].name;
  return tes_attribute_string(expansion->ir, tes_op_attribute(load, "tes.name"),
                              tes_format(expansion->ir->arena, "%s.tiles", array));
}

// The last op of the loads' block that uses one of them, itself or in a region.
static MlirOperation last_reader(tes_ir_t* ir, const tes_ops_t* loads) {
  MlirOperation last = loads->items[loads->count - 1];
  MlirBlock block = mlirOperationGetBlock(last);
  tes_map_t readers = {0};
  for (size_t i = 0; i < loads->count; i++) {
    for (MlirOpOperand use = mlirValueGetFirstUse(tes_hopper_result(loads->items[i]));
         !mlirOpOperandIsNull(use); use = mlirOpOperandGetNextUse(use)) {
      MlirOperation user = tes_hopper_ancestor_in(block, mlirOpOperandGetOwner(use));
      tes_map_put_by_address(ir->arena, &readers, user.ptr, user.ptr);
    }
  }
  TES_FOR_EACH_OP(op, block) {
    if (tes_map_get_by_address(&readers, op.ptr)) last = op;
  }
  return last;
}

static void make_fetch(tes_hopper_expansion_t* expansion, tes_builder_t* b, MlirOperation load,
                       int ring) {
  tes_shape_t tile = tes_type_of(tes_hopper_result(load)).shape;
  tes_shape_t stages = {tile.dtype, 3, {stages_of(load), tile.dims[0], tile.dims[1]}};
  MlirValue buffer = tes_hopper_add_scratch(expansion, load, name_of(expansion, load), stages,
                                            (tes_attribute_t){0});
  b->loc = mlirOperationGetLocation(load);
  MlirOperation fetch = tes_build(
      b, (tes_op_t){.kind = TES_OP_HOPPER_FETCH,
                    .operands = tes_op_operands(expansion->ir, load),
                    .results = TES_TYPES(tes_memref_type(expansion->ir, &tile, TES_SPACE_SHARED)),
                    .attributes = TES_ATTRIBUTES({"box", tes_op_attribute(load, "box")})});
  tes_hopper_set_int(expansion->ir, fetch, "ring", ring);
  tes_hopper_set_int(expansion->ir, fetch, "buffer", tes_hopper_argument_of(buffer));
  mlirValueReplaceAllUsesOfWith(tes_hopper_result(load), tes_hopper_result(fetch));
}

static void make_ring(tes_hopper_expansion_t* expansion, tes_ops_t* loads) {
  if (loads->count == 0) return;
  int ring = (int)expansion->rings.count;
  TES_PUSH(
      expansion->ir->arena, &expansion->rings,
      (tes_hopper_ring_t){name_of(expansion, loads->items[0]), stages_of(loads->items[0]), false});
  tes_builder_t b = tes_hopper_after(expansion->ir, last_reader(expansion->ir, loads));
  tes_hopper_build_with(&b, TES_OP_HOPPER_RELEASE, TES_NO_VALUES, "ring", ring);
  b = tes_builder_before(expansion->ir, loads->items[loads->count - 1]);
  for (size_t i = 0; i < loads->count; i++) make_fetch(expansion, &b, loads->items[i], ring);
  for (size_t i = 0; i < loads->count; i++) mlirOperationDestroy(loads->items[i]);
  loads->count = 0;
}

// Loads of one box, which take the same part in their dots, need only one fetch.
static void merge_repeated_loads(tes_hopper_expansion_t* expansion, MlirBlock block) {
  tes_map_t firsts = {0};
  TES_FOR_EACH_OP(op, block) {
    if (!can_fetch(expansion, op) || !tes_hopper_has_one_use(tes_hopper_result(op))) continue;
    MlirOpOperand use = mlirValueGetFirstUse(tes_hopper_result(op));
    int operand = (int)mlirOpOperandGetOperandNumber(use);
    tes_text_t key = {.arena = expansion->ir->arena};
    tes_text_printf(&key, "%d %d %d %p %p", operand,
                    tes_hopper_is_k_major(mlirOpOperandGetOwner(use), operand), stages_of(op),
                    tes_op_attribute(op, "box").ptr, mlirValueGetType(tes_hopper_result(op)).ptr);
    for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
      int64_t constant = 0;
      MlirValue value = tes_hopper_operand(op, i);
      const void* identity = tes_value_as_int(value, &constant) ? NULL : value.ptr;
      tes_text_printf(&key, " %p %" PRId64, identity, constant);
    }
    MlirOperation first = {tes_map_get(&firsts, key.data)};
    if (mlirOperationIsNull(first)) {
      tes_map_put(expansion->ir->arena, &firsts, key.data, op.ptr);
    } else {
      tes_op_replace(op, TES_VALUES(tes_hopper_result(first)));
    }
  }
}

static void fetch_in_block(tes_hopper_expansion_t* expansion, MlirBlock block) {
  merge_repeated_loads(expansion, block);
  tes_ops_t loads = {0};
  TES_FOR_EACH_OP(op, block) {
    if (can_fetch(expansion, op)) {
      if (loads.count > 0 && stages_of(loads.items[0]) != stages_of(op)) {
        make_ring(expansion, &loads);
      }
      TES_PUSH(expansion->ir->arena, &loads, op);
    } else if (tes_op_is(op, TES_OP_TES_DOT) || mlirOperationGetNumRegions(op) > 0) {
      make_ring(expansion, &loads);
      for (int r = 0; r < mlirOperationGetNumRegions(op); r++) {
        if (!mlirBlockIsNull(tes_op_block(op, r))) fetch_in_block(expansion, tes_op_block(op, r));
      }
    }
  }
}

void tes_hopper_make_fetches(tes_hopper_expansion_t* expansion) {
  fetch_in_block(expansion, tes_op_block(expansion->kernel->function, 0));
}
