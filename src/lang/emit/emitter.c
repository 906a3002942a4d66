#include "src/lang/emit/emitter.h"

#include <stdarg.h>

#include "src/lang/syntax/limits.h"

tes_loc_t tes_emit_loc(const tes_emitter_t* e) {
  const tes_routine_t* routine = e->frame->routine;
  if (routine && routine->in_library) return *e->frame->call_site;
  tes_loc_t loc = e->loc;
  loc.function = routine ? routine->symbol.name : NULL;
  loc.caller = e->frame->call_site;
  return loc;
}

tes_term_t tes_emit_error(tes_emitter_t* e, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char* text = tes_vformat(e->arena, format, arguments);
  va_end(arguments);
  const tes_frame_t* outermost = NULL;
  for (const tes_frame_t* f = e->frame; f->routine && f->routine->in_library; f = f->parent) {
    outermost = f;
  }
  if (outermost) text = tes_format(e->arena, "in %s: %s", outermost->routine->symbol.name, text);
  tes_report(e->reporter, tes_emit_loc(e), "%s", text);
  tes_emit_spend(e, 16);  // an error that is only repeated still takes time and memory
  return TES_ERROR_TERM;
}

tes_term_t tes_emit_mismatch(tes_emitter_t* e, const char* what, const char* wanted,
                             tes_term_t found) {
  if (tes_term_failed(found)) return found;
  return tes_emit_error(e, "%s must be %s, not %s", what, wanted,
                        tes_term_describe(e->arena, found));
}

bool tes_emit_within(tes_emitter_t* e, int64_t amount, int limit, const char* what) {
  if (amount > limit) tes_report_limit(e->reporter, tes_emit_loc(e), what, limit);
  return amount <= limit;
}

bool tes_emit_spend(tes_emitter_t* e, int64_t steps) {
  e->steps += steps;
  tes_emit_within(e, e->steps, TES_LIMIT_STEPS, "the number of steps after inlining and unrolling");
  return !e->reporter->stopped;
}

bool tes_emit_in_kernel(tes_emitter_t* e, const char* what) {
  if (!e->kernel) tes_emit_error(e, "%s needs a kernel around it", what);
  return e->kernel != NULL;
}

tes_builder_t* tes_emit_builder(tes_emitter_t* e) {
  tes_loc_t loc = tes_emit_loc(e);
  tes_loc_t* last = &e->builder_loc;
  if (loc.file != last->file || loc.line != last->line || loc.column != last->column ||
      loc.caller != last->caller) {
    *last = loc;
    e->builder.loc = tes_ir_location(e->ir, loc);
    e->steps += e->frame->depth / 4;
  }
  return &e->builder;
}

MlirType tes_emit_type(tes_emitter_t* e, const tes_shape_t* shape) {
  return shape->rank == 0 ? tes_scalar_type(e->ir, shape->dtype) : tes_vector_type(e->ir, shape);
}

tes_term_t tes_emit_op(tes_emitter_t* e, tes_shape_t shape, tes_op_t op) {
  MlirType type = tes_emit_type(e, &shape);
  op.results = (tes_types_t){&type, 1};
  return tes_term_value(mlirOperationGetResult(tes_build(tes_emit_builder(e), op), 0), shape);
}

tes_term_t tes_emit_list(tes_emitter_t* e, const tes_term_t* items, size_t count) {
  int depth = 0;
  int64_t weight = (int64_t)count;
  for (size_t i = 0; i < count; i++) {
    if (tes_term_failed(items[i])) return items[i];
    if (items[i].kind != TES_TERM_LIST) continue;
    depth = TES_MAX(depth, items[i].list.depth);
    weight += items[i].list.weight;
  }
  if (!tes_emit_spend(e, weight) ||
      !tes_emit_within(e, depth + 1, TES_LIMIT_NESTING, "the nesting of this list")) {
    return TES_ERROR_TERM;
  }
  return (tes_term_t){.kind = TES_TERM_LIST, .list = {items, count, depth + 1, (int)weight}};
}
