// A tes.pipeline op, taken apart. docs/ir.md says what the parts mean.

#ifndef TESSERA_EXPAND_PIPELINE_H_
#define TESSERA_EXPAND_PIPELINE_H_

#include "src/ir/builder.h"

#define TES_MAX_BUFFERS 64

typedef struct {
  const char* name;
  MlirValue reference;
  MlirValue buffer;  // the body's argument
  tes_type_t type;   // the buffer's
  int first_offset;  // where its offsets start among those that the first region yields
  bool is_input;
  bool is_output;
  bool clip;
  int buffers;
  int prefetched;
  int slots_argument;  // -1, or the kernel's argument that holds its slots
  int semaphores_argument;
} tes_window_t;

typedef struct {
  MlirOperation op;
  tes_values_t extents;
  tes_values_t carried;
  tes_window_t* windows;
  int window_count;
  MlirBlock offsets;
  MlirBlock body;
  bool synchronous;
  bool trace;
  bool prefetch_only;
} tes_pipeline_t;

// Refuses a buffer count that is out of range. The result lives in the context's arena.
tes_status_t tes_pipeline_read(tes_ir_t* ir, MlirOperation op, tes_pipeline_t* out_pipeline);

// What the first region yields for one dimension of a window.
MlirValue tes_pipeline_offset(const tes_pipeline_t* pipeline, const tes_window_t* window,
                              int dimension);

#endif  // TESSERA_EXPAND_PIPELINE_H_
