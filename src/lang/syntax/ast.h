// The syntax tree, which is what syntax/ is for. The loader reads a file and its imports, the lexer
// and the parser build a tree of each, and the checker fills in what each name refers to. Nothing
// here knows of types, shapes, chips or MLIR: those depend on parameters, and are the emitter's
// business.
//
// A tree lives in an arena, has a location on every node, and is no deeper than limits.h allows, so
// it can be walked by recursion. Building and checking it take time in proportion to the text.

#ifndef TESSERA_LANG_SYNTAX_AST_H_
#define TESSERA_LANG_SYNTAX_AST_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/diag.h"
#include "src/base/map.h"
#include "src/base/vec.h"
#include "src/lang/syntax/lexer.h"

typedef struct tes_expr_t tes_expr_t;
typedef struct tes_stmt_t tes_stmt_t;
typedef struct tes_routine_t tes_routine_t;
typedef struct tes_source_file_t tes_source_file_t;

typedef TES_VEC(tes_expr_t*) tes_exprs_t;
typedef TES_VEC(tes_stmt_t*) tes_block_t;

typedef enum {
  TES_SYMBOL_GLOBAL,  // a parameter, a file's constant or a built-in name
  TES_SYMBOL_LOCAL,
  TES_SYMBOL_VARIABLE,
  TES_SYMBOL_ROUTINE,
  TES_SYMBOL_IMPORT,
} tes_symbol_kind_t;

typedef struct tes_symbol_t {
  const char* name;
  tes_loc_t loc;
  tes_symbol_kind_t kind;
  int slot;  // among the globals, or in its routine's frame
  bool is_param;
  const tes_routine_t* routine;
  const tes_source_file_t* source;  // what an import names
} tes_symbol_t;

typedef TES_VEC(const tes_symbol_t*) tes_symbols_t;

typedef enum {
  TES_EXPR_INVALID,
  TES_EXPR_INT,
  TES_EXPR_FLOAT,
  TES_EXPR_STRING,
  TES_EXPR_NAME,
  TES_EXPR_LIST,         // [items]
  TES_EXPR_UNARY,        // op left
  TES_EXPR_BINARY,       // left op right
  TES_EXPR_CONDITIONAL,  // condition ? left : right
  TES_EXPR_CALL,         // left(items)
  TES_EXPR_INDEX,        // left[items]
  TES_EXPR_FIELD,        // left.text
  TES_EXPR_BLOCK,        // a call's last argument
  // Only among the items of an index:
  TES_EXPR_RANGE,  // left : right, either of which may be NULL
  TES_EXPR_SPAN,   // left +: right
  TES_EXPR_ELLIPSIS,
} tes_expr_kind_t;

struct tes_expr_t {
  tes_expr_kind_t kind;
  tes_token_kind_t op;
  tes_loc_t loc;
  int height;
  const char* label;  // the name that an argument is passed by, or NULL
  const char* text;
  union {
    int64_t integer;
    double real;
  };
  tes_expr_t* condition;
  tes_expr_t* left;
  tes_expr_t* right;
  tes_exprs_t items;
  tes_block_t block;
  const tes_symbol_t* symbol;  // of a name; NULL if it is unknown
};

// `buffers 3`; a flag such as `trace` has no value.
typedef struct {
  const char* name;
  tes_loc_t loc;
  tes_expr_t* value;
} tes_option_t;

typedef TES_VEC(tes_option_t) tes_options_t;

// A name that is being defined. `value` is an argument's or a buffer's type, a function parameter's
// default, an index's extent, or a window's slice.
typedef struct {
  tes_symbol_t symbol;
  tes_expr_t* value;
  tes_options_t options;
  const char* direction;  // of a window: "in", "out" or "inout"
} tes_definition_t;

typedef TES_VEC(tes_definition_t) tes_definitions_t;

// `requires value`.
typedef struct {
  tes_loc_t loc;
  tes_expr_t* value;
  const char* text;  // of the value, on one line and without comments
} tes_clause_t;

typedef enum { TES_ROUTINE_FUNCTION, TES_ROUTINE_KERNEL, TES_ROUTINE_PROGRAM } tes_routine_kind_t;

struct tes_routine_t {
  tes_routine_kind_t kind;
  tes_symbol_t symbol;
  tes_definitions_t parameters;  // inputs, then outputs
  size_t input_count;
  tes_options_t options;
  TES_VEC(tes_clause_t) clauses;
  tes_block_t body;
  tes_block_t model;  // what the verifier runs instead, if `model_loc` has a file
  tes_loc_t model_loc;
  int slot_count;
  bool in_library;  // its ops and errors are located at its caller
};

typedef enum {
  TES_STMT_LET,       // names = value
  TES_STMT_VAR,       // names = value
  TES_STMT_ASSIGN,    // target op value
  TES_STMT_CALL,      // value
  TES_STMT_IF,        // value body otherwise
  TES_STMT_FOR,       // names in target..value options body; `target` may be NULL
  TES_STMT_WHILE,     // value body
  TES_STMT_PARALLEL,  // names body
  TES_STMT_PIPELINE,  // names (windows) options body
  TES_STMT_SCRATCH,   // names
  TES_STMT_RETURN,    // value, which may be NULL
  TES_STMT_LAUNCH,    // routine: a kernel in a program, which shares the program's frame
  // Only at the top of a file:
  TES_STMT_PARAM,    // names = value
  TES_STMT_IMPORT,   // value as names, which may be empty
  TES_STMT_ROUTINE,  // routine
  TES_STMT_KIND_COUNT,
} tes_stmt_kind_t;

struct tes_stmt_t {
  tes_stmt_kind_t kind;
  tes_token_kind_t op;  // the operator of a compound assignment, else TES_TOKEN_ASSIGN
  tes_loc_t loc;
  tes_definitions_t names;
  tes_definitions_t windows;
  tes_options_t options;
  tes_expr_t* target;
  tes_expr_t* value;
  tes_block_t body;
  tes_block_t otherwise;
  tes_routine_t* routine;
  const tes_source_file_t* imported;
};

struct tes_source_file_t {
  const char* path;
  tes_block_t statements;
  tes_symbols_t exports;  // what the file itself defines
  tes_map_t exports_by_name;
};

#endif  // TESSERA_LANG_SYNTAX_AST_H_
