// The loops of a stream. Nothing is remembered about where the windows were: a step works out their
// places at its neighbours again, from the locator.

#include "src/tpu/stream.h"

#include "src/expand/scalar.h"

// The windows at one position of the stream.
typedef struct {
  MlirValue position;
  MlirValue step;  // within its iteration
  tes_tpu_block_t* blocks;
} moment_t;

// The moments around one position, each built on first use.
typedef struct {
  tes_builder_t* b;
  const tes_tpu_stream_t* stream;
  MlirValue position;
  moment_t moments[TES_MAX_BUFFERS + 2];  // from one before the position
} horizon_t;

static void copy_values(MlirValue* to, const MlirValue* from, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] = from[i];
}

static tes_values_t join(tes_ir_t* ir, tes_values_t first, tes_values_t second) {
  MlirValue* items = TES_NEW_ARRAY(ir->arena, MlirValue, first.count + second.count);
  copy_values(items, first.items, first.count);
  copy_values(items + first.count, second.items, second.count);
  return (tes_values_t){items, first.count + second.count};
}

static tes_values_t state_of(const tes_tpu_stream_t* stream) {
  return (tes_values_t){stream->state, stream->state_size};
}

// Takes the state from the front of `values`, and gives the rest.
static tes_values_t take_state(tes_tpu_stream_t* stream, const MlirValue* values, size_t count) {
  copy_values(stream->state, values, stream->state_size);
  return (tes_values_t){values + stream->state_size, count - stream->state_size};
}

static moment_t locate(tes_builder_t* b, const tes_tpu_stream_t* stream, MlirValue position) {
  const tes_pipeline_t* pipeline = &stream->pipeline;
  moment_t moment = {position, position,
                     TES_NEW_ARRAY(b->ir->arena, tes_tpu_block_t, pipeline->window_count)};
  tes_values_t outer = TES_NO_VALUES;
  if (stream->share) {
    MlirValue iteration = tes_scalar_div(b, position, stream->steps);
    iteration = tes_scalar_add(b, stream->share->first, iteration);
    outer = tes_grid_indices(b, &stream->share->grid, iteration);
    moment.step = tes_scalar_rem(b, position, stream->steps);
  }
  tes_values_t indices = join(b->ir, outer, tes_tpu_split_indices(b, &stream->split, moment.step));
  tes_values_t places = tes_block_copy(b, tes_op_block(stream->locator, 0), indices);
  for (int i = 0; i < pipeline->window_count; i++) {
    const MlirValue* offsets =
        places.items + pipeline->window_count + pipeline->windows[i].first_offset;
    moment.blocks[i] = tes_tpu_slots_block(b, &stream->feeds[i].slots, places.items[i], offsets);
  }
  return moment;
}

// Stops at the stream's ends, so that no index table is read for a step that does not exist.
static const moment_t* moment_at(horizon_t* horizon, int distance) {
  moment_t* moment = &horizon->moments[distance + 1];
  if (moment->blocks) return moment;
  tes_builder_t* b = horizon->b;
  MlirValue position = tes_scalar_offset(b, horizon->position, distance);
  if (distance < 0) position = tes_scalar_max(b, position, tes_build_i32(b, 0));
  if (distance > 0) {
    position = tes_scalar_min(b, position, tes_scalar_offset(b, horizon->stream->length, -1));
  }
  *moment = locate(b, horizon->stream, position);
  return moment;
}

static MlirValue either(tes_builder_t* b, MlirValue left, MlirValue right) {
  return tes_build_binary(b, TES_OP_ARITH_ORI, left, right);
}

