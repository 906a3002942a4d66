// An mbarrier's state is kept beside shared memory, under its address, and not in its eight bytes.
// A box moves in pieces of 16 bytes, the unit that a swizzle permutes.

#include "src/emulator/core/transfer.h"

#include <inttypes.h>
#include <string.h>

#include "src/emulator/core/layout.h"
#include "src/emulator/core/observer.h"
#include "src/emulator/core/scope.h"

enum { MAX_COUNT = (1 << 20) - 1 };

static tes_emu_mbarrier_t* mbarrier_at(tes_emu_shared_t place) {
  for (uint32_t i = 0; i < place.block->mbarrier_count; i++) {
    if (place.block->mbarriers[i].address == place.offset) return &place.block->mbarriers[i];
  }
  return NULL;
}

static const char* name_mbarrier(const tes_emu_step_t* step, uint32_t rank, uint32_t address) {
  const tes_emu_cluster_t* cluster = step->cluster;
  return cluster->observer
             ? cluster->observer->name_mbarrier(step, rank, address)
             : tes_format(cluster->records, "the mbarrier at shared byte %u", address);
}

tes_emu_outcome_t tes_emu_find_mbarrier(const tes_emu_step_t* step, tes_emu_shared_t place,
                                        tes_emu_mbarrier_t** out_mbarrier) {
  tes_emu_mbarrier_t* mbarrier = mbarrier_at(place);
  if (!mbarrier || !mbarrier->count) {
    return TES_EMU_FAIL_AS(step, RACE, "%s has not been initialised",
                           name_mbarrier(step, place.block->rank, place.offset));
  }
  if (step->cluster->is_strict && step->warp->clock[mbarrier->init_agent] < mbarrier->init_time) {
    return TES_EMU_FAIL_AS(step, RACE,
                           "race: %s may not be initialised yet; a "
                           "barrier must come between its mbarrier.init and this",
                           name_mbarrier(step, mbarrier->rank, mbarrier->address));
  }
  *out_mbarrier = mbarrier;
  return TES_EMU_DONE;
}

static tes_emu_mbarrier_t* add_mbarrier(const tes_emu_cluster_t* cluster, tes_emu_shared_t place) {
  tes_emu_block_t* block = place.block;
  uint32_t index = block->mbarrier_count++;
  tes_emu_mbarrier_t* mbarrier = &block->mbarriers[index];
  if (!mbarrier->last_uses) {
    mbarrier->last_uses = TES_NEW_ARRAY(cluster->diag->arena, uint32_t, cluster->warp_count);
  }
  memset(mbarrier->last_uses, 0, cluster->warp_count * sizeof *mbarrier->last_uses);
  mbarrier->rank = block->rank;
  mbarrier->count = 0;
  mbarrier->address = place.offset;
  mbarrier->copies_started = 0;
  mbarrier->agent =
      TES_EMU_AGENTS_PER_WARP * cluster->warp_count + block->rank * TES_EMU_MAX_MBARRIERS + index;
  return mbarrier;
}

static tes_emu_outcome_t check_disuse(const tes_emu_step_t* step,
                                      const tes_emu_mbarrier_t* mbarrier) {
  const tes_emu_cluster_t* cluster = step->cluster;
  if (!cluster->is_strict) return TES_EMU_DONE;
  if (step->warp->clock[mbarrier->agent] < mbarrier->copies_started) {
    return TES_EMU_FAIL_AS(step, LEFTOVER,
                           "a TMA load may still be running when its mbarrier is invalidated here; "
                           "wait for it first");
  }
  for (uint32_t id = 0; id < cluster->warp_count; id++) {
    const tes_emu_warp_t* user = &cluster->warps[id];
    if (step->warp->clock[tes_emu_agent(user, TES_EMU_THREADS)] >= mbarrier->last_uses[id]) {
      continue;
    }
    return tes_emu_hazard(
        step, NULL, NULL, "race: this ends %s while %s may still use it; a barrier must come first",
        name_mbarrier(step, mbarrier->rank, mbarrier->address), tes_emu_warp_name(cluster, user));
  }
  return TES_EMU_DONE;
}

