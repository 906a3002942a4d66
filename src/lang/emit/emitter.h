// The emitter runs the syntax tree once. What is constant it computes, so functions inline, and
// constant branches and unrolled loops disappear; for the rest it checks types and emits IR. An
// expression gives a term (term.h), which is a constant or a handle on IR.
//
// Invariants
// - An error gives a TES_TERM_ERROR, which every function passes on in silence, so one mistake is
//   reported once. The run goes on to find more; from then on the IR need only be safe to destroy.
// - A `var` is no memory. It is its latest SSA value, carried through regions as flow.h describes.
// - `loc` is the text that is being run, and every op and error gets it, with its call stack.
//
// Costs: work is counted in steps, by tes_emit_spend, against the budget in syntax/limits.h.

#ifndef TESSERA_LANG_EMIT_EMITTER_H_
#define TESSERA_LANG_EMIT_EMITTER_H_

#include "src/ir/builder.h"
#include "src/ir/program.h"
#include "src/lang/emit/term.h"
#include "src/target/chip.h"

typedef struct tes_kernel_state_t tes_kernel_state_t;

// One inlined call.
struct tes_frame_t {
  const tes_routine_t* routine;  // NULL at the top of a file
  const tes_frame_t* parent;     // where the call is written
  const tes_loc_t* call_site;
  int depth;
  int control_depth;  // the emitter's, when the call began
  tes_term_t* slots;  // a variable's slot holds its position among the emitter's variables
  bool has_returned;
  tes_term_t result;
};

typedef struct {
  tes_ir_t* ir;
  tes_arena_t* arena;
  tes_reporter_t* reporter;
  const tes_chip_t* chip;
  int requested_devices;  // 0 if any number will do
  bool for_verifier;

  tes_term_t* globals;
  tes_frame_t* frame;
  tes_loc_t loc;  // in the frame's text: where errors and ops go
  int64_t steps;
  int nesting;

  tes_program_t* program;      // NULL while the constants of files are computed
  tes_kernel_state_t* kernel;  // NULL outside a kernel
  tes_builder_t builder;       // use tes_emit_builder
  tes_loc_t builder_loc;
  int region_depth;   // of ops with regions
  int control_depth;  // of those that are loops and branches

  struct {
    tes_precondition_t* precondition;  // NULL until there is a `requires` clause
    tes_text_t text;
    tes_map_t seen;
  } clauses;

  TES_VEC(tes_term_t) variables;  // the present values of those in scope, outermost first
  size_t frozen_variables;        // so many of them cannot be assigned here,
  const char* frozen_by;          // because this construct carries no values out
} tes_emitter_t;

// emitter.c

tes_loc_t tes_emit_loc(const tes_emitter_t* e);  // with its call stack
tes_term_t tes_emit_error(tes_emitter_t* e, const char* format, ...) TES_PRINTF(2);

// "`what` must be `wanted`, not a tile f32[8]". Silent if `found` is an error.
tes_term_t tes_emit_mismatch(tes_emitter_t* e, const char* what, const char* wanted,
                             tes_term_t found);

// Whether `amount` is within `limit`. If not, the run stops.
bool tes_emit_within(tes_emitter_t* e, int64_t amount, int limit, const char* what);

// Counts work against the budget. False once the run has stopped, for whatever reason.
bool tes_emit_spend(tes_emitter_t* e, int64_t steps);

// Whether ops can be built here. If not, reports that `what` needs a kernel.
bool tes_emit_in_kernel(tes_emitter_t* e, const char* what);

tes_builder_t* tes_emit_builder(tes_emitter_t* e);                   // at the present location
MlirType tes_emit_type(tes_emitter_t* e, const tes_shape_t* shape);  // scalar or vector

// An op with one result of this shape.
tes_term_t tes_emit_op(tes_emitter_t* e, tes_shape_t shape, tes_op_t op);

// Takes `items`, which live in the arena.
tes_term_t tes_emit_list(tes_emitter_t* e, const tes_term_t* items, size_t count);

static inline bool tes_emit_is_tpu(const tes_emitter_t* e) {
  return e->chip->family == TES_FAMILY_TPU;
}

// expression.c. Both leave the location at the expression; only the first may give no value.

tes_term_t tes_emit_any(tes_emitter_t* e, const tes_expr_t* expr);
tes_term_t tes_emit_expression(tes_emitter_t* e, const tes_expr_t* expr);

// fields.c

tes_term_t tes_emit_field(tes_emitter_t* e, tes_term_t term, const char* name);

// call.c

tes_term_t tes_emit_call(tes_emitter_t* e, const tes_expr_t* call);
tes_term_t tes_emit_run_block(tes_emitter_t* e, tes_term_t block);

// A frame for a call at the present location, or NULL if the call is refused.
tes_frame_t* tes_emit_frame(tes_emitter_t* e, const tes_routine_t* routine);

// Records, for the verifier, that a control took effect here.
void tes_emit_control(tes_emitter_t* e, const char* kind);

// statement.c

void tes_emit_block(tes_emitter_t* e, tes_block_t block);
void tes_emit_statement(tes_emitter_t* e, const tes_stmt_t* stmt);
void tes_emit_bind(tes_emitter_t* e, const tes_symbol_t* symbol, tes_term_t term);

// loops.c and pipeline.c

void tes_emit_for(tes_emitter_t* e, const tes_stmt_t* stmt);
void tes_emit_while(tes_emitter_t* e, const tes_stmt_t* stmt);
void tes_emit_parallel(tes_emitter_t* e, const tes_stmt_t* stmt);
void tes_emit_pipeline(tes_emitter_t* e, const tes_stmt_t* stmt);

#endif  // TESSERA_LANG_EMIT_EMITTER_H_
