#include "src/machine/core/view.h"

// Offsets of views that are out of range may overflow. They wrap, and are never used.
static int64_t wrapping_multiply_add(int64_t a, int64_t b, int64_t addend) {
  return (int64_t)((uint64_t)a * (uint64_t)b + (uint64_t)addend);
}

static tes_view_dim_t whole_dim(int64_t size, int64_t stride) {
  return (tes_view_dim_t){.size = size, .stride = stride, .extent = size, .step = 1};
}

static bool is_in_range(const tes_view_dim_t* dim) {
  if (dim->size <= 0) return dim->size == 0;
  return dim->start >= 0 && dim->start + (dim->size - 1) * dim->step < dim->extent;
}

void tes_view_whole(tes_view_t* view, tes_memory_t* memory, int root, const tes_shape_t* shape) {
  *view = (tes_view_t){.memory = memory,
                       .root = root,
                       .rank = shape->rank,
                       .dtype = shape->dtype,
                       .parts = 1,
                       .split = 1};
  int64_t stride = 1;
  for (int d = shape->rank - 1; d >= 0; d--) {
    view->dims[d] = whole_dim(shape->dims[d], stride);
    stride *= shape->dims[d];
  }
}

void tes_view_narrow(tes_view_t* view, int dim, int64_t offset, int64_t size) {
  tes_view_dim_t* d = &view->dims[dim];
  view->offset = wrapping_multiply_add(offset, d->stride, view->offset);
  d->start += offset * d->step;
  d->size = size;
}

void tes_view_slice(tes_view_t* view, int dim, int64_t offset, int64_t size, int step) {
  tes_view_dim_t* d = &view->dims[dim];
  int64_t low = TES_MAX(0, -d->start);
  int64_t high = TES_MIN(d->size, d->extent - d->start);
  if (high > low || is_in_range(d)) {
    d->padding = (int32_t)TES_MAX(TES_MIN(d->padding, d->size - high), 0);
    d->before += d->start + low;
    d->after += d->extent - (d->start + high);
    d->start = -low;
    d->extent = high - low;
  } else if (!view->lost.size) {
    view->lost = *d;
  }
  tes_view_narrow(view, dim, offset, size);
  d->stride = wrapping_multiply_add(d->stride, step, 0);
  d->step = step;
}

// How many of a dimension's indices come before the position `limit`.
static int64_t count_below(const tes_view_dim_t* dim, int64_t limit) {
  if (dim->size <= 0 || limit <= dim->start) return 0;
  if (dim->step == 0) return dim->size;
  return TES_MIN((limit - dim->start + dim->step - 1) / dim->step, dim->size);
}

// Gives the number of a dimension's indices that lie inside, from `out_first` on.
static int64_t count_inside(const tes_view_dim_t* dim, tes_clip_t how, int64_t* out_first) {
  bool is_wide = how == TES_CLIP_TO_ARRAY;
  *out_first = count_below(dim, is_wide ? -dim->before : 0);
  return TES_MAX(count_below(dim, dim->extent + (is_wide ? dim->after : 0)) - *out_first, 0);
}

static void forget_range(tes_view_t* view, int dim) {
  tes_view_dim_t* d = &view->dims[dim];
  if (!is_in_range(d)) {
    if (!view->lost.size) view->lost = *d;
    int64_t first;
    int64_t inside = count_inside(d, TES_CLIP_TO_ARRAY, &first);
    tes_lost_t where = inside == d->size ? TES_LOST_IN_ARRAY
                       : inside          ? TES_LOST_PARTLY_OUTSIDE
                                         : TES_LOST_OUTSIDE;
    view->where_lost = TES_MAX(view->where_lost, where);
  }
  *d = whole_dim(d->size, d->stride);
}

void tes_view_squeeze(tes_view_t* view, unsigned dropped) {
  int kept = 0;
  for (int d = 0; d < view->rank; d++) {
    if (dropped >> d & 1) {
      forget_range(view, d);
    } else {
      view->dims[kept++] = view->dims[d];
    }
  }
  view->rank = kept;
}

// Works from the minor end. `left` elements, `stride` apart, are there to be dealt out.
bool tes_view_reshape(tes_view_t* view, const tes_shape_t* shape) {
  if (tes_view_elements(view) != tes_shape_elements(shape)) return false;
  for (int d = 0; d < view->rank; d++) forget_range(view, d);
  tes_view_dim_t dims[TES_MAX_RANK];
  int next = view->rank - 1;
  int64_t left = tes_view_elements(view) ? 1 : 0;
  int64_t stride = 1;
  for (int d = shape->rank - 1; d >= 0; d--) {
    int64_t size = shape->dims[d];
    while (left && left % size != 0) {
      const tes_view_dim_t* from = &view->dims[next--];
      if (from->size == 1) continue;
      if (left == 1) stride = from->stride;
      if (from->stride != stride * left) return false;
      left *= from->size;
    }
    dims[d] = whole_dim(size, stride);
    stride *= size;
    if (left) left /= size;
  }
  view->rank = shape->rank;
  memcpy(view->dims, dims, sizeof *dims * (size_t)shape->rank);
  return true;
}

