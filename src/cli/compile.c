// `compile`: writes the files that ship.

#include "src/cli/commands.h"
#include "src/cli/load.h"
#include "src/cli/source_flags.h"
#include "src/cli/tools.h"

static tes_status_t compile(const tes_unit_t* unit, bool may_only_describe,
                            tes_files_t* out_files) {
  const char* ptxas = NULL;
  if (unit->source->chip->family == TES_FAMILY_HOPPER) {
    TES_TRY(tes_tool_require(unit->diag, TES_TOOL_PTXAS, &ptxas));
  }
  return (may_only_describe ? tes_unit_compile_or_describe : tes_unit_compile)(unit, ptxas,
                                                                               out_files);
}

tes_status_t tes_cli_compile(tes_diag_t* diag, int argc, char** argv) {
  const char* directory = NULL;
  bool may_only_describe = false;
  const tes_flag_t own[] = {
      {"-o", "DIR", "where the files go", .required = true, .string = &directory},
      {"--or-describe", NULL, "for a GPU program of more than one launch, write only NAME.json",
       .present = &may_only_describe},
  };
  const tes_syntax_t syntax = {
      .usage = "compile FILE --target T -o DIR",
      .about =
          "Writes NAME.mlir and NAME.mosaic.mlir for a TPU, or NAME.ptx, NAME.cubin and NAME.h\n"
          "for a GPU, and NAME.json, which describes them.",
      .flags = own,
      .flag_count = TES_COUNT(own),
  };
  tes_source_flags_t flags;
  TES_PARSE_SOURCE_FLAGS(diag, syntax, argc, argv, &flags);
  tes_unit_t unit;
  tes_files_t files = {0};
  tes_status_t status = tes_cli_load(diag, &flags.source, TES_LOAD_TO_SHIP, &unit);
  if (status == TES_OK) status = compile(&unit, may_only_describe, &files);
  tes_unit_destroy(&unit);
  TES_TRY(status);
  for (size_t i = 0; i < files.count; i++) {
    const char* path = tes_path_join(diag->arena, directory, files.items[i].name);
    TES_TRY(tes_check_output_path(diag, &flags.source, path));
  }
  return tes_file_write_all(diag, directory, &files);
}
