// An mbarrier's state is kept beside shared memory, under its address, and not in its eight bytes.
// A box moves in pieces of 16 bytes, the unit that a swizzle permutes.

#include "src/emulator/core/transfer.h"

#include <inttypes.h>
#include <string.h>

#include "src/emulator/core/layout.h"
#include "src/emulator/core/scope.h"

enum { MAX_COUNT = (1 << 20) - 1 };

static tes_emu_mbarrier_t* mbarrier_at(tes_emu_shared_t place) {
  for (uint32_t i = 0; i < place.block->mbarrier_count; i++) {
    if (place.block->mbarriers[i].address == place.offset) return &place.block->mbarriers[i];
  }
  return NULL;
}

tes_emu_outcome_t tes_emu_find_mbarrier(const tes_emu_step_t* step, tes_emu_shared_t place,
                                        tes_emu_mbarrier_t** out_mbarrier) {
  tes_emu_mbarrier_t* mbarrier = mbarrier_at(place);
  if (!mbarrier || !mbarrier->count) {
    return TES_EMU_FAIL(step, "no mbarrier has been initialised at shared byte %u", place.offset);
  }
  if (step->cluster->is_strict && step->warp->clock[mbarrier->init_agent] < mbarrier->init_time) {
    return TES_EMU_FAIL(step,
                        "race: the mbarrier at shared byte %u may not be initialised yet; a "
                        "barrier must come between its mbarrier.init and this",
                        place.offset);
  }
  *out_mbarrier = mbarrier;
  return TES_EMU_DONE;
}

static tes_emu_mbarrier_t* add_mbarrier(const tes_emu_cluster_t* cluster, tes_emu_shared_t place) {
  tes_emu_block_t* block = place.block;
  uint32_t index = block->mbarrier_count++;
  tes_emu_mbarrier_t* mbarrier = &block->mbarriers[index];
  mbarrier->address = place.offset;
  mbarrier->copies_started = 0;
  mbarrier->agent =
      TES_EMU_AGENTS_PER_WARP * cluster->warp_count + block->rank * TES_EMU_MAX_MBARRIERS + index;
  return mbarrier;
}

tes_emu_outcome_t tes_emu_init_mbarrier(const tes_emu_step_t* step, tes_emu_shared_t place,
                                        uint32_t count) {
  tes_emu_mbarrier_t* mbarrier = mbarrier_at(place);
  if (count > MAX_COUNT) {
    return TES_EMU_FAIL(step, "an mbarrier's count is %u; the limit is %d", count, MAX_COUNT);
  }
  if (!mbarrier && place.block->mbarrier_count == TES_EMU_MAX_MBARRIERS) {
    return TES_EMU_FAIL(step, "the emulator holds %d mbarriers a block", TES_EMU_MAX_MBARRIERS);
  }
  if (!mbarrier) mbarrier = add_mbarrier(step->cluster, place);
  tes_emu_reset_barrier(step->cluster, &mbarrier->barrier);
  mbarrier->count = count;
  mbarrier->bytes_expected = 0;
  mbarrier->init_agent = tes_emu_agent(step->warp, TES_EMU_THREADS);
  mbarrier->init_time = tes_emu_now(step->warp);
  if (place.block->histories) {
    uint16_t* taken = &place.block->histories[place.offset / 16].mbarrier_bytes;
    uint16_t bytes = (uint16_t)(0xff << place.offset % 16);
    *taken = count ? *taken | bytes : *taken & ~bytes;
  }
  return TES_EMU_DONE;
}

