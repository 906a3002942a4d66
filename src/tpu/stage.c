// Inside tes.parallel, a load or store of far memory becomes a pipeline of one step around the same
// access to a window. Overlapping the iterations then needs nothing of its own.

#include "mlir-c/BuiltinAttributes.h"
#include "src/tpu/view.h"

static bool is_in_parallel(MlirOperation op) {
  for (; !mlirOperationIsNull(op); op = mlirOperationGetParentOperation(op)) {
    if (tes_op_is(op, TES_OP_TES_PARALLEL)) return true;
  }
  return false;
}

static bool is_made_by(MlirValue value, tes_op_kind_t kind) {
  return !mlirValueIsNull(tes_tpu_view_parent(value)) &&
         tes_op_is(tes_value_definition(value), kind);
}

static MlirAttribute window_list(tes_ir_t* ir, const char* name, bool is_load) {
  MlirAttribute keys = tes_dictionary_attribute(
      ir, TES_ATTRIBUTES({"name", tes_string_attribute(ir, name)},
                         {"direction", tes_string_attribute(ir, is_load ? "in" : "out")},
                         {"buffers", tes_i32_attribute(ir, 2)},
                         {"clip", tes_bool_attribute(ir, true)}));
  return mlirArrayAttrGet(ir->context, 1, &keys);
}

// The offsets of `block` if it is a slice, else zeros.
static void yield_offsets(tes_builder_t* b, MlirValue block) {
  MlirValue offsets[TES_MAX_RANK];
  int rank = tes_type_of(block).shape.rank;
  for (int i = 0; i < rank; i++) {
    offsets[i] = is_made_by(block, TES_OP_TPU_MEMREF_SLICE)
                     ? mlirOperationGetOperand(tes_value_definition(block), 1 + i)
                     : tes_build_i32(b, 0);
  }
  tes_build_effect(b, TES_OP_TES_YIELD, (tes_values_t){offsets, (size_t)rank});
}

static void stage(const tes_job_t* job, MlirOperation access, int operand) {
  tes_ir_t* ir = job->ir;
  MlirValue view = mlirOperationGetOperand(access, operand);
  bool is_squeezed = is_made_by(view, TES_OP_TPU_MEMREF_SQUEEZE);
  MlirValue block = is_squeezed ? tes_tpu_view_parent(view) : view;
  MlirValue array = is_made_by(block, TES_OP_TPU_MEMREF_SLICE) ? tes_tpu_view_parent(block) : block;
  const char* name = tes_format(ir->arena, "%s_block", tes_tpu_name(job, array));

  // A load's value leaves as a carried value, which starts as a zero that nothing reads.
  tes_builder_t b = tes_builder_before(ir, access);
  tes_types_t results = tes_values_types(ir, tes_op_results(ir, access));
  tes_shape_t shape = tes_type_of(view).shape;
  tes_shape_t block_shape = tes_type_of(block).shape;
  MlirValue operands[2] = {array};
  MlirType arguments[2] = {tes_memref_type(ir, &block_shape, TES_SPACE_VMEM)};
  if (results.count > 0) {
    arguments[1] = results.items[0];
    operands[1] = tes_dtype_is_float(shape.dtype) ? tes_build_float(&b, arguments[1], 0)
                                                  : tes_build_int(&b, arguments[1], 0);
  }
  MlirOperation pipeline = tes_build(
      &b, (tes_op_t){
              .kind = TES_OP_TES_PIPELINE,
              .operands = {operands, 1 + results.count},
              .results = results,
              .attributes = TES_ATTRIBUTES({"names", mlirArrayAttrGet(ir->context, 0, NULL)},
                                           {"windows", window_list(ir, name, results.count > 0)}),
              .regions = 2});
  tes_builder_t offsets = tes_builder_enter(&b, pipeline, 0, TES_NO_TYPES);
  yield_offsets(&offsets, block);

  tes_builder_t body =
      tes_builder_enter(&b, pipeline, 1, (tes_types_t){arguments, 1 + results.count});
  MlirValue buffer = mlirBlockGetArgument(body.block, 0);
  if (is_squeezed) {
    buffer = tes_build_value(&body, TES_OP_TPU_MEMREF_SQUEEZE,
                             tes_memref_type(ir, &shape, TES_SPACE_VMEM), TES_VALUES(buffer));
  }
  tes_map_t mapping = {0};
  MlirOperation staged = tes_op_copy(&body, access, &mapping);
  mlirOperationSetOperand(staged, operand, buffer);
  tes_build_effect(&body, TES_OP_TES_YIELD, tes_op_results(ir, staged));
  tes_op_replace(access, tes_op_results(ir, pipeline));
}

tes_status_t tes_tpu_stage_accesses(tes_job_t* job) {
  tes_ops_t ops = tes_op_collect_all(job->ir, job->kernel->function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (!tes_op_is(op, TES_OP_TES_LOAD) && !tes_op_is(op, TES_OP_TES_STORE)) continue;
    int operand = tes_op_is(op, TES_OP_TES_STORE) ? 1 : 0;
    tes_type_t type = tes_type_of(mlirOperationGetOperand(op, operand));
    if (tes_tpu_is_far(type.space) && type.shape.rank > 0 && is_in_parallel(op)) {
      stage(job, op, operand);
    }
  }
  return TES_OK;
}
