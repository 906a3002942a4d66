// A column, such as each row's maximum, kept as a tile whose 128 lanes are all the same.
//
// It takes as many registers either way. But one that is loaded as a column lies in the first lane
// alone, and each use against a wider tile then costs a permutation of lanes for each register.

#ifndef TESSERA_TPU_COLUMNS_H_
#define TESSERA_TPU_COLUMNS_H_

#include "src/ir/ops.h"

enum { TES_TPU_LANES = 128 };

static inline bool tes_tpu_is_column(const tes_shape_t* shape) {
  return shape->rank == 2 && shape->dims[1] == 1;
}

// From a column to its wide form, and back.
MlirValue tes_tpu_spread(tes_builder_t* b, MlirValue column);
MlirValue tes_tpu_first_column(tes_builder_t* b, MlirValue wide);

// Each of `columns` is a tes_tpu_first_column of a wide form. What is computed from them element by
// element is computed on wide forms too, and broadcasts use those. The ops that this leaves unused
// are the caller's to remove.
void tes_tpu_widen_columns(tes_ir_t* ir, MlirOperation function, tes_values_t columns);

#endif  // TESSERA_TPU_COLUMNS_H_
