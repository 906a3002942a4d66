#include "src/lang/syntax/lexer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/lang/syntax/limits.h"

typedef struct {
  tes_token_kind_t kind;
  const char* text;
} spelling_t;

#define SPELLING(name, text) {TES_TOKEN_##name, text},
static const spelling_t keywords[] = {TES_KEYWORDS(SPELLING)};
static const spelling_t punctuation[] = {TES_PUNCTUATION(SPELLING)};

#define SPELLING_BY_KIND(name, text) [TES_TOKEN_##name] = (text),
static const char* const spellings[TES_TOKEN_KIND_COUNT] = {TES_KEYWORDS(SPELLING_BY_KIND)
                                                                TES_PUNCTUATION(SPELLING_BY_KIND)};

const char* tes_token_spelling(tes_token_kind_t kind) { return spellings[kind]; }

typedef struct {
  tes_reporter_t* reporter;
  tes_arena_t* arena;
  const char* path;
  tes_bytes_t text;
  size_t at;
  size_t line_start;
  int line;
} lexer_t;

// NUL past the end.
static unsigned char peek(const lexer_t* lexer, size_t ahead) {
  size_t at = lexer->at + ahead;
  return at < lexer->text.size ? (unsigned char)lexer->text.data[at] : 0;
}

static bool at_end(const lexer_t* lexer) { return lexer->at >= lexer->text.size; }
static bool is_digit(unsigned char c) { return c >= '0' && c <= '9'; }
static bool is_letter(unsigned char c) { return c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); }
static bool is_word(unsigned char c) { return is_letter(c) || is_digit(c); }
static bool is_line_end(unsigned char c) { return c == '\n' || c == '\r'; }

static bool looks_at(const lexer_t* lexer, const char* text) {
  for (size_t i = 0; text[i]; i++) {
    if (peek(lexer, i) != (unsigned char)text[i]) return false;
  }
  return true;
}

static tes_loc_t here(const lexer_t* lexer) {
  int column = (int)(lexer->at - lexer->line_start) + 1;
  return (tes_loc_t){.file = lexer->path, .line = lexer->line, .column = column};
}

static void advance(lexer_t* lexer) {
  unsigned char c = peek(lexer, 0);
  lexer->at++;
  if (c == '\n' || (c == '\r' && peek(lexer, 0) != '\n')) {
    lexer->line++;
    lexer->line_start = lexer->at;
  }
}

static void skip_block_comment(lexer_t* lexer) {
  tes_loc_t start = here(lexer);
  lexer->at += 2;
  while (!at_end(lexer) && !looks_at(lexer, "*/")) advance(lexer);
  if (at_end(lexer)) {
    tes_report(lexer->reporter, start, "this comment is never closed with '*/'");
  } else {
    lexer->at += 2;
  }
}

static void skip_space(lexer_t* lexer) {
  for (;;) {
    unsigned char c = peek(lexer, 0);
    if (c == ' ' || c == '\t' || c == '\f' || is_line_end(c)) {
      advance(lexer);
    } else if (looks_at(lexer, "//")) {
      while (!at_end(lexer) && !is_line_end(peek(lexer, 0))) lexer->at++;
    } else if (looks_at(lexer, "/*")) {
      skip_block_comment(lexer);
    } else {
      return;
    }
  }
}

static const char* text_since(const lexer_t* lexer, size_t start) {
  return tes_arena_copy(lexer->arena, lexer->text.data + start, lexer->at - start);
}

static tes_token_kind_t lex_word(lexer_t* lexer, tes_token_t* token) {
  size_t start = lexer->at;
  while (is_word(peek(lexer, 0))) lexer->at++;
  token->text = text_since(lexer, start);
  for (size_t i = 0; i < TES_COUNT(keywords); i++) {
    if (tes_streq(token->text, keywords[i].text)) return keywords[i].kind;
  }
  return TES_TOKEN_NAME;
}

