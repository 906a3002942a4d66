// Calls and jump tables, which become plain branches as they are read.
//
// A function's body is read again at each call, in a scope of its own. Arguments and results lie in
// local memory: the caller's .param variables, under the callee's names for them.

#include <string.h>

#include "src/emulator/ptx/parser.h"

enum { MAX_CALL_DEPTH = 32, MAX_EXPANDED_BYTES = 16 << 20 };

typedef TES_VEC(const tes_ptx_name_t*) arguments_t;

// A call whose function is being read.
struct tes_ptx_call_t {
  const tes_ptx_call_t* caller;
  const tes_ptx_name_t* function;
  int depth;
};

// What stands for the functions of CUDA's run time that a kernel may call.
static const struct {
  const char* name;
  const char* body;
} built_ins[] = {{"vprintf", ""}, {"__assertfail", "trap;"}};

static tes_status_t spend(tes_ptx_parser_t* parser, tes_loc_t loc, size_t bytes) {
  parser->expanded_bytes += bytes;
  if (parser->expanded_bytes <= MAX_EXPANDED_BYTES) return TES_OK;
  return tes_fail(parser->diag, TES_INCONCLUSIVE, loc,
                  "the emulator inlines calls and jump tables, and here they pass 16 MiB");
}

// Reads statements that the file does not hold, as if they stood at `loc`.
static tes_status_t expand(tes_ptx_parser_t* parser, tes_loc_t loc, const char* text) {
  TES_TRY(spend(parser, loc, strlen(text)));
  tes_ptx_lexer_t outer = parser->lexer;
  parser->lexer = (tes_ptx_lexer_t){.diag = parser->diag, .text = text, .loc = loc, .stays = true};
  tes_ptx_advance(&parser->lexer);
  while (parser->lexer.kind != TES_PTX_TOKEN_END) TES_TRY(tes_ptx_parse_statement(parser));
  parser->lexer = outer;
  return TES_OK;
}

// function: ["(" ... ")"] name ["(" ... ")"] {directive} (";" | "{" ... "}")
tes_status_t tes_ptx_declare_function(tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  tes_ptx_name_t function = {.kind = TES_PTX_NAME_FUNCTION};
  const tes_ptx_lexer_t* start = tes_ptx_bookmark(lexer);
  if (tes_ptx_accept(lexer, "(")) tes_ptx_skip_past(lexer, ")");
  TES_TRY(tes_ptx_expect_name(lexer, &function.name));
  while (lexer->kind != TES_PTX_TOKEN_END && !tes_streq(lexer->token, "{") &&
         !tes_streq(lexer->token, ";")) {
    tes_ptx_advance(lexer);
  }
  if (!tes_ptx_accept(lexer, ";")) {
    TES_TRY(tes_ptx_skip_block(lexer));
    function.definition = start;
  }
  tes_ptx_name_t* earlier = tes_map_get(&parser->scope->names, function.name);
  if (!earlier || earlier->kind != TES_PTX_NAME_FUNCTION ||
      (earlier->definition && function.definition)) {
    return tes_ptx_declare(parser, function);
  }
  if (function.definition) *earlier = function;
  return TES_OK;
}

// arguments: "(" [name {"," name}] ")"
static tes_status_t parse_arguments(tes_ptx_parser_t* parser, arguments_t* out_arguments) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  TES_TRY(tes_ptx_expect(lexer, "("));
  if (tes_ptx_accept(lexer, ")")) return TES_OK;
  do {
    const tes_ptx_name_t* argument = tes_ptx_look_up(parser->scope, lexer->token);
    if (!argument && lexer->kind != TES_PTX_TOKEN_NUMBER) {
      return tes_ptx_unexpected(lexer, "a declared argument");
    }
    if (!argument || argument->kind != TES_PTX_NAME_ARGUMENT) {
      return tes_ptx_refuse(parser, "the emulator passes only .param variables in a call, not '%s'",
                            lexer->token);
    }
    TES_PUSH(parser->arena, out_arguments, argument);
    tes_ptx_advance(lexer);
  } while (tes_ptx_accept(lexer, ","));
  return tes_ptx_expect(lexer, ")");
}

