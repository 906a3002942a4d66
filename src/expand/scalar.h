// Arithmetic on i32 values that folds constants as it builds.

#ifndef TESSERA_EXPAND_SCALAR_H_
#define TESSERA_EXPAND_SCALAR_H_

#include <stdint.h>

#include "src/ir/builder.h"

MlirValue tes_scalar_add(tes_builder_t* b, MlirValue left, MlirValue right);
MlirValue tes_scalar_sub(tes_builder_t* b, MlirValue left, MlirValue right);
MlirValue tes_scalar_mul(tes_builder_t* b, MlirValue left, MlirValue right);
MlirValue tes_scalar_min(tes_builder_t* b, MlirValue left, MlirValue right);
MlirValue tes_scalar_max(tes_builder_t* b, MlirValue left, MlirValue right);
MlirValue tes_scalar_offset(tes_builder_t* b, MlirValue value, int64_t constant);

// Of a value that is not negative by one that is positive.
MlirValue tes_scalar_div(tes_builder_t* b, MlirValue left, MlirValue right);
MlirValue tes_scalar_rem(tes_builder_t* b, MlirValue left, MlirValue right);

// Conditions, of type i1.
MlirValue tes_scalar_bool(tes_builder_t* b, bool value);
MlirValue tes_scalar_compare(tes_builder_t* b, tes_compare_t predicate, MlirValue left,
                             int64_t right);

#endif  // TESSERA_EXPAND_SCALAR_H_
