#include "tests/harness/test.h"

#include <gtest/gtest.h>

#include <cinttypes>
#include <cmath>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <string>
#include <utility>

namespace {

class CTest : public testing::Test {
 public:
  explicit CTest(std::function<void()> body) : body_(std::move(body)) {}
  void TestBody() override { body_(); }

 private:
  std::function<void()> body_;
};

void Register(const char* suite, const char* name, const char* file, int line,
              const std::function<void()>& body) {
  testing::RegisterTest(suite, name, nullptr, nullptr, file, line,
                        [body]() -> testing::Test* { return new CTest(body); });
}

std::string Format(const char* format, va_list arguments) {
  char* text = nullptr;
  if (vasprintf(&text, format, arguments) < 0) return format;
  std::string result = text;
  free(text);
  return result;
}

bool CheckTexts(bool holds, tes_test_site_t site, const char* actual, const char* expected) {
  if (!holds) {
    tes_test_fail(site.file, site.line, "Expected: %s\n  actual: %s\n  wanted: %s", site.text,
                  actual ? actual : "NULL", expected ? expected : "NULL");
  }
  return holds;
}

}  // namespace

void tes_test_register(const char* suite, const char* name, const char* file, int line,
                       void (*body)(void)) {
  Register(suite, name, file, line, body);
}

void tes_test_register_case(const char* suite, const char* name, const char* file, int line,
                            void (*body)(const void* data), const void* data) {
  Register(suite, name, file, line, [body, data] { body(data); });
}

void tes_test_fail(const char* file, int line, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  ADD_FAILURE_AT(file, line) << Format(format, arguments);
  va_end(arguments);
}

void tes_test_skip(const char* file, int line, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const std::string reason = Format(format, arguments);
  va_end(arguments);
  GTEST_MESSAGE_AT_(file, line, reason.c_str(), testing::TestPartResult::kSkip);
}

bool tes_test_equal(tes_test_site_t site, int64_t actual, int64_t expected) {
  if (actual == expected) return true;
  tes_test_fail(site.file, site.line, "Expected: %s\n  actual: %" PRId64 " and %" PRId64, site.text,
                actual, expected);
  return false;
}

bool tes_test_near(tes_test_site_t site, double actual, double expected, double tolerance) {
  if (actual == expected || std::fabs(actual - expected) <= tolerance) return true;
  tes_test_fail(site.file, site.line, "Expected: %s, within %g\n  actual: %.17g and %.17g",
                site.text, tolerance, actual, expected);
  return false;
}

bool tes_test_same_text(tes_test_site_t site, const char* actual, const char* expected) {
  const bool same = actual && expected ? strcmp(actual, expected) == 0 : actual == expected;
  return CheckTexts(same, site, actual, expected);
}

bool tes_test_contains(tes_test_site_t site, const char* text, const char* part) {
  return CheckTexts(text && part && strstr(text, part), site, text, part);
}

const char* tes_test_tmpdir(void) {
  const char* folder = getenv("TEST_TMPDIR");
  return folder ? folder : P_tmpdir;
}

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (testing::UnitTest::GetInstance()->total_test_count() == 0) {
    fprintf(stderr, "%s holds no test\n", argv[0]);
    return 1;
  }
  return RUN_ALL_TESTS();
}
