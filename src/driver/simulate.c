#include "src/driver/simulate.h"

#include "src/base/npy.h"
#include "src/driver/execution/execution.h"
#include "src/driver/gpu_run.h"
#include "src/hopper/hopper.h"
#include "src/hopper/launch.h"

static tes_status_t write_outputs(const tes_execution_t* execution, const char* directory) {
  const tes_unit_t* unit = execution->analysis->unit;
  const tes_ports_t* ports = &unit->program.outputs;
  tes_array_t* outputs = TES_NEW_ARRAY(unit->diag->arena, tes_array_t, ports->count);
  for (size_t i = 0; i < ports->count; i++) {
    TES_TRY(tes_execution_gather(execution, &ports->items[i], &outputs[i]));
  }
  return tes_npy_write_all(unit->diag, directory, "out", outputs, ports->count);
}

static tes_status_t run_on_machine(const tes_unit_t* unit, const tes_run_options_t* options,
                                   const tes_array_t* inputs) {
  tes_analysis_t analysis;
  TES_TRY(tes_analysis_create(unit, &analysis));
  tes_worker_t worker = {.diag = unit->diag, .devices = tes_mesh_devices(&unit->program.mesh)};
  tes_execution_t execution = {
      .analysis = &analysis,
      .worker = &worker,
      .options = {.max_steps = options->max_steps, .max_memory_bytes = options->max_memory},
      .inputs = inputs,
  };
  tes_status_t status = tes_execution_run(&execution, 1);
  if (status == TES_OK) status = write_outputs(&execution, options->directory);
  tes_execution_destroy(&execution);
  tes_worker_stop(&worker);
  return status;
}

static tes_status_t assemble(const tes_unit_t* unit, const void** out_cubin) {
  tes_files_t files = {0};
  TES_TRY(tes_unit_compile(unit, &files));
  for (size_t i = 0; i < files.count; i++) {
    if (tes_ends_with(files.items[i].name, ".cubin")) *out_cubin = files.items[i].contents.data;
  }
  return TES_OK;
}

static tes_status_t describe_launch(const tes_unit_t* unit, tes_gpu_launch_t* out_launch) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_kernel_t* kernel = unit->program.kernels.items[0];
  tes_hopper_binary_t binary;
  TES_TRY(tes_hopper_lower(unit->ir, unit->source->chip, kernel, &binary));
  tes_gpu_buffer_t* buffers =
      TES_NEW_ARRAY(arena, tes_gpu_buffer_t, tes_kernel_buffer_count(kernel));
  for (int i = 0; i < tes_kernel_buffer_count(kernel); i++) {
    const tes_argument_t* argument = &kernel->arguments[i];
    bool is_input = i < kernel->input_count;
    buffers[i] = (tes_gpu_buffer_t){is_input, argument->shape, is_input ? -1 : argument->alias};
  }
  *out_launch = (tes_gpu_launch_t){.kernel = tes_hopper_launch_describe(arena, binary.launch),
                                   .buffers = buffers};
  out_launch->kernel.ptx = binary.ptx;
  return TES_OK;
}

static tes_status_t run_through_launcher(const tes_unit_t* unit, const tes_run_options_t* options,
                                         const tes_array_t* inputs) {
  if (unit->source->chip->family != TES_FAMILY_HOPPER) {
    return tes_error(unit->diag, TES_NOWHERE,
                     "the emulator and the card are for GPUs, and %s is none",
                     unit->source->chip->name);
  }
  bool on_card = options->place == TES_RUN_ON_CARD;
  const void* cubin = NULL;
  if (on_card) TES_TRY(assemble(unit, &cubin));
  tes_gpu_launch_t launch;
  TES_TRY(describe_launch(unit, &launch));
  launch.on_card = on_card;
  launch.kernel.cubin = cubin;
  tes_array_t* outputs = NULL;
  size_t count = 0;
  TES_TRY(tes_gpu_run(unit->diag, &launch, inputs, unit->program.inputs.count, &outputs, &count));
  return tes_npy_write_all(unit->diag, options->directory, "out", outputs, count);
}

tes_status_t tes_unit_run(const tes_unit_t* unit, const tes_run_options_t* options) {
  const tes_program_t* program = &unit->program;
  tes_array_t* inputs = NULL;
  TES_TRY(tes_unit_read_inputs(unit, options->input_paths, &inputs));
  for (size_t i = 0; i < program->inputs.count; i++) {
    if (inputs[i].data) continue;
    return tes_error(unit->diag, TES_IN_FILE(unit->source->path),
                     "input %zu (%s: %s) has no values; give each input with --in", i,
                     program->values.items[program->inputs.items[i].value].name,
                     tes_shape_format(unit->diag->arena, &inputs[i].shape));
  }
  if (options->place == TES_RUN_ON_MACHINE) return run_on_machine(unit, options, inputs);
  return run_through_launcher(unit, options, inputs);
}