bool tes_view_join(tes_view_t* view) {
  int64_t pitch = view->pitch;
  int64_t group = pitch * view->split;
  if (view->split == 1) return true;
  if (view->offset % group >= pitch) return false;
  tes_view_t joined = *view;
  int64_t reach = view->offset % group;
  int row_dims = 0;
  for (int d = 0; d < view->rank; d++) {
    tes_view_dim_t* dim = &joined.dims[d];
    forget_range(&joined, d);
    if (dim->stride == pitch && dim->size % view->split == 0) {
      *dim = whole_dim(dim->size / view->split, pitch);
      row_dims++;
    } else if (dim->stride % group == 0) {
      dim->stride /= view->split;
    } else {
      reach += (dim->size - 1) * dim->stride;
    }
  }
  if (row_dims != 1 || reach >= pitch) return false;
  joined.offset = view->offset / group * pitch + view->offset % group;
  joined.split = 1;
  joined.dtype = view->memory->shape.dtype;
  *view = joined;
  return true;
}

static bool separate_parts(tes_view_t* view, tes_view_dim_t* rows) {
  if (view->parts == 1) return true;
  if (rows->size > 1 && rows->stride != view->parts * view->pitch) return false;
  *rows = whole_dim(rows->size * view->parts, view->pitch);
  view->parts = 1;
  return true;
}

static bool split_rows(tes_view_t* view, tes_view_dim_t* rows, int split) {
  const tes_view_dim_t* columns = rows + 1;
  int64_t pitch = rows->stride;
  if (pitch <= 0 || view->offset % pitch + (columns->size - 1) * columns->stride >= pitch) {
    return false;
  }
  for (tes_view_dim_t* outer = view->dims; outer < rows; outer++) {
    if (outer->size > 1 && outer->stride % pitch != 0) return false;
    outer->stride *= split;
  }
  view->offset = wrapping_multiply_add(view->offset / pitch, pitch * split, view->offset % pitch);
  *rows = whole_dim(rows->size * split, pitch);
  view->pitch = pitch;
  view->split = split;
  return true;
}

bool tes_view_bitcast(tes_view_t* view, tes_dtype_t dtype) {
  int bits = tes_dtype_bits(dtype);
  if (bits != tes_dtype_bits(view->dtype)) {
    if (view->rank < 2 || !tes_view_join(view)) return false;
    forget_range(view, view->rank - 2);
    tes_view_dim_t* rows = &view->dims[view->rank - 2];
    if (!separate_parts(view, rows)) return false;
    int own_bits = view->memory->bits;
    if (bits < own_bits && !split_rows(view, rows, own_bits / bits)) return false;
    if (bits > own_bits) {
      view->parts = bits / own_bits;
      view->pitch = rows->stride;
      if (rows->size % view->parts != 0) return false;
      *rows = whole_dim(rows->size / view->parts, rows->stride * view->parts);
    }
  }
  view->dtype = dtype;
  return true;
}

int64_t tes_view_elements(const tes_view_t* view) {
  const int64_t most = INT64_C(1) << 56;
  int64_t elements = 1;
  for (int d = 0; d < view->rank; d++) {
    if (view->dims[d].size <= 0) return 0;
    if (__builtin_mul_overflow(elements, view->dims[d].size, &elements)) elements = most;
  }
  return TES_MIN(elements, most);
}

int64_t tes_view_bytes(const tes_view_t* view) {
  return (tes_view_elements(view) * tes_dtype_bits(view->dtype) + 7) / 8;
}

tes_shape_t tes_view_shape(const tes_view_t* view) {
  tes_shape_t shape = {.dtype = view->dtype, .rank = view->rank};
  for (int d = 0; d < view->rank; d++) shape.dims[d] = view->dims[d].size;
  return shape;
}

const tes_view_dim_t* tes_view_overrun(const tes_view_t* view) {
  if (view->lost.size) return &view->lost;
  for (int d = 0; d < view->rank; d++) {
    if (!is_in_range(&view->dims[d])) return &view->dims[d];
  }
  return NULL;
}

// A view of rank 0 gains a dimension, so that it can be empty.
static void make_empty(tes_view_t* view) {
  view->rank = TES_MAX(view->rank, 1);
  view->dims[0] = whole_dim(0, 1);
}

bool tes_view_clip(tes_view_t* view, tes_view_t* twin, tes_clip_t how) {
  bool is_poisoned = view->offset_poison || view->size_poison;
  bool is_astray =
      how == TES_CLIP_TO_RANGE ? view->lost.size != 0 : view->where_lost != TES_LOST_IN_ARRAY;
  if (is_poisoned || is_astray) {
    make_empty(view);
    make_empty(twin);
    return !is_poisoned && view->where_lost != TES_LOST_PARTLY_OUTSIDE;
  }
  for (int d = 0; d < view->rank; d++) {
    int64_t first;
    int64_t size = count_inside(&view->dims[d], how, &first);
    tes_view_narrow(view, d, first, size);
    tes_view_narrow(twin, d, first, size);
  }
  return true;
}

tes_runs_t tes_runs_begin(const tes_view_t* view, int64_t longest) {
  tes_runs_t runs;  // `outer` is filled only as far as it is used
  runs.at = view->offset;
  runs.length = runs.stride = runs.left = 1;
  runs.done = runs.rank = 0;
  for (int d = view->rank - 1; d >= 0; d--) {
    const tes_view_dim_t* dim = &view->dims[d];
    if (dim->size <= 0) runs.left = 0;
    if (dim->size <= 1) continue;
    if (runs.length == 1) {
      runs.length = dim->size;
      runs.stride = dim->stride;
    } else if (runs.rank == 0 && dim->stride == runs.length * runs.stride &&
               runs.length * dim->size <= longest) {
      runs.length *= dim->size;
    } else {
      runs.outer[runs.rank].index = 0;
      runs.outer[runs.rank].size = dim->size;
      runs.outer[runs.rank++].stride = dim->stride;
      runs.left *= dim->size;
    }
  }
  return runs;
}
