// A cuBLAS of plain loops over the emulator's memory, so that the bundle's timing code can be run
// without a card. It knows only the call that the bundle makes.

#include <stdlib.h>

#include "src/base/dtype.h"
#include "tessera_cuda.h"
#include "tests/hardware/cublas.h"

int cublasCreate_v2(void** out_handle) {
  *out_handle = malloc(sizeof(tessera_driver_t));
  return !*out_handle || tessera_driver_open(NULL, *out_handle, NULL);
}

int cublasDestroy_v2(void* handle) {
  free(handle);
  return 0;
}

static uint16_t* download(const tessera_driver_t* cu, uint64_t address, int stride, int columns) {
  size_t size = sizeof(uint16_t) * stride * columns;
  uint16_t* values = malloc(size);
  if (!values || cu->copy_to_host(values, address, size)) abort();
  return values;
}

int cublasGemmEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const float* alpha, uint64_t a, int a_type, int a_stride, uint64_t b, int b_type,
                 int b_stride, const float* beta, uint64_t c, int c_type, int c_stride, int compute,
                 int algorithm) {
  if (transpose_a || transpose_b || *beta != 0 || a_type != CUBLAS_BF16 || b_type != CUBLAS_BF16 ||
      c_type != CUBLAS_BF16 || compute != CUBLAS_COMPUTE_F32 || algorithm != CUBLAS_ANY_ALGORITHM) {
    return 1;
  }
  const tessera_driver_t* cu = handle;
  uint16_t* x = download(cu, a, a_stride, k);
  uint16_t* y = download(cu, b, b_stride, n);
  uint16_t* z = download(cu, c, c_stride, n);
  for (int column = 0; column < n; column++) {
    for (int row = 0; row < m; row++) {
      float sum = 0;
      for (int i = 0; i < k; i++) {
        sum +=
            tes_bf16_to_float(x[i * a_stride + row]) * tes_bf16_to_float(y[column * b_stride + i]);
      }
      z[column * c_stride + row] = tes_bf16_from_float(*alpha * sum);
    }
  }
  int result = cu->copy_to_device(c, z, sizeof(uint16_t) * c_stride * n);
  free(x);
  free(y);
  free(z);
  return result;
}
