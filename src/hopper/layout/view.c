// Folds a chain of slices and squeezes into one box, with each offset's constant part kept apart.

#include "src/hopper/layout/view.h"

#include <stdlib.h>

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "src/base/integers.h"
#include "src/ir/factor.h"

bool tes_hopper_flag(MlirOperation op, const char* name) {
  MlirAttribute flag = tes_op_attribute(op, name);
  return !mlirAttributeIsNull(flag) && tes_attribute_int(flag, 1) != 0;
}

int tes_hopper_ints(MlirOperation op, const char* name, int64_t out_values[TES_MAX_RANK]) {
  MlirAttribute list = tes_op_attribute(op, name);
  if (mlirAttributeIsNull(list)) return 0;
  bool dense = mlirAttributeIsADenseI64Array(list);
  if (!dense && !mlirAttributeIsAArray(list)) return 0;
  intptr_t length = dense ? mlirDenseArrayGetNumElements(list) : mlirArrayAttrGetNumElements(list);
  int count = (int)TES_MIN(length, TES_MAX_RANK);
  for (int i = 0; i < count; i++) {
    out_values[i] = dense ? mlirDenseI64ArrayGetElement(list, i)
                          : tes_attribute_int(mlirArrayAttrGetElement(list, i), 0);
  }
  return count;
}

bool tes_hopper_is_store(MlirOperation op) {
  return tes_op_info(tes_op_kind(op))->effects == 0 &&
         tes_op_signature_find(tes_op_signature(op), TES_USE_WRITTEN) >= 0;
}

bool tes_hopper_is_vector(MlirValue value) { return mlirTypeIsAVector(mlirValueGetType(value)); }

static void add_term(tes_ir_t* ir, tes_hopper_offset_t* offset, MlirValue term) {
  int64_t constant;
  if (tes_value_as_int(term, &constant)) {
    offset->constant += constant;
    return;
  }
  TES_PUSH(ir->arena, &offset->terms, term);
  offset->multiple = tes_gcd(offset->multiple, tes_value_factor(term));
}

int64_t tes_hopper_offset_divisor(const tes_hopper_offset_t* offset) {
  return tes_gcd(offset->constant, offset->multiple);
}

static tes_hopper_view_t whole_view(MlirValue root) {
  tes_hopper_view_t view = {.root = root, .argument = -1, .buffer = tes_type_of(root)};
  if (mlirValueIsABlockArgument(root)) view.argument = (int)mlirBlockArgumentGetArgNumber(root);
  view.rank = view.buffer.shape.rank;
  for (int d = 0; d < view.rank; d++) {
    view.box[d] = view.buffer.shape.dims[d];
    view.dims[d] = d;
  }
  return view;
}

static tes_status_t apply_slice(tes_ir_t* ir, MlirOperation slice, tes_hopper_view_t* view) {
  tes_shape_t shape = tes_type_of(tes_hopper_result(slice)).shape;
  for (int d = 0; d < view->rank; d++) {
    if (shape.dims[d] == TES_DYNAMIC) {
      return tes_op_error(ir, slice, "on Hopper a slice's size must be a constant");
    }
    view->box[view->dims[d]] = shape.dims[d];
    add_term(ir, &view->offsets[view->dims[d]], tes_hopper_operand(slice, 1 + d));
  }
  return TES_OK;
}

static void apply_squeeze(MlirOperation squeeze, tes_hopper_view_t* view) {
  tes_shape_t shape = tes_type_of(tes_hopper_result(squeeze)).shape;
  int kept[TES_MAX_RANK];
  int from = view->rank - 1;
  for (int d = shape.rank - 1; d >= 0; d--) {
    while (from > 0 && view->box[view->dims[from]] != shape.dims[d]) from--;
    kept[d] = view->dims[from];
    if (from > 0) from--;
  }
  view->rank = shape.rank;
  for (int d = 0; d < shape.rank; d++) view->dims[d] = kept[d];
}

tes_status_t tes_hopper_view_resolve(tes_ir_t* ir, MlirOperation user, MlirValue reference,
                                     tes_hopper_view_t* out_view) {
  tes_ops_t chain = {0};
  while (tes_op_has_trait(tes_value_definition(reference), TES_TRAIT_VIEW)) {
    TES_PUSH(ir->arena, &chain, tes_value_definition(reference));
    reference = tes_hopper_operand(tes_value_definition(reference), 0);
  }
  if (!mlirValueIsABlockArgument(reference) ||
      !tes_op_is(mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(reference)),
                 TES_OP_FUNC_FUNC)) {
    return tes_op_error(ir, user, "on Hopper a reference must be a slice of one fixed buffer");
  }
  *out_view = whole_view(reference);
  for (size_t i = chain.count; i-- > 0;) {
    if (tes_op_is(chain.items[i], TES_OP_TES_SLICE)) {
      TES_TRY(apply_slice(ir, chain.items[i], out_view));
    } else {
      apply_squeeze(chain.items[i], out_view);
    }
  }
  return TES_OK;
}

tes_hopper_view_t tes_hopper_view_of_box(tes_ir_t* ir, MlirOperation op) {
  tes_hopper_view_t view = whole_view(tes_hopper_operand(op, 0));
  tes_hopper_ints(op, "box", view.box);
  int first_index = (int)mlirOperationGetNumOperands(op) - view.rank;
  for (int d = 0; d < view.rank; d++) {
    add_term(ir, &view.offsets[d], tes_hopper_operand(op, first_index + d));
    if (!tes_hopper_flag(op, "has_ends")) continue;
    MlirValue end = tes_hopper_operand(op, first_index - view.rank + d);
    int64_t constant;
    if (!tes_value_as_int(end, &constant) || constant < view.buffer.shape.dims[d]) {
      view.ends[d] = end;
    }
  }
  return view;
}

bool tes_hopper_view_has_ends(const tes_hopper_view_t* view) {
  for (int d = 0; d < view->buffer.shape.rank; d++) {
    if (!mlirValueIsNull(view->ends[d])) return true;
  }
  return false;
}

bool tes_hopper_match_dims(const tes_shape_t* shape, const int64_t* box, int box_rank,
                           int out_dims[TES_MAX_RANK]) {
  int next = 0;
  for (int d = 0; d < shape->rank; d++) {
    out_dims[d] = -1;
    if (shape->dims[d] == 1) continue;
    while (next < box_rank && box[next] == 1) next++;
    if (next == box_rank || box[next] != shape->dims[d]) return false;
    out_dims[d] = next++;
  }
  while (next < box_rank && box[next] == 1) next++;
  return next == box_rank;
}

bool tes_hopper_is_zero(MlirValue value) {
  if (!tes_value_is_from(value, TES_OP_ARITH_CONSTANT)) return false;
  MlirAttribute tile = tes_op_attribute(tes_value_definition(value), "value");
  return mlirAttributeIsADenseFPElements(tile) && mlirDenseElementsAttrIsSplat(tile) &&
         mlirFloatAttrGetValueDouble(mlirDenseElementsAttrGetSplatValue(tile)) == 0;
}
