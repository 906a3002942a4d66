// for, while and parallel.

#include "mlir-c/BuiltinAttributes.h"
#include "src/ir/ops.h"
#include "src/lang/emit/arguments.h"
#include "src/lang/emit/flow.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"
#include "src/lang/syntax/limits.h"

enum { STEP, UNROLL };
static const char* const for_options[] = {[STEP] = "step", [UNROLL] = "unroll", NULL};

// False if the loop ends early. After an error, further steps would only repeat it.
static bool run_unrolled(tes_emitter_t* e, const tes_stmt_t* stmt, tes_term_t item) {
  int errors = e->reporter->errors;
  tes_emit_bind(e, &stmt->names.items[0].symbol, item);
  tes_emit_block(e, stmt->body);
  e->loc = stmt->loc;
  if (e->reporter->errors > errors && !e->frame->has_returned) e->frame->result = TES_ERROR_TERM;
  return tes_emit_spend(e, 1) && !e->frame->has_returned && e->reporter->errors == errors;
}

static void emit_counted(tes_emitter_t* e, const tes_stmt_t* stmt, tes_term_t begin, tes_term_t end,
                         int64_t step) {
  MlirValue bounds[3];
  bounds[0] = tes_emit_i32(e, begin, "a loop's start");
  bounds[1] = tes_emit_i32(e, end, "a loop's end");
  bounds[2] = tes_build_i32(tes_emit_builder(e), step);
  tes_body_t body = tes_body_open(e, TES_BODY_LOOP, TES_TYPES(mlirValueGetType(bounds[2])));
  tes_emit_bind(e, &stmt->names.items[0].symbol,
                tes_term_scalar(mlirBlockGetArgument(body.block, 0), TES_I32));
  tes_emit_block(e, stmt->body);
  tes_body_close(e, &body);
  e->loc = stmt->loc;
  MlirAttribute name = tes_string_attribute(e->ir, stmt->names.items[0].symbol.name);
  tes_op_t loop = {TES_OP_SCF_FOR, .operands = {bounds, 3},
                   .attributes = TES_ATTRIBUTES({"tes.name", name})};
  tes_body_loop(e, loop, TES_OP_SCF_YIELD, &body, 1);
}

static void emit_unrolled(tes_emitter_t* e, const tes_stmt_t* stmt, tes_term_t begin,
                          tes_term_t end, int64_t step) {
  begin = tes_emit_index(e, begin, "a loop's start");
  end = tes_emit_index(e, end, "a loop's end");
  if (begin.kind != TES_TERM_INT || end.kind != TES_TERM_INT) {
    e->frame->result = tes_emit_mismatch(e, "a bound of an unrolled loop", "constant",
                                         begin.kind == TES_TERM_INT ? end : begin);
    return;
  }
  int64_t i = begin.integer;
  while (i < end.integer && run_unrolled(e, stmt, tes_term_int(i))) i += step;
}

void tes_emit_for(tes_emitter_t* e, const tes_stmt_t* stmt) {
  tes_term_t begin = stmt->target ? tes_emit_expression(e, stmt->target) : tes_term_int(0);
  tes_term_t end = tes_emit_expression(e, stmt->value);
  tes_arguments_t* options = tes_emit_options(e, stmt->options, for_options);
  int64_t step = tes_argument_int(options, STEP, 1, INT32_MAX, 1);
  bool unroll = tes_argument_bool(options, UNROLL, false);
  if (options->failed || tes_term_failed(end)) {
    e->frame->result = TES_ERROR_TERM;  // a `return` may have been missed
  } else if (end.kind == TES_TERM_LIST && !stmt->target) {
    size_t i = 0;
    while (i < end.list.count && run_unrolled(e, stmt, end.list.items[i])) i += (size_t)step;
  } else if (unroll || !e->kernel || tes_emit_in_clause(e)) {
    emit_unrolled(e, stmt, begin, end, step);
  } else {
    emit_counted(e, stmt, begin, end, step);
  }
}

// An scf.while has two regions, the condition and the body, and the first hands the variables to
// the second. Which variables those are is known only after the body, so the hand-over is filled in
// last.
void tes_emit_while(tes_emitter_t* e, const tes_stmt_t* stmt) {
  if (!tes_emit_in_kernel(e, "'while'")) return;
  tes_body_t regions[2];
  regions[0] = tes_body_open(e, TES_BODY_LOOP, TES_NO_TYPES);
  tes_body_freeze(e, "a loop's condition");
  tes_term_t condition = tes_emit_condition(e, tes_emit_expression(e, stmt->value), "a condition");
  if (condition.kind == TES_TERM_BOOL && condition.integer) {
    tes_emit_error(e, "this loop never ends: its condition is always true");
  }
  if (tes_term_failed(condition)) condition = tes_term_bool(false);
  condition = tes_emit_runtime(e, condition, "a condition");
  tes_body_close(e, &regions[0]);

  regions[1] = tes_body_open(e, TES_BODY_LOOP, TES_NO_TYPES);
  tes_emit_block(e, stmt->body);
  tes_body_close(e, &regions[1]);

  e->loc = stmt->loc;
  tes_body_terminate(e, &regions[0], TES_OP_SCF_CONDITION, TES_VALUES(condition.value));
  tes_body_prune(&regions[0], &regions[1]);
  MlirOperation test = tes_block_last_op(regions[0].block);
  tes_value_list_t passed = {0};
  TES_PUSH(e->arena, &passed, mlirOperationGetOperand(test, 0));
  for (intptr_t i = 0; i < mlirBlockGetNumArguments(regions[0].block); i++) {
    TES_PUSH(e->arena, &passed, mlirBlockGetArgument(regions[0].block, i));
  }
  mlirOperationSetOperands(test, (intptr_t)passed.count, passed.items);
  tes_body_loop(e, (tes_op_t){.kind = TES_OP_SCF_WHILE}, TES_OP_SCF_YIELD, regions, 2);
}

