#include "src/symbolic/run/views.h"

#include "src/machine/core/view.h"
#include "src/symbolic/run/memory.h"
#include "src/target/tiles.h"

enum { STEPS_PER_VIEW = 2 };  // for its room

static tes_sym_dim_t whole_dim(tes_merged_t* run, tes_sym_t size, int64_t stride, int axis) {
  return (tes_sym_dim_t){size, run->no, size, run->no, stride, 1, axis};
}

// Makes the view all of a base of this shape.
static void set_base(tes_merged_t* run, tes_sym_view_t* view, const tes_view_t* layout) {
  view->rank = view->base_rank = layout->rank;
  view->joined_rows = 0;
  for (int d = 0; d < layout->rank; d++) {
    view->base_dims[d] = layout->dims[d].size;
    view->origin[d] = run->no;
    view->dims[d] =
        whole_dim(run, tes_merged_int(run, layout->dims[d].size), layout->dims[d].stride, d);
  }
}

tes_sym_view_t* tes_sym_view_copy(tes_merged_t* run, const tes_sym_view_t* view) {
  tes_merged_spend(run, STEPS_PER_VIEW);
  return tes_arena_copy(run->arena, view, sizeof *view);
}

const tes_sym_view_t* tes_sym_view_whole(tes_merged_t* run, tes_sym_memory_t* memory, int root,
                                         const tes_shape_t* shape, bool no_store) {
  tes_sym_view_t view = {.memory = memory,
                         .root = root,
                         .dtype = shape->dtype,
                         .no_store = no_store,
                         .parts = 1,
                         .is_lost = run->no,
                         .offset_doubt = run->no,
                         .size_doubt = run->no};
  tes_view_t layout;
  tes_view_whole(&layout, NULL, root, shape);
  set_base(run, &view, &layout);
  return tes_sym_view_copy(run, &view);
}

const tes_sym_view_t* tes_sym_view_choose(tes_merged_t* run, tes_sym_t condition,
                                          const tes_sym_view_t* a, const tes_sym_view_t* b) {
  if (a == b || tes_sym_is_constant(condition)) return condition->number ? a : b;
  return tes_sym_view_copy(run, &(tes_sym_view_t){.condition = condition, .arms = {a, b}});
}

void tes_sym_view_slice(tes_merged_t* run, tes_sym_view_t* view, int dim, tes_sym_t offset,
                        tes_sym_t size, int step) {
  tes_sym_table_t* t = run->table;
  tes_sym_dim_t* d = &view->dims[dim];
  if (tes_sym_is(offset, 0) && size == d->size && step == 1) return;
  tes_sym_t low = tes_sym_maximum(t, run->no, tes_sym_times(t, d->start, -1));
  tes_sym_t high = tes_sym_minimum(t, d->size, tes_sym_subtract(t, d->extent, d->start));
  if (!tes_sym_is(d->padding, 0)) {
    tes_sym_t overhang = tes_sym_subtract(t, d->size, high);
    d->padding = tes_sym_maximum(t, tes_sym_minimum(t, d->padding, overhang), run->no);
  }
  d->start = tes_sym_subtract(t, offset, low);
  d->extent = tes_sym_subtract(t, high, low);
  d->size = size;
  d->stride *= step;
  d->step = step;
  view->origin[d->axis] = tes_sym_add(t, view->origin[d->axis], offset);
}

// --- Ranges --------------------------------------------------------------------------------------

tes_sym_t tes_sym_view_is_empty(tes_merged_t* run, const tes_sym_view_t* view) {
  tes_sym_t is_empty = run->no;
  for (int d = 0; d < view->rank; d++) {
    is_empty =
        tes_sym_or(run->table, is_empty, tes_sym_at_most(run->table, view->dims[d].size, run->no));
  }
  return is_empty;
}

tes_sym_t tes_sym_view_has_negative_size(tes_merged_t* run, const tes_sym_view_t* view) {
  tes_sym_t has = run->no;
  for (int d = 0; d < view->rank; d++) {
    has = tes_sym_or(run->table, has, tes_sym_less(run->table, view->dims[d].size, run->no));
  }
  return has;
}

