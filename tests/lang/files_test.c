// Sources as people save them, and imports.

#include <string.h>

#include "tests/harness/test.h"
#include "tests/lang/compile.h"

// Returns the file's path. The caller owns `arena`.
static const char* write_source(tes_arena_t* arena, const char* name, const char* text) {
  tes_diag_t diag = {.arena = arena};
  const char* path = tes_path_join(arena, tes_test_tmpdir(), name);
  EXPECT_EQ(tes_directory_create(&diag, tes_path_directory(arena, path)), TES_OK);
  EXPECT_EQ(tes_file_write(&diag, path, text, strlen(text)), TES_OK);
  return path;
}

static void expect_file(const char* path, const char* flags, const char* error) {
  compilation_t* c = compile_bytes(path, (tes_bytes_t){0}, flags);
  EXPECT_EQ(c->status, error ? TES_INVALID : TES_OK);
  if (error) {
    EXPECT_CONTAINS(c->messages, error);
  } else {
    EXPECT_STREQ(c->messages, "");
  }
  compilation_destroy(c);
}

TEST(files, compile_alike_however_they_are_saved) {
  static const char* const spellings[] = {
      "kernel k(x: f32[8, 128]) -> (y: f32[8, 128]) {\r\n  let a = x\r\n  sync_copy(a, y)\r\n}\r\n",
      "kernel k(x: f32[8, 128]) -> (y: f32[8, 128]) {\r  let a = x // old Mac\r  sync_copy(a, "
      "y)\r}",
      "\xef\xbb\xbfkernel k(x: f32[8, 128]) -> (y: f32[8, 128]) {\n\tlet a = "
      "x\n\tsync_copy(a,\ty)\n}",
      "// Größe 行列 🙂\nkernel k(x: f32[8, 128]) -> (y: f32[8, 128]) { /* é\n */ sync_copy(x, y) "
      "} // \xe9",
      "kernel k(\n  x: f32[8,\n 128],\n)\n -> (y: f32[8, 128])\n{\n  sync_copy(\n x,\n y,\n "
      ");;\n}\n",
  };
  compilation_t* plain =
      compile_text("kernel k(x: f32[8, 128]) -> (y: f32[8, 128]) { sync_copy(x, y) }", "");
  EXPECT_CONTAINS(compilation_ir(plain), "tpu.enqueue_dma");
  for (size_t i = 0; i < TES_COUNT(spellings); i++) {
    compilation_t* c = compile_text(spellings[i], "");
    EXPECT_STREQ(c->messages, "");
    EXPECT_STREQ(compilation_ir(c), compilation_ir(plain));
    compilation_destroy(c);
  }
  compilation_destroy(plain);
}

TEST(files, count_lines_and_columns_past_a_mark_and_crlf) {
  compilation_t* c =
      compile_text("\xef\xbb\xbfparam A = b\r\n\r\nparam C = d\r\nkernel k() {}", "");
  EXPECT_CONTAINS(c->messages, "case.tes:1:11: error: unknown name 'b'");
  EXPECT_CONTAINS(c->messages, "case.tes:3:11: error: unknown name 'd'");
  compilation_destroy(c);
}

TEST(files, that_are_not_text_are_refused) {
  compilation_t* wide = compile_bytes("case.tes", (tes_bytes_t){"\xff\xfek\0e\0", 6}, "");
  EXPECT_CONTAINS(wide->messages, "this file is UTF-16; save it as UTF-8");
  compilation_destroy(wide);
  compilation_t* binary = compile_bytes("case.tes", (tes_bytes_t){"kernel k() {}\0\x93", 15}, "");
  EXPECT_CONTAINS(binary->messages, "case.tes:1:14: error: unexpected byte 0x00");
  compilation_destroy(binary);
  expect_file(tes_test_tmpdir(), "", tes_test_tmpdir());
}

TEST(imports, look_beside_the_file_then_in_the_roots) {
  tes_arena_t* arena = tes_arena_create();
  write_source(arena, "root/near.tes", "let WHERE = \"root\"");
  write_source(arena, "root/lib/far.tes", "param WIDTH = 1\nfn twice(x) { return 2 * x }");
  write_source(arena, "mon café/near.tes", "import \"lib/far.tes\"\nlet WHERE = \"beside\"");
  const char* path =
      write_source(arena, "mon café/main.tes",
                   "import \"near.tes\"\n"
                   "import \"../mon café/near.tes\"\n"
                   "import \"lib/far.tes\" as far\n"
                   "static_assert(WHERE == \"beside\" && far.twice(far.WIDTH) == 6)\n"
                   "kernel k() {}");
  expect_file(path, tes_format(arena, "WIDTH=3 -I%s/root", tes_test_tmpdir()), NULL);
  expect_file(path, "", "cannot find \"lib/far.tes\"");
  tes_arena_destroy(arena);
}

TEST(imports, report_clashes_and_unknown_members) {
  tes_arena_t* arena = tes_arena_create();
  write_source(arena, "names/ring.tes", "fn shift() {}\nfn broken() { return 1 / 0 }");
  expect_file(
      write_source(arena, "names/a.tes", "import \"ring.tes\" as r\nkernel k() { r.shfit() }"), "",
      "does not define 'shfit'; did you mean 'shift'?");
  expect_file(
      write_source(arena, "names/b.tes", "import \"ring.tes\"\nfn shift() {}\nkernel k() {}"), "",
      "'shift' is defined twice");
  expect_file(write_source(arena, "names/c.tes", "import \"ring.tes\"\nkernel k() { broken() }"),
              "", "ring.tes:2:24: error: 1 / 0 divides by zero");
  tes_arena_destroy(arena);
}

TEST(imports, refuse_cycles_and_long_chains) {
  tes_arena_t* arena = tes_arena_create();
  write_source(arena, "cycle/b.tes", "import \"./a.tes\"");
  const char* a = write_source(arena, "cycle/a.tes", "import \"b.tes\"\nkernel k() {}");
  expect_file(a, "", tes_format(arena, "import cycle: %s -> ", a));
  const char* path = write_source(arena, "chain/0.tes", "");
  for (int i = 1; i <= 33; i++) {
    path = write_source(arena, tes_format(arena, "chain/%d.tes", i),
                        tes_format(arena, "import \"%d.tes\" as lower\nkernel k() {}", i - 1));
    if (i == 32) expect_file(path, "", NULL);
  }
  expect_file(path, "", "the depth of imports is over the limit of 32");
  tes_arena_destroy(arena);
}
