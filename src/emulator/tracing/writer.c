// A cluster's trace: its lanes and buffers, how it begins and ends, and its faults.

#include <stdlib.h>
#include <string.h>

#include "src/emulator/core/scheduler.h"
#include "src/emulator/tracing/tracer.h"

// --- For the launch ------------------------------------------------------------------------------

void tes_emu_find_sites(tes_emu_tracer_t* tracer) {
  tes_map_t ids = {0};
  TES_PUSH(tracer->arena, &tracer->sites, TES_NOWHERE);
  for (size_t i = 0; i < tracer->kernel->instructions.count; i++) {
    const tes_ptx_instruction_t* instruction = &tracer->kernel->instructions.items[i];
    uintptr_t key[] = {(uintptr_t)instruction->source,
                       instruction->source ? 0 : (uintptr_t)instruction->line};
    int64_t* id = &tes_map_insert(tracer->arena, &ids, key, sizeof key)->integer;
    if (!*id) {
      *id = (int64_t)tracer->sites.count;
      TES_PUSH(tracer->arena, &tracer->sites, tes_emu_place(tracer->cluster, instruction));
    }
    tracer->records[i].site = (tes_id_t)*id;
  }
}

static tes_shape_t in_bytes(uint32_t count) { return (tes_shape_t){TES_U8, 1, {count}}; }

static int compare_parts(const void* left, const void* right) {
  uint32_t a = ((const tes_emu_part_t*)left)->start;
  uint32_t b = ((const tes_emu_part_t*)right)->start;
  return (a > b) - (a < b);
}

// What has no name is called `shared`, and counted from the start of dynamic shared memory.
static void add_gap(tes_emu_tracer_t* tracer, uint32_t start, uint32_t end) {
  uint32_t dynamic = tracer->kernel->dynamic_start;
  if (start < dynamic && dynamic < end) {
    add_gap(tracer, start, dynamic);
    start = dynamic;
  }
  uint32_t base = start < dynamic ? 0 : dynamic;
  if (start >= end) return;
  TES_PUSH(tracer->arena, &tracer->parts,
           (tes_emu_part_t){"shared", start, end, base, false, in_bytes(end - base)});
}

void tes_emu_find_parts(tes_emu_tracer_t* tracer) {
  TES_VEC(tes_emu_part_t) named = {0};
  for (size_t i = 0; i < tracer->kernel->shared_variables.count; i++) {
    const tes_ptx_variable_t* variable = &tracer->kernel->shared_variables.items[i];
    TES_PUSH(tracer->arena, &named,
             (tes_emu_part_t){variable->name, variable->offset, variable->offset + variable->size,
                              variable->offset, true, in_bytes(variable->size)});
  }
  for (size_t i = 0; i < tracer->tracing->shared_name_count; i++) {
    const tes_emu_shared_name_t* name = &tracer->tracing->shared_names[i];
    uint32_t start = tracer->kernel->dynamic_start + name->offset;
    TES_PUSH(tracer->arena, &named,
             (tes_emu_part_t){name->name, start, start + name->bytes, start, true,
                              name->shape.rank ? name->shape : in_bytes(name->bytes)});
  }
  if (named.count) qsort(named.items, named.count, sizeof *named.items, compare_parts);
  uint32_t end = 0;
  for (size_t i = 0; i < named.count; i++) {
    if (named.items[i].start < end || named.items[i].end <= named.items[i].start) continue;
    add_gap(tracer, end, named.items[i].start);
    TES_PUSH(tracer->arena, &tracer->parts, named.items[i]);
    end = named.items[i].end;
  }
  add_gap(tracer, end, tracer->cluster->shared_end + TES_EMU_SHARED_SLACK);
}

const tes_emu_part_t* tes_emu_part_at(const tes_emu_tracer_t* tracer, uint32_t offset) {
  const tes_emu_part_t* part = tracer->parts.items;
  while (part->end <= offset) part++;
  return part;
}

