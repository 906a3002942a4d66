#include "src/tpu/lane.h"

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

static void traced(tes_builder_t* b, const tes_tpu_lane_t* lane, const char* phase,
                   void (*action)(tes_builder_t*, tes_tpu_copy_t), tes_tpu_copy_t copy) {
  const char* message = tes_format(b->ir->arena, "%s %s", phase, lane->slots.window->name);
  tes_tpu_trace_start(b, lane->trace, message);
  action(b, copy);
  tes_tpu_trace_stop(b, lane->trace);
}

static tes_builder_t when(tes_builder_t* b, const tes_tpu_lane_t* lane, MlirValue condition) {
  tes_builder_t inside = tes_build_when(b, condition);
  inside.loc = lane->loc;
  return inside;
}

static void count_if(tes_builder_t* b, MlirValue condition, MlirValue* counter) {
  *counter = tes_build_select(b, condition, tes_scalar_offset(b, *counter, 1), *counter);
}

int tes_tpu_lane_state_size(const tes_tpu_lane_t* lane) {
  if (lane->slots.window->is_input) return REQUESTED + 1;
  return EDGE_SIZES + (lane->defers_writes ? lane->slots.count * lane->slots.edge_count : 0);
}

void tes_tpu_lane_request(tes_builder_t* b, const tes_tpu_lane_t* lane, MlirValue is_new,
                          const tes_tpu_block_t* block, bool is_prefetched) {
  MlirValue number = lane->state[REQUESTED];
  if (!is_prefetched) {
    tes_builder_t then = when(b, lane, is_new);
    if (lane->slots.edge_count > 0) tes_tpu_slots_discard(&then, &lane->slots, number);
    tes_tpu_copy_t copy = tes_tpu_slots_fill(&then, &lane->slots, number, block);
    traced(&then, lane, "copy in", tes_tpu_start, copy);
    if (lane->lookahead == 0) traced(&then, lane, "wait in", tes_tpu_wait, copy);
  }
  count_if(b, is_new, &lane->state[REQUESTED]);
}

// Waits for the write-back of the block `age` before the newest acquired, if there was one. A wait
// needs only sizes, so `like` may be any block.
static void await_write(tes_builder_t* b, const tes_tpu_lane_t* lane, int age,
                        const tes_tpu_block_t* like) {
  const tes_tpu_slots_t* slots = &lane->slots;
  tes_builder_t then =
      when(b, lane, tes_scalar_compare(b, TES_CMP_SGT, lane->state[ACQUIRED], age));
  tes_tpu_block_t block = *like;
  int edge = EDGE_SIZES + age * slots->edge_count;
  for (int i = 0; i < slots->window->type.shape.rank; i++) {
    block.offsets[i] = tes_build_i32(&then, 0);
    if (slots->edge_tiles[i]) block.sizes[i] = lane->state[edge++];
  }
  MlirValue number = tes_scalar_offset(&then, lane->state[ACQUIRED], -1 - age);
  tes_tpu_copy_t copy = tes_tpu_slots_write_back(&then, slots, number, &block);
  traced(&then, lane, "wait out", tes_tpu_wait, copy);
}

static void remember_sizes(tes_builder_t* b, const tes_tpu_lane_t* lane, MlirValue is_new,
                           const tes_tpu_block_t* block) {
  const tes_tpu_slots_t* slots = &lane->slots;
  MlirValue* sizes = lane->state + EDGE_SIZES;
  for (int i = slots->count * slots->edge_count - 1; i >= slots->edge_count; i--) {
    sizes[i] = tes_build_select(b, is_new, sizes[i - slots->edge_count], sizes[i]);
  }
  for (int i = 0; i < slots->window->type.shape.rank; i++) {
    if (slots->edge_tiles[i]) *sizes++ = block->sizes[i];
  }
}

MlirValue tes_tpu_lane_acquire(tes_builder_t* b, const tes_tpu_lane_t* lane, MlirValue is_new,
                               const tes_tpu_block_t* block) {
  const tes_tpu_slots_t* slots = &lane->slots;
  MlirValue number = lane->state[ACQUIRED];
  if (!slots->window->is_input) {
    tes_builder_t then = when(b, lane, is_new);
    if (lane->defers_writes) await_write(&then, lane, slots->count - 1, block);
    tes_tpu_slots_discard(&then, slots, number);
    if (lane->defers_writes) remember_sizes(b, lane, is_new, block);
  } else if (lane->lookahead > 0) {
    tes_builder_t then = when(b, lane, is_new);
    traced(&then, lane, "wait in", tes_tpu_wait, tes_tpu_slots_fill(&then, slots, number, block));
  }
  count_if(b, is_new, &lane->state[ACQUIRED]);
  return tes_tpu_slots_view(b, slots, tes_scalar_offset(b, lane->state[ACQUIRED], -1));
}

void tes_tpu_lane_release(tes_builder_t* b, const tes_tpu_lane_t* lane, MlirValue is_last,
                          const tes_tpu_block_t* block) {
  tes_builder_t then = when(b, lane, is_last);
  MlirValue number = tes_scalar_offset(&then, lane->state[ACQUIRED], -1);
  tes_tpu_copy_t copy = tes_tpu_slots_write_back(&then, &lane->slots, number, block);
  traced(&then, lane, "copy out", tes_tpu_start, copy);
  if (!lane->defers_writes) traced(&then, lane, "wait out", tes_tpu_wait, copy);
}

void tes_tpu_lane_drain(tes_builder_t* b, const tes_tpu_lane_t* lane,
                        const tes_tpu_block_t* block) {
  if (!lane->defers_writes) return;
  for (int age = lane->slots.count - 1; age >= 0; age--) await_write(b, lane, age, block);
}
