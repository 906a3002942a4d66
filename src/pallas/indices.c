// Gives the indices of a kernel's loops the user's names. The exporter tells which form a loop has,
// and this finds the values that the user's variables hold:
//
//   counted    `fori_loop`: the counter, or the counter plus a constant in each unrolled copy
//   scaled     `pl.loop`: `lower + counter * step`
//   pipeline   `emit_pipeline`: the last carried values, one of them plus this core's offset
//
// A loop that does not have its form keeps its bare count, since a wrong index would mislead.

#include "mlir-c/BuiltinAttributes.h"
#include "src/ir/ops.h"
#include "src/pallas/names.h"

enum { LOWER, UPPER, STEP };

static bool is_constant(MlirValue value, int64_t wanted) {
  int64_t constant;
  return tes_value_as_int(value, &constant) && constant == wanted;
}

static MlirValue operand(MlirOperation op, int index) { return mlirOperationGetOperand(op, index); }

// The first op from `op` on that is of this kind and has `value` as operand `index`; or null.
static MlirOperation find_user(MlirOperation op, tes_op_kind_t kind, int index, MlirValue value) {
  while (!mlirOperationIsNull(op) &&
         !(tes_op_is(op, kind) && mlirValueEqual(operand(op, index), value))) {
    op = tes_op_next(op);
  }
  return op;
}

// From `before` on, reports name the iteration by these values.
static void add_step(tes_ir_t* ir, MlirOperation before, tes_values_t values,
                     const char* const* variables) {
  MlirAttribute* names = TES_NEW_ARRAY(ir->arena, MlirAttribute, values.count);
  for (size_t i = 0; i < values.count; i++) {
    MlirAttribute variable = tes_string_attribute(ir, variables[i]);
    names[i] = tes_dictionary_attribute(ir, TES_ATTRIBUTES({"variable", variable}));
  }
  MlirAttribute list = mlirArrayAttrGet(ir->context, (intptr_t)values.count, names);
  tes_builder_t b = tes_builder_before(ir, before);
  tes_build(&b, (tes_op_t){.kind = TES_OP_TES_STEP,
                           .operands = values,
                           .attributes = TES_ATTRIBUTES({"names", list})});
}

// Names the index of one copy of the body, which begins at `first`. Tells whether the index is
// just the loop's counter, which needs no op.
static bool name_copy(tes_ir_t* ir, MlirOperation first, MlirValue count, bool is_scaled,
                      const char* variable) {
  MlirValue index = count;
  if (is_scaled) {
    MlirOperation product = find_user(first, TES_OP_ARITH_MULI, 0, count);
    if (mlirOperationIsNull(product)) return false;
    MlirOperation sum =
        find_user(product, TES_OP_ARITH_ADDI, 1, mlirOperationGetResult(product, 0));
    if (mlirOperationIsNull(sum)) return false;
    if (!is_constant(operand(product, 1), 1) || !is_constant(operand(sum, 0), 0)) {
      index = mlirOperationGetResult(sum, 0);
      first = tes_op_next(sum);
    }
  }
  if (mlirValueIsABlockArgument(index)) return true;
  add_step(ir, first, TES_VALUES(index), &variable);
  return false;
}

static void name_counter(tes_ir_t* ir, MlirOperation loop, bool is_scaled, const char* variable) {
  MlirBlock body = tes_op_block(loop, 0);
  MlirValue counter = mlirBlockGetArgument(body, 0);
  if (name_copy(ir, mlirBlockGetFirstOperation(body), counter, is_scaled, variable)) {
    mlirOperationSetAttributeByName(loop, tes_ref("tes.name"), tes_string_attribute(ir, variable));
  }
  if (is_constant(operand(loop, STEP), 1)) return;
  // The sums that unrolling adds are at the loop's place, and the user's are not.
  const tes_loc_t* place = tes_op_loc(ir, loop);
  TES_FOR_EACH_OP(op, body) {
    if (!tes_op_is(op, TES_OP_ARITH_ADDI) || !mlirValueEqual(operand(op, 0), counter)) continue;
    const tes_loc_t* own = tes_op_loc(ir, op);
    if (own->line != place->line || own->column != place->column) continue;
    name_copy(ir, tes_op_next(op), mlirOperationGetResult(op, 0), is_scaled, variable);
  }
}

// The sum that adds this core's offset to an index, or to the 0 that stands for the index
// of an axis of one step; or null. It comes before the pipeline picks its next indices.
static MlirOperation find_offset(MlirBlock body) {
  TES_FOR_EACH_OP(op, body) {
    if (tes_op_is(op, TES_OP_ARITH_SELECT)) break;
    int64_t constant;
    if (tes_op_is(op, TES_OP_ARITH_ADDI) && !tes_value_as_int(operand(op, 1), &constant)) return op;
  }
  return (MlirOperation){0};
}

