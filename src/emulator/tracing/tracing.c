// Runs all clusters of a launch, in as many attempts as its wishes take.

#include "src/emulator/tracing/tracing.h"

#include <string.h>

#include "src/emulator/core/scheduler.h"
#include "src/emulator/tracing/tracer.h"

#define DEFAULT_MAX_MEMORY (INT64_C(4) << 30)

static const tes_emu_flaw_t unwritten = {TES_EMU_UNWRITTEN, .text = ""};

// --- The launch ----------------------------------------------------------------------------------

static void create_lanes_and_rooms(tes_emu_tracer_t* tracer) {
  tes_arena_t* arena = tracer->arena;
  const tes_emu_cluster_t* cluster = tracer->cluster;
  size_t slots = tracer->kernel->slots.count;
  tracer->lanes = TES_NEW_ARRAY(arena, tes_emu_lane_t, cluster->warp_count);
  for (uint32_t id = 0; id < cluster->warp_count; id++) {
    tracer->lanes[id] = (tes_emu_lane_t){
        .health = TES_NEW_ARRAY(arena, tes_emu_health_t, slots),
        .damage = TES_NEW_ARRAY(arena, tes_emu_damage_t, slots),
        .local =
            tes_emu_shadow_create(arena, (uint64_t)tracer->kernel->local_bytes * TES_EMU_WARP_SIZE),
        .batch_of = TES_NEW_ARRAY(arena, uint32_t, tracer->sites.count* TES_EMU_BATCH_KINDS)};
  }
  size_t bytes = cluster->shared_end + TES_EMU_SHARED_SLACK + TES_EMU_PAGE_BYTES;
  tracer->rooms = TES_NEW_ARRAY(arena, tes_emu_room_t, cluster->block_count);
  for (uint32_t rank = 0; rank < cluster->block_count; rank++) {
    tracer->rooms[rank] =
        (tes_emu_room_t){.shadow = tes_emu_shadow_create(arena, bytes),
                         .writers = TES_NEW_ARRAY(arena, uint32_t, bytes / 4),
                         .has_writers = TES_NEW_ARRAY(arena, bool, bytes / TES_EMU_PAGE_BYTES),
                         .versions = TES_NEW_ARRAY(arena, uint32_t, bytes / 4)};
  }
}

static void create_allocations(tes_emu_tracer_t* tracer) {
  const tes_emu_heap_t* heap = tracer->cluster->launch.heap;
  tes_emu_tracing_t* tracing = tracer->tracing;
  for (size_t i = 0; i < tracing->array_count; i++) {
    tracer->allocation_count =
        TES_MAX(tracer->allocation_count, tracing->arrays[i].address >> TES_EMU_HEAP_SHIFT);
  }
  tracer->allocations =
      TES_NEW_ARRAY(tracer->arena, tes_emu_allocation_t, tracer->allocation_count);
  for (tes_emu_array_t* array = tracing->arrays; array < tracing->arrays + tracing->array_count;
       array++) {
    uint64_t size = tes_emu_heap_size_at(heap, array->address);
    *tes_emu_allocation_at(tracer, array->address) =
        (tes_emu_allocation_t){array, size, .given = tes_emu_heap_find(heap, array->address, size)};
  }
}

static tes_status_t create(tes_emu_tracer_t* tracer, const tes_emu_launch_t* launch) {
  const tes_ptx_kernel_t* kernel = tracer->kernel = launch->kernel;
  tes_emu_tracing_t* tracing = tracer->tracing;
  if (!tracing->max_memory) tracing->max_memory = DEFAULT_MAX_MEMORY;
  TES_TRY(
      tes_emu_cluster_create(tracer->diag, launch, &tes_emu_tracing_observer, &tracer->cluster));
  tracer->cluster->observer_state = tracer;
  if (!tes_emu_slice_create(tracer->arena, kernel, tracing->max_memory, &tracer->slice)) {
    return tes_fail(tracer->diag, TES_INCONCLUSIVE, tes_emu_line(tracer->cluster, kernel->line),
                    "this kernel has too many branches and registers to slice; raise --max-memory");
  }
  tracer->records = TES_NEW_ARRAY(tracer->arena, tes_emu_record_t, kernel->instructions.count + 1);
  tracer->flaws = (tes_emu_flaw_table_t){.arena = tracer->diag->arena, .tracing = tracing};
  tes_emu_find_sites(tracer);
  tes_emu_find_parts(tracer);
  create_lanes_and_rooms(tracer);
  create_allocations(tracer);
  return TES_OK;
}

