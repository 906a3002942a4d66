// The padding behind a TPU's arrays, into which a DMA of an edge block may reach.

#include "src/machine/tpu/tpu.h"

#define TILE_ROWS 8
#define TILE_COLUMNS 128

// A TPU pads an array's last two dimensions to whole tiles. A short array has lower tiles, but none
// lower than the rows that are packed into one word.
static int64_t tile_size(const tes_shape_t* array, int from_end) {
  int64_t packing = TES_MAX(32 / tes_dtype_bits(array->dtype), 1);
  if (array->rank == 1) return packing * TILE_COLUMNS;
  if (from_end == 1) return TILE_COLUMNS;
  int64_t rows = packing;
  while (rows < TES_MIN(array->dims[array->rank - 2], TILE_ROWS)) rows *= 2;
  return rows;
}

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
  return (int32_t)TES_MIN(up_to_multiple(whole, tile_size(array, from_end)),
                          up_to_multiple(whole, multiple));
}
