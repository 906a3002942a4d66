// A large tile cannot stay in registers across a branch. If it is a result of the branch, the TPU
// compiler spills it and copies it to other spill slots in each arm, even in one that leaves it
// alone. So such a tile gets a *home* in VMEM: an arm that changes it stores it, and the others do
// nothing. A loop that carries the tile through the branch shares the home.
//
// Each edge into a region or out of it first becomes a store and, straight after that, a load. That
// is right whichever values share a home. Then the stores that change nothing are dropped, and each
// load moves down to its uses.
//
// Only its own core touches a home, and no DMA does, so the kernel's proof holds as it is.

#include "src/tpu/columns.h"
#include "src/tpu/ops.h"
#include "src/tpu/view.h"

// Half of the smallest register file. Below that, a tile may well stay in registers.
enum { LEAST_REGISTERS = 16, REGISTER_BYTES = 4096 };

typedef struct {
  tes_job_t* job;
  tes_ir_t* ir;
  int64_t room;     // in VMEM, for further homes
  tes_map_t homes;  // a set
  tes_ops_t loads;
  TES_VEC(MlirValue) columns;  // each cut from a load that is TES_TPU_LANES wide
} housing_t;

// --- Where the values that an op carries are -----------------------------------------------------

static bool is_branch(MlirOperation op) { return tes_op_is(op, TES_OP_SCF_IF); }

static bool is_loop(MlirOperation op) {
  if (tes_op_is(op, TES_OP_SCF_FOR)) return true;
  if (!tes_op_is(op, TES_OP_SCF_WHILE)) return false;
  bool is_even = mlirOperationGetNumOperands(op) == mlirOperationGetNumResults(op);
  for (int i = 0; is_even && i < mlirOperationGetNumResults(op); i++) {
    is_even = mlirTypeEqual(mlirValueGetType(mlirOperationGetOperand(op, i)),
                            mlirValueGetType(mlirOperationGetResult(op, i)));
  }
  return is_even;
}

// What `op` carries comes last among its operands, its blocks' arguments and their terminators'
// operands. This is the position of result `index` among `count` of those.
static int position(MlirOperation op, int index, intptr_t count) {
  return (int)(count - mlirOperationGetNumResults(op)) + index;
}

// `user` is the loop itself, or one of its terminators.
static MlirValue handed_on(MlirOperation op, MlirOperation user, int index) {
  return mlirOperationGetOperand(user, position(op, index, mlirOperationGetNumOperands(user)));
}

static MlirValue argument_of(MlirOperation loop, int region, int index) {
  MlirBlock block = tes_op_block(loop, region);
  return mlirBlockGetArgument(block, position(loop, index, mlirBlockGetNumArguments(block)));
}

static MlirOperation end_of(MlirOperation op, int region) {
  return tes_block_last_op(tes_op_block(op, region));
}

static bool passes_through_branch(MlirOperation op, int index);

static bool comes_from_branch(MlirValue value) {
  MlirOperation source = tes_value_definition(value);
  return (is_branch(source) || is_loop(source)) &&
         passes_through_branch(source, (int)mlirOpResultGetResultNumber(value));
}

static bool goes_into_branch(MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (tes_op_is(user, TES_OP_SCF_YIELD) && is_branch(mlirOperationGetParentOperation(user))) {
      return true;
    }
    int index = (int)mlirOpOperandGetOperandNumber(use) -
                position(user, 0, mlirOperationGetNumOperands(user));
    if (is_loop(user) && passes_through_branch(user, index)) return true;
  }
  return false;
}

static bool passes_through_branch(MlirOperation op, int index) {
  if (is_branch(op)) return true;
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
    if (goes_into_branch(argument_of(op, i, index)) ||
        comes_from_branch(handed_on(op, end_of(op, i), index))) {
      return true;
    }
  }
  return false;
}

// --- Choosing homes ------------------------------------------------------------------------------

static tes_shape_t home_shape(tes_shape_t tile) {
  if (tes_tpu_is_column(&tile)) tile.dims[1] = TES_TPU_LANES;
  return tile;
}

// 0 for a value that is to have no home.
static int64_t home_bytes(const housing_t* h, MlirValue value) {
  tes_type_t type = tes_type_of(value);
  if (type.kind != TES_TYPE_VECTOR || type.shape.rank < 2) return 0;
  if (tes_dtype_bits(type.shape.dtype) != 32 && type.shape.dtype != TES_BF16) return 0;
  type.space = TES_SPACE_VMEM;
  int64_t bytes = tes_tpu_padded_bytes(h->job->kernel, &type);
  return bytes >= (int64_t)LEAST_REGISTERS * REGISTER_BYTES ? bytes : 0;
}

