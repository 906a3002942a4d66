// Reads an op's operands and attributes. MLIR does not verify unregistered ops, so nothing about
// them is taken on trust.

#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/machine/core/decode.h"

int64_t tes_decode_int(tes_decoder_t* d, const char* attribute, int64_t fallback) {
  return tes_attribute_int(tes_op_attribute(d->op, attribute), fallback);
}

bool tes_decode_flag(tes_decoder_t* d, const char* attribute) {
  MlirAttribute value = tes_op_attribute(d->op, attribute);
  return !mlirAttributeIsNull(value) && tes_attribute_int(value, 1) != 0;
}

const char* tes_decode_text(tes_decoder_t* d, const char* attribute) {
  MlirAttribute value = tes_op_attribute(d->op, attribute);
  return mlirAttributeIsNull(value) ? "" : tes_ir_print_attribute(d->ir, value);
}

bool tes_decode_dtype(tes_decoder_t* d, const char* attribute, tes_dtype_t* out_dtype) {
  MlirAttribute value = tes_op_attribute(d->op, attribute);
  tes_type_t type;
  if (mlirAttributeIsNull(value) || !mlirAttributeIsAType(value) ||
      !tes_type_decode(mlirTypeAttrGetValue(value), &type) || type.kind != TES_TYPE_SCALAR) {
    return false;
  }
  *out_dtype = type.shape.dtype;
  return true;
}

int tes_decode_ints(tes_decoder_t* d, const char* attribute, int64_t out_values[TES_MAX_RANK]) {
  MlirAttribute array = tes_op_attribute(d->op, attribute);
  if (mlirAttributeIsNull(array)) return 0;
  bool is_i32 = mlirAttributeIsADenseI32Array(array);
  bool is_bool = mlirAttributeIsADenseBoolArray(array);
  bool is_dense = is_i32 || is_bool || mlirAttributeIsADenseI64Array(array);
  if (!is_dense && !mlirAttributeIsAArray(array)) return -1;
  intptr_t count =
      is_dense ? mlirDenseArrayGetNumElements(array) : mlirArrayAttrGetNumElements(array);
  if (count > TES_MAX_RANK) return -1;
  for (intptr_t i = 0; i < count; i++) {
    out_values[i] = is_i32     ? mlirDenseI32ArrayGetElement(array, i)
                    : is_bool  ? mlirDenseBoolArrayGetElement(array, i)
                    : is_dense ? mlirDenseI64ArrayGetElement(array, i)
                               : tes_attribute_int(mlirArrayAttrGetElement(array, i), TES_DYNAMIC);
    if (out_values[i] < INT32_MIN || out_values[i] > INT32_MAX) return -1;
  }
  return (int)count;
}

static bool has_word(const char* words, MlirStringRef word) {
  while (words && *words) {
    size_t length = strcspn(words, " ");
    if (length == word.length && memcmp(words, word.data, length) == 0) return true;
    words += length + (words[length] == ' ');
  }
  return false;
}

tes_status_t tes_decode_check_attributes(tes_decoder_t* d) {
  const char* understood = tes_op_info(tes_op_kind(d->op))->attributes;
  static const char harmless[] = "operandSegmentSizes fastmath overflowFlags nontemporal";
  intptr_t count = mlirOperationGetNumAttributes(d->op);
  for (intptr_t i = 0; i < count; i++) {
    MlirStringRef name = mlirIdentifierStr(mlirOperationGetAttribute(d->op, i).name);
    bool is_ours = name.length > 4 && memcmp(name.data, "tes.", 4) == 0;
    if (!is_ours && !has_word(understood, name) && !has_word(harmless, name)) {
      return tes_decode_refuse(d, "its attribute %s is not modelled", tes_ir_string(d->ir, name));
    }
  }
  return TES_OK;
}

static tes_role_t role_of(tes_use_t use) {
  switch (use) {
    case TES_USE_STEERS:
    case TES_USE_STEERS_OR_SCALAR:
      return TES_ROLE_STEERS;
    case TES_USE_INDEX:
    case TES_USE_MASK:
      return TES_ROLE_CONTROL;
    case TES_USE_VIEW:
    case TES_USE_SEMAPHORES:
      return TES_ROLE_VIEW;
    case TES_USE_READ:
      return TES_ROLE_READ;
    case TES_USE_WRITTEN:
      return TES_ROLE_WRITE;
    default:
      return TES_ROLE_DATA;
  }
}

static bool fits(tes_use_t use, const tes_operand_t* operand, const tes_instr_t* in) {
  bool is_view = tes_operand_is_view(operand);
  tes_kind_t kind = tes_dtype_info(tes_operand_dtype(operand))->kind;
  switch (use) {
    case TES_USE_STEERS_OR_SCALAR:
      return operand->count == 1 || fits(TES_USE_EACH, operand, in);
    case TES_USE_EACH:
    case TES_USE_STEERS:
      return !is_view && operand->count == in->out.count;
    case TES_USE_INDEX:
      return operand->count == 1 && kind != TES_KIND_FLOAT;
    case TES_USE_VIEW:
      return is_view;
    case TES_USE_SEMAPHORES:
      return is_view && kind == TES_KIND_SYNC;
    case TES_USE_READ:
    case TES_USE_WRITTEN:
      return is_view && kind != TES_KIND_SYNC;
    default:
      return !is_view;
  }
}

static tes_status_t decode_result(tes_decoder_t* d, tes_use_t use, tes_instr_t* in) {
  bool has_result = use != TES_USE_NONE;
  in->out.reg = TES_NONE;
  if (mlirOperationGetNumResults(d->op) != has_result || mlirOperationGetNumRegions(d->op)) {
    return tes_decode_refuse(d, "it must have %s result and no region", has_result ? "one" : "no");
  }
  if (!has_result) return TES_OK;
  TES_TRY(tes_decode_define(d, mlirOperationGetResult(d->op, 0), &in->out));
  if (!fits(use, &in->out, in)) return tes_decode_refuse(d, "its result has the wrong type");
  return TES_OK;
}

// An optional operand that is absent keeps its place in `args`, with no register.
tes_status_t tes_decode_signature(tes_decoder_t* d, tes_instr_t* in) {
  const tes_op_signature_t* signature = tes_op_signature(d->op);
  TES_TRY(decode_result(d, signature->result, in));
  intptr_t count = mlirOperationGetNumOperands(d->op);
  in->args = TES_NEW_ARRAY(d->arena, tes_operand_t, count + TES_MAX_OP_PARAMETERS);
  intptr_t next = 0;
  for (int group = 0; signature->parameters[group].use != TES_USE_NONE; group++) {
    tes_parameter_t parameter = signature->parameters[group];
    int64_t size = tes_op_group_size(d->op, signature, group, count - next);
    if (!tes_parameter_admits(parameter, size, count - next)) {
      return tes_decode_refuse(d, "this form, with %d operands, is not modelled", (int)count);
    }
    if (parameter.arity == TES_AT_MOST_ONE && size == 0) in->args[in->arg_count++].reg = TES_NONE;
    for (; size > 0; size--, next++) {
      tes_operand_t* arg = &in->args[in->arg_count++];
      TES_TRY(tes_decode_use(d, mlirOperationGetOperand(d->op, next), role_of(parameter.use), arg));
      if (!fits(parameter.use, arg, in)) {
        return tes_decode_refuse(d, "operand %d has the wrong type", (int)next);
      }
    }
  }
  if (next < count) return tes_decode_refuse(d, "operand %d is not modelled", (int)next);
  return TES_OK;
}
