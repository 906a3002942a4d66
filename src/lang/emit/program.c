// The entry point's mesh and ports, and the ways in which a program launches a kernel.

#include <string.h>

#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"

static const char* const program_options[] = {[TES_OPTION_DEVICES] = "devices", NULL};

static bool read_mesh(tes_emitter_t* e, tes_arguments_t* options, tes_mesh_t* out_mesh) {
  *out_mesh = (tes_mesh_t){0};
  if (!tes_argument_given(options, TES_OPTION_DEVICES)) return true;
  e->loc = options->locs[TES_OPTION_DEVICES];
  tes_shape_t shape = {0};
  if (!tes_emit_append_dims(e, &shape, options->values[TES_OPTION_DEVICES])) return false;
  if (shape.rank > TES_MAX_MESH_RANK || tes_shape_elements(&shape) > TES_MAX_DEVICES) {
    tes_emit_error(
        e, "a mesh of %lld devices on %d axes is over the limit of %d devices or %d axes",
        (long long)tes_shape_elements(&shape), shape.rank, TES_MAX_DEVICES, TES_MAX_MESH_RANK);
    return false;
  }
  out_mesh->rank = shape.rank;
  for (int i = 0; i < shape.rank; i++) out_mesh->dims[i] = (int)shape.dims[i];
  return true;
}

static bool set_mesh(tes_emitter_t* e, tes_arguments_t* options) {
  if (!read_mesh(e, options, &e->program->mesh)) return false;
  int devices = tes_mesh_devices(&e->program->mesh);
  if (devices > 1 && !tes_emit_is_tpu(e)) {
    tes_emit_error(e, "a kernel for %s runs on one device, not %d", e->chip->name, devices);
  } else if (e->requested_devices > 0 && e->requested_devices != devices) {
    tes_emit_error(
        e, "--devices is %d, but this runs on %d; to follow it, write devices target.devices",
        e->requested_devices, devices);
  }
  return true;
}

static bool check_same_array(tes_emitter_t* e, const tes_declaration_t* declared,
                             tes_term_t given) {
  const tes_argument_t* argument = &declared->argument;
  if (!tes_shape_equal(&argument->shape, &given.shape)) {
    tes_emit_error(e, "'%s' is %s, but '%s' is %s", argument->name,
                   tes_term_type_name(e->arena, &argument->shape), given.ref.name,
                   tes_term_type_name(e->arena, &given.shape));
    return false;
  }
  if (!declared->states_space || argument->space == given.space) return true;
  tes_emit_error(e, "'%s' is in %s, but '%s' is in %s", argument->name,
                 tes_space_name(argument->space), given.ref.name, tes_space_name(given.space));
  return false;
}

static tes_term_t as_input(tes_term_t ref) {
  if (!tes_is_sync_type(ref.shape.dtype)) {
    ref.ref.read_only = "an input and cannot be written; write to an output that 'aliases' it";
  }
  return ref;
}

// One argument of the entry point.
typedef struct {
  tes_buffer_t* buffer;  // NULL after an error
  bool replicated;
  bool is_aliased;
} port_t;

static tes_buffer_t* alias_input(tes_emitter_t* e, const tes_declaration_t* output, port_t* inputs,
                                 size_t input_count, port_t* port) {
  port_t* input = inputs;
  while (input < inputs + input_count && input->buffer != output->alias.ref.buffer) input++;
  if (input == inputs + input_count || input->is_aliased) {
    tes_emit_error(e, "'%s' must alias an input that no other output does", output->argument.name);
    return NULL;
  }
  if (!check_same_array(e, output, output->alias)) return NULL;
  if (output->replicated && !input->replicated) {
    tes_emit_error(e, "'%s' is replicated, but '%s' is not", output->argument.name,
                   output->alias.ref.name);
  }
  input->is_aliased = true;
  port->replicated = input->replicated;
  input->buffer->as_output.name = output->argument.name;
  input->buffer->as_output.loc = output->argument.loc;
  return input->buffer;
}

// One parameter of the file's entry point, which callers see as an input or an output.
static tes_term_t declare_port(tes_emitter_t* e, const tes_routine_t* entry, port_t* ports,
                               size_t i) {
  bool is_input = i < entry->input_count;
  tes_declaration_t declared;
  if (!tes_emit_declaration(e, &entry->parameters.items[i],
                            is_input ? TES_DECLARES_INPUT : TES_DECLARES_OUTPUT, &declared)) {
    return TES_ERROR_TERM;
  }
  const char* name = declared.argument.name;
  if (tes_is_sync_type(declared.argument.shape.dtype)) {
    return tes_emit_error(e, "a caller passes only arrays; declare '%s' as scratch", name);
  }
  port_t* port = &ports[i];
  port->replicated = declared.replicated;
  port->buffer = declared.alias.kind == TES_TERM_REF
                     ? alias_input(e, &declared, ports, entry->input_count, port)
                     : tes_buffer_create(e, declared.argument);
  if (!port->buffer) return TES_ERROR_TERM;
  if (!is_input) return tes_buffer_term(port->buffer, name);
  tes_buffer_renew(e, port->buffer, name);
  TES_PUSH(e->arena, &e->program->inputs,
           tes_program_port(e->program, port->buffer->value, port->replicated));
  return as_input(tes_buffer_term(port->buffer, name));
}

