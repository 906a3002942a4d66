// Hopper's accesses to boxes of global arrays, by TMA or from registers. A box may stick out of its
// array, or pass the ends that it is given: such elements read as zero and are not written.

#include "src/machine/core/decode.h"
#include "src/machine/core/follower.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/transfer.h"
#include "src/machine/hopper/hopper.h"

// The `detail` of an access.
typedef struct {
  tes_shape_t shape;
  bool has_ends;  // they come before the indices
  bool is_multicast;
} box_t;

static const box_t* box_of(const tes_instr_t* in) { return in->detail; }

// The array is the first operand and its indices are the last.
static tes_status_t decode_box(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* array = &in->args[0].type->shape;
  const tes_shape_t* tile =
      in->out.reg == TES_NONE ? &in->args[1].type->shape : &in->out.type->shape;
  box_t* detail = TES_NEW(d->arena, box_t);
  tes_shape_t* box = &detail->shape;
  box->dtype = array->dtype;
  box->rank = tes_decode_ints(d, "box", box->dims);
  int leading = tes_op_signature_find(tes_op_signature(d->op), TES_USE_INDEX);
  detail->has_ends = tes_decode_flag(d, "has_ends");
  if (box->rank != array->rank || in->arg_count != leading + (1 + detail->has_ends) * array->rank ||
      !tes_shape_is_valid(box) || !tes_shape_is_valid(tile) || tile->dtype != array->dtype ||
      tes_shape_elements(box) != tes_shape_elements(tile)) {
    return tes_decode_refuse(d, "its box and indices do not fit %s and %s",
                             tes_shape_format(d->arena, array), tes_shape_format(d->arena, tile));
  }
  in->detail = detail;
  detail->is_multicast = tes_decode_flag(d, "multicast");
  return TES_OK;
}

// Gives the part of the box that lies in the array, and narrows `tile`, of the box's shape, to it.
static bool clip(tes_core_t* core, const tes_instr_t* in, tes_view_t* tile, tes_view_t* out_array) {
  tes_view_assign(out_array, tes_view(core, &in->args[0]));
  if (!tes_poison_check_control(core, in, "an address") ||
      !tes_check_view(core, in, out_array, "this box")) {
    return false;
  }
  const tes_operand_t* indices = in->args + in->arg_count - tile->rank;
  for (int d = 0; d < tile->rank; d++) {
    int64_t start = tes_scalar(core, &indices[d]);
    int64_t low = TES_MAX(start, 0);
    int64_t end = TES_MIN(start + tile->dims[d].size, out_array->dims[d].size);
    if (box_of(in)->has_ends) end = TES_MIN(end, tes_scalar(core, &indices[d - tile->rank]));
    int64_t size = TES_MAX(end - low, 0);
    tes_view_narrow(out_array, d, low, size);
    tes_view_narrow(tile, d, low - start, size);
  }
  return true;
}

static bool find_shared(tes_core_t* core, const tes_instr_t* in, tes_view_t* out_tile) {
  tes_view_assign(out_tile, tes_view(core, &in->args[1]));
  if (!tes_check_view(core, in, out_tile, "the shared tile of this copy")) return false;
  if (tes_view_reshape(out_tile, &box_of(in)->shape)) return true;
  tes_fault(core, in, TES_VERDICT_INCONCLUSIVE, NULL,
            "the shared tile does not have the box's shape");
  return false;
}

static void record_copy(tes_core_t* core, const tes_instr_t* in, tes_event_t event,
                        const tes_view_t* source, const tes_view_t* target) {
  tes_record_region(core->machine, core, source, &event.source);
  tes_record_region(core->machine, core, target, &event.target);
  tes_record_event(core, in, event);
}

