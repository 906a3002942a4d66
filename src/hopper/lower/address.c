// From indices to addresses. Constants are kept apart for as long as possible, so that the accesses
// of one tile share their arithmetic and differ only in an immediate offset.

#include <stdlib.h>

#include "src/hopper/lower/lowering.h"

MlirValue tes_codegen_index_value(tes_codegen_t* gen, tes_codegen_index_t index) {
  if (index.constant == 0 && !mlirValueIsNull(index.variable)) return index.variable;
  return tes_llvm_sum(&gen->ll, index.variable, tes_llvm_i32(&gen->ll, index.constant));
}

void tes_codegen_view_origin(tes_codegen_t* gen, const tes_hopper_view_t* view,
                             tes_codegen_index_t* out_index) {
  for (int d = 0; d < view->buffer.shape.rank; d++) {
    const tes_hopper_offset_t* offset = &view->offsets[d];
    out_index[d] =
        (tes_codegen_index_t){.constant = offset->constant, .multiple = offset->multiple};
    for (size_t i = 0; i < offset->terms.count; i++) {
      out_index[d].variable = tes_llvm_sum(&gen->ll, out_index[d].variable,
                                           tes_codegen_scalar(gen, offset->terms.items[i]));
    }
  }
}

static MlirValue thread_field(tes_codegen_t* gen, int bits, int scale) {
  MlirValue field = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_AND, gen->thread, bits);
  field = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_LSHR, field, __builtin_ctz((unsigned)bits));
  return tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_MUL, field, scale);
}

MlirValue tes_codegen_thread_offset(tes_codegen_t* gen, const tes_hopper_spread_t* spread) {
  if (spread->thread_bits == 0) return TES_LLVM_NONE;
  if (spread->step <= 1) return thread_field(gen, spread->thread_bits, spread->run);
  // A fragment's rows: each warp has sixteen, and each four of its threads have two, eight apart.
  MlirValue in_warp = thread_field(gen, spread->thread_bits % TES_HOPPER_WARP, 1);
  return tes_llvm_sum(&gen->ll, in_warp,
                      thread_field(gen, spread->thread_bits & -TES_HOPPER_WARP, 2 * spread->step));
}

MlirValue tes_codegen_is_real(tes_codegen_t* gen, const tes_hopper_layout_t* layout, int element,
                              int dim) {
  const tes_hopper_spread_t* spread = &layout->dims[dim];
  int offset = tes_hopper_slot_offset(spread, tes_hopper_slot(layout, element, dim));
  int64_t size = layout->shape.dims[dim];
  if (offset / spread->period < size / spread->period) return TES_LLVM_NONE;
  tes_codegen_index_t index = {tes_codegen_thread_offset(gen, spread), offset, 1};
  return tes_llvm_compare_to(&gen->ll, TES_CMP_SLT, tes_codegen_index_value(gen, index), size);
}

MlirValue tes_codegen_is_first_copy(tes_codegen_t* gen, const tes_hopper_layout_t* layout) {
  int unused = TES_HOPPER_WARPGROUP - 1;
  for (int d = 0; d < layout->shape.rank; d++) unused &= ~layout->dims[d].thread_bits;
  if (unused == 0) return TES_LLVM_NONE;
  MlirValue copy = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_AND, gen->thread, unused);
  return tes_llvm_compare_to(&gen->ll, TES_CMP_EQ, copy, 0);
}

void tes_codegen_add_scaled(tes_codegen_t* gen, tes_codegen_index_t* sum, tes_codegen_index_t index,
                            int64_t scale) {
  sum->constant += index.constant * scale;
  if (mlirValueIsNull(index.variable)) return;
  sum->variable =
      tes_llvm_sum(&gen->ll, sum->variable,
                   tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_MUL, index.variable, scale));
}

