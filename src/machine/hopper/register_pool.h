// setmaxnreg. A warpgroup that asks for more registers waits until others of its block have given
// that many up. The wait orders no memory, and which of several gets served first is open.
//
// So nothing blocks here. The run only notes which requests must have been granted before each
// warpgroup can ask or give, by passing those sets along the barriers; the verifier proves that
// every schedule has the same arrivals in each phase. Once all have asked or given, every order of
// granting is searched for one that ends in a deadlock.

#ifndef TESSERA_MACHINE_HOPPER_REGISTER_POOL_H_
#define TESSERA_MACHINE_HOPPER_REGISTER_POOL_H_

#include "src/machine/hopper/hopper.h"

// Forgets the cluster before.
void tes_register_pool_reset(tes_core_t* core);

// `core` counts towards the barrier's phase, and may end it; or has passed a wait for it.
void tes_register_pool_signal(tes_core_t* core, const tes_semaphore_state_t* barrier,
                              bool ends_phase);
void tes_register_pool_pass(tes_core_t* core, const tes_semaphore_state_t* barrier);

#endif  // TESSERA_MACHINE_HOPPER_REGISTER_POOL_H_
