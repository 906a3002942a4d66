#include "src/testing/results.h"

#include <fnmatch.h>
#include <string.h>

#include "src/base/json.h"
#include "src/package/binding.h"

static bool any_matches(char* patterns, const char* full_name, const char* name) {
  for (char* pattern; (pattern = strsep(&patterns, ":"));) {
    if (fnmatch(pattern, full_name, 0) == 0 || fnmatch(pattern, name, 0) == 0) return true;
  }
  return false;
}

bool tes_test_filter_takes(tes_arena_t* arena, const char* filter, const char* test,
                           const char* name) {
  const char* full_name = tes_format(arena, "%s.%s", test, name);
  char* unwanted = tes_arena_strdup(arena, filter);
  char* wanted = strsep(&unwanted, "-");
  return (!*wanted || any_matches(wanted, full_name, name)) &&
         !any_matches(unwanted, full_name, name);
}

// A failure quotes what other programs printed, which may hold bytes that neither XML nor JSON can.
static const char* printable(tes_arena_t* arena, const char* text) {
  json_auto_t* as_json = json_string(text);
  char* copy = tes_arena_strdup(arena, text);
  for (unsigned char* c = (unsigned char*)copy; *c; ++c) {
    if ((*c < ' ' && *c != '\n' && *c != '\t') || (*c > '~' && !as_json)) *c = '?';
  }
  return copy;
}

static const char* escape(tes_arena_t* arena, const char* text) {
  tes_text_t out = {.arena = arena};
  for (const char* c = printable(arena, text); *c; ++c) {
    if (strchr("<>&\"", *c)) {
      tes_text_printf(&out, "&#%d;", *c);
    } else {
      tes_text_append(&out, c, 1);
    }
  }
  return tes_text_string(&out);
}

tes_bytes_t tes_test_results_xml(tes_arena_t* arena, const tes_test_results_t* results) {
  size_t failures = 0;
  for (size_t i = 0; i < results->cases.count; ++i) failures += !!results->cases.items[i].failure;
  const char* test = escape(arena, results->test);
  tes_text_t xml = {.arena = arena};
  tes_text_puts(&xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n");
  tes_text_printf(&xml, "<testsuite name=\"%s\" tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n",
                  test, results->cases.count, failures);
  for (size_t i = 0; i < results->cases.count; ++i) {
    const tes_case_result_t* result = &results->cases.items[i];
    tes_text_printf(&xml, "  <testcase classname=\"%s\" name=\"%s\" status=\"run\" time=\"%.3f\">",
                    test, result->name, result->seconds);
    if (result->failure) {
      tes_text_printf(&xml, "<failure>%s</failure>", escape(arena, result->failure));
    }
    tes_text_puts(&xml, "</testcase>\n");
  }
  tes_text_puts(&xml, "</testsuite>\n</testsuites>\n");
  return (tes_bytes_t){xml.data, xml.size};
}

// With nothing run, a record can only name what it was meant for.
static tes_status_t add_identity(tes_diag_t* diag, const tes_test_results_t* results,
                                 json_t* record) {
  static const char* const keys[] = {"target", "params", "devices", TES_CODE_KEY, TES_SOURCES_KEY};
  enum { KEYS_WITHOUT_A_RUN = 2 };
  json_auto_t* identity = json_incref(results->ran);
  if (!identity) TES_TRY(tes_json_read(diag, results->signature->path, &identity));
  for (size_t i = 0; i < (results->ran ? TES_COUNT(keys) : KEYS_WITHOUT_A_RUN); ++i) {
    json_t* value = json_object_get(identity, keys[i]);
    if (value) json_object_set(record, keys[i], value);
  }
  return TES_OK;
}

static tes_status_t warn_of_other_code(tes_diag_t* diag, const char* path, const json_t* record) {
  json_auto_t* kernel = NULL;
  TES_TRY(tes_json_read(diag, path, &kernel));
  tes_binding_t binding = tes_binding_of_test(record, kernel, NULL);
  if (binding == TES_BOUND || binding == TES_UNBOUND) return TES_OK;
  tes_diag_printf(diag, TES_SEVERITY_WARNING, TES_IN_FILE(path),
                  "the test did not run this code: its source, target, parameters or devices "
                  "differ, and the record says what ran");
  return TES_OK;
}

tes_status_t tes_test_results_record(tes_diag_t* diag, const tes_test_results_t* results,
                                     tes_bytes_t* out_record) {
  tes_arena_t* arena = diag->arena;
  const char* failure = NULL;
  for (size_t i = 0; !failure && i < results->cases.count; ++i) {
    failure = results->cases.items[i].failure;
  }
  const char* result = failure ? "failed" : results->cases.count ? "passed" : "skipped";
  json_auto_t* record =
      json_pack("{ss ss ss si ss ss*}", "test", printable(arena, results->test), "name",
                results->signature->name, "on", results->on_hardware ? "hardware" : "simulator",
                "cases", (int)results->cases.count, "result", result, "reason",
                failure ? printable(arena, failure) : NULL);
  TES_TRY(add_identity(diag, results, record));
  TES_TRY(warn_of_other_code(diag, results->signature->path, record));
  *out_record = tes_json_format(arena, record);
  return TES_OK;
}
