// Small edits that several passes make.

#include "mlir-c/BuiltinAttributes.h"
#include "src/expand/function.h"
#include "src/expand/scalar.h"
#include "src/hopper/expand/expansion.h"

static void append_argument_attributes(tes_ir_t* ir, MlirOperation function, int before,
                                       tes_attribute_t attribute) {
  MlirAttribute old = tes_op_attribute(function, "arg_attrs");
  MlirAttribute* all = TES_NEW_ARRAY(ir->arena, MlirAttribute, before + 1);
  for (int i = 0; i < before; i++) {
    all[i] = mlirAttributeIsNull(old) ? tes_dictionary_attribute(ir, (tes_attributes_t){0})
                                      : mlirArrayAttrGetElement(old, i);
  }
  all[before] =
      tes_dictionary_attribute(ir, (tes_attributes_t){&attribute, attribute.name != NULL});
  mlirOperationSetAttributeByName(function, tes_ref("arg_attrs"),
                                  mlirArrayAttrGet(ir->context, before + 1, all));
}

MlirValue tes_hopper_add_scratch(tes_hopper_expansion_t* expansion, MlirOperation reason,
                                 const char* name, tes_shape_t shape, tes_attribute_t attribute) {
  tes_ir_t* ir = expansion->ir;
  tes_kernel_t* kernel = expansion->kernel;
  int count = tes_kernel_argument_count(kernel);
  tes_argument_t* arguments = TES_NEW_ARRAY(ir->arena, tes_argument_t, count + 1);
  for (int i = 0; i < count; i++) arguments[i] = kernel->arguments[i];
  arguments[count] = (tes_argument_t){.name = name,
                                      .loc = *tes_op_loc(ir, reason),
                                      .shape = shape,
                                      .space = TES_SPACE_SHARED,
                                      .alias = -1};
  kernel->arguments = arguments;
  kernel->scratch_count++;

  MlirBlock body = tes_op_block(kernel->function, 0);
  MlirValue scratch = mlirBlockAddArgument(body, tes_memref_type(ir, &shape, TES_SPACE_SHARED),
                                           mlirOperationGetLocation(reason));
  tes_function_retype(ir, kernel->function);
  append_argument_attributes(ir, kernel->function, count, attribute);
  return scratch;
}

int tes_hopper_argument_of(MlirValue reference) {
  return (int)mlirBlockArgumentGetArgNumber(tes_reference_root(reference));
}

tes_builder_t tes_hopper_after(tes_ir_t* ir, MlirOperation op) {
  tes_builder_t b = tes_builder_before(ir, op);
  b.before = tes_op_next(op);
  return b;
}

tes_builder_t tes_hopper_at_start(tes_hopper_expansion_t* expansion) {
  return tes_builder_before(
      expansion->ir, mlirBlockGetFirstOperation(tes_op_block(expansion->kernel->function, 0)));
}

void tes_hopper_set_int(tes_ir_t* ir, MlirOperation op, const char* name, int64_t value) {
  mlirOperationSetAttributeByName(op, tes_ref(name), tes_i32_attribute(ir, (int32_t)value));
}

void tes_hopper_set_flag(tes_ir_t* ir, MlirOperation op, const char* name, bool value) {
  if (value) {
    mlirOperationSetAttributeByName(op, tes_ref(name), mlirUnitAttrGet(ir->context));
  } else {
    mlirOperationRemoveAttributeByName(op, tes_ref(name));
  }
}

MlirOperation tes_hopper_ancestor_in(MlirBlock block, MlirOperation op) {
  while (!mlirBlockEqual(mlirOperationGetBlock(op), block)) {
    op = mlirOperationGetParentOperation(op);
  }
  return op;
}

bool tes_hopper_has_one_use(MlirValue value) {
  return tes_value_is_used(value) &&
         mlirOpOperandIsNull(mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)));
}

MlirOperation tes_hopper_first_user(MlirValue value) {
  return mlirOpOperandGetOwner(mlirValueGetFirstUse(value));
}

