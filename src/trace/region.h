// Regions: the bits of one buffer that an access touches.
//
// They are counted in bits, so that views of different shapes and element types, 4-bit ones too,
// overlap exactly when their memory does.

#ifndef TESSERA_TRACE_REGION_H_
#define TESSERA_TRACE_REGION_H_

#include <stdint.h>

#include "src/base/array.h"
#include "src/trace/id.h"

#define TES_REGION_MAX_RANK (2 * TES_MAX_RANK)

// A run of `run` bits, repeated along `rank` dimensions. A run starts at
//
//   offset + i[0] * strides[0] + i[1] * strides[1] + ...     for all i[d] below counts[d].
//
// The buffer is laid out densely in row-major order, at tes_dtype_bits an element. So x[2:5, 8:16]
// of an f32[8, 128] has offset (2 * 128 + 8) * 32, run 8 * 32, count 3 and stride 128 * 32.
//
// Dimensions may come in any order, and runs may touch or overlap. No number is negative, and the
// region lies inside its buffer. An access of another shape, such as a gather, is several events.
typedef struct {
  tes_id_t buffer;
  int rank;
  int64_t offset;
  int64_t run;
  int64_t counts[TES_REGION_MAX_RANK];
  int64_t strides[TES_REGION_MAX_RANK];
} tes_region_t;

// How a trace keeps a region. A tes_region_t is large, and a loop touches one shape at many
// offsets, so the shape is kept once, as a pattern: a region whose buffer and offset are zero.
typedef struct {
  tes_id_t buffer;
  tes_id_t pattern;
  int64_t offset;
} tes_placed_region_t;

#endif  // TESSERA_TRACE_REGION_H_
