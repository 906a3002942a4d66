// Products of f32 matrices.

#ifndef TESSERA_MACHINE_OPS_FLOAT_PRODUCT_H_
#define TESSERA_MACHINE_OPS_FLOAT_PRODUCT_H_

#include "src/machine/ops/matmul.h"

// Adds one batch of the product to `sum`.
void tes_float_product_add(const tes_product_t* p, const float* a, const float* b, float* sum);

#endif  // TESSERA_MACHINE_OPS_FLOAT_PRODUCT_H_
