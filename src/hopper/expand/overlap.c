// Keeps the tensor cores busy in a loop like attention's, whose step multiplies, computes on the
// result, and adds a product of that to an accumulator. The *trailing* product of each step is put
// off until the next step has started its *leading* one, and runs beside that step's arithmetic:
//
//   first step:   lead(0); wait; compute(0)
//   later steps:  lead(j); trail(j - 1); wait for lead; compute(j); wait for trail; finish(j)
//   afterwards:   trail(last); wait
//
// `finish` is the part of the arithmetic that needs the trailing product's registers. Each value is
// computed as before, so no result changes. Several consumers also take turns at starting their two
// products, so that one multiplies while the others compute.

#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"
#include "src/hopper/expand/pressure.h"

// For addresses, counters, and what ptxas keeps of the tiles that are not counted.
enum { SPARE_REGISTERS = 48 };

typedef struct {
  tes_hopper_expansion_t* expansion;
  MlirOperation loop;
  MlirBlock body;
  MlirOperation lead;
  MlirOperation trail;
  MlirOperation fetch;    // of the trailing product's B
  MlirOperation release;  // of that
  size_t accumulator;     // which of the carried values the trailing product gives
  tes_ops_t fetching;     // the fetch, after the ops of the body that give its position
  tes_map_t finishing;    // the ops of `finish`
} plan_t;

// --- Recognising the loop ------------------------------------------------------------------------

static bool is_in_body(const plan_t* plan, MlirOperation op) {
  return !mlirOperationIsNull(op) && mlirBlockEqual(mlirOperationGetBlock(op), plan->body);
}

// Its stage is held for longer, so it must share it with no other tile.
static bool has_own_ring(plan_t* plan) {
  int64_t ring = tes_hopper_int(plan->fetch, "ring", 0);
  TES_FOR_EACH_OP(op, plan->body) {
    if (tes_hopper_int(op, "ring", -1) != ring || mlirOperationEqual(op, plan->fetch)) continue;
    if (!tes_op_is(op, TES_OP_HOPPER_RELEASE)) return false;
    plan->release = op;
  }
  return tes_hopper_has_one_use(tes_hopper_result(plan->fetch));
}

static bool find_products(plan_t* plan) {
  tes_ops_t products = tes_op_collect(plan->expansion->ir, plan->loop, TES_OP_HOPPER_WGMMA);
  if (products.count < 2) return false;
  plan->lead = products.items[products.count - 2];
  plan->trail = products.items[products.count - 1];
  plan->fetch = tes_value_definition(tes_hopper_operand(plan->trail, 1));
  MlirValue a = tes_hopper_operand(plan->trail, 0);
  MlirValue sum = tes_hopper_result(plan->trail);
  // Only a 16-bit A is carried in the very registers that the wgmma reads.
  if (!is_in_body(plan, plan->lead) || !is_in_body(plan, plan->trail) || !tes_hopper_is_vector(a) ||
      tes_dtype_bytes(tes_type_of(a).shape.dtype) != 2 ||
      !is_in_body(plan, tes_value_definition(a)) || !tes_hopper_has_one_use(sum) ||
      !mlirOperationEqual(tes_hopper_first_user(sum), tes_block_last_op(plan->body))) {
    return false;
  }
  plan->accumulator = mlirOpOperandGetOperandNumber(mlirValueGetFirstUse(sum));
  return tes_op_is(plan->fetch, TES_OP_HOPPER_FETCH) && is_in_body(plan, plan->fetch) &&
         has_own_ring(plan);
}

// The fetch's position is computed again a step later, from the counter alone. A load in it is of
// an array that nothing writes, or there would be no fetch.
static bool find_fetching(plan_t* plan) {
  tes_ir_t* ir = plan->expansion->ir;
  tes_ops_t ops = tes_op_collect_all(ir, plan->loop);
  tes_map_t needed = {0};
  tes_map_put_by_address(ir->arena, &needed, plan->fetch.ptr, plan);
  for (size_t i = ops.count; i-- > 0;) {
    if (!tes_map_get_by_address(&needed, ops.items[i].ptr)) continue;
    if (mlirOperationGetNumRegions(ops.items[i]) > 0) return false;
    tes_values_t operands = tes_op_operands(ir, ops.items[i]);
    for (const MlirValue* value = operands.items; value < operands.items + operands.count;
         value++) {
      if (mlirValueIsAOpResult(*value)) {
        tes_map_put_by_address(ir->arena, &needed, tes_value_definition(*value).ptr, plan);
      } else if (mlirBlockEqual(mlirBlockArgumentGetOwner(*value), plan->body) &&
                 mlirBlockArgumentGetArgNumber(*value) > 0) {
        return false;
      }
    }
  }
  TES_FOR_EACH_OP(op, plan->body) {
    if (tes_map_get_by_address(&needed, op.ptr)) TES_PUSH(ir->arena, &plan->fetching, op);
  }
  return true;
}

