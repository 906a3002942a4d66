#include "src/driver/execution.h"

#include <string.h>

static const tes_program_t* program_of(const tes_execution_t* execution) {
  return &execution->flow->unit->program;
}

static tes_diag_t* diag_of(const tes_execution_t* execution) { return execution->flow->unit->diag; }

static tes_array_t part_of(const tes_execution_t* execution, int value, int device) {
  return (tes_array_t){program_of(execution)->values.items[value].shape,
                       tes_machine_buffer_data(execution->buffers[value], device)};
}

static bool has_values(const tes_execution_t* execution, int value) {
  tes_array_t part = part_of(execution, value, 0);
  return part.data || tes_shape_elements(&part.shape) == 0;
}

static void scatter(const tes_execution_t* execution, const tes_port_t* port, void* elements) {
  tes_array_t global = {port->global, elements};
  for (int device = 0; device < execution->options.devices; device++) {
    tes_array_t part = part_of(execution, port->value, device);
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(port, &program_of(execution)->mesh, device, offsets);
    if (part.data) tes_array_extract(&global, offsets, &part);
  }
}

tes_status_t tes_execution_gather(const tes_execution_t* execution, const tes_port_t* port,
                                  tes_array_t* out_array) {
  *out_array = (tes_array_t){port->global, part_of(execution, port->value, 0).data};
  if (port->split_count == 0) return TES_OK;
  TES_TRY(tes_array_allocate(diag_of(execution), &port->global, out_array));
  // Where devices should agree, the first one's part stands, as in JAX.
  for (int device = execution->options.devices; device-- > 0;) {
    tes_array_t part = part_of(execution, port->value, device);
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(port, &program_of(execution)->mesh, device, offsets);
    tes_array_insert(out_array, offsets, &part);
  }
  return TES_OK;
}

// --- Buffers -------------------------------------------------------------------------------------

// By value. `has_values` first says only whether they can be had.
static tes_buffer_options_t* describe_buffers(const tes_execution_t* execution) {
  const tes_program_t* program = program_of(execution);
  const int* memory = execution->flow->memory;
  tes_buffer_options_t* buffers =
      TES_NEW_ARRAY(diag_of(execution)->arena, tes_buffer_options_t, program->values.count);
  for (size_t i = 0; i < program->values.count; i++) {
    const tes_value_t* value = &program->values.items[i];
    buffers[i] = (tes_buffer_options_t){.name = value->name,
                                        .loc = TES_IN_FILE(execution->flow->unit->source->path),
                                        .shape = value->shape,
                                        .space = value->space,
                                        .has_values = true};
  }
  for (size_t i = 0; i < program->inputs.count; i++) {
    buffers[program->inputs.items[i].value].written = true;
    buffers[program->inputs.items[i].value].has_values = execution->inputs[i].data != NULL;
  }
  for (size_t i = 0; i < program->outputs.count; i++) {
    buffers[memory[program->outputs.items[i].value]].is_result = true;
  }
  for (size_t i = 0; i < program->steps.count; i++) {
    const tes_step_t* step = &program->steps.items[i];
    bool is_host = step->kind == TES_STEP_HOST;
    bool computable = !is_host || step->host != TES_HOST_UNKNOWN;
    for (size_t k = 0; k < step->operands.count && is_host; k++) {
      computable &= buffers[memory[step->operands.items[k]]].has_values;
    }
    for (size_t k = 0; k < step->results.count; k++) {
      tes_buffer_options_t* result = &buffers[step->results.items[k]];
      result->loc =
          step->kernel ? step->kernel->arguments[step->operands.count + k].loc : step->loc;
      result->written = step->kind == TES_STEP_CONSTANT;
      result->has_values = computable;
    }
  }
  return buffers;
}

static void record_dependence(const tes_execution_t* execution, const tes_loc_t* const* needs) {
  const tes_ports_t* inputs = &program_of(execution)->inputs;
  tes_events_t* events = execution->options.events;
  for (size_t i = 0; i < inputs->count && events && !events->depends_on_inputs; i++) {
    const tes_loc_t* need = needs[inputs->items[i].value];
    if (!need || !execution->inputs[i].data) continue;
    events->depends_on_inputs = true;
    events->dependence_site = tes_events_site(events, *need);
  }
}

