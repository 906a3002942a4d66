// The ops of a block that some values are computed from, so that they can be computed again
// elsewhere: earlier, or for another iteration.

#ifndef TESSERA_EXPAND_RECIPE_H_
#define TESSERA_EXPAND_RECIPE_H_

#include "src/ir/ops.h"

typedef struct {
  MlirBlock block;
  tes_ops_t ops;     // last first
  tes_map_t inputs;  // a set: the values asked for, and every operand of those ops
} tes_recipe_t;

// Follows operands only. Whether the ops may run again, or earlier, is for the caller to judge.
tes_recipe_t tes_recipe_of(tes_ir_t* ir, MlirBlock block, tes_values_t values);
bool tes_recipe_uses_argument(const tes_recipe_t* recipe, int argument);

// Copies the ops to `b`. `mapping` replaces the arguments that they use, and gains their results.
void tes_recipe_copy(tes_builder_t* b, const tes_recipe_t* recipe, tes_map_t* mapping);

// A mapping takes values to their replacements, as tes_op_copy wants it.
void tes_mapping_put(tes_ir_t* ir, tes_map_t* mapping, MlirValue value, MlirValue replacement);
MlirValue tes_mapping_get(const tes_map_t* mapping, MlirValue value);  // itself if it has none

// `op` and then every op inside it.
tes_ops_t tes_op_tree(tes_ir_t* ir, MlirOperation op);

#endif  // TESSERA_EXPAND_RECIPE_H_