// Some index must be in range even with padding.
static tes_sym_t dim_fits(tes_merged_t* run, const tes_sym_dim_t* d, bool may_take_padding) {
  tes_sym_table_t* t = run->table;
  tes_sym_t last = tes_sym_add_scaled(t, d->start, tes_sym_plus(t, d->size, -1), d->step);
  if (!may_take_padding || tes_sym_is(d->padding, 0)) {
    return tes_sym_and(t, tes_sym_at_most(t, run->no, d->start), tes_sym_less(t, last, d->extent));
  }
  return tes_sym_and(t, tes_sym_is_index(t, d->start, d->extent),
                     tes_sym_less(t, last, tes_sym_add(t, d->extent, d->padding)));
}

tes_sym_t tes_sym_view_fits(tes_merged_t* run, const tes_sym_view_t* view, bool may_take_padding) {
  tes_sym_t fits = tes_sym_not(run->table, view->is_lost);
  for (int d = 0; d < view->rank; d++) {
    fits = tes_sym_and(run->table, fits, dim_fits(run, &view->dims[d], may_take_padding));
  }
  return fits;
}

tes_sym_t tes_sym_view_has(tes_merged_t* run, const tes_sym_view_t* view,
                           const tes_sym_t* indices) {
  tes_sym_t has = run->yes;
  for (int d = 0; d < view->rank; d++) {
    has =
        tes_sym_and(run->table, has, tes_sym_is_index(run->table, indices[d], view->dims[d].size));
  }
  return has;
}

tes_sym_t tes_sym_view_is_in_range(tes_merged_t* run, const tes_sym_view_t* view,
                                   const tes_sym_t* indices) {
  tes_sym_table_t* t = run->table;
  tes_sym_t is_inside = tes_sym_not(t, view->is_lost);
  for (int d = 0; d < view->rank; d++) {
    const tes_sym_dim_t* dim = &view->dims[d];
    tes_sym_t at = tes_sym_add_scaled(t, dim->start, indices[d], dim->step);
    is_inside = tes_sym_and(t, is_inside, tes_sym_is_index(t, at, dim->extent));
  }
  return is_inside;
}

// --- Elements ------------------------------------------------------------------------------------

static void static_sizes(const tes_sym_view_t* view, int64_t* out_sizes) {
  for (int d = 0; d < view->rank; d++) out_sizes[d] = view->dims[d].size->number;
}

static tes_sym_t locate_in_base(tes_merged_t* run, const tes_sym_view_t* view, tes_sym_t at,
                                tes_sym_t* out_indices) {
  tes_sym_t hit = view->below ? tes_sym_view_locate(run, view->below, at, out_indices) : run->yes;
  if (view->joined_rows) {
    tes_sym_t* row = &out_indices[view->base_rank - 2];
    *row = tes_sym_quotient(run->table, *row, tes_merged_int(run, view->joined_rows));
    return hit;
  }
  if (view->below) {
    int64_t sizes[TES_MAX_RANK];
    static_sizes(view->below, sizes);
    at = tes_index_join(run, out_indices, view->below->rank, sizes);
  }
  tes_index_split(run, at, view->base_rank, view->base_dims, out_indices);
  return hit;
}

tes_sym_t tes_sym_view_locate(tes_merged_t* run, const tes_sym_view_t* view, tes_sym_t at,
                              tes_sym_t* out_indices) {
  tes_sym_table_t* t = run->table;
  tes_sym_t in_base[TES_MAX_RANK];
  tes_sym_t hit = locate_in_base(run, view, at, in_base);
  for (int axis = 0, d = 0; axis < view->base_rank; axis++) {
    const tes_sym_dim_t* dim = d < view->rank && view->dims[d].axis == axis ? &view->dims[d] : NULL;
    tes_sym_t distance = tes_sym_subtract(t, in_base[axis], view->origin[axis]);
    if (!dim || dim->step == 0 || tes_sym_is(dim->size, 1)) {
      hit = tes_sym_and(t, hit, tes_sym_is_zero(t, distance));
      if (dim) out_indices[d++] = tes_sym_variable(t, 0, dim->size->number - 1);
      continue;
    }
    tes_sym_t step = tes_merged_int(run, dim->step);
    hit = tes_sym_and(t, hit, tes_sym_is_zero(t, tes_sym_modulo(t, distance, step)));
    out_indices[d++] = tes_sym_quotient(t, distance, step);
  }
  hit = tes_sym_and(t, hit, tes_sym_view_has(run, view, out_indices));
  return tes_sym_and(t, hit, tes_sym_view_is_in_range(run, view, out_indices));
}

