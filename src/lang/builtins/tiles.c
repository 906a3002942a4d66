// Making, reshaping, reducing and multiplying tiles.

#include <math.h>

#include "src/lang/builtins/builtins.h"
#include "src/lang/emit/flow.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"

static const char* shape_name(tes_emitter_t* e, tes_term_t tile) {
  return tes_shape_format(e->arena, &tile.shape);
}

static tes_term_t emit_load(tes_emitter_t* e, tes_arguments_t* a) {
  return tes_emit_read(e, a->values[0], "'ref' of load");
}

static tes_term_t emit_full(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t type = tes_argument_of_kind(a, 0, TES_TERM_TYPE, "a type, such as f32[8, 128]");
  return a->failed ? TES_ERROR_TERM : tes_emit_coerce(e, a->values[1], type.shape, "the value");
}

static tes_term_t emit_iota(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t type = a->values[0];
  if (type.kind != TES_TERM_TYPE || type.shape.rank == 0) {
    return tes_argument_refuse(a, 0, "a tile's type, such as i32[8, 128]");
  }
  int axis = tes_argument_axis(a, 1, type.shape.rank);
  if (a->failed || !tes_emit_check_tile(e, &type.shape)) return TES_ERROR_TERM;
  tes_shape_t shape = type.shape;
  shape.dtype = TES_I32;
  tes_term_t indices = tes_emit_op(
      e, shape,
      (tes_op_t){TES_OP_TES_IOTA,
                 .attributes = TES_ATTRIBUTES({"dimension", tes_i32_attribute(e->ir, axis)})});
  return tes_emit_cast(e, indices, type.shape.dtype);
}

static tes_term_t emit_broadcast(tes_emitter_t* e, tes_arguments_t* a) {
  tes_shape_t shape = {.dtype = tes_term_shape(a->values[0]).dtype};
  if (!tes_emit_append_dims(e, &shape, a->values[1])) return TES_ERROR_TERM;
  return tes_emit_coerce(e, a->values[0], shape, "'x' of broadcast");
}

static tes_term_t emit_reshape(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t x = tes_argument_tile(a, 0);
  tes_shape_t shape = {.dtype = x.shape.dtype};
  if (a->failed || !tes_emit_append_dims(e, &shape, a->values[1])) return TES_ERROR_TERM;
  if (tes_shape_elements(&shape) != tes_shape_elements(&x.shape)) {
    return tes_emit_error(e, "%s has %lld elements, but %s has %lld", shape_name(e, x),
                          (long long)tes_shape_elements(&x.shape),
                          tes_shape_format(e->arena, &shape),
                          (long long)tes_shape_elements(&shape));
  }
  return shape.rank == 0 ? tes_emit_only_element(e, x) : tes_emit_reshape(e, x, shape);
}

static bool read_permutation(tes_term_t list, int rank, int64_t* out_axes) {
  if (list.kind != TES_TERM_LIST || list.list.count != (size_t)rank) return false;
  unsigned seen = 0;
  for (int i = 0; i < rank; i++) {
    tes_term_t axis = list.list.items[i];
    if (axis.kind != TES_TERM_INT || axis.integer < 0 || axis.integer >= rank) return false;
    seen |= 1U << axis.integer;
    out_axes[i] = axis.integer;
  }
  return seen == (1U << rank) - 1;
}

static tes_term_t emit_transpose(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t x = tes_argument_tile(a, 0);
  if (a->failed) return TES_ERROR_TERM;
  int rank = x.shape.rank;
  if (rank < 2) return tes_argument_refuse(a, 0, "of rank 2 or more");
  int64_t axes[TES_MAX_RANK] = {0};
  for (int i = 0; i < rank; i++) axes[i] = i < rank - 2 ? i : (2 * rank) - 3 - i;
  if (tes_argument_given(a, 1) && !read_permutation(a->values[1], rank, axes)) {
    return tes_argument_refuse(a, 1,
                               tes_format(e->arena, "a list of 0 to %d, each once", rank - 1));
  }
  tes_shape_t shape = x.shape;
  for (int i = 0; i < rank; i++) shape.dims[i] = x.shape.dims[axes[i]];
  MlirAttribute permutation = tes_i64_array_attribute(e->ir, axes, (size_t)rank);
  return tes_emit_op(e, shape,
                     (tes_op_t){TES_OP_VECTOR_TRANSPOSE, .operands = TES_VALUES(x.value),
                                .attributes = TES_ATTRIBUTES({"permutation", permutation})});
}

