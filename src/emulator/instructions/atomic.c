// atom and red. The threads of a warp take their turns in order.

#include "src/emulator/instructions/atomic.h"

#include "src/emulator/core/memory.h"
#include "src/emulator/instructions/forms.h"
#include "src/emulator/instructions/numbers.h"

bool tes_emu_can_combine(tes_ptx_operation_t operation, tes_ptx_type_t type) {
  bool is_integer = (TES_PTX_INTEGERS >> type) & 1;
  bool takes_floats =
      operation == TES_PTX_DO_ADD || operation == TES_PTX_DO_MIN || operation == TES_PTX_DO_MAX;
  if (operation == TES_PTX_DO_NOTHING || operation > TES_PTX_DO_EXCH) return false;
  return is_integer || (takes_floats && ((TES_PTX_FLOATS >> type) & 1));
}

static uint64_t combine_reals(tes_ptx_operation_t operation, tes_ptx_type_t type, uint64_t old,
                              uint64_t operand) {
  uint64_t result = 0;
  for (int part = 0; part < tes_emu_parts(type); part++) {
    double a = tes_emu_real(type, old >> 16 * part);
    double b = tes_emu_real(type, operand >> 16 * part);
    double value =
        operation == TES_PTX_DO_ADD ? a + b : tes_emu_extreme(a, b, operation == TES_PTX_DO_MIN);
    result |= tes_emu_round(type, value, TES_PTX_NEAREST_EVEN) << 16 * part;
  }
  return result;
}

uint64_t tes_emu_combine(tes_ptx_operation_t operation, tes_ptx_type_t type, uint64_t old,
                         uint64_t operand) {
  if (tes_ptx_is_float(type)) return combine_reals(operation, type, old, operand);
  bool is_signed = tes_ptx_is_signed(type);
  uint64_t a = tes_emu_extend(old, tes_ptx_bits(type), is_signed);
  uint64_t b = tes_emu_extend(operand, tes_ptx_bits(type), is_signed);
  bool is_less = is_signed ? (int64_t)a < (int64_t)b : a < b;
  const uint64_t results[] = {
      [TES_PTX_DO_ADD] = a + b,
      [TES_PTX_DO_MIN] = is_less ? a : b,
      [TES_PTX_DO_MAX] = is_less ? b : a,
      [TES_PTX_DO_INC] = is_less ? a + 1 : 0,
      [TES_PTX_DO_DEC] = !a || a > b ? b : a - 1,
      [TES_PTX_DO_AND] = a & b,
      [TES_PTX_DO_OR] = a | b,
      [TES_PTX_DO_XOR] = a ^ b,
      [TES_PTX_DO_EXCH] = b,
  };
  return results[operation];
}

// atom names its result first; red has none.
static int address_operand(const tes_ptx_instruction_t* instruction) {
  return instruction->operands[0].is_written;
}

static const char* check_atomic(const tes_ptx_instruction_t* instruction) {
  const tes_ptx_words_t* words = &instruction->words;
  int at = address_operand(instruction);
  if (!words->operation) return "an operation such as .add is missing";
  if (words->operation != TES_PTX_DO_CAS &&
      !tes_emu_can_combine(words->operation, words->types[0])) {
    return "that operation does not take that type";
  }
  if (instruction->operands[at + 1].count != words->count ||
      (at && instruction->operands[0].count != words->count)) {
    return "the number of registers is not the one that the mnemonic gives";
  }
  return words->count * tes_ptx_bits(words->types[0]) > 128 ? "that is over 16 bytes" : NULL;
}

static uint64_t updated(const tes_emu_step_t* step, uint32_t thread, uint32_t element,
                        uint64_t old) {
  const tes_ptx_words_t* words = &step->instruction->words;
  int at = address_operand(step->instruction);
  uint64_t operand = tes_emu_element(step, at + 1, element)->thread[thread];
  if (words->operation != TES_PTX_DO_CAS) {
    return tes_emu_combine(words->operation, words->types[0], old, operand);
  }
  bool is_equal = old == tes_emu_extend(operand, tes_ptx_bits(words->types[0]), false);
  return is_equal ? tes_emu_in(step, at + 2)[thread] : old;
}

static tes_emu_outcome_t run_atomic(tes_emu_step_t* step) {
  const tes_ptx_words_t* words = &step->instruction->words;
  uint32_t size = (uint32_t)tes_ptx_bits(words->types[0]) / 8;
  int at = address_operand(step->instruction);
  TES_EMU_EACH_ACTIVE(step, thread) {
    uint8_t* bytes =
        tes_emu_touch(step, thread, words->spaces[0], tes_emu_address(step, at, thread),
                      size * words->count, TES_EMU_ATOMIC);
    if (!bytes) return TES_EMU_FAULT;
    uint64_t olds[8] = {0};
    for (uint32_t i = 0; i < words->count; i++, bytes += size) {
      memcpy(&olds[i], bytes, size);
      uint64_t value = updated(step, thread, i, olds[i]);
      memcpy(bytes, &value, size);
    }
    for (uint32_t i = 0; at && i < words->count; i++) {
      tes_emu_element(step, 0, i)->thread[thread] = olds[i];
    }
  }
  return TES_EMU_DONE;
}

#define WORDS                                                                                   \
  (TES_PTX_TYPE_RANGE(B32, B64) | TES_PTX_TYPE_RANGE(U32, U64) | TES_PTX_TYPE_RANGE(S32, S64) | \
   TES_PTX_FLOATS)
#define PLACES \
  "global shared shared::cta shared::cluster relaxed acquire release acq_rel cta cluster gpu sys "
#define REDUCTIONS "add min max inc dec and or xor noftz v2 v4 v8 L2::cache_hint"

// The optional operand is a cache policy.
const tes_ptx_form_t tes_emu_atomic_forms[] = {
    {"atom", 1, WORDS, PLACES "exch " REDUCTIONS, OPERANDS(DST_LIST, ADDRESS, SRC_LIST, MAYBE(SRC)),
     .run = run_atomic, .check = check_atomic},
    {"atom", 1, TES_PTX_TYPE_RANGE(B16, B64), PLACES "cas", OPERANDS(DST, ADDRESS, SRC, SRC),
     .run = run_atomic, .check = check_atomic},
    {"red", 1, WORDS, PLACES REDUCTIONS, OPERANDS(ADDRESS, SRC_LIST, MAYBE(SRC)), .run = run_atomic,
     .check = check_atomic},
    {0},
};
