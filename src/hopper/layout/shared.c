// Notes how TMA and wgmma use each buffer, picks the widest swizzle that those uses allow, and
// packs the buffers by their alignment.

#include "src/hopper/layout/shared.h"

#include <inttypes.h>

#include "mlir-c/BuiltinAttributes.h"
#include "src/base/integers.h"

typedef struct {
  bool by_wgmma;
  bool by_tma;
  int64_t cut_bytes;  // divides every column at which a panel has to start; 0 if there is none
} usage_t;

int64_t tes_hopper_argument_int(MlirOperation function, int argument, const char* name,
                                int64_t fallback) {
  MlirAttribute all = tes_op_attribute(function, "arg_attrs");
  if (mlirAttributeIsNull(all) || argument >= mlirArrayAttrGetNumElements(all)) return fallback;
  return tes_attribute_int(tes_dictionary_get(mlirArrayAttrGetElement(all, argument), name),
                           fallback);
}

bool tes_hopper_is_k_major(MlirOperation wgmma, int operand) {
  return operand == 0 ? !tes_hopper_flag(wgmma, "transpose_a")
                      : tes_hopper_flag(wgmma, "transpose_b");
}

static tes_status_t note_use(tes_ir_t* ir, MlirOperation op, int operand, usage_t* usages) {
  if (tes_hopper_is_vector(tes_hopper_operand(op, operand))) return TES_OK;
  tes_hopper_view_t view;
  TES_TRY(tes_hopper_view_resolve(ir, op, tes_hopper_operand(op, operand), &view));
  int last = view.buffer.shape.rank - 1;
  if (last < 0) return TES_OK;
  usage_t* usage = &usages[view.argument];
  int64_t cut = tes_hopper_offset_divisor(&view.offsets[last]);
  if (tes_op_is(op, TES_OP_HOPPER_WGMMA)) {
    usage->by_wgmma = true;
    if (tes_hopper_is_k_major(op, operand)) return TES_OK;
  } else {
    usage->by_tma = true;
    cut = tes_gcd(cut, view.box[last]);
  }
  usage->cut_bytes = tes_gcd(usage->cut_bytes, cut * tes_dtype_bytes(view.buffer.shape.dtype));
  return TES_OK;
}

static tes_status_t find_usages(tes_ir_t* ir, MlirOperation function, usage_t* usages) {
  tes_ops_t ops = tes_op_collect_all(ir, function);
  for (size_t i = 0; i < ops.count; i++) {
    MlirOperation op = ops.items[i];
    bool is_wgmma = tes_op_is(op, TES_OP_HOPPER_WGMMA);
    if (is_wgmma) TES_TRY(note_use(ir, op, 0, usages));
    if (is_wgmma || tes_op_is(op, TES_OP_HOPPER_TMA_LOAD) ||
        tes_op_is(op, TES_OP_HOPPER_TMA_STORE)) {
      TES_TRY(note_use(ir, op, 1, usages));
    }
  }
  return TES_OK;
}

static int64_t unswizzled_panel(const usage_t* usage, int64_t row_bytes, int element_bytes) {
  if (usage->by_wgmma) return TES_HOPPER_CHUNK_BYTES;
  if (!usage->by_tma) return row_bytes;
  int64_t panel = (int64_t)TES_HOPPER_MAX_BOX * element_bytes;
  while (panel > TES_HOPPER_CHUNK_BYTES && usage->cut_bytes % panel != 0) {
    panel -= TES_HOPPER_CHUNK_BYTES;
  }
  return panel;
}

