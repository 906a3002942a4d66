// Runs the instructions that only compute, on tiles or scalars, and the few that ask where they
// are.

#include "src/machine/ops/details.h"
#include "src/symbolic/run/memory.h"
#include "src/symbolic/run/tile_rules.h"

typedef tes_poison_token_t token_t;

tes_element_t tes_merged_scalar(tes_merged_t* run, const tes_operand_t* operand) {
  tes_element_t element =
      tes_datum_element(run, tes_merged_operand(run, operand), tes_operand_dtype(operand), run->no);
  element.value = tes_merged_in_context(run, element.value);
  return element;
}

tes_sym_t tes_merged_control(tes_merged_t* run, const tes_operand_t* operand) {
  tes_element_t element = tes_merged_scalar(run, operand);
  tes_merged_fault(run, TES_VERDICT_BOUNDS, element.doubt);
  return element.value;
}

void tes_merged_give_tile(tes_merged_t* run, const tes_instr_t* in, const tes_lazy_t* elements,
                          token_t token) {
  tes_datum_t datum = {.token = token};
  if (tes_merged_follows(run, &in->out)) {
    tes_dtype_t dtype = tes_operand_dtype(&in->out);
    datum.elements =
        elements ? elements : tes_lazy_unknown(run, dtype, token, tes_tile_noun(run, in));
  }
  if (datum.elements && in->out.count == 1) {
    tes_element_t element = datum.elements->find(run, datum.elements, run->no);
    datum = (tes_datum_t){.scalar = element.value, .token = tes_token_at(element.doubt, run->no)};
  }
  tes_merged_give(run, in, datum);
}

static tes_tile_result_t* capture(tes_merged_t* run, const tes_instr_t* in, tes_tile_rule_t rule) {
  tes_tile_result_t* result = tes_arena_alloc(
      run->arena, sizeof(tes_tile_result_t) + (size_t)in->arg_count * sizeof(tes_datum_t));
  result->lazy.find = rule.find;
  result->in = in;
  for (int i = 0; i < in->arg_count; i++) {
    tes_datum_t* arg = &result->args[i];
    *arg = *tes_merged_operand(run, &in->args[i]);
    if (arg->scalar) arg->scalar = tes_merged_in_context(run, arg->scalar);
  }
  return result;
}

// A screen poisons what its op has no result for, if the machine has the operand to judge by.
static void run_screen(tes_merged_t* run, const tes_instr_t* in) {
  tes_tile_result_t* result = capture(run, in, (tes_tile_rule_t){.find = tes_tile_find_each});
  token_t token = result->args[TES_SCREEN_RIGHT].token;
  if (tes_merged_follows(run, &in->args[TES_SCREEN_JUDGED])) {
    if (in->arg_count > TES_SCREEN_LEFT && !tes_merged_follows(run, &in->args[TES_SCREEN_LEFT])) {
      result->args[TES_SCREEN_LEFT] = (tes_datum_t){.scalar = run->no};
    }
    tes_sym_t any = tes_sym_variable(run->table, 0, in->out.count - 1);
    token =
        tes_token_settle(run, tes_token_at(tes_tile_find_each(run, &result->lazy, any).doubt, any));
  }
  if (in->out.count == 1 && tes_merged_follows(run, &in->out)) {
    tes_merged_give(run, in, (tes_datum_t){result->args[TES_SCREEN_RIGHT].scalar, .token = token});
  } else {
    tes_merged_give_tile(run, in, &result->lazy, token);
  }
}

static void run_by_rule(tes_merged_t* run, const tes_instr_t* in) {
  tes_tile_rule_t rule = tes_tile_rule_for(in);
  bool is_followed = rule.find && tes_merged_follows(run, &in->out);
  bool has_token = false;
  for (int i = 0; i < in->arg_count; i++) {
    has_token |= tes_merged_operand(run, &in->args[i])->token.exists != NULL;
  }
  const tes_tile_result_t* result = is_followed || has_token ? capture(run, in, rule) : NULL;
  token_t token = {0};
  // A scalar that is followed knows its own doubt.
  for (int i = 0; has_token && !(is_followed && in->out.count == 1) && i < in->arg_count; i++) {
    if (!result->args[i].token.exists) continue;
    token = tes_token_either(run, token, rule.move_token(run, result, i));
  }
  if (rule.may_drop_poison) token = tes_token_settle(run, token);
  tes_merged_give_tile(run, in, is_followed ? &result->lazy : NULL, token);
}

