#include "src/lang/emit/flow.h"

#include "src/ir/ops.h"
#include "src/lang/syntax/limits.h"

static tes_values_t span_of(tes_value_list_t list) {
  return (tes_values_t){list.items, list.count};
}

static tes_value_list_t list_of(tes_emitter_t* e, tes_values_t values) {
  tes_value_list_t list = {0};
  for (size_t i = 0; i < values.count; i++) TES_PUSH(e->arena, &list, values.items[i]);
  return list;
}

tes_body_t tes_body_open(tes_emitter_t* e, tes_body_kind_t kind, tes_types_t leading) {
  size_t count = e->variables.count;
  tes_body_t region = {
      .kind = kind,
      .block = mlirBlockCreate(0, NULL, NULL),
      .outer = e->builder.block,
      .count = count,
      .on_entry = TES_NEW_ARRAY(e->arena, MlirValue, count),
      .on_exit = TES_NEW_ARRAY(e->arena, MlirValue, count),
      .outer_frozen = e->frozen_variables,
      .outer_frozen_by = e->frozen_by,
  };
  MlirLocation loc = tes_emit_builder(e)->loc;
  for (size_t i = 0; i < leading.count; i++) {
    mlirBlockAddArgument(region.block, leading.items[i], loc);
  }
  for (size_t i = 0; i < count; i++) {
    MlirValue* value = &e->variables.items[i].value;
    region.on_entry[i] = *value;
    if (kind == TES_BODY_LOOP && !mlirValueIsNull(*value)) {
      *value = mlirBlockAddArgument(region.block, mlirValueGetType(*value), loc);
    }
    region.on_exit[i] = *value;  // tes_body_close compares with this
  }
  e->builder.block = region.block;
  e->control_depth += kind != TES_BODY_SCOPE;
  tes_emit_spend(e, (int64_t)count);
  tes_emit_within(e, ++e->region_depth, TES_LIMIT_REGION_DEPTH,
                  "the nesting of run-time loops, branches and scopes");
  return region;
}

void tes_body_freeze(tes_emitter_t* e, const char* construct) {
  e->frozen_variables = e->variables.count;
  e->frozen_by = construct;
}

void tes_body_close(tes_emitter_t* e, tes_body_t* region) {
  region->count = TES_MIN(region->count, e->variables.count);  // a scope ends with its block
  for (size_t i = 0; i < region->count; i++) {
    MlirValue* value = &e->variables.items[i].value;
    region->on_exit[i] = value->ptr == region->on_exit[i].ptr ? (MlirValue){0} : *value;
    *value = region->on_entry[i];
  }
  e->builder.block = region->outer;
  e->control_depth -= region->kind != TES_BODY_SCOPE;
  e->region_depth--;
  e->frozen_variables = region->outer_frozen;
  e->frozen_by = region->outer_frozen_by;
}

void tes_body_terminate(tes_emitter_t* e, const tes_body_t* region, tes_op_kind_t kind,
                        tes_values_t operands) {
  tes_builder_t b = tes_builder_at_end(e->ir, region->block, tes_emit_builder(e)->loc);
  tes_build_effect(&b, kind, operands);
}

MlirOperation tes_body_attach(tes_emitter_t* e, tes_op_t op, const tes_body_t* regions, int count) {
  op.regions = count;
  MlirOperation built = tes_build(tes_emit_builder(e), op);
  for (int i = 0; i < count; i++) {
    mlirRegionAppendOwnedBlock(mlirOperationGetRegion(built, i), regions[i].block);
  }
  return built;
}

static bool is_assigned(const tes_body_t* regions, int count, size_t variable) {
  for (int i = 0; i < count; i++) {
    if (!mlirValueIsNull(regions[i].on_exit[variable])) return true;
  }
  return false;
}

static void take_results(tes_emitter_t* e, MlirOperation op, intptr_t result,
                         const tes_body_t* regions, int count) {
  for (size_t i = 0; i < regions->count; i++) {
    if (is_assigned(regions, count, i)) {
      e->variables.items[i].value = mlirOperationGetResult(op, result++);
    }
  }
}

MlirOperation tes_body_merge(tes_emitter_t* e, tes_op_t op, tes_op_kind_t terminator,
                             const tes_body_t* arms, const tes_values_t* extra, int count) {
  for (const tes_body_t* arm = arms; arm < arms + count; arm++) {
    tes_value_list_t yielded = list_of(e, extra[arm - arms]);
    for (size_t i = 0; i < arm->count; i++) {
      if (!is_assigned(arms, count, i)) continue;
      TES_PUSH(e->arena, &yielded, is_assigned(arm, 1, i) ? arm->on_exit[i] : arm->on_entry[i]);
    }
    tes_body_terminate(e, arm, terminator, span_of(yielded));
    op.results = tes_values_types(e->ir, span_of(yielded));
  }
  MlirOperation built = tes_body_attach(e, op, arms, count);
  take_results(e, built, (intptr_t)extra->count, arms, count);
  return built;
}

// A loop's region was opened with an argument for every variable in scope. Those that turn out not
// to change are replaced by their values from outside.
void tes_body_prune(const tes_body_t* region, const tes_body_t* body) {
  intptr_t position = mlirBlockGetNumArguments(region->block);
  for (size_t i = region->count; i-- > 0;) {
    if (mlirValueIsNull(region->on_entry[i])) continue;
    position--;
    if (is_assigned(body, 1, i)) continue;
    mlirValueReplaceAllUsesOfWith(mlirBlockGetArgument(region->block, position),
                                  region->on_entry[i]);
    mlirBlockEraseArgument(region->block, (unsigned)position);
  }
}

MlirOperation tes_body_loop(tes_emitter_t* e, tes_op_t op, tes_op_kind_t terminator,
                            const tes_body_t* regions, int count) {
  const tes_body_t* body = &regions[count - 1];
  tes_value_list_t operands = list_of(e, op.operands);
  tes_value_list_t yielded = {0};
  for (size_t i = 0; i < body->count; i++) {
    if (!is_assigned(body, 1, i)) continue;
    TES_PUSH(e->arena, &operands, body->on_entry[i]);
    TES_PUSH(e->arena, &yielded, body->on_exit[i]);
  }
  op.operands = span_of(operands);
  op.results = tes_values_types(e->ir, span_of(yielded));
  tes_body_terminate(e, body, terminator, span_of(yielded));
  tes_body_prune(body, body);
  MlirOperation built = tes_body_attach(e, op, regions, count);
  take_results(e, built, 0, body, 1);
  return built;
}
