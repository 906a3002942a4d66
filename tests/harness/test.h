// googletest for C. A failed check is reported at its C file and line, in the output and the XML.
//
//   TEST(arena, aligns) { EXPECT_EQ(size % 16, 0); }
//
// EXPECT_* goes on after a failure, and yields whether the check held. ASSERT_* and SKIP return
// from the enclosing function, which must be void. Every argument is evaluated once.
#ifndef TESSERA_TESTS_HARNESS_TEST_H_
#define TESSERA_TESTS_HARNESS_TEST_H_

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  const char* file;
  int line;
  const char* text;  // The check as written.
} tes_test_site_t;

void tes_test_register(const char* suite, const char* name, const char* file, int line,
                       void (*body)(void));

// Adds a test whose name is known only at run time. Call it from a TEST_CASES block.
void tes_test_register_case(const char* suite, const char* name, const char* file, int line,
                            void (*body)(const void* data), const void* data);

void tes_test_fail(const char* file, int line, const char* format, ...)
    __attribute__((format(printf, 3, 4)));
void tes_test_skip(const char* file, int line, const char* format, ...)
    __attribute__((format(printf, 3, 4)));
bool tes_test_equal(tes_test_site_t site, int64_t actual, int64_t expected);
bool tes_test_near(tes_test_site_t site, double actual, double expected, double tolerance);
bool tes_test_same_text(tes_test_site_t site, const char* actual, const char* expected);
bool tes_test_contains(tes_test_site_t site, const char* text, const char* part);

// A folder that the test may write to. Bazel empties it before each run.
const char* tes_test_tmpdir(void);

#ifdef __cplusplus
}
#else

static inline bool tes_test_holds(tes_test_site_t site, bool holds) {
  if (!holds) tes_test_fail(site.file, site.line, "%s", site.text);
  return holds;
}

#define TEST(suite, name)                                                        \
  static void test_##suite##_##name(void);                                       \
  __attribute__((constructor)) static void register_##suite##_##name(void) {     \
    tes_test_register(#suite, #name, __FILE__, __LINE__, test_##suite##_##name); \
  }                                                                              \
  static void test_##suite##_##name(void)

// TEST_CASES(name) { for (...) ADD_CASE("suite", rows[i].name, check_row, &rows[i]); }
#define TEST_CASES(name) __attribute__((constructor)) static void register_cases_##name(void)
#define ADD_CASE(suite, name, body, data) \
  tes_test_register_case(suite, name, __FILE__, __LINE__, body, data)

#define TES_SITE(text) ((tes_test_site_t){__FILE__, __LINE__, text})

#define FAIL(...) tes_test_fail(__FILE__, __LINE__, __VA_ARGS__)
#define SKIP(...)                                   \
  do {                                              \
    tes_test_skip(__FILE__, __LINE__, __VA_ARGS__); \
    return;                                         \
  } while (0)

#define EXPECT_TRUE(...) tes_test_holds(TES_SITE("Expected true: " #__VA_ARGS__), (__VA_ARGS__))
#define EXPECT_FALSE(...) tes_test_holds(TES_SITE("Expected false: " #__VA_ARGS__), !(__VA_ARGS__))
#define EXPECT_EQ(a, b) tes_test_equal(TES_SITE(#a " == " #b), (int64_t)(a), (int64_t)(b))
#define EXPECT_NEAR(a, b, tolerance) tes_test_near(TES_SITE(#a " near " #b), a, b, tolerance)
#define EXPECT_STREQ(a, b) tes_test_same_text(TES_SITE(#a " equals " #b), a, b)
#define EXPECT_CONTAINS(text, part) \
  tes_test_contains(TES_SITE(#text " contains " #part), text, part)

#define TES_RETURN_UNLESS(held) \
  do {                          \
    if (!(held)) return;        \
  } while (0)

#define ASSERT_TRUE(...) TES_RETURN_UNLESS(EXPECT_TRUE(__VA_ARGS__))
#define ASSERT_FALSE(...) TES_RETURN_UNLESS(EXPECT_FALSE(__VA_ARGS__))
#define ASSERT_EQ(a, b) TES_RETURN_UNLESS(EXPECT_EQ(a, b))
#define ASSERT_NEAR(a, b, tolerance) TES_RETURN_UNLESS(EXPECT_NEAR(a, b, tolerance))
#define ASSERT_STREQ(a, b) TES_RETURN_UNLESS(EXPECT_STREQ(a, b))
#define ASSERT_CONTAINS(text, part) TES_RETURN_UNLESS(EXPECT_CONTAINS(text, part))

#endif  // __cplusplus
#endif  // TESSERA_TESTS_HARNESS_TEST_H_
