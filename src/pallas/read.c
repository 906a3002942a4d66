// Reads an exported program. Nothing in the file is trusted: the steps that come out use only
// values that are defined, in the shapes that they have.

#include <string.h>

#include "src/ir/ops.h"
#include "src/pallas/mosaic.h"
#include "src/pallas/reader.h"

static void read_mesh(tes_reader_t* reader) {
  const json_t* dims = tes_container_list(reader->file, reader->json, "mesh");
  tes_mesh_t* mesh = &reader->program->mesh;
  if (!tes_container_expect(reader->file, json_array_size(dims) <= TES_MAX_MESH_RANK, "mesh")) {
    return;
  }
  for (size_t i = 0; i < json_array_size(dims); i++) {
    int room = TES_MAX_DEVICES / tes_mesh_devices(mesh);
    mesh->dims[mesh->rank++] =
        (int)tes_container_int(reader->file, json_array_get(dims, i), "mesh", 1, room);
  }
}

static void read_values(tes_reader_t* reader) {
  tes_container_t* file = reader->file;
  const json_t* values = tes_container_list(file, reader->json, "values");
  for (size_t i = 0; i < json_array_size(values); i++) {
    const json_t* value = json_array_get(values, i);
    tes_dtype_t dtype = TES_F32;
    bool is_known = tes_dtype_from_name(tes_container_string(file, value, "dtype"), &dtype);
    tes_container_expect(file, is_known && tes_dtype_info(dtype)->numpy, "dtype");
    tes_program_add_value(reader->ir->arena, reader->program,
                          (tes_value_t){.name = tes_container_string(file, value, "name"),
                                        .shape = tes_container_shape(file, value, dtype)});
  }
  reader->states = TES_NEW_ARRAY(reader->ir->arena, tes_value_state_t, json_array_size(values));
}

static void read_splits(tes_reader_t* reader, const json_t* splits, tes_port_t* port) {
  tes_container_t* file = reader->file;
  const tes_mesh_t* mesh = &reader->program->mesh;
  tes_shape_t part = port->global;
  tes_container_expect(file, json_array_size(splits) <= (size_t)mesh->rank, "splits");
  for (size_t i = 0; i < json_array_size(splits) && !file->damage; i++) {
    const json_t* pair = json_array_get(splits, i);
    tes_split_t split = {
        (int)tes_container_int(file, json_array_get(pair, 0), "splits", 0, part.rank - 1),
        (int)tes_container_int(file, json_array_get(pair, 1), "splits", 0, mesh->rank - 1)};
    port->splits[port->split_count++] = split;
    part.dims[split.dim] /= mesh->dims[split.axis];
  }
  const tes_shape_t* own = &reader->program->values.items[port->value].shape;
  part.dtype = own->dtype;
  tes_container_expect(file, tes_shape_equal(&part, own), "splits");
}

tes_ports_t tes_read_ports(tes_reader_t* reader, const json_t* object, const char* key,
                           bool defines) {
  tes_container_t* file = reader->file;
  const json_t* list = tes_container_list(file, object, key);
  tes_ports_t ports = {0};
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t* json = json_array_get(list, i);
    int64_t last = (int64_t)reader->program->values.count - 1;
    tes_port_t port = {
        .value = (int)tes_container_int(file, json_object_get(json, "value"), key, 0, last)};
    if (file->damage) break;
    tes_value_state_t* state = &reader->states[port.value];
    tes_container_expect(file, state->block == (defines ? 0 : reader->block), key);
    state->block = reader->block;
    port.global =
        tes_container_shape(file, json, reader->program->values.items[port.value].shape.dtype);
    read_splits(reader, tes_container_list(file, json, "splits"), &port);
    TES_PUSH(reader->ir->arena, &ports, port);
  }
  return ports;
}

static tes_array_t read_array(tes_container_t* file, const json_t* blob, const char* field,
                              const tes_shape_t* shape) {
  tes_bytes_t bytes = tes_container_blob(file, blob, field);
  tes_container_expect(file, bytes.size == (size_t)tes_shape_bytes(shape), field);
  return (tes_array_t){*shape, (void*)bytes.data};
}

