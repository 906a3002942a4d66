#include <string.h>

#include "src/driver/execution/runner.h"

// --- Buffers -------------------------------------------------------------------------------------

static tes_buffer_options_t describe(const tes_runner_t* run, int value, tes_loc_t loc,
                                     bool is_computable) {
  const tes_value_t* own = &run->program->values.items[value];
  bool is_needed = !run->trace || run->needs[run->analysis->memory[value]];
  is_computable |= tes_shape_elements(&own->shape) == 0;
  return (tes_buffer_options_t){.name = own->name,
                                .loc = loc,
                                .shape = own->shape,
                                .space = own->space,
                                .has_values = is_needed && is_computable};
}

// `lasting` is NULL, or where the buffer is kept from one run of the program to the next.
static tes_status_t hold(tes_runner_t* run, const tes_buffer_options_t* options,
                         tes_machine_buffer_t** lasting, tes_held_buffer_t** out_held) {
  tes_held_buffer_t* held = *out_held = TES_NEW(run->arena, tes_held_buffer_t);
  *held = (tes_held_buffer_t){
      .buffer = lasting ? *lasting : NULL, .holders = 1, .lasts = lasting != NULL};
  if (!held->buffer || tes_machine_buffer_has_values(held->buffer) != options->has_values) {
    TES_TRY(tes_machine_buffer_create(run->machine, options, &held->buffer));
  }
  held->is_permanent = options->written;
  if (lasting) *lasting = held->buffer;
  return TES_OK;
}

tes_status_t tes_runner_allocate(tes_runner_t* run, int value, tes_loc_t loc, bool is_computable,
                                 tes_held_buffer_t** out_held) {
  tes_buffer_options_t options = describe(run, value, loc, is_computable);
  return hold(run, &options, NULL, out_held);
}

tes_status_t tes_runner_allocate_result(tes_runner_t* run, const tes_step_t* step, size_t index,
                                        bool is_computable, tes_held_buffer_t** out_held) {
  int value = step->results.items[index];
  tes_loc_t loc =
      step->kernel ? step->kernel->arguments[step->operands.count + index].loc : step->loc;
  tes_buffer_options_t options = describe(run, value, loc, is_computable);
  options.written = step->kind == TES_STEP_CONSTANT;
  return hold(run, &options, run->position.control ? NULL : &run->lasting[value], out_held);
}

// --- Launches ------------------------------------------------------------------------------------

static int first_absent(const tes_runner_t* run) {
  int device = 0;
  while (tes_runner_is_present(run, device)) device++;
  return device;
}

// A launch runs to its end before the next begins, so it cannot meet another that a device runs
// in its place, or later.
static tes_status_t refuse_meeting(const tes_runner_t* run, const tes_step_t* step) {
  return tes_machine_stop(
      run->machine, TES_VERDICT_INCONCLUSIVE, &step->loc,
      tes_format(run->arena,
                 "device %d does not run this launch of %s but may run another that communicates, "
                 "and launches that meet in this way are not modelled",
                 first_absent(run), step->kernel->name));
}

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
  tes_status_t status =
      tes_machine_launch(run->machine, tes_analysis_code(run->analysis, step), buffers);
  if (status != TES_FINDING || !run->position.others_may_talk) return status;
  if (run->trace) return refuse_meeting(run, step);
  tes_diag_rewind(run->diag, messages);
  return tes_fail(run->diag, TES_INCONCLUSIVE, step->loc,
                  "%s does not end on the devices that launch it, while device %d may run another "
                  "kernel that communicates; launches that meet in this way are not modelled",
                  step->kernel->name, first_absent(run));
}

// Format 1 says nothing of the host's conditions, nor of what became of the results.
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

// What a `.tes` program has in flight it keeps alive by itself.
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

static tes_status_t run_launch(tes_runner_t* run, const tes_step_t* step,
                               tes_held_buffer_t** out_results) {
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
  if (run->position.is_present &&
      (tes_analysis_doings(run->analysis, step, 1) & TES_DOES_COMMUNICATE)) {
    return launch_on_some(run, step, buffers);
  }
  TES_TRY(tes_machine_launch(run->machine, tes_analysis_code(run->analysis, step), buffers));
  return step->alone ? guard_alone(run, step, out_results) : TES_OK;
}

// --- Steps ---------------------------------------------------------------------------------------

static tes_status_t run_constant(tes_runner_t* run, const tes_step_t* step,
                                 tes_held_buffer_t** out_result) {
  TES_TRY(tes_runner_allocate_result(run, step, 0, true, out_result));
  tes_machine_buffer_reset((*out_result)->buffer);
  for (int device = 0; device < run->devices; device++) {
    void* data = tes_machine_buffer_data((*out_result)->buffer, device);
    if (data) memcpy(data, step->constant.data, (size_t)tes_shape_bytes(&step->constant.shape));
  }
  return TES_OK;
}

