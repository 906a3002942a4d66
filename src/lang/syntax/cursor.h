// What the parser's files share: a position among the tokens.
//
// After a syntax error the cursor is `lost`: it shows only the end of the file, so every rule
// returns at once, until the statement loop finds the next statement.

#ifndef TESSERA_LANG_SYNTAX_CURSOR_H_
#define TESSERA_LANG_SYNTAX_CURSOR_H_

#include "src/lang/syntax/ast.h"

typedef struct {
  tes_reporter_t* reporter;
  tes_arena_t* arena;
  const char* path;
  tes_tokens_t tokens;
  size_t at;
  int depth;
  bool lost;
  bool before_windows;  // "(x =" starts a pipeline's windows, not a call
} tes_cursor_t;

tes_cursor_t tes_cursor_open(tes_reporter_t* reporter, const char* path, tes_bytes_t text);

const tes_token_t* tes_cursor_peek(const tes_cursor_t* c, size_t ahead);
const tes_token_t* tes_cursor_next(tes_cursor_t* c);
tes_loc_t tes_cursor_loc(const tes_cursor_t* c);
bool tes_cursor_at(const tes_cursor_t* c, tes_token_kind_t kind);
bool tes_cursor_at_word(const tes_cursor_t* c, size_t ahead, const char* word);
bool tes_cursor_accept(tes_cursor_t* c, tes_token_kind_t kind);
void tes_cursor_expect(tes_cursor_t* c, tes_token_kind_t kind);
tes_symbol_t tes_cursor_expect_name(tes_cursor_t* c);

// The tokens from number `first` up to the cursor, with one space wherever any text parts two.
const char* tes_cursor_text_since(const tes_cursor_t* c, size_t first);

// Reports "expected `what`, found ...".
void tes_cursor_fail(tes_cursor_t* c, const char* what);

// For `for (bool first = true; tes_cursor_more(c, close, first); first = false)` over a list with
// commas, whose opening bracket has been read. Reads the commas and the closing bracket.
bool tes_cursor_more(tes_cursor_t* c, tes_token_kind_t close, bool first);

// Count the nesting of rules, and stop the run at the limit.
void tes_cursor_descend(tes_cursor_t* c);
void tes_cursor_ascend(tes_cursor_t* c);

// If the cursor is lost, moves to the statement after the one that began at token `start`.
void tes_cursor_recover(tes_cursor_t* c, size_t start);

// In expression.c.
tes_expr_t* tes_parse_expression(tes_cursor_t* c);
tes_expr_t* tes_expr_create(tes_cursor_t* c, tes_expr_kind_t kind, tes_loc_t loc);

#endif  // TESSERA_LANG_SYNTAX_CURSOR_H_
