// Reductions. Floats accumulate in f32, in no particular order, and are rounded once.

#include "src/machine/ops/details.h"
#include "src/machine/ops/elementwise.h"
#include "src/machine/ops/gather.h"

#define PARTIALS 8                         // partial results, so that reducing a row vectorises
#define AS_A_LOOP _Pragma("GCC unroll 1")  // unrolled, it would not be vectorised

#define COMBINER(name, type, field, expression)                                                    \
  static inline type name##_pair(type a, type b) { return (expression); }                          \
  TES_VECTORIZED static void name(tes_word_t* restrict out, const tes_word_t* from, int64_t count, \
                                  bool into_one) {                                                 \
    int64_t i = 0;                                                                                 \
    for (; !into_one && i < count; i++) out[i].field = name##_pair(out[i].field, from[i].field);   \
    if (count - i >= PARTIALS) {                                                                   \
      type partials[PARTIALS];                                                                     \
      memcpy(partials, from, sizeof partials);                                                     \
      for (i = PARTIALS; i + PARTIALS <= count; i += PARTIALS) {                                   \
        AS_A_LOOP for (int j = 0; j < PARTIALS; j++) partials[j] =                                 \
            name##_pair(partials[j], from[i + j].field);                                           \
      }                                                                                            \
      for (int j = 0; j < PARTIALS; j++) out->field = name##_pair(out->field, partials[j]);        \
    }                                                                                              \
    for (; i < count; i++) out->field = name##_pair(out->field, from[i].field);                    \
  }

COMBINER(add_floats, float, f, a + b)
COMBINER(multiply_floats, float, f, (a * b))
COMBINER(maximum, float, f, tes_maximum(a, b))
COMBINER(minimum, float, f, tes_minimum(a, b))
COMBINER(maximum_number, float, f, a > b || b != b ? a : b)
COMBINER(minimum_number, float, f, a < b || b != b ? a : b)
COMBINER(add_integers, uint32_t, u, a + b)
COMBINER(multiply_integers, uint32_t, u, (a * b))
COMBINER(max_signed, int32_t, i, TES_MAX(a, b))
COMBINER(min_signed, int32_t, i, TES_MIN(a, b))
COMBINER(max_unsigned, uint32_t, u, TES_MAX(a, b))
COMBINER(min_unsigned, uint32_t, u, TES_MIN(a, b))
COMBINER(bitwise_and, uint32_t, u, (a & b))
COMBINER(bitwise_or, uint32_t, u, a | b)
COMBINER(bitwise_xor, uint32_t, u, a ^ b)

static const struct {
  const char* name;
  tes_combine_t of_floats;
  tes_combine_t of_integers;
  tes_op_kind_t integer_op;
} kinds[] = {
    {"<add>", add_floats, add_integers, TES_OP_ARITH_ADDI},
    {"<mul>", multiply_floats, multiply_integers, TES_OP_ARITH_MULI},
    {"<maximumf>", maximum, NULL, TES_OP_UNKNOWN},
    {"<minimumf>", minimum, NULL, TES_OP_UNKNOWN},
    {"<maxnumf>", maximum_number, NULL, TES_OP_UNKNOWN},
    {"<minnumf>", minimum_number, NULL, TES_OP_UNKNOWN},
    {"<maxsi>", NULL, max_signed, TES_OP_ARITH_MAXSI},
    {"<minsi>", NULL, min_signed, TES_OP_ARITH_MINSI},
    {"<maxui>", NULL, max_unsigned, TES_OP_ARITH_MAXUI},
    {"<minui>", NULL, min_unsigned, TES_OP_ARITH_MINUI},
    {"<and>", NULL, bitwise_and, TES_OP_ARITH_ANDI},
    {"<or>", NULL, bitwise_or, TES_OP_ARITH_ORI},
    {"<xor>", NULL, bitwise_xor, TES_OP_ARITH_XORI},
};

// Gives the end of what it read.
static const tes_word_t* reduce_from(const tes_gather_t* targets, tes_combine_t combine, int dim,
                                     const tes_word_t* from, tes_word_t* out) {
  int64_t size = targets->rank ? targets->sizes[dim] : 1;
  if (dim >= targets->rank - 1) {
    combine(out, from, size, targets->strides[dim] == 0);
    return from + size;
  }
  for (int64_t i = 0; i < size; i++) {
    from = reduce_from(targets, combine, dim + 1, from, out + i * targets->strides[dim]);
  }
  return from;
}

static tes_progress_t run_reduce(tes_core_t* core, const tes_instr_t* in) {
  const tes_reduction_detail_t* reduction = in->detail;
  tes_word_t* out = tes_words(core, &in->out);
  memcpy(out, tes_words(core, &in->args[1]), sizeof *out * in->out.count);
  reduce_from(&reduction->targets, reduction->combine, 0, tes_words(core, &in->args[0]), out);
  tes_numbers_narrow(tes_operand_dtype(&in->out), out, in->out.count);
  return TES_PROGRESS_GO;
}

