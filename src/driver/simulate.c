#include "src/driver/simulate.h"

#include <inttypes.h>
#include <string.h>

#include "src/driver/execution/execution.h"
#include "src/driver/gpu_run.h"
#include "src/hopper/hopper.h"
#include "src/hopper/launch.h"

// Destroy the execution whatever this returns.
static tes_status_t execute(const tes_unit_t* unit, const tes_simulation_options_t* options,
                            tes_arrays_t inputs, bool follows_nans,
                            tes_execution_t* out_execution) {
  tes_analysis_t* analysis = TES_NEW(unit->diag->arena, tes_analysis_t);
  *out_execution = (tes_execution_t){
      .analysis = analysis,
      .inputs = inputs.items,
      .host = options->host,
      .place = options->place,
      .ptxas = options->ptxas,
      .card_seconds = options->card_seconds,
      .options = {.max_steps = options->max_steps,
                  .max_memory_bytes = options->max_memory,
                  .printer = follows_nans ? (tes_print_callback_t){0} : options->printer,
                  .follows_nans = follows_nans},
  };
  TES_TRY(tes_analysis_create(unit, analysis));
  return tes_execution_run(out_execution, 1);
}

static tes_status_t run_on_machine(const tes_unit_t* unit, const tes_simulation_options_t* options,
                                   tes_arrays_t inputs, tes_simulation_t* simulation) {
  tes_arena_t* arena = unit->diag->arena;
  tes_execution_t* execution = simulation->execution = TES_NEW(arena, tes_execution_t);
  TES_TRY(execute(unit, options, inputs, false, execution));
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
  launch.seconds = options->card_seconds;
  launch.kernel.cubin = cubin;
  return tes_gpu_run(unit->diag, &launch, inputs, out_outputs);
}

// --- NaNs in the outputs -------------------------------------------------------------------------

// "out0[7, 0]"
static const char* name_element(tes_arena_t* arena, size_t output, const tes_shape_t* shape,
                                int64_t element) {
  tes_text_t text = {.arena = arena};
  tes_text_printf(&text, "out%zu", output);
  int64_t stride = tes_shape_elements(shape);
  for (int d = 0; d < shape->rank; d++) {
    stride /= shape->dims[d];
    tes_text_printf(&text, "%s%" PRId64, d ? ", " : "[", element / stride % shape->dims[d]);
  }
  if (shape->rank) tes_text_puts(&text, "]");
  return tes_text_string(&text);
}

static void warn_of_oldest_nan(const tes_unit_t* unit, const tes_execution_t* execution) {
  const tes_ports_t* ports = &unit->program.outputs;
  tes_nan_t oldest = {0};
  size_t output = 0;
  for (size_t i = 0; i < ports->count; i++) {
    tes_nan_t nan = tes_execution_oldest_nan(execution, &ports->items[i]);
    if (nan.age <= oldest.age) continue;
    oldest = nan;
    output = i;
  }
  if (!oldest.age) return;
  tes_loc_t loc = oldest.loc.file ? oldest.loc : TES_IN_FILE(unit->source->path);
  if (loc.line > 0 && loc.column == 0) {  // a Python function's own place
    const char* line = tes_diag_source_line(unit->diag, loc.file, loc.line);
    loc.column = 1 + (line ? (int)strspn(line, " \t") : 0);
  }
  tes_diag_printf(
      unit->diag, TES_SEVERITY_WARNING, loc, "%s; it reaches %s", oldest.text,
      name_element(unit->diag->arena, output, &ports->items[output].global, oldest.element));
}

// What the second run says, the first has said already. It needs more memory, so it alone may fail.
static void explain_nans(const tes_unit_t* unit, const tes_simulation_options_t* options,
                         tes_arrays_t inputs, tes_arrays_t outputs) {
  size_t output = 0;
  while (output < outputs.count && tes_array_find_nan(&outputs.items[output], 0) < 0) output++;
  if (output == outputs.count) return;
  tes_diag_t* diag = unit->diag;
  size_t messages = diag->messages.count;
  tes_execution_t execution;
  tes_status_t status = execute(unit, options, inputs, true, &execution);
  const char* last =
      diag->messages.count > messages ? diag->messages.items[diag->messages.count - 1].text : "";
  tes_diag_rewind(diag, messages);
  if (status == TES_OK) {
    warn_of_oldest_nan(unit, &execution);
  } else {
    tes_diag_printf(diag, TES_SEVERITY_WARNING, TES_IN_FILE(unit->source->path),
                    "out%zu holds a NaN, whose origin could not be found: %s", output, last);
  }
  tes_execution_destroy(&execution);
}

tes_status_t tes_unit_simulate(const tes_unit_t* unit, const tes_simulation_options_t* options,
                               tes_arrays_t inputs, tes_simulation_t* out_simulation) {
  *out_simulation = (tes_simulation_t){0};
  if (unit->purpose != TES_LOAD_TO_RUN) {
    return tes_error(unit->diag, TES_IN_FILE(unit->source->path), "it was not loaded to be run");
  }
  TES_TRY(tes_inputs_complete(unit, inputs, &inputs));
  TES_TRY(tes_inputs_require_values(unit, inputs, "a simulation needs those of every input"));
  // The machine plays the host for another compiler's kernels, wherever they run.
  bool is_foreign =
      unit->source->chip->family == TES_FAMILY_HOPPER && unit->source->kind != TES_SOURCE_TES;
  TES_TRY(options->place == TES_SIMULATE_ON_MACHINE || is_foreign
              ? run_on_machine(unit, options, inputs, out_simulation)
              : run_through_launcher(unit, options, inputs, &out_simulation->outputs));
  if (options->explains_nans && !is_foreign) {
    explain_nans(unit, options, inputs, out_simulation->outputs);
  }
  return TES_OK;
}

tes_status_t tes_require_card(tes_diag_t* diag) {
  tessera_driver_t driver;
  return tes_gpu_open_card(diag, &driver);
}

void tes_simulation_destroy(tes_simulation_t* simulation) {
  if (simulation->execution) tes_execution_destroy(simulation->execution);
}
