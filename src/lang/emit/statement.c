// Blocks, definitions, assignments and branches.

#include "src/lang/emit/flow.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"
#include "src/lang/syntax/limits.h"

void tes_emit_bind(tes_emitter_t* e, const tes_symbol_t* symbol, tes_term_t term) {
  if (symbol->kind == TES_SYMBOL_VARIABLE) {
    e->loc = symbol->loc;
    term = tes_emit_in_kernel(e, "a var") ? tes_emit_runtime(e, term, "a var") : TES_ERROR_TERM;
    if (!tes_term_failed(term)) term = tes_term_value(term.value, term.shape);
    TES_PUSH(e->arena, &e->variables, term);
    tes_emit_within(e, (int64_t)e->variables.count, TES_LIMIT_VARIABLES, "the number of vars");
    term = tes_term_int((int64_t)e->variables.count - 1);
  }
  (symbol->kind == TES_SYMBOL_GLOBAL ? e->globals : e->frame->slots)[symbol->slot] = term;
}

static void emit_definition(tes_emitter_t* e, const tes_stmt_t* stmt) {
  size_t count = stmt->names.count;
  tes_term_t term = tes_emit_expression(e, stmt->value);
  if (count > 1 && (term.kind != TES_TERM_LIST || term.list.count != count)) {
    term = tes_emit_mismatch(e, "what is unpacked", tes_format(e->arena, "a list of %zu", count),
                             term);
  }
  bool unpacks = count > 1 && !tes_term_failed(term);
  tes_emit_spend(e, (int64_t)count);
  for (size_t i = 0; i < count; i++) {
    tes_emit_bind(e, &stmt->names.items[i].symbol, unpacks ? term.list.items[i] : term);
  }
}

// The right side, combined with the present value if the assignment is compound.
static tes_term_t emit_assigned(tes_emitter_t* e, const tes_stmt_t* stmt, tes_term_t target,
                                tes_term_t right, const char* what) {
  e->loc = stmt->loc;
  if (tes_term_failed(target)) return target;
  if (stmt->op != TES_TOKEN_ASSIGN) right = tes_emit_binary(e, stmt->op, target, right);
  return tes_emit_coerce(e, right, target.shape, what);
}

static void assign_variable(tes_emitter_t* e, const tes_stmt_t* stmt, const tes_symbol_t* symbol) {
  size_t position = (size_t)e->frame->slots[symbol->slot].integer;
  if (position < e->frozen_variables) {
    tes_emit_error(e, "'%s' is defined outside %s, so it cannot be assigned inside", symbol->name,
                   e->frozen_by);
    return;
  }
  tes_term_t right = tes_emit_expression(e, stmt->value);
  tes_term_t value = emit_assigned(e, stmt, e->variables.items[position], right,
                                   tes_format(e->arena, "the new value of '%s'", symbol->name));
  if (!tes_term_failed(value)) e->variables.items[position].value = value.value;
}

static void assign_name(tes_emitter_t* e, const tes_stmt_t* stmt) {
  const tes_symbol_t* symbol = stmt->target->symbol;
  if (symbol && symbol->kind == TES_SYMBOL_VARIABLE) {
    assign_variable(e, stmt, symbol);
    return;
  }
  const char* name = stmt->target->text;
  tes_term_t target = tes_emit_expression(e, stmt->target);
  if (target.kind == TES_TERM_REF) {
    tes_emit_error(e, "'%s' is a reference; to write all of it, assign to %s[...]", name, name);
  } else if (!tes_term_failed(target)) {
    tes_emit_error(e, "'%s' cannot change; define it with 'var'", name);
  }
}

static void assign_slice(tes_emitter_t* e, const tes_stmt_t* stmt) {
  tes_term_t base = tes_emit_expression(e, stmt->target->left);
  tes_term_t target = base.kind == TES_TERM_REF
                          ? tes_emit_view(e, base, stmt->target->items)
                          : tes_emit_mismatch(e, "what is written in part", "a reference", base);
  tes_term_t right = tes_emit_expression(e, stmt->value);
  tes_term_t value = emit_assigned(e, stmt, target, right, "the stored value");
  if (tes_term_failed(value) || !tes_emit_will_write(e, target)) return;
  MlirValue ref = tes_emit_ref(e, target);
  tes_build_effect(tes_emit_builder(e), TES_OP_TES_STORE, TES_VALUES(value.value, ref));
}

static void emit_assignment(tes_emitter_t* e, const tes_stmt_t* stmt) {
  if (stmt->target->kind == TES_EXPR_NAME) {
    assign_name(e, stmt);
  } else if (stmt->target->kind == TES_EXPR_INDEX) {
    assign_slice(e, stmt);
  } else {
    tes_emit_error(e, "only a var or a slice of a reference can be assigned");
  }
}

static void emit_call(tes_emitter_t* e, const tes_stmt_t* stmt) {
  tes_term_t result = tes_emit_any(e, stmt->value);
  if (result.kind == TES_TERM_COPY) {
    tes_emit_error(e, "this describes a copy but does not start it; write start(copy(...))");
  }
}

