// The ops between launches. Their values are computed only if something needs them, and their
// poison is followed wherever there is some. The host callback does both: this file turns the
// machine's buffers into its request, and its answer into buffers.

#include <string.h>

#include "src/driver/execution/runner.h"
#include "src/symbolic/inputs/formula_values.h"

static const char* const chip_specific[] = {
    [TES_FAMILY_TPU] =
        "a value that the host computes differently on a TPU, such as its random bits",
    [TES_FAMILY_HOPPER] =
        "a value that the host computes differently on a GPU, such as its random bits",
};

static const tes_shape_t* part_shape(const tes_runner_t* run, const tes_port_t* port) {
  return &run->program->values.items[port->value].shape;
}

static tes_array_t part_of(const tes_runner_t* run, const tes_port_t* port,
                           tes_machine_buffer_t* buffer, int device) {
  return (tes_array_t){*part_shape(run, port), tes_machine_buffer_data(buffer, device)};
}

static tes_status_t allocate(const tes_runner_t* run, const tes_shape_t* shape, tes_arena_t* arena,
                             tes_array_t* out_array) {
  *out_array = (tes_array_t){*shape, tes_arena_try_alloc(arena, (size_t)tes_shape_bytes(shape))};
  if (out_array->data) return TES_OK;
  return tes_error(run->diag, TES_NOWHERE, "not enough memory for an array of %s",
                   tes_shape_format(run->diag->arena, shape));
}

tes_status_t tes_runner_gather(const tes_runner_t* run, const tes_port_t* port, tes_arena_t* arena,
                               tes_array_t* out_array) {
  tes_machine_buffer_t* buffer = tes_runner_buffer(run, port->value);
  *out_array = (tes_array_t){port->global, tes_machine_buffer_data(buffer, 0)};
  if (port->split_count == 0) return TES_OK;
  TES_TRY(allocate(run, &port->global, arena, out_array));
  // Where devices should agree, the first one's part stands, as in JAX.
  for (int device = run->devices; device-- > 0;) {
    tes_array_t part = part_of(run, port, buffer, device);
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(port, &run->program->mesh, device, offsets);
    if (part.data) tes_array_insert(out_array, offsets, &part);
  }
  return TES_OK;
}

static void scatter(const tes_runner_t* run, const tes_port_t* port, tes_machine_buffer_t* buffer,
                    void* elements) {
  tes_array_t global = {port->global, elements};
  for (int device = 0; device < run->devices; device++) {
    tes_array_t part = part_of(run, port, buffer, device);
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(port, &run->program->mesh, device, offsets);
    if (part.data) tes_array_extract(&global, offsets, &part);
  }
}

// Whether the devices that should hold the same part of an array do.
static bool replicas_agree(const tes_runner_t* run, const tes_port_t* port, tes_arena_t* arena) {
  tes_machine_buffer_t* buffer = tes_runner_buffer(run, port->value);
  size_t bytes = (size_t)tes_shape_bytes(part_shape(run, port));
  tes_map_t first = {0};  // by offsets
  for (int device = 0; device < run->devices && bytes; device++) {
    int64_t offsets[TES_MAX_RANK];
    tes_port_offsets(port, &run->program->mesh, device, offsets);
    void* data = tes_machine_buffer_data(buffer, device);
    if (!data || !tes_machine_buffer_is_sound(buffer, device, NULL, NULL)) continue;
    tes_map_value_t* same = tes_map_insert(arena, &first, offsets, sizeof offsets);
    if (same->pointer && memcmp(same->pointer, data, bytes) != 0) return false;
    same->pointer = data;
  }
  return true;
}

// --- One step ------------------------------------------------------------------------------------

// One execution of a host op.
typedef struct {
  tes_runner_t* run;
  const tes_step_t* step;
  tes_held_buffer_t** results;
  tes_arena_t* arena;  // lasts for the step
  bool is_global;      // it takes whole arrays, and not each device's part
  bool evaluates;      // its results' values are needed, and its operands have theirs
  bool follows;        // an operand has poison, which must be followed to the results
} task_t;

