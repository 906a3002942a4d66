// Finds an address in its state space, checks its bounds and alignment, and hands the access to the
// checks of order.h and scope.h.

#include "src/emulator/core/memory.h"

#include <inttypes.h>
#include <string.h>

#include "src/emulator/core/observer.h"
#include "src/emulator/core/scope.h"

enum { MAX_POLLS = 1 << 16 };

// Each space but global has a 4 GiB window of generic addresses, below every allocation.
static uint64_t window(tes_ptx_space_t space) {
  if (space == TES_PTX_GLOBAL) return 0;
  return (uint64_t)(space == TES_PTX_CLUSTER ? TES_PTX_SHARED : space) << 32;
}

uint64_t tes_emu_to_generic(tes_ptx_space_t space, uint64_t address) {
  return window(space) ? window(space) + (uint32_t)address : address;
}

uint64_t tes_emu_from_generic(tes_ptx_space_t space, uint64_t address) {
  return address - window(space);
}

tes_ptx_space_t tes_emu_space_of(uint64_t generic) {
  uint64_t index = generic >> 32;
  return index >= TES_PTX_SHARED && index <= TES_PTX_LOCAL ? (tes_ptx_space_t)index
                                                           : TES_PTX_GLOBAL;
}

// A module's constants lie after the parameters, also those that it declares in global memory.
tes_ptx_space_t tes_emu_resolve_space(tes_ptx_space_t space, uint64_t address) {
  if (space == TES_PTX_GENERIC) return tes_emu_space_of(address);
  return space == TES_PTX_GLOBAL && tes_emu_space_of(address) == TES_PTX_PARAM ? TES_PTX_PARAM
                                                                               : space;
}

tes_emu_outcome_t tes_emu_check_alignment(const tes_emu_step_t* step, uint64_t address,
                                          uint32_t alignment) {
  if (!(address & (alignment - 1))) return TES_EMU_DONE;
  return TES_EMU_FAIL(step, "misaligned: the address 0x%" PRIx64 " must be a multiple of %u",
                      address, alignment);
}

tes_emu_outcome_t tes_emu_find_shared(const tes_emu_step_t* step, tes_ptx_space_t space,
                                      uint64_t address, uint32_t size, uint32_t alignment,
                                      tes_emu_shared_t* out_place) {
  const tes_emu_cluster_t* cluster = step->cluster;
  if (space == TES_PTX_GENERIC && tes_emu_space_of(address) != TES_PTX_SHARED) {
    return TES_EMU_FAIL(step, "0x%" PRIx64 " is not a generic address of shared memory", address);
  }
  uint32_t offset = address & ((1U << TES_EMU_RANK_SHIFT) - 1);
  uint32_t rank = (uint32_t)address >> TES_EMU_RANK_SHIFT;
  if (rank >= cluster->block_count || offset < TES_PTX_RESERVED_SHARED ||
      (uint64_t)offset + size > cluster->shared_end) {
    return TES_EMU_FAIL(step,
                        "out of bounds: %u bytes at shared address %u; a block has bytes %d to %u",
                        size, (uint32_t)address, TES_PTX_RESERVED_SHARED, cluster->shared_end);
  }
  tes_emu_block_t* block = space == TES_PTX_SHARED ? step->warp->block : &cluster->blocks[rank];
  if (!block->live_warps && cluster->is_strict && !cluster->observer) {
    return TES_EMU_FAIL(step,
                        "block %u of the cluster has exited, and its shared memory is gone; "
                        "synchronize the cluster before exit",
                        rank);
  }
  *out_place = (tes_emu_shared_t){block, offset};
  return tes_emu_check_alignment(step, offset, alignment);
}

uint8_t* tes_emu_find_global(const tes_emu_step_t* step, uint64_t address, uint64_t size,
                             uint32_t alignment) {
  const tes_emu_heap_t* heap = step->cluster->launch.heap;
  uint8_t* bytes = tes_emu_heap_find(heap, address, size);
  if (bytes) {
    return tes_emu_check_alignment(step, address, alignment) == TES_EMU_DONE ? bytes : NULL;
  }
  uint64_t limit = tes_emu_heap_size_at(heap, address);
  if (limit) {
    tes_emu_report(
        step, "out of bounds: %" PRIu64 " bytes at offset %" PRIu64 " of an allocation of %" PRIu64,
        size, tes_emu_heap_offset(address), limit);
  } else {
    tes_emu_report(step, "out of bounds: 0x%" PRIx64 " is in no allocation", address);
  }
  return NULL;
}