static void emit_if(tes_emitter_t* e, const tes_stmt_t* stmt) {
  tes_term_t condition = tes_emit_condition(e, tes_emit_expression(e, stmt->value), "a condition");
  if (tes_term_failed(condition)) {
    e->frame->result = condition;  // a `return` may have been missed
  } else if (condition.kind == TES_TERM_BOOL) {
    tes_emit_block(e, condition.integer ? stmt->body : stmt->otherwise);
  } else {
    tes_body_t arms[2];
    for (int i = 0; i < 2; i++) {
      arms[i] = tes_body_open(e, TES_BODY_BRANCH, TES_NO_TYPES);
      tes_emit_block(e, i == 0 ? stmt->body : stmt->otherwise);
      tes_body_close(e, &arms[i]);
    }
    e->loc = stmt->loc;
    tes_body_merge(e, (tes_op_t){TES_OP_SCF_IF, .operands = TES_VALUES(condition.value)},
                   TES_OP_SCF_YIELD, arms, (const tes_values_t[2]){0}, 2);
  }
}

static void emit_return(tes_emitter_t* e, const tes_stmt_t* stmt) {
  if (e->control_depth > e->frame->control_depth) {
    e->frame->result = tes_emit_error(
        e, "'return' cannot depend on a run-time condition or loop; return a var afterwards");
    return;
  }
  e->frame->result = stmt->value ? tes_emit_expression(e, stmt->value) : TES_NO_TERM;
  e->frame->has_returned = true;
}

void tes_emit_statement(tes_emitter_t* e, const tes_stmt_t* stmt) {
  static void (*const emit[TES_STMT_KIND_COUNT])(tes_emitter_t*, const tes_stmt_t*) = {
      [TES_STMT_LET] = emit_definition,
      [TES_STMT_VAR] = emit_definition,
      [TES_STMT_ASSIGN] = emit_assignment,
      [TES_STMT_CALL] = emit_call,
      [TES_STMT_IF] = emit_if,
      [TES_STMT_FOR] = tes_emit_for,
      [TES_STMT_WHILE] = tes_emit_while,
      [TES_STMT_PARALLEL] = tes_emit_parallel,
      [TES_STMT_PIPELINE] = tes_emit_pipeline,
      [TES_STMT_SCRATCH] = tes_emit_scratch,
      [TES_STMT_RETURN] = emit_return,
      [TES_STMT_LAUNCH] = tes_emit_inline_kernel,
  };
  static const char* const not_in_clauses[TES_STMT_KIND_COUNT] = {
      [TES_STMT_WHILE] = "while",
      [TES_STMT_PARALLEL] = "parallel",
      [TES_STMT_PIPELINE] = "pipeline",
      [TES_STMT_SCRATCH] = "scratch",
  };
  e->loc = stmt->loc;
  if (not_in_clauses[stmt->kind] && tes_emit_in_clause(e)) {
    e->frame->result =
        tes_emit_error(e, "'%s' cannot stand in a requires clause", not_in_clauses[stmt->kind]);
    e->frame->has_returned = true;  // what follows may use its names
    return;
  }
  if (emit[stmt->kind] && tes_emit_spend(e, 1)) emit[stmt->kind](e, stmt);
}

// Adds the values in a function's result to `values`, or, given the op that has yielded them,
// replaces them with its results.
static tes_term_t pass_out(tes_emitter_t* e, tes_term_t term, tes_value_list_t* values,
                           MlirOperation op) {
  if (term.kind == TES_TERM_VALUE) {
    MlirValue value = term.value;
    if (!mlirOperationIsNull(op)) value = mlirOperationGetResult(op, (intptr_t)values->count);
    TES_PUSH(e->arena, values, value);
    return tes_term_value(value, term.shape);
  }
  if (term.kind == TES_TERM_REF || term.kind == TES_TERM_INDEXED || term.kind == TES_TERM_COPY) {
    return tes_emit_error(e, "%s cannot be returned from a block with scratch, which ends there",
                          tes_term_describe(e->arena, term));
  }
  if (term.kind != TES_TERM_LIST) return term;
  tes_term_t* items = TES_NEW_ARRAY(e->arena, tes_term_t, term.list.count);
  for (size_t i = 0; i < term.list.count; i++) {
    items[i] = pass_out(e, term.list.items[i], values, op);
  }
  return tes_emit_list(e, items, term.list.count);
}

static void close_scope(tes_emitter_t* e, tes_body_t* scope, tes_loc_t loc) {
  tes_body_close(e, scope);
  tes_term_t result = e->frame->has_returned ? e->frame->result : TES_NO_TERM;
  tes_value_list_t inner = {0};
  pass_out(e, result, &inner, (MlirOperation){0});
  e->loc = loc;
  MlirOperation op = tes_body_merge(e, (tes_op_t){.kind = TES_OP_TPU_REGION}, TES_OP_TPU_YIELD,
                                    scope, &(tes_values_t){inner.items, inner.count}, 1);
  if (!e->frame->has_returned) return;
  bool muted = e->reporter->muted;
  e->reporter->muted = true;  // the first pass has said it all
  e->frame->result = pass_out(e, result, &(tes_value_list_t){0}, op);
  e->reporter->muted = muted;
}

void tes_emit_block(tes_emitter_t* e, tes_block_t block) {
  size_t variables = e->variables.count;
  tes_emit_within(e, ++e->nesting, TES_LIMIT_INLINED_NESTING, "the nesting after inlining");
  const tes_stmt_t* scratch = NULL;
  tes_body_t scope = {0};
  for (size_t i = 0; i < block.count && !e->frame->has_returned && !e->reporter->stopped; i++) {
    if (block.items[i]->kind == TES_STMT_SCRATCH && !scratch && tes_emit_scratch_is_scoped(e)) {
      scratch = block.items[i];
      scope = tes_body_open(e, TES_BODY_SCOPE, TES_NO_TYPES);
    }
    tes_emit_statement(e, block.items[i]);
  }
  e->variables.count = variables;
  if (scratch) close_scope(e, &scope, scratch->loc);
  e->nesting--;
}
