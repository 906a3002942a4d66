// Walks a block, and turns structured control flow into branches. Conditions are the same in all
// the threads of a warpgroup.

#include <inttypes.h>

#include "src/hopper/lower/lowering.h"

static tes_values_t tail(tes_values_t values, size_t skipped) {
  return (tes_values_t){values.items + skipped, values.count - skipped};
}

static tes_values_t flatten(tes_codegen_t* gen, tes_values_t values) {
  TES_VEC(MlirValue) all = {0};
  for (size_t i = 0; i < values.count; i++) {
    tes_values_t registers = tes_codegen_registers(gen, values.items[i]);
    for (size_t r = 0; r < registers.count; r++) TES_PUSH(gen->ir->arena, &all, registers.items[r]);
  }
  return (tes_values_t){all.items, all.count};
}

// An accumulator may cross a branch while its wgmma is in flight.
static bool may_be_accumulator(tes_codegen_t* gen, MlirValue value) {
  tes_hopper_layout_t layout = tes_hopper_layout(&gen->registers, value);
  return layout.is_fragment && layout.shape.rank == 2 && layout.shape.dims[1] > 1 &&
         (layout.shape.dtype == TES_F32 || layout.shape.dtype == TES_F16);
}

static void bind_all(tes_codegen_t* gen, tes_values_t values, const MlirValue* registers) {
  for (size_t i = 0; i < values.count; i++) {
    tes_codegen_bind_registers(gen, values.items[i], registers,
                               may_be_accumulator(gen, values.items[i]));
    registers += tes_codegen_register_types(gen, values.items[i]).count;
  }
}

// A block whose arguments are the registers of `values`, which are bound to them.
static MlirBlock block_for(tes_codegen_t* gen, tes_values_t values) {
  MlirBlock block = tes_llvm_block(&gen->ll, TES_NO_TYPES);
  for (size_t i = 0; i < values.count; i++) {
    tes_types_t types = tes_codegen_register_types(gen, values.items[i]);
    for (size_t r = 0; r < types.count; r++) {
      mlirBlockAddArgument(block, types.items[r], gen->ll.b.loc);
    }
  }
  bind_all(gen, values, tes_block_arguments(gen->ir, block).items);
  return block;
}

static void enter(tes_codegen_t* gen, MlirBlock block) {
  gen->ll.b.block = block;
  gen->converged = false;
}

// Goes on in a new block if the condition holds, and returns the block for when it does not.
static MlirBlock continue_if(tes_codegen_t* gen, MlirValue condition) {
  MlirBlock yes = tes_llvm_block(&gen->ll, TES_NO_TYPES);
  MlirBlock no = tes_llvm_block(&gen->ll, TES_NO_TYPES);
  tes_llvm_branch(&gen->ll, condition, yes, no);
  enter(gen, yes);
  return no;
}

static tes_values_t yielded(tes_codegen_t* gen, MlirBlock block) {
  return tes_op_operands(gen->ir, tes_block_last_op(block));
}

static tes_status_t lower_and_jump(tes_codegen_t* gen, MlirBlock block, MlirBlock target) {
  bool is_empty = mlirBlockIsNull(block);
  if (!is_empty) TES_TRY(tes_codegen_block(gen, block));
  tes_llvm_jump(&gen->ll, target, is_empty ? TES_NO_VALUES : flatten(gen, yielded(gen, block)));
  return TES_OK;
}

static tes_status_t lower_if(tes_codegen_t* gen, MlirOperation op) {
  MlirBlock otherwise = continue_if(gen, tes_codegen_scalar(gen, tes_hopper_operand(op, 0)));
  MlirBlock end = block_for(gen, tes_op_results(gen->ir, op));
  TES_TRY(lower_and_jump(gen, tes_op_block(op, 0), end));
  enter(gen, otherwise);
  TES_TRY(lower_and_jump(gen, tes_op_block(op, 1), end));
  enter(gen, end);
  return TES_OK;
}