static void name_pipeline(tes_ir_t* ir, MlirOperation loop, tes_match_t match) {
  MlirBlock body = tes_op_block(loop, 0);
  tes_values_t arguments = tes_block_arguments(ir, body);
  tes_values_t next = tes_op_operands(ir, tes_block_last_op(body));
  size_t rank = json_array_size(json_object_get(match.items[0], "variables"));
  if (rank == 0 || rank > TES_MAX_RANK || rank > next.count || rank >= arguments.count) return;
  arguments.items += arguments.count - rank;
  next.items += next.count - rank;
  size_t single_steps = 0;
  for (size_t i = 0; i < rank; i++) {
    bool is_i32 = mlirTypeEqual(mlirValueGetType(next.items[i]), tes_scalar_type(ir, TES_I32));
    bool wraps = tes_value_is_from(next.items[i], TES_OP_ARITH_SELECT) &&
                 is_constant(operand(tes_value_definition(next.items[i]), 1), 0);
    if (!is_i32 || (!wraps && !is_constant(next.items[i], 0))) return;
    single_steps += !wraps;
  }
  MlirOperation offset = find_offset(body);
  bool has_offset = !mlirOperationIsNull(offset);
  MlirValue indices[TES_MAX_RANK];
  const char* variables[TES_MAX_RANK];
  size_t count = 0;
  for (size_t i = 0; i < rank; i++) {
    bool may_have_offset =
        has_offset && is_constant(next.items[i], 0)
            ? is_constant(operand(offset, 0), 0)
            : has_offset && mlirValueEqual(operand(offset, 0), arguments.items[i]);
    if (may_have_offset && is_constant(next.items[i], 0) && single_steps > 1) continue;
    const char* variable = tes_match_text(ir, match, "variables", (int)i);
    variables[count] = variable ? variable : tes_format(ir->arena, "pipeline axis %zu", i);
    indices[count++] = may_have_offset ? mlirOperationGetResult(offset, 0) : arguments.items[i];
  }
  MlirOperation before = has_offset ? tes_op_next(offset) : mlirBlockGetFirstOperation(body);
  if (count) add_step(ir, before, (tes_values_t){indices, count}, variables);
}

// Only such a loop has events to name. An op in any other would make the verifier run it, and so
// make the verdict depend on its bounds.
static bool touches_memory(tes_ir_t* ir, MlirOperation loop) {
  tes_ops_t ops = tes_op_collect_all(ir, loop);
  for (size_t i = 0; i < ops.count; i++) {
    if (tes_op_has_effect(ops.items[i], TES_EFFECT_INFORMS)) continue;
    for (intptr_t j = 0; j < mlirOperationGetNumOperands(ops.items[i]); j++) {
      tes_use_t use = tes_op_use(ops.items[i], j);
      if (use == TES_USE_READ || use == TES_USE_WRITTEN || use == TES_USE_SEMAPHORES) return true;
    }
  }
  return false;
}

static void name_loop(tes_ir_t* ir, tes_match_t kernel, MlirOperation loop) {
  tes_match_t match = {0};
  for (size_t k = 0; k < kernel.count; k++) {
    const json_t* loops = json_object_get(kernel.items[k], "loops");
    for (size_t i = 0; i < json_array_size(loops); i++) {
      const json_t* found = json_array_get(loops, i);
      if (tes_match_is_at(json_object_get(found, "place"), tes_op_loc(ir, loop))) {
        TES_PUSH(ir->arena, &match, found);
      }
    }
  }
  match = tes_match_narrow(ir, match, loop);
  const char* form = tes_match_text(ir, match, "form", TES_WHOLE_FIELD);
  if (!form || !touches_memory(ir, loop)) return;
  const char* variable = tes_match_text(ir, match, "variables", 0);
  if (tes_streq(form, "pipeline")) {
    name_pipeline(ir, loop, match);
  } else if (variable) {
    name_counter(ir, loop, tes_streq(form, "scaled"), variable);
  }
}

void tes_namer_name_indices(const tes_namer_t* namer, tes_match_t kernel, tes_mosaic_t* mosaic) {
  tes_ir_t* ir = namer->ir;
  const json_t* grid = kernel.count ? json_object_get(kernel.items[0], "grid") : NULL;
  for (int i = 0; i < mosaic->grid_rank && (int)json_array_size(grid) == mosaic->grid_rank; i++) {
    mosaic->grid_variables[i] = tes_match_text(ir, kernel, "grid", i);
  }
  tes_ops_t loops = tes_op_collect(ir, mosaic->function, TES_OP_SCF_FOR);
  for (size_t i = 0; i < loops.count; i++) name_loop(ir, kernel, loops.items[i]);
}
