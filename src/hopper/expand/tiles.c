// Gives the steps of each outermost tes.parallel to the blocks. A kernel with a producer is
// persistent: it has one block an SM, and each takes tile after tile, so that the loads of
// one tile overlap the stores of the one before. Any other kernel has a block for each step.
//
// A persistent kernel's code suits any number of blocks, so the launcher can ask the card for its
// SMs. The machine runs it with as many as the table of chips has.

#include <inttypes.h>

#include "src/expand/grid.h"
#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"

enum { DEFAULT_TILE_GROUP = 16 };

static int64_t option(const tes_hopper_expansion_t* expansion, const char* name, int64_t fallback) {
  return tes_hopper_int(expansion->kernel->function, name, fallback);
}

// Walks the last two dimensions in bands of `group` rows, column by column and back again, so that
// the tiles that run together share their rows and columns in the L2 cache.
static void order_in_bands(tes_builder_t* b, const tes_grid_t* grid, int64_t group,
                           MlirValue* indices) {
  MlirValue* row = &indices[grid->rank - 2];
  MlirValue* column = &indices[grid->rank - 1];
  MlirValue columns = grid->extents[grid->rank - 1];
  MlirValue size = tes_build_i32(b, group);
  MlirValue band = tes_scalar_div(b, *row, size);
  MlirValue first = tes_scalar_mul(b, band, size);
  MlirValue place = tes_scalar_mul(b, tes_scalar_sub(b, *row, first), columns);
  place = tes_scalar_add(b, place, *column);
  MlirValue height = size;
  int64_t rows;
  if (!tes_value_as_int(grid->extents[grid->rank - 2], &rows) || rows % group != 0) {
    height = tes_scalar_min(b, size, tes_scalar_sub(b, grid->extents[grid->rank - 2], first));
  }
  *row = tes_scalar_add(b, first, tes_scalar_rem(b, place, height));
  MlirValue forward = tes_scalar_div(b, place, height);
  MlirValue backward = tes_scalar_sub(b, tes_scalar_offset(b, columns, -1), forward);
  MlirValue parity = tes_scalar_rem(b, band, tes_build_i32(b, 2));
  *column = tes_build_select(b, tes_scalar_compare(b, TES_CMP_EQ, parity, 0), forward, backward);
}

static MlirValue build_cluster_count(tes_builder_t* b, const tes_hopper_expansion_t* expansion) {
  MlirValue blocks = expansion->fills_card
                         ? tes_build_value(b, TES_OP_HOPPER_BLOCK_COUNT,
                                           tes_scalar_type(b->ir, TES_I32), TES_NO_VALUES)
                         : tes_build_i32(b, expansion->grid[0]);
  return tes_scalar_div(b, blocks, tes_build_i32(b, expansion->cluster));
}

// Replaces a tes.parallel by a loop over its steps: over the block's own if `by_block`, and else
// over all. If the block `has_one_step`, there is no loop.
static tes_status_t make_loop(tes_hopper_expansion_t* expansion, MlirOperation parallel,
                              bool by_block, bool has_one_step) {
  tes_builder_t b = tes_builder_before(expansion->ir, parallel);
  tes_grid_t grid;
  TES_TRY(tes_grid_create(&b, parallel, tes_op_operands(expansion->ir, parallel), &grid));
  MlirValue step = by_block ? tes_hopper_build_block_id(&b, 0) : tes_build_i32(&b, 0);
  step = tes_scalar_div(&b, step, tes_build_i32(&b, expansion->cluster));
  tes_builder_t body = b;
  if (!has_one_step) {
    MlirValue increment = by_block ? build_cluster_count(&b, expansion) : tes_build_i32(&b, 1);
    MlirOperation loop = tes_build_for(&b, step, tes_grid_size(&b, &grid), TES_NO_VALUES, &body);
    mlirOperationSetOperand(loop, 2, increment);
    body.before = tes_build(&body, (tes_op_t){.kind = TES_OP_SCF_YIELD});
    step = mlirBlockGetArgument(body.block, 0);
  }
  tes_values_t in_rows = tes_grid_indices(&body, &grid, step);
  MlirValue* indices =
      tes_arena_copy(expansion->ir->arena, in_rows.items, in_rows.count * sizeof step);
  int64_t group = option(expansion, "hopper.tile_group",
                         expansion->rings.count > 0 ? DEFAULT_TILE_GROUP / expansion->cluster : 1);
  if (by_block && grid.rank >= 2 && group > 1) order_in_bands(&body, &grid, group, indices);
  tes_block_move(&body, tes_op_block(parallel, 0), (tes_values_t){indices, in_rows.count});
  mlirOperationDestroy(parallel);
  return TES_OK;
}

