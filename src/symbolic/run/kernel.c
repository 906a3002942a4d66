// A launch: its cores' memories, and the branches and loops of the machine's code.

#include "src/symbolic/run/memory.h"

// What is worked out once for each launch of the program's text.
typedef struct {
  tes_slice_t slice;
  int* last_uses;  // by register: one more than the last instruction that reads it
} plan_t;

static const tes_instr_t* instr_at(const tes_merged_t* run, int index) {
  return &run->core->code->instrs.items[index];
}

static void point_at(tes_merged_t* run, const tes_instr_t* in) {
  run->in = in;
  run->loc = in->loc;
}

static void run_range(tes_merged_t* run, int first, int end);

// --- Plain instructions --------------------------------------------------------------------------

static void run_plain(tes_merged_t* run, const tes_instr_t* in);

// An op on one of two views is a branch with the op in each arm.
static bool run_on_each_view(tes_merged_t* run, const tes_instr_t* in) {
  for (int i = 0; i < in->arg_count && in->opcode->kind != TES_OP_ARITH_SELECT; i++) {
    if (in->args[i].reg == TES_NONE) continue;
    tes_state_slot_t* slot = &run->core->registers[in->args[i].reg];
    const tes_sym_view_t* view = slot->datum.view;
    if (!view || !view->condition) continue;
    tes_merged_fork(run, view->condition);
    for (int arm = 0; arm < 2; arm++) {
      if (arm) tes_merged_otherwise(run);
      slot->datum.view = view->arms[arm];
      if (tes_merged_spend(run, 1)) run_plain(run, in);
    }
    slot->datum.view = view;
    tes_merged_join(run, in->index);
    return true;
  }
  return false;
}

static void run_plain(tes_merged_t* run, const tes_instr_t* in) {
  if (run_on_each_view(run, in) || tes_merged_run_view_op(run, in) ||
      tes_merged_run_access(run, in) || tes_merged_run_sync(run, in) ||
      tes_merged_run_tile_op(run, in)) {
    return;
  }
  bool has_result = in->out.reg != TES_NONE;
  if (run->mode != TES_MERGED_AIM || (has_result && tes_operand_is_view(&in->out))) {
    tes_merged_refuse(run, "%s is not modelled for all inputs", tes_opcode_name(in->opcode));
  } else if (has_result) {
    tes_merged_give_tile(run, in, NULL, (tes_poison_token_t){0});
  }
}

// Both sides of a join must have the same parts, so the target's type says which are kept.
static void run_move(tes_merged_t* run, const tes_instr_t* in) {
  tes_datum_t datum = *tes_merged_operand(run, &in->args[0]);
  if (!tes_operand_is_view(&in->out) && !tes_merged_follows(run, &in->out)) {
    datum = (tes_datum_t){.token = datum.token};
  }
  if (datum.view || datum.scalar) {
    tes_merged_give(run, in, datum);
  } else {
    tes_merged_give_tile(run, in, datum.elements, datum.token);
  }
}

// The semaphores come first: once they are zero, no DMA on them is open.
static void end_scope(tes_merged_t* run, int scope) {
  const tes_code_t* code = run->core->code;
  for (int wants_semaphores = 1; wants_semaphores >= 0; wants_semaphores--) {
    for (int i = code->scopes.items[scope].first_root; i != TES_NONE;
         i = code->roots.items[i].next_in_scope) {
      tes_sym_memory_t* memory = run->core->memories[i];
      if (tes_sym_memory_has_semaphores(memory) != wants_semaphores) continue;
      tes_sym_memory_check_end(run, memory);
      if (!wants_semaphores) tes_sym_memory_clear(run, memory);
    }
  }
}

// --- Branches and loops --------------------------------------------------------------------------

// Each arm that no input has reached is asked for a few times, as it is met.
static void aim_at(tes_merged_t* run, const tes_instr_t* test, int arm, tes_sym_t condition) {
  enum { MAX_TRIES = 4 };
  const char* const* arms = test->detail;
  if (run->mode != TES_MERGED_AIM || !arms || !arms[arm] || tes_sym_is_false(condition) ||
      !run->is_unreached(run->aim_context, test->loc, arms[arm])) {
    return;
  }
  uintptr_t key[] = {(uintptr_t)test, TES_TOPIC_ARM, (uintptr_t)arm};
  int64_t* tries = &tes_map_insert(run->arena, &run->possible, key, sizeof key)->integer;
  if (*tries < MAX_TRIES) *tries += tes_merged_witness(run, condition) ? MAX_TRIES / 2 : 1;
}

// Whether a test falls through into its first arm.
static tes_sym_t decide(tes_merged_t* run, const tes_instr_t* test) {
  tes_sym_table_t* t = run->table;
  point_at(run, test);
  tes_sym_t tested = tes_merged_control(run, &test->args[0]);
  tes_sym_t condition;
  if (test->opcode->own == TES_OWN_FOR) {
    tes_merged_control(run, &test->args[2]);
    condition = tes_sym_less(t, tested, tes_merged_control(run, &test->args[1]));
  } else if (test->opcode->own == TES_OWN_CASE) {
    condition = tes_sym_equal(t, tested, tes_merged_int(run, test->immediate));
  } else {
    condition = tes_sym_not(t, tes_sym_is_zero(t, tested));
  }
  condition = tes_merged_in_context(run, condition);
  aim_at(run, test, 0, condition);
  aim_at(run, test, 1, tes_sym_not(t, condition));
  return condition;
}