static void check_multiple(tes_merged_t* run, const tes_instr_t* in) {
  if (!tes_merged_follows(run, &in->out)) return;
  tes_element_t element = tes_merged_scalar(run, &in->args[0]);
  tes_sym_t is_kept = tes_sym_is_zero(
      run->table, tes_sym_modulo(run->table, element.value, tes_merged_int(run, in->immediate)));
  tes_merged_fault(run, TES_VERDICT_BOUNDS,
                   tes_sym_not(run->table, tes_sym_or(run->table, is_kept, element.doubt)));
}

static void run_seed(tes_merged_t* run, const tes_instr_t* in) {
  tes_sym_t doubt = run->no;
  for (int i = 0; i < in->arg_count; i++) {
    token_t token = tes_merged_operand(run, &in->args[i])->token;
    doubt = tes_sym_or(run->table, doubt, tes_token_exists(run, token));
  }
  tes_merged_set_scalar(run, &run->seeds[run->core->index], doubt);
}

// An array that nothing pins may be in any space.
static void run_space_is(tes_merged_t* run, const tes_instr_t* in) {
  const tes_code_t* code = run->core->code;
  const tes_sym_view_t* view = tes_merged_operand(run, &in->args[0])->view;
  tes_space_t space = code->roots.items[view->root].space;
  if (space == TES_SPACE_ANY && view->root < tes_code_buffer_count(code)) {
    space = code->kernel->arguments[view->root].pinned_space;
  }
  tes_datum_t answer = {.scalar = tes_merged_int(run, -(space == in->immediate)),
                        .token = tes_token_at(view->offset_doubt, run->no)};
  if (space == TES_SPACE_ANY) answer.scalar = tes_merged_guess(run, -1, 0, tes_tile_noun(run, in));
  tes_merged_give(run, in, answer);
}

bool tes_merged_run_tile_op(tes_merged_t* run, const tes_instr_t* in) {
  switch (in->opcode->kind) {
    case TES_OP_TES_CORE_ID:
    case TES_OP_TPU_CORE_ID:
      tes_merged_give(run, in, (tes_datum_t){.scalar = tes_merged_int(run, run->core->index)});
      return true;
    case TES_OP_TPU_DEVICE_ID:
    case TES_OP_TPU_SUBCORE_ID:
      tes_merged_give(run, in, (tes_datum_t){.scalar = run->no});
      return true;
    case TES_OP_TPU_PRNG_SET_SEED_32:
      run_seed(run, in);
      return true;
    case TES_OP_TPU_PRNG_RANDOM_BITS:
      tes_merged_give_tile(
          run, in, NULL,
          tes_token_anywhere(run, run->seeds[run->core->index].datum.scalar, in->out.count));
      return true;
    case TES_OP_TPU_MEMREF_MEMORY_SPACE_IS:
      run_space_is(run, in);
      return true;
    case TES_OP_CF_ASSERT:
      tes_merged_fault(run, TES_VERDICT_BOUNDS,
                       tes_sym_is_zero(run->table, tes_merged_control(run, &in->args[0])));
      return true;
    case TES_OP_TES_CONTROL:
    case TES_OP_TES_STEP:
      return true;
    case TES_OP_TPU_ASSUME_MULTIPLE:
      check_multiple(run, in);
      break;
    default:
      break;
  }
  if (in->opcode->own == TES_OWN_SCREEN) {
    run_screen(run, in);
    return true;
  }
  // Only an op with a rule of poison is known to do nothing but compute.
  if (!in->opcode->spread || in->has_effect) return false;
  for (int i = 0; i < in->arg_count; i++) {
    if (in->args[i].reg == TES_NONE) return false;
  }
  run_by_rule(run, in);
  return true;
}
