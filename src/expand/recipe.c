// A recipe is found in one walk backwards through its block: an op is needed if a later needed op,
// or anything inside one, uses its result.

#include "src/expand/recipe.h"

tes_ops_t tes_op_tree(tes_ir_t* ir, MlirOperation op) {
  tes_ops_t tree = {0};
  TES_PUSH(ir->arena, &tree, op);
  if (mlirOperationGetNumRegions(op) == 0) return tree;
  tes_ops_t inside = tes_op_collect_all(ir, op);
  for (size_t i = 0; i < inside.count; i++) TES_PUSH(ir->arena, &tree, inside.items[i]);
  return tree;
}

void tes_mapping_put(tes_ir_t* ir, tes_map_t* mapping, MlirValue value, MlirValue replacement) {
  tes_map_put_by_address(ir->arena, mapping, value.ptr, (void*)replacement.ptr);
}

MlirValue tes_mapping_get(const tes_map_t* mapping, MlirValue value) {
  void* replacement = tes_map_get_by_address(mapping, value.ptr);
  return replacement ? (MlirValue){replacement} : value;
}

static void need(tes_ir_t* ir, tes_recipe_t* recipe, tes_values_t values) {
  for (size_t i = 0; i < values.count; i++) {
    tes_mapping_put(ir, &recipe->inputs, values.items[i], values.items[i]);
  }
}

static bool is_needed(const tes_recipe_t* recipe, MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumResults(op); i++) {
    if (tes_map_get_by_address(&recipe->inputs, mlirOperationGetResult(op, i).ptr)) return true;
  }
  return false;
}

tes_recipe_t tes_recipe_of(tes_ir_t* ir, MlirBlock block, tes_values_t values) {
  tes_recipe_t recipe = {.block = block};
  need(ir, &recipe, values);
  tes_ops_t ops = {0};
  TES_FOR_EACH_OP(op, block) TES_PUSH(ir->arena, &ops, op);
  for (size_t i = ops.count; i-- > 0;) {
    if (!is_needed(&recipe, ops.items[i])) continue;
    TES_PUSH(ir->arena, &recipe.ops, ops.items[i]);
    tes_ops_t tree = tes_op_tree(ir, ops.items[i]);
    for (size_t j = 0; j < tree.count; j++) need(ir, &recipe, tes_op_operands(ir, tree.items[j]));
  }
  return recipe;
}

bool tes_recipe_uses_argument(const tes_recipe_t* recipe, int argument) {
  MlirValue value = mlirBlockGetArgument(recipe->block, argument);
  return tes_map_get_by_address(&recipe->inputs, value.ptr) != NULL;
}

void tes_recipe_copy(tes_builder_t* b, const tes_recipe_t* recipe, tes_map_t* mapping) {
  for (size_t i = recipe->ops.count; i-- > 0;) tes_op_copy(b, recipe->ops.items[i], mapping);
}
