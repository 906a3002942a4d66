#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/npy.h"
#include "src/base/process.h"
#include "tests/harness/test.h"

TEST(map, keeps_every_key_as_it_grows) {
  tes_arena_t* arena = tes_arena_create();
  tes_map_t map = {0};
  for (int64_t i = 0; i < 5000; i++) tes_map_insert(arena, &map, &i, sizeof i)->integer = 3 * i;
  for (int64_t i = 0; i < 5000; i++) EXPECT_EQ(tes_map_find(&map, &i, sizeof i)->integer, 3 * i);
  EXPECT_TRUE(tes_map_get(&map, "absent") == NULL);
  tes_arena_destroy(arena);
}

TEST(text, suggests_only_near_names) {
  const char* const names[] = {"signal", "wait", "start"};
  EXPECT_STREQ(tes_nearest_name("singal", names, 3), "signal");
  EXPECT_TRUE(tes_nearest_name("barrier", names, 3) == NULL);
}

TEST(diag, puts_the_caret_under_the_column_after_tabs_and_accents) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_diag_add_source(&diag, "k.tes", "\xef\xbb\xbfone\r\n\t\xc3\xa9 = x\r\n");
  tes_loc_t caller = {.file = "main.tes", .line = 9};
  tes_loc_t loc = {"k.tes", 2, 7, "helper", &caller, NULL};
  EXPECT_EQ(tes_error(&diag, loc, "no %s", "x"), TES_INVALID);
  EXPECT_STREQ(tes_diag_render(&diag),
               "k.tes:2:7: error: no x\n"
               "    2 | \t\xc3\xa9 = x\n"
               "      | \t    ^\n"
               "      in helper, called from main.tes:9\n");
  tes_arena_destroy(diag.arena);
}

TEST(file, writes_all_outputs_or_none) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  const char* root = tes_path_join(diag.arena, tes_test_tmpdir(), "outputs");
  EXPECT_EQ(tes_directory_create(&diag, tes_path_join(diag.arena, root, "blocked")), TES_OK);
  tes_files_t files = {0};
  TES_PUSH(diag.arena, &files, (tes_file_t){"first", {"1", 1}});
  TES_PUSH(diag.arena, &files, (tes_file_t){"blocked", {"2", 1}});
  EXPECT_EQ(tes_file_write_all(&diag, root, &files), TES_INVALID);
  tes_process_result_t listing = {0};
  tes_command_t list = {.argv = (const char*[]){"/bin/ls", "-A", root, NULL}};
  EXPECT_EQ(tes_process_run(&diag, &list, &listing), TES_OK);
  EXPECT_STREQ(listing.output, "blocked\n");
  tes_arena_destroy(diag.arena);
}

TEST(process, tells_a_failing_child_from_one_that_did_not_start) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_process_result_t result = {0};
  tes_command_t failing = {.argv = (const char*[]){"/bin/sh", "-c", "echo $A >&2; exit 7", NULL},
                           .environment = (const char*[]){"A=b c", NULL}};
  EXPECT_EQ(tes_process_run(&diag, &failing, &result), TES_OK);
  EXPECT_EQ(result.exit_status, 7);
  EXPECT_STREQ(result.output, "b c\n");
  tes_command_t absent = {.argv = (const char*[]){"/no/such/tool", NULL}};
  EXPECT_EQ(tes_process_run(&diag, &absent, &result), TES_INVALID);
  EXPECT_CONTAINS(tes_diag_render(&diag), "cannot run /no/such/tool: No such file");
  tes_arena_destroy(diag.arena);
}

// The compiler's own _Float16 is the reference.
TEST(dtype, f16_agrees_with_the_compiler) {
  for (uint32_t bits = 0; bits < 0x7c00; bits++) {
    __extension__ _Float16 half;
    uint16_t narrow = (uint16_t)bits;
    memcpy(&half, &narrow, sizeof half);
    ASSERT_TRUE(tes_float_decode(TES_F16, bits) == (double)half);
    double halfway = ((double)half + tes_float_decode(TES_F16, bits + 1)) / 2;
    half = __extension__(_Float16) halfway;
    memcpy(&narrow, &half, sizeof half);
    ASSERT_EQ(tes_float_encode(TES_F16, halfway), narrow);
  }
}

TEST(dtype, small_floats_have_their_published_ranges) {
  EXPECT_NEAR(tes_float_decode(TES_F8E4M3FN, 0x7e), 448, 0);
  EXPECT_NEAR(tes_float_decode(TES_F8E5M2, 0x7b), 57344, 0);
  EXPECT_NEAR(tes_float_decode(TES_F8E4M3B11FNUZ, 0x7f), 30, 0);
  EXPECT_NEAR(tes_float_decode(TES_F4E2M1FN, 0xf), -6, 0);
  EXPECT_EQ(tes_float_encode(TES_F4E2M1FN, 100), 0x7);
  EXPECT_TRUE(isnan(tes_float_decode(TES_F8E4M3FN, tes_float_encode(TES_F8E4M3FN, 500))));
  EXPECT_EQ(tes_float_encode(TES_BF16, 1.00390625), 0x3f80);  // a tie goes to even
  EXPECT_NEAR(tes_element_load(TES_I4, "\x09"), -7, 0);
}

TEST(npy, refuses_every_truncation) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  tes_array_t array = {{TES_I16, 2, {2, 3}}, (int16_t[]){1, 2, 3, 4, 5, 6}};
  tes_bytes_t file = tes_npy_encode(diag.arena, &array);
  tes_array_t read = {0};
  for (size_t size = 0; size < file.size; size++) {
    EXPECT_EQ(tes_npy_decode(&diag, "a.npy", (tes_bytes_t){file.data, size}, TES_I16, &read),
              TES_INVALID);
  }
  EXPECT_EQ(tes_npy_decode(&diag, "a.npy", file, TES_I16, &read), TES_OK);
  EXPECT_TRUE(tes_shape_equal(&read.shape, &array.shape));
  tes_arena_destroy(diag.arena);
}
