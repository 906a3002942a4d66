// What the MLIR C API cannot do: define the types and attributes of Mosaic and of Hopper.

#ifndef TESSERA_IR_DIALECTS_H_
#define TESSERA_IR_DIALECTS_H_

#include <stdbool.h>

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef bool (*tes_op_predicate_t)(MlirStringRef name);

// Loads `tpu`, `tes` and `hopper` as dialects whose ops are unregistered and whose types and
// attributes are kept as text, yet are valid in a memref. Pure ops may be merged and removed.
void tes_dialects_load(MlirContext context, tes_op_predicate_t is_pure);

// Like mlirModuleCreateParse, but it does not verify, and its locations name the file.
MlirModule tes_dialects_parse(MlirContext context, MlirStringRef name, MlirStringRef source);

#ifdef __cplusplus
}
#endif

#endif  // TESSERA_IR_DIALECTS_H_
