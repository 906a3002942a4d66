#include "src/lang/syntax/report.h"

#include <stdarg.h>

#include "src/lang/syntax/limits.h"

static bool has_error_at(const tes_diag_t* diag, tes_loc_t loc) {
  for (size_t i = 0; loc.line > 0 && i < diag->messages.count; i++) {
    const tes_message_t* message = &diag->messages.items[i];
    if (message->severity == TES_SEVERITY_ERROR && message->loc.line == loc.line &&
        message->loc.column == loc.column && tes_streq(message->loc.file, loc.file)) {
      return true;
    }
  }
  return false;
}

bool tes_report(tes_reporter_t* reporter, tes_loc_t loc, const char* format, ...) {
  if (reporter->stopped || reporter->muted) return false;
  if (reporter->errors > 0 && has_error_at(reporter->diag, loc)) return false;
  if (reporter->errors == TES_LIMIT_ERRORS) {
    tes_note(reporter->diag, TES_NOWHERE, "stopping after %d errors", TES_LIMIT_ERRORS);
    reporter->stopped = true;
    return false;
  }
  va_list arguments;
  va_start(arguments, format);
  const char* text = tes_vformat(reporter->diag->arena, format, arguments);
  va_end(arguments);
  tes_diag_printf(reporter->diag, TES_SEVERITY_ERROR, loc, "%s", text);
  reporter->errors++;
  return true;
}

void tes_report_limit(tes_reporter_t* reporter, tes_loc_t loc, const char* what, int limit) {
  if (reporter->stopped) return;
  tes_diag_printf(reporter->diag, TES_SEVERITY_ERROR, loc, "%s is over the limit of %d", what,
                  limit);
  reporter->errors++;
  reporter->stopped = true;
}

const char* tes_suggest(tes_arena_t* arena, const char* name, const char* const* known,
                        size_t count) {
  const char* nearest = tes_nearest_name(name, known, count);
  return nearest ? tes_format(arena, "; did you mean '%s'?", nearest) : "";
}

const char* tes_suggest_or_list(tes_arena_t* arena, const char* name, const char* const* known,
                                size_t count) {
  const size_t most = 16;
  const char* suggestion = tes_suggest(arena, name, known, count);
  if (*suggestion || count == 0) return suggestion;
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; i < count && i < most; i++) {
    tes_text_printf(&text, "%s%s", i == 0 ? "; the choices are " : ", ", known[i]);
  }
  if (count > most) tes_text_puts(&text, ", ...");
  return tes_text_string(&text);
}