// Whether all that the op reads of one device's part of an operand is sound.
static bool is_sound(const task_t* task, const tes_port_t* port, int device) {
  const tes_runner_t* run = task->run;
  const tes_shape_t* part = part_shape(run, port);
  int64_t offsets[TES_MAX_RANK] = {0};
  if (task->is_global) tes_port_offsets(port, &run->program->mesh, device, offsets);
  tes_bounds_t box = {0};
  for (int i = 0; port->used && i < part->rank; i++) {
    box.starts[i] = TES_MAX(port->used->starts[i] - offsets[i], 0);
    box.ends[i] = TES_MIN(port->used->ends[i] - offsets[i], part->dims[i]);
  }
  return tes_machine_buffer_is_sound(tes_runner_buffer(run, port->value), device, part,
                                     port->used ? &box : NULL);
}

static bool has_poison_to_follow(const task_t* task) {
  const tes_ports_t* ports = &task->step->segment_inputs;
  if (!tes_machine_buffer_is_marked(task->results[0]->buffer)) return false;
  for (size_t i = 0; i < ports->count; i++) {
    for (int device = 0; device < task->run->devices; device++) {
      if (!tes_runner_is_present(task->run, device)) continue;
      if (!is_sound(task, &ports->items[i], device)) return true;
    }
  }
  return false;
}

static tes_host_array_t describe(const task_t* task, const tes_port_t* port) {
  const tes_runner_t* run = task->run;
  tes_host_array_t array = {
      .shape = task->is_global ? port->global : *part_shape(run, port),
      .part = *part_shape(run, port),
      .offsets = TES_NEW_ARRAY(task->arena, tes_host_offsets_t, run->devices),
      .marks = TES_NEW_ARRAY(task->arena, tes_marks_t, run->devices),
  };
  for (int device = 0; device < run->devices && task->is_global; device++) {
    tes_port_offsets(port, &run->program->mesh, device, array.offsets[device]);
  }
  return array;
}

// Which copy of a replicated array XLA takes is not known, so a proof needs them all to agree.
static tes_status_t gather_values(const task_t* task, const tes_port_t* port, void** out_data) {
  const tes_runner_t* run = task->run;
  if (run->trace && !replicas_agree(run, port, task->arena)) {
    return tes_machine_stop(
        run->machine, TES_VERDICT_INCONCLUSIVE, &task->step->loc,
        tes_format(task->arena,
                   "control depends on %s, which should be replicated, but differs between devices",
                   run->program->values.items[port->value].name));
  }
  tes_array_t whole;
  TES_TRY(tes_runner_gather(run, port, task->arena, &whole));
  *out_data = whole.data;
  return TES_OK;
}

// The callback runs every replica, so one that is not here takes the operands of one that is.
static int stand_in(const tes_runner_t* run, int device) {
  while (!tes_runner_is_present(run, device)) device = (device + 1) % run->devices;
  return device;
}

static tes_status_t prepare_input(const task_t* task, const tes_port_t* port,
                                  tes_host_array_t* out_array) {
  const tes_runner_t* run = task->run;
  tes_machine_buffer_t* buffer = tes_runner_buffer(run, port->value);
  *out_array = describe(task, port);
  for (int device = 0; device < run->devices && task->follows; device++) {
    out_array->marks[device] = tes_machine_buffer_marks(run->machine, buffer, stand_in(run, device),
                                                        &task->step->loc, task->arena);
  }
  if (!tes_machine_buffer_has_values(buffer) || task->step->host == TES_HOST_RESHARD) return TES_OK;
  out_array->values = TES_NEW_ARRAY(task->arena, void*, run->devices);
  if (task->is_global) return gather_values(task, port, out_array->values);
  for (int device = 0; device < run->devices; device++) {
    out_array->values[device] = tes_machine_buffer_data(buffer, stand_in(run, device));
  }
  return TES_OK;
}

