#include "src/lang/syntax/checker.h"

#include "src/lang/syntax/limits.h"

struct tes_scope_entry_t {
  const tes_symbol_t* symbol;
  tes_scope_entry_t* shadowed;
  size_t position;
  // A pipeline's index, in the part of its header that is evaluated once; an output, in a clause.
  bool withheld;
};

static void check_block(tes_checker_t* k, tes_block_t block);

// Returns what close_scope needs.
static size_t open_scope(tes_checker_t* k) {
  size_t outer = k->scope_start;
  k->scope_start = k->entries.count;
  return outer;
}

static void close_scope(tes_checker_t* k, size_t outer) {
  while (k->entries.count > k->scope_start) {
    tes_scope_entry_t* entry = k->entries.items[--k->entries.count];
    tes_map_put(k->arena, &k->visible, entry->symbol->name, entry->shadowed);
  }
  k->scope_start = outer;
}

static void reveal(tes_checker_t* k, const tes_symbol_t* symbol, tes_loc_t loc) {
  tes_scope_entry_t* previous = tes_map_get(&k->visible, symbol->name);
  if (previous && previous->symbol == symbol) return;
  if (previous && previous->position >= k->scope_start &&
      tes_report(k->reporter, loc, "'%s' is defined twice", symbol->name)) {
    tes_note(k->reporter->diag, previous->symbol->loc, "it is also defined here");
  }
  tes_scope_entry_t* entry = TES_NEW(k->arena, tes_scope_entry_t);
  *entry = (tes_scope_entry_t){symbol, previous, k->entries.count, false};
  TES_PUSH(k->arena, &k->entries, entry);
  tes_map_put(k->arena, &k->visible, symbol->name, entry);
}

static void define(tes_checker_t* k, tes_symbol_t* symbol, tes_symbol_kind_t kind) {
  symbol->kind = k->routine ? kind : TES_SYMBOL_GLOBAL;
  symbol->slot = k->routine ? k->routine->slot_count++ : k->global_count++;
  reveal(k, symbol, symbol->loc);
}

static void define_all(tes_checker_t* k, tes_definitions_t bindings, tes_symbol_kind_t kind) {
  for (size_t i = 0; i < bindings.count; i++) define(k, &bindings.items[i].symbol, kind);
}

// What people who know Pallas or NumPy write first.
static const struct {
  const char* theirs;
  const char* ours;
} translations[] = {
    {"sum", "reduce_sum"},
    {"maximum", "max"},
    {"minimum", "min"},
    {"matmul", "dot"},
    {"concatenate", "concat"},
    {"broadcasted_iota", "iota"},
    {"range", "for i in n"},
    {"ds", "a[start +: size]"},
    {"program_id", "parallel i in n"},
    {"axis_index", "device_id"},
    {"make_async_copy", "copy"},
    {"make_async_remote_copy", "remote_copy"},
    {"semaphore_signal", "signal"},
    {"semaphore_wait", "wait"},
    {"get_barrier_semaphore", "barrier_sem"},
    {"float32", "f32"},
    {"bfloat16", "bf16"},
    {"int32", "i32"},
};

static const char* suggest_visible(tes_checker_t* k, const char* name) {
  if (k->reporter->stopped || k->reporter->muted) return "";
  for (size_t i = 0; i < TES_COUNT(translations); i++) {
    if (!tes_streq(name, translations[i].theirs)) continue;
    return tes_format(k->arena, "; here that is '%s'", translations[i].ours);
  }
  const char** names = TES_NEW_ARRAY(k->arena, const char*, k->entries.count);
  for (size_t i = 0; i < k->entries.count; i++) {
    names[i] = k->entries.items[k->entries.count - 1 - i]->symbol->name;
  }
  return tes_suggest(k->arena, name, names, k->entries.count);
}

static void check_name(tes_checker_t* k, tes_expr_t* expr) {
  const tes_scope_entry_t* entry = tes_map_get(&k->visible, expr->text);
  if (!entry) {
    tes_report(k->reporter, expr->loc, "unknown name '%s'%s", expr->text,
               suggest_visible(k, expr->text));
  } else if (entry->withheld && k->in_clause) {
    tes_report(k->reporter, expr->loc, "'%s' is an output; a requires clause speaks of inputs",
               expr->text);
  } else if (entry->withheld) {
    tes_report(k->reporter, expr->loc,
               "the index '%s' can only stand in a window's last brackets, as in a[%s, j +: 8]",
               expr->text, expr->text);
  } else if (entry->symbol->kind == TES_SYMBOL_IMPORT) {
    tes_report(k->reporter, expr->loc, "'%s' is an import; name one of its definitions, as %s.name",
               expr->text, expr->text);
  } else {
    expr->symbol = entry->symbol;
  }
}

