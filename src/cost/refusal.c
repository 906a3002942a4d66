// The compiler's own words, at the user's line.

#include <string.h>

#include "src/cost/cost.h"

static bool is_tail(tes_arena_t* arena, const char* path, const char* tail) {
  return tes_streq(path, tail) || tes_ends_with(path, tes_format(arena, "/%s", tail));
}

bool tes_cost_find_source(const tes_diag_t* diag, tes_loc_t* loc) {
  for (size_t i = 0; i < diag->source_names.count; i++) {
    const char* name = diag->source_names.items[i];
    if (!is_tail(diag->arena, name, loc->file) && !is_tail(diag->arena, loc->file, name)) continue;
    loc->file = name;
    loc->column += tes_ends_with(name, ".py");  // JAX counts columns from 0
    return true;
  }
  return false;
}

tes_status_t tes_cost_report_refusal(tes_diag_t* diag, const char* message, tes_loc_t fallback) {
  const char* end = message + strlen(message);
  tes_loc_t loc;
  bool is_found = false;
  for (const char* at = message; !is_found && tes_next_place(diag->arena, &at, end, &loc);) {
    is_found = tes_cost_find_source(diag, &loc);
  }
  // Its first paragraph gives the reason. The op and a call stack follow, in MLIR's terms.
  const char* gap = strstr(message, "\n\n");
  int length = (int)((gap ? gap : end - tes_ends_with(message, "\n")) - message);
  tes_diag_printf(diag, TES_SEVERITY_ERROR, is_found ? loc : fallback,
                  "the TPU compiler refuses this: %.*s", length, message);
  if (gap) tes_note(diag, TES_NOWHERE, "it goes on:\n%.2000s", gap + 2);
  return TES_FINDING;
}
