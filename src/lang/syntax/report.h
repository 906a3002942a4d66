// Errors of one run of the front end. A run goes on after an error, to find more.

#ifndef TESSERA_LANG_SYNTAX_REPORT_H_
#define TESSERA_LANG_SYNTAX_REPORT_H_

#include <stdbool.h>
#include <stddef.h>

#include "src/base/diag.h"

typedef struct {
  tes_diag_t* diag;
  int errors;
  bool stopped;  // a limit was reached: every stage unwinds and says no more
  bool muted;    // errors are dropped
} tes_reporter_t;

// Returns whether the error was recorded, and so whether a note may follow. One place gets one
// error, however often it is inlined or unrolled.
bool tes_report(tes_reporter_t* reporter, tes_loc_t loc, const char* format, ...) TES_PRINTF(3);

// Says that `what` is over `limit`, and stops the run.
void tes_report_limit(tes_reporter_t* reporter, tes_loc_t loc, const char* what, int limit);

// The end of a message about an unknown name: "; did you mean 'x'?", or nothing.
const char* tes_suggest(tes_arena_t* arena, const char* name, const char* const* known,
                        size_t count);

// The same, but lists what is known if nothing is near.
const char* tes_suggest_or_list(tes_arena_t* arena, const char* name, const char* const* known,
                                size_t count);

#endif  // TESSERA_LANG_SYNTAX_REPORT_H_
