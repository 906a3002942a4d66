// Floating-point arithmetic, done in double and rounded once more. For the basic operations that
// gives the correctly rounded result, in every direction. Approximate instructions are computed
// exactly.

#include <fenv.h>
#include <math.h>

#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

typedef struct {
  double a, b, c;
  const tes_ptx_words_t* words;
} sources_t;

static const int directions[] = {
    [TES_PTX_TOWARD_ZERO] = FE_TOWARDZERO, [TES_PTX_DOWN] = FE_DOWNWARD, [TES_PTX_UP] = FE_UPWARD};

// The sources escape to other files, so the compiler keeps the arithmetic on them between the two
// changes of direction.
__attribute__((always_inline)) static inline tes_emu_outcome_t map(tes_emu_step_t* step,
                                                                   double (*function)(sources_t)) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  tes_ptx_type_t type = instruction->words.types[0];
  tes_ptx_rounding_t rounding = instruction->words.rounding;
  tes_emu_values_t result = {0};
  for (int part = 0; part < tes_emu_parts(type); part++) {
    tes_emu_reals_t in[3];
    for (uint32_t i = 0; i < 3; i++) {
      if (i == 0 || i + 1 < instruction->operand_count) {
        tes_emu_read_reals(step, (int)i + 1, type, part, &in[i]);
      } else {
        in[i] = in[0];
      }
    }
    if (rounding) fesetround(directions[rounding]);
    TES_EMU_EACH_THREAD(t) {
      in[0].thread[t] = function(
          (sources_t){in[0].thread[t], in[1].thread[t], in[2].thread[t], &instruction->words});
    }
    if (rounding) fesetround(FE_TONEAREST);
    tes_emu_pack_reals(step, &in[0], part, &result);
  }
  return tes_emu_out(step, 0, &result);
}

// Defines run_NAME, which gives each thread the value of the function that follows.
#define PER_THREAD(name)                                                         \
  static inline double name(sources_t x);                                        \
  TES_EMU_VECTORISED static tes_emu_outcome_t run_##name(tes_emu_step_t* step) { \
    return map(step, name);                                                      \
  }                                                                              \
  static inline double name(sources_t x)

PER_THREAD(add) { return x.a + x.b; }
PER_THREAD(subtract) { return x.a - x.b; }
PER_THREAD(multiply) { return x.a * x.b; }
PER_THREAD(divide) { return x.a / x.b; }
PER_THREAD(negate) { return -x.a; }
PER_THREAD(absolute) { return fabs(x.a); }
PER_THREAD(copy_sign) { return copysign(x.b, x.a); }
PER_THREAD(reciprocal) { return 1 / x.a; }
PER_THREAD(root) { return sqrt(x.a); }
PER_THREAD(reciprocal_root) { return 1 / sqrt(x.a); }
PER_THREAD(power_of_two) { return exp2(x.a); }
PER_THREAD(logarithm) { return log2(x.a); }
PER_THREAD(sine) { return sin(x.a); }
PER_THREAD(cosine) { return cos(x.a); }
PER_THREAD(hyperbolic_tangent) { return tanh(x.a); }

PER_THREAD(fused) {
  if (x.words->types[0] == TES_PTX_F32) return fmaf((float)x.a, (float)x.b, (float)x.c);
  return fma(x.a, x.b, x.c);
}

// A NaN loses, unless the instruction says .NaN.
static inline double extreme(sources_t x, bool wants_less) {
  if (tes_ptx_has(x.words, TES_PTX_KEEP_NAN) && isunordered(x.a, x.b)) return NAN;
  if (!tes_ptx_has(x.words, TES_PTX_XORSIGN)) return tes_emu_extreme(x.a, x.b, wants_less);
  double magnitude = tes_emu_extreme(fabs(x.a), fabs(x.b), wants_less);
  return !signbit(x.a) != !signbit(x.b) ? -magnitude : magnitude;
}

PER_THREAD(minimum) { return extreme(x, true); }
PER_THREAD(maximum) { return extreme(x, false); }

#define FLOATS TES_PTX_FLOATS
#define ROUNDINGS "rn rz rm rp "

const tes_ptx_form_t tes_emu_float_forms[] = {
    {"add", 1, FLOATS, ROUNDINGS "ftz sat", OPERANDS(DST, SRC, SRC), .run = run_add},
    {"sub", 1, FLOATS, ROUNDINGS "ftz sat", OPERANDS(DST, SRC, SRC), .run = run_subtract},
    {"mul", 1, FLOATS, ROUNDINGS "ftz sat", OPERANDS(DST, SRC, SRC), .run = run_multiply},
    {"fma", 1, FLOATS, ROUNDINGS "ftz sat relu", OPERANDS(DST, SRC, SRC, SRC), .run = run_fused},
    {"mad", 1, FLOATS, ROUNDINGS "ftz sat", OPERANDS(DST, SRC, SRC, SRC), .run = run_fused},
    {"div", 1, FLOATS, ROUNDINGS "approx full ftz", OPERANDS(DST, SRC, SRC), .run = run_divide},
    {"neg", 1, FLOATS, "ftz", OPERANDS(DST, SRC), .run = run_negate},
    {"abs", 1, FLOATS, "ftz", OPERANDS(DST, SRC), .run = run_absolute},
    {"copysign", 1, FLOATS, "", OPERANDS(DST, SRC, SRC), .run = run_copy_sign},
    {"min", 1, FLOATS, "ftz NaN xorsign abs", OPERANDS(DST, SRC, SRC), .run = run_minimum},
    {"max", 1, FLOATS, "ftz NaN xorsign abs", OPERANDS(DST, SRC, SRC), .run = run_maximum},
    {"rcp", 1, FLOATS, ROUNDINGS "approx ftz", OPERANDS(DST, SRC), .run = run_reciprocal},
    {"sqrt", 1, FLOATS, ROUNDINGS "approx ftz", OPERANDS(DST, SRC), .run = run_root},
    {"rsqrt.approx", 1, FLOATS, "ftz", OPERANDS(DST, SRC), .run = run_reciprocal_root},
    {"ex2.approx", 1, FLOATS, "ftz", OPERANDS(DST, SRC), .run = run_power_of_two},
    {"lg2.approx", 1, FLOATS, "ftz", OPERANDS(DST, SRC), .run = run_logarithm},
    {"sin.approx", 1, FLOATS, "ftz", OPERANDS(DST, SRC), .run = run_sine},
    {"cos.approx", 1, FLOATS, "ftz", OPERANDS(DST, SRC), .run = run_cosine},
    {"tanh.approx", 1, FLOATS, "", OPERANDS(DST, SRC), .run = run_hyperbolic_tangent},
    {0},
};