// --- Objects and events --------------------------------------------------------------------------

tes_trace_t* tes_emu_new_trace(const tes_emu_tracer_t* tracer, tes_arena_t* arena) {
  tes_trace_t* trace = tes_trace_create(arena);
  // It is full, so a further site makes the trace a copy of its own.
  trace->sites.items = tracer->sites.items;
  trace->sites.count = trace->sites.capacity = tracer->sites.count;
  return trace;
}

// The tracer follows what is unwritten by itself, so to the verifier everything starts written.
tes_id_t tes_emu_add_array(tes_trace_t* trace, const tes_emu_allocation_t* allocation) {
  return tes_trace_buffer(
      trace, (tes_trace_buffer_t){allocation->array->name, "global memory",
                                  .shape = allocation->array->shape, .starts_written = true});
}

tes_id_t tes_emu_array_buffer(const tes_emu_tracer_t* tracer, tes_emu_allocation_t* allocation) {
  if (!allocation->buffer) allocation->buffer = tes_emu_add_array(tracer->trace, allocation);
  return allocation->buffer;
}

const tes_emu_ids_t* tes_emu_regions(tes_emu_tracer_t* tracer, const tes_emu_run_t* runs,
                                     size_t count) {
  tes_emu_ids_t* regions = &tracer->scratch_regions;
  regions->count = 0;
  for (uint64_t done = 0; count;) {
    uint64_t start = TES_MAX(runs->start, done);
    uint64_t base = 0;
    tes_id_t buffer = 0;
    if (tes_emu_is_global_key(start)) {
      tes_emu_allocation_t* allocation = tes_emu_allocation_at(tracer, start);
      buffer = tes_emu_array_buffer(tracer, allocation);
      base = allocation->array->address;
      done = base + allocation->size;
    } else {
      uint64_t room = start >> TES_EMU_RANK_SHIFT << TES_EMU_RANK_SHIFT;
      const tes_emu_part_t* part = tes_emu_part_at(tracer, (uint32_t)(start - room));
      buffer = tracer->rooms[start >> TES_EMU_RANK_SHIFT].first_buffer +
               (tes_id_t)(part - tracer->parts.items);
      base = room + part->base;
      done = room + part->end;
    }
    size_t whole = 0;
    while (start == runs->start && whole < count && runs[whole].end <= done) whole++;
    tes_emu_run_t cut = {start, TES_MIN(runs->end, done)};
    tes_emu_runs_fit(tracer->trace, buffer, base, whole ? runs : &cut, TES_MAX(whole, 1),
                     tracer->arena, regions);
    size_t passed = whole ? whole : runs->end <= done;
    if (passed) done = 0;
    runs += passed;
    count -= passed;
  }
  return regions;
}

static int64_t count_bytes(const tes_emu_tracer_t* tracer) {
  int64_t bytes = tes_trace_cost(tracer->trace) +
                  (int64_t)(2 * tracer->claims.count * sizeof *tracer->claims.items);
  for (size_t i = 0; i < tracer->allocation_count; i++) {
    bytes += tes_emu_shadow_cost(&tracer->allocations[i].shadow);
  }
  return bytes;
}

void tes_emu_emit(const tes_emu_step_t* step, tes_event_t event) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  event.lane = step->warp->id;
  event.site = tes_emu_site(step);
  tes_trace_add(tracer->trace, event);
  if (++tracer->emitted % 256 || tracer->is_stopped) return;
  int64_t budget = tracer->tracing->max_memory;
  if (tracer->trace->events.count < TES_MAX_EVENTS && count_bytes(tracer) <= budget) return;
  tes_emu_report_as(step, TES_VERDICT_INCONCLUSIVE,
                    "the trace has outgrown its budget of %s here; raise --max-memory",
                    tes_format_bytes(tracer->trace->arena, budget));
}