// -1 if it is only known at run time.
static int64_t step_count(MlirOperation parallel) {
  int64_t steps = 1;
  for (int i = 0; i < mlirOperationGetNumOperands(parallel); i++) {
    int64_t extent;
    if (!tes_value_as_int(tes_hopper_operand(parallel, i), &extent)) return -1;
    steps = TES_MIN(steps * TES_MAX(extent, 0), INT32_MAX);
  }
  return steps;
}

static bool is_outermost(MlirOperation op) {
  return tes_op_is(mlirOperationGetParentOperation(op), TES_OP_FUNC_FUNC);
}

static bool goes_to_blocks(MlirOperation op) {
  MlirOperation parent = mlirOperationGetParentOperation(op);
  return is_outermost(op) || (tes_op_is(parent, TES_OP_HOPPER_ROLE) && is_outermost(parent));
}

static MlirOperation top_of(MlirOperation op) {
  while (!goes_to_blocks(op)) op = mlirOperationGetParentOperation(op);
  return op;
}

static void collect_accesses(tes_ir_t* ir, MlirValue reference, tes_ops_t* accesses) {
  for (MlirOpOperand use = mlirValueGetFirstUse(reference); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    if (tes_op_has_trait(op, TES_TRAIT_VIEW)) {
      collect_accesses(ir, tes_hopper_result(op), accesses);
    } else {
      TES_PUSH(ir->arena, accesses, op);
    }
  }
}

// The op at the top of the kernel that must hold every access to an argument, or a null one. Each
// block has its own scratch, which only the steps of a parallel make differ. An explicit kernel
// knows that.
static MlirOperation find_owner(const tes_hopper_expansion_t* expansion, int argument,
                                const tes_ops_t* accesses) {
  bool is_array = argument < tes_kernel_buffer_count(expansion->kernel);
  for (size_t i = 0; i < accesses->count; i++) {
    MlirOperation top = top_of(accesses->items[i]);
    bool fills_scratch = tes_hopper_is_store(accesses->items[i]) && !expansion->is_explicit &&
                         tes_op_is(top, TES_OP_TES_PARALLEL);
    if (is_array ? expansion->written[argument] : fills_scratch) return top;
  }
  return (MlirOperation){0};
}

// Blocks cannot wait for each other, so all that touches a written array, or scratch that they
// write, must be in one outermost tes.parallel. Returns an op that is not, or a null one.
static MlirOperation find_dependence(const tes_hopper_expansion_t* expansion) {
  MlirBlock body = tes_op_block(expansion->kernel->function, 0);
  for (int i = 0; i < tes_kernel_argument_count(expansion->kernel); i++) {
    tes_ops_t accesses = {0};
    collect_accesses(expansion->ir, mlirBlockGetArgument(body, i), &accesses);
    MlirOperation owner = find_owner(expansion, i, &accesses);
    for (size_t a = 0; a < accesses.count && !mlirOperationIsNull(owner); a++) {
      MlirOperation top = top_of(accesses.items[a]);
      if (!tes_op_is(top, TES_OP_TES_PARALLEL) || !mlirOperationEqual(top, owner)) {
        return accesses.items[a];
      }
    }
  }
  return (MlirOperation){0};
}