static void add_output(tes_emitter_t* e, const tes_definition_t* binding, const port_t* port) {
  int value = port->buffer->value;
  if (value < 0 && e->for_verifier) {  // its only writes were skipped
    value = tes_buffer_allocate(e, port->buffer->as_output)->value;
  }
  if (value < 0) {
    e->loc = binding->symbol.loc;
    tes_emit_error(e, "no kernel writes the output '%s'", binding->symbol.name);
    return;
  }
  TES_PUSH(e->arena, &e->program->outputs, tes_program_port(e->program, value, port->replicated));
}

void tes_emit_entry(tes_emitter_t* e, const tes_routine_t* entry) {
  e->loc = TES_NOWHERE;
  tes_frame_t* frame = tes_emit_frame(e, entry);
  if (!frame) return;
  e->frame = frame;
  e->program->name = entry->symbol.name;
  e->loc = entry->symbol.loc;
  bool is_kernel = entry->kind == TES_ROUTINE_KERNEL;
  tes_arguments_t* options = is_kernel ? tes_emit_kernel_options(e, entry)
                                       : tes_emit_options(e, entry->options, program_options);
  if (!set_mesh(e, options)) return;
  size_t count = entry->parameters.count;
  port_t* ports = TES_NEW_ARRAY(e->arena, port_t, count);
  for (size_t i = 0; i < count; i++) {
    tes_emit_bind(e, &entry->parameters.items[i].symbol, declare_port(e, entry, ports, i));
  }
  tes_emit_requires(e, entry);
  if (is_kernel) {
    tes_emit_launch(e, entry, options, NULL, true);
  } else {
    tes_emit_block(e, entry->body);
  }
  if (e->reporter->errors > 0) return;
  for (size_t i = entry->input_count; i < count; i++) {
    add_output(e, &entry->parameters.items[i], &ports[i]);
  }
}

static bool may_launch(tes_emitter_t* e, const tes_routine_t* kernel) {
  if (kernel->kind == TES_ROUTINE_KERNEL && e->program && !e->kernel) return true;
  if (kernel->kind == TES_ROUTINE_KERNEL) {
    tes_emit_error(e, "only a program can launch the kernel '%s'; for shared code, write a fn",
                   kernel->symbol.name);
  } else {
    tes_emit_error(e, "'%s' is not a kernel, so it cannot be launched", kernel->symbol.name);
  }
  return false;
}

static void launch(tes_emitter_t* e, const tes_routine_t* kernel, tes_prefetch_t* prefetch) {
  tes_arguments_t* options = tes_emit_kernel_options(e, kernel);
  tes_mesh_t mesh;
  if (read_mesh(e, options, &mesh) && mesh.rank > 0 &&
      memcmp(&mesh, &e->program->mesh, sizeof mesh) != 0) {
    tes_emit_error(e, "this mesh of %d devices is not the program's, of %d; 'devices' goes there",
                   tes_mesh_devices(&mesh), tes_mesh_devices(&e->program->mesh));
  }
  tes_emit_launch(e, kernel, options, prefetch, false);
}

void tes_emit_inline_kernel(tes_emitter_t* e, const tes_stmt_t* stmt) {
  if (may_launch(e, stmt->routine)) launch(e, stmt->routine, NULL);
}

// Binds a kernel's parameter to a buffer of the program, which the kernel then knows by the
// parameter's name.
static tes_term_t pass_argument(tes_emitter_t* e, const tes_definition_t* binding, bool is_input,
                                tes_term_t given) {
  tes_declaration_t declared;
  if (!tes_emit_declaration(e, binding, is_input ? TES_DECLARES_INPUT : TES_DECLARES_OUTPUT,
                            &declared)) {
    return TES_ERROR_TERM;
  }
  const char* name = binding->symbol.name;
  if (given.kind != TES_TERM_REF) {
    return tes_emit_mismatch(e, tes_format(e->arena, "'%s'", name), "one of the program's buffers",
                             given);
  }
  if (!check_same_array(e, &declared, given)) return TES_ERROR_TERM;
  if (!is_input && given.ref.read_only) {
    return tes_emit_error(e, "'%s' is an output, but '%s' is %s", name, given.ref.name,
                          given.ref.read_only);
  }
  if (declared.alias.kind == TES_TERM_REF && declared.alias.ref.buffer != given.ref.buffer) {
    return tes_emit_error(e, "'%s' aliases '%s', so both must be given the same buffer", name,
                          declared.alias.ref.name);
  }
  given.ref.name = name;
  return is_input ? as_input(given) : given;
}

tes_term_t tes_emit_kernel_call(tes_emitter_t* e, const tes_routine_t* kernel, tes_term_t arguments,
                                tes_prefetch_t* prefetch) {
  tes_frame_t* frame = may_launch(e, kernel) ? tes_emit_frame(e, kernel) : NULL;
  if (!frame) return TES_ERROR_TERM;
  tes_frame_t* caller = e->frame;
  tes_loc_t loc = e->loc;
  e->frame = frame;
  for (size_t i = 0; i < kernel->parameters.count; i++) {
    const tes_definition_t* binding = &kernel->parameters.items[i];
    tes_emit_bind(e, &binding->symbol,
                  pass_argument(e, binding, i < kernel->input_count, arguments.list.items[i]));
  }
  tes_emit_requires(e, kernel);
  launch(e, kernel, prefetch);
  e->frame = caller;
  e->loc = loc;
  return TES_NO_TERM;
}