// Whether there is a step `distance` ahead, and it has another block than the step before it.
static MlirValue is_new_at(horizon_t* horizon, int window, int distance) {
  tes_builder_t* b = horizon->b;
  const moment_t* before = moment_at(horizon, distance - 1);
  const moment_t* now = moment_at(horizon, distance);
  MlirValue is_new = distance == 0 ? tes_scalar_compare(b, TES_CMP_EQ, horizon->position, 0)
                                   : tes_scalar_bool(b, false);
  if (horizon->stream->restarts[window]) {
    MlirValue exists = tes_build_compare(b, TES_CMP_NE, before->position, now->position);
    MlirValue is_first = tes_scalar_compare(b, TES_CMP_EQ, now->step, 0);
    is_new = either(b, is_new, tes_build_binary(b, TES_OP_ARITH_ANDI, exists, is_first));
  }
  for (int i = 0; i < horizon->stream->pipeline.windows[window].type.shape.rank; i++) {
    is_new = either(b, is_new,
                    tes_build_compare(b, TES_CMP_NE, before->blocks[window].offsets[i],
                                      now->blocks[window].offsets[i]));
  }
  return is_new;
}

static void request(horizon_t* horizon, int window, int distance, bool is_prefetched) {
  MlirValue is_new = is_new_at(horizon, window, distance);
  tes_tpu_feed_request(horizon->b, &horizon->stream->feeds[window], is_new,
                       &moment_at(horizon, distance)->blocks[window], is_prefetched);
}

static MlirValue has_steps(tes_builder_t* b, const tes_tpu_stream_t* stream) {
  return tes_scalar_compare(b, TES_CMP_SGT, stream->length, 0);
}

void tes_tpu_stream_begin(tes_builder_t* b, tes_tpu_stream_t* stream) {
  const tes_pipeline_t* pipeline = &stream->pipeline;
  tes_builder_t then, otherwise;
  MlirOperation branch = tes_build_if(b, has_steps(b, stream),
                                      tes_values_types(b->ir, state_of(stream)), &then, &otherwise);
  tes_build_effect(&otherwise, TES_OP_SCF_YIELD, state_of(stream));
  horizon_t horizon = {.b = &then, .stream = stream, .position = tes_build_i32(&then, 0)};
  for (int distance = 0; distance < TES_MAX_BUFFERS; distance++) {
    for (int i = 0; i < pipeline->window_count; i++) {
      if (!pipeline->windows[i].is_input || distance >= stream->feeds[i].lookahead) continue;
      bool is_early = distance < pipeline->windows[i].prefetched;
      if (pipeline->prefetch_only && !is_early) continue;
      request(&horizon, i, distance, is_early && !pipeline->prefetch_only);
    }
  }
  tes_build_effect(&then, TES_OP_SCF_YIELD, state_of(stream));
  tes_values_t results = tes_op_results(b->ir, branch);
  take_state(stream, results.items, results.count);
}

static tes_values_t acquire_buffers(horizon_t* horizon) {
  const tes_tpu_stream_t* stream = horizon->stream;
  int count = stream->pipeline.window_count;
  for (int i = 0; i < count; i++) {
    if (stream->pipeline.windows[i].is_input) {
      request(horizon, i, stream->feeds[i].lookahead, false);
    }
  }
  MlirValue* buffers = TES_NEW_ARRAY(horizon->b->ir->arena, MlirValue, count);
  for (int i = 0; i < count; i++) {
    MlirValue is_new = is_new_at(horizon, i, 0);
    buffers[i] = tes_tpu_feed_acquire(horizon->b, &stream->feeds[i], is_new,
                                      &moment_at(horizon, 0)->blocks[i]);
  }
  return (tes_values_t){buffers, (size_t)count};
}

static void release_buffers(horizon_t* horizon) {
  tes_builder_t* b = horizon->b;
  const tes_tpu_stream_t* stream = horizon->stream;
  for (int i = 0; i < stream->pipeline.window_count; i++) {
    if (!stream->pipeline.windows[i].is_output) continue;
    MlirValue is_end =
        tes_build_compare(b, TES_CMP_EQ, horizon->position, moment_at(horizon, 1)->position);
    MlirValue is_last = either(b, is_end, is_new_at(horizon, i, 1));
    tes_tpu_feed_release(b, &stream->feeds[i], is_last, &moment_at(horizon, 0)->blocks[i]);
  }
}

