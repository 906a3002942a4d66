#include "src/cli/load.h"

#include <string.h>

#include "src/cli/tools.h"
#include "src/pallas/pallas.h"

#define MAX_SOURCE_BYTES ((size_t)256 << 20)
#define MAX_EXPORTED_BYTES ((size_t)16 << 30)

static tes_status_t refuse_defines(tes_diag_t* diag, const tes_source_t* source) {
  if (source->defines.count == 0) return TES_OK;
  return tes_error(diag, TES_IN_FILE(source->path), "-D %s: this file has no parameters",
                   source->defines.items[0].name);
}

// `options` has what the source does not say.
static tes_status_t run_exporter(tes_diag_t* diag, const tes_source_t* source,
                                 tes_pallas_options_t options, tes_bytes_t* out_exported) {
  tes_bytes_t text;
  TES_TRY(tes_file_read(diag, source->path, MAX_SOURCE_BYTES, &text));
  options.path = source->path;
  options.chip = source->chip;
  options.devices = TES_MAX(source->devices, 1);
  options.defines = source->defines;
  options.import_roots = source->import_roots.items;
  options.import_root_count = source->import_roots.count;
  options.command = tes_tool_self(diag->arena);
  TES_TRY(tes_tool_require(diag, TES_TOOL_PYTHON, &options.python));
  tes_status_t status = tes_pallas_export(diag, &options, out_exported);
  if (status == TES_INVALID && source->devices == 0 && source->chip->family == TES_FAMILY_TPU &&
      strstr(text.data, "mesh")) {
    tes_note(diag, TES_NOWHERE, "JAX saw one device; --devices N gives it more");
  }
  return status;
}

tes_status_t tes_cli_export_to_keep(tes_diag_t* diag, const tes_source_t* source,
                                    tes_bytes_t* out_exported) {
  return run_exporter(diag, source, (tes_pallas_options_t){.is_kept = true}, out_exported);
}

// The front end reads the file, as it does the imports.
static tes_status_t read_tes(tes_diag_t* diag, tes_source_t* source) {
  (void)diag;
  source->kind = TES_SOURCE_TES;
  return TES_OK;
}

static tes_status_t read_through_jax(tes_diag_t* diag, tes_source_t* source) {
  source->kind = TES_SOURCE_EXPORTED;
  return run_exporter(diag, source, (tes_pallas_options_t){0}, &source->contents);
}

static tes_status_t read_exported(tes_diag_t* diag, tes_source_t* source) {
  source->kind = TES_SOURCE_EXPORTED;
  TES_TRY(refuse_defines(diag, source));
  return tes_file_map(diag, source->path, MAX_EXPORTED_BYTES, &source->contents);
}

// An .mlir file is StableHLO that launches kernels, or else one Mosaic module.
static tes_status_t read_mlir(tes_diag_t* diag, tes_source_t* source) {
  tes_bytes_t text;
  TES_TRY(tes_unit_require_tpu(diag, source));
  TES_TRY(refuse_defines(diag, source));
  TES_TRY(tes_file_read(diag, source->path, MAX_SOURCE_BYTES, &text));
  if (strstr(text.data, "tpu_custom_call")) return read_through_jax(diag, source);
  source->kind = TES_SOURCE_MOSAIC;
  source->as_written = text.data;
  if (tes_starts_with(text.data, "\xef\xbb\xbf")) {  // a byte-order mark
    text = (tes_bytes_t){text.data + 3, text.size - 3};
  }
  source->contents = text;
  if (!tes_pallas_needs_jaxlib(text)) return TES_OK;
  return run_exporter(diag, source, (tes_pallas_options_t){0}, &source->contents);
}

static tes_status_t read_ptx(tes_diag_t* diag, tes_source_t* source) {
  source->kind = TES_SOURCE_PTX;
  TES_TRY(refuse_defines(diag, source));
  TES_TRY(tes_file_read(diag, source->path, MAX_SOURCE_BYTES, &source->contents));
  tes_status_t status = tes_file_read(diag, source->launch_path, MAX_SOURCE_BYTES, &source->launch);
  if (status == TES_OK) return status;
  tes_note(diag, TES_NOWHERE, "PTX needs a launch description, beside it or given with --launch");
  return status;
}

static const struct {
  const char* extension;
  tes_status_t (*read)(tes_diag_t* diag, tes_source_t* source);
} readers[] = {{".tes", read_tes},
               {".py", read_through_jax},
               {".tsx", read_exported},
               {".mlir", read_mlir},
               {".ptx", read_ptx}};

tes_status_t tes_cli_load(tes_diag_t* diag, tes_source_t* source, tes_purpose_t purpose,
                          tes_unit_t* out_unit) {
  *out_unit = (tes_unit_t){0};
  for (size_t i = 0; i < TES_COUNT(readers); i++) {
    if (!tes_ends_with(source->path, readers[i].extension)) continue;
    TES_TRY(readers[i].read(diag, source));
    return tes_unit_load(diag, source, purpose, out_unit);
  }
  return tes_error(
      diag, TES_IN_FILE(source->path),
      "the name must end in .tes, .py (Pallas), .mlir (Mosaic), .ptx or .tsx (exported)");
}

tes_status_t tes_cli_load_with_inputs(tes_diag_t* diag, tes_source_t* source, tes_purpose_t purpose,
                                      tes_words_t* inputs, tes_words_t run_flags,
                                      tes_unit_t* out_unit) {
  if (!tes_ends_with(source->path, ".py")) return tes_cli_load(diag, source, purpose, out_unit);
  *out_unit = (tes_unit_t){0};
  source->kind = TES_SOURCE_EXPORTED;
  tes_pallas_options_t options = {.purpose = purpose, .inputs = *inputs, .run_flags = run_flags};
  TES_TRY(run_exporter(diag, source, options, &source->contents));
  TES_TRY(tes_unit_load(diag, source, purpose, out_unit));
  if (out_unit->pallas.is_recorded) inputs->count = 0;
  return TES_OK;
}
