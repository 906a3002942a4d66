// A reference is translated as the array that it holds. The IR's integers have no sign, so a node
// keeps the type that it has until an op needs the other sign.

#include "src/lang/formula/translate.h"

#include <string.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/ir/ops.h"
#include "src/lang/syntax/limits.h"

enum { EVERYWHERE = -1 };

typedef struct {
  int node;
  int defined;  // booleans of the same count, or EVERYWHERE
} value_t;

typedef struct {
  tes_ir_t* ir;
  tes_reporter_t* reporter;
  const tes_program_t* program;
  const tes_clause_ir_t* clause;
  const tes_nodes_t* n;
  int* operands;  // by input: 1 + its node, or 0
  int device;
  bool depends_on_device;
  tes_map_t values;  // from an MlirValue to its value_t
} translator_t;

static value_t value_of(const translator_t* t, MlirValue value) {
  return *(const value_t*)tes_map_get_by_address(&t->values, value.ptr);
}

static void set_value(translator_t* t, MlirValue value, value_t translated) {
  tes_map_put_by_address(t->n->arena, &t->values, value.ptr,
                         tes_arena_copy(t->n->arena, &translated, sizeof translated));
}

static value_t operand(const translator_t* t, MlirOperation op, int i) {
  return value_of(t, mlirOperationGetOperand(op, i));
}

static tes_shape_t operand_shape(MlirOperation op, int i) {
  return tes_type_of(mlirOperationGetOperand(op, i)).shape;
}

static tes_shape_t result_shape(MlirOperation op) {
  return tes_type_of(mlirOperationGetResult(op, 0)).shape;
}

static int64_t result_count(MlirOperation op) {
  tes_shape_t shape = result_shape(op);
  return tes_shape_elements(&shape);
}

static int spell_defined(const translator_t* t, value_t value) {
  if (value.defined != EVERYWHERE) return value.defined;
  return tes_node_splat(t->n, TES_BOOL, tes_node_count(t->n, value.node), 1);
}

static int both(const translator_t* t, int a, int b) {
  if (a == EVERYWHERE) return b;
  return b == EVERYWHERE ? a : tes_node_binary(t->n, TES_FORMULA_AND, a, b);
}

static int with_sign(const translator_t* t, int node, bool is_signed) {
  static const tes_dtype_t pairs[][2] = {
      {TES_U4, TES_I4}, {TES_U8, TES_I8}, {TES_U16, TES_I16}, {TES_U32, TES_I32}};
  tes_dtype_t dtype = tes_node_dtype(t->n, node);
  for (size_t i = 0; i < TES_COUNT(pairs); i++) {
    if (pairs[i][!is_signed] == dtype) return tes_node_convert(t->n, node, pairs[i][is_signed]);
  }
  return node;
}

// Gives two nodes one type, for an op to which the sign is all the same.
static void match_signs(const translator_t* t, int* a, int* b) {
  int64_t constant = 0;
  if (tes_node_is_splat(t->n, *a, &constant)) {
    *a = tes_node_convert(t->n, *a, tes_node_dtype(t->n, *b));
  }
  *b = tes_node_convert(t->n, *b, tes_node_dtype(t->n, *a));
}

static int compare_to(const translator_t* t, tes_formula_op_t op, int node, int64_t constant) {
  return tes_node_binary(t->n, op, node, tes_node_splat_like(t->n, node, constant));
}

// Elementwise ops.

typedef enum { EITHER, SIGNED, UNSIGNED } sign_t;

typedef struct {
  tes_formula_op_t op;
  sign_t sign;
} arithmetic_t;

