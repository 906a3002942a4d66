// src/python/tessera/_worker.py is the other end, and describes the messages.

#include "src/cli/worker.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "src/base/json.h"
#include "src/cli/tools.h"
#include "src/pallas/pallas.h"
#include "src/pallas/sources.h"

#define CALLERS_SOCKET "TESSERA_WORKER_SOCKET"

enum { MAX_REASON_BYTES = 1 << 20 };
enum { MOST_REPLICAS = 2048 };  // as in tessera/_jax/execution.py; more are evaluated one by one

static tes_status_t connect_to_caller(tes_worker_t* worker, tes_diag_t* diag, const char* number) {
  char* end = NULL;
  long descriptor = strtol(number, &end, 10);
  struct stat kind;
  if (*end || descriptor > INT_MAX || fstat((int)descriptor, &kind) || !S_ISSOCK(kind.st_mode)) {
    return tes_error(diag, TES_NOWHERE, "$%s is '%s', which is no open socket", CALLERS_SOCKET,
                     number);
  }
  *worker = (tes_worker_t){.running = true, .is_caller = true, .server.socket = (int)descriptor};
  return TES_OK;
}

static tes_status_t start(tes_worker_t* worker, tes_diag_t* diag, int devices) {
  const char* callers_socket = getenv(CALLERS_SOCKET);
  if (callers_socket && *callers_socket) return connect_to_caller(worker, diag, callers_socket);
  const char* python = NULL;
  TES_TRY(tes_tool_require(diag, TES_TOOL_PYTHON, &python));
  tes_command_t command = {
      .argv = (const char*[]){python, "-c", tes_pallas_worker_script(), NULL},
      .environment = tes_pallas_environment(diag->arena, devices > MOST_REPLICAS ? 1 : devices),
      .directory = "/",  // so that no file of the user's is taken for a module
  };
  TES_TRY(tes_server_start(diag, &command, &worker->server));
  worker->running = true;
  return TES_OK;
}

// --- Requests ------------------------------------------------------------------------------------

static bool send_blob(const tes_worker_t* worker, const void* data, uint64_t size) {
  return tes_server_send(&worker->server, &size, sizeof size) &&
         (size == 0 || tes_server_send(&worker->server, data, size));
}

static bool send_sources(const tes_worker_t* worker, tes_arena_t* arena) {
  tes_files_t files = tes_pallas_sources(arena);
  bool sent = true;
  for (size_t i = 0; i < files.count && sent; i++) {
    const tes_file_t* file = &files.items[i];
    sent = send_blob(worker, file->name, strlen(file->name)) &&
           send_blob(worker, file->contents.data, file->contents.size);
  }
  return sent && send_blob(worker, NULL, 0);
}

static json_t* describe_ints(const int64_t* ints, int count) {
  json_t* list = json_array();
  for (int i = 0; i < count; i++) json_array_append_new(list, json_integer(ints[i]));
  return list;
}

static json_t* describe_arrays(const tes_host_array_t* arrays, size_t count, int devices) {
  json_t* list = json_array();
  for (size_t i = 0; i < count; i++) {
    const tes_host_array_t* array = &arrays[i];
    const char* dtype = tes_dtype_info(array->shape.dtype)->numpy;
    json_t* offsets = json_array();
    for (int device = 0; device < devices; device++) {
      json_array_append_new(offsets, describe_ints(array->offsets[device], array->part.rank));
    }
    json_array_append_new(
        list, json_pack("{ss si so so so}", "dtype", dtype ? dtype : "int32", "has_values",
                        array->values != NULL, "shape",
                        describe_ints(array->shape.dims, array->shape.rank), "part",
                        describe_ints(array->part.dims, array->part.rank), "offsets", offsets));
  }
  return list;
}

static bool send_array(const tes_worker_t* worker, const tes_host_request_t* request,
                       const tes_host_array_t* array) {
  bool sent = true;
  for (int i = 0; i < request->replicas && array->values && sent; i++) {
    sent = send_blob(worker, array->values[i], (uint64_t)tes_shape_bytes(&array->shape));
  }
  for (int i = 0; i < request->devices && sent; i++) {
    sent = send_blob(worker, array->marks[i].items, array->marks[i].count * sizeof(tes_mark_run_t));
  }
  return sent;
}

