// Calls: matching arguments with parameters, inlining functions, and running blocks.

#include <string.h>

#include "src/lang/emit/arguments.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"
#include "src/lang/syntax/limits.h"

typedef struct {
  const char* name;
  const char* const* parameters;
  size_t count;
  size_t rest;  // the parameter that takes the remaining arguments; `count` if none does
} signature_t;

static size_t find_parameter(tes_emitter_t* e, const signature_t* signature, const char* label) {
  for (size_t i = 0; i < signature->count; i++) {
    if (tes_streq(signature->parameters[i], label)) return i;
  }
  tes_emit_error(e, "%s has no parameter '%s'%s", signature->name, label,
                 tes_suggest_or_list(e->arena, label, signature->parameters, signature->count));
  return signature->count;
}

// The parameter that each argument goes to, or NULL after an error.
static const size_t* match(tes_emitter_t* e, const signature_t* signature, tes_exprs_t arguments) {
  if (!tes_emit_spend(e, (int64_t)(arguments.count * signature->count / 16))) return NULL;
  size_t* targets = TES_NEW_ARRAY(e->arena, size_t, arguments.count);
  bool* taken = TES_NEW_ARRAY(e->arena, bool, signature->count);
  for (size_t i = 0; i < arguments.count; i++) {
    const tes_expr_t* argument = arguments.items[i];
    size_t target = TES_MIN(i, signature->rest);
    if (argument->label) {
      target = find_parameter(e, signature, argument->label);
    } else if (argument->kind == TES_EXPR_BLOCK && signature->count > 0) {
      target = signature->count - 1;
    } else if (i > 0 && arguments.items[i - 1]->label) {
      tes_emit_error(e, "an argument without a name cannot follow one with a name");
      return NULL;
    }
    if (target == signature->count) {
      tes_emit_error(e, "too many arguments: %s takes %zu, and has %zu", signature->name,
                     signature->count, arguments.count);
      return NULL;
    }
    if (taken[target] && target != signature->rest) {
      tes_emit_error(e, "'%s' of %s is given twice", signature->parameters[target],
                     signature->name);
      return NULL;
    }
    taken[target] = true;
    targets[i] = target;
  }
  return targets;
}

static tes_term_t missing(tes_emitter_t* e, const signature_t* signature, size_t i) {
  return tes_emit_error(e, "%s needs the argument '%s'", signature->name, signature->parameters[i]);
}

static signature_t builtin_signature(tes_emitter_t* e, const tes_builtin_t* builtin) {
  size_t count = 0;
  while (builtin->parameters[count]) count++;
  const char** names = TES_NEW_ARRAY(e->arena, const char*, count);
  signature_t signature = {builtin->name, names, count, count};
  for (size_t i = 0; i < count; i++) {
    names[i] = tes_parameter_name(e->arena, builtin->parameters[i]);
    if (strchr(builtin->parameters[i], '*')) signature.rest = i;
  }
  return signature;
}

static bool is_available(tes_emitter_t* e, const tes_builtin_t* builtin) {
  bool is_for_clauses =
      !builtin->flags || builtin->flags & (TES_BUILTIN_VALUE | TES_BUILTIN_CLAUSE);
  if (tes_emit_in_clause(e) ? !is_for_clauses : builtin->flags & TES_BUILTIN_CLAUSE) {
    tes_emit_error(e, "%s %s a requires clause", builtin->name,
                   is_for_clauses ? "is only for" : "cannot stand in");
    return false;
  }
  if (builtin->flags && !tes_emit_in_kernel(e, builtin->name)) return false;
  if (!(builtin->flags & (tes_emit_is_tpu(e) ? TES_BUILTIN_HOPPER : TES_BUILTIN_TPU))) return true;
  tes_emit_error(e, "%s is for %s, and the target is %s", builtin->name,
                 tes_emit_is_tpu(e) ? "Hopper" : "TPUs", e->chip->name);
  return false;
}

