// Reads what pan prints. Neither its status nor its count of errors can be taken alone: it exits
// with 0 after an error, and prints "errors: 0" after it has run out of depth or memory.

#include <stdlib.h>
#include <string.h>

#include "src/verify/engines/engine.h"

tes_pan_summary_t tes_pan_summarize(tes_arena_t* arena, const char* output) {
  static const char version_label[] = "(Spin Version ";
  static const char errors_label[] = ", errors: ";
  static const char* const signs_of_an_early_end[] = {"Search not completed", "depth too small",
                                                      "out of memory", "MEMLIM", "VECTORSZ"};
  tes_pan_summary_t summary = {.errors = -1};
  const char* version = strstr(output, version_label);
  if (version) {
    version += strlen(version_label);
    summary.version = tes_arena_copy(arena, version, strcspn(version, " )\n"));
  }
  const char* errors = strstr(output, errors_label);
  if (errors) summary.errors = (int)strtol(errors + strlen(errors_label), NULL, 10);
  for (size_t i = 0; i < TES_COUNT(signs_of_an_early_end); i++) {
    if (strstr(output, signs_of_an_early_end[i])) summary.is_cut_short = true;
  }
  return summary;
}

bool tes_pan_next_number(const char** cursor, const char* prefix, int64_t* out_number) {
  while (**cursor) {
    const char* line = *cursor + strspn(*cursor, " \t");
    const char* end = line + strcspn(line, "\n");
    *cursor = end + (*end == '\n');
    if (!tes_starts_with(line, prefix)) continue;
    *out_number = strtoll(line + strlen(prefix), NULL, 10);
    return true;
  }
  return false;
}

const char* tes_pan_describe_failure(tes_arena_t* arena, const char* tool, int exit_status,
                                     const char* output) {
  size_t end = strlen(output);
  while (end > 0 && output[end - 1] == '\n') end--;
  size_t start = end;
  while (start > 0 && output[start - 1] != '\n') start--;
  return tes_format(arena, "%s ended with status %d before the search did%s%.*s", tool, exit_status,
                    end > start ? ": " : "", (int)TES_MIN(end - start, 200), output + start);
}