// The block of the nearest tpu.region. If there is none, the whole function gets one.
static MlirBlock scope_of(const housing_t* h, MlirOperation op) {
  MlirOperation function = h->job->kernel->function;
  while (!mlirOperationEqual(op, function) && !tes_op_is(op, TES_OP_TPU_REGION)) {
    op = mlirOperationGetParentOperation(op);
  }
  if (!mlirOperationEqual(op, function)) return tes_op_block(op, 0);
  MlirOperation end = end_of(function, 0);
  tes_builder_t outside = tes_builder_before(h->ir, end);
  tes_builder_t inside;
  MlirOperation region = tes_tpu_region(&outside, TES_NO_TYPES, &inside);
  tes_build_effect(&inside, TES_OP_TPU_YIELD, TES_NO_VALUES);
  TES_FOR_EACH_OP(each, tes_op_block(function, 0)) {
    if (mlirOperationEqual(each, region)) break;
    mlirOperationMoveBefore(each, end_of(region, 0));
  }
  return inside.block;
}

static const MlirValue no_home = {NULL};

static MlirValue source_of(MlirValue value) {
  MlirOperation op = tes_value_definition(value);
  if (tes_op_is(op, TES_OP_VECTOR_EXTRACT_STRIDED_SLICE)) {
    op = tes_value_definition(mlirOperationGetOperand(op, 0));
  }
  return tes_op_is(op, TES_OP_VECTOR_LOAD) ? mlirOperationGetOperand(op, 0) : no_home;
}

static MlirValue destination_of(MlirValue value) {
  MlirValue found = no_home;
  for (MlirOpOperand use = mlirValueGetFirstUse(value);
       !mlirOpOperandIsNull(use) && mlirValueIsNull(found); use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (tes_op_is(user, TES_OP_TPU_VECTOR_STORE)) found = mlirOperationGetOperand(user, 1);
    if (tes_op_is(user, TES_OP_VECTOR_BROADCAST)) {
      found = destination_of(mlirOperationGetResult(user, 0));
    }
  }
  return found;
}

// It prefers the home that the result goes to, and then one that it comes from, so that nothing is
// copied. `taken` are those of the op's earlier results. Null if VMEM is full.
static MlirValue choose_home(housing_t* h, MlirOperation op, int index, const MlirValue* taken) {
  MlirValue result = mlirOperationGetResult(op, index);
  tes_shape_t shape = home_shape(tes_type_of(result).shape);
  MlirType type = tes_memref_type(h->ir, &shape, TES_SPACE_VMEM);
  const MlirValue candidates[] = {
      destination_of(result), source_of(handed_on(op, is_branch(op) ? end_of(op, 0) : op, index)),
      source_of(handed_on(op, is_branch(op) ? end_of(op, 1) : op, index))};
  for (size_t i = 0; i < TES_COUNT(candidates); i++) {
    bool is_free = tes_map_get_by_address(&h->homes, candidates[i].ptr) &&
                   mlirTypeEqual(mlirValueGetType(candidates[i]), type);
    for (int k = 0; k < index; k++) is_free &= taken[k].ptr != candidates[i].ptr;
    if (is_free) return candidates[i];
  }
  if (home_bytes(h, result) > h->room) return no_home;
  h->room -= home_bytes(h, result);
  tes_builder_t b = tes_builder_before(h->ir, mlirBlockGetFirstOperation(scope_of(h, op)));
  b.loc = mlirOperationGetLocation(op);
  MlirValue home = tes_tpu_allocate(&b, &shape, TES_SPACE_VMEM, "home");
  tes_map_put_by_address(h->ir->arena, &h->homes, home.ptr, h);
  return home;
}

// --- Stores and loads on each edge ---------------------------------------------------------------

// Fills in `home` and its first indices, and gives how many operands that makes.
static size_t address(tes_builder_t* b, MlirValue home, MlirValue* out_operands) {
  int rank = tes_type_of(home).shape.rank;
  MlirValue zero = tes_build_int(b, tes_scalar_type(b->ir, TES_INDEX), 0);
  out_operands[0] = home;
  for (int i = 1; i <= rank; i++) out_operands[i] = zero;
  return (size_t)rank + 1;
}