// Turns `ring.shift` into a plain name. False if the left side is no import.
static bool check_imported_name(tes_checker_t* k, tes_expr_t* expr) {
  if (expr->left->kind != TES_EXPR_NAME) return false;
  const tes_scope_entry_t* entry = tes_map_get(&k->visible, expr->left->text);
  if (!entry || entry->symbol->kind != TES_SYMBOL_IMPORT) return false;
  const tes_source_file_t* source = entry->symbol->source;
  expr->kind = TES_EXPR_NAME;
  expr->left = NULL;
  expr->symbol = tes_map_get(&source->exports_by_name, expr->text);
  if (expr->symbol || k->reporter->stopped) return true;
  const char** names = TES_NEW_ARRAY(k->arena, const char*, source->exports.count);
  for (size_t i = 0; i < source->exports.count; i++) names[i] = source->exports.items[i]->name;
  tes_report(k->reporter, expr->loc, "%s does not define '%s'%s", source->path, expr->text,
             tes_suggest(k->arena, expr->text, names, source->exports.count));
  return true;
}

// A block that `return` cannot leave.
static void check_closed_block(tes_checker_t* k, tes_block_t block) {
  bool may_return = k->may_return;
  k->may_return = false;
  check_block(k, block);
  k->may_return = may_return;
}

static void check_items(tes_checker_t* k, const tes_expr_t* expr) {
  for (size_t i = 0; i < expr->items.count; i++) tes_check_expression(k, expr->items.items[i]);
}

void tes_check_expression(tes_checker_t* k, tes_expr_t* expr) {
  if (!expr || (expr->kind == TES_EXPR_FIELD && check_imported_name(k, expr))) return;
  if (expr->kind == TES_EXPR_NAME) check_name(k, expr);
  if (expr->kind == TES_EXPR_BLOCK) {
    if (k->routine) {
      check_closed_block(k, expr->block);
    } else {
      tes_report(k->reporter, expr->loc, "a block cannot stand at the top of a file");
      expr->kind = TES_EXPR_INVALID;
    }
  }
  tes_check_expression(k, expr->condition);
  tes_check_expression(k, expr->left);
  tes_check_expression(k, expr->right);
  check_items(k, expr);
}

static void check_options(tes_checker_t* k, tes_options_t options) {
  for (size_t i = 0; i < options.count; i++) {
    // The value of `split` is an index's name, which is matched and never evaluated.
    if (!tes_streq(options.items[i].name, "split")) tes_check_expression(k, options.items[i].value);
  }
}

// Each may mention the ones before it.
static void check_declarations(tes_checker_t* k, tes_definitions_t bindings) {
  for (size_t i = 0; i < bindings.count; i++) {
    tes_check_expression(k, bindings.items[i].value);
    check_options(k, bindings.items[i].options);
    define(k, &bindings.items[i].symbol, TES_SYMBOL_LOCAL);
  }
}

static void withhold_scope(tes_checker_t* k, bool withheld) {
  for (size_t i = k->scope_start; i < k->entries.count; i++) {
    k->entries.items[i]->withheld = withheld;
  }
}

static void check_windows(tes_checker_t* k, const tes_stmt_t* stmt) {
  withhold_scope(k, true);
  check_options(k, stmt->options);
  for (size_t i = 0; i < stmt->windows.count; i++) {
    tes_expr_t* slice = stmt->windows.items[i].value;
    tes_check_expression(k, slice->kind == TES_EXPR_INDEX ? slice->left : slice);
    check_options(k, stmt->windows.items[i].options);
  }
  withhold_scope(k, false);
  for (size_t i = 0; i < stmt->windows.count; i++) {
    const tes_expr_t* slice = stmt->windows.items[i].value;
    if (slice->kind == TES_EXPR_INDEX) check_items(k, slice);
  }
  define_all(k, stmt->windows, TES_SYMBOL_LOCAL);
}

static void check_loop(tes_checker_t* k, const tes_stmt_t* stmt) {
  for (size_t i = 0; i < stmt->names.count; i++) {
    tes_check_expression(k, stmt->names.items[i].value);
  }
  if (stmt->kind != TES_STMT_PIPELINE) check_options(k, stmt->options);
  size_t outer = open_scope(k);
  define_all(k, stmt->names, TES_SYMBOL_LOCAL);
  if (stmt->kind == TES_STMT_PIPELINE) check_windows(k, stmt);
  check_block(k, stmt->body);
  close_scope(k, outer);
}