// Each part takes the list's place among the arguments in turn, so that a wrong one is reported
// there.
static tes_term_t emit_concat(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t list = a->values[0];
  if (list.kind != TES_TERM_LIST || list.list.count == 0) {
    return tes_argument_refuse(a, 0, "a list of tiles");
  }
  tes_value_list_t parts = {0};
  tes_term_t joined = TES_NO_TERM;
  int axis = 0;
  for (size_t i = 0; i < list.list.count && tes_emit_spend(e, 1); i++) {
    a->values[0] = list.list.items[i];
    tes_term_t part = tes_argument_tile(a, 0);
    if (i == 0 && !a->failed) axis = tes_argument_axis(a, 1, part.shape.rank);
    if (a->failed) return TES_ERROR_TERM;
    tes_shape_t expected = i == 0 ? part.shape : joined.shape;
    expected.dims[axis] = part.shape.dims[axis];
    if (!tes_shape_equal(&expected, &part.shape)) {
      return tes_emit_error(e, "concat cannot join %s and %s along axis %d", shape_name(e, joined),
                            shape_name(e, part), axis);
    }
    part.shape.dims[axis] += joined.shape.dims[axis];
    joined = part;
    TES_PUSH(e->arena, &parts, part.value);
  }
  if (e->reporter->stopped || !tes_emit_check_tile(e, &joined.shape)) return TES_ERROR_TERM;
  if (parts.count == 1) return joined;
  return tes_emit_op(
      e, joined.shape,
      (tes_op_t){TES_OP_TPU_CONCATENATE, .operands = {parts.items, parts.count},
                 .attributes = TES_ATTRIBUTES({"dimension", tes_i32_attribute(e->ir, axis)})});
}

typedef struct {
  const char* on_signed;  // these three are kinds of vector.multi_reduction
  const char* on_unsigned;
  const char* on_float;
  int sign;  // of the identity: 0, or the most negative or positive value
} reduction_t;

static const char* kind_for(const reduction_t* reduction, tes_dtype_t dtype) {
  if (tes_dtype_is_float(dtype)) return reduction->on_float;
  bool is_signed = tes_dtype_info(dtype)->kind == TES_KIND_SIGNED;
  return is_signed ? reduction->on_signed : reduction->on_unsigned;
}

static tes_term_t identity(const reduction_t* reduction, tes_dtype_t dtype) {
  if (reduction->sign == 0) return tes_term_int(0);
  if (dtype == TES_BOOL) return tes_term_bool(reduction->sign > 0);
  if (tes_dtype_is_float(dtype)) return tes_term_float(reduction->sign * (double)INFINITY);
  return tes_term_int(reduction->sign < 0 ? tes_integer_min(dtype) : tes_integer_max(dtype));
}