static void store_before(const housing_t* h, MlirOperation user, MlirValue value, MlirValue home) {
  tes_builder_t b = tes_builder_before(h->ir, user);
  tes_shape_t shape = tes_type_of(value).shape;
  MlirValue operands[2 + TES_MAX_RANK] = {tes_tpu_is_column(&shape) ? tes_tpu_spread(&b, value)
                                                                    : value};
  size_t count = 1 + address(&b, home, operands + 1);
  tes_tpu_store(&b, (tes_values_t){operands, count});
}

static MlirValue load(tes_builder_t* b, MlirValue home) {
  MlirValue operands[1 + TES_MAX_RANK];
  size_t count = address(b, home, operands);
  tes_shape_t shape = tes_type_of(home).shape;
  return tes_build_value(b, TES_OP_VECTOR_LOAD, tes_vector_type(b->ir, &shape),
                         (tes_values_t){operands, count});
}

static void replace_by_load(housing_t* h, tes_builder_t b, MlirValue value, MlirValue home) {
  MlirValue loaded = load(&b, home);
  TES_PUSH(h->ir->arena, &h->loads, tes_value_definition(loaded));
  tes_shape_t shape = tes_type_of(value).shape;
  if (tes_tpu_is_column(&shape)) {
    loaded = tes_tpu_first_column(&b, loaded);
    TES_PUSH(h->ir->arena, &h->columns, loaded);
  }
  mlirValueReplaceAllUsesOfWith(value, loaded);
}

static void house(housing_t* h, MlirOperation op, int index, MlirValue home) {
  if (is_loop(op)) store_before(h, op, handed_on(op, op, index), home);
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
    if (is_loop(op)) {
      MlirOperation first = mlirBlockGetFirstOperation(tes_op_block(op, i));
      replace_by_load(h, tes_builder_before(h->ir, first), argument_of(op, i, index), home);
    }
    store_before(h, end_of(op, i), handed_on(op, end_of(op, i), index), home);
  }
  replace_by_load(h, tes_builder_before(h->ir, tes_op_next(op)), mlirOperationGetResult(op, index),
                  home);
}

// The operands of `user` but for those that have homes.
static tes_values_t unhoused(tes_ir_t* ir, MlirOperation op, MlirOperation user,
                             const MlirValue* homes) {
  tes_values_t all = tes_op_operands(ir, user);
  int first = position(op, 0, (intptr_t)all.count);
  TES_VEC(MlirValue) kept = {0};
  for (int i = 0; i < (int)all.count; i++) {
    if (i < first || mlirValueIsNull(homes[i - first])) TES_PUSH(ir->arena, &kept, all.items[i]);
  }
  return (tes_values_t){kept.items, kept.count};
}

static void stop_carrying(const housing_t* h, MlirOperation op, const MlirValue* homes) {
  tes_ir_t* ir = h->ir;
  tes_values_t results = tes_op_results(ir, op);
  TES_VEC(MlirType) types = {0};
  for (size_t i = 0; i < results.count; i++) {
    if (mlirValueIsNull(homes[i])) TES_PUSH(ir->arena, &types, mlirValueGetType(results.items[i]));
  }
  tes_builder_t b = tes_builder_before(ir, op);
  MlirOperation shorter = tes_build(
      &b,
      (tes_op_t){.kind = tes_op_kind(op),
                 .operands = is_loop(op) ? unhoused(ir, op, op, homes) : tes_op_operands(ir, op),
                 .results = {types.items, types.count},
                 .regions = (int)mlirOperationGetNumRegions(op)});
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
    tes_values_t kept = unhoused(ir, op, end_of(op, i), homes);
    mlirOperationSetOperands(end_of(op, i), (intptr_t)kept.count, kept.items);
    int first = position(op, 0, mlirBlockGetNumArguments(tes_op_block(op, i)));
    for (int k = (int)results.count - 1; k >= 0 && is_loop(op); k--) {
      if (!mlirValueIsNull(homes[k])) mlirBlockEraseArgument(tes_op_block(op, i), first + k);
    }
    mlirRegionTakeBody(mlirOperationGetRegion(shorter, i), mlirOperationGetRegion(op, i));
  }
  for (size_t i = 0, next = 0; i < results.count; i++) {
    if (!mlirValueIsNull(homes[i])) continue;
    mlirValueReplaceAllUsesOfWith(results.items[i], mlirOperationGetResult(shorter, next++));
  }
  mlirOperationDestroy(op);
}

