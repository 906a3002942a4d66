// Source locations, and the messages that a compilation collects for its caller to print.
//
// One tes_diag_t goes down through all the calls of a command. It holds their messages in order,
// the text of the sources that those quote, and the arena in which results live.

#ifndef TESSERA_BASE_DIAG_H_
#define TESSERA_BASE_DIAG_H_

#include <stdbool.h>

#include "src/base/arena.h"
#include "src/base/map.h"
#include "src/base/status.h"
#include "src/base/text.h"
#include "src/base/vec.h"
#include "src/base/words.h"

// A place in a source, and the calls that led there. Its strings and callers live in an arena.
typedef struct tes_loc_t {
  const char* file;      // NULL if unknown
  int line;              // from 1; 0 for the file as a whole
  int column;            // in bytes, from 1; 0 if unknown
  const char* function;  // that holds this place, as in "build.<locals>.kernel"; or NULL
  const struct tes_loc_t* caller;
  const char* purpose;  // of an op that the compiler added for this place, or NULL
} tes_loc_t;

// The function's name without those around it, or NULL.
const char* tes_loc_function(const tes_loc_t* loc);

#define TES_NOWHERE ((tes_loc_t){0})
#define TES_IN_FILE(path) ((tes_loc_t){.file = (path)})

typedef enum { TES_SEVERITY_ERROR, TES_SEVERITY_WARNING, TES_SEVERITY_NOTE } tes_severity_t;

typedef struct {
  tes_severity_t severity;
  tes_loc_t loc;
  const char* text;
  const char* label;  // printed beside the caret, or NULL
} tes_message_t;

// Start one as `{.arena = arena}`.
typedef struct {
  tes_arena_t* arena;
  TES_VEC(tes_message_t) messages;
  int error_count;
  tes_map_t sources;         // from a file's name to its text
  tes_words_t source_names;  // in the order that they came
} tes_diag_t;

// Takes back the messages after the first `count`.
void tes_diag_rewind(tes_diag_t* diag, size_t count);

// The name of the file is copied, so a path may come from a shorter-lived arena.
void tes_diag_add(tes_diag_t* diag, tes_message_t message);
void tes_diag_printf(tes_diag_t* diag, tes_severity_t severity, tes_loc_t loc, const char* format,
                     ...) TES_PRINTF(4);

static inline tes_status_t tes_diag_status(tes_status_t status) { return status; }

// Each adds a message and gives a status: `return tes_error(diag, loc, "...", ...);`. They are
// macros so that static analysis sees which status comes back.
#define tes_fail(diag, status, loc, ...) \
  (tes_diag_printf((diag), TES_SEVERITY_ERROR, (loc), __VA_ARGS__), tes_diag_status(status))
#define tes_error(diag, loc, ...) tes_fail(diag, TES_INVALID, (loc), __VA_ARGS__)
#define tes_note(diag, loc, ...) tes_diag_printf((diag), TES_SEVERITY_NOTE, (loc), __VA_ARGS__)

// Front ends register the text of every file that locations name; messages quote from it.
void tes_diag_add_source(tes_diag_t* diag, const char* file, const char* text);

// One line of a registered file without its line end, or NULL.
const char* tes_diag_source_line(const tes_diag_t* diag, const char* file, int line);

// Appends "file:line:column: error: text", the source line with a caret, and the call stack.
void tes_diag_render_message(const tes_diag_t* diag, const tes_message_t* message, tes_text_t* out);

// Every message so far.
const char* tes_diag_render(const tes_diag_t* diag);

#endif  // TESSERA_BASE_DIAG_H_