bool tes_hopper_blocks_are_independent(const tes_hopper_expansion_t* expansion) {
  return expansion->shipped ? expansion->shipped->spreads
                            : mlirOperationIsNull(find_dependence(expansion));
}

// Another card shares the steps out in another way, so they must be known to keep apart: on sight,
// or from a second trace in which each has a block. That needs their number.
static void leave_blocks_to_card(tes_hopper_expansion_t* expansion, int64_t steps,
                                 bool has_unknown_steps) {
  tes_kernel_t* kernel = expansion->kernel;
  const tes_hopper_expansion_t* ships = expansion->shipped ? expansion->shipped : expansion;
  bool is_persistent = expansion->grid[0] <= expansion->chip->multiprocessors &&
                       (has_unknown_steps || steps * expansion->cluster > expansion->grid[0]);
  expansion->fills_card = is_persistent && !option(expansion, "hopper.blocks", 0) &&
                          (ships->steps_keep_apart || !has_unknown_steps);
  tes_hopper_set_flag(expansion->ir, kernel->function, "hopper.fills_card", expansion->fills_card);
  if (!expansion->fills_card || ships->steps_keep_apart) return;
  kernel->split_count = 2;
  if (kernel->split_choice > 0) expansion->grid[0] = steps * expansion->cluster;
}

static tes_status_t count_blocks(tes_hopper_expansion_t* expansion, const tes_ops_t* parallels) {
  int64_t most = 1;
  bool has_unknown_steps = false;
  for (size_t i = 0; i < parallels->count; i++) {
    if (!goes_to_blocks(parallels->items[i])) continue;
    int64_t steps = step_count(parallels->items[i]);
    has_unknown_steps |= steps < 0;
    most = TES_MAX(most, steps < 0 ? expansion->chip->multiprocessors : steps);
  }
  int64_t limit = option(expansion, "hopper.blocks",
                         expansion->rings.count > 0 ? expansion->chip->multiprocessors : most);
  if (limit < expansion->cluster) {
    return tes_error(expansion->ir->diag, expansion->kernel->loc,
                     "this kernel needs %d blocks or more, not %" PRId64, expansion->cluster,
                     limit);
  }
  expansion->grid[0] = TES_MIN(most, limit / expansion->cluster) * expansion->cluster;
  leave_blocks_to_card(expansion, most, has_unknown_steps);
  return TES_OK;
}

tes_status_t tes_hopper_assign_tiles(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_ir_t* ir = expansion->ir;
  MlirOperation function = expansion->kernel->function;
  tes_ops_t parallels = tes_op_collect(ir, function, TES_OP_TES_PARALLEL);
  // A kernel that states its own grid has already said what each block does.
  int64_t stated[TES_MAX_RANK] = {1};
  bool has_grid = tes_hopper_ints(function, "hopper.grid", stated) > 1 || stated[0] != 1;
  bool may_spread = !has_grid && parallels.count > 0;
  expansion->spreads = may_spread && tes_hopper_blocks_are_independent(expansion);
  if (may_spread && !expansion->spreads && !expansion->shipped) {
    tes_diag_printf(ir->diag, TES_SEVERITY_WARNING, *tes_op_loc(ir, find_dependence(expansion)),
                    "the kernel runs its parallel steps one by one: blocks cannot wait for each "
                    "other, and this array is used outside of a single outermost `parallel`");
  }
  if (expansion->spreads) TES_TRY(count_blocks(expansion, &parallels));
  for (size_t i = parallels.count; i-- > 0;) {
    MlirOperation parallel = parallels.items[i];
    bool by_block = expansion->spreads && goes_to_blocks(parallel);
    bool has_one_step = by_block && !expansion->fills_card &&
                        step_count(parallel) == expansion->grid[0] / expansion->cluster;
    TES_TRY(make_loop(expansion, parallel, by_block, has_one_step));
  }
  if (!has_grid) {
    mlirOperationSetAttributeByName(
        function, tes_ref("hopper.grid"),
        tes_i64_array_attribute(ir, expansion->grid, TES_COUNT(expansion->grid)));
  }
  return TES_OK;
}
