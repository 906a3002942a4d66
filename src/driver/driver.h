// The driver takes a program through the stages: a front end, expansion, and then a back end, the
// machine or the verifier. It is the library behind every command that takes a kernel.
//
//   unit.h       a source becomes a *unit*, an expanded program for one chip, which can be compiled
//   simulate.h   a unit and input arrays give output arrays
//   prove.h      a unit and sets of input arrays give a verdict
//   profile.h    a unit and input arrays give its kernels' trip counts and DMA bytes
//   host.h       how these have their caller compute the ops between kernels
//   identity.h   the hashes that tie a proof or a test to the code that ships
//
// Below those, analysis/ studies a program before it runs, execution/ runs it once on the machine,
// and proof/ chooses the runs that a verdict needs. Each uses only those named before it.
//
// Invariants. Sources, arrays, compiled files and reports come and go in memory; only a .tes
// file's imports, and the verifier's waivers, are read from paths. The driver itself reads no flag
// and no variable of the environment, looks for no tool and starts no Python; its caller does that,
// and hands it the bytes, the tools' paths and a callback. It never changes an input array. What it
// cannot model or compute ends in TES_INCONCLUSIVE, never in a guess.
//
// Life cycle.
//
//   tes_unit_t unit;
//   tes_simulation_t simulation = {0};
//   tes_status_t status = tes_unit_load(diag, &source, TES_LOAD_TO_RUN, &unit);
//   if (status == TES_OK) status = tes_unit_simulate(&unit, &options, inputs, &simulation);
//   ...  // use simulation.outputs
//   tes_simulation_destroy(&simulation);
//   tes_unit_destroy(&unit);
//
// A unit may be run or proved any number of times, by one thread. What has no _destroy lives in the
// diagnostics' arena, which only grows: give each piece of work an arena of its own.
//
// Costs. A unit owns an MLIR context. A simulation is one run of the program. A proof is one run
// and one search for each trace; prove.h says how many traces there are. An input array is read
// where it lies if each device's part is one stretch of it, so a mapped file takes memory only for
// the pages that are used. It is copied once a kernel may write to it.

#ifndef TESSERA_DRIVER_DRIVER_H_
#define TESSERA_DRIVER_DRIVER_H_

#include "src/driver/identity.h"
#include "src/driver/profile.h"
#include "src/driver/prove.h"
#include "src/driver/simulate.h"
#include "src/driver/unit.h"

#endif  // TESSERA_DRIVER_DRIVER_H_
