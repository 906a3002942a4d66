// An oracle for the verifier: it visits every state of a trace under the hardware's rules.
//
// It shares nothing with the verifier but the trace. Semaphores rise piecemeal, regions are
// compared bit range by bit range, mbarriers have real parities, and launches are checked directly.

#ifndef TESSERA_TESTS_VERIFY_BRUTE_FORCE_H_
#define TESSERA_TESTS_VERIFY_BRUTE_FORCE_H_

#include "src/trace/trace.h"

typedef struct {
  bool is_finished;  // within the limit on states
  int64_t states;
  bool finds[TES_VERDICT_COUNT];  // in any schedule; INCONCLUSIVE if what an add fetches varies
  bool finds_overlap;             // the kind of race that is two accesses at once
  bool reads_before_landing;      // a read begins before its bits' first write has ended
} brute_result_t;

brute_result_t brute_force(const tes_trace_t* trace, bool keeps_routes, int64_t max_states);

bool brute_is_clean(const brute_result_t* result);

#endif  // TESSERA_TESTS_VERIFY_BRUTE_FORCE_H_
