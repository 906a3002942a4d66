// Values that come from no other value: constants, indices, ids and random bits.

#include "mlir-c/BuiltinAttributes.h"
#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/ops/ops.h"

static tes_progress_t run_splat(tes_core_t* core, const tes_instr_t* in) {
  tes_numbers_fill(tes_words(core, &in->out), in->out.count, (uint32_t)in->immediate);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_dense(tes_core_t* core, const tes_instr_t* in) {
  memcpy(tes_words(core, &in->out), in->detail, sizeof(tes_word_t) * in->out.count);
  return TES_PROGRESS_GO;
}

static tes_word_t* dense_words(tes_decoder_t* d, MlirAttribute value, const tes_operand_t* out) {
  tes_dtype_t dtype = tes_operand_dtype(out);
  size_t bytes = (size_t)tes_dtype_bytes(dtype);
  const uint8_t* data = mlirDenseElementsAttrGetRawData(value);
  tes_word_t* words = TES_NEW_ARRAY(d->arena, tes_word_t, out->count);
  for (int i = 0; i < out->count; i++) {
    if (dtype == TES_BOOL) {
      words[i].u = mlirDenseElementsAttrGetBoolValue(value, i);
    } else {
      memcpy(&words[i], data + i * bytes, TES_MIN(bytes, sizeof *words));
    }
  }
  tes_numbers_from_raw(dtype, words, out->count);
  return words;
}

// A scalar needs no instruction: it is written to its register when the frame is made.
static tes_status_t decode_constant(tes_decoder_t* d, tes_instr_t* in) {
  MlirAttribute value = tes_op_attribute(d->op, "value");
  if (mlirAttributeIsNull(value)) return tes_decode_refuse(d, "it has no value");
  if (mlirAttributeIsADenseElements(value)) {
    if (!mlirDenseElementsAttrIsSplat(value)) {
      in->detail = dense_words(d, value, &in->out);
      in->run = run_dense;
      return TES_OK;
    }
    value = mlirDenseElementsAttrGetSplatValue(value);
  }
  tes_word_t word;
  if (mlirAttributeIsAFloat(value)) {
    word.f = (float)mlirFloatAttrGetValueDouble(value);
  } else if (mlirAttributeIsAInteger(value)) {
    int64_t integer = tes_attribute_int(value, 0);
    if (integer < INT32_MIN || integer > INT32_MAX) {
      return tes_decode_refuse(d, "an index has at most 32 bits");
    }
    word.i = (int32_t)integer;
    tes_numbers_narrow(tes_operand_dtype(&in->out), &word, 1);
  } else {
    return tes_decode_refuse(d, "its kind of value is not modelled");
  }
  in->immediate = word.u;
  if (in->out.count == 1) {
    d->code->registers.items[in->out.reg].is_constant = true;
    d->code->registers.items[in->out.reg].constant = word;
    in->run = NULL;
  }
  return TES_OK;
}

// `detail` has a weight for each dimension; an element is the weighted sum of its indices.
TES_VECTORIZED static tes_progress_t run_iota(tes_core_t* core, const tes_instr_t* in) {
  const uint32_t* weights = in->detail;
  const tes_shape_t* shape = &in->out.type->shape;
  tes_word_t* out = tes_words(core, &in->out);
  int64_t filled = 1;
  out[0].u = 0;
  for (int d = shape->rank - 1; d >= 0; filled *= shape->dims[d--]) {
    for (int64_t index = 1; index < shape->dims[d]; index++) {
      uint32_t addend = (uint32_t)index * weights[d];
      for (int64_t i = 0; i < filled; i++) out[index * filled + i].u = out[i].u + addend;
    }
  }
  tes_numbers_narrow(shape->dtype, out, in->out.count);
  return TES_PROGRESS_GO;
}

// Several dimensions count together, the first being the most major.
static tes_status_t decode_iota(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* shape = &in->out.type->shape;
  int64_t dims[TES_MAX_RANK] = {tes_decode_int(d, "dimension", -1)};
  int count = dims[0] >= 0 ? 1 : tes_decode_ints(d, "dimensions", dims);
  if (count <= 0 || tes_dtype_is_float(shape->dtype)) {
    return tes_decode_refuse(d, "it must count in integers along a dimension");
  }
  uint32_t* weights = TES_NEW_ARRAY(d->arena, uint32_t, TES_MAX_RANK);
  for (uint32_t weight = 1; count-- > 0; weight *= (uint32_t)shape->dims[dims[count]]) {
    if (dims[count] < 0 || dims[count] >= shape->rank) {
      return tes_decode_refuse(d, "its result has no dimension %d", (int)dims[count]);
    }
    weights[dims[count]] = weight;
  }
  in->detail = weights;
  return TES_OK;
}

static tes_progress_t run_device_id(tes_core_t* core, const tes_instr_t* in) {
  tes_words(core, &in->out)->i = core->device;
  return TES_PROGRESS_GO;
}

tes_progress_t tes_run_core_index(tes_core_t* core, const tes_instr_t* in) {
  tes_words(core, &in->out)->i = core->index;
  return TES_PROGRESS_GO;
}

TES_OPCODE(ARITH_CONSTANT, .run = run_splat, .spread = tes_spread_everywhere,
           .decode = decode_constant);
TES_OPCODE(TPU_IOTA, .run = run_iota, .spread = tes_spread_everywhere, .decode = decode_iota);
TES_OPCODE(TES_IOTA, .run = run_iota, .spread = tes_spread_everywhere, .decode = decode_iota);
TES_OPCODE(TPU_DEVICE_ID, .run = run_device_id);
TES_OPCODE(TES_CORE_ID, .run = tes_run_core_index);
