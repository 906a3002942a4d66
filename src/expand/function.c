// A func.func states its type apart from its block's arguments, and MLIR demands that they agree.

#include "src/expand/function.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/ir/ops.h"

void tes_function_retype(tes_ir_t* ir, MlirOperation function) {
  tes_types_t types = tes_values_types(ir, tes_block_arguments(ir, tes_op_block(function, 0)));
  MlirType type = mlirFunctionTypeGet(ir->context, (intptr_t)types.count, types.items, 0, NULL);
  mlirOperationSetAttributeByName(function, tes_ref("function_type"), mlirTypeAttrGet(type));
}
