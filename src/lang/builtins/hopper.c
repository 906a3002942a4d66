// Hopper's explicit level. Only types are checked here; what the hardware can do is checked by the
// back end.

#include "mlir-c/BuiltinAttributes.h"
#include "src/lang/builtins/builtins.h"
#include "src/lang/emit/flow.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"

// Null if it is left out and `fallback` is negative.
static MlirAttribute count_attribute(tes_arguments_t* a, int i, int32_t high, int32_t fallback) {
  int32_t value = (int32_t)tes_argument_int(a, i, 0, high, fallback);
  return value < 0 ? (MlirAttribute){0} : tes_i32_attribute(a->e->ir, value);
}

static MlirAttribute unit_attribute(tes_arguments_t* a, int i) {
  return tes_argument_bool(a, i, false) ? mlirUnitAttrGet(a->e->ir->context) : (MlirAttribute){0};
}

static tes_term_t build(tes_arguments_t* a, tes_op_t op) {
  if (a->failed) return TES_ERROR_TERM;
  tes_build(tes_emit_builder(a->e), op);
  return TES_NO_TERM;
}

static tes_term_t emit_block_id(tes_emitter_t* e, tes_arguments_t* a) {
  return tes_emit_op(
      e, (tes_shape_t){.dtype = TES_I32},
      (tes_op_t){TES_OP_HOPPER_BLOCK_ID,
                 .attributes = TES_ATTRIBUTES({"axis", count_attribute(a, 0, 2, 0)})});
}

static tes_term_t emit_warpgroup_id(tes_emitter_t* e, tes_arguments_t* a) {
  (void)a;
  return tes_emit_op(e, (tes_shape_t){.dtype = TES_I32},
                     (tes_op_t){.kind = TES_OP_HOPPER_WARPGROUP_ID});
}

static tes_term_t emit_warpgroup(tes_emitter_t* e, tes_arguments_t* a) {
  const tes_attribute_t attributes[] = {
      {"first", count_attribute(a, 0, 7, 0)},
      {"count", tes_i32_attribute(e->ir, (int32_t)tes_argument_int(a, 1, 1, 8, 1))},
      {"registers", count_attribute(a, 2, 256, -1)},
  };
  tes_term_t body = tes_argument_of_kind(a, 3, TES_TERM_BLOCK, "a block");
  if (a->failed) return TES_ERROR_TERM;
  tes_body_t region = tes_body_open(e, TES_BODY_BRANCH, TES_NO_TYPES);
  tes_body_freeze(e, "this warpgroup's block");
  tes_emit_run_block(e, body);
  tes_body_close(e, &region);
  tes_body_terminate(e, &region, TES_OP_TES_YIELD, TES_NO_VALUES);
  tes_body_attach(e,
                  (tes_op_t){TES_OP_HOPPER_ROLE, .attributes = {attributes, TES_COUNT(attributes)}},
                  &region, 1);
  return TES_NO_TERM;
}

static tes_term_t emit_sync_block(tes_emitter_t* e, tes_arguments_t* a) {
  (void)e;
  return build(a, (tes_op_t){.kind = TES_OP_HOPPER_SYNC});
}

static MlirValue read_barrier(tes_arguments_t* a, int i) {
  tes_term_t barrier = tes_argument_semaphore(a, i, TES_BARRIER);
  return tes_term_failed(barrier) ? (MlirValue){0} : tes_emit_ref(a->e, barrier);
}

static tes_term_t emit_arrive(tes_emitter_t* e, tes_arguments_t* a) {
  (void)e;
  MlirValue barrier = read_barrier(a, 0);
  MlirAttribute multicast = unit_attribute(a, 2);
  MlirAttribute bytes = count_attribute(a, 1, INT32_MAX, -1);
  return build(
      a, (tes_op_t){TES_OP_HOPPER_ARRIVE, .operands = TES_VALUES(barrier),
                    .attributes = TES_ATTRIBUTES({"bytes", bytes}, {"multicast", multicast})});
}

tes_term_t tes_builtin_hopper_wait(tes_emitter_t* e, tes_arguments_t* a) {
  if (tes_argument_given(a, 1) == tes_argument_given(a, 2)) {
    return tes_emit_error(e, "on Hopper, wait takes a barrier and a parity");
  }
  int i = tes_argument_given(a, 1) ? 1 : 2;
  if (a->values[i].kind == TES_TERM_INT) tes_argument_int(a, i, 0, 1, 0);
  MlirValue barrier = read_barrier(a, 0);
  MlirValue parity = tes_argument_i32(a, i);
  e->kernel->is_explicit_hopper = true;
  return build(a, (tes_op_t){TES_OP_HOPPER_WAIT, .operands = TES_VALUES(barrier, parity)});
}

static tes_term_t read_in_space(tes_arguments_t* a, int i, tes_space_t space) {
  tes_term_t ref = tes_argument_array(a, i);
  if (tes_term_failed(ref) || ref.space == space) return ref;
  return tes_argument_refuse(a, i, space == TES_SPACE_SHARED ? "in scratch" : "in an argument");
}

