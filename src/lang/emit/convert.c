// Loads, constants, broadcasts and casts.

#include <math.h>

#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"
#include "src/lang/syntax/limits.h"

static const char* name_of(tes_emitter_t* e, const tes_shape_t* shape) {
  return tes_term_type_name(e->arena, shape);
}

bool tes_emit_check_tile(tes_emitter_t* e, const tes_shape_t* shape) {
  if (tes_is_sync_type(shape->dtype)) {
    tes_emit_error(e, "a %s is not a number, so it cannot be read, written or computed with",
                   tes_dtype_name(shape->dtype));
    return false;
  }
  for (int i = 0; i < shape->rank; i++) {
    if (shape->dims[i] != TES_DYNAMIC) continue;
    tes_emit_error(e,
                   "dimension %d of this slice has a run-time size, which only a copy can take; "
                   "write [start +: SIZE] with a constant size",
                   i);
    return false;
  }
  if (tes_shape_is_valid(shape) && tes_shape_elements(shape) <= TES_LIMIT_TILE_ELEMENTS) {
    return true;
  }
  tes_emit_error(e, "a tile %s is over the limit of %d elements; work on slices", name_of(e, shape),
                 TES_LIMIT_TILE_ELEMENTS);
  return false;
}

tes_term_t tes_emit_read(tes_emitter_t* e, tes_term_t term, const char* what) {
  if (term.kind == TES_TERM_VALUE || tes_term_is_constant_number(term)) return term;
  if (term.kind != TES_TERM_REF) return tes_emit_mismatch(e, what, "a number or a tile", term);
  if (!tes_emit_in_kernel(e, "reading an array") || !tes_emit_check_tile(e, &term.shape)) {
    return TES_ERROR_TERM;
  }
  MlirValue ref = tes_emit_ref(e, term);
  return tes_emit_op(e, term.shape, (tes_op_t){TES_OP_TES_LOAD, .operands = TES_VALUES(ref)});
}

tes_term_t tes_emit_runtime(tes_emitter_t* e, tes_term_t term, const char* what) {
  term = tes_emit_read(e, term, what);
  return tes_emit_coerce(e, term, tes_term_shape(term), what);
}

static bool check_range(tes_emitter_t* e, int64_t value, tes_dtype_t dtype) {
  if (value >= tes_integer_min(dtype) && value <= tes_integer_max(dtype)) return true;
  tes_emit_error(e, "%lld does not fit in %s, which holds %lld to %lld", (long long)value,
                 tes_dtype_name(dtype), (long long)tes_integer_min(dtype),
                 (long long)tes_integer_max(dtype));
  return false;
}

static bool adapts(tes_term_t constant, tes_dtype_t dtype) {
  if (constant.kind == TES_TERM_BOOL) return dtype == TES_BOOL;
  return tes_dtype_is_float(dtype) || (constant.kind == TES_TERM_INT && dtype != TES_BOOL);
}

static tes_term_t splat(tes_emitter_t* e, tes_term_t constant, tes_shape_t shape) {
  if (!tes_emit_in_kernel(e, tes_format(e->arena, "a value of type %s", name_of(e, &shape)))) {
    return TES_ERROR_TERM;
  }
  MlirType type = tes_emit_type(e, &shape);
  if (tes_dtype_is_float(shape.dtype)) {
    double rounded =
        tes_float_decode(shape.dtype, tes_float_encode(shape.dtype, tes_term_real(constant)));
    if (isnan(tes_term_real(constant)) && shape.dtype == TES_F4E2M1FN) {
      return tes_emit_error(e, "%s has no NaN", tes_dtype_name(shape.dtype));
    }
    return tes_term_value(tes_build_float(tes_emit_builder(e), type, rounded), shape);
  }
  int64_t value = constant.integer;
  if (!check_range(e, value, shape.dtype)) return TES_ERROR_TERM;
  int bits = tes_dtype_bits(shape.dtype);
  if (bits > 1 && value >= INT64_C(1) << (bits - 1)) value -= INT64_C(1) << bits;  // IR is signless
  return tes_term_value(tes_build_int(tes_emit_builder(e), type, value), shape);
}

// Aligned at the last dimension, as in NumPy.
static int64_t dim_from_end(const tes_shape_t* shape, int i) {
  return i < shape->rank ? shape->dims[shape->rank - 1 - i] : 1;
}

