// From a finished body to a kernel's function and the step that launches it.

#include "mlir-c/BuiltinAttributes.h"
#include "src/ir/ops.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/syntax/limits.h"

typedef TES_VEC(tes_argument_t) arguments_t;

static void append(tes_emitter_t* e, arguments_t* arguments, tes_buffer_t* buffer,
                   tes_argument_t argument) {
  argument.no_store = buffer->as_input.no_store;
  buffer->position = (int)arguments->count;
  TES_PUSH(e->arena, arguments, argument);
}

// A buffer that is both input and output ends up with the output's position.
static tes_step_t order_arguments(tes_emitter_t* e, tes_kernel_state_t* state) {
  tes_kernel_t* kernel = state->kernel;
  tes_step_t step = {.kind = TES_STEP_LAUNCH, .loc = kernel->loc, .kernel = kernel};
  arguments_t arguments = {0};
  for (size_t i = 0; i < state->used.count; i++) {
    tes_buffer_t* buffer = state->used.items[i];
    if (buffer->value < 0 || mlirValueIsNull(buffer->argument)) continue;
    append(e, &arguments, buffer, buffer->as_input);
    TES_PUSH(e->arena, &step.operands, buffer->value);
  }
  for (size_t i = 0; i < state->written.count; i++) {
    tes_buffer_t* buffer = state->written.items[i];
    tes_argument_t output = buffer->as_output;
    output.alias = buffer->value < 0 ? -1 : buffer->position;
    append(e, &arguments, buffer, output);
    tes_buffer_renew(e, buffer, output.name);
    TES_PUSH(e->arena, &step.results, buffer->value);
  }
  for (size_t i = 0; i < state->scratch.count; i++) {
    append(e, &arguments, state->scratch.items[i], state->scratch.items[i]->as_input);
  }
  kernel->arguments = arguments.items;
  kernel->input_count = (int)step.operands.count;
  kernel->output_count = (int)step.results.count;
  kernel->scratch_count = (int)state->scratch.count;
  return step;
}

static void set_attributes(tes_emitter_t* e, const tes_kernel_state_t* state) {
  MlirOperation function = state->kernel->function;
  for (size_t i = 0; i < state->attributes.count; i++) {
    tes_attribute_t attribute = state->attributes.items[i];
    mlirOperationSetAttributeByName(function, tes_ref(attribute.name), attribute.value);
  }
  int count = tes_kernel_argument_count(state->kernel);
  MlirAttribute* entries = TES_NEW_ARRAY(e->arena, MlirAttribute, count);
  for (int i = 0; i < count; i++) entries[i] = mlirDictionaryAttrGet(e->ir->context, 0, NULL);
  bool has_any = false;
  for (size_t i = 0; i < state->scratch.count; i++) {
    const tes_buffer_t* buffer = state->scratch.items[i];
    if (mlirAttributeIsNull(buffer->attributes)) continue;
    entries[buffer->position] = buffer->attributes;
    has_any = true;
  }
  if (!has_any) return;
  mlirOperationSetAttributeByName(function, tes_ref("arg_attrs"),
                                  mlirArrayAttrGet(e->ir->context, count, entries));
}

static void redirect(tes_buffers_t buffers, MlirBlock entry) {
  for (size_t i = 0; i < buffers.count; i++) {
    const tes_buffer_t* buffer = buffers.items[i];
    if (mlirValueIsNull(buffer->argument)) continue;
    mlirValueReplaceAllUsesOfWith(buffer->argument, mlirBlockGetArgument(entry, buffer->position));
  }
}

static void build_function(tes_emitter_t* e, const tes_kernel_state_t* state) {
  tes_kernel_t* kernel = state->kernel;
  size_t count = (size_t)tes_kernel_argument_count(kernel);
  MlirType* types = TES_NEW_ARRAY(e->arena, MlirType, count);
  for (size_t i = 0; i < count; i++) {
    types[i] = tes_memref_type(e->ir, &kernel->arguments[i].shape, kernel->arguments[i].space);
  }
  MlirLocation loc = tes_emit_builder(e)->loc;
  kernel->module = tes_ir_module_create(e->ir, loc);
  tes_builder_t top = tes_builder_at_end(e->ir, mlirModuleGetBody(kernel->module), loc);
  tes_builder_t body;
  kernel->function =
      tes_build_function(&top, kernel->name, (tes_types_t){types, count}, TES_NO_TYPES, &body);
  redirect(state->used, body.block);
  redirect(state->scratch, body.block);
  TES_FOR_EACH_OP(op, state->body) {
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(body.block, op);
  }
  tes_build_effect(&body, TES_OP_FUNC_RETURN, TES_NO_VALUES);
}

void tes_emit_finish_kernel(tes_emitter_t* e, tes_kernel_state_t* state) {
  TES_PUSH(e->arena, &e->program->steps, order_arguments(e, state));
  TES_PUSH(e->arena, &e->program->kernels, state->kernel);
  tes_emit_within(e, (int64_t)e->program->steps.count, TES_LIMIT_PROGRAM_STEPS,
                  "the number of a program's launches and buffers");
  for (size_t i = 0; i < state->pipelines.count; i++) {
    tes_emit_describe_windows(e, &state->pipelines.items[i]);
  }
  build_function(e, state);
  set_attributes(e, state);
}