static int digit_value(unsigned char c) {
  if (is_digit(c)) return c - '0';
  return (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : 16;
}

// Returns what is wrong with the digits, or NULL.
static const char* read_integer(const char* digits, int base, int64_t* out_value) {
  *out_value = 0;
  if (!*digits) return "is not a number";
  for (; *digits; digits++) {
    int digit = digit_value((unsigned char)*digits);
    if (digit >= base) return "is not a number";
    if (__builtin_mul_overflow(*out_value, base, out_value) ||
        __builtin_add_overflow(*out_value, digit, out_value)) {
      return "does not fit in 64 bits";
    }
  }
  return NULL;
}

static const char* read_float(const char* text, double* out_value) {
  char* end = NULL;
  *out_value = strtod(text, &end);
  if (*end) return "is not a number";
  return isinf(*out_value) ? "is too large for a float" : NULL;
}

static tes_token_kind_t lex_number(lexer_t* lexer, tes_token_t* token) {
  tes_loc_t loc = here(lexer);
  size_t start = lexer->at;
  bool is_hex = looks_at(lexer, "0x") || looks_at(lexer, "0X");
  bool is_float = false;
  for (unsigned char c = peek(lexer, 0); is_word(c) || (c == '.' && peek(lexer, 1) != '.');
       c = peek(lexer, 0)) {
    bool is_exponent = !is_hex && (c | 32) == 'e';
    is_float |= is_exponent || (!is_hex && c == '.');
    lexer->at += is_exponent && (peek(lexer, 1) == '-' || peek(lexer, 1) == '+') ? 2 : 1;
  }
  token->text = text_since(lexer, start);
  const char* problem = is_float ? read_float(token->text, &token->real)
                        : is_hex ? read_integer(token->text + 2, 16, &token->integer)
                                 : read_integer(token->text, 10, &token->integer);
  if (!problem) return is_float ? TES_TOKEN_FLOAT : TES_TOKEN_INT;
  tes_report(lexer->reporter, loc, "'%.40s' %s", token->text, problem);
  return TES_TOKEN_INVALID;
}

static tes_token_kind_t lex_string(lexer_t* lexer, tes_token_t* token) {
  tes_loc_t loc = here(lexer);
  tes_text_t contents = {.arena = lexer->arena};
  for (lexer->at++; peek(lexer, 0) != '"'; lexer->at++) {
    if (peek(lexer, 0) == 0 || is_line_end(peek(lexer, 0))) {
      tes_report(lexer->reporter, loc, "this string is not closed on its line");
      return TES_TOKEN_INVALID;
    }
    if (looks_at(lexer, "\\\"") || looks_at(lexer, "\\\\")) lexer->at++;
    tes_text_append(&contents, lexer->text.data + lexer->at, 1);
  }
  lexer->at++;
  token->text = tes_text_string(&contents);
  return TES_TOKEN_STRING;
}

// The code point here, or -1 if the bytes are not UTF-8.
static int32_t read_code_point(lexer_t* lexer) {
  unsigned char lead = peek(lexer, 0);
  int more = lead >= 0xf0 ? 3 : lead >= 0xe0 ? 2 : lead >= 0xc2 ? 1 : 0;
  lexer->at++;
  if (more == 0) return lead < 0x80 ? lead : -1;
  int32_t point = lead & (0x3f >> more);
  for (; more > 0 && (peek(lexer, 0) & 0xc0) == 0x80; more--, lexer->at++) {
    point = (point << 6) | (peek(lexer, 0) & 0x3f);
  }
  return more == 0 ? point : -1;
}

static tes_token_kind_t lex_stray(lexer_t* lexer) {
  tes_loc_t loc = here(lexer);
  unsigned char first = peek(lexer, 0);
  int32_t point = read_code_point(lexer);
  if (point == '#') {
    tes_report(lexer->reporter, loc, "unexpected '#'; a comment starts with '//'");
    while (!at_end(lexer) && !is_line_end(peek(lexer, 0))) lexer->at++;
  } else if (point > ' ' && point < 0x7f) {
    tes_report(lexer->reporter, loc, "unexpected character '%c'", first);
  } else if (point >= 0x80) {
    tes_report(lexer->reporter, loc,
               "unexpected character U+%04X; outside comments and strings, text is ASCII",
               (unsigned)point);
  } else {
    tes_report(lexer->reporter, loc, "unexpected byte 0x%02x; a source is UTF-8 text", first);
  }
  while (peek(lexer, 0) >= 0x80) lexer->at++;
  return TES_TOKEN_INVALID;
}

static tes_token_kind_t lex_token(lexer_t* lexer, tes_token_t* token) {
  unsigned char c = peek(lexer, 0);
  if (at_end(lexer) || lexer->reporter->stopped) return TES_TOKEN_END;
  if (is_letter(c)) return lex_word(lexer, token);
  if (is_digit(c) || (c == '.' && is_digit(peek(lexer, 1)))) return lex_number(lexer, token);
  if (c == '"') return lex_string(lexer, token);
  for (size_t i = 0; i < TES_COUNT(punctuation); i++) {
    if (!looks_at(lexer, punctuation[i].text)) continue;
    token->text = punctuation[i].text;
    lexer->at += strlen(token->text);
    return punctuation[i].kind;
  }
  return lex_stray(lexer);
}

tes_tokens_t tes_lex(tes_reporter_t* reporter, const char* path, tes_bytes_t text) {
  lexer_t lexer = {reporter, reporter->diag->arena, path, text, .line = 1};
  tes_tokens_t tokens = {0};
  for (int previous_line = 0;; previous_line = lexer.line) {
    skip_space(&lexer);
    tes_loc_t loc = here(&lexer);
    tes_token_t token = {.line = loc.line, .column = loc.column, .text = ""};
    token.starts_line = loc.line != previous_line;
    size_t start = lexer.at;
    token.kind = lex_token(&lexer, &token);
    token.source = (tes_bytes_t){text.data + start, lexer.at - start};
    if (token.kind == TES_TOKEN_NAME && strlen(token.text) > TES_LIMIT_NAME_BYTES) {
      tes_report_limit(reporter, loc, "the length of this name", TES_LIMIT_NAME_BYTES);
    }
    TES_PUSH(lexer.arena, &tokens, token);
    if (token.kind == TES_TOKEN_END) return tokens;
  }
}
