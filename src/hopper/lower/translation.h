// The one thing that the lowering needs and MLIR's C API lacks.

#ifndef TESSERA_HOPPER_LOWER_TRANSLATION_H_
#define TESSERA_HOPPER_LOWER_TRANSLATION_H_

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// Loads the LLVM dialect with its translation to LLVM IR. The C API can only register the
// translations of all dialects at once, which would link them all.
void tes_llvm_load_dialect(MlirContext context);

#ifdef __cplusplus
}
#endif

#endif  // TESSERA_HOPPER_LOWER_TRANSLATION_H_