static void spread_reduce(tes_core_t* core, const tes_instr_t* in) {
  const tes_reduction_detail_t* reduction = in->detail;
  tes_word_t* out = core->poison + in->out.at;
  tes_numbers_fill(out, in->out.count, 0);
  if (in->arg_count == 2) max_unsigned(out, core->poison + in->args[1].at, in->out.count, false);
  reduce_from(&reduction->targets, max_unsigned, 0, core->poison + in->args[0].at, out);
}

static tes_status_t decode_targets(tes_decoder_t* d, tes_instr_t* in, const int64_t* dims,
                                   int count, tes_combine_t combine, tes_op_kind_t integer_op) {
  const tes_shape_t* source = &in->args[0].type->shape;
  tes_shape_t kept = *source;
  bool fits = count >= 0;
  for (int i = 0; fits && i < count; i++) {
    fits = dims[i] >= 0 && dims[i] < source->rank;
    if (fits) kept.dims[dims[i]] = 1;
  }
  if (!fits || tes_shape_elements(&kept) != in->out.count) {
    return tes_decode_refuse(d, "its dimensions do not fit the shapes of its operand and result");
  }
  tes_reduction_detail_t* reduction = TES_NEW(d->arena, tes_reduction_detail_t);
  reduction->combine = combine;
  reduction->integer_op = integer_op;
  for (int i = 0; i < source->rank; i++) {
    int64_t stride = kept.dims[i] == 1 ? 0 : tes_gather_stride(&kept, i);
    tes_gather_add(&reduction->targets, source->dims[i], stride);
  }
  in->detail = reduction;
  return TES_OK;
}

static tes_status_t decode_reduce(tes_decoder_t* d, tes_instr_t* in) {
  const char* kind = tes_decode_text(d, "kind");
  bool of_floats = tes_dtype_is_float(tes_operand_dtype(&in->out));
  int64_t dims[TES_MAX_RANK];
  int count = tes_decode_ints(d, "reduction_dims", dims);
  for (size_t i = 0; i < TES_COUNT(kinds); i++) {
    tes_combine_t combine = of_floats ? kinds[i].of_floats : kinds[i].of_integers;
    if (!combine || !strstr(kind, kinds[i].name)) continue;
    return decode_targets(d, in, dims, count, combine, kinds[i].integer_op);
  }
  return tes_decode_refuse(d, "the kind %s is not modelled", kind);
}

// The first of equal values wins, and a NaN beats every number, as in NumPy.
static void find_extremes(tes_core_t* core, const tes_instr_t* in, float sign) {
  const tes_shape_t* source = &in->args[0].type->shape;
  int64_t size = source->dims[in->immediate];
  int64_t stride = tes_gather_stride(source, in->immediate);
  tes_word_t* out = tes_words(core, &in->out);
  for (int64_t i = 0; i < in->out.count; i++) {
    const tes_word_t* line =
        tes_words(core, &in->args[0]) + i / stride * size * stride + i % stride;
    float best = sign * line[0].f;
    out[i].i = 0;
    for (int64_t j = 1; j < size && best == best; j++) {
      if (sign * line[j * stride].f <= best) continue;
      best = sign * line[j * stride].f;
      out[i].i = (int32_t)j;
    }
  }
  tes_numbers_narrow(tes_operand_dtype(&in->out), out, in->out.count);
}

static tes_progress_t run_argmax(tes_core_t* core, const tes_instr_t* in) {
  find_extremes(core, in, 1);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_argmin(tes_core_t* core, const tes_instr_t* in) {
  find_extremes(core, in, -1);
  return TES_PROGRESS_GO;
}

static tes_status_t decode_reduce_index(tes_decoder_t* d, tes_instr_t* in) {
  const char* kind = tes_decode_text(d, "kind");
  in->run = strstr(kind, "<arg_max>") ? run_argmax : strstr(kind, "<arg_min>") ? run_argmin : NULL;
  if (!in->run || !tes_dtype_is_float(tes_operand_dtype(&in->args[0]))) {
    return tes_decode_refuse(d, "only arg_max and arg_min of floats are modelled");
  }
  in->immediate = tes_decode_int(d, "axis", -1);
  return decode_targets(d, in, &in->immediate, 1, NULL, TES_OP_UNKNOWN);
}

TES_OPCODE(VECTOR_MULTI_REDUCTION, .run = run_reduce, .spread = spread_reduce,
           .decode = decode_reduce);
TES_OPCODE(TPU_REDUCE_INDEX, .spread = spread_reduce, .decode = decode_reduce_index);
