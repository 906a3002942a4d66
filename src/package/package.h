// Packages: compiled kernels with their proofs, test records and runtime, in one archive under one
// manifest. docs/package.md describes the format. build.c makes one and inspect.c checks one;
// binding.h tells whether evidence is about a kernel's code, and archive.h is the .tar.gz.
//
// Invariants. The same files give the same bytes on every machine. A kernel gets in only with an
// `ok` proof or an explicit opt-out, and with no failed test, and evidence about other code is
// refused. The manifest has a hash of every other file but the list of checksums. Nothing here
// compiles or proves: it reads what the other commands wrote.
//
// Life cycle and costs. Each of the two calls stands alone, and its results live in the
// diagnostics' arena. A package is held in memory whole, packed and unpacked, up to 1 GiB of each.

#ifndef TESSERA_PACKAGE_PACKAGE_H_
#define TESSERA_PACKAGE_PACKAGE_H_

#include "src/base/file.h"
#include "src/base/words.h"

#define TES_PACKAGE_FORMAT 1
#define TES_PACKAGE_MANIFEST "manifest.json"
#define TES_PACKAGE_CHECKSUMS "SHA256SUMS"

// One kernel for one target, as the paths of what the other commands wrote.
typedef struct {
  const char* description;  // NAME.json from `compile`; the files that it lists lie beside it
  const char* proof;        // from `verify --proof`, or NULL
  bool may_be_unproved;
  const char* cost;   // from `cost --record`, or NULL
  tes_words_t tests;  // from `test --record`
} tes_built_kernel_t;

typedef TES_VEC(tes_built_kernel_t) tes_built_kernels_t;

// Gives TES_FINDING for a kernel that is not proved or that failed a test.
tes_status_t tes_package_build(tes_diag_t* diag, const char* name,
                               const tes_built_kernels_t* kernels, tes_bytes_t* out_archive);

typedef struct {
  const char* manifest;  // JSON
  const char* summary;   // for a person
} tes_package_info_t;

// Checks the format, and every file against the manifest.
tes_status_t tes_package_inspect(tes_diag_t* diag, const char* path, tes_bytes_t archive,
                                 tes_package_info_t* out_info);

#endif  // TESSERA_PACKAGE_PACKAGE_H_
