// Fails on purpose; harness_test.py reads the report.
#include <math.h>
#include <stdlib.h>

#include "tests/harness/test.h"

TEST(example, passes) {
  EXPECT_TRUE(1 < 2);
  EXPECT_FALSE(2 < 1);
  EXPECT_EQ(6 * 7, 42);
  EXPECT_NEAR(1.0, 1.05, 0.1);
  EXPECT_STREQ("ring", "ring");
  EXPECT_CONTAINS("all_gather", "gather");
}

TEST(example, fails) {
  EXPECT_TRUE(2 < 1);                // reported
  EXPECT_FALSE(1 < 2);               // reported
  EXPECT_EQ(6 * 7, 41);              // reported
  EXPECT_NEAR(NAN, 1.0, 0.1);        // reported
  EXPECT_STREQ("ring", NULL);        // reported
  EXPECT_CONTAINS("ring", "torus");  // reported
  FAIL("%d devices", 4);             // reported
  ASSERT_EQ(1, 2);                   // reported
  abort();
}

TEST(example, skips) { SKIP("no %s", "card"); }
