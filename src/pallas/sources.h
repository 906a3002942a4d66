// The Python package, as it is embedded in the command.

#ifndef TESSERA_PALLAS_SOURCES_H_
#define TESSERA_PALLAS_SOURCES_H_

#include "src/base/file.h"

// Each has a name such as "tessera/_worker.py".
tes_files_t tes_pallas_sources(tes_arena_t* arena);

#endif  // TESSERA_PALLAS_SOURCES_H_
