// Finds the programs that Tessera runs.

#ifndef TESSERA_DRIVER_TOOLS_H_
#define TESSERA_DRIVER_TOOLS_H_

#include "src/base/diag.h"

typedef enum {
  TES_TOOL_PAN,
  TES_TOOL_SPIN,
  TES_TOOL_CC,
  TES_TOOL_PTXAS,
  TES_TOOL_PYTHON
} tes_tool_t;

// The tool's environment variable, else ../libexec/tessera from this binary, else PATH, else NULL.
const char* tes_tool_find(tes_arena_t* arena, tes_tool_t tool);

// The same, with an error that says how to provide the tool.
tes_status_t tes_tool_require(tes_diag_t* diag, tes_tool_t tool, const char** out_path);

#endif  // TESSERA_DRIVER_TOOLS_H_
