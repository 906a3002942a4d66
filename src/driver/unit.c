#include "src/driver/unit.h"

#include <string.h>

#include "src/base/npy.h"
#include "src/driver/tools.h"
#include "src/hopper/hopper.h"
#include "src/lang/lang.h"
#include "src/tpu/tpu.h"

#define MAX_SOURCE_BYTES ((size_t)256 << 20)
#define MAX_EXPORTED_BYTES ((size_t)16 << 30)

static tes_status_t require_tpu(tes_diag_t* diag, const tes_source_t* source) {
  if (source->chip->family == TES_FAMILY_TPU) return TES_OK;
  return tes_error(diag, TES_IN_FILE(source->path),
                   "Pallas and Mosaic kernels are for TPUs, and %s is none", source->chip->name);
}

static tes_status_t refuse_defines(tes_diag_t* diag, const tes_source_t* source) {
  if (source->defines.count == 0) return TES_OK;
  return tes_error(diag, TES_IN_FILE(source->path), "-D %s: this file has no parameters",
                   source->defines.items[0].name);
}

static tes_status_t run_exporter(tes_diag_t* diag, const tes_source_t* source, bool is_kept,
                                 tes_bytes_t* out_exported) {
  TES_TRY(require_tpu(diag, source));
  tes_bytes_t text;
  TES_TRY(tes_file_read(diag, source->path, MAX_SOURCE_BYTES, &text));
  tes_pallas_options_t options = {
      .path = source->path,
      .chip = source->chip,
      .devices = TES_MAX(source->devices, 1),
      .defines = source->defines,
      .import_roots = source->import_roots.items,
      .import_root_count = source->import_roots.count,
      .is_kept = is_kept,
  };
  TES_TRY(tes_tool_require(diag, TES_TOOL_PYTHON, &options.python));
  tes_status_t status = tes_pallas_export(diag, &options, out_exported);
  if (status == TES_INVALID && source->devices == 0 && strstr(text.data, "mesh")) {
    tes_note(diag, TES_NOWHERE, "JAX saw one device; --devices N gives it more");
  }
  return status;
}

tes_status_t tes_source_export(tes_diag_t* diag, const tes_source_t* source,
                               tes_bytes_t* out_exported) {
  return run_exporter(diag, source, true, out_exported);
}

static tes_status_t read_exported(tes_unit_t* unit, tes_bytes_t exported, bool for_verifier) {
  unit->imported = exported;
  return tes_pallas_read(unit->ir, unit->source->path, exported, unit->source->chip, for_verifier,
                         &unit->program, &unit->pallas);
}

static tes_status_t read_mosaic(tes_unit_t* unit, tes_bytes_t text) {
  const tes_source_t* source = unit->source;
  unit->imported = text;
  return tes_pallas_read_mosaic(unit->ir, source->path, text, source->chip,
                                TES_MAX(source->devices, 1), &unit->program);
}

static tes_status_t load_tes(tes_unit_t* unit, bool for_verifier) {
  const tes_source_t* source = unit->source;
  tes_lang_options_t options = {
      .path = source->path,
      .chip = source->chip,
      .defines = source->defines,
      .devices = source->devices,
      .import_roots = source->import_roots.items,
      .import_root_count = source->import_roots.count,
      .for_verifier = for_verifier,
  };
  return tes_lang_compile(unit->ir, &options, &unit->program);
}

static tes_status_t load_python(tes_unit_t* unit, bool for_verifier) {
  tes_bytes_t exported;
  TES_TRY(run_exporter(unit->diag, unit->source, false, &exported));
  return read_exported(unit, exported, for_verifier);
}

static tes_status_t load_exported(tes_unit_t* unit, bool for_verifier) {
  tes_bytes_t exported;
  TES_TRY(refuse_defines(unit->diag, unit->source));
  TES_TRY(tes_file_map(unit->diag, unit->source->path, MAX_EXPORTED_BYTES, &exported));
  return read_exported(unit, exported, for_verifier);
}

// C reads Mosaic's generic form. Its other forms, and StableHLO, need jaxlib.
static tes_status_t load_mlir(tes_unit_t* unit, bool for_verifier) {
  const tes_source_t* source = unit->source;
  tes_bytes_t text;
  TES_TRY(require_tpu(unit->diag, source));
  TES_TRY(refuse_defines(unit->diag, source));
  TES_TRY(tes_file_read(unit->diag, source->path, MAX_SOURCE_BYTES, &text));
  if (strstr(text.data, "tpu_custom_call")) return load_python(unit, for_verifier);
  tes_diag_add_source(unit->diag, source->path, text.data);
  if (tes_starts_with(text.data, "\xef\xbb\xbf")) {
    text = (tes_bytes_t){text.data + 3, text.size - 3};
  }
  if (tes_pallas_needs_jaxlib(text)) TES_TRY(run_exporter(unit->diag, source, false, &text));
  return read_mosaic(unit, text);
}