// Whether the counter can step over the largest integer, where the loop must end all the same.
static bool may_wrap(MlirOperation loop) {
  int64_t end = INT32_MAX;
  int64_t step = INT32_MAX;
  tes_value_as_int(tes_hopper_operand(loop, 1), &end);
  tes_value_as_int(tes_hopper_operand(loop, 2), &step);
  return end - 1 + step > INT32_MAX;
}

static tes_status_t lower_for(tes_codegen_t* gen, MlirOperation op) {
  MlirBlock body = tes_op_block(op, 0);
  tes_values_t arguments = tes_block_arguments(gen->ir, body);
  MlirValue* state = tes_codegen_new_values(gen, (int)arguments.count);
  state[0] = tes_hopper_operand(op, 0);
  for (size_t i = 1; i < arguments.count; i++) state[i] = tes_hopper_operand(op, (int)i + 2);
  MlirBlock header = block_for(gen, arguments);
  tes_llvm_jump(&gen->ll, header, flatten(gen, (tes_values_t){state, arguments.count}));

  enter(gen, header);
  MlirValue counter = tes_codegen_scalar(gen, arguments.items[0]);
  MlirValue end = tes_codegen_scalar(gen, tes_hopper_operand(op, 1));
  MlirBlock exit = continue_if(gen, tes_llvm_compare(&gen->ll, TES_CMP_SLT, counter, end));
  TES_TRY(tes_codegen_block(gen, body));
  tes_values_t carried = flatten(gen, yielded(gen, body));
  MlirValue* next = tes_codegen_new_values(gen, (int)carried.count + 1);
  next[0] = tes_llvm_binary(&gen->ll, may_wrap(op) ? TES_OP_LLVM_INTR_SADD_SAT : TES_OP_LLVM_ADD,
                            counter, tes_codegen_scalar(gen, tes_hopper_operand(op, 2)));
  for (size_t i = 0; i < carried.count; i++) next[i + 1] = carried.items[i];
  tes_llvm_jump(&gen->ll, header, (tes_values_t){next, carried.count + 1});

  enter(gen, exit);
  bind_all(gen, tes_op_results(gen->ir, op), tes_block_arguments(gen->ir, header).items + 1);
  return TES_OK;
}

static tes_status_t lower_while(tes_codegen_t* gen, MlirOperation op) {
  MlirBlock test = tes_op_block(op, 0);
  MlirBlock body = tes_op_block(op, 1);
  MlirBlock header = block_for(gen, tes_block_arguments(gen->ir, test));
  tes_llvm_jump(&gen->ll, header, flatten(gen, tes_op_operands(gen->ir, op)));
  enter(gen, header);
  TES_TRY(tes_codegen_block(gen, test));
  tes_values_t condition = yielded(gen, test);
  const MlirValue* passed = flatten(gen, tail(condition, 1)).items;
  MlirBlock exit = continue_if(gen, tes_codegen_scalar(gen, condition.items[0]));
  bind_all(gen, tes_block_arguments(gen->ir, body), passed);
  TES_TRY(lower_and_jump(gen, body, header));
  enter(gen, exit);
  bind_all(gen, tes_op_results(gen->ir, op), passed);
  return TES_OK;
}

bool tes_codegen_runs_alone(tes_ir_t* ir, MlirOperation role) {
  static const tes_op_kind_t need_all_threads[] = {TES_OP_HOPPER_SYNC, TES_OP_HOPPER_WGMMA_WAIT,
                                                   TES_OP_HOPPER_ROLE};
  tes_ops_t ops = tes_op_collect_all(ir, role);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    if (mlirOperationGetNumResults(op) > 0 && tes_hopper_is_vector(tes_hopper_result(op))) {
      return false;
    }
    if (tes_hopper_is_store(op)) return false;
    for (size_t n = 0; n < TES_COUNT(need_all_threads); n++) {
      if (tes_op_is(op, need_all_threads[n])) return false;
    }
  }
  return true;
}

