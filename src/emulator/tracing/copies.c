// TMA, cp.async and remote stores. A copy's marks, and its values if they are needed, move as it
// starts: if the verifier finds no race, nobody can tell that from any later time.

#include <string.h>

#include "src/emulator/core/transfer.h"
#include "src/emulator/tracing/tracer.h"

// --- Groups --------------------------------------------------------------------------------------

static tes_emu_groups_t* groups_of(const tes_emu_step_t* step, bool is_bulk) {
  return is_bulk ? &tes_emu_lane(step)->bulk_groups : &tes_emu_lane(step)->plain_groups;
}

// Each thread has its own groups. Those of a warp that have the same number are taken as one, which
// is over for the warp once all of its threads have waited for it.
static const tes_emu_group_t* join_group(const tes_emu_step_t* step, const tes_emu_copy_t* copy) {
  tes_trace_t* trace = tes_emu_tracer(step)->trace;
  bool is_bulk = copy->kind == TES_EMU_COPY_OUT;
  tes_emu_groups_t* queue = groups_of(step, is_bulk);
  tes_emu_group_t* group =
      queue->groups.count ? &queue->groups.items[queue->groups.count - 1] : NULL;
  if (!group || group->number != copy->group || group->reading != group->writing ||
      !group->reading) {
    tes_semaphore_t semaphore = {is_bulk ? "a group of TMA stores" : "a group of cp.async",
                                 TES_SEMAPHORE_GROUP, .lane = step->warp->id};
    TES_PUSH(trace->arena, &queue->groups,
             (tes_emu_group_t){tes_trace_semaphore(trace, semaphore), copy->group,
                               .writer = is_bulk ? 0 : tes_emu_add_writer(step, true),
                               .first_event = trace->events.count});
    group = &queue->groups.items[queue->groups.count - 1];
  }
  group->writing = group->reading |= 1U << copy->thread;
  return group;
}

void tes_emu_trace_await_copies(const tes_emu_step_t* step, const tes_emu_copy_queue_t* queue,
                                uint32_t left) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  bool is_bulk = queue == &step->warp->bulk_stores;
  bool reads_only = tes_ptx_has(&step->instruction->words, TES_PTX_READ_ONLY);
  tes_emu_groups_t* groups = groups_of(step, is_bulk);
  size_t* first = reads_only ? &groups->first_reading : &groups->first_writing;
  for (size_t i = *first; i < groups->groups.count; i++) {
    tes_emu_group_t* group = &groups->groups.items[i];
    uint32_t* pending = reads_only ? &group->reading : &group->writing;
    bool was_pending = *pending;
    TES_EMU_EACH_ACTIVE(step, t) {
      if (queue->committed[t] - group->number > left) *pending &= ~(1U << t);
    }
    group->reading &= group->writing;
    *first += i == *first && !*pending;
    if (!was_pending || *pending) continue;
    tes_emu_emit(step, (tes_event_t){TES_EVENT_GROUP_WAIT,
                                     .queue = is_bulk ? TES_QUEUE_BULK : TES_QUEUE_COPY,
                                     .reads_only = reads_only, .semaphore = group->semaphore});
    if (is_bulk) continue;
    tracer->writers.items[group->writer - 1].time = tes_emu_now(step->warp);
    *tes_emu_unfenced(step->warp, TES_EMU_FENCED) |= step->mask;
  }
}

// Each event of a group becomes a DMA that delivers one byte to the mbarrier, which expects as
// many.
static int64_t deliver_to(const tes_emu_step_t* step, const tes_emu_group_t* group,
                          tes_id_t mbarrier) {
  tes_trace_t* trace = tes_emu_tracer(step)->trace;
  int64_t count = 0;
  for (size_t i = group->first_event; i < trace->events.count; i++) {
    tes_event_t* event = &trace->events.items[i];
    if (event->kind != TES_EVENT_ASYNC_COPY || event->semaphore != group->semaphore) continue;
    *event = (tes_event_t){TES_EVENT_DMA,
                           .lane = event->lane,
                           .site = event->site,
                           .source = event->source,
                           .target = event->target,
                           .semaphore = mbarrier,
                           .amount = 1};
    count++;
  }
  return count;
}

tes_emu_outcome_t tes_emu_trace_bind_copies(const tes_emu_step_t* step,
                                            const tes_emu_mbarrier_t* mbarrier) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_groups_t* groups = groups_of(step, false);
  tes_id_t id = tes_emu_mbarrier_id(tracer, mbarrier);
  int64_t count = 0;
  for (; groups->first_writing < groups->groups.count; groups->first_writing++) {
    tes_emu_group_t* group = &groups->groups.items[groups->first_writing];
    if (!group->writing) continue;
    if (group->writing & ~step->mask) {
      return TES_EMU_FAIL_AS(step, INCONCLUSIVE,
                             "an arrival for only some of a warp's cp.async is not modelled");
    }
    count += deliver_to(step, group, id);
    group->reading = group->writing = 0;
    tracer->writers.items[group->writer - 1].time = tes_emu_now(step->warp);
  }
  tes_emu_emit(step, (tes_event_t){TES_EVENT_EXPECT, .semaphore = id, .amount = count});
  return TES_EMU_DONE;
}

