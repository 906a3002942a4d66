// Where a kernel's scratch lies in shared memory.
//
// A buffer is a stack of matrices: its last two dimensions. A matrix is cut into panels of whole
// columns, each of them row-major, because a panel is what one TMA copy writes and what a wgmma
// descriptor walks. Before the swizzle, byte b of row r of matrix m is at
//
//   offset + m * matrix_stride + b / panel_bytes * panel_stride + r * panel_bytes + b % panel_bytes
//
// A swizzled panel is as wide as its swizzle. One that a wgmma reads unswizzled is 16 bytes wide.

#ifndef TESSERA_HOPPER_LAYOUT_SHARED_H_
#define TESSERA_HOPPER_LAYOUT_SHARED_H_

#include "src/hopper/layout/view.h"
#include "src/ir/kernel.h"

enum {
  TES_HOPPER_BARRIER_BYTES = 8,
  TES_HOPPER_CHUNK_BYTES = 16,  // the unit of TMA's alignment and of a swizzle
  TES_HOPPER_WIDEST_SWIZZLE = 128,
  TES_HOPPER_TMA_ALIGNMENT = 128,
  TES_HOPPER_SWIZZLE_ROWS = 8,  // after which the pattern repeats
  TES_HOPPER_MAX_BOX = 256,
};

typedef struct {
  int64_t offset;
  int64_t bytes;
  int swizzle;  // 0, 32, 64 or 128
  int64_t panel_bytes;
  int64_t panel_stride;
  int64_t matrix_stride;
} tes_hopper_buffer_t;

typedef struct {
  tes_hopper_buffer_t* buffers;  // by the kernel's argument number; zero for global arrays
  int64_t bytes;
} tes_hopper_shared_t;

// Chooses the swizzles that the kernel leaves open, from how its explicit ops use each buffer.
tes_status_t tes_hopper_shared_plan(tes_ir_t* ir, const tes_kernel_t* kernel,
                                    MlirOperation function, tes_hopper_shared_t* out_shared);

// An integer attribute of a function's argument.
int64_t tes_hopper_argument_int(MlirOperation function, int argument, const char* name,
                                int64_t fallback);

// Whether operand 0 (A) or 1 (B) of a wgmma has K as its last dimension.
bool tes_hopper_is_k_major(MlirOperation wgmma, int operand);

#endif  // TESSERA_HOPPER_LAYOUT_SHARED_H_
