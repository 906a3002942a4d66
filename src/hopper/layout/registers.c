// Layouts are inferred in four steps.
//
// 1. Axes that meet in a vector form a family, which shares one way of spreading over the threads.
// 2. Each wgmma makes rows and columns of its axes. Then each vector makes its last free axis the
//    column and the one before it the row. If a vector gets two of either, transposes are untied
//    and everything is tried once more.
// 3. Each family is measured: its rows, the divisor of its columns, and its narrowest element.
// 4. A family that meets a wgmma takes the fragment layout, and any other the widest accesses that
//    those measures allow.

#include "src/hopper/layout/registers.h"

#include <inttypes.h>

#include "src/base/integers.h"
#include "src/hopper/layout/view.h"

enum { MAX_REGISTERS = 255, WIDEST_ACCESS = 16, LONGEST_RUN = 8 };

// Each element of each vector becomes code, and LLVM and ptxas slow down faster than it grows.
enum { MAX_THREAD_ELEMENTS = 50000 };

// An axis, and at the root of a family of axes that meet in some vector, what they have in common.
typedef struct {
  bool decided;
  tes_hopper_axis_kind_t kind;
  int family;
  bool meets_wgmma;
  int64_t rows;
  int64_t columns;
  int64_t column_divisor;
  int narrowest_bytes;
} axis_t;

typedef struct {
  tes_ir_t* ir;
  tes_hopper_axes_t axes;
  axis_t* facts;
  MlirOperation* conflict;  // where an axis would have to be both a row and a column
} inference_t;

static const tes_hopper_spread_t whole = {.run = 1, .period = 1, .slots = 1, .stride = 1};

static MlirOperation origin(MlirValue value) {
  return mlirValueIsABlockArgument(value)
             ? mlirBlockGetParentOperation(mlirBlockArgumentGetOwner(value))
             : tes_value_definition(value);
}

static axis_t* axis_of(const inference_t* inference, MlirValue vector, int dim) {
  int axis = tes_hopper_axis(&inference->axes, vector, dim);
  return axis == TES_HOPPER_NO_AXIS ? NULL : &inference->facts[axis];
}

static axis_t* family_of(const inference_t* inference, axis_t* axis) {
  while (&inference->facts[axis->family] != axis) {
    axis->family = inference->facts[axis->family].family;
    axis = &inference->facts[axis->family];
  }
  return axis;
}

static void join_families(const inference_t* inference, MlirValue vector) {
  axis_t* first = NULL;
  for (int d = 0; d < tes_type_of(vector).shape.rank; d++) {
    axis_t* axis = axis_of(inference, vector, d);
    if (!axis) continue;
    if (!first) first = family_of(inference, axis);
    family_of(inference, axis)->family = first->family;
  }
}

// Has no message: the caller tries again before it reports one.
static tes_status_t conflict(const inference_t* inference, MlirOperation op) {
  *inference->conflict = op;
  return TES_INVALID;
}

static tes_status_t require(const inference_t* inference, MlirOperation wgmma, MlirValue vector,
                            int dim, tes_hopper_axis_kind_t kind) {
  axis_t* axis = axis_of(inference, vector, dim);
  if (!axis) return TES_OK;
  if (axis->decided && axis->kind != kind) return conflict(inference, wgmma);
  axis->decided = true;
  axis->kind = kind;
  family_of(inference, axis)->meets_wgmma = true;
  return TES_OK;
}

static tes_status_t anchor(const inference_t* inference, MlirOperation wgmma) {
  TES_TRY(require(inference, wgmma, tes_hopper_result(wgmma), 0, TES_HOPPER_ROW));
  TES_TRY(require(inference, wgmma, tes_hopper_result(wgmma), 1, TES_HOPPER_COLUMN));
  MlirValue a = tes_hopper_operand(wgmma, 0);
  if (!tes_hopper_is_vector(a)) return TES_OK;
  return require(inference, wgmma, a, !tes_hopper_flag(wgmma, "transpose_a"), TES_HOPPER_COLUMN);
}

static int count_axes(const inference_t* inference, MlirValue vector, bool decided_only) {
  int count = 0;
  for (int d = 0; d < tes_type_of(vector).shape.rank; d++) {
    const axis_t* axis = axis_of(inference, vector, d);
    count += axis && (axis->decided || !decided_only);
  }
  return count;
}

