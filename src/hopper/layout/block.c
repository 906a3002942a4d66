// Reads a launch's shape from the function's attributes, and adds up the registers of its roles.

#include "src/hopper/layout/block.h"

#include <inttypes.h>

#include "src/hopper/layout/view.h"

// An SM has 65,536 registers, so the threads in one place of all its warpgroups share 512.
enum {
  REGISTER_FILE = 512,
  REGISTER_STEP = 8,
  MOST_REGISTERS = 256,
  MAX_GRID_YZ = 65535,
  MAX_CLUSTER = 8
};

int tes_hopper_starting_registers(int warpgroups) {
  int share = REGISTER_FILE / warpgroups / REGISTER_STEP * REGISTER_STEP;
  return TES_MIN(share, MOST_REGISTERS - REGISTER_STEP);
}

static tes_status_t read_grid(tes_ir_t* ir, const tes_kernel_t* kernel, int64_t out_grid[3]) {
  int64_t grid[TES_MAX_RANK] = {1, 1, 1};
  int rank = tes_hopper_ints(kernel->function, "hopper.grid", grid);
  if (rank > 3) return tes_error(ir->diag, kernel->loc, "a grid has 1 to 3 sizes, not %d", rank);
  for (int d = 0; d < 3; d++) {
    int limit = d == 0 ? INT32_MAX : MAX_GRID_YZ;
    if (grid[d] < 1 || grid[d] > limit) {
      return tes_error(ir->diag, kernel->loc,
                       "the grid has %" PRId64 " blocks along axis %d, which takes 1 to %d",
                       grid[d], d, limit);
    }
    out_grid[d] = grid[d];
  }
  return TES_OK;
}

// Records in `held` what the role's warpgroups hold from then on, or 0 while they have not asked.
static tes_status_t check_role(tes_ir_t* ir, MlirOperation role, int warpgroups, int* held) {
  int64_t first = tes_hopper_int(role, "first", 0);
  int64_t count = tes_hopper_int(role, "count", 1);
  if (first < 0 || count < 1 || first + count > warpgroups) {
    return tes_op_error(ir, role,
                        "this role is for warpgroups %" PRId64 " to %" PRId64
                        ", but the block has 0 to %d",
                        first, first + count - 1, warpgroups - 1);
  }
  if (mlirAttributeIsNull(tes_op_attribute(role, "registers"))) return TES_OK;
  int64_t registers = tes_hopper_int(role, "registers", 0);
  if (registers < TES_HOPPER_FEWEST_REGISTERS || registers > MOST_REGISTERS ||
      registers % REGISTER_STEP != 0) {
    return tes_op_error(ir, role, "a role takes %d to %d registers in steps of %d, not %" PRId64,
                        TES_HOPPER_FEWEST_REGISTERS, MOST_REGISTERS, REGISTER_STEP, registers);
  }
  for (int64_t i = first; i < first + count; i++) {
    if (held[i] || !tes_op_is(mlirOperationGetParentOperation(role), TES_OP_FUNC_FUNC)) {
      return tes_op_error(ir, role,
                          "a warpgroup can set its registers only once, at the top of the kernel");
    }
    held[i] = (int)registers;
  }
  return TES_OK;
}

tes_status_t tes_hopper_block_read(tes_ir_t* ir, const tes_kernel_t* kernel,
                                   tes_hopper_block_t* out_block) {
  int64_t warpgroups = tes_hopper_int(kernel->function, "hopper.warpgroups", 1);
  if (warpgroups < 1 || warpgroups > TES_HOPPER_MAX_WARPGROUPS) {
    return tes_error(ir->diag, kernel->loc, "a block has 1 to %d warpgroups, not %" PRId64,
                     TES_HOPPER_MAX_WARPGROUPS, warpgroups);
  }
  *out_block = (tes_hopper_block_t){.warpgroups = (int)warpgroups};
  TES_TRY(read_grid(ir, kernel, out_block->grid));
  out_block->cluster = (int)tes_hopper_int(kernel->function, "hopper.cluster", 1);
  if (out_block->cluster < 1 || out_block->cluster > MAX_CLUSTER ||
      out_block->grid[0] % out_block->cluster != 0) {
    return tes_error(ir->diag, kernel->loc,
                     "a cluster has 1 to %d blocks and divides the grid's %" PRId64 ", unlike %d",
                     MAX_CLUSTER, out_block->grid[0], out_block->cluster);
  }

  out_block->has_cluster_scope = tes_hopper_flag(kernel->function, "hopper.cluster_scope");

  int held[TES_HOPPER_MAX_WARPGROUPS] = {0};
  tes_ops_t roles = tes_op_collect(ir, kernel->function, TES_OP_HOPPER_ROLE);
  for (size_t i = 0; i < roles.count; i++) {
    TES_TRY(check_role(ir, roles.items[i], (int)warpgroups, held));
  }
  int start = tes_hopper_starting_registers((int)warpgroups);
  int total = 0;
  for (int i = 0; i < warpgroups; i++) {
    total += held[i] ? held[i] : start;
    out_block->moves_registers |= held[i] != 0;
  }
  if (total > start * warpgroups) {
    return tes_error(ir->diag, kernel->loc,
                     "the warpgroups' registers add up to %d, but they start with %d each, %d in "
                     "all, so one would wait for ever; lower a role's `registers`",
                     total, start, start * (int)warpgroups);
  }
  return TES_OK;
}
