// Reads an op's operands and attributes. MLIR does not verify unregistered ops, so nothing about
// them is taken on trust.

#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/machine/decode.h"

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

int tes_decode_ints(tes_decoder_t* d, const char* attribute, int64_t out_values[TES_MAX_RANK]) {
  MlirAttribute array = tes_op_attribute(d->op, attribute);
  if (mlirAttributeIsNull(array)) return 0;
  bool is_i32 = mlirAttributeIsADenseI32Array(array);
  bool is_dense = is_i32 || mlirAttributeIsADenseI64Array(array);
  if (!is_dense && !mlirAttributeIsAArray(array)) return -1;
  intptr_t count =
      is_dense ? mlirDenseArrayGetNumElements(array) : mlirArrayAttrGetNumElements(array);
  if (count > TES_MAX_RANK) return -1;
  for (intptr_t i = 0; i < count; i++) {
    out_values[i] = is_i32     ? mlirDenseI32ArrayGetElement(array, i)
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

tes_status_t tes_decode_check_attributes(tes_decoder_t* d, const tes_opcode_t* opcode) {
  static const char harmless[] = "operandSegmentSizes fastmath overflowFlags nontemporal";
  intptr_t count = mlirOperationGetNumAttributes(d->op);
  for (intptr_t i = 0; i < count; i++) {
    MlirStringRef name = mlirIdentifierStr(mlirOperationGetAttribute(d->op, i).name);
    bool is_ours = name.length > 4 && memcmp(name.data, "tes.", 4) == 0;
    if (!is_ours && !has_word(opcode->attributes, name) && !has_word(harmless, name)) {
      return tes_decode_refuse(d, "its attribute %s is not modelled", tes_ir_string(d->ir, name));
    }
  }
  return TES_OK;
}

static tes_role_t role_of(char letter) {
  switch (letter) {
    case 'x':
    case 'y':
      return TES_ROLE_STEERS;
    case 'c':
    case 'k':
      return TES_ROLE_CONTROL;
    case 'm':
    case 's':
      return TES_ROLE_VIEW;
    case 'r':
      return TES_ROLE_READ;
    case 'w':
      return TES_ROLE_WRITE;
    default:
      return TES_ROLE_DATA;
  }
}

static bool fits(char letter, const tes_operand_t* operand, const tes_instr_t* in) {
  bool is_view = tes_operand_is_view(operand);
  tes_kind_t kind = tes_dtype_info(tes_operand_dtype(operand))->kind;
  switch (letter) {
    case 'x':
      return operand->count == 1 || fits('e', operand, in);
    case 'e':
    case 'y':
      return !is_view && operand->count == in->out.count;
    case 'c':
      return operand->count == 1 && kind != TES_KIND_FLOAT;
    case 'm':
      return is_view;
    case 's':
      return is_view && kind == TES_KIND_SYNC;
    case 'r':
    case 'w':
      return is_view && kind != TES_KIND_SYNC;
    default:
      return !is_view;
  }
}

static tes_status_t decode_result(tes_decoder_t* d, char letter, tes_instr_t* in) {
  in->out.reg = TES_NONE;
  if (mlirOperationGetNumResults(d->op) != (letter ? 1 : 0) || mlirOperationGetNumRegions(d->op)) {
    return tes_decode_refuse(d, "it must have %s result and no region", letter ? "one" : "no");
  }
  if (!letter) return TES_OK;
  TES_TRY(tes_decode_define(d, mlirOperationGetResult(d->op, 0), &in->out));
  if (!fits(letter, &in->out, in)) return tes_decode_refuse(d, "its result has the wrong type");
  return TES_OK;
}

// How many of the `left` operands the letter at `item` stands for.
static int64_t group_size(const char* item, int64_t left) {
  if (item[1] == '*') return left;
  return item[1] == '?' ? TES_MIN(left, 1) : 1;
}

tes_status_t tes_decode_signature(tes_decoder_t* d, const tes_opcode_t* opcode, tes_instr_t* in) {
  const char* colon = strchr(opcode->signature, ':');
  TES_TRY(decode_result(d, colon[1], in));
  int64_t segments[TES_MAX_RANK] = {0};
  bool is_segmented = tes_decode_ints(d, "operandSegmentSizes", segments) > 0;
  intptr_t count = mlirOperationGetNumOperands(d->op);
  in->args = TES_NEW_ARRAY(d->arena, tes_operand_t, count + (colon - opcode->signature));
  intptr_t next = 0;
  int group = 0;
  for (const char* item = opcode->signature; item < colon; item++, group++) {
    int64_t size = is_segmented ? segments[group] : group_size(item, count - next);
    bool repeats = item[1] == '*';
    bool is_optional = item[1] == '?';
    if (size > count - next || size < (repeats || is_optional ? 0 : 1) || (size > 1 && !repeats)) {
      return tes_decode_refuse(d, "this form, with %d operands, is not modelled", (int)count);
    }
    if (is_optional && size == 0) in->args[in->arg_count++].reg = TES_NONE;
    for (; size > 0; size--, next++) {
      tes_operand_t* arg = &in->args[in->arg_count++];
      TES_TRY(tes_decode_use(d, mlirOperationGetOperand(d->op, next), role_of(*item), arg));
      if (!fits(*item, arg, in)) {
        return tes_decode_refuse(d, "operand %d has the wrong type", (int)next);
      }
    }
    item += repeats || is_optional;
  }
  if (next < count) return tes_decode_refuse(d, "operand %d is not modelled", (int)next);
  return TES_OK;
}