// Mosaic reduces only to a vector, so a scalar comes out of one of length 1.
static tes_term_t reduce(tes_emitter_t* e, const reduction_t* reduction, tes_term_t x, int first,
                         int count) {
  bool to_scalar = count == x.shape.rank;
  if (to_scalar) {
    tes_shape_t padded = {x.shape.dtype, 1, {1}};
    for (int i = 0; i < count; i++) {
      if (!tes_emit_append_dims(e, &padded, tes_term_int(x.shape.dims[i]))) return TES_ERROR_TERM;
    }
    x = tes_emit_reshape(e, x, padded);
    first = 1;
  }
  int64_t axes[TES_MAX_RANK] = {0};
  tes_shape_t shape = {.dtype = x.shape.dtype};
  for (int i = 0; i < x.shape.rank; i++) {
    if (i >= first && i < first + count) {
      axes[i - first] = i;
    } else {
      shape.dims[shape.rank++] = x.shape.dims[i];
    }
  }
  tes_term_t start = tes_emit_coerce(e, identity(reduction, shape.dtype), shape, "it");
  const char* kind = tes_format(e->arena, "#vector.kind<%s>", kind_for(reduction, shape.dtype));
  return tes_emit_op(
      e, shape,
      (tes_op_t){TES_OP_VECTOR_MULTI_REDUCTION, .operands = TES_VALUES(x.value, start.value),
                 .attributes = TES_ATTRIBUTES(
                     {"kind", tes_attribute_parse(e->ir, kind)},
                     {"reduction_dims", tes_i64_array_attribute(e->ir, axes, (size_t)count)})});
}

static tes_term_t emit_reduction(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t x = tes_argument_tile(a, 0);
  if (a->failed) return TES_ERROR_TERM;
  const reduction_t* reduction = a->builtin->data;
  if (tes_emit_in_clause(e) && x.shape.dtype == TES_BOOL && reduction->sign == 0) {
    return tes_argument_refuse(a, 0, "of a number type, as i32(mask) is");
  }
  if (!tes_emit_in_clause(e) && tes_dtype_bits(x.shape.dtype) < 16) {
    return tes_argument_refuse(a, 0, "of a 16- or 32-bit type");
  }
  bool has_axis = tes_argument_given(a, 1);
  int first = tes_argument_axis(a, 1, x.shape.rank);
  int count = has_axis ? 1 : x.shape.rank;
  bool keepdims = tes_argument_bool(a, 2, has_axis);
  tes_term_t result = a->failed ? TES_ERROR_TERM : reduce(e, reduction, x, first, count);
  if (tes_term_failed(result)) return result;
  tes_shape_t kept = x.shape;
  for (int i = first; i < first + count; i++) kept.dims[i] = 1;
  if (keepdims) return tes_emit_reshape(e, result, kept);
  return count < x.shape.rank ? result
                              : tes_emit_only_element(e, tes_emit_reshape(e, result, kept));
}

// Only a clause's translation reads this op, and so takes it along any axis.
static tes_term_t emit_cumsum(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t x = tes_argument_tile(a, 0);
  if (a->failed) return TES_ERROR_TERM;
  if (!tes_is_integer_type(x.shape.dtype)) return tes_argument_refuse(a, 0, "of an integer type");
  if (x.shape.rank > 1 && !tes_argument_given(a, 1)) {
    return tes_emit_error(e, "cumsum of %s needs the argument 'axis'", shape_name(e, x));
  }
  int axis = tes_argument_axis(a, 1, x.shape.rank);
  if (a->failed) return TES_ERROR_TERM;
  return tes_emit_op(
      e, x.shape,
      (tes_op_t){TES_OP_TPU_SCAN, .operands = TES_VALUES(x.value),
                 .attributes = TES_ATTRIBUTES({"dimension", tes_i32_attribute(e->ir, axis)})});
}

bool tes_builtin_product_shape(tes_emitter_t* e, tes_term_t a, tes_term_t b, bool transpose_a,
                               bool transpose_b, tes_shape_t* out_shape) {
  if (a.shape.rank != 2 || b.shape.rank != 2 || a.shape.dtype != b.shape.dtype ||
      a.shape.dtype == TES_BOOL) {
    tes_emit_error(e, "a product needs two matrices of one number type, but has %s and %s",
                   shape_name(e, a), shape_name(e, b));
    return false;
  }
  long long left = a.shape.dims[!transpose_a];
  long long right = b.shape.dims[transpose_b];
  if (left != right) {
    tes_emit_error(e, "cannot multiply %s%s by %s%s: the inner sizes are %lld and %lld",
                   shape_name(e, a), transpose_a ? " transposed" : "", shape_name(e, b),
                   transpose_b ? " transposed" : "", left, right);
    return false;
  }
  *out_shape = (tes_shape_t){tes_dtype_is_float(a.shape.dtype) ? TES_F32 : TES_I32,
                             2,
                             {a.shape.dims[transpose_a], b.shape.dims[!transpose_b]}};
  return tes_emit_check_tile(e, &a.shape) && tes_emit_check_tile(e, out_shape);
}

