// Reproducible .tar.gz archives of regular files, held in the diagnostics' arena.

#ifndef TESSERA_PACKAGE_ARCHIVE_H_
#define TESSERA_PACKAGE_ARCHIVE_H_

#include "src/base/file.h"

#define TES_MAX_ARCHIVE_BYTES ((size_t)1 << 30)  // packed or unpacked

// The bytes depend only on the files' names, order and contents: every time and owner is zero, and
// a file is executable if it starts like a program. Refuses a name that is repeated or not plain.
tes_status_t tes_archive_encode(tes_diag_t* diag, const tes_files_t* files,
                                tes_bytes_t* out_archive);

// Refuses a damaged archive, a link or device, and a name that is repeated or not plain. Folders
// are left out. `path` is for messages.
tes_status_t tes_archive_decode(tes_diag_t* diag, const char* path, tes_bytes_t archive,
                                tes_files_t* out_files);

#endif  // TESSERA_PACKAGE_ARCHIVE_H_
