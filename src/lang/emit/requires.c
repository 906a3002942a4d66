// `requires` clauses, which together are the program's precondition.
//
// A clause is emitted like the body of a kernel whose arguments are the routine's inputs. That IR
// is translated to a formula and then destroyed, so nothing of it reaches what ships.

#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"
#include "src/lang/formula/translate.h"

// Which of the program's inputs a reference holds as the caller gave it, or -1.
static int find_input(const tes_emitter_t* e, tes_term_t ref) {
  for (size_t i = 0; i < e->program->inputs.count; i++) {
    if (e->program->inputs.items[i].value == ref.ref.buffer->value) return (int)i;
  }
  return -1;
}

static tes_term_t* slot_of(tes_emitter_t* e, const tes_routine_t* routine, size_t parameter) {
  return &e->frame->slots[routine->parameters.items[parameter].symbol.slot];
}

// "(with lengths = a, table = b)", for the integer inputs that a launch gives other names.
static const char* describe_renaming(tes_emitter_t* e, const tes_routine_t* routine) {
  tes_text_t text = {.arena = e->arena};
  for (size_t i = 0; i < routine->input_count; i++) {
    tes_term_t ref = *slot_of(e, routine, i);
    int input = find_input(e, ref);
    if (input < 0 || tes_dtype_is_float(ref.shape.dtype)) continue;
    const char* name = e->program->values.items[ref.ref.buffer->value].name;
    if (tes_streq(name, ref.ref.name)) continue;
    tes_text_printf(&text, "%s%s = %s", text.size ? ", " : " (with ", ref.ref.name, name);
  }
  return text.size ? tes_format(e->arena, "%s)", text.data) : "";
}

static tes_term_t emit_condition(tes_emitter_t* e, const tes_clause_t* clause) {
  tes_term_t result = tes_emit_read(e, tes_emit_expression(e, clause->value), "a requires clause");
  if (result.kind == TES_TERM_VALUE && result.shape.dtype == TES_BOOL && result.shape.rank > 0) {
    return tes_emit_error(e,
                          "a requires clause must be one boolean, not %s; put all(...) around it",
                          tes_term_describe(e->arena, result));
  }
  return tes_emit_runtime(e, tes_emit_condition(e, result, "a requires clause"), "it");
}

// The node that says whether it holds, or -1.
static int translate(tes_emitter_t* e, const tes_routine_t* routine, const tes_clause_t* clause,
                     const tes_nodes_t* nodes) {
  tes_kernel_t kernel = {.cores = 1};
  tes_kernel_state_t state = {&kernel, mlirBlockCreate(0, NULL, NULL), .is_clause = true};
  e->kernel = &state;
  e->builder.block = state.body;
  size_t count = routine->input_count;
  tes_term_t* given = TES_NEW_ARRAY(e->arena, tes_term_t, count);
  tes_clause_argument_t* arguments = TES_NEW_ARRAY(e->arena, tes_clause_argument_t, count);
  for (size_t i = 0; i < count; i++) {
    tes_term_t* ref = slot_of(e, routine, i);
    given[i] = *ref;
    arguments[i] = (tes_clause_argument_t){ref->ref.name, find_input(e, *ref)};
    ref->value = mlirBlockAddArgument(state.body, tes_memref_type(e->ir, &ref->shape, ref->space),
                                      tes_emit_builder(e)->loc);
    ref->ref.buffer = NULL;
    ref->ref.read_only = "only read by a requires clause";
  }
  tes_clause_ir_t ir = {state.body, arguments, .loc = tes_emit_loc(e)};
  tes_term_t result = emit_condition(e, clause);
  ir.result = result.value;
  bool is_whole = !tes_term_failed(result) && e->reporter->errors == 0;
  int holds = is_whole ? tes_translate_clause(e->ir, e->reporter, e->program, &ir, nodes) : -1;
  for (size_t i = 0; i < count; i++) *slot_of(e, routine, i) = given[i];
  mlirBlockDestroy(state.body);
  e->kernel = NULL;
  e->builder.block = (MlirBlock){0};
  e->frame->has_returned = false;  // as a failed static_assert leaves it
  return holds;
}

// False if an earlier launch has added this clause for the same inputs.
static bool is_new(tes_emitter_t* e, const tes_routine_t* routine, const tes_clause_t* clause) {
  tes_text_t key = {.arena = e->arena};
  tes_text_printf(&key, "%p", (const void*)clause);
  for (size_t i = 0; i < routine->input_count; i++) {
    tes_text_printf(&key, " %d", find_input(e, *slot_of(e, routine, i)));
  }
  return tes_map_insert(e->arena, &e->clauses.seen, key.data, key.size)->integer++ == 0;
}

static void add_clause(tes_emitter_t* e, const tes_routine_t* routine, const tes_clause_t* clause) {
  e->loc = clause->loc;
  if (!tes_emit_spend(e, (int64_t)(routine->input_count * e->program->inputs.count / 16)) ||
      !is_new(e, routine, clause)) {
    return;
  }
  if (!e->clauses.precondition) {
    e->clauses.precondition = TES_NEW(e->arena, tes_precondition_t);
    e->clauses.precondition->loc = tes_emit_loc(e);
    e->clauses.text.arena = e->arena;
  }
  tes_precondition_t* precondition = e->clauses.precondition;
  tes_nodes_t nodes = {e->arena, &precondition->formula};
  int holds = translate(e, routine, clause, &nodes);
  if (holds < 0) return;
  tes_formula_t* formula = &precondition->formula;
  if (formula->results.count == 0) {
    TES_PUSH(e->arena, &formula->results, holds);
  } else {
    int* all = formula->results.items;
    *all = tes_node_binary(&nodes, TES_FORMULA_AND, *all, holds);
  }
  bool is_loose = clause->value->op == TES_TOKEN_OR || clause->value->kind == TES_EXPR_CONDITIONAL;
  tes_text_printf(&e->clauses.text, "%s%s%s%s%s", e->clauses.text.size ? " && " : "",
                  is_loose ? "(" : "", clause->text, is_loose ? ")" : "",
                  describe_renaming(e, routine));
  precondition->text = e->clauses.text.data;
  e->program->precondition = precondition;
}

void tes_emit_requires(tes_emitter_t* e, const tes_routine_t* routine) {
  for (size_t i = 0; i < routine->input_count; i++) {
    if (tes_term_failed(*slot_of(e, routine, i))) return;
  }
  for (size_t i = 0; i < routine->clauses.count; i++) {
    add_clause(e, routine, &routine->clauses.items[i]);
  }
}

bool tes_emit_in_clause(const tes_emitter_t* e) { return e->kernel && e->kernel->is_clause; }