tes_sym_t tes_sym_view_place(tes_merged_t* run, const tes_sym_view_t* view,
                             const tes_sym_t* indices) {
  tes_sym_table_t* t = run->table;
  tes_sym_t in_base[TES_MAX_RANK];
  memcpy((void*)in_base, (const void*)view->origin, sizeof in_base);
  for (int d = 0; d < view->rank; d++) {
    const tes_sym_dim_t* dim = &view->dims[d];
    in_base[dim->axis] = tes_sym_add_scaled(t, in_base[dim->axis], indices[d], dim->step);
  }
  if (view->joined_rows) {
    tes_sym_t* row = &in_base[view->base_rank - 2];
    *row = tes_sym_add_scaled(t, tes_sym_variable(t, 0, view->joined_rows - 1), *row,
                              view->joined_rows);
    return tes_sym_view_place(run, view->below, in_base);
  }
  tes_sym_t at = tes_index_join(run, in_base, view->base_rank, view->base_dims);
  if (!view->below) return at;
  int64_t sizes[TES_MAX_RANK];
  static_sizes(view->below, sizes);
  tes_index_split(run, at, view->below->rank, sizes, in_base);
  return tes_sym_view_place(run, view->below, in_base);
}

// --- Ops -----------------------------------------------------------------------------------------

static const tes_shape_t* result_shape(const tes_instr_t* in) { return &in->out.type->shape; }

// As src/machine/tpu/padding.c has it, for a TensorCore.
static tes_sym_t padding_up_to(tes_merged_t* run, const tes_sym_view_t* view, int dim,
                               int64_t multiple) {
  const tes_shape_t* array = &run->core->code->roots.items[view->root].shape;
  int from_end = view->rank - dim;
  bool is_tiled = from_end <= TES_MIN(array->rank, 2) && view->memory->space != TES_SPACE_SMEM;
  if (!multiple || !is_tiled || view->parts > 1) return run->no;
  int64_t whole = array->dims[array->rank - from_end];
  const tes_sym_dim_t* own = &view->dims[dim];
  if (own->stride != (from_end == 1 ? 1 : array->dims[array->rank - 1])) return own->padding;
  int64_t tile = tes_tile_extent(array, array->rank - from_end);
  int64_t padding = TES_MIN((tile - whole % tile) % tile, (multiple - whole % multiple) % multiple);
  return tes_sym_choose(run->table,
                        tes_sym_equal(run->table, own->extent, tes_merged_int(run, whole)),
                        tes_merged_int(run, padding), own->padding);
}

static void run_slice(tes_merged_t* run, const tes_instr_t* in, tes_sym_view_t* view) {
  const tes_operand_t* next_size = &in->args[1 + view->rank];
  for (int d = 0; d < view->rank; d++) {
    const tes_operand_t* dynamic = result_shape(in)->dims[d] == TES_DYNAMIC ? next_size++ : NULL;
    tes_element_t offset = tes_merged_scalar(run, &in->args[1 + d]);
    tes_element_t size =
        dynamic ? tes_merged_scalar(run, dynamic)
                : (tes_element_t){tes_merged_int(run, result_shape(in)->dims[d]), run->no};
    tes_sym_view_slice(run, view, d, offset.value, size.value, 1);
    view->offset_doubt = tes_sym_or(run->table, view->offset_doubt, offset.doubt);
    view->size_doubt = tes_sym_or(run->table, view->size_doubt, size.doubt);
    if (!dynamic) continue;
    int multiple = run->core->code->registers.items[dynamic->reg].multiple;
    view->dims[d].padding = padding_up_to(run, view, d, multiple);
  }
}