static tes_status_t prepare_output(const task_t* task, size_t index, tes_host_array_t* out_array) {
  *out_array = describe(task, &task->step->segment_outputs.items[index]);
  if (!task->evaluates) return TES_OK;
  tes_machine_buffer_t* buffer = task->results[index]->buffer;
  out_array->values = TES_NEW_ARRAY(task->arena, void*, task->run->devices);
  for (int device = 0; device < (task->is_global ? 1 : task->run->devices); device++) {
    tes_array_t array = {.data = task->is_global ? NULL : tes_machine_buffer_data(buffer, device)};
    if (!array.data) TES_TRY(allocate(task->run, &out_array->shape, task->arena, &array));
    out_array->values[device] = array.data;
  }
  return TES_OK;
}

// Gives the devices their parts of the results, and wishes for the operands that were missed.
static tes_status_t take_answer(const task_t* task, const tes_host_request_t* request) {
  tes_runner_t* run = task->run;
  const tes_step_t* step = task->step;
  if (request->follows_nans) tes_runner_name_nans(run, step, request);
  for (size_t i = 0; i < step->results.count; i++) {
    tes_machine_buffer_t* buffer = task->results[i]->buffer;
    const tes_host_array_t* output = &request->outputs[i];
    if (task->is_global && output->values) {
      scatter(run, &step->segment_outputs.items[i], buffer, output->values[0]);
    }
    for (int device = 0; device < run->devices; device++) {
      TES_TRY(tes_machine_buffer_set_marks(run->machine, buffer, device, output->marks[device],
                                           &step->loc));
    }
    TES_TRY(tes_runner_claim_nans(run, buffer, &step->loc, "this gives a NaN"));
  }
  for (size_t i = 0; i < step->operands.count; i++) {
    const tes_loc_t** wish = &run->wishes[step->operands.items[i]];
    if (!request->inputs[i].was_missed || *wish) continue;
    *wish = &step->loc;
    run->has_new_wish = true;
  }
  return TES_OK;
}

static tes_status_t ask_host(const task_t* task) {
  const tes_runner_t* run = task->run;
  const tes_step_t* step = task->step;
  const tes_host_callback_t* host = &run->execution->host;
  if (!host->answer) {
    return tes_fail(run->diag, TES_INCONCLUSIVE, step->loc,
                    "this is computed outside the kernels, and there is no host callback to do it");
  }
  tes_host_request_t request = {
      .loc = step->loc,
      .stablehlo = step->segment,
      .devices = run->devices,
      .replicas = task->is_global ? 1 : run->devices,
      .evaluates = task->evaluates,
      .follows_nans = run->execution->options.follows_nans,
      .inputs = TES_NEW_ARRAY(task->arena, tes_host_array_t, step->operands.count),
      .input_count = step->operands.count,
      .outputs = TES_NEW_ARRAY(task->arena, tes_host_array_t, step->results.count),
      .output_count = step->results.count,
      .arena = task->arena,
  };
  if (run->trace) {
    const char* what = chip_specific[run->execution->options.chip->family];
    request.unknown = tes_machine_unknown_mark(run->machine, &step->loc, what);
  }
  for (size_t i = 0; i < step->operands.count; i++) {
    TES_TRY(prepare_input(task, &step->segment_inputs.items[i], &request.inputs[i]));
  }
  for (size_t i = 0; i < step->results.count; i++) {
    TES_TRY(prepare_output(task, i, &request.outputs[i]));
  }
  TES_TRY(host->answer(host->context, run->diag, &request));
  return take_answer(task, &request);
}

