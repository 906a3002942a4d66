// `inspect`: checks a package, and prints what is in it.

#include <stdio.h>

#include "src/cli/commands.h"
#include "src/cli/flags.h"
#include "src/package/archive.h"
#include "src/package/package.h"

tes_status_t tes_cli_inspect(tes_diag_t* diag, int argc, char** argv) {
  const char* path = NULL;
  bool json = false;
  const tes_flag_t flags[] = {{"--json", NULL, "print the manifest itself", .present = &json}};
  const tes_syntax_t syntax = {
      .usage = "inspect PACKAGE.tar.gz [--json]",
      .about = "Checks every file of a package against its manifest, and describes its kernels.",
      .flags = flags,
      .flag_count = TES_COUNT(flags),
      .file = &path,
  };
  TES_PARSE_FLAGS(diag, &syntax, argc, argv);
  tes_bytes_t archive;
  TES_TRY(tes_file_read(diag, path, TES_MAX_ARCHIVE_BYTES, &archive));
  tes_package_info_t info;
  TES_TRY(tes_package_inspect(diag, path, archive, &info));
  fputs(json ? info.manifest : info.summary, stdout);
  return TES_OK;
}
