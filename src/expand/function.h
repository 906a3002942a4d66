// Keeping a kernel's function whole when a pass gives it another argument.

#ifndef TESSERA_EXPAND_FUNCTION_H_
#define TESSERA_EXPAND_FUNCTION_H_

#include "src/ir/context.h"

// Sets the type of a func.func with no results to that of its block's arguments.
void tes_function_retype(tes_ir_t* ir, MlirOperation function);

#endif  // TESSERA_EXPAND_FUNCTION_H_