static const arithmetic_t arithmetic[TES_OP_KIND_COUNT] = {
    [TES_OP_ARITH_ADDI] = {TES_FORMULA_ADD, EITHER},
    [TES_OP_ARITH_SUBI] = {TES_FORMULA_SUBTRACT, EITHER},
    [TES_OP_ARITH_MULI] = {TES_FORMULA_MULTIPLY, EITHER},
    [TES_OP_ARITH_DIVSI] = {TES_FORMULA_DIVIDE, SIGNED},
    [TES_OP_ARITH_DIVUI] = {TES_FORMULA_DIVIDE, UNSIGNED},
    [TES_OP_ARITH_REMSI] = {TES_FORMULA_REMAINDER, SIGNED},
    [TES_OP_ARITH_REMUI] = {TES_FORMULA_REMAINDER, UNSIGNED},
    [TES_OP_ARITH_MINSI] = {TES_FORMULA_MINIMUM, SIGNED},
    [TES_OP_ARITH_MINUI] = {TES_FORMULA_MINIMUM, UNSIGNED},
    [TES_OP_ARITH_MAXSI] = {TES_FORMULA_MAXIMUM, SIGNED},
    [TES_OP_ARITH_MAXUI] = {TES_FORMULA_MAXIMUM, UNSIGNED},
    [TES_OP_ARITH_ANDI] = {TES_FORMULA_AND, EITHER},
    [TES_OP_ARITH_ORI] = {TES_FORMULA_OR, EITHER},
    [TES_OP_ARITH_XORI] = {TES_FORMULA_XOR, EITHER},
    [TES_OP_ARITH_SHLI] = {TES_FORMULA_SHIFT_LEFT, EITHER},
    [TES_OP_ARITH_SHRSI] = {TES_FORMULA_SHIFT_RIGHT, SIGNED},
    [TES_OP_ARITH_SHRUI] = {TES_FORMULA_SHIFT_RIGHT, UNSIGNED},
};

static void take_pair(const translator_t* t, MlirOperation op, sign_t sign, value_t* out_a,
                      value_t* out_b) {
  *out_a = operand(t, op, 0);
  *out_b = operand(t, op, 1);
  if (sign == EITHER) {
    match_signs(t, &out_a->node, &out_b->node);
    return;
  }
  out_a->node = with_sign(t, out_a->node, sign == SIGNED);
  out_b->node = with_sign(t, out_b->node, sign == SIGNED);
}

// Where an op on defined operands has a result.
static int has_result(const translator_t* t, arithmetic_t form, int a, int b) {
  int bits = tes_dtype_bits(tes_node_dtype(t->n, b));
  int64_t constant = 0;
  bool is_constant = tes_node_is_splat(t->n, b, &constant);
  if (form.op == TES_FORMULA_SHIFT_LEFT || form.op == TES_FORMULA_SHIFT_RIGHT) {
    if (is_constant && constant >= 0 && constant < bits) return EVERYWHERE;
    return compare_to(t, TES_FORMULA_LESS, with_sign(t, b, false), bits);
  }
  bool divides = form.op == TES_FORMULA_DIVIDE || form.op == TES_FORMULA_REMAINDER;
  if (!divides || (is_constant && constant > 0)) return EVERYWHERE;
  int fails = compare_to(t, TES_FORMULA_EQUAL, b, 0);
  if (form.sign == SIGNED) {
    int is_lowest = compare_to(t, TES_FORMULA_EQUAL, a, -(INT64_C(1) << (bits - 1)));
    int overflows = both(t, is_lowest, compare_to(t, TES_FORMULA_EQUAL, b, -1));
    fails = tes_node_binary(t->n, TES_FORMULA_OR, fails, overflows);
  }
  return tes_node_not(t->n, fails);
}

// Where a boolean settles an `and` or an `or`, whatever else takes part.
static int settles(const translator_t* t, tes_formula_op_t op, value_t value) {
  return both(t, value.defined, op == TES_FORMULA_OR ? value.node : tes_node_not(t->n, value.node));
}

static value_t translate_arithmetic(translator_t* t, MlirOperation op) {
  arithmetic_t form = arithmetic[tes_op_kind(op)];
  value_t a;
  value_t b;
  take_pair(t, op, form.sign, &a, &b);
  int defined = both(t, both(t, a.defined, b.defined), has_result(t, form, a.node, b.node));
  if (defined != EVERYWHERE && tes_node_dtype(t->n, a.node) == TES_BOOL &&
      form.op != TES_FORMULA_XOR) {
    defined = tes_node_binary(t->n, TES_FORMULA_OR, defined, settles(t, form.op, a));
    defined = tes_node_binary(t->n, TES_FORMULA_OR, defined, settles(t, form.op, b));
  }
  return (value_t){tes_node_binary(t->n, form.op, a.node, b.node), defined};
}