static tes_status_t run_step(tes_runner_t* run, const tes_step_t* step,
                             tes_held_buffer_t** out_results) {
  switch (step->kind) {
    case TES_STEP_BRANCH:
      return tes_runner_run_branch(run, step, out_results);
    case TES_STEP_LOOP:
      return tes_runner_run_loop(run, step, out_results);
    case TES_STEP_LAUNCH:
      TES_TRY(run_launch(run, step, out_results));
      break;
    case TES_STEP_ALLOCATE:
      TES_TRY(tes_runner_allocate_result(run, step, 0, true, out_results));
      break;
    case TES_STEP_VIEW:
      *out_results = tes_held_buffer_retain(run->lifetimes.held[step->operands.items[0]]);
      break;
    case TES_STEP_CONSTANT:
      TES_TRY(run_constant(run, step, out_results));
      break;
    case TES_STEP_HOST:
      TES_TRY(tes_runner_run_host(run, step, out_results));
      break;
  }
  tes_lifetimes_use(&run->lifetimes, step->operands.items, step->operands.count);
  return TES_OK;
}

void tes_runner_expect(const tes_runner_t* run, const tes_steps_t* steps) {
  for (size_t i = 0; i < steps->count; i++) {
    tes_lifetimes_expect(&run->lifetimes, steps->items[i].operands);
  }
}

// One more than the index of the last step that communicates, or 0.
static size_t end_of_talk(const tes_runner_t* run, const tes_steps_t* steps) {
  size_t end = run->devices > 1 ? steps->count : 0;
  while (end &&
         !(tes_analysis_doings(run->analysis, &steps->items[end - 1], 1) & TES_DOES_COMMUNICATE)) {
    end--;
  }
  return end;
}

tes_status_t tes_runner_run_steps(tes_runner_t* run, const tes_steps_t* steps) {
  bool talk_follows = run->position.talk_follows;
  size_t talk_ends = end_of_talk(run, steps);
  for (size_t i = 0; i < steps->count; i++) {
    const tes_step_t* step = &steps->items[i];
    run->position.talk_follows = talk_follows || i + 1 < talk_ends;
    for (size_t k = 0; k < step->operands.count; k++) {
      run->lifetimes.held[step->operands.items[k]]->last_use = &step->loc;
    }
    tes_held_buffer_t** results =
        TES_NEW_ARRAY(run->arena, tes_held_buffer_t*, step->results.count);
    TES_TRY(run_step(run, step, results));
    for (size_t k = 0; k < step->results.count; k++) {
      tes_lifetimes_bind(&run->lifetimes, step->results.items[k], results[k]);
    }
  }
  run->position.talk_follows = talk_follows;
  return TES_OK;
}

// --- The program ---------------------------------------------------------------------------------

static tes_status_t provide_input(tes_runner_t* run, const tes_port_t* port, void* elements) {
  tes_loc_t loc = TES_IN_FILE(run->analysis->unit->source->path);
  tes_buffer_options_t options = describe(run, port->value, loc, elements != NULL);
  options.written = true;
  tes_held_buffer_t* held = NULL;
  TES_TRY(hold(run, &options, &run->lasting[port->value], &held));
  tes_array_t global = {port->global, elements};
  for (int device = 0; device < run->devices && elements; device++) {
    tes_array_t part = {options.shape, tes_machine_buffer_data(held->buffer, device)};
    if (!part.data) continue;
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(port, &run->program->mesh, device, offsets);
    const void* stretch = tes_array_stretch(&global, offsets, &part.shape);
    if (stretch && (uintptr_t)stretch % 4 == 0) {
      tes_machine_buffer_lend(held->buffer, device, stretch);
    } else {
      tes_array_extract(&global, offsets, &part);
    }
  }
  tes_lifetimes_bind(&run->lifetimes, port->value, held);
  return TES_OK;
}

// The outputs stay bound.
static tes_status_t run_once(tes_runner_t* run) {
  const tes_program_t* program = run->program;
  tes_runner_expect(run, &program->steps);
  for (size_t i = 0; i < program->outputs.count; i++) {
    tes_lifetimes_expect(&run->lifetimes,
                         (tes_value_ids_t){&program->outputs.items[i].value, 1, 1});
  }
  for (size_t i = 0; i < program->inputs.count; i++) {
    TES_TRY(provide_input(run, &program->inputs.items[i], run->execution->inputs[i].data));
  }
  TES_TRY(tes_runner_run_steps(run, &program->steps));
  for (size_t i = 0; i < program->outputs.count; i++) {
    tes_machine_buffer_make_result(tes_runner_buffer(run, program->outputs.items[i].value));
  }
  return TES_OK;
}

