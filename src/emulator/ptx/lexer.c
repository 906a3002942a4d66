// Splits PTX into tokens. A mnemonic is one token, with all its dots.

#include "src/emulator/ptx/lexer.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static bool is_name_char(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static void pass(tes_ptx_lexer_t* lexer, size_t count) {
  for (; count; count--) {
    if (lexer->text[lexer->offset++] != '\n') continue;
    lexer->lines_passed++;
    lexer->line_start = lexer->offset;
  }
}

// The length of the white space or comment at `text`. An open comment runs to the end.
static size_t blank_length(const char* text) {
  if (text[0] == '/' && text[1] == '/') return strcspn(text, "\n");
  if (text[0] != '/' || text[1] != '*') return strspn(text, " \t\r\n");
  const char* end = strstr(text + 2, "*/");
  return end ? (size_t)(end + 2 - text) : strlen(text);
}

static size_t word_length(const char* text, tes_ptx_token_kind_t kind) {
  for (size_t n = 1;; n++) {
    bool is_exponent_sign = kind == TES_PTX_TOKEN_NUMBER && (text[n] == '-' || text[n] == '+') &&
                            (text[n - 1] | 32) == 'e' && strspn(text, "0123456789.") == n - 1;
    if (text[n] == ':' && text[n + 1] == ':') {
      n++;
    } else if (!is_name_char(text[n]) && !is_exponent_sign &&
               (text[n] != '.' || kind == TES_PTX_TOKEN_DIRECTIVE)) {
      return n;
    }
  }
}

static tes_ptx_token_kind_t classify(char first) {
  if (!first) return TES_PTX_TOKEN_END;
  if (is_digit(first)) return TES_PTX_TOKEN_NUMBER;
  if (is_name_char(first) || first == '%') return TES_PTX_TOKEN_NAME;
  if (first == '.') return TES_PTX_TOKEN_DIRECTIVE;
  return first == '"' ? TES_PTX_TOKEN_STRING : TES_PTX_TOKEN_OTHER;
}

static size_t token_length(const char* text, tes_ptx_token_kind_t kind) {
  if (kind == TES_PTX_TOKEN_END) return 0;
  if (kind == TES_PTX_TOKEN_OTHER) {
    return 1 + ((text[1] == text[0] && strchr("<>&|=", text[0])) ||
                (text[1] == '=' && strchr("<>!", text[0])));
  }
  if (kind != TES_PTX_TOKEN_STRING) return word_length(text, kind);
  size_t length = 1 + strcspn(text + 1, "\"\n");
  return length + (text[length] == '"');
}

// Passes the next token, and returns where it starts.
static const char* scan(tes_ptx_lexer_t* lexer) {
  for (size_t blank = 1; blank; pass(lexer, blank)) {
    blank = blank_length(lexer->text + lexer->offset);
  }
  const char* start = lexer->text + lexer->offset;
  if (!lexer->stays) {
    lexer->loc.line = lexer->lines_passed + 1;
    lexer->loc.column = (int)(lexer->offset - lexer->line_start) + 1;
  }
  lexer->kind = classify(*start);
  lexer->offset += token_length(start, lexer->kind);
  return start;
}

void tes_ptx_advance(tes_ptx_lexer_t* lexer) {
  const char* start = scan(lexer);
  size_t length = (size_t)(lexer->text + lexer->offset - start);
  lexer->token = tes_arena_copy(lexer->diag->arena, start, length);
}

void tes_ptx_skip_past(tes_ptx_lexer_t* lexer, const char* last) {
  while (lexer->kind != TES_PTX_TOKEN_END && !tes_ptx_accept(lexer, last)) tes_ptx_advance(lexer);
}

tes_status_t tes_ptx_skip_block(tes_ptx_lexer_t* lexer) {
  if (!tes_streq(lexer->token, "{")) return tes_ptx_unexpected(lexer, "'{'");
  size_t depth = 1;
  while (depth && lexer->kind != TES_PTX_TOKEN_END) {
    char first = *scan(lexer);
    depth += (size_t)((first == '{') - (first == '}'));
  }
  tes_ptx_advance(lexer);
  return depth ? tes_ptx_unexpected(lexer, "'}'") : TES_OK;
}

