// `export`: lowers a Pallas program once, into a file that the other commands read without JAX.

#include "src/cli/commands.h"
#include "src/cli/load.h"
#include "src/cli/source_flags.h"

tes_status_t tes_cli_export(tes_diag_t* diag, int argc, char** argv) {
  const char* path = NULL;
  const tes_flag_t own[] = {
      {"-o", "NAME.tsx", "the file to write", .required = true, .string = &path}};
  const tes_syntax_t syntax = {
      .usage = "export FILE.py --target T -o NAME.tsx",
      .about =
          "Lowers a Pallas program with JAX. The other commands take the result as their FILE.",
      .flags = own,
      .flag_count = TES_COUNT(own),
  };
  tes_source_flags_t flags;
  TES_PARSE_SOURCE_FLAGS(diag, syntax, argc, argv, &flags);
  if (!tes_ends_with(flags.source.path, ".py")) {
    return tes_error(diag, TES_IN_FILE(flags.source.path), "only a Pallas .py file is exported");
  }
  if (flags.inputs.count > 0) {
    return tes_error(diag, TES_NOWHERE, "an export takes no --in; give it to the later commands");
  }
  TES_TRY(tes_check_output_path(diag, &flags.source, path));
  tes_bytes_t exported;
  TES_TRY(tes_cli_export_to_keep(diag, &flags.source, &exported));
  return tes_file_write(diag, path, exported.data, exported.size);
}
