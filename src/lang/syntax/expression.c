// The grammar of expressions.

#include "src/lang/syntax/cursor.h"
#include "src/lang/syntax/limits.h"

enum { COMPARISON = 3 };

static const int precedence[TES_TOKEN_KIND_COUNT] = {
    [TES_TOKEN_OR] = 1,
    [TES_TOKEN_AND] = 2,
    [TES_TOKEN_EQUAL] = COMPARISON,
    [TES_TOKEN_NOT_EQUAL] = COMPARISON,
    [TES_TOKEN_LESS] = COMPARISON,
    [TES_TOKEN_LESS_EQUAL] = COMPARISON,
    [TES_TOKEN_GREATER] = COMPARISON,
    [TES_TOKEN_GREATER_EQUAL] = COMPARISON,
    [TES_TOKEN_BAR] = 4,
    [TES_TOKEN_CARET] = 5,
    [TES_TOKEN_AMPERSAND] = 6,
    [TES_TOKEN_SHIFT_LEFT] = 7,
    [TES_TOKEN_SHIFT_RIGHT] = 7,
    [TES_TOKEN_PLUS] = 8,
    [TES_TOKEN_MINUS] = 8,
    [TES_TOKEN_STAR] = 9,
    [TES_TOKEN_SLASH] = 9,
    [TES_TOKEN_PERCENT] = 9,
};

tes_expr_t* tes_expr_create(tes_cursor_t* c, tes_expr_kind_t kind, tes_loc_t loc) {
  tes_expr_t* expr = TES_NEW(c->arena, tes_expr_t);
  expr->kind = kind;
  expr->loc = loc;
  return expr;
}

// A chain such as a + b + c makes the tree deep without making the parser recurse.
static tes_expr_t* adopt(tes_cursor_t* c, tes_expr_t* parent, tes_expr_t* child) {
  parent->height = TES_MAX(parent->height, child->height + 1);
  if (parent->height + c->depth > TES_LIMIT_NESTING) {
    tes_report_limit(c->reporter, parent->loc, "the nesting here", TES_LIMIT_NESTING);
  }
  return child;
}

static tes_expr_t* wrap(tes_cursor_t* c, tes_expr_kind_t kind, tes_loc_t loc, tes_expr_t* left) {
  tes_expr_t* expr = tes_expr_create(c, kind, loc);
  expr->left = adopt(c, expr, left);
  return expr;
}

// Inside brackets, "(x =" can only be a call.
static tes_expr_t* parse_enclosed(tes_cursor_t* c) {
  bool before_windows = c->before_windows;
  c->before_windows = false;
  tes_expr_t* expr = tes_parse_expression(c);
  c->before_windows = before_windows;
  return expr;
}

static void parse_items(tes_cursor_t* c, tes_expr_t* parent, tes_token_kind_t close,
                        tes_expr_t* (*parse_item)(tes_cursor_t*)) {
  for (bool first = true; tes_cursor_more(c, close, first); first = false) {
    TES_PUSH(c->arena, &parent->items, adopt(c, parent, parse_item(c)));
  }
}

// argument = (NAME "=")? expression
static tes_expr_t* parse_argument(tes_cursor_t* c) {
  const char* label = NULL;
  if (tes_cursor_at(c, TES_TOKEN_NAME) && tes_cursor_peek(c, 1)->kind == TES_TOKEN_ASSIGN) {
    label = tes_cursor_next(c)->text;
    tes_cursor_next(c);
  }
  tes_expr_t* argument = parse_enclosed(c);
  argument->label = label;
  return argument;
}

// subscript = "..." | expression ("+:" expression)? | expression? ":" expression?
static tes_expr_t* parse_subscript(tes_cursor_t* c) {
  tes_loc_t loc = tes_cursor_loc(c);
  if (tes_cursor_accept(c, TES_TOKEN_ELLIPSIS)) return tes_expr_create(c, TES_EXPR_ELLIPSIS, loc);
  tes_expr_t* start = tes_cursor_at(c, TES_TOKEN_COLON) ? NULL : parse_enclosed(c);
  bool is_span = tes_cursor_accept(c, TES_TOKEN_PLUS_COLON);
  if (!is_span && !tes_cursor_accept(c, TES_TOKEN_COLON) && start) return start;
  tes_expr_t* slice = tes_expr_create(c, is_span ? TES_EXPR_SPAN : TES_EXPR_RANGE, loc);
  if (start) slice->left = adopt(c, slice, start);
  bool ends = tes_cursor_at(c, TES_TOKEN_COMMA) || tes_cursor_at(c, TES_TOKEN_CLOSE_BRACKET);
  if (is_span || !ends) slice->right = adopt(c, slice, parse_enclosed(c));
  return slice;
}

