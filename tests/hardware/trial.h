// A case's kernel, loaded on a card or on the emulator, with its arrays there.

#ifndef TESSERA_TESTS_HARDWARE_TRIAL_H_
#define TESSERA_TESTS_HARDWARE_TRIAL_H_

#include "tessera_cuda.h"
#include "tests/hardware/case.h"

typedef struct {
  const case_t* c;
  const tessera_driver_t* cu;
  tes_diag_t* diag;
  tessera_module_t* module;
  int count;  // of its arrays
  const float* inputs[MAX_ARRAYS];
  uint64_t addresses[MAX_ARRAYS];
} trial_t;

typedef tes_status_t trial_body_t(const trial_t* trial, void* context);

// Runs `body` on a new trial, in its context. An output starts as NaNs.
tes_status_t trial_run(tes_diag_t* diag, const tessera_driver_t* cu, const case_t* c,
                       trial_body_t* body, void* context);

tes_status_t trial_launch(const trial_t* trial);

// Waits for the device, and holds at most `most_rows` of the output, spread over it, to the
// reference. Then it makes the output NaNs again.
tes_status_t trial_judge(const trial_t* trial, const char* whose, int64_t most_rows);

// Reports the result of a driver call.
tes_status_t trial_check(const trial_t* trial, int result);

// One launch, and all of its result: against the reference, or else against the emulator.
trial_body_t check_case;

#endif  // TESSERA_TESTS_HARDWARE_TRIAL_H_
