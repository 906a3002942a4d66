// Macros that turn an expression into the function of an elementwise op. The expression sees the
// operands' elements as the words `a` and `b`, and the width of the first as `bits` and `mask`. It
// gives the `field` of a 32-bit result, which is then rounded or wrapped to the result's type.

#ifndef TESSERA_MACHINE_OPS_ELEMENTWISE_H_
#define TESSERA_MACHINE_OPS_ELEMENTWISE_H_

#include "src/machine/core/decode.h"
#include "src/machine/core/poison.h"
#include "src/machine/ops/ops.h"

// Notes the first operand's width in `immediate`, and in `detail` whether the result is narrow.
static inline tes_status_t tes_decode_elementwise(tes_decoder_t* d, tes_instr_t* in) {
  (void)d;
  in->immediate = tes_number_bits(tes_operand_dtype(&in->args[0]));
  tes_dtype_t result = tes_operand_dtype(&in->out);
  in->detail = tes_number_bits(result) < 32 ? in->out.type : NULL;
  return TES_OK;
}

#define TES_ELEMENTWISE(name, field, expression)                                       \
  TES_VECTORIZED static tes_progress_t name(tes_core_t* core, const tes_instr_t* in) { \
    tes_word_t* out = tes_words(core, &in->out);                                       \
    const tes_word_t* first = tes_words(core, &in->args[0]);                           \
    const tes_word_t* second = tes_words(core, &in->args[in->arg_count - 1]);          \
    const int count = in->out.count;                                                   \
    const uint32_t bits = (uint32_t)in->immediate;                                     \
    const uint32_t mask = tes_low_bits((int)bits);                                     \
    for (int i = 0; i < count; i++) {                                                  \
      const tes_word_t a = first[i];                                                   \
      const tes_word_t b = second[i];                                                  \
      (void)b, (void)mask;                                                             \
      out[i].field = (expression);                                                     \
    }                                                                                  \
    if (in->detail) tes_numbers_narrow(tes_operand_dtype(&in->out), out, count);       \
    return TES_PROGRESS_GO;                                                            \
  }

#define TES_ELEMENTWISE_OPCODE(op, function)                          \
  TES_OPCODE(op, .run = (function), .spread = tes_spread_elementwise, \
             .decode = tes_decode_elementwise, .can_overwrite = true)

// All that the machine needs of a plain elementwise op: its function, and the opcode.
#define TES_ELEMENTWISE_OP(op, field, expression) \
  TES_ELEMENTWISE(run_##op, field, expression)    \
  TES_ELEMENTWISE_OPCODE(op, run_##op)

// Picks a comparison's function by its predicate.
static inline tes_status_t tes_decode_predicate(tes_decoder_t* d, tes_instr_t* in,
                                                const tes_run_t* functions, size_t count) {
  int64_t predicate = tes_decode_int(d, "predicate", -1);
  if (predicate < 0 || predicate >= (int64_t)count) {
    return tes_decode_refuse(d, "its predicate is not modelled");
  }
  in->run = functions[predicate];
  in->immediate = tes_number_bits(tes_operand_dtype(&in->args[0]));
  return TES_OK;
}

// These two pass a NaN on, and put -0 below 0. Written as choices, they need no branch.
static inline float tes_maximum(float a, float b) {
  tes_word_t larger = {.f = a > b ? a : b};
  larger.u &= a == b ? (tes_word_t){.f = a}.u : UINT32_MAX;
  return a != a ? a : larger.f;
}

static inline float tes_minimum(float a, float b) {
  tes_word_t smaller = {.f = a < b ? a : b};
  smaller.u |= a == b ? (tes_word_t){.f = a}.u : 0;
  return a != a ? a : smaller.f;
}

#endif  // TESSERA_MACHINE_OPS_ELEMENTWISE_H_