// primary = INT | FLOAT | STRING | NAME | "(" expression ")" | "[" expression,* "]"
static tes_expr_t* parse_primary(tes_cursor_t* c) {
  static const tes_expr_kind_t atoms[TES_TOKEN_KIND_COUNT] = {
      [TES_TOKEN_INT] = TES_EXPR_INT,
      [TES_TOKEN_FLOAT] = TES_EXPR_FLOAT,
      [TES_TOKEN_STRING] = TES_EXPR_STRING,
      [TES_TOKEN_NAME] = TES_EXPR_NAME,
  };
  if (tes_cursor_accept(c, TES_TOKEN_OPEN_PAREN)) {
    tes_expr_t* inner = parse_enclosed(c);
    tes_cursor_expect(c, TES_TOKEN_CLOSE_PAREN);
    return inner;
  }
  const tes_token_t* token = tes_cursor_peek(c, 0);
  tes_expr_t* expr = tes_expr_create(c, atoms[token->kind], tes_cursor_loc(c));
  if (tes_cursor_accept(c, TES_TOKEN_OPEN_BRACKET)) {
    expr->kind = TES_EXPR_LIST;
    parse_items(c, expr, TES_TOKEN_CLOSE_BRACKET, parse_enclosed);
  } else if (expr->kind == TES_EXPR_INVALID) {
    tes_cursor_fail(c, "an expression");
  } else {
    expr->text = tes_cursor_next(c)->text;
    if (token->kind == TES_TOKEN_FLOAT) expr->real = token->real;
    if (token->kind == TES_TOKEN_INT) expr->integer = token->integer;
  }
  return expr;
}

static bool at_windows(const tes_cursor_t* c) {
  tes_token_kind_t third = tes_cursor_peek(c, 2)->kind;
  return c->before_windows && tes_cursor_peek(c, 1)->kind == TES_TOKEN_NAME &&
         (third == TES_TOKEN_ASSIGN || third == TES_TOKEN_NAME);
}

// postfix = primary ("(" argument,* ")" | "[" subscript,* "]" | "." NAME)*
static tes_expr_t* parse_postfix(tes_cursor_t* c) {
  tes_expr_t* expr = parse_primary(c);
  while (!tes_cursor_peek(c, 0)->starts_line) {
    if (!at_windows(c) && tes_cursor_accept(c, TES_TOKEN_OPEN_PAREN)) {
      expr = wrap(c, TES_EXPR_CALL, expr->loc, expr);
      parse_items(c, expr, TES_TOKEN_CLOSE_PAREN, parse_argument);
    } else if (tes_cursor_accept(c, TES_TOKEN_OPEN_BRACKET)) {
      expr = wrap(c, TES_EXPR_INDEX, expr->loc, expr);
      parse_items(c, expr, TES_TOKEN_CLOSE_BRACKET, parse_subscript);
    } else if (tes_cursor_accept(c, TES_TOKEN_DOT)) {
      expr = wrap(c, TES_EXPR_FIELD, expr->loc, expr);
      expr->text = tes_cursor_expect_name(c).name;
    } else {
      break;
    }
  }
  return expr;
}

// unary = ("-" | "!" | "~") unary | postfix
static tes_expr_t* parse_unary(tes_cursor_t* c) {
  tes_loc_t loc = tes_cursor_loc(c);
  tes_token_kind_t op = tes_cursor_peek(c, 0)->kind;
  if (op != TES_TOKEN_MINUS && op != TES_TOKEN_NOT && op != TES_TOKEN_TILDE) {
    return parse_postfix(c);
  }
  tes_cursor_next(c);
  tes_cursor_descend(c);
  tes_expr_t* operand = parse_unary(c);
  tes_cursor_ascend(c);
  tes_expr_t* expr = wrap(c, TES_EXPR_UNARY, loc, operand);
  expr->op = op;
  return expr;
}

// binary = unary (OPERATOR unary)*
static tes_expr_t* parse_binary(tes_cursor_t* c, int lowest) {
  tes_expr_t* expr = parse_unary(c);
  for (int previous = 0;;) {
    tes_token_kind_t op = tes_cursor_peek(c, 0)->kind;
    if (precedence[op] < lowest) return expr;
    if (previous == COMPARISON && precedence[op] == COMPARISON) {
      tes_report(c->reporter, tes_cursor_loc(c),
                 "comparisons do not chain; write (a < b) & (b < c), with the brackets");
    }
    expr = wrap(c, TES_EXPR_BINARY, tes_cursor_loc(c), expr);
    expr->op = tes_cursor_next(c)->kind;
    expr->right = adopt(c, expr, parse_binary(c, precedence[op] + 1));
    previous = precedence[op];
  }
}

// expression = binary ("?" expression ":" expression)?
tes_expr_t* tes_parse_expression(tes_cursor_t* c) {
  tes_cursor_descend(c);
  tes_expr_t* expr = parse_binary(c, 1);
  tes_loc_t loc = tes_cursor_loc(c);
  if (tes_cursor_accept(c, TES_TOKEN_QUESTION)) {
    tes_expr_t* choice = tes_expr_create(c, TES_EXPR_CONDITIONAL, loc);
    choice->condition = adopt(c, choice, expr);
    choice->left = adopt(c, choice, tes_parse_expression(c));
    tes_cursor_expect(c, TES_TOKEN_COLON);
    choice->right = adopt(c, choice, tes_parse_expression(c));
    expr = choice;
  }
  tes_cursor_ascend(c);
  return expr;
}
