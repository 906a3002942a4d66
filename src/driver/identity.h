// What a proof, a test record and NAME.json say of the program that they are about.
//
// The hash of the code covers the target and what ships: the StableHLO, or the PTX and its launch.
// It holds neither the name of the outputs nor a folder, and needs no ptxas. For a .tes source it
// costs a run of the back end, and another load if the unit has the verifier's controls in it.

#ifndef TESSERA_DRIVER_IDENTITY_H_
#define TESSERA_DRIVER_IDENTITY_H_

#include <jansson.h>

#include "src/driver/unit.h"
#include "src/verify/verify.h"

// Its target, devices, parameters and the hash of its code. The caller releases it.
json_t* tes_unit_identity(const tes_unit_t* unit);

// The same with the hashes of its sources, which tie a test with other parameters to a proof.
// NAME.json has none: it ships, and an edit of a control must change nothing that ships.
json_t* tes_unit_identity_with_sources(const tes_unit_t* unit);

// Gives a proof both kinds of hash.
void tes_unit_bind_proof(const tes_unit_t* unit, tes_verification_t* verification);

#endif  // TESSERA_DRIVER_IDENTITY_H_
