// A pipeline becomes plain loops in which each window is a view of its array. Threads read and
// write global memory directly, and other blocks hide the latency; only the tiles that a dot reads
// need buffers, and fetch.c gives them as many as their window asked for.

#include "mlir-c/BuiltinAttributes.h"
#include "src/expand/pipeline.h"
#include "src/hopper/expand/expansion.h"

static bool stores_to(MlirOperation op, MlirValue root) {
  return tes_op_is(op, "tes.store") &&
         mlirValueEqual(tes_hopper_view_root(tes_hopper_operand(op, 1)), root);
}

// A view shows writes that a copy would not, so the body must not be able to tell the difference.
static tes_status_t check_input(tes_ir_t* ir, const tes_pipeline_t* pipeline,
                                const tes_window_t* window) {
  MlirValue array = tes_hopper_view_root(window->reference);
  bool overwritten = false;
  tes_ops_t ops = tes_op_collect(ir, pipeline->op, NULL);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (stores_to(op, window->buffer)) {
      return tes_op_error(ir, op, "on Hopper the input window '%s' cannot be written",
                          window->name);
    }
    for (int w = 0; w < pipeline->window_count; w++) {
      const tes_window_t* other = &pipeline->windows[w];
      overwritten |= stores_to(op, other->buffer) &&
                     mlirValueEqual(tes_hopper_view_root(other->reference), array);
    }
    if (overwritten && tes_op_is(op, "tes.load") &&
        mlirValueEqual(tes_hopper_view_root(tes_hopper_operand(op, 0)), window->buffer)) {
      return tes_op_error(ir, op,
                          "on Hopper the window '%s' is read in place, and this step has already "
                          "written its array; load it before the write",
                          window->name);
    }
  }
  return TES_OK;
}

static MlirValue build_window(tes_builder_t* b, const tes_pipeline_t* pipeline,
                              const tes_window_t* window, tes_values_t offsets) {
  MlirValue operands[1 + TES_MAX_RANK] = {window->reference};
  int rank = window->type.shape.rank;
  for (int d = 0; d < rank; d++) operands[1 + d] = offsets.items[window->first_offset + d];
  MlirType type = tes_memref_type(b->ir, &window->type.shape, tes_type_of(window->reference).space);
  MlirAttribute stages = tes_i32_attribute(b->ir, pipeline->synchronous ? 1 : window->buffers);
  return tes_hopper_result(tes_build(
      b, (tes_op_t){"tes.slice",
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
    if (!tes_op_is(user, "tes.slice") && !tes_op_is(user, "tes.squeeze")) continue;
    tes_shape_t shape = tes_type_of(tes_hopper_result(user)).shape;
    mlirValueSetType(tes_hopper_result(user), tes_memref_type(ir, &shape, space));
    move_views(ir, tes_hopper_result(user), space);
  }
}

static tes_values_t build_step(tes_builder_t* b, const tes_pipeline_t* pipeline,
                               const MlirValue* indices, tes_values_t carried) {
  size_t rank = pipeline->extents.count;
  tes_values_t offsets = tes_block_move(b, pipeline->offsets, (tes_values_t){indices, rank});
  TES_VEC(MlirValue) arguments = {0};
  for (size_t i = 0; i < rank; i++) TES_PUSH(b->ir->arena, &arguments, indices[i]);
  for (int w = 0; w < pipeline->window_count; w++) {
    const tes_window_t* window = &pipeline->windows[w];
    move_views(b->ir, window->buffer, tes_type_of(window->reference).space);
    TES_PUSH(b->ir->arena, &arguments, build_window(b, pipeline, window, offsets));
  }
  for (size_t i = 0; i < carried.count; i++) TES_PUSH(b->ir->arena, &arguments, carried.items[i]);
  return tes_block_move(b, pipeline->body, (tes_values_t){arguments.items, arguments.count});
}

// One loop for each dimension from `dim` on that has no index yet.
static tes_values_t build_loops(tes_builder_t* b, const tes_pipeline_t* pipeline,
                                MlirValue* indices, size_t dim, tes_values_t carried) {
  while (dim < pipeline->extents.count && !mlirValueIsNull(indices[dim])) dim++;
  if (dim == pipeline->extents.count) return build_step(b, pipeline, indices, carried);
  tes_builder_t body;
  MlirOperation loop =
      tes_build_for(b, tes_build_i32(b, 0), pipeline->extents.items[dim], carried, &body);
  tes_values_t arguments = tes_block_arguments(b->ir, body.block);
  indices[dim] = arguments.items[0];
  carried = (tes_values_t){arguments.items + 1, carried.count};
  tes_build_effect(&body, "scf.yield", build_loops(&body, pipeline, indices, dim, carried));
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
      tes_build(b, (tes_op_t){.name = "tes.parallel", .operands = operands, .regions = 1});
  *b = tes_builder_enter(b, parallel, 0, tes_values_types(b->ir, operands));
  b->before = tes_build(b, (tes_op_t){.name = "tes.yield"});
  for (intptr_t i = 0; i < count; i++) {
    indices[mlirDenseI32ArrayGetElement(dims, i)] = mlirBlockGetArgument(b->block, i);
  }
}

static tes_status_t open_pipeline(tes_ir_t* ir, MlirOperation op) {
  tes_pipeline_t pipeline;
  TES_TRY(tes_pipeline_read(ir, op, &pipeline));
  if (pipeline.prefetch_only) return tes_op_error(ir, op, "only a TPU prefetches across kernels");
  for (int w = 0; w < pipeline.window_count; w++) {
    if (!pipeline.windows[w].is_output) TES_TRY(check_input(ir, &pipeline, &pipeline.windows[w]));
  }
  tes_builder_t b = tes_builder_before(ir, op);
  MlirValue* indices = TES_NEW_ARRAY(ir->arena, MlirValue, pipeline.extents.count);
  enter_parallel(&b, &pipeline, indices);
  tes_op_replace(op, build_loops(&b, &pipeline, indices, 0, pipeline.carried));
  return TES_OK;
}

tes_status_t tes_hopper_open_pipelines(tes_hopper_expansion_t* x) {
  tes_ops_t pipelines = tes_op_collect(x->ir, x->kernel->function, "tes.pipeline");
  for (size_t i = 0; i < pipelines.count; i++) TES_TRY(open_pipeline(x->ir, pipelines.items[i]));
  return TES_OK;
}
