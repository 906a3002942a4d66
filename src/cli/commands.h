// The command line: everything that lies between a user's shell and the libraries. It parses flags,
// reads the environment, finds the tools, turns files into the bytes and arrays that src/driver
// takes, runs Python for it, and writes and prints what comes back. docs/command-line.md is its
// manual. Each command is a file of its name, and they share these:
//
//   flags.h          the parser; the other *_flags.h have flags of several commands
//   load.h           a source file becomes a unit, by way of JAX if need be
//   input_files.h    .npy files become inputs
//   tools.h          where Python, ptxas and the verifier's engines are
//   proving.h        one proof; costing.h is one cost, for which tpu_compiler.h runs libtpu
//   worker.h         the driver's host callback, as a JAX process
//
// Invariants. No library prints or exits. A command returns the exit status and leaves its errors
// in the diagnostics, which main prints. An output file appears whole or not at all. Children are
// only ever other programs: a command that needs another's work calls the same functions.
//
// Life cycle and costs. A process runs one command, and one arena holds what that allocates until
// the end; `test` has one for each case, and a sweep for each combination. Python is started only
// to export a source, to compute a host op whose result matters, to load libtpu, or for a test's
// generator, reference or TPU.
//
// Below, `argv[0]` is the command's name.

#ifndef TESSERA_CLI_COMMANDS_H_
#define TESSERA_CLI_COMMANDS_H_

#include "src/base/diag.h"

tes_status_t tes_cli_compile(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_verify(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_run(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_cost(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_tune(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_promela(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_export(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_targets(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_test(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_inputs(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_matrix(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_package(tes_diag_t* diag, int argc, char** argv);
tes_status_t tes_cli_inspect(tes_diag_t* diag, int argc, char** argv);

#endif  // TESSERA_CLI_COMMANDS_H_