// Whether the warpgroups of a role do anything after it.
static bool has_sequel(MlirOperation role) {
  if (!tes_op_is(mlirOperationGetParentOperation(role), TES_OP_FUNC_FUNC)) return true;
  int64_t first = tes_hopper_int(role, "first", 0);
  int64_t end = first + tes_hopper_int(role, "count", 1);
  MlirOperation next = tes_op_next(role);
  for (; tes_op_is(next, TES_OP_HOPPER_ROLE); next = tes_op_next(next)) {
    int64_t other = tes_hopper_int(next, "first", 0);
    if (other < end && first < other + tes_hopper_int(next, "count", 1)) return true;
  }
  return !tes_op_is(next, TES_OP_FUNC_RETURN);
}

static tes_status_t lower_alone(tes_codegen_t* gen, MlirOperation role) {
  tes_codegen_converge(gen);
  MlirBlock end = continue_if(gen, tes_codegen_leader(gen));
  gen->alone = true;
  TES_TRY(lower_and_jump(gen, tes_op_block(role, 0), end));
  gen->alone = false;
  enter(gen, end);
  if (has_sequel(role)) tes_codegen_converge(gen);
  return TES_OK;
}

static tes_status_t lower_role(tes_codegen_t* gen, MlirOperation role) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue place =
      tes_llvm_binary_by(ll, TES_OP_LLVM_SUB, gen->warpgroup, tes_hopper_int(role, "first", 0));
  bool converged = gen->converged;
  MlirBlock others = continue_if(
      gen, tes_llvm_compare_to(ll, TES_CMP_ULT, place, tes_hopper_int(role, "count", 1)));
  gen->converged = converged;
  int64_t registers = tes_hopper_int(role, "registers", 0);
  if (registers != 0) {
    bool grows = registers >= tes_hopper_starting_registers(gen->block.warpgroups);
    const char* text = tes_format(gen->ir->arena, "setmaxnreg.%s.sync.aligned.u32 %" PRId64 ";",
                                  grows ? "inc" : "dec", registers);
    tes_llvm_effect(ll, TES_LLVM_NONE, text, TES_NO_VALUES);
  }
  TES_TRY(tes_codegen_runs_alone(gen->ir, role) ? lower_alone(gen, role)
                                                : tes_codegen_block(gen, tes_op_block(role, 0)));
  // ptxas must see that a role's register limit does not reach the code of later roles.
  bool goes_on = has_sequel(role);
  if (goes_on) {
    tes_llvm_jump(ll, others, TES_NO_VALUES);
  } else {
    tes_codegen_exit(gen);
  }
  enter(gen, others);
  gen->converged = converged && !goes_on;
  return TES_OK;
}

static tes_status_t lower_block_id(tes_codegen_t* gen, MlirOperation op) {
  const char* text =
      tes_format(gen->ir->arena, "mov.u32 $0, %%ctaid.%c;", "xyz"[tes_hopper_int(op, "axis", 0)]);
  MlirValue id = tes_llvm_compute(&gen->ll, text, gen->ll.i32, TES_NO_VALUES);
  tes_codegen_bind(gen, tes_hopper_result(op), &id);
  return TES_OK;
}

static tes_status_t lower_block_count(tes_codegen_t* gen, MlirOperation op) {
  MlirValue count =
      tes_llvm_compute(&gen->ll, "mov.u32 $0, %nctaid.x;", gen->ll.i32, TES_NO_VALUES);
  tes_codegen_bind(gen, tes_hopper_result(op), &count);
  return TES_OK;
}

static tes_status_t lower_warpgroup_id(tes_codegen_t* gen, MlirOperation op) {
  tes_codegen_bind(gen, tes_hopper_result(op), &gen->warpgroup);
  return TES_OK;
}

static tes_status_t lower_identity(tes_codegen_t* gen, MlirOperation op) {
  tes_codegen_bind(gen, tes_hopper_result(op),
                   tes_codegen_elements(gen, tes_hopper_operand(op, 0)));
  return TES_OK;
}

