// The grammar of statements and files. "x,*" is a list with commas, and "x,+" one that is not
// empty.

#include "src/lang/syntax/parser.h"

#include "src/lang/syntax/cursor.h"

static tes_block_t parse_block(tes_cursor_t* c);

static bool at_statement_end(const tes_cursor_t* c) {
  const tes_token_t* token = tes_cursor_peek(c, 0);
  return token->starts_line || token->kind == TES_TOKEN_END || token->kind == TES_TOKEN_SEMICOLON ||
         token->kind == TES_TOKEN_CLOSE_BRACE;
}

static bool is_flag(const char* name) {
  static const char* const flags[] = {
      "alternate", "overlap",     "replicated", "skip_device_barrier",
      "trace",     "unpipelined", "unroll"};
  for (size_t i = 0; i < TES_COUNT(flags); i++) {
    if (tes_streq(name, flags[i])) return true;
  }
  return false;
}

static bool at_option_value(const tes_cursor_t* c, const char* name) {
  if (is_flag(name)) return tes_cursor_at(c, TES_TOKEN_OPEN_PAREN);
  return !at_statement_end(c) && !tes_cursor_at(c, TES_TOKEN_OPEN_BRACE) &&
         !tes_cursor_at(c, TES_TOKEN_COMMA) && !tes_cursor_at(c, TES_TOKEN_CLOSE_PAREN);
}

static bool at_option(const tes_cursor_t* c) {
  return tes_cursor_at(c, TES_TOKEN_NAME) || tes_cursor_at(c, TES_TOKEN_IN);
}

// option = (NAME | "in") expression?
static tes_option_t parse_option(tes_cursor_t* c) {
  tes_option_t option = {.loc = tes_cursor_loc(c)};
  option.name = tes_cursor_next(c)->text;
  if (at_option_value(c, option.name)) option.value = tes_parse_expression(c);
  return option;
}

// options = option*
static tes_options_t parse_options(tes_cursor_t* c, bool cross_lines) {
  tes_options_t options = {0};
  while (at_option(c) && (cross_lines || !at_statement_end(c))) {
    TES_PUSH(c->arena, &options, parse_option(c));
  }
  return options;
}

// clause = "requires" expression
static tes_clause_t parse_clause(tes_cursor_t* c) {
  tes_clause_t clause = {.loc = tes_cursor_loc(c)};
  tes_cursor_next(c);
  size_t first = c->at;
  clause.value = tes_parse_expression(c);
  clause.text = tes_cursor_text_since(c, first);
  return clause;
}

// heading = (clause | option)*
static void parse_heading(tes_cursor_t* c, tes_routine_t* routine) {
  while (at_option(c)) {
    if (tes_cursor_at_word(c, 0, "requires")) {
      TES_PUSH(c->arena, &routine->clauses, parse_clause(c));
    } else {
      TES_PUSH(c->arena, &routine->options, parse_option(c));
    }
  }
}

// binding = NAME `separator` expression
static tes_definition_t parse_binding(tes_cursor_t* c, tes_token_kind_t separator) {
  tes_definition_t binding = {.symbol = tes_cursor_expect_name(c)};
  tes_cursor_expect(c, separator);
  binding.value = tes_parse_expression(c);
  return binding;
}

// argument = NAME ":" expression options
static tes_definition_t parse_typed_argument(tes_cursor_t* c) {
  tes_definition_t binding = parse_binding(c, TES_TOKEN_COLON);
  binding.options = parse_options(c, true);
  return binding;
}

// parameter = NAME ("=" expression)?
static tes_definition_t parse_parameter(tes_cursor_t* c) {
  tes_definition_t binding = {.symbol = tes_cursor_expect_name(c)};
  if (tes_cursor_accept(c, TES_TOKEN_ASSIGN)) binding.value = tes_parse_expression(c);
  return binding;
}

// window = ("out" | "inout")? NAME "=" expression options
static tes_definition_t parse_window(tes_cursor_t* c) {
  bool has_direction = (tes_cursor_at_word(c, 0, "out") || tes_cursor_at_word(c, 0, "inout")) &&
                       tes_cursor_peek(c, 1)->kind == TES_TOKEN_NAME;
  const char* direction = has_direction ? tes_cursor_next(c)->text : "in";
  tes_definition_t window = parse_binding(c, TES_TOKEN_ASSIGN);
  window.direction = direction;
  window.options = parse_options(c, true);
  return window;
}

static void parse_parenthesized(tes_cursor_t* c, tes_definitions_t* bindings,
                                tes_definition_t (*parse_item)(tes_cursor_t*)) {
  tes_cursor_expect(c, TES_TOKEN_OPEN_PAREN);
  for (bool first = true; tes_cursor_more(c, TES_TOKEN_CLOSE_PAREN, first); first = false) {
    TES_PUSH(c->arena, bindings, parse_item(c));
  }
}

