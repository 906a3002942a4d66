// Conversions between types, and reinterpretations of bits.

#include <math.h>

#include "src/machine/ops/details.h"
#include "src/machine/ops/elementwise.h"

// Saturates, and takes NaN to zero, as XLA does.
static inline uint32_t to_signed(float value, uint32_t bits) {
  float limit = (float)(1U << (bits - 1));
  if (value >= limit) return (1U << (bits - 1)) - 1;
  return value > -limit ? (uint32_t)(int32_t)value : value < 0 ? 1U << (bits - 1) : 0;
}

static inline uint32_t to_unsigned(float value, uint32_t mask) {
  if (value >= (float)mask) return mask;
  return value > 0 ? (uint32_t)value : 0;
}

TES_ELEMENTWISE(narrow, u, a.u)
TES_ELEMENTWISE(zero_extend, u, (a.u & mask))
TES_ELEMENTWISE(from_signed, f, (float)a.i)
TES_ELEMENTWISE(from_unsigned, f, (float)(a.u & mask))
TES_ELEMENTWISE(truncate_to_signed, u, to_signed(a.f, bits))
TES_ELEMENTWISE(truncate_to_unsigned, u, to_unsigned(a.f, mask))
TES_ELEMENTWISE(round_to_signed, u, to_signed(nearbyintf(a.f), bits))
TES_ELEMENTWISE(round_to_unsigned, u, to_unsigned(nearbyintf(a.f), mask))

static bool has_rounding(tes_decoder_t* d, const char* mode) {
  return strstr(tes_decode_text(d, "rounding_mode"), mode) != NULL;
}

// Here `bits` and `mask` are the result's.
static tes_status_t decode_to_integer(tes_decoder_t* d, tes_instr_t* in) {
  TES_TRY(tes_decode_elementwise(d, in));
  in->immediate = tes_number_bits(tes_operand_dtype(&in->out));
  if (has_rounding(d, "to_nearest_even")) {
    in->run = in->opcode->variant ? round_to_signed : round_to_unsigned;
  }
  return TES_OK;
}

static tes_status_t decode_to_float(tes_decoder_t* d, tes_instr_t* in) {
  if (!has_rounding(d, "to_nearest_even")) {
    return tes_decode_refuse(d, "only rounding to nearest even is modelled");
  }
  return tes_decode_elementwise(d, in);
}

// The bits of an f32 that a narrower format keeps, and the range of its exponents.
typedef struct {
  int dropped_bits;  // of the mantissa
  uint32_t least_exponent;
  uint32_t greatest_exponent;
} precision_t;

enum { MANTISSA_BITS = 23, EXPONENT_BITS = 8, EXPONENT_BIAS = 127 };

// Rounds to nearest even. What is too large becomes infinite, and what would be subnormal zero.
static uint32_t reduce_precision(const precision_t* p, tes_word_t x) {
  if (isnan(x.f)) return x.u;
  if (p->dropped_bits) {
    uint32_t unit = 1U << p->dropped_bits;
    x.u = (x.u + unit / 2 - 1 + (x.u >> p->dropped_bits & 1)) & ~(unit - 1);
  }
  uint32_t sign = x.u & 1U << 31;
  uint32_t exponent = (x.u ^ sign) >> MANTISSA_BITS;
  if (exponent > p->greatest_exponent) return sign | (tes_word_t){.f = INFINITY}.u;
  return exponent < p->least_exponent ? sign : x.u;
}

static tes_progress_t run_reduce_precision(tes_core_t* core, const tes_instr_t* in) {
  const tes_word_t* source = tes_words(core, &in->args[0]);
  tes_word_t* out = tes_words(core, &in->out);
  for (int i = 0; i < in->out.count; i++) out[i].u = reduce_precision(in->detail, source[i]);
  return TES_PROGRESS_GO;
}

static tes_status_t decode_reduce_precision(tes_decoder_t* d, tes_instr_t* in) {
  int64_t exponent_bits = tes_decode_int(d, "exponent_bits", 0);
  int64_t mantissa_bits = tes_decode_int(d, "mantissa_bits", -1);
  tes_dtype_t dtype = tes_operand_dtype(&in->out);
  if (exponent_bits < 1 || mantissa_bits < 0 || (dtype != TES_F32 && dtype != TES_BF16) ||
      dtype != tes_operand_dtype(&in->args[0])) {
    return tes_decode_refuse(d, "it must keep f32 or bf16, with at least one bit of exponent");
  }
  uint32_t bias = (1U << (TES_MIN(exponent_bits, EXPONENT_BITS) - 1)) - 1;
  precision_t precision = {
      .dropped_bits = (int)TES_MAX(MANTISSA_BITS - mantissa_bits, 0),
      .least_exponent = exponent_bits < EXPONENT_BITS ? EXPONENT_BIAS - bias + 1 : 0,
      .greatest_exponent = EXPONENT_BIAS + bias};
  in->detail = tes_arena_copy(d->arena, &precision, sizeof precision);
  return TES_OK;
}

