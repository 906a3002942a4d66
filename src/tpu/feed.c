// A feed counts blocks, not steps: a step whose block is that of the step before moves nothing. A
// block's number picks its slot and its semaphore.

#include "src/tpu/feed.h"

#include "src/expand/scalar.h"

// The state: blocks handed to the body; then, for an input, blocks requested, and for an output,
// the edge sizes of its latest blocks, newest first, which the waits for them need.
enum { ACQUIRED, REQUESTED, EDGE_SIZES = REQUESTED };

enum { TRACE_LEVEL = 10 };  // that of Pallas's named scopes

void tes_tpu_trace_start(tes_builder_t* b, bool trace, const char* message) {
  if (!trace) return;
  tes_build(b, (tes_op_t){.kind = TES_OP_TPU_TRACE_START,
                          .attributes =
                              TES_ATTRIBUTES({"level", tes_i32_attribute(b->ir, TRACE_LEVEL)},
                                             {"message", tes_string_attribute(b->ir, message)})});
}

void tes_tpu_trace_stop(tes_builder_t* b, bool trace) {
  if (trace) tes_build_effect(b, TES_OP_TPU_TRACE_STOP, TES_NO_VALUES);
}

static void traced(tes_builder_t* b, const tes_tpu_feed_t* feed, const char* phase,
                   void (*action)(tes_builder_t*, tes_tpu_copy_t), tes_tpu_copy_t copy) {
  const char* message = tes_format(b->ir->arena, "%s %s", phase, feed->slots.window->name);
  tes_tpu_trace_start(b, feed->trace, message);
  action(b, copy);
  tes_tpu_trace_stop(b, feed->trace);
}

static tes_builder_t when(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue condition) {
  tes_builder_t inside = tes_build_when(b, condition);
  inside.loc = feed->loc;
  return inside;
}

static void count_if(tes_builder_t* b, MlirValue condition, MlirValue* counter) {
  *counter = tes_build_select(b, condition, tes_scalar_offset(b, *counter, 1), *counter);
}

int tes_tpu_feed_state_size(const tes_tpu_feed_t* feed) {
  if (feed->slots.window->is_input) return REQUESTED + 1;
  return EDGE_SIZES + (feed->defers_writes ? feed->slots.count * feed->slots.edge_count : 0);
}

void tes_tpu_feed_request(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue is_new,
                          const tes_tpu_block_t* block, bool is_prefetched) {
  MlirValue number = feed->state[REQUESTED];
  if (!is_prefetched) {
    tes_builder_t then = when(b, feed, is_new);
    if (feed->slots.edge_count > 0) tes_tpu_slots_discard(&then, &feed->slots, number);
    tes_tpu_copy_t copy = tes_tpu_slots_fill(&then, &feed->slots, number, block);
    traced(&then, feed, "copy in", tes_tpu_start, copy);
    if (feed->lookahead == 0) traced(&then, feed, "wait in", tes_tpu_wait, copy);
  }
  count_if(b, is_new, &feed->state[REQUESTED]);
}

// Waits for the write-back of the block `age` before the newest acquired, if there was one. A wait
// needs only sizes, so `like` may be any block.
static void await_write(tes_builder_t* b, const tes_tpu_feed_t* feed, int age,
                        const tes_tpu_block_t* like) {
  const tes_tpu_slots_t* slots = &feed->slots;
  tes_builder_t then =
      when(b, feed, tes_scalar_compare(b, TES_CMP_SGT, feed->state[ACQUIRED], age));
  tes_tpu_block_t block = *like;
  int edge = EDGE_SIZES + age * slots->edge_count;
  for (int i = 0; i < slots->window->type.shape.rank; i++) {
    block.offsets[i] = tes_build_i32(&then, 0);
    if (slots->edge_tiles[i]) block.sizes[i] = feed->state[edge++];
  }
  MlirValue number = tes_scalar_offset(&then, feed->state[ACQUIRED], -1 - age);
  tes_tpu_copy_t copy = tes_tpu_slots_write_back(&then, slots, number, &block);
  traced(&then, feed, "wait out", tes_tpu_wait, copy);
}

static void remember_sizes(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue is_new,
                           const tes_tpu_block_t* block) {
  const tes_tpu_slots_t* slots = &feed->slots;
  MlirValue* sizes = feed->state + EDGE_SIZES;
  for (int i = slots->count * slots->edge_count - 1; i >= slots->edge_count; i--) {
    sizes[i] = tes_build_select(b, is_new, sizes[i - slots->edge_count], sizes[i]);
  }
  for (int i = 0; i < slots->window->type.shape.rank; i++) {
    if (slots->edge_tiles[i]) *sizes++ = block->sizes[i];
  }
}

MlirValue tes_tpu_feed_acquire(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue is_new,
                               const tes_tpu_block_t* block) {
  const tes_tpu_slots_t* slots = &feed->slots;
  MlirValue number = feed->state[ACQUIRED];
  if (!slots->window->is_input) {
    tes_builder_t then = when(b, feed, is_new);
    if (feed->defers_writes) await_write(&then, feed, slots->count - 1, block);
    tes_tpu_slots_discard(&then, slots, number);
    if (feed->defers_writes) remember_sizes(b, feed, is_new, block);
  } else if (feed->lookahead > 0) {
    tes_builder_t then = when(b, feed, is_new);
    traced(&then, feed, "wait in", tes_tpu_wait, tes_tpu_slots_fill(&then, slots, number, block));
  }
  count_if(b, is_new, &feed->state[ACQUIRED]);
  return tes_tpu_slots_view(b, slots, tes_scalar_offset(b, feed->state[ACQUIRED], -1));
}

void tes_tpu_feed_release(tes_builder_t* b, const tes_tpu_feed_t* feed, MlirValue is_last,
                          const tes_tpu_block_t* block) {
  tes_builder_t then = when(b, feed, is_last);
  MlirValue number = tes_scalar_offset(&then, feed->state[ACQUIRED], -1);
  tes_tpu_copy_t copy = tes_tpu_slots_write_back(&then, &feed->slots, number, block);
  traced(&then, feed, "copy out", tes_tpu_start, copy);
  if (!feed->defers_writes) traced(&then, feed, "wait out", tes_tpu_wait, copy);
}

void tes_tpu_feed_drain(tes_builder_t* b, const tes_tpu_feed_t* feed,
                        const tes_tpu_block_t* block) {
  if (!feed->defers_writes) return;
  for (int age = feed->slots.count - 1; age >= 0; age--) await_write(b, feed, age, block);
}
