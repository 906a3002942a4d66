// Expressions.

#include "src/lang/emit/flow.h"
#include "src/lang/emit/values.h"
#include "src/lang/syntax/limits.h"

// For a term that will be kept, and so may be used twice.
static tes_term_t shared(tes_term_t term) {
  if (term.kind == TES_TERM_VALUE) term.is_fresh_product = false;
  return term;
}

static tes_term_t emit_name(tes_emitter_t* e, const tes_symbol_t* symbol) {
  if (!symbol) return TES_ERROR_TERM;
  switch (symbol->kind) {
    case TES_SYMBOL_ROUTINE:
      return (tes_term_t){.kind = TES_TERM_ROUTINE, .routine = symbol->routine};
    case TES_SYMBOL_VARIABLE:
      return shared(e->variables.items[e->frame->slots[symbol->slot].integer]);
    case TES_SYMBOL_LOCAL:
      return shared(e->frame->slots[symbol->slot]);
    default:
      if (e->globals[symbol->slot].kind != TES_TERM_NONE) return e->globals[symbol->slot];
      return tes_emit_error(e, "'%s' is needed before its definition on line %d", symbol->name,
                            symbol->loc.line);
  }
}

static tes_term_t emit_list(tes_emitter_t* e, const tes_expr_t* expr) {
  tes_term_t* items = TES_NEW_ARRAY(e->arena, tes_term_t, expr->items.count);
  for (size_t i = 0; i < expr->items.count; i++) {
    items[i] = shared(tes_emit_expression(e, expr->items.items[i]));
  }
  e->loc = expr->loc;
  return tes_emit_list(e, items, expr->items.count);
}

// Whether evaluating it cannot fail or have an effect, so that it needs no branch around it.
static bool is_harmless(const tes_expr_t* expr) {
  if (!expr) return true;
  if (expr->kind == TES_EXPR_CALL || expr->kind == TES_EXPR_INDEX || expr->kind == TES_EXPR_LIST) {
    return false;
  }
  bool divides = expr->op == TES_TOKEN_SLASH || expr->op == TES_TOKEN_PERCENT;
  if (divides && expr->right->kind != TES_EXPR_INT) return false;
  return is_harmless(expr->condition) && is_harmless(expr->left) && is_harmless(expr->right);
}

// One side of a choice: an expression, or `constant` if there is none.
typedef struct {
  const tes_expr_t* expr;
  tes_term_t constant;
  bool is_condition;
} side_t;

static tes_term_t emit_side(tes_emitter_t* e, const side_t* side) {
  if (!side->expr) return side->constant;
  tes_term_t term = tes_emit_expression(e, side->expr);
  return side->is_condition ? tes_emit_condition(e, term, "an operand of '&&' or '||'") : term;
}

// A choice whose condition is known only at run time, so that only the chosen side may run. The
// common type is known only once both sides exist, and each arm is then reopened to convert its
// result.
static tes_term_t emit_branches(tes_emitter_t* e, tes_term_t condition, const side_t sides[2]) {
  tes_loc_t loc = e->loc;
  tes_body_t arms[2];
  tes_term_t results[2];
  for (int i = 0; i < 2; i++) {
    arms[i] = tes_body_open(e, TES_BODY_BRANCH, TES_NO_TYPES);
    results[i] = tes_emit_read(e, emit_side(e, &sides[i]), "a choice at run time");
    tes_body_close(e, &arms[i]);
  }
  e->loc = loc;
  tes_shape_t shape;
  bool ok = tes_emit_unify(e, results[0], results[1], "a choice", &shape);
  for (int i = 0; ok && i < 2; i++) {
    e->builder.block = arms[i].block;
    results[i] = tes_emit_coerce(e, results[i], shape, "a choice");
    e->builder.block = arms[i].outer;
    ok = !tes_term_failed(results[i]);
  }
  const tes_values_t yielded[] = {{&results[0].value, ok}, {&results[1].value, ok}};
  MlirOperation op =
      tes_body_merge(e, (tes_op_t){TES_OP_SCF_IF, .operands = TES_VALUES(condition.value)},
                     TES_OP_SCF_YIELD, arms, yielded, 2);
  return ok ? tes_term_value(mlirOperationGetResult(op, 0), shape) : TES_ERROR_TERM;
}

