// Reads a waiver file, and matches its lines against findings.

#include "src/verify/waivers.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "src/base/file.h"
#include "src/verify/verify.h"

static const char form[] = "KIND [in FUNCTION] [at FILE[:LINE]] [on NAME] because REASON";

static char* trim(char* text) {
  text += strspn(text, " ");
  for (size_t size = strlen(text); size > 0 && text[size - 1] == ' ';) text[--size] = '\0';
  return text;
}

// Ends `text` at the first `keyword` and returns what follows that, or NULL.
static char* split_at(char* text, const char* keyword) {
  char* found = strstr(text, keyword);
  if (!found) return NULL;
  *found = '\0';
  return trim(found + strlen(keyword));
}

static tes_status_t parse_kind(tes_diag_t* diag, const char* word, tes_waiver_t* waiver) {
  for (tes_verdict_t kind = TES_VERDICT_RACE; kind < TES_VERDICT_INCONCLUSIVE; kind++) {
    if (!tes_streq(word, tes_verdict_name(kind))) continue;
    if (kind == TES_VERDICT_DEADLOCK) {
      return tes_error(diag, waiver->loc,
                       "a deadlock cannot be waived, because nothing after it is checked");
    }
    waiver->kind = kind;
    return TES_OK;
  }
  return tes_error(diag, waiver->loc,
                   "'%s' is not race, leftover, bounds or uninit; a waiver reads: %s", word, form);
}

static tes_status_t parse_place(tes_diag_t* diag, char* place, tes_waiver_t* waiver) {
  char* colon = strrchr(place, ':');
  int64_t line = 0;
  if (!colon && *place && waiver->function) {
    waiver->file = place;
    return TES_OK;
  }
  if (!colon || colon == place || !tes_parse_int(colon + 1, &line) || line < 1 || line > INT_MAX) {
    return tes_error(diag, waiver->loc, "'%s' is not a place; write it as kernel.py:42", place);
  }
  *colon = '\0';
  waiver->file = place;
  waiver->line = (int)line;
  return TES_OK;
}

// A plain or dotted name, which may hold <locals>, <lambda> and letters beyond ASCII.
static bool is_function_name(const char* text) {
  if (!*text || *text == '.' || tes_ends_with(text, ".") || strstr(text, "..")) return false;
  for (; *text; text++) {
    if (!isalnum((unsigned char)*text) && !(*text & 0x80) && !strchr("_.<>", *text)) return false;
  }
  return true;
}

// A function may also follow a place or a name. Those may hold " in " themselves, as a folder's
// name does, but then they do not end like a function's name.
static char* split_off_function(char* clause) {
  for (char* at = clause; at && (at = strstr(at, " in ")); at++) {
    char* function = at + strspn(at + 3, " ") + 3;
    if (!is_function_name(function)) continue;
    *at = '\0';
    trim(clause);
    return function;
  }
  return NULL;
}

static tes_status_t parse_waiver(tes_diag_t* diag, char* text, tes_waiver_t* waiver) {
  waiver->reason = split_at(text, " because ");
  if (!waiver->reason) {
    return tes_error(diag, waiver->loc, "this waiver gives no reason; a waiver reads: %s", form);
  }
  char* name = split_at(text, " on ");
  char* place = split_at(text, " at ");
  waiver->name = name;
  waiver->function = split_at(text, " in ");
  if (!waiver->function) waiver->function = split_off_function(place);
  if (!waiver->function) waiver->function = split_off_function(name);
  TES_TRY(parse_kind(diag, trim(text), waiver));
  if (waiver->function && !is_function_name(waiver->function)) {
    return tes_error(diag, waiver->loc,
                     "'%s' is not a function's name; write it as send or Ring.send",
                     waiver->function);
  }
  if (!place && !waiver->name && !waiver->function) {
    return tes_error(diag, waiver->loc,
                     "this waiver names no line, buffer or semaphore, and no function; a waiver "
                     "reads: %s",
                     form);
  }
  return place ? parse_place(diag, place, waiver) : TES_OK;
}

tes_status_t tes_waivers_parse(tes_diag_t* diag, const char* path, const char* text,
                               tes_waivers_t* out_waivers) {
  if (tes_starts_with(text, "\xef\xbb\xbf")) text += 3;
  tes_diag_add_source(diag, path, text);
  tes_status_t status = TES_OK;
  for (int number = 1; *text; number++) {
    size_t size = strcspn(text, "\n");
    char* line = tes_arena_copy(diag->arena, text, size);
    text += size + (text[size] == '\n');
    for (char* blank = line; (blank = strpbrk(blank, "\t\r"));) *blank = ' ';
    line = trim(line);
    if (*line == '\0' || *line == '#') continue;
    tes_waiver_t waiver = {.loc = {.file = path, .line = number, .column = 1}};
    if (parse_waiver(diag, line, &waiver) == TES_OK) {
      TES_PUSH(diag->arena, out_waivers, waiver);
    } else {
      status = TES_INVALID;
    }
  }
  return status;
}

static bool is_same_file(const char* path, const char* tail) {
  if (!path || !tes_ends_with(path, tail)) return false;
  size_t head = strlen(path) - strlen(tail);
  return head == 0 || path[head - 1] == '/';
}

static bool holds_text(tes_arena_t* arena, const char* path, const char* text) {
  tes_diag_t unreported = {.arena = arena};
  tes_bytes_t file;
  return tes_file_read(&unreported, path, strlen(text), &file) == TES_OK &&
         tes_streq(file.data, text);
}