static void deliver(tes_core_t* core, const tes_instr_t* in, const tes_core_t* block,
                    const tes_view_t* array, tes_view_t* tile) {
  tes_view_t shared, barrier;
  tes_view_at_peer(core, &in->args[1], block, &shared);
  tes_view_at_peer(core, &in->args[2], block, &barrier);
  tile->memory = shared.memory;
  if (tes_view_elements(tile) < tes_view_elements(&shared)) tes_transfer_fill(core, in, &shared, 0);
  tes_transfer_copy(core, in, array, tile);
  tes_mbarrier_update(core, &barrier, 0, tes_view_bytes(&shared));
  if (!core->machine->trace) return;
  tes_event_t event = {.kind = TES_EVENT_DMA, .amount = tes_view_bytes(&shared)};
  event.semaphore = tes_record_semaphore(core, &barrier);
  record_copy(core, in, event, array, &shared);
}

static tes_progress_t run_tma_load(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t tile, array;
  if (!tes_check_semaphore(core, in, tes_view(core, &in->args[2])) ||
      !find_shared(core, in, &tile) || !clip(core, in, &tile, &array)) {
    return TES_PROGRESS_STOP;
  }
  for (tes_blocks_t to = tes_cluster_targets(core, box_of(in)->is_multicast); to.next < to.end;
       to.next += to.step) {
    deliver(core, in, to.next, &array, &tile);
  }
  return tes_go_on(core);
}

static tes_progress_t run_tma_store(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t tile, array;
  if (!find_shared(core, in, &tile) || !clip(core, in, &tile, &array)) return TES_PROGRESS_STOP;
  tes_transfer_copy(core, in, &tile, &array);
  if (!core->machine->trace) return tes_go_on(core);
  if (tes_view_elements(&tile)) {
    record_copy(core, in, (tes_event_t){.kind = TES_EVENT_ASYNC_COPY, .queue = TES_QUEUE_BULK},
                &tile, &array);
  }
  tes_record_event(core, in, (tes_event_t){.kind = TES_EVENT_COMMIT, .queue = TES_QUEUE_BULK});
  return tes_go_on(core);
}

static tes_progress_t run_store_wait(tes_core_t* core, const tes_instr_t* in) {
  if (core->machine->trace) tes_record_event(core, in, *(const tes_event_t*)in->detail);
  return tes_go_on(core);
}

static tes_status_t decode_store_wait(tes_decoder_t* d, tes_instr_t* in) {
  tes_event_t event = {.kind = TES_EVENT_GROUP_WAIT,
                       .queue = TES_QUEUE_BULK,
                       .reads_only = tes_decode_flag(d, "read_only"),
                       .amount = tes_decode_int(d, "pending", 0)};
  in->detail = tes_arena_copy(d->arena, &event, sizeof event);
  return event.amount >= 0 ? TES_OK : tes_decode_refuse(d, "pending must not be negative");
}

// Between dense words and the part of a register that a clipped tile covers.
static void scatter(const tes_view_t* tile, const tes_word_t* dense, tes_word_t* words, int count) {
  tes_numbers_fill(words, count, 0);
  for (tes_runs_t r = tes_runs_begin(tile, INT64_MAX); r.left; tes_runs_next(&r)) {
    for (int64_t i = 0; i < r.length; i++) words[r.at + i * r.stride] = dense[r.done + i];
  }
}

static void collect(const tes_view_t* tile, const tes_word_t* words, tes_word_t* dense) {
  for (tes_runs_t r = tes_runs_begin(tile, INT64_MAX); r.left; tes_runs_next(&r)) {
    for (int64_t i = 0; i < r.length; i++) dense[r.done + i] = words[r.at + i * r.stride];
  }
}

