#include "src/target/tiles.h"

int tes_tile_packing(tes_dtype_t dtype) {
  int bits = tes_dtype_bits(dtype);
  return dtype != TES_BOOL && bits < 32 ? 32 / bits : 1;  // a boolean takes a whole word
}

int64_t tes_tile_extent(const tes_shape_t* array, int dimension) {
  int64_t packing = tes_tile_packing(array->dtype);
  if (dimension == array->rank - 1) return TES_TILE_COLUMNS * (array->rank == 1 ? packing : 1);
  if (dimension < array->rank - 2) return 1;
  int64_t rows = array->dims[dimension];
  int64_t extent = packing;
  while (extent < TES_TILE_ROWS && (extent < rows || rows == TES_DYNAMIC)) extent *= 2;
  return extent;
}
