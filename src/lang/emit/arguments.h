// Built-in functions, and the named values that they and statements' options receive.

#ifndef TESSERA_LANG_EMIT_ARGUMENTS_H_
#define TESSERA_LANG_EMIT_ARGUMENTS_H_

#include "src/lang/emit/emitter.h"

#define TES_MAX_ARGUMENTS 15

// A getter that finds the wrong thing reports it, sets `failed`, and returns something harmless, so
// a caller reads all that it needs and then tests once.
typedef struct {
  tes_emitter_t* e;
  const tes_builtin_t* builtin;  // NULL for options
  const char* const* names;
  tes_term_t values[TES_MAX_ARGUMENTS];  // TES_TERM_NONE where left out
  tes_loc_t locs[TES_MAX_ARGUMENTS];
  bool failed;
} tes_arguments_t;

typedef enum {
  TES_BUILTIN_KERNEL = 1,  // only in a kernel
  TES_BUILTIN_TPU = 2,
  TES_BUILTIN_HOPPER = 4,
  TES_BUILTIN_VALUE = 8,    // in a kernel, or in a `requires` clause
  TES_BUILTIN_CLAUSE = 16,  // only in such a clause
} tes_builtin_flags_t;

struct tes_builtin_t {
  const char* name;
  // The result is an error, or TES_TERM_NONE if there is none. No argument is an error.
  tes_term_t (*emit)(tes_emitter_t* e, tes_arguments_t* arguments);
  // Ends with NULL. After a name, "?" is optional; "*" is a list of the remaining arguments; "!" is
  // evaluated for the verifier only, and so leaves no trace in what ships.
  const char* parameters[TES_MAX_ARGUMENTS];
  int flags;
  const void* data;  // for `emit`
};

// Evaluates options against `names`, which end with NULL. A flag without a value is true. The
// result lives in the arena.
tes_arguments_t* tes_emit_options(tes_emitter_t* e, tes_options_t options,
                                  const char* const* names);

// A parameter's name without its marks.
const char* tes_parameter_name(tes_arena_t* arena, const char* parameter);

bool tes_argument_given(const tes_arguments_t* a, int i);

// Reports "'name' of f must be `wanted`, not ...", at the argument.
tes_term_t tes_argument_refuse(tes_arguments_t* a, int i, const char* wanted);

// TES_TERM_NONE if it is left out or of another kind.
tes_term_t tes_argument_of_kind(tes_arguments_t* a, int i, tes_term_kind_t kind,
                                const char* wanted);

// Constants; `fallback` if left out.
int64_t tes_argument_int(tes_arguments_t* a, int i, int64_t low, int64_t high, int64_t fallback);
bool tes_argument_bool(tes_arguments_t* a, int i, bool fallback);
int tes_argument_axis(tes_arguments_t* a, int i, int rank);  // may count from the end
tes_dtype_t tes_argument_dtype(tes_arguments_t* a, int i, tes_dtype_t fallback);

// An integer or an i32 scalar; null if left out.
MlirValue tes_argument_i32(tes_arguments_t* a, int i);

// A tile; a reference is read.
tes_term_t tes_argument_tile(tes_arguments_t* a, int i);

// A reference to numbers; a reference to one semaphore or barrier of this type.
tes_term_t tes_argument_array(tes_arguments_t* a, int i);
tes_term_t tes_argument_semaphore(tes_arguments_t* a, int i, tes_dtype_t dtype);

#endif  // TESSERA_LANG_EMIT_ARGUMENTS_H_
