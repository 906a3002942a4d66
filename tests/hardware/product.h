// The bundle's kernels, which are all matrix products, and their arrays on the device.

#ifndef TESSERA_TESTS_HARDWARE_PRODUCT_H_
#define TESSERA_TESTS_HARDWARE_PRODUCT_H_

#include "src/base/array.h"
#include "tessera_cuda.h"

typedef struct {
  const char* name;
  const tessera_kernel_t* (*kernel)(void);
  tes_dtype_t source;
  tes_dtype_t result;
  int m, n, k;
  bool transpose_a;  // a is stored as k x m
  bool transpose_b;
  // The result is one m x n matrix for each width, with zeros from that column on.
  int width_count;
  int widths[32];
} product_t;

// Written by bundle.bzl. Each ends with a product that has no name.
extern const product_t checked_products[];
extern const product_t timed_products[];

enum { A, B, C, ARRAYS };

// A loaded kernel, with random inputs and a result of NaNs on the device.
typedef struct {
  const product_t* product;
  const tessera_driver_t* cu;
  tes_diag_t* diag;
  tessera_module_t* module;
  tes_array_t arrays[ARRAYS];
  uint64_t addresses[ARRAYS];
} trial_t;

// Runs `body` on a new trial, in the current context. Whole inputs make every sum exact.
tes_status_t trial_run(tes_diag_t* diag, const tessera_driver_t* cu, const product_t* product,
                       bool has_whole_inputs, tes_status_t (*body)(trial_t*, void*), void* context);

// A body for trial_run, with whole inputs: one launch must equal a plain loop exactly.
tes_status_t check_product(trial_t* trial, void* unused);

tes_status_t trial_launch(const trial_t* trial);

// Waits for the device, and gives a new copy of its result.
tes_status_t trial_fetch(const trial_t* trial, tes_array_t* out_result);

// Reports the result of a driver call.
tes_status_t trial_check(const trial_t* trial, int result);

#endif  // TESSERA_TESTS_HARDWARE_PRODUCT_H_
