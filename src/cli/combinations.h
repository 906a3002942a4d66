// From the values of --sweep to the combinations of parameters that they stand for.

#ifndef TESSERA_CLI_COMBINATIONS_H_
#define TESSERA_CLI_COMBINATIONS_H_

#include <jansson.h>

#include "src/ir/program.h"

typedef TES_VEC(tes_defines_t) tes_combinations_t;

// Each of `axes` is NAME=A,B,... A comma within brackets or quotes parts nothing. The last name
// changes fastest. Refuses a source, at `path`, of a kind that has no parameters.
tes_status_t tes_combinations_parse(tes_diag_t* diag, const char* path, tes_words_t axes,
                                    tes_combinations_t* out_combinations);

// `own` holds the errors of one combination. This fails if they say that the source has no
// parameter of one of its names, since no other value would do better.
tes_status_t tes_combinations_check_names(tes_diag_t* diag, const tes_diag_t* own,
                                          tes_defines_t settings);

// "-D N=4 -D T=f32 ".
const char* tes_defines_spell(tes_arena_t* arena, tes_defines_t settings);

json_t* tes_defines_to_json(tes_defines_t settings);  // the caller releases it

// `base`, with `changes` added, each in the place of any of its name.
tes_defines_t tes_defines_override(tes_arena_t* arena, tes_defines_t base, tes_defines_t changes);

#endif  // TESSERA_CLI_COMBINATIONS_H_