// --- Bitcasts ------------------------------------------------------------------------------------

static void repack(const tes_instr_t* in, const tes_word_t* from, tes_word_t* to, bool is_poison) {
  const tes_packing_detail_t* p = in->detail;
  int64_t columns = p->columns;
  int narrow_bits = TES_MIN(p->from_bits, p->to_bits);
  int ratio = TES_MAX(p->from_bits, p->to_bits) / narrow_bits;
  bool widens = p->to_bits > p->from_bits;
  uint32_t mask = tes_low_bits(narrow_bits);
  if (widens) tes_numbers_fill(to, in->out.count, 0);
  for (int64_t row = 0; row < TES_MAX(in->out.count, in->args[0].count) / columns; row++) {
    int shift = (int)(row % ratio) * narrow_bits;
    tes_word_t* out = to + (widens ? row / ratio : row) * columns;
    const tes_word_t* source = from + (widens ? row : row / ratio) * columns;
    for (int64_t i = 0; i < columns; i++) {
      if (is_poison) {
        out[i].u = widens ? TES_MAX(out[i].u, source[i].u) : source[i].u;
      } else {
        out[i].u = widens ? out[i].u | source[i].u << shift : source[i].u >> shift & mask;
      }
    }
  }
}

static tes_progress_t run_bitcast(tes_core_t* core, const tes_instr_t* in) {
  const tes_operand_t* source = &in->args[0];
  tes_word_t* raw = tes_machine_workspace(core->machine, in, source->count);
  if (!raw) return TES_PROGRESS_STOP;
  memcpy(raw, tes_words(core, source), sizeof *raw * source->count);
  tes_numbers_to_raw(tes_operand_dtype(source), raw, source->count);
  repack(in, raw, tes_words(core, &in->out), false);
  tes_numbers_from_raw(tes_operand_dtype(&in->out), tes_words(core, &in->out), in->out.count);
  return TES_PROGRESS_GO;
}

static void spread_bitcast(tes_core_t* core, const tes_instr_t* in) {
  repack(in, core->poison + in->args[0].at, core->poison + in->out.at, true);
}

// The variant says that neighbours in a row join or split, as if each element were a row.
static tes_status_t decode_bitcast(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* from = &in->args[0].type->shape;
  const tes_shape_t* to = &in->out.type->shape;
  tes_packing_detail_t* packing = TES_NEW(d->arena, tes_packing_detail_t);
  *packing = (tes_packing_detail_t){tes_number_bits(from->dtype), tes_number_bits(to->dtype),
                                    in->out.count};
  bool fits =
      (int64_t)in->args[0].count * packing->from_bits == (int64_t)in->out.count * packing->to_bits;
  if (in->opcode->variant) {
    packing->columns = 1;
  } else if (packing->from_bits != packing->to_bits) {
    fits &= to->rank >= 2 && from->rank == to->rank &&
            from->dims[from->rank - 1] == to->dims[to->rank - 1];
    if (fits) packing->columns = (int)to->dims[to->rank - 1];
  }
  if (!fits) {
    return tes_decode_refuse(d, "only the second-minor dimension may change with the width");
  }
  in->detail = packing;
  return TES_OK;
}

// --- Several narrow values in each element, the first in the low bits ----------------------------

