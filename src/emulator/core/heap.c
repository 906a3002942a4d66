// An address holds its allocation's number in its high bits, so a look-up is one index.

#include "src/emulator/core/heap.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t capacity = (uint64_t)8 << 30;

static uint64_t index_of(uint64_t address) { return (address >> TES_EMU_HEAP_SHIFT) - 1; }

uint64_t tes_emu_heap_allocate(tes_emu_heap_t* heap, uint64_t size) {
  if (!size || size > capacity - heap->used_bytes) return 0;
  for (uint64_t i = 0; i < TES_EMU_MAX_ALLOCATIONS; i++) {
    if (heap->allocations[i].bytes) continue;
    uint8_t* bytes = malloc(size);
    if (!bytes) return 0;
    heap->allocations[i].bytes = memset(bytes, TES_EMU_POISON, size);
    heap->allocations[i].size = size;
    heap->used_bytes += size;
    return (i + 1) << TES_EMU_HEAP_SHIFT;
  }
  return 0;
}

bool tes_emu_heap_release(tes_emu_heap_t* heap, uint64_t address) {
  uint64_t size = tes_emu_heap_size_at(heap, address);
  if (!size || tes_emu_heap_offset(address)) return false;
  free(heap->allocations[index_of(address)].bytes);
  memset(&heap->allocations[index_of(address)], 0, sizeof heap->allocations[0]);
  heap->used_bytes -= size;
  return true;
}

uint64_t tes_emu_heap_size_at(const tes_emu_heap_t* heap, uint64_t address) {
  uint64_t index = index_of(address);
  return index < TES_EMU_MAX_ALLOCATIONS ? heap->allocations[index].size : 0;
}

uint8_t* tes_emu_heap_find(const tes_emu_heap_t* heap, uint64_t address, uint64_t size) {
  uint64_t limit = tes_emu_heap_size_at(heap, address);
  uint64_t offset = tes_emu_heap_offset(address);
  if (offset >= limit || size > limit - offset) return NULL;
  return heap->allocations[index_of(address)].bytes + offset;
}