static void check_statement(tes_checker_t* k, const tes_stmt_t* stmt) {
  tes_check_expression(k, stmt->target);
  tes_check_expression(k, stmt->value);
  switch (stmt->kind) {
    case TES_STMT_LET:
    case TES_STMT_PARAM:
      define_all(k, stmt->names, TES_SYMBOL_LOCAL);
      break;
    case TES_STMT_VAR:
      define_all(k, stmt->names, TES_SYMBOL_VARIABLE);
      break;
    case TES_STMT_SCRATCH:
      check_declarations(k, stmt->names);
      break;
    case TES_STMT_FOR:
    case TES_STMT_PARALLEL:
    case TES_STMT_PIPELINE:
      check_loop(k, stmt);
      break;
    case TES_STMT_LAUNCH:
      if (stmt->routine->clauses.count > 0) {
        tes_report(
            k->reporter, stmt->routine->clauses.items[0].loc,
            "a kernel that is written in place has no inputs; 'requires' goes on its program");
      }
      check_options(k, stmt->routine->options);
      check_closed_block(k, stmt->routine->body);
      break;
    case TES_STMT_RETURN:
      if (k->may_return) break;
      tes_report(
          k->reporter, stmt->loc,
          "'return' only ends a function; a kernel writes its outputs, as in y[...] = value");
      break;
    default:
      check_block(k, stmt->body);
      check_block(k, stmt->otherwise);
  }
}

static void check_block(tes_checker_t* k, tes_block_t block) {
  size_t outer = open_scope(k);
  for (size_t i = 0; i < block.count; i++) check_statement(k, block.items[i]);
  close_scope(k, outer);
}

// The innermost scope holds the routine's parameters.
static void check_clauses(tes_checker_t* k, const tes_routine_t* routine) {
  for (size_t i = k->scope_start + routine->input_count; i < k->entries.count; i++) {
    k->entries.items[i]->withheld = true;
  }
  k->in_clause = true;
  for (size_t i = 0; i < routine->clauses.count; i++) {
    tes_check_expression(k, routine->clauses.items[i].value);
  }
  k->in_clause = false;
  withhold_scope(k, false);
}

static void check_routine(tes_checker_t* k, tes_routine_t* routine) {
  k->routine = routine;
  k->may_return = routine->kind == TES_ROUTINE_FUNCTION;
  check_options(k, routine->options);
  size_t outer = open_scope(k);
  check_declarations(k, routine->parameters);
  check_clauses(k, routine);
  check_block(k, routine->body);
  check_block(k, routine->model);
  close_scope(k, outer);
  k->routine = NULL;
}

static void check_import(tes_checker_t* k, const tes_stmt_t* stmt) {
  if (stmt->names.count > 0) {
    tes_symbol_t* symbol = &stmt->names.items[0].symbol;
    symbol->kind = TES_SYMBOL_IMPORT;
    symbol->source = stmt->imported;
    reveal(k, symbol, symbol->loc);
    return;
  }
  for (size_t i = 0; i < stmt->imported->exports.count && !k->reporter->stopped; i++) {
    reveal(k, stmt->imported->exports.items[i], stmt->loc);
    if (++k->imported_names > TES_LIMIT_STEPS) {
      tes_report_limit(k->reporter, stmt->loc, "the number of imported names", TES_LIMIT_STEPS);
    }
  }
}

static void export(tes_checker_t* k, tes_source_file_t* source, tes_symbol_t* symbol) {
  TES_PUSH(k->arena, &source->exports, symbol);
  tes_map_put(k->arena, &source->exports_by_name, symbol->name, symbol);
}

// Imports and routines are visible everywhere in the file; constants, after their definitions and
// in all routines.
static void check_definitions(tes_checker_t* k, tes_source_file_t* source) {
  tes_block_t all = source->statements;
  for (size_t i = 0; i < all.count; i++) {
    tes_routine_t* routine = all.items[i]->routine;
    if (all.items[i]->kind == TES_STMT_IMPORT) check_import(k, all.items[i]);
    if (!routine) continue;
    routine->symbol.kind = TES_SYMBOL_ROUTINE;
    routine->symbol.routine = routine;
    reveal(k, &routine->symbol, routine->symbol.loc);
    export(k, source, &routine->symbol);
  }
  for (size_t i = 0; i < all.count; i++) {
    const tes_stmt_t* stmt = all.items[i];
    if (stmt->kind == TES_STMT_IMPORT || stmt->kind == TES_STMT_ROUTINE) continue;
    check_statement(k, stmt);
    for (size_t j = 0; j < stmt->names.count; j++) {
      stmt->names.items[j].symbol.is_param = stmt->kind == TES_STMT_PARAM;
      export(k, source, &stmt->names.items[j].symbol);
    }
  }
  for (size_t i = 0; i < all.count; i++) {
    if (all.items[i]->routine) check_routine(k, all.items[i]->routine);
  }
}

int tes_check_add_builtin(tes_checker_t* k, const char* name) {
  tes_symbol_t* symbol = TES_NEW(k->arena, tes_symbol_t);
  symbol->name = name;
  define(k, symbol, TES_SYMBOL_GLOBAL);
  return symbol->slot;
}

void tes_check_library(tes_checker_t* k, tes_source_file_t* library) {
  for (size_t i = 0; i < library->statements.count; i++) {
    tes_routine_t* routine = library->statements.items[i]->routine;
    if (routine) routine->in_library = true;
  }
  check_definitions(k, library);
}

void tes_check_source(tes_checker_t* k, tes_source_file_t* source) {
  size_t outer = open_scope(k);
  check_definitions(k, source);
  close_scope(k, outer);
}