static void add_column(tes_codegen_t* gen, tes_codegen_index_t* sum,
                       const tes_hopper_buffer_t* buffer, tes_codegen_index_t column,
                       int element_bytes) {
  if (buffer->panel_stride == buffer->matrix_stride) {
    tes_codegen_add_scaled(gen, sum, column, element_bytes);
    return;
  }
  int64_t width = buffer->panel_bytes / element_bytes;
  tes_codegen_index_t panel = {.constant = column.constant / width};
  column.constant %= width;
  if (!mlirValueIsNull(column.variable)) {
    bool whole_panels = column.multiple % width == 0 && column.constant >= 0;
    MlirValue variable = whole_panels ? column.variable : tes_codegen_index_value(gen, column);
    panel.variable = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_UDIV, variable, width);
    column = whole_panels ? (tes_codegen_index_t){.constant = column.constant}
                          : (tes_codegen_index_t){.variable = tes_llvm_binary_by(
                                                      &gen->ll, TES_OP_LLVM_UREM, variable, width)};
  }
  tes_codegen_add_scaled(gen, sum, panel, buffer->panel_stride);
  tes_codegen_add_scaled(gen, sum, column, element_bytes);
}

tes_codegen_index_t tes_codegen_shared_address(tes_codegen_t* gen, const tes_hopper_view_t* view,
                                               const tes_codegen_index_t* index) {
  const tes_hopper_buffer_t* buffer = &gen->shared.buffers[view->argument];
  const tes_shape_t* shape = &view->buffer.shape;
  tes_codegen_index_t address = {gen->shared_base, buffer->offset, 1};
  bool is_flat = shape->dtype == TES_BARRIER;
  int64_t stride = is_flat ? TES_HOPPER_BARRIER_BYTES : buffer->matrix_stride;
  for (int d = shape->rank - (is_flat ? 1 : 3); d >= 0; d--) {
    tes_codegen_add_scaled(gen, &address, index[d], stride);
    stride *= shape->dims[d];
  }
  if (is_flat || shape->rank == 0) return address;
  if (shape->rank > 1) {
    tes_codegen_add_scaled(gen, &address, index[shape->rank - 2], buffer->panel_bytes);
  }
  add_column(gen, &address, buffer, index[shape->rank - 1], tes_dtype_bytes(shape->dtype));
  return address;
}

// Bits 4 and up of an address are flipped by as many bits from 7 up as the swizzle has chunks.
static tes_codegen_index_t swizzled(tes_codegen_t* gen, tes_codegen_index_t address, int swizzle) {
  if (swizzle == 0) return address;
  int64_t inside = address.constant % ((int64_t)TES_HOPPER_SWIZZLE_ROWS * swizzle);
  MlirValue plain =
      tes_codegen_index_value(gen, (tes_codegen_index_t){address.variable, inside, 1});
  MlirValue flip = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_LSHR, plain, 3);
  flip = tes_llvm_binary_by(&gen->ll, TES_OP_LLVM_AND, flip, swizzle - TES_HOPPER_CHUNK_BYTES);
  return (tes_codegen_index_t){tes_llvm_binary(&gen->ll, TES_OP_LLVM_XOR, plain, flip),
                               address.constant - inside, 1};
}

static tes_codegen_index_t global_address(tes_codegen_t* gen, const tes_hopper_view_t* view,
                                          const tes_codegen_index_t* index) {
  tes_llvm_t* ll = &gen->ll;
  MlirValue pointer = mlirBlockGetArgument(ll->entry.block, view->argument);
  tes_codegen_index_t address = {tes_llvm_cast(ll, TES_OP_LLVM_PTRTOINT, ll->i64, pointer), 0, 1};
  int64_t stride = tes_dtype_bytes(view->buffer.shape.dtype);
  for (int d = view->buffer.shape.rank - 1; d >= 0; d--) {
    tes_codegen_index_t wide = index[d];
    // An instruction's immediate offset has 32 bits, for all the dimensions together.
    if (llabs(wide.constant) > INT32_MAX / TES_MAX_RANK / stride) {
      wide = (tes_codegen_index_t){.variable = tes_codegen_index_value(gen, wide)};
    }
    if (!mlirValueIsNull(wide.variable)) {
      wide.variable = tes_llvm_cast(ll, TES_OP_LLVM_SEXT, ll->i64, wide.variable);
    }
    tes_codegen_add_scaled(gen, &address, wide, stride);
    stride *= view->buffer.shape.dims[d];
  }
  return address;
}

tes_codegen_index_t tes_codegen_element_address(tes_codegen_t* gen, const tes_hopper_view_t* view,
                                                const tes_codegen_index_t* index) {
  if (view->buffer.space != TES_SPACE_SHARED) return global_address(gen, view, index);
  return swizzled(gen, tes_codegen_shared_address(gen, view, index),
                  gen->shared.buffers[view->argument].swizzle);
}