tes_emu_outcome_t tes_emu_signal(const tes_emu_step_t* step, tes_emu_mbarrier_t* mbarrier,
                                 int64_t bytes, uint32_t arrivals) {
  tes_emu_barrier_t* barrier = &mbarrier->barrier;
  mbarrier->bytes_expected += bytes;
  if (mbarrier->bytes_expected > MAX_COUNT || mbarrier->bytes_expected < -MAX_COUNT) {
    return TES_EMU_FAIL(step, "an mbarrier expects %" PRId64 " bytes; the limit is %d either way",
                        mbarrier->bytes_expected, MAX_COUNT);
  }
  if (arrivals > mbarrier->count - barrier->arrived) {
    return TES_EMU_FAIL(step,
                        "too many arrivals: the mbarrier at shared byte %u has had %u of its %u in "
                        "this phase, and gets %u more",
                        mbarrier->address, barrier->arrived, mbarrier->count, arrivals);
  }
  barrier->arrived += arrivals;
  if (barrier->arrived == mbarrier->count && !mbarrier->bytes_expected) {
    tes_emu_end_phase(step->cluster, barrier);
  }
  step->cluster->stalls = 0;
  return TES_EMU_DONE;
}

// The global address of the tensor's row that holds row `row` of the box; false past an edge.
static bool find_row(const tes_emu_copy_t* copy, uint32_t row, uint64_t* out_address) {
  const tes_emu_tensor_map_t* map = &copy->map;
  *out_address = map->base;
  for (int d = 1; d < map->rank; d++) {
    uint64_t index = (uint64_t)((int64_t)copy->corner[d] + row % map->box[d]);
    if (index >= map->sizes[d]) return false;
    *out_address += index * map->strides[d];
    row /= map->box[d];
  }
  return true;
}

// Moves the 16 bytes at `offset` in the box. The corner is 16-aligned, so only the end of them can
// be past an edge.
static tes_emu_outcome_t move_piece(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                    uint32_t offset, bool is_load) {
  const tes_emu_tensor_map_t* map = &copy->map;
  uint32_t row_bytes = map->box[0] * map->element_bytes;
  uint8_t* shared = copy->block->shared + tes_emu_swizzle(copy->shared + offset, map->swizzle);
  uint64_t column = (uint64_t)((int64_t)copy->corner[0] * map->element_bytes + offset % row_bytes);
  uint64_t end = map->sizes[0] * map->element_bytes;
  uint64_t row = 0;
  if (is_load) memset(shared, map->fill, 16);
  if (column >= end || !find_row(copy, offset / row_bytes, &row)) return TES_EMU_DONE;
  uint64_t size = TES_MIN(16, end - column);
  uint8_t* global = tes_emu_find_global(step, row + column, size, 16);
  if (!global) return TES_EMU_FAULT;
  TES_EMU_TRY(tes_emu_track_global(step, row + column, (uint32_t)size, !is_load, !is_load));
  memcpy(is_load ? shared : global, is_load ? global : shared, size);
  return TES_EMU_DONE;
}

static tes_emu_step_t step_of(tes_emu_cluster_t* cluster, const tes_emu_copy_t* copy) {
  return (tes_emu_step_t){.cluster = cluster, .warp = copy->warp, .instruction = copy->instruction};
}

tes_emu_outcome_t tes_emu_move_box(tes_emu_cluster_t* cluster, const tes_emu_copy_t* copy,
                                   bool is_load) {
  tes_emu_step_t step = step_of(cluster, copy);
  for (uint32_t offset = 0; offset < copy->bytes; offset += 16) {
    TES_EMU_TRY(move_piece(&step, copy, offset, is_load));
  }
  return TES_EMU_DONE;
}

tes_emu_outcome_t tes_emu_finish_load(tes_emu_cluster_t* cluster) {
  tes_emu_copies_t* loads = &cluster->loads;
  tes_emu_copy_t copy = loads->items[0];
  memmove(loads->items, loads->items + 1, --loads->count * sizeof copy);
  tes_emu_step_t step = step_of(cluster, &copy);
  if (cluster->is_strict && (!copy.block->live_warps || !copy.mbarrier->count)) {
    return TES_EMU_FAIL(&step, "this TMA load is still running when its %s; wait for it first",
                        copy.mbarrier->count ? "block exits" : "mbarrier is invalidated");
  }
  TES_EMU_TRY(tes_emu_move_box(cluster, &copy, true));
  copy.mbarrier->barrier.gathering[copy.mbarrier->agent] = copy.ticket;
  return tes_emu_signal(&step, copy.mbarrier, -(int64_t)copy.bytes, 0);
}