static value_t translate_comparison(translator_t* t, MlirOperation op) {
  static const struct {
    arithmetic_t form;
    bool is_negated;
  } predicates[] = {
      [TES_CMP_EQ] = {{TES_FORMULA_EQUAL, EITHER}, false},
      [TES_CMP_NE] = {{TES_FORMULA_EQUAL, EITHER}, true},
      [TES_CMP_SLT] = {{TES_FORMULA_LESS, SIGNED}, false},
      [TES_CMP_SLE] = {{TES_FORMULA_AT_MOST, SIGNED}, false},
      [TES_CMP_SGT] = {{TES_FORMULA_AT_MOST, SIGNED}, true},
      [TES_CMP_SGE] = {{TES_FORMULA_LESS, SIGNED}, true},
      [TES_CMP_ULT] = {{TES_FORMULA_LESS, UNSIGNED}, false},
      [TES_CMP_ULE] = {{TES_FORMULA_AT_MOST, UNSIGNED}, false},
      [TES_CMP_UGT] = {{TES_FORMULA_AT_MOST, UNSIGNED}, true},
      [TES_CMP_UGE] = {{TES_FORMULA_LESS, UNSIGNED}, true},
  };
  int64_t predicate = tes_attribute_int(tes_op_attribute(op, "predicate"), 0);
  value_t a;
  value_t b;
  take_pair(t, op, predicates[predicate].form.sign, &a, &b);
  int node = tes_node_binary(t->n, predicates[predicate].form.op, a.node, b.node);
  if (predicates[predicate].is_negated) node = tes_node_not(t->n, node);
  return (value_t){node, both(t, a.defined, b.defined)};
}

static value_t choose(const translator_t* t, value_t condition, value_t yes, value_t no) {
  match_signs(t, &yes.node, &no.node);
  value_t result = {tes_node_select(t->n, condition.node, yes.node, no.node), EVERYWHERE};
  if (yes.defined != EVERYWHERE || no.defined != EVERYWHERE) {
    int if_yes = spell_defined(t, yes);
    result.defined = tes_node_select(t->n, condition.node, if_yes, spell_defined(t, no));
  }
  if (condition.defined == EVERYWHERE) return result;
  int64_t count = tes_node_count(t->n, yes.node);
  result.defined = both(t, result.defined, tes_node_repeat(t->n, condition.defined, count));
  return result;
}

static value_t translate_select(translator_t* t, MlirOperation op) {
  return choose(t, operand(t, op, 0), operand(t, op, 1), operand(t, op, 2));
}

static value_t translate_abs(translator_t* t, MlirOperation op) {
  value_t x = operand(t, op, 0);
  x.node = with_sign(t, x.node, true);
  int zero = tes_node_splat_like(t->n, x.node, 0);
  int negated = tes_node_binary(t->n, TES_FORMULA_SUBTRACT, zero, x.node);
  return (value_t){tes_node_binary(t->n, TES_FORMULA_MAXIMUM, x.node, negated), x.defined};
}

static value_t translate_resize(translator_t* t, MlirOperation op) {
  value_t x = operand(t, op, 0);
  if (!tes_op_is(op, TES_OP_ARITH_TRUNCI)) {
    x.node = with_sign(t, x.node, tes_op_is(op, TES_OP_ARITH_EXTSI));
  }
  return (value_t){tes_node_convert(t->n, x.node, result_shape(op).dtype), x.defined};
}

// Ops that make arrays.

static value_t translate_constant(translator_t* t, MlirOperation op) {
  MlirAttribute value = tes_op_attribute(op, "value");
  if (mlirAttributeIsADenseElements(value)) value = mlirDenseElementsAttrGetSplatValue(value);
  tes_dtype_t dtype = result_shape(op).dtype;
  int64_t integer = tes_attribute_int(value, 0);
  if (dtype == TES_BOOL) integer &= 1;
  return (value_t){tes_node_splat(t->n, dtype, result_count(op), integer), EVERYWHERE};
}