// Gives the instruction after the branch. If there is a second arm, the first jumps over it.
static int run_branch(tes_merged_t* run, const tes_instr_t* test) {
  const tes_instr_t* last = instr_at(run, test->target - 1);
  bool has_second = last->opcode->own == TES_OWN_JUMP && last->guard == test->index;
  int first_end = test->target - has_second;
  int end = has_second ? last->target : test->target;
  tes_sym_t condition = decide(run, test);
  if (tes_sym_is_constant(condition)) {
    run_range(run, condition->number ? test->index + 1 : test->target,
              condition->number ? first_end : end);
    return end;
  }
  tes_merged_fork(run, condition);
  run_range(run, test->index + 1, first_end);
  tes_merged_otherwise(run);
  run_range(run, test->target, end);
  tes_merged_join(run, end);
  return end;
}

// The machine's counter stops at the end of its range, where the loop's test fails too.
static void advance(tes_merged_t* run, const tes_instr_t* test) {
  tes_sym_table_t* t = run->table;
  tes_sym_t next = tes_sym_add(t, tes_merged_scalar(run, &test->args[0]).value,
                               tes_merged_scalar(run, &test->args[2]).value);
  next = tes_sym_maximum(t, tes_sym_minimum(t, next, tes_sym_int(t, INT32_MAX)),
                         tes_sym_int(t, INT32_MIN));
  tes_merged_set(run, &run->core->registers[test->args[0].reg], (tes_datum_t){.scalar = next});
}

static bool makes_trip(tes_merged_t* run, tes_sym_t condition) {
  if (run->mode == TES_MERGED_AIM) {
    return run->trip < TES_TRIPS_WHEN_AIMING && !tes_sym_is_false(condition);
  }
  return !tes_merged_is_never(run, TES_TOPIC_TRIP, condition);
}

// Each trip is in the first arm of the one before, so it starts from a state that is exact. Gives
// the instruction after the loop.
static int run_loop(tes_merged_t* run, const tes_loop_t* loop) {
  const tes_instr_t* test = instr_at(run, instr_at(run, loop->last)->guard);
  size_t outer_forks = run->forks.count;
  int64_t outer_trip = run->trip;
  for (int64_t trip = 0; tes_merged_spend(run, 1); trip++) {
    run->trip = trip;
    run_range(run, loop->first, test->index);
    if (tes_merged_is_over(run)) break;
    tes_sym_t condition = decide(run, test);
    if (trip == 0 && run->loop_depth == 0 && !tes_sym_is_constant(condition)) {
      TES_PUSH(run->arena, &run->loop_bounds, condition);
    }
    if (!makes_trip(run, condition)) break;
    if (!tes_sym_is_constant(condition)) tes_merged_fork(run, condition);
    run->loop_depth++;
    run_range(run, test->index + 1, loop->last);
    run->loop_depth--;
    if (test->opcode->own == TES_OWN_FOR && !tes_merged_is_over(run)) advance(run, test);
  }
  tes_merged_leave_loop(run, outer_forks, loop->last + 1);
  run->trip = outer_trip;
  return loop->last + 1;
}

// Gives the next instruction.
static int run_instr(tes_merged_t* run, const tes_instr_t* in) {
  const tes_code_t* code = run->core->code;
  switch (in->opcode->own) {
    case TES_OWN_BRANCH:
    case TES_OWN_CASE:
      return run_branch(run, in);
    case TES_OWN_FOR:
      return run_loop(run, &code->loops.items[in->loop]);
    case TES_OWN_WHILE:
      return run_loop(run, &code->loops.items[in->immediate]);
    case TES_OWN_MOVE:
      run_move(run, in);
      break;
    case TES_OWN_SCOPE_END:
      end_scope(run, (int)in->immediate);
      break;
    case TES_OWN_RETURN:
      end_scope(run, TES_SCOPE_KERNEL);
      break;
    default:
      run_plain(run, in);
  }
  return in->index + 1;
}

// What a test that is not live steers is not live either.
static void run_range(tes_merged_t* run, int first, int end) {
  for (int index = first; index < end && !tes_merged_is_over(run);) {
    if (!run->core->slice->live[index]) {
      index++;
      continue;
    }
    point_at(run, instr_at(run, index));
    if (tes_merged_spend(run, 1)) index = run_instr(run, run->in);
  }
}

// --- Launches ------------------------------------------------------------------------------------

