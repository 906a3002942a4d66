// Where in the user's own source each instruction came from, by .file and .loc.
//
// Compilers give the calls that were inlined in one of two ways:
//
//   .loc 2 81 5, function_name $L__info_string0, inlined_at 1 18 3
//   .loc 2 191 40    // standard.py:191:40 @[ kernel.py:79:38 ]
//
// These are only remarks, so one that cannot be understood gives no place, and no error.

#include <stdlib.h>
#include <string.h>

#include "src/emulator/ptx/parser.h"

enum { MAX_FRAMES = 32 };

// Parts of the paths of code that a kernel's author calls, and did not write.
static const char* const libraries[] = {
    "-linux/include/",     "/bin/../include/", "/bin/..//include/", "/cuda/include/",
    "/cu13/include/",      "/usr/include/",    "include/c++/",      "include/cccl/",
    "include/cuda/",       "include/crt/",     "include/cute/",     "include/cutlass/",
    "nvidia_cutlass_dsl/", "triton/language/", "gluon/language/",
};

typedef struct {
  const char* name;
  bool is_library;
} file_t;

typedef struct {
  const file_t* file;
  int line;
  int column;
} place_t;

struct tes_ptx_frame_t {
  tes_loc_t loc;
  int depth;
  const tes_ptx_frame_t* own;  // the same stack without the frames of libraries; NULL if empty
};

static tes_map_value_t* entry_of(tes_ptx_parser_t* parser, tes_map_t* map, place_t place,
                                 const tes_ptx_frame_t* caller) {
  const uintptr_t key[] = {(uintptr_t)place.file, (uintptr_t)place.line, (uintptr_t)place.column,
                           (uintptr_t)caller};
  return tes_map_insert(parser->arena, map, key, sizeof key);
}

// The one frame for `place` under `caller`. A place with no line adds nothing to the stack.
static const tes_ptx_frame_t* push_frame(tes_ptx_parser_t* parser, place_t place,
                                         const tes_ptx_frame_t* caller) {
  if (!place.file || !place.line || (caller && caller->depth == MAX_FRAMES)) return caller;
  tes_map_value_t* entry = entry_of(parser, &parser->sources.frames, place, caller);
  if (entry->pointer) return entry->pointer;
  tes_ptx_frame_t* frame = entry->pointer = TES_NEW(parser->arena, tes_ptx_frame_t);
  // Python counts columns from 0.
  int column = place.column + (place.column && tes_ends_with(place.file->name, ".py"));
  frame->loc =
      (tes_loc_t){place.file->name, place.line, column, .caller = caller ? &caller->loc : NULL};
  frame->depth = caller ? caller->depth + 1 : 1;
  frame->own = caller ? caller->own : NULL;
  if (!place.file->is_library) {
    frame->own = frame->own == caller ? frame : push_frame(parser, place, frame->own);
  }
  return frame;
}

static int read_number(const char** text) {
  char* end = NULL;
  unsigned long value = strtoul(*text, &end, 10);
  *text = end;
  return value < INT32_MAX ? (int)value : 0;
}

// place: file line column
static place_t read_place(const tes_ptx_parser_t* parser, const char* text) {
  int number = read_number(&text);
  const tes_map_value_t* file = tes_map_find(&parser->sources.files, &number, sizeof number);
  place_t place = {.file = file ? file->pointer : NULL};
  place.line = read_number(&text);
  place.column = read_number(&text);
  return place;
}

// name ":" line [":" column], where the name is the last part of a file's path
static place_t read_commented_place(const tes_ptx_parser_t* parser, const char* text) {
  size_t length = strcspn(text, ":");
  const char* name = text + length;
  while (name > text && name[-1] != '/') name--;
  text += length;
  const tes_map_value_t* file =
      tes_map_find(&parser->sources.base_names, name, (size_t)(text - name));
  place_t place = {.file = file ? file->pointer : NULL};
  text += *text == ':';
  place.line = read_number(&text);
  text += *text == ':';
  place.column = read_number(&text);
  return place;
}

