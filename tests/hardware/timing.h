// Times a kernel beside its rival: cuBLAS in this process, or cuDNN in PyTorch's.

#ifndef TESSERA_TESTS_HARDWARE_TIMING_H_
#define TESSERA_TESTS_HARDWARE_TIMING_H_

#include "tests/hardware/trial.h"

typedef struct {
  const char* python;  // that has PyTorch
  // Seconds for a launch, each the median of several batches. cuDNN is not timed again if its time
  // is given.
  double ours;
  double rival;
} timing_t;

// Takes a timing_t. It first holds some rows of each result to the reference.
trial_body_t time_case;

#endif  // TESSERA_TESTS_HARDWARE_TIMING_H_
