// Reads and parses a file and everything that it imports.

#ifndef TESSERA_LANG_SYNTAX_LOADER_H_
#define TESSERA_LANG_SYNTAX_LOADER_H_

#include "src/lang/syntax/ast.h"

typedef TES_VEC(tes_source_file_t*) tes_sources_t;

typedef struct {
  const char* const* items;
  size_t count;
} tes_import_roots_t;

// Each file comes once, after its imports, so the one at `path` is last. It is read unless `text`
// has data. After an error the result must not be used.
tes_sources_t tes_load_sources(tes_reporter_t* reporter, const char* path, tes_bytes_t text,
                               tes_import_roots_t roots);

#endif  // TESSERA_LANG_SYNTAX_LOADER_H_