MlirOperation tes_hopper_build_with(tes_builder_t* b, tes_op_kind_t kind, tes_values_t operands,
                                    const char* attribute, int64_t value) {
  MlirOperation op = tes_build(b, (tes_op_t){.kind = kind, .operands = operands});
  tes_hopper_set_int(b->ir, op, attribute, value);
  return op;
}

MlirValue tes_hopper_build_block_id(tes_builder_t* b, int axis) {
  MlirValue id =
      tes_build_value(b, TES_OP_HOPPER_BLOCK_ID, tes_scalar_type(b->ir, TES_I32), TES_NO_VALUES);
  tes_hopper_set_int(b->ir, tes_value_definition(id), "axis", axis);
  return id;
}

MlirValue tes_hopper_build_warpgroup_id(tes_builder_t* b) {
  return tes_build_value(b, TES_OP_HOPPER_WARPGROUP_ID, tes_scalar_type(b->ir, TES_I32),
                         TES_NO_VALUES);
}

MlirValue tes_hopper_build_slice(tes_builder_t* b, MlirValue reference, int dim, MlirValue offset,
                                 int64_t size) {
  tes_type_t type = tes_type_of(reference);
  type.shape.dims[dim] = size;
  MlirValue operands[1 + TES_MAX_RANK] = {reference};
  for (int d = 0; d < type.shape.rank; d++) {
    operands[1 + d] = d == dim ? offset : tes_build_i32(b, 0);
  }
  return tes_build_value(b, TES_OP_TES_SLICE, tes_memref_type(b->ir, &type.shape, type.space),
                         (tes_values_t){operands, (size_t)type.shape.rank + 1});
}

MlirValue tes_hopper_build_index(tes_builder_t* b, MlirValue reference, MlirValue index) {
  MlirValue slice = tes_hopper_build_slice(b, reference, 0, index, 1);
  tes_type_t type = tes_type_of(reference);
  type.shape.rank--;
  for (int d = 0; d < type.shape.rank; d++) type.shape.dims[d] = type.shape.dims[d + 1];
  return tes_build_value(b, TES_OP_TES_SQUEEZE, tes_memref_type(b->ir, &type.shape, type.space),
                         TES_VALUES(slice));
}

MlirValue tes_hopper_build_offset(tes_builder_t* b, const tes_hopper_offset_t* offset) {
  MlirValue sum = tes_build_i32(b, (int32_t)offset->constant);
  for (size_t i = 0; i < offset->terms.count; i++) {
    sum = tes_scalar_add(b, offset->terms.items[i], sum);
  }
  return sum;
}

MlirOperation tes_hopper_build_box(tes_builder_t* b, tes_op_kind_t kind,
                                   const tes_hopper_view_t* box, tes_values_t middle,
                                   tes_types_t results) {
  int rank = box->buffer.shape.rank;
  bool has_ends = tes_hopper_view_has_ends(box);
  TES_VEC(MlirValue) operands = {0};
  TES_PUSH(b->ir->arena, &operands, box->root);
  for (size_t i = 0; i < middle.count; i++) TES_PUSH(b->ir->arena, &operands, middle.items[i]);
  for (int d = 0; d < rank && has_ends; d++) {
    MlirValue end = box->ends[d];
    if (mlirValueIsNull(end)) end = tes_build_i32(b, box->buffer.shape.dims[d]);
    TES_PUSH(b->ir->arena, &operands, end);
  }
  for (int d = 0; d < rank; d++) {
    TES_PUSH(b->ir->arena, &operands, tes_hopper_build_offset(b, &box->offsets[d]));
  }
  MlirAttribute sizes = tes_i64_array_attribute(b->ir, box->box, (size_t)rank);
  MlirOperation op = tes_build(
      b, (tes_op_t){
             kind, {operands.items, operands.count}, results, TES_ATTRIBUTES({"box", sizes}), 0});
  tes_hopper_set_flag(b->ir, op, "has_ends", has_ends);
  return op;
}