static tes_value_t* value_of(const tes_reader_t* reader, const tes_step_t* step, size_t argument) {
  size_t inputs = step->operands.count;
  int id =
      argument < inputs ? step->operands.items[argument] : step->results.items[argument - inputs];
  return &reader->program->values.items[id];
}

static bool same_size(const tes_value_t* a, const tes_value_t* b) {
  return tes_shape_elements(&a->shape) == tes_shape_elements(&b->shape) &&
         tes_dtype_bits(a->shape.dtype) == tes_dtype_bits(b->shape.dtype);
}

static void read_aliases(tes_reader_t* reader, const json_t* json, const tes_step_t* step) {
  tes_container_t* file = reader->file;
  tes_kernel_t* kernel = step->kernel;
  bool is_for_gpu = reader->chip->family == TES_FAMILY_HOPPER;
  const json_t* aliases = is_for_gpu ? NULL : tes_container_list(file, json, "aliases");
  for (size_t i = 0; i < json_array_size(aliases); i++) {
    const json_t* pair = json_array_get(aliases, i);
    int64_t input =
        tes_container_int(file, json_array_get(pair, 0), "aliases", 0, kernel->input_count - 1);
    int64_t output =
        kernel->input_count +
        tes_container_int(file, json_array_get(pair, 1), "aliases", 0, kernel->output_count - 1);
    if (file->damage) return;
    kernel->arguments[output].alias = (int)input;
    tes_container_expect(
        file,
        same_size(value_of(reader, step, (size_t)input), value_of(reader, step, (size_t)output)),
        "aliases");
  }
}

// A value is called what the first kernel that sees it calls it, or else what the program does.
static void name_value(tes_reader_t* reader, tes_value_t* value, tes_operand_name_t name) {
  if (*value->name) return;
  const json_t* json = json_array_get(json_object_get(reader->json, "values"),
                                      (size_t)(value - reader->program->values.items));
  const char* spelling = json_string_value(json_object_get(json, "spelling"));
  if (name.is_positional && spelling && *spelling) name.wanted = spelling;
  value->name = tes_namer_give(&reader->namer, name.wanted, name.raw);
}

static int owner_count(const tes_kernel_t* part, const tes_argument_t* argument) {
  while (part->core_kind != argument->owner && part->next_part) part = part->next_part;
  return tes_kernel_core_count(part);
}

// Semaphores become semaphores, and what is allocated for several cores' VMEM or SMEM exists on
// each of them.
static void describe_values(tes_reader_t* reader, const tes_step_t* step,
                            const tes_operand_name_t* names) {
  for (size_t i = 0; i < step->operands.count + step->results.count; i++) {
    const tes_argument_t* argument = &step->kernel->arguments[i];
    tes_value_t* value = value_of(reader, step, i);
    name_value(reader, value, names[i]);
    if (argument->space == TES_SPACE_SEMAPHORE) value->shape.dtype = argument->shape.dtype;
    bool is_allocated = reader->states[value - reader->program->values.items].is_allocated;
    bool is_on_core = argument->space == TES_SPACE_VMEM || argument->space == TES_SPACE_SMEM;
    if (argument->space == TES_SPACE_SEMAPHORE || argument->space == TES_SPACE_HOST ||
        (is_on_core && owner_count(step->kernel, argument) > 1 && is_allocated)) {
      value->space = argument->space;
    }
  }
}

static tes_kernel_t* create_kernel(tes_reader_t* reader, const json_t* json,
                                   const tes_step_t* step) {
  tes_kernel_t* kernel = TES_NEW(reader->ir->arena, tes_kernel_t);
  *kernel = (tes_kernel_t){.name = tes_container_string(reader->file, json, "name"),
                           .loc = step->loc,
                           .input_count = (int)step->operands.count,
                           .output_count = (int)step->results.count,
                           .collective_id = -1,
                           .split_is_open = true,
                           .imported = true};
  return kernel;
}

