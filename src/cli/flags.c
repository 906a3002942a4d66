// Matches each word against the table, and stores its value where the row says.

#include "src/cli/flags.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static void print_help(tes_arena_t* arena, const tes_syntax_t* syntax) {
  printf("usage: tessera %s\n\n%s\n\n", syntax->usage, syntax->about);
  for (size_t i = 0; i < syntax->flag_count; ++i) {
    const tes_flag_t* flag = &syntax->flags[i];
    const char* form = tes_format(arena, "%s %s", flag->name, flag->value ? flag->value : "");
    printf("  %-24s %s\n", form, flag->help);
  }
}

// The flag that `word` names, or NULL. Also gives the value, if that is part of the word.
static const tes_flag_t* find(const tes_syntax_t* syntax, const char* word,
                              const char** out_value) {
  for (size_t i = 0; i < syntax->flag_count; ++i) {
    const tes_flag_t* flag = &syntax->flags[i];
    if (!tes_starts_with(word, flag->name)) continue;
    const char* tail = word + strlen(flag->name);
    bool is_letter = flag->name[1] != '-';
    if (*tail && *tail != '=' && !is_letter) continue;
    *out_value = !*tail ? NULL : tail + (*tail == '=');
    return flag;
  }
  return NULL;
}

static tes_status_t refuse_unknown(tes_diag_t* diag, const tes_syntax_t* syntax, const char* word) {
  const char** names = TES_NEW_ARRAY(diag->arena, const char*, syntax->flag_count);
  for (size_t i = 0; i < syntax->flag_count; ++i) names[i] = syntax->flags[i].name;
  const char* name = tes_arena_copy(diag->arena, word, strcspn(word, "="));
  const char* near = tes_nearest_name(name, names, syntax->flag_count);
  return near ? tes_error(diag, TES_NOWHERE, "unknown option '%s'; did you mean '%s'?", name, near)
              : tes_error(diag, TES_NOWHERE, "unknown option '%s'", name);
}

static tes_status_t store(tes_diag_t* diag, const tes_flag_t* flag, void* context,
                          const char* value) {
  if (!value != !flag->value) {
    return value ? tes_error(diag, TES_NOWHERE, "%s takes no value", flag->name)
                 : tes_error(diag, TES_NOWHERE, "%s needs a value: %s", flag->name, flag->value);
  }
  if (flag->present) *flag->present = true;
  if (flag->string) *flag->string = value;
  if (flag->list) TES_PUSH(diag->arena, flag->list, value);
  if (flag->integer && (!tes_parse_int(value, flag->integer) || *flag->integer < flag->min ||
                        *flag->integer > flag->max)) {
    return tes_error(diag, TES_NOWHERE,
                     "%s must be a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                     flag->name, flag->min, flag->max, value);
  }
  return flag->call ? flag->call(diag, context, value) : TES_OK;
}

typedef struct {
  char** next;
  char** end;
  bool after_dashes;
  bool wants_help;
} cursor_t;

// Takes one word, and the next too if that is its value.
static tes_status_t parse_word(tes_diag_t* diag, const tes_syntax_t* syntax, cursor_t* cursor) {
  const char* word = *cursor->next++;
  if (cursor->after_dashes && syntax->rest) {
    TES_PUSH(diag->arena, syntax->rest, word);
  } else if (cursor->after_dashes || word[0] != '-') {
    if (!syntax->file || *syntax->file) {
      return tes_error(diag, TES_NOWHERE, "unexpected argument '%s'", word);
    }
    *syntax->file = word;
  } else if (tes_streq(word, "--")) {
    cursor->after_dashes = true;
  } else if (tes_streq(word, "--help") || tes_streq(word, "-h")) {
    cursor->wants_help = true;
  } else {
    const char* value = NULL;
    const tes_flag_t* flag = find(syntax, word, &value);
    if (!flag) return refuse_unknown(diag, syntax, word);
    if (flag->value && !value && cursor->next < cursor->end) value = *cursor->next++;
    return store(diag, flag, syntax->context, value);
  }
  return TES_OK;
}

// Reports the first mistake, but reads on, so that a command still learns where its outputs go.
static tes_status_t parse_words(tes_diag_t* diag, const tes_syntax_t* syntax, int argc, char** argv,
                                bool* out_helped) {
  cursor_t cursor = {.next = argv + 1, .end = argv + argc};
  tes_status_t status = TES_OK;
  while (cursor.next < cursor.end && status == TES_OK && !cursor.wants_help) {
    status = parse_word(diag, syntax, &cursor);
  }
  *out_helped = cursor.wants_help;
  tes_diag_t unheard = {.arena = diag->arena};
  while (cursor.next < cursor.end && status != TES_OK) (void)parse_word(&unheard, syntax, &cursor);
  return status;
}

static tes_status_t check_required(tes_diag_t* diag, const tes_syntax_t* syntax) {
  if (syntax->file && !*syntax->file) return tes_error(diag, TES_NOWHERE, "no file is given");
  for (size_t i = 0; i < syntax->flag_count; ++i) {
    const tes_flag_t* flag = &syntax->flags[i];
    if (flag->required && !*flag->string) {
      return tes_error(diag, TES_NOWHERE, "%s %s is required", flag->name, flag->value);
    }
  }
  return TES_OK;
}

tes_status_t tes_flags_parse(tes_diag_t* diag, const tes_syntax_t* syntax, int argc, char** argv,
                             bool* out_helped) {
  tes_status_t status = parse_words(diag, syntax, argc, argv, out_helped);
  if (*out_helped) {
    print_help(diag->arena, syntax);
    return TES_OK;
  }
  if (status == TES_OK) status = check_required(diag, syntax);
  if (status != TES_OK) tes_note(diag, TES_NOWHERE, "usage: tessera %s", syntax->usage);
  return status;
}
