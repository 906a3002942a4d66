// What became of each case, and the JSON file that tells it.

#ifndef TESSERA_TESTS_HARDWARE_REPORT_H_
#define TESSERA_TESTS_HARDWARE_REPORT_H_

#include "tests/hardware/timing.h"

typedef enum { NOT_RUN, PASSED, FAILED, TIMED_OUT } outcome_t;

typedef struct {
  const case_t* c;
  outcome_t outcome;
  timing_t timing;
  char message[2048];
} result_t;

// It holds no pointer to the heap, so that processes can share it.
typedef struct {
  char device[128];  // empty until one has been found
  int multiprocessors;
  int driver_version;
  bool is_emulator;
  int count;
  int next;  // the result that is being made
  result_t results[];
} report_t;

void report_print(const result_t* result);

// The file appears whole or not at all.
tes_status_t report_write(tes_diag_t* diag, const report_t* report, const char* path);

#endif  // TESSERA_TESTS_HARDWARE_REPORT_H_
