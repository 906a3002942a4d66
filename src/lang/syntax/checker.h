// Ties every name to its definition and gives each definition a slot.
//
// This sees all of the text, also functions that nobody calls and branches that this target leaves
// out. Types and shapes depend on parameters and on a function's arguments, so they are checked as
// the code is emitted. The tree stays usable after an error: an unknown name has no symbol.

#ifndef TESSERA_LANG_SYNTAX_CHECKER_H_
#define TESSERA_LANG_SYNTAX_CHECKER_H_

#include "src/lang/syntax/ast.h"

typedef struct tes_scope_entry_t tes_scope_entry_t;

// Start one as `{reporter, arena}`.
typedef struct {
  tes_reporter_t* reporter;
  tes_arena_t* arena;
  int global_count;

  tes_map_t visible;  // from a name to its innermost entry
  TES_VEC(tes_scope_entry_t*) entries;
  size_t scope_start;      // the innermost scope's first entry
  tes_routine_t* routine;  // whose frame gets the next local; NULL at the top of a file
  bool may_return;
  bool in_clause;
  int imported_names;
} tes_checker_t;

// Adds a name that every file sees, and returns its slot among the globals.
int tes_check_add_builtin(tes_checker_t* k, const char* name);

// Checks a file whose definitions every later file sees.
void tes_check_library(tes_checker_t* k, tes_source_file_t* library);

// Its imports must have been checked.
void tes_check_source(tes_checker_t* k, tes_source_file_t* source);

// An expression that sees only built-in names and the library.
void tes_check_expression(tes_checker_t* k, tes_expr_t* expr);

#endif  // TESSERA_LANG_SYNTAX_CHECKER_H_
