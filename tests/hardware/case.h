// What the bundle runs: each case is one kernel, its arrays, and how its result is judged.

#ifndef TESSERA_TESTS_HARDWARE_CASE_H_
#define TESSERA_TESTS_HARDWARE_CASE_H_

#include "src/testing/arrays.h"
#include "tessera_runtime.h"

enum { MAX_ARRAYS = 8, MAX_WIDTHS = 32 };

typedef struct case_t case_t;

// Computes one row of the output, along its last dimension, from the values of the inputs. `row` is
// zero at first.
typedef void reference_t(const case_t* c, const float* const* inputs, int64_t index, double* row);

typedef enum { RIVAL_NONE, RIVAL_CUBLAS, RIVAL_CUDNN } rival_t;

struct case_t {
  const char* name;
  const tessera_kernel_t* (*kernel)(void);
  tes_shape_t shapes[MAX_ARRAYS];  // of the kernel's buffers
  tes_tolerance_t tolerance;

  // With a reference, the last buffer is the output and the others are random. With none, the
  // buffers start with these bytes, and the first `compared` must end as they do on the emulator.
  reference_t* reference;
  const void* contents[MAX_ARRAYS];
  int compared;

  bool has_whole_inputs;  // which make every sum exact
  bool transpose_a;       // a is stored as k x m
  bool transpose_b;
  bool is_causal;
  int widths[MAX_WIDTHS];  // if given, a product for each, with zeros from that column on
  int tiles;               // of a kernel whose blocks take several

  // A timed case has a problem, which its schedules share.
  const char* problem;
  const char* schedule;
  double flop;
  rival_t rival;
  double target;  // for the best schedule's speed over the rival's
};

// Written by bundle.bzl and by record_calibration.py. Each ends with a case that has no name.
extern const case_t checked_cases[];
extern const case_t calibration_cases[];
extern const case_t timed_cases[];

// references.c
reference_t product_row, scaled_product_row, attention_row, softmax_row, rms_norm_row;
reference_t layer_norm_row, swiglu_row, transpose_row;

#endif  // TESSERA_TESTS_HARDWARE_CASE_H_
