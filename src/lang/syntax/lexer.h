// Text to tokens.

#ifndef TESSERA_LANG_SYNTAX_LEXER_H_
#define TESSERA_LANG_SYNTAX_LEXER_H_

#include <stdbool.h>
#include <stdint.h>

#include "src/base/file.h"
#include "src/base/vec.h"
#include "src/lang/syntax/report.h"

#define TES_KEYWORDS(X)           \
  X(DEFINE_MODEL, "define_model") \
  X(ELSE, "else")                 \
  X(FN, "fn")                     \
  X(FOR, "for")                   \
  X(IF, "if")                     \
  X(IMPORT, "import")             \
  X(IN, "in")                     \
  X(KERNEL, "kernel")             \
  X(LET, "let")                   \
  X(PARALLEL, "parallel")         \
  X(PARAM, "param")               \
  X(PIPELINE, "pipeline")         \
  X(PROGRAM, "program")           \
  X(RETURN, "return")             \
  X(SCRATCH, "scratch")           \
  X(VAR, "var")                   \
  X(WHILE, "while")

// A spelling comes before its prefixes.
#define TES_PUNCTUATION(X)  \
  X(ELLIPSIS, "...")        \
  X(DOT_DOT, "..")          \
  X(ARROW, "->")            \
  X(PLUS_COLON, "+:")       \
  X(PLUS_ASSIGN, "+=")      \
  X(MINUS_ASSIGN, "-=")     \
  X(STAR_ASSIGN, "*=")      \
  X(SLASH_ASSIGN, "/=")     \
  X(PERCENT_ASSIGN, "%=")   \
  X(AMPERSAND_ASSIGN, "&=") \
  X(BAR_ASSIGN, "|=")       \
  X(CARET_ASSIGN, "^=")     \
  X(EQUAL, "==")            \
  X(NOT_EQUAL, "!=")        \
  X(LESS_EQUAL, "<=")       \
  X(GREATER_EQUAL, ">=")    \
  X(SHIFT_LEFT, "<<")       \
  X(SHIFT_RIGHT, ">>")      \
  X(AND, "&&")              \
  X(OR, "||")               \
  X(LESS, "<")              \
  X(GREATER, ">")           \
  X(PLUS, "+")              \
  X(MINUS, "-")             \
  X(STAR, "*")              \
  X(SLASH, "/")             \
  X(PERCENT, "%")           \
  X(AMPERSAND, "&")         \
  X(BAR, "|")               \
  X(CARET, "^")             \
  X(NOT, "!")               \
  X(TILDE, "~")             \
  X(ASSIGN, "=")            \
  X(QUESTION, "?")          \
  X(COLON, ":")             \
  X(SEMICOLON, ";")         \
  X(COMMA, ",")             \
  X(DOT, ".")               \
  X(OPEN_PAREN, "(")        \
  X(CLOSE_PAREN, ")")       \
  X(OPEN_BRACKET, "[")      \
  X(CLOSE_BRACKET, "]")     \
  X(OPEN_BRACE, "{")        \
  X(CLOSE_BRACE, "}")

#define TES_TOKEN_ENUMERATOR(name, spelling) TES_TOKEN_##name,

typedef enum {
  TES_TOKEN_END,
  TES_TOKEN_INVALID,  // already reported
  TES_TOKEN_NAME,
  TES_TOKEN_INT,
  TES_TOKEN_FLOAT,
  TES_TOKEN_STRING,
  TES_KEYWORDS(TES_TOKEN_ENUMERATOR) TES_PUNCTUATION(TES_TOKEN_ENUMERATOR) TES_TOKEN_KIND_COUNT,
} tes_token_kind_t;

typedef struct {
  tes_token_kind_t kind;
  int line;
  int column;
  bool starts_line;
  tes_bytes_t source;  // where it stands in the file's text
  const char* text;    // its spelling; for a string, its contents
  union {
    int64_t integer;
    double real;
  };
} tes_token_t;

typedef TES_VEC(tes_token_t) tes_tokens_t;

// The last token is TES_TOKEN_END. `text` has no byte-order mark.
tes_tokens_t tes_lex(tes_reporter_t* reporter, const char* path, tes_bytes_t text);

const char* tes_token_spelling(tes_token_kind_t kind);  // of a keyword or punctuation

#endif  // TESSERA_LANG_SYNTAX_LEXER_H_
