// Picks the command, prints its diagnostics, and exits with its status.

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "src/base/version.h"
#include "src/cli/commands.h"

static const struct {
  const char* name;
  tes_status_t (*run)(tes_diag_t* diag, int argc, char** argv);
  const char* summary;
} commands[] = {
    {"compile", tes_cli_compile, "write a kernel's Mosaic and StableHLO, or its PTX and cubin"},
    {"verify", tes_cli_verify, "prove a kernel free of races and deadlocks"},
    {"run", tes_cli_run, "simulate a kernel and write its outputs"},
    {"cost", tes_cli_cost,
     "have the TPU compiler build a kernel: its VMEM, and an estimate of its time"},
    {"tune", tes_cli_tune, "rank the values of a kernel's parameters that are proved"},
    {"promela", tes_cli_promela, "print a kernel's full model for SPIN"},
    {"export", tes_cli_export, "lower a Pallas program once, for the commands above"},
    {"targets", tes_cli_targets, "list the chips"},
    {"test", tes_cli_test, "compare a kernel's outputs with a reference"},
    {"inputs", tes_cli_inputs, "write seeded input sets from a generator"},
    {"matrix", tes_cli_matrix, "print kernels against targets"},
    {"package", tes_cli_package, "put compiled and proved kernels into one archive"},
    {"inspect", tes_cli_inspect, "check and describe a package"},
};

static void print_help(FILE* stream) {
  fputs("usage: tessera COMMAND [--help] ...\n\n", stream);
  for (size_t i = 0; i < TES_COUNT(commands); ++i) {
    fprintf(stream, "  %-9s %s\n", commands[i].name, commands[i].summary);
  }
  fputs("\nExit status: 0 done or proved, 1 a finding, 2 bad input or usage, 3 inconclusive.\n",
        stream);
}

static tes_status_t dispatch(tes_diag_t* diag, int argc, char** argv) {
  if (argc == 0 || tes_streq(argv[0], "--help") || tes_streq(argv[0], "-h")) {
    print_help(argc ? stdout : stderr);
    return argc ? TES_OK : TES_INVALID;
  }
  if (tes_streq(argv[0], "--version")) {
    puts("tessera " TES_VERSION);
    return TES_OK;
  }
  for (size_t i = 0; i < TES_COUNT(commands); ++i) {
    if (tes_streq(argv[0], commands[i].name)) return commands[i].run(diag, argc, argv);
  }
  return tes_error(diag, TES_NOWHERE, "unknown command '%s'; 'tessera --help' lists them", argv[0]);
}

// Large arrays are mapped from their files, so reading one whose file has shrunk raises SIGBUS.
static void report_vanished_input(int number) {
  static const char text[] = "error: an input file was cut short, or failed, while it was in use\n";
  (void)number;
  (void)!write(STDERR_FILENO, text, sizeof text - 1);
  _exit(TES_INVALID);
}

int main(int argc, char** argv) {
  (void)signal(SIGBUS, report_vanished_input);
  (void)signal(SIGXFSZ, SIG_IGN);  // so that a limit on file size is an error like a full disk
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_status_t status = dispatch(&diag, argc - 1, argv + 1);
  if (fflush(stdout) != 0 || ferror(stdout)) {
    status = tes_error(&diag, TES_NOWHERE, "cannot write to the standard output");
  }
  fputs(tes_diag_render(&diag), stderr);
  tes_arena_destroy(diag.arena);
  return (int)status;
}