// definition = NAME,+ "=" expression
static void parse_definition(tes_cursor_t* c, tes_stmt_t* stmt) {
  do {
    TES_PUSH(c->arena, &stmt->names, (tes_definition_t){.symbol = tes_cursor_expect_name(c)});
  } while (stmt->kind != TES_STMT_PARAM && tes_cursor_accept(c, TES_TOKEN_COMMA));
  tes_cursor_expect(c, TES_TOKEN_ASSIGN);
  stmt->value = tes_parse_expression(c);
}

// if = "if" expression block ("else" (if | block))?
static void parse_if(tes_cursor_t* c, tes_stmt_t* stmt) {
  stmt->value = tes_parse_expression(c);
  stmt->body = parse_block(c);
  if (!tes_cursor_accept(c, TES_TOKEN_ELSE)) return;
  if (!tes_cursor_at(c, TES_TOKEN_IF)) {
    stmt->otherwise = parse_block(c);
    return;
  }
  tes_stmt_t* next = TES_NEW(c->arena, tes_stmt_t);
  *next = (tes_stmt_t){.kind = TES_STMT_IF, .loc = tes_cursor_loc(c)};
  TES_PUSH(c->arena, &stmt->otherwise, next);
  tes_cursor_next(c);
  tes_cursor_descend(c);
  parse_if(c, next);
  tes_cursor_ascend(c);
}

// for = "for" NAME "in" (expression "..")? expression options block
static void parse_for(tes_cursor_t* c, tes_stmt_t* stmt) {
  TES_PUSH(c->arena, &stmt->names, (tes_definition_t){.symbol = tes_cursor_expect_name(c)});
  tes_cursor_expect(c, TES_TOKEN_IN);
  stmt->value = tes_parse_expression(c);
  if (tes_cursor_accept(c, TES_TOKEN_DOT_DOT)) {
    stmt->target = stmt->value;
    stmt->value = tes_parse_expression(c);
  }
  stmt->options = parse_options(c, false);
  stmt->body = parse_block(c);
}

// while = "while" expression block
static void parse_while(tes_cursor_t* c, tes_stmt_t* stmt) {
  stmt->value = tes_parse_expression(c);
  stmt->body = parse_block(c);
}

// parallel = "parallel" (NAME "in" expression),+ block
// pipeline = "pipeline" (NAME "in" expression),+ "(" window,+ ")" options block
static void parse_grid(tes_cursor_t* c, tes_stmt_t* stmt) {
  c->before_windows = stmt->kind == TES_STMT_PIPELINE;
  do {
    TES_PUSH(c->arena, &stmt->names, parse_binding(c, TES_TOKEN_IN));
  } while (tes_cursor_accept(c, TES_TOKEN_COMMA));
  c->before_windows = false;
  if (stmt->kind == TES_STMT_PIPELINE) {
    parse_parenthesized(c, &stmt->windows, parse_window);
    if (stmt->windows.count == 0) tes_cursor_fail(c, "at least one window, as in (x = a[i])");
    stmt->options = parse_options(c, true);
  }
  stmt->body = parse_block(c);
}

// scratch = "scratch" (NAME ":" expression options),+
static void parse_scratch(tes_cursor_t* c, tes_stmt_t* stmt) {
  do {
    tes_definition_t buffer = parse_binding(c, TES_TOKEN_COLON);
    buffer.options = parse_options(c, false);
    TES_PUSH(c->arena, &stmt->names, buffer);
  } while (tes_cursor_accept(c, TES_TOKEN_COMMA));
}

// return = "return" expression?
static void parse_return(tes_cursor_t* c, tes_stmt_t* stmt) {
  if (!at_statement_end(c)) stmt->value = tes_parse_expression(c);
}

// import = "import" STRING ("as" NAME)?
static void parse_import(tes_cursor_t* c, tes_stmt_t* stmt) {
  stmt->value = tes_expr_create(c, TES_EXPR_STRING, tes_cursor_loc(c));
  stmt->value->text = tes_cursor_peek(c, 0)->text;
  if (!tes_cursor_accept(c, TES_TOKEN_STRING)) tes_cursor_fail(c, "a path in double quotes");
  if (at_statement_end(c) || !tes_cursor_at_word(c, 0, "as")) return;
  tes_cursor_next(c);
  TES_PUSH(c->arena, &stmt->names, (tes_definition_t){.symbol = tes_cursor_expect_name(c)});
}

