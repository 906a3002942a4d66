// Builds ops by their names, as MLIR's C API has no builders for a dialect. Each constant is made
// once, in the entry block.

#include "src/hopper/lower/llvm.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "mlir-c/Dialect/LLVM.h"

void tes_llvm_init(tes_llvm_t* ll, tes_builder_t entry) {
  tes_ir_t* ir = entry.ir;
  *ll = (tes_llvm_t){.b = entry,
                     .entry = entry,
                     .i1 = tes_scalar_type(ir, TES_BOOL),
                     .i8 = tes_scalar_type(ir, TES_I8),
                     .i16 = tes_scalar_type(ir, TES_I16),
                     .i32 = tes_scalar_type(ir, TES_I32),
                     .i64 = tes_scalar_type(ir, TES_I64),
                     .f32 = tes_scalar_type(ir, TES_F32),
                     .contract = tes_attribute_parse(ir, "#llvm.fastmath<contract>")};
}

static MlirValue build(tes_builder_t* b, tes_op_kind_t kind, MlirType type, tes_values_t operands,
                       tes_attributes_t attributes) {
  return mlirOperationGetResult(
      tes_build(b, (tes_op_t){kind, operands, TES_TYPES(type), attributes, 0}), 0);
}

MlirValue tes_llvm_constant(tes_llvm_t* ll, MlirAttribute value) {
  MlirValue constant = {tes_map_get_by_address(&ll->constants, value.ptr)};
  if (!mlirValueIsNull(constant)) return constant;
  constant = build(&ll->entry, TES_OP_LLVM_MLIR_CONSTANT, mlirAttributeGetType(value),
                   TES_NO_VALUES, TES_ATTRIBUTES({"value", value}));
  tes_map_put_by_address(ll->b.ir->arena, &ll->constants, value.ptr, (void*)constant.ptr);
  return constant;
}

MlirValue tes_llvm_int(tes_llvm_t* ll, MlirType type, int64_t value) {
  return tes_llvm_constant(ll, mlirIntegerAttrGet(type, value));
}

MlirValue tes_llvm_i32(tes_llvm_t* ll, int64_t value) {
  return tes_llvm_int(ll, ll->i32, (int32_t)value);
}

MlirValue tes_llvm_f32(tes_llvm_t* ll, double value) {
  return tes_llvm_constant(ll, mlirFloatAttrDoubleGet(ll->b.ir->context, ll->f32, value));
}

MlirValue tes_llvm_binary(tes_llvm_t* ll, tes_op_kind_t kind, MlirValue left, MlirValue right) {
  return tes_build_binary(&ll->b, kind, left, right);
}

MlirValue tes_llvm_binary_by(tes_llvm_t* ll, tes_op_kind_t kind, MlirValue left, int64_t right) {
  return tes_llvm_binary(ll, kind, left, tes_llvm_int(ll, mlirValueGetType(left), right));
}

MlirValue tes_llvm_cast(tes_llvm_t* ll, tes_op_kind_t kind, MlirType type, MlirValue value) {
  if (mlirTypeEqual(type, mlirValueGetType(value))) return value;
  return tes_build_value(&ll->b, kind, type, TES_VALUES(value));
}

MlirValue tes_llvm_select(tes_llvm_t* ll, MlirValue condition, MlirValue yes, MlirValue no) {
  return tes_build_value(&ll->b, TES_OP_LLVM_SELECT, mlirValueGetType(yes),
                         TES_VALUES(condition, yes, no));
}

MlirValue tes_llvm_compare(tes_llvm_t* ll, int predicate, MlirValue left, MlirValue right) {
  tes_op_kind_t kind =
      mlirTypeIsAInteger(mlirValueGetType(left)) ? TES_OP_LLVM_ICMP : TES_OP_LLVM_FCMP;
  return build(&ll->b, kind, ll->i1, TES_VALUES(left, right),
               TES_ATTRIBUTES({"predicate", tes_i64_attribute(ll->b.ir, predicate)}));
}

MlirValue tes_llvm_compare_to(tes_llvm_t* ll, tes_compare_t predicate, MlirValue left,
                              int64_t right) {
  return tes_llvm_compare(ll, (int)predicate, left, tes_llvm_i32(ll, right));
}

static MlirValue combine(tes_llvm_t* ll, tes_op_kind_t kind, MlirValue left, MlirValue right) {
  if (mlirValueIsNull(left)) return right;
  return mlirValueIsNull(right) ? left : tes_llvm_binary(ll, kind, left, right);
}

