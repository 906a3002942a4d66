// `targets`: the table of chips, for people and for the Python package.

#include <stdio.h>

#include "src/cli/commands.h"
#include "src/cli/flags.h"
#include "src/target/json_row.h"

// The list has a line for each chip.
static void print_json(const tes_chip_t* chip, bool is_first, bool is_last) {
  printf("%s%s%s\n", is_first ? "[" : " ", tes_chip_json_row(chip), is_last ? "]" : ",");
}

static void print_text(tes_arena_t* arena, const tes_chip_t* chip) {
  printf("%-9s %-12s ", chip->name, chip->device_kind);
  if (chip->family == TES_FAMILY_TPU) {
    printf("%d core%s, %s of VMEM a core%s\n", chip->cores, chip->cores == 1 ? "" : "s",
           tes_format_bytes(arena, chip->vmem_bytes), chip->sparse_cores ? ", SparseCore" : "");
  } else {
    printf("%d multiprocessors, %s of shared memory a block\n", chip->multiprocessors,
           tes_format_bytes(arena, chip->shared_bytes));
  }
}

tes_status_t tes_cli_targets(tes_diag_t* diag, int argc, char** argv) {
  bool json = false;
  const tes_flag_t flags[] = {{"--json", NULL, "print a JSON list", .present = &json}};
  const tes_syntax_t syntax = {
      .usage = "targets [--json]",
      .about = "Lists the chips that --target names.",
      .flags = flags,
      .flag_count = TES_COUNT(flags),
  };
  TES_PARSE_FLAGS(diag, &syntax, argc, argv);
  for (size_t i = 0; i < tes_chip_count(); i++) {
    if (json) {
      print_json(tes_chip_at(i), i == 0, i + 1 == tes_chip_count());
    } else {
      print_text(diag->arena, tes_chip_at(i));
    }
  }
  return TES_OK;
}