static tes_status_t choose_swizzle(tes_ir_t* ir, const tes_argument_t* argument, int64_t asked,
                                   const usage_t* usage, int64_t row_bytes, int* out_swizzle) {
  if (asked < 0) {
    int64_t fit = tes_gcd(tes_gcd(row_bytes, usage->cut_bytes), 128);
    *out_swizzle = usage->by_wgmma && fit > TES_HOPPER_CHUNK_BYTES ? (int)fit : 0;
    return TES_OK;
  }
  if (asked != 0 && asked != 32 && asked != 64 && asked != 128) {
    return tes_error(ir->diag, argument->loc,
                     "'%s' asks for a swizzle of %" PRId64 " bytes; there are 0, 32, 64 and 128",
                     argument->name, asked);
  }
  if (asked != 0 && row_bytes % asked != 0) {
    return tes_error(ir->diag, argument->loc,
                     "a row of '%s' has %" PRId64 " bytes, which its swizzle of %" PRId64
                     " does not divide; widen the buffer or narrow the swizzle",
                     argument->name, row_bytes, asked);
  }
  *out_swizzle = (int)asked;
  return TES_OK;
}

static int64_t alignment_of(const tes_hopper_buffer_t* buffer, tes_dtype_t dtype) {
  if (dtype == TES_BARRIER) return TES_HOPPER_BARRIER_BYTES;
  return TES_MAX(TES_HOPPER_TMA_ALIGNMENT, TES_HOPPER_SWIZZLE_ROWS * buffer->swizzle);
}

static tes_status_t shape_buffer(tes_ir_t* ir, const tes_argument_t* argument, int64_t asked,
                                 const usage_t* usage, tes_hopper_buffer_t* buffer) {
  const tes_shape_t* shape = &argument->shape;
  int64_t elements = tes_shape_elements(shape);
  if (elements == 0) return tes_error(ir->diag, argument->loc, "'%s' is empty", argument->name);
  if (shape->dtype == TES_BARRIER) {
    buffer->bytes = elements * TES_HOPPER_BARRIER_BYTES;
    return TES_OK;
  }
  int element_bytes = tes_dtype_bytes(shape->dtype);
  int64_t columns = shape->rank > 0 ? shape->dims[shape->rank - 1] : 1;
  int64_t rows = shape->rank > 1 ? shape->dims[shape->rank - 2] : 1;
  int64_t row_bytes = columns * element_bytes;
  TES_TRY(choose_swizzle(ir, argument, asked, usage, row_bytes, &buffer->swizzle));
  buffer->panel_bytes =
      buffer->swizzle ? buffer->swizzle : unswizzled_panel(usage, row_bytes, element_bytes);
  buffer->panel_stride =
      tes_round_up(rows * buffer->panel_bytes, alignment_of(buffer, shape->dtype));
  buffer->matrix_stride =
      tes_round_up(row_bytes, buffer->panel_bytes) / buffer->panel_bytes * buffer->panel_stride;
  buffer->bytes = elements / (rows * columns) * buffer->matrix_stride;
  return TES_OK;
}

tes_status_t tes_hopper_shared_plan(tes_ir_t* ir, const tes_kernel_t* kernel,
                                    MlirOperation function, tes_hopper_shared_t* out_shared) {
  int first = tes_kernel_buffer_count(kernel);
  int count = tes_kernel_argument_count(kernel);
  usage_t* usages = TES_NEW_ARRAY(ir->arena, usage_t, count);
  TES_TRY(find_usages(ir, function, usages));
  tes_hopper_buffer_t* buffers = TES_NEW_ARRAY(ir->arena, tes_hopper_buffer_t, count);
  for (int i = first; i < count; i++) {
    int64_t asked = tes_hopper_argument_int(function, i, "hopper.swizzle", -1);
    TES_TRY(shape_buffer(ir, &kernel->arguments[i], asked, &usages[i], &buffers[i]));
  }
  // The most aligned go first, which leaves no gaps.
  int64_t end = 0;
  for (int alignment = TES_HOPPER_SWIZZLE_ROWS * TES_HOPPER_WIDEST_SWIZZLE; alignment > 0;
       alignment /= 2) {
    for (int i = first; i < count; i++) {
      if (alignment_of(&buffers[i], kernel->arguments[i].shape.dtype) != alignment) continue;
      buffers[i].offset = end;
      end += buffers[i].bytes;
    }
  }
  *out_shared = (tes_hopper_shared_t){.buffers = buffers, .bytes = end};
  return TES_OK;
}
