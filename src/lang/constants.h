// The constants at the top of each file, and the -D values that replace parameters.

#ifndef TESSERA_LANG_CONSTANTS_H_
#define TESSERA_LANG_CONSTANTS_H_

#include "src/lang/emit/emitter.h"
#include "src/lang/syntax/checker.h"
#include "src/lang/syntax/loader.h"

// Computes them in order, and records each parameter's final value in `out_params`. Returns false
// if a static_assert failed. `checker` sees only the built-in names and the library.
bool tes_compute_constants(tes_emitter_t* e, tes_checker_t* checker, tes_sources_t sources,
                           tes_defines_t defines, tes_defines_t* out_params);

#endif  // TESSERA_LANG_CONSTANTS_H_
