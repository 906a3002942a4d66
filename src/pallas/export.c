// Runs the exporter, whose sources are embedded, from a temporary directory. tessera/__main__.py is
// the other end, and describes the request.

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/process.h"
#include "src/pallas/container.h"
#include "src/pallas/pallas.h"
#include "src/pallas/sources.h"
#include "src/python/python_sources.h"
#include "src/target/json_row.h"

#define MAX_EXPORTED_BYTES ((size_t)16 << 30)
#define MAX_NOTE_BYTES ((size_t)1 << 12)
#define MOST_DEVICES_MADE_AT_FIRST 256

const char* tes_pallas_worker_script(void) {
  size_t i = 0;
  while (!tes_streq(tes_python_sources[i].name, "tessera/_worker.py")) i++;
  return (const char*)tes_python_sources[i].data;
}

const char* const* tes_pallas_environment(tes_arena_t* arena, int devices) {
  const char* flags = getenv("XLA_FLAGS");
  const char* variables[] = {
      "JAX_PLATFORMS=cpu",
      "TPU_SKIP_MDS_QUERY=1",  // an installed libtpu would ask a cloud's metadata server
      "PYTHONHASHSEED=0",
      "PYTHONUTF8=1",
      tes_format(arena, "JAX_NUM_CPU_DEVICES=%d", devices),
      tes_format(arena, "XLA_FLAGS=%s --xla_force_host_platform_device_count=%d",
                 flags ? flags : "", devices),
      NULL,
  };
  return tes_arena_copy(arena, (const void*)variables, sizeof variables);
}

// Each of these gives NULL if a string is not UTF-8.
static json_t* format_words(tes_words_t words) {
  json_auto_t* list = json_array();
  for (size_t i = 0; i < words.count; i++) {
    if (json_array_append_new(list, json_string(words.items[i])) != 0) return NULL;
  }
  return json_incref(list);
}

static const char* format_request(tes_arena_t* arena, const tes_pallas_options_t* options,
                                  const char* output, const char* note, int paper_devices) {
  json_t* params = json_object();
  json_t* roots = json_array();
  int failures = 0;
  for (size_t i = 0; i < options->defines.count; i++) {
    const tes_define_t* define = &options->defines.items[i];
    failures += json_object_set_new(params, define->name, json_string(define->value)) != 0;
  }
  for (size_t i = 0; i < options->import_root_count; i++) {
    failures += json_array_append_new(roots, json_string(options->import_roots[i])) != 0;
  }
  json_t* chip = json_loads(tes_chip_json_row(options->chip), 0, NULL);
  json_t* request = json_pack("{s:s, s:s, s:s, s:b, s:o, s:o, s:o, s:i}", "path", options->path,
                              "output", output, "note", note, "kept", options->is_kept, "params",
                              params, "roots", roots, "chip", chip, "paper_devices", paper_devices);
  static const char* const purposes[] = {
      [TES_LOAD_TO_SHIP] = "ship", [TES_LOAD_TO_RUN] = "run", [TES_LOAD_TO_VERIFY] = "verify"};
  json_t* recording = json_pack("{s:s, s:o, s:[s*], s:o}", "purpose", purposes[options->purpose],
                                "inputs", format_words(options->inputs), "command",
                                options->command, "run_flags", format_words(options->run_flags));
  failures += json_object_update_new(request, recording) != 0;
  char* text = request && !failures ? json_dumps(request, JSON_ENSURE_ASCII) : NULL;
  const char* copy = text ? tes_arena_strdup(arena, text) : NULL;
  free(text);
  json_decref(request);
  return copy;
}

// Reports the error that the exporter left, if it knew the user's line for one.
static tes_status_t pass_on_located_error(tes_diag_t* diag, const char* path) {
  json_t* json = json_load_file(path, 0, NULL);
  tes_loc_t loc = {0};
  const char* text = NULL;
  tes_status_t status = TES_OK;
  if (json_unpack(json, "{s:s, s:i, s:i, s:s}", "file", &loc.file, "line", &loc.line, "column",
                  &loc.column, "text", &text) == 0) {
    loc.file = tes_arena_strdup(diag->arena, loc.file);
    status = tes_error(diag, loc, "%s", text);
  }
  json_decref(json);
  return status;
}