static const struct {
  const char* extension;
  tes_status_t (*load)(tes_unit_t* unit, bool for_verifier);
} front_ends[] = {
    {".tes", load_tes}, {".py", load_python}, {".tsx", load_exported}, {".mlir", load_mlir}};

static tes_status_t expand(tes_unit_t* unit, int split_choice) {
  const tes_chip_t* chip = unit->source->chip;
  for (size_t i = 0; i < unit->program.kernels.count; i++) {
    tes_kernel_t* kernel = unit->program.kernels.items[i];
    kernel->split_choice = split_choice;
    TES_TRY(chip->family == TES_FAMILY_TPU ? tes_tpu_expand(unit->ir, chip, kernel)
                                           : tes_hopper_expand(unit->ir, chip, kernel));
  }
  return TES_OK;
}

static tes_status_t load_and_expand(tes_unit_t* unit, bool for_verifier) {
  const tes_source_t* source = unit->source;
  size_t kind = 0;
  while (!tes_ends_with(source->path, front_ends[kind].extension)) {
    if (++kind < TES_COUNT(front_ends)) continue;
    return tes_error(unit->diag, TES_IN_FILE(source->path),
                     "the name must end in .tes, .py (Pallas), .mlir (Mosaic) or .tsx (exported)");
  }
  TES_TRY(front_ends[kind].load(unit, for_verifier));
  return expand(unit, 0);
}

tes_status_t tes_unit_load(tes_diag_t* diag, const tes_source_t* source, tes_purpose_t purpose,
                           tes_unit_t* out_unit) {
  *out_unit =
      (tes_unit_t){.diag = diag, .source = source, .ir = tes_ir_create(diag), .purpose = purpose};
  out_unit->first_source = diag->source_names.count;
  size_t first = diag->messages.count;
  tes_status_t status = load_and_expand(out_unit, purpose == TES_LOAD_TO_VERIFY);
  if (status != TES_INCONCLUSIVE || purpose != TES_LOAD_TO_SHIP || !out_unit->pallas.jax_version) {
    return status;
  }
  for (size_t i = first; i < diag->messages.count; i++) {
    tes_severity_t* severity = &diag->messages.items[i].severity;
    if (*severity == TES_SEVERITY_ERROR) *severity = TES_SEVERITY_WARNING;
  }
  return TES_OK;
}

tes_status_t tes_unit_reload(const tes_unit_t* unit, int split_choice, tes_unit_t* out_unit) {
  *out_unit = (tes_unit_t){.diag = unit->diag,
                           .source = unit->source,
                           .ir = tes_ir_create(unit->diag),
                           .purpose = TES_LOAD_TO_VERIFY};
  size_t first = unit->diag->messages.count;
  TES_TRY(unit->pallas.jax_version ? read_exported(out_unit, unit->imported, true)
                                   : read_mosaic(out_unit, unit->imported));
  TES_TRY(expand(out_unit, split_choice));
  unit->diag->messages.count = first;  // any warning was given the first time
  return TES_OK;
}

void tes_unit_destroy(tes_unit_t* unit) { tes_ir_destroy(unit->ir); }

// What Tessera ships asks for the VMEM that it needs; Pallas's own StableHLO ships as it is.
const char* tes_unit_vmem_warning(const tes_unit_t* unit, tes_kernel_t* kernel) {
  if (!unit->pallas.jax_version) return NULL;
  return tes_tpu_describe_excess(unit->ir, unit->source->chip, kernel);
}

static tes_status_t refuse_count(const tes_unit_t* unit, size_t given) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_ports_t* ports = &unit->program.inputs;
  tes_text_t list = {.arena = arena};
  for (size_t i = 0; i < ports->count; i++) {
    tes_text_printf(&list, "%s%s: %s", i ? ", " : "",
                    unit->program.values.items[ports->items[i].value].name,
                    tes_shape_format(arena, &ports->items[i].global));
  }
  return tes_error(unit->diag, TES_IN_FILE(unit->source->path),
                   "the program takes %zu input%s (%s), but is given %zu", ports->count,
                   ports->count == 1 ? "" : "s", tes_text_string(&list), given);
}

tes_status_t tes_unit_read_inputs(const tes_unit_t* unit, tes_words_t paths,
                                  tes_array_t** out_inputs) {
  tes_arena_t* arena = unit->diag->arena;
  const tes_ports_t* ports = &unit->program.inputs;
  if (paths.count > 0 && paths.count != ports->count) return refuse_count(unit, paths.count);
  tes_array_t* inputs = *out_inputs = TES_NEW_ARRAY(arena, tes_array_t, ports->count);
  for (size_t i = 0; i < ports->count; i++) {
    const tes_port_t* port = &ports->items[i];
    inputs[i] = (tes_array_t){port->global, port->example.data};
    if (paths.count == 0 || !*paths.items[i]) continue;
    const char* role =
        tes_format(arena, "input %zu (%s)", i, unit->program.values.items[port->value].name);
    TES_TRY(tes_npy_read_as(unit->diag, paths.items[i], role, &port->global, &inputs[i]));
  }
  return TES_OK;
}
