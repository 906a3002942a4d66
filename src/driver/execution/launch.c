// Launches a kernel: finds or makes its buffers, and hands them to the machine.

#include "src/driver/execution/runner.h"

static tes_status_t launch_on_machine(const tes_runner_t* run, const tes_step_t* step,
                                      tes_machine_buffer_t* const* buffers) {
  tes_launch_part_t parts[TES_MAX_LAUNCH_PARTS];
  size_t count = tes_code_parts(tes_analysis_code(run->analysis, step), buffers, parts);
  return tes_machine_launch(run->machine, parts, count);
}

static int first_absent(const tes_runner_t* run) {
  int device = 0;
  while (tes_runner_is_present(run, device)) device++;
  return device;
}

// On a chip, a launch may be answered by a different one that another device runs in its place, or
// later. The machine runs each launch to its end before the next begins, so it cannot model that.
static tes_status_t refuse_meeting(const tes_runner_t* run, const tes_step_t* step) {
  return tes_machine_stop(
      run->machine, TES_VERDICT_INCONCLUSIVE, &step->loc,
      tes_format(run->arena,
                 "device %d does not run this launch of %s but may run another that communicates, "
                 "and launches that meet in this way are not modelled",
                 first_absent(run), step->kernel->name));
}

// Launches a kernel that communicates, where only some devices have reached it. If it cannot end,
// that is a finding only if no absent device could have answered it from another launch.
static tes_status_t launch_on_some(const tes_runner_t* run, const tes_step_t* step,
                                   tes_machine_buffer_t* const* buffers) {
  if (tes_kernel_has_device_barrier(step->kernel)) {
    if (run->position.others_may_talk) return refuse_meeting(run, step);
    return tes_machine_stop(
        run->machine, TES_VERDICT_DEADLOCK, &step->loc,
        tes_format(run->arena,
                   "deadlock: %s waits for all devices, and device %d never launches it",
                   step->kernel->name, first_absent(run)));
  }
  size_t messages = run->diag->messages.count;
  tes_status_t status = launch_on_machine(run, step, buffers);
  if (status != TES_FINDING || !run->position.others_may_talk) return status;
  if (run->trace) return tes_runner_has_given_up(run, 0) ? status : refuse_meeting(run, step);
  tes_diag_rewind(run->diag, messages);
  return tes_fail(run->diag, TES_INCONCLUSIVE, step->loc,
                  "%s does not end on the devices that launch it, while device %d may run another "
                  "kernel that communicates; launches that meet in this way are not modelled",
                  step->kernel->name, first_absent(run));
}

// For a launch that stood under host control flow in an export of format 1. That says nothing of
// the conditions, nor of what became of the results, so they count as outputs.
static tes_status_t guard_alone(const tes_runner_t* run, const tes_step_t* step,
                                tes_held_buffer_t* const* results) {
  for (size_t i = 0; i < step->results.count; i++) {
    tes_machine_buffer_make_result(results[i]->buffer);
  }
  if (run->devices == 1 || !(tes_analysis_doings(run->analysis, step, 1) & TES_DOES_COMMUNICATE)) {
    return TES_OK;
  }
  return tes_machine_stop(run->machine, TES_VERDICT_INCONCLUSIVE, &step->loc,
                          "this launch communicates, and the exported program does not say whether "
                          "all devices reach it; export it again");
}

// Gives a kernel the operand that it overwrites, or a copy if that is still to be read, as XLA
// does.
static tes_status_t take_over(tes_runner_t* run, const tes_step_t* step, int operand,
                              tes_held_buffer_t** out_held) {
  tes_machine_buffer_t* source = tes_runner_buffer(run, operand);
  if (!tes_lifetimes_is_shared(&run->lifetimes, operand) ||
      tes_machine_buffer_has_semaphores(source)) {
    *out_held = tes_held_buffer_retain(run->lifetimes.held[operand]);
    (*out_held)->guessed_of = 0;
    (*out_held)->is_permanent = false;
    return TES_OK;
  }
  TES_TRY(tes_runner_allocate(run, operand, step->loc, tes_machine_buffer_has_values(source),
                              out_held));
  return tes_machine_buffer_copy(run->machine, (*out_held)->buffer, source, &step->loc);
}