// The product starts from zero. It is marked as fresh, so that `acc + dot(a, b)` can put `acc` in
// the zero's place.
static tes_term_t emit_dot(tes_emitter_t* e, tes_arguments_t* a) {
  tes_term_t left = tes_argument_tile(a, 0);
  tes_term_t right = tes_argument_tile(a, 1);
  bool transpose_a = tes_argument_bool(a, 2, false);
  bool transpose_b = tes_argument_bool(a, 3, false);
  tes_shape_t shape;
  if (a->failed || !tes_builtin_product_shape(e, left, right, transpose_a, transpose_b, &shape)) {
    return TES_ERROR_TERM;
  }
  tes_dtype_t into = tes_argument_dtype(a, 4, shape.dtype);
  if (into != shape.dtype && (into != TES_F16 || left.shape.dtype != TES_F16)) {
    return tes_argument_refuse(a, 4, tes_dtype_name(shape.dtype));
  }
  shape.dtype = into;
  tes_term_t zero = tes_emit_coerce(e, tes_term_int(0), shape, "it");
  if (tes_dtype_info(left.shape.dtype)->kind == TES_KIND_UNSIGNED) {
    return tes_argument_refuse(a, 0, "of a float or a signed type");
  }
  tes_term_t product = tes_emit_op(
      e, shape,
      (tes_op_t){
          TES_OP_TES_DOT, .operands = TES_VALUES(left.value, right.value, zero.value),
          .attributes = TES_ATTRIBUTES({"transpose_a", tes_bool_attribute(e->ir, transpose_a)},
                                       {"transpose_b", tes_bool_attribute(e->ir, transpose_b)})});
  product.is_fresh_product = true;
  return product;
}

static const reduction_t sum = {"add", "add", "add", 0};
static const reduction_t max = {"maxsi", "maxui", "maximumf", -1};
static const reduction_t min = {"minsi", "minui", "minimumf", 1};

const tes_builtin_t tes_tile_builtins[] = {
    {"load", emit_load, {"ref"}, TES_BUILTIN_VALUE, NULL},
    {"full", emit_full, {"type", "value"}, TES_BUILTIN_VALUE, NULL},
    {"iota", emit_iota, {"type", "axis"}, TES_BUILTIN_VALUE, NULL},
    {"broadcast", emit_broadcast, {"x", "shape"}, TES_BUILTIN_VALUE, NULL},
    {"reshape", emit_reshape, {"x", "shape"}, TES_BUILTIN_VALUE, NULL},
    {"transpose", emit_transpose, {"x", "axes?"}, TES_BUILTIN_VALUE, NULL},
    {"concat", emit_concat, {"tiles", "axis"}, TES_BUILTIN_VALUE, NULL},
    {"reduce_sum", emit_reduction, {"x", "axis?", "keepdims?"}, TES_BUILTIN_VALUE, &sum},
    {"reduce_max", emit_reduction, {"x", "axis?", "keepdims?"}, TES_BUILTIN_VALUE, &max},
    {"reduce_min", emit_reduction, {"x", "axis?", "keepdims?"}, TES_BUILTIN_VALUE, &min},
    {"cumsum", emit_cumsum, {"x", "axis?"}, TES_BUILTIN_CLAUSE, NULL},
    {"dot",
     emit_dot,
     {"a", "b", "transpose_a?", "transpose_b?", "into?"},
     TES_BUILTIN_KERNEL,
     NULL},
    {0},
};
