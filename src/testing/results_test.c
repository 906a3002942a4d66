#include "src/testing/results.h"

#include "tests/harness/test.h"

TEST(filter, follows_googletest) {
  static const struct {
    const char* filter;
    bool takes;
  } filters[] = {
      {"", true},         {"seed1", true},    {"seed10", false},
      {"mm.seed?", true}, {"other.*", false}, {"a:seed1:b", true},
      {"-seed1", false},  {"-seed0", true},   {"*-a:*1", false},
  };
  tes_arena_t* arena = tes_arena_create();
  for (size_t i = 0; i < TES_COUNT(filters); ++i) {
    if (tes_test_filter_takes(arena, filters[i].filter, "mm", "seed1") != filters[i].takes) {
      FAIL("wrong for '%s'", filters[i].filter);
    }
  }
  tes_arena_destroy(arena);
}

TEST(xml, keeps_markup_and_stray_bytes_out) {
  tes_arena_t* arena = tes_arena_create();
  tes_test_results_t results = {.test = "a\"b"};
  TES_PUSH(arena, &results.cases, (tes_case_result_t){"seed0", "<b>&\x1b\xff", 0});
  TES_PUSH(arena, &results.cases, (tes_case_result_t){"seed1", NULL, 0});
  const char* xml = tes_test_results_xml(arena, &results).data;
  EXPECT_CONTAINS(xml, "name=\"a&#34;b\" tests=\"2\" failures=\"1\"");
  EXPECT_CONTAINS(xml,
                  "<failure>&#60;b&#62;&#38;?"
                  "?</failure>");
  tes_arena_destroy(arena);
}
