// An address holds its allocation's number in its high bits, so a look-up is one index.

#include "src/emulator/core/heap.h"

#include <stdlib.h>
#include <string.h>

static const uint64_t capacity = (uint64_t)8 << 30;

static uint64_t index_of(uint64_t address) { return (address >> TES_EMU_HEAP_SHIFT) - 1; }

// An empty array gets an address too, at which nothing can be accessed.
uint64_t tes_emu_heap_lend(tes_emu_heap_t* heap, void* bytes, uint64_t size) {
  if (size >> TES_EMU_HEAP_SHIFT) return 0;
  for (uint64_t i = 0; i < TES_EMU_MAX_ALLOCATIONS; i++) {
    if (heap->allocations[i].bytes || heap->allocations[i].is_lent) continue;
    heap->allocations[i].bytes = bytes;
    heap->allocations[i].size = size;
    heap->allocations[i].is_lent = true;
    return (i + 1) << TES_EMU_HEAP_SHIFT;
  }
  return 0;
}

uint64_t tes_emu_heap_allocate(tes_emu_heap_t* heap, uint64_t size) {
  if (!size || size > capacity - heap->used_bytes) return 0;
  uint8_t* bytes = malloc(size);
  uint64_t address = bytes ? tes_emu_heap_lend(heap, bytes, size) : 0;
  if (!address) {
    free(bytes);
    return 0;
  }
  memset(bytes, TES_EMU_POISON, size);
  heap->allocations[index_of(address)].is_lent = false;
  heap->used_bytes += size;
  return address;
}

bool tes_emu_heap_release(tes_emu_heap_t* heap, uint64_t address) {
  uint64_t index = index_of(address);
  if (index >= TES_EMU_MAX_ALLOCATIONS || tes_emu_heap_offset(address)) return false;
  if (!heap->allocations[index].is_lent) {
    if (!heap->allocations[index].bytes) return false;
    free(heap->allocations[index].bytes);
    heap->used_bytes -= heap->allocations[index].size;
  }
  memset(&heap->allocations[index], 0, sizeof heap->allocations[0]);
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
  uint8_t* bytes = heap->allocations[index_of(address)].bytes;
  return bytes ? bytes + offset : NULL;
}
