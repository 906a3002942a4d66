// The names that every file can use. A built-in function is one row of a table (tes_builtin_t) and
// one function; what the language itself can express is in library.tes.
//
// By the time that a function is called, its arguments have been evaluated and matched to the row's
// parameters, and the row's flags have been held against the target and the place of the call. The
// function checks their kinds with the getters of arguments.h. The library is parsed with each
// compilation, and a function of it costs nothing more until it is called.

#ifndef TESSERA_LANG_BUILTINS_BUILTINS_H_
#define TESSERA_LANG_BUILTINS_BUILTINS_H_

#include "src/lang/emit/arguments.h"

// Each ends with a row that has no name.
extern const tes_builtin_t tes_general_builtins[];
extern const tes_builtin_t tes_math_builtins[];
extern const tes_builtin_t tes_tile_builtins[];
extern const tes_builtin_t tes_tpu_builtins[];
extern const tes_builtin_t tes_hopper_builtins[];

// The result of multiplying two tiles or references, or false after an error.
bool tes_builtin_product_shape(tes_emitter_t* e, tes_term_t a, tes_term_t b, bool transpose_a,
                               bool transpose_b, tes_shape_t* out_shape);

// `core_id()` and `subcore_id()`. Each is the constant 0 where the kernel has only one.
tes_term_t tes_builtin_core_id(tes_emitter_t* e);
tes_term_t tes_builtin_subcore_id(tes_emitter_t* e);

// `wait` on a barrier.
tes_term_t tes_builtin_hopper_wait(tes_emitter_t* e, tes_arguments_t* a);

typedef struct {
  const char* name;
  tes_term_t term;
} tes_builtin_name_t;

typedef TES_VEC(tes_builtin_name_t) tes_builtin_names_t;

// Functions, types, memory spaces and constants.
tes_builtin_names_t tes_builtin_names(tes_arena_t* arena);

#endif  // TESSERA_LANG_BUILTINS_BUILTINS_H_
