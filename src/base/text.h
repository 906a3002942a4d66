// Strings: a builder in an arena, which also serves for bytes, and a few predicates.
//
//   tes_text_t text = {.arena = arena};

#ifndef TESSERA_BASE_TEXT_H_
#define TESSERA_BASE_TEXT_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "src/base/arena.h"

typedef struct {
  tes_arena_t* arena;
  char* data;  // NULL until something is appended, then NUL-terminated
  size_t size;
  size_t capacity;
} tes_text_t;

void tes_text_append(tes_text_t* text, const void* bytes, size_t size);
void tes_text_puts(tes_text_t* text, const char* string);
void tes_text_printf(tes_text_t* text, const char* format, ...) TES_PRINTF(2);
const char* tes_text_string(const tes_text_t* text);  // never NULL

bool tes_streq(const char* a, const char* b);
bool tes_starts_with(const char* string, const char* prefix);
bool tes_ends_with(const char* string, const char* suffix);

// Accepts a whole decimal number and nothing else.
bool tes_parse_int(const char* string, int64_t* out_value);

// "512 bytes", "1.5 MiB".
const char* tes_format_bytes(tes_arena_t* arena, int64_t bytes);

// "412 us", "1.5 s".
const char* tes_format_seconds(tes_arena_t* arena, double seconds);

// `cells` holds the rows one after another. Each becomes a line, with its cells in columns.
const char* tes_format_table(tes_arena_t* arena, const char* const* cells, size_t rows,
                             size_t columns);

// The candidate that `name` is most likely a misspelling of, or NULL if none is near.
const char* tes_nearest_name(const char* name, const char* const* candidates, size_t count);

#endif  // TESSERA_BASE_TEXT_H_
