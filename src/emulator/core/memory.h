// Turns a kernel's addresses into checked host pointers.

#ifndef TESSERA_EMULATOR_CORE_MEMORY_H_
#define TESSERA_EMULATOR_CORE_MEMORY_H_

#include "src/emulator/core/order.h"

typedef struct {
  tes_emu_block_t* block;
  uint32_t offset;
} tes_emu_shared_t;

// Between the addresses of one state space and generic ones.
uint64_t tes_emu_to_generic(tes_ptx_space_t space, uint64_t address);
uint64_t tes_emu_from_generic(tes_ptx_space_t space, uint64_t address);

tes_ptx_space_t tes_emu_space_of(uint64_t generic);

// Where an address that an instruction gives in `space` really is. It is never generic.
tes_ptx_space_t tes_emu_resolve_space(tes_ptx_space_t space, uint64_t address);

tes_emu_outcome_t tes_emu_check_alignment(const tes_emu_step_t* step, uint64_t address,
                                          uint32_t alignment);

// Each of these reports a fault unless all `size` bytes exist and the address is aligned.

// `space` is shared, cluster or generic.
tes_emu_outcome_t tes_emu_find_shared(const tes_emu_step_t* step, tes_ptx_space_t space,
                                      uint64_t address, uint32_t size, uint32_t alignment,
                                      tes_emu_shared_t* out_place);

// NULL after a fault.
uint8_t* tes_emu_find_global(const tes_emu_step_t* step, uint64_t address, uint64_t size,
                             uint32_t alignment);

typedef enum { TES_EMU_LOAD, TES_EMU_STORE, TES_EMU_ATOMIC } tes_emu_intent_t;

// An ordinary access by one thread, aligned to its size. NULL after a fault, which may be a race.
uint8_t* tes_emu_touch(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                       uint64_t address, uint32_t size, tes_emu_intent_t intent);

// The same for a store, which it also makes. Knowing the values, it lets warps store equal ones.
tes_emu_outcome_t tes_emu_store(const tes_emu_step_t* step, uint32_t thread, tes_ptx_space_t space,
                                uint64_t address, const void* values, uint32_t size);

#endif  // TESSERA_EMULATOR_CORE_MEMORY_H_
