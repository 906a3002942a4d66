// Python functions are called through external.py, which is embedded here and unpacked for each
// call. A reference in C is a program that rewrites one file of doubles.

#include "src/testing/external.h"

#include <stdlib.h>

#include "src/base/npy.h"
#include "src/base/process.h"
#include "src/testing/external_scripts.h"
#include "src/testing/tessera_reference.h"

// Runs a program to its end. If it fails, its output becomes the message, after `what`.
static tes_status_t run_program(tes_diag_t* diag, const char* what, tes_words_t argv,
                                const char* const* environment) {
  TES_PUSH(diag->arena, &argv, NULL);
  tes_process_result_t result;
  TES_TRY(tes_process_run(diag, &(tes_command_t){.argv = argv.items, .environment = environment},
                          &result));
  if (result.exit_status == 0) return TES_OK;
  bool is_ours = result.exit_status <= TES_INCONCLUSIVE;
  return tes_fail(diag, is_ours ? (tes_status_t)result.exit_status : TES_INVALID, TES_NOWHERE,
                  "%s failed with status %d:\n%s", what, result.exit_status, result.output);
}

static const char* python_path(tes_arena_t* arena, const tes_external_t* external) {
  tes_text_t setting = {.arena = arena};
  tes_text_puts(&setting, "PYTHONPATH=");
  for (size_t i = 0; i < external->import_roots.count; ++i) {
    tes_text_printf(&setting, "%s%s", i ? ":" : "", external->import_roots.items[i]);
  }
  const char* inherited = getenv("PYTHONPATH");
  if (inherited) {
    tes_text_printf(&setting, "%s%s", external->import_roots.count ? ":" : "", inherited);
  }
  return setting.data;
}

typedef struct {
  const char* command;  // see external.py
  const char* folder;
  const char* subject;
  const tes_words_t* rest;
  bool on_tpu;
} script_call_t;

static tes_status_t run_script(tes_diag_t* diag, const tes_external_t* external, script_call_t call,
                               const char* scripts) {
  tes_arena_t* arena = diag->arena;
  for (int i = 0; i < tes_external_scripts_count; ++i) {
    const tes_embedded_file_t* file = &tes_external_scripts[i];
    TES_TRY(
        tes_file_write(diag, tes_path_join(arena, scripts, file->name), file->data, file->size));
  }
  const char* start[] = {external->python,
                         "-B",
                         tes_path_join(arena, scripts, "external.py"),
                         call.command,
                         external->signature->path,
                         call.folder,
                         call.subject};
  tes_words_t argv = {0};
  for (size_t i = 0; i < TES_COUNT(start); ++i) TES_PUSH(arena, &argv, start[i]);
  for (size_t i = 0; i < call.rest->count; ++i) TES_PUSH(arena, &argv, call.rest->items[i]);
  const char* environment[] = {python_path(arena, external),
                               call.on_tpu ? NULL : "JAX_PLATFORMS=cpu", NULL};
  return run_program(diag, call.on_tpu ? "the run on a TPU" : call.subject, argv, environment);
}

static tes_status_t call_script(tes_diag_t* diag, const tes_external_t* external,
                                script_call_t call) {
  tes_temporary_t scripts;
  TES_TRY(tes_temporary_create(diag, &scripts));
  tes_status_t status = run_script(diag, external, call, scripts.path);
  tes_temporary_remove(&scripts);
  return status;
}

const char* tes_external_input_path(tes_arena_t* arena, const char* folder, int seed,
                                    size_t input) {
  return tes_format(arena, "%s/seed%d.in%zu.npy", folder, seed, input);
}

tes_status_t tes_external_generate(tes_diag_t* diag, const tes_external_t* external,
                                   const char* generator, int first, int count,
                                   const char* folder) {
  tes_words_t seeds = {0};
  for (int i = 0; i < count; ++i) {
    TES_PUSH(diag->arena, &seeds, tes_format(diag->arena, "%d", first + i));
  }
  return call_script(diag, external, (script_call_t){"generate", folder, generator, &seeds, false});
}

