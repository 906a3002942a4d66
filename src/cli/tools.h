// Finds the programs that Tessera runs.

#ifndef TESSERA_CLI_TOOLS_H_
#define TESSERA_CLI_TOOLS_H_

#include "src/base/diag.h"

typedef enum {
  TES_TOOL_PAN,
  TES_TOOL_SPIN,
  TES_TOOL_CC,
  TES_TOOL_PTXAS,
  TES_TOOL_PYTHON,
  TES_TOOL_LIBTPU_PYTHON,  // if that one has no libtpu
} tes_tool_t;

// Looks in the tool's environment variable, then in ../libexec/tessera beside this binary, and
// then, except for pan and the last, on PATH. Gives NULL if it is in none of them.
const char* tes_tool_find(tes_arena_t* arena, tes_tool_t tool);

// The same, with an error that says how to provide the tool.
tes_status_t tes_tool_require(tes_diag_t* diag, tes_tool_t tool, const char** out_path);

// The path of this program, or NULL.
const char* tes_tool_self(tes_arena_t* arena);

#endif  // TESSERA_CLI_TOOLS_H_