static tes_status_t explain_failure(tes_diag_t* diag, const tes_pallas_options_t* options,
                                    const tes_process_result_t* result) {
  tes_loc_t loc = TES_IN_FILE(options->path);
  const char* output = result->output;
  int length = (int)strlen(output) - tes_ends_with(output, "\n");
  if (result->exit_status == TES_INCONCLUSIVE) {
    return tes_fail(diag, TES_INCONCLUSIVE, loc, "%.*s", length, output);
  }
  // The exporter imports NumPy before it looks for JAX, which brings NumPy with it.
  if (strstr(output, "No module named 'jax'") || strstr(output, "No module named 'numpy'")) {
    return tes_error(
        diag, loc, "%s has no JAX; set $TESSERA_PYTHON to a Python that has it%s", options->python,
        options->chip->family == TES_FAMILY_HOPPER ? ", or that has Triton and NumPy" : "");
  }
  if (result->exit_status == TES_INVALID && !memchr(output, '\n', (size_t)length)) {
    return tes_error(diag, loc, "%.*s", length, output);
  }
  tes_diag_printf(diag, TES_SEVERITY_ERROR, loc, "the export failed (Python's status: %d)\n%.*s",
                  result->exit_status, length, output);
  return TES_INVALID;
}

// The exporter leaves a note if its JAX is newer than any that is tested.
static tes_status_t pass_on_note(tes_diag_t* diag, const tes_pallas_options_t* options,
                                 const char* path) {
  if (!tes_file_exists(path)) return TES_OK;
  tes_bytes_t note;
  TES_TRY(tes_file_read(diag, path, MAX_NOTE_BYTES, &note));
  tes_note(diag, TES_IN_FILE(options->path), "%s", note.data);
  return TES_OK;
}

static tes_status_t export_in(tes_diag_t* diag, const tes_pallas_options_t* options,
                              const char* directory, bool is_on_paper, tes_bytes_t* out_exported) {
  const char* output = tes_path_join(diag->arena, directory, "exported");
  const char* note = tes_path_join(diag->arena, directory, "note");
  const char* request =
      format_request(diag->arena, options, output, note, is_on_paper ? options->devices : 0);
  if (!request) return tes_error(diag, TES_IN_FILE(options->path), "a path or -D is not UTF-8");
  tes_files_t sources = tes_pallas_sources(diag->arena);
  TES_TRY(tes_file_write_all(diag, directory, &sources));
  tes_command_t command = {
      .argv = (const char*[]){options->python, "-c", tes_python_start, directory, "tessera",
                              request, NULL},
      .environment = tes_pallas_environment(diag->arena, is_on_paper ? 1 : options->devices),
  };
  tes_process_result_t result;
  TES_TRY(tes_process_run(diag, &command, &result));
  if (result.exit_status != 0 || !tes_file_exists(output)) {
    TES_TRY(pass_on_located_error(diag, note));
    return explain_failure(diag, options, &result);
  }
  TES_TRY(pass_on_note(diag, options, note));
  return tes_file_map(diag, output, MAX_EXPORTED_BYTES, out_exported);
}

static tes_status_t try_export(tes_diag_t* diag, const tes_pallas_options_t* options,
                               bool is_on_paper, tes_bytes_t* out_exported) {
  tes_temporary_t directory;
  TES_TRY(tes_temporary_create(diag, &directory));
  tes_status_t status = export_in(diag, options, directory.path, is_on_paper, out_exported);
  tes_temporary_remove(&directory);
  return status;
}

// Only running a program tells whether it puts arrays on its devices, and so needs real ones.
tes_status_t tes_pallas_export(tes_diag_t* diag, const tes_pallas_options_t* options,
                               tes_bytes_t* out_exported) {
  if (options->devices > MOST_DEVICES_MADE_AT_FIRST) {
    size_t first = diag->messages.count;
    if (try_export(diag, options, true, out_exported) == TES_OK) return TES_OK;
    tes_diag_rewind(diag, first);
  }
  return try_export(diag, options, false, out_exported);
}

tes_defines_t tes_pallas_source_hashes(tes_diag_t* diag, tes_bytes_t exported) {
  tes_defines_t hashes = {0};
  tes_container_t file;
  if (tes_container_open(diag, "the exported program", exported, &file) != TES_OK) return hashes;
  json_t* listed = json_object_get(file.header, "source_sha256");
  const char* name = NULL;
  json_t* hash = NULL;
  json_object_foreach(listed, name, hash) {
    TES_PUSH(diag->arena, &hashes,
             {tes_arena_strdup(diag->arena, name), tes_container_string(&file, listed, name)});
  }
  tes_container_close(&file);
  return hashes;
}
