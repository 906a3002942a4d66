// The tracer's view of memory: a mark for every byte, and values only where control needs them.

#include <inttypes.h>
#include <string.h>

#include "src/emulator/tracing/tracer.h"

enum { SHARED, GLOBAL, LOCAL };

tes_emu_extent_t tes_emu_shared_extent(const tes_emu_tracer_t* tracer, tes_emu_block_t* block,
                                       uint32_t offset, uint64_t size) {
  return (tes_emu_extent_t){&tracer->rooms[block->rank].shadow, offset, size,
                            tes_emu_shared_key(block, offset), .block = block};
}

// An address a little below an allocation has the number of the one before.
static tes_emu_outcome_t fail_outside(const tes_emu_step_t* step, uint64_t address, uint64_t size) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  uint64_t nearest = address + ((uint64_t)1 << (TES_EMU_HEAP_SHIFT - 1));
  uint64_t number = (nearest >> TES_EMU_HEAP_SHIFT) - 1;
  if (number >= tracer->allocation_count || !tracer->allocations[number].array) {
    return TES_EMU_FAIL(step, "this access is out of bounds: 0x%" PRIx64 " is in no array",
                        address);
  }
  tes_emu_allocation_t* allocation = &tracer->allocations[number];
  const tes_emu_array_t* array = allocation->array;
  const char* text =
      tes_format(tracer->trace->arena,
                 "this access is out of bounds: it takes %" PRIu64 " bytes at byte %" PRId64
                 " of %s (%s), which has %" PRIu64,
                 size, (int64_t)(address - array->address), array->name,
                 tes_shape_format(tracer->trace->arena, &array->shape), allocation->size);
  tes_emu_add_fault(step, (tes_emu_fault_t){TES_VERDICT_BOUNDS, text, .ends_launch = true},
                    tes_emu_array_buffer(tracer, allocation));
  return TES_EMU_FAULT;
}

tes_emu_outcome_t tes_emu_locate_global(const tes_emu_step_t* step, uint64_t address, uint64_t size,
                                        uint32_t alignment, tes_emu_extent_t* out_extent) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  uint64_t number = (address >> TES_EMU_HEAP_SHIFT) - 1;
  uint64_t offset = tes_emu_heap_offset(address);
  if (number >= tracer->allocation_count) return fail_outside(step, address, size);
  tes_emu_allocation_t* allocation = &tracer->allocations[number];
  if (offset >= allocation->size || size > allocation->size - offset) {
    return fail_outside(step, address, size);
  }
  *out_extent = (tes_emu_extent_t){&allocation->shadow, offset, size, address, allocation, NULL};
  return tes_emu_check_alignment(step, address, alignment);
}

tes_emu_outcome_t tes_emu_locate(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                                 uint64_t address, uint32_t size, tes_emu_extent_t* out_extent) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_ptx_space_t found = tes_emu_resolve_space(space, address);
  if (found == TES_PTX_GLOBAL) {
    return tes_emu_locate_global(step, address, size, TES_MIN(size, 64), out_extent);
  }
  if (found == TES_PTX_SHARED || found == TES_PTX_CLUSTER) {
    tes_emu_shared_t place;
    TES_EMU_TRY(tes_emu_find_shared(step, space, address, size, size, &place));
    *out_extent = tes_emu_shared_extent(tracer, place.block, place.offset, size);
    return TES_EMU_DONE;
  }
  bool loads = tes_emu_plan(step)->nature.role == TES_EMU_ROLE_LOAD;
  if (!tes_emu_touch(step, thread, space, address, size, loads ? TES_EMU_LOAD : TES_EMU_STORE)) {
    return TES_EMU_FAULT;
  }
  *out_extent = (tes_emu_extent_t){
      found == TES_PTX_LOCAL ? &tes_emu_lane(step)->local : NULL,
      (uint64_t)thread * tracer->kernel->local_bytes + (uint32_t)address, size, .key = 0};
  return TES_EMU_DONE;
}

static const char* name_at(const tes_emu_tracer_t* tracer, const tes_emu_extent_t* extent,
                           uint64_t at) {
  if (extent->allocation) return extent->allocation->array->name;
  return extent->block ? tes_emu_part_at(tracer, (uint32_t)(extent->offset + at))->name
                       : "local memory";
}

tes_emu_mark_t tes_emu_unknown(const tes_emu_step_t* step, const char* text) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  return tes_emu_flaws_make(&tracer->flaws, TES_EMU_UNKNOWN,
                            &tracer->sites.items[tes_emu_site(step)], text);
}

tes_emu_mark_t tes_emu_read_mark(const tes_emu_step_t* step, const tes_emu_extent_t* extent,
                                 uint64_t at) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  tes_emu_mark_t mark = tes_emu_shadow_worst(extent->shadow, extent->offset + at, 1);
  if (!tes_emu_mark_is(mark, TES_EMU_UNWRITTEN)) {
    return tes_emu_is_flaw(mark) ? mark : TES_EMU_GIVEN;
  }
  return tes_emu_flaws_make(&tracer->flaws, TES_EMU_POISONED,
                            &tracer->sites.items[tes_emu_site(step)], name_at(tracer, extent, at));
}

