#include "src/ir/builder.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/ir/ops.h"

tes_builder_t tes_builder_at_end(tes_ir_t* ir, MlirBlock block, MlirLocation loc) {
  return (tes_builder_t){.ir = ir, .block = block, .loc = loc};
}

tes_builder_t tes_builder_before(tes_ir_t* ir, MlirOperation op) {
  return (tes_builder_t){ir, mlirOperationGetBlock(op), op, mlirOperationGetLocation(op)};
}

static MlirNamedAttribute named(tes_ir_t* ir, tes_attribute_t attribute) {
  return mlirNamedAttributeGet(mlirIdentifierGet(ir->context, tes_ref(attribute.name)),
                               attribute.value);
}

MlirOperation tes_build(tes_builder_t* b, tes_op_t op) {
  return tes_build_named(b, tes_op_info(op.kind)->name, op);
}

MlirOperation tes_build_named(tes_builder_t* b, const char* name, tes_op_t op) {
  MlirOperationState state = mlirOperationStateGet(tes_ref(name), b->loc);
  if (op.operands.count) {
    mlirOperationStateAddOperands(&state, (intptr_t)op.operands.count, op.operands.items);
  }
  if (op.results.count) {
    mlirOperationStateAddResults(&state, (intptr_t)op.results.count, op.results.items);
  }
  for (size_t i = 0; i < op.attributes.count; i++) {
    if (mlirAttributeIsNull(op.attributes.items[i].value)) continue;
    MlirNamedAttribute attribute = named(b->ir, op.attributes.items[i]);
    mlirOperationStateAddAttributes(&state, 1, &attribute);
  }
  for (int i = 0; i < op.regions; i++) {
    MlirRegion region = mlirRegionCreate();
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  MlirOperation built = mlirOperationCreate(&state);
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, built);
  return built;
}

MlirValue tes_build_value(tes_builder_t* b, tes_op_kind_t kind, MlirType type,
                          tes_values_t operands) {
  tes_op_t op = {.kind = kind, .operands = operands, .results = TES_TYPES(type)};
  return mlirOperationGetResult(tes_build(b, op), 0);
}

void tes_build_effect(tes_builder_t* b, tes_op_kind_t kind, tes_values_t operands) {
  tes_build(b, (tes_op_t){.kind = kind, .operands = operands});
}

tes_builder_t tes_builder_enter(const tes_builder_t* b, MlirOperation op, int region,
                                tes_types_t arguments) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  for (size_t i = 0; i < arguments.count; i++) {
    mlirBlockAddArgument(block, arguments.items[i], b->loc);
  }
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op, region), block);
  return tes_builder_at_end(b->ir, block, b->loc);
}

MlirOperation tes_build_function(tes_builder_t* b, const char* name, tes_types_t arguments,
                                 tes_types_t results, tes_builder_t* out_body) {
  MlirType type = mlirFunctionTypeGet(b->ir->context, (intptr_t)arguments.count, arguments.items,
                                      (intptr_t)results.count, results.items);
  tes_attributes_t attributes = TES_ATTRIBUTES({"sym_name", tes_string_attribute(b->ir, name)},
                                               {"function_type", mlirTypeAttrGet(type)});
  MlirOperation function =
      tes_build(b, (tes_op_t){.kind = TES_OP_FUNC_FUNC, .attributes = attributes, .regions = 1});
  *out_body = tes_builder_enter(b, function, 0, arguments);
  return function;
}

MlirOperation tes_build_for(tes_builder_t* b, MlirValue begin, MlirValue end, tes_values_t carried,
                            tes_builder_t* out_body) {
  MlirValue* operands = TES_NEW_ARRAY(b->ir->arena, MlirValue, 3 + carried.count);
  operands[0] = begin;
  operands[1] = end;
  operands[2] = tes_build_int(b, mlirValueGetType(begin), 1);
  for (size_t i = 0; i < carried.count; i++) operands[3 + i] = carried.items[i];
  MlirOperation loop = tes_build(b, (tes_op_t){.kind = TES_OP_SCF_FOR,
                                               .operands = {operands, 3 + carried.count},
                                               .results = tes_values_types(b->ir, carried),
                                               .regions = 1});
  tes_values_t step_and_carried = {operands + 2, 1 + carried.count};
  *out_body = tes_builder_enter(b, loop, 0, tes_values_types(b->ir, step_and_carried));
  return loop;
}

MlirOperation tes_build_if(tes_builder_t* b, MlirValue condition, tes_types_t results,
                           tes_builder_t* out_then, tes_builder_t* out_else) {
  MlirOperation branch = tes_build(b, (tes_op_t){.kind = TES_OP_SCF_IF,
                                                 .operands = TES_VALUES(condition),
                                                 .results = results,
                                                 .regions = 2});
  *out_then = tes_builder_enter(b, branch, 0, TES_NO_TYPES);
  *out_else = tes_builder_enter(b, branch, 1, TES_NO_TYPES);
  return branch;
}