const char* tes_ptx_take_line(tes_ptx_lexer_t* lexer) {
  const char* start = lexer->text + lexer->offset;
  size_t length = strcspn(start, "\n");
  lexer->offset += length;
  tes_ptx_advance(lexer);
  return tes_arena_copy(lexer->diag->arena, start, length);
}

const tes_ptx_lexer_t* tes_ptx_bookmark(const tes_ptx_lexer_t* lexer) {
  return tes_arena_copy(lexer->diag->arena, lexer, sizeof *lexer);
}

bool tes_ptx_accept(tes_ptx_lexer_t* lexer, const char* token) {
  if (!tes_streq(lexer->token, token)) return false;
  tes_ptx_advance(lexer);
  return true;
}

tes_status_t tes_ptx_unexpected(tes_ptx_lexer_t* lexer, const char* wanted) {
  unsigned char first = (unsigned char)lexer->token[0];
  if (!first) return tes_error(lexer->diag, lexer->loc, "expected %s, but the file ends", wanted);
  if (first < ' ' || first > '~') {
    return tes_error(lexer->diag, lexer->loc, "expected %s, found the byte 0x%02x", wanted, first);
  }
  return tes_error(lexer->diag, lexer->loc, "expected %s, found '%.80s'", wanted, lexer->token);
}

tes_status_t tes_ptx_unknown_directive(tes_ptx_lexer_t* lexer, const char* wanted) {
  static const char* const lacking[] = {".abi_preserve",
                                        ".alias",
                                        ".b128",
                                        ".blocksareclusters",
                                        ".callprototype",
                                        ".calltargets",
                                        ".const",
                                        ".f32x2",
                                        ".global",
                                        ".maxnctapersm",
                                        ".samplerref",
                                        ".surfref",
                                        ".tex",
                                        ".texref",
                                        ".v2",
                                        ".v4",
                                        ".v8"};
  for (size_t i = 0; i < TES_COUNT(lacking); i++) {
    if (!tes_streq(lexer->token, lacking[i])) continue;
    return tes_fail(lexer->diag, TES_INCONCLUSIVE, lexer->loc,
                    "the emulator does not know '%s' here", lexer->token);
  }
  return tes_ptx_unexpected(lexer, wanted);
}

tes_status_t tes_ptx_expect(tes_ptx_lexer_t* lexer, const char* token) {
  if (tes_ptx_accept(lexer, token)) return TES_OK;
  return tes_ptx_unexpected(lexer, tes_format(lexer->diag->arena, "'%s'", token));
}

tes_status_t tes_ptx_expect_name(tes_ptx_lexer_t* lexer, const char** out_name) {
  *out_name = lexer->token;
  if (lexer->kind != TES_PTX_TOKEN_NAME) return tes_ptx_unexpected(lexer, "a name");
  tes_ptx_advance(lexer);
  return TES_OK;
}

tes_status_t tes_ptx_expect_integer(tes_ptx_lexer_t* lexer, uint64_t* out_value) {
  bool is_negative = tes_ptx_accept(lexer, "-");
  bool is_binary = tes_starts_with(lexer->token, "0b") || tes_starts_with(lexer->token, "0B");
  char* end = NULL;
  errno = 0;
  uint64_t value = strtoull(lexer->token + (is_binary ? 2 : 0), &end, is_binary ? 2 : 0);
  *out_value = is_negative ? -value : value;
  if (lexer->kind != TES_PTX_TOKEN_NUMBER || errno || (*end && !tes_streq(end, "U"))) {
    return tes_ptx_unexpected(lexer, "a 64-bit integer");
  }
  tes_ptx_advance(lexer);
  return TES_OK;
}

tes_status_t tes_ptx_expect_size(tes_ptx_lexer_t* lexer, uint32_t limit, uint32_t* out_size) {
  tes_loc_t loc = lexer->loc;
  uint64_t value = 0;
  TES_TRY(tes_ptx_expect_integer(lexer, &value));
  if (value < 1 || value > limit) {
    return tes_error(lexer->diag, loc, "%" PRId64 " is out of range: this must be from 1 to %u",
                     (int64_t)value, limit);
  }
  *out_size = (uint32_t)value;
  return TES_OK;
}
