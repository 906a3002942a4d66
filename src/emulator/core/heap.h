// Device memory. Its addresses are not the host's, and allocations lie far apart, so that a stray
// access faults. New memory holds 0xff bytes, which are NaN in every float type.

#ifndef TESSERA_EMULATOR_CORE_HEAP_H_
#define TESSERA_EMULATOR_CORE_HEAP_H_

#include <stdbool.h>
#include <stdint.h>

// Allocation i starts at (i + 1) << TES_EMU_HEAP_SHIFT.
enum { TES_EMU_HEAP_SHIFT = 36, TES_EMU_MAX_ALLOCATIONS = 4096, TES_EMU_POISON = 0xff };

// A zeroed one is empty.
typedef struct {
  struct {
    uint8_t* bytes;
    uint64_t size;
    bool is_lent;
  } allocations[TES_EMU_MAX_ALLOCATIONS];
  uint64_t used_bytes;
} tes_emu_heap_t;

// Returns 0 when the heap, of 8 GiB, is full.
uint64_t tes_emu_heap_allocate(tes_emu_heap_t* heap, uint64_t size);
// The same in the caller's memory, which does not count against the heap's size. For tracing,
// `bytes` may be NULL: the allocation then has no values.
uint64_t tes_emu_heap_lend(tes_emu_heap_t* heap, void* bytes, uint64_t size);
bool tes_emu_heap_release(tes_emu_heap_t* heap, uint64_t address);

// NULL unless all `size` bytes lie in one allocation that has values.
uint8_t* tes_emu_heap_find(const tes_emu_heap_t* heap, uint64_t address, uint64_t size);

// The size of the allocation that `address` is in or after; 0 if there is none.
uint64_t tes_emu_heap_size_at(const tes_emu_heap_t* heap, uint64_t address);

static inline uint64_t tes_emu_heap_offset(uint64_t address) {
  return address & (((uint64_t)1 << TES_EMU_HEAP_SHIFT) - 1);
}

#endif  // TESSERA_EMULATOR_CORE_HEAP_H_
