// From the values of --sweep to the combinations of parameters that they stand for.

#ifndef TESSERA_CLI_COMBINATIONS_H_
#define TESSERA_CLI_COMBINATIONS_H_

#include "src/ir/program.h"

typedef TES_VEC(tes_defines_t) tes_combinations_t;

// Each of `axes` is NAME=A,B,... A comma within brackets or quotes parts nothing. The last name
// changes fastest.
tes_status_t tes_combinations_parse(tes_diag_t* diag, tes_words_t axes,
                                    tes_combinations_t* out_combinations);

// `base`, with `changes` added, each in the place of any of its name.
tes_defines_t tes_defines_override(tes_arena_t* arena, tes_defines_t base, tes_defines_t changes);

#endif  // TESSERA_CLI_COMBINATIONS_H_
