// The one JAX process that evaluates a program's host segments, and follows poison through them.

#ifndef TESSERA_DRIVER_WORKER_H_
#define TESSERA_DRIVER_WORKER_H_

#include "src/base/process.h"
#include "src/ir/program.h"
#include "src/machine/machine.h"

// Set the first two. The process starts when it is first needed.
typedef struct {
  tes_diag_t* diag;
  int devices;
  bool running;
  tes_server_t server;
} tes_worker_t;

typedef int64_t tes_offsets_t[TES_MAX_RANK];

// An operand or a result.
typedef struct {
  tes_shape_t shape;       // as the segment sees it
  void** values;           // by replica; NULL if there are none
  tes_shape_t part;        // that a device has
  tes_offsets_t* offsets;  // by device, of its part
  tes_marks_t* marks;      // by device
  bool was_missed;         // in the answer: an operand's values might have cleared some poison
} tes_worker_array_t;

typedef struct {
  const tes_step_t* step;  // a segment or a reshard
  int replicas;            // 1 or all the devices
  bool evaluates;          // then all the arrays have values, or room for them
  int64_t unknown;         // the mark of what a TPU computes differently
  tes_worker_array_t* inputs;
  tes_worker_array_t* outputs;
} tes_worker_request_t;

// Fills in the outputs' values and marks, which are allocated in `arena`.
tes_status_t tes_worker_ask(tes_worker_t* worker, tes_arena_t* arena,
                            const tes_worker_request_t* request);

void tes_worker_stop(tes_worker_t* worker);

#endif  // TESSERA_DRIVER_WORKER_H_