// --- Faults --------------------------------------------------------------------------------------

void tes_emu_add_fault(const tes_emu_step_t* step, tes_emu_fault_t fault, tes_id_t buffer) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  const tes_ptx_instruction_t* first = tracer->kernel->instructions.items;
  tes_trace_fault(
      tracer->trace,
      (tes_fault_t){fault.kind, fault.text, step->warp->id, tes_emu_site(step), .buffer = buffer,
                    .use_site = fault.other ? tracer->records[fault.other - first].site : 0,
                    .use_text = fault.remedy});
  tracer->is_stopped |= fault.ends_launch;
}

void tes_emu_trace_fault(const tes_emu_step_t* step, tes_emu_fault_t fault) {
  tes_emu_add_fault(step, fault, 0);
}

tes_emu_outcome_t tes_emu_fail_on_flaw(const tes_emu_step_t* step, tes_emu_mark_t mark,
                                       const char* what) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_trace_t* trace = tracer->trace;
  const tes_emu_flaw_t* flaw = tes_emu_flaw_of(&tracer->flaws, mark);
  tes_id_t origin = flaw->loc.file ? tes_trace_site(trace, flaw->loc) : 0;
  tes_fault_t fault = {.lane = step->warp->id};
  if (flaw->kind == TES_EMU_UNKNOWN) {
    fault.kind = TES_VERDICT_INCONCLUSIVE;
    fault.text = tes_format(trace->arena, "%s here depends on %s", what, flaw->text);
    fault.site = tes_emu_site(step);
    fault.use_site = origin;
    fault.use_text = "that comes from here";
  } else {
    fault.kind = TES_VERDICT_UNINIT;
    fault.text =
        tes_format(trace->arena, "this reads bytes of %s that nothing has written", flaw->text);
    fault.site = origin;
    fault.buffer =
        tes_trace_buffer(trace, (tes_trace_buffer_t){flaw->text, "", .starts_written = true});
    fault.use_site = tes_emu_site(step);
    fault.use_text = tes_format(trace->arena, "the value decides %s here", what);
  }
  tes_trace_fault(trace, fault);
  tracer->is_stopped = true;
  return TES_EMU_FAULT;
}

void tes_emu_trace_assume(const tes_emu_step_t* step, const char* text) {
  tes_trace_t* trace = tes_emu_tracer(step)->trace;
  tes_id_t site = tes_emu_site(step);
  for (size_t i = 0; i < trace->assumptions.count; i++) {
    if (trace->assumptions.items[i].name == text) return;
  }
  TES_PUSH(trace->arena, &trace->assumptions, (tes_assumption_t){site, text});
}

// --- A cluster's beginning and end ---------------------------------------------------------------

static void begin_block(tes_emu_tracer_t* tracer, const tes_emu_block_t* block) {
  const tes_emu_cluster_t* cluster = tracer->cluster;
  tes_trace_t* trace = tracer->trace;
  tes_emu_room_t* room = &tracer->rooms[block->rank];
  room->name = tes_emu_block_name(trace->arena, block->id);
  room->scope = tes_trace_scope(
      trace, (tes_scope_t){.lane = block->warps->id, .lane_count = (int)cluster->warps_per_block});
  room->first_buffer = (tes_id_t)trace->buffers.count;
  for (size_t i = 0; i < tracer->parts.count; i++) {
    const tes_emu_part_t* part = &tracer->parts.items[i];
    bool is_in_bytes = part->shape.dtype == TES_U8 && part->shape.rank == 1;
    tes_trace_buffer(
        trace, (tes_trace_buffer_t){part->name, is_in_bytes ? "shared bytes" : "shared memory",
                                    room->name, part->shape, room->scope, .starts_written = true});
  }
  for (uint32_t i = 0; i < cluster->warps_per_block; i++) {
    tes_id_t lane =
        tes_trace_lane(trace, tes_format(trace->arena, "warp %u of %s", i, room->name), 0);
    trace->lanes.items[lane].is_warp = true;
    tes_trace_add(trace, (tes_event_t){TES_EVENT_ENTER, .lane = lane, .scope = room->scope});
  }
}

