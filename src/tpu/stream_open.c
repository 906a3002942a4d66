// The decisions about a stream: each window's slots and lookahead.

#include "src/expand/recipe.h"
#include "src/expand/scalar.h"
#include "src/tpu/stream.h"

typedef TES_VEC(MlirValue) values_t;

static void append(tes_ir_t* ir, values_t* list, tes_values_t values) {
  for (size_t i = 0; i < values.count; i++) TES_PUSH(ir->arena, list, values.items[i]);
}

tes_values_t tes_tpu_stream_inputs(tes_ir_t* ir, const tes_pipeline_t* pipeline) {
  values_t inputs = {0};
  append(ir, &inputs, pipeline->extents);
  for (int i = 0; i < pipeline->window_count; i++) {
    TES_PUSH(ir->arena, &inputs, pipeline->windows[i].reference);
  }
  TES_FOR_EACH_OP(op, pipeline->offsets) {
    tes_ops_t tree = tes_op_tree(ir, op);
    for (size_t i = 0; i < tree.count; i++) append(ir, &inputs, tes_op_operands(ir, tree.items[i]));
  }
  return (tes_values_t){inputs.items, inputs.count};
}

static tes_values_t mapped(tes_ir_t* ir, const tes_map_t* mapping, tes_values_t values) {
  MlirValue* items = TES_NEW_ARRAY(ir->arena, MlirValue, values.count);
  for (size_t i = 0; i < values.count; i++) items[i] = tes_mapping_get(mapping, values.items[i]);
  return (tes_values_t){items, values.count};
}

// Computes at `b` what `values` take from the share's body.
static void hoist(tes_builder_t* b, const tes_tpu_stream_t* stream, tes_values_t values,
                  tes_map_t* mapping) {
  if (!stream->share) return;
  tes_recipe_t recipe = tes_recipe_of(b->ir, stream->share->body, values);
  tes_recipe_copy(b, &recipe, mapping);
}

static int share_rank(const tes_tpu_stream_t* stream) {
  return stream->share ? stream->share->grid.rank : 0;
}

// Copies what computes the windows' places into a block of its own, from which stream.c copies it
// again for each position that a step needs.
static void build_locator(tes_builder_t* b, tes_tpu_stream_t* stream) {
  tes_ir_t* ir = b->ir;
  const tes_pipeline_t* pipeline = &stream->pipeline;
  int outer = share_rank(stream);
  int rank = outer + stream->split.own.rank;
  MlirType* types = TES_NEW_ARRAY(ir->arena, MlirType, rank);
  for (int i = 0; i < rank; i++) types[i] = tes_scalar_type(ir, TES_I32);
  stream->locator = tes_build(b, (tes_op_t){.kind = TES_OP_TES_LOCATOR, .regions = 1});
  tes_builder_t inside =
      tes_builder_enter(b, stream->locator, 0, (tes_types_t){types, (size_t)rank});
  tes_map_t mapping = {0};
  for (int i = 0; i < rank; i++) {
    MlirValue index = i < outer ? mlirBlockGetArgument(stream->share->body, i)
                                : mlirBlockGetArgument(pipeline->offsets, i - outer);
    tes_mapping_put(ir, &mapping, index, mlirBlockGetArgument(inside.block, i));
  }
  hoist(&inside, stream, tes_tpu_stream_inputs(ir, pipeline), &mapping);
  values_t yielded = {0};
  for (int i = 0; i < pipeline->window_count; i++) {
    TES_PUSH(ir->arena, &yielded, pipeline->windows[i].reference);
  }
  tes_values_t offsets = tes_op_operands(ir, tes_block_last_op(pipeline->offsets));
  tes_recipe_t recipe = tes_recipe_of(ir, pipeline->offsets, offsets);
  tes_recipe_copy(&inside, &recipe, &mapping);
  append(ir, &yielded, offsets);
  tes_build_effect(&inside, TES_OP_TES_YIELD,
                   mapped(ir, &mapping, (tes_values_t){yielded.items, yielded.count}));
}

// Whether some of what the locator yields can differ between steps.
static bool varies(const tes_tpu_stream_t* stream, const tes_grid_t* whole, int first, int count) {
  tes_ir_t* ir = stream->job->ir;
  MlirBlock block = tes_op_block(stream->locator, 0);
  tes_values_t yielded = tes_op_operands(ir, tes_block_last_op(block));
  tes_recipe_t recipe =
      tes_recipe_of(ir, block, (tes_values_t){yielded.items + first, (size_t)count});
  int outer = share_rank(stream);
  for (int i = 0; i < outer + whole->rank; i++) {
    MlirValue extent = i < outer ? stream->share->grid.extents[i] : whole->extents[i - outer];
    int64_t constant;
    bool is_single = tes_value_as_int(extent, &constant) && constant == 1;
    if (!is_single && tes_recipe_uses_argument(&recipe, i)) return true;
  }
  return false;
}

