// Three walks over the steps: find the buffers and their last uses; find until which launch a DMA
// may use each; and copy the launches, with the arguments that keep them in order and that keep
// the buffers alive.

#include "src/tpu/sequence.h"

#include "src/expand/function.h"
#include "src/tpu/view.h"

// One memory, which passes from value to value through the launches that write it.
typedef struct {
  tes_argument_t argument;
  int value;        // its latest, in the copy
  size_t last_use;  // the last step that takes it
  // The last step until which a DMA from an earlier launch may read it, or write it; else 0.
  size_t read_until;
  size_t written_until;
} buffer_t;

typedef struct {
  tes_ir_t* ir;
  const tes_chip_t* chip;
  const tes_program_t* program;
  tes_program_t* copy;
  buffer_t** buffer_of;  // by value of `program`
  TES_VEC(buffer_t*) buffers;
} sequencer_t;

static void find_buffers(sequencer_t* sequencer) {
  tes_arena_t* arena = sequencer->ir->arena;
  sequencer->buffer_of = TES_NEW_ARRAY(arena, buffer_t*, sequencer->program->values.count);
  for (size_t i = 0; i < sequencer->program->steps.count; i++) {
    const tes_step_t* step = &sequencer->program->steps.items[i];
    for (int k = 0; step->kernel && k < tes_kernel_buffer_count(step->kernel); k++) {
      const tes_argument_t* argument = &step->kernel->arguments[k];
      buffer_t** buffer = &sequencer->buffer_of[tes_step_value(step, (size_t)k)];
      if (argument->alias >= 0) {
        *buffer = sequencer->buffer_of[tes_step_value(step, (size_t)argument->alias)];
      }
      if (!*buffer) {
        *buffer = TES_NEW(arena, buffer_t);
        **buffer = (buffer_t){*argument, .value = tes_step_value(step, (size_t)k)};
        TES_PUSH(arena, &sequencer->buffers, *buffer);
      }
      (*buffer)->last_use = i;
    }
  }
}

static void note_flights(const sequencer_t* sequencer, size_t index) {
  const tes_step_t* step = &sequencer->program->steps.items[index];
  const tes_argument_t* arguments = step->kernel->arguments;
  size_t until = index;
  for (int k = 0; k < tes_kernel_buffer_count(step->kernel); k++) {
    if (arguments[k].space != TES_SPACE_SEMAPHORE) continue;
    until = TES_MAX(until, sequencer->buffer_of[tes_step_value(step, (size_t)k)]->last_use);
  }
  for (int k = 0; until > index && k < tes_kernel_buffer_count(step->kernel); k++) {
    buffer_t* buffer = sequencer->buffer_of[tes_step_value(step, (size_t)k)];
    if (arguments[k].is_read_in_flight) buffer->read_until = TES_MAX(buffer->read_until, until);
    if (arguments[k].is_written_in_flight) {
      buffer->written_until = TES_MAX(buffer->written_until, until);
    }
  }
}

static bool is_in_flight(const buffer_t* buffer) {
  return buffer->read_until || buffer->written_until;
}

static tes_status_t find_flights(const sequencer_t* sequencer) {
  for (size_t i = 0; i < sequencer->program->steps.count; i++) {
    if (sequencer->program->steps.items[i].kernel) note_flights(sequencer, i);
  }
  for (size_t i = 0; i < sequencer->buffers.count && !tes_tpu_keeps_vmem(sequencer->chip); i++) {
    const tes_argument_t* argument = &sequencer->buffers.items[i]->argument;
    if (argument->space != TES_SPACE_VMEM || !is_in_flight(sequencer->buffers.items[i])) continue;
    return tes_error(sequencer->ir->diag, argument->loc,
                     "a copy may use '%s' between two kernels, where %s keeps nothing in VMEM",
                     argument->name, sequencer->chip->name);
  }
  return TES_OK;
}

// --- The copy ------------------------------------------------------------------------------------

// Adds an argument to a launch, as its last input or its last output.
static void add_argument(const sequencer_t* sequencer, tes_step_t* step, tes_argument_t argument,
                         int value, bool is_output) {
  tes_ir_t* ir = sequencer->ir;
  tes_kernel_t* kernel = step->kernel;
  int count = tes_kernel_argument_count(kernel);
  int place = is_output ? tes_kernel_buffer_count(kernel) : kernel->input_count;
  tes_argument_t* arguments = TES_NEW_ARRAY(ir->arena, tes_argument_t, count + 1);
  for (int i = 0; i < count; i++) arguments[i + (i >= place)] = kernel->arguments[i];
  arguments[place] = argument;
  kernel->arguments = arguments;
  ++*(is_output ? &kernel->output_count : &kernel->input_count);
  TES_PUSH(ir->arena, is_output ? &step->results : &step->operands, value);
  mlirBlockInsertArgument(tes_op_block(kernel->function, 0), place,
                          tes_memref_type(ir, &argument.shape, argument.space),
                          tes_ir_location(ir, kernel->loc));
  tes_function_retype(ir, kernel->function);
}