MlirValue tes_llvm_sum(tes_llvm_t* ll, MlirValue left, MlirValue right) {
  return combine(ll, TES_OP_LLVM_ADD, left, right);
}

MlirValue tes_llvm_both(tes_llvm_t* ll, MlirValue left, MlirValue right) {
  return combine(ll, TES_OP_LLVM_AND, left, right);
}

// Bytes go by shifts, never as a vector: LLVM 21 turns a signed comparison of two elements of
// <4 x i8> into one of their zero extensions.
static MlirValue pack_bytes(tes_llvm_t* ll, const MlirValue* bytes, int count, MlirType word) {
  MlirValue packed = TES_LLVM_NONE;
  for (int64_t i = 0; i < count; i++) {
    MlirValue wide = tes_llvm_cast(ll, TES_OP_LLVM_ZEXT, word, bytes[i]);
    packed =
        combine(ll, TES_OP_LLVM_OR, packed, tes_llvm_binary_by(ll, TES_OP_LLVM_SHL, wide, 8 * i));
  }
  return packed;
}

static void unpack_bytes(tes_llvm_t* ll, MlirValue word, int count, MlirValue* out_bytes) {
  for (int64_t i = 0; i < count; i++) {
    MlirValue shifted = tes_llvm_binary_by(ll, TES_OP_LLVM_LSHR, word, 8 * i);
    out_bytes[i] = tes_llvm_cast(ll, TES_OP_LLVM_TRUNC, ll->i8, shifted);
  }
}

MlirValue tes_llvm_pack(tes_llvm_t* ll, const MlirValue* scalars, int count, MlirType word) {
  if (count == 1) return tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, word, scalars[0]);
  if (mlirTypeEqual(mlirValueGetType(scalars[0]), ll->i8)) {
    return pack_bytes(ll, scalars, count, word);
  }
  MlirType type = mlirVectorTypeGet(1, &(int64_t){count}, mlirValueGetType(scalars[0]));
  MlirValue vector = tes_build_value(&ll->b, TES_OP_LLVM_MLIR_POISON, type, TES_NO_VALUES);
  for (int i = 0; i < count; i++) {
    MlirValue position = tes_llvm_i32(ll, i);
    vector = tes_build_value(&ll->b, TES_OP_LLVM_INSERTELEMENT, type,
                             TES_VALUES(vector, scalars[i], position));
  }
  return tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, word, vector);
}

void tes_llvm_unpack(tes_llvm_t* ll, MlirValue word, MlirType scalar, int count,
                     MlirValue* out_scalars) {
  if (count == 1) {
    out_scalars[0] = tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, scalar, word);
    return;
  }
  if (mlirTypeEqual(scalar, ll->i8)) {
    unpack_bytes(ll, word, count, out_scalars);
    return;
  }
  MlirValue vector =
      tes_llvm_cast(ll, TES_OP_LLVM_BITCAST, mlirVectorTypeGet(1, &(int64_t){count}, scalar), word);
  for (int i = 0; i < count; i++) {
    MlirValue position = tes_llvm_i32(ll, i);
    out_scalars[i] =
        tes_build_value(&ll->b, TES_OP_LLVM_EXTRACTELEMENT, scalar, TES_VALUES(vector, position));
  }
}

static char register_class(const tes_llvm_t* ll, MlirType type) {
  if (mlirTypeEqual(type, ll->i1)) return 'b';
  if (mlirTypeEqual(type, ll->i16)) return 'h';
  if (mlirTypeEqual(type, ll->i64)) return 'l';
  return mlirTypeEqual(type, ll->f32) ? 'f' : 'r';
}

static const char* constraints(const tes_llvm_t* ll, const tes_llvm_asm_t* code) {
  tes_text_t text = {.arena = ll->b.ir->arena};
  for (size_t i = 0; i < code->results.count; i++) {
    tes_text_printf(&text, ",=%c", register_class(ll, code->results.items[i]));
  }
  for (size_t i = 0; i < code->operands.count; i++) {
    if (code->tied && i < code->results.count) {
      tes_text_printf(&text, ",%zu", i);
    } else {
      tes_text_printf(&text, ",%c", register_class(ll, mlirValueGetType(code->operands.items[i])));
    }
  }
  return text.size ? text.data + 1 : "";
}

static void add_guard(tes_arena_t* arena, tes_llvm_asm_t* code) {
  size_t count = code->operands.count;
  MlirValue* operands = TES_NEW_ARRAY(arena, MlirValue, count + 1);
  for (size_t i = 0; i < count; i++) operands[i] = code->operands.items[i];
  operands[count] = code->guard;
  code->operands = (tes_values_t){operands, count + 1};
  code->text = tes_format(arena, "@$%zu %s", code->results.count + count, code->text);
}

