// Lists the accesses of a pipeline's body, each with its array and the window that it goes through.
// A window must be a copy if some other access to the same elements could tell it from a view. What
// cannot be shown, that two boxes are apart or that a window moves, is taken to be false.

#include "src/hopper/expand/windows.h"

#include "src/hopper/expand/expansion.h"
#include "src/hopper/layout/axes.h"

enum {
  DIRECT = -1,
  MAX_DEPTH = 16,        // of an offset's expression
  MAX_FOLLOWED = 64,     // values that are computed from one load
  LARGEST_COPY = 16384,  // elements: a copy passes through one warpgroup's registers
};

// What an op of the body does with one reference.
typedef struct {
  MlirOperation op;
  MlirValue reference;  // a window of an inner pipeline counts as all that it is a window of
  MlirValue array;
  int window;  // or DIRECT
  bool writes;
  MlirOperation loop;  // the outermost one around it in the body, or null
} access_t;

typedef struct {
  tes_ir_t* ir;
  const tes_pipeline_t* pipeline;
  bool* moves;                 // for each window: in every step
  TES_VEC(access_t) accesses;  // in the order of the text
} body_t;

// --- Accesses ------------------------------------------------------------------------------------

static tes_status_t trace_to_array(const body_t* body, access_t* access) {
  for (;;) {
    access->array = tes_reference_root(access->reference);
    if (!mlirValueIsABlockArgument(access->array)) return TES_OK;
    MlirOperation owner = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(access->array));
    if (!tes_op_is(owner, TES_OP_TES_PIPELINE)) return TES_OK;
    tes_pipeline_t pipeline;
    TES_TRY(tes_pipeline_read(body->ir, owner, &pipeline));
    int window = (int)(mlirBlockArgumentGetArgNumber(access->array) - pipeline.extents.count);
    if (window >= pipeline.window_count) return TES_OK;
    if (access->writes && !pipeline.windows[window].is_output) {
      return tes_op_error(body->ir, access->op, "on Hopper the input window '%s' cannot be written",
                          pipeline.windows[window].name);
    }
    if (mlirOperationEqual(owner, body->pipeline->op)) {
      access->window = window;
      access->array = tes_reference_root(pipeline.windows[window].reference);
      return TES_OK;
    }
    access->reference = pipeline.windows[window].reference;
  }
}

static MlirOperation outermost_loop(const body_t* body, MlirOperation op) {
  MlirOperation loop = {0};
  for (; !mlirOperationEqual(op, body->pipeline->op); op = mlirOperationGetParentOperation(op)) {
    if (tes_op_has_trait(op, TES_TRAIT_LOOP)) loop = op;
  }
  return loop;
}

// An inout window is read in and written back even if the body leaves it alone.
static void add_round_trips(body_t* body) {
  for (int w = 0; w < body->pipeline->window_count; w++) {
    const tes_window_t* window = &body->pipeline->windows[w];
    if (!window->is_input || !window->is_output) continue;
    TES_PUSH(body->ir->arena, &body->accesses,
             (access_t){.op = body->pipeline->op,
                        .reference = window->buffer,
                        .array = tes_reference_root(window->reference),
                        .window = w});
  }
}

static tes_status_t find_accesses(body_t* body) {
  add_round_trips(body);
  tes_ops_t ops = tes_op_collect_all(body->ir, body->pipeline->op);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (tes_op_has_trait(op, TES_TRAIT_VIEW) || tes_op_is(op, TES_OP_TES_PIPELINE) ||
        tes_op_is(op, TES_OP_TES_PRETEND)) {
      continue;
    }
    for (int operand = 0; operand < mlirOperationGetNumOperands(op); operand++) {
      access_t access = {op, tes_hopper_operand(op, operand), .window = DIRECT,
                         .writes = tes_op_use(op, operand) == TES_USE_WRITTEN};
      if (tes_type_of(access.reference).kind != TES_TYPE_MEMREF) continue;
      access.loop = outermost_loop(body, op);
      TES_TRY(trace_to_array(body, &access));
      TES_PUSH(body->ir->arena, &body->accesses, access);
    }
  }
  return TES_OK;
}

// Within one step.
static bool may_precede(const access_t* first, const access_t* second) {
  return first < second ||
         (!mlirOperationIsNull(first->loop) && mlirOperationEqual(first->loop, second->loop));
}

// --- Positions -----------------------------------------------------------------------------------

