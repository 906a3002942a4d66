// The one JAX process that evaluates a program's host segments.

#ifndef TESSERA_DRIVER_WORKER_H_
#define TESSERA_DRIVER_WORKER_H_

#include "src/base/process.h"
#include "src/ir/program.h"

// Set the first two. The process starts when it is first needed.
typedef struct {
  tes_diag_t* diag;
  int devices;
  bool running;
  tes_server_t server;
} tes_worker_t;

// Evaluates a step's segment on `replicas` devices. Both lists hold `replicas` arrays for the first
// value, then for the second, and so on. The outputs come allocated.
tes_status_t tes_worker_evaluate(tes_worker_t* worker, const tes_step_t* step, int replicas,
                                 const tes_array_t* inputs, const tes_array_t* outputs);

void tes_worker_stop(tes_worker_t* worker);

#endif  // TESSERA_DRIVER_WORKER_H_