static bool send_request(const tes_worker_t* worker, const tes_host_request_t* request) {
  json_auto_t* description = json_pack(
      "{si si sb sI so so}", "replicas", request->replicas, "evaluates", request->evaluates,
      "follows_nans", request->follows_nans, "unknown", (json_int_t)request->unknown, "inputs",
      describe_arrays(request->inputs, request->input_count, request->devices), "outputs",
      describe_arrays(request->outputs, request->output_count, request->devices));
  tes_bytes_t header = tes_json_format(request->arena, description);
  bool sent = send_blob(worker, header.data, header.size) &&
              send_blob(worker, request->stablehlo.data, request->stablehlo.size);
  for (size_t i = 0; i < request->input_count && sent; i++) {
    sent = send_array(worker, request, &request->inputs[i]);
  }
  return sent;
}

// --- Answers -------------------------------------------------------------------------------------

// A blob of at most `limit` bytes, followed by a NUL; or NULL.
static void* receive_blob(const tes_worker_t* worker, tes_arena_t* arena, uint64_t limit,
                          uint64_t* out_size) {
  if (!tes_server_receive(&worker->server, out_size, sizeof *out_size) || *out_size > limit) {
    return NULL;
  }
  void* blob = tes_arena_try_alloc(arena, *out_size + 1);
  return blob && tes_server_receive(&worker->server, blob, *out_size) ? blob : NULL;
}

static bool receive_exactly(const tes_worker_t* worker, void* data, uint64_t wanted) {
  uint64_t size = 0;
  return tes_server_receive(&worker->server, &size, sizeof size) && size == wanted &&
         tes_server_receive(&worker->server, data, size);
}

// Refuses runs that do not cover the elements in order, since the machine relies on that.
static bool receive_marks(const tes_worker_t* worker, tes_arena_t* arena, int64_t elements,
                          tes_marks_t* out_marks) {
  uint64_t size = 0;
  tes_mark_run_t* runs = receive_blob(worker, arena, (uint64_t)elements * sizeof *runs, &size);
  if (!runs) return false;
  *out_marks = (tes_marks_t){runs, size / sizeof *runs, size / sizeof *runs};
  int64_t end = 0;
  for (size_t i = 0; i < out_marks->count; end = runs[i++].end) {
    if (runs[i].end <= end) return false;
  }
  return end == 0 || end == elements;
}

static bool receive_array(const tes_worker_t* worker, const tes_host_request_t* request,
                          const tes_host_array_t* array) {
  bool received = true;
  for (int i = 0; i < request->replicas && array->values && received; i++) {
    received = receive_exactly(worker, array->values[i], (uint64_t)tes_shape_bytes(&array->shape));
  }
  for (int i = 0; i < request->devices && received; i++) {
    received =
        receive_marks(worker, request->arena, tes_shape_elements(&array->part), &array->marks[i]);
  }
  return received;
}

static bool receive_answer(const tes_worker_t* worker, const tes_host_request_t* request) {
  for (size_t i = 0; i < request->output_count; i++) {
    if (!receive_array(worker, request, &request->outputs[i])) return false;
  }
  uint8_t* missed = TES_NEW_ARRAY(request->arena, uint8_t, request->input_count);
  if (!receive_exactly(worker, missed, request->input_count)) return false;
  for (size_t i = 0; i < request->input_count; i++) request->inputs[i].was_missed = missed[i];
  return true;
}

static tes_status_t answer(void* context, tes_diag_t* diag, const tes_host_request_t* request) {
  tes_worker_t* worker = context;
  tes_arena_t* arena = request->arena;
  bool is_new = !worker->running;
  if (is_new) TES_TRY(start(worker, diag, request->devices));
  bool needs_sources = is_new && !worker->is_caller;
  bool sent = (!needs_sources || send_sources(worker, arena)) && send_request(worker, request);
  uint64_t size = 0;
  const char* refusal = sent ? receive_blob(worker, arena, MAX_REASON_BYTES, &size) : NULL;
  if (refusal && size) return tes_fail(diag, TES_INCONCLUSIVE, request->loc, "%s", refusal);
  if (refusal && receive_answer(worker, request)) return TES_OK;
  worker->running = false;
  if (worker->is_caller) {
    return tes_error(diag, request->loc,
                     "this is computed outside the kernels, by the caller's JAX, which failed");
  }
  return tes_error(
      diag, request->loc,
      "this is computed outside the kernels, by $TESSERA_PYTHON's JAX, which failed\n%s",
      tes_server_stop(diag->arena, &worker->server));
}

tes_host_callback_t tes_worker_callback(tes_worker_t* worker) {
  return (tes_host_callback_t){answer, worker};
}

void tes_worker_stop(tes_worker_t* worker) {
  if (!worker->running || worker->is_caller) return;
  tes_arena_t* unread_log = tes_arena_create();
  tes_server_stop(unread_log, &worker->server);
  tes_arena_destroy(unread_log);
  worker->running = false;
}
