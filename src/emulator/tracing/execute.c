// One step of a warp under the tracer. Control is always run. Anything else is run only if the
// slice has it, but its accesses, its flaws and its use of registers are followed either way.

#include "src/emulator/core/registers.h"
#include "src/emulator/core/scheduler.h"
#include "src/emulator/tracing/tracer.h"

static const char* name_use(const tes_emu_plan_t* plan) {
  switch (plan->nature.role) {
    case TES_EMU_ROLE_LOAD:
    case TES_EMU_ROLE_STORE:
    case TES_EMU_ROLE_ATOMIC:
    case TES_EMU_ROLE_PLAIN_COPY:
      return "an address";
    default:
      return "what an instruction does";
  }
}

static tes_emu_outcome_t check_control(const tes_emu_step_t* step, const tes_emu_plan_t* plan) {
  const tes_emu_health_t* health = tes_emu_lane(step)->health;
  for (unsigned rest = plan->nature.control; rest; rest &= rest - 1) {
    const tes_ptx_operand_t* operand = &step->instruction->operands[__builtin_ctz(rest)];
    for (uint32_t k = 0; k < operand->count; k++) {
      if (!(health[operand->slots[k]].flawed & step->mask)) continue;
      tes_emu_step_t givers = *step;
      // Of ldmatrix and stmatrix, only the first threads give addresses.
      if (plan->nature.is_collective && plan->nature.role <= TES_EMU_ROLE_STORE &&
          plan->nature.role >= TES_EMU_ROLE_LOAD) {
        givers.mask = UINT32_MAX >> (TES_EMU_WARP_SIZE - 8 * step->instruction->words.count);
      }
      TES_EMU_TRY(tes_emu_require_sound(&givers, operand->slots[k], name_use(plan)));
    }
  }
  return TES_EMU_DONE;
}

// What is left of an instruction that is not run.
static tes_emu_outcome_t use_registers(const tes_emu_step_t* step) {
  const tes_ptx_instruction_t* instruction = step->instruction;
  if (!step->warp->now.wgmma.fences) return TES_EMU_DONE;
  if ((instruction->form->traits & TES_PTX_OWNS_REGISTERS) &&
      instruction->operands[0].count == instruction->operands[1].count) {
    tes_emu_rename_register(step, instruction->operands[0].slots[0],
                            instruction->operands[1].slots[0]);
    return TES_EMU_DONE;
  }
  return tes_emu_use_registers(step);
}

static tes_emu_outcome_t pass_idle(tes_emu_step_t* step, uint32_t end) {
  const tes_ptx_instruction_t* last = &step->cluster->launch.kernel->instructions.items[end];
  step->next = end;
  for (tes_emu_step_t each = *step; each.instruction < last; each.instruction++) {
    tes_emu_follow_arithmetic(&each);
    TES_EMU_TRY(use_registers(&each));
  }
  return TES_EMU_DONE;
}

static tes_emu_outcome_t pass_detour(tes_emu_step_t* step, const tes_emu_detour_t* detour) {
  tes_emu_follow_detour(step, detour);
  step->next = detour->join;
  tes_emu_step_t each = *step;
  for (size_t i = 0; i < detour->instructions.count; i++) {
    each.instruction =
        &step->cluster->launch.kernel->instructions.items[detour->instructions.items[i]];
    TES_EMU_TRY(use_registers(&each));
  }
  return TES_EMU_DONE;
}

// PTX leaves the result of a division by zero to the machine.
static void forget_quotients_of_zero(const tes_emu_step_t* step) {
  tes_emu_step_t by_zero = *step;
  int spare = 64 - tes_ptx_bits(step->instruction->words.types[0]);
  TES_EMU_EACH_ACTIVE(step, t)
  by_zero.mask &= ~((uint32_t)(tes_emu_in(step, 2)[t] << spare != 0) << t);
  if (!by_zero.mask) return;
  tes_emu_forget(&by_zero, step->instruction->operands[0].slots[0], "a division by zero");
}

static tes_emu_outcome_t do_arithmetic(tes_emu_step_t* step, const tes_emu_plan_t* plan) {
  tes_emu_follow_arithmetic(step);
  if (!plan->is_computed) return use_registers(step);
  if (plan->nature.divides) forget_quotients_of_zero(step);
  return tes_emu_lane(step)->probing & step->mask ? tes_emu_run_probed(step) : tes_emu_run(step);
}

