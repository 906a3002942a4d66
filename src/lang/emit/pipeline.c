// The `pipeline` statement.

#include "mlir-c/BuiltinAttributes.h"
#include "src/ir/factor.h"
#include "src/ir/ops.h"
#include "src/lang/emit/flow.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"
#include "src/lang/syntax/limits.h"

enum { BUFFERS, SPLIT, TRACE, UNPIPELINED };
static const char* const option_names[] = {[BUFFERS] = "buffers",
                                           [SPLIT] = "split",
                                           [TRACE] = "trace",
                                           [UNPIPELINED] = "unpipelined",
                                           NULL};

enum { SPACE = BUFFERS + 1, PREFETCHED };
static const char* const window_options[] = {
    [BUFFERS] = "buffers", [SPACE] = "in", [PREFETCHED] = "prefetched", NULL};

typedef struct {
  tes_window_decl_t window;
  tes_term_t array;
  tes_space_t space;
  const tes_box_t* box;  // NULL after an error
} draft_t;

typedef TES_VEC(draft_t) drafts_t;

static draft_t read_window(tes_emitter_t* e, const tes_definition_t* binding, int buffers) {
  const tes_expr_t* slice = binding->value;
  draft_t draft = {.window = {.binding = binding}};
  draft.array = tes_emit_expression(e, slice->kind == TES_EXPR_INDEX ? slice->left : slice);
  if (draft.array.kind != TES_TERM_REF || tes_is_sync_type(draft.array.shape.dtype)) {
    draft.array = tes_emit_mismatch(e, "a window", "a slice of an array", draft.array);
  }
  tes_arguments_t* options = tes_emit_options(e, binding->options, window_options);
  draft.window.buffers = (int)tes_argument_int(options, BUFFERS, 1, TES_LIMIT_SLOTS, buffers);
  draft.window.prefetched = (int)tes_argument_int(options, PREFETCHED, 0, TES_LIMIT_SLOTS, 0);
  draft.space = tes_argument_space(options, SPACE, TES_SPACE_VMEM);
  if (!tes_streq(binding->direction, "in")) {
    if (draft.window.prefetched > 0) tes_argument_refuse(options, PREFETCHED, "0 for an output");
    if (!tes_term_failed(draft.array)) tes_emit_will_write(e, draft.array);
  }
  if (!e->kernel->prefetch) draft.window.prefetched = 0;
  return draft;
}

static drafts_t read_windows(tes_emitter_t* e, const tes_stmt_t* stmt, int buffers) {
  drafts_t drafts = {0};
  tes_emit_within(e, (int64_t)stmt->windows.count, TES_LIMIT_WINDOWS, "the number of windows");
  for (size_t i = 0; i < stmt->windows.count && !e->reporter->stopped; i++) {
    draft_t draft = read_window(e, &stmt->windows.items[i], buffers);
    if (draft.window.prefetched > 0 || !tes_emit_is_starting_prefetch(e)) {
      TES_PUSH(e->arena, &drafts, draft);
    }
  }
  return drafts;
}

// Clipping costs a run-time size in each copy, so it is asked for only where it may be needed.
static bool may_overhang(MlirValue offset, int64_t size, int64_t limit) {
  int64_t constant = 0;
  if (limit == TES_DYNAMIC) return true;
  if (tes_value_as_int(offset, &constant)) return constant + size > limit;
  return limit % size != 0 || tes_value_factor(offset) % size != 0;
}

static void place_window(tes_emitter_t* e, draft_t* draft, tes_value_list_t* offsets) {
  const tes_expr_t* slice = draft->window.binding->value;
  e->loc = slice->loc;
  if (tes_term_failed(draft->array)) return;
  tes_exprs_t subscripts = slice->kind == TES_EXPR_INDEX ? slice->items : (tes_exprs_t){0};
  const tes_box_t* box = tes_emit_box(e, draft->array, subscripts, true);
  if (!box) return;
  for (int dim = 0; dim < box->shape.rank; dim++) {
    if (box->shape.dims[dim] == TES_DYNAMIC) {
      tes_emit_error(e, "a window has a constant size; write [start +: SIZE] in dimension %d", dim);
      return;
    }
    MlirValue offset = tes_emit_i32(e, box->offsets[dim], "an index");
    TES_PUSH(e->arena, offsets, offset);
    draft->window.clip |= may_overhang(offset, box->shape.dims[dim], draft->array.shape.dims[dim]);
  }
  draft->box = box;
}