static tes_status_t create_buffers(tes_execution_t* execution) {
  size_t count = program_of(execution)->values.count;
  const int* memory = execution->flow->memory;
  tes_machine_mode_t mode = execution->options.mode;
  const tes_loc_t* const* needs = tes_flow_needs(execution->flow, mode);
  record_dependence(execution, needs);
  tes_buffer_options_t* options = describe_buffers(execution);
  execution->buffers = TES_NEW_ARRAY(diag_of(execution)->arena, tes_machine_buffer_t*, count);
  for (size_t i = 0; i < count; i++) {
    if (memory[i] != (int)i) continue;
    options[i].has_values &= mode == TES_MACHINE_SIMULATE || needs[i];
    TES_TRY(tes_machine_buffer_create(execution->machine, &options[i], &execution->buffers[i]));
  }
  for (size_t i = 0; i < count; i++) execution->buffers[i] = execution->buffers[memory[i]];
  return TES_OK;
}

// --- Host steps ----------------------------------------------------------------------------------

static void fill_parts(const tes_execution_t* execution, int value, int source, const void* same) {
  for (int device = 0; device < execution->options.devices; device++) {
    tes_array_t part = part_of(execution, value, device);
    const void* from = same ? same : part_of(execution, source, device).data;
    if (part.data) memcpy(part.data, from, (size_t)tes_shape_bytes(&part.shape));
  }
}

static tes_status_t evaluate_on_devices(const tes_execution_t* execution, const tes_step_t* step) {
  size_t devices = (size_t)execution->options.devices;
  size_t count = (step->operands.count + step->results.count) * devices;
  tes_array_t* parts = TES_NEW_ARRAY(diag_of(execution)->arena, tes_array_t, count);
  for (size_t i = 0; i < count; i++) {
    parts[i] = part_of(execution, tes_step_value(step, i / devices), (int)(i % devices));
  }
  return tes_worker_evaluate(execution->worker, step, (int)devices, parts,
                             parts + step->operands.count * devices);
}

static tes_status_t evaluate_globally(const tes_execution_t* execution, const tes_step_t* step) {
  tes_diag_t* diag = diag_of(execution);
  tes_array_t* inputs = TES_NEW_ARRAY(diag->arena, tes_array_t, step->operands.count);
  tes_array_t* outputs = TES_NEW_ARRAY(diag->arena, tes_array_t, step->results.count);
  for (size_t i = 0; i < step->operands.count; i++) {
    TES_TRY(tes_execution_gather(execution, &step->segment_inputs.items[i], &inputs[i]));
  }
  if (step->host == TES_HOST_RESHARD) {
    outputs = inputs;
  } else {
    for (size_t i = 0; i < step->results.count; i++) {
      TES_TRY(tes_array_allocate(diag, &step->segment_outputs.items[i].global, &outputs[i]));
    }
    TES_TRY(tes_worker_evaluate(execution->worker, step, 1, inputs, outputs));
  }
  for (size_t i = 0; i < step->results.count; i++) {
    scatter(execution, &step->segment_outputs.items[i], outputs[i].data);
  }
  return TES_OK;
}

static tes_status_t evaluate(const tes_execution_t* execution, const tes_step_t* step) {
  if (step->host == TES_HOST_UNKNOWN) {
    if (execution->options.mode != TES_MACHINE_SIMULATE) return TES_OK;
    return tes_fail(diag_of(execution), TES_INCONCLUSIVE, step->loc,
                    "kernels under host control flow are simulated only if its course is fixed, "
                    "and short enough to unroll; these can still be verified");
  }
  for (size_t i = 0; i < step->operands.count + step->results.count; i++) {
    if (!has_values(execution, tes_step_value(step, i))) return TES_OK;  // nothing needs them
  }
  if (step->host == TES_HOST_DEVICE_SEGMENT) return evaluate_on_devices(execution, step);
  if (step->host != TES_HOST_COPY) return evaluate_globally(execution, step);
  fill_parts(execution, step->results.items[0], step->operands.items[0], NULL);
  return TES_OK;
}

// By device, what a segment reads of its part of an operand; NULL for all of it.
static const tes_bounds_t* used_parts(const tes_execution_t* execution, const tes_step_t* step,
                                      const tes_port_t* port) {
  if (!port->used) return NULL;
  const tes_shape_t* part = &program_of(execution)->values.items[port->value].shape;
  tes_bounds_t* boxes =
      TES_NEW_ARRAY(diag_of(execution)->arena, tes_bounds_t, execution->options.devices);
  for (int device = 0; device < execution->options.devices; device++) {
    int64_t offsets[TES_MAX_RANK] = {0};
    if (step->host == TES_HOST_SEGMENT) {
      tes_port_offsets(port, &program_of(execution)->mesh, device, offsets);
    }
    for (int i = 0; i < part->rank; i++) {
      boxes[device].starts[i] = TES_MAX(port->used->starts[i] - offsets[i], 0);
      boxes[device].ends[i] = TES_MIN(port->used->ends[i] - offsets[i], part->dims[i]);
    }
  }
  return boxes;
}

