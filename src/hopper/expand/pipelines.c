// A pipeline becomes plain loops in which each window is a view of its array. Threads read and
// write global memory directly, and other blocks hide the latency; only the tiles that a dot reads
// need buffers, and fetch.c gives them as many as their window asked for.
//
// Where a view would not do (windows.h), the window is a copy in shared memory. The loops then also
// carry its position, so that a step can tell whether it has moved.

#include "mlir-c/BuiltinAttributes.h"
#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"
#include "src/hopper/expand/windows.h"

typedef struct {
  tes_pipeline_t pipeline;
  tes_hopper_window_plan_t* plans;
  MlirValue* copies;  // for each window; null for a view
  // The values that are carried after the body's own, if a plan needs them: whether a step has run,
  // and then all the offsets of the last one.
  size_t state_count;
} opening_t;

static tes_values_t join(tes_ir_t* ir, tes_values_t first, tes_values_t second) {
  MlirValue* items = TES_NEW_ARRAY(ir->arena, MlirValue, first.count + second.count);
  for (size_t i = 0; i < first.count; i++) items[i] = first.items[i];
  for (size_t i = 0; i < second.count; i++) items[first.count + i] = second.items[i];
  return (tes_values_t){items, first.count + second.count};
}

static MlirValue build_window(tes_builder_t* b, const tes_pipeline_t* pipeline,
                              const tes_window_t* window, const MlirValue* offsets) {
  MlirValue operands[1 + TES_MAX_RANK] = {window->reference};
  int rank = window->type.shape.rank;
  for (int d = 0; d < rank; d++) operands[1 + d] = offsets[window->first_offset + d];
  MlirType type = tes_memref_type(b->ir, &window->type.shape, tes_type_of(window->reference).space);
  MlirAttribute stages = tes_i32_attribute(b->ir, pipeline->synchronous ? 1 : window->buffers);
  return tes_hopper_result(tes_build(
      b, (tes_op_t){TES_OP_TES_SLICE,
                    {operands, (size_t)rank + 1},
                    TES_TYPES(type),
                    TES_ATTRIBUTES({"tes.stages", stages},
                                   {"tes.name", tes_string_attribute(b->ir, window->name)}),
                    0}));
}

// Views of a window were in the space of its buffer.
static void move_views(tes_ir_t* ir, MlirValue reference, tes_space_t space) {
  for (MlirOpOperand use = mlirValueGetFirstUse(reference); !mlirOpOperandIsNull(use);
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (!tes_op_has_trait(user, TES_TRAIT_VIEW)) continue;
    tes_shape_t shape = tes_type_of(tes_hopper_result(user)).shape;
    mlirValueSetType(tes_hopper_result(user), tes_memref_type(ir, &shape, space));
    move_views(ir, tes_hopper_result(user), space);
  }
}

// --- Copies --------------------------------------------------------------------------------------

static void build_copy(tes_builder_t* b, MlirValue from, MlirValue to) {
  tes_shape_t shape = tes_type_of(from).shape;
  MlirType type = shape.rank ? tes_vector_type(b->ir, &shape) : tes_scalar_type(b->ir, shape.dtype);
  MlirValue tile = tes_build_value(b, TES_OP_TES_LOAD, type, TES_VALUES(from));
  tes_build_effect(b, TES_OP_TES_STORE, TES_VALUES(tile, to));
}

// `offsets` is NULL after the last step.
static MlirValue build_has_moved(tes_builder_t* b, const tes_window_t* window,
                                 const MlirValue* state, const MlirValue* offsets) {
  MlirValue has_moved = tes_scalar_bool(b, !offsets);
  for (int d = 0; offsets && d < window->type.shape.rank; d++) {
    int at = window->first_offset + d;
    MlirValue differs = tes_build_compare(b, TES_CMP_NE, state[1 + at], offsets[at]);
    has_moved = tes_build_binary(b, TES_OP_ARITH_ORI, has_moved, differs);
  }
  return has_moved;
}

static void write_back(tes_builder_t* b, const opening_t* opening, const MlirValue* state,
                       const MlirValue* offsets) {
  for (int w = 0; w < opening->pipeline.window_count; w++) {
    const tes_window_t* window = &opening->pipeline.windows[w];
    if (mlirValueIsNull(opening->copies[w]) || !window->is_output) continue;
    MlirValue has_moved = build_has_moved(b, window, state, offsets);
    tes_builder_t then =
        tes_build_when(b, tes_build_binary(b, TES_OP_ARITH_ANDI, state[0], has_moved));
    build_copy(&then, opening->copies[w],
               build_window(&then, &opening->pipeline, window, state + 1));
  }
}

