#include "src/lang/constants.h"

#include <string.h>
#include <strings.h>

#include "src/lang/syntax/parser.h"

static void check_names(tes_emitter_t* e, tes_sources_t sources, tes_defines_t defines) {
  TES_VEC(const char*) names = {0};
  tes_map_t known = {0};
  for (size_t i = 0; i < sources.count; i++) {
    for (size_t j = 0; j < sources.items[i]->exports.count; j++) {
      const tes_symbol_t* symbol = sources.items[i]->exports.items[j];
      if (!symbol->is_param) continue;
      TES_PUSH(e->arena, &names, symbol->name);
      tes_map_put(e->arena, &known, symbol->name, &names);
    }
  }
  for (size_t i = 0; i < defines.count; i++) {
    const char* name = defines.items[i].name;
    if (tes_map_get(&known, name)) continue;
    tes_report(e->reporter, TES_IN_FILE(sources.items[sources.count - 1]->path),
               "-D %s: there is no such param%s", name,
               tes_suggest_or_list(e->arena, name, names.items, names.count));
  }
}

// The last one counts.
static const char* find_define(tes_defines_t defines, const char* name) {
  for (size_t i = defines.count; i-- > 0;) {
    if (tes_streq(defines.items[i].name, name)) return defines.items[i].value;
  }
  return NULL;
}

// An expression's errors would be located in no file, so the caller words one instead.
static tes_term_t evaluate_text(tes_emitter_t* e, tes_checker_t* checker, const char* text) {
  tes_dtype_t dtype = TES_F32;
  if (tes_dtype_from_name(text, &dtype)) text = tes_dtype_name(dtype);  // "bfloat16" too
  tes_diag_t diag = {.arena = e->arena};
  tes_reporter_t apart = {.diag = &diag};
  tes_reporter_t* reporter = e->reporter;
  e->reporter = checker->reporter = &apart;
  tes_expr_t* expr = tes_parse_lone_expression(&apart, "-D", (tes_bytes_t){text, strlen(text)});
  if (apart.errors == 0) tes_check_expression(checker, expr);
  tes_term_t term = apart.errors == 0 ? tes_emit_expression(e, expr) : TES_ERROR_TERM;
  e->reporter = checker->reporter = reporter;
  if (apart.errors == 0) return term;
  return (tes_term_t){.kind = TES_TERM_ERROR, .string = diag.messages.items[0].text};
}

// Python and Starlark spell booleans with a capital, and shells as digits.
static tes_term_t read_value(tes_emitter_t* e, tes_checker_t* checker, const char* text,
                             tes_term_kind_t kind) {
  bool is_bool = kind == TES_TERM_BOOL;
  if (kind == TES_TERM_STRING) return tes_term_string(text);
  if (strcasecmp(text, "true") == 0 || (is_bool && tes_streq(text, "1"))) {
    return tes_term_bool(true);
  }
  if (strcasecmp(text, "false") == 0 || (is_bool && tes_streq(text, "0"))) {
    return tes_term_bool(false);
  }
  tes_term_t term = evaluate_text(e, checker, text);
  return kind == TES_TERM_FLOAT && term.kind == TES_TERM_INT ? tes_term_float(tes_term_real(term))
                                                             : term;
}

static tes_term_t replace(tes_emitter_t* e, tes_checker_t* checker, const tes_stmt_t* stmt,
                          const char* text) {
  const tes_symbol_t* symbol = &stmt->names.items[0].symbol;
  e->reporter->muted = true;  // the default only says what kind of value is wanted
  tes_term_t model = tes_emit_expression(e, stmt->value);
  e->reporter->muted = false;
  tes_term_t term = read_value(e, checker, text, model.kind);
  e->loc = symbol->loc;
  if (tes_term_failed(term)) {
    return term.string ? tes_emit_error(e, "-D %s=%s: %s", symbol->name, text, term.string) : term;
  }
  if (tes_term_failed(model) || term.kind == model.kind) return term;
  return tes_emit_error(e, "-D %s=%s: that is %s, but this param's default is %s", symbol->name,
                        text, tes_term_describe(e->arena, term),
                        tes_term_describe(e->arena, model));
}

static void compute_param(tes_emitter_t* e, tes_checker_t* checker, const tes_stmt_t* stmt,
                          tes_defines_t defines, tes_defines_t* out_params) {
  const tes_symbol_t* symbol = &stmt->names.items[0].symbol;
  const char* text = find_define(defines, symbol->name);
  tes_term_t term = text ? replace(e, checker, stmt, text) : tes_emit_expression(e, stmt->value);
  tes_emit_bind(e, symbol, term);
  const char* value = tes_term_format(e->arena, term);
  tes_emit_spend(e, (int64_t)(strlen(value) / 64));
  TES_PUSH(e->arena, out_params, (tes_define_t){symbol->name, value});
}

bool tes_compute_constants(tes_emitter_t* e, tes_checker_t* checker, tes_sources_t sources,
                           tes_defines_t defines, tes_defines_t* out_params) {
  check_names(e, sources, defines);
  bool asserts_hold = true;
  for (size_t i = 0; i < sources.count; i++) {
    tes_block_t statements = sources.items[i]->statements;
    for (size_t j = 0; j < statements.count && !e->reporter->stopped; j++) {
      if (statements.items[j]->kind == TES_STMT_PARAM) {
        compute_param(e, checker, statements.items[j], defines, out_params);
      } else {
        tes_emit_statement(e, statements.items[j]);
      }
      asserts_hold &= !e->frame->has_returned;
      e->frame->has_returned = false;
    }
  }
  return asserts_hold && !e->reporter->stopped;
}