// What one run of the program made is gone before the next.
static tes_status_t end_results(const tes_runner_t* run) {
  const tes_program_t* program = run->program;
  for (size_t i = 0; i < program->outputs.count; i++) {
    run->lifetimes.held[program->outputs.items[i].value]->is_permanent = true;
    tes_lifetimes_use(&run->lifetimes, &program->outputs.items[i].value, 1);
  }
  for (size_t i = 0; i < program->steps.count; i++) {
    const tes_step_t* step = &program->steps.items[i];
    for (size_t k = 0; k < step->results.count && step->kind != TES_STEP_CONSTANT; k++) {
      tes_machine_buffer_t* buffer = run->lasting[step->results.items[k]];
      if (buffer) TES_TRY(tes_machine_buffer_end(run->machine, buffer));
    }
  }
  return TES_OK;
}

static void record_dependence(const tes_runner_t* run) {
  const tes_ports_t* inputs = &run->program->inputs;
  tes_trace_t* trace = run->trace;
  for (size_t i = 0; i < inputs->count && trace && !trace->depends_on_inputs; i++) {
    const tes_loc_t* need = run->needs[inputs->items[i].value];
    if (!need || !run->execution->inputs[i].data) continue;
    trace->depends_on_inputs = true;
    trace->dependence_site = tes_trace_site(trace, *need);
  }
}

static tes_status_t attempt(tes_execution_t* execution, int launches, const tes_loc_t** wishes) {
  const tes_analysis_t* analysis = execution->analysis;
  size_t values = analysis->unit->program.values.count;
  tes_arena_t* arena = tes_arena_create();
  execution->machine = tes_machine_create(analysis->unit->diag, &execution->options);
  tes_runner_t* run = execution->state = TES_NEW(arena, tes_runner_t);
  *run = (tes_runner_t){
      .execution = execution,
      .analysis = analysis,
      .program = &analysis->unit->program,
      .diag = analysis->unit->diag,
      .arena = arena,
      .machine = execution->machine,
      .trace = execution->options.trace,
      .devices = execution->options.devices,
      .needs = tes_needs_find(analysis, execution->options.mode, execution->inputs, wishes),
      .wishes = wishes,
      .lifetimes = {execution->machine, TES_NEW_ARRAY(arena, tes_held_buffer_t*, values),
                    TES_NEW_ARRAY(arena, int, values)},
      .lasting = TES_NEW_ARRAY(arena, tes_machine_buffer_t*, values),
  };
  record_dependence(run);
  for (int launch = 0; launch < launches; launch++) {
    if (launch > 0) TES_TRY(end_results(run));
    TES_TRY(run_once(run));
  }
  return tes_machine_finish(run->machine);
}

// Which of the host's masks and indices matter shows only when poison meets them. They are computed
// then, and only if that poison has done harm, so that no other input narrows the verdict.
static bool should_try_again(const tes_runner_t* run) {
  if (!run->has_new_wish) return false;
  for (size_t i = 0; i < run->trace->deliveries.count; i++) {
    if (run->trace->deliveries.items[i].has_gap) return true;
  }
  return run->trace->faults.count > 0;
}

tes_status_t tes_execution_run(tes_execution_t* execution, int launches) {
  const tes_unit_t* unit = execution->analysis->unit;
  execution->options.chip = unit->source->chip;
  execution->options.devices = tes_mesh_devices(&unit->program.mesh);
  const tes_loc_t** wishes =
      TES_NEW_ARRAY(unit->diag->arena, const tes_loc_t*, unit->program.values.count);
  tes_trace_t* trace = execution->options.trace;
  tes_trace_t blank = trace ? *trace : (tes_trace_t){0};
  tes_status_t status = attempt(execution, launches, wishes);
  while (trace && (status == TES_OK || status == TES_FINDING) &&
         should_try_again(execution->state)) {
    tes_execution_destroy(execution);
    *trace = blank;
    status = attempt(execution, launches, wishes);
  }
  return status;
}

tes_status_t tes_execution_gather(const tes_execution_t* execution, const tes_port_t* port,
                                  tes_array_t* out_array) {
  return tes_runner_gather(execution->state, port, execution->state->diag->arena, out_array);
}

void tes_execution_destroy(tes_execution_t* execution) {
  tes_machine_destroy(execution->machine);
  if (execution->state) tes_arena_destroy(execution->state->arena);
}