tes_builder_t tes_build_when(tes_builder_t* b, MlirValue condition) {
  tes_builder_t then;
  tes_builder_t otherwise;
  tes_build_if(b, condition, TES_NO_TYPES, &then, &otherwise);
  tes_build_effect(&otherwise, TES_OP_SCF_YIELD, TES_NO_VALUES);
  then.before = tes_build(&then, (tes_op_t){.kind = TES_OP_SCF_YIELD});
  return then;
}

static MlirType element_of(MlirType type) {
  return mlirTypeIsAVector(type) ? mlirShapedTypeGetElementType(type) : type;
}

static MlirValue build_constant(tes_builder_t* b, MlirType type, MlirAttribute element) {
  MlirAttribute value =
      mlirTypeIsAVector(type) ? mlirDenseElementsAttrSplatGet(type, element) : element;
  tes_op_t op = {.kind = TES_OP_ARITH_CONSTANT,
                 .results = TES_TYPES(type),
                 .attributes = TES_ATTRIBUTES({"value", value})};
  return mlirOperationGetResult(tes_build(b, op), 0);
}

MlirValue tes_build_int(tes_builder_t* b, MlirType type, int64_t value) {
  return build_constant(b, type, mlirIntegerAttrGet(element_of(type), value));
}

MlirValue tes_build_float(tes_builder_t* b, MlirType type, double value) {
  return build_constant(b, type, mlirFloatAttrDoubleGet(b->ir->context, element_of(type), value));
}

MlirValue tes_build_i32(tes_builder_t* b, int64_t value) {
  return tes_build_int(b, tes_scalar_type(b->ir, TES_I32), value);
}

MlirValue tes_build_binary(tes_builder_t* b, tes_op_kind_t kind, MlirValue left, MlirValue right) {
  return tes_build_value(b, kind, mlirValueGetType(left), TES_VALUES(left, right));
}

MlirValue tes_build_select(tes_builder_t* b, MlirValue condition, MlirValue yes, MlirValue no) {
  return tes_build_value(b, TES_OP_ARITH_SELECT, mlirValueGetType(yes),
                         TES_VALUES(condition, yes, no));
}

MlirValue tes_build_compare(tes_builder_t* b, tes_compare_t predicate, MlirValue left,
                            MlirValue right) {
  tes_type_t type = tes_type_of(left);
  type.shape.dtype = TES_BOOL;
  MlirType result = type.kind == TES_TYPE_VECTOR ? tes_vector_type(b->ir, &type.shape)
                                                 : mlirIntegerTypeGet(b->ir->context, 1);
  tes_op_t op = {.kind = TES_OP_ARITH_CMPI,
                 .operands = TES_VALUES(left, right),
                 .results = TES_TYPES(result),
                 .attributes = TES_ATTRIBUTES({"predicate", tes_i64_attribute(b->ir, predicate)})};
  return mlirOperationGetResult(tes_build(b, op), 0);
}

MlirAttribute tes_i32_attribute(tes_ir_t* ir, int32_t value) {
  return mlirIntegerAttrGet(mlirIntegerTypeGet(ir->context, 32), value);
}

MlirAttribute tes_i64_attribute(tes_ir_t* ir, int64_t value) {
  return mlirIntegerAttrGet(mlirIntegerTypeGet(ir->context, 64), value);
}

MlirAttribute tes_bool_attribute(tes_ir_t* ir, bool value) {
  return mlirBoolAttrGet(ir->context, value);
}

MlirAttribute tes_string_attribute(tes_ir_t* ir, const char* value) {
  return mlirStringAttrGet(ir->context, tes_ref(value));
}

MlirAttribute tes_i32_array_attribute(tes_ir_t* ir, const int32_t* values, size_t count) {
  return mlirDenseI32ArrayGet(ir->context, (intptr_t)count, values);
}

MlirAttribute tes_i64_array_attribute(tes_ir_t* ir, const int64_t* values, size_t count) {
  return mlirDenseI64ArrayGet(ir->context, (intptr_t)count, values);
}

MlirAttribute tes_dictionary_attribute(tes_ir_t* ir, tes_attributes_t entries) {
  MlirNamedAttribute* present = TES_NEW_ARRAY(ir->arena, MlirNamedAttribute, entries.count);
  intptr_t count = 0;
  for (size_t i = 0; i < entries.count; i++) {
    if (!mlirAttributeIsNull(entries.items[i].value)) {
      present[count++] = named(ir, entries.items[i]);
    }
  }
  return mlirDictionaryAttrGet(ir->context, count, present);
}

MlirAttribute tes_attribute_parse(tes_ir_t* ir, const char* text) {
  return mlirAttributeParseGet(ir->context, tes_ref(text));
}