static void run_pad(tes_merged_t* run, const tes_instr_t* in, tes_sym_view_t* view) {
  for (int d = 0; d < view->rank; d++) {
    int64_t size = result_shape(in)->dims[d];
    if (size == TES_DYNAMIC || tes_sym_is(view->dims[d].size, size)) continue;
    tes_sym_view_slice(run, view, d, run->no, tes_merged_int(run, size), 1);
    view->dims[d].padding = padding_up_to(run, view, d, size);
  }
}

static void run_confine(tes_merged_t* run, const tes_instr_t* in, tes_sym_view_t* view) {
  tes_sym_table_t* t = run->table;
  tes_sym_dim_t* dim = &view->dims[in->immediate];
  tes_sym_t offset = tes_merged_scalar(run, &in->args[1]).value;
  tes_sym_t end = tes_sym_add(t, offset, tes_merged_scalar(run, &in->args[2]).value);
  tes_sym_t low = tes_sym_maximum(t, tes_sym_times(t, dim->start, -1), offset);
  tes_sym_t high = tes_sym_minimum(t, tes_sym_subtract(t, dim->extent, dim->start), end);
  dim->start = tes_sym_times(t, low, -1);
  dim->extent = tes_sym_subtract(t, high, low);
}

static void forget_range(tes_merged_t* run, tes_sym_view_t* view, int dim) {
  tes_sym_t overruns = tes_sym_not(run->table, dim_fits(run, &view->dims[dim], false));
  view->is_lost = tes_sym_or(run->table, view->is_lost, overruns);
}

static void run_squeeze(tes_merged_t* run, const tes_instr_t* in, tes_sym_view_t* view) {
  int kept = 0;
  for (int d = 0; d < view->rank; d++) {
    if (in->immediate >> d & 1) {
      forget_range(run, view, d);
    } else {
      view->dims[kept++] = view->dims[d];
    }
  }
  view->rank = kept;
}

static bool is_all_of_its_base(const tes_sym_view_t* view) {
  bool is_all = !view->joined_rows && view->rank == view->base_rank;
  for (int d = 0; is_all && d < view->rank; d++) {
    is_all = tes_sym_is(view->origin[d], 0) && tes_sym_is(view->dims[d].size, view->base_dims[d]);
  }
  return is_all;
}

// The machine's own view says whether the result is a strided box.
static void run_reshape(tes_merged_t* run, const tes_instr_t* in, tes_sym_view_t* view) {
  tes_view_t layout = {.rank = view->rank};
  bool is_static = tes_shape_is_valid(result_shape(in));
  for (int d = 0; d < view->rank; d++) {
    const tes_sym_dim_t* dim = &view->dims[d];
    is_static &= tes_sym_is_constant(dim->size);
    layout.dims[d] = (tes_view_dim_t){
        .size = dim->size->number, .stride = dim->stride, .extent = dim->size->number, .step = 1};
  }
  if (!is_static || !tes_view_reshape(&layout, result_shape(in))) {
    tes_merged_refuse(run, "the result of this reshape is no strided box of a fixed size");
    return;
  }
  if (!is_all_of_its_base(view)) view->below = tes_sym_view_copy(run, view);
  for (int d = 0; d < view->rank; d++) forget_range(run, view, d);
  set_base(run, view, &layout);
}

