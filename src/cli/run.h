// What `test` shares with `run`: it takes the same flags after its `--`, and simulates alike.

#ifndef TESSERA_CLI_RUN_H_
#define TESSERA_CLI_RUN_H_

#include "src/cli/source_flags.h"
#include "src/driver/simulate.h"

typedef struct {
  tes_source_flags_t flags;
  tes_simulation_options_t options;  // without the tools and the host callback
  const char* directory;             // for the outputs
  const char* record;                // or NULL
} tes_cli_run_t;

// `argv[0]` is the command's name. Without `writes_outputs`, -o need not be given.
tes_status_t tes_cli_run_parse(tes_diag_t* diag, int argc, char** argv, bool writes_outputs,
                               tes_cli_run_t* out_run, bool* out_helped);

// Simulates a unit that was loaded from `run`'s source, on the files that `run` names or, if it
// names none, on `arrays`. Destroy the simulation whatever this returns.
tes_status_t tes_cli_run_simulate(const tes_cli_run_t* run, const tes_unit_t* unit,
                                  tes_arrays_t arrays, tes_simulation_t* out_simulation);

#endif  // TESSERA_CLI_RUN_H_