// --- Marks and values ----------------------------------------------------------------------------

// As for atomics, only a sum of integers is known to be the same in any order.
static tes_emu_mark_t mark_of_reduction(const tes_emu_step_t* step, const tes_emu_copy_t* copy) {
  tes_ptx_operation_t operation = step->instruction->words.operation;
  if (!operation || (operation == TES_PTX_DO_ADD && !tes_ptx_is_float(copy->map.type))) return 0;
  return tes_emu_unknown(step,
                         "what reducing copies leave in memory, which their order may decide");
}

// The two are of one size.
static tes_emu_outcome_t move(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                              const tes_emu_extent_t* source, const tes_emu_extent_t* target) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  bool reduces = step->instruction->words.operation;
  if (tes_emu_plan(step)->is_computed) {
    TES_EMU_TRY(tes_emu_require_values(step, source));
    if (reduces) TES_EMU_TRY(tes_emu_require_values(step, target));
    uint8_t* values = tes_emu_values_at(tracer, target, true);
    tes_emu_deliver(copy, values, tes_emu_values_at(tracer, source, false), (uint32_t)source->size);
  }
  tes_emu_mark_t least = mark_of_reduction(step, copy);
  for (uint64_t at = 0; at < source->size;) {
    uint64_t end = 0;
    tes_emu_shadow_run(source->shadow, source->offset + at, source->offset + source->size, &end);
    end -= source->offset;
    tes_emu_mark_t mark = TES_MAX(least, tes_emu_read_mark(step, source, at));
    if (reduces) {
      tes_emu_shadow_run(target->shadow, target->offset + at, target->offset + end, &end);
      end -= target->offset;
      mark = TES_MAX(mark, tes_emu_read_mark(step, target, at));
    }
    tes_emu_write_mark(step, target, at, end - at, mark);
    at = end;
  }
  return TES_EMU_DONE;
}

// Writes what a copy puts where it has no source.
static void fill(const tes_emu_step_t* step, const tes_emu_extent_t* target, uint8_t byte) {
  if (tes_emu_plan(step)->is_computed) {
    memset(target->block->shared + target->offset, byte, target->size);
  }
  tes_emu_write_mark(step, target, 0, target->size, TES_EMU_GIVEN);
}

static tes_emu_outcome_t move_by_pieces(const tes_emu_step_t* step, const tes_emu_copy_t* copy) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  bool is_load = copy->kind == TES_EMU_COPY_IN;
  for (uint32_t offset = 0; offset < copy->bytes; offset += 16) {
    tes_emu_box_piece_t piece = tes_emu_box_piece(copy, offset);
    tes_emu_extent_t shared = tes_emu_shared_extent(tracer, copy->block, piece.shared, 16);
    tes_emu_extent_t global;
    if (is_load && piece.size < 16) fill(step, &shared, copy->map.fill);
    if (!piece.size) continue;
    shared.size = piece.size;
    TES_EMU_TRY(tes_emu_locate_global(step, piece.global, piece.size, 16, &global));
    TES_EMU_TRY(move(step, copy, is_load ? &global : &shared, is_load ? &shared : &global));
  }
  return TES_EMU_DONE;
}

// --- Boxes ---------------------------------------------------------------------------------------

// The part of a box that is inside its tensor.
typedef struct {
  tes_emu_extent_t hull;  // from its first byte to its last; of no size if there is no such part
  tes_region_t region;    // with no buffer yet
} inside_t;

static tes_emu_outcome_t find_inside(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                     inside_t* out_inside) {
  const tes_emu_tensor_map_t* map = &copy->map;
  *out_inside = (inside_t){0};
  tes_region_t* region = &out_inside->region;
  uint64_t first = map->base;
  uint64_t size = 0;
  for (int d = 0; d < map->rank; d++) {
    int64_t low = TES_MAX(copy->corner[d], 0);
    int64_t count = TES_MIN((int64_t)copy->corner[d] + map->box[d], (int64_t)map->sizes[d]) - low;
    if (count <= 0) return TES_EMU_DONE;
    uint64_t stride = d ? map->strides[d] : map->element_bytes;
    first += (uint64_t)low * stride;
    size += (uint64_t)(count - (d > 0)) * stride;
    if (d) {
      region->counts[region->rank] = count;
      region->strides[region->rank++] = 8 * (int64_t)stride;
    } else {
      region->run = 8 * count * map->element_bytes;
    }
  }
  region->offset = 8 * (int64_t)tes_emu_heap_offset(first);
  return tes_emu_locate_global(step, first, size, 16, &out_inside->hull);
}

