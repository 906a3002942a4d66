// Overlapping starts an input's copy before the ops that precede its pipeline in the body have run,
// and ends an output's copy after those that follow it. So none of those may touch the window's
// array in a way that would tell, or synchronise with another core.

#include "src/tpu/overlap.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/expand/recipe.h"
#include "src/tpu/stream.h"
#include "src/tpu/view.h"

// In the order of their strength.
typedef enum { USE_NONE, USE_READ, USE_WRITE } use_t;

static use_t window_use(tes_ir_t* ir, MlirOperation pipeline, intptr_t operand) {
  intptr_t index = operand - mlirArrayAttrGetNumElements(tes_op_attribute(pipeline, "names"));
  MlirAttribute keys = mlirArrayAttrGetElement(tes_op_attribute(pipeline, "windows"), index);
  const char* direction = tes_attribute_string(ir, tes_dictionary_get(keys, "direction"), "in");
  return tes_streq(direction, "in") ? USE_READ : USE_WRITE;
}

// Whatever is not known to read counts as a write: also a wait, since it ends one.
static use_t use_of(tes_ir_t* ir, MlirOperation op, intptr_t operand) {
  if (tes_op_has_trait(op, TES_TRAIT_VIEW)) return USE_NONE;
  if (tes_op_is(op, TES_OP_TES_PIPELINE)) return window_use(ir, op, operand);
  return tes_op_use(op, operand) == TES_USE_READ ? USE_READ : USE_WRITE;
}

// Whether `root`, or an op inside it, may use the memory under `ref` at least as strongly as `use`.
static bool uses(const tes_job_t* job, MlirOperation root, MlirValue ref, use_t use) {
  MlirValue storage = tes_tpu_storage(job, ref);
  tes_ops_t tree = tes_op_tree(job->ir, root);
  for (size_t i = 0; i < tree.count; i++) {
    for (intptr_t j = 0; j < mlirOperationGetNumOperands(tree.items[i]); j++) {
      MlirValue operand = mlirOperationGetOperand(tree.items[i], j);
      if (!mlirTypeIsAMemRef(mlirValueGetType(operand))) continue;
      if (tes_type_of(operand).space == TES_SPACE_SEMAPHORE) continue;
      MlirValue other = tes_tpu_storage(job, operand);
      bool may_alias =
          mlirValueIsNull(storage) || mlirValueIsNull(other) || mlirValueEqual(storage, other);
      if (may_alias && use_of(job->ir, tree.items[i], j) >= use) return true;
    }
  }
  return false;
}

// A wait may be what makes an input ready, and a signal or a DMA may announce an output.
static bool synchronises(tes_ir_t* ir, MlirOperation root) {
  tes_ops_t tree = tes_op_tree(ir, root);
  for (size_t i = 0; i < tree.count; i++) {
    if (tes_op_has_effect(tree.items[i], TES_EFFECT_SIGNALS | TES_EFFECT_WAITS)) return true;
  }
  return false;
}

// Whether the op may be evaluated an iteration early. Functions of `math` are not.
static bool is_repeatable(const tes_job_t* job, MlirBlock body, MlirOperation op) {
  if (tes_op_is(op, TES_OP_TES_LOAD)) {
    MlirValue ref = mlirOperationGetOperand(op, 0);
    return tes_type_of(ref).space == TES_SPACE_SMEM &&
           !uses(job, mlirBlockGetParentOperation(body), ref, USE_WRITE);
  }
  if (tes_op_is(op, TES_OP_SCF_IF) || tes_op_is(op, TES_OP_SCF_YIELD)) return true;
  return tes_op_computes_position(op) && !tes_op_in_dialect(op, TES_DIALECT_MATH);
}

bool tes_tpu_can_look_ahead(const tes_job_t* job, MlirBlock body, const tes_pipeline_t* pipeline) {
  tes_recipe_t extents = tes_recipe_of(job->ir, body, pipeline->extents);
  for (int i = 0; i < mlirBlockGetNumArguments(body); i++) {
    if (tes_recipe_uses_argument(&extents, i)) return false;
  }
  tes_recipe_t inputs = tes_recipe_of(job->ir, body, tes_tpu_stream_inputs(job->ir, pipeline));
  for (size_t i = 0; i < inputs.ops.count; i++) {
    tes_ops_t tree = tes_op_tree(job->ir, inputs.ops.items[i]);
    for (size_t j = 0; j < tree.count; j++) {
      if (!is_repeatable(job, body, tree.items[j])) return false;
    }
  }
  return true;
}

static bool can_move_copies(const tes_job_t* job, MlirBlock body, const tes_pipeline_t* pipeline,
                            const tes_window_t* window) {
  // A block that the body changed must not serve the next iteration.
  if (!window->is_output && uses(job, pipeline->op, window->buffer, USE_WRITE)) return false;
  bool is_later = false;
  TES_FOR_EACH_OP(op, body) {
    if (mlirOperationEqual(op, pipeline->op)) {
      is_later = true;
    } else if (is_later ? window->is_output : window->is_input) {
      if (synchronises(job->ir, op)) return false;
      if (uses(job, op, window->reference, is_later ? USE_READ : USE_WRITE)) return false;
    }
  }
  return true;
}

bool tes_tpu_can_overlap(const tes_job_t* job, MlirBlock body, const tes_pipeline_t* pipeline) {
  if (pipeline->synchronous || !tes_tpu_can_look_ahead(job, body, pipeline)) return false;
  for (int i = 0; i < pipeline->window_count; i++) {
    if (!can_move_copies(job, body, pipeline, &pipeline->windows[i])) return false;
  }
  return true;
}