// `values` are those of a store, if they are known; or NULL.
static uint8_t* touch_shared(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                             uint64_t address, uint32_t size, tes_emu_intent_t intent,
                             const void* values) {
  tes_emu_warp_t* warp = step->warp;
  tes_emu_shared_t place;
  if (tes_emu_find_shared(step, space, address, size, size, &place) != TES_EMU_DONE) return NULL;
  if (intent == TES_EMU_STORE) *tes_emu_unfenced(warp, TES_EMU_FENCED) |= 1U << thread;
  tes_emu_access_t access =
      tes_emu_access(step, intent == TES_EMU_STORE ? TES_EMU_WRITE : TES_EMU_READ,
                     tes_emu_agent(warp, TES_EMU_THREADS), tes_emu_now(warp));
  uint8_t* bytes = place.block->shared + place.offset;
  access.changes_nothing = values && memcmp(bytes, values, size) == 0;
  return tes_emu_track(step, place.block, place.offset, size, access) == TES_EMU_DONE ? bytes
                                                                                      : NULL;
}

// Clusters run one after another, so one that waits for a later one would never end.
static bool spins(const tes_emu_step_t* step, uint64_t address, tes_emu_intent_t intent) {
  tes_emu_cluster_t* cluster = step->cluster;
  const tes_ptx_words_t* words = &step->instruction->words;
  bool polls = intent == TES_EMU_LOAD ? tes_ptx_has(words, TES_PTX_STRONG)
                                      : words->operation == TES_PTX_DO_CAS;
  cluster->polls = polls && address == cluster->polled ? cluster->polls + 1 : 0;
  cluster->polled = address;
  if (cluster->polls < MAX_POLLS * (uint32_t)__builtin_popcount(step->mask)) return false;
  tes_emu_report_as(step, TES_VERDICT_INCONCLUSIVE,
                    "this is a spin-wait on global memory; the emulator runs clusters one after "
                    "another, so one cannot wait for a later one");
  return true;
}

// Atomics have a scope of their own.
static uint8_t* touch_global(const tes_emu_step_t* step, uint64_t address, uint32_t size,
                             tes_emu_intent_t intent) {
  uint8_t* bytes = tes_emu_find_global(step, address, size, TES_MIN(size, 64));
  if (!bytes || spins(step, address, intent)) return NULL;
  if (intent == TES_EMU_ATOMIC) return bytes;
  bool writes = intent == TES_EMU_STORE;
  return tes_emu_track_global(step, address, size, writes, true) == TES_EMU_DONE ? bytes : NULL;
}

// Parameters and local memory.
static uint8_t* touch_private(const tes_emu_step_t* step, uint8_t* bytes, uint32_t limit,
                              uint32_t offset, uint32_t size) {
  if ((uint64_t)offset + size > limit) {
    tes_emu_report(step, "out of bounds: %u bytes at offset %u of a space of %u", size, offset,
                   limit);
    return NULL;
  }
  return tes_emu_check_alignment(step, offset, TES_MIN(size, 64)) == TES_EMU_DONE ? bytes + offset
                                                                                  : NULL;
}

static uint8_t* touch(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                      uint64_t address, uint32_t size, tes_emu_intent_t intent,
                      const void* values) {
  const tes_ptx_kernel_t* kernel = step->cluster->launch.kernel;
  const tes_emu_observer_t* observer = step->cluster->observer;
  tes_ptx_space_t found = tes_emu_resolve_space(space, address);
  if (observer && found != TES_PTX_LOCAL && found != TES_PTX_PARAM) {
    return observer->touch(step, thread, space, address, size, intent);
  }
  switch (found) {
    case TES_PTX_SHARED:
    case TES_PTX_CLUSTER:
      return touch_shared(step, thread, space, address, size, intent, values);
    case TES_PTX_LOCAL:
      return touch_private(step, step->warp->local + (size_t)thread * kernel->local_bytes,
                           kernel->local_bytes, (uint32_t)address, size);
    case TES_PTX_PARAM:
      if (intent == TES_EMU_LOAD) {
        return touch_private(step, step->cluster->params, kernel->param_bytes, (uint32_t)address,
                             size);
      }
      if ((uint32_t)address < kernel->constant_start) {
        tes_emu_report(step, "a kernel's parameters cannot be written");
      } else {
        tes_emu_report_as(step, TES_VERDICT_INCONCLUSIVE,
                          "the emulator cannot write a module's variables");
      }
      return NULL;
    default:
      return touch_global(step, address, size, intent);
  }
}

uint8_t* tes_emu_touch(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                       uint64_t address, uint32_t size, tes_emu_intent_t intent) {
  return touch(step, thread, space, address, size, intent, NULL);
}

tes_emu_outcome_t tes_emu_store(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                                uint64_t address, const void* values, uint32_t size) {
  uint8_t* bytes = touch(step, thread, space, address, size, TES_EMU_STORE, values);
  if (!bytes) return TES_EMU_FAULT;
  memcpy(bytes, values, size);
  return TES_EMU_DONE;
}