// An elementwise op needs no row here; scalar.c has the tables for those.
static const struct {
  tes_op_kind_t kind;
  tes_codegen_rule_t* lower;
} rules[] = {
    {TES_OP_ARITH_CONSTANT, tes_codegen_constant},
    {TES_OP_HOPPER_ARRIVE, tes_codegen_arrive},
    {TES_OP_HOPPER_BLOCK_COUNT, lower_block_count},
    {TES_OP_HOPPER_BLOCK_ID, lower_block_id},
    {TES_OP_HOPPER_LOAD_BOX, tes_codegen_load},
    {TES_OP_HOPPER_ROLE, lower_role},
    {TES_OP_HOPPER_STORE_BOX, tes_codegen_store},
    {TES_OP_HOPPER_SYNC, tes_codegen_sync},
    {TES_OP_HOPPER_TMA_LOAD, tes_codegen_tma},
    {TES_OP_HOPPER_TMA_STORE, tes_codegen_tma},
    {TES_OP_HOPPER_TMA_STORE_WAIT, tes_codegen_tma_store_wait},
    {TES_OP_HOPPER_WAIT, tes_codegen_wait},
    {TES_OP_HOPPER_WARPGROUP_ID, lower_warpgroup_id},
    {TES_OP_HOPPER_WGMMA, tes_codegen_wgmma},
    {TES_OP_HOPPER_WGMMA_WAIT, tes_codegen_wgmma_wait},
    {TES_OP_SCF_FOR, lower_for},
    {TES_OP_SCF_IF, lower_if},
    {TES_OP_SCF_WHILE, lower_while},
    {TES_OP_TES_IOTA, tes_codegen_iota},
    {TES_OP_TES_LOAD, tes_codegen_load},
    {TES_OP_TES_STORE, tes_codegen_store},
    {TES_OP_TPU_ASSUME_MULTIPLE, lower_identity},
    {TES_OP_TPU_CONCATENATE, tes_codegen_concatenate},
    {TES_OP_VECTOR_BROADCAST, tes_codegen_rearrange},
    {TES_OP_VECTOR_EXTRACT, tes_codegen_rearrange},
    {TES_OP_VECTOR_EXTRACT_STRIDED_SLICE, tes_codegen_rearrange},
    {TES_OP_VECTOR_MULTI_REDUCTION, tes_codegen_reduction},
    {TES_OP_VECTOR_SHAPE_CAST, tes_codegen_rearrange},
    {TES_OP_VECTOR_TRANSPOSE, tes_codegen_rearrange},
};

// Views are resolved where they are used, checks are only for the machine, and a role
// sets its own registers.
static bool needs_no_code(MlirOperation op) {
  return tes_op_has_trait(op, TES_TRAIT_VIEW) ||
         tes_op_info(tes_op_kind(op))->effects == TES_EFFECT_CHECKS ||
         tes_op_is(op, TES_OP_HOPPER_SET_REGISTERS);
}

static tes_status_t lower_op(tes_codegen_t* gen, MlirOperation op) {
  tes_op_kind_t kind = tes_op_kind(op);
  for (size_t i = 0; i < TES_COUNT(rules); i++) {
    if (rules[i].kind == kind) return rules[i].lower(gen, op);
  }
  if (needs_no_code(op)) return TES_OK;
  if (tes_op_has_trait(op, TES_TRAIT_ELEMENTWISE)) return tes_codegen_elementwise(gen, op);
  return tes_op_error(gen->ir, op, "Hopper has no lowering for %s", tes_op_name(op));
}

tes_status_t tes_codegen_block(tes_codegen_t* gen, MlirBlock block) {
  TES_FOR_EACH_OP(op, block) {
    if (!mlirOperationIsNull(tes_op_next(op))) TES_TRY(lower_op(gen, op));
  }
  return TES_OK;
}