static value_t translate_device_id(translator_t* t, MlirOperation op) {
  (void)op;
  t->depends_on_device = true;
  return (value_t){tes_node_splat(t->n, TES_I32, 1, t->device), EVERYWHERE};
}

static int add_iota(const translator_t* t, int64_t count) {
  return tes_node_add(t->n, (tes_formula_node_t){TES_FORMULA_IOTA, TES_I32, .count = count}, NULL,
                      0);
}

static value_t translate_iota(translator_t* t, MlirOperation op) {
  tes_shape_t shape = result_shape(op);
  int64_t axis = tes_attribute_int(tes_op_attribute(op, "dimension"), 0);
  tes_formula_view_t view = tes_whole_view(&shape);
  for (int i = 0; i < shape.rank; i++) view.strides[i] = i == axis;
  return (value_t){tes_node_view(t->n, add_iota(t, shape.dims[axis]), view), EVERYWHERE};
}

// Ops that move elements.

static value_t translate_same_elements(translator_t* t, MlirOperation op) {
  return operand(t, op, 0);
}

static value_t see_through(const translator_t* t, value_t source, tes_formula_view_t view) {
  source.node = tes_node_view(t->n, source.node, view);
  if (source.defined != EVERYWHERE) source.defined = tes_node_view(t->n, source.defined, view);
  return source;
}

// Has the strides of the first operand, and the sizes of the result.
static tes_formula_view_t view_of_operand(MlirOperation op) {
  tes_shape_t from = operand_shape(op, 0);
  tes_shape_t to = result_shape(op);
  tes_formula_view_t view = tes_whole_view(&from);
  view.rank = to.rank;
  memcpy(view.sizes, to.dims, sizeof view.sizes);
  return view;
}

// The operand is a scalar, or has the result's rank.
static value_t translate_broadcast(translator_t* t, MlirOperation op) {
  tes_shape_t from = operand_shape(op, 0);
  tes_formula_view_t view = view_of_operand(op);
  for (int i = 0; i < from.rank; i++) view.strides[i] *= from.dims[i] > 1;
  return see_through(t, operand(t, op, 0), view);
}

static value_t translate_transpose(translator_t* t, MlirOperation op) {
  MlirAttribute axes = tes_op_attribute(op, "permutation");
  tes_formula_view_t before = view_of_operand(op);
  tes_formula_view_t view = before;
  for (int i = 0; i < view.rank; i++) {
    view.strides[i] = before.strides[mlirDenseI64ArrayGetElement(axes, i)];
  }
  return see_through(t, operand(t, op, 0), view);
}

static int take(const translator_t* t, int source, int indices) {
  tes_formula_node_t node = {TES_FORMULA_TAKE, tes_node_dtype(t->n, source),
                             .count = tes_node_count(t->n, indices)};
  return tes_node_add(t->n, node, (const int[]){source, indices}, 2);
}

// A view of `source` that starts `shift` elements further on.
static value_t see_shifted(const translator_t* t, value_t source, tes_formula_view_t view,
                           value_t shift) {
  int places = tes_node_view(t->n, add_iota(t, tes_node_count(t->n, source.node)), view);
  int64_t count = tes_node_count(t->n, places);
  places = tes_node_binary(t->n, TES_FORMULA_ADD, places, tes_node_repeat(t->n, shift.node, count));
  int defined = tes_node_repeat(t->n, shift.defined, count);
  if (source.defined != EVERYWHERE) defined = both(t, defined, take(t, source.defined, places));
  return (value_t){take(t, source.node, places), defined};
}

