// The Python package, as it is embedded in the command.

#ifndef TESSERA_PALLAS_SOURCES_H_
#define TESSERA_PALLAS_SOURCES_H_

#include "src/base/file.h"

// Every module, named by its path, such as "tessera/_jax/private.py". The list is in `arena`, and
// the names and the texts are static.
tes_files_t tes_pallas_sources(tes_arena_t* arena);

// For `python -c`, before a folder that holds those files, the module to run, and its arguments.
// The folder goes first on the path, and the working directory not at all.
extern const char tes_python_start[];

#endif  // TESSERA_PALLAS_SOURCES_H_
