// With `cluster 2`, two blocks take neighbouring steps along one parallel axis. Of a tile that does
// not depend on that axis, each fetches half for both, which halves its traffic from the L2 cache.

#include <inttypes.h>

#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/shared.h"

enum { PAIR = 2 };

// Both blocks must reach the fetch equally often, and with the same indices.
static bool can_share(tes_hopper_expansion_t* expansion, MlirOperation fetch, MlirValue index) {
  tes_map_t needed = {0};
  tes_hopper_find_steering(expansion, fetch, &needed);
  for (MlirOpOperand use = mlirValueGetFirstUse(index); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (mlirOperationIsNull(tes_op_next(user))) user = mlirOperationGetParentOperation(user);
    if (tes_map_get_by_address(&needed, user.ptr)) return false;
  }
  int64_t rows = tes_type_of(tes_hopper_result(fetch)).shape.dims[0];
  return rows % ((int64_t)PAIR * TES_HOPPER_SWIZZLE_ROWS) == 0;
}

// The bytes of the tiles that a pair would share if it took neighbouring steps along `axis`.
static int64_t shared_bytes(tes_hopper_expansion_t* expansion, const tes_ops_t* fetches,
                            MlirOperation parallel, int axis) {
  int64_t extent;
  if (!tes_value_as_int(tes_hopper_operand(parallel, axis), &extent) || extent % PAIR != 0) {
    return 0;
  }
  int64_t bytes = 0;
  for (size_t i = 0; i < fetches->count; i++) {
    tes_shape_t tile = tes_type_of(tes_hopper_result(fetches->items[i])).shape;
    if (can_share(expansion, fetches->items[i],
                  mlirBlockGetArgument(tes_op_block(parallel, 0), axis))) {
      bytes += tes_shape_bytes(&tile);
    }
  }
  return bytes;
}

MlirValue tes_hopper_build_cluster_rank(tes_builder_t* b, int cluster) {
  MlirValue block = tes_hopper_build_block_id(b, 0);
  return tes_scalar_rem(b, block, tes_build_i32(b, cluster));
}

// A step of the axis becomes a pair of steps, one for each block.
static void pair_steps(tes_ir_t* ir, MlirOperation parallel, int axis) {
  tes_builder_t b = tes_builder_before(ir, parallel);
  MlirValue two = tes_build_i32(&b, PAIR);
  MlirValue rank = tes_hopper_build_cluster_rank(&b, PAIR);
  mlirOperationSetOperand(parallel, axis,
                          tes_scalar_div(&b, tes_hopper_operand(parallel, axis), two));
  MlirBlock body = tes_op_block(parallel, 0);
  MlirValue pair = mlirBlockGetArgument(body, axis);
  b = tes_builder_before(ir, mlirBlockGetFirstOperation(body));
  // The product gets the index as its operand last, or that use would be replaced too.
  MlirValue first = tes_build_binary(&b, TES_OP_ARITH_MULI, two, two);
  mlirValueReplaceAllUsesOfWith(pair, tes_build_binary(&b, TES_OP_ARITH_ADDI, first, rank));
  mlirOperationSetOperand(tes_value_definition(first), 0, pair);
}

tes_status_t tes_hopper_pair_blocks(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_ir_t* ir = expansion->ir;
  int64_t cluster = tes_hopper_int(expansion->kernel->function, "hopper.cluster", 1);
  if (expansion->is_explicit || cluster == 1) return TES_OK;
  if (cluster != PAIR) {
    return tes_error(ir->diag, expansion->kernel->loc,
                     "a portable kernel's cluster has 1 or %d blocks, not %" PRId64, PAIR, cluster);
  }
  tes_ops_t parallels = tes_op_collect(ir, expansion->kernel->function, TES_OP_TES_PARALLEL);
  if (parallels.count != 1 || !tes_hopper_blocks_are_independent(expansion)) {
    return tes_error(ir->diag, expansion->kernel->loc,
                     "`cluster %d` needs one `parallel` around all of the kernel's work", PAIR);
  }
  MlirOperation parallel = parallels.items[0];
  tes_ops_t fetches = tes_op_collect(ir, parallel, TES_OP_HOPPER_FETCH);
  int best = -1;
  int64_t most = 0;
  for (int axis = 0; axis < mlirOperationGetNumOperands(parallel); axis++) {
    int64_t bytes = shared_bytes(expansion, &fetches, parallel, axis);
    if (bytes > most) best = axis;
    most = TES_MAX(most, bytes);
  }
  if (best < 0) {
    return tes_op_error(ir, parallel,
                        "`cluster %d` finds nothing to multicast: it needs an index with an even "
                        "number of steps, and an operand of a dot that does not depend on it",
                        PAIR);
  }
  MlirValue index = mlirBlockGetArgument(tes_op_block(parallel, 0), best);
  for (size_t i = 0; i < fetches.count; i++) {
    if (!can_share(expansion, fetches.items[i], index)) continue;
    tes_hopper_set_flag(ir, fetches.items[i], "multicast", true);
    expansion->rings.items[tes_hopper_int(fetches.items[i], "ring", 0)].is_multicast = true;
  }
  pair_steps(ir, parallel, best);
  expansion->cluster = PAIR;
  return TES_OK;
}
