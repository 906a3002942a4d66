// Between two synchronisations of a warp, no other can tell in what order its accesses come. So all
// those of one line become one set of bytes, which is most often a few strided regions.

#include "src/emulator/core/scope.h"
#include "src/emulator/tracing/tracer.h"

enum {
  PLAIN = 1 << TES_EMU_BATCH_LOAD | 1 << TES_EMU_BATCH_STORE | 1 << TES_EMU_BATCH_ATOMIC |
          1 << TES_EMU_BATCH_ATOMIC_LOAD,
  MIN_UNTIDY = 4096,
};

static uint32_t* entry_of(const tes_emu_tracer_t* tracer, const tes_emu_lane_t* lane,
                          uint32_t instruction, tes_emu_batch_kind_t kind) {
  return &lane->batch_of[(size_t)tracer->records[instruction].site * TES_EMU_BATCH_KINDS + kind];
}

// The warp's own asynchronous work can tell, so a change between that and plain accesses ends the
// batches too.
tes_emu_batch_t* tes_emu_batch(const tes_emu_step_t* step, tes_emu_batch_kind_t kind) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_lane_t* lane = tes_emu_lane(step);
  unsigned others = PLAIN >> kind & 1 ? ~(unsigned)PLAIN : PLAIN;
  if ((lane->batch_kinds & others) || (lane->footprints.count && kind != TES_EMU_BATCH_LOAD)) {
    tes_emu_flush(tracer, step->warp);
  }
  uint32_t* entry = entry_of(tracer, lane, tes_emu_index(step), kind);
  if (*entry) return &lane->batches.items[*entry - 1];
  if (lane->batch_count == lane->batches.count) {
    TES_PUSH(tracer->arena, &lane->batches, (tes_emu_batch_t){0});
  }
  tes_emu_batch_t* batch = &lane->batches.items[lane->batch_count++];
  *batch = (tes_emu_batch_t){kind, tes_emu_index(step), .runs = batch->runs};
  batch->runs.count = 0;
  *entry = (uint32_t)lane->batch_count;
  lane->batch_kinds |= 1U << kind;
  return batch;
}

static bool writes(tes_emu_batch_kind_t kind) {
  return kind == TES_EMU_BATCH_STORE || kind == TES_EMU_BATCH_ATOMIC ||
         kind == TES_EMU_BATCH_COPY_WRITE;
}

static bool is_atomic(tes_emu_batch_kind_t kind) {
  return kind == TES_EMU_BATCH_ATOMIC || kind == TES_EMU_BATCH_ATOMIC_LOAD;
}

// Another block's shared memory exists only once that block has started.
static tes_emu_outcome_t require_started(const tes_emu_step_t* step, const tes_emu_block_t* block) {
  for (uint32_t i = 0; i < step->cluster->warps_per_block; i++) {
    if (step->warp->clock[tes_emu_agent(&block->warps[i], TES_EMU_THREADS)]) return TES_EMU_DONE;
  }
  return tes_emu_hazard(step, NULL, NULL,
                        "race: block %u of the cluster may not have started when this uses its "
                        "shared memory; synchronise the cluster first",
                        block->rank);
}

tes_emu_outcome_t tes_emu_batch_add(const tes_emu_step_t* step, tes_emu_batch_t* batch,
                                    const tes_emu_extent_t* extent) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  if (!extent->key) return TES_EMU_DONE;
  if (extent->allocation) {
    if (!tes_emu_is_watched(tracer, extent->allocation, writes(batch->kind))) return TES_EMU_DONE;
    if (!is_atomic(batch->kind)) {
      TES_EMU_TRY(tes_emu_track_global(step, extent->key, (uint32_t)extent->size,
                                       writes(batch->kind), true));
    }
  } else if (extent->block != step->warp->block) {
    TES_EMU_TRY(require_started(step, extent->block));
  }
  tes_emu_runs_add(tracer->arena, &batch->runs, extent->key, extent->size);
  if (batch->runs.count > 2 * batch->tidy_count + MIN_UNTIDY) {
    tes_emu_runs_tidy(tracer->arena, &batch->runs, &tracer->scratch_runs);
    batch->tidy_count = batch->runs.count;
  }
  return TES_EMU_DONE;
}

