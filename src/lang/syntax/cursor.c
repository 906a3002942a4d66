#include "src/lang/syntax/cursor.h"

#include "src/lang/syntax/limits.h"

tes_cursor_t tes_cursor_open(tes_reporter_t* reporter, const char* path, tes_bytes_t text) {
  return (tes_cursor_t){reporter, reporter->diag->arena, path,
                        .tokens = tes_lex(reporter, path, text)};
}

const tes_token_t* tes_cursor_peek(const tes_cursor_t* c, size_t ahead) {
  size_t last = c->tokens.count - 1;
  return &c->tokens.items[c->lost || c->reporter->stopped ? last : TES_MIN(c->at + ahead, last)];
}

const tes_token_t* tes_cursor_next(tes_cursor_t* c) {
  const tes_token_t* token = tes_cursor_peek(c, 0);
  if (token->kind != TES_TOKEN_END) c->at++;
  return token;
}

tes_loc_t tes_cursor_loc(const tes_cursor_t* c) {
  const tes_token_t* token = &c->tokens.items[c->at];
  return (tes_loc_t){.file = c->path, .line = token->line, .column = token->column};
}

bool tes_cursor_at(const tes_cursor_t* c, tes_token_kind_t kind) {
  return tes_cursor_peek(c, 0)->kind == kind;
}

bool tes_cursor_at_word(const tes_cursor_t* c, size_t ahead, const char* word) {
  const tes_token_t* token = tes_cursor_peek(c, ahead);
  return token->kind == TES_TOKEN_NAME && tes_streq(token->text, word);
}

bool tes_cursor_accept(tes_cursor_t* c, tes_token_kind_t kind) {
  if (!tes_cursor_at(c, kind)) return false;
  tes_cursor_next(c);
  return true;
}

const char* tes_cursor_text_since(const tes_cursor_t* c, size_t first) {
  tes_text_t text = {.arena = c->arena};
  for (size_t i = first; i < c->at; i++) {
    tes_bytes_t source = c->tokens.items[i].source;
    tes_bytes_t before = c->tokens.items[i - (i > first)].source;
    if (before.data + before.size < source.data) tes_text_puts(&text, " ");
    tes_text_append(&text, source.data, source.size);
  }
  return tes_text_string(&text);
}

void tes_cursor_fail(tes_cursor_t* c, const char* what) {
  const tes_token_t* token = tes_cursor_peek(c, 0);
  if (!c->lost && token->kind != TES_TOKEN_INVALID) {
    const char* found = token->kind == TES_TOKEN_END ? "the end of the file"
                        : token->kind == TES_TOKEN_STRING
                            ? "a string"
                            : tes_format(c->arena, "'%.40s'", token->text);
    tes_report(c->reporter, tes_cursor_loc(c), "expected %s, found %s", what, found);
  }
  c->lost = true;
}

void tes_cursor_expect(tes_cursor_t* c, tes_token_kind_t kind) {
  if (tes_cursor_accept(c, kind)) return;
  tes_cursor_fail(c, tes_format(c->arena, "'%s'", tes_token_spelling(kind)));
}

tes_symbol_t tes_cursor_expect_name(tes_cursor_t* c) {
  tes_symbol_t symbol = {.name = tes_cursor_peek(c, 0)->text, .loc = tes_cursor_loc(c)};
  if (!tes_cursor_accept(c, TES_TOKEN_NAME)) tes_cursor_fail(c, "a name");
  return symbol;
}

bool tes_cursor_more(tes_cursor_t* c, tes_token_kind_t close, bool first) {
  bool separated = first || tes_cursor_accept(c, TES_TOKEN_COMMA);
  if (tes_cursor_accept(c, close)) return false;
  if (!separated) {
    tes_cursor_fail(c, tes_format(c->arena, "',' or '%s'", tes_token_spelling(close)));
  }
  return !c->lost;
}

void tes_cursor_descend(tes_cursor_t* c) {
  if (++c->depth <= TES_LIMIT_NESTING) return;
  tes_report_limit(c->reporter, tes_cursor_loc(c), "the nesting here", TES_LIMIT_NESTING);
}

void tes_cursor_ascend(tes_cursor_t* c) { c->depth--; }

// The next statement is the first line that is outside the broken one's braces and is indented no
// further than it. Round and square brackets are no guide: one of them is often what is missing.
void tes_cursor_recover(tes_cursor_t* c, size_t start) {
  if (!c->lost) return;
  int column = c->tokens.items[start].column;
  int braces = 0;
  for (; c->tokens.items[c->at].kind != TES_TOKEN_END; c->at++) {
    const tes_token_t* token = &c->tokens.items[c->at];
    bool closes_bracket =
        token->kind == TES_TOKEN_CLOSE_PAREN || token->kind == TES_TOKEN_CLOSE_BRACKET;
    bool resumes = (token->kind == TES_TOKEN_CLOSE_BRACE && c->depth > 0) ||
                   (token->starts_line && token->column <= column && !closes_bracket);
    if (resumes && braces == 0 && c->at > start) break;
    if (token->kind == TES_TOKEN_OPEN_BRACE) braces++;
    if (token->kind == TES_TOKEN_CLOSE_BRACE && braces > 0) braces--;
  }
  c->lost = c->tokens.items[c->at].kind == TES_TOKEN_END;
  c->before_windows = false;
}