static tes_emu_outcome_t do_access(tes_emu_step_t* step, const tes_emu_plan_t* plan) {
  tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  TES_EMU_TRY(tes_emu_follow_access(step));
  if (!plan->is_computed) return use_registers(step);
  tracer->is_accounted = true;
  tes_emu_outcome_t outcome = tes_emu_run(step);
  tracer->is_accounted = false;
  return outcome;
}

static tes_emu_outcome_t synchronise(tes_emu_step_t* step) {
  int32_t registers = step->warp->now.registers;
  tes_emu_flush(tes_emu_tracer(step), step->warp);
  TES_EMU_TRY(tes_emu_run(step));
  tes_emu_clear_result(step);
  int change = step->warp->now.registers - registers;
  return change ? tes_emu_note_setting(step, change) : TES_EMU_DONE;
}

static tes_emu_outcome_t dispatch(tes_emu_step_t* step, const tes_emu_plan_t* plan) {
  tes_emu_duty_t role = plan->nature.role;
  if (plan->nature.caveat && plan->is_computed) tes_emu_trace_assume(step, plan->nature.caveat);
  if (role == TES_EMU_ROLE_ARITHMETIC) return do_arithmetic(step, plan);
  if (role == TES_EMU_ROLE_BRANCH || role == TES_EMU_ROLE_QUIET) return tes_emu_run(step);
  if (role != TES_EMU_ROLE_WAIT) tes_emu_end_probes(step);
  if (role == TES_EMU_ROLE_EXIT) tes_emu_lane(step)->last_site = tes_emu_site(step);
  if (role <= TES_EMU_ROLE_ATOMIC) return do_access(step, plan);
  return role <= TES_EMU_ROLE_PLAIN_COPY ? tes_emu_run(step) : synchronise(step);
}

static tes_emu_outcome_t execute(tes_emu_step_t* step, uint32_t present) {
  const tes_emu_tracer_t* tracer = tes_emu_tracer(step);
  const tes_ptx_instruction_t* instruction = step->instruction;
  uint32_t index = tes_emu_index(step);
  const tes_emu_plan_t* plan = &tracer->slice.plans[index];
  step->mask = present;
  if (tracer->is_stopped) return TES_EMU_FAULT;
  if (plan->idle_end > index) return pass_idle(step, plan->idle_end);
  if (instruction->guard && plan->is_guard_computed) {
    TES_EMU_TRY(tes_emu_require_sound(
        step, instruction->guard,
        plan->nature.role == TES_EMU_ROLE_BRANCH ? "a branch" : "whether an instruction runs"));
    step->mask &= tes_emu_guard_mask(step->warp, instruction);
    if (!step->mask) return TES_EMU_DONE;
  } else if (instruction->guard && plan->nature.role == TES_EMU_ROLE_BRANCH) {
    return pass_detour(step, tracer->slice.graph.detours[index]);
  }
  TES_EMU_TRY(check_control(step, plan));
  if (plan->nature.is_collective) TES_EMU_TRY(tes_emu_converge(step, present));
  return dispatch(step, plan);
}

const tes_emu_observer_t tes_emu_tracing_observer = {
    .execute = execute,
    .touch = tes_emu_trace_touch,
    .fault = tes_emu_trace_fault,
    .assume = tes_emu_trace_assume,
    .name_mbarrier = tes_emu_trace_name_mbarrier,
    .initialise = tes_emu_trace_initialise,
    .signal = tes_emu_trace_signal,
    .refuses_wait = tes_emu_trace_refuses_wait,
    .pass = tes_emu_trace_pass,
    .arrive = tes_emu_trace_arrive,
    .await = tes_emu_trace_await,
    .end_meeting = tes_emu_trace_end_meeting,
    .copy = tes_emu_trace_copy,
    .await_copies = tes_emu_trace_await_copies,
    .bind_copies = tes_emu_trace_bind_copies,
    .multiply = tes_emu_trace_multiply,
    .await_products = tes_emu_trace_await_products,
    .exit = tes_emu_trace_exit,
};