const MlirValue* tes_llvm_asm(tes_llvm_t* ll, tes_llvm_asm_t code) {
  tes_ir_t* ir = ll->b.ir;
  if (!mlirValueIsNull(code.guard)) add_guard(ir->arena, &code);
  size_t count = code.results.count;
  MlirType type = count == 1 ? code.results.items[0]
                             : mlirLLVMStructTypeLiteralGet(ir->context, (intptr_t)count,
                                                            code.results.items, false);
  MlirAttribute ordered = code.pure ? mlirAttributeGetNull() : mlirUnitAttrGet(ir->context);
  MlirOperation op = tes_build(
      &ll->b,
      (tes_op_t){TES_OP_LLVM_INLINE_ASM,
                 code.operands,
                 {&type, count > 0},
                 TES_ATTRIBUTES({"asm_string", tes_string_attribute(ir, code.text)},
                                {"constraints", tes_string_attribute(ir, constraints(ll, &code))},
                                {"has_side_effects", ordered}),
                 0});
  if (count <= 1) return tes_op_results(ir, op).items;
  MlirValue* results = TES_NEW_ARRAY(ir->arena, MlirValue, count);
  for (int64_t i = 0; i < (int64_t)count; i++) {
    results[i] = build(&ll->b, TES_OP_LLVM_EXTRACTVALUE, code.results.items[i],
                       TES_VALUES(mlirOperationGetResult(op, 0)),
                       TES_ATTRIBUTES({"position", tes_i64_array_attribute(ir, &i, 1)}));
  }
  return results;
}

void tes_llvm_effect(tes_llvm_t* ll, MlirValue guard, const char* text, tes_values_t operands) {
  tes_llvm_asm(ll, (tes_llvm_asm_t){.text = text, .operands = operands, .guard = guard});
}

MlirValue tes_llvm_compute(tes_llvm_t* ll, const char* text, MlirType type, tes_values_t operands) {
  return tes_llvm_asm(
      ll, (tes_llvm_asm_t){
              .text = text, .results = TES_TYPES(type), .operands = operands, .pure = true})[0];
}

const char* tes_llvm_operand_list(tes_llvm_t* ll, int first, int count) {
  tes_text_t text = {.arena = ll->b.ir->arena};
  for (int i = 0; i < count; i++) tes_text_printf(&text, "%s$%d", i ? ", " : "{", first + i);
  tes_text_puts(&text, "}");
  return text.data;
}

MlirBlock tes_llvm_block(tes_llvm_t* ll, tes_types_t arguments) {
  MlirBlock block = mlirBlockCreate(0, NULL, NULL);
  for (size_t i = 0; i < arguments.count; i++) {
    mlirBlockAddArgument(block, arguments.items[i], ll->b.loc);
  }
  mlirRegionAppendOwnedBlock(mlirBlockGetParentRegion(ll->entry.block), block);
  return block;
}

static void terminate(tes_llvm_t* ll, MlirOperationState* state, tes_values_t operands) {
  if (operands.count) {
    mlirOperationStateAddOperands(state, (intptr_t)operands.count, operands.items);
  }
  mlirBlockAppendOwnedOperation(ll->b.block, mlirOperationCreate(state));
}

void tes_llvm_jump(tes_llvm_t* ll, MlirBlock target, tes_values_t arguments) {
  MlirOperationState state =
      mlirOperationStateGet(tes_ref(tes_op_info(TES_OP_LLVM_BR)->name), ll->b.loc);
  mlirOperationStateAddSuccessors(&state, 1, &target);
  terminate(ll, &state, arguments);
}

void tes_llvm_branch(tes_llvm_t* ll, MlirValue condition, MlirBlock yes, MlirBlock no) {
  tes_ir_t* ir = ll->b.ir;
  MlirOperationState state =
      mlirOperationStateGet(tes_ref(tes_op_info(TES_OP_LLVM_COND_BR)->name), ll->b.loc);
  mlirOperationStateAddSuccessors(&state, 2, (MlirBlock[]){yes, no});
  MlirNamedAttribute segments =
      mlirNamedAttributeGet(mlirIdentifierGet(ir->context, tes_ref("operandSegmentSizes")),
                            tes_i32_array_attribute(ir, (int32_t[]){1, 0, 0}, 3));
  mlirOperationStateAddAttributes(&state, 1, &segments);
  terminate(ll, &state, TES_VALUES(condition));
}