static tes_status_t run_host(const tes_execution_t* execution, const tes_step_t* step) {
  for (size_t i = 0; i < step->operands.count; i++) {
    const tes_port_t* port = &step->segment_inputs.items[i];
    TES_TRY(tes_machine_buffer_read(execution->machine, execution->buffers[port->value],
                                    &program_of(execution)->values.items[port->value].shape,
                                    used_parts(execution, step, port), step->loc));
  }
  for (size_t i = 0; i < step->results.count; i++) {
    TES_TRY(tes_machine_buffer_write(execution->machine, execution->buffers[step->results.items[i]],
                                     step->loc));
  }
  return evaluate(execution, step);
}

// --- The program ---------------------------------------------------------------------------------

static tes_status_t run_launch(const tes_execution_t* execution, const tes_step_t* step,
                               tes_code_t* code) {
  size_t count = step->operands.count + step->results.count;
  tes_machine_buffer_t** buffers =
      TES_NEW_ARRAY(diag_of(execution)->arena, tes_machine_buffer_t*, count);
  for (size_t i = 0; i < count; i++) buffers[i] = execution->buffers[tes_step_value(step, i)];
  return tes_machine_launch(execution->machine, code, buffers);
}

static void provide_input(const tes_execution_t* execution, const tes_port_t* port,
                          void* elements) {
  tes_array_t global = {port->global, elements};
  for (int device = 0; device < execution->options.devices; device++) {
    tes_array_t part = part_of(execution, port->value, device);
    if (!part.data) continue;
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(port, &program_of(execution)->mesh, device, offsets);
    const void* stretch = tes_array_stretch(&global, offsets, &part.shape);
    if (stretch && (uintptr_t)stretch % 4 == 0) {
      tes_machine_buffer_lend(execution->buffers[port->value], device, stretch);
    } else {
      tes_array_extract(&global, offsets, &part);
    }
  }
}

static tes_status_t run_once(const tes_execution_t* execution) {
  const tes_program_t* program = program_of(execution);
  for (size_t i = 0; i < program->inputs.count; i++) {
    provide_input(execution, &program->inputs.items[i], execution->inputs[i].data);
  }
  for (size_t i = 0; i < program->steps.count; i++) {
    const tes_step_t* step = &program->steps.items[i];
    if (step->kind == TES_STEP_LAUNCH) {
      TES_TRY(run_launch(execution, step, execution->flow->codes[i]));
    }
    if (step->kind == TES_STEP_HOST) TES_TRY(run_host(execution, step));
    if (step->kind == TES_STEP_CONSTANT) {
      fill_parts(execution, step->results.items[0], 0, step->constant.data);
    }
  }
  return TES_OK;
}

// What one run of the program made is gone before the next.
static tes_status_t end_results(const tes_execution_t* execution) {
  const tes_program_t* program = program_of(execution);
  for (size_t i = 0; i < program->steps.count; i++) {
    const tes_step_t* step = &program->steps.items[i];
    for (size_t k = 0; k < step->results.count && step->kind != TES_STEP_CONSTANT; k++) {
      int value = step->results.items[k];
      if (execution->flow->memory[value] != value) continue;
      TES_TRY(tes_machine_buffer_end(execution->machine, execution->buffers[value]));
    }
  }
  return TES_OK;
}

tes_status_t tes_execution_run(tes_execution_t* execution, int launches) {
  execution->options.chip = execution->flow->unit->source->chip;
  execution->options.devices = tes_mesh_devices(&program_of(execution)->mesh);
  execution->machine = tes_machine_create(diag_of(execution), &execution->options);
  TES_TRY(create_buffers(execution));
  for (int launch = 0; launch < launches; launch++) {
    if (launch > 0) TES_TRY(end_results(execution));
    TES_TRY(run_once(execution));
  }
  return tes_machine_finish(execution->machine);
}

void tes_execution_destroy(tes_execution_t* execution) { tes_machine_destroy(execution->machine); }
