// pack OUT.tar.gz [NAME FILE]...: a reproducible archive of any files, for Tessera's own releases.

#include <stdio.h>

#include "src/package/archive.h"

static tes_status_t pack(tes_diag_t* diag, int argc, char** argv) {
  if (argc % 2 != 0) return tes_error(diag, TES_NOWHERE, "usage: pack OUT.tar.gz [NAME FILE]...");
  tes_files_t files = {0};
  for (int i = 2; i < argc; i += 2) {
    tes_file_t file = {.name = argv[i]};
    TES_TRY(tes_file_read(diag, argv[i + 1], TES_MAX_ARCHIVE_BYTES, &file.contents));
    TES_PUSH(diag->arena, &files, file);
  }
  tes_bytes_t archive;
  TES_TRY(tes_archive_encode(diag, &files, &archive));
  return tes_file_write(diag, argv[1], archive.data, archive.size);
}

int main(int argc, char** argv) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_status_t status = pack(&diag, argc, argv);
  fputs(tes_diag_render(&diag), stderr);
  tes_arena_destroy(diag.arena);
  return (int)status;
}