static void evaluate_arguments(tes_arguments_t* a, const signature_t* signature, tes_exprs_t items,
                               const size_t* targets) {
  tes_emitter_t* e = a->e;
  TES_VEC(tes_term_t) rest = {0};
  for (size_t i = 0; i < items.count; i++) {
    bool is_left_out = !e->for_verifier && strchr(a->names[targets[i]], '!');
    tes_term_t term = is_left_out ? tes_term_bool(false) : tes_emit_expression(e, items.items[i]);
    a->failed |= tes_term_failed(term);
    a->values[targets[i]] = term;
    a->locs[targets[i]] = items.items[i]->loc;
    if (targets[i] == signature->rest) TES_PUSH(e->arena, &rest, term);
  }
  if (signature->rest == signature->count) return;
  a->values[signature->rest] = tes_emit_list(e, rest.items, rest.count);
  a->failed |= tes_term_failed(a->values[signature->rest]);
}

static tes_term_t call_builtin(tes_emitter_t* e, const tes_builtin_t* builtin,
                               const tes_expr_t* call) {
  signature_t signature = builtin_signature(e, builtin);
  const size_t* targets = is_available(e, builtin) ? match(e, &signature, call->items) : NULL;
  if (!targets) return TES_ERROR_TERM;
  tes_arguments_t a = {e, builtin, .names = builtin->parameters};
  evaluate_arguments(&a, &signature, call->items, targets);
  e->loc = call->loc;
  for (size_t i = 0; i < signature.count; i++) {
    if (!tes_argument_given(&a, (int)i) && !strchr(a.names[i], '?')) {
      return missing(e, &signature, i);
    }
  }
  if (a.failed) return TES_ERROR_TERM;
  if (builtin->flags & TES_BUILTIN_HOPPER) e->kernel->is_explicit_hopper = true;
  return builtin->emit(e, &a);
}

tes_frame_t* tes_emit_frame(tes_emitter_t* e, const tes_routine_t* routine) {
  for (const tes_frame_t* frame = e->frame; frame; frame = frame->parent) {
    if (frame->routine != routine) continue;
    tes_emit_error(e, "'%s' calls itself; calls are inlined, so write a loop",
                   routine->symbol.name);
    return NULL;
  }
  if (!tes_emit_within(e, e->frame->depth + 1, TES_LIMIT_INLINE_DEPTH, "the depth of calls") ||
      !tes_emit_spend(e, 2 + routine->slot_count)) {
    return NULL;
  }
  tes_loc_t* call_site = TES_NEW(e->arena, tes_loc_t);
  *call_site = tes_emit_loc(e);
  tes_frame_t* frame = TES_NEW(e->arena, tes_frame_t);
  *frame = (tes_frame_t){
      .routine = routine,
      .parent = e->frame,
      .call_site = call_site->file ? call_site : NULL,
      .depth = e->frame->depth + 1,
      .control_depth = e->control_depth,
      .slots = TES_NEW_ARRAY(e->arena, tes_term_t, routine->slot_count),
  };
  return frame;
}

void tes_emit_control(tes_emitter_t* e, const char* kind) {
  tes_build(tes_emit_builder(e),
            (tes_op_t){TES_OP_TES_CONTROL,
                       .attributes = TES_ATTRIBUTES({"kind", tes_string_attribute(e->ir, kind)})});
}

static tes_term_t run_function(tes_emitter_t* e, const tes_routine_t* function) {
  for (size_t i = 0; i < function->parameters.count; i++) {
    const tes_definition_t* parameter = &function->parameters.items[i];
    tes_term_t* slot = &e->frame->slots[parameter->symbol.slot];
    if (slot->kind == TES_TERM_NONE) *slot = tes_emit_expression(e, parameter->value);
    if (tes_term_failed(*slot)) return *slot;
  }
  e->loc = function->model_loc;
  if (function->model_loc.file && !tes_emit_in_kernel(e, "define_model")) return TES_ERROR_TERM;
  if (function->model_loc.file && tes_emit_in_clause(e)) {
    return tes_emit_error(e, "define_model cannot stand in a requires clause");
  }
  bool is_modelled = function->model_loc.file && e->for_verifier;
  if (is_modelled) tes_emit_control(e, "define_model");
  tes_emit_block(e, is_modelled ? function->model : function->body);
  return e->reporter->stopped ? TES_ERROR_TERM : e->frame->result;
}