// XLA may free a buffer after its last use, even if a DMA is still using it, so the machine must
// hear of that use. A `.tes` program keeps what it has in flight alive by itself.
static void note_flights(const tes_runner_t* run, const tes_step_t* step,
                         tes_held_buffer_t* const* results) {
  size_t inputs = step->operands.count;
  for (size_t i = 0; i < inputs + step->results.count && step->kernel->imported; i++) {
    if (!tes_argument_is_in_flight(&step->kernel->arguments[i])) continue;
    tes_held_buffer_t* held =
        i < inputs ? run->lifetimes.held[step->operands.items[i]] : results[i - inputs];
    held->may_be_in_flight = true;
    held->last_use = &step->loc;
  }
}

static tes_status_t launch(const tes_runner_t* run, const tes_step_t* step,
                           tes_machine_buffer_t* const* buffers,
                           tes_held_buffer_t* const* results) {
  if (run->position.is_present &&
      (tes_analysis_doings(run->analysis, step, 1) & TES_DOES_COMMUNICATE)) {
    return launch_on_some(run, step, buffers);
  }
  TES_TRY(launch_on_machine(run, step, buffers));
  return step->alone ? guard_alone(run, step, results) : TES_OK;
}

bool tes_runner_has_given_up(const tes_runner_t* run, size_t first) {
  for (size_t i = first; i < run->trace->faults.count; i++) {
    if (run->trace->faults.items[i].kind == TES_VERDICT_INCONCLUSIVE) return true;
  }
  return false;
}

// A trace ends with the launch that makes it inconclusive, which can then be left out of the next.
static tes_status_t trace_launch(const tes_runner_t* run, const tes_step_t* step,
                                 tes_machine_buffer_t* const* buffers,
                                 tes_held_buffer_t* const* results) {
  size_t faults = run->trace->faults.count;
  size_t events = run->trace->events.count;
  tes_status_t status = launch(run, step, buffers, results);
  if (tes_runner_has_given_up(run, faults)) return status == TES_OK ? TES_FINDING : status;
  if (status == TES_FINDING) tes_runner_doubt_deadlock(run, step, buffers, events);
  return status;
}

tes_status_t tes_runner_run_launch(tes_runner_t* run, const tes_step_t* step,
                                   tes_held_buffer_t** out_results) {
  tes_fate_t fate = tes_analysis_fate(run->analysis, step);
  if (fate == TES_FATE_ENDS_TRACE) {
    tes_machine_end_trace(run->machine);
    return TES_FINDING;
  }
  if (fate == TES_FATE_RUNS) run->launch = step;
  size_t inputs = step->operands.count;
  tes_machine_buffer_t** buffers =
      TES_NEW_ARRAY(run->arena, tes_machine_buffer_t*, inputs + step->results.count);
  for (size_t i = 0; i < inputs; i++) buffers[i] = tes_runner_buffer(run, step->operands.items[i]);
  for (size_t i = 0; i < step->results.count; i++) {
    int alias = step->kernel->arguments[inputs + i].alias;
    TES_TRY(alias < 0 ? tes_runner_allocate_result(run, step, i, true, &out_results[i])
                      : take_over(run, step, step->operands.items[alias], &out_results[i]));
    buffers[inputs + i] = out_results[i]->buffer;
    if (alias >= 0) buffers[alias] = buffers[inputs + i];
  }
  note_flights(run, step, out_results);
  if (fate == TES_FATE_STOOD_IN_FOR) return tes_runner_stand_in(run, step, buffers);
  TES_TRY(step->ptx ? tes_runner_run_ptx(run, step, buffers)
                    : (run->trace ? trace_launch : launch)(run, step, buffers, out_results));
  run->launch = NULL;
  run->has_launched = true;
  return TES_OK;
}
