#include "src/base/status.h"
#include "src/ir/dialects.h"

static const char* const pure_ops[] = {
    "tes.core_id",      "tes.dot",          "tes.iota",           "tes.slice",
    "tes.squeeze",      "tpu.bitcast",      "tpu.concatenate",    "tpu.device_id",
    "tpu.iota",         "tpu.matmul",       "tpu.memref_bitcast", "tpu.memref_reshape",
    "tpu.memref_slice", "tpu.memref_squeeze", "tpu.sem_barrier",  "tpu.transpose",
};

bool tes_op_name_is_pure(MlirStringRef name) {
  for (size_t i = 0; i < TES_COUNT(pure_ops); i++) {
    if (mlirStringRefEqual(name, mlirStringRefCreateFromCString(pure_ops[i]))) return true;
  }
  return false;
}