static tes_body_t emit_offsets(tes_emitter_t* e, const tes_stmt_t* stmt, drafts_t drafts) {
  tes_body_t region = tes_body_open_grid(e, TES_BODY_BRANCH, stmt, TES_NO_TYPES);
  tes_body_freeze(e, "a window's indices");
  tes_value_list_t offsets = {0};
  for (size_t i = 0; i < drafts.count; i++) place_window(e, &drafts.items[i], &offsets);
  tes_body_close(e, &region);
  e->loc = stmt->loc;
  tes_body_terminate(e, &region, TES_OP_TES_YIELD, (tes_values_t){offsets.items, offsets.count});
  return region;
}

static tes_term_t window_term(tes_emitter_t* e, const draft_t* draft, MlirValue buffer) {
  const tes_definition_t* binding = draft->window.binding;
  tes_term_t ref = {TES_TERM_REF, draft->space, draft->box->shape, buffer,
                    .ref = {.name = binding->symbol.name}};
  if (tes_streq(binding->direction, "in")) {
    ref.ref.read_only = "an input window and cannot be written; mark it 'out' or 'inout'";
  }
  return tes_emit_squeeze(e, ref, draft->box);
}

static tes_body_t emit_body(tes_emitter_t* e, const tes_stmt_t* stmt, drafts_t drafts) {
  TES_VEC(MlirType) types = {0};
  for (const draft_t* draft = drafts.items; draft != drafts.items + drafts.count; draft++) {
    if (draft->box) {
      TES_PUSH(e->arena, &types, tes_memref_type(e->ir, &draft->box->shape, draft->space));
    }
  }
  tes_body_t body =
      tes_body_open_grid(e, TES_BODY_LOOP, stmt, (tes_types_t){types.items, types.count});
  intptr_t position = (intptr_t)stmt->names.count;
  for (const draft_t* draft = drafts.items; draft != drafts.items + drafts.count; draft++) {
    tes_emit_bind(e, &draft->window.binding->symbol,
                  draft->box ? window_term(e, draft, mlirBlockGetArgument(body.block, position++))
                             : TES_ERROR_TERM);
  }
  if (!tes_emit_is_starting_prefetch(e)) tes_emit_block(e, stmt->body);
  tes_body_close(e, &body);
  e->loc = stmt->loc;
  return body;
}

static MlirAttribute split_attribute(tes_emitter_t* e, const tes_stmt_t* stmt) {
  const char** names = TES_NEW_ARRAY(e->arena, const char*, stmt->names.count);
  for (size_t i = 0; i < stmt->names.count; i++) names[i] = stmt->names.items[i].symbol.name;
  for (size_t i = 0; i < stmt->options.count; i++) {
    const tes_option_t* option = &stmt->options.items[i];
    if (!tes_streq(option->name, option_names[SPLIT])) continue;
    const char* name =
        option->value && option->value->kind == TES_EXPR_NAME ? option->value->text : "";
    for (int32_t dim = 0; dim < (int32_t)stmt->names.count; dim++) {
      if (tes_streq(names[dim], name)) return tes_i32_array_attribute(e->ir, &dim, 1);
    }
    e->loc = option->loc;
    tes_emit_error(e, "'split' takes one of this pipeline's indices%s",
                   tes_suggest_or_list(e->arena, name, names, stmt->names.count));
  }
  return (MlirAttribute){0};
}

static MlirAttribute flag(tes_emitter_t* e, bool is_set) {
  return is_set ? tes_bool_attribute(e->ir, true) : (MlirAttribute){0};
}

