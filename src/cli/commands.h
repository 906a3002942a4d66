// The commands. `argv[0]` is the command's name; main prints the diagnostics and exits.

#ifndef TESSERA_CLI_COMMANDS_H_
#define TESSERA_CLI_COMMANDS_H_

#include "src/base/diag.h"

tes_status_t tes_cli_compile(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_verify(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_run(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_promela(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_export(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_targets(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_test(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_inputs(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_matrix(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_package(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_inspect(tes_diag_t* diag, int argc, char** argv);

#endif  // TESSERA_CLI_COMMANDS_H_