// A proof of one device spares itself the host's process where the step's formula can be computed.
static bool compute_by_formula(const task_t* task) {
  const tes_runner_t* run = task->run;
  const tes_step_t* step = task->step;
  if (!step->formula || !run->trace || run->devices > 1 || task->follows) return false;
  const void** operands = TES_NEW_ARRAY(task->arena, const void*, step->operands.count);
  for (size_t i = 0; i < step->operands.count; i++) {
    operands[i] = tes_machine_buffer_data(tes_runner_buffer(run, step->operands.items[i]), 0);
  }
  void** results = TES_NEW_ARRAY(task->arena, void*, step->results.count);
  for (size_t i = 0; i < step->results.count; i++) {
    results[i] = tes_machine_buffer_data(task->results[i]->buffer, 0);
    if (!results[i]) return false;
  }
  return tes_formula_compute(step->formula, operands, results);
}

// A reshard only moves values, which is done here. Its marks still go through the callback.
static tes_status_t compute(task_t* task) {
  const tes_step_t* step = task->step;
  task->follows = has_poison_to_follow(task);
  if (task->evaluates && step->host == TES_HOST_RESHARD) {
    void* elements = NULL;
    TES_TRY(gather_values(task, &step->segment_inputs.items[0], &elements));
    if (elements) {
      scatter(task->run, &step->segment_outputs.items[0], task->results[0]->buffer, elements);
    }
    task->evaluates = false;
  }
  if (task->evaluates && compute_by_formula(task)) return TES_OK;
  return task->evaluates || task->follows ? ask_host(task) : TES_OK;
}

// NULL if the step can be run where the devices now are.
static const char* find_refusal(const tes_runner_t* run, const tes_step_t* step) {
  if (step->host == TES_HOST_UNKNOWN && !run->trace) {
    return "this exported program lacks the host's control flow; export it again to simulate "
           "it";
  }
  for (size_t i = 0; i < step->operands.count && step->host != TES_HOST_COPY; i++) {
    if (tes_machine_buffer_has_semaphores(tes_runner_buffer(run, step->operands.items[i]))) {
      return "a host op on semaphores is not modelled";
    }
  }
  bool is_global = step->host == TES_HOST_SEGMENT || step->host == TES_HOST_RESHARD;
  if (run->position.is_present &&
      (is_global || (tes_analysis_doings(run->analysis, step, 1) & TES_DOES_EXCHANGE))) {
    return "only some devices reach this op, and it takes all of them";
  }
  return NULL;
}

tes_status_t tes_runner_run_host(tes_runner_t* run, const tes_step_t* step,
                                 tes_held_buffer_t** out_results) {
  const char* refusal = find_refusal(run, step);
  if (refusal) return tes_machine_stop(run->machine, TES_VERDICT_INCONCLUSIVE, &step->loc, refusal);
  bool is_computable = step->host != TES_HOST_UNKNOWN;
  for (size_t i = 0; i < step->operands.count; i++) {
    is_computable &= tes_machine_buffer_has_values(tes_runner_buffer(run, step->operands.items[i]));
  }
  task_t task = {run, step, out_results, .is_global = step->host != TES_HOST_DEVICE_SEGMENT};
  for (size_t i = 0; i < step->results.count; i++) {
    TES_TRY(tes_runner_allocate_result(run, step, i, is_computable, &out_results[i]));
    task.evaluates |= is_computable && tes_machine_buffer_data(out_results[i]->buffer, 0);
  }
  if (step->host == TES_HOST_COPY) {
    return tes_machine_buffer_copy(run->machine, out_results[0]->buffer,
                                   tes_runner_buffer(run, step->operands.items[0]), &step->loc);
  }
  for (size_t i = 0; i < step->operands.count; i++) {
    tes_machine_buffer_read(run->machine, tes_runner_buffer(run, step->operands.items[i]),
                            step->loc);
  }
  for (size_t i = 0; i < step->results.count; i++) {
    tes_machine_buffer_write(run->machine, out_results[i]->buffer, step->loc);
  }
  if (step->results.count == 0) return TES_OK;
  task.arena = tes_arena_create();
  tes_status_t status = compute(&task);
  tes_arena_destroy(task.arena);
  return status;
}
