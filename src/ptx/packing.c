#include "src/ptx/packing.h"

void tes_pack(const tes_array_t* array, uint8_t* out_packed) {
  int bits = tes_packed_bits(array->shape.dtype);
  size_t bytes = (size_t)tes_packed_bytes(&array->shape);
  if (bytes == 0) return;
  if (bits >= 8) {
    memcpy(out_packed, array->data, bytes);
    return;
  }
  const uint8_t* elements = array->data;
  memset(out_packed, 0, bytes);
  for (int64_t i = 0, count = tes_shape_elements(&array->shape); i < count; i++) {
    out_packed[i * bits / 8] |= (uint8_t)((elements[i] & ((1 << bits) - 1)) << (i * bits % 8));
  }
}

void tes_unpack(const uint8_t* packed, const tes_array_t* out_array) {
  int bits = tes_packed_bits(out_array->shape.dtype);
  int64_t count = tes_shape_elements(&out_array->shape);
  if (count == 0) return;
  if (bits >= 8) {
    memcpy(out_array->data, packed, (size_t)tes_packed_bytes(&out_array->shape));
    return;
  }
  uint8_t* elements = out_array->data;
  for (int64_t i = 0; i < count; i++) {
    elements[i] = (uint8_t)((packed[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1));
  }
}