static void list_rows(tes_arena_t* arena, const tes_region_t* region, int dimension, uint64_t key,
                      tes_emu_runs_t* out_rows) {
  if (dimension < 0) {
    tes_emu_runs_add(arena, out_rows, key, (uint64_t)region->run / 8);
    return;
  }
  for (int64_t i = 0; i < region->counts[dimension]; i++) {
    list_rows(arena, region, dimension - 1, key + (uint64_t)(i * region->strides[dimension] / 8),
              out_rows);
  }
}

// Accounts for the global end of a copy, and gives its region, or none if it need not be recorded.
// If `marks` is set, the rows are written with no flaw.
static tes_id_t use_rows(const tes_emu_step_t* step, inside_t* inside, tes_emu_batch_kind_t kind,
                         bool marks) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  const tes_emu_extent_t* hull = &inside->hull;
  bool reads = kind == TES_EMU_BATCH_LOAD;
  if (!hull->size || !tes_emu_is_watched(tracer, hull->allocation, !reads)) return 0;
  tes_emu_runs_t* rows = &tracer->scratch_rows;
  rows->count = 0;
  list_rows(tracer->arena, &inside->region, inside->region.rank - 1, hull->key, rows);
  tes_emu_runs_tidy(tracer->arena, rows, &tracer->scratch_runs);
  for (size_t i = 0; i < rows->count; i++) {
    tes_emu_run_t row = rows->items[i];
    tes_emu_claim(step, kind, row);
    if (kind != TES_EMU_BATCH_STORE) tes_emu_require_fence(step, row, "TMA copy");
    if (marks) tes_emu_write_mark(step, hull, row.start - hull->key, row.end - row.start, 0);
  }
  inside->region.buffer = tes_emu_array_buffer(tracer, hull->allocation);
  return tes_trace_region(tracer->trace, &inside->region);
}

static tes_emu_run_t keys_of(const tes_emu_extent_t* extent) {
  return (tes_emu_run_t){extent->key, extent->key + extent->size};
}

// Emits `event` for each part of shared memory that the extent lies in. The first has the copy's
// other end, and `bytes` are shared among them.
static void emit_copy(const tes_emu_step_t* step, tes_event_t event, const tes_emu_extent_t* shared,
                      bool writes_shared) {
  tes_emu_run_t keys = keys_of(shared);
  const tes_emu_ids_t* regions = tes_emu_regions(tes_emu_tracer(step), &keys, 1);
  int64_t bytes = event.amount;
  for (size_t i = 0; i < regions->count; i++) {
    *(writes_shared ? &event.target : &event.source) = regions->items[i];
    if (bytes) event.amount = i ? 1 : bytes - (int64_t)regions->count + 1;
    tes_emu_emit(step, event);
    *(writes_shared ? &event.source : &event.target) = 0;
  }
}

// For a copy that writes shared memory and signals an mbarrier.
static void emit_load(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                      const tes_emu_extent_t* tile, tes_id_t source) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_note_writer(tracer, keys_of(tile), 0);
  tes_emu_spare_mbarriers(step, keys_of(tile), true);
  emit_copy(step,
            (tes_event_t){
                TES_EVENT_DMA, .adds = step->instruction->words.operation != 0, .source = source,
                .semaphore = tes_emu_mbarrier_id(tracer, copy->mbarrier), .amount = copy->bytes},
            tile, true);
}

static tes_emu_outcome_t copy_in(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                 const tes_emu_extent_t* tile) {
  inside_t inside;
  TES_EMU_TRY(find_inside(step, copy, &inside));
  const tes_emu_allocation_t* allocation = inside.hull.allocation;
  if (tes_emu_plan(step)->is_computed || (allocation && allocation->has_flaws)) {
    TES_EMU_TRY(move_by_pieces(step, copy));
  } else {
    tes_emu_write_mark(step, tile, 0, tile->size, TES_EMU_GIVEN);
  }
  emit_load(step, copy, tile, use_rows(step, &inside, TES_EMU_BATCH_LOAD, false));
  return TES_EMU_DONE;
}

