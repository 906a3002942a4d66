// An array as it lies in a GPU's memory. Elements of under 8 bits are packed there, the first in
// the low bits, but a boolean takes a byte. On the host every element takes whole bytes.

#ifndef TESSERA_PTX_PACKING_H_
#define TESSERA_PTX_PACKING_H_

#include "src/base/array.h"

static inline int tes_packed_bits(tes_dtype_t dtype) {
  return dtype == TES_BOOL ? 8 : tes_dtype_bits(dtype);
}

static inline int64_t tes_packed_bytes(const tes_shape_t* shape) {
  return (tes_shape_elements(shape) * tes_packed_bits(shape->dtype) + 7) / 8;
}

// `packed` has tes_packed_bytes.
void tes_pack(const tes_array_t* array, uint8_t* out_packed);
void tes_unpack(const uint8_t* packed, const tes_array_t* out_array);

#endif  // TESSERA_PTX_PACKING_H_
