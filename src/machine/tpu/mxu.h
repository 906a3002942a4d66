// What a TensorCore's MXUs hold while a kernel drives them itself; see mxu.c.

#ifndef TESSERA_MACHINE_TPU_MXU_H_
#define TESSERA_MACHINE_TPU_MXU_H_

#include "src/machine/core/state.h"

typedef struct tes_mxus_t tes_mxus_t;

// After a launch: reports what a core that has ended leaves in its MXUs, and empties them.
void tes_mxus_end_launch(tes_core_t* core);

#endif  // TESSERA_MACHINE_TPU_MXU_H_