static const plan_t* find_plan(tes_merged_t* run, const tes_step_t* step, const tes_code_t* code) {
  plan_t* plan = tes_map_get_by_address(&run->kernels, step);
  if (plan) return plan;
  const tes_loc_t** wanted =
      TES_NEW_ARRAY(run->arena, const tes_loc_t*, tes_code_buffer_count(code));
  for (int i = 0; i < tes_code_buffer_count(code); i++) {
    bool is_needed =
        run->problem->is_needed(run->problem->context, tes_step_value(step, (size_t)i));
    wanted[i] = is_needed ? &step->loc : NULL;
  }
  plan = TES_NEW(run->arena, plan_t);
  plan->slice = tes_slice_compute(run->arena, code, TES_MACHINE_FOLLOW_POISON, wanted);
  plan->last_uses = TES_NEW_ARRAY(run->arena, int, code->registers.count);
  for (size_t i = 0; i < code->instrs.count; i++) {
    const tes_instr_t* in = &code->instrs.items[i];
    for (int a = 0; a < in->arg_count; a++) {
      if (in->args[a].reg != TES_NONE) plan->last_uses[in->args[a].reg] = in->index + 1;
    }
  }
  tes_map_put_by_address(run->arena, &run->kernels, step, plan);
  return plan;
}

static bool is_on_chip(const tes_sym_memory_t* memory) {
  return memory->space == TES_SPACE_VMEM || memory->space == TES_SPACE_SMEM;
}

// A second core has its own copy of what is on the chip, from the first launch that writes to it.
static void share_buffers(tes_merged_t* run, const tes_code_t* code, int cores,
                          tes_sym_memory_t* const* buffers) {
  for (int i = 0; i < tes_code_buffer_count(code); i++) buffers[i]->is_written = false;
  for (int i = 0; i < tes_code_buffer_count(code); i++) {
    buffers[i]->is_written |= code->roots.items[i].is_written;
  }
  for (int i = 0; i < tes_code_buffer_count(code); i++) {
    tes_sym_memory_t* memory = buffers[i];
    memory->is_shared = cores > 1 && memory->is_written && !is_on_chip(memory);
    tes_merged_set_scalar(run, &memory->first_core_reads, run->no);
    tes_merged_set_scalar(run, &memory->first_core_writes, run->no);
    if (cores > 1 && memory->is_written && is_on_chip(memory) && !memory->second_cores) {
      tes_sym_memory_t* own =
          tes_sym_memory_create(run, memory->name, &memory->shape, memory->space);
      own->is_programs = true;
      if (memory->is_hosts) tes_sym_memory_copy(run, own, memory);
      memory->second_cores = own;
    }
    if (memory->second_cores) memory->second_cores->is_written = memory->is_written;
  }
}

static tes_sym_memory_t* bind_root(tes_merged_t* run, int index, tes_sym_memory_t* const* buffers) {
  const tes_root_t* root = &run->core->code->roots.items[index];
  if (root->scope == TES_SCOPE_PROGRAM) {
    tes_sym_memory_t* memory = buffers[index];
    return run->core->index > 0 && memory->second_cores ? memory->second_cores : memory;
  }
  if (root->scope < TES_SCOPE_KERNEL && run->mode != TES_MERGED_AIM) {
    tes_merged_refuse(run, "this kernel meets other cores, at %s", root->name);
  }
  return tes_sym_memory_create(run, root->name, &root->shape, root->space);
}

static void run_core(tes_merged_t* run, const tes_code_t* code, const plan_t* plan, int index,
                     tes_sym_memory_t* const* buffers) {
  tes_sym_core_t* core = run->core = TES_NEW(run->arena, tes_sym_core_t);
  *core = (tes_sym_core_t){
      .code = code,
      .slice = &plan->slice,
      .registers = TES_NEW_ARRAY(run->arena, tes_state_slot_t, code->registers.count),
      .memories = TES_NEW_ARRAY(run->arena, tes_sym_memory_t*, code->roots.count),
      .index = index,
      .runs_first.datum.scalar = run->no};
  tes_merged_spend(run, (int64_t)code->registers.count);
  for (size_t reg = 0; reg < code->registers.count; reg++) {
    const tes_register_t* info = &code->registers.items[reg];
    core->registers[reg].last_use = TES_MAX(plan->last_uses[reg], 1);
    if (info->is_constant) {
      core->registers[reg].datum.scalar = tes_merged_int(run, info->constant.i);
    }
  }
  for (int i = 0; i < (int)code->roots.count; i++) {
    const tes_root_t* root = &code->roots.items[i];
    core->memories[i] = bind_root(run, i, buffers);
    if (root->reg == TES_NONE) continue;
    core->registers[root->reg].datum.view =
        tes_sym_view_whole(run, core->memories[i], i, &root->shape, root->no_store);
  }
  run_range(run, 0, (int)code->instrs.count);
}

void tes_merged_launch(tes_merged_t* run, const tes_step_t* step,
                       tes_sym_memory_t* const* buffers) {
  const tes_code_t* code = run->problem->code_of(run->problem->context, step);
  int cores = run->mode == TES_MERGED_AIM ? 1 : code->cores;
  share_buffers(run, code, cores, buffers);
  const plan_t* plan = find_plan(run, step, code);
  for (int index = 0; index < cores; index++) run_core(run, code, plan, index, buffers);
  run->core = NULL;
  run->in = NULL;
  run->loc = &step->loc;
}