static bool is_invariant(const tes_pipeline_t* pipeline, MlirValue value, int depth) {
  MlirOperation op = tes_value_definition(value);
  if (mlirOperationIsNull(op)) {
    return !mlirBlockEqual(mlirBlockArgumentGetOwner(value), pipeline->offsets);
  }
  if (!mlirBlockEqual(mlirOperationGetBlock(op), pipeline->offsets)) return true;
  bool is_same = depth < MAX_DEPTH / 2 && mlirOperationGetNumRegions(op) == 0;
  for (int i = 0; is_same && i < mlirOperationGetNumOperands(op); i++) {
    is_same = is_invariant(pipeline, tes_hopper_operand(op, i), depth + 1);
  }
  return is_same;
}

// Whether `offset` is `index` times a constant other than zero, plus what no index changes.
static bool follows_index(const tes_pipeline_t* pipeline, MlirValue offset, MlirValue index,
                          int depth) {
  if (mlirValueEqual(offset, index)) return true;
  MlirOperation op = tes_value_definition(offset);
  if (depth == MAX_DEPTH) return false;
  if (tes_op_is(op, TES_OP_TPU_ASSUME_MULTIPLE)) {
    return follows_index(pipeline, tes_hopper_operand(op, 0), index, depth + 1);
  }
  bool adds = tes_op_is(op, TES_OP_ARITH_ADDI) || tes_op_is(op, TES_OP_ARITH_SUBI);
  for (int i = 0; i < 2 && (adds || tes_op_is(op, TES_OP_ARITH_MULI)); i++) {
    MlirValue other = tes_hopper_operand(op, 1 - i);
    int64_t factor;
    if (adds ? is_invariant(pipeline, other, 0) : tes_value_as_int(other, &factor) && factor != 0) {
      return follows_index(pipeline, tes_hopper_operand(op, i), index, depth + 1);
    }
  }
  return false;
}

static bool moves_every_step(const tes_pipeline_t* pipeline, const tes_window_t* window) {
  for (size_t i = 0; i < pipeline->extents.count; i++) {
    int64_t extent;
    bool is_followed = tes_value_as_int(pipeline->extents.items[i], &extent) && extent <= 1;
    MlirValue index = mlirBlockGetArgument(pipeline->offsets, (intptr_t)i);
    for (int d = 0; d < window->type.shape.rank && !is_followed; d++) {
      is_followed = follows_index(pipeline, tes_pipeline_offset(pipeline, window, d), index, 0);
    }
    if (!is_followed) return false;
  }
  return true;
}

static bool is_loaded(MlirValue value, int depth) {
  MlirOperation op = tes_value_definition(value);
  if (mlirOperationIsNull(op) || depth == MAX_DEPTH / 2) return false;
  bool is_found = tes_op_is(op, TES_OP_TES_LOAD);
  for (int i = 0; !is_found && i < mlirOperationGetNumOperands(op); i++) {
    is_found = is_loaded(tes_hopper_operand(op, i), depth + 1);
  }
  return is_found;
}

static bool follows_a_table(const tes_pipeline_t* pipeline, const tes_window_t* window) {
  for (int d = 0; d < window->type.shape.rank; d++) {
    MlirValue offset = tes_pipeline_offset(pipeline, window, d);
    if (is_loaded(offset, 0) && !is_invariant(pipeline, offset, 0)) return true;
  }
  return false;
}

// A box of the array that holds all that the access may touch in any step.
static tes_status_t find_box(const body_t* body, const access_t* access,
                             tes_hopper_view_t* out_box) {
  if (access->window == DIRECT) {
    return tes_hopper_view_resolve(body->ir, access->op, access->reference, out_box);
  }
  const tes_window_t* window = &body->pipeline->windows[access->window];
  TES_TRY(tes_hopper_view_resolve(body->ir, access->op, window->reference, out_box));
  for (int d = 0; d < out_box->rank; d++) {
    int64_t offset;
    if (!tes_value_as_int(tes_pipeline_offset(body->pipeline, window, d), &offset)) continue;
    out_box->offsets[out_box->dims[d]].constant += offset;
    out_box->box[out_box->dims[d]] = window->type.shape.dims[d];
  }
  return TES_OK;
}

static tes_status_t may_overlap(const body_t* body, const access_t* a, const access_t* b,
                                bool* out_may) {
  tes_hopper_view_t x;
  tes_hopper_view_t y;
  TES_TRY(find_box(body, a, &x));
  TES_TRY(find_box(body, b, &y));
  *out_may = true;
  for (int d = 0; d < x.buffer.shape.rank; d++) {
    if (x.offsets[d].terms.count > 0 || y.offsets[d].terms.count > 0) continue;
    int64_t gap = y.offsets[d].constant - x.offsets[d].constant;
    *out_may &= gap < x.box[d] && -gap < y.box[d];
  }
  return TES_OK;
}