void tes_emu_begin_trace(tes_emu_tracer_t* tracer) {
  tracer->trace = tes_emu_new_trace(tracer, tracer->cluster->records);
  tracer->generation++;
  for (uint32_t rank = 0; rank < tracer->cluster->block_count; rank++) {
    begin_block(tracer, &tracer->cluster->blocks[rank]);
  }
}

void tes_emu_trace_exit(tes_emu_cluster_t* cluster, tes_emu_warp_t* warp) {
  tes_emu_tracer_t* tracer = cluster->observer_state;
  tes_emu_flush(tracer, warp);
  tes_trace_add(tracer->trace, (tes_event_t){TES_EVENT_EXIT, .lane = warp->id,
                                             .site = tracer->lanes[warp->id].last_site,
                                             .scope = tracer->rooms[warp->block->rank].scope});
}

// The strand that waits on an mbarrier, or else the first.
static tes_emu_step_t find_wait(const tes_emu_tracer_t* tracer, tes_emu_warp_t* warp) {
  for (uint32_t i = 0; i < warp->now.strand_count; i++) {
    tes_emu_step_t step = tes_emu_waiting_step(tracer->cluster, warp, i);
    if (tes_emu_plan(&step)->nature.role == TES_EMU_ROLE_WAIT) return step;
  }
  return tes_emu_waiting_step(tracer->cluster, warp, 0);
}

// The verifier explains a deadlock at barriers. It knows nothing of registers, or of threads that
// fail to meet within a warp or a warpgroup.
static void explain_standstill(const tes_emu_tracer_t* tracer) {
  tes_emu_cluster_t* cluster = tracer->cluster;
  tes_emu_warp_t* culprit = NULL;
  bool is_at_barrier = false;
  for (tes_emu_warp_t* warp = cluster->warps; warp < cluster->warps + cluster->warp_count; warp++) {
    if (!warp->now.live) continue;
    tes_emu_step_t step = find_wait(tracer, warp);
    if (warp->now.awaited) tes_emu_trace_pass(&step, warp->now.awaited, warp->now.awaited_parity);
    is_at_barrier |=
        warp->now.awaited || warp->now.is_at_barrier || warp->now.is_at_cluster_barrier;
    if (!culprit || (warp->now.awaited_registers && !culprit->now.awaited_registers)) {
      culprit = warp;
    }
  }
  if (!culprit || (is_at_barrier && !culprit->now.awaited_registers)) return;
  tes_emu_step_t step = find_wait(tracer, culprit);
  tes_emu_report_as(&step, TES_VERDICT_DEADLOCK, "deadlock: a warp %s",
                    tes_emu_describe_wait(cluster, culprit));
}

void tes_emu_end_trace(tes_emu_tracer_t* tracer) {
  tes_emu_cluster_t* cluster = tracer->cluster;
  for (uint32_t id = 0; id < cluster->warp_count; id++) tes_emu_flush(tracer, &cluster->warps[id]);
  if (!tracer->is_stopped && !tracer->has_new_wish && !tracer->missing) explain_standstill(tracer);
  for (uint32_t id = 0; id < cluster->warp_count; id++) {
    if (!cluster->warps[id].now.live && !tracer->is_stopped) continue;
    tracer->trace->lanes.items[id].end = tracer->is_stopped ? TES_LANE_STOPPED : TES_LANE_BLOCKED;
  }
  if (!tracer->has_unfenced_copies) return;
  TES_PUSH(tracer->trace->arena, &tracer->trace->assumptions,
           (tes_assumption_t){0,
                              "what cp.async has written reaches wgmma and TMA with no proxy "
                              "fence, as Triton takes for granted; ptxas adds none"});
}
