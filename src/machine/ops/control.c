// Structured control flow, flattened into jumps and moves.

#include "mlir-c/BuiltinAttributes.h"
#include "src/machine/core/decode.h"
#include "src/machine/core/parallel.h"
#include "src/machine/core/poison.h"
#include "src/machine/core/record.h"
#include "src/machine/core/tally.h"
#include "src/machine/ops/ops.h"

// A while loop is stopped sooner than the budget would, since it may never end.
enum { LEAST_WHILE_ITERATIONS = 1 << 22, STEPS_PER_WHILE_ITERATION = 256 };

// --- Instructions --------------------------------------------------------------------------------

static tes_progress_t run_jump(tes_core_t* core, const tes_instr_t* in) {
  core->next = core->team->plan->instrs + in->target;
  return tes_go_on(core);
}

// Falls through into the first arm, or jumps. `detail` names the arms that coverage lists.
static tes_progress_t take(tes_core_t* core, const tes_instr_t* in, bool falls_through) {
  if (!tes_poison_check_control(core, in, "a branch")) return TES_PROGRESS_STOP;
  if (core->profile) tes_tally_test(core, in, falls_through);
  int first_arm = core->team->branches[in->index];
  const char* const* arms = in->detail;
  if (first_arm && (falls_through || arms[1])) {
    core->machine->trace->branches.items[first_arm - falls_through].reached = true;
  }
  return falls_through ? TES_PROGRESS_GO : run_jump(core, in);
}

static tes_progress_t run_branch(tes_core_t* core, const tes_instr_t* in) {
  return take(core, in, tes_scalar(core, &in->args[0]) != 0);
}

static tes_progress_t run_case(tes_core_t* core, const tes_instr_t* in) {
  return take(core, in, tes_scalar(core, &in->args[0]) == in->immediate);
}

// `immediate` has a bit for each core that falls through.
static tes_progress_t run_core_test(tes_core_t* core, const tes_instr_t* in) {
  return take(core, in, in->immediate >> core->index & 1);
}

// The operands are the counter, its bound and its step.
static tes_progress_t run_loop_test(tes_core_t* core, const tes_instr_t* in) {
  int32_t counter = tes_scalar(core, &in->args[0]);
  core->iterations[in->loop] = (tes_iteration_t){.index = counter};
  return take(core, in, counter < tes_scalar(core, &in->args[1]));
}

static tes_progress_t run_parallel_test(tes_core_t* core, const tes_instr_t* in) {
  TES_GO(run_loop_test(core, in));
  if (!core->machine->trace) return TES_PROGRESS_GO;
  if (tes_scalar(core, &in->args[0]) < tes_scalar(core, &in->args[1])) {
    tes_parallel_begin_iteration(core, in);
  } else {
    tes_parallel_end(core, in);
  }
  return tes_go_on(core);
}

static tes_progress_t run_loop_next(tes_core_t* core, const tes_instr_t* in) {
  int64_t next = (int64_t)tes_scalar(core, &in->args[0]) + tes_scalar(core, &in->args[1]);
  tes_words(core, &in->out)->i = (int32_t)TES_MAX(TES_MIN(next, INT32_MAX), INT32_MIN);
  return run_jump(core, in);
}

// A while loop has no counter, so its iterations are counted for the reports.
static tes_progress_t run_while_start(tes_core_t* core, const tes_instr_t* in) {
  core->iterations[in->immediate] = (tes_iteration_t){0};
  return TES_PROGRESS_GO;
}

static tes_progress_t run_while_next(tes_core_t* core, const tes_instr_t* in) {
  core->iterations[in->loop] = (tes_iteration_t){.index = core->iterations[in->loop].index + 1};
  tes_machine_t* machine = core->machine;
  int64_t most =
      TES_MAX(LEAST_WHILE_ITERATIONS, machine->options.max_steps / STEPS_PER_WHILE_ITERATION);
  if (core->iterations[in->loop].index < most) return run_jump(core, in);
  const char* what =
      tes_format(machine->arena, "this loop is still running after the limit of %lld iterations",
                 (long long)most);
  return tes_core_pass_limit(core, in, what, "--max-steps");
}

