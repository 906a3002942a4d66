#include "src/ir/ops.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"

MlirOperation tes_op_next(MlirOperation op) {
  return mlirOperationIsNull(op) ? op : mlirOperationGetNextInBlock(op);
}

const char* tes_op_name(MlirOperation op) {
  return mlirIdentifierStr(mlirOperationGetName(op)).data;  // MLIR terminates these
}

MlirBlock tes_op_block(MlirOperation op, int region) {
  if (region >= mlirOperationGetNumRegions(op)) return (MlirBlock){0};
  return mlirRegionGetFirstBlock(mlirOperationGetRegion(op, region));
}

MlirOperation tes_block_last_op(MlirBlock block) {
  MlirOperation last = {0};
  TES_FOR_EACH_OP(op, block) last = op;
  return last;
}

tes_values_t tes_op_operands(tes_ir_t* ir, MlirOperation op) {
  intptr_t count = mlirOperationGetNumOperands(op);
  MlirValue* values = TES_NEW_ARRAY(ir->arena, MlirValue, count);
  for (intptr_t i = 0; i < count; i++) values[i] = mlirOperationGetOperand(op, i);
  return (tes_values_t){values, (size_t)count};
}

tes_values_t tes_op_results(tes_ir_t* ir, MlirOperation op) {
  intptr_t count = mlirOperationGetNumResults(op);
  MlirValue* values = TES_NEW_ARRAY(ir->arena, MlirValue, count);
  for (intptr_t i = 0; i < count; i++) values[i] = mlirOperationGetResult(op, i);
  return (tes_values_t){values, (size_t)count};
}

tes_values_t tes_block_arguments(tes_ir_t* ir, MlirBlock block) {
  intptr_t count = mlirBlockGetNumArguments(block);
  MlirValue* values = TES_NEW_ARRAY(ir->arena, MlirValue, count);
  for (intptr_t i = 0; i < count; i++) values[i] = mlirBlockGetArgument(block, i);
  return (tes_values_t){values, (size_t)count};
}

tes_types_t tes_values_types(tes_ir_t* ir, tes_values_t values) {
  MlirType* types = TES_NEW_ARRAY(ir->arena, MlirType, values.count);
  for (size_t i = 0; i < values.count; i++) types[i] = mlirValueGetType(values.items[i]);
  return (tes_types_t){types, values.count};
}

tes_values_t tes_op_segment(tes_ir_t* ir, MlirOperation op, int segment) {
  MlirAttribute sizes = tes_op_attribute(op, "operandSegmentSizes");
  if (mlirAttributeIsNull(sizes) || !mlirAttributeIsADenseI32Array(sizes) ||
      segment >= mlirDenseArrayGetNumElements(sizes)) {
    return TES_NO_VALUES;
  }
  tes_values_t operands = tes_op_operands(ir, op);
  size_t start = 0;
  for (int i = 0; i < segment; i++) start += (uint32_t)mlirDenseI32ArrayGetElement(sizes, i);
  size_t count = (uint32_t)mlirDenseI32ArrayGetElement(sizes, segment);
  if (start + count > operands.count) return TES_NO_VALUES;
  return (tes_values_t){operands.items + start, count};
}

MlirAttribute tes_op_attribute(MlirOperation op, const char* name) {
  return mlirOperationGetAttributeByName(op, tes_ref(name));
}

MlirAttribute tes_dictionary_get(MlirAttribute dictionary, const char* name) {
  if (mlirAttributeIsNull(dictionary) || !mlirAttributeIsADictionary(dictionary)) {
    return mlirAttributeGetNull();
  }
  return mlirDictionaryAttrGetElementByName(dictionary, tes_ref(name));
}

int64_t tes_attribute_int(MlirAttribute attribute, int64_t fallback) {
  if (mlirAttributeIsNull(attribute) || !mlirAttributeIsAInteger(attribute)) return fallback;
  if (mlirAttributeIsABool(attribute)) return mlirBoolAttrGetValue(attribute);
  return mlirIntegerAttrGetValueInt(attribute);
}

const char* tes_attribute_string(tes_ir_t* ir, MlirAttribute attribute, const char* fallback) {
  if (mlirAttributeIsNull(attribute) || !mlirAttributeIsAString(attribute)) return fallback;
  return tes_ir_string(ir, mlirStringAttrGetValue(attribute));
}

MlirOperation tes_value_definition(MlirValue value) {
  return mlirValueIsAOpResult(value) ? mlirOpResultGetOwner(value) : (MlirOperation){0};
}

bool tes_value_is_from(MlirValue value, tes_op_kind_t kind) {
  return tes_op_is(tes_value_definition(value), kind);
}