static void house_results(housing_t* h, MlirOperation op) {
  int count = (int)mlirOperationGetNumResults(op);
  MlirValue* homes = TES_NEW_ARRAY(h->ir->arena, MlirValue, count);
  bool has_any = false;
  for (int i = 0; i < count; i++) {
    if (!home_bytes(h, mlirOperationGetResult(op, i)) || !passes_through_branch(op, i)) continue;
    homes[i] = choose_home(h, op, i, homes);
    has_any |= !mlirValueIsNull(homes[i]);
  }
  if (!has_any) return;
  for (int i = 0; i < count; i++) {
    if (!mlirValueIsNull(homes[i])) house(h, op, i, homes[i]);
  }
  stop_carrying(h, op, homes);
}

// --- Leaving only the stores and loads that are needed -------------------------------------------

static bool stores_to(MlirOperation op, MlirValue home) {
  return tes_op_is(op, TES_OP_TPU_VECTOR_STORE) &&
         mlirValueEqual(mlirOperationGetOperand(op, 1), home);
}

static bool may_change(tes_ir_t* ir, MlirOperation op, MlirValue home) {
  if (mlirOperationGetNumRegions(op) == 0) return stores_to(op, home);
  tes_ops_t stores = tes_op_collect(ir, op, TES_OP_TPU_VECTOR_STORE);
  for (size_t i = 0; i < stores.count; i++) {
    if (stores_to(stores.items[i], home)) return true;
  }
  return false;
}

// `home` holds `value` as `op` begins. As far as it still does, this drops the stores of the value
// to its home and, if `reloads`, gives each block a load of its own before its first use.
static void follow(tes_ir_t* ir, MlirOperation op, MlirValue value, MlirValue home, bool reloads) {
  MlirValue own = {NULL};
  for (MlirOperation next; !mlirOperationIsNull(op); op = next) {
    next = tes_op_next(op);
    if (stores_to(op, home) && mlirValueEqual(mlirOperationGetOperand(op, 0), value)) {
      mlirOperationDestroy(op);
      continue;
    }
    for (int i = 0; i < mlirOperationGetNumOperands(op) && reloads; i++) {
      if (!mlirValueEqual(mlirOperationGetOperand(op, i), value)) continue;
      tes_builder_t b = tes_builder_before(ir, op);
      if (mlirValueIsNull(own)) own = load(&b, home);
      mlirOperationSetOperand(op, i, own);
    }
    bool is_stale_inside = tes_op_has_trait(op, TES_TRAIT_LOOP) && may_change(ir, op, home);
    for (int i = 0; i < mlirOperationGetNumRegions(op) && !is_stale_inside; i++) {
      if (mlirBlockIsNull(tes_op_block(op, i))) continue;
      follow(ir, mlirBlockGetFirstOperation(tes_op_block(op, i)), value, home, reloads);
    }
    if (may_change(ir, op, home)) return;
  }
}

static void follow_loads(const housing_t* h, bool reloads) {
  for (size_t i = h->loads.count; i-- > 0;) {
    MlirOperation op = h->loads.items[i];
    follow(h->ir, tes_op_next(op), mlirOperationGetResult(op, 0), mlirOperationGetOperand(op, 0),
           reloads);
  }
}

static void remove_unused(const housing_t* h) {
  tes_ops_t ops = tes_op_collect_all(h->ir, h->job->kernel->function);
  for (size_t i = ops.count; i-- > 0;) {
    MlirOperation op = ops.items[i];
    if (mlirOperationGetNumResults(op) != 1 || tes_value_is_used(mlirOperationGetResult(op, 0))) {
      continue;
    }
    if (tes_op_is(op, TES_OP_VECTOR_LOAD) || tes_op_kind_is_pure(tes_op_kind(op))) {
      mlirOperationDestroy(op);
    }
  }
}

tes_status_t tes_tpu_house_tiles(tes_job_t* job) {
  const tes_kernel_t* kernel = job->kernel;
  if (kernel->core_kind != TES_CORE_TENSOR || kernel->imported) return TES_OK;
  int64_t limit = kernel->vmem_limit_bytes ? kernel->vmem_limit_bytes : job->chip->vmem_bytes;
  housing_t h = {job, job->ir, .room = limit - tes_tpu_bytes_used(job, TES_SPACE_VMEM)};
  tes_ops_t ops = tes_op_collect_all(job->ir, kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    if (is_branch(ops.items[i]) || is_loop(ops.items[i])) house_results(&h, ops.items[i]);
  }
  if (h.loads.count == 0) return TES_OK;
  tes_tpu_widen_columns(job->ir, kernel->function,
                        (tes_values_t){h.columns.items, h.columns.count});
  follow_loads(&h, false);
  follow_loads(&h, true);
  remove_unused(&h);
  return TES_OK;
}