static tes_routine_t* begin_routine(tes_cursor_t* c, tes_stmt_t* stmt, tes_routine_kind_t kind) {
  stmt->routine = TES_NEW(c->arena, tes_routine_t);
  stmt->routine->kind = kind;
  stmt->routine->symbol = tes_cursor_expect_name(c);
  return stmt->routine;
}

// function = "fn" NAME "(" parameter,* ")" block ("define_model" block)?
static void parse_function(tes_cursor_t* c, tes_stmt_t* stmt) {
  tes_routine_t* function = begin_routine(c, stmt, TES_ROUTINE_FUNCTION);
  parse_parenthesized(c, &function->parameters, parse_parameter);
  function->body = parse_block(c);
  if (!tes_cursor_at(c, TES_TOKEN_DEFINE_MODEL)) return;
  function->model_loc = tes_cursor_loc(c);
  tes_cursor_next(c);
  function->model = parse_block(c);
}

// signature = "(" argument,* ")" ("->" "(" argument,* ")")?
static void parse_signature(tes_cursor_t* c, tes_routine_t* routine) {
  parse_parenthesized(c, &routine->parameters, parse_typed_argument);
  routine->input_count = routine->parameters.count;
  if (tes_cursor_accept(c, TES_TOKEN_ARROW)) {
    parse_parenthesized(c, &routine->parameters, parse_typed_argument);
  }
}

// kernel = "kernel" NAME signature heading block; in a program it has no signature
static void parse_kernel(tes_cursor_t* c, tes_stmt_t* stmt) {
  tes_routine_t* kernel = begin_routine(c, stmt, TES_ROUTINE_KERNEL);
  if (stmt->kind == TES_STMT_ROUTINE) parse_signature(c, kernel);
  parse_heading(c, kernel);
  kernel->body = parse_block(c);
}

// program = "program" NAME signature heading block
static void parse_program(tes_cursor_t* c, tes_stmt_t* stmt) {
  tes_routine_t* program = begin_routine(c, stmt, TES_ROUTINE_PROGRAM);
  parse_signature(c, program);
  parse_heading(c, program);
  program->body = parse_block(c);
}

static void parse_trailing_block(tes_cursor_t* c, tes_stmt_t* stmt) {
  if (stmt->value->kind != TES_EXPR_CALL) {
    tes_expr_t* callee = stmt->value;
    stmt->value = tes_expr_create(c, TES_EXPR_CALL, callee->loc);
    stmt->value->left = callee;
  }
  tes_expr_t* block = tes_expr_create(c, TES_EXPR_BLOCK, tes_cursor_loc(c));
  block->block = parse_block(c);
  TES_PUSH(c->arena, &stmt->value->items, block);
}

// simple = expression (ASSIGNMENT expression | block)?
static void parse_simple(tes_cursor_t* c, tes_stmt_t* stmt) {
  static const tes_token_kind_t operators[TES_TOKEN_KIND_COUNT] = {
      [TES_TOKEN_ASSIGN] = TES_TOKEN_ASSIGN,
      [TES_TOKEN_PLUS_ASSIGN] = TES_TOKEN_PLUS,
      [TES_TOKEN_MINUS_ASSIGN] = TES_TOKEN_MINUS,
      [TES_TOKEN_STAR_ASSIGN] = TES_TOKEN_STAR,
      [TES_TOKEN_SLASH_ASSIGN] = TES_TOKEN_SLASH,
      [TES_TOKEN_PERCENT_ASSIGN] = TES_TOKEN_PERCENT,
      [TES_TOKEN_AMPERSAND_ASSIGN] = TES_TOKEN_AMPERSAND,
      [TES_TOKEN_BAR_ASSIGN] = TES_TOKEN_BAR,
      [TES_TOKEN_CARET_ASSIGN] = TES_TOKEN_CARET,
  };
  stmt->value = tes_parse_expression(c);
  stmt->op = operators[tes_cursor_peek(c, 0)->kind];
  if (stmt->op != TES_TOKEN_END) {
    tes_cursor_next(c);
    stmt->kind = TES_STMT_ASSIGN;
    stmt->target = stmt->value;
    stmt->value = tes_parse_expression(c);
  } else if (tes_cursor_at(c, TES_TOKEN_OPEN_BRACE) && !at_statement_end(c)) {
    parse_trailing_block(c, stmt);
  } else if (stmt->value->kind != TES_EXPR_CALL) {
    tes_cursor_fail(c, "'=' or a call");
  }
}

typedef struct {
  void (*parse)(tes_cursor_t* c, tes_stmt_t* stmt);
  tes_stmt_kind_t kind;
} rule_t;