static value_t translate_slice(translator_t* t, MlirOperation op) {
  tes_shape_t whole = operand_shape(op, 0);
  tes_formula_view_t view = view_of_operand(op);
  value_t shift = {-1, EVERYWHERE};
  for (int i = 0; i < view.rank; i++) {
    value_t start = operand(t, op, 1 + i);
    start.node = with_sign(t, start.node, true);
    int64_t last = whole.dims[i] - view.sizes[i];
    int64_t constant = 0;
    if (start.defined == EVERYWHERE && tes_node_is_splat(t->n, start.node, &constant) &&
        constant >= 0 && constant <= last) {
      view.offset += constant * view.strides[i];
      continue;
    }
    int is_negative = compare_to(t, TES_FORMULA_LESS, start.node, 0);
    int fits = compare_to(t, TES_FORMULA_AT_MOST, start.node, last);
    fits = both(t, fits, tes_node_not(t->n, is_negative));
    shift.defined = both(t, both(t, shift.defined, start.defined), fits);
    int stride = tes_node_splat_like(t->n, start.node, view.strides[i]);
    int step = tes_node_binary(t->n, TES_FORMULA_MULTIPLY, start.node, stride);
    shift.node = shift.node < 0 ? step : tes_node_binary(t->n, TES_FORMULA_ADD, shift.node, step);
  }
  value_t source = operand(t, op, 0);
  return shift.node < 0 ? see_through(t, source, view) : see_shifted(t, source, view, shift);
}

static tes_axis_split_t split_at(tes_shape_t shape, int64_t first, int64_t count) {
  tes_axis_split_t split = {1, 1, 1};
  for (int i = 0; i < shape.rank; i++) {
    *(i < first ? &split.outer : i < first + count ? &split.along : &split.inner) *= shape.dims[i];
  }
  return split;
}

static tes_axis_split_t split_at_dimension(MlirOperation op) {
  return split_at(result_shape(op), tes_attribute_int(tes_op_attribute(op, "dimension"), 0), 1);
}

static value_t translate_concatenate(translator_t* t, MlirOperation op) {
  int count = (int)mlirOperationGetNumOperands(op);
  int* parts = TES_NEW_ARRAY(t->n->arena, int, count);
  tes_formula_node_t join = {TES_FORMULA_JOIN, result_shape(op).dtype, result_count(op),
                             .rows = split_at_dimension(op).outer};
  bool is_defined = true;
  for (int i = 0; i < count; i++) {
    parts[i] = tes_node_convert(t->n, operand(t, op, i).node, join.dtype);
    is_defined &= operand(t, op, i).defined == EVERYWHERE;
  }
  value_t result = {tes_node_add(t->n, join, parts, (size_t)count), EVERYWHERE};
  if (is_defined) return result;
  for (int i = 0; i < count; i++) parts[i] = spell_defined(t, operand(t, op, i));
  join.dtype = TES_BOOL;
  result.defined = tes_node_add(t->n, join, parts, (size_t)count);
  return result;
}

// Ops along an axis.

static value_t combine_along(const translator_t* t, tes_formula_op_t op, tes_formula_op_t combiner,
                             value_t x, tes_axis_split_t split) {
  value_t result = {tes_node_along(t->n, op, combiner, x.node, split), EVERYWHERE};
  if (x.defined == EVERYWHERE) return result;
  result.defined = tes_node_along(t->n, op, TES_FORMULA_AND, x.defined, split);
  if (tes_node_dtype(t->n, x.node) != TES_BOOL) return result;
  int is_settled = tes_node_along(t->n, op, TES_FORMULA_OR, settles(t, combiner, x), split);
  result.defined = tes_node_binary(t->n, TES_FORMULA_OR, result.defined, is_settled);
  return result;
}

static arithmetic_t combiner_of(const translator_t* t, MlirOperation op) {
  static const struct {
    const char* kind;
    arithmetic_t form;
  } kinds[] = {
      {"#vector.kind<minsi>", {TES_FORMULA_MINIMUM, SIGNED}},
      {"#vector.kind<maxsi>", {TES_FORMULA_MAXIMUM, SIGNED}},
      {"#vector.kind<minui>", {TES_FORMULA_MINIMUM, UNSIGNED}},
      {"#vector.kind<maxui>", {TES_FORMULA_MAXIMUM, UNSIGNED}},
  };
  MlirAttribute kind = tes_op_attribute(op, "kind");
  for (size_t i = 0; i < TES_COUNT(kinds); i++) {
    if (mlirAttributeEqual(kind, tes_attribute_parse(t->ir, kinds[i].kind))) return kinds[i].form;
  }
  return (arithmetic_t){TES_FORMULA_ADD, EITHER};
}

