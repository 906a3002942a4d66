// Testing a kernel against a reference. A test is a *plan*, and has a *case* for each seed, which
// makes the inputs, runs the kernel, and compares its outputs. This header runs one case, and
//
//   signature.h    reads what the kernel takes and gives
//   arrays.h       makes random inputs, and judges outputs
//   external.h     calls the user's generator and reference, and runs a kernel on a TPU
//   results.h      reports the cases to Bazel, and makes the record that a package takes
//   matrix.h       shows records and proofs as a table
//
// Invariants. This module holds no compiler: the plan brings a function that runs the source. A
// seed gives the same random inputs on every machine. A record names the code that really ran,
// whatever NAME.json the test was given.
//
// Life cycle. Check the plan once, and then run its cases in any order, each with an arena of its
// own. Arrays stay in memory, and become files in a temporary folder only for an external program.
// No such folder exists while the source runs, since one would hold back an interrupt.
//
// Costs. A case loads and runs the source anew, and starts a process for the generator and one for
// the reference, if it has them.

#ifndef TESSERA_TESTING_CASE_H_
#define TESSERA_TESTING_CASE_H_

#include <jansson.h>

#include "src/testing/arrays.h"
#include "src/testing/external.h"

// A case's inputs are the user's files, or arrays that its seed gave. With neither, they are the
// program's example arguments.
typedef struct {
  tes_words_t paths;
  tes_arrays_t arrays;
  const bool* is_random;  // for each of `arrays`; NULL if none is
  int seed;
} tes_test_inputs_t;

typedef struct {
  json_t* identity;  // of what ran, even if it then failed; NULL if it did not get that far
  tes_arrays_t outputs;
} tes_test_outcome_t;

typedef struct tes_test_plan_t {
  tes_external_t external;
  bool on_hardware;
  const char* tpu_python;

  // Runs the kernel's source, which need not be what NAME.json was compiled from. It fills in an
  // empty outcome: the outputs go in the diagnostics' arena, and the identity becomes the caller's.
  // First it overwrites those random inputs that the source's precondition reads, so that they meet
  // it. For a TPU, which runs the compiled files, it does only that.
  tes_status_t (*run_source)(tes_diag_t* diag, const struct tes_test_plan_t* plan,
                             const tes_test_inputs_t* inputs, tes_test_outcome_t* outcome);
  void* context;  // for that function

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

bool tes_test_plan_is_on_tpu(const tes_test_plan_t* plan);

// A mismatch is TES_FINDING. `out_ran` is the outcome's identity, which the caller releases
// whatever this returns.
tes_status_t tes_test_case_run(tes_diag_t* diag, const tes_test_plan_t* plan, int seed,
                               json_t** out_ran);

#endif  // TESSERA_TESTING_CASE_H_
