#include "src/testing/arrays.h"

#include <math.h>

#include "tests/harness/test.h"

static const tes_tolerance_t default_tolerance = {-1, -1};

static tes_array_t matrix(tes_dtype_t dtype, int64_t rows, int64_t columns, void* data) {
  return (tes_array_t){{dtype, 2, {rows, columns}}, data};
}

static tes_status_t compare_scalars(tes_dtype_t dtype, double actual, double expected,
                                    tes_tolerance_t tolerance) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  uint64_t element = 0;
  tes_element_store(dtype, &element, actual);
  tes_array_t got = matrix(dtype, 1, 1, &element), wanted = matrix(TES_F64, 1, 1, &expected);
  tes_status_t status = tes_test_compare(&diag, "y", &got, &wanted, tolerance);
  tes_arena_destroy(diag.arena);
  return status;
}

TEST(compare, says_how_many_the_worst_and_where) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  float actual[3][4] = {[1][1] = 0.5f, [2][2] = -3, [2][1] = 1};
  double expected[3][4] = {[2][2] = 1};
  tes_array_t got = matrix(TES_F32, 3, 4, actual), wanted = matrix(TES_F64, 3, 4, expected);
  EXPECT_EQ(tes_test_compare(&diag, "y", &got, &wanted, default_tolerance), TES_FINDING);
  const char* report = tes_diag_render(&diag);
  EXPECT_CONTAINS(report, "3 of 12 elements of y");
  EXPECT_CONTAINS(report, "y[2, 2]: got -3, expected 1");
  EXPECT_CONTAINS(report, "y[1:3, 1:3]");

  wanted = matrix(TES_F64, 4, 3, expected);
  EXPECT_EQ(tes_test_compare(&diag, "y", &got, &wanted, default_tolerance), TES_FINDING);
  EXPECT_CONTAINS(tes_diag_render(&diag), "y is f32[3, 4], but its reference is f64[4, 3]");
  tes_arena_destroy(diag.arena);
}

TEST(compare, tolerance_follows_the_type_unless_given) {
  EXPECT_EQ(compare_scalars(TES_BF16, 100, 100.4, default_tolerance), TES_OK);
  EXPECT_EQ(compare_scalars(TES_F32, 100, 100.4, default_tolerance), TES_FINDING);
  EXPECT_EQ(compare_scalars(TES_I32, 1000000, 1000001, default_tolerance), TES_FINDING);
  EXPECT_EQ(compare_scalars(TES_F32, 100, 100.4, (tes_tolerance_t){0, 0.5}), TES_OK);
  EXPECT_EQ(compare_scalars(TES_BF16, 100, 100.4, (tes_tolerance_t){0, 0}), TES_FINDING);
}

TEST(compare, no_tolerance_covers_nan_or_infinity) {
  tes_tolerance_t loose = {1e9, 1e9};
  EXPECT_EQ(compare_scalars(TES_F32, NAN, 1, loose), TES_FINDING);
  EXPECT_EQ(compare_scalars(TES_F32, 1, NAN, loose), TES_FINDING);
  EXPECT_EQ(compare_scalars(TES_F32, 1, INFINITY, loose), TES_FINDING);
  EXPECT_EQ(compare_scalars(TES_F32, NAN, NAN, loose), TES_OK);
  EXPECT_EQ(compare_scalars(TES_F32, -INFINITY, -INFINITY, loose), TES_OK);
}

TEST(compare, tells_large_integers_apart) {
  tes_diag_t diag = {.arena = tes_arena_create()};
  int64_t a = INT64_MAX, b = INT64_MAX - 1;
  tes_array_t got = matrix(TES_I64, 1, 1, &a), wanted = matrix(TES_I64, 1, 1, &b);
  EXPECT_EQ(tes_test_compare(&diag, "y", &got, &wanted, default_tolerance), TES_FINDING);
  tes_arena_destroy(diag.arena);
}

TEST(randomize, depends_on_the_seed_and_fills_the_range) {
  enum { COUNT = 4096 };
  int8_t values[3][COUNT];
  for (int i = 0; i < 3; ++i) {
    tes_array_t array = matrix(TES_I8, 1, COUNT, values[i]);
    tes_test_randomize(&array, i / 2);
  }
  EXPECT_EQ(memcmp(values[0], values[1], COUNT), 0);
  int counts[16] = {0}, agreeing = 0;
  for (int i = 0; i < COUNT; ++i) {
    ASSERT_TRUE(values[0][i] >= -8 && values[0][i] < 8);
    ++counts[values[0][i] + 8];
    agreeing += values[0][i] == values[2][i];
  }
  for (int i = 0; i < 16; ++i) EXPECT_NEAR(counts[i], COUNT / 16.0, 64);
  EXPECT_NEAR(agreeing, COUNT / 16.0, 64);
}