static tes_progress_t run_load_box(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t tile, array;
  tes_view_whole(&tile, NULL, TES_NONE, &box_of(in)->shape);
  if (!clip(core, in, &tile, &array)) return TES_PROGRESS_STOP;
  tes_record_access(core, in, TES_EVENT_LOAD, &array);
  tes_follower_load(core, in, &array);
  if (!in->tracked) return tes_go_on(core);
  int count = in->out.count;
  tes_word_t* room = tes_machine_workspace(core->machine, in, 2 * (int64_t)count);
  if (!room) return TES_PROGRESS_STOP;
  tes_word_t* poison =
      tes_transfer_is_sound(&array, in->out.computed) ? NULL : tes_poison_begin(core, in);
  tes_transfer_read(core, in, &array, in->out.computed ? room : NULL, poison ? room + count : NULL);
  if (in->out.computed) scatter(&tile, room, tes_words(core, &in->out), count);
  if (poison) {
    scatter(&tile, room + count, poison, count);
    tes_poison_end(core, in);
  } else {
    tes_poison_set(core, in, 0);
  }
  return tes_go_on(core);
}

static tes_progress_t run_store_box(tes_core_t* core, const tes_instr_t* in) {
  const tes_operand_t* value = &in->args[1];
  tes_view_t tile, array;
  tes_view_whole(&tile, NULL, TES_NONE, &box_of(in)->shape);
  if (!clip(core, in, &tile, &array)) return TES_PROGRESS_STOP;
  tes_record_access(core, in, TES_EVENT_STORE, &array);
  if (tes_view_elements(&array) == value->count) {
    tes_follower_store(core, in, &array, tes_words(core, value));
  }
  if (!array.memory->is_tracked) return tes_go_on(core);
  tes_word_t* room = tes_machine_workspace(core->machine, in, 2 * (int64_t)value->count);
  if (!room) return TES_PROGRESS_STOP;
  const tes_word_t* poison = tes_poison_words(core, value);
  if (value->computed) collect(&tile, tes_words(core, value), room);
  if (poison) collect(&tile, poison, room + value->count);
  tes_transfer_write(core, in, &array, room, poison ? room + value->count : NULL);
  return tes_go_on(core);
}

typedef struct {
  const char* array;
  int dimension;
} indexed_t;

// Boxes are clipped, so a portable kernel's wrong index would otherwise go unnoticed.
static tes_progress_t run_check_index(tes_core_t* core, const tes_instr_t* in) {
  if (!tes_poison_check_control(core, in, "an address")) return tes_go_on(core);
  const indexed_t* indexed = in->detail;
  int32_t index = tes_scalar(core, &in->args[0]);
  if (index >= 0 && index < in->immediate) return TES_PROGRESS_GO;
  return tes_fault(core, in, TES_VERDICT_BOUNDS, NULL,
                   "index %d in dimension %d of %s is out of range: it must be 0 to %lld", index,
                   indexed->dimension, indexed->array, (long long)in->immediate - 1);
}

static tes_status_t decode_check_index(tes_decoder_t* d, tes_instr_t* in) {
  indexed_t* indexed = TES_NEW(d->arena, indexed_t);
  indexed->array = tes_attribute_string(d->ir, tes_op_attribute(d->op, "array"), "the array");
  indexed->dimension = (int)tes_decode_int(d, "dimension", 0);
  in->detail = indexed;
  in->immediate = tes_decode_int(d, "limit", -1);
  return in->immediate >= 0 ? TES_OK : tes_decode_refuse(d, "it has no limit");
}

TES_HOPPER_OPCODE(HOPPER_CHECK_INDEX, .run = run_check_index, .decode = decode_check_index);
TES_HOPPER_OPCODE(HOPPER_TMA_LOAD, .run = run_tma_load, .decode = decode_box);
TES_HOPPER_OPCODE(HOPPER_TMA_STORE, .run = run_tma_store, .decode = decode_box);
TES_HOPPER_OPCODE(HOPPER_TMA_STORE_WAIT, .run = run_store_wait, .decode = decode_store_wait);
TES_HOPPER_OPCODE(HOPPER_LOAD_BOX, .run = run_load_box, .decode = decode_box);
TES_HOPPER_OPCODE(HOPPER_STORE_BOX, .run = run_store_box, .decode = decode_box);