// Adds the arrays to the operands.
static tes_pipeline_record_t record_windows(tes_emitter_t* e, const tes_stmt_t* stmt,
                                            drafts_t drafts, tes_value_list_t* operands) {
  tes_pipeline_record_t record = {0};
  for (size_t i = 0; i < drafts.count; i++) {
    draft_t* draft = &drafts.items[i];
    if (!draft->box) continue;
    TES_PUSH(e->arena, operands, tes_emit_ref(e, draft->array));
    e->loc = draft->window.binding->symbol.loc;
    if (draft->window.prefetched > 0) {
      tes_emit_window_storage(e, &draft->window, draft->box->shape, draft->space);
      record.is_prefetched = true;
    }
    TES_PUSH(e->arena, &record.windows, draft->window);
  }
  e->loc = stmt->loc;
  return record;
}

// Builds a tes.pipeline (docs/ir.md). Its `windows` attribute is added later, by
// tes_emit_describe_windows, since it names arguments of the kernel by numbers that are not yet
// final.
void tes_emit_pipeline(tes_emitter_t* e, const tes_stmt_t* stmt) {
  if (!tes_emit_in_kernel(e, "'pipeline'")) return;
  tes_value_list_t operands = tes_emit_extents(e, stmt);
  tes_arguments_t* options = tes_emit_options(e, stmt->options, option_names);
  drafts_t drafts =
      read_windows(e, stmt, (int)tes_argument_int(options, BUFFERS, 1, TES_LIMIT_SLOTS, 2));
  if (drafts.count == 0 || e->reporter->stopped) return;
  MlirAttribute split = split_attribute(e, stmt);
  tes_body_t regions[2];
  regions[0] = emit_offsets(e, stmt, drafts);
  tes_pipeline_record_t record = record_windows(e, stmt, drafts, &operands);
  regions[1] = emit_body(e, stmt, drafts);
  const tes_attribute_t attributes[] = {
      {"names", tes_emit_index_names(e, stmt)},
      {"parallel", split},
      {"trace", flag(e, tes_argument_bool(options, TRACE, false))},
      {"synchronous", flag(e, tes_argument_bool(options, UNPIPELINED, false))},
      {"prefetch_only", flag(e, tes_emit_is_starting_prefetch(e))},
  };
  record.op =
      tes_body_loop(e,
                    (tes_op_t){TES_OP_TES_PIPELINE, .operands = {operands.items, operands.count},
                               .attributes = {attributes, TES_COUNT(attributes)}},
                    TES_OP_TES_YIELD, regions, 2);
  TES_PUSH(e->arena, &e->kernel->pipelines, record);
}

static MlirAttribute describe_window(tes_emitter_t* e, const tes_window_decl_t* window) {
  tes_ir_t* ir = e->ir;
  tes_attribute_t entries[7] = {
      {"name", tes_string_attribute(ir, window->binding->symbol.name)},
      {"direction", tes_string_attribute(ir, window->binding->direction)},
      {"buffers", tes_i32_attribute(ir, window->buffers)},
      {"clip", flag(e, window->clip)},
  };
  size_t count = 4;
  if (window->slots) {
    entries[count++] = (tes_attribute_t){"prefetched", tes_i32_attribute(ir, window->prefetched)};
    entries[count++] = (tes_attribute_t){"slots", tes_i32_attribute(ir, window->slots->position)};
    entries[count++] =
        (tes_attribute_t){"semaphores", tes_i32_attribute(ir, window->semaphores->position)};
  }
  return tes_dictionary_attribute(ir, (tes_attributes_t){entries, count});
}

void tes_emit_describe_windows(tes_emitter_t* e, const tes_pipeline_record_t* pipeline) {
  size_t count = pipeline->windows.count;
  MlirAttribute* windows = TES_NEW_ARRAY(e->arena, MlirAttribute, count);
  for (size_t i = 0; i < count; i++) windows[i] = describe_window(e, &pipeline->windows.items[i]);
  mlirOperationSetAttributeByName(pipeline->op, tes_ref("windows"),
                                  mlirArrayAttrGet(e->ir->context, (intptr_t)count, windows));
}
