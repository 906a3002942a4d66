// Square brackets: slices of references and tiles, items of lists, and shapes of types.

#include "mlir-c/BuiltinAttributes.h"
#include "src/lang/emit/kernel.h"
#include "src/lang/emit/values.h"

static bool is_slice(const tes_expr_t* subscript) {
  return subscript->kind == TES_EXPR_RANGE || subscript->kind == TES_EXPR_SPAN ||
         subscript->kind == TES_EXPR_ELLIPSIS;
}

static tes_term_t size_of(tes_term_t array, int dim) {
  if (array.shape.dims[dim] != TES_DYNAMIC) return tes_term_int(array.shape.dims[dim]);
  return tes_term_scalar(array.ref.sizes[dim], TES_I32);
}

static void set_dimension(tes_box_t* box, int dim, tes_term_t offset, tes_term_t size) {
  box->offsets[dim] = offset;
  box->shape.dims[dim] = size.kind == TES_TERM_INT ? size.integer : TES_DYNAMIC;
  box->sizes[dim] = size.value;
}

static bool check_bounds(tes_emitter_t* e, tes_term_t array, const tes_box_t* box, int dim,
                         bool may_overhang) {
  bool is_fixed = box->offsets[dim].kind == TES_TERM_INT;
  long long offset = is_fixed ? box->offsets[dim].integer : 0;
  long long size = box->shape.dims[dim];
  long long limit = array.shape.dims[dim] == TES_DYNAMIC ? INT32_MAX : array.shape.dims[dim];
  if (size != TES_DYNAMIC && size < 1) {
    tes_emit_error(e, "this slice has %lld elements; it needs at least 1", size);
    return false;
  }
  long long reach = size == TES_DYNAMIC ? 0 : may_overhang ? 1 : size;
  if (offset >= 0 && offset + reach <= limit) return true;
  const char* part = box->dropped[dim]     ? tes_format(e->arena, "index %lld", offset)
                     : size == TES_DYNAMIC ? tes_format(e->arena, "a slice from %lld", offset)
                     : is_fixed            ? tes_format(e->arena, "[%lld +: %lld]", offset, size)
                                           : tes_format(e->arena, "a slice of %lld", size);
  tes_emit_error(e, "%s does not fit dimension %d of %s, whose indices are 0 to %lld", part, dim,
                 tes_shape_format(e->arena, &array.shape), limit - 1);
  return false;
}

static tes_term_t emit_bound(tes_emitter_t* e, const tes_expr_t* expr, tes_term_t fallback) {
  return expr ? tes_emit_index(e, tes_emit_expression(e, expr), "an index") : fallback;
}

static bool add_index(tes_emitter_t* e, const tes_expr_t* subscript, int dim, tes_box_t* box,
                      tes_term_t* out_indices) {
  tes_term_t index = tes_emit_expression(e, subscript);
  bool is_array = (index.kind == TES_TERM_REF || index.kind == TES_TERM_VALUE) && index.shape.rank;
  if (is_array && out_indices && dim == 0) {
    *out_indices = index;
  } else {
    index = tes_emit_index(e, index, "an index");
    box->dropped[dim] = true;
    set_dimension(box, dim, index, tes_term_int(1));
  }
  e->loc = subscript->loc;
  return !tes_term_failed(index);
}

static bool add_slice(tes_emitter_t* e, tes_term_t array, const tes_expr_t* subscript, int dim,
                      tes_box_t* box) {
  tes_term_t start = emit_bound(e, subscript->left, tes_term_int(0));
  tes_term_t size = emit_bound(e, subscript->right, size_of(array, dim));
  e->loc = subscript->loc;
  if (subscript->kind == TES_EXPR_RANGE && subscript->left) {
    size = tes_emit_index(e, tes_emit_binary(e, TES_TOKEN_MINUS, size, start), "a size");
  }
  set_dimension(box, dim, start, size);
  return !tes_term_failed(start) && !tes_term_failed(size);
}

// How many dimensions the `...` stands for, or -1 after an error.
static int count_elided(tes_emitter_t* e, tes_term_t array, tes_exprs_t subscripts) {
  size_t given = 0;
  for (size_t i = 0; i < subscripts.count; i++) {
    given += subscripts.items[i]->kind != TES_EXPR_ELLIPSIS;
  }
  if (subscripts.count > given + 1) {
    tes_emit_error(e, "'...' can stand only once among the indices");
    return -1;
  }
  if (given <= (size_t)array.shape.rank) return array.shape.rank - (int)given;
  tes_emit_error(e, "too many indices: %zu for %s, which has rank %d", given,
                 tes_term_type_name(e->arena, &array.shape), array.shape.rank);
  return -1;
}