static tes_progress_t run_pack(tes_core_t* core, const tes_instr_t* in) {
  const tes_type_t* packed = in->detail;
  tes_dtype_t dtype = packed->shape.dtype;
  int count = in->out.count;
  tes_word_t* out = tes_words(core, &in->out);
  tes_word_t* raw = tes_machine_workspace(core->machine, in, count);
  if (!raw) return TES_PROGRESS_STOP;
  tes_numbers_fill(out, count, 0);
  for (int part = 0; part < in->arg_count; part++) {
    memcpy(raw, tes_words(core, &in->args[part]), sizeof *raw * count);
    tes_numbers_narrow(dtype, raw, count);
    tes_numbers_to_raw(dtype, raw, count);
    for (int i = 0; i < count; i++) out[i].u |= raw[i].u << (part * tes_number_bits(dtype));
  }
  tes_numbers_from_raw(tes_operand_dtype(&in->out), out, count);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_unpack(tes_core_t* core, const tes_instr_t* in) {
  const tes_type_t* packed = in->detail;
  tes_word_t* out = tes_words(core, &in->out);
  const tes_word_t* source = tes_words(core, &in->args[0]);
  for (int i = 0; i < in->out.count; i++) out[i].u = source[i].u >> in->immediate;
  tes_numbers_from_raw(packed->shape.dtype, out, in->out.count);
  return TES_PROGRESS_GO;
}

// The variant tells unpacking from packing.
static tes_status_t decode_packed(tes_decoder_t* d, tes_instr_t* in) {
  bool unpacks = in->opcode->variant;
  tes_type_t* packed = TES_NEW(d->arena, tes_type_t);
  if (!tes_decode_dtype(d, unpacks ? "source_type" : "target_type", &packed->shape.dtype)) {
    return tes_decode_refuse(d, "its packed type is not modelled");
  }
  int64_t last = unpacks ? tes_decode_int(d, "index", -1) : in->arg_count - 1;
  int bits = tes_number_bits(packed->shape.dtype);
  if (last < 0 || last >= 32 / bits) return tes_decode_refuse(d, "its parts do not fit in 32 bits");
  in->immediate = last * bits;
  in->detail = packed;
  return TES_OK;
}

#define TO_INTEGER_OPCODE(op, function, is_signed)                                                 \
  TES_OPCODE(op, .run = (function), .spread = tes_spread_elementwise, .decode = decode_to_integer, \
             .variant = (is_signed))
#define TO_FLOAT_OPCODE(op, function) \
  TES_OPCODE(op, .run = (function), .spread = tes_spread_elementwise, .decode = decode_to_float)

TES_OPCODE(ARITH_EXTF, .translate = tes_decode_as_alias);
TES_OPCODE(ARITH_EXTSI, .translate = tes_decode_as_alias);
TES_OPCODE(TPU_EXTF, .translate = tes_decode_as_alias);
TES_ELEMENTWISE_OPCODE(ARITH_INDEX_CAST, narrow);
TES_ELEMENTWISE_OPCODE(ARITH_TRUNCI, narrow);
TES_ELEMENTWISE_OPCODE(ARITH_TRUNCF, narrow);
TES_ELEMENTWISE_OPCODE(ARITH_EXTUI, zero_extend);
TES_ELEMENTWISE_OPCODE(ARITH_INDEX_CASTUI, zero_extend);
TES_ELEMENTWISE_OPCODE(ARITH_SITOFP, from_signed);
TES_ELEMENTWISE_OPCODE(ARITH_UITOFP, from_unsigned);
TO_FLOAT_OPCODE(TPU_TRUNCF, narrow);
TO_FLOAT_OPCODE(TPU_SITOFP, from_signed);
TO_FLOAT_OPCODE(TPU_UITOFP, from_unsigned);
TO_INTEGER_OPCODE(ARITH_FPTOSI, truncate_to_signed, true);
TO_INTEGER_OPCODE(ARITH_FPTOUI, truncate_to_unsigned, false);
TO_INTEGER_OPCODE(TPU_FPTOSI, truncate_to_signed, true);
TO_INTEGER_OPCODE(TPU_FPTOUI, truncate_to_unsigned, false);
TES_OPCODE(TPU_REDUCE_PRECISION, .run = run_reduce_precision, .spread = tes_spread_elementwise,
           .decode = decode_reduce_precision);
TES_OPCODE(ARITH_BITCAST, .run = run_bitcast, .spread = spread_bitcast, .decode = decode_bitcast);
TES_OPCODE(TPU_BITCAST, .run = run_bitcast, .spread = spread_bitcast, .decode = decode_bitcast);
TES_OPCODE(VECTOR_BITCAST, .run = run_bitcast, .spread = spread_bitcast, .decode = decode_bitcast,
           .variant = true);
TES_OPCODE(TPU_PACK_ELEMENTWISE, .run = run_pack, .spread = tes_spread_elementwise,
           .decode = decode_packed);
TES_OPCODE(TPU_UNPACK_ELEMENTWISE, .run = run_unpack, .spread = tes_spread_elementwise,
           .decode = decode_packed, .variant = true);