static tes_progress_t run_move(tes_core_t* core, const tes_instr_t* in) {
  memcpy(tes_words(core, &in->out), tes_words(core, &in->args[0]),
         sizeof(tes_word_t) * in->out.count);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_move_view(tes_core_t* core, const tes_instr_t* in) {
  tes_view_assign(tes_view(core, &in->out), tes_view(core, &in->args[0]));
  return TES_PROGRESS_GO;
}

static tes_progress_t run_scope_end(tes_core_t* core, const tes_instr_t* in) {
  int scope = (int)in->immediate;
  if (core->machine->trace) tes_record_scope_end(core, in, scope);
  tes_core_end_scope(core, scope);
  return TES_PROGRESS_GO;
}

static tes_progress_t run_return(tes_core_t* core, const tes_instr_t* in) {
  if (core->profile) core->profile->passes[0]++;
  if (core->machine->trace) {
    tes_event_t exit = {.kind = TES_EVENT_EXIT, .amount = core->machine->launches};
    exit.scope = tes_record_scope(core, core->home, TES_SCOPE_KERNEL);
    tes_record_event(core, in, exit);
  }
  return TES_PROGRESS_END;
}

const tes_opcode_t tes_opcode_jump = {.own_name = "jump", .own = TES_OWN_JUMP, .run = run_jump};
const tes_opcode_t tes_opcode_move = {
    .own_name = "move", .own = TES_OWN_MOVE, .run = run_move, .spread = tes_spread_with_data};
const tes_opcode_t tes_opcode_copy = {
    .own_name = "copy", .own = TES_OWN_MOVE, .run = run_move, .spread = tes_spread_with_data};
const tes_opcode_t tes_opcode_return = {
    .own_name = "return", .own = TES_OWN_RETURN, .run = run_return, .always_runs = true};
static const tes_opcode_t move_view = {
    .own_name = "move", .own = TES_OWN_MOVE, .run = run_move_view};
static const tes_opcode_t branch_test = {
    .own_name = "branch", .own = TES_OWN_BRANCH, .run = run_branch};
static const tes_opcode_t case_test = {.own_name = "case", .own = TES_OWN_CASE, .run = run_case};
static const tes_opcode_t core_test = {.own_name = "core test", .run = run_core_test};
static const tes_opcode_t loop_test = {
    .own_name = "loop test", .own = TES_OWN_FOR, .run = run_loop_test};
static const tes_opcode_t parallel_test = {.own_name = "loop test", .run = run_parallel_test};
static const tes_opcode_t loop_next = {.own_name = "loop next", .run = run_loop_next};
static const tes_opcode_t while_start = {.own_name = "while",
                                         .own = TES_OWN_WHILE,
                                         .run = run_while_start,
                                         .always_runs = true,
                                         .is_private = true};
static const tes_opcode_t while_next = {
    .own_name = "while next", .run = run_while_next, .always_runs = true, .is_private = true};
static const tes_opcode_t scope_end = {.own_name = "scope end",
                                       .own = TES_OWN_SCOPE_END,
                                       .run = run_scope_end,
                                       .always_runs = true,
                                       .is_private = true};

static const char* const then_arm[] = {"then", NULL};
static const char* const both_arms[] = {"then", "else", NULL};
static const char* const body_arm[] = {"body", NULL};

// --- Values that cross the edges of regions ------------------------------------------------------

typedef struct {
  tes_operand_t* items;
  size_t count;
} operands_t;

static tes_instr_t* instr_at(tes_decoder_t* d, int index) { return &d->code->instrs.items[index]; }
static int next_index(const tes_decoder_t* d) { return (int)d->code->instrs.count; }

static tes_values_t values_from(tes_values_t values, size_t first) {
  if (first >= values.count) return (tes_values_t){0};
  return (tes_values_t){values.items + first, values.count - first};
}

static tes_status_t define_all(tes_decoder_t* d, tes_values_t values, operands_t* out) {
  *out = (operands_t){TES_NEW_ARRAY(d->arena, tes_operand_t, values.count), values.count};
  for (size_t i = 0; i < values.count; i++) {
    TES_TRY(tes_decode_define(d, values.items[i], &out->items[i]));
  }
  return TES_OK;
}

static tes_status_t use_all(tes_decoder_t* d, tes_values_t values, size_t count, operands_t* out) {
  if (values.count != count) {
    return tes_decode_refuse(d, "it passes on %zu values where %zu are due", values.count, count);
  }
  *out = (operands_t){TES_NEW_ARRAY(d->arena, tes_operand_t, count), count};
  for (size_t i = 0; i < count; i++) {
    TES_TRY(tes_decode_use(d, values.items[i], TES_ROLE_DATA, &out->items[i]));
  }
  return TES_OK;
}

static tes_status_t alias_all(tes_decoder_t* d, tes_values_t values, tes_values_t same) {
  operands_t sources;
  TES_TRY(use_all(d, same, values.count, &sources));
  for (size_t i = 0; i < values.count; i++) {
    TES_TRY(tes_decode_alias(d, values.items[i], &sources.items[i]));
  }
  return TES_OK;
}

static void emit_move(tes_decoder_t* d, const tes_operand_t* to, tes_operand_t from) {
  if (to->reg == from.reg) return;
  bool is_view = tes_operand_is_view(to);
  from.role = is_view ? TES_ROLE_VIEW : TES_ROLE_DATA;
  tes_decode_emit(d, is_view ? &move_view : &tes_opcode_move, to, &from, 1);
}

// All at once: a value that an earlier move would overwrite is put aside first.
static tes_status_t move_all(tes_decoder_t* d, operands_t to, tes_values_t values) {
  operands_t from;
  TES_TRY(use_all(d, values, to.count, &from));
  for (size_t i = 0; i < to.count; i++) {
    if (from.items[i].count != to.items[i].count) {
      return tes_decode_refuse(d, "value %zu that it passes on has the wrong type", i);
    }
    // The registers of `to` were made one after another.
    if (from.items[i].reg < to.items[0].reg || from.items[i].reg >= to.items[i].reg) continue;
    tes_operand_t aside = tes_decode_temporary(d, from.items[i].type);
    emit_move(d, &aside, from.items[i]);
    from.items[i] = aside;
  }
  for (size_t i = 0; i < to.count; i++) emit_move(d, &to.items[i], from.items[i]);
  return TES_OK;
}

// --- Branches ------------------------------------------------------------------------------------

static tes_status_t decode_arm(tes_decoder_t* d, int region, int guard, operands_t results) {
  tes_values_t yielded;
  d->guard = guard;
  TES_TRY(tes_decode_block(d, tes_op_block(d->op, region), &yielded));
  return move_all(d, results, yielded);
}

static bool is_empty(MlirBlock block) {
  return mlirBlockIsNull(block) ||
         mlirOperationIsNull(tes_op_next(mlirBlockGetFirstOperation(block)));
}

static tes_status_t emit_test(tes_decoder_t* d, const tes_opcode_t* opcode, MlirValue value,
                              const char* const* arms, int* out_index) {
  tes_operand_t tested;
  TES_TRY(tes_decode_use(d, value, TES_ROLE_CONTROL, &tested));
  *out_index = tes_decode_emit(d, opcode, NULL, &tested, 1);
  instr_at(d, *out_index)->detail = arms;
  return TES_OK;
}

static tes_status_t decode_if(tes_decoder_t* d) {
  int outer = d->guard;
  operands_t results;
  TES_TRY(define_all(d, tes_op_results(d->ir, d->op), &results));
  bool has_else = results.count || !is_empty(tes_op_block(d->op, 1));
  int test;
  TES_TRY(emit_test(d, &branch_test, mlirOperationGetOperand(d->op, 0),
                    has_else ? both_arms : then_arm, &test));
  TES_TRY(decode_arm(d, 0, test, results));
  int jump = has_else ? tes_decode_emit(d, &tes_opcode_jump, NULL, NULL, 0) : TES_NONE;
  instr_at(d, test)->target = next_index(d);
  if (has_else) {
    TES_TRY(decode_arm(d, 1, test, results));
    instr_at(d, jump)->target = next_index(d);
  }
  d->guard = outer;
  return TES_OK;
}

// A chain of tests. The first region is the default.
static tes_status_t decode_switch(tes_decoder_t* d) {
  int outer = d->guard;
  operands_t results;
  TES_TRY(define_all(d, tes_op_results(d->ir, d->op), &results));
  MlirAttribute cases = tes_op_attribute(d->op, "cases");
  int count = (int)mlirDenseArrayGetNumElements(cases);
  int* jumps = TES_NEW_ARRAY(d->arena, int, count);
  for (int i = 0; i < count; i++) {
    const char** arms = TES_NEW_ARRAY(d->arena, const char*, 3);
    int64_t value = mlirDenseI64ArrayGetElement(cases, i);
    arms[0] = tes_format(d->arena, "case %lld", (long long)value);
    arms[1] = i == count - 1 ? "default" : NULL;
    int test;
    TES_TRY(emit_test(d, &case_test, mlirOperationGetOperand(d->op, 0), arms, &test));
    instr_at(d, test)->immediate = value;
    TES_TRY(decode_arm(d, i + 1, test, results));
    jumps[i] = tes_decode_emit(d, &tes_opcode_jump, NULL, NULL, 0);
    instr_at(d, test)->target = next_index(d);
  }
  TES_TRY(decode_arm(d, 0, d->guard, results));
  for (int i = 0; i < count; i++) instr_at(d, jumps[i])->target = next_index(d);
  d->guard = outer;
  return TES_OK;
}

tes_status_t tes_decode_on_cores(tes_decoder_t* d, int64_t cores) {
  int outer = d->guard;
  int test = tes_decode_emit(d, &core_test, NULL, NULL, 0);
  instr_at(d, test)->immediate = cores;
  TES_TRY(decode_arm(d, 0, test, (operands_t){0}));
  instr_at(d, test)->target = next_index(d);
  d->guard = outer;
  return TES_OK;
}

// --- Loops and scopes ----------------------------------------------------------------------------

static void begin_loop(tes_decoder_t* d, bool is_parallel) {
  const char* name = tes_attribute_string(d->ir, tes_op_attribute(d->op, "tes.name"), NULL);
  tes_loop_t loop = {.name = name, .first = next_index(d), .outer = d->loop};
  loop.is_inside_parallel =
      is_parallel || (d->loop != TES_NONE && d->code->loops.items[d->loop].is_inside_parallel);
  loop.may_never_end = d->loop != TES_NONE && d->code->loops.items[d->loop].may_never_end;
  TES_PUSH(d->arena, &d->code->loops, loop);
  d->loop = (int)d->code->loops.count - 1;
}

static void end_loop(tes_decoder_t* d, int test, int back_jump) {
  tes_loop_t* loop = &d->code->loops.items[d->loop];
  loop->last = back_jump;
  instr_at(d, back_jump)->target = loop->first;
  instr_at(d, test)->target = next_index(d);
  d->loop = loop->outer;
  d->guard = instr_at(d, test)->guard;
}

// The counter and the carried values are moved to registers of their own. Then come the test, which
// jumps past the end, the body, and the increment, which jumps back to the test.
static tes_status_t decode_for(tes_decoder_t* d) {
  MlirBlock body = tes_op_block(d->op, 0);
  tes_values_t operands = tes_op_operands(d->ir, d->op);
  tes_values_t arguments = tes_block_arguments(d->ir, body);
  tes_operand_t range[3];
  for (int i = 0; i < 3; i++) {
    TES_TRY(tes_decode_use(d, operands.items[i], TES_ROLE_CONTROL, &range[i]));
  }
  tes_operand_t counter;
  TES_TRY(tes_decode_define(d, arguments.items[0], &counter));
  emit_move(d, &counter, range[0]);
  operands_t carried;
  TES_TRY(define_all(d, values_from(arguments, 1), &carried));
  TES_TRY(move_all(d, carried, values_from(operands, 3)));

  bool is_parallel = tes_decode_flag(d, "sc.parallel_access");
  begin_loop(d, is_parallel);
  counter.role = TES_ROLE_CONTROL;
  range[0] = counter;
  int test = tes_decode_emit(d, is_parallel ? &parallel_test : &loop_test, NULL, range, 3);
  instr_at(d, test)->detail = body_arm;
  TES_TRY(decode_arm(d, 0, test, carried));
  end_loop(d, test,
           tes_decode_emit(d, &loop_next, &counter, (tes_operand_t[]){counter, range[2]}, 2));
  return alias_all(d, tes_op_results(d->ir, d->op), values_from(arguments, 1));
}

static tes_status_t decode_while(tes_decoder_t* d) {
  MlirBlock before = tes_op_block(d->op, 0);
  operands_t carried;
  TES_TRY(define_all(d, tes_block_arguments(d->ir, before), &carried));
  TES_TRY(move_all(d, carried, tes_op_operands(d->ir, d->op)));
  int start = tes_decode_emit(d, &while_start, NULL, NULL, 0);
  begin_loop(d, false);
  d->code->loops.items[d->loop].may_never_end = true;
  instr_at(d, start)->immediate = d->loop;

  tes_values_t condition;
  TES_TRY(tes_decode_block(d, before, &condition));
  if (!condition.count) return tes_decode_refuse(d, "it has no condition");
  int test;
  TES_TRY(emit_test(d, &branch_test, condition.items[0], body_arm, &test));
  tes_values_t passed = values_from(condition, 1);
  TES_TRY(alias_all(d, tes_block_arguments(d->ir, tes_op_block(d->op, 1)), passed));
  TES_TRY(decode_arm(d, 1, test, carried));
  end_loop(d, test, tes_decode_emit(d, &while_next, NULL, NULL, 0));
  return alias_all(d, tes_op_results(d->ir, d->op), passed);
}

static tes_status_t decode_inline(tes_decoder_t* d) {
  if (mlirOperationGetNumRegions(d->op) != 1) {
    return tes_decode_refuse(d, "it must have one region");
  }
  tes_values_t yielded;
  TES_TRY(tes_decode_block(d, tes_op_block(d->op, 0), &yielded));
  return alias_all(d, tes_op_results(d->ir, d->op), yielded);
}

tes_status_t tes_decode_scope(tes_decoder_t* d) {
  int outer = d->scope;
  int scope = d->scope = (int)d->code->scopes.count;
  TES_PUSH(d->arena, &d->code->scopes, (tes_code_scope_t){.first_root = TES_NONE});
  TES_TRY(decode_inline(d));
  d->code->scopes.items[scope].last_inner = (int)d->code->scopes.count - 1;
  if (d->code->scopes.items[scope].first_root != TES_NONE) {
    int end = tes_decode_emit(d, &scope_end, NULL, NULL, 0);
    instr_at(d, end)->immediate = scope;
  }
  d->scope = outer;
  return TES_OK;
}

TES_OPCODE(SCF_IF, .translate = decode_if);
TES_OPCODE(SCF_INDEX_SWITCH, .translate = decode_switch);
TES_OPCODE(SCF_FOR, .translate = decode_for);
TES_OPCODE(SCF_WHILE, .translate = decode_while);
TES_OPCODE(SCF_EXECUTE_REGION, .translate = decode_inline);
TES_OPCODE(TPU_TRACE, .translate = decode_inline);
