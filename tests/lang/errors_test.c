// Each file in errors/ holds cases that start with "// == NAME FLAGS...". A case must give exactly
// the errors that its "// error: TEXT" comments name, on their lines; one about the file as a whole
// is named on the first line.

#include <glob.h>
#include <string.h>

#include "tests/harness/test.h"
#include "tests/lang/compile.h"

static const char case_start[] = "// == ";
static const char error_mark[] = "// error: ";

static bool take_error(compilation_t* c, bool* taken, int line, const char* text) {
  for (size_t i = 0; i < c->diag.messages.count; i++) {
    const tes_message_t* message = &c->diag.messages.items[i];
    if (!taken[i] && message->severity == TES_SEVERITY_ERROR &&
        TES_MAX(message->loc.line, 1) == line && strstr(message->text, text)) {
      return taken[i] = true;
    }
  }
  return false;
}

// Cuts `text` at the next mark, and returns what follows that, or NULL.
static char* split_at_mark(char* text) {
  char* mark = strstr(text, error_mark);
  if (!mark) return NULL;
  *(mark > text ? mark - 1 : mark) = '\0';
  return mark + strlen(error_mark);
}

static void check_case(tes_arena_t* arena, const char* text) {
  char* header = tes_arena_copy(arena, text, strcspn(text, "\n"));
  split_at_mark(header);
  const char* flags = strchr(header + strlen(case_start), ' ');
  compilation_t* c = compile_text(text, flags ? flags : "");
  EXPECT_EQ(c->status, TES_INVALID);
  bool* taken = TES_NEW_ARRAY(arena, bool, c->diag.messages.count);
  char* rest = tes_arena_strdup(arena, text);
  int expected = 0;
  bool all_found = true;
  for (int line = 1; rest; line++) {
    for (char* error = split_at_mark(strsep(&rest, "\n")); error; expected++) {
      char* next = split_at_mark(error);
      if (!take_error(c, taken, line, error)) {
        FAIL("%s: line %d lacks the error \"%s\"", header, line, error);
        all_found = false;
      }
      error = next;
    }
  }
  if (!all_found || c->diag.error_count != expected) {
    FAIL("%s: expected %d errors, and got:\n%s", header, expected, c->messages);
  }
  compilation_destroy(c);
}

TEST(errors, are_those_that_the_cases_name) {
  tes_arena_t* arena = tes_arena_create();
  glob_t files;
  ASSERT_EQ(glob("tests/lang/errors/*.tes", 0, NULL, &files), 0);
  for (size_t i = 0; i < files.gl_pathc; i++) {
    for (char* text = read_data(arena, files.gl_pathv[i]); text;) {
      char* end = strstr(text, tes_format(arena, "\n%s", case_start));
      if (end) *end = '\0';
      check_case(arena, text);
      text = end ? end + 1 : NULL;
    }
  }
  globfree(&files);
  tes_arena_destroy(arena);
}

TEST(errors, show_the_line_a_caret_and_the_calls) {
  compilation_t* c = compile_text(
      "fn row(a) { return a[9] }\n"
      "kernel k(x: f32[8, 128]) {\n"
      "  let r = row(x)\n"
      "}\n",
      "");
  EXPECT_CONTAINS(c->messages, "case.tes:1:22: error: index 9 does not fit");
  EXPECT_CONTAINS(c->messages, "fn row(a) { return a[9] }\n      |                      ^");
  EXPECT_CONTAINS(c->messages, "case.tes:3:11");
  compilation_destroy(c);
}
