#include <stdio.h>

#include "src/cli/commands.h"

static const struct {
  const char* name;
  tes_status_t (*run)(tes_diag_t* diag, int argc, char** argv);
  const char* summary;
} kCommands[] = {
    {"test", tes_cli_test, "compare a kernel's outputs with a reference"},
    {"inputs", tes_cli_inputs, "write seeded input sets from a generator"},
    {"matrix", tes_cli_matrix, "print kernels against targets"},
    {"package", tes_cli_package, "put compiled and proved kernels into one archive"},
    {"inspect", tes_cli_inspect, "check and describe a package"},
};

static void print_help(FILE* stream) {
  fputs("usage: tessera COMMAND [--help] ...\n\n", stream);
  for (size_t i = 0; i < TES_COUNT(kCommands); ++i) {
    fprintf(stream, "  %-9s %s\n", kCommands[i].name, kCommands[i].summary);
  }
  fputs("\nExit status: 0 done or proved, 1 a finding, 2 bad input or usage, 3 inconclusive.\n",
        stream);
}

static tes_status_t dispatch(tes_diag_t* diag, int argc, char** argv) {
  if (argc == 0 || tes_streq(argv[0], "--help") || tes_streq(argv[0], "-h")) {
    print_help(argc ? stdout : stderr);
    return argc ? TES_OK : TES_INVALID;
  }
  for (size_t i = 0; i < TES_COUNT(kCommands); ++i) {
    if (tes_streq(argv[0], kCommands[i].name)) return kCommands[i].run(diag, argc, argv);
  }
  return tes_error(diag, TES_NOWHERE, "unknown command '%s'; 'tessera --help' lists them", argv[0]);
}

int main(int argc, char** argv) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_status_t status = dispatch(&diag, argc - 1, argv + 1);
  fputs(tes_diag_render(&diag), stderr);
  tes_arena_destroy(diag.arena);
  return (int)status;
}