static const tes_ptx_frame_t* read_callers(tes_ptx_parser_t* parser, const char* line) {
  static const char inlined_at[] = "inlined_at";
  static const char opening[] = "@[ ";
  const tes_ptx_frame_t* caller = parser->sources.call;
  const char* at = strstr(line, inlined_at);
  if (at) {
    place_t place = read_place(parser, at + strlen(inlined_at));
    const tes_ptx_frame_t* latest =
        entry_of(parser, &parser->sources.latest, place, caller)->pointer;
    return latest ? latest : push_frame(parser, place, caller);
  }
  place_t places[MAX_FRAMES];
  int count = 0;
  for (at = strstr(line, opening); at && count < MAX_FRAMES; at = strstr(at + 1, opening)) {
    places[count++] = read_commented_place(parser, at + strlen(opening));
  }
  while (count) caller = push_frame(parser, places[--count], caller);
  return caller;
}

void tes_ptx_read_loc(tes_ptx_parser_t* parser) {
  tes_ptx_sources_t* sources = &parser->sources;
  const char* line = tes_ptx_take_line(&parser->lexer);
  place_t place = read_place(parser, line);
  sources->current = push_frame(parser, place, read_callers(parser, line));
  entry_of(parser, &sources->latest, place, sources->call)->pointer = (void*)sources->current;
}

// The next quoted string, or NULL.
static const char* read_string(tes_arena_t* arena, const char** text) {
  const char* at = *text + strspn(*text, " \t");
  if (*at++ != '"') return NULL;
  tes_text_t string = {.arena = arena};
  while (*at && *at != '"') {
    char byte = *at++;
    if (byte == '\\' && strspn(at, "01234567") >= 3) {
      byte = (char)((at[0] - '0') << 6 | (at[1] - '0') << 3 | (at[2] - '0'));
      at += 3;
    } else if (byte == '\\' && *at) {
      byte = *at++;
    }
    tes_text_append(&string, &byte, 1);
  }
  *text = at + (*at == '"');
  return tes_text_string(&string);
}

// file: number [folder] name
void tes_ptx_read_file(tes_ptx_parser_t* parser) {
  const char* line = tes_ptx_take_line(&parser->lexer);
  int number = read_number(&line);
  const char* name = read_string(parser->arena, &line);
  if (!name) return;
  const char* second = read_string(parser->arena, &line);
  if (second) name = *second == '/' ? second : tes_format(parser->arena, "%s/%s", name, second);
  file_t* file = TES_NEW(parser->arena, file_t);
  file->name = name;
  for (size_t i = 0; i < TES_COUNT(libraries); i++) {
    if (strstr(name, libraries[i])) file->is_library = true;
  }
  tes_map_insert(parser->arena, &parser->sources.files, &number, sizeof number)->pointer = file;
  // Two files of one base name cannot be told apart, so that name stands for neither.
  const char* base = strrchr(name, '/') ? strrchr(name, '/') + 1 : name;
  bool is_taken = tes_map_find(&parser->sources.base_names, base, strlen(base));
  tes_map_insert(parser->arena, &parser->sources.base_names, base, strlen(base))->pointer =
      is_taken ? NULL : file;
}

const tes_loc_t* tes_ptx_current_source(const tes_ptx_parser_t* parser) {
  const tes_ptx_frame_t* frame = parser->sources.current;
  if (!frame) return NULL;
  return frame->own ? &frame->own->loc : &frame->loc;
}

// The name at `text` that its length precedes, if it is the last part of a mangled name.
static const char* last_part(tes_arena_t* arena, const char* text) {
  if (*text < '1' || *text > '9') return NULL;
  size_t length = (size_t)read_number(&text);
  if (!length || strnlen(text, length) < length) return NULL;
  // What may follow closes a namespace, or numbers the variables of one name in a function.
  const char* rest = text + length;
  bool is_last =
      !*rest || tes_streq(rest, "E") || (*rest == '_' && !rest[strspn(rest, "_0123456789")]);
  return is_last ? tes_arena_copy(arena, text, length) : NULL;
}

// _ZZ<function>E4tile is a function's variable, and _ZN5space4tileE a namespace's.
const char* tes_ptx_demangle(tes_arena_t* arena, const char* name) {
  if (!tes_starts_with(name, "_Z")) return name;
  bool is_in_function = name[2] == 'Z';
  for (const char* at = name + 2; *at; at++) {
    bool may_start = is_in_function ? at[-1] == 'E' : true;
    const char* part = may_start ? last_part(arena, at) : NULL;
    if (part) return part;
  }
  return name;
}
