// `cost`: has the real TPU compiler build a program, and prints or writes what that costs.

#include "src/cost/cost.h"

#include <stdio.h>

#include "src/base/json.h"
#include "src/cli/commands.h"
#include "src/cli/costing.h"
#include "src/cli/proving.h"
#include "src/cli/source_flags.h"

tes_status_t tes_cli_cost(tes_diag_t* diag, int argc, char** argv) {
  bool prints_json = false;
  const char* record = NULL;
  const tes_flag_t own[] = {
      {"--json", NULL, "print the report as one JSON object", .present = &prints_json},
      {"--record", "FILE", "write that object to a file, for `package --cost`", .string = &record},
  };
  const tes_syntax_t syntax = {
      .usage = "cost FILE --target T",
      .about =
          "Has libtpu build the program, with no chip. Prints its refusal, or else each kernel's\n"
          "VMEM, spills and loops, and an estimate of its time.",
      .flags = own,
      .flag_count = TES_COUNT(own),
  };
  tes_source_flags_t flags;
  TES_PARSE_SOURCE_FLAGS(diag, syntax, argc, argv, &flags);
  TES_TRY(tes_check_output_path(diag, &flags.source, record));
  TES_TRY(tes_discard_evidence(diag, record));
  if (flags.source.chip->family != TES_FAMILY_TPU) {
    return tes_error(diag, TES_NOWHERE,
                     "cost is for TPUs; `tessera tune --card` times a kernel on %s",
                     flags.source.chip->name);
  }
  json_auto_t* report = NULL;
  tes_status_t status =
      tes_cli_find_cost(diag, flags.source, flags.inputs, &report, &(bool){false});
  if (!report) return status;
  const char* json = tes_json_format(diag->arena, report).data;
  TES_TRY(tes_cli_write_report(diag, record, json));
  if (prints_json || status == TES_OK) {
    fputs(prints_json ? json : tes_cost_format(diag->arena, report), stdout);
  }
  return status;
}
