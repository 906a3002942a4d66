// What the MLIR C API cannot do: define the types and attributes of Mosaic and of Hopper.

#ifndef TESSERA_IR_DIALECTS_H_
#define TESSERA_IR_DIALECTS_H_

#include <stdbool.h>

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

// Loads `tpu`, `tes` and `hopper` as dialects whose ops are unregistered and whose types and
// attributes are kept as text, yet are valid in a memref.
void tes_dialects_load(MlirContext context);

// Like mlirModuleCreateParse, but it does not verify, and it reads the bytecode of newer MLIRs.
MlirModule tes_dialects_parse(MlirContext context, MlirStringRef name, MlirStringRef source);

// Whether an unregistered op only computes a value.
bool tes_op_name_is_pure(MlirStringRef name);

#ifdef __cplusplus
}
#endif

#endif  // TESSERA_IR_DIALECTS_H_
