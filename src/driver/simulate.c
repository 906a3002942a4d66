#include "src/driver/simulate.h"

#include "src/driver/execution/execution.h"
#include "src/driver/gpu_run.h"
#include "src/hopper/hopper.h"
#include "src/hopper/launch.h"

static tes_status_t run_on_machine(const tes_unit_t* unit, const tes_simulation_options_t* options,
                                   tes_arrays_t inputs, tes_simulation_t* simulation) {
  tes_arena_t* arena = unit->diag->arena;
  tes_analysis_t* analysis = TES_NEW(arena, tes_analysis_t);
  TES_TRY(tes_analysis_create(unit, analysis));
  tes_execution_t* execution = simulation->execution = TES_NEW(arena, tes_execution_t);
  *execution = (tes_execution_t){
      .analysis = analysis,
      .inputs = inputs.items,
      .host = options->host,
      .options = {.max_steps = options->max_steps, .max_memory_bytes = options->max_memory},
  };
  TES_TRY(tes_execution_run(execution, 1));
  for (size_t i = 0; i < unit->program.outputs.count; i++) {
    tes_array_t output;
    TES_TRY(tes_execution_gather(execution, &unit->program.outputs.items[i], &output));
    TES_PUSH(arena, &simulation->outputs, output);
  }
  return TES_OK;
}

static tes_status_t assemble(const tes_unit_t* unit, const char* ptxas, const void** out_cubin) {
  tes_files_t files = {0};
  TES_TRY(tes_unit_compile(unit, ptxas, &files));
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

static tes_status_t run_through_launcher(const tes_unit_t* unit,
                                         const tes_simulation_options_t* options,
                                         tes_arrays_t inputs, tes_arrays_t* out_outputs) {
  if (unit->source->chip->family != TES_FAMILY_HOPPER) {
    return tes_error(unit->diag, TES_NOWHERE,
                     "the emulator and the card are for GPUs, and %s is none",
                     unit->source->chip->name);
  }
  bool on_card = options->place == TES_SIMULATE_ON_CARD;
  const void* cubin = NULL;
  if (on_card) TES_TRY(assemble(unit, options->ptxas, &cubin));
  tes_gpu_launch_t launch;
  TES_TRY(describe_launch(unit, &launch));
  launch.on_card = on_card;
  launch.kernel.cubin = cubin;
  return tes_gpu_run(unit->diag, &launch, inputs, out_outputs);
}

tes_status_t tes_unit_simulate(const tes_unit_t* unit, const tes_simulation_options_t* options,
                               tes_arrays_t inputs, tes_simulation_t* out_simulation) {
  *out_simulation = (tes_simulation_t){0};
  if (unit->purpose != TES_LOAD_TO_RUN) {
    return tes_error(unit->diag, TES_IN_FILE(unit->source->path), "it was not loaded to be run");
  }
  TES_TRY(tes_inputs_complete(unit, inputs, &inputs));
  TES_TRY(tes_inputs_require_values(unit, inputs, "a simulation needs those of every input"));
  return options->place == TES_SIMULATE_ON_MACHINE
             ? run_on_machine(unit, options, inputs, out_simulation)
             : run_through_launcher(unit, options, inputs, &out_simulation->outputs);
}

void tes_simulation_destroy(tes_simulation_t* simulation) {
  if (simulation->execution) tes_execution_destroy(simulation->execution);
}
