// src/pallas/tessera/_worker.py is the other end, and describes the messages.

#include "src/driver/worker.h"

#include <string.h>

#include "src/base/json.h"
#include "src/driver/tools.h"
#include "src/pallas/pallas.h"
#include "src/pallas/sources.h"

enum { MAX_REASON_BYTES = 1 << 20 };

static tes_status_t start(tes_worker_t* worker) {
  const char* python = NULL;
  TES_TRY(tes_tool_require(worker->diag, TES_TOOL_PYTHON, &python));
  tes_command_t command = {
      .argv = (const char*[]){python, "-c", tes_pallas_worker_script(), NULL},
      .environment = tes_pallas_environment(worker->diag->arena, worker->devices),
      .directory = "/",  // so that no file of the user's is taken for a module
  };
  TES_TRY(tes_server_start(worker->diag, &command, &worker->server));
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

static json_t* describe_arrays(const tes_worker_array_t* arrays, size_t count, int devices) {
  json_t* list = json_array();
  for (size_t i = 0; i < count; i++) {
    const tes_worker_array_t* array = &arrays[i];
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

static bool send_array(const tes_worker_t* worker, const tes_worker_array_t* array, int replicas) {
  bool sent = true;
  for (int i = 0; i < replicas && array->values && sent; i++) {
    sent = send_blob(worker, array->values[i], (uint64_t)tes_shape_bytes(&array->shape));
  }
  for (int i = 0; i < worker->devices && sent; i++) {
    sent = send_blob(worker, array->marks[i].items, array->marks[i].count * sizeof(tes_mark_run_t));
  }
  return sent;
}

static bool send_request(const tes_worker_t* worker, tes_arena_t* arena,
                         const tes_worker_request_t* request) {
  const tes_step_t* step = request->step;
  json_auto_t* description =
      json_pack("{si si sI so so}", "replicas", request->replicas, "evaluates", request->evaluates,
                "unknown", (json_int_t)request->unknown, "inputs",
                describe_arrays(request->inputs, step->operands.count, worker->devices), "outputs",
                describe_arrays(request->outputs, step->results.count, worker->devices));
  tes_bytes_t header = tes_json_format(arena, description);
  bool sent = send_blob(worker, header.data, header.size) &&
              send_blob(worker, step->segment.data, step->segment.size);
  for (size_t i = 0; i < step->operands.count && sent; i++) {
    sent = send_array(worker, &request->inputs[i], request->replicas);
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

static bool receive_array(const tes_worker_t* worker, tes_arena_t* arena,
                          const tes_worker_array_t* array, int replicas) {
  bool received = true;
  for (int i = 0; i < replicas && array->values && received; i++) {
    received = receive_exactly(worker, array->values[i], (uint64_t)tes_shape_bytes(&array->shape));
  }
  for (int i = 0; i < worker->devices && received; i++) {
    received = receive_marks(worker, arena, tes_shape_elements(&array->part), &array->marks[i]);
  }
  return received;
}

static bool receive_answer(const tes_worker_t* worker, tes_arena_t* arena,
                           const tes_worker_request_t* request) {
  const tes_step_t* step = request->step;
  for (size_t i = 0; i < step->results.count; i++) {
    if (!receive_array(worker, arena, &request->outputs[i], request->replicas)) return false;
  }
  uint8_t* missed = TES_NEW_ARRAY(arena, uint8_t, step->operands.count);
  if (!receive_exactly(worker, missed, step->operands.count)) return false;
  for (size_t i = 0; i < step->operands.count; i++) request->inputs[i].was_missed = missed[i];
  return true;
}

tes_status_t tes_worker_ask(tes_worker_t* worker, tes_arena_t* arena,
                            const tes_worker_request_t* request) {
  bool is_new = !worker->running;
  if (is_new) TES_TRY(start(worker));
  bool sent = (!is_new || send_sources(worker, arena)) && send_request(worker, arena, request);
  uint64_t size = 0;
  const char* refusal = sent ? receive_blob(worker, arena, MAX_REASON_BYTES, &size) : NULL;
  if (refusal && size) {
    return tes_fail(worker->diag, TES_INCONCLUSIVE, request->step->loc, "%s", refusal);
  }
  if (refusal && receive_answer(worker, arena, request)) return TES_OK;
  worker->running = false;
  return tes_error(
      worker->diag, request->step->loc,
      "this is computed outside the kernels, by $TESSERA_PYTHON's JAX, which failed\n%s",
      tes_server_stop(worker->diag->arena, &worker->server));
}

void tes_worker_stop(tes_worker_t* worker) {
  if (worker->running) tes_server_stop(worker->diag->arena, &worker->server);
  worker->running = false;
}