// Given `out_indices`, the first dimension may be indexed by an array. The box then has all of it.
static const tes_box_t* emit_box(tes_emitter_t* e, tes_term_t array, tes_exprs_t subscripts,
                                 bool may_overhang, tes_term_t* out_indices) {
  tes_loc_t loc = e->loc;
  int elided = count_elided(e, array, subscripts);
  if (elided < 0 || !tes_emit_spend(e, TES_MAX_RANK)) return NULL;
  tes_box_t* box = TES_NEW(e->arena, tes_box_t);
  box->shape = array.shape;
  for (int dim = 0; dim < array.shape.rank; dim++) {
    set_dimension(box, dim, tes_term_int(0), size_of(array, dim));
  }
  bool ok = true;
  int dim = 0;
  for (size_t i = 0; i < subscripts.count; i++) {
    if (subscripts.items[i]->kind == TES_EXPR_ELLIPSIS) {
      dim += elided;
      continue;
    }
    const tes_expr_t* subscript = subscripts.items[i];
    bool is_added = is_slice(subscript) ? add_slice(e, array, subscript, dim, box)
                                        : add_index(e, subscript, dim, box, out_indices);
    ok &= is_added && check_bounds(e, array, box, dim, may_overhang);
    dim++;
  }
  e->loc = loc;
  return ok ? box : NULL;
}

const tes_box_t* tes_emit_box(tes_emitter_t* e, tes_term_t array, tes_exprs_t subscripts,
                              bool may_overhang) {
  return emit_box(e, array, subscripts, may_overhang, NULL);
}

static tes_shape_t kept_shape(const tes_box_t* box) {
  tes_shape_t shape = {.dtype = box->shape.dtype};
  for (int dim = 0; dim < box->shape.rank; dim++) {
    if (!box->dropped[dim]) shape.dims[shape.rank++] = box->shape.dims[dim];
  }
  return shape;
}

static bool is_whole(tes_term_t array, const tes_box_t* box) {
  for (int dim = 0; dim < box->shape.rank; dim++) {
    if (box->offsets[dim].kind != TES_TERM_INT || box->offsets[dim].integer != 0) return false;
    if (box->shape.dims[dim] == TES_DYNAMIC) return false;
  }
  return tes_shape_equal(&array.shape, &box->shape);
}

tes_term_t tes_emit_squeeze(tes_emitter_t* e, tes_term_t ref, const tes_box_t* box) {
  MlirValue* sizes = TES_NEW_ARRAY(e->arena, MlirValue, TES_MAX_RANK);
  for (int dim = 0, kept = 0; dim < box->shape.rank; dim++) {
    if (!box->dropped[dim]) sizes[kept++] = box->sizes[dim];
  }
  ref.ref.sizes = sizes;
  ref.shape = kept_shape(box);
  if (ref.shape.rank == box->shape.rank) return ref;
  MlirValue whole = tes_emit_ref(e, ref);
  ref.value = tes_build_value(tes_emit_builder(e), TES_OP_TES_SQUEEZE,
                              tes_memref_type(e->ir, &ref.shape, ref.space), TES_VALUES(whole));
  return ref;
}

// Where the target clips an access at the end of the array.
static bool is_clipped(const tes_emitter_t* e, tes_term_t ref) {
  if (tes_emit_in_clause(e)) return false;
  bool is_off_chip = ref.space == TES_SPACE_ANY || ref.space == TES_SPACE_HBM;
  return ref.space == TES_SPACE_GLOBAL || (is_off_chip && e->kernel->in_parallel);
}

static tes_term_t emit_view(tes_emitter_t* e, tes_term_t ref, tes_exprs_t subscripts,
                            tes_term_t* out_indices) {
  if (!tes_emit_in_kernel(e, "a slice")) return TES_ERROR_TERM;
  const tes_box_t* box = emit_box(e, ref, subscripts, is_clipped(e, ref), out_indices);
  if (!box) return TES_ERROR_TERM;
  if (is_whole(ref, box)) return tes_emit_squeeze(e, ref, box);
  MlirValue operands[1 + (2 * TES_MAX_RANK)] = {tes_emit_ref(e, ref)};
  size_t count = 1;
  for (int dim = 0; dim < box->shape.rank; dim++) {
    operands[count++] = tes_emit_i32(e, box->offsets[dim], "an index");
  }
  for (int dim = 0; dim < box->shape.rank; dim++) {
    if (box->shape.dims[dim] == TES_DYNAMIC) operands[count++] = box->sizes[dim];
  }
  ref.value = tes_build_value(tes_emit_builder(e), TES_OP_TES_SLICE,
                              tes_memref_type(e->ir, &box->shape, ref.space),
                              (tes_values_t){operands, count});
  return tes_emit_squeeze(e, ref, box);
}