// Where an extent is among all of its kind of memory, alike in every block and thread.
static tes_emu_run_t find_span(const tes_emu_tracer_t* tracer, const tes_emu_extent_t* extent,
                               int* out_kind) {
  *out_kind = extent->allocation ? GLOBAL : extent->block ? SHARED : LOCAL;
  const uint64_t starts[] = {[SHARED] = extent->offset,
                             [GLOBAL] = extent->key,
                             [LOCAL] = extent->offset % TES_MAX(tracer->kernel->local_bytes, 1)};
  return (tes_emu_run_t){starts[*out_kind], starts[*out_kind] + extent->size};
}

static void note_skipped(const tes_emu_step_t* step, const tes_emu_extent_t* extent) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  int kind = 0;
  tes_emu_run_t span = find_span(tracer, extent, &kind);
  tes_emu_run_t* hull = &tracer->records[tes_emu_index(step)].skipped[kind];
  *hull = (tes_emu_run_t){hull->end ? TES_MIN(hull->start, span.start) : span.start,
                          TES_MAX(hull->end, span.end)};
}

void tes_emu_write_mark(const tes_emu_step_t* step, const tes_emu_extent_t* extent, uint64_t at,
                        uint64_t size, tes_emu_mark_t flaw) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  bool is_computed = tes_emu_plan(step)->is_computed;
  if (!is_computed) note_skipped(step, extent);
  tes_emu_mark_t sound = is_computed ? TES_EMU_COMPUTED : TES_EMU_SKIPPED;
  tes_emu_shadow_set(extent->shadow, extent->offset + at, size, flaw ? flaw : sound);
  if (extent->allocation) {
    extent->allocation->has_flaws |= flaw != TES_EMU_GIVEN;
    extent->allocation->version++;
  } else if (extent->block && tracer->has_stamps) {
    uint32_t* versions = tracer->rooms[extent->block->rank].versions;
    uint64_t start = extent->offset + at;
    for (uint64_t word = start / 4; 4 * word < start + size; word++) versions[word]++;
  }
}

static tes_emu_outcome_t wish_for_writers(const tes_emu_step_t* step, tes_emu_extent_t extent) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  int kind = 0;
  tes_emu_run_t span = find_span(tracer, &extent, &kind);
  for (uint32_t i = 0; i < tracer->kernel->instructions.count; i++) {
    const tes_emu_run_t* hull = &tracer->records[i].skipped[kind];
    if (hull->start < span.end && span.start < hull->end) {
      tes_emu_wish(tracer, i, TES_EMU_WISH_VALUE);
    }
  }
  return TES_EMU_FAULT;
}

tes_emu_outcome_t tes_emu_require_values(const tes_emu_step_t* step,
                                         const tes_emu_extent_t* extent) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  uint64_t limit = extent->offset + extent->size;
  for (uint64_t at = extent->offset; extent->shadow && at < limit;) {
    tes_emu_mark_t mark = tes_emu_shadow_run(extent->shadow, at, limit, &at);
    if (mark == TES_EMU_SKIPPED) return wish_for_writers(step, *extent);
    if (mark != TES_EMU_GIVEN || !extent->allocation) continue;
    tes_emu_array_t* array = extent->allocation->array;
    if (!array->steers) {
      array->steers = tes_arena_copy(tracer->diag->arena, &tracer->sites.items[tes_emu_site(step)],
                                     sizeof *array->steers);
    }
    if (extent->allocation->given) continue;
    tracer->missing = extent->allocation;
    return TES_EMU_FAULT;
  }
  return TES_EMU_DONE;
}

uint8_t* tes_emu_values_at(tes_emu_tracer_t* tracer, const tes_emu_extent_t* extent, bool writes) {
  tes_emu_allocation_t* allocation = extent->allocation;
  if (!allocation) return extent->block->shared + extent->offset;
  if (!allocation->own && (writes || !allocation->given)) {
    allocation->own = tes_arena_alloc(tracer->attempt, allocation->size);
    if (allocation->given) memcpy(allocation->own, allocation->given, allocation->size);
  }
  return (allocation->own ? allocation->own : (uint8_t*)allocation->given) + extent->offset;
}

uint64_t tes_emu_stamp_at(const tes_emu_step_t* step, const tes_emu_extent_t* extent) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  if (!extent->key) return tes_emu_mix(4, ++tracer->unique);
  uint64_t stamp = tes_emu_mix(tes_emu_mix(5, extent->key), extent->size);
  if (extent->allocation) return tes_emu_mix(stamp, extent->allocation->version);
  const uint32_t* versions = tracer->rooms[extent->block->rank].versions;
  for (uint64_t word = extent->offset / 4; 4 * word < extent->offset + extent->size; word++) {
    stamp = tes_emu_mix(stamp, versions[word]);
  }
  return stamp;
}

// Reads that were left out before the first write make the attempt void.
bool tes_emu_is_watched(tes_emu_tracer_t* tracer, tes_emu_allocation_t* allocation, bool writes) {
  if (writes && !allocation->is_written) {
    allocation->is_written = true;
    tracer->has_new_wish |= allocation->was_read;
  }
  allocation->was_read |= !writes;
  return allocation->is_written;
}
