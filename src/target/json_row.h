// A chip as the Python package knows it.

#ifndef TESSERA_TARGET_JSON_ROW_H_
#define TESSERA_TARGET_JSON_ROW_H_

#include "src/target/chip.h"

// One JSON object, on one line. A TPU's has what its devices tell JAX.
const char* tes_chip_json_row(const tes_chip_t* chip);

#endif  // TESSERA_TARGET_JSON_ROW_H_
