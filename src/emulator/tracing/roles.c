#include "src/emulator/tracing/roles.h"

#include <string.h>

#include "src/emulator/instructions/product.h"

#define OPERAND(index) (1U << (index))

// A row is for the forms that have its name, or that go on from it after a dot. The first counts.
static const struct {
  const char* name;
  tes_emu_duty_t role;
  tes_emu_flow_t flow;
  uint8_t steering;
} rows[] = {
    {"bra", .role = TES_EMU_ROLE_BRANCH},
    {"ret", .role = TES_EMU_ROLE_EXIT},
    {"exit", .role = TES_EMU_ROLE_EXIT},
    {"trap", .role = TES_EMU_ROLE_EXIT},
    {"ld", .role = TES_EMU_ROLE_LOAD},
    {"ldmatrix", .role = TES_EMU_ROLE_LOAD},
    {"st.async", .role = TES_EMU_ROLE_REMOTE_STORE},
    {"red.async", .role = TES_EMU_ROLE_REMOTE_STORE},
    {"st", .role = TES_EMU_ROLE_STORE},
    {"stmatrix", .role = TES_EMU_ROLE_STORE},
    {"atom", .role = TES_EMU_ROLE_ATOMIC},
    {"red", .role = TES_EMU_ROLE_ATOMIC},
    {"wgmma.mma_async", .role = TES_EMU_ROLE_PRODUCT},
    {"cp.async.ca", .role = TES_EMU_ROLE_PLAIN_COPY},
    {"cp.async.cg", .role = TES_EMU_ROLE_PLAIN_COPY},
    {"wgmma.fence", .role = TES_EMU_ROLE_QUIET},
    {"prefetch", .role = TES_EMU_ROLE_QUIET},
    {"cp.async.bulk.prefetch", .role = TES_EMU_ROLE_QUIET},
    {"pmevent", .role = TES_EMU_ROLE_QUIET},
    {"nanosleep", .role = TES_EMU_ROLE_QUIET},
    {"mbarrier.try_wait", .role = TES_EMU_ROLE_WAIT},
    {"mbarrier.test_wait", .role = TES_EMU_ROLE_WAIT},
    {"bar", .role = TES_EMU_ROLE_SYNC},
    {"barrier", .role = TES_EMU_ROLE_SYNC},

    {"mov", .flow = TES_EMU_ROUTES},
    {"movmatrix", .flow = TES_EMU_ROUTES},
    {"selp", .flow = TES_EMU_ROUTES, .steering = OPERAND(3)},
    {"prmt", .flow = TES_EMU_ROUTES, .steering = OPERAND(3)},
    {"shl", .flow = TES_EMU_ROUTES, .steering = OPERAND(2)},
    {"shr", .flow = TES_EMU_ROUTES, .steering = OPERAND(2)},
    {"shf", .flow = TES_EMU_ROUTES, .steering = OPERAND(3)},
    {"bfe", .flow = TES_EMU_ROUTES, .steering = OPERAND(2) | OPERAND(3)},
    {"bfi", .flow = TES_EMU_ROUTES, .steering = OPERAND(3) | OPERAND(4)},
    {"shfl", .flow = TES_EMU_ROUTES, .steering = OPERAND(2) | OPERAND(3) | OPERAND(4)},
    {"and", .flow = TES_EMU_BY_BIT},
    {"or", .flow = TES_EMU_BY_BIT},
    {"xor", .flow = TES_EMU_BY_BIT},
    {"not", .flow = TES_EMU_BY_BIT},
    {"lop3", .flow = TES_EMU_BY_BIT},
};

static bool is_named(const tes_ptx_form_t* form, const char* name) {
  size_t length = strlen(name);
  return !strncmp(form->name, name, length) && (!form->name[length] || form->name[length] == '.');
}

static uint8_t operands_of_kind(const tes_ptx_instruction_t* instruction,
                                tes_ptx_operand_kind_t kind) {
  unsigned set = 0;
  for (uint32_t i = 0; i < instruction->operand_count; i++) {
    if (instruction->form->operands[i].kind == kind) set |= OPERAND(i);
  }
  return (uint8_t)set;
}

