// Reading, walking, copying and replacing ops. Lists live in the context's arena.

#ifndef TESSERA_IR_OPS_H_
#define TESSERA_IR_OPS_H_

#include <stdbool.h>
#include <stdint.h>

#include "mlir-c/IR.h"
#include "src/base/map.h"
#include "src/ir/builder.h"
#include "src/ir/context.h"

// Visits a block's ops. The body may erase or move `op`, but not the one after it.
#define TES_FOR_EACH_OP(op, block)                                                        \
  for (MlirOperation op = mlirBlockGetFirstOperation(block), op##_next = tes_op_next(op); \
       !mlirOperationIsNull(op); (op) = op##_next, op##_next = tes_op_next(op))

MlirOperation tes_op_next(MlirOperation op);           // null after the last, and after null
const char* tes_op_name(MlirOperation op);             // lives as long as the context
MlirBlock tes_op_block(MlirOperation op, int region);  // its first block; null if it is empty
MlirOperation tes_block_last_op(MlirBlock block);      // unregistered terminators too

tes_values_t tes_op_operands(tes_ir_t* ir, MlirOperation op);
tes_values_t tes_op_results(tes_ir_t* ir, MlirOperation op);
tes_values_t tes_block_arguments(tes_ir_t* ir, MlirBlock block);
tes_types_t tes_values_types(tes_ir_t* ir, tes_values_t values);

// One group of the operands, by `operandSegmentSizes`; empty if there is no such group.
tes_values_t tes_op_segment(tes_ir_t* ir, MlirOperation op, int segment);

// Null, or `fallback`, if the attribute is absent or of another kind. Booleans are 0 and 1.
MlirAttribute tes_op_attribute(MlirOperation op, const char* name);
MlirAttribute tes_dictionary_get(MlirAttribute dictionary, const char* name);
int64_t tes_attribute_int(MlirAttribute attribute, int64_t fallback);
const char* tes_attribute_string(tes_ir_t* ir, MlirAttribute attribute, const char* fallback);

MlirOperation tes_value_definition(MlirValue value);  // null for a block's argument
bool tes_value_is_from(MlirValue value, tes_op_kind_t kind);
bool tes_value_is_used(MlirValue value);
bool tes_value_as_int(MlirValue value, int64_t* out_constant);  // a scalar arith.constant

typedef TES_VEC(MlirOperation) tes_ops_t;

// The ops inside `root`, parents before children: all, or those of one kind.
tes_ops_t tes_op_collect_all(tes_ir_t* ir, MlirOperation root);
tes_ops_t tes_op_collect(tes_ir_t* ir, MlirOperation root, tes_op_kind_t kind);

// Points the uses of the results of `op` at `values`, and erases it.
void tes_op_replace(MlirOperation op, tes_values_t values);

// Copy, or move, a block's ops to `b` with `arguments` in place of the block's own. The terminator
// is left out and its operands are returned.
tes_values_t tes_block_copy(tes_builder_t* b, MlirBlock block, tes_values_t arguments);
tes_values_t tes_block_move(tes_builder_t* b, MlirBlock block, tes_values_t arguments);

// Copies one op with its regions. Operands are looked up in `mapping`, which takes a value's
// address to its replacement's, and which gains the op's results.
MlirOperation tes_op_copy(tes_builder_t* b, MlirOperation op, tes_map_t* mapping);
MlirValue tes_value_mapped(const tes_map_t* mapping, MlirValue value);  // itself if it is not there

#endif  // TESSERA_IR_OPS_H_
