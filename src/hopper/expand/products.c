// A dot becomes a wgmma that is awaited at once. In a loop that does nothing with its accumulators
// but add to them, the wait moves one step later, so the tensor cores always have work queued.

#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/wgmma.h"

static const char* const transposes[] = {"transpose_a", "transpose_b"};

static void erase_if_unused(MlirValue value) {
  if (!tes_value_is_used(value)) mlirOperationDestroy(tes_value_definition(value));
}

static void absorb_transposes(tes_ir_t* ir, MlirOperation dot) {
  for (int i = 0; i < 2; i++) {
    MlirValue operand = tes_hopper_operand(dot, i);
    if (!tes_value_is_from(operand, TES_OP_VECTOR_TRANSPOSE)) continue;
    mlirOperationSetOperand(dot, i, tes_hopper_operand(tes_value_definition(operand), 0));
    tes_hopper_set_flag(ir, dot, transposes[i], !tes_hopper_flag(dot, transposes[i]));
    erase_if_unused(operand);
  }
}

// `c + dot(a, b)` accumulates into c.
static void absorb_sum(MlirOperation dot) {
  MlirValue product = tes_hopper_result(dot);
  if (!tes_hopper_is_zero(tes_hopper_operand(dot, 2)) || !tes_hopper_has_one_use(product)) return;
  MlirOperation sum = tes_hopper_first_user(product);
  if (!tes_op_is(sum, TES_OP_ARITH_ADDF) ||
      !mlirBlockEqual(mlirOperationGetBlock(sum), mlirOperationGetBlock(dot))) {
    return;
  }
  MlirValue addend = tes_hopper_operand(sum, mlirValueEqual(tes_hopper_operand(sum, 0), product));
  mlirOperationMoveBefore(dot, sum);
  mlirOperationSetOperand(dot, 2, addend);
  tes_op_replace(sum, TES_VALUES(product));
}

// The wgmma can read a shared view in place if nothing happens between its load and the dot.
static void read_in_place(MlirOperation dot, int operand) {
  MlirValue tile = tes_hopper_operand(dot, operand);
  if (!tes_value_is_from(tile, TES_OP_TES_LOAD)) return;
  if (tes_dtype_bytes(tes_type_of(tile).shape.dtype) != 2 && !tes_hopper_is_k_major(dot, operand)) {
    return;
  }
  MlirOperation load = tes_value_definition(tile);
  MlirOperation op = load;
  while (!mlirOperationIsNull(op) && mlirOperationGetNumResults(op) == 1 &&
         mlirOperationGetNumRegions(op) == 0 && !mlirOperationEqual(op, dot)) {
    op = tes_op_next(op);
  }
  if (!mlirOperationEqual(op, dot)) return;
  mlirOperationSetOperand(dot, operand, tes_hopper_operand(load, 0));
  erase_if_unused(tile);
}

static void make_wgmma(tes_ir_t* ir, MlirOperation dot) {
  tes_builder_t b = tes_builder_before(ir, dot);
  MlirValue result = tes_build_value(
      &b, TES_OP_HOPPER_WGMMA, mlirValueGetType(tes_hopper_result(dot)), tes_op_operands(ir, dot));
  for (int i = 0; i < 2; i++) {
    tes_hopper_set_flag(ir, tes_value_definition(result), transposes[i],
                        tes_hopper_flag(dot, transposes[i]));
  }
  tes_hopper_build_with(&b, TES_OP_HOPPER_WGMMA_WAIT, TES_NO_VALUES, "pending", 0);
  tes_op_replace(dot, TES_VALUES(result));
}

static bool is_in(MlirBlock block, MlirOperation op) {
  return mlirBlockEqual(mlirOperationGetBlock(op), block);
}

// Holding a stage back needs another for the producer to fill.
static bool stays_fetched(const tes_hopper_expansion_t* expansion, MlirBlock body,
                          MlirValue operand) {
  MlirOperation fetch = tes_value_definition(operand);
  return tes_op_is(fetch, TES_OP_HOPPER_FETCH) &&
         (!is_in(body, fetch) ||
          expansion->rings.items[tes_hopper_int(fetch, "ring", 0)].stages > 1);
}

