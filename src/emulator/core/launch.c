// Holds a launch to an H100's limits, builds the state of one cluster, and reuses it for each.

#include "src/emulator/core/launch.h"

#include <inttypes.h>
#include <string.h>

#include "src/emulator/core/order.h"
#include "src/emulator/core/scheduler.h"

enum {
  MAX_THREADS = 1024,
  MAX_CLUSTER = 8,
  MULTIPROCESSORS = 132,
  REGISTER_FILE = 1 << 16,
  DEFAULT_STEP_LIMIT = 1 << 26,
  MAX_SLOT_BYTES = 1 << 30,
};

static uint64_t volume(const uint32_t sizes[3]) { return (uint64_t)sizes[0] * sizes[1] * sizes[2]; }

static const char* show(tes_diag_t* diag, const uint32_t sizes[3]) {
  return tes_format(diag->arena, "%ux%ux%u", sizes[0], sizes[1], sizes[2]);
}

static bool fits(const uint32_t sizes[3], uint32_t x, uint32_t y, uint32_t z) {
  return sizes[0] - 1 < x && sizes[1] - 1 < y && sizes[2] - 1 < z;
}

static bool obeys(const uint32_t sizes[3], const uint32_t required[3]) {
  return !required[0] || !memcmp(sizes, required, 3 * sizeof *sizes);
}

#define REQUIRE(condition, ...)                                 \
  do {                                                          \
    if (!(condition)) return tes_error(diag, loc, __VA_ARGS__); \
  } while (0)

static tes_status_t check_launch(tes_diag_t* diag, const tes_emu_launch_t* launch) {
  const tes_ptx_kernel_t* kernel = launch->kernel;
  tes_loc_t loc = {.file = kernel->file, .line = kernel->line};
  const uint32_t* cluster = launch->cluster;
  const uint32_t* grid = launch->grid;
  REQUIRE(fits(grid, INT32_MAX, UINT16_MAX, UINT16_MAX),
          "the grid is %s; it must be from 1x1x1 to 2147483647x65535x65535", show(diag, grid));
  REQUIRE(fits(launch->block, 1024, 1024, 64) && volume(launch->block) <= MAX_THREADS,
          "the block is %s; it must fit 1024x1024x64 and have 1 to 1024 threads",
          show(diag, launch->block));
  REQUIRE(obeys(launch->block, kernel->required_block), "the block is %s, but .reqntid is %s",
          show(diag, launch->block), show(diag, kernel->required_block));
  REQUIRE(!kernel->max_block[0] || volume(launch->block) <= volume(kernel->max_block),
          "the block is %s, but .maxntid is %s", show(diag, launch->block),
          show(diag, kernel->max_block));
  REQUIRE(fits(cluster, MAX_CLUSTER, MAX_CLUSTER, MAX_CLUSTER) && volume(cluster) <= MAX_CLUSTER,
          "the cluster is %s; it must have 1 to 8 blocks", show(diag, cluster));
  REQUIRE(obeys(cluster, kernel->required_cluster),
          "the cluster is %s, but .reqnctapercluster is %s", show(diag, cluster),
          show(diag, kernel->required_cluster));
  REQUIRE(!(grid[0] % cluster[0] || grid[1] % cluster[1] || grid[2] % cluster[2]),
          "the cluster, %s, does not divide the grid, %s", show(diag, cluster), show(diag, grid));
  uint64_t shared = (uint64_t)launch->shared_bytes + kernel->static_shared_bytes;
  REQUIRE(shared <= TES_PTX_MAX_SHARED,
          "a block has %" PRIu64 " bytes of shared memory; the limit is %d", shared,
          TES_PTX_MAX_SHARED);
  REQUIRE(launch->params || !kernel->params.count, "the parameters are null");
  for (size_t i = 0; i < kernel->params.count; i++) {
    REQUIRE(launch->params[i], "the entry has %zu parameters, but the launch gives %zu",
            kernel->params.count, i);
  }
  uint64_t slot_bytes = volume(cluster) * volume(launch->block) * kernel->slots.count * 8;
  REQUIRE(slot_bytes <= MAX_SLOT_BYTES, "a cluster's registers take %s; the emulator allows 1 GiB",
          tes_format_bytes(diag->arena, (int64_t)slot_bytes));
  return TES_OK;
}