static bool broadcast_shapes(const tes_shape_t* a, const tes_shape_t* b, tes_shape_t* out_shape) {
  *out_shape = (tes_shape_t){.dtype = a->dtype, .rank = TES_MAX(a->rank, b->rank)};
  for (int i = 0; i < out_shape->rank; i++) {
    int64_t x = dim_from_end(a, i);
    int64_t y = dim_from_end(b, i);
    if (x != y && x != 1 && y != 1) return false;
    out_shape->dims[out_shape->rank - 1 - i] = TES_MAX(x, y);
  }
  return true;
}

tes_term_t tes_emit_reshape(tes_emitter_t* e, tes_term_t tile, tes_shape_t shape) {
  if (tes_shape_equal(&tile.shape, &shape)) return tile;
  return tes_emit_op(e, shape,
                     (tes_op_t){TES_OP_VECTOR_SHAPE_CAST, .operands = TES_VALUES(tile.value)});
}

static tes_term_t broadcast(tes_emitter_t* e, tes_term_t term, tes_shape_t shape) {
  if (term.shape.rank > 0) {
    tes_shape_t padded = shape;
    for (int i = 0; i < shape.rank; i++) {
      padded.dims[shape.rank - 1 - i] = dim_from_end(&term.shape, i);
    }
    term = tes_emit_reshape(e, term, padded);
  }
  if (tes_shape_equal(&term.shape, &shape)) return term;
  return tes_emit_op(e, shape,
                     (tes_op_t){TES_OP_VECTOR_BROADCAST, .operands = TES_VALUES(term.value)});
}

tes_term_t tes_emit_coerce(tes_emitter_t* e, tes_term_t term, tes_shape_t shape, const char* what) {
  term = tes_emit_read(e, term, what);
  if (tes_term_failed(term) || !tes_emit_check_tile(e, &shape)) return TES_ERROR_TERM;
  if (term.kind == TES_TERM_VALUE ? term.shape.dtype != shape.dtype : !adapts(term, shape.dtype)) {
    const char* dtype = tes_dtype_name(shape.dtype);
    return tes_emit_error(e, "%s must have type %s, but is %s; convert it with %s(...)", what,
                          dtype, tes_term_describe(e->arena, term), dtype);
  }
  if (term.kind != TES_TERM_VALUE) return splat(e, term, shape);
  tes_shape_t common;
  if (!broadcast_shapes(&term.shape, &shape, &common) || !tes_shape_equal(&common, &shape)) {
    return tes_emit_error(e, "%s is %s, which does not broadcast to %s", what,
                          name_of(e, &term.shape), name_of(e, &shape));
  }
  return broadcast(e, term, shape);
}

bool tes_emit_unify(tes_emitter_t* e, tes_term_t a, tes_term_t b, const char* what,
                    tes_shape_t* out_shape) {
  if (tes_term_failed(a) || tes_term_failed(b)) return false;
  tes_shape_t x = tes_term_shape(a);
  tes_shape_t y = tes_term_shape(b);
  if (a.kind != TES_TERM_VALUE && adapts(a, y.dtype)) x.dtype = y.dtype;
  if (b.kind != TES_TERM_VALUE && adapts(b, x.dtype)) y.dtype = x.dtype;
  if (x.dtype != y.dtype) {
    tes_emit_error(e,
                   "%s needs operands of one type, but has %s and %s; convert one, as in %s(...)",
                   what, tes_term_describe(e->arena, a), tes_term_describe(e->arena, b),
                   tes_dtype_name(tes_dtype_is_float(y.dtype) ? y.dtype : x.dtype));
    return false;
  }
  if (broadcast_shapes(&x, &y, out_shape)) return tes_emit_check_tile(e, out_shape);
  tes_emit_error(e, "%s cannot broadcast %s with %s: from the last, sizes must be equal or 1", what,
                 name_of(e, &x), name_of(e, &y));
  return false;
}

static bool is_scalar_of(tes_term_t term, tes_dtype_t dtype) {
  return term.kind == TES_TERM_VALUE && term.shape.rank == 0 && term.shape.dtype == dtype;
}

tes_term_t tes_emit_index(tes_emitter_t* e, tes_term_t term, const char* what) {
  if (is_scalar_of(term, TES_I32)) return term;
  if (term.kind != TES_TERM_INT) return tes_emit_mismatch(e, what, "an integer or an i32", term);
  return check_range(e, term.integer, TES_I32) ? term : TES_ERROR_TERM;
}

MlirValue tes_emit_i32(tes_emitter_t* e, tes_term_t term, const char* what) {
  term = tes_emit_index(e, term, what);
  if (term.kind == TES_TERM_VALUE) return term.value;
  return tes_build_i32(tes_emit_builder(e), term.integer);
}