static void read_arguments(tes_reader_t* reader, const json_t* json, const tes_step_t* step) {
  tes_kernel_t* kernel = step->kernel;
  int count = tes_kernel_argument_count(kernel);
  kernel->arguments = TES_NEW_ARRAY(reader->ir->arena, tes_argument_t, count);
  for (int i = 0; i < count; i++) {
    kernel->arguments[i].alias = -1;
    if (i >= tes_kernel_buffer_count(kernel)) continue;
    kernel->arguments[i].shape = value_of(reader, step, (size_t)i)->shape;
  }
  read_aliases(reader, json, step);
}

// Takes one kernel through the steps of mosaic.h. A body that several launches share is read for
// each, but printed once.
static tes_status_t import_kernel(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  tes_ir_t* ir = reader->ir;
  tes_container_t* file = reader->file;
  tes_bytes_t body = tes_container_blob(file, json_object_get(json, "body"), "body");
  tes_kernel_t* kernel = step->kernel = create_kernel(reader, json, step);
  TES_TRY(tes_container_status(file));
  tes_mosaic_t mosaic;
  TES_TRY(tes_mosaic_parse(ir, step->loc, body, &mosaic));
  if (!tes_map_get_by_address(&reader->printed, body.data)) {
    tes_map_put_by_address(ir->arena, &reader->printed, body.data, kernel);
    tes_text_puts(&reader->extras->mosaic,
                  tes_ir_print(ir, mlirModuleGetOperation(mosaic.module), TES_PRINT_GENERIC));
  }
  int operands = kernel->input_count + kernel->output_count;
  tes_container_expect(file, operands == mosaic.dynamic_extents + mosaic.operand_count, "operands");
  kernel->scratch_count = mosaic.scratch_count;
  read_arguments(reader, json, step);
  TES_TRY(tes_container_status(file));
  const tes_operand_name_t* names = tes_namer_name_kernel(&reader->namer, &mosaic, kernel);
  step->loc = kernel->loc;
  TES_TRY(tes_mosaic_configure(ir->diag, json_object_get(json, "config"), kernel));
  TES_TRY(tes_mosaic_resolve_controls(ir, &mosaic));
  tes_mosaic_move_prints(ir, &mosaic);
  TES_TRY(tes_mosaic_build_launch(ir, reader->chip, &mosaic, kernel));
  describe_values(reader, step, names);
  for (tes_kernel_t* part = kernel; part; part = part->next_part) {
    TES_PUSH(ir->arena, &reader->program->kernels, part);
  }
  return TES_OK;
}

// Gives the step a kernel that has only what the launch says of it. Other kernels tell which of its
// buffers are semaphores, and that must pass through its aliases.
static tes_status_t read_refused(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  tes_diag_t* diag = reader->ir->diag;
  tes_kernel_t* kernel = step->kernel = create_kernel(reader, json, step);
  read_arguments(reader, json, step);
  TES_TRY(tes_container_status(reader->file));
  size_t messages = diag->messages.count;
  tes_mosaic_configure(diag, json_object_get(json, "config"), kernel);
  tes_diag_rewind(diag, messages);
  for (int i = kernel->input_count; i < tes_kernel_buffer_count(kernel); i++) {
    int alias = kernel->arguments[i].alias;
    if (alias < 0 ||
        !tes_read_is_alike(kernel->arguments[alias].shape, kernel->arguments[i].shape)) {
      continue;
    }
    tes_value_ids_t result = {&step->results.items[i - kernel->input_count], 1, 1};
    tes_read_bind(reader, &step->operands.items[alias], 1, result);
  }
  return TES_OK;
}