static void create_block(tes_emu_cluster_t* cluster, uint32_t rank) {
  tes_arena_t* arena = cluster->diag->arena;
  const tes_ptx_kernel_t* kernel = cluster->launch.kernel;
  tes_emu_block_t* block = &cluster->blocks[rank];
  block->rank = rank;
  block->warps = cluster->warps + (size_t)rank * cluster->warps_per_block;
  block->shared = tes_arena_alloc(arena, cluster->shared_end + TES_EMU_SHARED_SLACK);
  if (cluster->is_strict && !cluster->observer) {
    block->histories = TES_NEW_ARRAY(arena, tes_emu_history_t, cluster->shared_end / 16 + 1);
  }
  for (uint32_t index = 0; index < cluster->warps_per_block; index++) {
    size_t slots = kernel->slots.count;
    block->warps[index] = (tes_emu_warp_t){
        .block = block,
        .index = index,
        .id = rank * cluster->warps_per_block + index,
        .slots = TES_NEW_ARRAY(arena, tes_emu_values_t, slots),
        .uses = cluster->is_strict ? TES_NEW_ARRAY(arena, tes_emu_register_use_t, slots) : NULL,
        .local = tes_arena_alloc(arena, (size_t)kernel->local_bytes * TES_EMU_WARP_SIZE),
        .clock = TES_NEW_ARRAY(arena, uint32_t, cluster->agent_count),
    };
  }
}

static void create_cluster(tes_emu_cluster_t* cluster) {
  tes_arena_t* arena = cluster->diag->arena;
  const tes_emu_launch_t* launch = &cluster->launch;
  const tes_ptx_kernel_t* kernel = launch->kernel;
  cluster->params = tes_arena_copy(arena, kernel->param_image, kernel->param_bytes);
  for (size_t i = 0; i < kernel->params.count; i++) {
    const tes_ptx_param_t* param = &kernel->params.items[i];
    memcpy(cluster->params + param->offset, launch->params[i], param->size);
  }
  cluster->shared_end = launch->shared_bytes
                            ? kernel->dynamic_start + launch->shared_bytes
                            : TES_PTX_RESERVED_SHARED + kernel->static_shared_bytes;
  cluster->block_count = (uint32_t)volume(launch->cluster);
  cluster->warps_per_block =
      (uint32_t)(volume(launch->block) + TES_EMU_WARP_SIZE - 1) / TES_EMU_WARP_SIZE;
  cluster->warp_count = cluster->block_count * cluster->warps_per_block;
  cluster->scoped_warps = cluster->is_strict && cluster->block_count > 1 ? cluster->warp_count : 0;
  cluster->agent_count = TES_EMU_AGENTS_PER_WARP * cluster->warp_count +
                         TES_EMU_MAX_MBARRIERS * cluster->block_count + 2 * cluster->scoped_warps;
  cluster->blocks = TES_NEW_ARRAY(arena, tes_emu_block_t, cluster->block_count);
  cluster->warps = TES_NEW_ARRAY(arena, tes_emu_warp_t, cluster->warp_count);
  for (uint32_t rank = 0; rank < cluster->block_count; rank++) create_block(cluster, rank);
}

// One coordinate of the point that comes `index`th in a box, with x fastest.
static uint32_t coordinate(uint64_t index, const uint32_t sizes[3], uint64_t axis) {
  for (uint64_t i = 0; i < axis; i++) index /= sizes[i];
  return (uint32_t)(index % sizes[axis]);
}

