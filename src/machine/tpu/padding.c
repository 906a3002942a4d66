// The padding behind a TPU's arrays, into which a DMA of an edge block may reach, and a view
// that has been padded.

#include "src/machine/core/decode.h"
#include "src/machine/tpu/tpu.h"
#include "src/target/tiles.h"

static int64_t up_to_multiple(int64_t size, int64_t multiple) {
  return (multiple - size % multiple) % multiple;
}

// SparseCore's own tiling pads only the last dimension, to the words that a DMA moves at once.
static int64_t tile_extent(const tes_kernel_t* kernel, const tes_shape_t* array, int dimension) {
  enum { GRANULE_WORDS = 8 };
  if (kernel->core_kind == TES_CORE_TENSOR || !kernel->may_be_untiled) {
    return tes_tile_extent(array, dimension);
  }
  return dimension == array->rank - 1 ? GRANULE_WORDS * tes_tile_packing(array->dtype) : 1;
}

// How far a view may reach past the end of a dimension, when its size has been rounded up to a
// multiple. That is harmless only as far as the array is padded.
static int32_t padding_up_to(const tes_core_t* core, const tes_view_t* view, int dim,
                             int64_t multiple) {
  const tes_shape_t* array = &core->team->code->roots.items[view->root].shape;
  int from_end = view->rank - dim;
  bool is_tiled = from_end <= TES_MIN(array->rank, 2) && view->memory->space != TES_SPACE_SMEM;
  if (!multiple || !is_tiled || tes_view_is_packed(view)) return 0;
  int64_t whole = array->dims[array->rank - from_end];
  int64_t stride = from_end == 1 ? 1 : array->dims[array->rank - 1];
  const tes_view_dim_t* own = &view->dims[dim];
  if (own->stride != stride || own->extent != whole) return own->padding;
  return (int32_t)TES_MIN(
      up_to_multiple(whole, tile_extent(core->team->code->kernel, array, array->rank - from_end)),
      up_to_multiple(whole, multiple));
}

int32_t tes_pod_padding_for(const tes_core_t* core, const tes_view_t* view, int dim,
                            const tes_operand_t* size) {
  return padding_up_to(core, view, dim, core->team->code->registers.items[size->reg].multiple);
}

// What the view gains is out of range: a load gives poison there, and a DMA may take it in.
static tes_progress_t run_pad(tes_core_t* core, const tes_instr_t* in) {
  tes_view_t* view = tes_view(core, &in->out);
  tes_view_assign(view, tes_view(core, &in->args[0]));
  for (int d = 0; d < view->rank; d++) {
    int64_t size = in->out.type->shape.dims[d];
    if (size == TES_DYNAMIC || size == view->dims[d].size) continue;
    tes_view_slice(view, d, 0, size, 1);
    view->dims[d].padding = padding_up_to(core, view, d, size);
  }
  return TES_PROGRESS_GO;
}

static tes_status_t decode_pad(tes_decoder_t* d, tes_instr_t* in) {
  const tes_shape_t* from = &in->args[0].type->shape;
  const tes_shape_t* to = &in->out.type->shape;
  bool fits = from->rank == to->rank && from->dtype == to->dtype;
  for (int i = 0; fits && i < to->rank; i++) {
    fits = to->dims[i] >= from->dims[i] && to->dims[i] <= INT32_MAX;
  }
  return fits ? TES_OK : tes_decode_refuse(d, "it may only make dimensions larger");
}

TES_TPU_OPCODE(TPU_MEMREF_PAD, .run = run_pad, .decode = decode_pad);
