// Events for mbarriers and for plain barriers. Each initialisation of an mbarrier is a new
// semaphore, and so is each meeting at a plain barrier, whose number of warps may change from one
// to the next.

#include "src/emulator/tracing/tracer.h"

static tes_id_t* id_of(const tes_emu_tracer_t* tracer, const tes_emu_mbarrier_t* mbarrier) {
  return &tracer->rooms[mbarrier->rank]
              .mbarriers[mbarrier - tracer->cluster->blocks[mbarrier->rank].mbarriers];
}

tes_id_t tes_emu_mbarrier_id(const tes_emu_tracer_t* tracer, const tes_emu_mbarrier_t* mbarrier) {
  return *id_of(tracer, mbarrier);
}

const char* tes_emu_trace_name_mbarrier(const tes_emu_step_t* step, uint32_t rank,
                                        uint32_t address) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_arena_t* arena = tracer->trace->arena;
  const tes_emu_part_t* part = tes_emu_part_at(tracer, address);
  uint32_t offset = address - part->base;
  const char* name = !part->is_named ? tes_format(arena, "the mbarrier at shared[%u]", offset)
                     : part->end - part->start == 8
                         ? part->name
                         : tes_format(arena, "%s[%u]", part->name, offset / 8);
  if (tracer->cluster->block_count == 1) return name;
  return tes_format(arena, "%s of %s", name, tracer->rooms[rank].name);
}

// As a store, it is also ordered against what else those bytes are used for. What they held is
// lost.
void tes_emu_trace_initialise(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier,
                              uint32_t count) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_block_t* block = step->warp->block;
  tes_emu_extent_t bytes = tes_emu_shared_extent(tracer, block, mbarrier->address, 8);
  tes_emu_write_mark(step, &bytes, 0, bytes.size, tracer->unwritten);
  const tes_emu_ids_t* regions =
      tes_emu_regions(tracer, &(tes_emu_run_t){bytes.key, bytes.key + bytes.size}, 1);
  for (size_t i = 0; i < regions->count; i++) {
    tes_emu_emit(step, (tes_event_t){TES_EVENT_STORE, .target = regions->items[i]});
  }
  if (!count) return;
  const char* name = tes_emu_trace_name_mbarrier(step, mbarrier->rank, mbarrier->address);
  *id_of(tracer, mbarrier) = tes_trace_semaphore(
      tracer->trace, (tes_semaphore_t){name, TES_SEMAPHORE_MBARRIER, block->warps->id,
                                       tracer->rooms[block->rank].scope, .arrivals = (int)count});
}

// The arrivals of a warp's threads on one mbarrier become one event.
void tes_emu_trace_signal(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier,
                          int64_t bytes, uint32_t arrivals) {
  tes_trace_t* trace = tes_emu_tracer(step)->trace;
  tes_id_t id = tes_emu_mbarrier_id(tes_emu_tracer(step), mbarrier);
  tes_event_t* last = &trace->events.items[trace->events.count - 1];
  if (!arrivals) {
    tes_emu_emit(step, (tes_event_t){TES_EVENT_EXPECT, .semaphore = id, .amount = bytes});
  } else if (last->kind == TES_EVENT_ARRIVE && last->semaphore == id && mbarrier->barrier.arrived &&
             last->lane == step->warp->id && last->site == tes_emu_site(step)) {
    last->more_arrivals += arrivals;
    last->amount += bytes;
  } else {
    tes_emu_emit(step, (tes_event_t){TES_EVENT_ARRIVE, .semaphore = id,
                                     .more_arrivals = arrivals - 1, .amount = bytes});
  }
}

void tes_emu_trace_pass(const tes_emu_step_t* step, const tes_emu_mbarrier_t* mbarrier,
                        uint32_t parity) {
  tes_emu_pass_probes(step);
  tes_emu_emit(step,
               (tes_event_t){TES_EVENT_PHASE_WAIT, .amount = parity,
                             .semaphore = tes_emu_mbarrier_id(tes_emu_tracer(step), mbarrier)});
}

void tes_emu_spare_mbarriers(const tes_emu_step_t* step, tes_emu_run_t keys, bool writes) {
  const tes_emu_block_t* block = &step->cluster->blocks[keys.start >> TES_EMU_RANK_SHIFT];
  for (uint32_t i = 0; i < block->mbarrier_count; i++) {
    const tes_emu_mbarrier_t* mbarrier = &block->mbarriers[i];
    uint64_t key = tes_emu_shared_key(block, mbarrier->address);
    if (!mbarrier->count || keys.end <= key || key + 8 <= keys.start) continue;
    tes_emu_report(step, "this %s %s, which has not been invalidated",
                   writes ? "writes over" : "reads the bytes of",
                   tes_emu_trace_name_mbarrier(step, mbarrier->rank, mbarrier->address));
    return;
  }
}

static tes_emu_meeting_t* meeting_at(const tes_emu_step_t* step, uint32_t barrier) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  return barrier == TES_EMU_CLUSTER_BARRIER
             ? &tracer->meeting
             : &tracer->rooms[step->warp->block->rank].meetings[barrier];
}

void tes_emu_trace_arrive(const tes_emu_step_t* step, uint32_t barrier, uint32_t warps) {
  static const char* const names[] = {"barrier 0",
                                      "barrier 1",
                                      "barrier 2",
                                      "barrier 3",
                                      "barrier 4",
                                      "barrier 5",
                                      "barrier 6",
                                      "barrier 7",
                                      "barrier 8",
                                      "barrier 9",
                                      "barrier 10",
                                      "barrier 11",
                                      "barrier 12",
                                      "barrier 13",
                                      "barrier 14",
                                      "barrier 15",
                                      "the cluster's barrier"};
  tes_trace_t* trace = tes_emu_tracer(step)->trace;
  tes_emu_meeting_t* meeting = meeting_at(step, barrier);
  if (!meeting->semaphore) {
    meeting->semaphore = tes_trace_semaphore(
        trace, (tes_semaphore_t){names[barrier], TES_SEMAPHORE_MBARRIER, step->warp->id,
                                 .is_meeting = true, .follows = meeting->previous});
  }
  meeting->arrivals++;
  trace->semaphores.items[meeting->semaphore].arrivals = (int)warps;
  tes_emu_lane(step)->meetings[barrier] = meeting->semaphore;
  tes_emu_emit(step, (tes_event_t){TES_EVENT_ARRIVE, .semaphore = meeting->semaphore});
}

void tes_emu_trace_await(const tes_emu_step_t* step, uint32_t barrier) {
  tes_emu_emit(step, (tes_event_t){TES_EVENT_PHASE_WAIT,
                                   .semaphore = tes_emu_lane(step)->meetings[barrier]});
}

// Warps that have exited meanwhile are no longer needed.
void tes_emu_trace_end_meeting(const tes_emu_step_t* step, uint32_t barrier) {
  tes_emu_meeting_t* meeting = meeting_at(step, barrier);
  tes_emu_tracer(step)->trace->semaphores.items[meeting->semaphore].arrivals = meeting->arrivals;
  *meeting = (tes_emu_meeting_t){.previous = meeting->semaphore};
}
