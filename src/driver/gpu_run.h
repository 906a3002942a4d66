// Runs a compiled Hopper kernel through the launcher that ships, on the emulator or on a card. It
// needs no IR: only the code, and the description that the launcher takes.

#ifndef TESSERA_DRIVER_GPU_RUN_H_
#define TESSERA_DRIVER_GPU_RUN_H_

#include "src/base/array.h"
#include "tessera_cuda.h"
#include "tessera_runtime.h"

// What the launcher does not need to know of a buffer, but whoever allocates it does.
typedef struct {
  bool is_input;  // else it is an output
  tes_shape_t shape;
  int alias;  // the earlier buffer, of the same shape, whose memory this output is; or -1
} tes_gpu_buffer_t;

typedef struct {
  tessera_kernel_t kernel;          // the emulator needs its PTX; a card prefers its cubin
  const tes_gpu_buffer_t* buffers;  // one for each of the kernel's
  bool on_card;  // through the system's libcuda.so.1; never falls back to the emulator
  // If given, the kernel is launched many times more once its outputs are read, and the time of one
  // launch is added to this.
  double* seconds;
} tes_gpu_launch_t;

// Refuses a machine whose CUDA driver is missing, or is the emulator.
tes_status_t tes_gpu_open_card(tes_diag_t* diag, tessera_driver_t* out_driver);

// Gives the kernel's outputs, in the diagnostics' arena; bytes that it does not write are 0xff.
// A fault is TES_FINDING, the emulator's step limit TES_INCONCLUSIVE, and a missing driver, another
// card or an input of the wrong shape TES_INVALID. Nothing stays allocated on the device.
tes_status_t tes_gpu_run(tes_diag_t* diag, const tes_gpu_launch_t* launch, tes_arrays_t inputs,
                         tes_arrays_t* out_outputs);

#endif  // TESSERA_DRIVER_GPU_RUN_H_