static MlirValue build_is_new(tes_builder_t* b, const tes_window_t* window, const MlirValue* state,
                              const MlirValue* offsets) {
  MlirValue is_first = tes_build_binary(b, TES_OP_ARITH_XORI, state[0], tes_scalar_bool(b, true));
  return tes_build_binary(b, TES_OP_ARITH_ORI, is_first,
                          build_has_moved(b, window, state, offsets));
}

static void check_moves(tes_builder_t* b, const opening_t* opening, const MlirValue* state,
                        const MlirValue* offsets) {
  for (int w = 0; w < opening->pipeline.window_count; w++) {
    const tes_window_t* window = &opening->pipeline.windows[w];
    if (!opening->plans[w].must_move) continue;
    const char* text = tes_format(b->ir->arena,
                                  "on Hopper the window '%s' is too large to copy, and its array "
                                  "changes, so it must move in every step",
                                  window->name);
    MlirValue is_new = build_is_new(b, window, state, offsets);
    tes_build(b,
              (tes_op_t){.kind = TES_OP_CF_ASSERT,
                         .operands = TES_VALUES(is_new),
                         .attributes = TES_ATTRIBUTES({"msg", tes_string_attribute(b->ir, text)})});
  }
}

static void read_in(tes_builder_t* b, const opening_t* opening, const MlirValue* state,
                    const MlirValue* offsets) {
  for (int w = 0; w < opening->pipeline.window_count; w++) {
    const tes_window_t* window = &opening->pipeline.windows[w];
    if (mlirValueIsNull(opening->copies[w]) || !window->is_input) continue;
    tes_builder_t then = tes_build_when(b, build_is_new(b, window, state, offsets));
    build_copy(&then, build_window(&then, &opening->pipeline, window, offsets), opening->copies[w]);
  }
}

// Each warpgroup of an explicit kernel runs the pipeline by itself.
static tes_status_t allocate_copy(tes_hopper_expansion_t* expansion, tes_builder_t* b,
                                  MlirOperation op, const tes_window_t* window,
                                  MlirValue* out_copy) {
  tes_shape_t shape = window->type.shape;
  int64_t warpgroups = tes_hopper_int(expansion->kernel->function, "hopper.warpgroups", 1);
  if (warpgroups > 1) {
    if (shape.rank == TES_MAX_RANK) {
      return tes_op_error(expansion->ir, op,
                          "the window '%s' must be copied, which needs a rank below %d",
                          window->name, TES_MAX_RANK);
    }
    memmove(shape.dims + 1, shape.dims, sizeof *shape.dims * (size_t)shape.rank++);
    shape.dims[0] = warpgroups;
  }
  *out_copy = tes_hopper_add_scratch(expansion, op, window->name, shape, (tes_attribute_t){0});
  if (warpgroups > 1) {
    *out_copy = tes_hopper_build_index(b, *out_copy, tes_hopper_build_warpgroup_id(b));
  }
  return TES_OK;
}

static tes_status_t allocate_copies(tes_hopper_expansion_t* expansion, tes_builder_t* b,
                                    opening_t* opening) {
  const tes_pipeline_t* pipeline = &opening->pipeline;
  opening->plans =
      TES_NEW_ARRAY(expansion->ir->arena, tes_hopper_window_plan_t, pipeline->window_count);
  TES_TRY(tes_hopper_plan_windows(expansion->ir, pipeline, opening->plans));
  opening->copies = TES_NEW_ARRAY(expansion->ir->arena, MlirValue, pipeline->window_count);
  for (int w = 0; w < pipeline->window_count; w++) {
    if (opening->plans[w].is_copied) {
      TES_TRY(
          allocate_copy(expansion, b, pipeline->op, &pipeline->windows[w], &opening->copies[w]));
    } else if (!opening->plans[w].must_move) {
      continue;
    }
    opening->state_count =
        1 + (size_t)mlirOperationGetNumOperands(tes_block_last_op(pipeline->offsets));
  }
  return TES_OK;
}

// --- Loops ---------------------------------------------------------------------------------------

static tes_values_t build_step(tes_builder_t* b, const opening_t* opening, const MlirValue* indices,
                               tes_values_t carried) {
  const tes_pipeline_t* pipeline = &opening->pipeline;
  tes_values_t arguments = {indices, pipeline->extents.count};
  tes_values_t offsets = tes_block_move(b, pipeline->offsets, arguments);
  carried.count -= opening->state_count;
  write_back(b, opening, carried.items + carried.count, offsets.items);
  check_moves(b, opening, carried.items + carried.count, offsets.items);
  read_in(b, opening, carried.items + carried.count, offsets.items);
  MlirValue* buffers = TES_NEW_ARRAY(b->ir->arena, MlirValue, pipeline->window_count);
  for (int w = 0; w < pipeline->window_count; w++) {
    const tes_window_t* window = &pipeline->windows[w];
    buffers[w] = opening->copies[w];
    if (mlirValueIsNull(buffers[w])) buffers[w] = build_window(b, pipeline, window, offsets.items);
    move_views(b->ir, window->buffer, tes_type_of(buffers[w]).space);
  }
  arguments = join(b->ir, arguments, (tes_values_t){buffers, (size_t)pipeline->window_count});
  carried = tes_block_move(b, pipeline->body, join(b->ir, arguments, carried));
  if (opening->state_count == 0) return carried;
  return join(b->ir, join(b->ir, carried, TES_VALUES(tes_scalar_bool(b, true))), offsets);
}

