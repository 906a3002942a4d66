// A launch of PTX as a step. An `inout` array is an operand and a result that do not alias: the
// result starts as a copy. So a proof that needs the operand's values does not compute the result.

#include "src/ptx/launch.h"

void tes_ptx_launch_make_step(tes_arena_t* arena, const tes_ptx_launch_t* launch, const char* name,
                              tes_step_t* step) {
  tes_argument_t* arguments =
      TES_NEW_ARRAY(arena, tes_argument_t, launch->operand_count + launch->result_count);
  for (size_t i = 0; i < launch->arrays.count; i++) {
    const tes_ptx_array_t* array = &launch->arrays.items[i];
    tes_argument_t argument = {array->name, step->loc, array->shape, .alias = -1};
    if (array->operand >= 0) arguments[array->operand] = argument;
    if (array->result >= 0) arguments[launch->operand_count + array->result] = argument;
  }
  step->kind = TES_STEP_PTX;
  step->ptx = launch;
  step->kernel = TES_NEW(arena, tes_kernel_t);
  *step->kernel = (tes_kernel_t){.name = name,
                                 .loc = step->loc,
                                 .arguments = arguments,
                                 .input_count = launch->operand_count,
                                 .output_count = launch->result_count,
                                 .collective_id = -1};
}

tes_status_t tes_ptx_read_program(tes_diag_t* diag, const tes_ptx_source_t* source,
                                  tes_program_t* out_program) {
  tes_arena_t* arena = diag->arena;
  tes_ptx_launch_t* launch = NULL;
  tes_status_t status = tes_ptx_launch_read(diag, source, &(tes_ptx_modules_t){0}, &launch);
  if (status == TES_INVALID) return status;
  const tes_ptx_kernel_t* entry = launch->entry;
  *out_program = (tes_program_t){.name = tes_path_stem(arena, source->name)};
  tes_step_t step = {.loc = {.file = source->name, .line = entry ? entry->line : 0}};
  tes_ptx_launch_make_step(arena, launch, entry ? entry->name : out_program->name, &step);
  for (int i = 0; i < tes_kernel_buffer_count(step.kernel); i++) {
    const tes_argument_t* argument = &step.kernel->arguments[i];
    bool is_input = i < launch->operand_count;
    int value = tes_program_add_value(
        arena, out_program, (tes_value_t){.name = argument->name, .shape = argument->shape});
    tes_port_t port = tes_program_port(out_program, value, true);
    if (is_input) port.parameter = argument->name;
    TES_PUSH(arena, is_input ? &step.operands : &step.results, value);
    TES_PUSH(arena, is_input ? &out_program->inputs : &out_program->outputs, port);
  }
  TES_PUSH(arena, &out_program->steps, step);
  return status;
}
