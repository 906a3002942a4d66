// A program as StableHLO text. Value N is %vN, and each step takes one line, which the JAX loader
// reads back. On a mesh the steps stand in a manual computation over axes d0, d1, ...

#include "src/tpu/config.h"
#include "src/tpu/sequence.h"
#include "src/tpu/tpu.h"

typedef struct {
  tes_ir_t* ir;
  const tes_program_t* program;
  tes_map_t configs;  // by kernel
  tes_text_t out;
} writer_t;

static const char* separator(size_t index) { return index > 0 ? ", " : ""; }

static void write_type(writer_t* writer, const tes_shape_t* shape) {
  const tes_dtype_info_t* info = tes_dtype_info(shape->dtype);
  tes_text_puts(&writer->out, "tensor<");
  for (int i = 0; i < shape->rank; i++) {
    tes_text_printf(&writer->out, "%lldx", (long long)shape->dims[i]);
  }
  tes_text_printf(&writer->out, "%s%s>", info->kind == TES_KIND_UNSIGNED ? "u" : "",
                  info->kind == TES_KIND_SYNC ? "i32" : info->mlir);
}

static void write_string(writer_t* writer, const char* string) {
  tes_ir_t* ir = writer->ir;
  tes_text_puts(&writer->out, tes_ir_print_attribute(ir, tes_string_attribute(ir, string)));
}

static const tes_value_t* value_of(const writer_t* writer, int id) {
  return &writer->program->values.items[id];
}

static void write_names(writer_t* writer, const tes_value_ids_t* ids) {
  for (size_t i = 0; i < ids->count; i++) {
    tes_text_printf(&writer->out, "%s%%v%d", separator(i), ids->items[i]);
  }
}

static void write_types(writer_t* writer, const tes_value_ids_t* ids) {
  for (size_t i = 0; i < ids->count; i++) {
    tes_text_puts(&writer->out, separator(i));
    write_type(writer, &value_of(writer, ids->items[i])->shape);
  }
}

// Row-major, from minor to major.
static void write_layouts(writer_t* writer, const char* key, const tes_value_ids_t* ids) {
  tes_text_printf(&writer->out, ", %s = [", key);
  for (size_t i = 0; i < ids->count; i++) {
    int rank = value_of(writer, ids->items[i])->shape.rank;
    tes_text_printf(&writer->out, "%sdense<%s", separator(i), rank > 0 ? "[" : "");
    for (int j = 0; j < rank; j++) {
      tes_text_printf(&writer->out, "%s%d", separator((size_t)j), rank - 1 - j);
    }
    tes_text_printf(&writer->out, "%s> : tensor<%dxindex>", rank > 0 ? "]" : "", rank);
  }
  tes_text_puts(&writer->out, "]");
}

static void write_aliases(writer_t* writer, const tes_kernel_t* kernel) {
  size_t count = 0;
  for (int i = 0; i < kernel->output_count; i++) {
    int alias = kernel->arguments[kernel->input_count + i].alias;
    if (alias < 0) continue;
    tes_text_printf(&writer->out,
                    "%s#stablehlo.output_operand_alias<output_tuple_indices = [%s], "
                    "operand_index = %d, operand_tuple_indices = []>",
                    count++ > 0 ? ", " : ", output_operand_aliases = [",
                    kernel->output_count > 1 ? tes_format(writer->ir->arena, "%d", i) : "", alias);
  }
  if (count > 0) tes_text_puts(&writer->out, "]");
}

static void write_launch(writer_t* writer, const tes_step_t* step) {
  tes_text_puts(&writer->out, "stablehlo.custom_call @tpu_custom_call(");
  write_names(writer, &step->operands);
  tes_text_puts(&writer->out, ") {backend_config = ");
  write_string(writer, tes_map_get_by_address(&writer->configs, step->kernel));
  // A launch that only finishes a DMA, or only sends, must not be dropped for its unused results.
  if (writer->program->steps.count > 1 || step->results.count == 0) {
    tes_text_puts(&writer->out, ", has_side_effect = true");
  }
  tes_text_puts(&writer->out, ", kernel_name = ");
  write_string(writer, step->kernel->name);
  write_layouts(writer, "operand_layouts", &step->operands);
  write_aliases(writer, step->kernel);
  write_layouts(writer, "result_layouts", &step->results);
  tes_text_puts(&writer->out, "}");
}