static uint64_t special_value(const tes_emu_cluster_t* cluster, const tes_emu_warp_t* warp,
                              uint64_t special, uint32_t thread) {
  const tes_emu_launch_t* launch = &cluster->launch;
  uint64_t axis = special % 3;
  uint32_t id = warp->block->id[axis];
  uint32_t own = 1U << thread;
  const uint64_t values[TES_PTX_SPECIAL_COUNT] = {
      [TES_PTX_TID] = coordinate(warp->index * TES_EMU_WARP_SIZE + thread, launch->block, axis),
      [TES_PTX_NTID] = launch->block[axis],
      [TES_PTX_CTAID] = id,
      [TES_PTX_NCTAID] = launch->grid[axis],
      [TES_PTX_CLUSTERID] = id / launch->cluster[axis],
      [TES_PTX_NCLUSTERID] = launch->grid[axis] / launch->cluster[axis],
      [TES_PTX_CLUSTER_CTAID] = id % launch->cluster[axis],
      [TES_PTX_CLUSTER_NCTAID] = launch->cluster[axis],
      [TES_PTX_CLUSTER_CTARANK] = warp->block->rank,
      [TES_PTX_CLUSTER_NCTARANK] = cluster->block_count,
      [TES_PTX_LANEID] = thread,
      [TES_PTX_WARPID] = warp->index,
      [TES_PTX_DYNAMIC_SMEM_SIZE] = launch->shared_bytes,
      [TES_PTX_LANEMASK_EQ] = own,
      [TES_PTX_LANEMASK_LE] = own | (own - 1),
      [TES_PTX_LANEMASK_LT] = own - 1,
      [TES_PTX_LANEMASK_GE] = ~(own - 1),
      [TES_PTX_LANEMASK_GT] = ~(own | (own - 1)),
      [TES_PTX_NSMID] = MULTIPROCESSORS,  // %smid and the clocks are zero
  };
  return values[special / 3];
}

static void fill_slot(const tes_emu_cluster_t* cluster, tes_emu_warp_t* warp, size_t index) {
  const tes_ptx_kernel_t* kernel = cluster->launch.kernel;
  const tes_ptx_slot_t* slot = &kernel->slots.items[index];
  uint64_t* by_thread = warp->slots[index].thread;
  uint64_t own_shared = (uint64_t)warp->block->rank << TES_EMU_RANK_SHIFT;
  const uint64_t values[] = {
      [TES_PTX_REGISTER] = UINT64_MAX,
      [TES_PTX_LITERAL] = slot->value,
      [TES_PTX_STATIC_SHARED] = own_shared + slot->value,
      [TES_PTX_DYNAMIC_SHARED] = own_shared + kernel->dynamic_start,
  };
  if (slot->kind == TES_PTX_SPECIAL) {
    TES_EMU_EACH_THREAD(thread)
    by_thread[thread] = special_value(cluster, warp, slot->value, thread);
  } else {
    TES_EMU_EACH_THREAD(thread) by_thread[thread] = values[slot->kind];
  }
}

// What ptxas gives each thread of a kernel that uses setmaxnreg; 0 if the entry states no bound.
static int32_t starting_registers(const tes_ptx_kernel_t* kernel) {
  uint64_t threads = TES_MAX(volume(kernel->required_block), volume(kernel->max_block));
  if (kernel->max_registers || !threads) return (int32_t)kernel->max_registers;
  return (int32_t)TES_MIN(256, REGISTER_FILE / threads / TES_MAX(kernel->min_blocks, 1) / 8 * 8);
}

static void reset_queue(tes_emu_copy_queue_t* queue) {
  *queue = (tes_emu_copy_queue_t){.pending = queue->pending};
  queue->pending.count = 0;
}

static void reset_warp(const tes_emu_cluster_t* cluster, tes_emu_warp_t* warp) {
  const tes_ptx_kernel_t* kernel = cluster->launch.kernel;
  uint64_t threads = volume(cluster->launch.block) - (uint64_t)warp->index * TES_EMU_WARP_SIZE;
  uint32_t live = threads < TES_EMU_WARP_SIZE ? (1U << threads) - 1 : UINT32_MAX;
  warp->now = (tes_emu_progress_t){.live = live,
                                   .strand_count = 1,
                                   .strands = {{0, live}},
                                   .registers = starting_registers(kernel)};
  for (size_t i = 0; i < kernel->slots.count; i++) {
    // An observer knows by itself what is unwritten.
    if (!cluster->observer || kernel->slots.items[i].kind != TES_PTX_REGISTER) {
      fill_slot(cluster, warp, i);
    }
  }
  if (warp->uses) memset(warp->uses, 0, kernel->slots.count * sizeof *warp->uses);
  memset(warp->local, TES_EMU_POISON, (size_t)kernel->local_bytes * TES_EMU_WARP_SIZE);
  memset(warp->clock, 0, cluster->agent_count * sizeof *warp->clock);
  warp->clock[tes_emu_agent(warp, TES_EMU_THREADS)] = 1;
  reset_queue(&warp->plain_copies);
  reset_queue(&warp->bulk_stores);
}

