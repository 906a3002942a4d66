// Gathers the files that ship: a back end's for a kernel of Tessera's own, JAX's for a Pallas
// program on a TPU, and another compiler's PTX with a launcher. docs/package.md lists them.

#include <jansson.h>
#include <string.h>

#include "llvm/Config/llvm-config.h"
#include "src/base/json.h"
#include "src/base/process.h"
#include "src/base/sha256.h"
#include "src/base/version.h"
#include "src/driver/identity.h"
#include "src/driver/ptx_files.h"
#include "src/driver/unit.h"
#include "src/hopper/hopper.h"
#include "src/package/binding.h"
#include "src/tpu/tpu.h"

static json_t* describe_ports(const tes_program_t* program, const tes_ports_t* ports) {
  json_t* list = json_array();
  for (size_t i = 0; i < ports->count; i++) {
    const tes_port_t* port = &ports->items[i];
    json_t* shape = json_array();
    json_t* splits = json_array();
    for (int dim = 0; dim < port->global.rank; dim++) {
      json_array_append_new(shape, json_integer(port->global.dims[dim]));
    }
    for (int k = 0; k < port->split_count; k++) {
      json_array_append_new(splits, json_pack("[ii]", port->splits[k].dim, port->splits[k].axis));
    }
    json_array_append_new(
        list, json_pack("{ss ss so so}", "name", program->values.items[port->value].name, "dtype",
                        tes_dtype_name(port->global.dtype), "shape", shape, "splits", splits));
  }
  return list;
}

// Appends NAME.json, which lists and hashes the files before it.
static tes_status_t describe(const tes_unit_t* unit, json_t* tools, const char* obstacle,
                             tes_files_t* files) {
  const tes_program_t* program = &unit->program;
  const tes_source_t* source = unit->source;
  json_t* mesh = json_array();
  json_t* names = json_array();
  json_t* hashes = json_object();
  tes_arena_t* arena = unit->diag->arena;
  for (int i = 0; i < program->mesh.rank; i++) {
    json_array_append_new(mesh, json_integer(program->mesh.dims[i]));
  }
  for (size_t i = 0; i < files->count; i++) {
    const tes_file_t* file = &files->items[i];
    json_array_append_new(names, json_string(file->name));
    json_object_set_new(hashes, file->name, json_string(tes_sha256(arena, file->contents)));
  }
  json_auto_t* description = json_pack("{ss}", "name", source->name);
  json_auto_t* identity = tes_unit_identity(unit);
  if (program->precondition) {
    json_object_set_new(identity, "requires", json_string(program->precondition->text));
  }
  json_auto_t* rest = json_pack("{so so so so so sO ss*}", "mesh", mesh, "inputs",
                                describe_ports(program, &program->inputs), "outputs",
                                describe_ports(program, &program->outputs), "files", names,
                                TES_FILES_KEY, hashes, "tools", tools, TES_NO_FILES_KEY, obstacle);
  if (json_object_update(description, identity) != 0 ||
      json_object_update(description, rest) != 0) {
    return tes_error(unit->diag, TES_IN_FILE(source->path), "its name is not UTF-8");
  }
  TES_PUSH(arena, files,
           (tes_file_t){tes_format(arena, "%s.json", source->name),
                        tes_json_format(arena, description)});
  return TES_OK;
}

static void add_pallas_files(const tes_unit_t* unit, json_t* tools, tes_files_t* files) {
  tes_arena_t* arena = unit->diag->arena;
  const char* name = unit->source->name;
  const tes_text_t* mosaic = &unit->pallas.mosaic;
  TES_PUSH(arena, files, (tes_file_t){tes_format(arena, "%s.mlir", name), unit->pallas.stablehlo});
  TES_PUSH(arena, files,
           (tes_file_t){tes_format(arena, "%s.mosaic.mlir", name), {mosaic->data, mosaic->size}});
  json_object_set_new(tools, "jax", json_string(unit->pallas.jax_version));
}

static tes_status_t add_hopper_files(const tes_unit_t* unit, const char* ptxas, json_t* tools,
                                     tes_files_t* files) {
  if (!ptxas) return tes_error(unit->diag, TES_NOWHERE, "compiling for a GPU takes ptxas");
  const tes_source_t* source = unit->source;
  TES_TRY(source->kind == TES_SOURCE_TES
              ? tes_hopper_emit(unit->ir, source->chip, &unit->program, source->name, ptxas, files)
              : tes_ptx_files_add(unit, ptxas, files));
  tes_command_t command = {.argv = (const char*[]){ptxas, "--version", NULL}};
  tes_process_result_t result;
  TES_TRY(tes_process_run(unit->diag, &command, &result));
  const char* version = strstr(result.output, ", V");  // "..., release 13.0, V13.0.88"
  version = version ? version + 3 : "unknown";
  json_object_set_new(tools, "ptxas", json_stringn(version, strcspn(version, "\n")));
  return TES_OK;
}

tes_status_t tes_unit_compile(const tes_unit_t* unit, const char* ptxas, tes_files_t* out_files) {
  json_auto_t* tools = json_pack("{ss ss}", "tessera", TES_VERSION, "mlir", LLVM_VERSION_STRING);
  if (unit->source->chip->family == TES_FAMILY_HOPPER) {
    TES_TRY(add_hopper_files(unit, ptxas, tools, out_files));
  } else if (unit->pallas.jax_version) {
    add_pallas_files(unit, tools, out_files);
  } else {
    tes_program_t named = unit->program;
    named.name = unit->source->name;
    TES_TRY(tes_tpu_emit(unit->ir, unit->source->chip, &named, out_files));
  }
  return describe(unit, tools, NULL, out_files);
}

tes_status_t tes_unit_compile_or_describe(const tes_unit_t* unit, const char* ptxas,
                                          tes_files_t* out_files) {
  const tes_source_t* source = unit->source;
  bool is_foreign = source->chip->family == TES_FAMILY_HOPPER && source->kind != TES_SOURCE_TES;
  const char* obstacle = is_foreign ? tes_ptx_files_obstacle(unit, &(tes_loc_t){0}) : NULL;
  if (!obstacle) return tes_unit_compile(unit, ptxas, out_files);
  json_auto_t* tools = json_pack("{ss}", "tessera", TES_VERSION);
  TES_TRY(describe(unit, tools, obstacle, out_files));
  tes_ptx_files_add_placeholders(unit, out_files);
  return TES_OK;
}