// --- One cluster ---------------------------------------------------------------------------------

static void reset_lane(tes_emu_tracer_t* tracer, tes_emu_lane_t* lane) {
  *lane = (tes_emu_lane_t){lane->health,
                           lane->damage,
                           lane->local,
                           lane->batches,
                           .batch_of = lane->batch_of,
                           .footprints = lane->footprints};
  tes_emu_reset_registers(tracer, lane);
  tes_emu_shadow_fill(&lane->local, tracer->unwritten);
}

static void reset_cluster(tes_emu_tracer_t* tracer) {
  tracer->unwritten = tes_emu_flaws_adopt(&tracer->flaws, &unwritten);
  for (uint32_t id = 0; id < tracer->cluster->warp_count; id++) {
    reset_lane(tracer, &tracer->lanes[id]);
  }
  for (uint32_t rank = 0; rank < tracer->cluster->block_count; rank++) {
    tes_emu_room_t* room = &tracer->rooms[rank];
    tes_emu_shadow_fill(&room->shadow, tracer->unwritten);
    memset(room->has_writers, 0, room->shadow.size / TES_EMU_PAGE_BYTES);
    memset(room->meetings, 0, sizeof room->meetings);
  }
  for (size_t i = 0; i < tracer->allocation_count; i++) {
    tracer->allocations[i].buffer = 0;
    memset(&tracer->allocations[i].stores, 0, sizeof tracer->allocations[i].stores);
  }
  tracer->is_stopped = tracer->has_unfenced_copies = false;
  tracer->meeting = (tes_emu_meeting_t){0};
  tracer->stores = tracer->contents = (tes_map_t){0};
  memset(&tracer->settings, 0, sizeof tracer->settings);
  memset(&tracer->writers, 0, sizeof tracer->writers);
}

static bool is_inconclusive(const tes_trace_t* trace) {
  for (size_t i = 0; i < trace->faults.count; i++) {
    if (trace->faults.items[i].kind == TES_VERDICT_INCONCLUSIVE) return true;
  }
  return false;
}

typedef enum { GOES_ON, IS_VOID, IS_CUT_SHORT } progress_t;

static tes_status_t trace_cluster(tes_emu_tracer_t* tracer, progress_t* out_progress) {
  tes_emu_cluster_begin(tracer->cluster, tracer->index);
  reset_cluster(tracer);
  tes_emu_begin_trace(tracer);
  size_t claims = tracer->claims.count;
  bool has_ended = tes_emu_run_cluster(tracer->cluster) == TES_OK;
  if (has_ended) tes_emu_check_pool(tracer);
  tes_emu_end_trace(tracer);
  if (tracer->flaws.has_overflowed) {
    tes_trace_fault(tracer->trace, (tes_fault_t){TES_VERDICT_INCONCLUSIVE,
                                                 .text = "too many lines read unwritten memory"});
  }
  // It may have been stopped in the very wait that orders it after another cluster.
  if (is_inconclusive(tracer->trace)) tracer->claims.count = claims;
  bool is_void = tracer->has_new_wish || tracer->missing;
  bool is_enough = false;
  tes_status_t status = TES_OK;
  if (!is_void && !tes_emu_is_repeat(tracer)) {
    status = tracer->tracing->check(tracer->tracing->context, tracer->trace, &is_enough);
  }
  bool goes_on = has_ended && !tracer->is_stopped && !is_enough;
  *out_progress = is_void ? IS_VOID : goes_on ? GOES_ON : IS_CUT_SHORT;
  tes_emu_cluster_end(tracer->cluster);
  return status;
}

// --- Attempts ------------------------------------------------------------------------------------

static void begin_attempt(tes_emu_tracer_t* tracer) {
  tes_arena_destroy(tracer->attempt);
  tracer->attempt = tes_arena_create();
  if (tracer->has_new_wish) tes_emu_slice_update(&tracer->slice);
  tracer->has_new_wish = false;
  memset(&tracer->claims, 0, sizeof tracer->claims);
  for (size_t i = 0; i < tracer->kernel->instructions.count; i++) {
    tracer->has_stamps |= tracer->slice.plans[i].is_stamped;
    memset(tracer->records[i].skipped, 0, sizeof tracer->records[i].skipped);
  }
  for (size_t i = 0; i < tracer->allocation_count; i++) {
    tes_emu_allocation_t* allocation = &tracer->allocations[i];
    if (!allocation->array) continue;
    const tes_emu_flaws_t* flaws = &allocation->array->flaws;
    *allocation = (tes_emu_allocation_t){allocation->array,
                                         allocation->size,
                                         allocation->given,
                                         allocation->is_written,
                                         tes_emu_shadow_create(tracer->attempt, allocation->size),
                                         .has_flaws = flaws->count > 0};
    for (const tes_emu_flawed_run_t* run = flaws->items; run && run < flaws->items + flaws->count;
         run++) {
      tes_emu_shadow_set(&allocation->shadow, run->start, run->end - run->start,
                         tes_emu_flaws_adopt(&tracer->flaws, run->flaw));
    }
  }
}

