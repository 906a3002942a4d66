// src/pallas/tessera/_worker.py is the other end, and describes the messages.

#include "src/driver/worker.h"

#include <inttypes.h>

#include "src/driver/tools.h"
#include "src/pallas/pallas.h"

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

static bool send_blob(const tes_worker_t* worker, const void* data, uint64_t size) {
  return tes_server_send(&worker->server, &size, sizeof size) &&
         tes_server_send(&worker->server, data, size);
}

static bool send_request(const tes_worker_t* worker, const tes_step_t* step, size_t replicas,
                         const tes_array_t* inputs) {
  tes_text_t header = {.arena = worker->diag->arena};
  tes_text_printf(&header, "{\"replicas\": %zu, \"inputs\": [", replicas);
  for (size_t i = 0; i < step->operands.count; i++) {
    const tes_shape_t* shape = &inputs[i * replicas].shape;
    const char* dtype = tes_dtype_info(shape->dtype)->numpy;
    tes_text_printf(&header, "%s{\"dtype\": \"%s\", \"shape\": [", i ? ", " : "",
                    dtype ? dtype : "int32");
    for (int dim = 0; dim < shape->rank; dim++) {
      tes_text_printf(&header, "%s%" PRId64, dim ? ", " : "", shape->dims[dim]);
    }
    tes_text_puts(&header, "]}");
  }
  tes_text_puts(&header, "]}");
  bool sent = send_blob(worker, header.data, header.size) &&
              send_blob(worker, step->segment.data, step->segment.size);
  for (size_t i = 0; i < step->operands.count * replicas && sent; i++) {
    sent = send_blob(worker, inputs[i].data, (uint64_t)tes_shape_bytes(&inputs[i].shape));
  }
  return sent;
}

// "" if the segment was evaluated; NULL if no answer came.
static const char* receive_reason(const tes_worker_t* worker) {
  uint64_t size = 0;
  if (!tes_server_receive(&worker->server, &size, sizeof size) || size > MAX_REASON_BYTES) {
    return NULL;
  }
  char* reason = tes_arena_alloc(worker->diag->arena, size + 1);
  return tes_server_receive(&worker->server, reason, size) ? reason : NULL;
}

static bool receive_array(const tes_worker_t* worker, const tes_array_t* array) {
  uint64_t size = 0;
  return tes_server_receive(&worker->server, &size, sizeof size) &&
         size == (uint64_t)tes_shape_bytes(&array->shape) &&
         tes_server_receive(&worker->server, array->data, size);
}

tes_status_t tes_worker_evaluate(tes_worker_t* worker, const tes_step_t* step, int replicas,
                                 const tes_array_t* inputs, const tes_array_t* outputs) {
  if (!worker->running) TES_TRY(start(worker));
  size_t copies = (size_t)replicas;
  const char* reason = send_request(worker, step, copies, inputs) ? receive_reason(worker) : NULL;
  if (reason && *reason) {
    return tes_fail(worker->diag, TES_INCONCLUSIVE, step->loc,
                    "JAX cannot evaluate this on a CPU: %s", reason);
  }
  bool received = reason != NULL;
  for (size_t i = 0; i < step->results.count * copies && received; i++) {
    received = receive_array(worker, &outputs[i]);
  }
  if (received) return TES_OK;
  worker->running = false;
  return tes_error(
      worker->diag, step->loc,
      "this is computed outside the kernels, by $TESSERA_PYTHON's JAX, which failed\n%s",
      tes_server_stop(worker->diag->arena, &worker->server));
}

void tes_worker_stop(tes_worker_t* worker) {
  if (worker->running) tes_server_stop(worker->diag->arena, &worker->server);
  worker->running = false;
}
