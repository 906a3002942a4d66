// How a TPU lays an array out: its last two dimensions are cut into tiles, and padded to whole
// ones. The back end aligns slices by this, and the machine sizes DMAs and padding by it.

#ifndef TESSERA_TARGET_TILES_H_
#define TESSERA_TARGET_TILES_H_

#include <stdint.h>

#include "src/base/array.h"

enum { TES_TILE_ROWS = 8, TES_TILE_COLUMNS = 128 };  // of a whole tile, in words of 32 bits

// How many elements share a word. They are neighbours in a column, or in an array of rank 1.
int tes_tile_packing(tes_dtype_t dtype);

// The extent of an array's tiles in one dimension, which is 1 but for the last two. An array of few
// rows has lower tiles, but none lower than the rows that share a word.
int64_t tes_tile_extent(const tes_shape_t* array, int dimension);

#endif  // TESSERA_TARGET_TILES_H_