// Whether every cluster ran to its end.
static tes_status_t trace_clusters(tes_emu_tracer_t* tracer, bool* out_is_whole) {
  progress_t progress = IS_VOID;
  while (progress == IS_VOID) {
    begin_attempt(tracer);
    progress = GOES_ON;
    for (tracer->index = 0;
         progress == GOES_ON && tracer->index < tes_emu_cluster_count(tracer->cluster);
         tracer->index++) {
      TES_TRY(trace_cluster(tracer, &progress));
    }
    if (tracer->missing) {
      const tes_emu_array_t* array = tracer->missing->array;
      return tes_fail(tracer->diag, TES_INCONCLUSIVE, *array->steers,
                      "control depends on the values of %s, which is only a shape", array->name);
    }
  }
  *out_is_whole = progress == GOES_ON;
  return tes_emu_check_rivals(tracer);
}

// Adds an array's flaws to those that `shadow` has from another run, or to none.
static void gather_flaws(const tes_emu_allocation_t* allocation, tes_emu_shadow_t* shadow) {
  for (uint64_t at = 0, end = 0; allocation->has_flaws && at < allocation->size; at = end) {
    tes_emu_mark_t mark = tes_emu_shadow_run(&allocation->shadow, at, allocation->size, &end);
    if (tes_emu_is_flaw(mark) && mark > tes_emu_shadow_run(shadow, at, end, &end)) {
      tes_emu_shadow_set(shadow, at, end - at, mark);
    }
  }
}

static tes_emu_flaws_t list_flaws(const tes_emu_tracer_t* tracer, const tes_emu_shadow_t* shadow) {
  tes_emu_flaws_t flaws = {0};
  for (uint64_t at = 0, end = 0; at < shadow->size; at = end) {
    tes_emu_mark_t mark = tes_emu_shadow_run(shadow, at, shadow->size, &end);
    if (!tes_emu_is_flaw(mark)) continue;
    TES_PUSH(tracer->diag->arena, &flaws,
             (tes_emu_flawed_run_t){at, end, tes_emu_flaw_of(&tracer->flaws, mark)});
  }
  return flaws;
}

static tes_status_t trace_launch(tes_emu_tracer_t* tracer) {
  tes_emu_shadow_t* flaws =
      TES_NEW_ARRAY(tracer->arena, tes_emu_shadow_t, tracer->allocation_count);
  for (size_t i = 0; i < tracer->allocation_count; i++) {
    flaws[i] = tes_emu_shadow_create(tracer->arena, tracer->allocations[i].size);
  }
  bool is_whole = true;
  for (int run = 0; is_whole && run < 1 + tracer->has_peeks; run++) {
    tracer->peeks_succeed = run > 0;
    TES_TRY(trace_clusters(tracer, &is_whole));
    for (size_t i = 0; i < tracer->allocation_count; i++) {
      gather_flaws(&tracer->allocations[i], &flaws[i]);
    }
  }
  tracer->tracing->is_whole = is_whole;
  for (size_t i = 0; i < tracer->allocation_count; i++) {
    const tes_emu_allocation_t* allocation = &tracer->allocations[i];
    if (!allocation->array) continue;
    allocation->array->is_written = allocation->is_written;
    allocation->array->flaws = list_flaws(tracer, &flaws[i]);
  }
  return TES_OK;
}

tes_status_t tes_emu_trace(tes_diag_t* diag, const tes_emu_launch_t* launch,
                           tes_emu_tracing_t* tracing) {
  tes_emu_tracer_t tracer = {diag, tes_arena_create(), .tracing = tracing};
  tes_status_t status = create(&tracer, launch);
  if (status == TES_OK) status = trace_launch(&tracer);
  tes_arena_destroy(tracer.attempt);
  tes_arena_destroy(tracer.arena);
  return status;
}
