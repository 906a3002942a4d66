// Choosing a test's cases and reporting on them, by Bazel's test protocol.

#ifndef TESSERA_TESTING_RESULTS_H_
#define TESSERA_TESTING_RESULTS_H_

#include <jansson.h>

#include "src/base/file.h"
#include "src/testing/signature.h"

typedef struct {
  const char* name;
  const char* failure;  // NULL if it passed
  double seconds;
} tes_case_result_t;

typedef struct {
  const char* test;
  const tes_signature_t* signature;
  bool on_hardware;
  json_t* ran;  // from tes_test_case_run; NULL if no case got that far
  TES_VEC(tes_case_result_t) cases;
} tes_test_results_t;

// Whether googletest's filter, `WANTED:WANTED-UNWANTED:UNWANTED` with wildcards, takes a case. A
// pattern may match its name or TEST.NAME.
bool tes_test_filter_takes(tes_arena_t* arena, const char* filter, const char* test,
                           const char* name);

// In JUnit's format, which Bazel reads.
tes_bytes_t tes_test_results_xml(tes_arena_t* arena, const tes_test_results_t* results);

// The JSON for `package` and `matrix`. It holds no time.
tes_status_t tes_test_results_record(tes_diag_t* diag, const tes_test_results_t* results,
                                     tes_bytes_t* out_record);

#endif  // TESSERA_TESTING_RESULTS_H_
