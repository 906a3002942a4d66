// Stochastic rounding: a number goes to one of its two neighbours in a narrow type, and to the
// nearer one more often. How the chip reads the random bits is not documented. So a simulation may
// pick the other neighbour, and a trace takes a result that had to be rounded as unknown.

#include <math.h>

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/tpu/tpu.h"

// The magnitudes of a type that lie on either side of a number's. They are equal if there is no
// choice: for a number that the type holds, one beyond its range, and a NaN.
typedef struct {
  double lower;
  double upper;
} neighbours_t;

static neighbours_t among_integers(tes_dtype_t dtype, float value) {
  double limit = ldexp(1, tes_number_bits(dtype) - 1) - (value > 0);
  double magnitude = isnan(value) ? 0 : fmin(fabsf(value), limit);
  return (neighbours_t){floor(magnitude), ceil(magnitude)};
}

// The bits of positive floats count up with their values.
static neighbours_t among_floats(tes_dtype_t dtype, float value) {
  double magnitude = fabsf(value);
  uint64_t bits = tes_float_encode(dtype, magnitude);
  double nearest = tes_float_decode(dtype, bits);
  if (!isfinite(nearest) || nearest == magnitude) return (neighbours_t){nearest, nearest};
  if (nearest > magnitude) return (neighbours_t){tes_float_decode(dtype, bits - 1), nearest};
  double next = tes_float_decode(dtype, bits + 1);
  return (neighbours_t){nearest, isfinite(next) && next > nearest ? next : nearest};
}

static neighbours_t neighbours_of(tes_dtype_t dtype, float value) {
  return tes_dtype_is_float(dtype) ? among_floats(dtype, value) : among_integers(dtype, value);
}

static tes_word_t round_by(tes_dtype_t dtype, float value, uint32_t random) {
  neighbours_t n = neighbours_of(dtype, value);
  bool goes_up = ldexp(random, -32) * (n.upper - n.lower) < fabsf(value) - n.lower;
  float rounded = copysignf((float)(goes_up ? n.upper : n.lower), value);
  return tes_dtype_is_float(dtype) ? (tes_word_t){.f = rounded}
                                   : (tes_word_t){.i = (int32_t)rounded};
}

static void mark_choices_unknown(tes_core_t* core, const tes_instr_t* in, tes_dtype_t dtype) {
  bool had_poison = tes_poison_has(core, &in->out);
  tes_word_t* poison = tes_poison_begin(core, in);
  if (!poison) return;
  if (!had_poison) tes_numbers_fill(poison, in->out.count, 0);
  uint32_t unknown = tes_poison_create(core, in, TES_ORIGIN_UNKNOWN, NULL,
                                       "the way in which the chip rounds stochastically");
  const tes_word_t* values = tes_words(core, &in->args[0]);
  for (int i = 0; i < in->out.count; i++) {
    neighbours_t n = neighbours_of(dtype, values[i].f);
    if (n.lower != fabsf(values[i].f)) poison[i].u = TES_MAX(poison[i].u, unknown);
  }
  tes_poison_end(core, in);
}

// `immediate` is the narrow type. The variant is true if the result has its raw bits, in an i32.
static tes_progress_t run_round(tes_core_t* core, const tes_instr_t* in) {
  tes_dtype_t dtype = (tes_dtype_t)in->immediate;
  const tes_word_t* values = tes_words(core, &in->args[0]);
  const tes_word_t* random = tes_words(core, &in->args[1]);
  tes_word_t* out = tes_words(core, &in->out);
  for (int i = 0; i < in->out.count; i++) out[i] = round_by(dtype, values[i].f, random[i].u);
  tes_numbers_narrow(dtype, out, in->out.count);
  if (in->opcode->variant) tes_numbers_to_raw(dtype, out, in->out.count);
  if (core->machine->trace) {
    mark_choices_unknown(core, in, dtype);
  } else if (tes_fault_is_first(core->machine, in, TES_VERDICT_OK, NULL)) {
    tes_diag_printf(core->machine->diag, TES_SEVERITY_WARNING, *in->loc,
                    "with the same random bits, the chip may round to the other neighbour");
  }
  return tes_go_on(core);
}

static tes_status_t decode_round(tes_decoder_t* d, tes_instr_t* in) {
  tes_dtype_t dtype = tes_operand_dtype(&in->out);
  bool fits = !in->opcode->variant || (dtype == TES_I32 && tes_decode_dtype(d, "dst_type", &dtype));
  bool is_signed = dtype != TES_F8E8M0FNU && dtype != TES_BOOL;
  if (!fits || !is_signed || tes_number_bits(dtype) > 16 ||
      tes_dtype_info(dtype)->kind == TES_KIND_SYNC || tes_operand_dtype(&in->args[0]) != TES_F32 ||
      tes_operand_dtype(&in->args[1]) != TES_I32) {
    return tes_decode_refuse(d, "it must round f32, by bits of i32, to a narrower signed type");
  }
  in->immediate = dtype;
  return TES_OK;
}

TES_TPU_OPCODE(TPU_STOCHASTIC_CONVERT, .run = run_round, .spread = tes_spread_elementwise,
               .decode = decode_round);
TES_TPU_OPCODE(TPU_STOCHASTIC_CONVERT_ELEMENTWISE, .run = run_round,
               .spread = tes_spread_elementwise, .decode = decode_round, .variant = true);
