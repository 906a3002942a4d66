// Times a bf16 GEMM beside cuBLAS's, on the same arrays, and compares their results.

#ifndef TESSERA_TESTS_HARDWARE_TIMING_H_
#define TESSERA_TESTS_HARDWARE_TIMING_H_

#include "tests/hardware/product.h"

// Median seconds for one product.
typedef struct {
  double ours;
  double cublas;
} timing_t;

// A body for trial_run; `out_timing` is a timing_t. Opens libcublas.so.13, or else .12.
tes_status_t time_product(trial_t* trial, void* out_timing);

#endif  // TESSERA_TESTS_HARDWARE_TIMING_H_