static bool only_computes(tes_ir_t* ir, MlirOperation op) {
  tes_ops_t ops = tes_op_collect_all(ir, op);
  TES_PUSH(ir->arena, &ops, op);
  for (size_t i = 0; i < ops.count; i++) {
    if (!tes_op_only_computes(ops.items[i]) && !tes_op_is(ops.items[i], TES_OP_SCF_IF) &&
        !tes_op_is(ops.items[i], TES_OP_SCF_YIELD)) {
      return false;
    }
  }
  return true;
}

static void mark_users(plan_t* plan, MlirValue value) {
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = tes_hopper_ancestor_in(plan->body, mlirOpOperandGetOwner(use));
    tes_map_put_by_address(plan->expansion->ir->arena, &plan->finishing, user.ptr, plan);
  }
}

static bool is_finishing(const plan_t* plan, MlirOperation op) {
  return tes_map_get_by_address(&plan->finishing, op.ptr) != NULL;
}

// The op that makes A, those that read the accumulator, and all that follows from them. They move
// to the end of the step, so they may have no effect.
static bool find_finishing(plan_t* plan) {
  tes_ir_t* ir = plan->expansion->ir;
  MlirOperation makes_a = tes_value_definition(tes_hopper_operand(plan->trail, 0));
  tes_map_put_by_address(ir->arena, &plan->finishing, makes_a.ptr, plan);
  mark_users(plan, mlirBlockGetArgument(plan->body, (intptr_t)plan->accumulator + 1));
  TES_FOR_EACH_OP(op, plan->body) {
    if (!is_finishing(plan, op) || mlirOperationEqual(op, plan->trail)) continue;
    if (!only_computes(ir, op)) return false;
    tes_values_t results = tes_op_results(ir, op);
    for (size_t i = 0; i < results.count; i++) mark_users(plan, results.items[i]);
  }
  return true;
}

// The step before's A is alive beside all that this step computes.
static bool fits_in_registers(const plan_t* plan) {
  int64_t needed = tes_hopper_peak_registers(plan->expansion->ir, plan->body, &plan->finishing) +
                   tes_hopper_tile_registers(tes_hopper_operand(plan->trail, 0));
  return needed + SPARE_REGISTERS <=
         tes_hopper_consumer_registers(plan->expansion->consumers, true);
}

static bool make_plan(plan_t* plan) {
  int64_t step;
  return tes_value_as_int(tes_hopper_operand(plan->loop, 2), &step) && step == 1 &&
         find_products(plan) && find_fetching(plan) && find_finishing(plan) &&
         fits_in_registers(plan);
}

// --- Rewriting it --------------------------------------------------------------------------------
//
// Between steps, the *state* is the loop's carried values with the trailing product's accumulator
// in place of its result, and then that product's A.

static size_t carried_count(const plan_t* plan) {
  return (size_t)mlirOperationGetNumResults(plan->loop);
}

static void map_argument(const plan_t* plan, tes_map_t* mapping, size_t index, MlirValue value) {
  tes_map_put_by_address(plan->expansion->ir->arena, mapping,
                         mlirBlockGetArgument(plan->body, (intptr_t)index).ptr, (void*)value.ptr);
}

static MlirValue start_trail(const plan_t* plan, tes_builder_t* b, MlirValue next_counter,
                             const MlirValue* state) {
  tes_map_t mapping = {0};
  map_argument(plan, &mapping, 0, tes_scalar_offset(b, next_counter, -1));
  for (size_t i = 0; i < plan->fetching.count; i++) {
    tes_op_copy(b, plan->fetching.items[i], &mapping);
  }
  MlirOperation product = tes_op_copy(b, plan->trail, &mapping);
  mlirOperationSetOperand(product, 0, state[carried_count(plan)]);
  mlirOperationSetOperand(product, 2, state[plan->accumulator]);
  return tes_hopper_result(product);
}

static void await_trail(const plan_t* plan, tes_builder_t* b) {
  tes_map_t mapping = {0};
  tes_op_copy(b, tes_op_next(plan->trail), &mapping);
  tes_op_copy(b, plan->release, &mapping);
}

static bool is_put_off(const plan_t* plan, MlirOperation op) {
  const MlirOperation put_off[] = {plan->fetch, plan->trail, tes_op_next(plan->trail),
                                   plan->release, tes_block_last_op(plan->body)};
  for (size_t i = 0; i < TES_COUNT(put_off); i++) {
    if (mlirOperationEqual(op, put_off[i])) return true;
  }
  return false;
}

