// Whether IR is well formed, as the tests demand after every pass.
//
// MLIR's verifier knows nothing of an unregistered op: not its operands, not its results, and not
// that the values in its regions must be defined before they are used. Most of our ops are such, so
// this adds those checks, from the table of ops.

#ifndef TESSERA_IR_VALIDATE_H_
#define TESSERA_IR_VALIDATE_H_

#include "src/ir/context.h"

// Reports the first fault, at its op. An op that has no row passes: the machine refuses it by name.
// It takes one walk of the module, and memory from the arena for each value.
tes_status_t tes_ir_validate(tes_ir_t* ir, MlirModule module);

#endif  // TESSERA_IR_VALIDATE_H_