static tes_term_t emit_choice(tes_emitter_t* e, const tes_expr_t* expr, const tes_expr_t* test,
                              const side_t sides[2]) {
  tes_term_t condition = tes_emit_condition(e, tes_emit_expression(e, test), "a condition");
  if (tes_term_failed(condition)) return condition;
  if (condition.kind == TES_TERM_BOOL) return emit_side(e, &sides[!condition.integer]);
  e->loc = expr->loc;
  if (!is_harmless(sides[0].expr) || !is_harmless(sides[1].expr)) {
    return emit_branches(e, condition, sides);
  }
  tes_term_t yes = emit_side(e, &sides[0]);
  tes_term_t no = emit_side(e, &sides[1]);
  e->loc = expr->loc;
  if (!sides[0].expr) return tes_emit_binary(e, TES_TOKEN_BAR, condition, no);
  if (!sides[1].expr) return tes_emit_binary(e, TES_TOKEN_AMPERSAND, condition, yes);
  return tes_emit_select(e, condition, yes, no);
}

static tes_term_t emit_binary(tes_emitter_t* e, const tes_expr_t* expr) {
  if (expr->op == TES_TOKEN_AND || expr->op == TES_TOKEN_OR) {
    bool is_or = expr->op == TES_TOKEN_OR;
    side_t sides[2] = {0};
    sides[is_or] = (side_t){expr->right, .is_condition = true};
    sides[!is_or].constant = tes_term_bool(is_or);
    return emit_choice(e, expr, expr->left, sides);
  }
  tes_term_t left = tes_emit_expression(e, expr->left);
  tes_term_t right = tes_emit_expression(e, expr->right);
  e->loc = expr->loc;
  return tes_emit_binary(e, expr->op, left, right);
}

static tes_term_t emit_with_operand(tes_emitter_t* e, const tes_expr_t* expr) {
  tes_term_t operand = tes_emit_expression(e, expr->left);
  e->loc = expr->loc;
  if (expr->kind == TES_EXPR_UNARY) return tes_emit_unary(e, expr->op, operand);
  if (expr->kind == TES_EXPR_FIELD) return tes_emit_field(e, operand, expr->text);
  return tes_emit_subscript(e, operand, expr->items);
}

static tes_term_t dispatch(tes_emitter_t* e, const tes_expr_t* expr) {
  switch (expr->kind) {
    case TES_EXPR_INVALID:
      return TES_ERROR_TERM;
    case TES_EXPR_INT:
      return tes_term_int(expr->integer);
    case TES_EXPR_FLOAT:
      return tes_term_float(expr->real);
    case TES_EXPR_STRING:
      return tes_term_string(expr->text);
    case TES_EXPR_NAME:
      return emit_name(e, expr->symbol);
    case TES_EXPR_LIST:
      return emit_list(e, expr);
    case TES_EXPR_UNARY:
    case TES_EXPR_FIELD:
    case TES_EXPR_INDEX:
      return emit_with_operand(e, expr);
    case TES_EXPR_BINARY:
      return emit_binary(e, expr);
    case TES_EXPR_CONDITIONAL:
      return emit_choice(e, expr, expr->condition,
                         (const side_t[]){{.expr = expr->left}, {.expr = expr->right}});
    case TES_EXPR_CALL:
      return tes_emit_call(e, expr);
    case TES_EXPR_BLOCK:
      return (tes_term_t){.kind = TES_TERM_BLOCK, .block = {expr, e->frame}};
    default:
      return tes_emit_error(e, "only an array can be sliced; a number is needed here");
  }
}

tes_term_t tes_emit_any(tes_emitter_t* e, const tes_expr_t* expr) {
  e->loc = expr->loc;
  e->nesting++;
  bool ok = tes_emit_spend(e, 1) &&
            tes_emit_within(e, e->nesting, TES_LIMIT_INLINED_NESTING, "the nesting after inlining");
  tes_term_t term = ok ? dispatch(e, expr) : TES_ERROR_TERM;
  e->nesting--;
  e->loc = expr->loc;
  return term;
}

tes_term_t tes_emit_expression(tes_emitter_t* e, const tes_expr_t* expr) {
  tes_term_t term = tes_emit_any(e, expr);
  return term.kind == TES_TERM_NONE ? tes_emit_error(e, "this call gives no value") : term;
}
