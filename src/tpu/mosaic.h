// An expanded kernel as the TPU compiler takes it: a serialised Mosaic module, and the config of
// the custom call that holds it.

#ifndef TESSERA_TPU_MOSAIC_H_
#define TESSERA_TPU_MOSAIC_H_

#include "src/tpu/unit.h"

// Makes the promises about alignment explicit, and rounds edge copies up to whole tiles.
void tes_tpu_align_for_shipping(tes_ir_t* ir, MlirOperation function);  // align.c

// A new module in Mosaic's stable form, which the context owns.
MlirModule tes_tpu_serialise(const tes_tpu_unit_t* unit);  // serialise.c

// The `backend_config`, as JSON.
const char* tes_tpu_config(const tes_tpu_unit_t* unit, MlirModule serialised);  // config.c

#endif  // TESSERA_TPU_MOSAIC_H_