// One loop for each dimension from `dim` on that has no index yet.
static tes_values_t build_loops(tes_builder_t* b, const opening_t* opening, MlirValue* indices,
                                size_t dim, tes_values_t carried) {
  tes_values_t extents = opening->pipeline.extents;
  while (dim < extents.count && !mlirValueIsNull(indices[dim])) dim++;
  if (dim == extents.count) return build_step(b, opening, indices, carried);
  tes_builder_t body;
  MlirOperation loop = tes_build_for(b, tes_build_i32(b, 0), extents.items[dim], carried, &body);
  tes_values_t arguments = tes_block_arguments(b->ir, body.block);
  indices[dim] = arguments.items[0];
  carried = (tes_values_t){arguments.items + 1, carried.count};
  tes_build_effect(&body, TES_OP_SCF_YIELD, build_loops(&body, opening, indices, dim, carried));
  return tes_op_results(b->ir, loop);
}

// Moves `b` into a tes.parallel over the pipeline's independent dimensions, if it has some.
static void enter_parallel(tes_builder_t* b, const tes_pipeline_t* pipeline, MlirValue* indices) {
  MlirAttribute dims = tes_op_attribute(pipeline->op, "parallel");
  intptr_t count = mlirAttributeIsNull(dims) ? 0 : mlirDenseArrayGetNumElements(dims);
  if (count == 0 || pipeline->carried.count > 0) return;
  MlirValue* extents = TES_NEW_ARRAY(b->ir->arena, MlirValue, count);
  for (intptr_t i = 0; i < count; i++) {
    extents[i] = pipeline->extents.items[mlirDenseI32ArrayGetElement(dims, i)];
  }
  tes_values_t operands = {extents, (size_t)count};
  MlirOperation parallel =
      tes_build(b, (tes_op_t){.kind = TES_OP_TES_PARALLEL, .operands = operands, .regions = 1});
  *b = tes_builder_enter(b, parallel, 0, tes_values_types(b->ir, operands));
  b->before = tes_build(b, (tes_op_t){.kind = TES_OP_TES_YIELD});
  for (intptr_t i = 0; i < count; i++) {
    indices[mlirDenseI32ArrayGetElement(dims, i)] = mlirBlockGetArgument(b->block, i);
  }
}

static tes_status_t open_pipeline(tes_hopper_expansion_t* expansion, MlirOperation op) {
  tes_ir_t* ir = expansion->ir;
  opening_t opening = {0};
  const tes_pipeline_t* pipeline = &opening.pipeline;
  TES_TRY(tes_pipeline_read(ir, op, &opening.pipeline));
  if (pipeline->prefetch_only) return tes_op_error(ir, op, "only a TPU prefetches across kernels");
  tes_builder_t b = tes_builder_before(ir, op);
  TES_TRY(allocate_copies(expansion, &b, &opening));
  MlirValue* indices = TES_NEW_ARRAY(ir->arena, MlirValue, pipeline->extents.count);
  enter_parallel(&b, pipeline, indices);
  MlirValue* state = TES_NEW_ARRAY(ir->arena, MlirValue, opening.state_count);
  for (size_t i = 0; i < opening.state_count; i++) {
    state[i] = i == 0 ? tes_scalar_bool(&b, false) : tes_build_i32(&b, 0);
  }
  tes_values_t carried = join(ir, pipeline->carried, (tes_values_t){state, opening.state_count});
  carried = build_loops(&b, &opening, indices, 0, carried);
  carried.count -= opening.state_count;
  write_back(&b, &opening, carried.items + carried.count, NULL);
  tes_op_replace(op, carried);
  return TES_OK;
}

tes_status_t tes_hopper_open_pipelines(tes_job_t* job) {
  tes_hopper_expansion_t* expansion = job->state;
  tes_ops_t pipelines =
      tes_op_collect(expansion->ir, expansion->kernel->function, TES_OP_TES_PIPELINE);
  for (size_t i = 0; i < pipelines.count; i++) {
    TES_TRY(open_pipeline(expansion, pipelines.items[i]));
  }
  return TES_OK;
}