// formals: ["(" [".param" variable {"," ".param" variable}] ")"]
static tes_status_t bind(tes_ptx_parser_t* parser, tes_loc_t call, arguments_t arguments) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  size_t count = 0;
  for (bool has_list = tes_ptx_accept(lexer, "("); has_list && !tes_ptx_accept(lexer, ")");) {
    if (count) TES_TRY(tes_ptx_expect(lexer, ","));
    if (tes_streq(lexer->token, ".reg")) {
      return tes_ptx_refuse(parser, "the emulator does not know functions with .reg parameters");
    }
    TES_TRY(tes_ptx_expect(lexer, ".param"));
    tes_ptx_name_t formal;
    TES_TRY(tes_ptx_parse_variable(lexer, TES_PTX_NAME_ARGUMENT, &formal));
    if (count++ >= arguments.count) continue;
    const tes_ptx_name_t* actual = arguments.items[count - 1];
    if (formal.size > actual->size) {
      return tes_error(parser->diag, call, "'%s' has %u bytes, but the function's '%s' has %u",
                       actual->name, actual->size, formal.name, formal.size);
    }
    formal.position = actual->position;
    TES_TRY(tes_ptx_declare(parser, formal));
  }
  if (count == arguments.count) return TES_OK;
  return tes_error(parser->diag, call, "this call lists %zu variables where the function has %zu",
                   arguments.count, count);
}

// Reads the function that the lexer is at. A `ret` in it branches to the label %return.
static tes_status_t parse_function(tes_ptx_parser_t* parser, tes_loc_t call, arguments_t results,
                                   arguments_t arguments) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  size_t start = lexer->offset;
  TES_TRY(bind(parser, call, results));
  tes_ptx_advance(lexer);
  TES_TRY(bind(parser, call, arguments));
  tes_ptx_skip_past(lexer, "{");
  TES_TRY(tes_ptx_parse_body(parser));
  TES_TRY(expand(parser, call, "%return:"));
  return spend(parser, call, lexer->offset - start);
}

static tes_status_t inline_function(tes_ptx_parser_t* parser, tes_loc_t loc,
                                    const tes_ptx_name_t* function, arguments_t results,
                                    arguments_t arguments) {
  tes_ptx_call_t call = {parser->call, function, parser->call ? parser->call->depth + 1 : 1};
  for (const tes_ptx_call_t* outer = parser->call; outer; outer = outer->caller) {
    if (outer->function != function) continue;
    return tes_fail(parser->diag, TES_INCONCLUSIVE, loc,
                    "the emulator does not know recursion, and '%s' calls itself", function->name);
  }
  if (call.depth > MAX_CALL_DEPTH) {
    return tes_fail(parser->diag, TES_INCONCLUSIVE, loc, "the emulator follows calls %d deep",
                    MAX_CALL_DEPTH);
  }
  const tes_ptx_parser_t outer = *parser;
  parser->scope = TES_NEW(parser->arena, tes_ptx_scope_t);
  *parser->scope =
      (tes_ptx_scope_t){parser->module_scope, .depth = 1, .local_end = outer.scope->local_end};
  parser->lexer = *function->definition;
  parser->call = &call;
  parser->sources.call = outer.sources.current;
  tes_status_t status = parse_function(parser, loc, results, arguments);
  parser->scope = outer.scope;
  parser->lexer = outer.lexer;
  parser->call = outer.call;
  parser->sources.call = outer.sources.call;
  parser->sources.current = outer.sources.current;
  return status;
}

// call: [arguments ","] name ["," arguments] ";"
static tes_status_t parse_call(tes_ptx_parser_t* parser, tes_loc_t loc) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  arguments_t results = {0};
  arguments_t arguments = {0};
  if (tes_streq(lexer->token, "(")) {
    TES_TRY(parse_arguments(parser, &results));
    TES_TRY(tes_ptx_expect(lexer, ","));
  }
  const tes_ptx_name_t* function = tes_ptx_look_up(parser->scope, lexer->token);
  if (!function) return tes_ptx_unexpected(lexer, "a declared function");
  if (function->kind != TES_PTX_NAME_FUNCTION) {
    return tes_ptx_refuse(parser, "the emulator does not know indirect calls");
  }
  tes_ptx_advance(lexer);
  if (tes_ptx_accept(lexer, ",")) TES_TRY(parse_arguments(parser, &arguments));
  TES_TRY(tes_ptx_expect(lexer, ";"));
  if (function->definition) return inline_function(parser, loc, function, results, arguments);
  for (size_t i = 0; i < TES_COUNT(built_ins); i++) {
    if (tes_streq(function->name, built_ins[i].name)) return expand(parser, loc, built_ins[i].body);
  }
  return tes_fail(parser->diag, TES_INCONCLUSIVE, loc,
                  "the emulator does not know '%s', whose body is not in this PTX", function->name);
}

