// The paged shadow of a memory.

#include "src/machine/core/shadow.h"

#include "src/base/status.h"
#include "tests/harness/test.h"

#define ELEMENTS 20000

TEST(shadow, agrees_with_a_plain_array) {
  static tes_word_t plain[ELEMENTS];
  static tes_word_t words[ELEMENTS];
  int64_t allocated = 0;
  tes_shadow_t shadow = {.elements = ELEMENTS, .allocated = &allocated};
  uint32_t state = 1;
  for (int step = 0; step < 400; step++) {
    state = state * 1664525 + 1013904223;
    int64_t at = step % 5 ? (state >> 8) % ELEMENTS : 0;
    int64_t count = TES_MIN(ELEMENTS - at, (int64_t)(state >> 4) % (step % 2 ? 30000 : 100));
    uint32_t fill = step % 3 ? 0 : state >> 20;
    for (int64_t i = 0; i < count; i++) plain[at + i].u = step % 4 ? fill : (uint32_t)(i % 3);
    ASSERT_TRUE(step % 4 ? tes_shadow_fill(&shadow, at, count, (tes_poison_t)fill)
                         : tes_shadow_write(&shadow, at, count, plain + at));
    tes_numbers_fill(words, ELEMENTS, 0);
    tes_poison_t worst = tes_shadow_merge(&shadow, 0, ELEMENTS, words);
    ASSERT_EQ(memcmp(&words->u, &plain->u, sizeof plain), 0);
    ASSERT_EQ(tes_shadow_is_clean(&shadow), worst == 0);
  }
  tes_shadow_reset(&shadow, 0);
  EXPECT_EQ(allocated, 0);
}

TEST(shadow, of_a_huge_array_is_small) {
  int64_t allocated = 0;
  tes_shadow_t shadow = {.elements = INT64_C(1) << 31, .allocated = &allocated};
  tes_shadow_reset(&shadow, TES_UNWRITTEN);
  ASSERT_TRUE(tes_shadow_fill(&shadow, 1000, INT64_C(1) << 30, 0));
  ASSERT_TRUE(tes_shadow_fill(&shadow, 2000000000, 1, 7));
  EXPECT_TRUE(allocated < 8 << 20);
  tes_poison_t poison = 0;
  EXPECT_EQ(tes_shadow_find(&shadow, 0, shadow.elements, 0, &poison), 2000000000);
  EXPECT_EQ(poison, 7);
  tes_shadow_reset(&shadow, 0);
}
