// tes.parallel becomes one loop over a core's run of the iterations, in row-major order.

#include "src/expand/scalar.h"
#include "src/tpu/passes.h"
#include "src/tpu/stream.h"

typedef TES_VEC(tes_tpu_stream_t) streams_t;

static tes_status_t take_share(const tes_job_t* job, tes_builder_t* b, MlirOperation op,
                               tes_tpu_share_t* out_share) {
  out_share->body = tes_op_block(op, 0);
  TES_TRY(tes_grid_create(b, op, tes_op_operands(job->ir, op), &out_share->grid));
  out_share->first = tes_build_i32(b, 0);
  out_share->count = tes_grid_size(b, &out_share->grid);
  int workers = tes_kernel_core_count(job->kernel);
  if (workers > 1 && mlirAttributeIsNull(tes_op_attribute(op, TES_TPU_UNSHARED))) {
    tes_grid_t flat = {.rank = 1, .starts = &out_share->first, .extents = &out_share->count};
    tes_grid_share(b, &flat, 0, tes_tpu_worker_id(b, job->kernel), workers);
  }
  return TES_OK;
}

static tes_builder_t at_stream(const tes_builder_t* b, const tes_pipeline_t* pipeline) {
  tes_builder_t located = *b;
  located.loc = mlirOperationGetLocation(pipeline->op);
  return located;
}

static tes_status_t open_streams(const tes_job_t* job, tes_builder_t* b,
                                 const tes_tpu_share_t* share, streams_t* out_streams) {
  TES_FOR_EACH_OP(op, share->body) {
    if (mlirAttributeIsNull(tes_op_attribute(op, TES_TPU_OVERLAPPED))) continue;
    tes_pipeline_t pipeline;
    TES_TRY(tes_pipeline_read(job->ir, op, &pipeline));
    tes_builder_t located = at_stream(b, &pipeline);
    tes_tpu_stream_t stream;
    TES_TRY(tes_tpu_stream_open(job, &located, &pipeline, share, &stream));
    tes_tpu_stream_begin(&located, &stream);
    TES_PUSH(job->ir->arena, out_streams, stream);
  }
  return TES_OK;
}

static tes_values_t gather_state(tes_ir_t* ir, const streams_t* streams) {
  TES_VEC(MlirValue) state = {0};
  for (size_t i = 0; i < streams->count; i++) {
    const tes_tpu_stream_t* stream = &streams->items[i];
    for (size_t j = 0; j < stream->state_size; j++) TES_PUSH(ir->arena, &state, stream->state[j]);
  }
  return (tes_values_t){state.items, state.count};
}

static void scatter_state(const streams_t* streams, const MlirValue* state) {
  for (size_t i = 0; i < streams->count; i++) {
    for (size_t j = 0; j < streams->items[i].state_size; j++) streams->items[i].state[j] = *state++;
  }
}

static void build_loop(tes_builder_t* b, const tes_tpu_share_t* share, const streams_t* streams) {
  tes_ir_t* ir = b->ir;
  tes_builder_t body;
  MlirOperation loop =
      tes_build_for(b, tes_build_i32(b, 0), share->count, gather_state(ir, streams), &body);
  tes_values_t arguments = tes_block_arguments(ir, body.block);
  scatter_state(streams, arguments.items + 1);
  MlirValue iteration = tes_scalar_add(&body, share->first, arguments.items[0]);
  tes_values_t indices = tes_grid_indices(&body, &share->grid, iteration);
  tes_grid_label(&body, mlirBlockGetParentOperation(share->body), indices);
  tes_block_move(&body, share->body, indices);
  for (size_t i = 0; i < streams->count; i++) {
    MlirOperation op = streams->items[i].pipeline.op;
    tes_builder_t here = tes_builder_before(ir, op);
    tes_op_replace(op, tes_tpu_stream_run(&here, &streams->items[i], arguments.items[0]));
  }
  tes_build_effect(&body, TES_OP_SCF_YIELD, gather_state(ir, streams));
  scatter_state(streams, tes_op_results(ir, loop).items);
}

static tes_status_t expand_parallel(const tes_job_t* job, MlirOperation op) {
  tes_builder_t outside = tes_builder_before(job->ir, op);
  tes_builder_t b;
  tes_tpu_region(&outside, TES_NO_TYPES, &b);
  tes_tpu_share_t share;
  streams_t streams = {0};
  TES_TRY(take_share(job, &b, op, &share));
  TES_TRY(open_streams(job, &b, &share, &streams));
  build_loop(&b, &share, &streams);
  for (size_t i = 0; i < streams.count; i++) tes_tpu_stream_end(&b, &streams.items[i]);
  tes_build_effect(&b, TES_OP_TPU_YIELD, TES_NO_VALUES);
  tes_op_replace(op, TES_NO_VALUES);
  return TES_OK;
}

static bool is_shared_among_cores(MlirOperation op) {
  return tes_op_is(op, TES_OP_TES_PARALLEL) ||
         (tes_op_is(op, TES_OP_TES_PIPELINE) &&
          !mlirAttributeIsNull(tes_op_attribute(op, "parallel")));
}

// Only the outermost grid is shared among the cores. Once that is a loop, nothing else would tell.
static void mark_nested_grids(const tes_job_t* job) {
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    if (!is_shared_among_cores(ops.items[i])) continue;
    MlirOperation outer = mlirOperationGetParentOperation(ops.items[i]);
    while (!mlirOperationIsNull(outer) && !is_shared_among_cores(outer)) {
      outer = mlirOperationGetParentOperation(outer);
    }
    if (mlirOperationIsNull(outer)) continue;
    mlirOperationSetAttributeByName(ops.items[i], tes_ref(TES_TPU_UNSHARED),
                                    tes_bool_attribute(job->ir, true));
  }
}

tes_status_t tes_tpu_expand_parallels(tes_job_t* job) {
  mark_nested_grids(job);
  tes_ops_t parallels = tes_op_collect(job->ir, job->kernel->function, TES_OP_TES_PARALLEL);
  for (size_t i = 0; i < parallels.count; i++) TES_TRY(expand_parallel(job, parallels.items[i]));
  return TES_OK;
}