// The axes are neighbours, and the second operand changes nothing.
static value_t translate_reduction(translator_t* t, MlirOperation op) {
  arithmetic_t form = combiner_of(t, op);
  value_t x = operand(t, op, 0);
  if (form.sign != EITHER) x.node = with_sign(t, x.node, form.sign == SIGNED);
  if (tes_node_dtype(t->n, x.node) == TES_BOOL) {
    form.op = form.op == TES_FORMULA_MINIMUM ? TES_FORMULA_AND : TES_FORMULA_OR;
  }
  MlirAttribute axes = tes_op_attribute(op, "reduction_dims");
  tes_axis_split_t split = split_at(operand_shape(op, 0), mlirDenseI64ArrayGetElement(axes, 0),
                                    mlirDenseArrayGetNumElements(axes));
  return combine_along(t, TES_FORMULA_FOLD, form.op, x, split);
}

static value_t translate_running_sum(translator_t* t, MlirOperation op) {
  return combine_along(t, TES_FORMULA_SCAN, TES_FORMULA_ADD, operand(t, op, 0),
                       split_at_dimension(op));
}

// Blocks.

static value_t (*const rules[TES_OP_KIND_COUNT])(translator_t* t, MlirOperation op) = {
    [TES_OP_ARITH_CMPI] = translate_comparison,
    [TES_OP_ARITH_SELECT] = translate_select,
    [TES_OP_MATH_ABSI] = translate_abs,
    [TES_OP_ARITH_EXTSI] = translate_resize,
    [TES_OP_ARITH_EXTUI] = translate_resize,
    [TES_OP_ARITH_TRUNCI] = translate_resize,
    [TES_OP_ARITH_CONSTANT] = translate_constant,
    [TES_OP_TPU_DEVICE_ID] = translate_device_id,
    [TES_OP_TES_IOTA] = translate_iota,
    [TES_OP_TES_LOAD] = translate_same_elements,
    [TES_OP_TES_SQUEEZE] = translate_same_elements,
    [TES_OP_VECTOR_SHAPE_CAST] = translate_same_elements,
    [TES_OP_VECTOR_EXTRACT] = translate_same_elements,  // of the only one
    [TES_OP_VECTOR_BROADCAST] = translate_broadcast,
    [TES_OP_VECTOR_TRANSPOSE] = translate_transpose,
    [TES_OP_TES_SLICE] = translate_slice,
    [TES_OP_TPU_CONCATENATE] = translate_concatenate,
    [TES_OP_VECTOR_MULTI_REDUCTION] = translate_reduction,
    [TES_OP_TPU_SCAN] = translate_running_sum,
};

static bool refuse(translator_t* t, MlirOperation op, const char* reason) {
  tes_report(t->reporter, *tes_op_loc(t->ir, op), "a requires clause %s", reason);
  return false;
}

// This device's part of an input.
static value_t read_input(translator_t* t, int input) {
  const tes_port_t* port = &t->program->inputs.items[input];
  if (!t->operands[input]) {
    tes_formula_node_t node = {TES_FORMULA_OPERAND, port->global.dtype,
                               tes_shape_elements(&port->global), .operand = input};
    t->operands[input] = 1 + tes_node_add(t->n, node, NULL, 0);
  }
  const tes_shape_t* part = &t->program->values.items[port->value].shape;
  int64_t starts[TES_MAX_RANK];
  tes_port_offsets(port, &t->program->mesh, t->device, starts);
  tes_formula_view_t view = tes_whole_view(&port->global);
  for (int i = 0; i < view.rank; i++) {
    view.sizes[i] = part->dims[i];
    view.offset += starts[i] * view.strides[i];
  }
  t->depends_on_device |= port->split_count > 0;
  return (value_t){tes_node_view(t->n, t->operands[input] - 1, view), EVERYWHERE};
}