static MlirLocation window_location(const tes_builder_t* b, const tes_window_t* window) {
  MlirLocation loc = mlirValueGetLocation(window->buffer);
  return mlirLocationEqual(loc, mlirLocationUnknownGet(b->ir->context)) ? b->loc : loc;
}

// A window that never moves needs one slot, and one copy ahead of the first step. Any other takes
// the slots that it asks for, but no more than there are steps, and it fills all but one
// of them ahead.
static tes_status_t open_feed(tes_builder_t* b, tes_tpu_stream_t* stream, const tes_grid_t* whole,
                              int index) {
  const tes_pipeline_t* pipeline = &stream->pipeline;
  tes_window_t* window = &pipeline->windows[index];
  bool reference_moves = varies(stream, whole, index, 1);
  stream->restarts[index] = stream->share && (reference_moves || window->is_output);
  bool is_fixed = !stream->restarts[index] &&
                  !varies(stream, whole, pipeline->window_count + window->first_offset,
                          window->type.shape.rank);
  if (window->slots_argument < 0 || pipeline->synchronous) window->prefetched = 0;
  if (is_fixed) window->prefetched = TES_MIN(window->prefetched, 1);
  if (!is_fixed && window->prefetched >= window->buffers) {
    return tes_op_error(b->ir, pipeline->op,
                        "window %s has %d buffers and prefetches %d; it can prefetch at most %d",
                        window->name, window->buffers, window->prefetched, window->buffers - 1);
  }
  int64_t length;
  int count = is_fixed || pipeline->synchronous ? 1 : window->buffers;
  int lookahead = is_fixed && !pipeline->synchronous ? 1 : count - 1;
  if (tes_value_as_int(stream->length, &length) && length > 0) count = (int)TES_MIN(count, length);
  tes_tpu_feed_t* feed = &stream->feeds[index];
  *feed = (tes_tpu_feed_t){
      .loc = window_location(b, window),
      .lookahead = lookahead,
      .defers_writes = !window->is_input && !pipeline->synchronous && window->buffers > 1,
      .trace = pipeline->trace};
  tes_builder_t at_window = *b;
  at_window.loc = feed->loc;
  TES_TRY(tes_tpu_slots_create(stream->job, &at_window, pipeline, window, count, &feed->slots));
  stream->state_size += (size_t)tes_tpu_feed_state_size(feed);
  return TES_OK;
}

static void zero_state(tes_builder_t* b, tes_tpu_stream_t* stream) {
  stream->state = TES_NEW_ARRAY(b->ir->arena, MlirValue, stream->state_size);
  MlirValue zero = tes_build_i32(b, 0);
  for (size_t i = 0; i < stream->state_size; i++) stream->state[i] = zero;
  MlirValue* next = stream->state;
  for (int i = 0; i < stream->pipeline.window_count; i++) {
    stream->feeds[i].state = next;
    next += tes_tpu_feed_state_size(&stream->feeds[i]);
  }
}

tes_status_t tes_tpu_stream_open(const tes_job_t* job, tes_builder_t* b,
                                 const tes_pipeline_t* pipeline, const tes_tpu_share_t* share,
                                 tes_tpu_stream_t* out_stream) {
  tes_arena_t* arena = job->ir->arena;
  tes_tpu_stream_t* stream = out_stream;
  *stream = (tes_tpu_stream_t){.job = job, .pipeline = *pipeline, .share = share};
  tes_map_t mapping = {0};
  hoist(b, stream, pipeline->extents, &mapping);
  tes_values_t extents = mapped(job->ir, &mapping, pipeline->extents);
  tes_grid_t whole;
  tes_grid_t nested;
  TES_TRY(tes_grid_create(b, pipeline->op, extents, &whole));
  TES_TRY(tes_tpu_split_create(job, b, pipeline->op, extents, &stream->split));
  stream->steps = tes_grid_size(b, &stream->split.own);
  MlirValue iterations = share ? share->count : tes_build_i32(b, 1);
  TES_TRY(tes_grid_create(b, pipeline->op, TES_VALUES(iterations, stream->steps), &nested));
  stream->length = tes_scalar_mul(b, iterations, stream->steps);
  build_locator(b, stream);
  stream->feeds = TES_NEW_ARRAY(arena, tes_tpu_feed_t, pipeline->window_count);
  stream->restarts = TES_NEW_ARRAY(arena, bool, pipeline->window_count);
  for (int i = 0; i < pipeline->window_count; i++) TES_TRY(open_feed(b, stream, &whole, i));
  zero_state(b, stream);
  return TES_OK;
}
