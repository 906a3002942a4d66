// Running a TPU program to count what its kernels do.

#ifndef TESSERA_DRIVER_PROFILE_H_
#define TESSERA_DRIVER_PROFILE_H_

#include "src/driver/host.h"
#include "src/driver/inputs.h"
#include "src/machine/profile.h"

// The unit was loaded to ship. As for a proof, only the inputs that control reads need values, and
// the run takes time for each op, whatever the size of its tiles. The profiles, one for each
// kernel, point into the unit. A program that is not modelled, or that cannot end, is
// TES_INCONCLUSIVE; any profiles then have their bodies, but counts that mean nothing.
tes_status_t tes_unit_profile(const tes_unit_t* unit, tes_host_callback_t host, tes_arrays_t inputs,
                              tes_profiles_t* out_profiles);

#endif  // TESSERA_DRIVER_PROFILE_H_
