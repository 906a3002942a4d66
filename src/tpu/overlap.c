#include "src/tpu/overlap.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/expand/recipe.h"
#include "src/tpu/stream.h"
#include "src/tpu/view.h"

typedef enum { USE_NONE, USE_READ, USE_WRITE } use_t;

static bool is_view(MlirOperation op) {
  return tes_starts_with(tes_op_name(op), "tpu.memref_") || tes_op_is(op, "tpu.annotate");
}

static use_t window_use(tes_ir_t* ir, MlirOperation pipeline, intptr_t operand) {
  intptr_t index = operand - mlirArrayAttrGetNumElements(tes_op_attribute(pipeline, "names"));
  MlirAttribute keys = mlirArrayAttrGetElement(tes_op_attribute(pipeline, "windows"), index);
  const char* direction = tes_attribute_string(ir, tes_dictionary_get(keys, "direction"), "in");
  return tes_streq(direction, "in") ? USE_READ : USE_WRITE;
}

// An op that is not known here may write.
static use_t use_of(tes_ir_t* ir, MlirOperation op, intptr_t operand) {
  if (is_view(op)) return USE_NONE;
  if (tes_op_is(op, "tes.pipeline")) return window_use(ir, op, operand);
  bool reads = tes_op_is(op, "tes.load") || (tes_op_is(op, "tpu.enqueue_dma") && operand == 0);
  return reads ? USE_READ : USE_WRITE;
}

// Whether `root`, or an op inside it, may use the memory under `ref` at least as strongly as `use`.
static bool uses(const tes_tpu_unit_t* unit, MlirOperation root, MlirValue ref, use_t use) {
  MlirValue storage = tes_tpu_storage(unit, ref);
  tes_ops_t tree = tes_op_tree(unit->ir, root);
  for (size_t i = 0; i < tree.count; i++) {
    for (intptr_t j = 0; j < mlirOperationGetNumOperands(tree.items[i]); j++) {
      MlirValue operand = mlirOperationGetOperand(tree.items[i], j);
      if (!mlirTypeIsAMemRef(mlirValueGetType(operand))) continue;
      if (tes_type_of(operand).space == TES_SPACE_SEMAPHORE) continue;
      MlirValue other = tes_tpu_storage(unit, operand);
      bool may_alias =
          mlirValueIsNull(storage) || mlirValueIsNull(other) || mlirValueEqual(storage, other);
      if (may_alias && use_of(unit->ir, tree.items[i], j) >= use) return true;
    }
  }
  return false;
}

// A wait may be what makes an input ready, and a signal or a DMA may announce an output.
static bool synchronises(tes_ir_t* ir, MlirOperation root) {
  static const char* const names[] = {"tpu.sem_wait", "tpu.sem_signal", "tpu.enqueue_dma",
                                      "tpu.wait_dma2"};
  tes_ops_t tree = tes_op_tree(ir, root);
  for (size_t i = 0; i < tree.count; i++) {
    for (size_t j = 0; j < TES_COUNT(names); j++) {
      if (tes_op_is(tree.items[i], names[j])) return true;
    }
  }
  return false;
}

static bool is_repeatable(const tes_tpu_unit_t* unit, MlirBlock body, MlirOperation op) {
  static const char* const prefixes[] = {"arith.",      "scf.if",        "scf.yield",
                                         "tes.core_id", "tpu.device_id", "tpu.assume_multiple"};
  if (tes_op_is(op, "tes.load")) {
    MlirValue ref = mlirOperationGetOperand(op, 0);
    return tes_type_of(ref).space == TES_SPACE_SMEM &&
           !uses(unit, mlirBlockGetParentOperation(body), ref, USE_WRITE);
  }
  for (size_t i = 0; i < TES_COUNT(prefixes); i++) {
    if (tes_starts_with(tes_op_name(op), prefixes[i])) return true;
  }
  return is_view(op);
}

bool tes_tpu_can_look_ahead(const tes_tpu_unit_t* unit, MlirBlock body,
                            const tes_pipeline_t* pipeline) {
  tes_recipe_t extents = tes_recipe_of(unit->ir, body, pipeline->extents);
  for (int i = 0; i < mlirBlockGetNumArguments(body); i++) {
    if (tes_recipe_uses_argument(&extents, i)) return false;
  }
  tes_recipe_t inputs = tes_recipe_of(unit->ir, body, tes_tpu_stream_inputs(unit->ir, pipeline));
  for (size_t i = 0; i < inputs.ops.count; i++) {
    tes_ops_t tree = tes_op_tree(unit->ir, inputs.ops.items[i]);
    for (size_t j = 0; j < tree.count; j++) {
      if (!is_repeatable(unit, body, tree.items[j])) return false;
    }
  }
  return true;
}

static bool can_move_copies(const tes_tpu_unit_t* unit, MlirBlock body,
                            const tes_pipeline_t* pipeline, const tes_window_t* window) {
  // A block that the body changed must not serve the next iteration.
  if (!window->is_output && uses(unit, pipeline->op, window->buffer, USE_WRITE)) return false;
  bool is_later = false;
  TES_FOR_EACH_OP(op, body) {
    if (mlirOperationEqual(op, pipeline->op)) {
      is_later = true;
    } else if (is_later ? window->is_output : window->is_input) {
      if (synchronises(unit->ir, op)) return false;
      if (uses(unit, op, window->reference, is_later ? USE_READ : USE_WRITE)) return false;
    }
  }
  return true;
}

bool tes_tpu_can_overlap(const tes_tpu_unit_t* unit, MlirBlock body,
                         const tes_pipeline_t* pipeline) {
  if (pipeline->synchronous || !tes_tpu_can_look_ahead(unit, body, pipeline)) return false;
  for (int i = 0; i < pipeline->window_count; i++) {
    if (!can_move_copies(unit, body, pipeline, &pipeline->windows[i])) return false;
  }
  return true;
}
