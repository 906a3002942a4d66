// What a proof, a test record and NAME.json say of the program that they are about.
//
// The hash of the code covers the target and what ships: the StableHLO, or the PTX and its launch.
// It holds neither the name of the outputs nor a folder, and needs no ptxas.

#ifndef TESSERA_DRIVER_IDENTITY_H_
#define TESSERA_DRIVER_IDENTITY_H_

#include <jansson.h>

#include "src/driver/unit.h"

// Of a unit that was loaded for any purpose. NULL if the program does not compile; the reason is
// left for `compile` to give.
const char* tes_unit_code_hash(const tes_unit_t* unit);

// Its target, devices, parameters, and the hashes of its code and sources. The caller releases it.
json_t* tes_unit_identity(const tes_unit_t* unit);

#endif  // TESSERA_DRIVER_IDENTITY_H_
