// The right operand passes through an instruction of its own, the screen, which copies it and
// poisons the elements for which the op has no result. The op then spreads that as any poison.

#include "src/machine/ops/undefined.h"
#include "src/machine/ops/details.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/machine/core/record.h"
#include "src/machine/ops/elementwise.h"

enum { MAX_VALUES_SEARCHED = 256, FOR_BOUNDS = 3 };

// Whether the op has a result whatever its left operand is.
static bool is_harmless(const tes_screen_detail_t* screen, int32_t right) {
  if (screen->kind == TES_SHIFT) return right >= 0 && right < screen->bits;
  return right != 0 && (right != -1 || screen->kind != TES_SIGNED_DIVISION);
}

// --- Running -------------------------------------------------------------------------------------

// False if the machine does not have the element.
static bool read_element(const tes_core_t* core, const tes_operand_t* operand, int i,
                         int32_t* out_value) {
  if (!operand->computed) return false;
  if (operand->count == 1) i = 0;
  const tes_word_t* poison = tes_poison_words(core, operand);
  *out_value = tes_words(core, operand)[i].i;
  return !poison || !poison[i].u;
}

static int32_t lowest(const tes_screen_detail_t* screen) {
  return (int32_t)-(INT64_C(1) << (screen->bits - 1));
}

static bool is_undefined(const tes_core_t* core, const tes_instr_t* in, int i) {
  const tes_screen_detail_t* screen = in->detail;
  int32_t right;
  int32_t left;
  if (!read_element(core, &in->args[TES_SCREEN_JUDGED], i, &right) || is_harmless(screen, right)) {
    return false;
  }
  if (screen->kind != TES_SIGNED_DIVISION || right == 0) return true;
  return read_element(core, &in->args[TES_SCREEN_LEFT], i, &left) && left == lowest(screen);
}

// The element's index, or the number of elements.
static int find_undefined(const tes_core_t* core, const tes_instr_t* in) {
  const tes_operand_t* judged = &in->args[TES_SCREEN_JUDGED];
  int count = judged->computed ? judged->count : 0;
  const tes_word_t* values = count ? tes_words(core, judged) : NULL;
  int i = 0;
  while (i < count && is_harmless(in->detail, values[i].i)) i++;
  if (i == count) return in->out.count;
  while (i < in->out.count && !is_undefined(core, in, i)) i++;
  return i;
}

static const char* describe(const tes_core_t* core, const tes_instr_t* in, int i) {
  const tes_screen_detail_t* screen = in->detail;
  tes_arena_t* arena = core->machine->arena;
  int32_t right = 0;
  read_element(core, &in->args[TES_SCREEN_JUDGED], i, &right);
  if (screen->kind == TES_SHIFT) {
    return tes_format(arena, "this shifts by %d, but %d bits shift by 0 to %d", right, screen->bits,
                      screen->bits - 1);
  }
  if (right == 0) return "this divides by zero";
  return tes_format(arena, "this divides %d by -1, and the quotient does not fit in %d bits",
                    lowest(screen), screen->bits);
}

static tes_progress_t run_screen(tes_core_t* core, const tes_instr_t* in) {
  const tes_operand_t* right = &in->args[TES_SCREEN_RIGHT];
  int count = right->count;
  if (in->out.computed) {
    memcpy(tes_words(core, &in->out), tes_words(core, right), sizeof(tes_word_t) * count);
  }
  int first = find_undefined(core, in);
  core->machine->saw_poison |= first < count;
  if (!in->tracked) return TES_PROGRESS_GO;
  const tes_word_t* inherited = tes_poison_words(core, right);
  if (first == count && !inherited) {
    tes_poison_set(core, in, 0);
    return TES_PROGRESS_GO;
  }
  tes_word_t* poison = tes_poison_begin(core, in);
  if (!poison) return TES_PROGRESS_STOP;
  tes_poison_t own = first == count ? 0
                                    : tes_poison_create(core, in, TES_ORIGIN_OUT_OF_RANGE, NULL,
                                                        describe(core, in, first));
  for (int i = 0; i < count; i++) {
    poison[i].u = inherited ? inherited[i].u : 0;
    if (i >= first && is_undefined(core, in, i)) poison[i].u = own;
  }
  tes_poison_end(core, in);
  return TES_PROGRESS_GO;
}

// --- Decoding ------------------------------------------------------------------------------------

static MlirValue without_broadcast(MlirValue value) {
  MlirOperation op = tes_value_definition(value);
  if (!tes_op_is(op, TES_OP_VECTOR_BROADCAST)) return value;
  MlirValue source = mlirOperationGetOperand(op, 0);
  return mlirTypeIsAVector(mlirValueGetType(source)) ? value : source;
}

static bool is_harmless_constant(const tes_screen_detail_t* screen, MlirValue value) {
  MlirOperation op = tes_value_definition(value);
  if (!tes_op_is(op, TES_OP_ARITH_CONSTANT)) return false;
  MlirAttribute constant = tes_op_attribute(op, "value");
  if (mlirAttributeIsADenseElements(constant) && mlirDenseElementsAttrIsSplat(constant)) {
    constant = mlirDenseElementsAttrGetSplatValue(constant);
  }
  return mlirAttributeIsAInteger(constant) &&
         is_harmless(screen, (int32_t)tes_attribute_int(constant, 0));
}

