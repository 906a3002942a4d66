// The padding behind a TPU's arrays, into which a DMA of an edge block may reach.

#include "src/machine/tpu/tpu.h"
#include "src/target/tiles.h"

static int64_t up_to_multiple(int64_t size, int64_t multiple) {
  return (multiple - size % multiple) % multiple;
}

// A size that is promised to be a multiple may have been rounded up to one, past the array's end.
// That is harmless only as far as the array is padded.
int32_t tes_pod_padding_for(const tes_core_t* core, const tes_view_t* view, int dim,
                            const tes_operand_t* size) {
  const tes_shape_t* array = &core->team->code->roots.items[view->root].shape;
  const tes_view_dim_t* own = &view->dims[dim];
  int multiple = core->team->code->registers.items[size->reg].multiple;
  int from_end = view->rank - dim;
  bool is_tiled = from_end <= TES_MIN(array->rank, 2) && view->memory->space != TES_SPACE_SMEM;
  if (!multiple || !is_tiled || tes_view_is_packed(view)) return 0;
  int64_t whole = array->dims[array->rank - from_end];
  int64_t stride = from_end == 1 ? 1 : array->dims[array->rank - 1];
  if (own->stride != stride || own->extent != whole) return own->padding;
  return (int32_t)TES_MIN(up_to_multiple(whole, tes_tile_extent(array, array->rank - from_end)),
                          up_to_multiple(whole, multiple));
}
