#include "tessera_reference.h"

void tessera_reference(const tessera_array_t* inputs, tessera_array_t* outputs) {
  const double* a = inputs[0].data;
  const double* b = inputs[1].data;
  int64_t rows = inputs[0].dims[0], depth = inputs[0].dims[1], columns = inputs[1].dims[1];
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < columns; ++j) {
        outputs[0].data[i * columns + j] += a[i * depth + k] * b[k * columns + j];
      }
    }
  }
}
