// What tessera_ffi.py writes for each kernel, so that the linter sees the function.

#define TESSERA_KERNEL() NULL
#define TESSERA_PORTS {.name = "x", .text = "x"}

#include "src/runtime/tessera_ffi_function.h"