// Inlines a call. The arguments are evaluated in the caller's frame, and the body in a new one.
static tes_term_t call_function(tes_emitter_t* e, const tes_routine_t* function,
                                const tes_expr_t* call) {
  tes_frame_t* frame = tes_emit_frame(e, function);
  if (!frame) return TES_ERROR_TERM;
  const tes_definition_t* parameters = function->parameters.items;
  size_t count = function->parameters.count;
  const char** names = TES_NEW_ARRAY(e->arena, const char*, count);
  for (size_t i = 0; i < count; i++) names[i] = parameters[i].symbol.name;
  signature_t signature = {function->symbol.name, names, count, count};
  const size_t* targets = match(e, &signature, call->items);
  if (!targets) return TES_ERROR_TERM;
  for (size_t i = 0; i < call->items.count; i++) {
    frame->slots[parameters[targets[i]].symbol.slot] = tes_emit_expression(e, call->items.items[i]);
  }
  e->loc = call->loc;
  for (size_t i = 0; i < count; i++) {
    bool is_given = frame->slots[parameters[i].symbol.slot].kind != TES_TERM_NONE;
    if (!is_given && !parameters[i].value) return missing(e, &signature, i);
  }
  tes_frame_t* caller = e->frame;
  e->frame = frame;
  tes_term_t result = run_function(e, function);
  e->frame = caller;
  return result;
}

tes_term_t tes_emit_run_block(tes_emitter_t* e, tes_term_t block) {
  tes_frame_t* caller = e->frame;
  tes_loc_t loc = e->loc;
  e->frame = block.block.frame;
  tes_emit_block(e, block.block.expr->block);
  e->frame = caller;
  e->loc = loc;
  return TES_NO_TERM;
}

// The arguments as a list, for callees that take exactly `count` of them and no names.
static tes_term_t plain_arguments(tes_emitter_t* e, const tes_expr_t* call, const char* callee,
                                  size_t count) {
  if (call->items.count != count) {
    return tes_emit_error(e, "%s takes %zu argument%s, and has %zu", callee, count,
                          count == 1 ? "" : "s", call->items.count);
  }
  tes_term_t* items = TES_NEW_ARRAY(e->arena, tes_term_t, count);
  for (size_t i = 0; i < count; i++) {
    items[i] = tes_emit_expression(e, call->items.items[i]);
    if (call->items.items[i]->label) items[i] = tes_emit_error(e, "%s takes no names", callee);
  }
  e->loc = call->loc;
  return tes_emit_list(e, items, count);
}

static tes_term_t call_routine(tes_emitter_t* e, const tes_routine_t* routine,
                               const tes_expr_t* call) {
  if (routine->kind == TES_ROUTINE_FUNCTION) return call_function(e, routine, call);
  tes_term_t arguments = plain_arguments(e, call, routine->symbol.name, routine->parameters.count);
  return tes_term_failed(arguments) ? arguments : tes_emit_kernel_call(e, routine, arguments, NULL);
}

tes_term_t tes_emit_call(tes_emitter_t* e, const tes_expr_t* call) {
  tes_term_t callee = tes_emit_expression(e, call->left);
  e->loc = call->loc;
  if (callee.kind == TES_TERM_BUILTIN) return call_builtin(e, callee.builtin, call);
  if (callee.kind == TES_TERM_ROUTINE) return call_routine(e, callee.routine, call);
  bool converts = callee.kind == TES_TERM_TYPE && callee.shape.rank == 0;
  if (!converts && callee.kind != TES_TERM_BLOCK && callee.kind != TES_TERM_PREFETCH) {
    return tes_emit_mismatch(e, "what is called", "a function, a kernel or an element type",
                             callee);
  }
  tes_term_t arguments = plain_arguments(e, call, tes_term_format(e->arena, callee), converts);
  if (tes_term_failed(arguments)) return arguments;
  if (converts) return tes_emit_cast(e, arguments.list.items[0], callee.shape.dtype);
  if (callee.kind == TES_TERM_BLOCK) return tes_emit_run_block(e, callee);
  return tes_emit_finish_prefetch(e, callee.prefetch);
}