static tes_status_t write_step(writer_t* writer, const tes_step_t* step, const char* indent) {
  tes_text_puts(&writer->out, indent);
  write_names(writer, &step->results);
  if (step->results.count > 0) tes_text_puts(&writer->out, " = ");
  if (step->kind == TES_STEP_LAUNCH) {
    write_launch(writer, step);
  } else if (step->kind == TES_STEP_ALLOCATE) {
    tes_text_puts(&writer->out, "stablehlo.custom_call @AllocateBuffer()");
  } else {
    return tes_error(writer->ir->diag, step->loc, "only launches and allocations can be shipped");
  }
  tes_text_puts(&writer->out, " : (");
  write_types(writer, &step->operands);
  tes_text_puts(&writer->out, ") -> (");
  write_types(writer, &step->results);
  tes_text_puts(&writer->out, ")\n");
  return TES_OK;
}

// The steps, and `terminator` with the program's outputs.
static tes_status_t write_body(writer_t* writer, const char* indent, const char* terminator) {
  const tes_program_t* program = writer->program;
  for (size_t i = 0; i < program->steps.count; i++) {
    TES_TRY(write_step(writer, &program->steps.items[i], indent));
  }
  tes_value_ids_t outputs = {0};
  for (size_t i = 0; i < program->outputs.count; i++) {
    TES_PUSH(writer->ir->arena, &outputs, program->outputs.items[i].value);
  }
  tes_text_printf(&writer->out, "%s%s ", indent, terminator);
  write_names(writer, &outputs);
  if (outputs.count > 0) tes_text_puts(&writer->out, " : ");
  write_types(writer, &outputs);
  tes_text_puts(&writer->out, "\n");
  return TES_OK;
}

static void write_sharding(writer_t* writer, const tes_port_t* port) {
  tes_text_puts(&writer->out, "<@mesh, [");
  for (int dim = 0; dim < port->global.rank; dim++) {
    tes_text_printf(&writer->out, "%s{", separator((size_t)dim));
    size_t count = 0;
    for (int i = 0; i < port->split_count; i++) {
      if (port->splits[i].dim != dim) continue;
      tes_text_printf(&writer->out, "%s\"d%d\"", separator(count++), port->splits[i].axis);
    }
    tes_text_puts(&writer->out, "}");
  }
  tes_text_puts(&writer->out, "]>");
}

// What write_ports says of each port, in this order.
enum {
  GLOBAL_NAME = 1,
  RESULT_NAME = 2,
  LOCAL_NAME = 4,
  GLOBAL_TYPE = 8,
  LOCAL_TYPE = 16,
  SHARDING = 32,
  PLACEMENT = 64,
};

static void write_placement(writer_t* writer, const tes_port_t* port) {
  bool is_on_host = value_of(writer, port->value)->space == TES_SPACE_HOST;
  bool has_mesh = writer->program->mesh.rank > 0;
  if (!is_on_host && !has_mesh) return;
  tes_text_printf(&writer->out, " {%s%s", is_on_host ? "mhlo.memory_kind = \"pinned_host\"" : "",
                  is_on_host && has_mesh ? ", " : "");
  if (has_mesh) {
    tes_text_puts(&writer->out, "sdy.sharding = #sdy.sharding");
    write_sharding(writer, port);
  }
  tes_text_puts(&writer->out, "}");
}

static void write_ports(writer_t* writer, const char* before, const tes_ports_t* ports, int parts) {
  tes_text_t* out = &writer->out;
  tes_text_puts(out, before);
  for (size_t i = 0; i < ports->count; i++) {
    const tes_port_t* port = &ports->items[i];
    tes_text_puts(out, separator(i));
    if (parts & GLOBAL_NAME) tes_text_printf(out, "%%input%zu", i);
    if (parts & RESULT_NAME) tes_text_printf(out, "%%output%zu", i);
    if (parts & LOCAL_NAME) tes_text_printf(out, "%%v%d", port->value);
    if ((parts & (GLOBAL_NAME | LOCAL_NAME)) && (parts & (GLOBAL_TYPE | LOCAL_TYPE))) {
      tes_text_puts(out, ": ");
    }
    if (parts & GLOBAL_TYPE) write_type(writer, &port->global);
    if (parts & LOCAL_TYPE) write_type(writer, &value_of(writer, port->value)->shape);
    if (parts & SHARDING) write_sharding(writer, port);
    if (parts & PLACEMENT) write_placement(writer, port);
  }
}

