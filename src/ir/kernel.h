// A kernel: one function, and what a launch of it needs to know.

#ifndef TESSERA_IR_KERNEL_H_
#define TESSERA_IR_KERNEL_H_

#include <stdbool.h>
#include <stdint.h>

#include "mlir-c/IR.h"
#include "src/base/array.h"
#include "src/base/diag.h"
#include "src/ir/types.h"

typedef struct {
  const char* name;
  tes_loc_t loc;
  tes_shape_t shape;  // on one device; unlike the IR, it tells u32 from i32
  tes_space_t space;
  int alias;      // for an output, the input whose memory it is; else -1
  bool no_store;  // annotated: the kernel promises that only DMAs write here
} tes_argument_t;

typedef enum {
  TES_CORE_TENSOR,  // also Hopper
  TES_CORE_SPARSE_SCALAR,
  TES_CORE_SPARSE_VECTOR,
} tes_core_kind_t;

typedef struct {
  const char* name;
  tes_loc_t loc;

  // The function is the module's only op. It returns nothing, and takes a memref for each
  // argument: the inputs, the outputs, then scratch, which each core has for itself.
  MlirModule module;
  MlirOperation function;
  tes_argument_t* arguments;
  int input_count;
  int output_count;
  int scratch_count;

  tes_core_kind_t core_kind;
  int cores;  // of one device; each runs the whole function

  // The TPU compiler may split an imported grid along any of its `split_count` parallel dimensions.
  // Expansion takes the `split_choice`th, from the likeliest on, and notes which dimension that is.
  int split_count;
  int split_choice;
  int split_dimension;

  // A kernel starts behind a barrier over all devices unless one of these two is set.
  int collective_id;  // names its barrier semaphore; -1 for none
  bool skip_device_barrier;

  int64_t vmem_limit_bytes;  // what the kernel asked for, or 0
  bool imported;             // from Pallas or Mosaic: the IR is for checking, and does not ship
} tes_kernel_t;

static inline int tes_kernel_argument_count(const tes_kernel_t* kernel) {
  return kernel->input_count + kernel->output_count + kernel->scratch_count;
}

#endif  // TESSERA_IR_KERNEL_H_