tes_status_t tes_external_run_on_tpu(tes_diag_t* diag, const tes_external_t* external,
                                     const tes_words_t* inputs, const char* folder) {
  const char* kind = external->signature->chip->device_kind;
  return call_script(diag, external, (script_call_t){"tpu", folder, kind, inputs, true});
}

static void append_headers(tes_text_t* file, const tes_named_shapes_t* arguments) {
  for (size_t i = 0; i < arguments->count; ++i) {
    const tes_shape_t* shape = &arguments->items[i].shape;
    tessera_array_t header = {.rank = shape->rank, .size = tes_shape_elements(shape)};
    _Static_assert(sizeof header.dims == sizeof shape->dims, "the ranks have one limit");
    memcpy(header.dims, shape->dims, sizeof header.dims);
    tes_text_append(file, &header, sizeof header);
  }
}

// Appends zeros for a bare shape.
static void append_doubles(tes_text_t* file, const tes_array_t* array) {
  tes_dtype_t dtype = array->shape.dtype;
  const char* data = array->data;
  for (int64_t i = 0, count = tes_shape_elements(&array->shape); i < count; ++i) {
    double value = data ? tes_element_load(dtype, data + i * tes_dtype_bytes(dtype)) : 0;
    tes_text_append(file, &value, sizeof value);
  }
}

// reference_main.c describes the file.
static tes_status_t call_program(tes_diag_t* diag, const tes_signature_t* signature,
                                 const char* program, const tes_words_t* inputs,
                                 const char* folder) {
  tes_arena_t* arena = diag->arena;
  const tes_named_shapes_t* outputs = &signature->outputs;
  tes_text_t request = {.arena = arena};
  int64_t counts[] = {(int64_t)inputs->count, (int64_t)outputs->count};
  tes_text_append(&request, counts, sizeof counts);
  append_headers(&request, &signature->inputs);
  append_headers(&request, outputs);
  for (size_t i = 0; i < inputs->count; ++i) {
    const tes_named_shape_t* input = &signature->inputs.items[i];
    tes_array_t array;
    TES_TRY(tes_npy_read_as(diag, inputs->items[i], input->name, &input->shape, &array));
    append_doubles(&request, &array);
  }
  size_t offset = request.size;
  for (size_t i = 0; i < outputs->count; ++i) {
    append_doubles(&request, &(tes_array_t){.shape = outputs->items[i].shape});
  }

  const char* path = tes_path_join(arena, folder, "arrays");
  TES_TRY(tes_file_write(diag, path, request.data, request.size));
  tes_words_t argv = {0};
  TES_PUSH(arena, &argv, tes_path_absolute(arena, program));
  TES_PUSH(arena, &argv, path);
  TES_TRY(run_program(diag, program, argv, NULL));
  tes_bytes_t reply;
  TES_TRY(tes_file_read(diag, path, request.size, &reply));
  if (reply.size != request.size) {
    return tes_error(diag, TES_IN_FILE(program), "it cut its file short");
  }

  for (size_t i = 0; i < outputs->count; ++i) {
    tes_array_t array = {.shape = outputs->items[i].shape, .data = (char*)reply.data + offset};
    array.shape.dtype = TES_F64;
    offset += (size_t)tes_shape_bytes(&array.shape);
    tes_bytes_t npy = tes_npy_encode(arena, &array);
    TES_TRY(tes_file_write(diag, tes_format(arena, "%s/expected%zu.npy", folder, i), npy.data,
                           npy.size));
  }
  return TES_OK;
}

tes_status_t tes_external_reference(tes_diag_t* diag, const tes_external_t* external,
                                    const char* reference, const tes_words_t* inputs,
                                    const char* folder) {
  if (tes_ends_with(reference, ".py") || strstr(reference, ".py:")) {
    return call_script(diag, external,
                       (script_call_t){"reference", folder, reference, inputs, false});
  }
  return call_program(diag, external->signature, reference, inputs, folder);
}