static tes_emu_flow_t flow_by_types(const tes_ptx_instruction_t* instruction) {
  const tes_ptx_words_t* words = &instruction->words;
  if (is_named(instruction->form, "mma")) return words->m == 16 ? TES_EMU_BY_ROW : TES_EMU_SPREADS;
  bool is_conversion = tes_streq(instruction->form->name, "cvt");
  bool has_only_integers =
      (TES_PTX_INTEGERS >> words->types[0] & 1) && (TES_PTX_INTEGERS >> words->types[1] & 1);
  if (is_conversion && has_only_integers && !words->flags) return TES_EMU_ROUTES;
  bool is_pair = words->types[0] == TES_PTX_F16X2 || words->types[0] == TES_PTX_BF16X2;
  bool takes_halves =
      is_conversion ? words->types[1] == TES_PTX_F32 : words->type_count == 1 && !words->comparison;
  return is_pair && takes_halves ? TES_EMU_BY_HALF : TES_EMU_SPREADS;
}

static uint8_t find_control(const tes_ptx_instruction_t* instruction, tes_emu_duty_t role) {
  unsigned last = instruction->operand_count ? OPERAND(instruction->operand_count - 1) : 0;
  switch (role) {
    case TES_EMU_ROLE_ARITHMETIC:
      return (uint8_t)(instruction->form->traits & TES_PTX_MEMBERS ? last : 0);
    case TES_EMU_ROLE_LOAD:
    case TES_EMU_ROLE_STORE:
    case TES_EMU_ROLE_ATOMIC:
    case TES_EMU_ROLE_REMOTE_STORE:
      return operands_of_kind(instruction, TES_PTX_OPERAND_ADDRESS);
    case TES_EMU_ROLE_PRODUCT:
      return OPERAND(TES_EMU_WGMMA_B) | OPERAND(TES_EMU_WGMMA_KEEPS_D) |
             (tes_emu_a_in_registers(instruction) ? 0 : OPERAND(TES_EMU_WGMMA_A));
    case TES_EMU_ROLE_QUIET:
      return 0;
    default:
      return (uint8_t)((2 * last - !!last) & ~(unsigned)instruction->operands[0].is_written);
  }
}

static const char* find_caveat(const tes_ptx_instruction_t* instruction) {
  if (is_named(instruction->form, "activemask")) {
    return "control reads this mask, and threads that can run together are taken to do so";
  }
  bool is_inexact =
      strstr(instruction->mnemonic, ".approx") || strstr(instruction->mnemonic, ".full") ||
      (strstr(instruction->form->name, "mma") && tes_ptx_is_float(instruction->words.types[0]));
  return is_inexact
             ? "control reads this result, and would do the same with a card's last bits of it"
             : NULL;
}

tes_emu_nature_t tes_emu_nature_of(const tes_ptx_instruction_t* instruction) {
  bool names_memory = operands_of_kind(instruction, TES_PTX_OPERAND_ADDRESS) ||
                      operands_of_kind(instruction, TES_PTX_OPERAND_BOX);
  bool is_arithmetic = instruction->operands[0].is_written && !names_memory;
  tes_emu_nature_t nature = {
      is_arithmetic ? TES_EMU_ROLE_ARITHMETIC : TES_EMU_ROLE_SYNC, flow_by_types(instruction),
      .is_collective = instruction->form->traits & (TES_PTX_MEMBERS | TES_PTX_WHOLE_WARP)};
  for (size_t i = 0; i < TES_COUNT(rows); i++) {
    if (!is_named(instruction->form, rows[i].name)) continue;
    nature.role = rows[i].role;
    nature.flow = rows[i].flow;
    nature.steering = rows[i].steering;
    break;
  }
  nature.divides = (is_named(instruction->form, "div") || is_named(instruction->form, "rem")) &&
                   !tes_ptx_is_float(instruction->words.types[0]);
  const tes_ptx_words_t* words = &instruction->words;
  bool is_ordered = tes_ptx_has(words, TES_PTX_RELAXED) || tes_ptx_has(words, TES_PTX_ACQUIRE) ||
                    tes_ptx_has(words, TES_PTX_RELEASE);
  // Such a store is an exchange whose result is dropped.
  if (is_ordered && nature.role == TES_EMU_ROLE_STORE) nature.role = TES_EMU_ROLE_ATOMIC;
  nature.is_atomic =
      nature.role == TES_EMU_ROLE_ATOMIC || (is_ordered && nature.role == TES_EMU_ROLE_LOAD);
  nature.caveat = find_caveat(instruction);
  nature.control = find_control(instruction, nature.role);
  return nature;
}
