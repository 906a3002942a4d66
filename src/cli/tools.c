#include "src/cli/tools.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/file.h"
#include "src/base/process.h"

static const struct {
  const char* name;
  const char* variable;
  bool on_path;  // another program is called pan, too
} tools[] = {
    [TES_TOOL_PAN] = {"pan", "TESSERA_PAN", false},
    [TES_TOOL_SPIN] = {"spin", "TESSERA_SPIN", true},
    [TES_TOOL_CC] = {"cc", "TESSERA_CC", true},
    [TES_TOOL_PTXAS] = {"ptxas", "TESSERA_PTXAS", true},
    [TES_TOOL_PYTHON] = {"python3", "TESSERA_PYTHON", true},
    [TES_TOOL_LIBTPU_PYTHON] = {"libtpu-python", "TESSERA_LIBTPU_PYTHON", false},
};

const char* tes_tool_self(tes_arena_t* arena) {
  char self[PATH_MAX] = {0};
  if (readlink("/proc/self/exe", self, sizeof self - 1) < 0) return NULL;
  return tes_arena_strdup(arena, self);
}

static const char* find_beside_self(tes_arena_t* arena, const char* name) {
  // The second is where Bazel puts the reduced engine, as seen from this binary.
  static const char* const folders[] = {"../libexec/tessera", "../verify"};
  const char* self = tes_tool_self(arena);
  for (size_t i = 0; self && i < TES_COUNT(folders); i++) {
    const char* path =
        tes_format(arena, "%s/%s/%s", tes_path_directory(arena, self), folders[i], name);
    if (access(path, X_OK) == 0) return path;
  }
  return NULL;
}

const char* tes_tool_find(tes_arena_t* arena, tes_tool_t tool) {
  const char* named = getenv(tools[tool].variable);
  if (named && *named) return strchr(named, '/') ? tes_path_absolute(arena, named) : named;
  const char* beside = find_beside_self(arena, tools[tool].name);
  return beside || !tools[tool].on_path ? beside : tes_process_find(arena, tools[tool].name);
}

tes_status_t tes_tool_require(tes_diag_t* diag, tes_tool_t tool, const char** out_path) {
  *out_path = tes_tool_find(diag->arena, tool);
  if (*out_path) return TES_OK;
  return tes_error(diag, TES_NOWHERE, "cannot find %s: set $%s%s", tools[tool].name,
                   tools[tool].variable, tools[tool].on_path ? ", or put it on PATH" : "");
}
