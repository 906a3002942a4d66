// Races between clusters. Nothing orders two clusters, since locks and flags are not modelled. So
// any two of their accesses to one byte race, unless both read or both are atomic. All accesses to
// arrays that the launch writes are sorted by address, and swept once.

#include <stdlib.h>

#include "src/emulator/tracing/tracer.h"

// Of different pairs of lines. Only waivers could make more matter.
enum { MAX_RACES = 256 };

void tes_emu_claim(const tes_emu_step_t* step, tes_emu_batch_kind_t kind, tes_emu_run_t keys) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  if (tes_emu_cluster_count(step->cluster) == 1) return;
  TES_PUSH(tracer->attempt, &tracer->claims,
           (tes_emu_claim_t){keys, tracer->index, tes_emu_index(step), (uint16_t)step->warp->id,
                             (uint8_t)kind});
}

static int compare_claims(const void* left, const void* right) {
  const tes_emu_claim_t* a = left;
  const tes_emu_claim_t* b = right;
  const uint64_t keys[][2] = {{a->run.start, b->run.start}, {a->cluster, b->cluster},
                              {a->warp, b->warp},           {a->instruction, b->instruction},
                              {a->run.end, b->run.end},     {a->kind, b->kind}};
  size_t i = 0;
  while (i + 1 < TES_COUNT(keys) && keys[i][0] == keys[i][1]) i++;
  return (keys[i][0] > keys[i][1]) - (keys[i][0] < keys[i][1]);
}

typedef struct {
  tes_emu_tracer_t* tracer;
  // Of each line and kind, the claim that reaches furthest, and that of another cluster which does.
  TES_VEC(const tes_emu_claim_t*) open;
  tes_map_t reported;
  bool is_enough;
} sweep_t;

static tes_id_t site_of(const sweep_t* sweep, const tes_emu_claim_t* claim) {
  return sweep->tracer->records[claim->instruction].site;
}

static void add_lane(const sweep_t* sweep, tes_trace_t* trace, const tes_emu_claim_t* claim,
                     tes_id_t region) {
  const tes_emu_cluster_t* cluster = sweep->tracer->cluster;
  uint32_t id[3];
  tes_emu_block_id(cluster, claim->cluster, claim->warp / cluster->warps_per_block, id);
  const char* name =
      tes_format(trace->arena, "warp %u of %s", claim->warp % cluster->warps_per_block,
                 tes_emu_block_name(trace->arena, id));
  tes_id_t lane = tes_trace_lane(trace, name, 0);
  trace->lanes.items[lane].is_warp = true;
  bool reads = claim->kind == TES_EMU_BATCH_LOAD;
  tes_trace_add(trace, (tes_event_t){TES_EVENT_ENTER, .lane = lane});
  tes_trace_add(trace, (tes_event_t){reads ? TES_EVENT_LOAD : TES_EVENT_STORE,
                                     .adds = claim->kind == TES_EMU_BATCH_ATOMIC, .lane = lane,
                                     .site = site_of(sweep, claim), .source = reads ? region : 0,
                                     .target = reads ? 0 : region});
  tes_trace_add(trace, (tes_event_t){TES_EVENT_EXIT, .lane = lane});
}

static tes_status_t report(sweep_t* sweep, const tes_emu_claim_t* earlier,
                           const tes_emu_claim_t* later) {
  tes_emu_tracer_t* tracer = sweep->tracer;
  const tes_emu_allocation_t* allocation = tes_emu_allocation_at(tracer, later->run.start);
  tes_id_t sites[] = {site_of(sweep, earlier), site_of(sweep, later)};
  uintptr_t key[] = {(uintptr_t)allocation, TES_MIN(sites[0], sites[1]),
                     TES_MAX(sites[0], sites[1])};
  if (tes_map_insert(tracer->attempt, &sweep->reported, key, sizeof key)->integer++) return TES_OK;
  tes_arena_t* arena = tes_arena_create();
  tes_trace_t* trace = tes_emu_new_trace(tracer, arena);
  uint64_t size = TES_MIN(earlier->run.end, later->run.end) - later->run.start;
  tes_id_t region = tes_trace_region(
      trace, &(tes_region_t){tes_emu_add_array(trace, allocation),
                             .offset = 8 * (int64_t)tes_emu_heap_offset(later->run.start),
                             .run = 8 * (int64_t)size});
  add_lane(sweep, trace, earlier, region);
  add_lane(sweep, trace, later, region);
  if (sweep->reported.count > MAX_RACES) {
    tes_trace_fault(trace, (tes_fault_t){TES_VERDICT_INCONCLUSIVE,
                                         "too many lines race between blocks to check them all",
                                         .site = sites[1]});
  }
  tes_status_t status = tracer->tracing->check(tracer->tracing->context, trace, &sweep->is_enough);
  sweep->is_enough |= sweep->reported.count > MAX_RACES;
  tes_arena_destroy(arena);
  return status;
}

static void keep_open(sweep_t* sweep, const tes_emu_claim_t* claim) {
  const tes_emu_claim_t** weakest = NULL;
  int alike = 0;
  for (size_t i = 0; i < sweep->open.count; i++) {
    const tes_emu_claim_t** other = &sweep->open.items[i];
    if ((*other)->kind != claim->kind || site_of(sweep, *other) != site_of(sweep, claim)) continue;
    if ((*other)->cluster == claim->cluster) {
      weakest = other;
      alike = 2;
      break;
    }
    alike++;
    if (!weakest || (*other)->run.end < (*weakest)->run.end) weakest = other;
  }
  if (alike < 2) {
    TES_PUSH(sweep->tracer->attempt, &sweep->open, claim);
  } else if ((*weakest)->run.end < claim->run.end) {
    *weakest = claim;
  }
}

tes_status_t tes_emu_check_rivals(tes_emu_tracer_t* tracer) {
  sweep_t sweep = {.tracer = tracer};
  tes_emu_claim_t* claims = tracer->claims.items;
  if (claims) qsort(claims, tracer->claims.count, sizeof *claims, compare_claims);
  for (size_t i = 0; i < tracer->claims.count && !sweep.is_enough; i++) {
    const tes_emu_claim_t* claim = &claims[i];
    size_t kept = 0;
    for (size_t k = 0; k < sweep.open.count; k++) {
      const tes_emu_claim_t* other = sweep.open.items[k];
      if (other->run.end <= claim->run.start) continue;
      sweep.open.items[kept++] = other;
      bool conflicts = other->kind != claim->kind || claim->kind == TES_EMU_BATCH_STORE;
      if (conflicts && other->cluster != claim->cluster) TES_TRY(report(&sweep, other, claim));
    }
    sweep.open.count = kept;
    keep_open(&sweep, claim);
  }
  return TES_OK;
}
