// Small seeded programs that are nearly right: some are, and the rest go wrong in every way.

#ifndef TESSERA_TESTS_VERIFY_RANDOM_PROGRAMS_H_
#define TESSERA_TESTS_VERIFY_RANDOM_PROGRAMS_H_

#include "tests/verify/sketch.h"

// A number below `limit`.
int random_below(uint64_t* state, int limit);

// Devices, cores, launches, scopes, strided regions and shared semaphores, in either DMA order.
// An unruly one also has negative signals and waits on other lanes' semaphores.
sketch_t* random_tpu_program(uint64_t seed, bool is_unruly);

// The same, but most writes add, and some of those fetch.
sketch_t* random_adding_program(uint64_t seed);

// Devices that pass blocks round a ring through one or two slots, so that each semaphore is used
// again and again. A large one is beyond a brute-force search.
sketch_t* random_ring_program(uint64_t seed, bool is_large);

// A producer and consumers around mbarriers, with TMA and wgmma.
sketch_t* random_hopper_program(uint64_t seed);

#endif  // TESSERA_TESTS_VERIFY_RANDOM_PROGRAMS_H_