tes_term_t tes_emit_condition(tes_emitter_t* e, tes_term_t term, const char* what) {
  if (term.kind == TES_TERM_BOOL || is_scalar_of(term, TES_BOOL)) return term;
  if (term.kind == TES_TERM_VALUE && term.shape.dtype == TES_BOOL) {
    return tes_emit_error(e, "%s must be one boolean, not a tile %s; masks go with where, & and |",
                          what, name_of(e, &term.shape));
  }
  return tes_emit_mismatch(e, what, "a boolean", term);
}

static tes_term_t cast_step(tes_emitter_t* e, tes_op_kind_t op, tes_term_t term,
                            tes_dtype_t dtype) {
  if (term.shape.dtype == dtype) return term;
  tes_shape_t shape = term.shape;
  shape.dtype = dtype;
  return tes_emit_op(e, shape, (tes_op_t){op, .operands = TES_VALUES(term.value)});
}

static bool is_signed(tes_dtype_t dtype) { return tes_dtype_info(dtype)->kind == TES_KIND_SIGNED; }

static tes_term_t resize_integer(tes_emitter_t* e, tes_term_t term, tes_dtype_t dtype) {
  int from = tes_dtype_bits(term.shape.dtype);
  if (from == tes_dtype_bits(dtype)) term.shape.dtype = dtype;
  if (from > tes_dtype_bits(dtype)) return cast_step(e, TES_OP_ARITH_TRUNCI, term, dtype);
  return cast_step(e, is_signed(term.shape.dtype) ? TES_OP_ARITH_EXTSI : TES_OP_ARITH_EXTUI, term,
                   dtype);
}

// Chips convert between 32-bit types and the narrower ones of the same kind, so casts go that way.
static tes_term_t cast_value(tes_emitter_t* e, tes_term_t term, tes_dtype_t dtype) {
  if (term.shape.dtype == dtype) return term;
  if (dtype == TES_BOOL) return tes_emit_binary(e, TES_TOKEN_NOT_EQUAL, term, tes_term_int(0));
  if (tes_dtype_is_float(term.shape.dtype)) {
    term = cast_step(e, TES_OP_ARITH_EXTF, term, TES_F32);
    if (dtype == TES_U32) return cast_step(e, TES_OP_ARITH_FPTOUI, term, TES_U32);
    if (!tes_dtype_is_float(dtype)) term = cast_step(e, TES_OP_ARITH_FPTOSI, term, TES_I32);
  } else if (tes_dtype_is_float(dtype)) {
    term = term.shape.dtype == TES_U32
               ? cast_step(e, TES_OP_ARITH_UITOFP, term, TES_F32)
               : cast_step(e, TES_OP_ARITH_SITOFP, resize_integer(e, term, TES_I32), TES_F32);
  }
  if (tes_dtype_is_float(dtype)) return cast_step(e, TES_OP_ARITH_TRUNCF, term, dtype);
  return resize_integer(e, resize_integer(e, term, TES_I32), dtype);
}

// It stays a constant if `dtype` is the one that such a constant has on its own.
static tes_term_t cast_constant(tes_emitter_t* e, tes_term_t term, tes_dtype_t dtype) {
  double real = tes_term_real(term);
  if (dtype == TES_BOOL) return tes_term_bool(real != 0);
  if (dtype == TES_F32) {
    return tes_term_float(tes_float_decode(dtype, tes_float_encode(dtype, real)));
  }
  if (tes_dtype_is_float(dtype)) return splat(e, term, (tes_shape_t){.dtype = dtype});
  if (term.kind == TES_TERM_FLOAT && !(fabs(real) < 0x1p62)) {
    return tes_emit_error(e, "%g does not fit in %s", real, tes_dtype_name(dtype));
  }
  term = tes_term_int(term.kind == TES_TERM_FLOAT ? (int64_t)real : term.integer);
  if (dtype == TES_I32) return tes_emit_index(e, term, "it");
  return splat(e, term, (tes_shape_t){.dtype = dtype});
}

tes_term_t tes_emit_cast(tes_emitter_t* e, tes_term_t term, tes_dtype_t dtype) {
  term = tes_emit_read(e, term, "the operand of a conversion");
  if (tes_term_failed(term) || !tes_emit_check_tile(e, &(tes_shape_t){.dtype = dtype})) {
    return TES_ERROR_TERM;
  }
  return term.kind == TES_TERM_VALUE ? cast_value(e, term, dtype) : cast_constant(e, term, dtype);
}