static tes_emu_outcome_t copy_out(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                  const tes_emu_extent_t* tile) {
  inside_t inside;
  TES_EMU_TRY(find_inside(step, copy, &inside));
  bool reduces = step->instruction->words.operation;
  bool is_plain =
      !reduces && !tes_emu_plan(step)->is_computed && !tes_emu_is_flaw(tes_emu_worst(tile));
  if (!is_plain) TES_EMU_TRY(move_by_pieces(step, copy));
  tes_emu_require_fence(step, keys_of(tile), "TMA store");
  tes_id_t target =
      use_rows(step, &inside, reduces ? TES_EMU_BATCH_ATOMIC : TES_EMU_BATCH_STORE, is_plain);
  emit_copy(step,
            (tes_event_t){TES_EVENT_ASYNC_COPY, .queue = TES_QUEUE_BULK, .adds = reduces,
                          .target = target, .semaphore = join_group(step, copy)->semaphore},
            tile, false);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t copy_across(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                     const tes_emu_extent_t* tile) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_extent_t source =
      tes_emu_shared_extent(tracer, step->warp->block, (uint32_t)copy->source, copy->bytes);
  TES_EMU_TRY(move(step, copy, &source, tile));
  tes_emu_run_t keys = keys_of(&source);
  tes_emu_require_fence(step, keys, "TMA copy");
  const tes_emu_ids_t* regions = tes_emu_regions(tracer, &keys, 1);
  if (regions->count > 1) {
    return TES_EMU_FAIL_AS(step, INCONCLUSIVE,
                           "a copy to another block from several named parts of shared memory at "
                           "once is not modelled");
  }
  emit_load(step, copy, tile, regions->items[0]);
  return TES_EMU_DONE;
}

// The instruction has put its registers there, whether they were computed or not.
static tes_emu_outcome_t store_remotely(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                        const tes_emu_extent_t* tile) {
  const tes_ptx_operand_t* registers = &step->instruction->operands[1];
  bool reduces = step->instruction->words.operation;
  if (reduces && tes_emu_plan(step)->is_computed) TES_EMU_TRY(tes_emu_require_values(step, tile));
  uint32_t width = copy->bytes / registers->count;
  for (uint32_t k = 0; k < registers->count; k++) {
    tes_emu_damage_t damage = {0};
    tes_emu_read_damage(step, registers->slots[k], &damage);
    tes_emu_mark_t mark = TES_MAX(damage.marks[copy->thread], mark_of_reduction(step, copy));
    for (uint32_t b = 0; reduces && b < width; b++) {
      mark = TES_MAX(mark, tes_emu_read_mark(step, tile, k * width + b));
    }
    tes_emu_write_mark(step, tile, (uint64_t)k * width, width, mark);
  }
  emit_load(step, copy, tile, 0);
  return TES_EMU_DONE;
}

static tes_emu_outcome_t copy_plainly(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                      const tes_emu_extent_t* tile) {
  tes_emu_lane_t* lane = tes_emu_lane(step);
  const tes_emu_plan_t* plan = tes_emu_plan(step);
  const tes_emu_group_t* group = join_group(step, copy);
  if (group->semaphore != lane->copy_group.semaphore) {
    tes_emu_flush(tes_emu_tracer(step), step->warp);
  }
  lane->copy_group = *group;
  tes_emu_extent_t source = {0};
  if (copy->source_bytes) {
    TES_EMU_TRY(
        tes_emu_locate_global(step, copy->source, copy->source_bytes, copy->bytes, &source));
    TES_EMU_TRY(tes_emu_batch_add(step, tes_emu_batch(step, TES_EMU_BATCH_COPY_READ), &source));
  }
  bool has_flaws = source.size && source.allocation->has_flaws;
  fill(step, tile, 0);
  if (source.size && (plan->is_computed || has_flaws)) {
    tes_emu_extent_t front = *tile;
    front.size = source.size;
    TES_EMU_TRY(move(step, copy, &source, &front));
  }
  tes_emu_batch_t* batch = tes_emu_batch(step, TES_EMU_BATCH_COPY_WRITE);
  batch->is_unstamped |= !plan->is_stamped;
  if (plan->is_stamped) {
    batch->contents = tes_emu_mix(tes_emu_mix(batch->contents + copy->bytes, tile->key),
                                  source.size ? tes_emu_stamp_at(step, &source) : 0);
  }
  return tes_emu_batch_add(step, batch, tile);
}

tes_emu_outcome_t tes_emu_trace_copy(const tes_emu_step_t* step, const tes_emu_copy_t* copy) {
  static tes_emu_outcome_t (*const follow[])(const tes_emu_step_t*, const tes_emu_copy_t*,
                                             const tes_emu_extent_t*) = {
      [TES_EMU_COPY_IN] = copy_in,         [TES_EMU_COPY_OUT] = copy_out,
      [TES_EMU_COPY_ACROSS] = copy_across, [TES_EMU_COPY_STORE] = store_remotely,
      [TES_EMU_COPY_PLAIN] = copy_plainly,
  };
  tes_emu_extent_t tile =
      tes_emu_shared_extent(tes_emu_tracer(step), copy->block, copy->shared, copy->bytes);
  return follow[copy->kind](step, copy, &tile);
}