static tes_status_t write_manual_computation(writer_t* writer) {
  const tes_program_t* program = writer->program;
  bool has_outputs = program->outputs.count > 0;
  write_ports(writer, "    ", &program->outputs, RESULT_NAME);
  if (has_outputs) tes_text_puts(&writer->out, " = ");
  write_ports(writer, "sdy.manual_computation(", &program->inputs, GLOBAL_NAME);
  write_ports(writer, ") in_shardings=[", &program->inputs, SHARDING);
  write_ports(writer, "] out_shardings=[", &program->outputs, SHARDING);
  tes_text_puts(&writer->out, "] manual_axes={");
  for (int i = 0; i < program->mesh.rank; i++) {
    tes_text_printf(&writer->out, "%s\"d%d\"", separator((size_t)i), i);
  }
  write_ports(writer, "} (", &program->inputs, LOCAL_NAME | LOCAL_TYPE);
  tes_text_puts(&writer->out, ") {\n");
  TES_TRY(write_body(writer, "      ", "sdy.return"));
  write_ports(writer, "    } : (", &program->inputs, GLOBAL_TYPE);
  write_ports(writer, ") -> (", &program->outputs, GLOBAL_TYPE);
  write_ports(writer, ")\n    return ", &program->outputs, RESULT_NAME);
  write_ports(writer, has_outputs ? " : " : "", &program->outputs, GLOBAL_TYPE);
  tes_text_puts(&writer->out, "\n");
  return TES_OK;
}

static tes_status_t write_module(writer_t* writer) {
  const tes_program_t* program = writer->program;
  const tes_mesh_t* mesh = &program->mesh;
  tes_text_puts(&writer->out, "module @");
  write_string(writer, program->name);
  tes_text_printf(&writer->out,
                  " attributes {mhlo.num_partitions = %d : i32, mhlo.num_replicas = 1 : i32} {\n",
                  tes_mesh_devices(mesh));
  for (int i = 0; i < mesh->rank; i++) {
    tes_text_printf(&writer->out, "%s\"d%d\"=%d%s", i == 0 ? "  sdy.mesh @mesh = <[" : ", ", i,
                    mesh->dims[i], i == mesh->rank - 1 ? "]>\n" : "");
  }
  write_ports(writer, "  func.func public @main(", &program->inputs,
              (mesh->rank > 0 ? GLOBAL_NAME : LOCAL_NAME) | GLOBAL_TYPE | PLACEMENT);
  write_ports(writer, ") -> (", &program->outputs, GLOBAL_TYPE | PLACEMENT);
  tes_text_puts(&writer->out, ") {\n");
  TES_TRY(mesh->rank > 0 ? write_manual_computation(writer) : write_body(writer, "    ", "return"));
  tes_text_puts(&writer->out, "  }\n}\n");
  return TES_OK;
}

static tes_file_t file_of(const writer_t* writer, const char* extension, const tes_text_t* text) {
  return (tes_file_t){tes_format(writer->ir->arena, "%s%s", writer->program->name, extension),
                      {tes_text_string(text), text->size}};
}

tes_status_t tes_tpu_emit(tes_ir_t* ir, const tes_chip_t* chip, const tes_program_t* program,
                          tes_files_t* out_files) {
  tes_program_t sequenced;
  TES_TRY(tes_tpu_sequence(ir, chip, program, &sequenced));
  writer_t writer = {.ir = ir, .program = &sequenced, .out = {.arena = ir->arena}};
  tes_text_t mosaic = {.arena = ir->arena};
  for (size_t i = 0; i < sequenced.kernels.count; i++) {
    tes_job_t job = {ir, chip, .kernel = sequenced.kernels.items[i]};
    TES_TRY(tes_tpu_ship(&job));
    tes_map_put_by_address(ir->arena, &writer.configs, job.kernel, (void*)tes_tpu_config(&job));
    if (i > 0) tes_text_puts(&mosaic, "\n// -----\n\n");
    tes_text_puts(&mosaic, tes_ir_print(ir, mlirModuleGetOperation(job.module), 0));
  }
  TES_TRY(write_module(&writer));
  TES_PUSH(ir->arena, out_files, file_of(&writer, ".mlir", &writer.out));
  TES_PUSH(ir->arena, out_files, file_of(&writer, ".mosaic.mlir", &mosaic));
  return TES_OK;
}
