#include "src/testing/matrix.h"

#include <string.h>

#include "src/base/json.h"
#include "src/package/binding.h"

enum { KERNEL, TARGET, PROVED, SIMULATED, RUN, WHY, COLUMNS };

typedef struct {
  int passed;
  int failed;
  int skipped;
} tally_t;

static const char* format_tally(tes_arena_t* arena, tally_t tally) {
  int total = tally.passed + tally.failed + tally.skipped;
  if (total == 0) return "no test";
  if (tally.skipped == total) return "skipped";
  if (tally.failed) return tes_format(arena, "FAILED %d/%d", tally.failed, total);
  return tes_format(arena, "passed %d/%d", tally.passed, total);
}

// Adds the first line of a reason, unless it is already there.
static void add_reason(tes_text_t* why, const char* reason) {
  const char* line = tes_arena_copy(why->arena, reason, strcspn(reason, "\n"));
  if (!strstr(tes_text_string(why), line)) {
    tes_text_printf(why, "%s%s", why->size ? "; " : "", line);
  }
}

// False if the proof fails the table.
static bool fill_proof(const json_t* proof, const json_t* kernel, const char** row,
                       tes_text_t* why) {
  if (!proof) {
    row[PROVED] = "no";
    add_reason(why, "the kernel opts out of its proof");
    return true;
  }
  const char* verdict = tes_json_string(proof, "verdict");
  if (tes_binding_of_proof(proof, kernel) == TES_BOUND_ELSEWHERE) verdict = "other code";
  bool proved = tes_streq(verdict, "ok");
  row[PROVED] = proved ? "yes" : tes_format(why->arena, "NO: %s", verdict);
  const json_t* scope = json_object_get(proof, "scope");
  if (proved && json_object_get(scope, "requires") &&
      tes_streq(tes_json_string(scope, "inputs"), "given")) {
    add_reason(why, tes_format(why->arena, "proved for %lld samples, not for all valid inputs",
                               json_integer_value(json_object_get(scope, "samples"))));
  }
  return proved;
}

static tes_status_t fill_row(tes_diag_t* diag, const tes_built_kernel_t* built, const char** row,
                             bool* failed) {
  tes_arena_t* arena = diag->arena;
  json_auto_t* kernel = NULL;
  TES_TRY(tes_json_read(diag, built->description, &kernel));
  row[KERNEL] = tes_arena_strdup(arena, tes_json_string(kernel, "name"));
  row[TARGET] = tes_arena_strdup(arena, tes_json_string(kernel, "target"));
  tes_text_t why = {.arena = arena};
  json_auto_t* proof = NULL;
  if (built->proof) TES_TRY(tes_json_read(diag, built->proof, &proof));
  *failed |= !fill_proof(proof, kernel, row, &why);

  tally_t simulated = {0}, run = {0};
  for (size_t i = 0; i < built->tests.count; ++i) {
    json_auto_t* test = NULL;
    TES_TRY(tes_json_read(diag, built->tests.items[i], &test));
    tally_t* tally = tes_streq(tes_json_string(test, "on"), "hardware") ? &run : &simulated;
    const char* result = tes_json_string(test, "result");
    if (tes_binding_of_test(test, kernel, proof) == TES_BOUND_ELSEWHERE) {
      ++tally->failed;
      add_reason(&why, tes_format(arena, "%s ran other code", tes_json_string(test, "test")));
    } else if (tes_streq(result, "passed")) {
      ++tally->passed;
    } else if (tes_streq(result, "skipped")) {
      ++tally->skipped;
      add_reason(&why, tes_json_string(test, "reason"));
    } else {
      ++tally->failed;
      add_reason(&why, tes_format(arena, "%s failed", tes_json_string(test, "test")));
    }
  }
  *failed |= simulated.failed || run.failed;
  row[SIMULATED] = format_tally(arena, simulated);
  row[RUN] = format_tally(arena, run);
  row[WHY] = tes_text_string(&why);
  return TES_OK;
}

tes_status_t tes_matrix_format(tes_diag_t* diag, const tes_built_kernels_t* kernels,
                               const char** out_table) {
  static const char* const titles[] = {"KERNEL", "TARGET", "PROVED", "SIMULATED", "RUN", "WHY"};
  const char** cells = TES_NEW_ARRAY(diag->arena, const char*, (kernels->count + 1) * COLUMNS);
  for (int i = 0; i < COLUMNS; ++i) cells[i] = titles[i];
  bool failed = false;
  for (size_t i = 0; i < kernels->count; ++i) {
    TES_TRY(fill_row(diag, &kernels->items[i], &cells[(i + 1) * COLUMNS], &failed));
  }
  *out_table = tes_format_table(diag->arena, cells, kernels->count + 1, COLUMNS);
  return failed ? TES_FINDING : TES_OK;
}