// The exporter gives a launch that it cannot model a `refusal` in place of a body.
static tes_status_t read_launch(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  tes_diag_t* diag = reader->ir->diag;
  size_t first = diag->messages.count;
  step->alone = json_is_true(json_object_get(json, "alone"));
  tes_status_t status = json_object_get(json, "refusal")
                            ? tes_fail(diag, TES_INCONCLUSIVE, step->loc, "%s",
                                       tes_container_string(reader->file, json, "refusal"))
                            : import_kernel(reader, json, step);
  if (status != TES_INCONCLUSIVE) return status;
  TES_TRY(read_refused(reader, json, step));
  TES_PUSH(reader->ir->arena, &reader->extras->refusals,
           tes_refusal_since(diag, first, step->kernel));
  return status;
}

static tes_status_t read_ptx_launch(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  tes_diag_t* diag = reader->ir->diag;
  tes_container_t* file = reader->file;
  const char* name = tes_container_string(file, json, "name");
  tes_ptx_source_t source = {
      .name = tes_format(diag->arena, "%s.ptx", name),
      .text = tes_container_blob(file, json_object_get(json, "ptx"), "ptx"),
      .description_path = file->path,
      .description = json_object_get(json, "launch"),
  };
  TES_TRY(tes_container_status(file));
  size_t first = diag->messages.count;
  tes_ptx_launch_t* launch = NULL;
  tes_status_t status = tes_ptx_launch_read(diag, &source, &reader->ptx_modules, &launch);
  if (status == TES_INVALID) {
    tes_note(diag, step->loc, "in this launch of %s", name);
    return status;
  }
  tes_ptx_launch_make_step(diag->arena, launch, name, step);
  tes_container_expect(file, step->operands.count == (size_t)launch->operand_count, "operands");
  tes_container_expect(file, step->results.count == (size_t)launch->result_count, "results");
  for (int i = 0; i < tes_kernel_buffer_count(step->kernel) && !file->damage; i++) {
    const tes_argument_t* argument = &step->kernel->arguments[i];
    tes_value_t* value = value_of(reader, step, (size_t)i);
    tes_container_expect(file, same_size(value, &(tes_value_t){.shape = argument->shape}),
                         "arrays");
    if (!*value->name) value->name = argument->name;
  }
  TES_TRY(tes_container_status(file));
  if (status == TES_INCONCLUSIVE) {
    TES_PUSH(diag->arena, &reader->extras->refusals, tes_refusal_since(diag, first, step->kernel));
  }
  return status;
}

static void describe_refused_arguments(const tes_reader_t* reader, const tes_steps_t* steps) {
  for (const tes_step_t* step = steps->items; step && step < steps->items + steps->count; step++) {
    for (size_t i = 0; i < step->blocks.count; i++) {
      describe_refused_arguments(reader, &step->blocks.items[i].steps);
    }
    if (step->kind != TES_STEP_LAUNCH || !mlirOperationIsNull(step->kernel->function)) continue;
    for (int i = 0; i < tes_kernel_buffer_count(step->kernel); i++) {
      const tes_value_t* value = value_of(reader, step, (size_t)i);
      tes_argument_t* argument = &step->kernel->arguments[i];
      argument->name = value->name;
      argument->loc = step->loc;
      argument->space = value->space;
    }
  }
}

enum { ANY_NUMBER = -1 };

static const struct step_form_t {
  const char* name;
  tes_step_kind_t kind;
  tes_host_kind_t host;
  int operands;
  int results;
} step_forms[] = {
    {"launch", TES_STEP_LAUNCH, 0, ANY_NUMBER, ANY_NUMBER},
    {"ptx", TES_STEP_PTX, 0, ANY_NUMBER, ANY_NUMBER},
    {"allocate", TES_STEP_ALLOCATE, 0, 0, 1},
    {"view", TES_STEP_VIEW, 0, ANY_NUMBER, 1},
    {"constant", TES_STEP_CONSTANT, 0, 0, 1},
    {"segment", TES_STEP_HOST, TES_HOST_SEGMENT, ANY_NUMBER, ANY_NUMBER},
    {"device_segment", TES_STEP_HOST, TES_HOST_DEVICE_SEGMENT, ANY_NUMBER, ANY_NUMBER},
    {"reshard", TES_STEP_HOST, TES_HOST_RESHARD, 1, 1},
    {"copy", TES_STEP_HOST, TES_HOST_COPY, 1, 1},
    {"branch", TES_STEP_BRANCH, 0, ANY_NUMBER, ANY_NUMBER},
    {"loop", TES_STEP_LOOP, 0, ANY_NUMBER, ANY_NUMBER},
    {"unknown", TES_STEP_HOST, TES_HOST_UNKNOWN, 0, ANY_NUMBER},
};