// Warps that hold the same values may all store them to one place. Where one line does that with no
// order between them, stamps are wished for, to show that the values are the same.
static void watch_for_replicas(const tes_emu_step_t* step, tes_id_t region) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_id_t key[] = {tes_emu_site(step), region};
  int64_t* last = &tes_map_insert(tracer->trace->arena, &tracer->stores, key, sizeof key)->integer;
  uint32_t agent = (uint32_t)(*last >> 32);
  bool is_ordered = step->warp->clock[agent] >= (uint32_t)*last;
  *last = (int64_t)tes_emu_agent(step->warp, TES_EMU_THREADS) << 32 | tes_emu_now(step->warp);
  if (is_ordered || (tes_emu_plan(step)->wishes & TES_EMU_WISH_STAMP)) return;
  for (uint32_t i = 0; i < tracer->kernel->instructions.count; i++) {
    tes_emu_duty_t role = tracer->slice.plans[i].nature.role;
    bool stores = role == TES_EMU_ROLE_STORE || role == TES_EMU_ROLE_PLAIN_COPY;
    if (stores && tracer->records[i].site == key[0]) tes_emu_wish(tracer, i, TES_EMU_WISH_STAMP);
  }
}

// Numbers are given out in turn, so that they do not depend on where the cluster is.
static int64_t number_contents(tes_emu_tracer_t* tracer, const tes_emu_batch_t* batch) {
  if (batch->is_unstamped || !batch->contents) return 0;
  int64_t* number = &tes_map_insert(tracer->trace->arena, &tracer->contents, &batch->contents,
                                    sizeof batch->contents)
                         ->integer;
  if (!*number) *number = (int64_t)tracer->contents.count;
  return *number;
}

static void emit_batch(const tes_emu_step_t* step, const tes_emu_batch_t* batch) {
  static const tes_event_t events[TES_EMU_BATCH_KINDS] = {
      [TES_EMU_BATCH_LOAD] = {.kind = TES_EVENT_LOAD},
      [TES_EMU_BATCH_STORE] = {.kind = TES_EVENT_STORE},
      [TES_EMU_BATCH_ATOMIC] = {.kind = TES_EVENT_STORE, .adds = true},
      [TES_EMU_BATCH_ATOMIC_LOAD] = {.kind = TES_EVENT_STORE, .adds = true},
      [TES_EMU_BATCH_COPY_READ] = {.kind = TES_EVENT_ASYNC_COPY, .queue = TES_QUEUE_COPY},
      [TES_EMU_BATCH_COPY_WRITE] = {.kind = TES_EVENT_ASYNC_COPY, .queue = TES_QUEUE_COPY},
  };
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_event_t event = events[batch->kind];
  if (event.kind == TES_EVENT_ASYNC_COPY) {
    event.semaphore = tes_emu_lane(step)->copy_group.semaphore;
  }
  event.amount = number_contents(tracer, batch);
  const tes_emu_ids_t* regions = tes_emu_regions(tracer, batch->runs.items, batch->runs.count);
  for (size_t i = 0; i < regions->count; i++) {
    *(writes(batch->kind) || event.adds ? &event.target : &event.source) = regions->items[i];
    tes_emu_emit(step, event);
  }
  if (writes(batch->kind) && !event.adds) watch_for_replicas(step, regions->items[0]);
}

static tes_emu_batch_kind_t kind_to_other_clusters(const tes_emu_batch_t* batch) {
  if (is_atomic(batch->kind) && !batch->is_narrow) return TES_EMU_BATCH_ATOMIC;
  return writes(batch->kind) ? TES_EMU_BATCH_STORE : TES_EMU_BATCH_LOAD;
}

static void flush_batch(const tes_emu_step_t* step, tes_emu_batch_t* batch) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_runs_tidy(tracer->arena, &batch->runs, &tracer->scratch_runs);
  emit_batch(step, batch);
  uint32_t writer = batch->kind == TES_EMU_BATCH_COPY_WRITE ? tes_emu_lane(step)->copy_group.writer
                    : writes(batch->kind)                   ? tes_emu_add_writer(step, false)
                                                            : 0;
  for (size_t i = 0; i < batch->runs.count; i++) {
    tes_emu_run_t keys = batch->runs.items[i];
    if (writer) tes_emu_note_writer(tracer, keys, writer);
    if (tes_emu_is_global_key(keys.start)) {
      tes_emu_claim(step, kind_to_other_clusters(batch), keys);
    } else {
      tes_emu_spare_mbarriers(step, keys, writes(batch->kind));
    }
  }
}

void tes_emu_flush(tes_emu_tracer_t* tracer, tes_emu_warp_t* warp) {
  tes_emu_lane_t* lane = &tracer->lanes[warp->id];
  for (size_t i = 0; i < lane->batch_count; i++) {
    tes_emu_batch_t* batch = &lane->batches.items[i];
    tes_emu_step_t step = {tracer->cluster, warp,
                           .instruction = &tracer->kernel->instructions.items[batch->instruction]};
    *entry_of(tracer, lane, batch->instruction, batch->kind) = 0;
    if (batch->runs.count) flush_batch(&step, batch);
  }
  lane->batch_count = lane->batch_kinds = 0;
  if (lane->footprints.count) tes_emu_flush_products(tracer, warp);
}