tes_emu_outcome_t tes_emu_init_mbarrier(const tes_emu_step_t* step, tes_emu_shared_t place,
                                        uint32_t count) {
  tes_emu_mbarrier_t* mbarrier = mbarrier_at(place);
  if (count > MAX_COUNT) {
    return TES_EMU_FAIL(step, "an mbarrier's count is %u; the limit is %d", count, MAX_COUNT);
  }
  if (!mbarrier && place.block->mbarrier_count == TES_EMU_MAX_MBARRIERS) {
    return TES_EMU_FAIL_AS(step, INCONCLUSIVE, "the emulator holds %d mbarriers a block",
                           TES_EMU_MAX_MBARRIERS);
  }
  if (!mbarrier) mbarrier = add_mbarrier(step->cluster, place);
  TES_EMU_TRY(check_disuse(step, mbarrier));
  TES_EMU_OBSERVE(step, initialise, mbarrier, count);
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
    return TES_EMU_FAIL_AS(
        step, RACE, "too many arrivals: %s has had %u of its %u in this phase, and gets %u more",
        name_mbarrier(step, mbarrier->rank, mbarrier->address), barrier->arrived, mbarrier->count,
        arrivals);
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

// The corner is 16-aligned, so only the end of a piece can be past an edge.
tes_emu_box_piece_t tes_emu_box_piece(const tes_emu_copy_t* copy, uint32_t offset) {
  const tes_emu_tensor_map_t* map = &copy->map;
  uint32_t row_bytes = (uint32_t)map->box[0] * map->element_bytes;
  tes_emu_box_piece_t piece = {.shared = tes_emu_swizzle(copy->shared + offset, map->swizzle)};
  uint64_t column = (uint64_t)((int64_t)copy->corner[0] * map->element_bytes + offset % row_bytes);
  uint64_t end = map->sizes[0] * map->element_bytes;
  if (column < end && find_row(copy, offset / row_bytes, &piece.global)) {
    piece.global += column;
    piece.size = (uint32_t)TES_MIN(16, end - column);
  }
  return piece;
}

void tes_emu_deliver(const tes_emu_copy_t* copy, uint8_t* target, const uint8_t* source,
                     uint32_t size) {
  tes_ptx_operation_t operation = copy->instruction->words.operation;
  if (!operation) {
    memmove(target, source, size);
    return;
  }
  uint32_t width = (uint32_t)tes_ptx_bits(copy->map.type) / 8;
  for (uint32_t at = 0; at < size; at += width) {
    uint64_t old = 0;
    uint64_t operand = 0;
    memcpy(&old, target + at, width);
    memcpy(&operand, source + at, width);
    uint64_t result = copy->combine(operation, copy->map.type, old, operand);
    memcpy(target + at, &result, width);
  }
}

static tes_emu_outcome_t move_piece(const tes_emu_step_t* step, const tes_emu_copy_t* copy,
                                    tes_emu_box_piece_t piece) {
  bool is_load = copy->kind == TES_EMU_COPY_IN;
  uint8_t* shared = copy->block->shared + piece.shared;
  if (is_load) memset(shared, copy->map.fill, 16);
  if (!piece.size) return TES_EMU_DONE;
  uint8_t* global = tes_emu_find_global(step, piece.global, piece.size, 16);
  if (!global) return TES_EMU_FAULT;
  if (!copy->instruction->words.operation) {
    TES_EMU_TRY(tes_emu_track_global(step, piece.global, piece.size, !is_load, !is_load));
  }
  tes_emu_deliver(copy, is_load ? shared : global, is_load ? global : shared, piece.size);
  return TES_EMU_DONE;
}

// It lands as a store by the warp that waits for it. Compilers give what it wrote to wgmma with no
// proxy fence, and ptxas adds none, so none is asked for.
static tes_emu_outcome_t move_plain(const tes_emu_step_t* step, const tes_emu_copy_t* copy) {
  uint8_t* target = memset(copy->block->shared + copy->shared, 0, copy->bytes);
  if (copy->source_bytes) {
    const uint8_t* source =
        tes_emu_find_global(step, copy->source, copy->source_bytes, copy->bytes);
    if (!source) return TES_EMU_FAULT;
    memcpy(target, source, copy->source_bytes);
  }
  uint32_t agent = tes_emu_agent(step->warp, TES_EMU_THREADS);
  return tes_emu_track(step, copy->block, copy->shared, copy->bytes,
                       tes_emu_access(step, TES_EMU_COPY_WRITE, agent, tes_emu_now(step->warp)));
}

static tes_emu_step_t step_of(tes_emu_cluster_t* cluster, const tes_emu_copy_t* copy) {
  return (tes_emu_step_t){.cluster = cluster, .warp = copy->warp, .instruction = copy->instruction};
}

tes_emu_outcome_t tes_emu_move(tes_emu_cluster_t* cluster, const tes_emu_copy_t* copy) {
  tes_emu_step_t step = step_of(cluster, copy);
  if (cluster->observer || copy->kind == TES_EMU_COPY_STORE) return TES_EMU_DONE;
  if (copy->kind == TES_EMU_COPY_PLAIN) return move_plain(&step, copy);
  if (copy->kind == TES_EMU_COPY_ACROSS) {
    tes_emu_deliver(copy, copy->block->shared + copy->shared,
                    copy->warp->block->shared + copy->source, copy->bytes);
    return TES_EMU_DONE;
  }
  for (uint32_t offset = 0; offset < copy->bytes; offset += 16) {
    TES_EMU_TRY(move_piece(&step, copy, tes_emu_box_piece(copy, offset)));
  }
  return TES_EMU_DONE;
}

tes_emu_outcome_t tes_emu_finish_load(tes_emu_cluster_t* cluster) {
  tes_emu_copies_t* loads = &cluster->loads;
  tes_emu_copy_t copy = loads->items[0];
  memmove(loads->items, loads->items + 1, --loads->count * sizeof copy);
  tes_emu_step_t step = step_of(cluster, &copy);
  if (cluster->is_strict && !cluster->observer && !copy.block->live_warps) {
    return TES_EMU_FAIL(&step,
                        "this TMA load is still running when its block exits; wait for it first");
  }
  TES_EMU_TRY(tes_emu_move(cluster, &copy));
  copy.mbarrier->barrier.gathering[copy.mbarrier->agent] = copy.ticket;
  return tes_emu_signal(&step, copy.mbarrier, -(int64_t)copy.bytes, 0);
}
