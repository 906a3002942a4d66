// The branches of a kernel that other inputs could steer otherwise, for the verdict's coverage.

#ifndef TESSERA_MACHINE_CORE_COVERAGE_H_
#define TESSERA_MACHINE_CORE_COVERAGE_H_

#include "src/machine/core/record.h"

// Adds to the trace the arms of each such branch in the team's plan that it does not hold.
void tes_coverage_list_branches(tes_machine_t* machine, tes_team_t* team);

#endif  // TESSERA_MACHINE_CORE_COVERAGE_H_