static bool take_form(const char* name, tes_step_t* step) {
  for (size_t i = 0; i < TES_COUNT(step_forms); i++) {
    const struct step_form_t* form = &step_forms[i];
    if (!tes_streq(name, form->name)) continue;
    step->kind = form->kind;
    step->host = form->host;
    return (form->operands == ANY_NUMBER || form->operands == (int)step->operands.count) &&
           (form->results == ANY_NUMBER || form->results == (int)step->results.count);
  }
  return false;
}

tes_value_ids_t tes_read_ids(tes_arena_t* arena, tes_ports_t ports) {
  tes_value_ids_t ids = {0};
  for (size_t i = 0; i < ports.count; i++) TES_PUSH(arena, &ids, ports.items[i].value);
  return ids;
}

tes_loc_t tes_read_place(tes_container_t* file, const json_t* place) {
  if (json_object_size(place) == 0) return TES_IN_FILE(file->path);
  return (tes_loc_t){
      .file = tes_container_string(file, place, "file"),
      .line = (int)tes_container_int(file, json_object_get(place, "line"), "line", 0, INT32_MAX),
      .column =
          (int)tes_container_int(file, json_object_get(place, "column"), "column", 0, INT32_MAX),
  };
}

static void read_used_part(tes_reader_t* reader, const json_t* json, tes_port_t* port) {
  if (!json_is_object(json)) return;
  tes_container_t* file = reader->file;
  const json_t* starts = tes_container_list(file, json, "starts");
  const json_t* ends = tes_container_list(file, json, "ends");
  tes_bounds_t* box = TES_NEW(reader->ir->arena, tes_bounds_t);
  for (int i = 0; i < port->global.rank; i++) {
    int64_t size = port->global.dims[i];
    box->starts[i] = tes_container_int(file, json_array_get(starts, i), "starts", 0, size);
    box->ends[i] = tes_container_int(file, json_array_get(ends, i), "ends", box->starts[i], size);
  }
  port->used = box;
}

// What a step has besides its operands and results, for the kinds that hold no kernel and no
// blocks.
static void read_details(tes_reader_t* reader, const json_t* json, tes_step_t* step) {
  tes_container_t* file = reader->file;
  bool is_host = step->kind == TES_STEP_HOST;
  if (step->kind == TES_STEP_ALLOCATE) {
    reader->states[step->results.items[0]].is_allocated = true;
  } else if (step->kind == TES_STEP_CONSTANT) {
    step->constant =
        read_array(file, json_object_get(json, "data"), "data", &value_of(reader, step, 0)->shape);
  } else if (step->kind == TES_STEP_VIEW || (is_host && step->host == TES_HOST_COPY)) {
    size_t count = step->operands.count;
    tes_container_expect(
        file, count && same_size(value_of(reader, step, 0), value_of(reader, step, count)),
        "shape");
    if (count > 1) tes_read_bind(reader, step->operands.items, 1, step->results);
  } else if (is_host && step->host == TES_HOST_RESHARD) {
    tes_value_t from = {.shape = step->segment_inputs.items[0].global};
    tes_value_t to = {.shape = step->segment_outputs.items[0].global};
    tes_container_expect(file, same_size(&from, &to), "shape");
  } else if (is_host && step->host != TES_HOST_UNKNOWN) {
    step->segment = tes_container_blob(file, json_object_get(json, "segment"), "segment");
    tes_container_expect(file, step->segment.size > 0, "segment");
    for (size_t i = 0; i < step->segment_inputs.count; i++) {
      read_used_part(reader, json_array_get(json_object_get(json, "used"), i),
                     &step->segment_inputs.items[i]);
    }
    const json_t* places = json_object_get(json, "places");
    for (size_t i = 0; i < json_array_size(places); i++) {
      tes_loc_t place = tes_read_place(file, json_array_get(places, i));
      TES_PUSH(reader->ir->arena, &step->segment_places, place);
    }
    tes_read_segment_formula(reader, json, step);
  }
}