// --- What a view would show ----------------------------------------------------------------------

// Whether `other`, to the same elements by another way, tells a view from a copy of the window that
// `own` goes through. What overlaps a copy in flight is a race on a TPU, and has no right result.
static bool tells_apart(const body_t* body, const access_t* own, const access_t* other) {
  const tes_pipeline_t* pipeline = body->pipeline;
  const tes_window_t* window = &pipeline->windows[own->window];
  bool stays = !body->moves[own->window];
  if (!window->is_output) return other->writes && (stays || may_precede(other, own));
  if (other->window == DIRECT) {
    return other->writes || (own->writes && (stays || may_precede(own, other)));
  }
  const tes_window_t* neighbour = &pipeline->windows[other->window];
  if (!neighbour->is_output) return own->writes && stays;
  return stays || pipeline->synchronous || !body->moves[other->window];
}

// Whether each element of `value` only affects the same element of `reference`.
static bool stays_in_place(const body_t* body, MlirValue value, MlirValue reference,
                           tes_map_t* seen) {
  if (tes_map_get_by_address(seen, value.ptr)) return true;
  tes_map_put_by_address(body->ir->arena, seen, value.ptr, seen);
  for (MlirOpOperand use = mlirValueGetFirstUse(value); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (tes_op_is(user, TES_OP_TES_STORE) &&
        mlirValueEqual(tes_hopper_operand(user, 1), reference)) {
      continue;
    }
    bool accumulates = tes_op_is(user, TES_OP_TES_DOT) && mlirOpOperandGetOperandNumber(use) == 2;
    if ((!accumulates && !tes_op_has_trait(user, TES_TRAIT_ELEMENTWISE)) ||
        seen->count > MAX_FOLLOWED ||
        !stays_in_place(body, tes_hopper_result(user), reference, seen)) {
      return false;
    }
  }
  return true;
}

// A copy keeps what is stored in the part that hangs over the array's end, and a view does not.
static bool reads_own_padding(const body_t* body, const access_t* read, const access_t* write) {
  const tes_window_t* window = &body->pipeline->windows[read->window];
  if (!window->clip || !tes_op_is(read->op, TES_OP_TES_LOAD) || !write->writes) return false;
  if (body->moves[read->window] && !may_precede(write, read)) return false;
  tes_map_t seen = {0};
  return !stays_in_place(body, tes_hopper_result(read->op), tes_hopper_operand(read->op, 0), &seen);
}

static tes_status_t needs_copy(const body_t* body, const access_t* own, bool* out_needs) {
  for (size_t i = 0; i < body->accesses.count && !*out_needs; i++) {
    const access_t* other = &body->accesses.items[i];
    if (other->window == own->window) {
      *out_needs = reads_own_padding(body, own, other);
    } else if (mlirValueEqual(own->array, other->array) && tells_apart(body, own, other)) {
      TES_TRY(may_overlap(body, own, other, out_needs));
    }
  }
  return TES_OK;
}

static tes_status_t find_copies(const body_t* body, tes_hopper_window_plan_t* plans) {
  for (int w = 0; w < body->pipeline->window_count; w++) plans[w].is_copied = false;
  for (size_t i = 0; i < body->accesses.count; i++) {
    const access_t* own = &body->accesses.items[i];
    if (own->window != DIRECT) TES_TRY(needs_copy(body, own, &plans[own->window].is_copied));
  }
  return TES_OK;
}

tes_status_t tes_hopper_plan_windows(tes_ir_t* ir, const tes_pipeline_t* pipeline,
                                     tes_hopper_window_plan_t* out_plans) {
  body_t body = {.ir = ir,
                 .pipeline = pipeline,
                 .moves = TES_NEW_ARRAY(ir->arena, bool, pipeline->window_count)};
  for (int w = 0; w < pipeline->window_count; w++) {
    body.moves[w] = moves_every_step(pipeline, &pipeline->windows[w]);
  }
  TES_TRY(find_accesses(&body));
  TES_TRY(find_copies(&body, out_plans));
  for (int w = 0; w < pipeline->window_count; w++) {
    const tes_window_t* window = &pipeline->windows[w];
    out_plans[w].must_move = out_plans[w].is_copied && !body.moves[w] &&
                             tes_shape_elements(&window->type.shape) > LARGEST_COPY &&
                             follows_a_table(pipeline, window);
    body.moves[w] |= out_plans[w].must_move;
  }
  return find_copies(&body, out_plans);
}
