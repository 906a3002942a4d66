// Collects messages, and renders them as a C compiler does.

#include "src/base/diag.h"

#include <string.h>

enum { LONGEST_QUOTED_LINE = 400, DEEPEST_PRINTED_STACK = 16 };

void tes_diag_add(tes_diag_t* diag, tes_message_t message) {
  if (message.loc.file) message.loc.file = tes_arena_strdup(diag->arena, message.loc.file);
  TES_PUSH(diag->arena, &diag->messages, message);
  diag->error_count += message.severity == TES_SEVERITY_ERROR;
}

void tes_diag_rewind(tes_diag_t* diag, size_t count) {
  while (diag->messages.count > count) {
    diag->error_count -=
        diag->messages.items[--diag->messages.count].severity == TES_SEVERITY_ERROR;
  }
}

void tes_diag_printf(tes_diag_t* diag, tes_severity_t severity, tes_loc_t loc, const char* format,
                     ...) {
  va_list arguments;
  va_start(arguments, format);
  const char* text = tes_vformat(diag->arena, format, arguments);
  va_end(arguments);
  tes_diag_add(diag, (tes_message_t){.severity = severity, .loc = loc, .text = text});
}

void tes_diag_add_source(tes_diag_t* diag, const char* file, const char* text) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  if (tes_starts_with(text, byte_order_mark)) text += strlen(byte_order_mark);
  if (!tes_map_get(&diag->sources, file)) {
    TES_PUSH(diag->arena, &diag->source_names, tes_arena_strdup(diag->arena, file));
  }
  tes_map_put(diag->arena, &diag->sources, file, tes_arena_strdup(diag->arena, text));
}

const char* tes_diag_source_line(const tes_diag_t* diag, const char* file, int line) {
  const char* text = file && line > 0 ? tes_map_get(&diag->sources, file) : NULL;
  for (; text && line > 1; line--) {
    text = strchr(text, '\n');
    if (text) text++;
  }
  return text ? tes_arena_copy(diag->arena, text, strcspn(text, "\r\n")) : NULL;
}

static void render_place(const tes_loc_t* loc, tes_text_t* out) {
  tes_text_puts(out, loc->file);
  if (loc->line > 0) tes_text_printf(out, ":%d", loc->line);
  if (loc->line > 0 && loc->column > 0) tes_text_printf(out, ":%d", loc->column);
}

// Tabs are repeated and a UTF-8 character counts once, so that the caret stands under its column.
static void render_caret(const char* line, int column, const char* label, tes_text_t* out) {
  size_t before = column > 0 ? (size_t)column - 1 : strspn(line, " \t");
  tes_text_puts(out, "      | ");
  for (size_t i = 0; i < before && line[i]; i++) {
    bool continues_character = (line[i] & 0xc0) == 0x80;
    if (!continues_character) tes_text_puts(out, line[i] == '\t' ? "\t" : " ");
  }
  tes_text_printf(out, "^%s%s\n", label ? " " : "", label ? label : "");
}

const char* tes_loc_function(const tes_loc_t* loc) {
  const char* dot = loc->function ? strrchr(loc->function, '.') : NULL;
  return dot ? dot + 1 : loc->function;
}

static void render_callers(const tes_loc_t* loc, tes_text_t* out) {
  for (int depth = 0; loc->caller && loc->caller->file; loc = loc->caller, depth++) {
    if (depth == DEEPEST_PRINTED_STACK) {
      tes_text_puts(out, "      ...\n");
      return;
    }
    tes_text_puts(out, "      ");
    if (loc->function) tes_text_printf(out, "in %s, ", tes_loc_function(loc));
    tes_text_puts(out, "called from ");
    render_place(loc->caller, out);
    tes_text_puts(out, "\n");
  }
}

void tes_diag_render_message(const tes_diag_t* diag, const tes_message_t* message,
                             tes_text_t* out) {
  static const char* const severities[] = {"error", "warning", "note"};
  const tes_loc_t* loc = &message->loc;
  if (loc->file) {
    render_place(loc, out);
    tes_text_puts(out, ": ");
  }
  tes_text_printf(out, "%s: %s\n", severities[message->severity], message->text);
  const char* line = tes_diag_source_line(diag, loc->file, loc->line);
  if (line && strlen(line) <= LONGEST_QUOTED_LINE) {
    tes_text_printf(out, "%5d | %s\n", loc->line, line);
    render_caret(line, loc->column, message->label, out);
  } else if (message->label) {
    tes_text_printf(out, "      %s\n", message->label);
  }
  if (loc->purpose) tes_text_printf(out, "      in %s\n", loc->purpose);
  render_callers(loc, out);
}

const char* tes_diag_render(const tes_diag_t* diag) {
  tes_text_t out = {.arena = diag->arena};
  for (size_t i = 0; i < diag->messages.count; i++) {
    tes_diag_render_message(diag, &diag->messages.items[i], &out);
  }
  return tes_text_string(&out);
}