static int add_result(const sequencer_t* sequencer, tes_step_t* step, tes_argument_t argument) {
  tes_value_t value = {argument.name, argument.shape, argument.space};
  int id = tes_program_add_value(sequencer->ir->arena, sequencer->copy, value);
  add_argument(sequencer, step, argument, id, true);
  return id;
}

static int place_of(const tes_value_ids_t* ids, int value) {
  for (size_t i = 0; i < ids->count; i++) {
    if (ids->items[i] == value) return (int)i;
  }
  return -1;
}

// The launch takes the latest values of its buffers, and has a kernel that can be changed.
static tes_step_t copy_launch(const sequencer_t* sequencer, const tes_step_t* original) {
  tes_arena_t* arena = sequencer->ir->arena;
  tes_step_t step = {TES_STEP_LAUNCH, original->loc, .kernel = TES_NEW(arena, tes_kernel_t)};
  tes_kernel_t* kernel = step.kernel;
  *kernel = *original->kernel;
  kernel->module = tes_ir_module_clone(sequencer->ir, kernel->module);
  kernel->function = mlirBlockGetFirstOperation(mlirModuleGetBody(kernel->module));
  kernel->arguments = TES_NEW_ARRAY(arena, tes_argument_t, tes_kernel_argument_count(kernel));
  for (int i = 0; i < tes_kernel_argument_count(kernel); i++) {
    kernel->arguments[i] = original->kernel->arguments[i];
    if (i >= tes_kernel_buffer_count(kernel)) continue;
    buffer_t* buffer = sequencer->buffer_of[tes_step_value(original, (size_t)i)];
    if (i >= kernel->input_count) buffer->value = tes_step_value(original, (size_t)i);
    TES_PUSH(arena, i < kernel->input_count ? &step.operands : &step.results, buffer->value);
    if (is_in_flight(buffer) && kernel->arguments[i].space == TES_SPACE_ANY) {
      kernel->arguments[i].space = TES_SPACE_HBM;
    }
  }
  return step;
}

// A target is handed on so that nothing reads it before this launch, also in a caller's program.
static void keep_alive(const sequencer_t* sequencer, size_t index, tes_step_t* step,
                       buffer_t* buffer) {
  bool is_target = buffer->written_until == index;
  if (!is_target && buffer->read_until != index) return;
  if (place_of(&step->results, buffer->value) >= 0) return;
  tes_argument_t argument = buffer->argument;
  argument.alias = -1;
  if (argument.space == TES_SPACE_ANY) argument.space = TES_SPACE_HBM;
  if (place_of(&step->operands, buffer->value) < 0) {
    add_argument(sequencer, step, argument, buffer->value, false);
  }
  argument.alias = place_of(&step->operands, buffer->value);
  if (is_target) buffer->value = add_result(sequencer, step, argument);
}

// Orders two launches by a token, unless the later one already takes a result of the earlier.
static void follow(const sequencer_t* sequencer, tes_step_t* earlier, tes_step_t* later) {
  for (size_t i = 0; i < earlier->results.count; i++) {
    if (place_of(&later->operands, earlier->results.items[i]) >= 0) return;
  }
  tes_argument_t token = {.name = "order",
                          .shape = {TES_I32, 1, {TES_TILE_COLUMNS}},
                          .space = TES_SPACE_HBM,
                          .alias = -1};
  add_argument(sequencer, later, token, add_result(sequencer, earlier, token), false);
}

static void copy_steps(const sequencer_t* sequencer) {
  tes_arena_t* arena = sequencer->ir->arena;
  size_t previous = SIZE_MAX;
  for (size_t i = 0; i < sequencer->program->steps.count; i++) {
    tes_step_t step = sequencer->program->steps.items[i];
    if (step.kernel) {
      step = copy_launch(sequencer, &step);
      for (size_t k = 0; previous != SIZE_MAX && k < sequencer->buffers.count; k++) {
        keep_alive(sequencer, i, &step, sequencer->buffers.items[k]);
      }
      if (previous != SIZE_MAX) follow(sequencer, &sequencer->copy->steps.items[previous], &step);
      TES_PUSH(arena, &sequencer->copy->kernels, step.kernel);
      previous = i;
    }
    TES_PUSH(arena, &sequencer->copy->steps, step);
  }
}

tes_status_t tes_tpu_sequence(tes_ir_t* ir, const tes_chip_t* chip, const tes_program_t* program,
                              tes_program_t* out_program) {
  *out_program = (tes_program_t){.name = program->name,
                                 .mesh = program->mesh,
                                 .params = program->params,
                                 .inputs = program->inputs};
  for (size_t i = 0; i < program->values.count; i++) {
    tes_program_add_value(ir->arena, out_program, program->values.items[i]);
  }
  sequencer_t sequencer = {ir, chip, program, .copy = out_program};
  find_buffers(&sequencer);
  TES_TRY(find_flights(&sequencer));
  copy_steps(&sequencer);
  for (size_t i = 0; i < program->outputs.count; i++) {
    tes_port_t port = program->outputs.items[i];
    if (sequencer.buffer_of[port.value]) port.value = sequencer.buffer_of[port.value]->value;
    TES_PUSH(ir->arena, &out_program->outputs, port);
  }
  return TES_OK;
}
