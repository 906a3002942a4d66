// Gives a program its inputs, walks its steps, and starts again if more values must be computed.

#include <string.h>

#include "src/driver/analysis/needs.h"
#include "src/driver/execution/runner.h"
#include "src/driver/inputs.h"

// --- Buffers -------------------------------------------------------------------------------------

// An empty array always has its values, as there are none to compute.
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

// Makes a buffer with one hold on it, or takes the one from the last run of the program.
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

// --- Steps ---------------------------------------------------------------------------------------

static tes_status_t run_constant(tes_runner_t* run, const tes_step_t* step,
                                 tes_held_buffer_t** out_result) {
  TES_TRY(tes_runner_allocate_result(run, step, 0, true, out_result));
  tes_machine_buffer_reset((*out_result)->buffer);
  for (int device = 0; device < run->devices; device++) {
    void* data = tes_machine_buffer_data((*out_result)->buffer, device);
    if (data) memcpy(data, step->constant.data, (size_t)tes_shape_bytes(&step->constant.shape));
  }
  return tes_runner_claim_nans(run, (*out_result)->buffer, &step->loc, "this constant holds a NaN");
}

static tes_status_t run_step(tes_runner_t* run, const tes_step_t* step,
                             tes_held_buffer_t** out_results) {
  switch (step->kind) {
    case TES_STEP_BRANCH:
      return tes_runner_run_branch(run, step, out_results);
    case TES_STEP_LOOP:
      return tes_runner_run_loop(run, step, out_results);
    case TES_STEP_LAUNCH:
    case TES_STEP_PTX:
      TES_TRY(tes_runner_run_launch(run, step, out_results));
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
static size_t end_of_communication(const tes_runner_t* run, const tes_steps_t* steps) {
  size_t end = run->devices > 1 ? steps->count : 0;
  while (end &&
         !(tes_analysis_doings(run->analysis, &steps->items[end - 1], 1) & TES_DOES_COMMUNICATE)) {
    end--;
  }
  return end;
}

tes_status_t tes_runner_run_steps(tes_runner_t* run, const tes_steps_t* steps) {
  bool talk_follows = run->position.talk_follows;
  size_t communication_ends = end_of_communication(run, steps);
  for (size_t i = 0; i < steps->count; i++) {
    const tes_step_t* step = &steps->items[i];
    run->position.talk_follows = talk_follows || i + 1 < communication_ends;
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

// A device reads its part of the input in place if that is one aligned stretch, and else gets a
// copy. `elements` is NULL for a bare shape.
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
  return tes_runner_claim_nans(run, held->buffer, &loc, NULL);
}

// The outputs get a use that no step ends, so their buffers are still held afterwards.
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

// If control reads an input's values, the verdict holds only for the inputs that were given.
static void record_dependence(const tes_runner_t* run) {
  const tes_ports_t* inputs = &run->program->inputs;
  tes_trace_t* trace = run->trace;
  for (size_t i = 0; i < inputs->count && trace; i++) {
    const tes_loc_t* need = run->needs[inputs->items[i].value];
    if (!need || !run->execution->inputs[i].data) continue;
    TES_PUSH(trace->arena, &trace->inputs_taken,
             tes_inputs_distinct_name(run->analysis->unit, i, trace->arena));
    if (trace->depends_on_inputs) continue;
    trace->depends_on_inputs = true;
    trace->dependence_site = tes_trace_site(trace, *need);
  }
}

// Runs the program on a new machine, computing what control needs and `wishes` asks for.
static tes_status_t attempt(tes_execution_t* execution, int launches, const tes_loc_t** wishes) {
  const tes_analysis_t* analysis = execution->analysis;
  size_t values = analysis->unit->program.values.count;
  tes_arena_t* arena = tes_arena_create();
  execution->machine = tes_machine_create(analysis->unit->diag, &execution->options);
  tes_runner_t* run = execution->runner = TES_NEW(arena, tes_runner_t);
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
  tes_runner_drain_stand_ins(run);
  return tes_machine_finish(run->machine);
}

// Which of the host's masks and indices matter shows only when poison meets them. They are computed
// then, and only if that poison has done harm, so that no other input narrows the verdict.
static bool should_try_again(const tes_runner_t* run) {
  if (run->must_start_again) return true;
  if (!run->has_new_wish) return false;
  for (size_t i = 0; i < run->trace->deliveries.count; i++) {
    if (run->trace->deliveries.items[i].has_gap) return true;
  }
  return run->trace->faults.count > 0;
}

tes_stop_t tes_execution_stop(const tes_execution_t* execution, tes_status_t status) {
  const tes_runner_t* run = execution->runner;
  return (tes_stop_t){
      .is_stopped =
          status == TES_INCONCLUSIVE || (status == TES_FINDING && tes_runner_has_given_up(run, 0)),
      .launch = run->launch,
      .has_launched = run->has_launched,
      .has_guessed = run->has_guessed,
      .was_costly = tes_machine_is_strained(run->machine),
  };
}

// The host stops between launches, so the trace is then a true beginning of the program.
static void end_quietly(const tes_runner_t* run, size_t first_message) {
  tes_trace_t* trace = run->trace;
  size_t kept = 0;
  for (size_t i = 0; i < trace->faults.count; i++) {
    if (trace->faults.items[i].kind == TES_VERDICT_INCONCLUSIVE) continue;
    trace->faults.items[kept++] = trace->faults.items[i];
  }
  trace->faults.count = kept;
  tes_diag_rewind(run->diag, first_message);
  tes_machine_end_trace(run->machine);
}

tes_status_t tes_execution_run(tes_execution_t* execution, int launches) {
  const tes_unit_t* unit = execution->analysis->unit;
  execution->options.chip = unit->source->chip;
  execution->options.devices = tes_mesh_devices(&unit->program.mesh);
  const tes_loc_t** wishes =
      TES_NEW_ARRAY(unit->diag->arena, const tes_loc_t*, unit->program.values.count);
  tes_trace_t* trace = execution->options.trace;
  tes_trace_t blank = trace ? *trace : (tes_trace_t){0};
  size_t first_message = unit->diag->messages.count;
  tes_status_t status = attempt(execution, launches, wishes);
  while (trace && (status == TES_OK || status == TES_FINDING) &&
         should_try_again(execution->runner)) {
    tes_execution_destroy(execution);
    *trace = blank;
    status = attempt(execution, launches, wishes);
  }
  tes_runner_drop_maskable_poison(execution->runner);
  if (!execution->ends_quietly || execution->runner->launch ||
      !tes_execution_stop(execution, status).is_stopped) {
    return status;
  }
  end_quietly(execution->runner, first_message);
  return TES_FINDING;
}

tes_status_t tes_execution_gather(const tes_execution_t* execution, const tes_port_t* port,
                                  tes_array_t* out_array) {
  return tes_runner_gather(execution->runner, port, execution->runner->diag->arena, out_array);
}

void tes_execution_destroy(tes_execution_t* execution) {
  tes_machine_destroy(execution->machine);
  if (execution->runner) tes_arena_destroy(execution->runner->arena);
}
