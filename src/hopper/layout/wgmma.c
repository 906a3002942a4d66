// The shapes, types and alignments that wgmma takes, and the bits of a descriptor.

#include "src/hopper/layout/wgmma.h"

#include <inttypes.h>

static const char* const operand_names[] = {"A", "B"};

static tes_status_t check_types(tes_ir_t* ir, MlirOperation op, tes_dtype_t a, tes_dtype_t b,
                                tes_dtype_t accumulator) {
  bool goes_into_f16 = a == TES_F16 || a == TES_F8E4M3FN || a == TES_F8E5M2;
  bool goes_into_f32 = goes_into_f16 || a == TES_BF16 || a == TES_F32;
  if (a == b &&
      (accumulator == TES_F32 ? goes_into_f32 : accumulator == TES_F16 && goes_into_f16)) {
    return TES_OK;
  }
  return tes_op_error(
      ir, op,
      "wgmma cannot multiply %s by %s into %s; it takes two of f16, bf16 or f32 "
      "(as tf32) into f32, or two of f16 into f16; f8e4m3fn and f8e5m2 go into either",
      tes_dtype_name(a), tes_dtype_name(b), tes_dtype_name(accumulator));
}

static tes_status_t check_steps(tes_ir_t* ir, MlirOperation op,
                                const tes_hopper_product_t* product) {
  const struct {
    const char* name;
    int64_t size;
    int step;
  } sizes[] = {
      {"M", product->m, TES_HOPPER_WGMMA_M},
      {"N", product->n, TES_HOPPER_WGMMA_N_STEP},
      {"K", product->k, TES_HOPPER_WGMMA_K_BYTES / tes_dtype_bytes(product->input)},
  };
  for (size_t i = 0; i < TES_COUNT(sizes); i++) {
    if (sizes[i].size > 0 && sizes[i].size % sizes[i].step == 0) continue;
    return tes_op_error(ir, op, "%s is %" PRId64 ", but a wgmma of %s needs a multiple of %d",
                        sizes[i].name, sizes[i].size, tes_dtype_name(product->input),
                        sizes[i].step);
  }
  return TES_OK;
}

tes_status_t tes_hopper_product_check(tes_ir_t* ir, MlirOperation op,
                                      tes_hopper_product_t* out_product) {
  tes_shape_t a = tes_type_of(tes_hopper_operand(op, 0)).shape;
  tes_shape_t b = tes_type_of(tes_hopper_operand(op, 1)).shape;
  tes_shape_t acc = tes_type_of(tes_hopper_operand(op, 2)).shape;
  if (a.rank != 2 || b.rank != 2 || acc.rank != 2) {
    return tes_op_error(ir, op, "wgmma takes matrices, not ranks %d, %d and %d", a.rank, b.rank,
                        acc.rank);
  }
  TES_TRY(check_types(ir, op, a.dtype, b.dtype, acc.dtype));
  int a_k = tes_hopper_is_k_major(op, 0);
  int b_k = tes_hopper_is_k_major(op, 1);
  tes_hopper_product_t product = {a.dims[!a_k], b.dims[!b_k], a.dims[a_k], a.dtype, acc.dtype};
  if (b.dims[b_k] != product.k) {
    return tes_op_error(ir, op, "K is %" PRId64 " in A but %" PRId64 " in B", product.k,
                        b.dims[b_k]);
  }
  if (acc.dims[0] != product.m || acc.dims[1] != product.n) {
    return tes_op_error(ir, op,
                        "the product is %" PRId64 " x %" PRId64 ", but the accumulator is %s",
                        product.m, product.n, tes_shape_format(ir->arena, &acc));
  }
  *out_product = product;
  return check_steps(ir, op, &product);
}

static tes_status_t check_start(tes_ir_t* ir, MlirOperation wgmma, int operand, const char* what,
                                const tes_hopper_offset_t* offset, int64_t unit) {
  int64_t start = tes_hopper_offset_divisor(offset);
  if (start % unit == 0) return TES_OK;
  return tes_op_error(ir, wgmma,
                      "%s must start at a multiple of %" PRId64
                      " %s of its buffer, but only a multiple of %" PRId64 " is certain",
                      operand_names[operand], unit, what, start);
}

tes_status_t tes_hopper_operand_check(tes_ir_t* ir, const tes_hopper_shared_t* shared,
                                      MlirOperation wgmma, int operand,
                                      tes_hopper_view_t* out_view) {
  const char* name = operand_names[operand];
  MlirValue reference = tes_hopper_operand(wgmma, operand);
  if (tes_hopper_is_vector(reference) || tes_type_of(reference).space != TES_SPACE_SHARED) {
    return tes_op_error(ir, wgmma, "wgmma reads %s from shared memory%s, but this one is in %s",
                        name, operand == 0 ? " or registers" : "",
                        tes_hopper_is_vector(reference) ? "registers" : "global memory");
  }
  TES_TRY(tes_hopper_view_resolve(ir, wgmma, reference, out_view));
  int last = out_view->buffer.shape.rank - 1;
  if (out_view->dims[0] != last - 1 || out_view->dims[1] != last) {
    return tes_op_error(ir, wgmma, "%s must span the last two dimensions of its buffer", name);
  }
  bool k_major = tes_hopper_is_k_major(wgmma, operand);
  int element_bytes = tes_dtype_bytes(out_view->buffer.shape.dtype);
  if (!k_major && element_bytes != 2) {
    return tes_op_error(ir, wgmma,
                        "wgmma transposes only 2-byte elements, and %s has %d: %s needs K as its "
                        "last dimension (%s)",
                        tes_dtype_name(out_view->buffer.shape.dtype), element_bytes, name,
                        operand == 0 ? "M x K" : "N x K, with transpose_b");
  }
  int64_t panel = shared->buffers[out_view->argument].panel_bytes;
  int64_t column_bytes = k_major ? TES_MIN(panel, TES_HOPPER_WGMMA_K_BYTES) : panel;
  TES_TRY(check_start(ir, wgmma, operand, "rows", &out_view->offsets[last - 1],
                      TES_HOPPER_SWIZZLE_ROWS));
  return check_start(ir, wgmma, operand, "columns", &out_view->offsets[last],
                     column_bytes / element_bytes);
}

uint64_t tes_hopper_descriptor(const tes_hopper_buffer_t* buffer, bool k_major) {
  // Descriptors count swizzles from the widest: 1 is 128 bytes, 2 is 64 and 3 is 32.
  uint64_t mode = 0;
  for (int width = buffer->swizzle; width && width <= TES_HOPPER_WIDEST_SWIZZLE; width *= 2) mode++;
  uint64_t next_rows = (uint64_t)(TES_HOPPER_SWIZZLE_ROWS * buffer->panel_bytes);
  uint64_t next_panel = (uint64_t)buffer->panel_stride;
  // The stride offset leads to the next eight rows and the leading offset to the next panel, except
  // in an unswizzled transposed operand, where they change places.
  bool swapped = !k_major && !buffer->swizzle;
  uint64_t leading = swapped ? next_rows : next_panel;
  uint64_t stride = swapped ? next_panel : next_rows;
  return (leading / TES_HOPPER_CHUNK_BYTES << 16) | (stride / TES_HOPPER_CHUNK_BYTES << 32) |
         (mode << 62);
}
