// One TMA instruction moves one panel of a shared buffer (shared.h), so a copy is cut into those.

#include "src/hopper/layout/tma.h"
#include "src/base/integers.h"

#include <inttypes.h>

const char* tes_hopper_tma_obstacle(tes_arena_t* arena, const tes_hopper_view_t* global) {
  const tes_shape_t* array = &global->buffer.shape;
  if (array->rank < 1 || array->rank > TES_HOPPER_TMA_MAX_RANK) {
    return tes_format(arena, "the array has rank %d, and TMA takes 1 to %d", array->rank,
                      TES_HOPPER_TMA_MAX_RANK);
  }
  if (tes_hopper_view_has_ends(global)) return "TMA clips at the end of an array, not of a slice";
  int last = array->rank - 1;
  const struct {
    const char* what;
    int64_t elements;
  } spans[] = {
      {"a row of the array has", array->rank > 1 ? array->dims[last] : 0},
      {"a row of the tile has", global->box[last]},
      {"the tile's first column is only known to be at a multiple of",
       tes_hopper_offset_divisor(&global->offsets[last])},
  };
  for (size_t i = 0; i < TES_COUNT(spans); i++) {
    int64_t bytes = spans[i].elements * tes_dtype_bytes(array->dtype);
    if (bytes % TES_HOPPER_CHUNK_BYTES != 0) {
      return tes_format(arena, "%s %" PRId64 " bytes, and TMA needs a multiple of %d",
                        spans[i].what, bytes, TES_HOPPER_CHUNK_BYTES);
    }
  }
  return NULL;
}

static tes_status_t match_shapes(tes_ir_t* ir, MlirOperation op, tes_hopper_copy_t* copy) {
  tes_shape_t tile = copy->shared.buffer.shape;
  tes_shape_t box = copy->global.buffer.shape;
  for (int d = 0; d < tile.rank; d++) tile.dims[d] = copy->shared.box[d];
  for (int d = 0; d < box.rank; d++) box.dims[d] = copy->global.box[d];
  if (tile.dtype != box.dtype ||
      !tes_hopper_match_dims(&tile, box.dims, box.rank, copy->global_dims)) {
    return tes_op_error(ir, op, "TMA cannot copy between %s in global and %s in shared memory",
                        tes_shape_format(ir->arena, &box), tes_shape_format(ir->arena, &tile));
  }
  if (tile.rank == 0 || copy->global_dims[tile.rank - 1] != box.rank - 1) {
    return tes_op_error(ir, op, "TMA cannot transpose: the array's rows must be the buffer's rows");
  }
  return TES_OK;
}

// As many rows as one box takes, in pieces that all start on an aligned address.
static tes_status_t cut_rows(tes_ir_t* ir, MlirOperation op, const tes_hopper_buffer_t* buffer,
                             tes_hopper_copy_t* copy) {
  int dim = copy->shared.buffer.shape.rank - 2;
  int64_t unit = TES_HOPPER_TMA_ALIGNMENT / tes_gcd(buffer->panel_bytes, TES_HOPPER_TMA_ALIGNMENT);
  if (buffer->swizzle) unit = TES_HOPPER_SWIZZLE_ROWS;
  int64_t start = tes_hopper_offset_divisor(&copy->shared.offsets[dim]);
  if (start % unit != 0) {
    return tes_op_error(ir, op,
                        "TMA needs the shared tile to start at a multiple of %" PRId64
                        " rows here, but only a multiple of %" PRId64 " is certain",
                        unit, start);
  }
  int64_t rows = copy->shared.box[dim];
  int64_t piece = TES_MIN(rows, TES_HOPPER_MAX_BOX);
  while (piece > 0 && piece != rows && (rows % piece != 0 || piece % unit != 0)) piece--;
  if (piece == 0) {
    return tes_op_error(ir, op,
                        "TMA moves at most %d rows at once, and %" PRId64
                        " cannot be cut into equal multiples of %" PRId64,
                        TES_HOPPER_MAX_BOX, rows, unit);
  }
  copy->piece[dim] = piece;
  return TES_OK;
}

tes_status_t tes_hopper_tma_plan(tes_ir_t* ir, const tes_hopper_shared_t* shared, MlirOperation op,
                                 tes_hopper_copy_t* out_copy) {
  out_copy->is_multicast = tes_hopper_flag(op, "multicast");
  out_copy->global = tes_hopper_view_of_box(ir, op);
  TES_TRY(tes_hopper_view_resolve(ir, op, tes_hopper_operand(op, 1), &out_copy->shared));
  const tes_hopper_view_t* tile = &out_copy->shared;
  if (tile->buffer.space != TES_SPACE_SHARED) {
    return tes_op_error(ir, op, "TMA copies between global and shared memory, but both are global");
  }
  const char* obstacle = tes_hopper_tma_obstacle(ir->arena, &out_copy->global);
  if (obstacle) return tes_op_error(ir, op, "%s", obstacle);
  TES_TRY(match_shapes(ir, op, out_copy));

  const tes_hopper_buffer_t* buffer = &shared->buffers[tile->argument];
  int last = tile->buffer.shape.rank - 1;
  int element_bytes = tes_dtype_bytes(tile->buffer.shape.dtype);
  int64_t cut = tes_gcd(tes_hopper_offset_divisor(&tile->offsets[last]), tile->box[last]);
  if (cut * element_bytes % buffer->panel_bytes != 0) {
    return tes_op_error(ir, op,
                        "TMA needs this buffer's columns in whole groups of %" PRId64
                        " bytes, but the tile's start and width only share %" PRId64,
                        buffer->panel_bytes, cut * element_bytes);
  }
  for (int d = 0; d < last; d++) out_copy->piece[d] = 1;
  out_copy->piece[last] = buffer->panel_bytes / element_bytes;
  return last > 0 ? cut_rows(ir, op, buffer, out_copy) : TES_OK;
}
