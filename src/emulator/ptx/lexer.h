// PTX's tokens, one at a time.

#ifndef TESSERA_EMULATOR_PTX_LEXER_H_
#define TESSERA_EMULATOR_PTX_LEXER_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/diag.h"

typedef enum {
  TES_PTX_TOKEN_END,
  TES_PTX_TOKEN_NAME,       // also a mnemonic, with its dots
  TES_PTX_TOKEN_DIRECTIVE,  // .reg, .b32
  TES_PTX_TOKEN_NUMBER,
  TES_PTX_TOKEN_STRING,
  TES_PTX_TOKEN_OTHER,  // any single character, or an operator such as <<
} tes_ptx_token_kind_t;

// The current token, and the place after it. Set `diag`, `loc.file` and `text`, then advance.
typedef struct {
  tes_diag_t* diag;
  const char* text;
  size_t offset;
  size_t line_start;
  int lines_passed;
  tes_ptx_token_kind_t kind;
  const char* token;  // in the arena
  tes_loc_t loc;
  bool stays;  // `loc` is never changed: the text is not the file's
} tes_ptx_lexer_t;

void tes_ptx_advance(tes_ptx_lexer_t* lexer);
void tes_ptx_skip_past(tes_ptx_lexer_t* lexer, const char* last);

// Passes the current "{", and all up to the "}" that matches it.
tes_status_t tes_ptx_skip_block(tes_ptx_lexer_t* lexer);

// Passes what follows the current token on its line, and returns that text.
const char* tes_ptx_take_line(tes_ptx_lexer_t* lexer);

// A copy in the arena, from which the same tokens can be read again.
const tes_ptx_lexer_t* tes_ptx_bookmark(const tes_ptx_lexer_t* lexer);

// Passes the current token if it is `token`.
bool tes_ptx_accept(tes_ptx_lexer_t* lexer, const char* token);

// Each passes a token, or reports what was found in its place.
tes_status_t tes_ptx_expect(tes_ptx_lexer_t* lexer, const char* token);
tes_status_t tes_ptx_expect_name(tes_ptx_lexer_t* lexer, const char** out_name);
tes_status_t tes_ptx_expect_integer(tes_ptx_lexer_t* lexer, uint64_t* out_value);  // maybe negated
tes_status_t tes_ptx_expect_size(tes_ptx_lexer_t* lexer, uint32_t limit, uint32_t* out_size);

// Reports the current token and returns TES_INVALID.
tes_status_t tes_ptx_unexpected(tes_ptx_lexer_t* lexer, const char* wanted);

// The same, but TES_INCONCLUSIVE if the token is a directive of PTX that the emulator lacks.
tes_status_t tes_ptx_unknown_directive(tes_ptx_lexer_t* lexer, const char* wanted);

#endif  // TESSERA_EMULATOR_PTX_LEXER_H_
