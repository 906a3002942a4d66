#include "src/hopper/expand/pressure.h"

#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/registers.h"

enum { REMAKE_DEPTH = 8, THREAD_BYTES = 4 * TES_HOPPER_WARPGROUP };

int64_t tes_hopper_tile_registers(MlirValue tile) {
  tes_shape_t shape = tes_type_of(tile).shape;
  int64_t bytes = tes_shape_elements(&shape) * TES_MAX(tes_dtype_bytes(shape.dtype), 2);
  return (bytes + THREAD_BYTES - 1) / THREAD_BYTES;
}

static bool is_free(MlirValue value, int depth) {
  if (!tes_hopper_is_vector(value) || tes_value_is_from(value, TES_OP_TES_IOTA) ||
      tes_value_is_from(value, TES_OP_VECTOR_BROADCAST)) {
    return true;
  }
  MlirOperation op = tes_value_definition(value);
  if (depth == 0 || !tes_op_has_trait(op, TES_TRAIT_ELEMENTWISE)) return false;
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    if (!is_free(tes_hopper_operand(op, i), depth - 1)) return false;
  }
  return true;
}

// The ops of a block are numbered from 1. A value that op `made` gives, or an argument for 0, is
// alive on entry to each later op up to its last user.
typedef struct {
  MlirBlock block;
  tes_map_t numbers;
  int64_t* changes;  // by number: how many more registers are alive than at the op before
} lives_t;

static size_t number_of(const lives_t* lives, MlirOperation op) {
  return *(const size_t*)tes_map_get_by_address(&lives->numbers, op.ptr);
}

static void add_lives(lives_t* lives, tes_values_t values, size_t made) {
  for (size_t i = 0; i < values.count; i++) {
    if (is_free(values.items[i], REMAKE_DEPTH)) continue;
    size_t end = made;
    for (MlirOpOperand use = mlirValueGetFirstUse(values.items[i]); !mlirOpOperandIsNull(use);
         use = mlirOpOperandGetNextUse(use)) {
      MlirOperation user = tes_hopper_ancestor_in(lives->block, mlirOpOperandGetOwner(use));
      end = TES_MAX(end, number_of(lives, user));
    }
    lives->changes[made + 1] += tes_hopper_tile_registers(values.items[i]);
    lives->changes[end + 1] -= tes_hopper_tile_registers(values.items[i]);
  }
}

// The registers of the block's own values on entry to `op`; or, if that is null, their peak.
static int64_t count_alive(tes_ir_t* ir, MlirBlock block, const tes_map_t* last, MlirOperation op) {
  size_t count = 0;
  TES_FOR_EACH_OP(each, block) count++;
  lives_t lives = {block, .changes = TES_NEW_ARRAY(ir->arena, int64_t, count + 2)};
  size_t next = 1;
  TES_FOR_EACH_OP(each, block) {
    size_t* number = TES_NEW(ir->arena, size_t);
    *number = tes_map_get_by_address(last, each.ptr) ? count : next;
    tes_map_put_by_address(ir->arena, &lives.numbers, each.ptr, number);
    next++;
  }
  add_lives(&lives, tes_block_arguments(ir, block), 0);
  TES_FOR_EACH_OP(each, block) add_lives(&lives, tes_op_results(ir, each), number_of(&lives, each));
  int64_t alive = 0;
  int64_t peak = 0;
  for (size_t i = 1; i <= (mlirOperationIsNull(op) ? count : number_of(&lives, op)); i++) {
    alive += lives.changes[i];
    peak = TES_MAX(peak, alive);
  }
  return mlirOperationIsNull(op) ? peak : alive;
}

int64_t tes_hopper_peak_registers(tes_ir_t* ir, MlirBlock block, const tes_map_t* last) {
  int64_t total = count_alive(ir, block, last, (MlirOperation){0});
  for (MlirOperation op = mlirBlockGetParentOperation(block); !tes_op_is(op, TES_OP_FUNC_FUNC);
       op = mlirOperationGetParentOperation(op)) {
    total += count_alive(ir, mlirOperationGetBlock(op), last, op);
  }
  return total;
}