static tes_status_t read_step(tes_reader_t* reader, const json_t* json, tes_steps_t* steps) {
  tes_arena_t* arena = reader->ir->arena;
  tes_container_t* file = reader->file;
  tes_step_t step = {.loc = tes_read_place(file, json_object_get(json, "place"))};
  step.segment_inputs = tes_read_ports(reader, json, "operands", false);
  step.segment_outputs = tes_read_ports(reader, json, "results", true);
  step.operands = tes_read_ids(arena, step.segment_inputs);
  step.results = tes_read_ids(arena, step.segment_outputs);
  tes_container_expect(file, take_form(tes_container_string(file, json, "kind"), &step), "kind");
  bool is_for_gpu = reader->chip->family == TES_FAMILY_HOPPER;
  if (json_object_get(json, "refusal") && step.kind == TES_STEP_PTX) step.kind = TES_STEP_LAUNCH;
  bool is_mosaic = step.kind == TES_STEP_LAUNCH && !json_object_get(json, "refusal");
  tes_container_expect(file, is_for_gpu ? !is_mosaic : step.kind != TES_STEP_PTX, "kind");
  if (!file->damage) read_details(reader, json, &step);
  TES_TRY(tes_container_status(file));
  tes_status_t status = TES_OK;
  if (step.kind == TES_STEP_LAUNCH) status = read_launch(reader, json, &step);
  if (step.kind == TES_STEP_PTX) status = read_ptx_launch(reader, json, &step);
  if (step.kind == TES_STEP_BRANCH || step.kind == TES_STEP_LOOP) {
    status = tes_read_control(reader, json, &step);
  }
  if (status != TES_INVALID) TES_PUSH(arena, steps, step);
  return status;
}

tes_status_t tes_read_steps(tes_reader_t* reader, const json_t* object, tes_steps_t* out_steps) {
  const json_t* steps = tes_container_list(reader->file, object, "steps");
  tes_status_t status = tes_container_status(reader->file);
  for (size_t i = 0; i < json_array_size(steps) && status != TES_INVALID; i++) {
    tes_status_t step_status = read_step(reader, json_array_get(steps, i), out_steps);
    if (step_status != TES_OK) status = step_status;
  }
  return status;
}

static void read_extras(tes_reader_t* reader) {
  tes_container_t* file = reader->file;
  tes_arena_t* arena = reader->ir->arena;
  *reader->extras = (tes_pallas_extras_t){
      .jax_version = tes_container_string(file, file->header, "jax"),
      .stablehlo =
          tes_container_blob(file, json_object_get(file->header, "stablehlo"), "stablehlo"),
      .mosaic = {.arena = arena},
      .is_recorded = json_is_true(json_object_get(file->header, "recorded")),
  };
  static const char barrier[] = "stablehlo.optimization_barrier";
  tes_bytes_t text = reader->extras->stablehlo;
  reader->extras->lacks_barriers =
      file->format == 1 && text.size && memmem(text.data, text.size, barrier, sizeof barrier - 1);
  const char* key = NULL;
  json_t* value = NULL;
  json_t* sources = json_object_get(file->header, "sources");
  json_object_foreach(sources, key, value) {
    tes_bytes_t source = tes_container_blob(file, value, "sources");
    tes_diag_add_source(file->diag, key, tes_arena_copy(arena, source.data, source.size));
  }
  json_t* params = json_object_get(file->header, "params");
  json_object_foreach(params, key, value) {
    tes_define_t define = {tes_arena_strdup(arena, key), tes_container_string(file, params, key)};
    TES_PUSH(arena, &reader->program->params, define);
  }
}