// How many wgmmas lead from a carried value to its own place in the yield, with no other use.
static size_t chain_length(const tes_hopper_expansion_t* expansion, MlirBlock body, int argument) {
  MlirValue value = mlirBlockGetArgument(body, argument);
  for (size_t length = 0; tes_hopper_has_one_use(value); length++) {
    MlirOperation user = tes_hopper_first_user(value);
    if (!is_in(body, user)) break;
    int operand = (int)mlirOpOperandGetOperandNumber(mlirValueGetFirstUse(value));
    if (tes_op_is(user, TES_OP_SCF_YIELD) && operand == argument - 1) return length;
    if (!tes_op_is(user, TES_OP_HOPPER_WGMMA) ||
        !stays_fetched(expansion, body, tes_hopper_operand(user, 0)) ||
        !stays_fetched(expansion, body, tes_hopper_operand(user, 1))) {
      break;
    }
    value = tes_hopper_result(user);
  }
  return 0;
}

// If all of a loop's wgmmas only add to carried values, a step waits for those of the step before
// and leaves its own in flight. So it may release only the stages of the step before.
static void wait_one_step_later(tes_hopper_expansion_t* expansion, MlirOperation loop) {
  tes_ir_t* ir = expansion->ir;
  MlirBlock body = tes_op_block(loop, 0);
  size_t chained = 0;
  for (int i = 1; i < mlirBlockGetNumArguments(body); i++) {
    chained += chain_length(expansion, body, i);
  }
  if (chained == 0 || chained != tes_op_collect(ir, loop, TES_OP_HOPPER_WGMMA).count) return;

  tes_ops_t waits = tes_op_collect(ir, loop, TES_OP_HOPPER_WGMMA_WAIT);
  MlirOperation last_wait = waits.items[waits.count - 1];
  tes_hopper_set_int(ir, last_wait, "pending",
                     TES_MIN((int64_t)chained, TES_HOPPER_WGMMA_MAX_PENDING));
  for (size_t i = 0; i + 1 < waits.count; i++) mlirOperationDestroy(waits.items[i]);
  tes_builder_t after = tes_hopper_after(ir, loop);
  tes_hopper_build_with(&after, TES_OP_HOPPER_WGMMA_WAIT, TES_NO_VALUES, "pending", 0);
  tes_ops_t releases = tes_op_collect(ir, loop, TES_OP_HOPPER_RELEASE);
  for (size_t i = 0; i < releases.count; i++) {
    MlirOperation release = releases.items[i];
    mlirOperationMoveAfter(release, last_wait);
    tes_hopper_set_int(ir, release, "when", TES_HOPPER_RELEASE_LATE);
    MlirOperation drain = tes_hopper_build_with(&after, TES_OP_HOPPER_RELEASE, TES_NO_VALUES,
                                                "ring", tes_hopper_int(release, "ring", 0));
    tes_hopper_set_int(ir, drain, "when", TES_HOPPER_RELEASE_DRAIN);
  }
}

tes_status_t tes_hopper_make_products(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_ops_t dots = tes_op_collect(expansion->ir, expansion->kernel->function, TES_OP_TES_DOT);
  for (size_t i = dots.count; i-- > 0;) {
    tes_hopper_product_t product;
    TES_TRY(tes_hopper_product_check(expansion->ir, dots.items[i], &product));
    absorb_transposes(expansion->ir, dots.items[i]);
    absorb_sum(dots.items[i]);
  }
  if (!expansion->is_explicit) tes_hopper_make_fetches(expansion);
  for (size_t i = 0; i < dots.count; i++) {
    read_in_place(dots.items[i], 0);
    read_in_place(dots.items[i], 1);
    make_wgmma(expansion->ir, dots.items[i]);
  }
  tes_ops_t loops = tes_op_collect(expansion->ir, expansion->kernel->function, TES_OP_SCF_FOR);
  for (size_t i = 0; i < loops.count; i++) wait_one_step_later(expansion, loops.items[i]);
  return TES_OK;
}