static tes_status_t parse_return(tes_ptx_parser_t* parser, tes_loc_t loc) {
  TES_TRY(tes_ptx_expect(&parser->lexer, ";"));
  return expand(parser, loc, "bra %return;");
}

// jump: name "," name ";". The index is compared with each number in turn. One past the table has
// no defined effect, so it traps.
static tes_status_t parse_jump(tes_ptx_parser_t* parser, tes_loc_t loc) {
  tes_ptx_lexer_t* lexer = &parser->lexer;
  const char* index = lexer->token;
  if (lexer->kind != TES_PTX_TOKEN_NAME && lexer->kind != TES_PTX_TOKEN_NUMBER) {
    return tes_ptx_unexpected(lexer, "an index");
  }
  tes_ptx_advance(lexer);
  TES_TRY(tes_ptx_expect(lexer, ","));
  const tes_ptx_name_t* table = tes_ptx_look_up(parser->scope, lexer->token);
  if (!table || table->kind != TES_PTX_NAME_TARGETS) {
    return tes_ptx_unexpected(lexer, "the label of an earlier .branchtargets");
  }
  tes_ptx_advance(lexer);
  TES_TRY(tes_ptx_expect(lexer, ";"));
  TES_TRY(expand(parser, loc, "{ .reg .pred %is_chosen;"));
  tes_ptx_lexer_t targets = *table->definition;
  uint32_t number = 0;
  do {
    const char* label = NULL;
    TES_TRY(tes_ptx_expect_name(&targets, &label));
    TES_TRY(
        expand(parser, loc,
               tes_format(parser->arena, "setp.eq.u32 %%is_chosen, %s, %u; @%%is_chosen bra %s;",
                          index, number++, label)));
  } while (tes_ptx_accept(&targets, ","));
  TES_TRY(tes_ptx_expect(&targets, ";"));
  return expand(parser, loc, "trap; }");
}

tes_ptx_expander_t tes_ptx_find_expander(const tes_ptx_parser_t* parser, const char* mnemonic) {
  static const struct {
    const char* name;
    tes_ptx_expander_t expander;
  } expanders[] = {{"call", parse_call}, {"ret", parse_return}, {"brx.idx", parse_jump}};
  for (size_t i = 0; i < TES_COUNT(expanders); i++) {
    if (!tes_starts_with(mnemonic, expanders[i].name)) continue;
    const char* rest = mnemonic + strlen(expanders[i].name);
    bool ends_the_entry = expanders[i].expander == parse_return && !parser->call;
    if ((!*rest || tes_streq(rest, ".uni")) && !ends_the_entry) return expanders[i].expander;
  }
  return NULL;
}

tes_status_t tes_ptx_expand(tes_ptx_parser_t* parser, tes_ptx_expander_t expander, tes_loc_t loc,
                            const char* guard, bool guard_is_negated) {
  if (!guard) return expander(parser, loc);
  const char* opposite = guard_is_negated ? "" : "!";
  TES_TRY(expand(parser, loc, tes_format(parser->arena, "{ @%s%s bra %%skip;", opposite, guard)));
  TES_TRY(expander(parser, loc));
  return expand(parser, loc, "%skip: }");
}

// Whether the first address of the instruction that the lexer is in names an argument.
static bool names_argument(const tes_ptx_parser_t* parser) {
  tes_ptx_lexer_t ahead = parser->lexer;
  while (!tes_ptx_accept(&ahead, "[")) {
    if (ahead.kind == TES_PTX_TOKEN_END || tes_streq(ahead.token, ";")) return false;
    tes_ptx_advance(&ahead);
  }
  const tes_ptx_name_t* name = tes_ptx_look_up(parser->scope, ahead.token);
  return name && name->kind == TES_PTX_NAME_ARGUMENT;
}

const char* tes_ptx_redirect_arguments(const tes_ptx_parser_t* parser, const char* mnemonic) {
  static const char* const spaces[] = {".param.", ".param::func."};
  if (!tes_starts_with(mnemonic, "ld.") && !tes_starts_with(mnemonic, "st.")) return mnemonic;
  for (size_t i = 0; i < TES_COUNT(spaces); i++) {
    const char* at = strstr(mnemonic, spaces[i]);
    if (!at || !(parser->call || names_argument(parser))) continue;
    return tes_format(parser->arena, "%.*s.local.%s", (int)(at - mnemonic), mnemonic,
                      at + strlen(spaces[i]));
  }
  return mnemonic;
}