// Read from the op, as expanding an earlier pipeline may have replaced them.
static tes_values_t initial_values(tes_ir_t* ir, const tes_pipeline_t* pipeline) {
  tes_values_t operands = tes_op_operands(ir, pipeline->op);
  size_t count = pipeline->carried.count;
  return (tes_values_t){operands.items + operands.count - count, count};
}

tes_values_t tes_tpu_stream_run(tes_builder_t* b, tes_tpu_stream_t* stream, MlirValue iteration) {
  tes_ir_t* ir = b->ir;
  const tes_pipeline_t* pipeline = &stream->pipeline;
  tes_values_t initial = initial_values(ir, pipeline);
  if (pipeline->prefetch_only) return initial;
  MlirValue first = tes_scalar_mul(b, iteration, stream->steps);
  tes_builder_t body;
  MlirOperation loop = tes_build_for(b, tes_build_i32(b, 0), stream->steps,
                                     join(ir, state_of(stream), initial), &body);
  tes_values_t arguments = tes_block_arguments(ir, body.block);
  MlirValue step = arguments.items[0];
  tes_values_t carried = take_state(stream, arguments.items + 1, arguments.count - 1);

  horizon_t horizon = {
      .b = &body, .stream = stream, .position = tes_scalar_add(&body, first, step)};
  tes_values_t indices = tes_tpu_split_indices(&body, &stream->split, step);
  tes_tpu_split_mark_repeat(&body, &stream->split, step);
  if (indices.count > 0) tes_grid_label(&body, pipeline->op, indices);
  tes_values_t buffers = acquire_buffers(&horizon);
  tes_tpu_trace_start(&body, pipeline->trace, "body");
  carried = tes_block_move(&body, pipeline->body, join(ir, join(ir, indices, buffers), carried));
  tes_tpu_trace_stop(&body, pipeline->trace);
  release_buffers(&horizon);

  tes_build_effect(&body, TES_OP_SCF_YIELD, join(ir, state_of(stream), carried));
  tes_values_t results = tes_op_results(ir, loop);
  return take_state(stream, results.items, results.count);
}

void tes_tpu_stream_end(tes_builder_t* b, tes_tpu_stream_t* stream) {
  if (!stream->pipeline.prefetch_only) {
    tes_builder_t then = tes_build_when(b, has_steps(b, stream));
    moment_t first = locate(&then, stream, tes_build_i32(&then, 0));
    for (int i = 0; i < stream->pipeline.window_count; i++) {
      tes_tpu_feed_drain(&then, &stream->feeds[i], &first.blocks[i]);
    }
  }
  mlirOperationDestroy(stream->locator);
}

static tes_status_t expand_pipeline(const tes_job_t* job, MlirOperation op) {
  tes_pipeline_t pipeline;
  TES_TRY(tes_pipeline_read(job->ir, op, &pipeline));
  tes_builder_t outside = tes_builder_before(job->ir, op);
  tes_builder_t b;
  MlirOperation region = tes_tpu_region(&outside, tes_values_types(job->ir, pipeline.carried), &b);
  tes_tpu_stream_t stream;
  TES_TRY(tes_tpu_stream_open(job, &b, &pipeline, NULL, &stream));
  tes_tpu_stream_begin(&b, &stream);
  tes_values_t results = tes_tpu_stream_run(&b, &stream, tes_build_i32(&b, 0));
  tes_tpu_stream_end(&b, &stream);
  tes_build_effect(&b, TES_OP_TPU_YIELD, results);
  tes_op_replace(op, tes_op_results(job->ir, region));
  return TES_OK;
}

// Inner ones go first, because a pipeline that only prefetches is erased with its body.
tes_status_t tes_tpu_expand_pipelines(tes_job_t* job) {
  tes_ops_t pipelines = tes_op_collect(job->ir, job->kernel->function, TES_OP_TES_PIPELINE);
  for (size_t i = pipelines.count; i-- > 0;) TES_TRY(expand_pipeline(job, pipelines.items[i]));
  return TES_OK;
}