// A search for a value's sources, which meets each once, so that a loop's cycle counts as free.
typedef struct {
  tes_arena_t* arena;
  tes_map_t seen;
} search_t;

static bool needs_no_memory(search_t* s, MlirValue value);

// Of the operands that decide what a loop or a branch runs, or of all of another op's.
static bool operands_need_no_memory(search_t* s, MlirOperation op) {
  intptr_t count = tes_op_is(op, TES_OP_SCF_FOR) ? FOR_BOUNDS : mlirOperationGetNumOperands(op);
  for (intptr_t i = 0; i < count; i++) {
    if (!needs_no_memory(s, mlirOperationGetOperand(op, i))) return false;
  }
  return true;
}

// Of what a loop carries, or a branch gives, in one position.
static bool yields_need_no_memory(search_t* s, MlirOperation op, intptr_t position) {
  for (int r = 0; r < mlirOperationGetNumRegions(op); r++) {
    MlirOperation yield = tes_block_last_op(tes_op_block(op, r));
    if (!needs_no_memory(s, mlirOperationGetOperand(yield, position))) return false;
  }
  return !tes_op_is(op, TES_OP_SCF_FOR) ||
         needs_no_memory(s, mlirOperationGetOperand(op, FOR_BOUNDS + position));
}

// Whether it is made of constants, loop counters and the core's own numbers.
static bool needs_no_memory(search_t* s, MlirValue value) {
  if (tes_map_get_by_address(&s->seen, value.ptr)) return true;
  if (s->seen.count == MAX_VALUES_SEARCHED) return false;
  tes_map_put_by_address(s->arena, &s->seen, value.ptr, s);
  if (mlirValueIsABlockArgument(value)) {
    MlirOperation loop = mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value));
    intptr_t number = mlirBlockArgumentGetArgNumber(value);
    return tes_op_is(loop, TES_OP_SCF_FOR) &&
           (!number || yields_need_no_memory(s, loop, number - 1));
  }
  MlirOperation op = tes_value_definition(value);
  if (!tes_op_is(op, TES_OP_SCF_FOR) && !tes_op_is(op, TES_OP_SCF_IF)) {
    return tes_op_only_computes(op) && operands_need_no_memory(s, op);
  }
  return operands_need_no_memory(s, op) &&
         yields_need_no_memory(s, op, mlirOpResultGetResultNumber(value));
}

static bool holds_write(MlirOperation op) {
  for (intptr_t i = 0; i < mlirOperationGetNumOperands(op); i++) {
    if (tes_op_use(op, i) == TES_USE_WRITTEN && !tes_op_has_effect(op, TES_EFFECT_INFORMS)) {
      return true;
    }
  }
  for (int r = 0; r < mlirOperationGetNumRegions(op); r++) {
    if (mlirBlockIsNull(tes_op_block(op, r))) continue;
    TES_FOR_EACH_OP(inner, tes_op_block(op, r)) {
      if (holds_write(inner)) return true;
    }
  }
  return false;
}

// Whether a trace can come to the op without reading more than it does anyway. It follows a loop
// or a branch that is there for its effects, as one is that has no result or holds a write.
static bool is_reached_for_free(const tes_decoder_t* d) {
  search_t s = {.arena = d->arena};
  for (MlirOperation op = mlirOperationGetParentOperation(d->op);
       mlirOperationGetNumResults(op) > 0; op = mlirOperationGetParentOperation(op)) {
    if (tes_op_is(op, TES_OP_SCF_WHILE) || !operands_need_no_memory(&s, op)) return holds_write(op);
  }
  return true;
}

tes_status_t tes_decode_partial(tes_decoder_t* d, tes_instr_t* in) {
  static const tes_opcode_t if_needed = {
      .own_name = "screen", .own = TES_OWN_SCREEN, .run = run_screen};
  static const tes_opcode_t always = {
      .own_name = "screen", .own = TES_OWN_SCREEN, .run = run_screen, .always_runs = true};
  TES_TRY(tes_decode_elementwise(d, in));
  // An op that was widened for a TPU keeps the width that it was written with.
  tes_screen_detail_t screen = {in->opcode->variant,
                                (int)tes_decode_int(d, "tes.bits", in->immediate)};
  if (screen.bits < 1 || screen.bits > 32) return tes_decode_refuse(d, "it has 1 to 32 bits");
  MlirValue right = without_broadcast(mlirOperationGetOperand(d->op, 1));
  if (is_harmless_constant(&screen, right)) return TES_OK;

  search_t search = {.arena = d->arena};
  bool is_traced = is_reached_for_free(d);
  tes_role_t role = is_traced && needs_no_memory(&search, right) ? TES_ROLE_CONTROL : TES_ROLE_DATA;
  tes_operand_t args[] = {[TES_SCREEN_RIGHT] = in->args[1], [TES_SCREEN_LEFT] = in->args[0]};
  TES_TRY(tes_decode_use(d, right, role, &args[TES_SCREEN_JUDGED]));
  tes_operand_t screened = tes_decode_temporary(d, args[TES_SCREEN_RIGHT].type);
  int index =
      tes_decode_emit(d, is_traced ? &always : &if_needed, &screened, args,
                      screen.kind == TES_SIGNED_DIVISION ? TES_SCREEN_LEFT + 1 : TES_SCREEN_LEFT);
  d->code->instrs.items[index].detail = tes_arena_copy(d->arena, &screen, sizeof screen);
  in->args[1].reg = screened.reg;
  return TES_OK;
}