bool tes_value_is_used(MlirValue value) {
  return !mlirOpOperandIsNull(mlirValueGetFirstUse(value));
}

bool tes_value_as_int(MlirValue value, int64_t* out_constant) {
  MlirOperation definition = tes_value_definition(value);
  if (!tes_op_is(definition, TES_OP_ARITH_CONSTANT)) return false;
  MlirAttribute constant = tes_op_attribute(definition, "value");
  if (mlirAttributeIsNull(constant) || !mlirAttributeIsAInteger(constant)) return false;
  *out_constant = tes_attribute_int(constant, 0);
  return true;
}

typedef struct {
  tes_ir_t* ir;
  MlirOperation root;
  tes_op_kind_t kind;  // TES_OP_KIND_COUNT for any
  tes_ops_t found;
} search_t;

static MlirWalkResult visit(MlirOperation op, void* context) {
  search_t* search = context;
  bool is_wanted = search->kind == TES_OP_KIND_COUNT || tes_op_is(op, search->kind);
  if (is_wanted && !mlirOperationEqual(op, search->root)) {
    TES_PUSH(search->ir->arena, &search->found, op);
  }
  return MlirWalkResultAdvance;
}

tes_ops_t tes_op_collect(tes_ir_t* ir, MlirOperation root, tes_op_kind_t kind) {
  search_t search = {.ir = ir, .root = root, .kind = kind};
  mlirOperationWalk(root, visit, &search, MlirWalkPreOrder);
  return search.found;
}

tes_ops_t tes_op_collect_all(tes_ir_t* ir, MlirOperation root) {
  return tes_op_collect(ir, root, TES_OP_KIND_COUNT);
}

void tes_op_replace(MlirOperation op, tes_values_t values) {
  for (size_t i = 0; i < values.count; i++) {
    mlirValueReplaceAllUsesOfWith(mlirOperationGetResult(op, (intptr_t)i), values.items[i]);
  }
  mlirOperationDestroy(op);
}

MlirValue tes_value_mapped(const tes_map_t* mapping, MlirValue value) {
  const void* replacement = tes_map_get_by_address(mapping, value.ptr);
  return replacement ? (MlirValue){replacement} : value;
}

static void map_values(tes_ir_t* ir, tes_map_t* mapping, tes_values_t from, tes_values_t to) {
  for (size_t i = 0; i < from.count && i < to.count; i++) {
    tes_map_put_by_address(ir->arena, mapping, from.items[i].ptr, (void*)to.items[i].ptr);
  }
}

static MlirWalkResult remap_operands(MlirOperation op, void* mapping) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    mlirOperationSetOperand(op, i, tes_value_mapped(mapping, mlirOperationGetOperand(op, i)));
  }
  return MlirWalkResultAdvance;
}

MlirOperation tes_op_copy(tes_builder_t* b, MlirOperation op, tes_map_t* mapping) {
  MlirOperation copy = mlirOperationClone(op);
  mlirBlockInsertOwnedOperationBefore(b->block, b->before, copy);
  mlirOperationWalk(copy, remap_operands, mapping, MlirWalkPreOrder);
  map_values(b->ir, mapping, tes_op_results(b->ir, op), tes_op_results(b->ir, copy));
  return copy;
}

tes_values_t tes_block_copy(tes_builder_t* b, MlirBlock block, tes_values_t arguments) {
  tes_map_t mapping = {0};
  map_values(b->ir, &mapping, tes_block_arguments(b->ir, block), arguments);
  MlirOperation terminator = tes_block_last_op(block);
  TES_FOR_EACH_OP(op, block) {
    if (!mlirOperationEqual(op, terminator)) tes_op_copy(b, op, &mapping);
  }
  tes_values_t yielded = tes_op_operands(b->ir, terminator);
  MlirValue* copies = TES_NEW_ARRAY(b->ir->arena, MlirValue, yielded.count);
  for (size_t i = 0; i < yielded.count; i++) {
    copies[i] = tes_value_mapped(&mapping, yielded.items[i]);
  }
  return (tes_values_t){copies, yielded.count};
}

tes_values_t tes_block_move(tes_builder_t* b, MlirBlock block, tes_values_t arguments) {
  for (size_t i = 0; i < arguments.count; i++) {
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(block, (intptr_t)i), arguments.items[i]);
  }
  MlirOperation terminator = tes_block_last_op(block);
  tes_values_t yielded = tes_op_operands(b->ir, terminator);
  mlirOperationDestroy(terminator);
  TES_FOR_EACH_OP(op, block) {
    mlirOperationRemoveFromParent(op);
    mlirBlockInsertOwnedOperationBefore(b->block, b->before, op);
  }
  return yielded;
}
