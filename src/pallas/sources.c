#include "src/pallas/sources.h"

#include "src/python/python_sources.h"

const char tes_python_start[] =
    "import runpy, sys; sys.path[:] = [sys.argv.pop(1), *filter(None, sys.path)]; "
    "runpy.run_module(sys.argv.pop(1), run_name='__main__')";

tes_files_t tes_pallas_sources(tes_arena_t* arena) {
  tes_files_t files = {0};
  for (size_t i = 0; i < tes_python_sources_count; i++) {
    const tes_embedded_file_t* file = &tes_python_sources[i];
    TES_PUSH(arena, &files, (tes_file_t){file->name, {(const char*)file->data, file->size}});
  }
  return files;
}
