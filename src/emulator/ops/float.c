// Floating-point arithmetic, done in double and rounded once more. For the basic operations that
// gives the correctly rounded result. Approximate instructions are computed exactly.

#include <math.h>

#include "src/emulator/ops/forms.h"
#include "src/emulator/ops/numbers.h"

typedef struct {
  double a, b, c;
  const tes_ptx_words_t* words;
} sources_t;

__attribute__((always_inline)) static inline tes_emu_outcome_t map(tes_emu_step_t* step,
                                                                   double (*function)(sources_t)) {
  const tes_ptx_op_t* op = step->op;
  tes_ptx_type_t type = op->words.types[0];
  tes_emu_lanes_t result = {0};
  for (int part = 0; part < tes_emu_parts(type); part++) {
    tes_emu_reals_t in[3];
    for (uint32_t i = 0; i < 3; i++) {
      if (i == 0 || i + 1 < op->operand_count) {
        tes_emu_read_reals(step, (int)i + 1, type, part, &in[i]);
      } else {
        in[i] = in[0];
      }
    }
    TES_EMU_EACH_LANE(l) {
      in[0].lane[l] =
          function((sources_t){in[0].lane[l], in[1].lane[l], in[2].lane[l], &op->words});
    }
    tes_emu_pack_reals(step, &in[0], part, &result);
  }
  return tes_emu_out(step, 0, &result);
}

// Defines run_NAME, which gives each lane the value of the function that follows.
#define LANEWISE(name)                                                                  \
  static inline double name(sources_t x);                                               \
  static tes_emu_outcome_t run_##name(tes_emu_step_t* step) { return map(step, name); } \
  static inline double name(sources_t x)

LANEWISE(add) { return x.a + x.b; }
LANEWISE(subtract) { return x.a - x.b; }
LANEWISE(multiply) { return x.a * x.b; }
LANEWISE(divide) { return x.a / x.b; }
LANEWISE(negate) { return -x.a; }
LANEWISE(absolute) { return fabs(x.a); }
LANEWISE(copy_sign) { return copysign(x.b, x.a); }
LANEWISE(reciprocal) { return 1 / x.a; }
LANEWISE(root) { return sqrt(x.a); }
LANEWISE(reciprocal_root) { return 1 / sqrt(x.a); }
LANEWISE(power_of_two) { return exp2(x.a); }
LANEWISE(logarithm) { return log2(x.a); }
LANEWISE(sine) { return sin(x.a); }
LANEWISE(cosine) { return cos(x.a); }
LANEWISE(hyperbolic_tangent) { return tanh(x.a); }

LANEWISE(fused) {
  if (x.words->types[0] == TES_PTX_F32) return fmaf((float)x.a, (float)x.b, (float)x.c);
  return fma(x.a, x.b, x.c);
}

// -0 is less than +0. A NaN loses, unless the instruction says .NaN.
static double extreme(sources_t x, bool wants_less) {
  if (isnan(x.a) || isnan(x.b)) {
    return tes_ptx_has(x.words, TES_PTX_KEEP_NAN) ? NAN : fmin(x.a, x.b);
  }
  bool a_is_less = x.a < x.b || (x.a == x.b && signbit(x.a));
  return a_is_less == wants_less ? x.a : x.b;
}

LANEWISE(minimum) { return extreme(x, true); }
LANEWISE(maximum) { return extreme(x, false); }

#define FLOATS TES_PTX_FLOATS

const tes_ptx_form_t tes_emu_float_forms[] = {
    {"add", 1, FLOATS, "rn ftz sat", "dss", run_add, TES_EMU_PLAIN},
    {"sub", 1, FLOATS, "rn ftz sat", "dss", run_subtract, TES_EMU_PLAIN},
    {"mul", 1, FLOATS, "rn ftz sat", "dss", run_multiply, TES_EMU_PLAIN},
    {"fma", 1, FLOATS, "rn ftz sat relu", "dsss", run_fused, TES_EMU_PLAIN},
    {"div", 1, FLOATS, "rn approx full ftz", "dss", run_divide, TES_EMU_PLAIN},
    {"neg", 1, FLOATS, "ftz", "ds", run_negate, TES_EMU_PLAIN},
    {"abs", 1, FLOATS, "ftz", "ds", run_absolute, TES_EMU_PLAIN},
    {"copysign", 1, FLOATS, "", "dss", run_copy_sign, TES_EMU_PLAIN},
    {"min", 1, FLOATS, "ftz NaN", "dss", run_minimum, TES_EMU_PLAIN},
    {"max", 1, FLOATS, "ftz NaN", "dss", run_maximum, TES_EMU_PLAIN},
    {"rcp", 1, FLOATS, "rn approx ftz", "ds", run_reciprocal, TES_EMU_PLAIN},
    {"sqrt", 1, FLOATS, "rn approx ftz", "ds", run_root, TES_EMU_PLAIN},
    {"rsqrt.approx", 1, FLOATS, "ftz", "ds", run_reciprocal_root, TES_EMU_PLAIN},
    {"ex2.approx", 1, FLOATS, "ftz", "ds", run_power_of_two, TES_EMU_PLAIN},
    {"lg2.approx", 1, FLOATS, "ftz", "ds", run_logarithm, TES_EMU_PLAIN},
    {"sin.approx", 1, FLOATS, "ftz", "ds", run_sine, TES_EMU_PLAIN},
    {"cos.approx", 1, FLOATS, "ftz", "ds", run_cosine, TES_EMU_PLAIN},
    {"tanh.approx", 1, FLOATS, "", "ds", run_hyperbolic_tangent, TES_EMU_PLAIN},
    {0},
};