static void reset_block(const tes_emu_cluster_t* cluster, tes_emu_block_t* block) {
  block->live_warps = cluster->warps_per_block;
  block->spare_registers = 0;
  block->mbarrier_count = 0;
  if (!cluster->observer) memset(block->shared, TES_EMU_POISON, cluster->shared_end);
  for (uint32_t i = 0; block->histories && i <= cluster->shared_end / 16; i++) {
    block->histories[i].count = block->histories[i].mbarrier_bytes = 0;
  }
  for (int i = 0; i < TES_EMU_NAMED_BARRIERS; i++) {
    tes_emu_reset_barrier(cluster, &block->named[i].barrier);
  }
  for (uint32_t i = 0; i < cluster->warps_per_block; i++) reset_warp(cluster, &block->warps[i]);
}

void tes_emu_block_id(const tes_emu_cluster_t* cluster, uint64_t index, uint32_t rank,
                      uint32_t out_id[3]) {
  const uint32_t* shape = cluster->launch.cluster;
  const uint32_t* grid = cluster->launch.grid;
  const uint32_t clusters[] = {grid[0] / shape[0], grid[1] / shape[1], grid[2] / shape[2]};
  for (uint64_t axis = 0; axis < 3; axis++) {
    out_id[axis] = coordinate(index, clusters, axis) * shape[axis] + coordinate(rank, shape, axis);
  }
}

void tes_emu_cluster_begin(tes_emu_cluster_t* cluster, uint64_t index) {
  cluster->steps = cluster->polls = cluster->time_outs = cluster->stalls = 0;
  cluster->loads.count = 0;
  cluster->records = tes_arena_create();
  cluster->global_accesses = (tes_map_t){0};
  tes_emu_reset_barrier(cluster, &cluster->barrier);
  for (uint32_t rank = 0; rank < cluster->block_count; rank++) {
    tes_emu_block_id(cluster, index, rank, cluster->blocks[rank].id);
    reset_block(cluster, &cluster->blocks[rank]);
  }
}

void tes_emu_cluster_end(tes_emu_cluster_t* cluster) { tes_arena_destroy(cluster->records); }

uint64_t tes_emu_cluster_count(const tes_emu_cluster_t* cluster) {
  return volume(cluster->launch.grid) / cluster->block_count;
}

tes_status_t tes_emu_cluster_create(tes_diag_t* diag, const tes_emu_launch_t* launch,
                                    const tes_emu_observer_t* observer,
                                    tes_emu_cluster_t** out_cluster) {
  tes_emu_cluster_t* cluster = *out_cluster = TES_NEW(diag->arena, tes_emu_cluster_t);
  *cluster = (tes_emu_cluster_t){diag, *launch, observer,
                                 .is_strict = observer || !launch->options.is_lenient};
  for (int axis = 0; !launch->cluster[0] && axis < 3; axis++) {
    cluster->launch.cluster[axis] = TES_MAX(launch->kernel->required_cluster[axis], 1);
  }
  if (!launch->options.step_limit) cluster->launch.options.step_limit = DEFAULT_STEP_LIMIT;
  TES_TRY(check_launch(diag, &cluster->launch));
  create_cluster(cluster);
  return TES_OK;
}

tes_status_t tes_emu_launch(tes_diag_t* diag, const tes_emu_launch_t* launch) {
  tes_emu_cluster_t* cluster = NULL;
  TES_TRY(tes_emu_cluster_create(diag, launch, NULL, &cluster));
  for (uint64_t index = 0; index < tes_emu_cluster_count(cluster); index++) {
    tes_emu_cluster_begin(cluster, index);
    tes_status_t status = tes_emu_run_cluster(cluster);
    tes_emu_cluster_end(cluster);
    TES_TRY(status);
  }
  if (!cluster->forgetting_line) return TES_OK;
  return tes_fail(diag, TES_INCONCLUSIVE, tes_emu_line(cluster, cluster->forgetting_line),
                  "the emulator remembers %d accesses to 16 bytes of shared memory, and had to "
                  "forget one for this; it may have missed a race",
                  TES_EMU_HISTORY);
}
