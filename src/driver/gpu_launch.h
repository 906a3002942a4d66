// Reads NAME.launch.json into the launcher's description of a kernel.

#ifndef TESSERA_DRIVER_GPU_LAUNCH_H_
#define TESSERA_DRIVER_GPU_LAUNCH_H_

#include "src/base/array.h"
#include "tessera_runtime.h"

typedef enum { TES_GPU_INPUT, TES_GPU_OUTPUT, TES_GPU_SCRATCH } tes_gpu_role_t;

typedef struct {
  tes_gpu_role_t role;
  tes_shape_t shape;
  int alias;  // the earlier buffer whose memory this output shares, or -1
} tes_gpu_buffer_t;

typedef struct {
  tessera_kernel_t kernel;    // with no cubin or PTX yet
  tes_gpu_buffer_t* buffers;  // one for each of the kernel's
} tes_gpu_launch_t;

// The result lives in the diagnostics' arena.
tes_status_t tes_gpu_launch_parse(tes_diag_t* diag, const char* json, tes_gpu_launch_t* out_launch);

#endif  // TESSERA_DRIVER_GPU_LAUNCH_H_