static const rule_t block_rules[TES_TOKEN_KIND_COUNT] = {
    [TES_TOKEN_LET] = {parse_definition, TES_STMT_LET},
    [TES_TOKEN_VAR] = {parse_definition, TES_STMT_VAR},
    [TES_TOKEN_IF] = {parse_if, TES_STMT_IF},
    [TES_TOKEN_FOR] = {parse_for, TES_STMT_FOR},
    [TES_TOKEN_WHILE] = {parse_while, TES_STMT_WHILE},
    [TES_TOKEN_PARALLEL] = {parse_grid, TES_STMT_PARALLEL},
    [TES_TOKEN_PIPELINE] = {parse_grid, TES_STMT_PIPELINE},
    [TES_TOKEN_SCRATCH] = {parse_scratch, TES_STMT_SCRATCH},
    [TES_TOKEN_RETURN] = {parse_return, TES_STMT_RETURN},
    [TES_TOKEN_KERNEL] = {parse_kernel, TES_STMT_LAUNCH},
};

static const rule_t file_rules[TES_TOKEN_KIND_COUNT] = {
    [TES_TOKEN_LET] = {parse_definition, TES_STMT_LET},
    [TES_TOKEN_PARAM] = {parse_definition, TES_STMT_PARAM},
    [TES_TOKEN_IMPORT] = {parse_import, TES_STMT_IMPORT},
    [TES_TOKEN_FN] = {parse_function, TES_STMT_ROUTINE},
    [TES_TOKEN_KERNEL] = {parse_kernel, TES_STMT_ROUTINE},
    [TES_TOKEN_PROGRAM] = {parse_program, TES_STMT_ROUTINE},
};

// Reads the keyword, if the statement has one. Gives no rule after an error.
static rule_t choose_rule(tes_cursor_t* c, const rule_t* rules) {
  const tes_token_t* token = tes_cursor_peek(c, 0);
  if (rules[token->kind].parse) return rules[tes_cursor_next(c)->kind];
  bool is_simple = rules == block_rules ? token->kind == TES_TOKEN_NAME
                                        : tes_cursor_at_word(c, 0, "static_assert");
  if (is_simple) return (rule_t){parse_simple, TES_STMT_CALL};
  tes_cursor_fail(c,
                  rules == block_rules
                      ? "a statement"
                      : "'param', 'let', 'import', 'fn', 'kernel', 'program' or 'static_assert'");
  return (rule_t){0};
}

// `let a = 1, b = 2` is two statements.
static void parse_statement(tes_cursor_t* c, const rule_t* rules, tes_block_t* block) {
  tes_loc_t loc = tes_cursor_loc(c);
  rule_t rule = choose_rule(c, rules);
  if (!rule.parse) return;
  do {
    tes_stmt_t* stmt = TES_NEW(c->arena, tes_stmt_t);
    *stmt = (tes_stmt_t){.kind = rule.kind, .loc = loc};
    rule.parse(c, stmt);
    TES_PUSH(c->arena, block, stmt);
  } while (rule.parse == parse_definition && tes_cursor_accept(c, TES_TOKEN_COMMA));
  if (!at_statement_end(c)) tes_cursor_fail(c, "';' or the end of the line");
}

static tes_block_t parse_statements(tes_cursor_t* c, const rule_t* rules, tes_token_kind_t close) {
  tes_block_t block = {0};
  while (!tes_cursor_at(c, close) && !tes_cursor_at(c, TES_TOKEN_END)) {
    size_t start = c->at;
    if (!tes_cursor_accept(c, TES_TOKEN_SEMICOLON)) parse_statement(c, rules, &block);
    tes_cursor_recover(c, start);
  }
  return block;
}

// block = "{" statement* "}"
static tes_block_t parse_block(tes_cursor_t* c) {
  int line = tes_cursor_loc(c).line;
  tes_cursor_expect(c, TES_TOKEN_OPEN_BRACE);
  tes_cursor_descend(c);
  tes_block_t block = parse_statements(c, block_rules, TES_TOKEN_CLOSE_BRACE);
  tes_cursor_ascend(c);
  if (!tes_cursor_accept(c, TES_TOKEN_CLOSE_BRACE)) {
    tes_cursor_fail(c, tes_format(c->arena, "a '}' for the '{' on line %d", line));
  }
  return block;
}

tes_block_t tes_parse_file(tes_reporter_t* reporter, const char* path, tes_bytes_t text) {
  tes_cursor_t c = tes_cursor_open(reporter, path, text);
  return parse_statements(&c, file_rules, TES_TOKEN_END);
}

tes_expr_t* tes_parse_lone_expression(tes_reporter_t* reporter, const char* path,
                                      tes_bytes_t text) {
  tes_cursor_t c = tes_cursor_open(reporter, path, text);
  tes_expr_t* expr = tes_parse_expression(&c);
  if (!tes_cursor_at(&c, TES_TOKEN_END)) tes_cursor_fail(&c, "the end of the value");
  return expr;
}
