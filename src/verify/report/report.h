// The three reports of a verification: text.c for a terminal, json.c for programs, and html.c for a
// browser. verify.h declares them; this has the sentences that they share, so that they agree.
//
// A report only reads the verification, and is built in its arena. It sees findings and never a
// trace, so its cost is that of a few findings and the remarks, however large the program was. It
// holds no time, so equal verifications give equal bytes.
//
// Names and source lines come from the user. The HTML escapes them, and the JSON makes them UTF-8.

#ifndef TESSERA_VERIFY_REPORT_REPORT_H_
#define TESSERA_VERIFY_REPORT_REPORT_H_

#include "src/verify/verification.h"

// An array of integers as nested lists, which are JSON too. NULL if it is too large to show.
const char* tes_verification_array_text(tes_arena_t* arena, const tes_array_t* array);

// The last line of the text: the verdict and its scope.
const char* tes_verification_summary(const tes_verification_t* verification);

// What the verdict covers: its inputs, unreached arms, assumptions, waivers and other remarks.
tes_remarks_t tes_verification_coverage(const tes_verification_t* verification);

// Those of them that an `ok` leans on, and that `strict` refuses.
tes_remarks_t tes_verification_warnings(const tes_verification_t* verification);

#endif  // TESSERA_VERIFY_REPORT_REPORT_H_