// The first two arguments are the source and the target; the op takes the global one first.
static bool read_transfer(tes_arguments_t* a, int global, MlirValue out_operands[2]) {
  tes_emitter_t* e = a->e;
  tes_term_t ends[2];
  for (int i = 0; i < 2; i++) {
    ends[i] = read_in_space(a, i, i == global ? TES_SPACE_GLOBAL : TES_SPACE_SHARED);
  }
  if (a->failed || !tes_emit_check_tile(e, &ends[0].shape)) return false;
  if (!tes_shape_equal(&ends[0].shape, &ends[1].shape)) {
    tes_emit_error(e, "a copy needs one type and shape, but goes from %s to %s",
                   tes_shape_format(e->arena, &ends[0].shape),
                   tes_shape_format(e->arena, &ends[1].shape));
    return false;
  }
  out_operands[0] = tes_emit_ref(e, ends[global]);
  out_operands[1] = tes_emit_ref(e, ends[!global]);
  return tes_emit_will_write(e, ends[1]);
}

static tes_term_t emit_tma_load(tes_emitter_t* e, tes_arguments_t* a) {
  (void)e;
  MlirValue operands[3];
  operands[2] = read_barrier(a, 2);
  MlirAttribute multicast = unit_attribute(a, 3);
  if (!read_transfer(a, 0, operands)) return TES_ERROR_TERM;
  return build(a, (tes_op_t){TES_OP_HOPPER_TMA_LOAD, .operands = {operands, 3},
                             .attributes = TES_ATTRIBUTES({"multicast", multicast})});
}

static tes_term_t emit_tma_store(tes_emitter_t* e, tes_arguments_t* a) {
  (void)e;
  MlirValue operands[2];
  if (!read_transfer(a, 1, operands)) return TES_ERROR_TERM;
  return build(a, (tes_op_t){TES_OP_HOPPER_TMA_STORE, .operands = {operands, 2}});
}

// Also serves wgmma_wait, which has no `read_only`.
static tes_term_t emit_group_wait(tes_emitter_t* e, tes_arguments_t* a) {
  (void)e;
  const tes_op_kind_t* kind = a->builtin->data;
  MlirAttribute pending = count_attribute(a, 0, 7, 0);
  MlirAttribute read_only = unit_attribute(a, 1);
  return build(a, (tes_op_t){*kind, .attributes = TES_ATTRIBUTES({"pending", pending},
                                                                 {"read_only", read_only})});
}

// The left operand is a tile in registers or a reference to shared memory, and the right one is
// always a reference. An accumulator that is a tile decides the result's type.
static tes_term_t emit_wgmma(tes_emitter_t* e, tes_arguments_t* a) {
  enum { LEFT, RIGHT, ACC, TRANSPOSE_A, TRANSPOSE_B };
  bool left_is_shared = a->values[LEFT].kind == TES_TERM_REF;
  tes_term_t left =
      left_is_shared ? read_in_space(a, LEFT, TES_SPACE_SHARED) : tes_argument_tile(a, LEFT);
  tes_term_t right = read_in_space(a, RIGHT, TES_SPACE_SHARED);
  MlirAttribute transpose_a = unit_attribute(a, TRANSPOSE_A);
  MlirAttribute transpose_b = unit_attribute(a, TRANSPOSE_B);
  tes_shape_t shape;
  if (a->failed || !tes_builtin_product_shape(e, left, right, !mlirAttributeIsNull(transpose_a),
                                              !mlirAttributeIsNull(transpose_b), &shape)) {
    return TES_ERROR_TERM;
  }
  tes_term_t acc = tes_argument_given(a, ACC) ? a->values[ACC] : tes_term_int(0);
  if (!tes_term_is_constant_number(acc)) shape.dtype = acc.shape.dtype;
  acc = tes_emit_coerce(e, acc, shape, "'acc' of wgmma");
  if (tes_term_failed(acc)) return acc;
  MlirValue operands[3] = {left_is_shared ? tes_emit_ref(e, left) : left.value};
  operands[RIGHT] = tes_emit_ref(e, right);
  operands[ACC] = acc.value;
  return tes_emit_op(e, shape,
                     (tes_op_t){TES_OP_HOPPER_WGMMA, .operands = {operands, 3},
                                .attributes = TES_ATTRIBUTES({"transpose_a", transpose_a},
                                                             {"transpose_b", transpose_b})});
}

const tes_builtin_t tes_hopper_builtins[] = {
    {"block_id", emit_block_id, {"axis?"}, TES_BUILTIN_HOPPER, NULL},
    {"warpgroup_id", emit_warpgroup_id, {0}, TES_BUILTIN_HOPPER, NULL},
    {"warpgroup",
     emit_warpgroup,
     {"first", "count?", "registers?", "body"},
     TES_BUILTIN_HOPPER,
     NULL},
    {"sync_block", emit_sync_block, {0}, TES_BUILTIN_HOPPER, NULL},
    {"arrive", emit_arrive, {"barrier", "bytes?", "multicast?"}, TES_BUILTIN_HOPPER, NULL},
    {"tma_load", emit_tma_load, {"from", "to", "barrier", "multicast?"}, TES_BUILTIN_HOPPER, NULL},
    {"tma_store", emit_tma_store, {"from", "to"}, TES_BUILTIN_HOPPER, NULL},
    {"tma_store_wait",
     emit_group_wait,
     {"pending?", "read_only?"},
     TES_BUILTIN_HOPPER,
     &(const tes_op_kind_t){TES_OP_HOPPER_TMA_STORE_WAIT}},
    {"wgmma",
     emit_wgmma,
     {"a", "b", "acc?", "transpose_a?", "transpose_b?"},
     TES_BUILTIN_HOPPER,
     NULL},
    {"wgmma_wait",
     emit_group_wait,
     {"pending?"},
     TES_BUILTIN_HOPPER,
     &(const tes_op_kind_t){TES_OP_HOPPER_WGMMA_WAIT}},
    {0},
};
