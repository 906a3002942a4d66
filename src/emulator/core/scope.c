// Remembers the accesses to each 16 bytes of global memory, and checks new ones; see scope.h.

#include "src/emulator/core/scope.h"

#include <inttypes.h>

#include "src/emulator/core/order.h"

// One of a list for 16 bytes of global memory.
typedef struct record_t {
  struct record_t* next;
  const tes_emu_warp_t* warp;
  const tes_ptx_instruction_t* instruction;
  uint32_t time;
  uint16_t bytes;
  bool writes;
} record_t;

void tes_emu_update_scope(const tes_emu_step_t* step, bool is_wide) {
  const tes_emu_cluster_t* cluster = step->cluster;
  if (!cluster->scoped_warps) return;
  uint32_t* visible = step->warp->clock + tes_emu_visible_start(cluster);
  uint32_t* published = step->warp->clock + tes_emu_published_start(cluster);
  visible[step->warp->id] = tes_emu_now(step->warp);
  for (uint32_t i = 0; is_wide && i < cluster->scoped_warps; i++) {
    visible[i] = published[i] = TES_MAX(visible[i], published[i]);
  }
}

static tes_emu_outcome_t check_pair(const tes_emu_step_t* step, const record_t* earlier,
                                    const record_t* later, uint64_t address) {
  const uint32_t* known = step->warp->clock;
  if (earlier->warp->block == later->warp->block || !(earlier->bytes & later->bytes) ||
      (!earlier->writes && !later->writes) ||
      known[tes_emu_agent(earlier->warp, TES_EMU_THREADS)] < earlier->time ||
      known[tes_emu_visible_start(step->cluster) + earlier->warp->id] >= earlier->time) {
    return TES_EMU_DONE;
  }
  return tes_emu_hazard(step, earlier->instruction,
                        "the barrier between them needs .release.cluster and .acquire.cluster",
                        "missing scope: this %s global byte %" PRIu64
                        " of its allocation, which block %u of the cluster %s at line %d",
                        later->writes ? "writes" : "reads", tes_emu_heap_offset(address),
                        earlier->warp->block->rank, earlier->writes ? "wrote" : "read",
                        tes_emu_place(step->cluster, earlier->instruction).line);
}

// An access takes its bytes from its warp's earlier ones of its kind. So a list stays short, and a
// record that has no bytes left serves again.
static void remember(tes_arena_t* arena, tes_map_value_t* head, record_t access) {
  record_t* vacant = NULL;
  for (record_t* old = head->pointer; old; old = old->next) {
    if (old->warp == access.warp && old->writes == access.writes) {
      if (old->time == access.time) access.bytes |= old->bytes;
      old->bytes &= (uint16_t)~access.bytes;
    }
    if (!old->bytes) vacant = old;
  }
  access.next = vacant ? vacant->next : head->pointer;
  if (!vacant) head->pointer = vacant = TES_NEW(arena, record_t);
  *vacant = access;
}

tes_emu_outcome_t tes_emu_track_global(const tes_emu_step_t* step, uint64_t address, uint32_t size,
                                       bool writes, bool is_kept) {
  tes_emu_cluster_t* cluster = step->cluster;
  if (!cluster->scoped_warps) return TES_EMU_DONE;
  record_t access = {.warp = step->warp,
                     .time = tes_emu_now(step->warp),
                     .instruction = step->instruction,
                     .bytes = (uint16_t)(((1U << TES_MIN(size, 16)) - 1) << address % 16),
                     .writes = writes};
  uint64_t chunk = address / 16;
  tes_map_value_t* head =
      is_kept ? tes_map_insert(cluster->records, &cluster->global_accesses, &chunk, sizeof chunk)
              : tes_map_find(&cluster->global_accesses, &chunk, sizeof chunk);
  for (const record_t* old = head ? head->pointer : NULL; old; old = old->next) {
    TES_EMU_TRY(check_pair(step, old, &access, address));
  }
  if (head && is_kept) remember(cluster->records, head, access);
  return TES_EMU_DONE;
}