// The last free axis becomes the column and the one before it the row, if those are still to have.
static tes_status_t decide(const inference_t* inference, MlirValue vector) {
  int rank = tes_type_of(vector).shape.rank;
  int taken[TES_HOPPER_COLUMN + 1] = {0};
  for (int d = 0; d < rank; d++) {
    const axis_t* axis = axis_of(inference, vector, d);
    if (axis && axis->decided) taken[axis->kind]++;
  }
  for (int d = rank - 1; d >= 0; d--) {
    axis_t* axis = axis_of(inference, vector, d);
    if (!axis) continue;
    if (!axis->decided) {
      axis->decided = true;
      axis->kind = taken[TES_HOPPER_ROW] ? TES_HOPPER_WHOLE : TES_HOPPER_ROW;
      if (!taken[TES_HOPPER_COLUMN]) axis->kind = TES_HOPPER_COLUMN;
      taken[axis->kind]++;
    }
    for (int other = 0; other < d; other++) {
      if (axis_of(inference, vector, other) == axis) return conflict(inference, origin(vector));
    }
  }
  bool clash = taken[TES_HOPPER_ROW] > 1 || taken[TES_HOPPER_COLUMN] > 1;
  return clash ? conflict(inference, origin(vector)) : TES_OK;
}

// Vectors of more axes choose first, and among them those that a wgmma already constrains.
static tes_status_t decide_all(const inference_t* inference) {
  for (int rank = TES_MAX_RANK; rank > 0; rank--) {
    for (int anchored = 1; anchored >= 0; anchored--) {
      for (size_t i = 0; i < inference->axes.vectors.count; i++) {
        MlirValue vector = inference->axes.vectors.items[i];
        if (tes_type_of(vector).shape.rank < rank || count_axes(inference, vector, false) != rank) {
          continue;
        }
        if (count_axes(inference, vector, true) >= anchored) TES_TRY(decide(inference, vector));
      }
    }
  }
  return TES_OK;
}

static void measure(const inference_t* inference, MlirValue vector) {
  tes_shape_t shape = tes_type_of(vector).shape;
  for (int d = 0; d < shape.rank; d++) {
    axis_t* axis = axis_of(inference, vector, d);
    if (!axis) continue;
    axis_t* family = family_of(inference, axis);
    if (axis->kind == TES_HOPPER_ROW) family->rows = TES_MAX(family->rows, shape.dims[d]);
    if (axis->kind != TES_HOPPER_COLUMN) continue;
    family->columns = TES_MAX(family->columns, shape.dims[d]);
    family->column_divisor = tes_gcd(family->column_divisor, shape.dims[d]);
    if (shape.dtype == TES_BOOL) continue;
    family->narrowest_bytes = TES_MIN(family->narrowest_bytes, tes_dtype_bytes(shape.dtype));
  }
}

static tes_hopper_spread_t coalesced_spread(const axis_t* family, tes_hopper_axis_kind_t kind) {
  int widest = TES_MIN(WIDEST_ACCESS / family->narrowest_bytes, LONGEST_RUN);
  int run = (int)tes_gcd(family->column_divisor, widest);
  int across = 1;  // threads along a row
  while (across < TES_HOPPER_WARPGROUP && (int64_t)across * run < family->column_divisor &&
         (across < TES_HOPPER_WARP || family->rows * across < TES_HOPPER_WARPGROUP)) {
    across *= 2;
  }
  // Columns of several widths have been sliced or joined, at multiples of their common divisor.
  if (family->columns != family->column_divisor) {
    across = (int)tes_gcd(family->column_divisor / run, across);
  }
  if (kind == TES_HOPPER_COLUMN) {
    return (tes_hopper_spread_t){
        .kind = kind, .thread_bits = across - 1, .run = run, .step = 1, .period = across * run};
  }
  return (tes_hopper_spread_t){.kind = kind,
                               .thread_bits = TES_HOPPER_WARPGROUP - across,
                               .run = 1,
                               .period = TES_HOPPER_WARPGROUP / across};
}

static tes_hopper_spread_t spread_of(const inference_t* inference, axis_t* axis) {
  static const tes_hopper_spread_t fragment[] = {
      [TES_HOPPER_ROW] = {TES_HOPPER_ROW, .thread_bits = 0x7c, .run = 2, .step = 8, .period = 64},
      [TES_HOPPER_COLUMN] = {TES_HOPPER_COLUMN, .thread_bits = 3, .run = 2, .step = 1, .period = 8},
  };
  if (!axis || axis->kind == TES_HOPPER_WHOLE) return whole;
  const axis_t* family = family_of(inference, axis);
  return family->meets_wgmma ? fragment[axis->kind] : coalesced_spread(family, axis->kind);
}

