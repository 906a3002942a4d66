// The string builder, and the parsing, wording and matching that messages need.

#include "src/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Makes room for `size` more bytes and a NUL, and returns where they go.
static char* extend(tes_text_t* text, size_t size) {
  if (text->size + size >= text->capacity) {
    text->capacity = TES_MAX(2 * text->capacity, text->size + size + 64);
    text->data = tes_arena_grow(text->arena, text->data, text->size, text->capacity);
  }
  char* end = text->data + text->size;
  text->size += size;
  end[size] = '\0';
  return end;
}

void tes_text_append(tes_text_t* text, const void* bytes, size_t size) {
  char* end = extend(text, size);
  if (size) memcpy(end, bytes, size);
}

void tes_text_puts(tes_text_t* text, const char* string) {
  tes_text_append(text, string, strlen(string));
}

void tes_text_printf(tes_text_t* text, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length < 0) return;
  va_start(arguments, format);
  (void)vsnprintf(extend(text, (size_t)length), (size_t)length + 1, format, arguments);
  va_end(arguments);
}

const char* tes_text_string(const tes_text_t* text) { return text->data ? text->data : ""; }

bool tes_streq(const char* a, const char* b) { return strcmp(a, b) == 0; }

bool tes_starts_with(const char* string, const char* prefix) {
  return strncmp(string, prefix, strlen(prefix)) == 0;
}

bool tes_ends_with(const char* string, const char* suffix) {
  size_t length = strlen(string);
  size_t suffix_length = strlen(suffix);
  return length >= suffix_length && tes_streq(string + length - suffix_length, suffix);
}

bool tes_parse_int(const char* string, int64_t* out_value) {
  if (!isdigit((unsigned char)string[string[0] == '-'])) return false;
  char* end = NULL;
  errno = 0;
  *out_value = strtoll(string, &end, 10);
  return errno == 0 && *end == '\0';
}

const char* tes_format_bytes(tes_arena_t* arena, int64_t bytes) {
  static const char* const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB"};
  if (bytes < 1024) return tes_format(arena, "%" PRId64 " byte%s", bytes, bytes == 1 ? "" : "s");
  double amount = (double)bytes / 1024;
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < TES_COUNT(units); unit++) amount /= 1024;
  return tes_format(arena, "%.4g %s", amount, units[unit]);
}

enum { LONGEST_COMPARED_NAME = 64 };

// Insertions, deletions, changes and swaps of neighbours, ignoring case.
static size_t edit_distance(const char* a, size_t a_length, const char* b, size_t b_length) {
  size_t cost[LONGEST_COMPARED_NAME + 1][LONGEST_COMPARED_NAME + 1];
  for (size_t i = 0; i <= a_length; i++) {
    for (size_t j = 0; j <= b_length; j++) {
      if (i == 0 || j == 0) {
        cost[i][j] = i + j;
        continue;
      }
      bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
      size_t best = TES_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
      best = TES_MIN(best, cost[i - 1][j - 1] + differ);
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        best = TES_MIN(best, cost[i - 2][j - 2] + 1);
      }
      cost[i][j] = best;
    }
  }
  return cost[a_length][b_length];
}

const char* tes_nearest_name(const char* name, const char* const* candidates, size_t count) {
  size_t length = strlen(name);
  if (length > LONGEST_COMPARED_NAME) return NULL;
  const char* nearest = NULL;
  size_t too_far = (length + 1) / 3 + 1;
  for (size_t i = 0; i < count; i++) {
    size_t candidate_length = strlen(candidates[i]);
    if (candidate_length > LONGEST_COMPARED_NAME) continue;
    size_t distance = edit_distance(name, length, candidates[i], candidate_length);
    if (distance < too_far) {
      too_far = distance;
      nearest = candidates[i];
    }
  }
  return nearest;
}

const char* tes_format_seconds(tes_arena_t* arena, double seconds) {
  static const char* const units[] = {"s", "ms", "us", "ns"};
  size_t unit = 0;
  for (; seconds < 0.9995 && unit + 1 < TES_COUNT(units); unit++) seconds *= 1000;
  return tes_format(arena, "%.3g %s", seconds, units[unit]);
}

const char* tes_format_table(tes_arena_t* arena, const char* const* cells, size_t rows,
                             size_t columns) {
  int* widths = TES_NEW_ARRAY(arena, int, columns);
  for (size_t i = 0; i < rows * columns; i++) {
    widths[i % columns] = TES_MAX(widths[i % columns], (int)strlen(cells[i]));
  }
  tes_text_t table = {.arena = arena};
  for (const char* const* row = cells; row < cells + (rows * columns); row += columns) {
    size_t last = columns - 1;
    while (last > 0 && !*row[last]) last--;
    for (size_t i = 0; i < last; i++) tes_text_printf(&table, "%-*s  ", widths[i], row[i]);
    tes_text_printf(&table, "%s\n", row[last]);
  }
  return tes_text_string(&table);
}