tes_term_t tes_emit_view(tes_emitter_t* e, tes_term_t ref, tes_exprs_t subscripts) {
  return emit_view(e, ref, subscripts, NULL);
}

static tes_term_t pick_rows(tes_emitter_t* e, tes_term_t array, tes_term_t indices) {
  if (!tes_emit_on_vector_subcore(e)) {
    return tes_emit_error(e, "only a kernel 'on vector_subcore' can index by %s",
                          tes_term_describe(e->arena, indices));
  }
  if (indices.shape.dtype != TES_I32 || indices.shape.rank != 1 ||
      indices.shape.dims[0] == TES_DYNAMIC) {
    return tes_emit_mismatch(e, "an array of indices", "i32[n], for a constant n", indices);
  }
  if (indices.kind == TES_TERM_REF && indices.space != TES_SPACE_VMEM) {
    return tes_emit_error(e, "the indices '%s' are in %s; copy them to VMEM first",
                          indices.ref.name, tes_space_word(indices.space));
  }
  if (array.space != TES_SPACE_ANY && array.space != TES_SPACE_HBM &&
      array.space != TES_SPACE_VMEM_SHARED) {
    return tes_emit_error(e, "'%s' is in %s; an array of indices picks rows of HBM or VMEM_SHARED",
                          array.ref.name, tes_space_word(array.space));
  }
  tes_term_t* parts = TES_NEW_ARRAY(e->arena, tes_term_t, 2);
  parts[0] = array;
  parts[1] = indices;
  tes_term_t rows = {TES_TERM_INDEXED, array.space, array.shape, .indexed = {parts, parts + 1}};
  rows.shape.dims[0] = indices.shape.dims[0];
  return rows;
}

static MlirAttribute integer_array(tes_emitter_t* e, const int64_t* values, int count) {
  MlirAttribute items[TES_MAX_RANK];
  for (int i = 0; i < count; i++) items[i] = tes_i64_attribute(e->ir, values[i]);
  return mlirArrayAttrGet(e->ir->context, count, items);
}

// A clause's translation makes no difference between a tile and a reference.
static tes_term_t slice_tile_of_clause(tes_emitter_t* e, tes_term_t tile, const tes_box_t* box) {
  if (!tes_emit_check_tile(e, &box->shape)) return TES_ERROR_TERM;
  MlirValue operands[1 + TES_MAX_RANK] = {tile.value};
  for (int dim = 0; dim < box->shape.rank; dim++) {
    operands[1 + dim] = tes_emit_i32(e, box->offsets[dim], "an index");
  }
  return tes_emit_op(
      e, box->shape,
      (tes_op_t){TES_OP_TES_SLICE, .operands = {operands, 1 + (size_t)box->shape.rank}});
}

static tes_term_t slice_tile_of_kernel(tes_emitter_t* e, tes_term_t tile, const tes_box_t* box) {
  int rank = tile.shape.rank;
  int64_t offsets[TES_MAX_RANK] = {0};
  int64_t strides[TES_MAX_RANK] = {0};
  for (int dim = 0; dim < rank; dim++) {
    if (box->offsets[dim].kind != TES_TERM_INT || box->shape.dims[dim] == TES_DYNAMIC) {
      return tes_emit_error(e, "a tile takes constant indices only; slice the reference instead");
    }
    offsets[dim] = box->offsets[dim].integer;
    strides[dim] = 1;
  }
  if (is_whole(tile, box)) return tile;
  return tes_emit_op(
      e, box->shape,
      (tes_op_t){TES_OP_VECTOR_EXTRACT_STRIDED_SLICE, .operands = TES_VALUES(tile.value),
                 .attributes = TES_ATTRIBUTES({"offsets", integer_array(e, offsets, rank)},
                                              {"sizes", integer_array(e, box->shape.dims, rank)},
                                              {"strides", integer_array(e, strides, rank)})});
}

