// Checks that a proxy fence comes between a plain store and a TMA copy or a wgmma that reads it.
//
// The fence may be anywhere on the way from one to the other, which the core's vector clocks tell.
// Two accesses that are not ordered at all are a race, and the verifier's to find.

#include <string.h>

#include "src/emulator/tracing/tracer.h"

enum { WORD = 4, PAGE = TES_EMU_PAGE_BYTES };

uint32_t tes_emu_add_writer(const tes_emu_step_t* step, bool is_copy) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  TES_PUSH(tracer->trace->arena, &tracer->writers,
           (tes_emu_writer_t){step->warp->id, is_copy ? UINT32_MAX : tes_emu_now(step->warp),
                              tes_emu_index(step), is_copy, false});
  return (uint32_t)tracer->writers.count;
}

static uint32_t offset_of(uint64_t key) { return key & ((1U << TES_EMU_RANK_SHIFT) - 1); }

void tes_emu_note_writer(tes_emu_tracer_t* tracer, tes_emu_run_t keys, uint32_t writer) {
  if (tes_emu_is_global_key(keys.start)) {
    tes_emu_allocation_t* allocation = tes_emu_allocation_at(tracer, keys.start);
    TES_PUSH(tracer->trace->arena, &allocation->stores, (tes_emu_global_store_t){keys, writer});
    return;
  }
  const tes_emu_room_t* room = &tracer->rooms[keys.start >> TES_EMU_RANK_SHIFT];
  uint32_t end = offset_of(keys.end);
  for (uint32_t at = offset_of(keys.start); at < end; at = at / PAGE * PAGE + PAGE) {
    uint32_t stop = TES_MIN(end, at / PAGE * PAGE + PAGE);
    bool* has_writers = &room->has_writers[at / PAGE];
    if (!writer && (!*has_writers || stop - at == PAGE)) {
      *has_writers = false;
      continue;
    }
    if (!*has_writers) memset(&room->writers[at / PAGE * PAGE / WORD], 0, PAGE);
    *has_writers = true;
    for (uint32_t word = at / WORD; word * WORD < stop; word++) room->writers[word] = writer;
  }
}

static void check(const tes_emu_step_t* step, uint32_t number, uint64_t key, const char* reader) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_writer_t* writer = &tracer->writers.items[number - 1];
  const uint32_t* known = &step->warp->clock[(size_t)TES_EMU_AGENTS_PER_WARP * writer->warp];
  bool is_global = tes_emu_is_global_key(key);
  if (writer->is_reported || known[TES_EMU_THREADS] < writer->time ||
      known[is_global ? TES_EMU_FENCED_GLOBAL : TES_EMU_FENCED] >= writer->time) {
    return;
  }
  writer->is_reported = true;
  if (writer->is_copy) {
    tracer->has_unfenced_copies = true;
    return;
  }
  tes_id_t region = tes_emu_regions(tracer, &(tes_emu_run_t){key, key + 1}, 1)->items[0];
  tes_id_t buffer = tracer->trace->regions.items[region].buffer;
  const char* text = tes_format(tracer->trace->arena,
                                "missing fence: this %s may read %s as it was before a store to it",
                                reader, tracer->trace->buffers.items[buffer].name);
  tes_emu_add_fault(
      step,
      (tes_emu_fault_t){
          TES_VERDICT_RACE, text, &tracer->kernel->instructions.items[writer->instruction],
          is_global ? "fence.proxy.async, for global memory, must come between this "
                      "store and that"
                    : "fence.proxy.async (commit_smem in Mosaic GPU) must come between "
                      "this store and that",
          false},
      buffer);
}

void tes_emu_require_fence(const tes_emu_step_t* step, tes_emu_run_t keys, const char* reader) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  if (tes_emu_is_global_key(keys.start)) {
    const tes_emu_allocation_t* allocation = tes_emu_allocation_at(tracer, keys.start);
    step->cluster->steps += allocation->stores.count / 64;
    for (size_t i = 0; i < allocation->stores.count; i++) {
      const tes_emu_global_store_t* store = &allocation->stores.items[i];
      if (store->run.start >= keys.end || keys.start >= store->run.end) continue;
      check(step, store->writer, keys.start, reader);
    }
    return;
  }
  const tes_emu_room_t* room = &tracer->rooms[keys.start >> TES_EMU_RANK_SHIFT];
  uint64_t base = keys.start - offset_of(keys.start);
  uint32_t end = offset_of(keys.end);
  uint32_t last = 0;
  for (uint32_t at = offset_of(keys.start); at < end; at = at / PAGE * PAGE + PAGE) {
    if (!room->has_writers[at / PAGE]) continue;
    uint32_t stop = TES_MIN(end, at / PAGE * PAGE + PAGE);
    for (uint32_t word = at / WORD; word * WORD < stop; word++) {
      if (room->writers[word] == last) continue;
      last = room->writers[word];
      if (last) check(step, last, base + (uint64_t)word * WORD, reader);
    }
  }
}
