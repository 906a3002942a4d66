// One case of a kernel's test: make the inputs, run the kernel, and compare with a reference.

#ifndef TESSERA_TESTING_CASE_H_
#define TESSERA_TESTING_CASE_H_

#include "src/testing/arrays.h"
#include "src/testing/host.h"

typedef struct {
  tes_host_t host;
  tes_words_t run;  // a `tessera run` command that lacks only --in and -o
  bool on_hardware;
  const char* tpu_python;

  // With neither, `expected` goes with the program's example arguments, and `reference` with
  // random inputs. What a generator leaves out is random too.
  tes_words_t inputs;
  const char* generator;

  // Exactly one of these.
  tes_words_t expected;
  const char* reference;
  tes_tolerance_t tolerance;
} tes_test_plan_t;

// Refuses a plan whose parts do not fit each other or the kernel.
tes_status_t tes_test_plan_check(tes_diag_t* diag, const tes_test_plan_t* plan);

// Whether the seed makes a difference.
bool tes_test_plan_is_seeded(const tes_test_plan_t* plan);

// Gives in `out_ran` a JSON object with the identity of what ran, unless it did not get that far.
tes_status_t tes_test_case_run(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                               const char** out_ran);

#endif  // TESSERA_TESTING_CASE_H_