// Cuts the box out, and then drops the dimensions that were indexed. With none left, the result is
// a scalar.
static tes_term_t slice_tile(tes_emitter_t* e, tes_term_t tile, tes_exprs_t subscripts) {
  const tes_box_t* box = tes_emit_box(e, tile, subscripts, false);
  if (!box) return TES_ERROR_TERM;
  int rank = tile.shape.rank;
  tile = (tes_emit_in_clause(e) ? slice_tile_of_clause : slice_tile_of_kernel)(e, tile, box);
  if (tes_term_failed(tile)) return tile;
  tes_shape_t kept = kept_shape(box);
  return kept.rank == 0 && rank > 0 ? tes_emit_only_element(e, tile)
                                    : tes_emit_reshape(e, tile, kept);
}

tes_term_t tes_emit_only_element(tes_emitter_t* e, tes_term_t tile) {
  const int64_t zeros[TES_MAX_RANK] = {0};
  MlirAttribute position = tes_i64_array_attribute(e->ir, zeros, (size_t)tile.shape.rank);
  return tes_emit_op(e, (tes_shape_t){.dtype = tile.shape.dtype},
                     (tes_op_t){TES_OP_VECTOR_EXTRACT, .operands = TES_VALUES(tile.value),
                                .attributes = TES_ATTRIBUTES({"static_position", position})});
}

static tes_term_t index_list(tes_emitter_t* e, tes_term_t list, tes_exprs_t subscripts) {
  if (subscripts.count != 1 || is_slice(subscripts.items[0])) {
    return tes_emit_error(e, "a list takes one index");
  }
  tes_term_t index = tes_emit_expression(e, subscripts.items[0]);
  if (index.kind != TES_TERM_INT) {
    return tes_emit_mismatch(e, "an index into a list", "a constant integer", index);
  }
  if (index.integer >= 0 && (size_t)index.integer < list.list.count) {
    return list.list.items[index.integer];
  }
  return tes_emit_error(e, "index %lld is outside a list of %zu", (long long)index.integer,
                        list.list.count);
}

bool tes_emit_append_dims(tes_emitter_t* e, tes_shape_t* shape, tes_term_t dims) {
  if (dims.kind == TES_TERM_LIST) {
    bool ok = tes_emit_spend(e, dims.list.weight);
    for (size_t i = 0; ok && i < dims.list.count; i++) {
      ok = tes_emit_append_dims(e, shape, dims.list.items[i]);
    }
    return ok;
  }
  if (dims.kind != TES_TERM_INT || dims.integer < 1 || dims.integer > INT32_MAX) {
    tes_emit_mismatch(e, "a dimension", "a constant from 1 to 2147483647", dims);
    return false;
  }
  if (shape->rank == TES_MAX_RANK) {
    tes_emit_error(e, "an array's rank is over the limit of %d", TES_MAX_RANK);
    return false;
  }
  shape->dims[shape->rank++] = dims.integer;
  if (tes_shape_is_valid(shape)) return true;
  tes_emit_error(e, "%s is over the limit of 2^48 elements", tes_shape_format(e->arena, shape));
  return false;
}

static tes_term_t shape_type(tes_emitter_t* e, tes_term_t type, tes_exprs_t dims) {
  for (size_t i = 0; i < dims.count; i++) {
    if (!tes_emit_append_dims(e, &type.shape, tes_emit_expression(e, dims.items[i]))) {
      return TES_ERROR_TERM;
    }
  }
  return type;
}

tes_term_t tes_emit_subscript(tes_emitter_t* e, tes_term_t base, tes_exprs_t subscripts) {
  if (base.kind == TES_TERM_LIST) return index_list(e, base, subscripts);
  if (base.kind == TES_TERM_VALUE) return slice_tile(e, base, subscripts);
  if (base.kind == TES_TERM_TYPE && base.shape.rank == 0) return shape_type(e, base, subscripts);
  if (base.kind != TES_TERM_REF) {
    return tes_emit_mismatch(e, "what stands before '['", "an array, a list or an element type",
                             base);
  }
  tes_term_t indices = TES_NO_TERM;
  tes_term_t view = emit_view(e, base, subscripts, &indices);
  if (!tes_term_failed(view) && indices.kind != TES_TERM_NONE) return pick_rows(e, view, indices);
  bool is_element = view.shape.rank == 0 && !tes_is_sync_type(view.shape.dtype);
  return is_element ? tes_emit_read(e, view, "an element") : view;
}
