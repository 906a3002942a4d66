// Runs a compiled Hopper kernel through the launcher that ships, on the emulator or on a card.

#ifndef TESSERA_DRIVER_GPU_RUN_H_
#define TESSERA_DRIVER_GPU_RUN_H_

#include "src/base/array.h"

typedef struct {
  const char* launch_json;
  const char* ptx;    // the emulator needs this
  const void* cubin;  // a card prefers this; may be NULL
  bool on_card;       // through the system's libcuda.so.1; never falls back to the emulator
} tes_gpu_kernel_t;

// Gives the kernel's outputs, in the diagnostics' arena; bytes that it does not write are 0xff.
// A fault is TES_FINDING, the emulator's step limit TES_INCONCLUSIVE, and a missing driver, another
// card or an input of the wrong shape TES_INVALID.
tes_status_t tes_gpu_run(tes_diag_t* diag, const tes_gpu_kernel_t* kernel,
                         const tes_array_t* inputs, size_t input_count, tes_array_t** out_outputs,
                         size_t* out_output_count);

#endif  // TESSERA_DRIVER_GPU_RUN_H_
