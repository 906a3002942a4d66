#include "src/package/archive.h"

#include <string.h>

#include "tests/harness/test.h"

static tes_files_t two_files(tes_arena_t* arena, const char* second_name) {
  tes_files_t files = {0};
  TES_PUSH(arena, &files, (tes_file_t){"empty", {"", 0}});
  TES_PUSH(arena, &files, (tes_file_t){second_name, {"a\0b", 3}});
  return files;
}

TEST(archive, keeps_long_names_and_any_bytes) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  const char* name = tes_format(diag.arena, "kernels/%0300d/k.cubin", 7);
  tes_files_t files = two_files(diag.arena, name), read = {0};
  tes_bytes_t archive = {0};
  EXPECT_EQ(tes_archive_encode(&diag, &files, &archive), TES_OK);
  EXPECT_EQ(tes_archive_decode(&diag, "p.tar.gz", archive, &read), TES_OK);
  if (EXPECT_EQ(read.count, 2)) {
    EXPECT_EQ(read.items[0].contents.size, 0);
    EXPECT_STREQ(read.items[1].name, name);
    EXPECT_EQ(memcmp(read.items[1].contents.data, "a\0b", 4), 0);
  }
  tes_arena_destroy(diag.arena);
}

TEST(archive, refuses_names_that_repeat_or_leave_the_folder) {
  static const char* const names[] = {"empty", "", "/a", "../a", "a/../b", "a//b", "a/", "a\nb"};
  tes_diag_t diag = {.arena = tes_arena_create()};
  for (size_t i = 0; i < TES_COUNT(names); ++i) {
    tes_files_t files = two_files(diag.arena, names[i]);
    tes_bytes_t archive;
    if (tes_archive_encode(&diag, &files, &archive) != TES_INVALID) FAIL("took '%s'", names[i]);
  }
  tes_arena_destroy(diag.arena);
}

TEST(archive, notices_every_cut_and_every_changed_byte) {
  enum { GZIP_HEADER_BYTES = 10 };  // not covered by the checksum
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_files_t files = two_files(diag.arena, "second"), read;
  tes_bytes_t archive = {0};
  EXPECT_EQ(tes_archive_encode(&diag, &files, &archive), TES_OK);
  for (size_t at = 0; at < archive.size; ++at) {
    EXPECT_EQ(tes_archive_decode(&diag, "p", (tes_bytes_t){archive.data, at}, &read), TES_INVALID);
    if (at < GZIP_HEADER_BYTES) continue;
    char* changed = tes_arena_copy(diag.arena, archive.data, archive.size);
    changed[at] = (char)~changed[at];
    if (tes_archive_decode(&diag, "p", (tes_bytes_t){changed, archive.size}, &read) == TES_OK) {
      FAIL("took a change of byte %zu", at);
    }
  }
  tes_arena_destroy(diag.arena);
}