// Both products of a later step, and the wait for the leading one.
static void start_both(const plan_t* plan, tes_builder_t* b, MlirValue counter,
                       const MlirValue* state, tes_map_t* mapping) {
  tes_builder_t here = *b;
  here.loc = mlirOperationGetLocation(plan->lead);
  if (plan->expansion->alternates) tes_build_effect(&here, TES_OP_HOPPER_TAKE_TURN, TES_NO_VALUES);
  tes_op_copy(b, plan->lead, mapping);
  map_argument(plan, mapping, plan->accumulator + 1, start_trail(plan, b, counter, state));
  if (plan->expansion->alternates) tes_build_effect(&here, TES_OP_HOPPER_PASS_TURN, TES_NO_VALUES);
  tes_hopper_build_with(&here, TES_OP_HOPPER_WGMMA_WAIT, TES_NO_VALUES, "pending", 1);
}

// Gives the next state. The first step takes the loop's initial values for its `state`.
static tes_values_t build_step(const plan_t* plan, tes_builder_t* b, MlirValue counter,
                               const MlirValue* state, bool is_first) {
  size_t count = carried_count(plan);
  tes_map_t mapping = {0};
  map_argument(plan, &mapping, 0, counter);
  for (size_t i = 0; i < count; i++) map_argument(plan, &mapping, i + 1, state[i]);
  TES_FOR_EACH_OP(op, plan->body) {
    if (!is_first && mlirOperationEqual(op, plan->lead)) {
      start_both(plan, b, counter, state, &mapping);
    } else if (!is_put_off(plan, op) && !is_finishing(plan, op) &&
               (is_first || !mlirOperationEqual(op, tes_op_next(plan->lead)))) {
      tes_op_copy(b, op, &mapping);
    }
  }
  if (!is_first) await_trail(plan, b);
  TES_FOR_EACH_OP(op, plan->body) {
    if (!is_put_off(plan, op) && is_finishing(plan, op)) tes_op_copy(b, op, &mapping);
  }
  MlirValue* next = TES_NEW_ARRAY(b->ir->arena, MlirValue, count + 1);
  for (size_t i = 0; i < count; i++) {
    next[i] = tes_hopper_operand(tes_block_last_op(plan->body), (int)i);
  }
  next[plan->accumulator] = tes_hopper_operand(plan->trail, 2);
  next[count] = tes_hopper_operand(plan->trail, 0);
  for (size_t i = 0; i <= count; i++) next[i] = tes_value_mapped(&mapping, next[i]);
  return (tes_values_t){next, count + 1};
}

static void rewrite(const plan_t* plan) {
  tes_ir_t* ir = plan->expansion->ir;
  MlirValue begin = tes_hopper_operand(plan->loop, 0);
  MlirValue end = tes_hopper_operand(plan->loop, 1);
  tes_values_t initial = {tes_op_operands(ir, plan->loop).items + 3, carried_count(plan)};
  tes_builder_t b = tes_builder_before(ir, plan->loop);
  tes_builder_t runs;
  tes_builder_t is_empty;
  MlirOperation whole = tes_build_if(&b, tes_build_compare(&b, TES_CMP_SLT, begin, end),
                                     tes_values_types(ir, initial), &runs, &is_empty);
  tes_build_effect(&is_empty, TES_OP_SCF_YIELD, initial);

  tes_values_t first = build_step(plan, &runs, begin, initial.items, true);
  tes_builder_t body;
  MlirOperation loop = tes_build_for(&runs, tes_scalar_offset(&runs, begin, 1), end, first, &body);
  const MlirValue* arguments = tes_block_arguments(ir, body.block).items;
  tes_build_effect(&body, TES_OP_SCF_YIELD,
                   build_step(plan, &body, arguments[0], arguments + 1, false));

  tes_values_t last = tes_op_results(ir, loop);
  MlirValue* results = tes_arena_copy(ir->arena, last.items, last.count * sizeof *last.items);
  results[plan->accumulator] = start_trail(plan, &runs, end, last.items);
  await_trail(plan, &runs);
  tes_build_effect(&runs, TES_OP_SCF_YIELD, (tes_values_t){results, initial.count});
  tes_op_replace(plan->loop, tes_op_results(ir, whole));
}

// A loop inside another is rewritten first. The outer one's last two products are then not its own,
// unless they follow the inner loop.
tes_status_t tes_hopper_overlap_products(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  MlirOperation function = expansion->kernel->function;
  if (expansion->is_explicit || !tes_hopper_int(function, "hopper.overlap", 1)) return TES_OK;
  tes_ops_t loops = tes_op_collect(expansion->ir, function, TES_OP_SCF_FOR);
  for (size_t i = loops.count; i-- > 0;) {
    plan_t plan = {expansion, loops.items[i], .body = tes_op_block(loops.items[i], 0)};
    if (!make_plan(&plan)) continue;
    expansion->overlaps = true;
    expansion->alternates =
        expansion->consumers > 1 && tes_hopper_int(function, "hopper.alternate", 1);
    rewrite(&plan);
    tes_hopper_set_int(expansion->ir, function, "hopper.overlap", 1);
  }
  return TES_OK;
}