// The longest name of a source that `path` ends with, if the file at `path` has that source's text.
// NULL if `path` already names a source as it is.
static const char* find_short_name(const tes_diag_t* diag, const char* path) {
  const char* found = NULL;
  for (size_t i = 0; i < diag->source_names.count; i++) {
    const char* name = diag->source_names.items[i];
    if (is_same_file(name, path)) return NULL;
    if (is_same_file(path, name) && (!found || strlen(name) > strlen(found))) found = name;
  }
  return found && holds_text(diag->arena, path, tes_map_get(&diag->sources, found)) ? found : NULL;
}

void tes_waivers_find_sources(const tes_diag_t* diag, tes_waivers_t* waivers) {
  for (size_t i = 0; i < waivers->count; i++) {
    tes_waiver_t* waiver = &waivers->items[i];
    if (waiver->file) waiver->short_name = find_short_name(diag, waiver->file);
  }
}

// "recv" covers "recv[1]" too.
static bool is_same_name(const char* name, const char* waived) {
  if (!name || !tes_starts_with(name, waived)) return false;
  return name[strlen(waived)] == '\0' || name[strlen(waived)] == '[';
}

void tes_waivers_add_other_name(tes_arena_t* arena, tes_waivers_t* waivers, const char* name,
                                const char* other_name) {
  for (size_t i = 0; i < waivers->count; i++) {
    tes_waiver_t* waiver = &waivers->items[i];
    if (!waiver->name) continue;
    if (is_same_name(other_name, waiver->name)) {
      TES_PUSH(arena, &waiver->synonyms, tes_arena_strdup(arena, name));
    } else if (is_same_name(waiver->name, other_name)) {
      const char* element = waiver->name + strlen(other_name);
      TES_PUSH(arena, &waiver->synonyms, tes_format(arena, "%s%s", name, element));
    }
  }
}

static bool names_object(const tes_waiver_t* waiver, const char* name) {
  bool is_named = !waiver->name || is_same_name(name, waiver->name);
  for (size_t i = 0; i < waiver->synonyms.count && !is_named; i++) {
    is_named = is_same_name(name, waiver->synonyms.items[i]);
  }
  return is_named;
}

// The front of a dotted name or of a path, from which parts are taken at the end.
typedef struct {
  const char* text;
  size_t size;
  char separator;
} parts_t;

// Takes the last part but "<locals>", which a waiver need not spell. Its size is 0 if there is
// none.
static parts_t take_last(parts_t* parts) {
  static const char locals[] = "<locals>";
  size_t start = parts->size;
  while (start > 0 && parts->text[start - 1] != parts->separator) start--;
  parts_t last = {.text = parts->text + start, .size = parts->size - start};
  parts->size = start ? start - 1 : 0;
  bool is_skipped = last.size == strlen(locals) && memcmp(last.text, locals, last.size) == 0;
  return is_skipped ? take_last(parts) : last;
}

// Whether `waived` is the end of the function's qualified name, with its module in front.
static bool is_in_function(const tes_loc_t* frame, const char* waived) {
  if (!frame->function) return false;
  const char* extension = strrchr(frame->file, '.');
  parts_t module = {frame->file, extension ? (size_t)(extension - frame->file) : 0, '/'};
  parts_t own = {frame->function, strlen(frame->function), '.'};
  parts_t wanted = {waived, strlen(waived), '.'};
  while (wanted.size) {
    parts_t part = take_last(&wanted);
    parts_t found = take_last(own.size ? &own : &module);
    if (!part.size || part.size != found.size || memcmp(part.text, found.text, part.size) != 0) {
      return false;
    }
  }
  return true;
}

// One frame must fit the function, the file and the line, lest they name what two frames share.
static bool names_frame(const tes_waiver_t* waiver, const tes_loc_t* frame) {
  if (!frame->file || (waiver->line && frame->line != waiver->line)) return false;
  if (waiver->function && !is_in_function(frame, waiver->function)) return false;
  return !waiver->file || is_same_file(frame->file, waiver->file) ||
         (waiver->short_name && tes_streq(frame->file, waiver->short_name));
}

bool tes_waiver_covers(const tes_waiver_t* waiver, tes_verdict_t kind, const tes_loc_t* loc,
                       const char* name) {
  if (waiver->kind != kind || !names_object(waiver, name)) return false;
  if (!waiver->file && !waiver->function) return true;
  while (loc && !names_frame(waiver, loc)) loc = loc->caller;
  return loc != NULL;
}

tes_waiver_t* tes_waivers_apply(tes_waivers_t* waivers, const tes_finding_t* finding) {
  if (!finding->is_waivable) return NULL;
  const char* name = finding->buffer ? finding->buffer : finding->semaphore;
  // Places after the second are hints, not the finding itself.
  size_t places = TES_MIN(finding->places.count, 2);
  for (size_t w = 0; w < waivers->count; w++) {
    tes_waiver_t* waiver = &waivers->items[w];
    for (size_t p = 0; p < places; p++) {
      const tes_place_t* place = &finding->places.items[p];
      if (place->is_hint && waiver->function) continue;
      if (!tes_waiver_covers(waiver, finding->kind, &place->loc, name)) continue;
      waiver->is_used = true;
      return waiver;
    }
  }
  return NULL;
}
