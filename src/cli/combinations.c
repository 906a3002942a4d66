#include "src/cli/combinations.h"

#include <string.h>

#include "src/cli/counterexample.h"

enum { MAX_COMBINATIONS = 10000 };

// The comma or NUL that ends the value at `text`; NULL if a bracket or a quote lacks its partner.
static const char* find_value_end(const char* text) {
  int depth = 0;
  for (; *text && (*text != ',' || depth > 0); text++) {
    if (*text == '"' || *text == '\'') text = strchr(text + 1, *text);
    if (!text) return NULL;
    depth += strchr("([{", *text) ? 1 : strchr(")]}", *text) ? -1 : 0;
    if (depth < 0) return NULL;
  }
  return depth == 0 ? text : NULL;
}

static const char* trimmed(tes_arena_t* arena, const char* start, const char* end) {
  while (start < end && *start == ' ') start++;
  while (start < end && end[-1] == ' ') end--;
  return tes_arena_copy(arena, start, (size_t)(end - start));
}

static tes_status_t parse_values(tes_diag_t* diag, const char* axis, const char* text,
                                 tes_words_t* out_values) {
  *out_values = (tes_words_t){0};
  do {
    const char* end = find_value_end(text);
    if (!end) {
      return tes_error(diag, TES_NOWHERE, "--sweep %s: a bracket or a quote lacks its partner",
                       axis);
    }
    const char* value = trimmed(diag->arena, text, end);
    if (!*value) {
      return tes_error(diag, TES_NOWHERE, "--sweep %s: value %zu is empty", axis,
                       out_values->count + 1);
    }
    TES_PUSH(diag->arena, out_values, value);
    text = end;
  } while (*text++);
  return TES_OK;
}

static tes_status_t add_axis(tes_diag_t* diag, const char* axis, tes_combinations_t* combinations) {
  size_t length = strcspn(axis, "=");
  if (length == 0 || !axis[length]) {
    return tes_error(diag, TES_NOWHERE, "--sweep takes NAME=A,B,..., not '%s'", axis);
  }
  const char* name = tes_arena_copy(diag->arena, axis, length);
  for (size_t i = 0; i < combinations->items[0].count; i++) {
    if (!tes_streq(combinations->items[0].items[i].name, name)) continue;
    return tes_error(diag, TES_NOWHERE, "--sweep %s is given twice; list its values in one", name);
  }
  tes_words_t values;
  TES_TRY(parse_values(diag, axis, axis + length + 1, &values));
  if (values.count * combinations->count > MAX_COMBINATIONS) {
    return tes_error(diag, TES_NOWHERE, "--sweep %s makes %zu combinations, over the limit of %d",
                     name, values.count * combinations->count, MAX_COMBINATIONS);
  }
  tes_combinations_t longer = {0};
  for (size_t i = 0; i < combinations->count; i++) {
    for (size_t j = 0; j < values.count; j++) {
      tes_defines_t change = {&(tes_define_t){name, values.items[j]}, .count = 1};
      TES_PUSH(diag->arena, &longer,
               tes_defines_override(diag->arena, combinations->items[i], change));
    }
  }
  *combinations = longer;
  return TES_OK;
}

tes_status_t tes_combinations_parse(tes_diag_t* diag, const char* path, tes_words_t axes,
                                    tes_combinations_t* out_combinations) {
  if (!tes_ends_with(path, ".tes") && !tes_ends_with(path, ".py")) {
    return tes_error(diag, TES_IN_FILE(path),
                     "--sweep: this file has no parameters; only a .tes or a .py has");
  }
  *out_combinations = (tes_combinations_t){0};
  TES_PUSH(diag->arena, out_combinations, (tes_defines_t){0});
  for (size_t i = 0; i < axes.count; i++) TES_TRY(add_axis(diag, axes.items[i], out_combinations));
  return TES_OK;
}

tes_defines_t tes_defines_override(tes_arena_t* arena, tes_defines_t base, tes_defines_t changes) {
  tes_defines_t all = {0};
  for (size_t i = 0; i < base.count; i++) TES_PUSH(arena, &all, base.items[i]);
  for (size_t i = 0; i < changes.count; i++) {
    size_t at = 0;
    while (at < all.count && !tes_streq(all.items[at].name, changes.items[i].name)) at++;
    if (at == all.count) TES_PUSH(arena, &all, changes.items[i]);
    all.items[at] = changes.items[i];
  }
  return all;
}

// Whether this is the error with which a .tes, or a Python file, refuses -D for the name.
static bool refuses_name(tes_arena_t* arena, const char* error, const char* name) {
  return tes_starts_with(error, tes_format(arena, "-D %s:", name)) ||
         (tes_starts_with(error, "-D ") &&
          strstr(error, tes_format(arena, "unexpected keyword argument '%s'", name)));
}

tes_status_t tes_combinations_check_names(tes_diag_t* diag, const tes_diag_t* own,
                                          tes_defines_t settings) {
  tes_status_t status = TES_OK;
  for (size_t i = 0; i < own->messages.count; i++) {
    const tes_message_t* message = &own->messages.items[i];
    for (size_t j = 0; j < settings.count; j++) {
      if (!refuses_name(own->arena, message->text, settings.items[j].name)) continue;
      status = tes_error(diag, TES_IN_FILE(message->loc.file), "--sweep%s",
                         message->text + strlen("-D"));
    }
  }
  return status;
}

const char* tes_defines_spell(tes_arena_t* arena, tes_defines_t settings) {
  tes_text_t text = {.arena = arena};
  for (size_t i = 0; i < settings.count; i++) {
    const char* word = tes_format(arena, "%s=%s", settings.items[i].name, settings.items[i].value);
    tes_text_printf(&text, "-D %s ", tes_shell_word(arena, word));
  }
  return tes_text_string(&text);
}

json_t* tes_defines_to_json(tes_defines_t settings) {
  json_t* object = json_object();
  for (size_t i = 0; i < settings.count; i++) {
    json_object_set_new(object, settings.items[i].name, json_string(settings.items[i].value));
  }
  return object;
}