static void run_bitcast(tes_merged_t* run, const tes_instr_t* in, tes_sym_view_t* view) {
  tes_sym_table_t* t = run->table;
  int bits = tes_dtype_bits(result_shape(in)->dtype);
  if (bits != tes_dtype_bits(view->dtype)) {
    int joined = bits / tes_dtype_bits(view->dtype);
    tes_sym_t count = tes_merged_int(run, TES_MAX(joined, 1));
    int row = view->rank - 2;
    if (row < 0 || joined < 2 || view->parts > 1 ||
        !tes_sym_is(tes_sym_modulo(t, view->dims[row].size, count), 0)) {
      tes_merged_refuse(run, "this bitcast does not join whole rows of a buffer's own elements");
      return;
    }
    view->below = tes_sym_view_copy(run, view);
    view->parts = view->joined_rows = joined;
    view->base_rank = view->rank;
    forget_range(run, view, row);
    view->dims[row] = whole_dim(run, tes_sym_quotient(t, view->dims[row].size, count),
                                view->dims[row].stride * joined, row);
    for (int d = 0; d < view->rank; d++) {
      view->dims[d].axis = d;
      view->origin[d] = run->no;
    }
  }
  view->dtype = result_shape(in)->dtype;
  for (int d = 0; d < view->rank; d++) {
    int64_t size = result_shape(in)->dims[d];
    if (size == TES_DYNAMIC || tes_sym_is(view->dims[d].size, size)) continue;
    tes_merged_refuse(run, "this bitcast's type does not fit its view");
  }
}

static void run_annotate(tes_merged_t* run, const tes_instr_t* in, tes_sym_view_t* view) {
  (void)run;
  view->no_store |= in->immediate != 0;
}

static const tes_sym_view_t* with_doubt(tes_merged_t* run, const tes_sym_view_t* view,
                                        tes_sym_t doubt) {
  if (tes_sym_is_false(doubt)) return view;
  tes_sym_view_t* copy = tes_sym_view_copy(run, view);
  for (int i = 0; i < 2 && view->condition; i++) {
    copy->arms[i] = with_doubt(run, view->arms[i], doubt);
  }
  if (!view->condition) copy->offset_doubt = tes_sym_or(run->table, view->offset_doubt, doubt);
  return copy;
}

static const tes_sym_view_t* select_view(tes_merged_t* run, const tes_instr_t* in) {
  tes_element_t condition = tes_merged_scalar(run, &in->args[0]);
  const tes_sym_view_t* chosen = tes_sym_view_choose(
      run, tes_sym_is_zero(run->table, condition.value),
      tes_merged_operand(run, &in->args[2])->view, tes_merged_operand(run, &in->args[1])->view);
  return with_doubt(run, chosen, condition.doubt);
}

bool tes_merged_run_view_op(tes_merged_t* run, const tes_instr_t* in) {
  static void (*const changes[TES_OP_KIND_COUNT])(tes_merged_t*, const tes_instr_t*,
                                                  tes_sym_view_t*) = {
      [TES_OP_TES_SLICE] = run_slice,
      [TES_OP_TPU_MEMREF_SLICE] = run_slice,
      [TES_OP_TES_SQUEEZE] = run_squeeze,
      [TES_OP_TPU_MEMREF_SQUEEZE] = run_squeeze,
      [TES_OP_TPU_MEMREF_RESHAPE] = run_reshape,
      [TES_OP_TPU_MEMREF_BITCAST] = run_bitcast,
      [TES_OP_TPU_MEMREF_PAD] = run_pad,
      [TES_OP_TES_CONFINE] = run_confine,
      [TES_OP_TPU_ANNOTATE] = run_annotate,
  };
  if (in->out.reg == TES_NONE || !tes_operand_is_view(&in->out)) return false;
  tes_op_kind_t kind = in->opcode->kind;
  const tes_sym_view_t* result = NULL;
  if (changes[kind]) {
    tes_sym_view_t* view = tes_sym_view_copy(run, tes_merged_operand(run, &in->args[0])->view);
    changes[kind](run, in, view);
    result = view;
  } else if (kind == TES_OP_ARITH_SELECT) {
    result = select_view(run, in);
  } else if (kind == TES_OP_MEMREF_ALLOCA || kind == TES_OP_TPU_SEM_ALLOC ||
             kind == TES_OP_TPU_SEM_BARRIER) {
    int root = (int)in->immediate;
    result = tes_sym_view_whole(run, run->core->memories[root], root, result_shape(in), false);
  } else {
    return false;
  }
  tes_merged_give(run, in, (tes_datum_t){.view = result});
  return true;
}