static void read_inputs(tes_reader_t* reader) {
  tes_ports_t inputs = reader->program->inputs =
      tes_read_ports(reader, reader->json, "inputs", true);
  for (size_t i = 0; i < inputs.count; i++) {
    const json_t* example = json_array_get(json_object_get(reader->file->header, "examples"), i);
    if (json_is_array(example)) {
      inputs.items[i].example =
          read_array(reader->file, example, "examples", &inputs.items[i].global);
    }
  }
}

// If a kernel is inconclusive, the outputs are read all the same: the program can still be
// compiled, and its other kernels checked.
static tes_status_t read_program(tes_reader_t* reader) {
  tes_container_t* file = reader->file;
  const char* target = tes_container_string(file, file->header, "target");
  read_extras(reader);
  reader->namer =
      tes_namer_create(reader->ir, json_object_get(reader->json, "signatures"), reader->extras);
  read_mesh(reader);
  read_values(reader);
  read_inputs(reader);
  tes_read_precondition(reader);
  TES_TRY(tes_container_status(file));
  if (!tes_streq(target, reader->chip->name)) {
    return tes_error(file->diag, TES_IN_FILE(file->path),
                     "the program was exported for %s; export it again for %s", target,
                     reader->chip->name);
  }
  bool is_for_gpu = reader->chip->family == TES_FAMILY_HOPPER;
  if (is_for_gpu && tes_mesh_devices(&reader->program->mesh) > 1) {
    return tes_error(file->diag, TES_IN_FILE(file->path),
                     "the program is for %d devices; one for %s must be for one",
                     tes_mesh_devices(&reader->program->mesh), target);
  }
  tes_status_t status = tes_read_steps(reader, reader->json, &reader->program->steps);
  if (status == TES_INVALID) return status;
  tes_read_describe_bound_values(reader);
  reader->program->outputs = tes_read_ports(reader, reader->json, "outputs", false);
  TES_TRY(tes_container_status(file));
  tes_namer_name_arrays(&reader->namer, reader->json, reader->program);
  describe_refused_arguments(reader, &reader->program->steps);
  // Host ops alone, or a kernel that was traced and dropped, mean that the user's kernel is
  // missing.
  bool does_nothing = reader->program->steps.count == 0 &&
                      json_array_size(json_object_get(reader->json, "signatures")) == 0;
  bool has_kernel = reader->program->kernels.count || tes_steps_have_ptx(&reader->program->steps);
  bool is_results = reader->json == json_object_get(file->header, "run_program");
  if (status == TES_OK && !has_kernel && !does_nothing && !is_results) {
    return tes_error(file->diag, TES_IN_FILE(file->path),
                     "the program launches no %s kernel; is `interpret` set, or the result unused?",
                     is_for_gpu ? "GPU" : "TPU");
  }
  return status;
}

tes_status_t tes_pallas_read(tes_ir_t* ir, const char* path, tes_bytes_t exported,
                             const tes_chip_t* chip, tes_purpose_t purpose,
                             tes_program_t* out_program, tes_pallas_extras_t* out_extras) {
  tes_container_t file;
  TES_TRY(tes_container_open(ir->diag, path, exported, &file));
  // A recording that was made to be run has the function's results as a program of constants.
  static const char* const keys[] = {[TES_LOAD_TO_SHIP] = "program",
                                     [TES_LOAD_TO_RUN] = "run_program",
                                     [TES_LOAD_TO_VERIFY] = "verifier_program"};
  const json_t* json = json_object_get(file.header, keys[purpose]);
  *out_program = (tes_program_t){.name = tes_path_stem(ir->arena, path)};
  tes_reader_t reader = {.ir = ir,
                         .chip = chip,
                         .file = &file,
                         .json = json ? json : json_object_get(file.header, "program"),
                         .program = out_program,
                         .extras = out_extras,
                         .block = 1,
                         .block_count = 1};
  tes_status_t status = read_program(&reader);
  tes_container_close(&file);
  return status;
}
