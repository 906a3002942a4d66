// Inputs that are too large in one way or another are refused by name, in bounded time and memory.

#include <string.h>
#include <sys/resource.h>
#include <time.h>

#include "tests/harness/test.h"
#include "tests/lang/compile.h"

// The source is: head, `count` times `open`, middle, `count` times `close`, tail. In `open`, '#' is
// the repetition's number and '$' the next one.
typedef struct {
  const char* name;
  const char* head;
  const char* open;
  const char* middle;
  const char* close;
  const char* tail;
  int count;
  const char* message;
} limit_case_t;

static const char nesting[] = "the nesting here is over the limit of 200";
static const char steps[] = "steps after inlining and unrolling is over the limit of 1000000";

static const limit_case_t cases[] = {
    {"file_size", "", "// filler\n", "", "", "", 110000,
     "size in bytes is over the limit of 1048576"},
    {"name_length", "param ", "a", " = 1", "", "", 200, "name is over the limit of 128"},
    {"parentheses", "param A = ", "(", "1", ")", "", 100000, nesting},
    {"lists", "param A = ", "[", "1", "]", "", 100000, nesting},
    {"unary_chain", "param A = ", "-", "1", "", "", 100000, nesting},
    {"binary_chain", "param A = 1", " + 1", "", "", "", 100000, nesting},
    {"postfix_chain", "param A = f32", ".dtype", "", "", "", 100000, nesting},
    {"conditional_chain", "param A = ", "true ? 1 : ", "1", "", "", 50000, nesting},
    {"blocks", "kernel k() {", "if true {", "", "}", "}", 50000, nesting},
    {"else_chain", "kernel k() { if true {}", " else if true {}", "", "", "}", 50000, nesting},
    {"regions", "kernel k() {", "for i in 2 {", "", "}", "}", 100,
     "scopes is over the limit of 64"},
    {"call_depth", "kernel k() { f0() }\n", "fn f#() { f$() }\n", "fn f100() {}", "", "", 100,
     "the depth of calls is over the limit of 64"},
    {"inlined_nesting", "kernel k() { f0() }\n",
     "fn f#() { return - - - - - - - - - - - - - - - - - - - - f$() }\n", "fn f60() { return 1 }",
     "", "", 60, "the nesting after inlining is over the limit of 800"},
    {"doubling_calls", "kernel k() { f0() }\n", "fn f#() { f$(); f$() }\n", "fn f50() {}", "", "",
     50, steps},
    {"doubling_lists", "let a0 = [1]\n", "let a$ = a# + a#\n", "kernel k() {}", "", "", 60, steps},
    {"doubling_trees", "let a0 = [1]\n", "let a$ = [a#, a#]\n", "kernel k() {}", "", "", 60, steps},
    {"deep_list", "let a0 = [1]\n", "let a$ = [a#]\n", "kernel k() {}", "", "", 300,
     "the nesting of this list is over the limit of 200"},
    {"unrolling", "kernel k() { for i in 2000000000 unroll {} }", "", "", "", "", 0, steps},
    {"unrolled_ops", "kernel k(x: f32[8, 128]) -> (y: f32[8, 128]) { for i in 2000000000 unroll {",
     "", "sync_copy(x, y)", "", "} }", 0, steps},
    {"variables", "kernel k() {\n", "var v# = 0\n", "", "", "}", 600,
     "vars is over the limit of 512"},
    {"buffers", "kernel k() {\n", "scratch s#: sem\n", "", "", "}", 600,
     "buffers is over the limit of 512"},
    {"launches", "kernel k() {}\nprogram p() { for i in 100000 { k() } }", "", "", "", "", 0,
     "launches and buffers is over the limit of 1024"},
    {"grid_rank", "kernel k() { parallel j in 1", ", i# in 1", " {}", "", "}", 20,
     "indices is over the limit of 16"},
    {"windows", "kernel k(x: f32[8, 128]) { pipeline i in 1 (", "w# = x, ", ") {}", "", "}", 70,
     "windows is over the limit of 64"},
    {"errors", "kernel k() {\n", "missing#()\n", "", "", "}", 50000, "stopping after 20 errors"},
};

static const char* build_source(tes_arena_t* arena, const limit_case_t* row) {
  tes_text_t text = {.arena = arena};
  tes_text_puts(&text, row->head);
  for (int i = 0; i < row->count; i++) {
    for (const char* c = row->open; *c; c++) {
      if (*c == '#' || *c == '$') {
        tes_text_printf(&text, "%d", i + (*c == '$'));
      } else {
        tes_text_append(&text, c, 1);
      }
    }
  }
  tes_text_puts(&text, row->middle);
  for (int i = 0; i < row->count; i++) tes_text_puts(&text, row->close);
  tes_text_puts(&text, row->tail);
  return tes_text_string(&text);
}

// The caps are many times what is needed, so that they hold under sanitizers too.
static void check_limit(const void* data) {
  const limit_case_t* row = data;
  tes_arena_t* arena = tes_arena_create();
  clock_t start = clock();
  compilation_t* c = compile_text(build_source(arena, row), "");
  EXPECT_EQ(c->status, TES_INVALID);
  EXPECT_CONTAINS(c->messages, row->message);
  EXPECT_TRUE(clock() - start < 10 * CLOCKS_PER_SEC);
  struct rusage usage;
  EXPECT_EQ(getrusage(RUSAGE_SELF, &usage), 0);
  EXPECT_TRUE(usage.ru_maxrss < 1500L * 1024);
  compilation_destroy(c);
  tes_arena_destroy(arena);
}

TEST_CASES(limits) {
  for (size_t i = 0; i < TES_COUNT(cases); i++) {
    ADD_CASE("limits", cases[i].name, check_limit, &cases[i]);
  }
}