static tes_status_t lay_out(const inference_t* inference, MlirValue vector,
                            tes_hopper_layout_t* layout) {
  layout->shape = tes_type_of(vector).shape;
  int64_t count = 1;
  for (int kind = TES_HOPPER_COLUMN; kind >= TES_HOPPER_WHOLE; kind--) {
    for (int d = layout->shape.rank - 1; d >= 0; d--) {
      axis_t* axis = axis_of(inference, vector, d);
      tes_hopper_spread_t spread = spread_of(inference, axis);
      if ((int)spread.kind != kind) continue;
      int64_t slots = (layout->shape.dims[d] + spread.period - 1) / spread.period * spread.run;
      spread.slots = (int)slots;
      spread.stride = (int)count;
      count *= slots;
      layout->dims[d] = spread;
      layout->is_fragment |= axis && family_of(inference, axis)->meets_wgmma;
    }
  }
  int64_t registers = count * TES_MAX(tes_dtype_bytes(layout->shape.dtype), 2) / 4;
  if (count == 0 || registers > MAX_REGISTERS) {
    return tes_op_error(inference->ir, origin(vector),
                        "a warpgroup cannot hold this %s tile: it takes %" PRId64
                        " registers a thread, and there are 1 to %d; use smaller tiles",
                        tes_shape_format(inference->ir->arena, &layout->shape), registers,
                        MAX_REGISTERS);
  }
  layout->count = (int)count;
  return TES_OK;
}

static tes_status_t choose_kinds(inference_t* inference, MlirOperation function) {
  tes_hopper_axes_find(inference->ir, function, &inference->axes);
  inference->facts = TES_NEW_ARRAY(inference->ir->arena, axis_t, inference->axes.parents.count);
  for (size_t i = 0; i < inference->axes.parents.count; i++) {
    inference->facts[i] = (axis_t){.family = (int)i, .narrowest_bytes = 4};
  }
  for (size_t i = 0; i < inference->axes.vectors.count; i++) {
    join_families(inference, inference->axes.vectors.items[i]);
  }
  tes_ops_t wgmmas = tes_op_collect(inference->ir, function, TES_OP_HOPPER_WGMMA);
  for (size_t i = 0; i < wgmmas.count; i++) TES_TRY(anchor(inference, wgmmas.items[i]));
  return decide_all(inference);
}

tes_status_t tes_hopper_registers_infer(tes_ir_t* ir, MlirOperation function,
                                        tes_hopper_registers_t* out_registers) {
  MlirOperation culprit = function;
  inference_t inference = {.ir = ir, .conflict = &culprit};
  if (choose_kinds(&inference, function) != TES_OK) {
    tes_hopper_untie_transposes(ir, function);
    if (choose_kinds(&inference, function) != TES_OK) {
      return tes_op_error(ir, culprit,
                          "wgmma needs this tile in registers both as it is and transposed; load "
                          "it once for each use, or pass it through a shared buffer");
    }
  }
  const MlirValue* vectors = inference.axes.vectors.items;
  for (size_t i = 0; i < inference.axes.vectors.count; i++) measure(&inference, vectors[i]);

  *out_registers = (tes_hopper_registers_t){0};
  int total = 0;
  for (size_t i = 0; i < inference.axes.vectors.count; i++) {
    tes_hopper_layout_t* layout = TES_NEW(ir->arena, tes_hopper_layout_t);
    TES_TRY(lay_out(&inference, vectors[i], layout));
    tes_map_put_by_address(ir->arena, &out_registers->layouts, vectors[i].ptr, layout);
    total += layout->count;
    if (total > MAX_THREAD_ELEMENTS) {
      return tes_op_error(ir, origin(vectors[i]),
                          "the kernel is too long: by here its tile operations come to over %d "
                          "elements a thread; unroll less",
                          MAX_THREAD_ELEMENTS);
    }
  }
  return TES_OK;
}

tes_hopper_layout_t tes_hopper_layout(const tes_hopper_registers_t* registers, MlirValue value) {
  const tes_hopper_layout_t* layout = tes_map_get_by_address(&registers->layouts, value.ptr);
  return layout ? *layout : (tes_hopper_layout_t){.shape = tes_type_of(value).shape, .count = 1};
}