static bool check_value(translator_t* t, MlirOperation op, MlirValue value) {
  tes_shape_t shape = tes_type_of(value).shape;
  if (tes_dtype_is_float(shape.dtype) || tes_dtype_info(shape.dtype)->kind == TES_KIND_SYNC) {
    return refuse(t, op,
                  tes_format(t->n->arena, "computes with integers and booleans, not with %s",
                             tes_dtype_name(shape.dtype)));
  }
  if (!tes_shape_is_valid(&shape)) return refuse(t, op, "takes only slices of a constant size");
  if (tes_shape_elements(&shape) <= TES_LIMIT_TILE_ELEMENTS) return true;
  return refuse(t, op,
                tes_format(t->n->arena, "reads arrays of up to %d elements, not %s",
                           TES_LIMIT_TILE_ELEMENTS, tes_shape_format(t->n->arena, &shape)));
}

static bool prepare_operand(translator_t* t, MlirOperation op, MlirValue value) {
  if (tes_map_get_by_address(&t->values, value.ptr)) return true;
  const tes_clause_argument_t* argument =
      &t->clause->arguments[mlirBlockArgumentGetArgNumber(value)];
  if (argument->input < 0) {
    return refuse(t, op,
                  tes_format(t->n->arena,
                             "speaks of the program's inputs as the caller gave them, and '%s' is "
                             "none here; the program cannot promise this",
                             argument->name));
  }
  if (!check_value(t, op, value)) return false;
  set_value(t, value, read_input(t, argument->input));
  return true;
}

static bool translate_block(translator_t* t, MlirBlock block);

static bool translate_branch(translator_t* t, MlirOperation op) {
  MlirOperation yields[2];
  for (int i = 0; i < 2; i++) {
    if (!translate_block(t, tes_op_block(op, i))) return false;
    yields[i] = tes_block_last_op(tes_op_block(op, i));
  }
  for (int i = 0; i < mlirOperationGetNumResults(op); i++) {
    set_value(t, mlirOperationGetResult(op, i),
              choose(t, operand(t, op, 0), operand(t, yields[0], i), operand(t, yields[1], i)));
  }
  return true;
}

static bool translate_op(translator_t* t, MlirOperation op) {
  tes_op_kind_t kind = tes_op_kind(op);
  if (kind == TES_OP_SCF_YIELD) return true;
  if (kind == TES_OP_SCF_IF) return translate_branch(t, op);
  for (int i = 0; i < mlirOperationGetNumOperands(op); i++) {
    if (!prepare_operand(t, op, mlirOperationGetOperand(op, i))) return false;
  }
  MlirValue result =
      mlirOperationGetNumResults(op) ? mlirOperationGetResult(op, 0) : (MlirValue){0};
  if (result.ptr && !check_value(t, op, result)) return false;
  bool is_arithmetic = arithmetic[kind].op != TES_FORMULA_OPERAND;
  if (!is_arithmetic && !rules[kind]) return refuse(t, op, "cannot compute this");
  set_value(t, result, is_arithmetic ? translate_arithmetic(t, op) : rules[kind](t, op));
  return true;
}

static bool translate_block(translator_t* t, MlirBlock block) {
  TES_FOR_EACH_OP(op, block) {
    if (!translate_op(t, op)) return false;
    // Ops that add no node count too, since they are run again for each device.
    size_t size = t->n->formula->nodes.count + (t->values.count * (size_t)t->device);
    if (size <= TES_LIMIT_STEPS) continue;
    tes_report_limit(t->reporter, t->clause->loc, "the number of this precondition's ops",
                     TES_LIMIT_STEPS);
    return false;
  }
  return true;
}

int tes_translate_clause(tes_ir_t* ir, tes_reporter_t* reporter, const tes_program_t* program,
                         const tes_clause_ir_t* clause, const tes_nodes_t* nodes) {
  translator_t t = {ir,      reporter,
                    program, clause,
                    nodes,   .operands = TES_NEW_ARRAY(nodes->arena, int, program->inputs.count)};
  int holds = EVERYWHERE;
  do {
    t.values = (tes_map_t){0};
    if (!translate_block(&t, clause->body)) return -1;
    value_t result = value_of(&t, clause->result);
    holds = both(&t, holds, both(&t, result.node, result.defined));
  } while (t.depends_on_device && ++t.device < tes_mesh_devices(&program->mesh));
  return holds;
}