// `M / BM` with a remainder would leave the last rows out, and nothing else would say so.
static tes_term_t emit_extent(tes_emitter_t* e, const tes_expr_t* expr) {
  if (expr->kind != TES_EXPR_BINARY || expr->op != TES_TOKEN_SLASH) {
    return tes_emit_expression(e, expr);
  }
  tes_term_t total = tes_emit_expression(e, expr->left);
  tes_term_t block = tes_emit_expression(e, expr->right);
  e->loc = expr->loc;
  tes_term_t extent = tes_emit_binary(e, TES_TOKEN_SLASH, total, block);
  if (extent.kind != TES_TERM_INT || total.integer % block.integer == 0) return extent;
  return tes_emit_error(e,
                        "%lld / %lld leaves %lld over; to take in the edge, write cdiv(..., ...)",
                        (long long)total.integer, (long long)block.integer,
                        (long long)(total.integer % block.integer));
}

tes_value_list_t tes_emit_extents(tes_emitter_t* e, const tes_stmt_t* stmt) {
  tes_emit_within(e, (int64_t)stmt->names.count, TES_LIMIT_GRID_RANK, "the number of indices");
  tes_value_list_t extents = {0};
  for (size_t i = 0; i < stmt->names.count; i++) {
    tes_term_t extent = emit_extent(e, stmt->names.items[i].value);
    if (extent.kind == TES_TERM_INT && extent.integer < 0) {
      tes_emit_mismatch(e, "an extent", "0 or more", extent);
    }
    TES_PUSH(e->arena, &extents, tes_emit_i32(e, extent, "an extent"));
  }
  e->loc = stmt->loc;
  return extents;
}

tes_body_t tes_body_open_grid(tes_emitter_t* e, tes_body_kind_t kind, const tes_stmt_t* stmt,
                              tes_types_t after_indices) {
  size_t rank = stmt->names.count;
  size_t count = rank + after_indices.count;
  MlirType* types = TES_NEW_ARRAY(e->arena, MlirType, count);
  for (size_t i = 0; i < count; i++) {
    types[i] = i < rank ? tes_scalar_type(e->ir, TES_I32) : after_indices.items[i - rank];
  }
  tes_body_t region = tes_body_open(e, kind, (tes_types_t){types, count});
  for (size_t i = 0; i < rank; i++) {
    tes_emit_bind(e, &stmt->names.items[i].symbol,
                  tes_term_scalar(mlirBlockGetArgument(region.block, (intptr_t)i), TES_I32));
  }
  return region;
}

MlirAttribute tes_emit_index_names(tes_emitter_t* e, const tes_stmt_t* stmt) {
  MlirAttribute* names = TES_NEW_ARRAY(e->arena, MlirAttribute, stmt->names.count);
  for (size_t i = 0; i < stmt->names.count; i++) {
    names[i] = tes_string_attribute(e->ir, stmt->names.items[i].symbol.name);
  }
  return mlirArrayAttrGet(e->ir->context, (intptr_t)stmt->names.count, names);
}

void tes_emit_parallel(tes_emitter_t* e, const tes_stmt_t* stmt) {
  if (!tes_emit_in_kernel(e, "'parallel'")) return;
  bool was_in_parallel = e->kernel->in_parallel;
  if (was_in_parallel) {
    tes_emit_error(e,
                   "'parallel' does not nest; give one several indices: parallel i in m, j in n");
  }
  tes_value_list_t extents = tes_emit_extents(e, stmt);
  tes_body_t body = tes_body_open_grid(e, TES_BODY_BRANCH, stmt, TES_NO_TYPES);
  tes_body_freeze(e, "'parallel'");
  e->kernel->in_parallel = true;
  tes_emit_block(e, stmt->body);
  e->kernel->in_parallel = was_in_parallel;
  tes_body_close(e, &body);
  e->loc = stmt->loc;
  tes_body_terminate(e, &body, TES_OP_TES_YIELD, TES_NO_VALUES);
  tes_body_attach(
      e,
      (tes_op_t){TES_OP_TES_PARALLEL, .operands = {extents.items, extents.count},
                 .attributes = TES_ATTRIBUTES({"names", tes_emit_index_names(e, stmt)})},
      &body, 1);
}
