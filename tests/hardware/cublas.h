// The three functions of cuBLAS that the bundle calls. Each returns 0 for success.

#ifndef TESSERA_TESTS_HARDWARE_CUBLAS_H_
#define TESSERA_TESTS_HARDWARE_CUBLAS_H_

#include <stdint.h>

enum { CUBLAS_AS_STORED = 0, CUBLAS_BF16 = 14, CUBLAS_COMPUTE_F32 = 68, CUBLAS_ANY_ALGORITHM = -1 };

int cublasCreate_v2(void** out_handle);
int cublasDestroy_v2(void* handle);

// Its matrices are column-major.
int cublasGemmEx(void* handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const float* alpha, uint64_t a, int a_type, int a_stride, uint64_t b, int b_type,
                 int b_stride, const float* beta, uint64_t c, int c_type, int c_stride, int compute,
                 int algorithm);

#endif  // TESSERA_TESTS_HARDWARE_CUBLAS_H_
