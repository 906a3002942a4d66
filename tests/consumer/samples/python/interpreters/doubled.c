#include "tessera_reference.h"

void tessera_reference(const tessera_array_t* inputs, tessera_array_t* outputs) {
  for (int64_t i = 0; i < inputs[0].size; ++i) outputs[0].data[i] = 2 * inputs[0].data[i];
}
